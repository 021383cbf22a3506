//! Reading a file on another's clock.

use std::io;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, s};
use rubato::{
    Adjustable, Async, FixedAsync, Resampler, SincInterpolationParameters, SincInterpolationType, WindowFunction,
    audioadapter_buffers::direct::SequentialSlice,
};

use super::clock::Clock;

/// The ratio is set anew for each chunk of this many samples at the lower rate.
const CHUNK: usize = 4096;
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

/// A sinc resampler, steered so that each chunk ends exactly where the clock says.
pub struct Resampled {
    resampler: Async<f32>,
    clock: Clock,
    rate: f64,
    file_rate: f64,
    taps: usize,
    /// The last output as (channels, CHUNK), and the recording's sample at which it starts.
    chunk: Vec<f32>,
    chunk_start: Option<i64>,
    /// Where in the file, in its samples, the last output sample lay.
    last_output: f64,
    /// The file's next sample to feed.
    next_input: i64,
}

impl Resampled {
    /// Between equal rates, no input is read from further away than this.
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
        let resampler = Async::new_sinc(ratio, MAX_STRETCH, &filter, chunk_length(ratio), channels, FixedAsync::Output)
            .expect("both rates are within the limits");
        let chunk = vec![0.0; channels * chunk_length(ratio)];
        Self { resampler, clock, rate, file_rate, taps, chunk, chunk_start: None, last_output: 0.0, next_input: 0 }
    }

    /// Fills (channels, samples) from the recording's sample `from` on.
    pub fn fill(&mut self, read: Read, mut from: i64, mut block: ArrayViewMut2<f32>) -> io::Result<()> {
        let length = self.resampler.output_frames_next();
        let mut start = match self.chunk_start {
            Some(start) if start <= from => start,
            _ => self.restart(read, from)?,
        };
        while block.ncols() > 0 {
            while from >= start + length as i64 {
                start += length as i64;
                self.compute(read, start)?;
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
    fn restart(&mut self, read: Read, from: i64) -> io::Result<i64> {
        let start = from - self.resampler.output_frames_next() as i64;
        // After a reset, rubato stands half a filter, less one phase, before the first sample fed.
        let lag = self.taps as f64 / 2.0 - 1.0 / PHASES as f64;
        self.resampler.reset();
        self.next_input = (self.in_file(start - 1) + lag).round() as i64;
        self.last_output = self.next_input as f64 - lag;
        self.compute(read, start)?;
        Ok(start)
    }

    /// Where a sample of the recording lies in the file, in the file's samples.
    fn in_file(&self, sample: i64) -> f64 {
        self.clock.at(sample as f64 / self.rate) * self.file_rate
    }

    fn compute(&mut self, read: Read, start: i64) -> io::Result<()> {
        let channels = self.resampler.nbr_channels();
        let length = self.resampler.output_frames_next();
        let target = self.in_file(start + length as i64 - 1);
        self.resampler
            .set_resample_ratio(length as f64 / (target - self.last_output), false)
            .map_err(io::Error::other)?;
        let needed = self.resampler.input_frames_next();
        let samples = read(self.next_input, needed)?.into_raw_vec_and_offset().0;
        let samples = SequentialSlice::new(&samples, channels, needed).expect("read to size");
        let mut output = SequentialSlice::new_mut(&mut self.chunk, channels, length).expect("sized for a chunk");
        self.resampler.process_into_buffer(&samples, &mut output, None).map_err(io::Error::other)?;
        self.chunk_start = Some(start);
        self.last_output = target;
        self.next_input += needed as i64;
        Ok(())
    }
}

/// A chunk spans at least [`CHUNK`] samples at both rates, so that the run-in covers the filter.
fn chunk_length(ratio: f64) -> usize {
    (CHUNK as f64 * ratio.max(1.0)) as usize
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
            let mut block = Array2::zeros((1, 10_000));
            Resampled::new(1, file_rate, clock.clone(), rate).fill(&mut read, 0, block.view_mut()).unwrap();
            let errors = block.indexed_iter().map(|((_, n), got)| got - tone(clock.at(n as f64 / f64::from(rate))));
            let worst = errors.map(f32::abs).fold(0.0, f32::max);
            assert!(worst < 1e-4, "{worst} from {file_rate} to {rate} Hz");
        }
    }
}
