//! Makes one block's tracks, by separation, by subtracting bleed, or by both; and notes who spoke in it.

use std::collections::BTreeMap;
use std::ops::Range;

use ndarray::{Array2, Array3, Zip, s};
use rayon::prelude::*;

use super::Block;
use super::findings::Findings;
use super::plan::{Span, plain_plan, plan};
use super::routing::{Routing, Track};
use super::separated::{Separated, finite};
use crate::conditioning::levelled::Levelled;
use crate::conditioning::survey::Survey;
use crate::diarization::activity::Evidence;
use crate::diarization::memory::Memory;
use crate::lanes::prelude::*;
use crate::separation::bleed::{Ownership, bleed, keep_silence};
use crate::separation::framing::Framing;
use crate::stft::Stft;
use crate::{DebleedOptions, Decisions, Flaw, Options, Warning, pipeline};

/// The share of the sound that may lie above the bins from which bleed is subtracted: 50 dB down.
const LEFT_ABOVE: f32 = 1e-5;
/// Someone who has no microphone may be heard this long before and after they are observed.
const OTHERS_SECONDS: f32 = 0.3;

/// What is carried from block to block.
pub struct Renderer<S: Simd> {
    pub findings: Findings,
    pub routing: Routing,
    pub options: Options,
    /// Where the tracks are the microphones less their bleed, and keep all else that those hold.
    debleeding: Option<Debleeding>,
    ownership: Ownership,
    /// For each track, its source in the activity. Tracks on one performer have the same.
    sources: Vec<usize>,
    memory: Memory<S>,
}

struct Debleeding {
    options: DebleedOptions,
    /// For each channel, the share of the bleed that is taken out.
    depths: Vec<f64>,
}

impl<S: Simd> Renderer<S> {
    pub fn separating(survey: &Survey, options: &Options, findings: Findings) -> Self {
        let ownership = Ownership::new(findings.leads.clone(), |_, _| false);
        let routing = Routing::separating(survey, options, &findings, &ownership);
        Self::new(findings, routing, options.clone(), None, ownership)
    }

    /// Some channels may have `strengths_db` of their own.
    pub fn debleeding(
        survey: &Survey,
        options: &DebleedOptions,
        strengths_db: &BTreeMap<usize, f32>,
        findings: Findings,
    ) -> Self {
        let ownership =
            Ownership::new(findings.leads.clone(), |j, k| options.are_together(survey.usable[j], survey.usable[k]));
        let depth = |channel: usize| {
            let db = strengths_db.get(&channel).copied().or(options.strength_db);
            db.map_or(1.0, |db| 1.0 - 10f64.powf(-f64::from(db) / 20.0))
        };
        let debleeding = Debleeding { options: options.clone(), depths: (0..survey.rms.len()).map(depth).collect() };
        let routing = Routing::debleeding(survey, &findings);
        Self::new(
            findings,
            routing,
            Options { turns: options.turns.clone(), ..Options::default() },
            Some(debleeding),
            ownership,
        )
    }

    fn new(
        mut findings: Findings,
        routing: Routing,
        options: Options,
        debleeding: Option<Debleeding>,
        ownership: Ownership,
    ) -> Self {
        let activity = &mut findings.diarization.activity;
        let sources =
            routing.tracks.iter().map(|track| track.talker.unwrap_or_else(|| activity.add_source())).collect();
        Self { findings, routing, options, debleeding, ownership, sources, memory: Memory::default() }
    }

    fn subtracts(&self) -> bool {
        self.routing.tracks.iter().any(|track| track.subtraction > 0.0)
    }

    /// The talkers of whom some share has to be separated.
    fn separated_talkers(&self) -> impl Iterator<Item = usize> {
        let has_bleed = self.debleeding.is_none() || self.findings.diarization.talkers() > 1;
        self.routing
            .tracks
            .iter()
            .filter(move |track| has_bleed && track.subtraction < 1.0)
            .filter_map(|track| track.talker)
    }

    /// The blocks that suit the work.
    pub fn spans(&self, survey: &Survey) -> Vec<Span> {
        if self.routing.subtraction == 1.0 || self.separated_talkers().next().is_none() {
            return plain_plan(survey, &self.findings.diarization.changes);
        }
        let (sources, channels) = (self.findings.diarization.talkers(), survey.rms.len());
        // A signal on its way out takes a quarter of the memory of one on its way through the spectra. Subtracting holds three
        // for each channel, and the model for more sources than channels is worth two further sources.
        let outgoing = if self.options.images { sources } else { 3 * usize::from(self.subtracts()) };
        let width = channels.max(sources + 2 * usize::from(sources > channels)) + outgoing * channels / 4;
        let lulls = self.findings.diarization.lulls(survey.seconds(survey.length));
        plan(survey, width, self.findings.situation, &lulls, &self.findings.diarization.changes)
    }

    /// All but the length of the blocks.
    pub fn decisions(&self) -> Decisions {
        let Findings { diarization, situation, bandwidth, .. } = &self.findings;
        let only_subtracts = self.routing.subtraction == 1.0;
        let rounded = |value: f32| (value * 100.0).round() / 100.0;
        Decisions {
            layout: self.routing.layout,
            contrast_db: rounded(self.routing.contrast_db),
            subtraction: rounded(self.routing.subtraction),
            debled: only_subtracts || self.debleeding.is_some(),
            room: situation.room,
            motion: rounded(situation.motion),
            unplaced: if only_subtracts || self.debleeding.is_some() { 0 } else { diarization.count.unlocated },
            top_hertz: if only_subtracts { bandwidth.top_hertz(LEFT_ABOVE) } else { situation.top_hertz },
            block_seconds: 0.0,
        }
    }

    /// For disturbances, for the tracks whose microphone has no source of its own, and for a count that is in doubt.
    pub fn warnings(&self, survey: &Survey) -> Vec<Warning> {
        let is_ambient = |track: &&Track| {
            let Some(row) = survey.row(track.microphone) else { return false };
            // With one talker nothing is separated either.
            let by_levels =
                self.debleeding.is_some() && (track.subtraction == 1.0 || self.findings.diarization.talkers() == 1);
            if by_levels || (track.talker.is_none() && track.subtraction > 0.0) {
                self.ownership.ambient.contains(&row)
            } else {
                self.performers(track).is_empty()
            }
        };
        let ambient = self.routing.tracks.iter().filter(is_ambient);
        let ambient = ambient.map(|track| Warning::new(Some(track.microphone), Flaw::Ambient));
        let counts = self.debleeding.is_none() && self.options.count().is_none() && !self.subtracts();
        let count = &self.findings.diarization.count;
        let doubt =
            if count.located.is_empty() { Some(Flaw::NoSource) } else { count.alternative.map(Flaw::UncertainCount) };
        let disturbed = survey.usable.iter().zip(&self.findings.disturbances).filter(|(_, runs)| !runs.is_empty());
        let disturbed = disturbed.map(|(&channel, runs)| {
            let times = survey.unshortened(runs).into_iter().map(|run| run.start as f32..run.end as f32);
            Warning::new(Some(channel), Flaw::Disturbed).during(times)
        });
        disturbed.chain(ambient).chain(doubt.filter(|_| counts).map(|flaw| Warning::new(None, flaw))).collect()
    }

    /// Under given turns, the speaker of each track.
    pub fn speakers(&self) -> Vec<Option<usize>> {
        let Some(speakers) = &self.findings.diarization.speakers else { return Vec::new() };
        self.routing.tracks.iter().map(|track| self.performers(track).first().map(|&talker| speakers[talker])).collect()
    }

    /// The tracks that are on the same performer as this one, itself among them.
    fn group(&self, track: &Track) -> impl Iterator<Item = usize> {
        let is_together = move |other: &Track| match &self.debleeding {
            Some(debleeding) => {
                other.microphone == track.microphone
                    || debleeding.options.are_together(track.microphone, other.microphone)
            }
            None => other.microphone == track.microphone && other.talker == track.talker,
        };
        (0..self.sources.len()).filter(move |&other| is_together(&self.routing.tracks[other]))
    }

    /// The talkers whom a track is to keep.
    fn performers(&self, track: &Track) -> Vec<usize> {
        self.group(track).filter_map(|other| self.routing.tracks[other].talker).collect()
    }

    /// For each track, the stretches within some seconds in which its source speaks. A group speaks in its first track.
    pub fn speech(&self, seconds: &Range<f32>) -> Vec<Vec<Range<f32>>> {
        let of_track = |(index, track): (usize, &Track)| {
            let group: Vec<usize> = self.group(track).collect();
            let sources = group.iter().filter(|_| group[0] == index).map(|&other| self.sources[other]);
            self.findings.diarization.activity.speech_of(&sources.collect::<Vec<_>>(), seconds)
        };
        self.routing.tracks.iter().enumerate().map(of_track).collect()
    }

    /// The tracks over `span.seen`, and the length of the window in which they were made. Nothing is noted of who
    /// speaks in the samples that are `patched`.
    pub fn render(
        &mut self,
        simd: S,
        survey: &Survey,
        span: &Span,
        recorded: Array2<f32>,
        patched: &[Range<usize>],
    ) -> (Block, f32) {
        let framing = Framing { simd, rate: survey.rate, length: span.seen.len() };
        let (seen, own) = (survey.times(&span.seen), survey.times(&span.own));
        let subtracted = self.subtracts().then(|| {
            let hertz = self.findings.bandwidth.top_hertz(LEFT_ABOVE).unwrap_or(f32::INFINITY);
            let stft = framing.close(self.options.window_ms);
            let expected = self.expected(survey, &stft, &seen);
            bleed(simd, &stft, &survey.levelled(&recorded, &survey.usable), &self.ownership, &expected, hertz)
        });
        let is_heard = |talker: usize| !self.findings.diarization.activity.speech(talker, &seen).is_empty();
        let separates = self.separated_talkers().any(|talker| self.routing.subtraction < 1.0 || is_heard(talker));
        let sources = separates.then(|| {
            let tracking = framing.narrowed(self.findings.situation.hertz()).tracking();
            let prior = self.findings.diarization.prior(&tracking, &span.channels, seen.clone());
            let levelled = Levelled::new(survey, &recorded, &span.channels);
            pipeline::separate(framing, &levelled, &self.options, self.findings.situation, &prior, &mut self.memory)
        });
        let by_talker = sources.as_ref().map(|sources| (&sources.evidence, &sources.talkers[..]));
        let patched: Vec<_> = patched.iter().map(|samples| survey.times(samples)).collect();
        self.note_speech(
            survey,
            (seen.start, own),
            &patched,
            by_talker,
            subtracted.as_ref().map(|(_, evidence)| evidence),
        );

        let window_ms = sources
            .as_ref()
            .map_or_else(|| framing.close(self.options.window_ms).window_ms(), pipeline::Sources::window_ms);
        let separated = sources.map(|sources| Separated {
            survey,
            options: &self.options,
            span,
            recorded: &recorded,
            sources,
            levels: &self.findings.levels,
        });
        let subtracted = subtracted.map(|(bleed, _)| bleed);
        let block = match &self.debleeding {
            Some(debleeding) => self.debled(survey, debleeding, &recorded, separated.as_ref(), subtracted.as_ref()),
            None => self.mixed(survey, &recorded, separated.as_ref(), subtracted.as_ref()),
        };
        (block, window_ms)
    }

    /// When someone speaks, within some seconds, who is located and has no microphone of their own.
    fn speech_of_others(&self, seconds: &Range<f32>) -> Vec<Range<f32>> {
        let others = self.findings.placement.own.iter().enumerate().filter(|(_, own)| own.is_none());
        let runs = others.flat_map(|(talker, _)| self.findings.diarization.activity.speech(talker, seconds));
        runs.map(|run| run.start - OTHERS_SECONDS..run.end + OTHERS_SECONDS).collect()
    }

    /// (usable channels + 1, frames) for a block over some `seconds`: 1 where a channel's own source speaks by the activity so
    /// far, and then where any other does.
    fn expected(&self, survey: &Survey, stft: &Stft<S>, seconds: &Range<f32>) -> Matrix<f32> {
        let mut expected = Matrix::filled(survey.usable.len() + 1, stft.frames(), 0.0);
        let frame = |time: f32| {
            (((time - seconds.start - stft.seconds(0)) / stft.hop_seconds()).round() as usize).min(stft.frames())
        };
        for (track, &source) in
            self.routing.tracks.iter().zip(&self.sources).filter(|(track, _)| track.subtraction > 0.0)
        {
            let Some(row) = survey.row(track.microphone) else { continue };
            for run in self.findings.diarization.activity.speech(source, seconds) {
                expected[row][frame(run.start)..frame(run.end)].fill(1.0);
            }
        }
        for run in self.speech_of_others(seconds) {
            expected[survey.usable.len()][frame(run.start)..frame(run.end)].fill(1.0);
        }
        expected
    }

    /// Replaces the activity within the seconds `own` by that of a block from `start` on: of the separation where that makes
    /// most of a track, and else of the microphone less its bleed. Where that microphone is disturbed, or subtraction
    /// cannot know of the one who speaks, the observations stand.
    fn note_speech(
        &mut self,
        survey: &Survey,
        (start, own): (f32, Range<f32>),
        patched: &[Range<f32>],
        by_talker: Option<(&Evidence, &[usize])>,
        by_microphone: Option<&Evidence>,
    ) {
        let others = self.speech_of_others(&own);
        let activity = &mut self.findings.diarization.activity;
        for (track, &source) in self.routing.tracks.iter().zip(&self.sources) {
            let disturbances = survey.row(track.microphone).map_or(&[][..], |row| &self.findings.disturbances[row]);
            let unknown = disturbances
                .iter()
                .chain(patched)
                .chain(others.iter().filter(|_| track.subtraction == 1.0 && track.talker.is_some()));
            let observed: Vec<_> = unknown.map(|run| (run, activity.during(source, run).to_vec())).collect();
            if let Some((evidence, talkers)) = by_talker.filter(|_| track.talker.is_some() && track.subtraction < 1.0) {
                activity.replace(source, &own, start, evidence, talkers.iter().position(|&talker| talker == source));
            } else if let (Some(evidence), Some(row)) = (by_microphone, survey.row(survey.original(track.microphone).0))
            {
                let has_source = track.subtraction > 0.0 && !self.ownership.ambient.contains(&row);
                activity.replace(source, &own, start, evidence, has_source.then_some(row));
            }
            observed.iter().for_each(|(run, observed)| activity.during(source, run).copy_from_slice(observed));
        }
    }

    /// A separation's tracks, each mixed from its source and from its microphone less the `subtracted` bleed.
    fn mixed(
        &self,
        survey: &Survey,
        recorded: &Array2<f32>,
        separated: Option<&Separated<S>>,
        subtracted: Option<&Array2<f32>>,
    ) -> Block {
        let silence = || Block { tracks: Array3::zeros((self.sources.len(), 1, recorded.ncols())), residual: None };
        let mut block = separated.map_or_else(silence, |separated| separated.tracks(&self.routing));
        block.tracks.outer_iter_mut().into_par_iter().zip(&self.routing.tracks).for_each(|(mut out, track)| {
            let (Some(bleed), Some(row)) = (subtracted, survey.row(track.microphone)) else { return };
            let (share, level) = (f64::from(track.subtraction), survey.rms[track.microphone]);
            Zip::from(out.row_mut(0)).and(recorded.row(track.microphone)).and(bleed.row(row)).for_each(
                |out, &heard, &bleed| {
                    *out =
                        finite((1.0 - share) * f64::from(*out) + share * (f64::from(heard) - level * f64::from(bleed)));
                },
            );
        });
        block
    }

    /// (channels, 1 or 2, samples): the microphones less their bleed, and what was taken out of them.
    fn debled(
        &self,
        survey: &Survey,
        debleeding: &Debleeding,
        recorded: &Array2<f32>,
        separated: Option<&Separated<S>>,
        subtracted: Option<&Array2<f32>>,
    ) -> Block {
        let mut tracks =
            Array3::zeros((recorded.nrows(), 1 + usize::from(debleeding.options.removed), recorded.ncols()));
        tracks.outer_iter_mut().into_par_iter().zip(&self.routing.tracks).for_each(|(mut out, track)| {
            let heard = recorded.row(track.microphone);
            out.row_mut(0).assign(&heard);
            // A copy loses the same bleed as its original.
            let (original, polarity) = survey.original(track.microphone);
            let Some(row) = survey.row(original) else { return };
            let mut take = |bleed: ndarray::ArrayView1<f32>, share: f32| {
                let gain =
                    f64::from(share) * debleeding.depths[track.microphone] * polarity * survey.rms[track.microphone];
                out.row_mut(0).zip_mut_with(&bleed, |sample, &bleed| {
                    *sample = finite(f64::from(*sample) - gain * f64::from(bleed))
                });
            };
            subtracted.inspect(|bleed| take(bleed.row(row), track.subtraction));
            let performers = self.performers(track);
            if let Some(separated) = separated.filter(|_| !performers.is_empty()) {
                // Someone who has no microphone is nobody's bleed: this may be the only sound of them.
                let others: Vec<usize> = self
                    .routing
                    .tracks
                    .iter()
                    .filter_map(|other| other.talker)
                    .filter(|talker| !performers.contains(talker))
                    .collect();
                let mut bleed = separated.sum_at(&self.routing, original, &others);
                keep_silence(bleed.view_mut(), heard);
                take(bleed.view(), 1.0 - track.subtraction);
            }
            if debleeding.options.removed {
                let (cleaned, removed) = out.multi_slice_mut((s![0, ..], s![1, ..]));
                Zip::from(removed).and(heard).and(&cleaned).for_each(|removed, &heard, &cleaned| {
                    *removed = finite(f64::from(heard) - f64::from(cleaned));
                });
            }
        });
        Block { tracks, residual: None }
    }
}
