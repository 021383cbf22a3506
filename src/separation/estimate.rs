//! The separated sources of one tile, in a form that gives any of them at any channel.

use rayon::prelude::*;

use super::ica::demixer::Demixer;
use crate::lanes::prelude::*;
use crate::lanes::{matmul, product, scale_each};

/// Source n at channel m is gains(n, t) · Σⱼ filters(n, m, j) · rows(j, t).
pub struct Estimate<S: Simd> {
    pub rows: Tile<S>,
    /// For each source, (channels, rows). With gains, one more of each follows, for the steady noise.
    pub filters: Vec<Matrix<Complex<S>>>,
    /// (sources, frames); a linear estimate has none.
    pub gains: Option<Matrix<Real<S>>>,
}

impl<S: Simd> Estimate<S> {
    /// The sources as (sources, frames), source n at `channels(n)`.
    pub fn images(&self, simd: S, channels: &[usize]) -> Tile<S> {
        let filters: Vec<_> = self.filters.iter().zip(channels).map(|(filters, &channel)| &filters[channel]).collect();
        let mut images = matmul(simd, &Matrix::from_rows(&filters), &self.rows.rows());
        if let Some(gains) = &self.gains {
            scale_each(simd, images.values_mut(), gains.values());
        }
        images
    }

    /// The steady noise at a channel, as (1, frames), where it has been modelled.
    pub fn noise(&self, simd: S, channel: usize) -> Option<Tile<S>> {
        self.gains
            .as_ref()
            .and(self.filters.last())
            .map(|filters| matmul(simd, &filters.pick([channel]), &self.rows.rows()))
    }
}

/// Scale alignment by projection back: component n at channel m is A(m, n) yₙ, where A inverts the demixer.
/// As the other directions are uncorrelated with y, that is the least-squares fit to the channel.
pub fn project_back<S: Simd>(simd: S, x: Vec<Tile<S>>, demixers: &[Demixer<S>], sources: usize) -> Vec<Estimate<S>> {
    let tiles = x.into_par_iter().zip(demixers).map(|(x, demixer)| {
        let column = |n: usize| Matrix::from_fn(x.height(), 1, |m, _| demixer.inverse[m][n]);
        let filters = (0..sources).map(|n| product(simd, &column(n), &demixer.forward.pick([n]))).collect();
        Estimate { filters, gains: None, rows: x }
    });
    tiles.collect()
}
