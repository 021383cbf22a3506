//! Restricted PCA (Philoche): the signal subspace, the noise subspace and the noise variance of each bin.
//!
//! Among covariances whose p − q smallest eigenvalues are equal, the likeliest keeps the sample
//! covariance's eigenvectors and its q largest eigenvalues, and replaces the rest by their mean σ².
//! For n independent complex samples, q minimises the description length
//!
//! n (p − q) ln(arithmetic mean / geometric mean of the p − q smallest) + ½ q (2p − q) ln n.

use super::demixer::Demixer;
use crate::lanes::prelude::*;
use crate::lanes::{covariance, eigen};

/// Eigenvalues under this share of the largest are rounding error in f32.
const RESOLUTION: f32 = 1e-7;
/// The smallest eigenvalue told apart from silence, on signals of unit power.
const SILENCE: f32 = 1e-12;
/// A noise subspace is a true one when its variance is 30 dB under the signal's.
const TRUE_NOISE: f32 = 1e-3;

/// The principal components of one tile.
pub struct Subspace<S: Simd> {
    /// The eigenvalues, falling, and never zero.
    pub values: Vec<Real<S>>,
    /// Row k takes the channels to component k.
    pub basis: Matrix<Complex<S>>,
}

/// The restricted estimate for one bin.
#[derive(Clone, Copy, Debug)]
pub struct Restricted {
    /// q. It is at most p − 1, which also stands for full rank, since q = p fits no better.
    pub dimension: usize,
    /// σ²
    pub noise: f32,
}

impl<S: Simd> Subspace<S> {
    pub fn of(simd: S, x: &[&[Complex<S>]]) -> Self {
        Self::from_covariance(simd, covariance(simd, x))
    }

    #[simd]
    pub fn from_covariance(simd: S, covariance: Matrix<Complex<S>>) -> Self {
        let (mut values, basis) = eigen(simd, covariance);
        let floor = values[0] * RESOLUTION + SILENCE;
        for value in &mut values {
            *value = value.max(floor);
        }
        Self { values, basis }
    }

    /// Takes the channels to uncorrelated components of unit power, the strongest first.
    pub fn whitener(&self) -> Matrix<Complex<S>> {
        let size = self.values.len();
        Matrix::from_fn(size, size, |k, channel| self.basis[k][channel].scale(self.values[k].sqrt().recip()))
    }

    /// The first `components` rows of [`Self::whitener`], with the way back.
    pub fn whitening(&self, components: usize) -> Demixer<S> {
        let colour = |channel: usize, k: usize| self.basis[k][channel].conj().scale(self.values[k].sqrt());
        Demixer {
            forward: self.whitener().pick(0..components),
            inverse: Matrix::from_fn(self.values.len(), components, colour),
        }
    }

    /// The estimate for the bin in `lane`, from this many independent samples.
    pub fn restricted(&self, lane: usize, samples: f32) -> Restricted {
        let p = self.values.len();
        let mut sum = 0.0;
        let mut log_sum = 0.0;
        let mut best = (f64::INFINITY, Restricted { dimension: 0, noise: 0.0 });
        for q in (0..p).rev() {
            let value = f64::from(self.values[q][lane]);
            let rest = (p - q) as f64;
            let n = f64::from(samples.max(2.0));
            (sum, log_sum) = (sum + value, log_sum + value.ln());
            let length = n * (rest * (sum / rest).ln() - log_sum) + 0.5 * (q * (2 * p - q)) as f64 * n.ln();
            if length <= best.0 {
                best = (length, Restricted { dimension: q, noise: (sum / rest) as f32 });
            }
        }
        best.1
    }

    /// How many directions of the bin in `lane` hold signal: q where a true noise subspace shows, else all.
    ///
    /// Equal eigenvalues alone are no proof of noise, since close microphones give them too; the noise must
    /// also be far under `level`, the mean over the bins of the largest eigenvalue.
    pub fn rank(&self, lane: usize, samples: f32, level: f32) -> usize {
        let (p, Restricted { dimension, noise }) = (self.values.len(), self.restricted(lane, samples));
        let vanishes = noise <= 10.0 * (self.values[0][lane] * RESOLUTION + SILENCE);
        if (dimension + 1 < p || vanishes) && noise < TRUE_NOISE * level { dimension } else { p }
    }
}

/// The largest eigenvalue's mean over all the bins.
pub fn level<S: Simd>(subspaces: &[Subspace<S>]) -> f32 {
    subspaces.iter().map(|subspace| subspace.values[0].reduce_sum()).sum::<f32>()
        / (subspaces.len() * width::<S>()) as f32
}
