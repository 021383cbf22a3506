//! The sources' variances within a band, by nonnegative matrix factorisation (NMF; Févotte, Bertin and Durrieu, 2009):
//! vₙ(f, t) = Σₖ bₙₖ(f) gₙₖ(t).

use super::Variances;
use crate::lanes::prelude::*;
use crate::lanes::{add_lanes, matmul_real, real_sums};

/// The bases k for each source in each band.
const BASES: usize = 6;
/// At the start: the floor of a basis, whose mean is 1, and its weight outside its own part of the band.
const PAUSE: f32 = 1e-3;
const FOREIGN: f32 = 0.4;
/// Keeps every factor above zero, from where it could never return, and out of the subnormal range.
const LEAST: f32 = 1e-7;

pub struct Nmf<S: Simd> {
    simd: S,
    /// For each tile, b as (sources, bases).
    bases: Vec<Matrix<Real<S>>>,
    /// For each source, g as (bases, frames).
    gains: Vec<Matrix<f32>>,
}

impl<S: Simd> Nmf<S> {
    /// Each basis starts as the power over time of one part of the band, from each tile's `powers`. Sets the variances.
    pub fn new(simd: S, band: &mut [Variances<S>], powers: &[Matrix<Real<S>>]) -> Self {
        let (sources, frames) = (band[0].numerator.height(), band[0].numerator.columns());
        let part = |k: usize| k * band.len() / BASES..((k + 1) * band.len()).div_ceil(BASES);
        let envelopes = |source: usize| {
            let mut gains = Matrix::filled(BASES, frames, 0.0);
            for (k, gains) in gains.iter_mut().enumerate() {
                powers[part(k)].iter().for_each(|powers| add_lanes(simd, gains, &powers[source]));
                let bins = (part(k).len() * width::<S>()) as f32;
                gains.iter_mut().for_each(|gain| *gain = *gain / bins + PAUSE);
            }
            gains
        };
        let weight_of = |tile: usize, k: usize| splat(simd, if part(k).contains(&tile) { 1.0 } else { FOREIGN });
        let bases = (0..band.len()).map(|tile| Matrix::from_fn(sources, BASES, |_, k| weight_of(tile, k))).collect();
        let nmf = Self { simd, bases, gains: (0..sources).map(envelopes).collect() };
        band.iter_mut().zip(&nmf.bases).for_each(|(variances, bases)| expand(simd, bases, &nmf.gains, variances));
        nmf
    }

    /// Updates b, then g, and leaves the new variances. `set_terms` sets a tile's terms.
    pub fn update(&mut self, band: &mut [Variances<S>], mut set_terms: impl FnMut(usize, &mut Variances<S>)) {
        for (tile, (variances, bases)) in band.iter_mut().zip(&mut self.bases).enumerate() {
            set_terms(tile, variances);
            update_bases(self.simd, bases, &self.gains, variances);
            expand(self.simd, bases, &self.gains, variances);
            set_terms(tile, variances);
        }
        update_gains(self.simd, &self.bases, &mut self.gains, band);
        band.iter_mut()
            .zip(&self.bases)
            .for_each(|(variances, bases)| expand(self.simd, bases, &self.gains, variances));
    }
}

fn expand<S: Simd>(simd: S, bases: &Matrix<Real<S>>, gains: &[Matrix<f32>], variances: &mut Variances<S>) {
    for ((bases, gains), values) in bases.iter().zip(gains).zip(variances.values.iter_mut()) {
        matmul_real(simd, bases, &gains.rows(), LEAST, values);
    }
}

#[simd]
fn update_bases<S: Simd>(simd: S, bases: &mut Matrix<Real<S>>, gains: &[Matrix<f32>], variances: &Variances<S>) {
    for (source, (bases, gains)) in bases.iter_mut().zip(gains).enumerate() {
        let sums = real_sums(simd, &variances.numerator[source], &variances.denominator[source], &gains.rows());
        for (basis, [up, down]) in bases.iter_mut().zip(sums) {
            *basis = (*basis * (up / down)).max(LEAST);
        }
    }
}

#[simd]
fn update_gains<S: Simd>(simd: S, bases: &[Matrix<Real<S>>], gains: &mut [Matrix<f32>], band: &[Variances<S>]) {
    for (source, gains) in gains.iter_mut().enumerate() {
        let tiles: Vec<_> = (bases.iter().zip(band))
            .map(|(bases, tile)| (&bases[source][..BASES], &tile.numerator[source], &tile.denominator[source]))
            .collect();
        for t in 0..gains.columns() {
            let mut sums = [[splat(simd, 0.0); 2]; BASES];
            for &(bases, up, down) in &tiles {
                for (sums, basis) in sums.iter_mut().zip(&bases[..BASES]) {
                    *sums = [basis.mul_add(up[t], sums[0]), basis.mul_add(down[t], sums[1])];
                }
            }
            for (k, [up, down]) in sums.into_iter().enumerate() {
                gains[k][t] = (gains[k][t] * (up.reduce_sum() / down.reduce_sum())).max(LEAST);
            }
        }
    }
}
