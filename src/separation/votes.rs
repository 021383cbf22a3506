//! Who holds each frame: every onset votes for the talkers that it fits.

use rayon::prelude::*;

use crate::lanes::add_lanes;
use crate::lanes::prelude::*;

/// The steps of EM by which the votes settle.
const ROUNDS: usize = 3;
/// The say of each neighbouring frame, and the onsets in every frame that vote for no one: a few prove little.
const NEIGHBOURS: f32 = 0.5;
const DOUBT: f32 = 10.0;
/// The steps by which the talkers' rates of onsets in a band settle, and the share of the highest at which one half reaches it.
const REACH_ROUNDS: usize = 6;
const HALF_REACH: f32 = 0.15;
/// The bins whose votes are counted in one go.
const JOB_BINS: usize = 48;
/// No talker's votes fall so low that they could not rise again.
pub const LEAST: f32 = 1e-3;

/// For each tile and frame, the share of each point's power that is an onset.
pub type Onsets<S> = [Vec<Real<S>>];

/// Each talker's share of each frame's onsets, as (talkers, frames), from how well each point `fits` each talker:
/// EM for a mixture's weights alone, under the `odds` that each speaks.
pub fn vote<S: Simd>(simd: S, onsets: &Onsets<S>, fits: &[Matrix<Real<S>>], odds: &Matrix<f32>) -> Matrix<f32> {
    let mut votes = Matrix::filled(odds.height(), odds.columns(), 1.0);
    for _ in 0..ROUNDS {
        let priors =
            Matrix::from_fn(odds.height(), odds.columns(), |talker, t| (votes[talker][t] + LEAST) * odds[talker][t]);
        votes = tally(simd, onsets, fits, odds.height(), Some(&priors));
    }
    votes
}

/// The same from posteriors, whose first rows are the `talkers`'.
pub fn count<S: Simd>(simd: S, onsets: &Onsets<S>, posteriors: &[Matrix<Real<S>>], talkers: usize) -> Matrix<f32> {
    tally(simd, onsets, posteriors, talkers, None)
}

/// For each tile, how far each talker reaches into its band, from 0 to 1. A cymbal holds its frames, but has no part in their
/// low bins. EM for the onsets that a talker brings to a `band` of so many tiles for each vote.
pub fn reaches<S: Simd>(
    simd: S,
    onsets: &Onsets<S>,
    fits: &[Matrix<Real<S>>],
    votes: &Matrix<f32>,
    band: usize,
) -> Vec<Vec<f32>> {
    let talkers = votes.height();
    let exposures: Vec<f32> = votes.iter().map(|votes| votes.iter().map(|vote| vote + LEAST).sum()).collect();
    let bands = onsets.par_chunks(band).zip(fits.par_chunks(band)).flat_map_iter(|(onsets, fits)| {
        let mut rates = vec![1.0; talkers];
        for _ in 0..REACH_ROUNDS {
            let priors =
                Matrix::from_fn(talkers, votes.columns(), |talker, t| (votes[talker][t] + LEAST) * rates[talker]);
            let sums = ballots(simd, onsets, fits, talkers, Some(&priors));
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
fn ballots<S: Simd>(
    simd: S,
    onsets: &Onsets<S>,
    shares: &[Matrix<Real<S>>],
    talkers: usize,
    priors: Option<&Matrix<f32>>,
) -> Matrix<f32> {
    let frames = onsets[0].len();
    let mut lanes = Matrix::filled(talkers + 1, frames, splat(simd, 0.0));
    let mut weights = vec![splat(simd, 0.0); frames];
    for (onsets, shares) in onsets.iter().zip(shares) {
        weights.fill(splat(simd, if priors.is_some() { 1e-20 } else { 1.0 }));
        for (shares, priors) in shares.iter().zip(priors.into_iter().flat_map(Matrix::iter)) {
            for ((total, share), &prior) in weights.iter_mut().zip(shares).zip(priors) {
                *total = share.mul_add(prior, *total);
            }
        }
        for ((weight, sum), &onset) in weights.iter_mut().zip(&mut lanes[talkers]).zip(onsets) {
            (*weight, *sum) = (onset / *weight, *sum + onset);
        }
        for (sums, shares) in lanes.iter_mut().zip(shares.iter()).take(talkers) {
            for ((sum, share), &weight) in sums.iter_mut().zip(shares).zip(&weights) {
                *sum = share.mul_add(weight, *sum);
            }
        }
    }
    let mut sums = Matrix::filled(talkers + 1, frames, 0.0);
    add_lanes(simd, sums.values_mut(), lanes.values());
    for (sum, prior) in sums.values_mut().iter_mut().zip(priors.map_or(&[][..], Matrix::values)) {
        *sum *= prior;
    }
    sums
}

/// The [`ballots`] of all the tiles, as each talker's share of the onsets around each frame.
fn tally<S: Simd>(
    simd: S,
    onsets: &Onsets<S>,
    shares: &[Matrix<Real<S>>],
    talkers: usize,
    priors: Option<&Matrix<f32>>,
) -> Matrix<f32> {
    let jobs = onsets.par_chunks(JOB_BINS / width::<S>()).zip(shares.par_chunks(JOB_BINS / width::<S>()));
    let parts: Vec<_> = jobs.map(|(onsets, shares)| ballots(simd, onsets, shares, talkers, priors)).collect();
    let sums = Matrix::sum(&parts);
    let frames = sums.columns();
    let around = |row: usize, t: usize| {
        sums[row][t] + NEIGHBOURS * (sums[row][t.saturating_sub(1)] + sums[row][(t + 1).min(frames - 1)])
    };
    Matrix::from_fn(talkers, frames, |talker, t| around(talker, t) / (around(talkers, t) + DOUBT))
}
