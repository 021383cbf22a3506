//! The ICA of each bin, with alignment and scale, on an STFT that the caller has made.

use ndarray::{Array3, ArrayView2, ArrayView3, Zip};
use num_complex::{Complex32, Complex64};
use rayon::prelude::*;

use crate::lanes::prelude::*;
use crate::lanes::{MAX_WIDTH, dispatch};
use crate::separation::estimate::project_back;
use crate::separation::ica::components::{Grid, Search, aligned_ica_on};
use crate::{Error, Method, Options, Score};

/// How to separate an STFT.
#[derive(Clone, Debug, PartialEq)]
pub struct StftOptions {
    /// The number of sources, or `None` for one a channel that is not silent.
    pub sources: Option<usize>,
    /// The ICA's model of a source.
    pub score: Score,
    /// Give every source as this microphone hears it, counting from 0.
    pub reference_microphone: usize,
    /// The window's length over the hop; 4 by default. It tells how many independent samples the frames are worth.
    pub overlap: f32,
}

impl StftOptions {
    /// The overlaps that are taken.
    pub const OVERLAPS: std::ops::RangeInclusive<f32> = 1.0..=1024.0;
}

impl Default for StftOptions {
    fn default() -> Self {
        Self { sources: None, score: Score::default(), reference_microphone: 0, overlap: 4.0 }
    }
}

/// The result of [`separate_stft`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SeparatedStft {
    /// (sources, bins, frames): each source at the reference microphone.
    pub spectra: Array3<Complex32>,
    /// (bins, sources, channels): in each bin, the matrix that takes the channels to `spectra`.
    pub demixing: Array3<Complex32>,
}

/// Separates a one-sided STFT, given as (channels, bins, frames) with bins from 0 to half of `rate` hertz: restricted
/// PCA and complex ICA in each bin, one order of the sources for all the bins, and projection back to a microphone.
///
/// ```
/// use ndarray::Array3;
/// use num_complex::Complex32;
///
/// // Two sources that take turns, each louder at a microphone of its own.
/// let x = Array3::from_shape_fn((2, 65, 200), |(channel, bin, frame)| {
///     let gain = if channel == frame / 20 % 2 { 1.0 } else { 0.5 };
///     Complex32::from_polar(gain, (bin * frame) as f32)
/// });
/// let separated = unmix::separate_stft(x.view(), 8000, &unmix::StftOptions::default())?;
/// assert_eq!(separated.spectra.dim(), (2, 65, 200));
/// assert_eq!(separated.demixing.dim(), (65, 2, 2));
/// # Ok::<(), unmix::Error>(())
/// ```
pub fn separate_stft(x: ArrayView3<Complex32>, rate: u32, options: &StftOptions) -> Result<SeparatedStft, Error> {
    let (channels, bins, frames) = x.dim();
    if channels > Options::MAX_MICROPHONES {
        return Err(Error::TooManyChannels(channels));
    } else if !Options::RATES.contains(&rate) {
        return Err(Error::Rate(rate));
    } else if !StftOptions::OVERLAPS.contains(&options.overlap) {
        return Err(Error::Overlap(options.overlap));
    } else if frames < channels {
        return Err(Error::TooFewSamples { samples: frames, channels });
    }
    let reference_microphone = Some(options.reference_microphone);
    Options { sources: options.sources, method: Method::Ica, reference_microphone, ..Options::default() }
        .check(channels)?;
    let gains: Vec<f64> = x.outer_iter().into_par_iter().map(levelling_gain).collect::<Result<_, _>>()?;
    let wanted =
        Wanted { sources: sources(&gains, options)?, score: options.score, reference: options.reference_microphone };
    let grid = Grid {
        frames,
        independent_frames: frames as f32 * (2.0 / options.overlap).min(1.0),
        bin_hertz: rate as f32 / 2.0 / (bins - 1).max(1) as f32,
    };
    Ok(dispatch!(simd => separate(simd, x, &gains, grid, wanted)))
}

#[derive(Clone, Copy)]
struct Wanted {
    sources: usize,
    score: Score,
    reference: usize,
}

/// The gain that brings a channel to unit power, or 0 for a silent one.
fn levelling_gain(channel: ArrayView2<Complex32>) -> Result<f64, Error> {
    let energy: f64 = channel.iter().map(|&value| widened(value).norm_sqr()).sum();
    match energy {
        0.0 => Ok(0.0),
        _ if energy.is_finite() => Ok((channel.len() as f64 / energy).sqrt()),
        _ => Err(Error::NotFinite),
    }
}

/// The number of sources to find, if the channels that are not silent can give them.
fn sources(gains: &[f64], options: &StftOptions) -> Result<usize, Error> {
    let microphones = gains.iter().filter(|&&gain| gain > 0.0).count();
    let sources = options.sources.unwrap_or(microphones);
    match microphones {
        0 => Err(Error::Silent),
        1 => Err(Error::OneLiveChannel),
        _ if gains[options.reference_microphone] == 0.0 => Err(Error::SilentReference(options.reference_microphone)),
        _ if sources > Options::MAX_SOURCES => Err(Error::Sources(sources)),
        _ if sources > microphones => Err(Error::MoreSourcesThanMicrophones { sources, microphones }),
        _ => Ok(sources),
    }
}

fn separate<S: Simd>(simd: S, x: ArrayView3<Complex32>, gains: &[f64], grid: Grid, wanted: Wanted) -> SeparatedStft {
    let (channels, bins, frames) = x.dim();
    let Wanted { sources, score, reference } = wanted;
    let tiles = levelled_tiles(simd, x, gains);
    let demixers = aligned_ica_on(
        simd,
        grid,
        &tiles,
        Search { sources, score, guide: None, steers: false, effort: 2.0, spare: 1.0 },
    );
    let estimates = project_back(simd, tiles, &demixers, sources);
    let level = gains[reference].recip();
    let demixing = Array3::from_shape_fn((bins, sources, channels), |(bin, source, channel)| {
        let filter = &estimates[bin / width::<S>()].filters[source][reference];
        scaled(filter[channel].lane(bin % width::<S>()), gains[channel] * level)
    });
    let images: Vec<_> = estimates.into_par_iter().map(|tile| tile.images(simd, &vec![reference; sources])).collect();
    let mut spectra = Array3::zeros((sources, bins, frames));
    Zip::indexed(spectra.rows_mut()).par_for_each(|(source, bin), mut row| {
        for (value, image) in row.iter_mut().zip(&images[bin / width::<S>()][source]) {
            *value = scaled(image.lane(bin % width::<S>()), level);
        }
    });
    SeparatedStft { spectra, demixing }
}

/// Silent bins fill up the top: the same ones on every instruction set.
fn levelled_tiles<S: Simd>(simd: S, x: ArrayView3<Complex32>, gains: &[f64]) -> Vec<Tile<S>> {
    let (channels, bins, frames) = x.dim();
    let tile = |first: usize| {
        Tile::from_fn(channels, frames, |channel, frame| {
            let mut values = Complex::zero(simd);
            for bin in first..bins.min(first + width::<S>()) {
                values.set_lane(bin - first, scaled(x[[channel, bin, frame]], gains[channel]));
            }
            values
        })
    };
    (0..bins.next_multiple_of(MAX_WIDTH)).into_par_iter().step_by(width::<S>()).map(tile).collect()
}

fn widened(value: Complex32) -> Complex64 {
    Complex64::new(value.re.into(), value.im.into())
}

/// The gain may be beyond the range of `f32`, where the result is not.
fn scaled(value: Complex32, gain: f64) -> Complex32 {
    let value = widened(value) * gain;
    Complex32::new(value.re as f32, value.im as f32)
}
