//! A start for the rough separation that needs no places: a cACGMM in each bin by itself, and then one order for all the bins.

use ndarray::Array2;
use rayon::prelude::*;

use super::align;
use super::cacgmm::Mixture;
use super::noise::sound_shares;
use super::power::into_shares;
use crate::assignment::best_assignment;
use crate::lanes::prelude::*;
use crate::stft::Stft;

/// Steps of EM. Above the frequency directions differ more, and half as many will do.
const STEPS: usize = 10;
const THOROUGH_HERTZ: f32 = 3000.0;
/// The say of a point that holds only steady noise.
const NOISES_SAY: f32 = 0.1;

/// For each tile, the shares of `sources` that are separated with no help, in one order for all the bins.
/// `powers` are each tile's, summed over the channels.
pub fn shares<S: Simd>(
    simd: S,
    stft: &Stft<S>,
    x: &[Tile<S>],
    powers: &[Vec<Real<S>>],
    sources: usize,
) -> Vec<Matrix<Real<S>>> {
    let lone = x.par_iter().enumerate().map(|(tile, x)| {
        let mut random = fastrand::Rng::with_seed(tile as u64);
        let mut posteriors =
            Matrix::from_fn(sources, x.columns(), |_, _| Real::<S>::from_fn(simd, |_| random.f32().powi(4) + 1e-6));
        into_shares(simd, &mut posteriors);
        let mut mixture = Mixture::new(simd, x, posteriors);
        let steps = if stft.tile_hertz(tile) < THOROUGH_HERTZ { STEPS } else { STEPS / 2 };
        // Steady noise would take a class for itself.
        let sound = sound_shares(simd, &powers[tile], NOISES_SAY);
        for _ in 0..steps {
            blend(simd, &mut mixture.posteriors, &sound, 0.0);
            mixture.step(simd, None);
        }
        blend(simd, &mut mixture.posteriors, &sound, 1.0 / sources as f32);
        mixture.posteriors
    });
    let lone: Vec<_> = lone.collect();
    let profiles: Vec<_> =
        lone.par_iter().flat_map_iter(|posteriors| align::standardise(simd, posteriors.clone()).profiles()).collect();
    let orders = align::align(simd, &profiles, stft.bin_hertz(), None);
    let tiles = lone.par_iter().zip(orders.par_chunks(width::<S>()));
    tiles.map(|(lone, orders)| align::reorder(lone, orders, |to, from, lane| to[lane] = from[lane])).collect()
}

/// Keeps each frame's `share` of the rows, and takes the rest from a constant.
#[simd]
fn blend<S: Simd>(_: S, rows: &mut Matrix<Real<S>>, shares: &[Real<S>], constant: f32) {
    for row in rows.iter_mut() {
        for (value, &share) in row.iter_mut().zip(shares) {
            *value = (*value - constant).mul_add(share, constant);
        }
    }
}

/// For each talker with a place, the blind source whose votes agree best with theirs; and then the other sources.
pub fn matched(placed: &Matrix<f32>, blind: &Matrix<f32>) -> Vec<usize> {
    let agreement = Array2::from_shape_fn((placed.height(), blind.height()), |(talker, source)| {
        placed[talker].iter().zip(&blind[source]).map(|(a, b)| f64::from(a * b)).sum()
    });
    let order: Vec<usize> = best_assignment(agreement.view()).into_iter().flatten().collect();
    order.iter().copied().chain((0..blind.height()).filter(|source| !order.contains(source))).collect()
}
