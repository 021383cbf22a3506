//! Whether a microphone's own source sounds in a frame: by how little of the frame was cancelled, and by how many of its
//! points exceed the residue that is expected.

use rayon::prelude::*;

use super::residue::Residue;
use crate::lanes::prelude::*;

/// The multiple of the noise at which a point half counts.
const ABOVE_NOISE: f32 = 10.0;
/// A frame is silent when the cancelled power is this many times what is left.
const SILENT_RATIO: f32 = 1.1;
/// A point this many times its model is half the own source's.
const EXCESS: f32 = 15.0;
/// A frame that is this many times what was cancelled in it is a sign of the own source too.
const CANCELLED: f32 = 30.0;
/// The points in every frame that speak against the own source: a few prove little.
const DOUBT: f32 = 15.0;
/// How much more a sign counts where the source is expected.
const EXPECTED: f32 = 1.0;
/// The weight of each neighbouring frame's sign.
const BESIDE: f32 = 0.5;

/// (channels, frames): the cancelled power against what is left above the noise.
pub struct Ratios(Matrix<f32>);

impl Ratios {
    /// From the tiles that have a residue, before cancelling and after.
    pub fn new<S: Simd>(simd: S, residues: &[Residue<S>], x: &[Tile<S>], y: &[Tile<S>]) -> Self {
        let tiles = (residues, x, y).into_par_iter().map(|(residue, x, y)| levels(simd, residue, x, y));
        let levels = Matrix::sum(&tiles.collect::<Vec<_>>());
        let last = levels.columns() - 1;
        Self(Matrix::from_fn(levels.height() / 2, levels.columns(), |k, t| {
            let cancelled = &levels[2 * k];
            let smoothed = (cancelled[t.saturating_sub(1)] + 2.0 * cancelled[t] + cancelled[(t + 1).min(last)]) / 4.0;
            (smoothed + 1e-21) / (levels[2 * k + 1][t] + 1e-20)
        }))
    }

    /// For each channel, the `open` frames that were mostly cancelled.
    pub fn silent_frames(&self, open: &Matrix<f32>) -> Vec<Vec<usize>> {
        let frames = |(ratios, open): (&[f32], &[f32])| {
            (0..ratios.len()).filter(|&t| open[t] > 0.5 && ratios[t] > SILENT_RATIO).collect()
        };
        self.0.iter().zip(open.iter()).map(frames).collect()
    }

    /// (channels, frames): how likely the own source is silent. It is a half where this `share` of the points is in excess,
    /// and at less where the source is `expected` to speak.
    pub fn absence<S: Simd>(
        &self,
        simd: S,
        residues: &[Residue<S>],
        share: f32,
        expected: &Matrix<f32>,
    ) -> Matrix<f32> {
        let excess = Matrix::sum(&residues.par_iter().map(|residue| excess(simd, residue)).collect::<Vec<_>>());
        let signs = Matrix::from_fn(self.0.height(), self.0.columns(), |k, t| {
            let uncancelled = f32::from(excess[2 * k + 1][t] > DOUBT) / (1.0 + CANCELLED * self.0[k][t]).powi(2);
            (excess[2 * k][t] / (excess[2 * k + 1][t] + DOUBT)).max(uncancelled)
        });
        Matrix::from_fn(signs.height(), signs.columns(), |k, t| {
            let beside = signs[k][t.saturating_sub(1)].max(signs[k][(t + 1).min(signs.columns() - 1)]);
            1.0 / (1.0 + (signs[k][t].max(BESIDE * beside) * (1.0 + EXPECTED * expected[k][t]) / share).powi(4))
        })
    }
}

/// Over a tile's bins, in rows 2k and 2k + 1: the power that was cancelled, and what is left above the noise.
#[simd]
fn levels<S: Simd>(_: S, residue: &Residue<S>, x: &Tile<S>, y: &Tile<S>) -> Matrix<f32> {
    let mut sums = Matrix::filled(2 * y.height(), y.columns(), 0.0);
    for (k, (smoothed, &noise)) in residue.smoothed.iter().zip(&residue.noise).enumerate() {
        for (t, &left) in smoothed.iter().enumerate() {
            sums[2 * k][t] = (x[k][t] - y[k][t]).power().reduce_sum();
            sums[2 * k + 1][t] = (left * (left / noise.mul_add(ABOVE_NOISE, left))).reduce_sum();
        }
    }
    sums
}

/// Over a tile's bins, in rows 2k and 2k + 1: the points that far exceed their model, and those that could show it.
#[simd]
fn excess<S: Simd>(_: S, residue: &Residue<S>) -> Matrix<f32> {
    let mut sums = Matrix::filled(2 * residue.bleed.height(), residue.bleed.columns(), 0.0);
    for (k, (smoothed, &noise)) in residue.smoothed.iter().zip(&residue.noise).enumerate() {
        for (t, (&power, &bleed)) in smoothed.iter().zip(&residue.bleed[k]).enumerate() {
            let own = power / (bleed + noise).mul_add(EXCESS, power);
            let audible = (power + bleed) / noise.mul_add(ABOVE_NOISE, power + bleed);
            sums[2 * k][t] = (own * own * audible).reduce_sum();
            sums[2 * k + 1][t] = audible.reduce_sum();
        }
    }
    sums
}
