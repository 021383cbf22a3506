//! The complex angular central Gaussian mixture (cACGMM; Ito, Araki and Nakatani, 2016): which source holds each
//! point of time and frequency.
//!
//! In each bin the directions z = x / |x| are fitted by EM with p(z | n) ∝ (zᴴ Bₙ⁻¹ z)^(−M) / det Bₙ.

use super::ica::restricted_pca::Subspace;
use super::power::{into_shares, inverse_power};
use crate::lanes::prelude::*;
use crate::lanes::{Cholesky, cross_sums, hermitian, matmul, matmul_real_each, mean, product, scale_each};

/// At most this many principal directions are fitted: the cost grows as their square.
pub const DIRECTIONS: usize = 5;
const LOADING: f32 = 1e-4;
/// The bounds on zᴴ Bₙ⁻¹ z, and on a class's likelihood against the closest one's.
const FARTHEST: f32 = 1e4;
const LEAST_LIKELIHOOD: f32 = 1e-15;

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
    /// From the channels and the first posteriors.
    pub fn new(simd: S, x: &Tile<S>, posteriors: Matrix<Real<S>>) -> Self {
        Self::whitened_by(simd, &whitener(simd, x, DIRECTIONS), x, posteriors)
    }

    /// The same, with a [`whitener`] that is known.
    #[simd]
    pub fn whitened_by(simd: S, whitener: &Matrix<Complex<S>>, x: &Tile<S>, posteriors: Matrix<Real<S>>) -> Self {
        let mut z = matmul(simd, whitener, &x.rows());
        let mut lengths = inverse_power(simd, &z.rows(), 1e-9);
        for length in &mut lengths {
            *length = length.sqrt();
        }
        z.iter_mut().for_each(|row| scale_each(simd, row, &lengths));
        let closeness = Matrix::filled(posteriors.height(), posteriors.columns(), splat(simd, 1.0));
        Self { outer: hermitian::outer_products(simd, &z.rows()), posteriors, closeness }
    }

    /// The posteriors of equally likely classes whose covariances on the channels of x are known.
    pub fn posteriors_under(simd: S, x: &Tile<S>, covariances: &[Matrix<Complex<S>>]) -> Matrix<Real<S>> {
        let whitener = whitener(simd, x, DIRECTIONS);
        let even = Matrix::filled(covariances.len(), x.columns(), splat(simd, 1.0));
        let mut mixture = Self::whitened_by(simd, &whitener, x, even);
        let whitened = |covariance| cross_sums(simd, &product(simd, &whitener, covariance).rows(), &whitener.rows());
        classify(simd, &mut mixture, covariances.iter().map(whitened).collect(), None);
        mixture.posteriors
    }

    /// One step of EM. Without `priors` for each point, a class's prior is its mean posterior.
    pub fn step(&mut self, simd: S, priors: Option<&Matrix<Real<S>>>) {
        classify(simd, self, shapes(simd, self), priors);
    }
}

/// Takes x to its strongest principal `directions`, at unit power.
pub fn whitener<S: Simd>(simd: S, x: &Tile<S>, directions: usize) -> Matrix<Complex<S>> {
    Subspace::of(simd, &x.rows()).whitener().pick(0..x.height().min(directions))
}

/// The Bₙ that suit the posteriors better: the M step.
#[simd]
fn shapes<S: Simd>(simd: S, mixture: &Mixture<S>) -> Vec<Matrix<Complex<S>>> {
    let mut weights = mixture.closeness.clone();
    for (weight, &posterior) in weights.values_mut().iter_mut().zip(mixture.posteriors.values()) {
        *weight *= posterior + 1e-6;
    }
    hermitian::weighted_means(simd, &mixture.outer, &weights.rows())
}

/// The posteriors under the Bₙ: the E step.
#[simd]
fn classify<S: Simd>(
    simd: S,
    mixture: &mut Mixture<S>,
    shapes: Vec<Matrix<Complex<S>>>,
    priors: Option<&Matrix<Real<S>>>,
) {
    let channels = shapes[0].height();
    let Mixture { outer, posteriors, closeness } = mixture;
    let mut precisions = Matrix::filled(shapes.len(), outer.height(), splat(simd, 0.0));
    for (precision, shape) in precisions.iter_mut().zip(shapes) {
        let shape = Cholesky::new(simd, shape, LOADING);
        let log_size = shape.log_determinant();
        let size = Real::<S>::from_fn(simd, |lane| (log_size[lane] / channels as f32).exp().min(1e20));
        for (precision, entry) in precision.iter_mut().zip(hermitian::pack(&shape.inverse())) {
            *precision = entry * size;
        }
    }
    matmul_real_each(simd, &precisions.rows(), &outer.rows(), 0.0, closeness);
    let mut least_distances = vec![splat(simd, FARTHEST); outer.columns()];
    for row in closeness.iter_mut() {
        for (closeness, least) in row.iter_mut().zip(&mut least_distances) {
            let distance = closeness.max(1.0 / FARTHEST).min(FARTHEST);
            *least = least.min(distance);
            *closeness = distance.recip();
        }
    }
    // Measured against the closest class, the M-th powers stay within f32.
    let least_ratio = LEAST_LIKELIHOOD.powf(1.0 / channels as f32);
    for (class, (posteriors, closeness)) in posteriors.iter_mut().zip(closeness.iter()).enumerate() {
        match priors {
            Some(priors) => posteriors.copy_from_slice(&priors[class]),
            None => {
                let share = mean(simd, posteriors) + 1e-6;
                posteriors.fill(share);
            }
        }
        for ((posterior, &closeness), &least) in posteriors.iter_mut().zip(closeness).zip(&least_distances) {
            let ratio = (closeness * least).max(least_ratio);
            let mut likelihood = ratio;
            for _ in 1..channels {
                likelihood *= ratio;
            }
            *posterior = (*posterior * likelihood).max(LEAST_LIKELIHOOD);
        }
    }
    into_shares(simd, posteriors);
}

/// The posteriors after a few steps from `shares`, (classes, frames), which are the priors too.
pub fn guided<S: Simd>(simd: S, x: &Tile<S>, shares: &Matrix<Real<S>>) -> Matrix<Real<S>> {
    const STEPS: usize = 2;
    let mut mixture = Mixture::new(simd, x, shares.clone());
    (0..STEPS).for_each(|_| mixture.step(simd, Some(shares)));
    mixture.posteriors
}
