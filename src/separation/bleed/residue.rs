//! The power of the bleed that cancelling leaves.
//!
//! It is modelled as Σⱼ (αⱼ pⱼ + βⱼ lingering pⱼ) + noise, with pⱼ the foreign power in microphone j, and fitted to the
//! frames in which the own source is silent. A player who never stops gives no such frames, and has no residue.

use super::Known;
use super::ownership::foreign;
use crate::lanes::prelude::*;
use crate::lanes::{matmul_real, mean};
use crate::separation::itakura_saito;
use crate::separation::noise::quiet_level;
use crate::separation::power::{around, lingering, smoothed_power};
use crate::stft::Stft;

/// The noise's power against the quiet level of the smoothed power.
const NOISE: f32 = 1.5;
/// With this many silent frames the model is half believed.
const HALF_LEARNT_FRAMES: f32 = 30.0;
/// The model's mean is at most the cancelled power's, and twice that at this frequency: a head's movement spoils the
/// prediction in proportion to the frequency.
const MOVING_HERTZ: f32 = 1500.0;
/// The time constant of the reverberation that the filters miss.
const LINGER_SECONDS: f32 = 0.125;
const FITTING_STEPS: usize = 5;
/// No point counts as more than this many times its model.
const OUTLIER: f32 = 8.0;
/// In following the residue's level: the multiple of the noise at which a point half counts, what is left of a frame's weight
/// in each next one, and the points that speak for no change.
const ABOVE_NOISE: f32 = 3.0;
const DECAY: f32 = 0.93;
const UNCHANGED: f32 = 50.0;

/// One tile's powers, each (channels, frames) but for the noise.
pub struct Residue<S: Simd> {
    /// Of all that is left.
    pub smoothed: Vec<Vec<Real<S>>>,
    pub noise: Vec<Real<S>>,
    pub bleed: Matrix<Real<S>>,
}

impl<S: Simd> Residue<S> {
    /// With no bleed yet. y is the tile after cancelling.
    pub fn new(simd: S, y: &Tile<S>, open: &Matrix<f32>) -> Self {
        let smoothed: Vec<_> = y.iter().map(|row| smoothed_power(simd, row)).collect();
        let noise = |(powers, open): (&Vec<Real<S>>, &[f32])| {
            let heard: Vec<_> =
                powers.iter().zip(open).filter(|(_, open)| **open > 0.0).map(|(&power, _)| power).collect();
            quiet_level(simd, if heard.is_empty() { powers } else { &heard }) * NOISE
        };
        let bleed = Matrix::filled(y.height(), y.columns(), splat(simd, 0.0));
        Self { noise: smoothed.iter().zip(open.iter()).map(noise).collect(), smoothed, bleed }
    }

    /// Fits each channel's bleed to its `silent` frames. x and y are the `tile` before cancelling and after.
    pub fn fit(
        &mut self,
        simd: S,
        stft: &Stft<S>,
        tile: usize,
        [x, y]: [&Tile<S>; 2],
        silent: &[Vec<usize>],
        known: &Known,
    ) {
        let decay = (-stft.hop_seconds() / LINGER_SECONDS).exp();
        let most_left = 1.0 + (stft.tile_hertz(tile) / MOVING_HERTZ).powi(2);
        for (k, silent) in silent.iter().enumerate() {
            let now = foreign_powers(simd, &self.smoothed, k, known);
            if now.height() > 0 && !silent.is_empty() {
                fit_row(simd, [&now, &lingering(simd, &now, decay)], &y[k], silent, &mut self.bleed[k]);
                let belief = silent.len() as f32 / (silent.len() as f32 + HALF_LEARNT_FRAMES);
                hold_to_cancelled(simd, [&x[k], &y[k]], most_left, belief, &mut self.bleed[k]);
            }
        }
    }
}

/// (others, frames): the power in each other channel that is foreign to the `target`.
#[simd]
fn foreign_powers<S: Simd>(simd: S, powers: &[Vec<Real<S>>], target: usize, known: &Known) -> Matrix<Real<S>> {
    let others = known.ownership.others(target);
    let mut foreign_powers = Matrix::filled(others.len(), powers[target].len(), splat(simd, 0.0));
    for (row, &other) in foreign_powers.iter_mut().zip(&others) {
        for (t, threshold) in known.thresholds(target, other, 1).into_iter().enumerate() {
            let share = foreign::<S>(powers[target][t], powers[other][t], threshold);
            row[t] = powers[other][t] * share * share;
        }
    }
    foreign_powers
}

/// Sets `bleed` to the sum of the `causes` that, with a steady part, best explains |y|² in the `silent` frames.
#[simd]
fn fit_row<S: Simd>(simd: S, causes: [&Matrix<Real<S>>; 2], y: &[Complex<S>], silent: &[usize], bleed: &mut [Real<S>]) {
    let steady = vec![splat(simd, 1.0); y.len()];
    let rows = [causes[0].rows(), causes[1].rows(), vec![&steady]].concat();
    // A last column, which is not fitted, holds the rest of each row. A source that hardly sounds in the silent frames
    // then starts with a small factor, and not with one that its loud frames would blow up.
    let picked = Matrix::from_fn(rows.len(), silent.len() + 1, |row, at| match silent.get(at) {
        Some(&t) => rows[row][t],
        None => mean(simd, rows[row]) * silent.len() as f32,
    });
    let mut observed = vec![splat(simd, 0.0); silent.len()];
    for (observed, &t) in observed.iter_mut().zip(silent) {
        *observed = y[t].power();
    }
    let factors = itakura_saito::fit(simd, &observed, &picked.rows(), FITTING_STEPS, OUTLIER).factors;
    matmul_real(simd, &factors[..rows.len() - 1], &rows[..rows.len() - 1], 0.0, bleed);
}

/// Scales `bleed` down to at `most` so many times the power of x − y, and then by the `belief` in it.
#[simd]
fn hold_to_cancelled<S: Simd>(simd: S, [x, y]: [&[Complex<S>]; 2], most: f32, belief: f32, bleed: &mut [Real<S>]) {
    let mut cancelled = splat(simd, 0.0);
    for (&x, &y) in x.iter().zip(y) {
        cancelled += (x - y).power();
    }
    let factor = (cancelled * (most / y.len() as f32) / (mean(simd, bleed) + 1e-20)).min(1.0) * belief;
    for power in bleed {
        *power *= factor;
    }
}

/// Scales a band's bleed to what is left around each frame while the own source is `absent`. The residue grows and shrinks
/// as a head strays from its usual place.
#[simd]
pub fn follow_level<S: Simd>(_: S, band: &mut [Residue<S>], absent: &Matrix<f32>) {
    let mut sums = Matrix::filled(2 * absent.height(), absent.columns(), 0.0);
    for tile in &*band {
        for (k, (smoothed, &noise)) in tile.smoothed.iter().zip(&tile.noise).enumerate() {
            for (t, (&power, &bleed)) in smoothed.iter().zip(&tile.bleed[k]).enumerate() {
                let audible = bleed / noise.mul_add(ABOVE_NOISE, bleed) * absent[k][t];
                sums[2 * k][t] += ((power / (bleed + noise)).min(OUTLIER) * audible).reduce_sum();
                sums[2 * k + 1][t] += audible.reduce_sum();
            }
        }
    }
    let sums = around(&sums, DECAY);
    let factors = Matrix::from_fn(absent.height(), absent.columns(), |k, t| {
        (sums[2 * k][t] + UNCHANGED) / (sums[2 * k + 1][t] + UNCHANGED)
    });
    for tile in band {
        for (bleed, &factor) in tile.bleed.values_mut().iter_mut().zip(factors.values()) {
            *bleed *= factor;
        }
    }
}
