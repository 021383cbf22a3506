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
/// Samples converted to f64 at a time.
const CHUNK: usize = 1024;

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
                .for_each(|(index, stretch)| add_stretch(simd, channel, stretch, start + index * span));
        });
        self.coherence.add(simd, &rows, start);
        let starts: Vec<usize> = (0..samples.ncols()).step_by(32 * CHUNK).collect();
        let parts = starts.par_iter().map(|&from| products(simd, &rows, from..samples.ncols().min(from + 32 * CHUNK)));
        parts.collect::<Vec<_>>().iter().for_each(|part| self.products += part);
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
fn add_stretch<S: Simd>(_: S, channel: &mut ChannelMeasurements, stretch: &[f32], start: usize) {
    const WIDTH: usize = 16;
    let (mut sums, mut tops, mut bottoms) = ([0.0; WIDTH], [0.0f32; WIDTH], [0.0f32; WIDTH]);
    let (whole, rest) = stretch.as_chunks::<WIDTH>();
    let mut last = [0.0; WIDTH];
    last[..rest.len()].copy_from_slice(rest);
    for samples in [whole, &[last]] {
        for samples in samples {
            for k in 0..WIDTH {
                sums[k] += f64::from(samples[k]);
                tops[k] = if samples[k] > tops[k] { samples[k] } else { tops[k] };
                bottoms[k] = if samples[k] < bottoms[k] { samples[k] } else { bottoms[k] };
            }
        }
    }
    channel.sum += sums.iter().sum::<f64>();
    let peaks = [tops.into_iter().fold(0.0, f32::max), bottoms.into_iter().fold(0.0, f32::min)];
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

/// Σ x xᵀ over some samples. It is in f64, since a dependent channel shows only in the seventh digit.
#[simd]
fn products<S: Simd>(_: S, rows: &[&[f32]], samples: Range<usize>) -> Array2<f64> {
    let (mut products, mut wide) = (Array2::zeros((rows.len(), rows.len())), vec![[0.0; CHUNK]; rows.len()]);
    for from in samples.clone().step_by(CHUNK) {
        for (wide, row) in wide.iter_mut().zip(rows) {
            let row = &row[from..samples.end.min(from + CHUNK)];
            wide[row.len()..].fill(0.0);
            for (wide, &sample) in wide.iter_mut().zip(row) {
                *wide = f64::from(sample);
            }
        }
        for a in 0..rows.len() {
            for b in 0..=a {
                let mut sums = [0.0; 16];
                for (first, second) in wide[a].as_chunks::<16>().0.iter().zip(wide[b].as_chunks::<16>().0) {
                    for k in 0..16 {
                        sums[k] += first[k] * second[k];
                    }
                }
                products[[a, b]] += sums.iter().sum::<f64>();
            }
        }
    }
    products
}
