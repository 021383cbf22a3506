//! Where a source is, as the microphones hear it: a way to know it again in another block.
//!
//! A signature is a spatial covariance in each bin of the counting STFT, from the points at which the source prevails.

use rayon::prelude::*;

use super::cacgmm::Mixture;
use super::estimate;
use super::power::inverse_power;
use super::restricted_pca::Subspace;
use crate::lanes::prelude::*;
use crate::lanes::{cross_sums, hermitian, matmul, product, total_power, weighted_covariances};

/// In this share of the counting STFT, from the bottom, close microphones hear all directions alike.
const DIRECTIONLESS: f32 = 0.3;
/// A bin that a source has held for this many frames counts half as much as one that it has held for long.
const HALF_SURE_FRAMES: f32 = 3.0;
/// A point this far under its bin's mean power counts half.
const HALF_LOUD: f32 = 0.1;
/// The share of the bins that votes for no one in every frame.
const DOUBT: f32 = 0.02;

/// For each tile, Σ x xᴴ / |x|² over the points that the source holds; its trace is their number.
#[derive(Clone)]
pub struct Signature<S: Simd> {
    /// The recording's channels that it covers, rising.
    pub channels: Vec<usize>,
    covariances: Vec<Matrix<Complex<S>>>,
}

/// A block's counting STFT as recorded. Dereverberated, a source would look different in each company that it keeps.
pub struct CountingSpectra<'a, S: Simd> {
    pub simd: S,
    pub channels: &'a [usize],
    pub x: &'a [Tile<S>],
    pub frames: usize,
}

impl<S: Simd> Signature<S> {
    /// Takes in another sighting of the same source. One that covers more channels takes over.
    pub fn absorb(&mut self, other: Self) {
        if other.channels == self.channels {
            for (sum, other) in self.covariances.iter_mut().zip(&other.covariances) {
                sum.values_mut().iter_mut().zip(other.values()).for_each(|(sum, &other)| *sum += other);
            }
        } else if other.channels.len() > self.channels.len() {
            *self = other;
        }
    }

    /// How alike two signatures are: near 0 for sources far apart, and 1 for the same direction in every bin.
    ///
    /// It is the cosine between the parts that have a direction, R − I/M for R of trace 1, so it does not
    /// depend on how diffuse either is.
    pub fn likeness(&self, simd: S, other: &Self) -> f32 {
        let Some(channels) = shared(&self.channels, &[other]) else { return 0.0 };
        let mut sums = [0.0; 3];
        for tile in (DIRECTIONLESS * self.covariances.len() as f32) as usize..self.covariances.len() {
            let [a, b] =
                [self, other].map(|signature| hermitian::pack(&unit_trace(simd, signature.part(tile, &channels))));
            let [a_frames, b_frames] = [self, other].map(|signature| signature.covariances[tile].trace());
            let sure = a_frames / (a_frames + HALF_SURE_FRAMES) * b_frames / (b_frames + HALF_SURE_FRAMES);
            for (sum, (a, b)) in sums.iter_mut().zip([(&a, &b), (&a, &a), (&b, &b)]) {
                let inner =
                    a.iter().zip(b).fold(splat(simd, -1.0 / channels.len() as f32), |sum, (&a, &b)| sum + a * b);
                *sum += (inner * sure).reduce_sum();
            }
        }
        sums[0] / (sums[1] * sums[2]).max(1e-20).sqrt()
    }

    /// A tile's covariance over some of the channels.
    fn part(&self, tile: usize, channels: &[usize]) -> Matrix<Complex<S>> {
        let rows = positions(&self.channels, channels);
        Matrix::from_fn(rows.len(), rows.len(), |a, b| self.covariances[tile][rows[a]][rows[b]])
    }
}

impl<S: Simd> CountingSpectra<'_, S> {
    /// A source's signature and its power at each channel, from its share of each point, tile by tile, and of each whole frame.
    pub fn signature(&self, shares: &[&[Real<S>]], prominence: &[f32]) -> (Signature<S>, Vec<f64>) {
        let tiles = self
            .x
            .par_iter()
            .zip(shares)
            .map(|(x, shares)| held(self.simd, &x.rows_within(0..self.frames), shares, prominence));
        let (covariances, levels): (Vec<_>, Vec<_>) = tiles.unzip();
        let powers = estimate::powers::<S>(levels.iter()).into_iter().collect();
        (Signature { channels: self.channels.to_vec(), covariances }, powers)
    }

    /// Sorts every point among the signatures and the block's own background, by likelihood.
    pub fn votes(&self, signatures: &[&Signature<S>]) -> Option<Votes> {
        let simd = self.simd;
        let channels = shared(self.channels, signatures)?;
        let classes = signatures.len() + 1;
        let tiles = (0..self.x.len()).into_par_iter().map(|tile| {
            let x: Vec<_> =
                positions(self.channels, &channels).into_iter().map(|row| &self.x[tile][row][..self.frames]).collect();
            let whitener = Subspace::of(simd, &x).whitener();
            let mut mixture =
                Mixture::new(simd, matmul(simd, &whitener, &x), Matrix::filled(classes, self.frames, splat(simd, 1.0)));
            let mut shapes = mixture.shapes(simd);
            for (shape, signature) in shapes.iter_mut().zip(signatures) {
                let part = product(simd, &whitener, &signature.part(tile, &channels));
                *shape = unit_trace(simd, cross_sums(simd, &part.rows(), &whitener.rows()));
                // One frame's worth of every direction, so that a bin with little behind it says little.
                let frames = signature.covariances[tile].trace();
                (0..channels.len()).for_each(|k| shape[k][k].re += (frames + 1e-3).recip() / channels.len() as f32);
            }
            mixture.classify(simd, shapes, None);
            tally_votes(simd, &x, &mixture.posteriors)
        });
        let mut sums = Matrix::filled(2 * classes, self.frames, 0.0);
        for tile in tiles.collect::<Vec<_>>() {
            sums.values_mut().iter_mut().zip(tile.values()).for_each(|(sum, part)| *sum += part);
        }
        // A frame with few loud bins proves little.
        let doubt = DOUBT * (self.x.len() * width::<S>()) as f32;
        let cast = |frame: usize| (0..classes).map(|class| sums[class][frame]).sum::<f32>() + doubt;
        Some(Votes {
            shares: Matrix::from_fn(signatures.len(), self.frames, |class, frame| sums[class][frame] / cast(frame)),
            powers: Matrix::from_fn(signatures.len(), self.frames, |class, frame| sums[classes + class][frame].powi(2)),
        })
    }
}

/// What the points of a block say of each signature, as (signatures, frames).
pub struct Votes {
    /// Its share of the loud bins.
    pub shares: Matrix<f32>,
    /// Its power, with every bin counting alike.
    pub powers: Matrix<f32>,
}

/// Summed over a tile's bins: each class's posterior times the point's loudness, and then times its amplitude.
#[simd]
fn tally_votes<S: Simd>(simd: S, x: &[&[Complex<S>]], posteriors: &Matrix<Real<S>>) -> Matrix<f32> {
    let mut sums = Matrix::filled(2 * posteriors.height(), posteriors.columns(), 0.0);
    for (t, weight) in inverse_power(simd, x, 1e-9).into_iter().enumerate() {
        let loudness = weight.mul_add(HALF_LOUD, 1.0).recip();
        let amplitude = weight.sqrt().recip();
        for (class, posterior) in posteriors.iter().enumerate() {
            sums[class][t] = (posterior[t] * loudness).reduce_sum();
            sums[posteriors.height() + class][t] = (posterior[t] * amplitude).reduce_sum();
        }
    }
    sums
}

/// Those of `channels` that all the signatures cover, if they are enough to tell a direction.
fn shared<S: Simd>(channels: &[usize], signatures: &[&Signature<S>]) -> Option<Vec<usize>> {
    let everywhere = |channel: &usize| signatures.iter().all(|signature| signature.channels.contains(channel));
    Some(channels.iter().copied().filter(everywhere).collect::<Vec<_>>()).filter(|shared| shared.len() > 1)
}

fn positions(all: &[usize], some: &[usize]) -> Vec<usize> {
    some.iter().map(|channel| all.partition_point(|other| other < channel)).collect()
}

/// One tile of a signature, and the power that the same points bring to each channel, as (1, channels).
#[simd]
fn held<S: Simd>(
    simd: S,
    x: &[&[Complex<S>]],
    shares: &[Real<S>],
    prominence: &[f32],
) -> (Matrix<Complex<S>>, Matrix<Real<S>>) {
    let mut plain = shares[..prominence.len()].to_vec();
    let mut unit = total_power(simd, x, 1e-20);
    let half_loud = crate::lanes::mean(simd, &unit) * HALF_LOUD;
    for ((share, power), &prominence) in plain.iter_mut().zip(&mut unit).zip(prominence) {
        let square = (*share * *share).max(1e-6);
        *share = square * square * prominence.max(1e-6);
        *power = *share / (*power + half_loud) * shares.len() as f32;
    }
    let mut covariances = weighted_covariances(simd, x, &[&unit, &plain]);
    let levels = Matrix::from_fn(1, x.len(), |_, channel| covariances[1][channel][channel].re);
    (covariances.swap_remove(0), levels)
}

#[simd]
fn unit_trace<S: Simd>(_: S, mut matrix: Matrix<Complex<S>>) -> Matrix<Complex<S>> {
    let unit = (matrix.trace() + 1e-30).recip();
    for entry in matrix.values_mut() {
        *entry = entry.scale(unit);
    }
    matrix
}
