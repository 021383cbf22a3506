//! Refinement: a Gaussian model of all the channels, started from a rough separation, and its Wiener filter.
//!
//! x(t) has the covariance Σₙ vₙ(t) Rₙ + R₀. Each source has a variance vₙ, of low rank within a
//! band (`nmf.rs`), and a spatial covariance Rₙ in each bin, of full rank because of the room.
//! R₀ is steady noise. The Rₙ are diagonal in one basis, which is fast (`fastmnmf.rs`), or, with more sources than
//! channels, free (`full_rank.rs`).
//!
//! All updates are multiplicative. The likelihood's gradient is a difference of two positive terms, up − down, and a
//! parameter is multiplied by their ratio.

mod fastmnmf;
mod full_rank;
mod nmf;

use rayon::prelude::*;

use self::fastmnmf::FastMnmf;
use self::full_rank::FullRank;
use self::nmf::Nmf;
use super::cacgmm;
use super::estimate::Estimate;
use super::guide::{self, Resampled};
use super::ica::demixer::Demixer;
use crate::lanes::prelude::*;
use crate::stft::Stft;

/// The bins that share one low-rank model. In a narrow band few bases are enough, and it stays in the cache.
const BAND_BINS: usize = 64;
/// Sweeps over the whole model, below the frequency and above it, where there is little sound.
const SWEEPS: usize = 5;
const HIGH_SWEEPS: usize = 2;
const THOROUGH_HERTZ: f32 = 3000.0;
/// The share of the model's start that comes from the guide, for each unit of confidence in it.
const START_CONFIDENCE: f32 = 3.5;
/// Steps that fit the variances to the rough separation before the first sweep.
const WARM_STEPS: usize = 1;
/// The share of those steps and of the sweeps that a sure guide saves: talkers who take turns start near the optimum.
const SAVED: f32 = 0.6;

/// A tile's variances and their terms, each (sources, frames). The variances end with a row of ones, for the noise.
pub struct Variances<S: Simd> {
    values: Matrix<Real<S>>,
    numerator: Matrix<Real<S>>,
    denominator: Matrix<Real<S>>,
}

/// The spatial covariances of one tile.
trait Spatial<S: Simd>: Send {
    /// The powers, (sources, frames), to which the variances are first fitted. Their mean is near 1.
    fn rough_powers(&self) -> Matrix<Real<S>>;
    /// Sets the terms for the current values.
    fn set_terms(&mut self, variances: &mut Variances<S>);
    /// Improves the covariances, learning from the first `frames` frames.
    fn update(&mut self, variances: &Matrix<Real<S>>, frames: usize);
    /// The Wiener filter.
    fn estimate(self, variances: Matrix<Real<S>>) -> Estimate<S>;
}

/// Refines the leading components of aligned demixers, one for each of the guide's sources.
pub fn refine<S: Simd>(
    simd: S,
    stft: &Stft<S>,
    x: Vec<Tile<S>>,
    demixers: &[Demixer<S>],
    guide: &Resampled<S>,
) -> Vec<Estimate<S>> {
    let confidence = start_confidence(guide);
    fit_all(simd, stft, x, guide, |tile, x| {
        // Where a source has no sound, its component is what steering split off another's.
        let confidences = guide.reaches(tile).iter().map(|reach| 1.0 - (1.0 - confidence) * reach).collect();
        // High up, components beyond the sources' gain little. A lone source keeps one more, which shows the noise.
        let kept = if stft.tile_hertz(tile) < THOROUGH_HERTZ { x.height() } else { guide.presence().height() };
        let demixer = demixers[tile].leading(kept.max(2));
        FastMnmf::new(simd, x, &demixer, guide.shares(tile), confidences)
    })
}

/// Refines the guide itself, which may have more sources than there are channels.
pub fn refine_guide<S: Simd>(simd: S, stft: &Stft<S>, x: Vec<Tile<S>>, guide: &Resampled<S>) -> Vec<Estimate<S>> {
    fit_all(simd, stft, x, guide, |tile, x| FullRank::new(simd, x, &cacgmm::guided(simd, x, &guide.shares(tile))))
}

/// How far the guide can be relied on, from 0 to 1.
fn start_confidence<S: Simd>(guide: &Resampled<S>) -> f32 {
    (START_CONFIDENCE * guide.confidence()).min(1.0)
}

fn fit_all<S: Simd, M: Spatial<S>>(
    simd: S,
    stft: &Stft<S>,
    x: Vec<Tile<S>>,
    guide: &Resampled<S>,
    start: impl Fn(usize, &Tile<S>) -> M + Sync,
) -> Vec<Estimate<S>> {
    let (band, needed) = (BAND_BINS / width::<S>(), 1.0 - SAVED * start_confidence(guide).powi(2));
    let bands = x.into_par_iter().enumerate().chunks(band).with_max_len(1).flat_map_iter(|tiles| {
        let sweeps = if stft.tile_hertz(tiles[0].0) < THOROUGH_HERTZ { SWEEPS } else { HIGH_SWEEPS };
        let steps = [WARM_STEPS, sweeps].map(|steps| (needed * steps as f32).round() as usize);
        let mut models: Vec<M> = tiles.into_iter().map(|(tile, x)| start(tile, &x)).collect();
        let variances = fit_band(simd, &mut models, guide.presence(), steps, stft.uncut_frames());
        models.into_iter().zip(variances).map(move |(mut model, mut variances)| {
            // At last every variance moves by itself, to catch what the low rank cannot.
            model.set_terms(&mut variances);
            move_freely(simd, &mut variances);
            model.estimate(variances.values)
        })
    });
    bands.collect()
}

fn fit_band<S: Simd>(
    simd: S,
    models: &mut [impl Spatial<S>],
    presence: &Matrix<f32>,
    [warm_steps, sweeps]: [usize; 2],
    frames: usize,
) -> Vec<Variances<S>> {
    let sources = presence.height();
    let mut rough: Vec<_> = models.iter().map(Spatial::rough_powers).collect();
    rough.iter_mut().for_each(|powers| guide::scale(simd, powers, presence));
    let ones = |rows| Matrix::filled(rows, rough[0].columns(), splat(simd, 1.0));
    let mut band: Vec<_> = models
        .iter()
        .map(|_| Variances { values: ones(sources + 1), numerator: ones(sources), denominator: ones(sources) })
        .collect();
    let mut nmf = Nmf::new(simd, &mut band, &rough);
    for _ in 0..warm_steps {
        nmf.update(&mut band, |tile, variances| terms_towards(simd, &rough[tile], variances));
    }
    for _ in 0..sweeps {
        nmf.update(&mut band, |tile, variances| models[tile].set_terms(variances));
        models.iter_mut().zip(&band).for_each(|(model, variances)| model.update(&variances.values, frames));
    }
    band
}

/// The terms if each source were heard alone, with the given powers.
#[simd]
fn terms_towards<S: Simd>(_: S, powers: &Matrix<Real<S>>, variances: &mut Variances<S>) {
    let terms = variances.numerator.values_mut().iter_mut().zip(variances.denominator.values_mut());
    for (((up, down), variance), &power) in terms.zip(variances.values.values()).zip(powers.values()) {
        *down = variance.recip();
        *up = (power + 1e-3) * *down * *down;
    }
}

/// v ← v √(up / down); the root makes sure that the likelihood rises.
#[simd]
fn move_freely<S: Simd>(_: S, variances: &mut Variances<S>) {
    let terms = variances.numerator.values().iter().zip(variances.denominator.values());
    for (variance, (&up, &down)) in variances.values.values_mut().iter_mut().zip(terms) {
        *variance *= (up / down).sqrt();
    }
}
