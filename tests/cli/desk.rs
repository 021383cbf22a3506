//! Talkers with a microphone each, who take turns.

use std::ops::Range;

use ndarray::{Array2, ArrayView1, s};

use crate::scenes::{RATE, SECOND, Talker};

pub const SECONDS: usize = 12;
/// What a microphone hears of the others, and how much later for each seat between them.
const BLEED: f32 = 0.15;
const SEAT_SECONDS: f64 = 1.5e-3;

/// When each of the three talks, in seconds. The third comes in before the second has ended.
pub const TURNS: [Range<f64>; 3] = [0.5..3.5, 4.5..8.5, 7.5..11.5];
/// Samples in which only the first talks.
pub const FIRST_ALONE: Range<usize> = SECOND..3 * SECOND;

/// (microphones, samples) from a recorder that starts `late` seconds into the talk and runs at `rate`.
pub fn recorded(late: f64, rate: u32) -> Array2<f32> {
    let talkers = [0, 1, 2].map(|seed| Talker::new(seed, SECONDS as f64));
    let mut hiss = fastrand::Rng::with_seed(rate.into());
    let length = ((SECONDS as f64 - late) * f64::from(rate)) as usize;
    Array2::from_shape_fn((3, length), |(microphone, n)| {
        let heard = |talker: usize| {
            let seconds = late + n as f64 / f64::from(rate) - SEAT_SECONDS * talker.abs_diff(microphone) as f64;
            let gain = if talker == microphone { 1.0 } else { BLEED };
            if TURNS[talker].contains(&seconds) { gain * talkers[talker].at(seconds) } else { 0.0 }
        };
        (0..3).map(heard).sum::<f32>() + 1e-4 * (hiss.f32() - 0.5)
    })
}

pub fn desk() -> Array2<f32> {
    recorded(0.0, RATE)
}

/// How much quieter `after` is than `before` while only the first talks, in dB.
pub fn drop_db(before: ArrayView1<f32>, after: ArrayView1<f32>) -> f32 {
    let energy = |signal: ArrayView1<f32>| signal.slice(s![FIRST_ALONE]).pow2().sum();
    10.0 * (energy(before) / energy(after)).log10()
}
