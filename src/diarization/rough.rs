//! The rough separation, in a short window that a moving head hardly disturbs. It guides the fine one.
//!
//! Every point is first shared among the talkers by how well it fits their steering vectors or, where someone is not located,
//! by a blind separation. A cACGMM then learns each talker's spatial covariances from that. Its priors are shared by the bins
//! of a frame, as in guided source separation (Boeddeker and others, 2018), so there is no permutation left to solve.

use rayon::prelude::*;

use super::activity::Evidence;
use super::memory::Memory;
use super::steering::{self, FRAMES_A_STEERING, Path, Slot};
use super::{bass, blind, mixture_weights};
use crate::lanes::prelude::*;
use crate::lanes::total_power;
use crate::separation::cacgmm::{self, Mixture};
use crate::separation::guide::Guide;
use crate::separation::noise::onset_shares;
use crate::stft::Stft;

/// A talker who was not observed in a block is still present if they get this mixture weight in this many frames running.
const PRESENT: f32 = 0.1;
const PRESENT_FRAMES: usize = 3;
/// The cACGMM stops here: in a conversation, and where all speak at once. Higher up, most arrays hear several directions alike,
/// and the bins go by the steering alone.
const MODELLED_HERTZ: [f32; 2] = [3500.0, 4500.0];
/// In a conversation it gains nothing from more directions than these.
const DIRECTIONS_IN_TURN: usize = 4;
/// The bands in which a talker may have no sound at all.
const BAND_HERTZ: f32 = 500.0;
/// Steps of EM between two estimates of the mixture weights. For two talkers on two channels there is so little to fit that one
/// does better.
const STEPS: usize = 2;
/// The least fit and weight in a talker's prior.
const LEAST_FIT: f32 = 0.1;
const LEAST_WEIGHT: f32 = 0.01;
/// Against their mixture weights, how much a talker's prior of speaking counts in matching them to a blind source.
const TURNS_WEIGHT: f32 = 0.1;
/// The most of the located talkers' start that comes from a blind separation, and not from their steering.
const MOST_BLIND: f32 = 0.8;
/// The overlap from which talkers who are near each other get all of that.
const FULL_OVERLAP: f32 = 0.33;
/// The background's prior at a point that is no onset, and the share of its power that is given back to the talkers.
const BACKGROUND: f32 = 0.1;
const GIVEN_BACK: f32 = 0.2;

/// What is known of a block's talkers before it is heard.
pub struct Prior {
    pub slots: Vec<Slot>,
    /// Of those who are located, who come first.
    pub paths: Vec<Path>,
    /// For each talker and every [`FRAMES_A_STEERING`] frames, the prior of speaking. It is 1 where they are expected to.
    pub speaking: Vec<Vec<f32>>,
    /// How near to each other the nearest two located talkers are, from 0 for well apart to 1.
    pub nearness: f32,
}

impl Prior {
    /// How many are expected to speak in the block.
    pub fn expected(&self) -> usize {
        self.speaking.iter().filter(|speaking| speaking.contains(&1.0)).count()
    }

    /// Of some located `talkers` alone.
    pub fn of(self, talkers: &[usize]) -> Self {
        let paths = talkers.iter().map(|&talker| self.paths[talker].clone()).collect();
        Self { paths, speaking: talkers.iter().map(|&talker| self.speaking[talker].clone()).collect(), ..self }
    }

    fn unlocated(&self) -> usize {
        self.speaking.len() - self.paths.len()
    }

    /// (talkers, frames)
    fn speaking(&self, talkers: &[usize], frames: usize) -> Matrix<f32> {
        Matrix::from_fn(talkers.len(), frames, |row, t| self.speaking[talkers[row]][t / FRAMES_A_STEERING])
    }
}

/// How much to do.
#[derive(Clone, Copy)]
pub struct Effort {
    /// The most talkers in the block.
    pub talkers: usize,
    /// How often the cACGMM is fitted and the mixture weights are estimated again.
    pub rounds: usize,
}

/// The talkers that sound in a block, at least one, their guide, and when they speak. x is in `stft`.
pub fn rough<S: Simd>(
    simd: S,
    stft: Stft<S>,
    x: &[Tile<S>],
    prior: &Prior,
    memory: &mut Memory<S>,
    effort: Effort,
) -> (Vec<usize>, Guide<S>, Evidence) {
    let powers: Vec<_> = x.par_iter().map(|x| total_power(simd, &x.rows(), 1e-20)).collect();
    let mut onsets: Vec<_> = powers.par_iter().map(|powers| onset_shares(simd, powers)).collect();
    let fits = steering::fits(simd, &stft, x, &prior.slots, &prior.paths);
    let mut speaking = prior.speaking(&(0..prior.paths.len()).collect::<Vec<_>>(), stft.frames());
    // Only the loudest of a moment is observed, so where all speak at once nobody is unexpected.
    let flat = mixture_weights::fitted(simd, &onsets, &fits, &Matrix::filled(speaking.height(), stft.frames(), 1.0));
    let overlap = mixture_weights::overlap(&flat);
    speaking.values_mut().iter_mut().for_each(|prior| *prior = prior.max(0.95 * overlap));
    let weights = if overlap < 1.0 && flat.height() > 1 {
        mixture_weights::fitted(simd, &onsets, &fits, &speaking)
    } else {
        flat
    };

    let mut talkers = present(&weights, &speaking, effort.talkers.saturating_sub(prior.unlocated()));
    let mut fits: Vec<_> = fits.into_par_iter().map(|fit| fit.pick(talkers.iter().copied())).collect();
    let [mut speaking, mut weights] = [speaking, weights].map(|rows| rows.pick(talkers.iter().copied()));
    let at_once = if prior.unlocated() > 0 { 1.0 } else { overlap };
    let modelled = stft.tiles_below(MODELLED_HERTZ[0] + at_once * (MODELLED_HERTZ[1] - MODELLED_HERTZ[0])).min(x.len());
    // Steering vectors hardly tell apart two who speak at once from nearly one direction. Their reflections do.
    let is_worth_it = effort.rounds > 0 && (2..=x[0].height()).contains(&talkers.len());
    let ambiguity = f32::from(is_worth_it) * prior.nearness * (overlap / FULL_OVERLAP).min(1.0);
    let blind_share = if prior.unlocated() > 0 { 1.0 } else { ambiguity };
    if blind_share > 0.0 {
        // Without a steering there is nothing to go by in the bins that are not modelled.
        let x = &x[..modelled];
        onsets.truncate(modelled);
        talkers.extend((prior.paths.len()..).take(prior.unlocated().min(effort.talkers)));
        let speaking_all = prior.speaking(&talkers, stft.frames());
        // Those who are not located are known only by their turns, if those are given.
        let expected = Matrix::from_fn(talkers.len(), stft.frames(), |row, t| {
            if row < weights.height() { weights[row][t] } else { TURNS_WEIGHT * speaking_all[row][t] }
        });
        let by_steering = fits.clone();
        fits = memory.recognise(simd, x, &prior.slots, &talkers, &fits).unwrap_or_else(|| {
            let blind = blind::shares(simd, &stft, x, &powers, talkers.len());
            let order =
                blind::matched(&expected, &mixture_weights::from_posteriors(simd, &onsets, &blind, talkers.len()));
            blind.into_iter().map(|shares| shares.pick(order.iter().copied())).collect()
        });
        fits.par_iter_mut()
            .zip(&by_steering)
            .for_each(|(fit, by_steering)| follow(simd, fit, by_steering, 1.0 - MOST_BLIND * blind_share));
        speaking = speaking_all;
        speaking.values_mut().iter_mut().for_each(|prior| *prior = prior.max(0.95 * ambiguity.max(overlap)));
        weights = mixture_weights::fitted(simd, &onsets, &fits, &speaking);
    }

    let reaches = mixture_weights::reaches(simd, &onsets, &fits, &weights, stft.tiles_below(BAND_HERTZ));
    let first = |tile: usize, weights: &Matrix<f32>| {
        first_posteriors(simd, &onsets[tile], &fits[tile], &scaled(weights, &reaches[tile]))
    };
    let mut posteriors: Vec<_> = (0..onsets.len()).into_par_iter().map(|tile| first(tile, &weights)).collect();
    let rounds = if talkers.len() > 1 { effort.rounds } else { 0 };
    let directions = DIRECTIONS_IN_TURN + (at_once * (cacgmm::DIRECTIONS - DIRECTIONS_IN_TURN) as f32).round() as usize;
    let fitted = x.par_iter().take(if rounds > 0 { modelled } else { 0 });
    let whiteners: Vec<_> = fitted.map(|x| cacgmm::whitener(simd, x, directions)).collect();
    for _ in 0..rounds {
        let tiles = (x, &onsets, &fits, posteriors).into_par_iter().enumerate();
        let fitted = tiles.map(|(tile, (x, onsets, fit, posteriors))| {
            let Some(whitener) = whiteners.get(tile) else { return first(tile, &weights) };
            let priors = priors(simd, onsets, fit, &weights, &scaled(&speaking, &reaches[tile]));
            let mut mixture = Mixture::whitened_by(simd, whitener, x, posteriors);
            (0..(x.height().max(talkers.len()) - 1).min(STEPS)).for_each(|_| mixture.step(simd, Some(&priors)));
            mixture.posteriors
        });
        posteriors = fitted.collect();
        weights = mixture_weights::from_posteriors(simd, &onsets, &posteriors, talkers.len());
    }
    if prior.unlocated() > 0 {
        memory.learn(simd, x, &prior.slots, &talkers, &posteriors);
    }
    let shared = (&powers, posteriors, &reaches).into_par_iter();
    let shared =
        shared.map(|(powers, posteriors, reaches)| share_out(simd, powers, &posteriors, &scaled(&weights, reaches)));
    let shared: Vec<_> = shared.collect();
    let owners = bass::owners(simd, &stft, &powers, &shared);
    let evidence = Evidence::new(simd, &stft, &shared, &onsets);
    let guide = Guide::new(simd, stft, shared, evidence.presence(), owners, reaches);
    (talkers, guide, evidence)
}

/// Whether each located talker shows in x from some `seconds` on, by the steering alone: also one who is never the loudest.
pub fn shown<S: Simd>(simd: S, stft: &Stft<S>, x: &[Tile<S>], prior: &Prior, seconds: f32) -> Vec<bool> {
    let talkers: Vec<usize> = (0..prior.paths.len()).collect();
    if talkers.len() < 2 {
        return vec![true; talkers.len()];
    }
    let onsets: Vec<_> = x.par_iter().map(|x| onset_shares(simd, &total_power(simd, &x.rows(), 1e-20))).collect();
    let fits = steering::fits(simd, stft, x, &prior.slots, &prior.paths);
    let weights = mixture_weights::fitted(simd, &onsets, &fits, &prior.speaking(&talkers, stft.frames()));
    let first = (0..stft.frames()).take_while(|&frame| stft.seconds(frame) < seconds).count();
    weights.iter().map(|weights| has_share(&weights[first..])).collect()
}

fn has_share(weights: &[f32]) -> bool {
    weights.windows(PRESENT_FRAMES).any(|run| run.iter().sum::<f32>() > PRESENT * PRESENT_FRAMES as f32)
}

/// Shares out again what the located talkers, who come first, have of each point: this `share` by their steering, which follows
/// them as they move.
#[simd]
fn follow<S: Simd>(simd: S, shares: &mut Matrix<Real<S>>, by_steering: &Matrix<Real<S>>, share: f32) {
    for t in 0..shares.columns() {
        let mut located = splat(simd, 0.0);
        for talker in 0..by_steering.height() {
            located += shares[talker][t];
        }
        for (shares, fits) in shares.iter_mut().zip(by_steering.iter()) {
            shares[t] = (located * fits[t] - shares[t]).mul_add(share, shares[t]);
        }
    }
}

/// Each talker's row times their factor.
fn scaled(rows: &Matrix<f32>, factors: &[f32]) -> Matrix<f32> {
    Matrix::from_fn(rows.height(), rows.columns(), |talker, t| rows[talker][t] * factors[talker])
}

/// At `most` so many talkers: the one with the most weight, and those who were observed or have a good share at some time.
fn present(weights: &Matrix<f32>, speaking: &Matrix<f32>, most: usize) -> Vec<usize> {
    let is_heard = |talker: usize| speaking[talker].contains(&1.0) || has_share(&weights[talker]);
    let total = |talker: usize| weights[talker].iter().sum::<f32>();
    let mut present: Vec<usize> = (0..weights.height()).collect();
    present.sort_by(|&a, &b| total(b).total_cmp(&total(a)));
    let first = present.first().copied();
    present.retain(|&talker| Some(talker) == first || is_heard(talker));
    present.truncate(most);
    present.sort_unstable();
    present
}

/// Onsets go to the talkers by fit and weight, and the rest to the background, which is the last class.
#[simd]
fn first_posteriors<S: Simd>(
    simd: S,
    onsets: &[Real<S>],
    fit: &Matrix<Real<S>>,
    weights: &Matrix<f32>,
) -> Matrix<Real<S>> {
    let talkers = weights.height();
    let mut posteriors = Matrix::filled(talkers + 1, weights.columns(), splat(simd, 0.0));
    for (t, &onset) in onsets.iter().enumerate() {
        let mut total = splat(simd, 1e-20);
        for talker in 0..talkers {
            posteriors[talker][t] = fit[talker][t] * (weights[talker][t] + mixture_weights::LEAST);
            total += posteriors[talker][t];
        }
        let unit = (onset + 1e-4) / total;
        for talker in 0..talkers {
            posteriors[talker][t] *= unit;
        }
        posteriors[talkers][t] = splat(simd, 1.0) - onset;
    }
    posteriors
}

/// Each class's prior at each point, up to a factor.
#[simd]
fn priors<S: Simd>(
    simd: S,
    onsets: &[Real<S>],
    fit: &Matrix<Real<S>>,
    weights: &Matrix<f32>,
    speaking: &Matrix<f32>,
) -> Matrix<Real<S>> {
    let talkers = weights.height();
    let mut priors = Matrix::filled(talkers + 1, weights.columns(), splat(simd, 0.0));
    for (t, &onset) in onsets.iter().enumerate() {
        for talker in 0..talkers {
            priors[talker][t] =
                (fit[talker][t] + LEAST_FIT) * ((weights[talker][t] + LEAST_WEIGHT) * speaking[talker][t]);
        }
        priors[talkers][t] = (splat(simd, 1.0 + LEAST_FIT) - onset) * BACKGROUND;
    }
    priors
}

/// Each talker's power at each point.
#[simd]
fn share_out<S: Simd>(_: S, total: &[Real<S>], posteriors: &Matrix<Real<S>>, weights: &Matrix<f32>) -> Matrix<Real<S>> {
    let mut powers = posteriors.pick(0..weights.height());
    let background = &posteriors[weights.height()];
    for (row, weights) in powers.iter_mut().zip(weights.iter()) {
        for (t, power) in row.iter_mut().enumerate() {
            *power = background[t].mul_add(GIVEN_BACK * weights[t], *power) * total[t];
        }
    }
    powers
}
