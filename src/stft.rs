//! The short-time Fourier transform, between signals and tiles of bins.
//!
//! Bin k of a frame of N samples is centred on (k + ½)/N cycles a sample. The half-bin shift gives
//! exactly N/2 complex bins, with no real-valued ones at 0 and at half the rate, so the tiles come
//! out even. It also needs only one complex FFT of N/2 points:
//!
//! z(n) = (x(n) − j x(n + N/2)) e^(−jπn/N),  X(2k) = Z(k),  X(2k + 1) = Z(N/2 − 1 − k)*.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use ndarray::{Array2, s};
use num_complex::Complex32;
use rayon::prelude::*;
use rustfft::{Fft, FftDirection, FftPlanner};

use crate::lanes::MAX_WIDTH;
use crate::lanes::prelude::*;

/// The bins that are transformed before they are dealt out to the tiles, so that each tile is written in long runs; and the
/// fewest frames that they make up.
const BATCH_BINS: usize = 24_576;
const BATCH_FRAMES: usize = 8;
/// Bins between two frames of a batch. Without them, all the frames would compete for the same lines of the cache.
const PADDING: usize = 8;
/// Frames in one parallel job.
const JOB: usize = 48;
/// The bytes of output for each thread that are cleared and then filled in one round, before they leave the last-level cache.
const ROUND_BYTES: usize = 1 << 20;

/// (channels, samples) that need not lie in memory as such.
pub trait Signals: Sync {
    fn channels(&self) -> usize;
    /// Some of a channel's samples, made in `scratch` if they have to be made.
    fn samples<'a>(&'a self, channel: usize, samples: Range<usize>, scratch: &'a mut Vec<f32>) -> &'a [f32];
}

impl Signals for Array2<f32> {
    fn channels(&self) -> usize {
        self.nrows()
    }

    fn samples<'a>(&'a self, channel: usize, samples: Range<usize>, scratch: &'a mut Vec<f32>) -> &'a [f32] {
        let part = self.slice(s![channel, samples]);
        part.to_slice().unwrap_or_else(|| {
            *scratch = part.to_vec();
            scratch
        })
    }
}

/// A Hann-windowed transform of signals of one length. White noise of variance v has power v in every bin.
#[derive(Clone)]
pub struct Stft<S: Simd> {
    simd: S,
    size: usize,
    hop: usize,
    length: usize,
    rate: u32,
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
    analysis: Vec<f32>,
    /// The dual window, with the inverse FFT's factor.
    synthesis: Vec<f32>,
    /// e^(−jπn/N)
    twiddles: Vec<Complex<S>>,
}

/// The frame size nearest to `ms`: 2ᵏ or 3 · 2ᵏ samples, and a whole number of the widest tiles.
pub fn frame_size(ms: f32, rate: u32) -> usize {
    let wanted = (ms * rate as f32 / 1000.0).max((4 * MAX_WIDTH) as f32);
    let nearest = |base: f32| base * (wanted / base).log2().round().exp2();
    let miss = |size: f32| (size / wanted).ln().abs();
    (if miss(nearest(3.0)) < miss(nearest(1.0)) { nearest(3.0) } else { nearest(1.0) }) as usize
}

/// The whole factors by which a rate can be lowered, to a whole rate that still holds the band below `hertz`.
pub fn strides(rate: u32, hertz: f32) -> impl DoubleEndedIterator<Item = usize> {
    (1..=(rate as f32 / (2.0 * hertz)) as usize).filter(move |&stride| (rate as usize).is_multiple_of(stride))
}

pub(crate) fn planned(size: usize, direction: FftDirection) -> Arc<dyn Fft<f32>> {
    static PLANNER: LazyLock<Mutex<FftPlanner<f32>>> = LazyLock::new(|| Mutex::new(FftPlanner::new()));
    PLANNER.lock().unwrap_or_else(PoisonError::into_inner).plan_fft(size, direction)
}

/// An inverse FFT, planned once for the process.
pub fn inverse_fft(size: usize) -> Arc<dyn Fft<f32>> {
    planned(size, FftDirection::Inverse)
}

impl<S: Simd> Stft<S> {
    /// `size` comes from [`frame_size`], and `hop` is at most half of it if anything is to be synthesised.
    pub fn new(simd: S, size: usize, hop: usize, length: usize, rate: u32) -> Self {
        let angle = |n: f64| (PI * n / size as f64) as f32;
        let gain = (8.0 / (3.0 * size as f32)).sqrt();
        let analysis: Vec<f32> = (0..size).map(|n| gain * angle(n as f64 + 0.5).sin().powi(2)).collect();
        let overlap: Vec<f32> =
            (0..hop.min(size)).map(|n| analysis[n..].iter().step_by(hop).map(|w| w * w).sum()).collect();
        let twiddles: Vec<_> = (0..size / 2).map(|n| Complex32::cis(-angle(n as f64))).collect();
        Self {
            simd,
            size,
            hop,
            length,
            rate,
            forward: planned(size / 2, FftDirection::Forward),
            inverse: inverse_fft(size / 2),
            synthesis: analysis
                .iter()
                .zip(overlap.iter().cycle())
                .map(|(w, sum)| w / (sum * (size / 2) as f32))
                .collect(),
            analysis,
            twiddles: twiddles.chunks_exact(width::<S>()).map(|lanes| Complex::load(simd, lanes)).collect(),
        }
    }

    /// The transform with the same frames, and the same bins and more, for `length` samples at a multiple of the rate.
    pub fn widened(&self, rate: u32, length: usize) -> Self {
        match (rate / self.rate) as usize {
            1 => self.clone(),
            factor => Self::new(self.simd, factor * self.size, factor * self.hop, length, rate),
        }
    }

    /// The transform with the same frames and fewer bins, at the lowest fraction of the rate that holds the band below `hertz`.
    pub fn narrowed(&self, hertz: f32) -> Self {
        let keeps_frames =
            |&factor: &usize| [self.hop, self.size / (2 * MAX_WIDTH)].iter().all(|whole| whole.is_multiple_of(factor));
        match strides(self.rate, hertz).rfind(keeps_frames) {
            None | Some(1) => self.clone(),
            Some(factor) => {
                let (length, rate) = (self.length.div_ceil(factor), self.rate / factor as u32);
                Self::new(self.simd, self.size / factor, self.hop / factor, length, rate)
            }
        }
    }

    /// The number of frames. Frame t ends at sample (t + 1) · hop, so every sample is in as many frames.
    pub fn frames(&self) -> usize {
        (self.length + self.size - 1) / self.hop
    }

    /// The frames that end within the signal. The rest hold a cut that no room could make.
    pub fn uncut_frames(&self) -> usize {
        (self.length / self.hop).max(1)
    }

    /// The frames that hold nothing of the signal outside `samples`; at least one.
    pub fn frames_within(&self, samples: Range<usize>) -> Range<usize> {
        let end = (samples.end / self.hop).max(1);
        let start = if samples.start == 0 { 0 } else { (samples.start + self.size).div_ceil(self.hop) - 1 };
        start.min(end - 1)..end
    }

    /// How many independent samples the uncut frames are worth: about two for each window's length.
    pub fn independent_frames(&self) -> f32 {
        2.0 * (self.uncut_frames() * self.hop) as f32 / self.size as f32
    }

    /// The sample in the middle of a frame.
    pub fn centre(&self, frame: usize) -> f32 {
        ((frame + 1) * self.hop) as f32 - self.size as f32 / 2.0
    }

    /// The time in the middle of a frame.
    pub fn seconds(&self, frame: usize) -> f32 {
        self.centre(frame) / self.rate as f32
    }

    pub fn rate(&self) -> u32 {
        self.rate
    }

    /// Of the signals, in samples.
    pub fn length(&self) -> usize {
        self.length
    }

    pub fn hop(&self) -> usize {
        self.hop
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn tiles(&self) -> usize {
        self.size / 2 / width::<S>()
    }

    pub fn hop_seconds(&self) -> f32 {
        self.hop as f32 / self.rate as f32
    }

    pub fn window_ms(&self) -> f32 {
        1000.0 / self.bin_hertz()
    }

    pub fn bin_hertz(&self) -> f32 {
        self.rate as f32 / self.size as f32
    }

    /// The number of tiles below about `hertz`: the same bins on every instruction set.
    pub fn tiles_below(&self, hertz: f32) -> usize {
        let groups = (hertz / self.bin_hertz() / MAX_WIDTH as f32).round().max(1.0) as usize;
        groups.saturating_mul(MAX_WIDTH / width::<S>()).min(self.tiles())
    }

    /// The frequency in the middle of a tile.
    pub fn tile_hertz(&self, tile: usize) -> f32 {
        (tile as f32 + 0.5) * width::<S>() as f32 * self.bin_hertz()
    }

    /// (channels, samples) to tiles of (channels, frames).
    pub fn analyse(&self, signals: &dyn Signals) -> Vec<Tile<S>> {
        self.analyse_lowest(signals, self.tiles())
    }

    /// The lowest `tiles` tiles of [`Self::analyse`].
    pub fn analyse_lowest(&self, signals: &dyn Signals, tiles: usize) -> Vec<Tile<S>> {
        let (channels, frames) = (signals.channels(), self.frames());
        let mut spectra: Vec<_> = (0..tiles).map(|_| Tile::with_capacity(channels, frames)).collect();
        let per_channel = frames.div_ceil(JOB);
        for round in rounds(channels, tiles * frames * size_of::<Complex<S>>()) {
            let rows = spectra.par_iter_mut().map(|tile| tile.grow(round.len(), Complex::zero(self.simd)));
            let mut jobs: Vec<_> = (0..round.len() * per_channel).map(|_| Vec::with_capacity(tiles)).collect();
            for rows in rows.collect::<Vec<_>>() {
                jobs.iter_mut().zip(rows.flat_map(|row| row.chunks_mut(JOB))).for_each(|(job, run)| job.push(run));
            }
            jobs.into_par_iter().enumerate().for_each_init(
                || self.scratch(),
                |scratch, (job, mut runs)| {
                    let (channel, first) = (round.start + job / per_channel, job % per_channel * JOB);
                    analyse_run(self.simd, self, signals, channel, first, &mut runs, scratch);
                },
            );
        }
        spectra
    }

    /// Tiles of (channels, frames) to (channels, samples). Tiles missing from the top are silent.
    pub fn synthesise(&self, spectra: &[Tile<S>]) -> Array2<f32> {
        self.synthesise_sharing(spectra, &[], &Matrix::filled(0, 1, 0.0))
    }

    /// The same, where the tiles `above` have one row, of which each channel has its (channels, frames) `shares`.
    pub fn synthesise_sharing(&self, own: &[Tile<S>], above: &[Tile<S>], shares: &Matrix<f32>) -> Array2<f32> {
        let (channels, spectra) = (own[0].height(), &Spectra { own, above, shares });
        let mut signals = Matrix::with_capacity(channels, self.length);
        // Neighbouring jobs both transform the frames on their border, so jobs are long.
        let span = self.length.div_ceil(self.hop).div_ceil(self.frames().div_ceil(2 * JOB)) * self.hop;
        for round in rounds(channels, self.length * size_of::<f32>()) {
            let rows = signals.grow(round.len(), 0.0).zip(round);
            let jobs = rows.flat_map(|(row, channel)| row.chunks_mut(span).enumerate().map(move |job| (channel, job)));
            jobs.collect::<Vec<_>>().into_par_iter().for_each_init(
                || self.scratch(),
                |scratch, (channel, (job, out))| {
                    synthesise_run(self.simd, self, spectra, channel, job * span, out, scratch)
                },
            );
        }
        signals.into()
    }

    /// The frames of a batch.
    fn batch(&self) -> usize {
        (BATCH_BINS / (self.size / 2)).clamp(BATCH_FRAMES, JOB)
    }

    fn scratch(&self) -> Scratch {
        let fft = self.forward.get_inplace_scratch_len().max(self.inverse.get_inplace_scratch_len());
        Scratch {
            signal: Vec::new(),
            frame: vec![0.0; self.size],
            batch: vec![Complex32::ZERO; self.batch() * (self.size / 2 + PADDING)],
            fft: vec![Complex32::ZERO; fft],
        }
    }

    /// Where a frame meets the given samples: the range within the frame, and within those samples.
    fn overlap(&self, frame: usize, samples: Range<usize>) -> (Range<usize>, Range<usize>) {
        let end = (frame + 1) * self.hop;
        let from = end.saturating_sub(self.size).max(samples.start);
        let to = end.min(samples.end);
        (from + self.size - end..to + self.size - end, from - samples.start..to - samples.start)
    }
}

/// The channels, of so many bytes each, in groups of about [`ROUND_BYTES`] for each thread.
fn rounds(channels: usize, bytes: usize) -> impl Iterator<Item = Range<usize>> {
    let step = (ROUND_BYTES * rayon::current_num_threads() / bytes.max(1)).max(1);
    (0..channels).step_by(step).map(move |first| first..channels.min(first + step))
}

/// What [`Stft::synthesise_sharing`] is given.
struct Spectra<'a, S: Simd> {
    own: &'a [Tile<S>],
    above: &'a [Tile<S>],
    shares: &'a Matrix<f32>,
}

struct Scratch {
    signal: Vec<f32>,
    frame: Vec<f32>,
    batch: Vec<Complex32>,
    fft: Vec<Complex32>,
}

/// Fills `runs`, one for each tile, with a channel's frames from `first` on.
#[simd]
fn analyse_run<S: Simd>(
    simd: S,
    stft: &Stft<S>,
    signals: &dyn Signals,
    channel: usize,
    first: usize,
    runs: &mut [&mut [Complex<S>]],
    scratch: &mut Scratch,
) {
    let (half, pitch) = (stft.size / 2, stft.size / 2 + PADDING);
    let frames = runs[0].len();
    // Frames that overlap share one stretch of samples.
    let step = if stft.hop < stft.size { stft.batch() } else { 1 };
    for done in (0..frames).step_by(step) {
        let batch = &mut scratch.batch[..step.min(frames - done) * pitch];
        let start = ((first + done + 1) * stft.hop).saturating_sub(stft.size);
        let held = start..((first + done + step) * stft.hop).min(stft.length);
        let signal = signals.samples(channel, held.clone(), &mut scratch.signal);
        for (index, z) in batch.chunks_exact_mut(pitch).enumerate() {
            let z = &mut z[..half];
            let (inside, samples) = stft.overlap(first + done + index, held.clone());
            let mut frame = &signal[samples];
            if frame.len() < stft.size {
                scratch.frame.fill(0.0);
                scratch.frame[inside].copy_from_slice(frame);
                frame = &scratch.frame;
            }
            let (samples, window) = (halves::<S>(frame), halves::<S>(&stft.analysis));
            for (((z, &twiddle), (early, late)), (rising, falling)) in
                z.chunks_exact_mut(width::<S>()).zip(&stft.twiddles).zip(samples).zip(window)
            {
                let re = Real::<S>::from_slice(simd, early) * Real::<S>::from_slice(simd, rising);
                let im = Real::<S>::from_slice(simd, late) * Real::<S>::from_slice(simd, falling);
                twiddle.mul_conj(Complex { re, im }).store(z);
            }
            stft.forward.process_with_scratch(z, &mut scratch.fft);
        }
        for (tile, run) in runs.iter_mut().enumerate() {
            for (out, z) in run[done..].iter_mut().zip(batch.chunks_exact(pitch)) {
                *out = gather(simd, tile, &z[..half]);
            }
        }
    }
}

/// Adds to `out`, which begins at sample `start`, every frame that reaches into it.
#[simd]
fn synthesise_run<S: Simd>(
    simd: S,
    stft: &Stft<S>,
    &Spectra { own, above, shares }: &Spectra<S>,
    channel: usize,
    start: usize,
    out: &mut [f32],
    scratch: &mut Scratch,
) {
    let (half, pitch) = (stft.size / 2, stft.size / 2 + PADDING);
    let end = start + out.len();
    let frames = start / stft.hop..(end + stft.size - 1) / stft.hop;
    for first in frames.clone().step_by(stft.batch()) {
        let batch = &mut scratch.batch[..stft.batch().min(frames.end - first) * pitch];
        if own.len() + above.len() < stft.tiles() {
            batch.fill(Complex32::ZERO);
        }
        for (index, tile) in own.iter().enumerate() {
            for (&bins, z) in tile[channel][first..].iter().zip(batch.chunks_exact_mut(pitch)) {
                scatter(bins, index, &mut z[..half]);
            }
        }
        for (index, tile) in (own.len()..).zip(above) {
            let frames = tile[0][first..].iter().zip(&shares[channel][first..]);
            for ((bins, &share), z) in frames.zip(batch.chunks_exact_mut(pitch)) {
                scatter(bins.scale(splat(simd, share)), index, &mut z[..half]);
            }
        }
        for (index, z) in batch.chunks_exact_mut(pitch).enumerate() {
            let z = &mut z[..half];
            stft.inverse.process_with_scratch(z, &mut scratch.fft);
            let (early, late) = scratch.frame.split_at_mut(half);
            let frame = early.chunks_exact_mut(width::<S>()).zip(late.chunks_exact_mut(width::<S>()));
            for ((z, twiddle), (early, late)) in z.chunks_exact(width::<S>()).zip(&stft.twiddles).zip(frame) {
                let turned = twiddle.mul_conj(Complex::load(simd, z));
                turned.re.store_slice(early);
                turned.im.store_slice(late);
            }
            let (inside, samples) = stft.overlap(first + index, start..end);
            let windowed = scratch.frame[inside.clone()].iter().zip(&stft.synthesis[inside]);
            for (out, (sample, weight)) in out[samples].iter_mut().zip(windowed) {
                *out += sample * weight;
            }
        }
    }
}

/// The two halves of a frame side by side, a vector at a time.
#[inline(always)]
fn halves<S: Simd>(frame: &[f32]) -> impl Iterator<Item = (&[f32], &[f32])> {
    let (early, late) = frame.split_at(frame.len() / 2);
    early.chunks_exact(width::<S>()).zip(late.chunks_exact(width::<S>()))
}

/// A `tile`'s even bins from the start of Z, and its odd bins, conjugated, from its end backwards.
#[inline(always)]
fn gather<S: Simd>(simd: S, tile: usize, z: &[Complex32]) -> Complex<S> {
    let pairs = width::<S>() / 2;
    let (low, high) = (&z[tile * pairs..][..pairs], &z[z.len() - (tile + 1) * pairs..][..pairs]);
    let low = Real::<S>::from_slice(simd, bytemuck::cast_slice(low));
    let high = Real::<S>::from_slice(simd, bytemuck::cast_slice(high)).reverse();
    let (low_re, low_im) = low.deinterleave(low);
    let (high_im, high_re) = high.deinterleave(high);
    Complex { re: low_re.zip_low(high_re), im: low_im.zip_low(-high_im) }
}

/// The inverse of [`gather`].
#[inline(always)]
fn scatter<S: Simd>(bins: Complex<S>, tile: usize, z: &mut [Complex32]) {
    let (pairs, half) = (width::<S>() / 2, z.len());
    let (even_re, odd_re) = bins.re.deinterleave(bins.re);
    let (even_im, odd_im) = bins.im.deinterleave(bins.im);
    even_re.zip_low(even_im).store_slice(bytemuck::cast_slice_mut(&mut z[tile * pairs..][..pairs]));
    (-odd_im)
        .zip_low(odd_re)
        .reverse()
        .store_slice(bytemuck::cast_slice_mut(&mut z[half - (tile + 1) * pairs..][..pairs]));
}
