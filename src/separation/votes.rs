//! Who holds each frame: every onset votes for the talkers that it fits.

use rayon::prelude::*;

use crate::lanes::prelude::*;

/// The steps of EM by which the votes settle.
const ROUNDS: usize = 3;
/// The say of each neighbouring frame, and the onsets in every frame that vote for no one: a few prove little.
const NEIGHBOURS: f32 = 0.5;
const DOUBT: f32 = 10.0;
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
        votes = tally(
            onsets.par_iter().zip(fits).map(|(onsets, fit)| ballots(simd, onsets, fit, odds.height(), Some(&priors))),
        );
    }
    votes
}

/// The same from posteriors, whose first rows are the `talkers`'.
pub fn count<S: Simd>(simd: S, onsets: &Onsets<S>, posteriors: &[Matrix<Real<S>>], talkers: usize) -> Matrix<f32> {
    tally(
        onsets.par_iter().zip(posteriors).map(|(onsets, posteriors)| ballots(simd, onsets, posteriors, talkers, None)),
    )
}

/// Σ onset · posterior over a tile's bins for each talker, and then Σ onset, as (talkers + 1, frames).
#[simd]
fn ballots<S: Simd>(
    simd: S,
    onsets: &[Real<S>],
    shares: &Matrix<Real<S>>,
    talkers: usize,
    priors: Option<&Matrix<f32>>,
) -> Matrix<f32> {
    let mut sums = Matrix::filled(talkers + 1, onsets.len(), 0.0);
    for (t, &onset) in onsets.iter().enumerate() {
        let mut weight = onset;
        if let Some(priors) = priors {
            let mut total = splat(simd, 1e-20);
            for talker in 0..talkers {
                total = shares[talker][t].mul_add(priors[talker][t], total);
            }
            weight /= total;
        }
        for talker in 0..talkers {
            sums[talker][t] =
                (weight * shares[talker][t]).reduce_sum() * priors.map_or(1.0, |priors| priors[talker][t]);
        }
        sums[talkers][t] = onset.reduce_sum();
    }
    sums
}

fn tally(ballots: impl IndexedParallelIterator<Item = Matrix<f32>>) -> Matrix<f32> {
    let sums = Matrix::sum(&ballots.collect::<Vec<_>>());
    let (talkers, frames) = (sums.height() - 1, sums.columns());
    let around = |row: usize, t: usize| {
        sums[row][t] + NEIGHBOURS * (sums[row][t.saturating_sub(1)] + sums[row][(t + 1).min(frames - 1)])
    };
    Matrix::from_fn(talkers, frames, |talker, t| around(talker, t) / (around(talkers, t) + DOUBT))
}
