//! Dereverberation by weighted prediction error (WPE; Nakatani, Yoshioka, Kinoshita, Miyoshi and Juang, 2010).
//!
//! Late reverberation is what the recent past of all the microphones predicts of the present:
//! d(t) = x(t) − Σₗ Gₗ x(t − l). The filters minimise Σₜ |d(t)|² / λ(t), where λ is d's own power
//! from the pass before, so that they are learnt from the pauses, where the room is heard alone.

use ndarray::Array2;
use rayon::prelude::*;

use super::framing::Framing;
use super::ica::restricted_pca::Subspace;
use super::power::inverse_power;
use crate::lanes::prelude::*;
use crate::lanes::{Lagged, matmul, subtract_from};

/// The nearest lag, in hops of 16 ms. The sooner the prediction starts, the more of the room goes;
/// at one hop the frames overlap so far that the sources go too.
const DELAY: usize = 2;
/// The most lags, and the most unknowns in a filter: the cost grows as the square of the unknowns.
const TAPS: f32 = 25.0;
const UNKNOWNS: f32 = 72.0;
/// A filter with fewer frames than this for each unknown starts to predict the sources themselves.
const FRAMES_PER_UNKNOWN: f32 = 8.0;
/// Above this frequency rooms grow drier and sources weaker, and the filters shrink by this power of it.
const KNEE_HERTZ: f32 = 700.0;
const KNEE_SLOPE: f32 = 0.8;
/// Below this frequency a first pass, with this share of the taps, finds better weights than the microphones' power.
const REWEIGHTED_HERTZ: f32 = 1500.0;
const FIRST_PASS: f32 = 0.4;
/// The floor of λ, as a share of its mean.
const FLOOR: f32 = 1e-2;
const LOADING: f32 = 1e-4;
/// The past is taken from this many principal directions at most: further lags are worth more.
const DIRECTIONS: usize = 8;

/// The channels without their late reverberation. They are silent above `hertz`, and [`Framing::narrowed`] to it.
pub fn dereverberate<S: Simd>(framing: Framing<S>, mix: &Array2<f32>, hertz: f32) -> Array2<f32> {
    let stft = framing.narrowed(hertz).short();
    let mut spectra = stft.widened(framing.rate, framing.length).analyse_lowest(mix, stft.tiles_below(hertz));
    spectra.par_iter_mut().enumerate().with_max_len(1).for_each(|(tile, x)| {
        *x = dereverberate_tile(framing.simd, x, stft.uncut_frames(), stft.tile_hertz(tile));
    });
    stft.synthesise(&spectra)
}

/// Learns from the first `frames` frames.
fn dereverberate_tile<S: Simd>(simd: S, x: &Tile<S>, frames: usize, hertz: f32) -> Tile<S> {
    let directions = x.height().min(DIRECTIONS);
    let unknowns = UNKNOWNS.min(TAPS * directions as f32) * (KNEE_HERTZ / hertz).min(1.0).powf(KNEE_SLOPE);
    let taps = (unknowns.min(frames as f32 / FRAMES_PER_UNKNOWN) / directions as f32).round().max(1.0) as usize;
    // Close microphones are nearly alike at low frequencies; whitened, they suit f32 and an even ridge.
    let white = matmul(simd, &Subspace::of(simd, &x.rows()).whitener().pick(0..directions), &x.rows());
    let pass = |dry: &Tile<S>, taps: usize| {
        let past = Lagged::new(simd, &white.rows(), DELAY..DELAY + taps);
        let filters = past.fit(&x.rows(), &inverse_power(simd, &dry.rows_within(0..frames), FLOOR), LOADING);
        subtract_from(simd, &x.rows(), past.predict(&filters))
    };
    if hertz < REWEIGHTED_HERTZ {
        pass(&pass(x, (taps as f32 * FIRST_PASS).ceil() as usize), taps)
    } else {
        pass(x, taps)
    }
}
