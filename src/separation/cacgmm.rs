//! The complex angular central Gaussian mixture (cACGMM; Ito, Araki and Nakatani, 2016): which source holds each
//! point of time and frequency.
//!
//! In each bin the directions z = x / |x| are fitted with a mixture of complex angular central
//! Gaussians, p(z | n) ∝ (zᴴ Bₙ⁻¹ z)^(−M) / det Bₙ, by EM. The classes are then aligned across the bins,
//! and fitted further under priors that follow the posteriors of the neighbouring bins.

use rayon::prelude::*;

use super::align::{self, Profiles};
use super::power::{into_shares, inverse_power};
use super::restricted_pca::Subspace;
use crate::lanes::prelude::*;
use crate::lanes::{Cholesky, add_lanes, hermitian, matmul, matmul_real, mean, scale_each};
use crate::stft::Stft;

const LONE_STEPS: usize = 15;
const JOINT_STEPS: usize = 8;
/// The width of the bands that share their priors.
const SHARED_HERTZ: f32 = 250.0;
const LOADING: f32 = 1e-4;

/// For each tile, the posteriors as (sources, frames), in one order for all the bins.
pub fn masks<S: Simd>(
    simd: S,
    stft: &Stft<S>,
    x: &[Tile<S>],
    sources: usize,
    guide: Option<&Matrix<f32>>,
) -> Vec<Matrix<Real<S>>> {
    let frames = stft.uncut_frames();
    let whitened = |x: &Tile<S>| matmul(simd, &Subspace::of(simd, &x.rows()).whitener(), &x.rows());
    let lone = x.par_iter().enumerate().map(|(tile, x)| {
        let mut random = fastrand::Rng::with_seed(tile as u64);
        let mut posteriors = Matrix::from_fn(sources, x.columns(), |source, t| match guide {
            Some(guide) => splat(simd, guide[source][t.min(frames - 1)] + 1e-20),
            None => Real::<S>::from_fn(simd, |_| random.f32().powi(4) + 1e-6),
        });
        into_shares(simd, &mut posteriors);
        let mut mixture = Mixture::new(simd, whitened(x), posteriors);
        (0..LONE_STEPS).for_each(|_| mixture.classify(simd, mixture.shapes(simd), None));
        mixture.posteriors
    });
    let lone: Vec<_> = lone.collect();
    let profiles = lone
        .par_iter()
        .flat_map_iter(|posteriors| align::profiles(simd, Matrix::from_rows(&posteriors.rows_within(0..frames))));
    let orders = align::align(simd, &profiles.collect::<Vec<Profiles>>(), stft.bin_hertz(), guide);
    let tiles: Vec<_> = x.iter().zip(lone).zip(orders.chunks(width::<S>())).collect();
    let bands = tiles.par_chunks(stft.tiles_below(SHARED_HERTZ)).flat_map_iter(|band| {
        let mut band: Vec<_> = band
            .iter()
            .map(|((x, lone), orders)| {
                Mixture::new(simd, whitened(x), align::reorder(lone, orders, |to, from, lane| to[lane] = from[lane]))
            })
            .collect();
        for _ in 0..JOINT_STEPS {
            let mut priors = Matrix::filled(sources, stft.frames(), 1e-3);
            band.iter().for_each(|mixture| add_lanes(simd, priors.values_mut(), mixture.posteriors.values()));
            band.iter_mut().for_each(|mixture| mixture.classify(simd, mixture.shapes(simd), Some(&priors)));
        }
        band.into_iter().map(|mixture| mixture.posteriors)
    });
    bands.collect()
}

/// The points of one tile, and the classes that they belong to.
pub struct Mixture<S: Simd> {
    /// z zᴴ, packed.
    outer: Matrix<Real<S>>,
    /// (classes, frames)
    pub posteriors: Matrix<Real<S>>,
    /// 1 / (zᴴ Bₙ⁻¹ z), with each Bₙ scaled to a determinant of 1.
    closeness: Matrix<Real<S>>,
}

impl<S: Simd> Mixture<S> {
    /// From whitened channels and the first posteriors.
    #[simd]
    pub fn new(simd: S, mut z: Tile<S>, posteriors: Matrix<Real<S>>) -> Self {
        let mut lengths = inverse_power(simd, &z.rows(), 1e-9);
        for length in &mut lengths {
            *length = length.sqrt();
        }
        z.iter_mut().for_each(|row| scale_each(simd, row, &lengths));
        let closeness = Matrix::filled(posteriors.height(), posteriors.columns(), splat(simd, 1.0));
        Self { outer: hermitian::outer_products(simd, &z.rows()), posteriors, closeness }
    }

    /// The Bₙ that suit the posteriors better: the M step.
    pub fn shapes(&self, simd: S) -> Vec<Matrix<Complex<S>>> {
        shapes(simd, self)
    }

    /// The posteriors under the Bₙ: the E step. Without `priors` for each frame, a class's prior is its mean posterior.
    pub fn classify(&mut self, simd: S, shapes: Vec<Matrix<Complex<S>>>, priors: Option<&Matrix<f32>>) {
        classify(simd, self, shapes, priors);
    }
}

#[simd]
fn shapes<S: Simd>(simd: S, mixture: &Mixture<S>) -> Vec<Matrix<Complex<S>>> {
    let mut weights = mixture.closeness.clone();
    for (weight, &posterior) in weights.values_mut().iter_mut().zip(mixture.posteriors.values()) {
        *weight *= posterior + 1e-6;
    }
    weights.iter().map(|weights| hermitian::weighted_mean(simd, &mixture.outer, weights)).collect()
}

#[simd]
fn classify<S: Simd>(simd: S, mixture: &mut Mixture<S>, shapes: Vec<Matrix<Complex<S>>>, priors: Option<&Matrix<f32>>) {
    let (channels, Mixture { outer, posteriors, closeness }) = (shapes[0].height(), mixture);
    for (class, shape) in shapes.into_iter().enumerate() {
        let share = mean(simd, &posteriors[class]) + 1e-6;
        let shape = Cholesky::new(simd, shape, LOADING);
        let log_size = shape.log_determinant();
        let size = Real::<S>::from_fn(simd, |lane| (log_size[lane] / channels as f32).exp().min(1e20));
        matmul_real(simd, &hermitian::pack(&shape.inverse()), &outer.rows(), 0.0, &mut closeness[class]);
        for (t, (posterior, closeness)) in posteriors[class].iter_mut().zip(&mut closeness[class]).enumerate() {
            *closeness = (*closeness * size).max(1e-4).min(1e4).recip();
            *posterior = match priors {
                Some(priors) => splat(simd, priors[class][t]),
                None => share,
            };
        }
    }
    // Measured against the closest class, the M-th powers stay within f32.
    for t in 0..posteriors.columns() {
        let mut closest = closeness[0][t];
        for row in closeness.iter() {
            closest = closest.max(row[t]);
        }
        for (posteriors, closeness) in posteriors.iter_mut().zip(closeness.iter()) {
            let ratio = closeness[t] / closest;
            for _ in 0..channels {
                posteriors[t] = (posteriors[t] * ratio).max(1e-15);
            }
        }
    }
    into_shares(simd, posteriors);
}
