//! One or more files as the microphones of one recording.
//!
//! `split` joins the parts of a `take`. Takes from separate recorders differ in rate, start and clock.
//! `envelope` proposes offsets from how the level rises and falls, `coherence` tests them and measures the
//! drift, which `snippets` refines, `link` follows the drift through a `pair` of whole files and has their
//! `dropouts` found, the shortest by their `echoes`. `timing` puts every file on the first one's `clock`, and `resample` reads
//! it on that clock. Files that are in step already are read as they are. `channels` does the same for two clocks within
//! one file.

pub mod channels;
mod clock;
mod coherence;
mod correlator;
mod dropouts;
mod echoes;
mod envelope;
mod error;
mod held;
mod input;
mod level;
mod link;
mod pair;
mod placement;
mod resample;
mod snippets;
mod split;
mod take;
mod timing;

use std::{io, ops::Range, path::Path};

use ndarray::{Array2, s};
use rayon::prelude::*;

use self::{clock::Clock, input::Input, resample::Resampled, take::Take, timing::Timing};
pub use self::{
    error::Error,
    placement::{Microphone, Placement},
};
use crate::audio::{Reader, recording::Recording, spool::Spool};

const SECONDS_A_DAY: i64 = 24 * 3600;

/// What is known beforehand of how files lie in time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Arrangement {
    /// They are consecutive parts of a take, in the order given. If their names mark series that ran side by side,
    /// each is a take.
    pub join: bool,
    /// They, or the takes that `join` makes of them, start together and share a clock.
    pub in_step: bool,
}

/// Files as one [`Recording`], at the first file's rate and on its clock, from the earliest start
/// to the latest end. If that file is a video whose sound drifts against its picture, the clock is the picture's.
pub struct Files {
    recorders: Vec<Recorder>,
    placements: Vec<Placement>,
    rate: u32,
    microphones: Vec<Microphone>,
    /// In samples from the first file's start.
    span: Range<i64>,
    position: i64,
    time_reference: Option<u64>,
}

/// A take on the first file's clock.
struct Recorder {
    input: Input,
    /// In samples from the first file's start.
    span: Range<i64>,
    /// `None` where the samples can be taken as they are.
    resampled: Option<(Resampled, Spool)>,
}

impl Files {
    /// Opens files and aligns them by their sound. The microphones are `channels`, which count from 0
    /// through all the files in order, or else every channel. Files whose time references follow on are
    /// joined, and count as one. A silent file reads as zeros, unless it has the rate and length of another.
    pub fn open(paths: &[impl AsRef<Path>], channels: Option<&[usize]>) -> Result<Self, Error> {
        Self::open_as(paths, channels, Arrangement::default())
    }

    /// As [`Files::open`], for files that are known to start together and to share a clock.
    pub fn open_in_step(paths: &[impl AsRef<Path>], channels: Option<&[usize]>) -> Result<Self, Error> {
        Self::open_as(paths, channels, Arrangement { in_step: true, join: false })
    }

    /// Every file, in the order given.
    pub fn placements(&self) -> &[Placement] {
        &self.placements
    }

    /// Every microphone, in the order of the recording's channels.
    pub fn microphones(&self) -> &[Microphone] {
        &self.microphones
    }

    /// Whether every file starts with the recording and is read sample for sample.
    pub fn are_in_step(&self) -> bool {
        let is_unmoved =
            |file: &Placement| file.start_seconds == 0.0 && file.drift_ppm == 0.0 && file.dropouts.is_empty();
        self.placements.iter().all(|file| is_unmoved(file) && file.rate == self.rate)
    }

    /// The time of the recording's first sample in samples since midnight, if a file is a broadcast WAV.
    pub fn time_reference(&self) -> Option<u64> {
        self.time_reference
    }

    /// As [`Files::open`], for files of which more is known.
    pub fn open_as(
        paths: &[impl AsRef<Path>],
        channels: Option<&[usize]>,
        arrangement: Arrangement,
    ) -> Result<Self, Error> {
        let paths: Vec<&Path> = paths.iter().map(AsRef::as_ref).collect();
        // Opening decodes a compressed file. The error is that of the first bad file, on any number of threads.
        let open = || paths.par_iter().map(Reader::open).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>, _>>();
        let takes = match arrangement {
            Arrangement { join: true, .. } => split::by_names(open()?)?,
            Arrangement { in_step: true, .. } => split::apart(open()?),
            _ => split::by_time_reference(open()?),
        };
        let is_guess = arrangement.join && !arrangement.in_step && split::could_be_one(&takes);
        let are_even = takes.windows(2).all(|pair| pair[0].parts().len() == pair[1].parts().len());
        let placed = Self::place(takes, channels, arrangement.in_step);
        // Names only suggest that series ran side by side. Their sound has to bear that out, or their equal parts.
        let is_borne_out = match &placed {
            Ok(files) => {
                are_even || (files.recorders.len() > 1 && !files.placements.iter().any(|file| file.is_assumed_in_step))
            }
            Err(error) => !matches!(error, Error::Unrelated { .. } | Error::NamedAsParts { .. }),
        };
        if is_guess && !is_borne_out { Self::place(split::by_order(open()?)?, channels, false) } else { placed }
    }

    /// Puts the takes on one clock.
    fn place(takes: Vec<Take>, channels: Option<&[usize]>, in_step: bool) -> Result<Self, Error> {
        let mut parts: Vec<_> = takes.iter().flat_map(Take::parts).collect();
        parts.sort_by_key(|part| part.index);
        let mut placements: Vec<_> = parts.iter().map(|part| Placement::unmoved(&part.reader)).collect();
        for pair in takes.iter().flat_map(|take| take.parts().windows(2)) {
            placements[pair[1].index].continues = Some(pair[0].index);
        }
        let mut inputs = input::pick(takes, channels)?;
        let rate = inputs.first().ok_or(Error::NoChannel)?.take.rate();
        let microphones = input::microphones(&inputs);
        let timings = if in_step { vec![Some(Timing::in_step()); inputs.len()] } else { timing::timings(&mut inputs)? };

        let mut placed: Vec<_> =
            inputs.into_iter().zip(timings).filter_map(|(input, timing)| Some((input, timing?))).collect();
        if let Some(drift) = placed.first().and_then(|(input, _)| input.take.first().reader.picture_drift()) {
            let against_picture = Clock::through(vec![[0.0, 0.0], [1.0 + drift, 1.0]]);
            placed.iter_mut().for_each(|(_, timing)| timing.clock = against_picture.then(&timing.clock));
        }
        let sample = |seconds: f64| (seconds * f64::from(rate)).round() as i64;
        let start = placed.iter().map(|(_, timing)| sample(timing.clock.when(0.0))).min().unwrap_or(0);
        let mut recorders = Vec::new();
        let mut time_reference = None;
        for (input, Timing { clock, is_assumed }) in placed {
            let from = clock.when(0.0);
            let to = clock.when(input.seconds());
            let span = sample(from)..sample(to);
            placements[input.take.first().index].is_assumed_in_step = is_assumed;
            for part in input.take.parts() {
                let placement = &mut placements[part.index];
                let own = input.take.span_of(part);
                let seconds =
                    |own: usize| (sample(clock.when(own as f64 / input.rate())) - start) as f64 / f64::from(rate);
                placement.start_seconds = seconds(own.start);
                let dropouts = input.take.dropouts().filter(|dropout| own.contains(&dropout.start));
                placement.dropouts = dropouts.map(|dropout| seconds(dropout.start)..seconds(dropout.end)).collect();
                if clock.drifts() {
                    placement.drift_ppm = (input.seconds() / (to - from) - 1.0) * 1e6;
                }
            }
            time_reference = time_reference.or(input.take.time_reference().map(|own| {
                let earlier = sample(own as f64 / input.rate()).saturating_sub(span.start - start);
                (if earlier < 0 { earlier.rem_euclid(SECONDS_A_DAY * i64::from(rate)) } else { earlier }) as u64
            }));
            let resampled = (clock.drifts() || input.take.rate() != rate)
                .then(|| Resampled::new(input.channels.len(), input.take.rate(), clock, rate));
            recorders.push(Recorder { input, span, resampled: resampled.map(|resampled| (resampled, Spool::new())) });
        }
        let end = recorders.iter().map(|recorder| recorder.span.end).max().unwrap_or(0);
        Ok(Self { recorders, placements, rate, microphones, span: start..end, position: start, time_reference })
    }
}

impl Recorder {
    /// This file's microphones over a stretch of the recording, and zeros where it was not running.
    fn read(&mut self, from: i64, length: usize) -> io::Result<Array2<f32>> {
        let Some((resampled, spool)) = &mut self.resampled else {
            return Ok(self.input.read(from - self.span.start, length)?);
        };
        let mut block = Array2::zeros((self.input.channels.len(), length));
        let first = from.max(self.span.start);
        let end = (from + length as i64).min(self.span.end);
        if first < end {
            let present = block.slice_mut(s![.., (first - from) as usize..(end - from) as usize]);
            spool.fill((first - self.span.start) as usize, present, |start, rest| {
                resampled.fill(
                    &mut |from, length| Ok(self.input.read(from, length)?),
                    self.span.start + start as i64,
                    rest,
                )
            })?;
        }
        Ok(block)
    }
}

impl Recording for Files {
    fn rate(&self) -> u32 {
        self.rate
    }

    fn channels(&self) -> usize {
        self.microphones.len()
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
        if let [only] = &mut self.recorders[..]
            && only.input.microphones.len() == self.microphones.len()
        {
            return only.read(from, length);
        }
        let stretches: Vec<_> = self.recorders.par_iter_mut().map(|recorder| recorder.read(from, length)).collect();
        // The rows of a silent file that found no place stay zero.
        let mut block = Array2::zeros((self.microphones.len(), length));
        for (recorder, stretch) in self.recorders.iter().zip(stretches) {
            for (&microphone, row) in recorder.input.microphones.iter().zip(stretch?.rows()) {
                block.row_mut(microphone).assign(&row);
            }
        }
        Ok(block)
    }
}
