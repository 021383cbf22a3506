//! The faint band above the one that is separated. In each short frame it is shared out as the octave below it was.

use ndarray::Array2;
use rayon::prelude::*;

use super::framing::Framing;
use super::noise::quiet_level;
use super::power::{band_powers, smoothed_power};
use crate::lanes::mean;
use crate::lanes::prelude::*;
use crate::stft::Stft;

/// A bin whose quiet level is this share of its mean holds only hiss, which goes to no track.
const HISS: f32 = 0.4;

/// One microphone, split at a frequency.
pub struct Treble<S: Simd> {
    simd: S,
    /// The same frames at the rate of the separation, and at the microphone's.
    narrow: Stft<S>,
    wide: Stft<S>,
    heard: Vec<Tile<S>>,
    /// The tiles that are separated.
    below: usize,
}

impl<S: Simd> Treble<S> {
    /// The microphone is (1, samples).
    pub fn above(hertz: f32, framing: Framing<S>, microphone: &Array2<f32>) -> Self {
        let narrow = framing.narrowed(hertz).tracking();
        let wide = narrow.widened(framing.rate, framing.length);
        Self { simd: framing.simd, heard: wide.analyse(microphone), below: narrow.tiles_below(hertz), narrow, wide }
    }

    /// The microphone without its treble, [`Framing::narrowed`].
    pub fn rest(&self) -> Array2<f32> {
        self.narrow.synthesise(&self.heard[..self.below])
    }

    /// Sources that were separated from the [`Self::rest`], with their treble and at the microphone's rate.
    pub fn added_to(&self, sources: &Array2<f32>) -> Array2<f32> {
        let mut spectra = self.narrow.analyse_lowest(sources, self.below);
        let octave = self.below / 2..self.below;
        let shares = shares(self.simd, &spectra[octave.clone()], &self.heard[octave]);
        spectra.par_extend(self.heard[self.below..].par_iter().map(|heard| shared_out(self.simd, &heard[0], &shares)));
        self.wide.synthesise(&spectra)
    }
}

/// (sources, frames): each source's least-squares share of the microphone, Re Σ y x* / Σ |x|², within 0 and 1.
#[simd]
fn shares<S: Simd>(simd: S, sources: &[Tile<S>], heard: &[Tile<S>]) -> Matrix<f32> {
    let mut sums = Matrix::filled(sources[0].height(), sources[0].columns(), splat(simd, 0.0));
    for (sources, heard) in sources.iter().zip(heard) {
        for (sums, source) in sums.iter_mut().zip(sources.iter()) {
            for ((sum, y), &x) in sums.iter_mut().zip(source).zip(&heard[0]) {
                *sum += y.mul_conj(x).re;
            }
        }
    }
    let totals = band_powers(simd, heard);
    Matrix::from_fn(sums.height(), sums.columns(), |source, t| {
        (sums[source][t].reduce_sum() / (totals[0][t] + 1e-20)).clamp(0.0, 1.0)
    })
}

#[simd]
fn shared_out<S: Simd>(simd: S, heard: &[Complex<S>], shares: &Matrix<f32>) -> Tile<S> {
    let powers = smoothed_power(simd, heard);
    let steadiness = quiet_level(simd, &powers) / (mean(simd, &powers) * HISS);
    let gain = (splat(simd, 1.0) - steadiness * steadiness).max(0.0);
    let mut sources = Tile::from_rows(&vec![heard; shares.height()]);
    for (source, shares) in sources.iter_mut().zip(shares.iter()) {
        for (value, &share) in source.iter_mut().zip(shares) {
            *value = value.scale(gain * share);
        }
    }
    sources
}
