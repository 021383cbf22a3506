//! A surveyed recording without its digital silence, read a block at a time.

use std::io;
use std::ops::Range;

use ndarray::{Array2, s};

use super::Recording;
use super::survey::{Survey, intersection};
use super::tally::{Tally, fill_in};
use crate::lanes::prelude::*;
use crate::{Error, Options};

/// The samples of all channels in one read. A recording that fits in one is read only once.
const READ: usize = 1 << 22;

pub struct Conditioned<'a> {
    recording: &'a mut dyn Recording,
    pub survey: Survey,
    /// How far the recording has been read, in its own time.
    position: usize,
    /// What is still needed of what has been read, and where that lies in shortened time.
    held: Array2<f32>,
    held_from: usize,
}

impl<'a> Conditioned<'a> {
    /// Reads the recording through once. `progress` hears the share that has been read.
    pub fn survey<S: Simd>(simd: S, recording: &'a mut dyn Recording, progress: impl Fn(f32)) -> Result<Self, Error> {
        let (channels, rate, length) = (recording.channels(), recording.rate(), recording.length());
        if channels > Options::MAX_MICROPHONES {
            return Err(Error::TooManyChannels(channels));
        } else if !Options::RATES.contains(&rate) {
            return Err(Error::Rate(rate));
        }
        recording.rewind()?;
        let mut tally = Tally::new(channels, rate);
        let mut last = Array2::zeros((channels, 0));
        while tally.length < length {
            last = read(recording, tally.length)?;
            tally.add(simd, &mut last);
            progress(tally.length as f32 / length as f32);
        }
        let survey = Survey::new(&tally, rate);
        let held = without_silence(last, 0, &survey.silences);
        let mut sound = Self { recording, survey, position: length, held, held_from: 0 };
        if length * channels > READ {
            sound.rewind()?;
        }
        Ok(sound)
    }

    fn rewind(&mut self) -> io::Result<()> {
        (self.position, self.held_from, self.held) = (0, 0, Array2::zeros((self.held.nrows(), 0)));
        self.recording.rewind()
    }

    /// All the channels over `samples`, in shortened time. What lies before `needed_from` is let go;
    /// to ask for it later means reading from the start again.
    pub fn block(&mut self, samples: Range<usize>, needed_from: usize) -> io::Result<Array2<f32>> {
        if samples.start < self.held_from {
            self.rewind()?;
        }
        let keep = needed_from.min(samples.start).max(self.held_from);
        if self.held_from + self.held.ncols() < samples.end {
            self.hold(keep..samples.end)?;
        }
        let wanted = self.held.slice(s![.., samples.start - self.held_from..samples.end - self.held_from]);
        Ok(joined(&[wanted], self.held.nrows()))
    }

    /// Reads on until `samples` are held, and lets go of what lies before them.
    fn hold(&mut self, samples: Range<usize>) -> io::Result<()> {
        let mut end = self.held_from + self.held.ncols();
        let earlier = std::mem::take(&mut self.held);
        let mut parts = vec![earlier.slice(s![.., samples.start.min(end) - self.held_from..]).to_owned()];
        drop(earlier);
        while end < samples.end {
            let next = self.read_on()?;
            let unwanted = samples.start.saturating_sub(end);
            end += next.ncols();
            if unwanted < next.ncols() {
                parts.push(next.slice_move(s![.., unwanted..]));
            }
        }
        self.held = joined(&parts.iter().map(|part| part.view()).collect::<Vec<_>>(), self.recording.channels());
        self.held_from = samples.start;
        Ok(())
    }

    /// The next samples, mended and without digital silence.
    fn read_on(&mut self) -> io::Result<Array2<f32>> {
        let start = self.position;
        let mut next = read(self.recording, start)?;
        self.position += next.ncols();
        next.rows_mut().into_iter().for_each(|row| _ = fill_in(row));
        for (mut row, bursts) in next.rows_mut().into_iter().zip(&self.survey.bursts) {
            for burst in intersection(std::slice::from_ref(&(start..self.position)), bursts) {
                row.slice_mut(s![burst.start - start..burst.end - start]).fill(0.0);
            }
        }
        Ok(without_silence(next, start, &self.survey.silences))
    }
}

/// The samples from `position` on, where the recording stands, in standard layout.
fn read(recording: &mut dyn Recording, position: usize) -> io::Result<Array2<f32>> {
    let wanted = (recording.channels(), (READ / recording.channels().max(1)).min(recording.length() - position));
    let samples = recording.read(wanted.1)?;
    if samples.dim() != wanted || wanted.1 == 0 {
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the recording changed while it was being read"));
    }
    Ok(if samples.is_standard_layout() { samples } else { samples.as_standard_layout().into_owned() })
}

/// Cuts the silences out of samples that begin at `start`.
fn without_silence(samples: Array2<f32>, start: usize, silences: &[Range<usize>]) -> Array2<f32> {
    let within = intersection(std::slice::from_ref(&(start..start + samples.ncols())), silences);
    if within.is_empty() {
        return samples;
    }
    let starts = std::iter::once(0).chain(within.iter().map(|silence| silence.end - start));
    let ends = within.iter().map(|silence| silence.start - start).chain([samples.ncols()]);
    joined(&starts.zip(ends).map(|(start, end)| samples.slice(s![.., start..end])).collect::<Vec<_>>(), samples.nrows())
}

/// The parts one after another in time, in standard layout.
fn joined(parts: &[ndarray::ArrayView2<f32>], channels: usize) -> Array2<f32> {
    let mut whole = Array2::zeros((channels, parts.iter().map(|part| part.ncols()).sum()));
    let mut at = 0;
    for part in parts {
        whole.slice_mut(s![.., at..at + part.ncols()]).assign(part);
        at += part.ncols();
    }
    whole
}
