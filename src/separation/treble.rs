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
    /// Its treble is without hiss.
    heard: Vec<Tile<S>>,
    /// The tiles that are separated.
    below: usize,
}

impl<S: Simd> Treble<S> {
    /// The microphone is (1, samples).
    pub fn above(hertz: f32, framing: Framing<S>, microphone: &Array2<f32>) -> Self {
        let narrow = framing.narrowed(hertz).tracking();
        let wide = narrow.widened(framing.rate, framing.length);
        let (simd, mut heard, below) = (framing.simd, wide.analyse(microphone), narrow.tiles_below(hertz));
        heard[below..].par_iter_mut().for_each(|tile| take_out_hiss(simd, &mut tile[0]));
        Self { simd, narrow, wide, heard, below }
    }

    /// The microphone without its treble, [`Framing::narrowed`].
    pub fn rest(&self) -> Array2<f32> {
        self.narrow.synthesise(&self.heard[..self.below])
    }

    /// Sources that were separated from the [`Self::rest`], with their treble and at the microphone's rate.
    pub fn added_to(&self, sources: &Array2<f32>) -> Array2<f32> {
        let spectra = self.narrow.analyse_lowest(sources, self.below);
        let octave = self.below / 2..self.below;
        let shares = shares(self.simd, &spectra[octave.clone()], &self.heard[octave]);
        self.wide.synthesise_sharing(&spectra, &self.heard[self.below..], &shares)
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
fn take_out_hiss<S: Simd>(simd: S, heard: &mut [Complex<S>]) {
    let powers = smoothed_power(simd, heard);
    let steadiness = quiet_level(simd, &powers) / (mean(simd, &powers) * HISS);
    let gain = (splat(simd, 1.0) - steadiness * steadiness).max(0.0);
    for value in heard {
        *value = value.scale(gain);
    }
}
