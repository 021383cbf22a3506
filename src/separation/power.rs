//! Rows of power over time, and weights made from them.

use crate::lanes::prelude::*;
use crate::lanes::{add_lanes, matmul_real, mean, powers, total_power};

/// The weights 1 / (power + floor), where the power is summed over the rows and has a mean of 1.
#[simd]
pub fn inverse_power<S: Simd>(simd: S, rows: &[&[Complex<S>]], floor: f32) -> Vec<Real<S>> {
    let mut total = total_power(simd, rows, 0.0);
    let level = mean(simd, &total) + 1e-20;
    for power in &mut total {
        *power = level / level.mul_add(floor, *power);
    }
    total
}

/// The power of each row and frame, summed over the bins of some tiles.
pub fn band_powers<S: Simd>(simd: S, band: &[Tile<S>]) -> Matrix<f32> {
    let mut sums = Matrix::filled(band[0].height(), band[0].columns(), 0.0);
    band.iter().for_each(|x| add_lanes(simd, sums.values_mut(), powers(simd, &x.rows()).values()));
    sums
}

/// |y|² in each frame, averaged with its neighbours in time and in the tile. It is never zero.
#[simd]
pub fn smoothed_power<S: Simd>(simd: S, y: &[Complex<S>]) -> Vec<Real<S>> {
    let edges = Real::<S>::from_fn(simd, |lane| if lane == 0 || lane + 1 == width::<S>() { 0.125 } else { 0.25 / 3.0 });
    let mut smoothed = vec![splat(simd, 0.0); y.len()];
    let (mut before, mut now) = (y[0].power(), y[0].power());
    for (t, smoothed) in smoothed.iter_mut().enumerate() {
        let after = y[(t + 1).min(y.len() - 1)].power();
        let sum = now.mul_add(2.0, before + after);
        *smoothed =
            (sum + sum.shift_elements_left::<1>(0.0) + sum.shift_elements_right::<1>(0.0)).mul_add(edges, 1e-14);
        (before, now) = (now, after);
    }
    smoothed
}

/// Divides each frame's powers by their sum over the rows.
#[simd]
pub fn into_shares<S: Simd>(simd: S, powers: &mut Matrix<Real<S>>) {
    let mut totals = vec![splat(simd, 0.0); powers.columns()];
    matmul_real(simd, &vec![splat(simd, 1.0); powers.height()], &powers.rows(), 1e-30, &mut totals);
    for row in powers.iter_mut() {
        for (power, &total) in row.iter_mut().zip(&totals) {
            *power /= total;
        }
    }
}

/// Each row as a room would draw it out: out(t) = row(t) + decay · out(t − 1).
#[simd]
pub fn lingering<S: Simd>(simd: S, powers: &Matrix<Real<S>>, decay: f32) -> Matrix<Real<S>> {
    let mut out = powers.clone();
    for row in out.iter_mut() {
        let mut state = splat(simd, 0.0);
        for power in row {
            state = state.mul_add(decay, *power);
            *power = state;
        }
    }
    out
}

/// Each row summed around every frame, with a weight that falls by `decay` a frame to either side.
pub fn around(rows: &Matrix<f32>, decay: f32) -> Matrix<f32> {
    let mut sums = rows.clone();
    for (sums, row) in sums.iter_mut().zip(rows.iter()) {
        (1..sums.len()).for_each(|t| sums[t] += decay * sums[t - 1]);
        let mut later = 0.0;
        for (sum, value) in sums.iter_mut().zip(row).rev() {
            *sum += later;
            later = decay * (later + value);
        }
    }
    sums
}
