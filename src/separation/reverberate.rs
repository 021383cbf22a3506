//! Puts the room back: from dry sources to each source as a microphone heard it.
//!
//! The microphone is regressed on the recent past of all the dry sources, and each source gets its
//! own terms. What is left is shared out by a Wiener filter, whose model of that rest's power has a
//! part for each source and a steady part. The steady part is noise, and goes to no track.

use std::ops::Range;

use ndarray::Array2;
use rayon::prelude::*;

use super::estimate::Estimate;
use super::framing::Framing;
use super::itakura_saito;
use super::power::{inverse_power, lingering};
use super::wpe;
use crate::lanes::prelude::*;
use crate::lanes::{Lagged, matmul, powers, subtract_from};
use crate::stft::Stft;

/// How far into the past the regression looks.
const REACH_SECONDS: f32 = 0.35;
/// The most unknowns in the regression, whose cost grows as their square, and the frames that each needs.
const UNKNOWNS: usize = 48;
const FRAMES_PER_UNKNOWN: usize = 6;
/// The most power that a source may have, against the microphone's around that moment.
const LOUDEST: f32 = 10.0;
/// A tone that keeps its phase for this long, all through a block, is hum or a whine.
const TONE_SECONDS: f32 = 1.9;
/// The floor under the microphone's power in the weights, as a share of its mean.
const FLOOR: f32 = 0.03;
const LOADING: f32 = 1e-2;
/// The time constant of the reverberation that the regression misses.
const LINGER_SECONDS: f32 = 0.125;
const SHARING_STEPS: usize = 3;
/// The lags of 16 ms that count as the source itself, with its early reflections, and all the lags fitted.
const EARLY_TAPS: usize = 3;
const ALL_TAPS: usize = 10;

/// A microphone at which sources are wanted.
pub struct Target<'a> {
    /// (1, samples)
    pub signal: &'a Array2<f32>,
    /// The samples during which it was recording.
    pub present: Range<usize>,
    /// Which of the separated channels it is, if any.
    pub channel: Option<usize>,
}

/// Which sources are wanted: each in a row of its own, or their sum in one.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    Each(&'a [usize]),
    Sum(&'a [usize]),
}

impl<'a> Wanted<'a> {
    pub fn sources(self) -> &'a [usize] {
        let (Self::Each(sources) | Self::Sum(sources)) = self;
        sources
    }

    /// From a row for every source.
    pub fn of<S: Simd>(self, simd: S, all: Tile<S>) -> Tile<S> {
        match self {
            Self::Each(sources) if sources.iter().copied().eq(0..all.height()) => all,
            Self::Each(sources) => all.pick(sources.iter().copied()),
            Self::Sum(sources) => sum(simd, &sources.iter().map(|&source| &all[source]).collect::<Vec<_>>()),
        }
    }
}

/// Of some rows, as one row.
fn sum<S: Simd>(simd: S, rows: &[&[Complex<S>]]) -> Tile<S> {
    matmul(simd, &Matrix::filled(1, rows.len(), Complex::real(simd, splat(simd, 1.0))), rows)
}

/// The `wanted` sources, (rows, samples), as the microphone heard them, or would have while it was missing.
/// Source n is taken from its estimate at channel `references(n)`.
pub fn reverberate<S: Simd>(
    simd: S,
    stft: &Stft<S>,
    estimates: &[Estimate<S>],
    references: &[usize],
    target: &Target,
    wanted: Wanted,
) -> Array2<f32> {
    let present = stft.frames_within(target.present.clone());
    // The frames that reach past the recording's end are not learnt from, but what they hold is shared out.
    let shared = present.start..if present.end == stft.uncut_frames() { stft.frames() } else { present.end };
    let unknowns = (present.len() / FRAMES_PER_UNKNOWN).min(UNKNOWNS);
    let taps = ((REACH_SECONDS / stft.hop_seconds()).round() as usize).min(unknowns / references.len()).max(1);
    let dry_hertz = wpe::dry_hertz(estimates[0].filters[0].height());
    let decay = (-stft.hop_seconds() / LINGER_SECONDS).exp();
    let wet = estimates.par_iter().zip(stft.analyse_lowest(target.signal, estimates.len())).enumerate().map(
        |(tile, (estimate, mut heard))| {
            // Where no room was taken out, there is none to put back.
            let taps = if stft.tile_hertz(tile) > dry_hertz { 1 } else { taps };
            let toneless =
                toneless_share(simd, &heard[0][present.clone()], (TONE_SECONDS / stft.hop_seconds()) as usize);
            // Left in, the noise would be explained by its own traces in the dry sources.
            if let Some(noise) = target.channel.and_then(|channel| estimate.noise(simd, channel)) {
                heard = subtract_from(simd, &heard.rows(), noise);
            }
            let mut wet = contributions(simd, &estimate.images(simd, references), &heard, present.clone(), taps, taps);
            share_rest(simd, &mut wet, &heard, shared.clone(), present.len(), decay);
            limit(simd, &mut wet, &heard[0], shared.clone(), toneless);
            wanted.of(simd, wet)
        },
    );
    stft.synthesise(&wet.collect::<Vec<_>>())
}

/// The `wanted` sources with only the early part of their way to the microphone.
pub fn early_sound<S: Simd>(framing: Framing<S>, dry: &Array2<f32>, target: &Target, wanted: Wanted) -> Array2<f32> {
    let stft = framing.short();
    let present = stft.frames_within(target.present.clone());
    let taps = ALL_TAPS.min(present.len() / (8 * dry.nrows())).max(1);
    let spectra = stft.analyse(dry).into_par_iter().zip(stft.analyse(target.signal));
    let early = spectra.map(|(dry, heard)| {
        wanted.of(framing.simd, contributions(framing.simd, &dry, &heard, present.clone(), taps, EARLY_TAPS.min(taps)))
    });
    stft.synthesise(&early.collect::<Vec<_>>())
}

/// Regresses `heard` on `taps` frames of every source, and returns each source's first `kept` terms.
fn contributions<S: Simd>(
    simd: S,
    dry: &Tile<S>,
    heard: &Tile<S>,
    present: Range<usize>,
    taps: usize,
    kept: usize,
) -> Tile<S> {
    let mut weights = vec![splat(simd, 0.0); present.start];
    weights.extend(inverse_power(simd, &heard.rows_within(present), FLOOR));
    let past = Lagged::new(simd, &dry.rows(), 0..taps);
    past.contributions(&past.fit(&heard.rows(), &weights, LOADING)[0][..kept * dry.height()])
}

/// Adds to each source its share of heard − Σ wet in `frames`, learning from the first `learnt` of them.
#[simd]
fn share_rest<S: Simd>(simd: S, wet: &mut Tile<S>, heard: &Tile<S>, frames: Range<usize>, learnt: usize, decay: f32) {
    let sources = wet.height();
    let rows = wet.rows_within(frames.clone());
    let rest = subtract_from(simd, &heard.rows_within(frames.clone()), sum(simd, &rows));
    let now = powers(simd, &rows);
    let steady = vec![splat(simd, 1.0); frames.len()];
    let late = lingering(simd, &now, decay);
    let parts = [now.rows(), late.rows(), vec![&steady]].concat();
    let model =
        itakura_saito::fit(simd, &powers(simd, &rest.rows())[0][..learnt], &parts, SHARING_STEPS, f32::INFINITY);
    for (source, wet) in wet.iter_mut().enumerate() {
        let direct = model.factors[source];
        let delayed = model.factors[sources + source];
        for (t, wet) in wet[frames.clone()].iter_mut().enumerate() {
            *wet = wet.add_scaled(rest[0][t], direct.mul_add(now[source][t], delayed * late[source][t]) / model.sum[t]);
        }
    }
}

/// Two sources can cancel at a microphone, but not for long. One that is far louder than the microphone is a failed fit.
/// Every source is also multiplied by `gain`.
#[simd]
fn limit<S: Simd>(_: S, wet: &mut Tile<S>, heard: &[Complex<S>], frames: Range<usize>, gain: Real<S>) {
    for t in frames {
        let around =
            heard[t.saturating_sub(1)].power() + heard[t].power() + heard[(t + 1).min(heard.len() - 1)].power();
        for row in wet.iter_mut() {
            row[t] = row[t].scale((around * LOUDEST / (row[t].power() + 1e-20)).min(1.0).sqrt() * gain);
        }
    }
}

/// 1 in an ordinary bin, and near 0 in one that a steady tone fills, which is then left to the residual. In a track,
/// the tone would come and go with the speech.
#[simd]
fn toneless_share<S: Simd>(simd: S, heard: &[Complex<S>], lag: usize) -> Real<S> {
    if heard.len() < 3 * lag {
        return splat(simd, 1.0);
    }
    let mut kept = Complex::zero(simd);
    let mut power = splat(simd, 1e-20);
    for (&now, &earlier) in heard[lag..].iter().zip(heard) {
        kept = kept.add_product_conj(now, earlier);
        power += (now.power() + earlier.power()) * 0.5;
    }
    let coherence = kept.scale(power.recip()).power();
    (splat(simd, 1.0) - coherence * coherence).max(0.0)
}
