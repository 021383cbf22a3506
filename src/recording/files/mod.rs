//! One or more files as the microphones of one recording.
//!
//! Files from separate recorders differ in rate, start and clock. `envelope` proposes offsets from
//! how the level rises and falls, `coherence` tests them and measures the drift, which `snippets`
//! refines, `link` follows the
//! drift through two whole files, `sync` puts every file on the first one's `clock`, and `resample`
//! reads it on that clock. Files that are in step already are read as they are.

mod clock;
mod coherence;
mod envelope;
mod input;
mod link;
mod resample;
mod snippets;
mod sync;

use std::{
    io,
    ops::Range,
    path::{Path, PathBuf},
};

use ndarray::{Array2, s};
use rayon::prelude::*;

use self::{clock::Clock, input::Input, resample::Resampled};
use super::Recording;
use crate::{
    Options,
    audio::{self, Reader, Recovery},
};

const SECONDS_A_DAY: i64 = 24 * 3600;

/// Why some files do not make a recording. Messages count channels from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read.
    #[error(transparent)]
    Audio(#[from] audio::Error),
    /// No file was given, or no channel was picked.
    #[error("no channel was picked")]
    NoChannel,
    /// A channel that was picked is not there.
    #[error("there is no channel {}: the recording has {channels}", .channel.saturating_add(1))]
    NoSuchChannel {
        /// The channel asked for, counting from 0.
        channel: usize,
        /// The number in all the files.
        channels: usize,
    },
    /// A file's rate, or the number of channels up to this file, is past a limit of [`Options`].
    #[error("{}: {limit}", path.display())]
    PastLimit {
        /// The file.
        path: PathBuf,
        /// The limit.
        limit: crate::Error,
    },
    /// A file has no sound in common with the others.
    #[error("{}: its sound is unrelated to that of {}, so they cannot be aligned", path.display(), first.display())]
    Unrelated {
        /// The file that found no place.
        path: PathBuf,
        /// The first of those that did.
        first: PathBuf,
    },
}

/// One file, and where it lies in the recording.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Placement {
    /// The path that was given.
    pub path: PathBuf,
    /// The file's own sample rate.
    pub rate: u32,
    /// The file's channels, picked or not.
    pub channels: usize,
    /// The file's length in its own samples.
    pub length: usize,
    /// How its audio was recovered, if it is flawed.
    pub recovery: Option<Recovery>,
    /// How long after the recording's start it starts.
    pub start_seconds: f64,
    /// How much faster than the first file's its clock runs on average, in parts per million.
    pub drift_ppm: f64,
}

/// Files as one [`Recording`], at the first file's rate and on its clock, from the earliest start
/// to the latest end.
pub struct Files {
    parts: Vec<Part>,
    placements: Vec<Placement>,
    rate: u32,
    channels: usize,
    /// In samples from the first file's start.
    span: Range<i64>,
    position: i64,
    time_reference: Option<u64>,
}

/// A file that sounds, on the first file's clock.
struct Part {
    input: Input,
    /// In samples from the first file's start.
    span: Range<i64>,
    /// `None` where the samples can be taken as they are.
    resampled: Option<Resampled>,
}

impl Files {
    /// Opens files and aligns them by their sound. The microphones are `channels`, which count from 0
    /// through all the files in order, or else every channel. A silent file reads as zeros.
    pub fn open(paths: &[impl AsRef<Path>], channels: Option<&[usize]>) -> Result<Self, Error> {
        Self::assemble(paths, channels, sync::clocks)
    }

    /// As [`Files::open`], for files that are known to start together and to share a clock.
    pub fn open_in_step(paths: &[impl AsRef<Path>], channels: Option<&[usize]>) -> Result<Self, Error> {
        Self::assemble(paths, channels, |inputs| Ok(vec![Some(Clock::shifted(0.0)); inputs.len()]))
    }

    /// Every file, in the order given.
    pub fn placements(&self) -> &[Placement] {
        &self.placements
    }

    /// The time of the recording's first sample in samples since midnight, if a file is a broadcast WAV.
    pub fn time_reference(&self) -> Option<u64> {
        self.time_reference
    }

    fn assemble(
        paths: &[impl AsRef<Path>],
        channels: Option<&[usize]>,
        find_clocks: impl FnOnce(&mut [Input]) -> Result<Vec<Option<Clock>>, Error>,
    ) -> Result<Self, Error> {
        let readers = paths.iter().map(Reader::open).collect::<Result<Vec<_>, _>>()?;
        let mut placements: Vec<_> = readers.iter().map(Placement::unmoved).collect();
        let mut inputs = pick(readers, channels)?;
        let rate = inputs.first().ok_or(Error::NoChannel)?.reader.rate();
        let channels = inputs.iter().map(|input| input.microphones.len()).sum();
        let clocks = find_clocks(&mut inputs)?;

        let placed: Vec<_> =
            inputs.into_iter().zip(clocks).filter_map(|(input, clock)| Some((input, clock?))).collect();
        let sample = |seconds: f64| (seconds * f64::from(rate)).round() as i64;
        let start = placed.iter().map(|(_, clock)| sample(clock.when(0.0))).min().unwrap_or(0);
        let mut parts = Vec::new();
        let mut time_reference = None;
        for (input, clock) in placed {
            let from = clock.when(0.0);
            let to = clock.when(input.seconds());
            let span = sample(from)..sample(to);
            placements[input.index].start_seconds = (span.start - start) as f64 / f64::from(rate);
            if clock.drifts() {
                placements[input.index].drift_ppm = (input.seconds() / (to - from) - 1.0) * 1e6;
            }
            time_reference = time_reference.or(input.reader.time_reference().map(|own| {
                let own = sample(own as f64 / f64::from(input.reader.rate()));
                let earlier = own.saturating_sub(span.start - start);
                (if earlier < 0 { earlier.rem_euclid(SECONDS_A_DAY * i64::from(rate)) } else { earlier }) as u64
            }));
            let resampled =
                (clock.drifts() || input.reader.rate() != rate).then(|| Resampled::new(&input, clock, rate));
            parts.push(Part { input, span, resampled });
        }
        let end = parts.iter().map(|part| part.span.end).max().unwrap_or(0);
        Ok(Self { parts, placements, rate, channels, span: start..end, position: start, time_reference })
    }
}

impl Placement {
    fn unmoved(reader: &Reader) -> Self {
        Self {
            path: reader.path().to_owned(),
            rate: reader.rate(),
            channels: reader.channels(),
            length: reader.length(),
            recovery: reader.recovery(),
            start_seconds: 0.0,
            drift_ppm: 0.0,
        }
    }
}

/// The files that hold a picked channel, held to the limits.
fn pick(readers: Vec<Reader>, picked: Option<&[usize]>) -> Result<Vec<Input>, Error> {
    let channels = readers.iter().map(Reader::channels).sum();
    let picked = picked.map_or_else(|| (0..channels).collect(), <[usize]>::to_vec);
    if let Some(&channel) = picked.iter().find(|&&channel| channel >= channels) {
        return Err(Error::NoSuchChannel { channel, channels });
    }
    let mut inputs = Vec::new();
    let mut first = 0;
    let mut taken = 0;
    for (index, reader) in readers.into_iter().enumerate() {
        let own = first..first + reader.channels();
        first = own.end;
        let (microphones, channels): (Vec<_>, Vec<_>) = (picked.iter().enumerate())
            .filter(|(_, channel)| own.contains(channel))
            .map(|(microphone, channel)| (microphone, channel - own.start))
            .unzip();
        if channels.is_empty() {
            continue;
        }
        taken += channels.len();
        let past = |limit| Err(Error::PastLimit { path: reader.path().to_owned(), limit });
        if taken > Options::MAX_MICROPHONES {
            return past(crate::Error::TooManyChannels(picked.len()));
        }
        if !Options::RATES.contains(&reader.rate()) {
            return past(crate::Error::Rate(reader.rate()));
        }
        inputs.push(Input { reader, index, channels, microphones });
    }
    Ok(inputs)
}

impl Part {
    /// This file's microphones over a stretch of the recording, and zeros where it was not running.
    fn read(&mut self, from: i64, length: usize) -> io::Result<Array2<f32>> {
        let Some(resampled) = &mut self.resampled else {
            return Ok(self.input.read(from - self.span.start, length)?);
        };
        let mut block = Array2::zeros((self.input.channels.len(), length));
        let first = from.max(self.span.start);
        let end = (from + length as i64).min(self.span.end);
        if first < end {
            let present = block.slice_mut(s![.., (first - from) as usize..(end - from) as usize]);
            resampled.fill(&mut self.input, first, present)?;
        }
        Ok(block)
    }
}

impl Recording for Files {
    fn rate(&self) -> u32 {
        self.rate
    }

    fn channels(&self) -> usize {
        self.channels
    }

    fn length(&self) -> usize {
        (self.span.end - self.span.start) as usize
    }

    fn rewind(&mut self) -> io::Result<()> {
        self.position = self.span.start;
        Ok(())
    }

    fn read(&mut self, length: usize) -> io::Result<Array2<f32>> {
        let from = self.position;
        let length = length.min((self.span.end - self.position) as usize);
        self.position += length as i64;
        if let [only] = &mut self.parts[..]
            && only.input.microphones.len() == self.channels
        {
            return only.read(from, length);
        }
        let stretches: Vec<_> = self.parts.par_iter_mut().map(|part| part.read(from, length)).collect();
        let mut block = Array2::zeros((self.channels, length));
        for (part, stretch) in self.parts.iter().zip(stretches) {
            for (&microphone, row) in part.input.microphones.iter().zip(stretch?.rows()) {
                block.row_mut(microphone).assign(&row);
            }
        }
        Ok(block)
    }
}
