//! Rows of power over time, and weights made from them.

use crate::lanes::prelude::*;
use crate::lanes::{matmul_real, mean, total_power};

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
