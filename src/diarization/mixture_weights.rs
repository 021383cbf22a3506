//! The mixture weights: each talker's share of the onsets of each frame, which all the bins have in common.

use rayon::prelude::*;

use crate::lanes::add_lanes;
use crate::lanes::prelude::*;

/// The steps of EM by which the weights settle.
const ROUNDS: usize = 3;
/// The onsets that are added to every frame as no one's: a few prove little.
const PSEUDO_COUNT: f32 = 5.0;
/// The steps by which the talkers' rates of onsets in a band settle, and the share of the highest at which one half reaches it.
const REACH_ROUNDS: usize = 6;
const HALF_REACH: f32 = 0.15;
/// The bins that are summed in one go.
const JOB_BINS: usize = 48;
/// The frames within which talkers count as overlapping, and the others' share in a conversation and where all speak at once.
const OVERLAP_FRAMES: usize = 24;
const IN_TURN: f32 = 0.4;
const AT_ONCE: f32 = 0.55;
/// No talker's weights fall so low that they could not rise again.
pub const LEAST: f32 = 1e-3;

/// For each tile and frame, the share of each point's power that is an onset.
pub type Onsets<S> = [Vec<Real<S>>];

/// Each talker's share of each frame's onsets, as (talkers, frames), from how well each point `fits` each talker:
/// EM for a mixture's weights alone, under the `speaking` that each speaks.
pub fn fitted<S: Simd>(simd: S, onsets: &Onsets<S>, fits: &[Matrix<Real<S>>], speaking: &Matrix<f32>) -> Matrix<f32> {
    let mut weights = Matrix::filled(speaking.height(), speaking.columns(), 1.0);
    for _ in 0..ROUNDS {
        let priors = Matrix::from_fn(speaking.height(), speaking.columns(), |talker, t| {
            (weights[talker][t] + LEAST) * speaking[talker][t]
        });
        weights = frame_shares(simd, onsets, fits, speaking.height(), Some(&priors));
    }
    weights
}

/// How far the talkers speak at once rather than in turn, from 0 to 1: by the share of each second's onsets that goes to
/// others than its main talker.
pub fn overlap(weights: &Matrix<f32>) -> f32 {
    if weights.height() < 2 {
        return 0.0;
    }
    let (mut main, mut all) = (0.0, 1e-9);
    for start in (0..weights.columns()).step_by(OVERLAP_FRAMES) {
        let sums = weights.iter().map(|row| row[start..].iter().take(OVERLAP_FRAMES).sum::<f32>());
        (main, all) = (main + sums.clone().fold(0.0, f32::max), all + sums.sum::<f32>());
    }
    // Against the share that the others have when all are equal.
    let others = (1.0 - main / all) / (1.0 - 1.0 / weights.height() as f32);
    ((others - IN_TURN) / (AT_ONCE - IN_TURN)).clamp(0.0, 1.0)
}

/// The same from posteriors, whose first rows are the `talkers`'.
pub fn from_posteriors<S: Simd>(
    simd: S,
    onsets: &Onsets<S>,
    posteriors: &[Matrix<Real<S>>],
    talkers: usize,
) -> Matrix<f32> {
    frame_shares(simd, onsets, posteriors, talkers, None)
}

/// For each tile, how far each talker reaches into its band, from 0 to 1. A cymbal holds its frames, but has no part in their
/// low bins. EM for the onsets that a talker brings to a `band` of so many tiles for each unit of weight.
pub fn reaches<S: Simd>(
    simd: S,
    onsets: &Onsets<S>,
    fits: &[Matrix<Real<S>>],
    weights: &Matrix<f32>,
    band: usize,
) -> Vec<Vec<f32>> {
    let talkers = weights.height();
    let exposures: Vec<f32> = weights.iter().map(|weights| weights.iter().map(|weight| weight + LEAST).sum()).collect();
    let bands = onsets.par_chunks(band).zip(fits.par_chunks(band)).flat_map_iter(|(onsets, fits)| {
        let mut rates = vec![1.0; talkers];
        for _ in 0..REACH_ROUNDS {
            let priors =
                Matrix::from_fn(talkers, weights.columns(), |talker, t| (weights[talker][t] + LEAST) * rates[talker]);
            let sums = onset_sums(simd, onsets, fits, talkers, Some(&priors));
            rates = sums
                .iter()
                .zip(&exposures)
                .map(|(sums, exposure)| (sums.iter().sum::<f32>() + 1.0) / exposure)
                .collect();
        }
        let half = HALF_REACH * rates.iter().copied().fold(0.0, f32::max);
        let reaches = rates.iter().map(|rate| 1.0 / (1.0 + (half / rate).powi(4))).collect();
        std::iter::repeat_n(reaches, onsets.len())
    });
    bands.collect()
}

/// Σ onset · posterior over the bins of some tiles for each talker, and then Σ onset, as (talkers + 1, frames).
#[simd]
fn onset_sums<S: Simd>(
    simd: S,
    onsets: &Onsets<S>,
    shares: &[Matrix<Real<S>>],
    talkers: usize,
    priors: Option<&Matrix<f32>>,
) -> Matrix<f32> {
    const FRAMES: usize = 4;
    let frames = onsets[0].len();
    let tiles: Vec<_> = onsets.iter().zip(shares).map(|(onsets, shares)| (&onsets[..], shares.rows())).collect();
    let priors = priors.map_or_else(Vec::new, Matrix::rows);
    let mut lanes = Matrix::filled(talkers + 1, frames, splat(simd, 0.0));
    let whole = frames / FRAMES * FRAMES;
    for (onsets, shares) in &tiles {
        for start in (0..whole).step_by(FRAMES) {
            add_onsets::<S, FRAMES>(simd, onsets, &shares[..talkers], &priors, start, &mut lanes);
        }
        for start in whole..frames {
            add_onsets::<S, 1>(simd, onsets, &shares[..talkers], &priors, start, &mut lanes);
        }
    }
    let mut sums = Matrix::filled(talkers + 1, frames, 0.0);
    add_lanes(simd, sums.values_mut(), lanes.values());
    for (sum, prior) in sums.values_mut().iter_mut().zip(priors.into_iter().flatten()) {
        *sum *= prior;
    }
    sums
}

/// One tile's terms of the [`onset_sums`] in N frames, but for the factor of the `priors`, which may have no rows.
#[inline(always)]
fn add_onsets<S: Simd, const N: usize>(
    simd: S,
    onsets: &[Real<S>],
    shares: &[&[Real<S>]],
    priors: &[&[f32]],
    start: usize,
    sums: &mut Matrix<Real<S>>,
) {
    let mut scales = [splat(simd, if priors.is_empty() { 1.0 } else { 1e-20 }); N];
    for (shares, priors) in shares.iter().zip(priors) {
        let (shares, priors) = (&shares[start..start + N], &priors[start..start + N]);
        for k in 0..N {
            scales[k] = shares[k].mul_add(priors[k], scales[k]);
        }
    }
    let (onsets, totals) = (&onsets[start..start + N], &mut sums[shares.len()][start..start + N]);
    for k in 0..N {
        (scales[k], totals[k]) = (onsets[k] / scales[k], totals[k] + onsets[k]);
    }
    for (talker, shares) in shares.iter().enumerate() {
        let (sums, shares) = (&mut sums[talker][start..start + N], &shares[start..start + N]);
        for k in 0..N {
            sums[k] = shares[k].mul_add(scales[k], sums[k]);
        }
    }
}

/// The [`onset_sums`] of all the tiles, as each talker's share of the onsets of each frame.
fn frame_shares<S: Simd>(
    simd: S,
    onsets: &Onsets<S>,
    shares: &[Matrix<Real<S>>],
    talkers: usize,
    priors: Option<&Matrix<f32>>,
) -> Matrix<f32> {
    let jobs = onsets.par_chunks(JOB_BINS / width::<S>()).zip(shares.par_chunks(JOB_BINS / width::<S>()));
    let parts: Vec<_> = jobs.map(|(onsets, shares)| onset_sums(simd, onsets, shares, talkers, priors)).collect();
    let sums = Matrix::sum(&parts);
    Matrix::from_fn(talkers, sums.columns(), |talker, t| sums[talker][t] / (sums[talkers][t] + PSEUDO_COUNT))
}
