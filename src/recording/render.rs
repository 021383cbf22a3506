//! From one block's separated sources to its tracks, at the recording's own level.

use ndarray::{Array1, Array2, Array3, Zip, s};

use super::Block;
use super::plan::Span;
use super::routing::{Track, shared_microphone};
use super::survey::{Survey, intersection};
use crate::Options;
use crate::lanes::prelude::*;
use crate::pipeline::Sources;
use crate::separation::reverberate::Target;

/// A microphone must be there this long in a block for the way to it to be learnt.
const LEARNABLE_SECONDS: f32 = 2.0;
/// The most that a source is raised when it stands in from another microphone.
const MOST_GAIN: f64 = 8.0;

/// A block that has been separated.
pub struct Separated<'a, S: Simd> {
    pub span: &'a Span,
    /// All the channels as recorded, over `span.seen`.
    pub recorded: Array2<f32>,
    pub sources: Sources<S>,
    /// Each talker's levelled power at each of the recording's channels, where it is known.
    pub powers: &'a Array2<Option<f64>>,
}

/// Some sources at one microphone.
struct Heard {
    sources: Vec<usize>,
    /// What brings them to the recording's level.
    gain: f64,
    /// (sources, samples)
    levelled: Array2<f32>,
}

impl<S: Simd> Separated<'_, S> {
    /// The tracks over all of `span.seen`. A source that is not in `routing` gets none.
    pub fn render(&self, survey: &Survey, options: &Options, routing: &[Track]) -> Block {
        let (channels, samples) = self.recorded.dim();
        let track_of = |&talker: &usize| routing.iter().position(|track| track.talker == talker);
        let tracks_of: Vec<Option<usize>> = self.sources.talkers.iter().map(track_of).collect();
        let mut tracks = Array3::zeros((routing.len(), if options.images { channels } else { 1 }, samples));
        for &microphone in &survey.live {
            let given_at = |track: usize| if options.images { microphone } else { routing[track].microphone };
            let microphones: Vec<Option<usize>> = tracks_of.iter().map(|track| track.map(given_at)).collect();
            let row = if options.images { microphone } else { 0 };
            for Heard { sources, gain, levelled } in self.sources_at(survey, options, microphone, &microphones) {
                for (source, heard) in sources.into_iter().zip(levelled.rows()) {
                    Zip::from(tracks.slice_mut(s![tracks_of[source].unwrap_or(0), row, ..]))
                        .and(heard)
                        .par_for_each(|track, &heard| *track = finite(gain * f64::from(heard)));
                }
            }
        }
        let residual =
            shared_microphone(routing).map(|microphone| self.residual(survey, &tracks, microphone, options.images));
        Block { tracks, residual }
    }

    /// The sources whose entry in `microphones` is `microphone`.
    fn sources_at(
        &self,
        survey: &Survey,
        options: &Options,
        microphone: usize,
        microphones: &[Option<usize>],
    ) -> Vec<Heard> {
        let sources = 0..microphones.len();
        let wanted: Vec<usize> = sources.clone().filter(|&source| microphones[source] == Some(microphone)).collect();
        let references: Vec<usize> =
            sources.map(|source| self.reference_channel(source, microphones[source].unwrap_or(microphone))).collect();
        let level = survey.rms[microphone];
        let present = survey.present(microphone, self.span.seen.clone());
        let learnable = present == self.span.seen || survey.seconds(present.len()) >= LEARNABLE_SECONDS;
        if learnable && !wanted.is_empty() {
            let levelled = self.heard_at(survey, options, microphone, &references, &wanted);
            return vec![Heard { sources: wanted, gain: level, levelled }];
        }
        // Each source stands in from its best microphone, at the level that it has at the missing one.
        let stand_in = |source: usize| {
            let best = self.span.channels[references[source]];
            let powers = self.powers.row(self.sources.talkers[source]);
            let gain =
                powers[microphone].zip(powers[best]).map_or(1.0, |(there, here)| (there / here).sqrt().min(MOST_GAIN));
            let levelled = self.heard_at(survey, options, best, &references, &[source]);
            Heard { sources: vec![source], gain: gain * level, levelled }
        };
        wanted.into_iter().map(stand_in).collect()
    }

    /// The block's channel from which a source's sound at a microphone is made: that microphone, or else its loudest.
    fn reference_channel(&self, source: usize, microphone: usize) -> usize {
        let channels = &self.span.channels;
        let powers = self.powers.row(self.sources.talkers[source]).mapv(|power| power.unwrap_or(0.0));
        let loudest = || (0..channels.len()).max_by(|&a, &b| powers[channels[a]].total_cmp(&powers[channels[b]]));
        channels.iter().position(|&channel| channel == microphone).or_else(loudest).unwrap_or(0)
    }

    fn heard_at(
        &self,
        survey: &Survey,
        options: &Options,
        microphone: usize,
        references: &[usize],
        wanted: &[usize],
    ) -> Array2<f32> {
        let seen = &self.span.seen;
        let channel = self.span.channels.iter().position(|&channel| channel == microphone);
        let present = if channel.is_some() { seen.clone() } else { survey.present(microphone, seen.clone()) };
        let signal = survey.levelled(&self.recorded, &[microphone]);
        let target = Target { signal: &signal, present: present.start - seen.start..present.end - seen.start, channel };
        self.sources.heard_at(&target, references, wanted, options)
    }

    /// The microphone less the tracks; nothing where the microphone is missing.
    fn residual(&self, survey: &Survey, tracks: &Array3<f32>, microphone: usize, images: bool) -> Array1<f32> {
        let mut residual = self.recorded.row(microphone).to_owned();
        for track in tracks.slice(s![.., if images { microphone } else { 0 }, ..]).rows() {
            Zip::from(&mut residual)
                .and(track)
                .par_for_each(|rest, &track| *rest = finite(f64::from(*rest) - f64::from(track)));
        }
        let seen = &self.span.seen;
        for gap in intersection(std::slice::from_ref(seen), &survey.gaps[microphone]) {
            residual.slice_mut(s![gap.start - seen.start..gap.end - seen.start]).fill(0.0);
        }
        residual
    }
}

/// A track can peak above its microphone, and so past the largest f32. No known input gives a NaN, which
/// the tests check here; one that reached a track would ruin whatever the track is later mixed into.
pub fn finite(sample: f64) -> f32 {
    debug_assert!(!sample.is_nan());
    if sample.is_nan() { 0.0 } else { (sample as f32).clamp(f32::MIN, f32::MAX) }
}
