//! The full-rank model (Duong, Vincent and Gribonval, 2010): spatial covariances under no constraint,
//! for more sources than channels.
//!
//! With P = (Σₙ vₙ Rₙ)⁻¹ and w = P x in each frame, vₙ is pulled up by wᴴ Rₙ w and down by tr(P Rₙ),
//! and EM gives Rₙ ← Rₙ + Rₙ E[vₙ (w wᴴ − P)] Rₙ. All of it is on whitened channels.

use super::{Spatial, Variances};
use crate::lanes::prelude::*;
use crate::lanes::{hermitian, matmul, matmul_real_each, mean, product, total_power, weighted_covariances};
use crate::separation::estimate::Estimate;
use crate::separation::ica::restricted_pca::Subspace;

/// The noise's first level, and the floor of every covariance, on whitened channels.
const NOISE: f32 = 1e-3;
const FLOOR: f32 = 2e-5;
/// Keeps each Rₙ positive in spite of rounding, as a share of its trace.
const LOADING: f32 = 1e-4;
const EM_STEPS: usize = 2;

pub struct FullRank<S: Simd> {
    simd: S,
    colourer: Matrix<Complex<S>>,
    z: Tile<S>,
    rough: Matrix<Real<S>>,
    /// The sources', and then the noise's.
    covariances: Vec<Matrix<Complex<S>>>,
}

impl<S: Simd> FullRank<S> {
    #[simd]
    pub fn new(simd: S, x: &Tile<S>, masks: &Matrix<Real<S>>) -> Self {
        let channels = x.height();
        let whitening = Subspace::of(simd, &x.rows()).whitening(channels);
        let z = matmul(simd, &whitening.forward, &x.rows());
        let total = total_power(simd, &z.rows(), 1e-9);
        let mut rough = masks.clone();
        let mut covariances = weighted_covariances(simd, &z.rows(), &masks.rows());
        for row in rough.iter_mut() {
            for (power, &total) in row.iter_mut().zip(&total) {
                *power *= total;
            }
            let unit = (mean(simd, row) + 1e-20).recip();
            for power in row {
                *power *= unit;
            }
        }
        covariances.push(Matrix::from_fn(channels, channels, |a, b| {
            Complex::real(simd, splat(simd, if a == b { NOISE } else { 0.0 }))
        }));
        Self { simd, colourer: whitening.inverse, z, rough, covariances }
    }

    /// The covariances, one in each row.
    fn packed(&self) -> Matrix<Real<S>> {
        let packed: Vec<_> = self.covariances.iter().map(hermitian::pack).collect();
        Matrix::from_rows(&packed.iter().map(Vec::as_slice).collect::<Vec<_>>())
    }

    /// w, and P packed.
    fn whitened(&self, variances: &Matrix<Real<S>>) -> (Tile<S>, Matrix<Real<S>>) {
        let entries = self.packed().transposed();
        let mut total = Matrix::filled(entries.height(), self.z.columns(), splat(self.simd, 0.0));
        matmul_real_each(self.simd, &entries.rows(), &variances.rows(), 0.0, &mut total);
        (hermitian::invert_each(self.simd, &mut total, &self.z, FLOOR), total)
    }
}

impl<S: Simd> Spatial<S> for FullRank<S> {
    fn rough_powers(&self) -> Matrix<Real<S>> {
        self.rough.clone()
    }

    fn set_terms(&mut self, variances: &mut Variances<S>) {
        let (w, precision) = self.whitened(&variances.values);
        let packed = self.packed();
        for (from, to) in [
            (hermitian::outer_products(self.simd, &w.rows()), &mut variances.numerator),
            (precision, &mut variances.denominator),
        ] {
            matmul_real_each(self.simd, &packed.rows(), &from.rows(), 0.0, to);
            hermitian::keep_above(self.simd, to.values_mut(), 1e-12);
        }
    }

    fn update(&mut self, variances: &Matrix<Real<S>>, frames: usize) {
        let simd = self.simd;
        for _ in 0..EM_STEPS {
            let (w, precision) = self.whitened(variances);
            let mut excess = hermitian::outer_products(simd, &w.rows());
            subtract(simd, excess.values_mut(), precision.values());
            let gradients = hermitian::weighted_means(simd, &excess, &variances.rows_within(0..frames));
            for (covariance, gradient) in self.covariances.iter_mut().zip(gradients) {
                let change = product(simd, &product(simd, covariance, &gradient), covariance);
                *covariance = Matrix::from_fn(change.height(), change.height(), |a, b| {
                    covariance[a][b] + (change[a][b] + change[b][a].conj()).scale(splat(simd, 0.5))
                });
                let load = covariance.trace().abs() * LOADING + 1e-12;
                (0..covariance.height()).for_each(|k| covariance[k][k].re = covariance[k][k].re.max(0.0) + load);
            }
        }
    }

    /// Source n's image is vₙ Rₙ w.
    fn estimate(self, variances: Matrix<Real<S>>) -> Estimate<S> {
        let simd = self.simd;
        let filters: Vec<_> =
            self.covariances.iter().map(|covariance| product(simd, &self.colourer, covariance)).collect();
        Estimate { rows: self.whitened(&variances).0, filters, gains: Some(variances) }
    }
}

#[simd]
fn subtract<S: Simd>(_: S, from: &mut [Real<S>], values: &[Real<S>]) {
    for (from, &value) in from.iter_mut().zip(values) {
        *from -= value;
    }
}
