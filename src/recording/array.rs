//! Separating or debleeding a recording that is already in memory.

use std::io;

use ndarray::{Array1, Array2, Array3, ArrayView2, Axis, s};

use super::{Block, Recording, Separator};
use crate::{DebleedOptions, Error, Options, Summary, Turn};

/// The result of [`separate`]. Everything has the recording's rate, length, timing and level.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Separation {
    /// (sources, samples): each source at its microphone in [`Summary::microphones`].
    pub tracks: Array2<f32>,
    /// (sources, channels, samples), with [`Options::images`].
    pub images: Option<Array3<f32>>,
    /// The microphone less the tracks' sum, where the tracks share one microphone.
    pub residual: Option<Array1<f32>>,
    /// Who speaks when, by the start of each turn.
    pub turns: Vec<Turn>,
    /// What was found.
    pub summary: Summary,
}

/// The result of [`debleed`]. Everything has the recording's shape, rate, timing and level.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Debled {
    /// (channels, samples): each microphone less its bleed.
    pub tracks: Array2<f32>,
    /// What was taken out of each, with [`DebleedOptions::removed`].
    pub removed: Option<Array2<f32>>,
    /// When each microphone's own source sounds, by the start of each turn.
    pub turns: Vec<Turn>,
    /// What was found.
    pub summary: Summary,
}

/// Takes the bleed out of close microphones, given as (channels, samples) at `rate` hertz. Every channel is taken as
/// somebody's microphone, and one that has no bleed comes back as it was.
///
/// ```
/// let podcast = unmix::audio::read("samples/podcast.flac")?;
/// let debled = unmix::debleed(podcast.samples.view(), podcast.rate, &unmix::DebleedOptions::default())?;
/// assert_eq!(debled.tracks.dim(), podcast.samples.dim());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn debleed(mix: ArrayView2<f32>, rate: u32, options: &DebleedOptions) -> Result<Debled, Error> {
    let mut recording = InMemory::new(mix, rate);
    Separator::debleeding(&mut recording, options, &|_| ())?.into_debled()
}

/// Separates a recording, given as (channels, samples) at `rate` hertz, into one track for each source.
///
/// ```
/// use ndarray::{Array2, array};
///
/// // Two tones that come and go, each reaching both microphones.
/// let sources = Array2::from_shape_fn((2, 32_000), |(k, n)| {
///     let time = n as f32 / 8000.0;
///     (time * [2100.0, 3300.0][k]).sin() * (time * [5.0, 7.0][k]).sin().max(0.0)
/// });
/// let mix = array![[1.0, 0.6], [0.5, 1.0]].dot(&sources);
///
/// let options = unmix::Options { sources: Some(2), ..Default::default() };
/// let separation = unmix::separate(mix.view(), 8000, &options)?;
/// assert_eq!(separation.tracks.dim(), (2, 32_000));
/// # Ok::<(), unmix::Error>(())
/// ```
pub fn separate(mix: ArrayView2<f32>, rate: u32, options: &Options) -> Result<Separation, Error> {
    let mut recording = InMemory::new(mix, rate);
    Separator::new(&mut recording, options, &|_| ())?.into_separation()
}

impl Separator<'_> {
    /// Takes all the blocks of [`Separator::new`], and joins them in memory. It is an error if a block has been taken
    /// already, or if this is [`Separator::debleeding`].
    pub fn into_separation(mut self) -> Result<Separation, Error> {
        if self.is_debleeding {
            return Err(Error::Misuse("this separator takes out bleed, so its result is `into_debled`"));
        }
        let Block { tracks: all, residual } = self.joined()?;
        let (tracks, images) = if all.dim().1 > 1 {
            let at = |(source, &microphone): (usize, &usize)| all.slice(s![source, microphone, ..]);
            let rows: Vec<_> = self.summary.microphones.iter().enumerate().map(at).collect();
            (ndarray::stack(Axis(0), &rows).unwrap_or_default(), Some(all))
        } else {
            (all.remove_axis(Axis(1)), None)
        };
        Ok(Separation { tracks, images, residual, turns: self.turns(), summary: self.summary })
    }

    /// Takes all the blocks of [`Separator::debleeding`], and joins them in memory. It is an error if a block has been
    /// taken already, or if this is [`Separator::new`].
    pub fn into_debled(mut self) -> Result<Debled, Error> {
        if !self.is_debleeding {
            return Err(Error::Misuse("this separator separates, so its result is `into_separation`"));
        }
        let all = self.joined()?.tracks;
        let (tracks, removed) = if all.dim().1 > 1 {
            (all.index_axis(Axis(1), 0).to_owned(), Some(all.index_axis(Axis(1), 1).to_owned()))
        } else {
            (all.remove_axis(Axis(1)), None)
        };
        Ok(Debled { tracks, removed, turns: self.turns(), summary: self.summary })
    }

    fn joined(&mut self) -> Result<Block, Error> {
        if self.has_begun {
            return Err(Error::Misuse("a block has been taken from this separator, so the whole result is gone"));
        }
        let length = self.length;
        let mut whole: Option<Block> = None;
        let mut end = 0;
        for block in self {
            let block = block?;
            let (sources, rows, samples) = block.tracks.dim();
            let whole = whole.get_or_insert_with(|| Block {
                tracks: Array3::zeros((sources, rows, length)),
                residual: block.residual.as_ref().map(|_| Array1::zeros(length)),
            });
            whole.tracks.slice_mut(s![.., .., end..end + samples]).assign(&block.tracks);
            if let (Some(whole), Some(part)) = (&mut whole.residual, &block.residual) {
                whole.slice_mut(s![end..end + samples]).assign(part);
            }
            end += samples;
        }
        whole.ok_or(Error::Silent)
    }
}

/// An array of (channels, samples) as a [`Recording`].
pub struct InMemory<'a> {
    samples: ArrayView2<'a, f32>,
    rate: u32,
    position: usize,
}

impl<'a> InMemory<'a> {
    /// Samples at `rate` hertz.
    pub fn new(samples: ArrayView2<'a, f32>, rate: u32) -> Self {
        Self { samples, rate, position: 0 }
    }
}

impl Recording for InMemory<'_> {
    fn rate(&self) -> u32 {
        self.rate
    }

    fn channels(&self) -> usize {
        self.samples.nrows()
    }

    fn length(&self) -> usize {
        self.samples.ncols()
    }

    fn rewind(&mut self) -> io::Result<()> {
        self.position = 0;
        Ok(())
    }

    fn read(&mut self, length: usize) -> io::Result<Array2<f32>> {
        let start = self.position;
        self.position = self.length().min(start.saturating_add(length));
        Ok(self.samples.slice(s![.., start..self.position]).to_owned())
    }
}
