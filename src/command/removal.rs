//! How far the bleed in each cleaned microphone went down: its drop in level while only the others are heard.

use ndarray::{ArrayView2, ArrayView3, Axis};
use rayon::prelude::*;

use super::{
    results::{Holds, Track},
    settings::Debleeding,
};
use crate::{Flaw, Turn, Warning};

const FRAMES_A_SECOND: usize = 20;
/// A turn is widened by this for its own microphone, which has the breath before it and the echo after it.
const MARGIN_SECONDS: f64 = 0.2;
/// A drop is measured over half a second or more.
const MIN_FRAMES: usize = FRAMES_A_SECOND / 2;
/// The noise floor is this quantile of a microphone's frame powers. Bleed counts from this ratio to it.
const NOISE_QUANTILE: f64 = 0.02;
const MIN_BLEED_TO_NOISE: f64 = 10.0;
/// A smaller drop gives the warning that the bleed stays.
const MIN_DROP_DB: f32 = 3.0;
/// Two tracks hold the same sound if one has this share of its turns in common with the other, for 2 s or more, and
/// their levels in dB then have such a correlation. Above that range one is a copy of the other.
const SHARED_TURNS: f64 = 0.8;
const MIN_SHARED_FRAMES: usize = 2 * FRAMES_A_SECOND;
const LEVEL_CORRELATIONS: std::ops::Range<f64> = 0.75..0.9999;

/// Each microphone's power over time, before and after: 160 bytes a second each.
pub struct Removal {
    rate: u32,
    meters: Vec<Meter>,
}

#[derive(Clone, Default)]
struct Meter {
    before: Vec<f32>,
    after: Vec<f32>,
    /// The current frame's number of samples, and their Σx and Σx² before and after cleaning.
    begun: usize,
    sums: [(f64, f64); 2],
}

/// What a channel holds instead of somebody's microphone, if a warning says so.
pub fn holds(warnings: &[Warning], channel: usize) -> Option<Holds> {
    warnings.iter().filter(|warning| warning.channel == Some(channel)).find_map(|warning| match warning.flaw {
        Flaw::Dead => Some(Holds::Silence),
        Flaw::OnlyNoise | Flaw::Static | Flaw::OnlyBass => Some(Holds::Noise),
        Flaw::Timecode => Some(Holds::Timecode),
        Flaw::MixDown | Flaw::Processed => Some(Holds::Mix),
        Flaw::Ambient => Some(Holds::Room),
        _ => None,
    })
}

impl Removal {
    pub fn new(microphones: usize, rate: u32) -> Self {
        Self { rate, meters: vec![Meter::default(); microphones] }
    }

    fn frame(&self) -> usize {
        self.rate as usize / FRAMES_A_SECOND
    }

    /// Takes in a block as (microphones, 2, samples): the cleaned samples, and the removed ones.
    pub fn add(&mut self, block: ArrayView3<f32>) {
        let frame = self.frame();
        self.meters.par_iter_mut().zip(block.axis_iter(Axis(0))).for_each(|(meter, rows)| meter.add(rows, frame));
    }

    /// Gives the tracks their `removed_db`, and returns a warning for each in which bleed stays.
    pub fn judge(&self, tracks: &mut [Track], turns: &[Turn], asked: &Debleeding) -> Vec<String> {
        let cleaned: Vec<usize> = (0..tracks.len()).filter(|&track| tracks[track].holds.is_none()).collect();
        if cleaned.is_empty() {
            return vec![
                "nothing was taken out, since no microphone is close to one source; use unmix separate".into(),
            ];
        }
        let mut warnings = Vec::new();
        for &track in &cleaned {
            let number = tracks[track].microphone;
            let (own, others): (Vec<usize>, Vec<usize>) =
                cleaned.iter().partition(|&&other| asked.are_together(number, tracks[other].microphone));
            let (is_own, is_others) = (self.heard(turns, &own, MARGIN_SECONDS), self.heard(turns, &others, 0.0));
            let alone: Vec<_> = (0..is_own.len()).filter(|&t| is_others[t] && !is_own[t]).collect();
            let (meter, strength) = (&self.meters[track], asked.strength_db_of(number));
            tracks[track].removed_db = meter.drop_db(&alone);

            let least = strength.map_or(MIN_DROP_DB, |db| MIN_DROP_DB.min(db / 2.0));
            let is_alike = |other: &&usize| strength.is_none() && self.are_alike(turns, track, **other);
            let finding = match tracks[track].removed_db {
                Some(db) if db < least && least > 0.0 && meter.has_bleed(&alone) => {
                    Some(format!("it went down by only {:.1} dB", db.abs()))
                }
                _ => others
                    .iter()
                    .find(is_alike)
                    .map(|&other| format!("it still rises and falls with channel {}", tracks[other].microphone)),
            };
            warnings.extend(finding.map(|finding| {
                format!("the bleed in channel {number} stays: {finding}; if it is not close to one source, use unmix separate")
            }));
        }
        warnings
    }

    /// For each frame, whether it lies within `margin` seconds of a turn of these tracks.
    fn heard(&self, turns: &[Turn], tracks: &[usize], margin: f64) -> Vec<bool> {
        let mut heard = vec![false; self.meters[0].after.len()];
        let count = heard.len();
        let frame = |seconds: f64| ((seconds * f64::from(self.rate) / self.frame() as f64).round() as usize).min(count);
        for turn in turns.iter().filter(|turn| tracks.contains(&turn.track)) {
            heard[frame(turn.start - margin)..frame(turn.end + margin)].fill(true);
        }
        heard
    }

    /// Whether two tracks hold the same sound. Remaining bleed can be taken for a microphone's own turns, and then there are
    /// no frames in which to measure its drop.
    fn are_alike(&self, turns: &[Turn], track: usize, other: usize) -> bool {
        let [own, its] = [track, other].map(|track| self.heard(turns, &[track], 0.0));
        let shared: Vec<_> = (0..own.len()).filter(|&t| own[t] && its[t]).collect();
        let its_frames = its.iter().filter(|&&heard| heard).count();
        if shared.len() < MIN_SHARED_FRAMES.max((SHARED_TURNS * its_frames as f64) as usize) {
            return false;
        }
        let [a, b] = [track, other].map(|track| {
            let levels: ndarray::Array1<f64> =
                shared.iter().map(|&t| f64::from(self.meters[track].after[t] + f32::MIN_POSITIVE).ln()).collect();
            &levels - levels.mean().unwrap_or(0.0)
        });
        LEVEL_CORRELATIONS.contains(&(a.dot(&b) / (a.dot(&a) * b.dot(&b)).sqrt()))
    }
}

impl Meter {
    fn add(&mut self, rows: ArrayView2<f32>, frame: usize) {
        for (&after, &removed) in rows.row(0).iter().zip(rows.row(1)) {
            for ((sum, squares), sample) in
                self.sums.iter_mut().zip([f64::from(after) + f64::from(removed), after.into()])
            {
                *sum += sample;
                *squares += sample * sample;
            }
            self.begun += 1;
            if self.begun == frame {
                // About the frame's mean, since a DC offset stays.
                let power = |(sum, squares): (f64, f64)| (squares - sum * sum / frame as f64).max(0.0) as f32;
                let [before, after] = std::mem::take(&mut self.sums).map(power);
                self.before.push(before);
                self.after.push(after);
                self.begun = 0;
            }
        }
    }

    fn drop_db(&self, frames: &[usize]) -> Option<f32> {
        let db = 10.0 * (mean(&self.before, frames) / mean(&self.after, frames)).log10();
        (frames.len() >= MIN_FRAMES && db.is_finite()).then_some((db * 10.0).round() as f32 / 10.0)
    }

    fn has_bleed(&self, frames: &[usize]) -> bool {
        let mut rising: Vec<f32> = self.before.iter().copied().filter(|&power| power > 0.0).collect();
        rising.sort_by(f32::total_cmp);
        let noise = rising.get((NOISE_QUANTILE * rising.len() as f64) as usize);
        noise.is_some_and(|&noise| mean(&self.before, frames) > MIN_BLEED_TO_NOISE * f64::from(noise))
    }
}

fn mean(powers: &[f32], frames: &[usize]) -> f64 {
    frames.iter().map(|&t| f64::from(powers[t])).sum::<f64>() / frames.len() as f64
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, array, s, stack};

    use super::*;
    use crate::room::white_noise;

    const RATE: u32 = 4000;
    const IN_TURN: [(usize, f64, f64); 2] = [(0, 0.0, 4.0), (1, 5.0, 9.0)];

    /// Two talkers take turns, with bleed of the gain `before`, which goes down to `after`.
    fn judged(before: f32, after: f32, turns: &[(usize, f64, f64)]) -> (Option<f32>, Vec<String>) {
        let mut talkers = white_noise(2, 40_000, 1);
        for ((talker, t), sample) in talkers.indexed_iter_mut() {
            let (_, start, end) = IN_TURN[talker];
            let syllable = [1.0, 0.05, 0.3][t / 800 % 3];
            *sample *= if (start..end).contains(&(t as f64 / f64::from(RATE))) { syllable } else { 0.0 };
        }
        let heard = |bleed: f32| -> Array2<f32> {
            array![[1.0, bleed], [bleed, 1.0]].dot(&talkers) + white_noise(2, 40_000, 2) * 1e-4
        };
        let block = stack![Axis(1), heard(after), heard(before) - heard(after)];
        let mut removal = Removal::new(2, RATE);
        removal.add(block.slice(s![.., .., ..777]));
        removal.add(block.slice(s![.., .., 777..]));
        let mut tracks = [1, 2].map(|microphone| Track { microphone, ..Track::default() });
        let turns: Vec<_> = turns.iter().map(|&(track, start, end)| Turn { track, start, end }).collect();
        let warnings = removal.judge(&mut tracks, &turns, &Debleeding::default());
        (tracks[0].removed_db, warnings)
    }

    #[test]
    fn only_bleed_that_was_there_and_stays_is_warned_of() {
        assert_eq!(judged(0.2, 0.02, &IN_TURN), (Some(20.0), vec![]));
        assert_eq!(judged(0.0, 0.0, &IN_TURN), (Some(0.0), vec![]));
        let (removed_db, warnings) = judged(0.2, 0.18, &IN_TURN);
        assert!(removed_db == Some(0.9) && warnings[0].contains("channel 1 stays: it went down by only 0.9 dB"));
    }

    #[test]
    fn bleed_that_passes_for_turns_is_warned_of_too() {
        let always = [(0, 0.0, 9.0), (1, 0.0, 9.0)];
        let (removed_db, warnings) = judged(0.6, 0.6, &always);
        assert!(removed_db.is_none() && warnings[0].contains("rises and falls with channel 2"));
        assert_eq!(judged(0.6, 0.0, &always), (None, vec![]));
    }
}
