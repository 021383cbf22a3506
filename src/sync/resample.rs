//! Reading a file on another's clock.
//!
//! The output is cut into segments at fixed places, and the resampler starts anew for each. So they can be made in parallel,
//! and the samples depend neither on the threads nor on the lengths of the reads.

use std::io;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;
use rubato::{
    Adjustable, Async, FixedAsync, Resampler, SincInterpolationParameters, SincInterpolationType, WindowFunction,
    audioadapter_buffers::direct::SequentialSlice,
};

use super::{clock::Clock, held::Held};

/// The ratio is set anew for each chunk of this many samples at the lower rate.
const CHUNK: usize = 4096;
/// The chunks of a segment, which costs one more to start. It has fewer where each takes more input.
const SEGMENT_CHUNKS: [f64; 2] = [4.0, 32.0];
/// The segments that are made at once, which bounds the input that is held.
const AT_ONCE: usize = 8;
/// A Blackman-Harris filter of n taps has a transition of this over n to either side of its cut-off, as a share of the band.
const TRANSITION_TAPS: f64 = 8.0;
/// The transition takes 5% of the lower rate's band. Between equal rates it takes up to 12.5%, if that is inaudible.
const TRANSITIONS: [f64; 2] = [0.05, 0.125];
const AUDIBLE_HZ: f64 = 20_000.0;
/// Filters for each input sample; interpolating linearly between so many errs by under -90 dB.
const PHASES: usize = 256;
/// How far the ratio may stray from that of the two rates.
const MAX_STRETCH: f64 = 1.01;

/// Gives (channels, so many samples) of the file from a sample on, in standard layout, with zeros outside it.
type Read<'a> = &'a mut dyn FnMut(i64, usize) -> io::Result<Array2<f32>>;

/// A file's samples at the recording's rate and on its clock.
pub struct Resampled {
    design: Design,
    /// Segment n is made by number n mod [`AT_ONCE`], which can then go on with it in the next read.
    resamplers: [Option<Steered>; AT_ONCE],
    input: Held,
}

/// What all the segments have in common.
struct Design {
    channels: usize,
    clock: Clock,
    rate: f64,
    file_rate: f64,
    filter: SincInterpolationParameters,
    /// In samples of the output. A chunk spans at least [`CHUNK`] at both rates, so that one covers the filter.
    chunk: usize,
    segment: usize,
}

/// A sinc resampler, steered so that each chunk ends exactly where the clock says.
struct Steered {
    resampler: Async<f32>,
    /// The last output as (channels, chunk), and the recording's sample at which it starts.
    chunk: Vec<f32>,
    chunk_start: Option<i64>,
    /// Where in the file, in its samples, the last output sample lay.
    last_output: f64,
    /// The file's next sample to feed.
    next_input: i64,
}

impl Resampled {
    /// Between equal rates, reads that follow each other take no input from further away than this.
    pub const REACH: usize = 2 * CHUNK;

    pub fn new(channels: usize, file_rate: u32, clock: Clock, rate: u32) -> Self {
        let (rate, file_rate) = (f64::from(rate), f64::from(file_rate));
        let ratio = rate / file_rate;
        let inaudible = if rate == file_rate { 1.0 - 2.0 * AUDIBLE_HZ / rate } else { 0.0 };
        let transition = inaudible.clamp(TRANSITIONS[0], TRANSITIONS[1]);
        let taps = ((TRANSITION_TAPS / transition / ratio.min(1.0)) as usize).next_multiple_of(8);
        let mut filter = SincInterpolationParameters::new(taps, WindowFunction::BlackmanHarris)
            .oversampling_factor(PHASES)
            .interpolation(SincInterpolationType::Linear);
        // Between equal rates there is nothing to alias, and the whole band is kept.
        filter.f_cutoff = (rate == file_rate).then_some(1.0);
        let chunk = (CHUNK as f64 * ratio.max(1.0)) as usize;
        let segment = chunk * (SEGMENT_CHUNKS[1] * ratio).clamp(SEGMENT_CHUNKS[0], SEGMENT_CHUNKS[1]) as usize;
        let design = Design { channels, clock, rate, file_rate, filter, chunk, segment };
        Self { design, resamplers: Default::default(), input: Held::new(channels, 0) }
    }

    /// Fills (channels, samples) from the recording's sample `from` on.
    pub fn fill(&mut self, read: Read, mut from: i64, mut block: ArrayViewMut2<f32>) -> io::Result<()> {
        let segment = self.design.segment as i64;
        while block.ncols() > 0 {
            let first = from;
            let mut parts: [_; AT_ONCE] = Default::default();
            for _ in 0..AT_ONCE {
                let length = block.ncols().min((segment - from.rem_euclid(segment)) as usize);
                if length == 0 {
                    break;
                }
                let (part, rest) = block.split_at(Axis(1), length);
                parts[from.div_euclid(segment).rem_euclid(AT_ONCE as i64) as usize] = Some((from, part));
                (from, block) = (from + length as i64, rest);
            }
            self.hold_input(read, first, from)?;
            let (design, input) = (&self.design, &self.input);
            self.resamplers.par_iter_mut().zip(parts).try_for_each(|(resampler, part)| {
                let Some((from, part)) = part else { return Ok(()) };
                resampler.get_or_insert_with(|| Steered::new(design)).fill(design, input, from, part)
            })?;
        }
        Ok(())
    }

    /// Reads on until all is held that the output from `from` to `end` needs.
    fn hold_input(&mut self, read: Read, from: i64, end: i64) -> io::Result<()> {
        let design = &self.design;
        let (chunk, taps) = (design.chunk as i64, design.filter.sinc_len as f64);
        let first = (design.in_file(design.segment_start(from) - chunk) - taps).max(0.0) as usize;
        let last = (design.in_file(end + chunk) + taps).max(0.0) as usize;
        if !(self.input.start()..=self.input.end()).contains(&first) {
            self.input = Held::new(design.channels, first);
        }
        let next = read(self.input.end() as i64, last.saturating_sub(self.input.end()))?;
        self.input.push(&[next], first);
        Ok(())
    }
}

impl Design {
    /// Where a sample of the recording lies in the file, in the file's samples.
    fn in_file(&self, sample: i64) -> f64 {
        self.clock.at(sample as f64 / self.rate) * self.file_rate
    }

    fn segment_start(&self, sample: i64) -> i64 {
        sample - sample.rem_euclid(self.segment as i64)
    }
}

impl Steered {
    fn new(design: &Design) -> Self {
        let Design { channels, chunk, ref filter, .. } = *design;
        let ratio = design.rate / design.file_rate;
        let resampler = Async::new_sinc(ratio, MAX_STRETCH, filter, chunk, channels, FixedAsync::Output)
            .expect("both rates are within the limits");
        Self { resampler, chunk: vec![0.0; channels * chunk], chunk_start: None, last_output: 0.0, next_input: 0 }
    }

    /// Fills (channels, samples), which lie in one segment, from the recording's sample `from` on.
    fn fill(&mut self, design: &Design, input: &Held, mut from: i64, mut block: ArrayViewMut2<f32>) -> io::Result<()> {
        let (length, segment_start) = (design.chunk, design.segment_start(from));
        let mut start = match self.chunk_start {
            Some(start) if (segment_start..=from).contains(&start) => start,
            _ => self.restart(design, input, segment_start)?,
        };
        while block.ncols() > 0 {
            while from >= start + length as i64 {
                start += length as i64;
                self.compute(design, input, start)?;
            }
            let chunk = ArrayView2::from_shape((block.nrows(), length), &self.chunk).expect("sized for a chunk");
            let at = (from - start) as usize;
            let count = block.ncols().min(length - at);
            block.slice_mut(s![.., ..count]).assign(&chunk.slice(s![.., at..at + count]));
            block.slice_collapse(s![.., count..]);
            from += count as i64;
        }
        Ok(())
    }

    /// Runs in over the chunk before `from`, which fills the filter and takes up the fraction of a
    /// sample by which the file is off. Returns that chunk's start.
    fn restart(&mut self, design: &Design, input: &Held, from: i64) -> io::Result<i64> {
        let start = from - design.chunk as i64;
        // After a reset, rubato stands half a filter, less one phase, before the first sample fed.
        let lag = design.filter.sinc_len as f64 / 2.0 - 1.0 / PHASES as f64;
        self.resampler.reset();
        self.next_input = (design.in_file(start - 1) + lag).round() as i64;
        self.last_output = self.next_input as f64 - lag;
        self.compute(design, input, start)?;
        Ok(start)
    }

    fn compute(&mut self, design: &Design, input: &Held, start: i64) -> io::Result<()> {
        let (channels, length) = (design.channels, design.chunk);
        let target = design.in_file(start + length as i64 - 1);
        self.resampler
            .set_resample_ratio(length as f64 / (target - self.last_output), false)
            .map_err(io::Error::other)?;
        let needed = self.resampler.input_frames_next();
        let samples = input.read_all(self.next_input, needed).into_raw_vec_and_offset().0;
        let samples = SequentialSlice::new(&samples, channels, needed).expect("read to size");
        let mut output = SequentialSlice::new_mut(&mut self.chunk, channels, length).expect("sized for a chunk");
        self.resampler.process_into_buffer(&samples, &mut output, None).map_err(io::Error::other)?;
        self.chunk_start = Some(start);
        self.last_output = target;
        self.next_input += needed as i64;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    #[test]
    fn a_tone_is_read_on_the_other_clock_to_within_80_db() {
        let speed = 1.0 + 300e-6;
        for (file_rate, rate, hertz) in [
            (48_000, 48_000, 20_000.0),
            (44_100, 44_100, 20_000.0),
            (16_000, 16_000, 7500.0),
            (44_100, 48_000, 19_500.0),
            (48_000, 16_000, 7100.0),
        ] {
            let tone = |seconds: f64| (TAU * hertz * seconds).sin() as f32;
            let mut read = |from: i64, length| {
                Ok(Array2::from_shape_fn((1, length), |(_, n)| tone((from + n as i64) as f64 / f64::from(file_rate))))
            };
            let clock = Clock::through(vec![[0.0, 0.1234], [1.0, 0.1234 + speed]]);
            let mut block = Array2::zeros((1, 140_000));
            Resampled::new(1, file_rate, clock.clone(), rate).fill(&mut read, 0, block.view_mut()).unwrap();
            let errors = block.indexed_iter().map(|((_, n), got)| got - tone(clock.at(n as f64 / f64::from(rate))));
            let worst = errors.map(f32::abs).fold(0.0, f32::max);
            assert!(worst < 1e-4, "{worst} from {file_rate} to {rate} Hz");
        }
    }

    #[test]
    fn reads_of_any_length_give_the_same_samples_and_never_go_back_in_the_file() {
        let resample = |lengths: usize| {
            let mut end = 0;
            let mut read = |from: i64, length| {
                assert_eq!(from, end);
                end += length as i64;
                Ok(Array2::from_shape_fn((1, length), |(_, n)| ((from + n as i64) % 101) as f32))
            };
            let clock = Clock::through(vec![[0.0, 0.5], [1.0, 1.5001]]);
            let mut resampled = Resampled::new(1, 48_000, clock, 48_000);
            let mut all = Array2::zeros((1, 1_200_000));
            for (index, block) in all.axis_chunks_iter_mut(Axis(1), lengths).enumerate() {
                resampled.fill(&mut read, (index * lengths) as i64 - 24_000, block).unwrap();
            }
            all
        };
        assert!(resample(50_001) == resample(1_200_000));
    }
}
