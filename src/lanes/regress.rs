//! Weighted least squares on the recent past of some rows: a filter along the frames of each bin.

use std::ops::Range;

use super::moments::{CHUNK, add_weighted_sums};
use super::prelude::*;
use super::{Cholesky, cross_sums, matmul, scale_each};

/// The regressors x(row, t − lag), ordered by lag and then by row. They are zero outside the frames.
pub struct Lagged<S: Simd> {
    simd: S,
    /// Column s holds frame s − (largest lag), so tap k starts at column taps − 1 − k.
    padded: Tile<S>,
    taps: usize,
    frames: usize,
}

impl<S: Simd> Lagged<S> {
    pub fn new(simd: S, rows: &[&[Complex<S>]], lags: Range<usize>) -> Self {
        let (taps, frames) = (lags.len(), rows[0].len());
        let mut padded = Tile::zeros(simd, rows.len(), frames + taps - 1);
        for (padded, row) in padded.iter_mut().zip(rows) {
            let reached = frames.saturating_sub(lags.start);
            padded[frames + taps - 1 - reached..].copy_from_slice(&row[..reached]);
        }
        Self { simd, padded, taps, frames }
    }

    fn regressors(&self, frames: usize) -> Vec<&[Complex<S>]> {
        (0..self.taps).rev().flat_map(|start| self.padded.rows_within(start..start + frames)).collect()
    }

    /// The filters, one row a target, that minimise Σₜ weight(t) |target(t) − filter · regressors(t)|²
    /// over the frames that `weights` covers. The ridge is the share `loading` of each regressor's energy.
    pub fn fit(&self, targets: &[&[Complex<S>]], weights: &[Real<S>], loading: f32) -> Matrix<Complex<S>> {
        self.fit_with_prior(targets, weights, loading, 0.0)
    }

    /// [`Self::fit`], with `prior` · |filter|² added to the sum.
    pub fn fit_with_prior(
        &self,
        targets: &[&[Complex<S>]],
        weights: &[Real<S>],
        loading: f32,
        prior: f32,
    ) -> Matrix<Complex<S>> {
        let mut gram = gram(self.simd, &self.padded, self.taps, weights);
        (0..gram.height()).for_each(|k| gram[k][k].re += prior);
        let gram = Cholesky::new(self.simd, gram, loading);
        let mut weighted = Tile::from_rows(&targets.iter().map(|row| &row[..weights.len()]).collect::<Vec<_>>());
        weighted.iter_mut().for_each(|row| scale_each(self.simd, row, weights));
        let mut filters = cross_sums(self.simd, &weighted.rows(), &self.regressors(weights.len()));
        filters.iter_mut().for_each(|filter| gram.solve(filter));
        filters
    }

    /// filters · regressors
    pub fn predict(&self, filters: &Matrix<Complex<S>>) -> Tile<S> {
        matmul(self.simd, filters, &self.regressors(self.frames))
    }

    /// What each row of x brings to the prediction of one filter, which may lack its last taps.
    pub fn contributions(&self, filter: &[Complex<S>]) -> Tile<S> {
        let rows = self.padded.height();
        let regressors = self.regressors(self.frames);
        let part = |row: usize| {
            let own: Vec<_> = regressors.iter().copied().skip(row).step_by(rows).collect();
            matmul(self.simd, &Matrix::from_fn(1, filter.len() / rows, |_, tap| filter[tap * rows + row]), &own)
        };
        let parts: Vec<_> = (0..rows).map(part).collect();
        Tile::from_rows(&parts.iter().map(|part| &part[0]).collect::<Vec<_>>())
    }
}

/// The lower triangle of G(i, j) = Σₜ weight(t) · regressorᵢ(t)* regressorⱼ(t).
///
/// All the entries for one pair of rows and one difference of lags sum the same products
/// x_b(s + difference) x_a(s)*, under shifted weights. Sharing the products halves the work.
#[simd]
fn gram<S: Simd>(simd: S, padded: &Tile<S>, taps: usize, weights: &[Real<S>]) -> Matrix<Complex<S>> {
    let rows = padded.height();
    // Column s of tap k is frame s − (taps − 1 − k), whose weight is shifted[s + k].
    let mut shifted = vec![splat(simd, 0.0); weights.len() + 2 * taps];
    shifted[taps - 1..][..weights.len()].copy_from_slice(weights);
    let mut sums = Matrix::zeros(simd, taps * rows * rows, taps);
    let mut by_tap = Vec::with_capacity(taps);
    let columns = weights.len() + taps - 1;
    for start in (0..columns).step_by(CHUNK) {
        by_tap.clear();
        by_tap.extend((0..taps).map(|tap| &shifted[start + tap..]));
        for a in 0..rows {
            for b in 0..rows {
                for difference in usize::from(b > a)..taps {
                    let end = (start + CHUNK).min(columns - difference);
                    if start < end {
                        let later = &padded[b][start + difference..end + difference];
                        let earlier = &padded[a][start..end];
                        let sums = &mut sums[(a * rows + b) * taps + difference];
                        add_weighted_sums(simd, later, earlier, &by_tap[difference..], sums);
                    }
                }
            }
        }
    }
    let mut gram = Matrix::zeros(simd, taps * rows, taps * rows);
    for a in 0..rows {
        for b in 0..rows {
            for difference in usize::from(b > a)..taps {
                for tap in 0..taps - difference {
                    gram[(tap + difference) * rows + a][tap * rows + b] = sums[(a * rows + b) * taps + difference][tap];
                }
            }
        }
    }
    gram
}
