//! How a file's level rises and falls, and the offsets at which two files do so together.
//!
//! The steps in log energy mark the onsets of every talker, loud or faint, and do not depend on a
//! microphone's gain, colour or rate.

use realfft::RealFftPlanner;

use super::{input::Input, level::LevelDeviation};
use crate::{audio, statistics::argmax};

pub const FRAMES_A_SECOND: usize = 100;
/// Files are matched by their first hour, which bounds the time that it takes.
const MATCHED: usize = 3600 * FRAMES_A_SECOND;
/// Files are matched a minute at a time, in which the fastest clock slips by about one frame.
const STRETCH: usize = 60 * FRAMES_A_SECOND;
/// A candidate is tested around the window of this many frames in which the files agree most.
const PLACING_WINDOW: usize = 10 * FRAMES_A_SECOND;
/// Energy this far below the mean counts as silence, so that digital silence makes no giant step.
const FLOOR: f32 = 1e-5;
/// Damaged floats can be of any size, and sums of powers up to this stay finite.
const MAX_POWER: f32 = 1e30;
/// Peaks closer than this many frames are one peak.
const PEAK_WIDTH: usize = 10;
/// Music gives a peak at each beat, so several are tried.
const CANDIDATES: usize = 4;
/// A feed is silent for at least this share of its frames.
const FEED_SILENCE: f32 = 0.1;
const LEVEL_FRAMES: usize = (LevelDeviation::SECONDS * FRAMES_A_SECOND as f32) as usize;

pub struct Envelope {
    /// The step in log energy into each frame.
    pub steps: Vec<f32>,
    /// The picked channel whose level varies most, and so is neither dead nor timecode.
    pub most_varying: usize,
    /// The mean power of all the picked channels; 0 if the whole file is silent.
    pub power: f32,
    /// Whether even that channel keeps one level.
    pub is_steady: bool,
    /// Whether it is digitally silent for much of the time between its sounds, as a line from a caller is.
    pub is_feed: bool,
}

/// A guess: what the reference holds at `time`, the other file holds at `time + offset` (seconds).
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub time: f64,
    pub offset: f64,
    /// The peak of the envelopes' correlation against its norm; 0 for a guess that no peak gave.
    pub height: f64,
}

impl Envelope {
    pub fn measure(input: &mut Input) -> Result<Self, audio::Error> {
        let rate = input.take.rate() as usize;
        let mut deviations = vec![LevelDeviation::default(); input.channels.len()];
        let mut recent = vec![0.0; deviations.len()];
        let mut powers = Vec::new();
        let mut total = 0.0;
        for second in 0..input.take.length().div_ceil(rate) {
            let samples = input.read((second * rate) as i64, rate)?.into_raw_vec_and_offset().0;
            for frame in 0..FRAMES_A_SECOND {
                let span = frame * rate / FRAMES_A_SECOND..(frame + 1) * rate / FRAMES_A_SECOND;
                if second * rate + span.end > input.take.length() {
                    break;
                }
                let mut sum = 0.0;
                for (channel, recent) in samples.chunks(rate).zip(&mut recent) {
                    let power = variance(&channel[span.clone()]).min(MAX_POWER);
                    if power.is_normal() {
                        *recent += f64::from(power);
                        sum += power;
                    }
                }
                if (frame + 1) % LEVEL_FRAMES == 0 {
                    deviations
                        .iter_mut()
                        .zip(&mut recent)
                        .for_each(|(level, recent)| level.add(std::mem::take(recent)));
                }
                total += f64::from(sum);
                powers.push(sum);
            }
        }
        let power = (total / powers.len().max(1) as f64) as f32;
        let level = |frame: f32| (frame + FLOOR * power + f32::MIN_POSITIVE).ln();
        let steps =
            powers.iter().take(1).map(|_| 0.0).chain(powers.windows(2).map(|pair| level(pair[1]) - level(pair[0])));
        let most_varying = argmax(deviations.iter().map(LevelDeviation::db));
        let sounds = |power: &f32| *power > 0.0;
        let inner = &powers[powers.iter().position(sounds).unwrap_or(0)..powers.iter().rposition(sounds).unwrap_or(0)];
        let is_feed = inner.iter().filter(|power| !sounds(power)).count() as f32 > FEED_SILENCE * inner.len() as f32;
        Ok(Self {
            steps: steps.collect(),
            most_varying,
            power,
            is_steady: deviations[most_varying].is_steady(),
            is_feed,
        })
    }

    fn first_hour(&self) -> &[f32] {
        &self.steps[..self.steps.len().min(MATCHED)]
    }

    /// The guess that `other` starts with this file, placed where the two agree most.
    pub fn unshifted(&self, other: &Self) -> Candidate {
        self.candidate(other, 0..other.steps.len(), 0)
    }

    /// The likeliest offsets of `other` against this file, best first.
    pub fn candidates(&self, other: &Self) -> Vec<Candidate> {
        let size = (self.first_hour().len() + STRETCH.min(other.first_hour().len()) + 1).next_power_of_two();
        let mut planner = RealFftPlanner::new();
        let (forward, inverse) = (planner.plan_fft_forward(size), planner.plan_fft_inverse(size));
        let transform = |steps: &[f32]| {
            let (mut padded, mut spectrum) = (forward.make_input_vec(), forward.make_output_vec());
            padded[..steps.len()].copy_from_slice(steps);
            forward.process(&mut padded, &mut spectrum).expect("the buffers are the plan's own");
            spectrum
        };
        let own = transform(self.first_hour());
        let mut peaks = Vec::new();
        for (index, stretch) in other.first_hour().chunks(STRETCH).enumerate() {
            // correlation[lag] = Σₜ self[t + lag] stretch[t], with the negative lags at the end.
            let mut product: Vec<_> = transform(stretch).iter().zip(&own).map(|(b, a)| a * b.conj()).collect();
            let mut correlation = inverse.make_output_vec();
            inverse.process(&mut product, &mut correlation).expect("the product of real signals' spectra");
            let scale = correlation.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt().max(1e-30);
            for _ in 0..CANDIDATES {
                let at = argmax(correlation.iter().map(|&value| value.into()));
                let lag = if at < self.first_hour().len() { at as i64 } else { at as i64 - size as i64 };
                let frames = index * STRETCH..index * STRETCH + stretch.len();
                peaks.push((f64::from(correlation[at]) / scale, frames.start as i64 - lag, frames));
                correlation[at.saturating_sub(PEAK_WIDTH)..(at + PEAK_WIDTH).min(size)].fill(0.0);
            }
        }
        peaks.sort_by(|a, b| b.0.total_cmp(&a.0));
        let candidate = |(height, shift, frames)| Candidate { height, ..self.candidate(other, frames, shift) };
        peaks.into_iter().take(CANDIDATES).map(candidate).collect()
    }

    /// The guess that `other` is `shift` frames ahead, placed where, among its `frames`, the two agree most.
    fn candidate(&self, other: &Self, frames: std::ops::Range<usize>, shift: i64) -> Candidate {
        let own = |frame: usize| usize::try_from(frame as i64 - shift).ok().and_then(|frame| self.steps.get(frame));
        let agreement = |start: usize| -> f32 {
            let window = start..(start + PLACING_WINDOW).min(frames.end);
            window.filter_map(|frame| Some(own(frame)? * other.steps[frame])).sum()
        };
        let windows = frames.clone().step_by(PLACING_WINDOW).map(|start| (agreement(start), start));
        let start = windows.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |best| best.1);
        let seconds = |frames: i64| frames as f64 / FRAMES_A_SECOND as f64;
        Candidate { time: seconds((start + PLACING_WINDOW / 2) as i64 - shift), offset: seconds(shift), height: 0.0 }
    }
}

/// The power about the mean, exactly 0 for a constant.
fn variance(samples: &[f32]) -> f32 {
    const LANES: usize = 8;
    let (mut sums, mut squares) = ([0.0; LANES], [0.0; LANES]);
    let groups = samples.as_chunks::<LANES>().0;
    for group in groups {
        for lane in 0..LANES {
            let value = group[lane] - samples[0];
            sums[lane] += value;
            squares[lane] += value * value;
        }
    }
    let mean = |sums: [f32; LANES]| sums.iter().sum::<f32>() / (groups.len() * LANES) as f32;
    (mean(squares) - mean(sums).powi(2)).max(0.0)
}
