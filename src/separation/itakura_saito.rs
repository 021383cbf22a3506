//! The Itakura–Saito fit of one row of powers by others, with multiplicative updates (Févotte, Bertin and Durrieu, 2009).
//!
//! The factors a ≥ 0 minimise Σₜ p/v − ln(p/v) − 1, where p is the observed power and v = Σₖ aₖ rowₖ.

use crate::lanes::prelude::*;
use crate::lanes::{matmul_real, mean, real_sums};

/// The floor of v, as a share of the mean power.
const FLOOR: f32 = 1e-7;
/// No factor falls to less than this share of itself in one step, as it could not return from zero.
const STEEPEST: f32 = 1e-2;

/// A sum of rows with nonnegative factors.
pub struct Fit<S: Simd> {
    pub factors: Vec<Real<S>>,
    pub sum: Vec<Real<S>>,
}

/// The factors under which `observed`, which may be shorter than the rows, is likeliest as the power of a
/// Gaussian with that sum as its variance. Multiplicative updates, from equal parts.
/// A frame counts as `cap` times the sum at most, so that a few outliers need not be explained.
#[simd]
pub fn fit<S: Simd>(simd: S, observed: &[Real<S>], rows: &[&[Real<S>]], steps: usize, cap: f32) -> Fit<S> {
    let level = mean(simd, observed) + 1e-20;
    let mut factors = Vec::with_capacity(rows.len());
    for row in rows {
        factors.push(level / ((mean(simd, row) + 1e-20) * rows.len() as f32));
    }
    let mut sum = vec![level; rows[0].len()];
    let (mut up, mut down) = (observed.to_vec(), observed.to_vec());
    for _ in 0..steps {
        matmul_real(simd, &factors, rows, 1e-25, &mut sum);
        for (((up, down), &sum), &observed) in up.iter_mut().zip(&mut down).zip(&sum).zip(observed) {
            *down = level / level.mul_add(FLOOR, sum);
            *up = (observed / level * *down).min(cap) * *down;
        }
        for (factor, [up, down]) in factors.iter_mut().zip(real_sums(simd, &up, &down, rows)) {
            *factor *= ((up + 1e-25) / (down + 1e-25)).max(STEEPEST);
        }
    }
    matmul_real(simd, &factors, rows, 1e-25, &mut sum);
    Fit { factors, sum }
}
