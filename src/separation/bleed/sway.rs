//! Follows a moving head.
//!
//! A centimetre changes the level and the delay with which someone reaches their own microphone, and so all the bleed b that is
//! predicted from it. In a band and for a moment that is one complex factor: y ← y − c b, where c minimises
//! Σ |y − c b|² / v + prior · |c|² over the band and the nearby frames.

use num_complex::Complex32;
use rayon::prelude::*;

use super::cancel::weights;
use crate::lanes::prelude::*;
use crate::separation::power::{around, smoothed_power};
use crate::stft::Stft;

const BAND_HERTZ: f32 = 500.0;
/// What is left of a frame's weight in each next one.
const DECAY: f32 = 0.8;
const PRIOR: f32 = 10.0;
/// The largest |c| that a head can cause: by its level, and by its delay for each hertz. More is another source.
const MOST: f32 = 0.3;
const MOST_A_HERTZ: f32 = 4e-4;

/// Takes more of the bleed out of y, which is x after cancelling. `open` is 1 in the frames that are learnt from.
pub fn follow<S: Simd>(simd: S, stft: &Stft<S>, x: &[Tile<S>], y: &mut [Tile<S>], open: &Matrix<f32>) {
    let band = stft.tiles_below(BAND_HERTZ);
    x.par_chunks(band).zip(y.par_chunks_mut(band)).enumerate().for_each(|(index, (x, y))| {
        let most = MOST + MOST_A_HERTZ * BAND_HERTZ * (index as f32 + 0.5);
        for (k, open) in open.iter().enumerate() {
            let mut sums = Matrix::filled(3, open.len(), 0.0);
            for (x, y) in x.iter().zip(&*y) {
                let weights = weights(simd, &x[k], &y[k], &smoothed_power(simd, &y[k]), open);
                add_sums(simd, &x[k], &y[k], &weights, &mut sums);
            }
            let sums = around(&sums, DECAY);
            let factor = |t: usize| Complex32::new(sums[0][t], sums[1][t]) * (open[t] / (sums[2][t] + PRIOR));
            let factors: Vec<_> = (0..open.len()).map(factor).map(|c| c * (most / c.norm()).min(1.0)).collect();
            x.iter().zip(&mut *y).for_each(|(x, y)| subtract(simd, &x[k], &factors, &mut y[k]));
        }
    });
}

/// For each frame: the real and the imaginary part of Σ y b* / v, and Σ |b|² / v.
#[simd]
fn add_sums<S: Simd>(_: S, x: &[Complex<S>], y: &[Complex<S>], weights: &[Real<S>], sums: &mut Matrix<f32>) {
    for (t, &weight) in weights.iter().enumerate() {
        let bleed = x[t] - y[t];
        let cross = y[t].mul_conj(bleed);
        for (row, term) in [cross.re, cross.im, bleed.power()].into_iter().enumerate() {
            sums[row][t] += (term * weight).reduce_sum();
        }
    }
}

#[simd]
fn subtract<S: Simd>(simd: S, x: &[Complex<S>], factors: &[Complex32], y: &mut [Complex<S>]) {
    for ((y, &x), &factor) in y.iter_mut().zip(x).zip(factors) {
        *y = y.add_product(Complex::splat(simd, factor), *y - x);
    }
}
