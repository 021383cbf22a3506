//! A start for the rough separation that needs no steering: a cACGMM in each bin by itself, and then one order for all the bins.

use ndarray::Array2;
use rayon::prelude::*;

use crate::assignment::best_assignment;
use crate::lanes::prelude::*;
use crate::separation::cacgmm::Mixture;
use crate::separation::ica::align;
use crate::separation::noise::sound_shares;
use crate::separation::power::into_shares;
use crate::stft::Stft;

/// Steps of EM. Above the frequency directions differ more, and half as many will do.
const STEPS: usize = 16;
const THOROUGH_HERTZ: f32 = 3000.0;
/// The weight of a point that holds only steady noise.
const NOISE_WEIGHT: f32 = 0.1;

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
        // Each bin has a generator of its own, so that the start is the same for every width of tile.
        let mut randoms: Vec<_> = (0..width::<S>())
            .map(|lane| fastrand::Rng::with_seed((tile * width::<S>() + lane) as u64).fork())
            .collect();
        let mut posteriors = Matrix::from_fn(sources, x.columns(), |_, _| {
            Real::<S>::from_fn(simd, |lane| randoms[lane].f32().powi(4) + 1e-6)
        });
        into_shares(simd, &mut posteriors);
        let mut mixture = Mixture::new(simd, x, posteriors);
        let steps = if tile < stft.tiles_below(THOROUGH_HERTZ) { STEPS } else { STEPS / 2 };
        // Steady noise would take a class for itself.
        let sound = sound_shares(simd, &powers[tile], NOISE_WEIGHT);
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

/// For each talker, the blind source whose mixture weights agree best with what is `expected` of them.
pub fn matched(expected: &Matrix<f32>, blind: &Matrix<f32>) -> Vec<usize> {
    let agreement = Array2::from_shape_fn((expected.height(), blind.height()), |(talker, source)| {
        expected[talker].iter().zip(&blind[source]).map(|(a, b)| f64::from(a * b)).sum()
    });
    best_assignment(agreement.view()).into_iter().flatten().collect()
}
