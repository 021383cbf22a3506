//! Dereverberation by weighted prediction error (WPE; Nakatani, Yoshioka, Kinoshita, Miyoshi and Juang, 2010).
//!
//! Late reverberation is what the recent past of all the microphones predicts of the present:
//! d(t) = x(t) − Σₗ Gₗ x(t − l). The filters minimise Σₜ |d(t)|² / λ(t), where λ is d's own power
//! from the pass before, so that they are learnt from the pauses, where the room is heard alone.

use std::ops::Range;

use ndarray::Array2;
use rayon::prelude::*;

use super::framing::Framing;
use super::ica::restricted_pca::Subspace;
use super::power::inverse_power;
use crate::lanes::prelude::*;
use crate::lanes::{Lagged, matmul, product, subtract_from};
use crate::stft::Stft;

/// The nearest lag, in hops of 16 ms. The sooner the prediction starts, the more of the room goes;
/// at one hop the frames overlap so far that the sources go too.
const DELAY: usize = 2;
/// The most lags, and the most unknowns in a filter: the cost grows as the square of the unknowns.
const TAPS: f32 = 25.0;
const UNKNOWNS: f32 = 50.0;
/// A filter with fewer frames than this for each unknown starts to predict the sources themselves.
const FRAMES_PER_UNKNOWN: usize = 16;
/// Once a filter has those frames, and so many points over all its directions, more teach it little. They are taken in runs.
const ENOUGH_POINTS: usize = 3000;
const RUN_FRAMES: usize = 64;
/// Above this frequency rooms grow drier and sources weaker, and the filters shrink by this power of it.
const KNEE_HERTZ: f32 = 700.0;
const KNEE_SLOPE: f32 = 0.8;
/// Below this frequency a first pass, with this share of the taps, finds better weights than the microphones' power.
const REWEIGHTED_HERTZ: f32 = 1500.0;
const FIRST_PASS: f32 = 0.4;
/// The floor of λ, as a share of its mean.
const FLOOR: f32 = 1e-2;
const LOADING: f32 = 1e-4;
/// The ridge for each frame. It holds the filter small in a direction that sounds only between the runs.
const PRIOR: f32 = 1e-3;
/// The past is taken from this many principal directions at most: further lags are worth more.
const DIRECTIONS: usize = 8;

/// The late reverberation in (channels, samples).
pub fn late<S: Simd>(framing: Framing<S>, mix: &Array2<f32>) -> Array2<f32> {
    let stft = framing.short();
    let mut spectra = stft.analyse(mix);
    spectra.par_iter_mut().enumerate().with_max_len(1).for_each(|(tile, x)| {
        *x = late_in_tile(framing.simd, x, stft.uncut_frames(), stft.tile_hertz(tile));
    });
    stft.synthesise(&spectra)
}

/// Takes the late reverberation out of the tiles x of any `stft`, up to `hertz` at least. It is found at as low a rate as will do.
pub fn dereverberate<S: Simd>(simd: S, stft: &Stft<S>, x: &mut [Tile<S>], hertz: f32) {
    let low = stft.narrowed(hertz);
    let tiles = low.tiles().min(x.len());
    let late = low.analyse_lowest(&late(Framing::of(simd, &low), &low.synthesise(&x[..tiles])), tiles);
    x.par_iter_mut().zip(late).for_each(|(x, late)| *x = subtract_from(simd, &x.rows(), late));
}

/// Learns from the first `frames` frames.
fn late_in_tile<S: Simd>(simd: S, x: &Tile<S>, frames: usize, hertz: f32) -> Tile<S> {
    let directions = x.height().min(DIRECTIONS);
    let unknowns = UNKNOWNS.min(TAPS * directions as f32) * (KNEE_HERTZ / hertz).min(1.0).powf(KNEE_SLOPE);
    let taps = (unknowns.min((frames / FRAMES_PER_UNKNOWN) as f32) / directions as f32).round().max(1.0) as usize;
    let enough = (FRAMES_PER_UNKNOWN * taps * directions).max(ENOUGH_POINTS / directions);
    let runs = runs(frames, enough, DELAY + taps - 1);
    let sample = x.join(runs.iter().map(|(run, _)| run.clone()));
    // Close microphones are nearly alike at low frequencies; whitened, they suit f32 and an even ridge.
    let whitener = Subspace::of(simd, &x.rows()).whitener().pick(0..directions);
    let white = matmul(simd, &whitener, &sample.rows());
    let fit = |dry: &Tile<S>, taps: usize| {
        let mut weights = inverse_power(simd, &dry.rows(), FLOOR);
        let mut rest = &mut weights[..];
        for (run, history) in &runs {
            rest.split_off_mut(..run.len()).unwrap_or_default()[..*history].fill(splat(simd, 0.0));
        }
        let past = Lagged::new(simd, &white.rows(), DELAY..DELAY + taps);
        (past.fit_with_prior(&sample.rows(), &weights, LOADING, PRIOR * weights.len() as f32), past)
    };
    let (filters, _) = if hertz < REWEIGHTED_HERTZ {
        let (filters, past) = fit(&sample, (taps as f32 * FIRST_PASS).ceil() as usize);
        fit(&subtract_from(simd, &sample.rows(), past.predict(&filters)), taps)
    } else {
        fit(&sample, taps)
    };
    // The filters on the channels themselves: each tap times the whitener.
    let by_tap = product(simd, &filters.reshaped(directions), &whitener).reshaped(taps * x.height());
    Lagged::new(simd, &x.rows(), DELAY..DELAY + taps).predict(&by_tap)
}

/// About `enough` of the first `frames`, in runs that are evenly spread. Each run begins with some frames that are only
/// the `history` of the rest.
fn runs(frames: usize, enough: usize, history: usize) -> Vec<(Range<usize>, usize)> {
    let count = enough.div_ceil(RUN_FRAMES);
    let step = frames / count;
    if step <= RUN_FRAMES + history {
        return vec![(0..frames, 0)];
    }
    (1..=count).map(|run| (run * step - RUN_FRAMES - history..run * step, history)).collect()
}
