//! The fine drift and delay, from pairs of snippets at which the same talker sounds.
//!
//! Two talkers in nearly the same direction have similar cross-spectra, a little delayed, so one
//! following the other passes for several ppm of drift in a sum over a whole piece. But two snippets
//! of one talker are more alike than those of two. With cᵢⱼ the correlation between the cross-spectra
//! of snippets i and j, Σ cᵢⱼ⁸ counts almost only the pairs that share a talker.

use ndarray::{Array2, Axis, concatenate, s};
use num_complex::Complex32;
use rayon::prelude::*;

use super::coherence::{CrossPhases, DELAY_STEP, Spectrum, delayed_back, peak, power, rough_delay};

/// A piece is cut into at most this many snippets, of about a second each.
const SNIPPETS: usize = 32;
const SHARPNESS: i32 = 8;
/// The peaks of c⁸ are narrower than those of c.
const FINE_STEP: f64 = DELAY_STEP / 2.0;
/// Every so many snippets are remembered, up to a number that spans some eight minutes.
const REMEMBER_EVERY: usize = 4;
const REMEMBERED: usize = 128;
/// A piece holds a talker who was heard before if its best pair with an earlier snippet reaches this
/// share of the correlation of its own best pair.
const SAME_TALKER: f32 = 0.85;
/// The fine structure is the difference between bins that are so far apart: 25 Hz.
const FINE_BINS: usize = 6;
/// In this time, someone who walks has left the echoes of their place behind.
const APART_SECONDS: f64 = 3.0;

/// The summed cross-spectra of a piece's snippets, each of unit power.
pub struct Snippets {
    spectra: Vec<Spectrum>,
    /// Each one's seconds from the middle of the piece.
    times: Vec<f64>,
    seconds: f64,
}

/// Snippets of earlier pieces with their delay taken out, as rows of real and imaginary parts.
#[derive(Default)]
pub struct History(Option<Array2<f32>>);

impl Snippets {
    /// `drift` needs only to be near enough not to blur a snippet.
    pub fn new(phases: &CrossPhases, drift: f64) -> Self {
        let frames = phases.frames();
        let length = frames.div_ceil(SNIPPETS).max(2);
        let mut spectra = Vec::new();
        let mut times = Vec::new();
        for span in (0..frames).step_by(length).map(|start| start..frames.min(start + length)) {
            let sum = phases.sum_over(span.clone(), drift);
            let norm = power(&sum).sqrt().max(1.0);
            spectra.push(sum.into_iter().map(|value| value / norm).collect());
            times.push(phases.middle_of(span) - phases.middle());
        }
        Self { spectra, times, seconds: 2.0 * phases.middle() }
    }

    /// The drift within `reach` of `guess` at which the snippets agree most.
    pub fn best_drift(&self, guess: f64, reach: f64) -> f64 {
        peak(guess, reach, FINE_STEP / self.seconds, |drift| agreement(&within(&self.rows(0.0, drift))))
    }

    /// The highest correlation, with `drift` taken out, between the fine structures of two snippets that are seconds apart. The
    /// room's echoes make that structure, so it lasts only while a talker stays in one place.
    pub fn persistence(&self, drift: f64) -> f32 {
        let mut fine = fine_structure(&self.rows(0.0, drift));
        for mut row in fine.outer_iter_mut() {
            row /= row.dot(&row).sqrt().max(1e-10);
        }
        let correlations = fine.dot(&fine.t());
        let apart = correlations.indexed_iter().filter(|((i, j), _)| self.times[*i] - self.times[*j] > APART_SECONDS);
        apart.map(|(_, &correlation)| correlation).fold(0.0, f32::max)
    }

    /// Each snippet's seconds from the middle, the delay of its strongest path, and a row for its fine structure without that
    /// delay. The product of two rows is the share of their power that lies in the same echoes.
    pub fn echoes(&self) -> (&[f64], Vec<f64>, Array2<f32>) {
        let delays: Vec<_> = self.spectra.par_iter().map(rough_delay).collect();
        let rows = fine_structure(&self.rows_less(delays.iter().copied())) * std::f32::consts::FRAC_1_SQRT_2;
        (&self.times, delays, rows)
    }

    /// The delay at the middle, within `reach` of `guess`, at which the snippets agree most with those in
    /// the `history`, which they then join. It is `guess` if every talker is new.
    pub fn lock(&self, history: &mut History, guess: f64, reach: f64, drift: f64) -> f64 {
        let delay = history.0.as_ref().and_then(|earlier| self.matched(earlier, guess, reach, drift)).unwrap_or(guess);
        let mut rows = self.rows(delay, drift).slice_move(s![..;REMEMBER_EVERY, ..]);
        if let Some(earlier) = &history.0 {
            rows = concatenate![Axis(0), rows, earlier.slice(s![..earlier.nrows().min(REMEMBERED), ..])];
        }
        history.0 = Some(rows);
        delay
    }

    /// How much more delay than in an `earlier` piece there is, within `reach` of `guess`, if they share a talker.
    pub fn delay_from(&self, earlier: &Self, guess: f64, reach: f64, drift: f64) -> Option<f64> {
        self.matched(&earlier.rows(0.0, drift), guess, reach, drift)
    }

    fn matched(&self, earlier: &Array2<f32>, guess: f64, reach: f64, drift: f64) -> Option<f64> {
        let correlations = |delay| self.rows(delay, drift).dot(&earlier.t());
        let best = peak(guess, reach, FINE_STEP, |delay| agreement(&correlations(delay)));
        let highest = |correlations: Array2<f32>| correlations.fold(0.0, |a: f32, &b| a.max(b));
        (highest(correlations(best)) > SAME_TALKER * highest(within(&self.rows(best, drift)))).then_some(best)
    }

    /// The snippets with `delay + drift · time` taken out, so that the product of two rows is their correlation.
    fn rows(&self, delay: f64, drift: f64) -> Array2<f32> {
        self.rows_less(self.times.iter().map(|time| delay + drift * time))
    }

    /// The same with a delay for each.
    fn rows_less(&self, delays: impl Iterator<Item = f64>) -> Array2<f32> {
        let mut rows = Array2::zeros((self.spectra.len(), 2 * self.spectra.first().map_or(0, Vec::len)));
        for ((mut row, spectrum), delay) in rows.outer_iter_mut().zip(&self.spectra).zip(delays) {
            let row: &mut [Complex32] = bytemuck::cast_slice_mut(row.as_slice_mut().expect("a row is contiguous"));
            row.iter_mut().zip(delayed_back(spectrum, delay)).for_each(|(to, value)| *to = value);
        }
        rows
    }
}

fn fine_structure(rows: &Array2<f32>) -> Array2<f32> {
    let shift = (2 * FINE_BINS).min(rows.ncols());
    &rows.slice(s![.., shift..]) - &rows.slice(s![.., ..rows.ncols() - shift])
}

/// The correlations of rows with each other, but for neighbours, which share samples.
fn within(rows: &Array2<f32>) -> Array2<f32> {
    let mut correlations = rows.dot(&rows.t());
    correlations.indexed_iter_mut().filter(|((i, j), _)| i.abs_diff(*j) < 2).for_each(|(_, value)| *value = 0.0);
    correlations
}

fn agreement(correlations: &Array2<f32>) -> f32 {
    correlations.iter().map(|correlation| correlation.max(0.0).powi(SHARPNESS)).sum()
}
