//! Subtracts from each microphone what the others' own sound predicts in it.
//!
//! yₖ(t) = xₖ(t) − Σⱼ Σₗ hₖⱼₗ rⱼ(t − l), where rⱼ is the part of yⱼ that is foreign to k. The filters minimise
//! Σₜ |yₖ|² / vₖ, with vₖ the power that was left in the pass before, so they are learnt where k's own source is silent.

use std::cmp::Reverse;

use super::Known;
use super::ownership::foreign;
use crate::lanes::prelude::*;
use crate::lanes::{Lagged, mean};
use crate::separation::power::smoothed_power;

/// Each pass has more of the taps.
const PASSES: usize = 3;
/// The lags of a filter, which shrinks by this power of the frequency above the knee, as rooms grow drier.
const TAPS: f32 = 9.0;
const KNEE_HERTZ: f32 = 1500.0;
const KNEE_SLOPE: f32 = 0.6;
const FRAMES_PER_UNKNOWN: f32 = 8.0;
/// Only so many microphones predict another's bleed in a tile: those that explain most of it.
const MOST_OTHERS: usize = 5;
/// The floor of v: a share of its mean, and a share of the bleed's power.
const FLOOR: f32 = 1e-3;
const BLEED_FLOOR: f32 = 0.03;
const LOADING: f32 = 1e-3;
/// The weight of the prior that a tap is about as large as the usual leak.
const PRIOR: f32 = 20.0;
/// A note is held if it keeps its phase over this many frames, judged over this many to either side.
const HELD_LAG: usize = 4;
const HELD_REACH: usize = 4;
/// The least that a frame of a held note counts.
const HELD_WEIGHT: f32 = 0.003;

pub struct Cancelled<S: Simd> {
    pub y: Tile<S>,
    /// (channels, 2 · channels): what each other channel [`explained`] before anything was cancelled.
    pub evidence: Matrix<f32>,
}

pub fn cancel<S: Simd>(simd: S, x: &Tile<S>, known: &Known, hertz: f32) -> Cancelled<S> {
    let Known { ownership, open, .. } = known;
    let mut y = x.clone();
    let mut powers: Vec<_> = y.iter().map(|row| smoothed_power(simd, row)).collect();
    let mut evidence = Matrix::filled(x.height(), 2 * x.height(), 0.0);
    let longest = TAPS * (KNEE_HERTZ / hertz).min(1.0).powf(KNEE_SLOPE);
    for pass in 0..PASSES {
        for k in 0..x.height() {
            let sound_of = |j: usize| {
                let thresholds = known.thresholds(k, j, pass);
                foreign_part(simd, &y[j], [&powers[k], &powers[j]], &thresholds, ownership.leak(k, j))
            };
            let mut sounds: Vec<_> = ownership.others(k).into_iter().map(sound_of).collect();
            let weights = weights(simd, &x[k], &y[k], &powers[k], &open[k]);
            if pass == 0 {
                for (j, sound) in ownership.others(k).into_iter().zip(&sounds) {
                    evidence[k][2 * j..][..2].copy_from_slice(&explained(simd, &x[k], sound, &weights));
                }
            }
            if sounds.len() > MOST_OTHERS {
                sounds.sort_by_cached_key(|sound| Reverse(explained(simd, &x[k], sound, &weights)[0].to_bits()));
                sounds.truncate(MOST_OTHERS);
            }
            let affordable = open[k].iter().sum::<f32>() / FRAMES_PER_UNKNOWN / sounds.len() as f32;
            if sounds.is_empty() || affordable < 1.0 {
                continue;
            }
            let taps = (longest * (pass + 1) as f32 / PASSES as f32).ceil().min(affordable) as usize;
            let past = Lagged::new(simd, &sounds.iter().map(Vec::as_slice).collect::<Vec<_>>(), 0..taps);
            let bleed = past.predict(&past.fit_with_prior(&[&x[k]], &weights, LOADING, PRIOR));
            subtract(simd, &x[k], &bleed[0], &open[k], &mut y[k]);
            powers[k] = smoothed_power(simd, &y[k]);
        }
    }
    Cancelled { y, evidence }
}

/// The part of `other` that is foreign to the target, at its usual level there. The powers are the target's and the other's.
#[simd]
fn foreign_part<S: Simd>(
    _: S,
    other: &[Complex<S>],
    powers: [&[Real<S>]; 2],
    thresholds: &[f32],
    leak: f32,
) -> Vec<Complex<S>> {
    let mut part = other.to_vec();
    for (((value, &target), &other), &threshold) in part.iter_mut().zip(powers[0]).zip(powers[1]).zip(thresholds) {
        *value = value.scale(foreign::<S>(target, other, threshold) * leak);
    }
    part
}

/// 1 / v in the open frames, times their [`unpredictability`].
#[simd]
pub(super) fn weights<S: Simd>(
    simd: S,
    x: &[Complex<S>],
    y: &[Complex<S>],
    power: &[Real<S>],
    open: &[f32],
) -> Vec<Real<S>> {
    let floor = mean(simd, power) * FLOOR;
    let mut weights = unpredictability(simd, y);
    for (t, weight) in weights.iter_mut().enumerate() {
        *weight *= (x[t] - y[t]).power().mul_add(BLEED_FLOOR, power[t] + floor).recip() * open[t];
    }
    weights
}

/// From 1 in a frame that is all new to near 0 within a held note. Its frames all say the same, and two who hold one note would
/// predict each other by chance.
#[simd]
fn unpredictability<S: Simd>(simd: S, y: &[Complex<S>]) -> Vec<Real<S>> {
    let mut terms = vec![(Complex::zero(simd), splat(simd, 0.0)); y.len()];
    for t in HELD_LAG..y.len() {
        terms[t - HELD_LAG / 2] = (y[t].mul_conj(y[t - HELD_LAG]), y[t].power() + y[t - HELD_LAG].power());
    }
    let mut unpredictability = vec![splat(simd, 0.0); y.len()];
    for (t, unpredictability) in unpredictability.iter_mut().enumerate() {
        let mut kept = Complex::zero(simd);
        let mut power = splat(simd, 1e-20);
        for &(product, sum) in &terms[t.saturating_sub(HELD_REACH)..y.len().min(t + HELD_REACH + 1)] {
            kept += product;
            power += sum;
        }
        let changed = splat(simd, 1.0) - kept.scale(power.recip() * 2.0).power();
        *unpredictability = (changed * changed * changed).max(HELD_WEIGHT);
    }
    unpredictability
}

/// The weighted power of x that one tap of `sound` explains, and what it would if every frame had a phase of its own.
#[simd]
fn explained<S: Simd>(simd: S, x: &[Complex<S>], sound: &[Complex<S>], weights: &[Real<S>]) -> [f32; 2] {
    let mut cross = Complex::zero(simd);
    let mut by_chance = splat(simd, 0.0);
    let mut power = splat(simd, 1e-20);
    for ((&x, &sound), &weight) in x.iter().zip(sound).zip(weights) {
        let term = x.mul_conj(sound).scale(weight);
        cross += term;
        by_chance += term.power();
        power = sound.power().mul_add(weight, power);
    }
    [cross.power(), by_chance].map(|sum| (sum / power).reduce_sum())
}

/// y = x − bleed. A gate that is opening or closing lets only part of the bleed through, so there it is scaled to fit.
#[simd]
fn subtract<S: Simd>(simd: S, x: &[Complex<S>], bleed: &[Complex<S>], open: &[f32], y: &mut [Complex<S>]) {
    for (t, y) in y.iter_mut().enumerate() {
        *y = x[t] - bleed[t];
        if open[t] == 0.0 {
            let share = x[t].mul_conj(bleed[t]).re.reduce_sum() / (bleed[t].power().reduce_sum() + 1e-20);
            *y = x[t].add_scaled(bleed[t], splat(simd, -share.clamp(0.0, 1.0)));
        }
    }
}
