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
use crate::lanes::{Lagged, matmul, mean, product, subtract_from};
use crate::statistics::argmax;
use crate::stft::Stft;

/// Higher up, a room dies away within the long window of a separation, and taking it out first gains little. More microphones
/// cancel more of it by themselves, so the band's top times their number is at most the second figure.
const DRY_HERTZ: f32 = 4000.0;
const DRY_HERTZ_IN_ALL: f32 = 14_000.0;
/// The nearest lag, in hops of 16 ms. The sooner the prediction starts, the more of the room goes;
/// at one hop the frames overlap so far that the sources go too.
const DELAY: usize = 2;
/// The most lags of a filter.
const TAPS: usize = 25;
/// The frames that are learnt from in one run, where not all are.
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
/// The past is taken from this many principal directions at most: further lags are worth more.
const DIRECTIONS: usize = 8;

/// How large the filters are, and how much they learn from.
#[derive(Clone, Copy)]
pub struct Effort {
    /// The most in a filter. The cost grows as their square.
    unknowns: usize,
    /// A filter with too few frames for each unknown starts to predict the sources themselves.
    frames_per_unknown: usize,
    /// Once it has those frames, and so many points over all its directions, the other frames are passed over.
    points: usize,
}

impl Effort {
    /// For dry sound that is heard.
    pub const THOROUGH: Self = Self { unknowns: 72, frames_per_unknown: 8, points: usize::MAX };
    /// For dry sound that is only separated. It costs a conversation's tracks about 0.2 dB.
    pub const QUICK: Self = Self { unknowns: 50, frames_per_unknown: 16, points: 2000 };
}

/// The top of the band that is worth dereverberating before so many channels are separated.
pub fn dry_hertz(channels: usize) -> f32 {
    DRY_HERTZ.min(DRY_HERTZ_IN_ALL / channels as f32)
}

/// The late reverberation in (channels, samples).
pub fn late<S: Simd>(framing: Framing<S>, mix: &Array2<f32>, effort: Effort) -> Array2<f32> {
    late_below(framing, mix, f32::INFINITY, effort)
}

fn late_below<S: Simd>(framing: Framing<S>, mix: &Array2<f32>, hertz: f32, effort: Effort) -> Array2<f32> {
    let stft = framing.short();
    let mut spectra = stft.analyse_lowest(mix, stft.tiles_below(hertz));
    spectra.par_iter_mut().enumerate().with_max_len(1).for_each(|(tile, x)| {
        *x = late_in_tile(framing.simd, x, stft.uncut_frames(), stft.tile_hertz(tile), effort);
    });
    stft.synthesise(&spectra)
}

/// Takes the late reverberation out of the tiles x of any `stft`, below `hertz`. It is found at as low a rate as will do.
pub fn dereverberate<S: Simd>(simd: S, stft: &Stft<S>, x: &mut [Tile<S>], hertz: f32, effort: Effort) {
    let low = stft.narrowed(hertz);
    let tiles = low.tiles_below(hertz).min(x.len());
    let late = late_below(Framing::of(simd, &low), &low.synthesise(&x[..tiles]), hertz, effort);
    x.par_iter_mut()
        .zip(low.analyse_lowest(&late, tiles))
        .for_each(|(x, late)| *x = subtract_from(simd, &x.rows(), late));
}

/// Learns from the first `frames` frames.
fn late_in_tile<S: Simd>(simd: S, x: &Tile<S>, frames: usize, hertz: f32, effort: Effort) -> Tile<S> {
    let directions = x.height().min(DIRECTIONS);
    let unknowns = effort.unknowns.min(TAPS * directions) as f32 * (KNEE_HERTZ / hertz).min(1.0).powf(KNEE_SLOPE);
    let taps =
        (unknowns.min((frames / effort.frames_per_unknown) as f32) / directions as f32).round().max(1.0) as usize;
    let enough = (effort.frames_per_unknown * taps * directions).max(effort.points / directions);
    let runs = runs(simd, &x.rows_within(0..frames), enough, DELAY + taps - 1);
    let sample = x.join(runs.iter().map(|(run, _)| run.clone()));
    // Close microphones are nearly alike at low frequencies; whitened, they suit f32 and an even ridge.
    let whitener = Subspace::of(simd, &sample.rows()).whitener().pick(0..directions);
    let white = matmul(simd, &whitener, &sample.rows());
    let fit = |dry: &Tile<S>, taps: usize| {
        let mut weights = inverse_power(simd, &dry.rows(), FLOOR);
        let mut rest = &mut weights[..];
        for (run, history) in &runs {
            rest.split_off_mut(..run.len()).unwrap_or_default()[..*history].fill(splat(simd, 0.0));
        }
        let past = Lagged::new(simd, &white.rows(), DELAY..DELAY + taps);
        (past.fit(&sample.rows(), &weights, LOADING), past)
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

/// About `enough` frames of x, as one run from each of its equal parts; and how many frames of each run are only the `history`
/// of the rest. A run begins where its part is loudest, with each channel at unit power. A filter that had not met a channel's
/// only word would have learnt from its hiss, and would blow the word up.
fn runs<S: Simd>(simd: S, x: &[&[Complex<S>]], enough: usize, history: usize) -> Vec<(Range<usize>, usize)> {
    const CELL: usize = RUN_FRAMES / 2;
    let (frames, count) = (x[0].len(), enough.div_ceil(RUN_FRAMES));
    if frames / count <= RUN_FRAMES + history {
        return vec![(0..frames, 0)];
    }
    let loudness = loudness(simd, x, CELL);
    let run = |part: usize| {
        let cells = part * loudness.len() / count..(part + 1) * loudness.len() / count;
        let start = CELL * (cells.start + argmax(loudness[cells].iter().copied()));
        (start.saturating_sub(history)..frames.min(start + RUN_FRAMES), history.min(start))
    };
    (0..count).map(run).collect()
}

/// For each `cell` of frames, the sum of its shares of each channel's and bin's power.
#[simd]
fn loudness<S: Simd>(simd: S, x: &[&[Complex<S>]], cell: usize) -> Vec<f64> {
    let mut loudness = vec![0.0; x[0].len().div_ceil(cell)];
    let mut sums = vec![splat(simd, 0.0); loudness.len()];
    for row in x {
        for (sum, frames) in sums.iter_mut().zip(row.chunks(cell)) {
            *sum = splat(simd, 1e-20);
            for value in frames {
                *sum += value.power();
            }
        }
        let unit = mean(simd, &sums).recip();
        for (loudness, &sum) in loudness.iter_mut().zip(&sums) {
            *loudness += f64::from((sum * unit).reduce_sum());
        }
    }
    loudness
}
