//! One pass over a recording that sums up what [`super::survey`] needs, in bounded memory.

use std::ops::Range;

use ndarray::{Array2, ArrayViewMut1, s};
use rayon::prelude::*;

use super::coherence::Coherence;
use super::unwrap::unwrap;
use super::{bursts, processed};
use crate::lanes::dot;
use crate::lanes::prelude::*;

/// Shorter runs of zeros happen in any quiet signal.
pub const SHORTEST_RUN_SECONDS: f32 = 0.02;
/// The stretch in which clipping is looked for, and by which its time is given.
const STRETCH_SECONDS: f32 = 0.1;
/// A flat peak is clipped if it is entered or left by more than this many of the signal's smallest steps. Dither and faint
/// rumble repeat their extreme values too, but reach them a step or two at a time.
const STEEP: f32 = 4.5;
/// Samples converted to f64 at a time, which stay in the first-level cache, and those of one parallel job.
const CHUNK: usize = 512;
const JOB: usize = 64 * CHUNK;

/// The top or the bottom of a channel.
#[derive(Clone, Default)]
pub struct Extreme {
    pub size: f32,
    /// How often it came twice running, and the stretches in which it did.
    pub pairs: usize,
    pub places: Vec<Range<usize>>,
}

/// The sums for one channel.
#[derive(Clone, Default)]
pub struct ChannelMeasurements {
    pub sum: f64,
    pub not_finite: usize,
    /// The top and the bottom.
    pub extremes: [Extreme; 2],
    /// The samples that had wrapped around, and the stretches that they lie in.
    pub wrapped: usize,
    pub wraps: Vec<Range<usize>>,
    /// The runs of exact zeros; the last may still be short.
    zeros: Vec<Range<usize>>,
    /// Where corrupt samples were silenced.
    pub bursts: Vec<Range<usize>>,
    /// The level in dB over the first short stretches.
    pub levels: Vec<f32>,
}

pub struct Measurements {
    pub channels: Vec<ChannelMeasurements>,
    /// Σ x xᵀ, lower triangle.
    pub products: Array2<f64>,
    pub(super) coherence: Coherence,
    pub length: usize,
    rate: u32,
}

impl Measurements {
    pub fn new(channels: usize, rate: u32) -> Self {
        Self {
            channels: vec![ChannelMeasurements::default(); channels],
            products: Array2::zeros((channels, channels)),
            coherence: Coherence::new(channels, rate),
            length: 0,
            rate,
        }
    }

    /// Takes in the next samples, (channels, samples) in standard layout, and mends those that are not finite, wrapped
    /// around or corrupt.
    pub fn add<S: Simd>(&mut self, simd: S, samples: &mut Array2<f32>) {
        let start = self.length;
        let shortest = self.samples(SHORTEST_RUN_SECONDS);
        let span = self.samples(STRETCH_SECONDS);
        let rate = self.rate;
        // Every flaw that is mended here makes a large step, which most recordings lack.
        let rough = self.channels.par_iter_mut().zip(samples.outer_iter_mut()).map(|(channel, mut row)| {
            if has_only_small_steps(simd, row.as_slice().unwrap_or_default()) {
                return false;
            }
            channel.not_finite += fill_in(row.view_mut());
            if let Some((count, within)) = unwrap(row.into_slice().unwrap_or_default()) {
                channel.wrapped += count;
                channel.wraps.push(start + within.start..start + within.end);
            }
            true
        });
        let rough: Vec<bool> = rough.collect();
        let bursts =
            |(channel, is_rough)| if is_rough { bursts::find(&rows(samples), channel, rate) } else { Vec::new() };
        let found: Vec<_> = rough.into_par_iter().enumerate().map(bursts).collect();
        for ((channel, mut row), bursts) in self.channels.iter_mut().zip(samples.rows_mut()).zip(found) {
            bursts.iter().for_each(|burst| row.slice_mut(s![burst.clone()]).fill(0.0));
            channel.bursts.extend(bursts.into_iter().map(|burst| start + burst.start..start + burst.end));
        }
        let rows = rows(samples);
        // Three raw channels and their output are the fewest in which one can be told.
        let levels = if rows.len() > 3 { processed::MOST_STEPS } else { 0 };
        let step = self.samples(processed::STEP_SECONDS);
        self.channels.par_iter_mut().zip(&rows).for_each(|(channel, row)| {
            channel.add_zeros(row, start, shortest);
            channel
                .levels
                .extend(row.chunks_exact(step).take(levels - channel.levels.len()).map(|stretch| level(simd, stretch)));
            row.chunks(span)
                .enumerate()
                .for_each(|(index, stretch)| add_extremes(simd, channel, stretch, start + index * span));
        });
        self.coherence.add(simd, &rows, start);
        let starts: Vec<usize> = (0..samples.ncols()).step_by(JOB).collect();
        let parts = starts.par_iter().map(|&from| moments(simd, &rows, from..samples.ncols().min(from + JOB)));
        for (sums, products) in parts.collect::<Vec<_>>() {
            self.channels.iter_mut().zip(sums).for_each(|(channel, sum)| channel.sum += sum);
            self.products += &products;
        }
        self.length += samples.ncols();
    }

    fn samples(&self, seconds: f32) -> usize {
        (seconds * self.rate as f32) as usize
    }

    /// A channel's runs of exact zeros, in order.
    pub fn zeros(&self, channel: usize) -> Vec<Range<usize>> {
        self.channels[channel]
            .zeros
            .iter()
            .filter(|run| run.len() >= self.samples(SHORTEST_RUN_SECONDS))
            .cloned()
            .collect()
    }
}

impl ChannelMeasurements {
    pub fn peak(&self) -> f32 {
        self.extremes[0].size.max(self.extremes[1].size)
    }

    fn add_zeros(&mut self, row: &[f32], start: usize, shortest: usize) {
        // A run that is long enough, or may become so, holds a probe or the row's last sample.
        let mut scanned = 0;
        for probe in (0..row.len()).step_by(shortest).chain([row.len() - 1]) {
            if probe < scanned || row[probe] != 0.0 {
                continue;
            }
            let from = probe - row[..probe].iter().rev().take_while(|&&sample| sample == 0.0).count();
            scanned = probe + row[probe..].iter().take_while(|&&sample| sample == 0.0).count();
            match self.zeros.last_mut() {
                Some(run) if run.end == start + from => run.end = start + scanned,
                Some(run) if run.len() < shortest => *run = start + from..start + scanned,
                _ => self.zeros.push(start + from..start + scanned),
            }
        }
    }
}

fn rows(samples: &Array2<f32>) -> Vec<&[f32]> {
    samples.as_slice().unwrap_or_default().chunks(samples.ncols().max(1)).collect()
}

/// Whether all the samples are finite, and no step between two is large enough for a burst.
#[simd]
fn has_only_small_steps<S: Simd>(_: S, row: &[f32]) -> bool {
    let Some(later) = row.get(1..) else { return true };
    // The bits of positive floats are in the order of their values, and those of NaN come last.
    let mut largest = 0;
    for (before, after) in row.iter().zip(later) {
        largest = largest.max((after - before).abs().to_bits());
    }
    row[0].is_finite() && f32::from_bits(largest).powi(2) < bursts::LOUD
}

#[simd]
fn level<S: Simd>(simd: S, stretch: &[f32]) -> f32 {
    10.0 * dot(simd, stretch, stretch).clamp(1e-12, 1e30).log10()
}

/// Replaces each sample that is not finite by the mean of its neighbours, and counts them.
pub fn fill_in(mut row: ArrayViewMut1<f32>) -> usize {
    let row = row.as_slice_mut().unwrap_or_default();
    let count = row.iter().filter(|sample| !sample.is_finite()).count();
    for index in 0..if count == 0 { 0 } else { row.len() } {
        if !row[index].is_finite() {
            let finite = |at: usize| row.get(at).copied().filter(|sample| sample.is_finite()).unwrap_or(0.0);
            row[index] = finite(index.wrapping_sub(1)) / 2.0 + finite(index + 1) / 2.0;
        }
    }
    count
}

#[simd]
fn add_extremes<S: Simd>(simd: S, channel: &mut ChannelMeasurements, stretch: &[f32], start: usize) {
    let (mut tops, mut bottoms) = (splat(simd, 0.0), splat(simd, 0.0));
    let vectors = stretch.chunks_exact(width::<S>());
    let rest = vectors.remainder().iter().copied();
    for samples in vectors {
        let samples = Real::<S>::from_slice(simd, samples);
        (tops, bottoms) = (tops.max(samples), bottoms.min(samples));
    }
    let peaks = [rest.clone().fold(tops.reduce_max(), f32::max), rest.fold(bottoms.reduce_min(), f32::min)];
    for (extreme, peak) in channel.extremes.iter_mut().zip(peaks) {
        if peak.abs() > extreme.size {
            *extreme = Extreme { size: peak.abs(), ..Extreme::default() };
        }
        if peak != 0.0
            && peak.abs() == extreme.size
            && let pairs @ 1.. = clipped_pairs(stretch, peak)
        {
            extreme.pairs += pairs;
            extreme.places.push(start..start + stretch.len());
        }
    }
}

/// How often a stretch is at its `peak` twice running, if it is cut off there.
fn clipped_pairs(stretch: &[f32], peak: f32) -> usize {
    let pairs = stretch.windows(2).filter(|pair| pair[0] == peak && pair[1] == peak).count();
    let step = |pair: &[f32]| (pair[1] - pair[0]).abs();
    let smallest = || stretch.windows(2).map(step).filter(|&step| step > 0.0).fold(f32::INFINITY, f32::min);
    let steepest = || stretch.windows(2).filter(|pair| pair.contains(&peak)).map(step).fold(0.0, f32::max);
    if pairs > 0 && steepest() > STEEP * smallest() { pairs } else { 0 }
}

/// Σ x and Σ x xᵀ over some samples. They are in f64, since a dependent channel shows only in the seventh digit.
#[simd]
fn moments<S: Simd>(_: S, rows: &[&[f32]], samples: Range<usize>) -> (Vec<f64>, Array2<f64>) {
    let (mut sums, mut products) = (vec![0.0; rows.len()], Array2::zeros((rows.len(), rows.len())));
    let mut wide = vec![[0.0; CHUNK]; rows.len()];
    for from in samples.clone().step_by(CHUNK) {
        for (a, row) in rows.iter().enumerate() {
            let row = &row[from..samples.end.min(from + CHUNK)];
            wide[a][row.len()..].fill(0.0);
            for (wide, &sample) in wide[a].iter_mut().zip(row) {
                *wide = f64::from(sample);
            }
            sums[a] += sum_of_terms(&wide[a], &wide[a], |sample, _| sample);
            for b in 0..=a {
                products[[a, b]] += sum_of_terms(&wide[a], &wide[b], |first, second| first * second);
            }
        }
    }
    (sums, products)
}

/// In parts side by side, which the compiler turns into vector instructions.
#[inline(always)]
fn sum_of_terms(first: &[f64; CHUNK], second: &[f64; CHUNK], term: impl Fn(f64, f64) -> f64) -> f64 {
    let mut sums = [0.0; 16];
    for (first, second) in first.as_chunks::<16>().0.iter().zip(second.as_chunks::<16>().0) {
        for k in 0..16 {
            sums[k] += term(first[k], second[k]);
        }
    }
    let quarters: [f64; 4] = std::array::from_fn(|k| (sums[k] + sums[k + 4]) + (sums[k + 8] + sums[k + 12]));
    quarters.iter().sum()
}
