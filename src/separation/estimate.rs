//! The separated sources of one tile, in a form that gives any of them at any channel.

use std::ops::Range;

use ndarray::Array2;
use rayon::prelude::*;

use super::demixer::Demixer;
use crate::lanes::prelude::*;
use crate::lanes::{add_lanes, matmul, product, scale_each};

/// Source n at channel m is gains(n, t) · Σⱼ filters(n, m, j) · rows(j, t).
pub struct Estimate<S: Simd> {
    pub rows: Tile<S>,
    /// For each source, (channels, rows). With gains, one more of each follows, for the steady noise.
    pub filters: Vec<Matrix<Complex<S>>>,
    /// (sources, frames); a linear estimate has none.
    pub gains: Option<Matrix<Real<S>>>,
    /// (sources, channels): each source's mean power at each channel.
    pub levels: Matrix<Real<S>>,
}

impl<S: Simd> Estimate<S> {
    /// The `wanted` sources as (sources, frames), source n at `channels(n)`.
    pub fn images(&self, simd: S, wanted: &[usize], channels: &[usize]) -> Tile<S> {
        let filters: Vec<_> = wanted.iter().map(|&source| &self.filters[source][channels[source]]).collect();
        let mut images = matmul(simd, &Matrix::from_rows(&filters), &self.rows.rows());
        if let Some(gains) = &self.gains {
            images.iter_mut().zip(wanted).for_each(|(image, &source)| scale_each(simd, image, &gains[source]));
        }
        images
    }

    /// The steady noise at a channel, as (1, frames), where it has been modelled.
    pub fn noise(&self, simd: S, channel: usize) -> Option<Tile<S>> {
        self.filters.get(self.levels.height()).map(|filters| matmul(simd, &filters.pick([channel]), &self.rows.rows()))
    }
}

/// Scale alignment by projection back: component n at channel m is A(m, n) yₙ, where A inverts the demixer.
/// As the other directions are uncorrelated with y, that is the least-squares fit to the channel.
pub fn project_back<S: Simd>(simd: S, x: Vec<Tile<S>>, demixers: &[Demixer<S>], sources: usize) -> Vec<Estimate<S>> {
    let tiles = x.into_par_iter().zip(demixers).map(|(x, demixer)| {
        let column = |n: usize| Matrix::from_fn(x.height(), 1, |m, _| demixer.inverse[m][n]);
        let filters = (0..sources).map(|n| product(simd, &column(n), &demixer.forward.pick([n]))).collect();
        Estimate { filters, gains: None, levels: demixer.levels(simd, &x, sources), rows: x }
    });
    tiles.collect()
}

/// Each source's power at each channel, as (sources, channels), from every tile's.
pub fn powers<'a, S: Simd>(levels: impl Iterator<Item = &'a Matrix<Real<S>>> + Clone) -> Array2<f64> {
    let shape = levels.clone().next().map_or((0, 0), |levels| (levels.height(), levels.columns()));
    Array2::from_shape_fn(shape, |(n, m)| {
        levels.clone().flat_map(|levels| levels[n][m].as_slice()).map(|&level| f64::from(level)).sum()
    })
}

/// The frames in which a row of powers is within 13 dB of its peak.
pub fn loud_frames(powers: &[f32]) -> impl DoubleEndedIterator<Item = usize> {
    let threshold = 0.05 * powers.iter().copied().fold(0.0, f32::max);
    (0..powers.len()).filter(move |&frame| powers[frame] >= threshold)
}

/// From the first of the [`loud_frames`] to the last.
pub fn sounding(powers: &[f32]) -> Range<usize> {
    loud_frames(powers).next().unwrap_or(0)..loud_frames(powers).next_back().unwrap_or(0) + 1
}

/// The frame in which each source first sounds, judged from a sample of the tiles.
pub fn onsets<S: Simd>(simd: S, estimates: &[Estimate<S>]) -> Vec<usize> {
    let sources: Vec<usize> = (0..estimates[0].levels.height()).collect();
    let mut sums = Matrix::filled(sources.len(), estimates[0].rows.columns(), 0.0);
    for estimate in estimates.iter().step_by(estimates.len().div_ceil(64)) {
        let images = estimate.images(simd, &sources, &vec![0; sources.len()]);
        add_lanes(simd, sums.values_mut(), crate::lanes::powers(simd, &images.rows()).values());
    }
    sums.iter().map(|powers| sounding(powers).start).collect()
}
