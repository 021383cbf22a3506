//! From one block's separated sources to its tracks, at the recording's own level.

use ndarray::{Array1, Array2, Array3, Axis, Zip, s};
use rayon::prelude::*;

use super::Block;
use super::plan::Span;
use super::routing::Routing;
use crate::Options;
use crate::conditioning::runs::intersection;
use crate::conditioning::survey::Survey;
use crate::lanes::prelude::*;
use crate::pipeline::Sources;
use crate::separation::reverberate::{Target, Wanted};
use crate::statistics::argmax;

/// A microphone must be there this long in a block for the way to it to be learnt.
const LEARNABLE_SECONDS: f32 = 2.0;
/// The most that a source is raised when it stands in from another microphone.
const MOST_GAIN: f64 = 8.0;

/// A block that has been separated.
pub struct Separated<'a, S: Simd> {
    pub survey: &'a Survey,
    pub options: &'a Options,
    pub span: &'a Span,
    /// All the channels as recorded, over `span.seen`.
    pub recorded: &'a Array2<f32>,
    pub sources: Sources<S>,
    /// (located talkers, usable channels): each talker's levelled power.
    pub levels: &'a Array2<f64>,
}

impl<S: Simd> Separated<'_, S> {
    /// The tracks over all of `span.seen`. Those that need no separation, or whose talker is not in the block, are silent.
    pub fn tracks(&self, routing: &Routing) -> Block {
        let ((channels, samples), images) = (self.recorded.dim(), self.options.images);
        let mut tracks = Array3::zeros((routing.tracks.len(), if images { channels } else { 1 }, samples));
        for &microphone in &self.survey.live {
            let given = routing
                .tracks
                .iter()
                .enumerate()
                .filter(|(_, track)| track.subtraction < 1.0 && (images || track.microphone == microphone));
            let (indices, sources): (Vec<usize>, Vec<usize>) =
                given.filter_map(|(index, track)| Some((index, self.source(track.talker?)?))).unzip();
            let heard = self.at_microphone(routing, microphone, Wanted::Each(&sources));
            let (gain, row) = (self.survey.rms[microphone], if images { microphone } else { 0 });
            for (index, heard) in indices.into_iter().zip(heard.rows()) {
                Zip::from(tracks.slice_mut(s![index, row, ..]))
                    .and(heard)
                    .par_for_each(|track, &heard| *track = finite(gain * f64::from(heard)));
            }
        }
        let residual = routing.shared_microphone().map(|microphone| self.residual(&tracks, microphone));
        Block { tracks, residual }
    }

    /// The sum of some talkers as a levelled microphone hears them.
    pub fn sum_at(&self, routing: &Routing, microphone: usize, talkers: &[usize]) -> Array1<f32> {
        let sources: Vec<usize> = talkers.iter().filter_map(|&talker| self.source(talker)).collect();
        let rows = self.at_microphone(routing, microphone, Wanted::Sum(&sources));
        if rows.nrows() == 1 { rows.remove_axis(Axis(0)) } else { rows.sum_axis(Axis(0)) }
    }

    /// Which source a talker is, if they are in the block.
    fn source(&self, talker: usize) -> Option<usize> {
        self.sources.talkers.iter().position(|&other| other == talker)
    }

    /// The `wanted` sources as a levelled microphone hears them. While it is missing, each has a row of its own.
    fn at_microphone(&self, routing: &Routing, microphone: usize, wanted: Wanted) -> Array2<f32> {
        let reference = |&talker: &usize| {
            let own = routing.tracks.iter().find(|track| track.talker == Some(talker) && !self.options.images);
            self.reference_channel(talker, own.map_or(microphone, |track| track.microphone))
        };
        let references: Vec<usize> = self.sources.talkers.iter().map(reference).collect();
        let present = self.survey.present(microphone, self.span.seen.clone());
        let is_learnable = present == self.span.seen || self.survey.seconds(present.len()) >= LEARNABLE_SECONDS;
        if is_learnable && !wanted.sources().is_empty() {
            return self.heard_at(microphone, &references, wanted);
        }
        let mut all = Array2::zeros((wanted.sources().len(), self.span.seen.len()));
        for (mut row, &source) in all.outer_iter_mut().zip(wanted.sources()) {
            // The source stands in from its best microphone, at the level that it has at the missing one.
            let best = self.span.channels[references[source]];
            let [there, here] = [microphone, best].map(|channel| self.level(self.sources.talkers[source], channel));
            let gain = there.zip(here).map_or(1.0, |(there, here)| (there / here).sqrt().min(MOST_GAIN));
            row.scaled_add(gain as f32, &self.heard_at(best, &references, Wanted::Each(&[source])).row(0));
        }
        all
    }

    /// A talker's levelled power at a channel, if it is known.
    fn level(&self, talker: usize, channel: usize) -> Option<f64> {
        self.levels.get([talker, self.survey.row(channel)?]).copied()
    }

    /// The block's channel from which a talker's sound at a microphone is made: that microphone, or else their loudest.
    fn reference_channel(&self, talker: usize, microphone: usize) -> usize {
        let channels = &self.span.channels;
        let level = |row: usize| self.level(talker, channels[row]).unwrap_or(0.0);
        let loudest = || argmax((0..channels.len()).map(level));
        channels.iter().position(|&channel| channel == microphone).unwrap_or_else(loudest)
    }

    fn heard_at(&self, microphone: usize, references: &[usize], wanted: Wanted) -> Array2<f32> {
        let seen = &self.span.seen;
        let channel = self.span.channels.iter().position(|&channel| channel == microphone);
        let present = if channel.is_some() { seen.clone() } else { self.survey.present(microphone, seen.clone()) };
        let signal = self.survey.levelled(self.recorded, &[microphone]);
        let target = Target { signal: &signal, present: present.start - seen.start..present.end - seen.start, channel };
        self.sources.heard_at(&target, references, wanted, self.options)
    }

    /// The microphone less the tracks; nothing where the microphone is missing.
    fn residual(&self, tracks: &Array3<f32>, microphone: usize) -> Array1<f32> {
        const RUN: usize = 4096;
        let tracks = tracks.slice(s![.., if self.options.images { microphone } else { 0 }, ..]);
        let mut residual = self.recorded.row(microphone).to_owned();
        let runs =
            residual.axis_chunks_iter_mut(Axis(0), RUN).into_par_iter().zip(tracks.axis_chunks_iter(Axis(1), RUN));
        runs.for_each(|(mut rest, tracks)| {
            for track in tracks.rows() {
                rest.zip_mut_with(&track, |rest, &track| *rest = (*rest - track).clamp(f32::MIN, f32::MAX));
            }
        });
        let seen = &self.span.seen;
        for gap in intersection(std::slice::from_ref(seen), &self.survey.gaps[microphone]) {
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
