//! Standard normal values, by the Box-Muller transform.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, TAU};

use fastrand::Rng;
use fearless_simd::SimdInt;

use crate::lanes::prelude::*;

/// The next value.
pub fn draw(random: &mut Rng) -> f32 {
    ((-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()) as f32
}

/// A generator for the next `count` values, which `random` passes over.
pub fn split_off(random: &mut Rng, count: usize) -> Rng {
    let before = random.clone();
    for _ in 0..2 * count {
        random.f64_inclusive();
    }
    before
}

/// The next `count` values: those of [`draw`] to within rounding, several times sooner.
#[simd]
pub fn draw_many<S: Simd>(simd: S, mut random: Rng, count: usize) -> Vec<f32> {
    let lanes = width::<S>();
    let mut values = vec![0.0; count.next_multiple_of(lanes)];
    let mut turns = values.clone();
    for (value, turn) in values.iter_mut().zip(&mut turns) {
        *value = (1.0 - random.f64_inclusive()) as f32;
        *turn = random.f64_inclusive() as f32;
    }
    for (values, turns) in values.chunks_exact_mut(lanes).zip(turns.chunks_exact(lanes)) {
        let radius = (ln(simd, Real::<S>::from_slice(simd, values)) * -2.0).sqrt();
        (radius * cos_of_turn(simd, Real::<S>::from_slice(simd, turns))).store_slice(values);
    }
    values.truncate(count);
    values
}

/// With x = 2ᵉ m and m within √2 of 1, ln x = e ln 2 + 2 artanh((m − 1) / (m + 1)), by its series.
#[inline(always)]
fn ln<S: Simd>(simd: S, x: Real<S>) -> Real<S> {
    const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;
    let bits = x.to_bits().cast_signed();
    let exponent = (bits - FRAC_1_SQRT_2.to_bits().cast_signed()) >> FRACTION_BITS;
    let mantissa = Real::<S>::from_bits((bits - (exponent << FRACTION_BITS)).cast_unsigned());
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let artanh = odd_series(simd, ratio, [1.0, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0]);
    exponent.to_float::<Real<S>>() * LN_2 + artanh * 2.0
}

/// cos 2πt for t from 0 to 1, by the series of a sine whose angle is within ±π/2.
#[inline(always)]
fn cos_of_turn<S: Simd>(simd: S, turn: Real<S>) -> Real<S> {
    let angle = ((turn - 0.5).abs() - 0.25) * TAU;
    odd_series(simd, angle, [1.0, -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0, -1.0 / 39_916_800.0])
}

/// c₀ x + c₁ x³ + c₂ x⁵ + …
#[inline(always)]
fn odd_series<S: Simd, const N: usize>(simd: S, x: Real<S>, coefficients: [f32; N]) -> Real<S> {
    let square = x * x;
    let mut sum = splat(simd, 0.0);
    for power in (0..N).rev() {
        sum = sum * square + coefficients[power];
    }
    sum * x
}
