//! Who speaks when: the evidence for each talker in each frame, and the turns that follow from it.
//!
//! The evidence is the number of onsets that are plainly the talker's. It does not depend on any level but the talker's own
//! usual one, so a quiet talker has as much as a loud one, and a steady noise, an echo or another's bleed has next to none.

use std::ops::Range;

use rayon::prelude::*;

use crate::lanes::add_lanes;
use crate::lanes::prelude::*;
use crate::separation::noise::onset_weights;
use crate::stft::Stft;

/// The step at which a recording's activity is kept.
const STEP_SECONDS: f32 = 0.032;
/// The bins that are summed in one parallel job.
const JOB_BINS: usize = 64;
/// A frame at this share of its talker's usual power counts half: for a turn, which a breath is not; and for their presence,
/// which a soft word needs too.
const FAINT: f32 = 0.02;
const FAINT_BUT_PRESENT: f32 = 0.005;
/// Until a talker has about so many onsets, their usual power is everyone's.
const FEW_ONSETS: f32 = 200.0;
/// Speech is a run of frames with more evidence than this, in which the logarithms of the excess add up to the second figure.
const SPEECH: f32 = 1.5;
const RUN: f32 = 4.0;
/// A source is half present at this much evidence, and no more surely than at so many times that.
const PRESENT: f32 = 0.6;
const SURELY_PRESENT: f32 = 3.0;
/// What is left of that ratio in each earlier frame, and in each later one.
const BEFORE: f32 = 0.8;
const AFTER: f32 = 0.85;
/// The presence of a source without evidence: it is a prior, and never a gate.
const ABSENT: f32 = 1e-3;
/// A shorter pause is part of a turn, and so is one up to the second figure in which nobody else speaks.
pub const PAUSE_SECONDS: f32 = 0.8;
const HELD_PAUSE_SECONDS: f32 = 1.5;

/// A stretch in which one track's source sounds. Turns of different tracks may overlap.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Turn {
    /// The track, counting from 0.
    pub track: usize,
    /// Seconds from the start of the tracks.
    pub start: f64,
    /// Seconds from the start of the tracks.
    pub end: f64,
}

impl Turn {
    /// A turn of `track`, from `start` to `end` seconds.
    pub fn new(track: usize, start: f64, end: f64) -> Self {
        Self { track, start, end }
    }
}

/// The evidence in one block.
pub struct Evidence {
    /// (sources, frames)
    pub onsets: Matrix<f32>,
    /// The same, with faint frames counting more.
    faint_onsets: Matrix<f32>,
    /// The time of the first frame in the block, and from one frame to the next.
    first: f32,
    hop: f32,
}

impl Evidence {
    /// From each tile's separated `powers`, (sources, frames), and the share of each point that is an onset.
    pub fn new<S: Simd>(simd: S, stft: &Stft<S>, powers: &[Matrix<Real<S>>], onsets: &[Vec<Real<S>>]) -> Self {
        let (sources, job) = (powers[0].height(), JOB_BINS / width::<S>());
        let jobs = powers.par_chunks(job).zip(onsets.par_chunks(job)).enumerate();
        let parts: Vec<_> =
            jobs.map(|(index, (powers, onsets))| sums(simd, stft, index * job, powers, onsets)).collect();
        let sums = Matrix::sum(&parts);
        let last = sums.columns() - 1;
        let smooth =
            |row: usize, t: usize| (sums[row][t.saturating_sub(1)] + sums[row][t] + sums[row][(t + 1).min(last)]) / 3.0;
        // Σ onsets · ln power, and Σ onsets.
        let moments = |source: usize| {
            let terms =
                (0..=last).map(|t| [smooth(source, t) * (smooth(sources + source, t) + 1e-20).ln(), smooth(source, t)]);
            terms.fold([0.0; 2], |sums, term| [sums[0] + term[0], sums[1] + term[1]])
        };
        let moments: Vec<[f32; 2]> = (0..sources).map(moments).collect();
        let everyone =
            moments.iter().map(|sums| sums[0]).sum::<f32>() / (moments.iter().map(|sums| sums[1]).sum::<f32>() + 1e-9);
        let usual = |[logs, count]: &[f32; 2]| ((logs + FEW_ONSETS * everyone) / (count + FEW_ONSETS)).exp();
        let usual: Vec<f32> = moments.iter().map(usual).collect();
        // The counts are of bins of the tracking transform.
        let unit = stft.bin_hertz() * 2.0 * STEP_SECONDS;
        let [onsets, faint_onsets] = [FAINT, FAINT_BUT_PRESENT].map(|faint| {
            Matrix::from_fn(sources, last + 1, |source, t| {
                let power = smooth(sources + source, t);
                unit * smooth(source, t) * power / (power + faint * usual[source] + 1e-30)
            })
        });
        Self { onsets, faint_onsets, first: stft.seconds(0), hop: stft.hop_seconds() }
    }

    /// (sources, frames): near 1 around the times when a source is heard, and near 0 far from them.
    pub fn presence(&self) -> Matrix<f32> {
        let mut presence = self.faint_onsets.clone();
        for row in presence.iter_mut() {
            row.iter_mut().for_each(|onsets| *onsets = (*onsets / PRESENT).min(SURELY_PRESENT));
            (1..row.len()).for_each(|t| row[t] = row[t].max(AFTER * row[t - 1]));
            (1..row.len()).rev().for_each(|t| row[t - 1] = row[t - 1].max(BEFORE * row[t]));
            row.iter_mut().for_each(|ratio| *ratio = 1.0 - (1.0 - ABSENT) / (1.0 + ratio.powi(4)));
        }
        presence
    }
}

/// Over some tiles from the `first` on: for each source Σ onset · share⁴, and then for each Σ onset · power.
#[simd]
fn sums<S: Simd>(
    simd: S,
    stft: &Stft<S>,
    first: usize,
    powers: &[Matrix<Real<S>>],
    onsets: &[Vec<Real<S>>],
) -> Matrix<f32> {
    let sources = powers[0].height();
    let mut lanes = Matrix::filled(2 * sources, powers[0].columns(), splat(simd, 0.0));
    for (tile, (powers, onsets)) in (first..).zip(powers.iter().zip(onsets)) {
        let weight = onset_weights(simd, stft, tile);
        for (t, &onset) in onsets.iter().enumerate() {
            let mut total = splat(simd, 1e-20);
            for row in powers.iter() {
                total += row[t];
            }
            for (source, row) in powers.iter().enumerate() {
                let share = (row[t] / total).max(1e-4);
                lanes[source][t] += onset * weight * (share * share) * (share * share);
                lanes[sources + source][t] += onset * weight * row[t];
            }
        }
    }
    let mut sums = Matrix::filled(lanes.height(), lanes.columns(), 0.0);
    add_lanes(simd, sums.values_mut(), lanes.values());
    sums
}

/// The evidence for each source of a recording, at 125 bytes a second each. The first pass starts it, and each block replaces
/// its own stretch with what it separated.
pub struct Activity {
    frames: usize,
    sources: Vec<Vec<f32>>,
}

impl Activity {
    /// Of no sources yet.
    pub fn new(seconds: f32) -> Self {
        Self { frames: (seconds / STEP_SECONDS).ceil() as usize, sources: Vec::new() }
    }

    /// Adds a source who is silent so far, and returns their number.
    pub fn add_source(&mut self) -> usize {
        self.sources.push(vec![0.0; self.frames]);
        self.sources.len() - 1
    }

    /// The frames whose middle is within some seconds.
    fn within(&self, seconds: &Range<f32>) -> Range<usize> {
        let frame = |seconds: f32| ((seconds / STEP_SECONDS).round() as usize).min(self.frames);
        frame(seconds.start)..frame(seconds.end.max(seconds.start))
    }

    /// A source's evidence within some seconds.
    pub fn during(&mut self, source: usize, seconds: &Range<f32>) -> &mut [f32] {
        let frames = self.within(seconds);
        &mut self.sources[source][frames]
    }

    /// Raises a source's evidence within some seconds.
    pub fn raise(&mut self, source: usize, seconds: &Range<f32>, onsets: f32) {
        self.during(source, seconds).iter_mut().for_each(|own| *own = own.max(onsets));
    }

    /// Within some seconds, a source's evidence becomes one `row` of that of a block that begins at `start`, or else none.
    pub fn replace(
        &mut self,
        source: usize,
        seconds: &Range<f32>,
        start: f32,
        evidence: &Evidence,
        row: Option<usize>,
    ) {
        for frame in self.within(seconds) {
            let t = ((frame as f32 + 0.5) * STEP_SECONDS - start - evidence.first) / evidence.hop;
            let t = (t.round() as usize).min(evidence.onsets.columns() - 1);
            self.sources[source][frame] = row.map_or(0.0, |row| evidence.onsets[row][t]);
        }
    }

    /// The stretches within some seconds in which a source speaks, with all their pauses.
    pub fn speech(&self, source: usize, seconds: &Range<f32>) -> Vec<Range<f32>> {
        self.speech_of(&[source], seconds)
    }

    /// [`Self::speech`] of several sources who are one speaker.
    pub fn speech_of(&self, sources: &[usize], seconds: &Range<f32>) -> Vec<Range<f32>> {
        let frames = self.within(seconds);
        let mut end = frames.start;
        let onsets: Vec<f32> =
            frames.map(|frame| sources.iter().map(|&source| self.sources[source][frame]).sum()).collect();
        let runs = onsets.chunk_by(|&a, &b| (a > SPEECH) == (b > SPEECH)).filter_map(|run| {
            end += run.len();
            let is_speech = run[0] > SPEECH && run.iter().map(|onsets| (onsets / SPEECH).ln()).sum::<f32>() > RUN;
            is_speech.then(|| (end - run.len()) as f32 * STEP_SECONDS..end as f32 * STEP_SECONDS)
        });
        runs.collect()
    }
}

/// The turns, by their start, from each track's stretches of `speech` in order of time.
pub fn turns(speech: &[Vec<Range<f64>>]) -> Vec<Turn> {
    let is_taken = |pause: Range<f64>| {
        speech.iter().any(|runs| {
            runs.get(runs.partition_point(|run| run.end <= pause.start)).is_some_and(|run| run.start < pause.end)
        })
    };
    let mut turns: Vec<Turn> = Vec::new();
    for (track, run) in speech.iter().enumerate().flat_map(|(track, runs)| runs.iter().map(move |run| (track, run))) {
        let goes_on = |last: &&mut Turn| {
            let longest = if is_taken(last.end..run.start) { PAUSE_SECONDS } else { HELD_PAUSE_SECONDS };
            last.track == track && run.start - last.end < f64::from(longest)
        };
        match turns.last_mut().filter(goes_on) {
            Some(last) => last.end = run.end,
            None => turns.push(Turn::new(track, run.start, run.end)),
        }
    }
    turns.sort_by(|a, b| a.start.total_cmp(&b.start));
    turns
}
