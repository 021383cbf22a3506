//! FastMNMF (Sekiguchi, Nugraha, Bando and Yoshii, 2019): spatial covariances that one demixer Q makes diagonal,
//! Q Rₙ Qᴴ = diag(sₙ).
//!
//! The outputs y = Q x are then independent, with variances ŷₘ(t) = Σₙ sₘₙ vₙ(t). The spread s says
//! how much of each source is in each output, and has its own values in every bin.

use super::{Spatial, Variances};
use crate::lanes::prelude::*;
use crate::lanes::{matmul, matmul_real, mean, powers, real_sums, scale_each};
use crate::separation::estimate::Estimate;
use crate::separation::ica::demixer::Demixer;
use crate::separation::ica::iterative_projection::project;

/// The first spread of a source into another's component.
const LEAK: f32 = 0.01;
/// The floor of ŷ, whose mean is 1.
const FLOOR: f32 = 1e-4;

pub struct FastMnmf<S: Simd> {
    simd: S,
    demixer: Demixer<S>,
    y: Tile<S>,
    /// |y|²
    observed: Matrix<Real<S>>,
    /// (outputs, sources and then the noise)
    spread: Matrix<Real<S>>,
    /// The guide's (sources, frames), and how much of each source's start it makes, from 0 to 1.
    shares: Matrix<Real<S>>,
    confidences: Vec<f32>,
}

impl<S: Simd> FastMnmf<S> {
    #[simd]
    pub fn new(simd: S, x: &Tile<S>, demixer: &Demixer<S>, shares: Matrix<Real<S>>, confidences: Vec<f32>) -> Self {
        let sources = shares.height();
        let mut y = matmul(simd, &demixer.forward, &x.rows());
        let mut observed = powers(simd, &y.rows());
        let mut unit = Demixer::identity(simd, y.height());
        for (m, (y, observed)) in y.iter_mut().zip(observed.iter_mut()).enumerate() {
            let gain = (mean(simd, observed) + 1e-12).sqrt().recip();
            (unit.forward[m][m].re, unit.inverse[m][m].re) = (gain, gain.recip());
            for (y, observed) in y.iter_mut().zip(observed) {
                (*y, *observed) = (y.scale(gain), *observed * gain * gain);
            }
        }
        let noises: Vec<_> = observed.iter().map(|row| noise_floor(simd, row)).collect();
        let held = held_powers(simd, &observed, &shares);
        // A guide's own errors pass for leak, so that part needs more confidence.
        let leak = |m: usize, n: usize| (held[n][m] / (held[n][n] + 1e-20)).min(1.0) * confidences[m].powi(3) + LEAK;
        let spread = Matrix::from_fn(y.height(), sources + 1, |m, n| match (m < sources, n < sources) {
            (true, true) if m == n => splat(simd, 1.0),
            (true, true) => leak(m, n),
            (false, true) => splat(simd, 1.0 / sources as f32),
            (_, false) => noises[m],
        });
        Self { simd, demixer: demixer.then(simd, &unit), y, observed, spread, shares, confidences }
    }
}

/// (sources, outputs): each output's power over the points that the guide gives to one source. The demixer holds still,
/// so a source that moves is in the others' outputs too.
#[simd]
fn held_powers<S: Simd>(simd: S, observed: &Matrix<Real<S>>, shares: &Matrix<Real<S>>) -> Matrix<Real<S>> {
    let mut sure = shares.clone();
    for share in sure.values_mut() {
        let square = *share * *share;
        *share = square.mul_add(square, 1e-9);
    }
    let sums: Vec<_> = sure.iter().map(|sure| real_sums(simd, sure, sure, &observed.rows())).collect();
    Matrix::from_fn(sums.len(), observed.height(), |source, output| sums[source][output][0])
}

/// The variance of the steady noise in a row of powers with mean 1, from the share of them under a few thresholds.
///
/// Noise alone puts 1 − exp(−threshold / variance) of them there, and sources only lower that.
#[simd]
fn noise_floor<S: Simd>(simd: S, powers: &[Real<S>]) -> Real<S> {
    const THRESHOLDS: [f32; 4] = [0.25, 0.05, 0.01, 0.002];
    let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
    let mut counts = [one; THRESHOLDS.len()];
    for &power in powers {
        for (count, threshold) in counts.iter_mut().zip(THRESHOLDS) {
            *count += power.simd_lt(threshold).select(one, zero);
        }
    }
    // The lowest threshold that a tenth of the powers are under.
    let mut floor = one;
    for (count, threshold) in counts.into_iter().zip(THRESHOLDS) {
        let share = count / powers.len() as f32;
        floor = share.simd_gt(0.1).select((share.recip() - 0.5) * threshold, floor);
    }
    floor.min(1.0)
}

/// The sources' components' powers, drawn towards the guide.
#[simd]
fn first_powers<S: Simd>(_: S, model: &FastMnmf<S>) -> Matrix<Real<S>> {
    let mut powers = model.observed.pick(0..model.shares.height());
    for ((row, shares), &confidence) in powers.iter_mut().zip(model.shares.iter()).zip(&model.confidences) {
        for (power, &share) in row.iter_mut().zip(shares) {
            *power *= (share - 0.999).mul_add(confidence, 1.0);
        }
    }
    powers
}

/// 1 / ŷ
#[simd]
fn precisions<S: Simd>(simd: S, model: &FastMnmf<S>, variances: &Matrix<Real<S>>, floor: f32) -> Matrix<Real<S>> {
    let mut precisions = Matrix::filled(model.y.height(), model.y.columns(), splat(simd, 0.0));
    let variances = variances.rows();
    for (precisions, spread) in precisions.iter_mut().zip(model.spread.iter()) {
        matmul_real(simd, spread, &variances, floor, precisions);
        for value in precisions {
            *value = value.recip();
        }
    }
    precisions
}

/// The terms on one output's ŷ: |y|² / ŷ² up, and 1 / ŷ down. Both err alike, so a rough reciprocal will do.
#[inline(always)]
fn output_terms<S: Simd>(observed: Real<S>, variance: Real<S>) -> [Real<S>; 2] {
    let precision = variance.approximate_recip();
    [observed * precision * precision, precision]
}

/// Each source's terms are the sums of the outputs', weighted by its spread.
#[simd]
fn source_terms<S: Simd>(simd: S, model: &FastMnmf<S>, variances: &mut Variances<S>) {
    const FRAMES: usize = 4;
    let whole = model.y.columns() / FRAMES * FRAMES;
    let mut terms = vec![[[splat(simd, 0.0); FRAMES]; 2]; model.y.height()];
    for start in (0..whole).step_by(FRAMES) {
        source_terms_in(simd, model, variances, start, &mut terms);
    }
    let mut terms = vec![[[splat(simd, 0.0); 1]; 2]; model.y.height()];
    for start in whole..model.y.columns() {
        source_terms_in(simd, model, variances, start, &mut terms);
    }
}

/// In the N frames from `start` on. `terms` is room for the outputs'.
#[inline(always)]
fn source_terms_in<S: Simd, const N: usize>(
    simd: S,
    model: &FastMnmf<S>,
    variances: &mut Variances<S>,
    start: usize,
    terms: &mut [[[Real<S>; N]; 2]],
) {
    for (output, [up, down]) in terms.iter_mut().enumerate() {
        let mut total = [splat(simd, FLOOR); N];
        for (source, spread) in model.spread[output].iter().enumerate() {
            let values = &variances.values[source][start..start + N];
            for k in 0..N {
                total[k] = spread.mul_add(values[k], total[k]);
            }
        }
        let observed = &model.observed[output][start..start + N];
        for k in 0..N {
            [up[k], down[k]] = output_terms::<S>(observed[k], total[k]);
        }
    }
    for source in 0..variances.numerator.height() {
        let mut sums = [[splat(simd, 1e-12); N]; 2];
        for (output, terms) in terms.iter().enumerate() {
            let spread = model.spread[output][source];
            for side in 0..2 {
                for k in 0..N {
                    sums[side][k] = spread.mul_add(terms[side][k], sums[side][k]);
                }
            }
        }
        variances.numerator[source][start..start + N].copy_from_slice(&sums[0]);
        variances.denominator[source][start..start + N].copy_from_slice(&sums[1]);
    }
}

#[simd]
fn update_spread<S: Simd>(simd: S, model: &mut FastMnmf<S>, variances: &Matrix<Real<S>>, frames: usize) {
    let (mut up, mut down, variances) =
        (vec![splat(simd, 0.0); frames], vec![splat(simd, 0.0); frames], variances.rows());
    for output in 0..model.y.height() {
        matmul_real(simd, &model.spread[output], &variances, FLOOR, &mut down);
        for ((up, down), &observed) in up.iter_mut().zip(&mut down).zip(&model.observed[output]) {
            [*up, *down] = output_terms::<S>(observed, *down);
        }
        for (spread, [up, down]) in model.spread[output].iter_mut().zip(real_sums(simd, &up, &down, &variances)) {
            *spread = (*spread * (up / down)).max(1e-7);
        }
    }
}

impl<S: Simd> Spatial<S> for FastMnmf<S> {
    fn rough_powers(&self) -> Matrix<Real<S>> {
        first_powers(self.simd, self)
    }

    fn set_terms(&mut self, variances: &mut Variances<S>) {
        source_terms(self.simd, self, variances);
    }

    fn update(&mut self, variances: &Matrix<Real<S>>, frames: usize) {
        let simd = self.simd;
        update_spread(simd, self, variances, frames);
        let step = project(simd, &self.y.rows_within(0..frames), &precisions(simd, self, variances, FLOOR).rows(), 1);
        self.y = matmul(simd, &step.forward, &self.y.rows());
        self.observed = powers(simd, &self.y.rows());
        self.demixer = self.demixer.then(simd, &step);
    }

    /// Source n's image is Q⁻¹ diag(sₙ vₙ / ŷ) y.
    fn estimate(mut self, variances: Matrix<Real<S>>) -> Estimate<S> {
        let simd = self.simd;
        let sources = variances.height() - 1;
        let mixer = &self.demixer.inverse;
        let precisions = precisions(simd, &self, &variances, 1e-12);
        scale_each(simd, self.y.values_mut(), precisions.values());
        let filter =
            |n: usize| Matrix::from_fn(mixer.height(), mixer.columns(), |m, j| mixer[m][j].scale(self.spread[j][n]));
        Estimate { filters: (0..=sources).map(filter).collect(), rows: self.y, gains: Some(variances) }
    }
}
