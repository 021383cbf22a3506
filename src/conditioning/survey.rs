//! Conditioning: which channels can be used, at what gain, and when.

use std::collections::BTreeMap;
use std::ops::Range;

use ndarray::{Array2, ArrayRef2};

use super::drift::Suspect;
use super::levelled::Levelled;
use super::repair::Repairs;
use super::runs::{intersection, total};
use crate::lanes::hermitian::MOST_INVERTED;
use crate::{Error, Flaw, Warning};

/// The least sound that can be separated.
const SHORTEST_SECONDS: f32 = 0.5;

/// What is known of a recording before it is separated.
///
/// Silence on all channels is cut out before any later stage sees it; `length` and `gaps` are in that shortened time.
pub struct Survey {
    pub rate: u32,
    /// Each channel's RMS without DC: after its `repairs`, and as recorded.
    pub rms: Vec<f64>,
    pub recorded_rms: Vec<f64>,
    pub peaks: Vec<f32>,
    /// For each channel that is clipped, the bottom and the top at which it is.
    pub(super) clipping: Vec<Option<[f32; 2]>>,
    /// The channels that never hear the scene.
    pub(super) deaf: Vec<usize>,
    /// The channels that are microphones, or mixes of them.
    pub live: Vec<usize>,
    /// The live channels that carry a signal of their own.
    pub usable: Vec<usize>,
    /// For each live channel that is a copy of a usable one: that channel, and 1 or −1 for its polarity.
    pub(super) copies: BTreeMap<usize, (usize, f64)>,
    /// The stretches that are cut out, in the recording's own time.
    pub silences: Vec<Range<usize>>,
    pub length: usize,
    /// For each channel, when it is missing.
    pub gaps: Vec<Vec<Range<usize>>>,
    /// For each channel, where it has corrupt samples, in the recording's own time.
    pub bursts: Vec<Vec<Range<usize>>>,
    /// For each channel, whether any of its peaks wrap around.
    pub wraps: Vec<bool>,
    /// Whether every sample is a finite number.
    pub is_finite: bool,
    pub repairs: Repairs,
    /// The live channels that seem to have a clock of their own.
    pub drifting: Vec<Suspect>,
    pub warnings: Vec<Warning>,
}

impl Survey {
    /// Refuses what cannot be separated.
    pub fn check(&self) -> Result<(), Error> {
        self.check_sound()?;
        let is_faulty = |warning: &&Warning| matches!(warning.flaw, Flaw::Static | Flaw::OnlyBass);
        if self.live.len() == 1 {
            let fault = self.warnings.iter().find(is_faulty).cloned();
            return Err(fault.map_or(Error::OneLiveChannel, Error::OneHealthyChannel));
        }
        self.check_distinct()
    }

    /// Refuses mono that was saved as several channels.
    pub fn check_distinct(&self) -> Result<(), Error> {
        if self.live.len() > 1 && self.usable.len() == 1 { Err(Error::IdenticalChannels) } else { Ok(()) }
    }

    /// Refuses a recording with nothing to learn from.
    pub fn check_sound(&self) -> Result<(), Error> {
        let seconds = self.seconds(self.length);
        if self.usable.is_empty() && self.length + total(&self.silences) > 1 {
            Err(Error::Silent)
        } else if seconds < SHORTEST_SECONDS {
            Err(Error::TooShort { seconds, needed: SHORTEST_SECONDS })
        } else {
            Ok(())
        }
    }

    /// A sample of the recording's own time, in shortened time.
    pub fn shortened(&self, sample: usize) -> usize {
        sample - total(&intersection(std::slice::from_ref(&(0..sample)), &self.silences))
    }

    /// Whether a channel has corrupt samples within `samples` of shortened time.
    pub fn is_corrupt(&self, channel: usize, samples: &Range<usize>) -> bool {
        let bursts = &self.bursts[channel];
        let first = bursts.partition_point(|burst| self.shortened(burst.end) <= samples.start);
        bursts.get(first).is_some_and(|burst| self.shortened(burst.start) < samples.end)
    }

    /// The usable channels that are separated: all of them, or as many as the signal path takes.
    pub fn separable(&self) -> Vec<usize> {
        self.soundest(&self.usable, MOST_INVERTED)
    }

    /// An even choice of at `most` so many `channels`, if possible from those that are never missing or corrupt.
    pub fn soundest(&self, channels: &[usize], most: usize) -> Vec<usize> {
        let is_sound = |&channel: &usize| self.gaps[channel].is_empty() && self.bursts[channel].is_empty();
        let sound: Vec<usize> = channels.iter().copied().filter(is_sound).collect();
        let (from, kept) = (if sound.len() >= most { &sound } else { channels }, channels.len().min(most));
        (0..kept).map(|k| from[k * from.len() / kept]).collect()
    }

    /// Which of the usable channels a channel is.
    pub fn row(&self, channel: usize) -> Option<usize> {
        self.usable.iter().position(|&usable| usable == channel)
    }

    /// The channel of which a channel is a copy, or else itself; and 1 or −1 for its polarity.
    pub fn original(&self, channel: usize) -> (usize, f64) {
        self.copies.get(&channel).copied().unwrap_or((channel, 1.0))
    }

    /// Stretches of shortened time in order, in seconds of the recording's own time, cut where it is silent.
    pub fn unshortened(&self, stretches: &[Range<f32>]) -> Vec<Range<f64>> {
        let sample = |seconds: f32| ((f64::from(seconds) * f64::from(self.rate)) as usize).min(self.length);
        let stretches: Vec<_> = stretches.iter().map(|stretch| sample(stretch.start)..sample(stretch.end)).collect();
        let (mut start, mut cut, mut found) = (0, 0, Vec::new());
        for silence in self.silences.iter().chain([&(usize::MAX..usize::MAX)]) {
            let seconds = |sample: usize| (sample + cut) as f64 / f64::from(self.rate);
            let parts = intersection(std::slice::from_ref(&(start..silence.start - cut)), &stretches);
            found.extend(
                parts.iter().filter(|part| !part.is_empty()).map(|part| seconds(part.start)..seconds(part.end)),
            );
            (start, cut) = (silence.start - cut, cut + silence.len());
        }
        found
    }

    pub fn seconds(&self, samples: usize) -> f32 {
        samples as f32 / self.rate as f32
    }

    /// A stretch of samples, in seconds.
    pub fn times(&self, samples: &Range<usize>) -> Range<f32> {
        self.seconds(samples.start)..self.seconds(samples.end)
    }

    pub fn samples(&self, seconds: f32) -> usize {
        (seconds * self.rate as f32) as usize
    }

    /// The longest part of `samples` in which the channel is present.
    pub fn present(&self, channel: usize, samples: Range<usize>) -> Range<usize> {
        let within = intersection(&self.gaps[channel], std::slice::from_ref(&samples));
        let starts = std::iter::once(samples.start).chain(within.iter().map(|gap| gap.end));
        let ends = within.iter().map(|gap| gap.start).chain([samples.end]);
        starts.zip(ends).map(|(start, end)| start..end).max_by_key(Range::len).unwrap_or(samples)
    }

    /// The given channels of a block, [`Levelled`] and in memory.
    pub fn levelled(&self, block: &ArrayRef2<f32>, channels: &[usize]) -> Array2<f32> {
        Levelled::new(self, block, channels).to_array(block.ncols())
    }
}
