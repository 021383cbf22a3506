//! Separating a recording that is already in memory.

use std::io;

use ndarray::{Array1, Array2, Array3, ArrayView2, s};

use super::{Recording, Separator};
use crate::{Error, Options, Summary};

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
    /// What was found.
    pub summary: Summary,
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
    let separator = Separator::new(&mut recording, options, &|_| ())?;
    let summary = separator.summary().clone();
    let (sources, (channels, length)) = (summary.microphones.len(), mix.dim());
    let mut tracks = Array2::zeros((sources, length));
    let mut images = options.images.then(|| Array3::zeros((sources, channels, length)));
    let mut residual = None;
    let mut end = 0;
    for block in separator {
        let block = block?;
        let samples = end..end + block.tracks.dim().2;
        end = samples.end;
        for (source, &microphone) in summary.microphones.iter().enumerate() {
            let track = block.tracks.slice(s![source, if options.images { microphone } else { 0 }, ..]);
            tracks.slice_mut(s![source, samples.clone()]).assign(&track);
        }
        if let Some(images) = &mut images {
            images.slice_mut(s![.., .., samples.clone()]).assign(&block.tracks);
        }
        if let Some(part) = &block.residual {
            residual.get_or_insert_with(|| Array1::zeros(length)).slice_mut(s![samples]).assign(part);
        }
    }
    Ok(Separation { tracks, images, residual, summary })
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
