//! What the rough separation tells the fine one: each source's power at each point, and when it is present.

use std::ops::Range;

use rayon::prelude::*;

use super::estimate::Estimate;
use super::power::into_shares;
use crate::lanes::prelude::*;
use crate::stft::Stft;

/// Bins above the guide's highest repeat this many of its highest.
const REPEATED_BINS: usize = 64;
/// The confidence in a guide by which two sound all the time, which falls with more, and what is added if someone is always silent.
const LEAST_CONFIDENCE: f32 = 0.12;
const TURNS_CONFIDENCE: f32 = 3.0;

pub struct Guide<S: Simd> {
    simd: S,
    stft: Stft<S>,
    /// For each tile, (sources, frames).
    powers: Vec<Matrix<Real<S>>>,
    /// (sources, frames): near 1 around the times when the source is heard, and near 0 far from them.
    presence: Matrix<f32>,
    /// For the lowest bins, how far each source owns them.
    owners: Vec<Vec<f32>>,
    /// For each tile, how far each source reaches into it.
    reaches: Vec<Vec<f32>>,
}

/// A guide in the frames of another transform.
pub struct Resampled<S: Simd> {
    simd: S,
    /// For each of the guide's own tiles, (sources, frames).
    powers: Vec<Matrix<Real<S>>>,
    /// The guide's bins for each of the other transform's.
    ratio: f32,
    presence: Matrix<f32>,
    owners: Vec<Vec<f32>>,
    reaches: Vec<Vec<f32>>,
}

impl<S: Simd> Guide<S> {
    pub fn new(
        simd: S,
        stft: Stft<S>,
        powers: Vec<Matrix<Real<S>>>,
        presence: Matrix<f32>,
        owners: Vec<Vec<f32>>,
        reaches: Vec<Vec<f32>>,
    ) -> Self {
        Self { simd, stft, powers, presence, owners, reaches }
    }

    pub fn resampled(&self, stft: &Stft<S>) -> Resampled<S> {
        let overlaps: Vec<_> = (0..stft.frames()).map(|frame| self.overlap(stft, frame)).collect();
        let presence = Matrix::from_fn(self.presence.height(), overlaps.len(), |source, frame| {
            let (frames, weights) = &overlaps[frame];
            self.presence[source][frames.clone()].iter().zip(weights).map(|(presence, weight)| presence * weight).sum()
        });
        Resampled {
            simd: self.simd,
            powers: self.powers.par_iter().map(|powers| pooled(self.simd, powers, &overlaps)).collect(),
            ratio: stft.bin_hertz() / self.stft.bin_hertz(),
            presence,
            owners: self.owners.clone(),
            reaches: self.reaches.clone(),
        }
    }

    /// The guide's frames that lie in a frame of `stft`, and their weights: its squared window, adding up to 1.
    fn overlap(&self, stft: &Stft<S>, frame: usize) -> (Range<usize>, Vec<f32>) {
        let hop = self.stft.centre(1) - self.stft.centre(0);
        let middle = ((stft.centre(frame) - self.stft.centre(0)) / hop).clamp(0.0, (self.stft.frames() - 1) as f32);
        let reach = (stft.size() as f32 / 2.0 / hop).max(1.5);
        let frames = (middle - reach).ceil().max(0.0) as usize..((middle + reach) as usize + 1).min(self.stft.frames());
        let window = |t: usize| ((t as f32 - middle) / reach * std::f32::consts::FRAC_PI_2).cos().powi(4);
        let total: f32 = frames.clone().map(window).sum();
        (frames.clone(), frames.map(|t| window(t) / total).collect())
    }
}

#[simd]
fn pooled<S: Simd>(simd: S, powers: &Matrix<Real<S>>, overlaps: &[(Range<usize>, Vec<f32>)]) -> Matrix<Real<S>> {
    let mut pooled = Matrix::filled(powers.height(), overlaps.len(), splat(simd, 1e-20));
    for (pooled, powers) in pooled.iter_mut().zip(powers.iter()) {
        for (sum, (frames, weights)) in pooled.iter_mut().zip(overlaps) {
            for (power, &weight) in powers[frames.clone()].iter().zip(weights) {
                *sum = power.mul_add(weight, *sum);
            }
        }
    }
    pooled
}

impl<S: Simd> Resampled<S> {
    /// The sources' powers in a tile, as (sources, frames).
    pub fn powers(&self, tile: usize) -> Matrix<Real<S>> {
        let bins = self.powers.len() * width::<S>();
        let repeated = REPEATED_BINS.min(bins);
        let mut powers = Matrix::filled(self.presence.height(), self.presence.columns(), splat(self.simd, 0.0));
        let own_bin = |lane: usize| match self.own_bin(tile * width::<S>() + lane) {
            bin if bin < bins => bin,
            bin => bins - repeated + bin % repeated,
        };
        // The guide's bins are the wider, so that a few of them fill all the lanes.
        for lane in (0..width::<S>()).filter(|&lane| lane == 0 || own_bin(lane) != own_bin(lane - 1)) {
            let from = self.powers[own_bin(lane) / width::<S>()].values();
            spread(self.simd, from, own_bin(lane) % width::<S>(), lane, powers.values_mut());
        }
        powers
    }

    fn own_bin(&self, bin: usize) -> usize {
        ((bin as f32 + 0.5) * self.ratio) as usize
    }

    /// How far each source owns a bin, if it is one of the lowest: above zero for more than an even share.
    pub fn owners(&self, bin: usize) -> &[f32] {
        self.owners.get(self.own_bin(bin)).map_or(&[], Vec::as_slice)
    }

    /// How far each source reaches into a tile, from 0 to 1.
    pub fn reaches(&self, tile: usize) -> &[f32] {
        &self.reaches[(self.own_bin(tile * width::<S>()) / width::<S>()).min(self.reaches.len() - 1)]
    }

    /// The sources' shares of each point of a tile.
    pub fn shares(&self, tile: usize) -> Matrix<Real<S>> {
        let mut shares = self.powers(tile);
        into_shares(self.simd, &mut shares);
        shares
    }

    /// Turns each source down while it is absent. What its estimate holds then is the others' echo, which goes
    /// back to them when the room is put back.
    pub fn weigh(&self, estimates: &mut [Estimate<S>]) {
        let gains = estimates.par_iter_mut().filter_map(|estimate| estimate.gains.as_mut());
        gains.for_each(|gains| scale(self.simd, gains, &self.presence));
    }

    /// How much the guide counts beside what the fine separation finds by itself. It is reliable
    /// where the sources take turns, and rough where all sound at once.
    pub fn confidence(&self) -> f32 {
        let absent = |frame: usize| self.presence.iter().map(|row| 1.0 - row[frame]).fold(0.0, f32::max);
        let share = (0..self.presence.columns()).map(absent).sum::<f32>() / self.presence.columns() as f32;
        LEAST_CONFIDENCE / ((self.presence.height() - 1).max(1) as f32) + TURNS_CONFIDENCE * share.powi(3)
    }

    pub fn presence(&self) -> &Matrix<f32> {
        &self.presence
    }
}

/// Copies one `lane` of each value into the lanes from `first` on.
#[simd]
fn spread<S: Simd>(simd: S, from: &[Real<S>], lane: usize, first: usize, to: &mut [Real<S>]) {
    let is_filled = Real::<S>::from_fn(simd, |lane| lane as f32).simd_ge(first as f32);
    for (to, from) in to.iter_mut().zip(from) {
        *to = is_filled.select(splat(simd, from.as_slice()[lane]), *to);
    }
}

#[simd]
pub fn scale<S: Simd>(_: S, gains: &mut Matrix<Real<S>>, factors: &Matrix<f32>) {
    for (gain, &factor) in gains.values_mut().iter_mut().zip(factors.values()) {
        *gain *= factor;
    }
}
