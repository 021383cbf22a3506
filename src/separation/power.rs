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

/// A row's steady noise is the level that this share of its frames lies under.
const QUIET_SHARE: f32 = 0.1;
/// Halvings of the range in which that level is sought, which starts at 80 dB.
const QUIET_STEPS: usize = 7;
/// A point holds a source by as much as it exceeds this many times that level.
const NOISE_MARGIN: f32 = 6.0;
/// The share of a frame's power that is expected to ring on 32 ms later, and how that falls in each further frame.
const RINGING: f32 = 0.28;
const RING_DECAY: f32 = 0.6;

/// The level of the steady noise in a row of powers: a low quantile, by bisection.
#[simd]
pub fn quiet_level<S: Simd>(simd: S, powers: &[Real<S>]) -> Real<S> {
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
        high = under.simd_gt(QUIET_SHARE * powers.len() as f32).select(middle, high);
    }
    high
}

/// The share of each power, in frames 32 ms apart, that is new: neither steady noise nor the room's answer to what came
/// before. It is mostly direct sound.
#[simd]
pub fn onset_shares<S: Simd>(simd: S, powers: &[Real<S>]) -> Vec<Real<S>> {
    let noise = quiet_level(simd, powers) * NOISE_MARGIN;
    let mut ringing = splat(simd, 0.0);
    let mut shares = powers.to_vec();
    for share in &mut shares {
        let power = *share + 1e-20;
        *share = ((power - noise - ringing) / power).max(0.0);
        ringing = ringing.mul_add(RING_DECAY, power * RINGING);
    }
    shares
}
