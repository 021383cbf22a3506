//! Who is where, and who speaks when.
//!
//! Talkers are found by the delays of their direct sound, which follow a moving head smoothly (`gcc_phat`, `tracklets`,
//! `clustering`, `continuity`). Delays show only the loudest talker of each moment, and not two in one direction. So some excerpts
//! are also counted blindly (`source_count`), and a source that only the count finds gets a track without a place.

mod clustering;
mod continuity;
mod gcc_phat;
mod likeness;
mod source_count;
mod talker;
mod tracklets;
pub mod turns;

use std::ops::Range;

use ndarray::Array2;

use self::clustering::{Found, heard_alone};
use self::gcc_phat::Observation;
use self::likeness::Ruler;
pub use self::source_count::Excerpt;
use self::source_count::SourceCount;
use self::talker::Talker;
use crate::Options;
use crate::lanes::prelude::*;
use crate::separation::rough::Prior;
use crate::separation::steering::{FRAMES_A_PLACE, SLOTS, Slot};
use crate::stft::Stft;

/// With this share of the evidence for a talker, a place is used for one who is known to be there.
const LIKELY: f32 = 0.75;
/// Sound crosses an array, or a dummy head, in less than this.
const ARRAY_SECONDS: f32 = 0.9e-3;
/// Talkers are placed by the bins below this.
pub const TOP_HERTZ: f32 = gcc_phat::HERTZ.end;

/// Gathers the evidence, in one pass over a recording.
pub struct Tracker {
    /// The recording's channel in each slot of a place.
    channels: Vec<usize>,
    observations: Vec<Observation>,
}

/// Everyone who gets a track: those with a place, and then those without.
pub struct Talkers {
    channels: Vec<usize>,
    ruler: Ruler,
    placed: Vec<Talker>,
    pub unplaced: usize,
    /// The time at which those without a place were heard best.
    pub fullest: f32,
    motion: f32,
}

impl Tracker {
    /// Talkers are placed by the `usable` channels, or by an even choice of them.
    pub fn new(usable: &[usize]) -> Self {
        let slots = usable.len().min(SLOTS);
        let channels = (0..slots).map(|slot| usable[slot * usable.len() / slots]).collect();
        Self { channels, observations: Vec::new() }
    }

    /// Listens to x, the given `channels` from `start` seconds on, and keeps what falls within `own`.
    pub fn observe<S: Simd>(
        &mut self,
        simd: S,
        stft: &Stft<S>,
        x: &[Tile<S>],
        channels: &[usize],
        start: f32,
        own: Range<f32>,
    ) {
        let observations = gcc_phat::observe(simd, stft, x, &slots(&self.channels, channels), start);
        self.observations.extend(observations.into_iter().filter(|observation| own.contains(&observation.seconds)));
    }

    /// The weight of the observations so far within a span of seconds: about ten for a second of clear speech.
    pub fn heard(&self, seconds: Range<f32>) -> f32 {
        gcc_phat::weight_during(&self.observations, seconds)
    }

    /// The talkers: as many as are `told`, or else as many as there is evidence for, and at least one.
    pub fn finish(self, excerpts: &[Excerpt], told: Option<usize>) -> Talkers {
        let ruler = Ruler::new(&self.observations);
        let Found { proven: mut placed, doubtful } = clustering::talkers(&self.observations, ruler);
        if source_count::ends_with_a_blend(&placed, excerpts) {
            placed.pop();
        }
        clustering::reduce(&mut placed, told.unwrap_or(Options::MAX_SOURCES), ruler);
        continuity::mend(&mut placed, ruler);
        let motion = motion(&placed, ruler);
        let count = SourceCount { placed: &placed, excerpts, motion };
        let fullest = count.fullest();
        let sources = told.unwrap_or_else(|| count.sources(&doubtful).clamp(1, Options::MAX_SOURCES));
        let likely = doubtful.into_iter().filter(|&(_, evidence)| evidence > LIKELY).map(|(talker, _)| talker);
        placed.extend(likely.take(sources - placed.len()));
        Talkers { channels: self.channels, ruler, unplaced: sources - placed.len(), placed, fullest, motion }
    }
}

impl Talkers {
    pub fn len(&self) -> usize {
        self.placed.len() + self.unplaced
    }

    /// The mean squared distance that a talker moves in a second: near 0 for people who sit, and about 1 or more with a walker.
    pub fn motion(&self) -> f32 {
        // Two in one direction look like one who jumps about.
        if self.unplaced > 0 { 0.0 } else { self.motion }
    }

    /// When each is first heard, in seconds. Those without a place come last.
    pub fn onsets(&self) -> Vec<f32> {
        (0..self.len())
            .map(|index| self.placed.get(index).map_or(f32::INFINITY, |talker| talker.observations[0].seconds))
            .collect()
    }

    /// Each talker's levelled power at each of the recording's `channels`, or `None` where that is unknown.
    pub fn powers(&self, channels: usize) -> Array2<Option<f64>> {
        Array2::from_shape_fn((self.len(), channels), |(talker, channel)| {
            let slot = self.channels.iter().position(|&other| other == channel)?;
            let haunts = self.placed.get(talker)?.haunts.iter().filter(|(place, _)| place.gains[slot] != 0.0);
            let sums = haunts.fold([0.0; 2], |sums, (place, weight)| {
                [sums[0] + weight * place.gains[slot].powi(2), sums[1] + weight]
            });
            (sums[1] > 0.0).then(|| f64::from(sums[0] / sums[1]))
        })
    }

    /// Whether there are talkers, and the sound of each reaches all the microphones at about the same time.
    pub fn are_on_one_array(&self) -> bool {
        let reach = |talker: &Talker| {
            let place = talker.home();
            let delays = (0..SLOTS).filter(|&slot| place.gains[slot] != 0.0).map(|slot| place.delays[slot]);
            (delays.clone().count() > 1)
                .then(|| delays.clone().fold(f32::MIN, f32::max) - delays.fold(f32::MAX, f32::min))
        };
        !self.placed.is_empty()
            && self.placed.iter().all(|talker| reach(talker).is_some_and(|reach| reach < ARRAY_SECONDS))
    }

    /// The weight of a talker's observations within a span of seconds.
    pub fn heard(&self, talker: usize, seconds: Range<f32>) -> f32 {
        self.placed.get(talker).map_or(0.0, |talker| talker.weight_during(seconds))
    }

    /// The times between one observation of anyone and the next, in a recording of so many `seconds`.
    pub fn lulls(&self, seconds: f32) -> Vec<Range<f32>> {
        let heard = self.placed.iter().flat_map(|talker| &talker.observations).map(|observation| observation.seconds);
        let mut times: Vec<f32> = heard.chain([0.0, seconds]).collect();
        times.sort_by(f32::total_cmp);
        times.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }

    /// The weight of a talker's observations while no one else is heard.
    pub fn heard_alone(&self, talker: usize) -> f32 {
        heard_alone(&self.placed, talker)
    }

    /// What is known of a block of these `channels` that begins at `start` seconds, in the frames of `stft`.
    pub fn prior<S: Simd>(&self, stft: &Stft<S>, channels: &[usize], start: f32) -> Prior {
        let middle = |first: usize| start + stft.seconds(first + FRAMES_A_PLACE / 2);
        let times: Vec<f32> = (0..stft.frames()).step_by(FRAMES_A_PLACE).map(middle).collect();
        Prior {
            slots: slots(&self.channels, channels),
            paths: self.placed.iter().map(|talker| talker.path(&times, self.ruler)).collect(),
            unplaced: self.unplaced,
        }
    }
}

fn slots(placing: &[usize], present: &[usize]) -> Vec<Slot> {
    let slot =
        |(slot, channel): (usize, &usize)| Some(Slot { slot, row: present.iter().position(|other| other == channel)? });
    placing.iter().enumerate().filter_map(slot).collect()
}

fn motion(talkers: &[Talker], ruler: Ruler) -> f32 {
    let strides = talkers.iter().map(|talker| talker.strides(ruler));
    let [moved, weight] = strides.fold([0.0; 2], |sums, strides| [sums[0] + strides[0], sums[1] + strides[1]]);
    moved / (weight + 1.0)
}
