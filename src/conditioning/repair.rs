//! The repairs that depend on the time: gains that change are divided out, and stretches of static are silenced.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayViewMut1, s};

use super::gain::{self, Change};
use super::runs::intersection;

/// For each channel, in the recording without its digital silence.
#[derive(Default)]
pub struct Repairs {
    pub changes: Vec<Vec<Change>>,
    /// Where it does not hear the scene.
    pub faults: Vec<Vec<Range<usize>>>,
}

/// What was taken out of a block: the channel, the place in the block and the samples.
pub struct Silenced(Vec<(usize, Range<usize>, Array1<f32>)>);

impl Repairs {
    /// Repairs all the channels of a block that begins at `start`.
    pub fn apply(&self, block: &mut Array2<f32>, start: usize) -> Silenced {
        let (samples, mut silenced) = (start..start + block.ncols(), Vec::new());
        for (channel, mut row) in block.outer_iter_mut().enumerate() {
            for fault in intersection(std::slice::from_ref(&samples), &self.faults[channel]) {
                let within = fault.start - start..fault.end - start;
                silenced.push((channel, within.clone(), row.slice(s![within.clone()]).to_owned()));
                row.slice_mut(s![within]).fill(0.0);
            }
            gain::apply(&self.changes[channel], start, -1.0, row);
        }
        Silenced(silenced)
    }

    /// Gives a signal from `start` on the gain that a channel was recorded with.
    pub fn restore_gain(&self, channel: usize, start: usize, row: ArrayViewMut1<f32>) {
        gain::apply(&self.changes[channel], start, 1.0, row);
    }
}

impl Silenced {
    /// Puts a channel's silenced stretches back into a signal.
    pub fn restore(&self, channel: usize, mut row: ArrayViewMut1<f32>) {
        for (_, within, samples) in self.0.iter().filter(|(own, ..)| *own == channel) {
            row.slice_mut(s![within.clone()]).assign(samples);
        }
    }
}
