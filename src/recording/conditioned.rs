//! A surveyed recording without its digital silence, read a block at a time.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use ndarray::{Array2, ArrayView2, Axis, s};
use rayon::prelude::*;

use super::Recording;
use super::clocks::{OneClock, OwnClocks};
use super::plan::Span;
use crate::conditioning::measurements::{Measurements, fill_in};
use crate::conditioning::repair::Silenced;
use crate::conditioning::runs::intersection;
use crate::conditioning::survey::Survey;
use crate::conditioning::unwrap::unwrap;
use crate::lanes::prelude::*;
use crate::sync::channels::clocks;
use crate::{Error, Flaw, Options, Warning};

/// The samples of all channels in one read. A recording that fits in one is read only once.
const READ: usize = 1 << 22;

pub struct Conditioned<'a> {
    pub survey: Survey,
    window: Window<'a>,
    /// The block that was read ahead, and where it lies.
    ahead: Option<(Range<usize>, Array2<f32>)>,
}

/// What is still needed of what has been read.
struct Window<'a> {
    recording: OneClock<'a>,
    /// How far the recording has been read, in its own time.
    position: usize,
    /// The reads in order, and where they lie in shortened time.
    pieces: VecDeque<Array2<f32>>,
    held: Range<usize>,
}

impl<'a> Conditioned<'a> {
    /// Reads the recording through once, or again on one clock if it has several. `progress` hears the share that has been read.
    pub fn survey<S: Simd>(simd: S, recording: &'a mut dyn Recording, progress: impl Fn(f32)) -> Result<Self, Error> {
        let (channels, rate, length) = (recording.channels(), recording.rate(), recording.length());
        if channels > Options::MAX_MICROPHONES {
            return Err(Error::TooManyChannels(channels));
        } else if !Options::RATES.contains(&rate) {
            return Err(Error::Rate(rate));
        }
        let mut recording = OneClock::new(recording);
        let (mut survey, mut piece) = surveyed(simd, &mut recording, progress)?;
        recording.groups = clocks(recording.recorded, &survey.drifting)?;
        if !recording.groups.is_empty() {
            (survey, piece) = surveyed(simd, &mut recording, |_| ())?;
            let seconds = length as f64 / f64::from(rate);
            for group in &recording.groups {
                let flaw = Flaw::OwnClock(((group.clock.at(seconds) / seconds - 1.0) * 1e6) as f32);
                survey.warnings.extend(group.rows.iter().map(|&channel| Warning::new(Some(channel), flaw.clone())));
            }
        }
        let pieces = [without_silence(piece, 0, &survey.silences)].into();
        let mut window = Window { recording, position: length, pieces, held: 0..survey.length };
        if length * channels > READ {
            window.rewind()?;
        }
        Ok(Self { survey, window, ahead: None })
    }

    /// What gives tracks the timing of the `microphones` that their rows are at.
    pub fn own_clocks(&self, microphones: &[usize]) -> OwnClocks {
        self.window.recording.back(microphones)
    }

    /// All the channels over `samples`, in shortened time, with their repairs. What lies before `needed_from` is let go;
    /// to ask for it later means reading from the start again.
    pub fn block(&mut self, samples: Range<usize>, needed_from: usize) -> io::Result<Array2<f32>> {
        let mut block = self.window.block(&self.survey, samples.clone(), needed_from)?;
        self.survey.repairs.apply(&mut block, samples.start);
        Ok(block)
    }

    /// Hands `work` the [`Self::block`] that `spans[index]` sees, and meanwhile reads the next span's.
    pub fn with_block<T: Send>(
        &mut self,
        spans: &[Span],
        index: usize,
        work: impl FnOnce(&Survey, Array2<f32>) -> T + Send,
    ) -> io::Result<T> {
        self.with_repaired(spans, index, |survey, block, _| work(survey, block))
    }

    /// As [`Self::with_block`], for work that also needs what the repairs have silenced.
    pub fn with_repaired<T: Send>(
        &mut self,
        spans: &[Span],
        index: usize,
        work: impl FnOnce(&Survey, Array2<f32>, Silenced) -> T + Send,
    ) -> io::Result<T> {
        let Self { survey, window, ahead } = self;
        let mut read = |index: usize| {
            let needed_from = |index: usize| spans[index..].iter().map(|span| span.seen.start).min().unwrap_or(0);
            let block = window.block(survey, spans[index].seen.clone(), needed_from(index))?;
            window.let_go(needed_from(index + 1));
            io::Result::Ok((spans[index].seen.clone(), block))
        };
        let (seen, mut recorded) =
            ahead.take().filter(|(seen, _)| *seen == spans[index].seen).map_or_else(|| read(index), Ok)?;
        let silenced = survey.repairs.apply(&mut recorded, seen.start);
        let read_on = || (index + 1 < spans.len()).then(|| read(index + 1)).transpose();
        let (done, next) = rayon::join(|| work(survey, recorded, silenced), read_on);
        *ahead = next?;
        Ok(done)
    }
}

impl Window<'_> {
    fn rewind(&mut self) -> io::Result<()> {
        self.position = 0;
        self.pieces.clear();
        self.held = 0..0;
        self.recording.rewind()
    }

    /// Reads on until `samples` are held, and copies them. What lies before `needed_from` is let go on the way.
    fn block(&mut self, survey: &Survey, samples: Range<usize>, needed_from: usize) -> io::Result<Array2<f32>> {
        if needed_from < self.held.start {
            self.rewind()?;
        }
        while self.held.end < samples.end {
            self.let_go(needed_from);
            let piece = self.read_on(survey)?;
            self.held.end += piece.ncols();
            self.pieces.push_back(piece);
        }
        Ok(self.copy(samples))
    }

    /// Of the pieces that lie wholly before a sample.
    fn let_go(&mut self, needed_from: usize) {
        while let Some(length) = self.pieces.front().map(Array2::ncols)
            && self.held.start + length <= needed_from
        {
            self.pieces.pop_front();
            self.held.start += length;
        }
    }

    /// The next samples, mended and without digital silence.
    fn read_on(&mut self, survey: &Survey) -> io::Result<Array2<f32>> {
        let start = self.position;
        let mut next = read(&mut self.recording, start)?;
        self.position += next.ncols();
        next.outer_iter_mut().into_par_iter().enumerate().for_each(|(channel, mut row)| {
            if !survey.is_finite {
                fill_in(row.view_mut());
            }
            if survey.wraps[channel] {
                unwrap(row.into_slice().unwrap_or_default());
            }
        });
        for (mut row, bursts) in next.rows_mut().into_iter().zip(&survey.bursts) {
            for burst in intersection(std::slice::from_ref(&(start..self.position)), bursts) {
                row.slice_mut(s![burst.start - start..burst.end - start]).fill(0.0);
            }
        }
        Ok(without_silence(next, start, &survey.silences))
    }

    /// Some of the samples that are held.
    fn copy(&self, samples: Range<usize>) -> Array2<f32> {
        let mut start = self.held.start;
        let mut parts = Vec::new();
        for piece in &self.pieces {
            let within = |sample: usize| sample.saturating_sub(start).min(piece.ncols());
            parts.push(piece.slice(s![.., within(samples.start)..within(samples.end)]));
            start += piece.ncols();
        }
        joined(&parts, self.recording.channels())
    }
}

/// The survey of one pass, and the last samples that were read, mended.
fn surveyed<S: Simd>(
    simd: S,
    recording: &mut dyn Recording,
    progress: impl Fn(f32),
) -> io::Result<(Survey, Array2<f32>)> {
    let (channels, rate, length) = (recording.channels(), recording.rate(), recording.length());
    recording.rewind()?;
    let mut measurements = Measurements::new(channels, rate);
    let mut piece = Array2::zeros((channels, 0));
    let mut read_from = |position: usize| (position < length).then(|| read(recording, position)).transpose();
    let mut next = read_from(0)?;
    while let Some(samples) = next {
        piece = samples;
        let end = measurements.length + piece.ncols();
        next = rayon::join(|| read_from(end), || measurements.add(simd, &mut piece)).0?;
        progress(end as f32 / length as f32);
    }
    Ok((Survey::new(&measurements, rate), piece))
}

/// The samples from `position` on, where the recording stands, in standard layout.
fn read(recording: &mut dyn Recording, position: usize) -> io::Result<Array2<f32>> {
    let wanted = (recording.channels(), (READ / recording.channels().max(1)).min(recording.length() - position));
    let samples = recording.read(wanted.1)?;
    if samples.dim() != wanted || wanted.1 == 0 {
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the recording changed while it was being read"));
    }
    Ok(if samples.is_standard_layout() { samples } else { row_by_row(&samples) })
}

/// A copy in standard layout, made in runs that stay in the cache while each channel is picked out of them.
fn row_by_row(samples: &Array2<f32>) -> Array2<f32> {
    const RUN: usize = 1024;
    let mut copy = Array2::zeros(samples.dim());
    for (mut to, from) in copy.axis_chunks_iter_mut(Axis(1), RUN).zip(samples.axis_chunks_iter(Axis(1), RUN)) {
        to.outer_iter_mut().zip(from.outer_iter()).for_each(|(mut to, from)| to.assign(&from));
    }
    copy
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

/// The parts, whose rows are contiguous, one after another in time.
fn joined(parts: &[ArrayView2<f32>], channels: usize) -> Array2<f32> {
    let rows = (0..channels).flat_map(|channel| parts.iter().map(move |part| part.row(channel).to_slice()));
    let samples = rows.flatten().collect::<Vec<_>>().concat();
    Array2::from_shape_vec((channels, parts.iter().map(|part| part.ncols()).sum()), samples).unwrap_or_default()
}
