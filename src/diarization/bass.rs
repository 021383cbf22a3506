//! Whose are the lowest bins.
//!
//! There a small array hears all directions alike, and often only one source sounds, so that neither steerings nor shares
//! over time can tell. But a source cannot hold a bin that sounds on through its pauses. So each bin's power is fitted
//! with the sources' envelopes from higher up, and each source owns the share that it explains.

use crate::lanes::prelude::*;
use crate::lanes::{add_lanes, mean};
use crate::separation::itakura_saito;
use crate::separation::power::{into_shares, lingering};
use crate::stft::Stft;

/// The band that the envelopes come from, and what is left of them a frame later.
const ENVELOPE_HERTZ: [f32; 2] = [250.0, 3000.0];
const DECAY: f32 = 0.5;
const FITTING_STEPS: usize = 20;
/// Owning counts half as much at this frequency as at the very bottom.
const HALF_HERTZ: f32 = 110.0;

/// For each of the lowest bins, each source's share of it, less an even one. They fade to zero towards the top.
/// `totals` are each tile's powers, and `powers` the sources' parts of them.
pub fn owners<S: Simd>(simd: S, stft: &Stft<S>, totals: &[Vec<Real<S>>], powers: &[Matrix<Real<S>>]) -> Vec<Vec<f32>> {
    let (sources, frames) = (powers[0].height(), powers[0].columns());
    let [low, high] = ENVELOPE_HERTZ.map(|hertz| stft.tiles_below(hertz).min(powers.len()));
    let mut sums = Matrix::filled(sources, frames, 1e-20);
    powers[low..high].iter().for_each(|powers| add_lanes(simd, sums.values_mut(), powers.values()));
    let envelopes = lingering(simd, &Matrix::from_fn(sources, frames, |source, t| splat(simd, sums[source][t])), DECAY);
    let levels: Vec<_> = envelopes.iter().map(|envelope| mean(simd, envelope)).collect();
    let tiles = totals[..low].iter().enumerate().flat_map(|(tile, total)| {
        let factors =
            itakura_saito::fit(simd, &total[..stft.uncut_frames()], &envelopes.rows(), FITTING_STEPS, f32::INFINITY)
                .factors;
        let mut shares = Matrix::from_fn(sources, 1, |source, _| factors[source] * levels[source]);
        into_shares(simd, &mut shares);
        (0..width::<S>()).map(move |lane| {
            let hertz = ((tile * width::<S>() + lane) as f32 + 0.5) * stft.bin_hertz();
            let weight = 1.0 / (1.0 + (hertz / HALF_HERTZ).powi(4));
            shares.iter().map(|share| weight * (share[0][lane] - 1.0 / sources as f32)).collect()
        })
    });
    tiles.collect()
}
