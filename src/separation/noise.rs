//! The steady noise in a row of powers, and what stands out of it.

use std::ops::Range;

use crate::lanes::mean;
use crate::lanes::prelude::*;
use crate::statistics;
use crate::stft::Stft;

/// The band whose onsets tell who speaks, and the frequency above which they count less: there are so many bins there that the
/// talker with the brightest voice would always win.
pub const ONSET_HERTZ: Range<f32> = 200.0..7000.0;
const KNEE_HERTZ: f32 = 3000.0;
/// A row's steady noise is the level that this share of its frames lies under.
const QUIET_SHARE: f32 = 0.1;
/// Halvings of the range in which that level is sought, which starts at 80 dB.
const QUIET_STEPS: usize = 7;
/// In means over so many frames of noise, the level that this share lies under is at most so many times the quiet one.
const STEADY_FRAMES: usize = 4;
const STEADY_SHARE: f32 = 0.3;
const STEADY_SPREAD: f32 = 1.6;
/// The mean of such a noise, against its quiet level.
const STEADY_MEAN: f32 = 1.5;
/// A point holds a source by as much as it exceeds this many times the quiet level, or the steady one.
const NOISE_MARGIN: f32 = 6.0;
/// The share of a frame's power that is expected to ring on 32 ms later, and how that falls in each further frame.
const RINGING: f32 = 0.28;
const RING_DECAY: f32 = 0.6;

/// The level of the steady noise among some powers, or 0 among none.
pub fn low_quantile(powers: impl IntoIterator<Item = f32>) -> f32 {
    statistics::quantile(powers, QUIET_SHARE).max(0.0)
}

/// [`low_quantile`] in each lane.
pub fn quiet_level<S: Simd>(simd: S, powers: &[Real<S>]) -> Real<S> {
    quantile(simd, powers, QUIET_SHARE)
}

/// The level of a noise from one place, such as a fan, and less where nothing is steady.
///
/// Such a noise fades on all the microphones at once, so that its [`quiet_level`] lies far under its mean and its swells
/// would pass for onsets. Over a few frames they even out, which the pauses of speech do not.
#[simd]
fn steady_level<S: Simd>(simd: S, powers: &[Real<S>]) -> Real<S> {
    let mut means = Vec::with_capacity(powers.len().div_ceil(STEADY_FRAMES));
    for frames in powers.chunks(STEADY_FRAMES) {
        means.push(mean(simd, frames));
    }
    let quiet = quiet_level(simd, &means);
    let steadiness = (quiet * STEADY_SPREAD / quantile(simd, &means, STEADY_SHARE)).min(1.0);
    quiet * steadiness * steadiness
}

/// The level that a `share` of the powers lies under, or their mean if that is lower; by bisection.
#[simd]
fn quantile<S: Simd>(simd: S, powers: &[Real<S>], share: f32) -> Real<S> {
    let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
    let mut high = mean(simd, powers) + 1e-20;
    let mut span = 1e-8_f32;
    for _ in 0..QUIET_STEPS {
        span = span.sqrt();
        let middle = high * span;
        let mut under = zero;
        for &power in powers {
            under += power.simd_lt(middle).select(one, zero);
        }
        high = under.simd_gt(share * powers.len() as f32).select(middle, high);
    }
    high
}

/// The share of each power that is no steady noise, or the `least`.
#[simd]
pub fn sound_shares<S: Simd>(simd: S, powers: &[Real<S>], least: f32) -> Vec<Real<S>> {
    let noise = steady_level(simd, powers) * STEADY_MEAN;
    let mut shares = powers.to_vec();
    for share in &mut shares {
        *share = (splat(simd, 1.0) - noise / *share).max(least);
    }
    shares
}

/// The share of each power, in frames 32 ms apart, that is new: neither steady noise nor the room's answer to what came
/// before. It is mostly direct sound.
#[simd]
pub fn onset_shares<S: Simd>(simd: S, powers: &[Real<S>]) -> Vec<Real<S>> {
    let noise = quiet_level(simd, powers).max(steady_level(simd, powers)) * NOISE_MARGIN;
    let mut ringing = splat(simd, 0.0);
    let mut shares = powers.to_vec();
    for share in &mut shares {
        let power = *share + 1e-20;
        *share = ((power - noise - ringing) / power).max(0.0);
        ringing = ringing.mul_add(RING_DECAY, power * RINGING);
    }
    shares
}

/// How much an onset counts in each bin of a tile.
#[inline(always)]
pub fn onset_weights<S: Simd>(simd: S, stft: &Stft<S>, tile: usize) -> Real<S> {
    Real::<S>::from_fn(simd, |lane| {
        let hertz = ((tile * width::<S>() + lane) as f32 + 0.5) * stft.bin_hertz();
        f32::from(ONSET_HERTZ.contains(&hertz)) / (hertz / KNEE_HERTZ).hypot(1.0)
    })
}
