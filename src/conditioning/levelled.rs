//! A block's channels without DC or clipping, and at about unit power.
//!
//! The samples are levelled as a transform asks for them, which spares a copy of the block.

use std::ops::Range;

use ndarray::{Array2, ArrayRef2};
use rayon::prelude::*;

use super::declip::declip;
use super::survey::Survey;
use crate::stft::Signals;

/// So many zeros in a row are digital silence.
const ZEROS: usize = 32;

pub struct Levelled<'a>(Vec<Channel<'a>>);

enum Channel<'a> {
    /// Sample x becomes (x · coarse − offset) · fine. The gain is in two factors, since it may not fit in one f32.
    Scaled {
        row: &'a [f32],
        coarse: f32,
        offset: f32,
        fine: f32,
    },
    Declipped(Vec<f32>),
}

impl<'a> Levelled<'a> {
    /// Some `channels` of a block whose rows are contiguous.
    pub fn new(survey: &Survey, block: &'a ArrayRef2<f32>, channels: &[usize]) -> Self {
        let level = |&channel: &usize| {
            let (row, gain) = (block.row(channel).to_slice().unwrap_or_default(), 1.0 / survey.rms[channel]);
            // A power of two rounds nothing.
            let coarse = (gain.log2() / 2.0).round().exp2();
            let [coarse, offset, fine] = [coarse, mean(row) * coarse, gain / coarse].map(|factor| factor as f32);
            let scaled = Channel::Scaled { row, coarse, offset, fine };
            let Some([bottom, top]) = survey.clipping[channel] else { return scaled };
            let mut levelled = scaled.samples(0..row.len(), &mut Vec::new()).to_vec();
            declip(&mut levelled, survey.rate, |n| f32::from(row[n] >= top) - f32::from(row[n] <= bottom));
            Channel::Declipped(levelled)
        };
        Self(channels.par_iter().map(level).collect())
    }

    /// All of it, which has so many samples.
    pub fn to_array(&self, length: usize) -> Array2<f32> {
        const RUN: usize = 256 * ZEROS;
        let mut all = Array2::zeros((self.0.len(), length));
        all.outer_iter_mut().into_par_iter().zip(&self.0).for_each(|(row, channel)| {
            let mut scratch = Vec::new();
            for (start, run) in (0..).step_by(RUN).zip(row.into_slice().unwrap_or_default().chunks_mut(RUN)) {
                run.copy_from_slice(channel.samples(start..start + run.len(), &mut scratch));
            }
        });
        all
    }
}

impl Signals for Levelled<'_> {
    fn channels(&self) -> usize {
        self.0.len()
    }

    fn samples<'a>(&'a self, channel: usize, samples: Range<usize>, scratch: &'a mut Vec<f32>) -> &'a [f32] {
        self.0[channel].samples(samples, scratch)
    }
}

impl Channel<'_> {
    fn samples<'a>(&'a self, samples: Range<usize>, scratch: &'a mut Vec<f32>) -> &'a [f32] {
        let (row, coarse, offset, fine) = match self {
            &Self::Scaled { row, coarse, offset, fine } => (row, coarse, offset, fine),
            Self::Declipped(row) => return &row[samples],
        };
        let start = samples.start / ZEROS * ZEROS;
        let row = &row[start..samples.end.next_multiple_of(ZEROS).min(row.len())];
        scratch.clear();
        scratch.extend(row.iter().map(|sample| (sample * coarse - offset) * fine));
        // Digital silence has no DC to take out.
        for (levelled, run) in scratch.chunks_mut(ZEROS).zip(row.chunks(ZEROS)) {
            if run.iter().all(|&sample| sample == 0.0) {
                levelled.fill(0.0);
            }
        }
        &scratch[samples.start - start..samples.end - start]
    }
}

/// In sums side by side, which the compiler turns into vector instructions.
fn mean(row: &[f32]) -> f64 {
    let mut sums = [0.0; 16];
    let (groups, rest) = row.as_chunks::<16>();
    for samples in groups {
        sums.iter_mut().zip(samples).for_each(|(sum, &sample)| *sum += f64::from(sample));
    }
    sums.into_iter().chain(rest.iter().map(|&sample| f64::from(sample))).sum::<f64>() / row.len() as f64
}
