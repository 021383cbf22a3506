//! Live input: blocks of any size are cut into the engine's steps, and its output is put in step with the input.

mod block;
mod engine;
mod event;
mod microphones;
mod slots;
mod window;

use std::{mem, ops::RangeInclusive};

use ndarray::{Array2, ArrayView2, s};

use self::engine::Engine;
pub use self::event::{Event, EventKind};
use crate::{Error, Options};

/// How to separate live input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StreamOptions {
    /// The number of output channels, each of which holds one talker at a time. The default is 4.
    pub slots: usize,
    /// How far the output may lag behind the input, in milliseconds. The default is 500.
    pub delay_ms: u32,
}

impl StreamOptions {
    /// The numbers of slots that may be asked for.
    pub const SLOTS: RangeInclusive<usize> = 1..=Options::MAX_SOURCES;
    /// The delays that may be asked for, in milliseconds.
    pub const DELAYS_MS: RangeInclusive<u32> = 250..=4000;
}

impl Default for StreamOptions {
    fn default() -> Self {
        Self { slots: 4, delay_ms: 500 }
    }
}

/// The next stretch of a [`Stream`]'s output. Stretches follow each other with no overlap and no gap.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Streamed {
    /// (slots, samples), with no samples if none are ready.
    pub tracks: Array2<f32>,
    /// What has been found since the last stretch.
    pub events: Vec<Event>,
}

/// Separates talkers while they speak, in constant memory.
///
/// Sample n of the output belongs to sample n of the input, and after [`Stream::finish`] both have the same length. The
/// result does not depend on how the input is cut into blocks.
///
/// ```
/// let recording = unmix::audio::read("samples/two-talkers.flac")?;
/// let mix = recording.samples.slice(ndarray::s![.., ..32_000]); // (channels, samples)
///
/// let mut stream = unmix::Stream::new(recording.rate, mix.nrows(), &unmix::StreamOptions::default())?;
/// let mut length = 0;
/// for block in mix.axis_chunks_iter(ndarray::Axis(1), 160) {
///     length += stream.push(block)?.tracks.ncols();
/// }
/// assert!(length + stream.delay() > mix.ncols());
/// assert_eq!(length + stream.finish().tracks.ncols(), mix.ncols());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Stream {
    engine: Engine,
    rate: u32,
    slots: usize,
    /// (channels, hop): the input of the next step, of which `filled` samples have come.
    pending: Array2<f32>,
    filled: usize,
    /// The samples that the engine has taken.
    stepped: u64,
    is_hurried: bool,
    events: Vec<Event>,
}

impl Stream {
    /// A stream for `channels` microphones at `rate` hertz.
    pub fn new(rate: u32, channels: usize, options: &StreamOptions) -> Result<Self, Error> {
        let &StreamOptions { slots, delay_ms } = options;
        if channels < 2 {
            return Err(Error::OneChannel);
        } else if channels > Options::MAX_MICROPHONES {
            return Err(Error::TooManyChannels(channels));
        } else if !Options::RATES.contains(&rate) {
            return Err(Error::Rate(rate));
        } else if !StreamOptions::SLOTS.contains(&slots) {
            return Err(Error::Slots(slots));
        } else if !StreamOptions::DELAYS_MS.contains(&delay_ms) {
            return Err(Error::Delay(delay_ms));
        }
        let delay = u64::from(rate) * u64::from(delay_ms) / 1000;
        let engine = Engine::new(rate, channels, slots, delay as usize);
        let pending = Array2::zeros((channels, engine.hop()));
        Ok(Self { engine, rate, slots, pending, filled: 0, stepped: 0, is_hurried: false, events: Vec::new() })
    }

    /// The output lags behind the input by fewer than this many samples. It is at most [`StreamOptions::delay_ms`].
    pub fn delay(&self) -> usize {
        self.engine.hop() + self.engine.lookahead()
    }

    /// The length of the input so far.
    pub fn seconds(&self) -> f64 {
        self.length() as f64 / f64::from(self.rate)
    }

    /// Asks for less work in each step, at some cost in quality, or for the full work again. It is for a caller who
    /// cannot keep up with the input, and switching it on gives an [`EventKind::FallsBehind`].
    pub fn hurry(&mut self, is_hurried: bool) {
        if is_hurried && !self.is_hurried {
            self.events.push(Event { seconds: self.seconds(), kind: EventKind::FallsBehind });
        }
        self.is_hurried = is_hurried;
    }

    /// Takes the next (channels, samples), of any length, and gives the output that is ready. A block with the wrong
    /// number of channels is refused, and changes nothing.
    pub fn push(&mut self, block: ArrayView2<f32>) -> Result<Streamed, Error> {
        if block.nrows() != self.pending.nrows() {
            return Err(Error::BlockShape { expected: self.pending.nrows(), given: block.nrows() });
        }
        Ok(self.advance(block))
    }

    /// Ends the input, and gives the rest of the output. Turns that are still open stop here.
    pub fn finish(mut self) -> Streamed {
        let (length, seconds) = (self.length(), self.seconds());
        let missing = (length - self.output_length(self.stepped)) as usize;
        let needed = if length == 0 { 0 } else { self.filled + self.engine.lookahead() };
        let padding = needed.next_multiple_of(self.engine.hop()) - self.filled;
        let Streamed { tracks, mut events } = self.advance(Array2::zeros((self.pending.nrows(), padding)).view());
        self.engine.finish(&mut events);
        for event in &mut events {
            event.seconds = event.seconds.min(seconds);
        }
        Streamed { tracks: tracks.slice(s![.., ..missing]).to_owned(), events }
    }

    fn advance(&mut self, mut block: ArrayView2<f32>) -> Streamed {
        let hop = self.engine.hop();
        let first = self.output_length(self.stepped);
        let steps = (self.filled + block.ncols()) / hop;
        let end = self.output_length(self.stepped + (steps * hop) as u64);
        let mut tracks = Array2::zeros((self.slots, (end - first) as usize));
        let mut written = 0;
        while block.ncols() > 0 {
            let count = block.ncols().min(hop - self.filled);
            self.pending.slice_mut(s![.., self.filled..self.filled + count]).assign(&block.slice(s![.., ..count]));
            block.slice_collapse(s![.., count..]);
            self.filled += count;
            if self.filled == hop {
                let output = self.engine.step(self.pending.view(), self.is_hurried, &mut self.events);
                self.filled = 0;
                self.stepped += hop as u64;
                // What lies before the input's first sample is dropped.
                let ready = (self.output_length(self.stepped) - first) as usize;
                tracks.slice_mut(s![.., written..ready]).assign(&output.slice(s![.., hop - (ready - written)..]));
                written = ready;
            }
        }
        Streamed { tracks, events: mem::take(&mut self.events) }
    }

    fn length(&self) -> u64 {
        self.stepped + self.filled as u64
    }

    /// The samples that have come out once the engine has taken `stepped`.
    fn output_length(&self, stepped: u64) -> u64 {
        stepped.saturating_sub(self.engine.lookahead() as u64)
    }
}
