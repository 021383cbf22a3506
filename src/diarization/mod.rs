//! Who is where, how many they are, and who speaks when.
//!
//! The first pass locates the loudest source of each moment (`gcc_phat`), and clusters those observations into talkers
//! (`clustering`, by the likelihood of a `trajectory`). `count` sets that beside a blind count (`novelty`), and a `voice`
//! joins the places of one `talker`. The result is a
//! [`Diarization`]. Each block reads its [`Prior`] from it, separates roughly (`rough`), and writes back who spoke (`activity`).

pub mod activity;
mod bass;
mod blind;
mod clustering;
mod count;
mod gcc_phat;
mod given;
mod harmonicity;
pub mod memory;
mod metric;
mod mixture_weights;
pub mod novelty;
mod observation;
pub mod rough;
pub mod steering;
mod swap;
mod talker;
#[cfg(test)]
mod tests;
mod trajectory;
mod voice;

use std::ops::Range;

use ndarray::Array2;

use self::activity::Activity;
use self::clustering::{Cluster, Clustering};
use self::count::Count;
pub use self::count::Excerpt;
pub use self::given::Given;
use self::metric::Metric;
pub use self::observation::SLOTS;
use self::observation::{FRAMES, Observation, Steering, weight_during};
use self::rough::Prior;
use self::steering::{FRAMES_A_STEERING, Slot};
use self::talker::{Stay, Talker};
use crate::lanes::prelude::*;
use crate::stft::Stft;

/// Sound crosses an array, or a dummy head, in less than this.
const ARRAY_SECONDS: f32 = 0.9e-3;
/// Talkers are near each other within this squared distance, and well apart from twice that.
const NEAR: f32 = 4.0;
/// The evidence of speech in the frames of an observation, and how far those reach to either side.
const OBSERVED_ONSETS: f32 = 50.0;
const OBSERVED_SECONDS: f32 = 0.048;
/// A talker is expected to speak within this time of known speech. Far from any, the prior of speaking is the second figure, and
/// the third under given turns.
const EXPECTED_SECONDS: f32 = 0.25;
const UNEXPECTED: f32 = 0.2;
const UNEXPECTED_IF_GIVEN: f32 = 0.1;

/// Gathers the observations, in one pass over a recording.
#[derive(Clone)]
pub struct Observer {
    /// The recording's channel in each slot of a steering.
    channels: Vec<usize>,
    observations: Vec<Observation>,
}

/// Everyone who gets a track, first those who are located and then the others, and when each speaks.
pub struct Diarization {
    channels: Vec<usize>,
    observations: Vec<Observation>,
    metric: Metric,
    pub count: Count,
    /// Under given turns, the speaker that each talker is.
    pub speakers: Option<Vec<usize>>,
    pub activity: Activity,
    /// Of each located talker.
    stays: Vec<Vec<Stay>>,
    /// The times at which someone is at another place than before, rising.
    pub changes: Vec<f32>,
}

impl Observer {
    /// Sources are located by these `channels`, at most [`SLOTS`].
    pub fn new(channels: Vec<usize>) -> Self {
        Self { channels, observations: Vec::new() }
    }

    /// Listens to x, the given `channels` from the first of the `times` on, within the second. Each is missing in its `gaps`.
    pub fn observe<S: Simd>(
        &mut self,
        simd: S,
        stft: &Stft<S>,
        x: &[Tile<S>],
        channels: &[usize],
        gaps: &[Vec<Range<f32>>],
        times: (f32, Range<f32>),
    ) {
        gcc_phat::observe(simd, stft, x, &slots(&self.channels, channels), gaps, times, &mut self.observations);
    }

    /// The samples from one observation to the next.
    pub fn step<S: Simd>(stft: &Stft<S>) -> usize {
        FRAMES * stft.hop()
    }

    /// Makes all the times so many `seconds` earlier.
    pub fn shift(&mut self, seconds: f32) {
        self.observations.iter_mut().for_each(|observation| observation.seconds -= seconds);
    }

    /// Forgets the observations that are not `kept`.
    pub fn retain(&mut self, kept: &[bool]) {
        let earlier = std::mem::take(&mut self.observations).into_iter().enumerate();
        for (index, mut observation) in earlier.filter(|&(index, _)| kept[index]) {
            let rivals = observation.rivals.into_iter().zip(kept[..index].iter().rev());
            let mut rivals = rivals.filter_map(|(rival, &is_kept)| is_kept.then_some(rival));
            observation.rivals = std::array::from_fn(|_| rivals.next().unwrap_or(0.0));
            self.observations.push(observation);
        }
    }

    /// Of live input that has reached so many `seconds`, by the observations alone. It may have no talker yet.
    pub fn so_far(&self, seconds: f32) -> Diarization {
        let metric = Metric::new(&self.observations);
        let count = count::count_live(Clustering { observations: &self.observations, metric });
        self.clone().with(metric, count, seconds, None)
    }

    /// The weight of the observations so far within a span of seconds.
    pub fn weight_during(&self, seconds: Range<f32>) -> f32 {
        weight_during(&self.observations, seconds)
    }

    /// For a recording of so many `seconds`, with as many sources as are `told` or else found, and
    /// with any `given` turns.
    pub fn finish(self, seconds: f32, excerpts: &[Excerpt], told: Option<usize>, given: Option<&Given>) -> Diarization {
        let metric = Metric::new(&self.observations);
        let count = count::count(Clustering { observations: &self.observations, metric }, excerpts, told);
        self.with(metric, count, seconds, given)
    }

    fn with(self, metric: Metric, mut count: Count, seconds: f32, given: Option<&Given>) -> Diarization {
        let Self { channels, observations } = self;
        let clustering = Clustering { observations: &observations, metric };
        let speakers = given.map(|given| {
            let clusters = clustering.of_speakers(given, &count.located);
            let mut speakers: Vec<usize> = (0..clusters.len()).collect();
            speakers.sort_by_key(|&speaker| clusters[speaker].is_none());
            count.located = clusters.into_iter().flatten().collect();
            count.unlocated = speakers.len() - count.located.len();
            speakers
        });
        let mut activity = Activity::new(seconds);
        for talker in 0..count.located.len() + count.unlocated {
            activity.add_source();
            for turn in given.iter().zip(&speakers).flat_map(|(given, speakers)| &given.0[speakers[talker]]) {
                activity.raise(talker, turn, OBSERVED_ONSETS);
            }
            for member in count.located.get(talker).into_iter().flat_map(Talker::members) {
                let observation = &observations[member];
                let seconds = observation.seconds - OBSERVED_SECONDS..observation.seconds + OBSERVED_SECONDS;
                activity.raise(talker, &seconds, OBSERVED_ONSETS * observation.weight());
            }
        }
        let stays: Vec<_> = count.located.iter().map(|talker| talker.stays(&observations)).collect();
        let changes = talker::changes(&stays);
        Diarization { channels, observations, metric, count, speakers, activity, stays, changes }
    }
}

impl Diarization {
    fn clustering(&self) -> Clustering<'_> {
        Clustering { observations: &self.observations, metric: self.metric }
    }

    fn places(&self) -> impl Iterator<Item = &Cluster> {
        self.count.located.iter().flat_map(|talker| &talker.places)
    }

    pub fn talkers(&self) -> usize {
        self.count.located.len() + self.count.unlocated
    }

    /// The mean squared distance that a talker moves in a second: under 1 for people who sit.
    pub fn motion(&self) -> f32 {
        self.clustering().motion(self.places())
    }

    /// When a talker is first heard, in seconds; never, for one who is not located.
    pub fn first_heard(&self, talker: usize) -> f32 {
        let first = self.count.located.get(talker).and_then(|talker| talker.members().min());
        first.map_or(f32::INFINITY, |member| self.observations[member].seconds)
    }

    /// When a located talker was last observed, in seconds.
    pub fn last_heard(&self, talker: usize) -> f32 {
        self.count.located[talker].members().max().map_or(f32::MIN, |member| self.observations[member].seconds)
    }

    pub fn observations(&self) -> &[Observation] {
        &self.observations
    }

    /// When each located talker was observed, in seconds.
    pub fn times(&self) -> Vec<Vec<f32>> {
        let times = |talker: &Talker| talker.members().map(|member| self.observations[member].seconds).collect();
        self.count.located.iter().map(times).collect()
    }

    /// (located talkers, usable `channels`): the share of each talker's levelled power that is in each channel.
    pub fn levels(&self, channels: usize) -> Array2<f64> {
        Array2::from_shape_fn((self.count.located.len(), channels), |(talker, channel)| {
            let (mut sum, mut weight) = (0.0, 1e-9);
            for observation in self.count.located[talker].members().map(|member| &self.observations[member]) {
                // A microphone that is missing says nothing of the talker's level there.
                let counts = observation.weight() * if observation.levels[channel] > 0.0 { 1.0 } else { 1e-3 };
                (sum, weight) = (sum + counts * observation.levels[channel], weight + counts);
            }
            f64::from(sum / weight) + 1e-6
        })
    }

    /// The share of the observations' weight that is some talker's. It is low where many sources always sound together, as in a band.
    pub fn coverage(&self) -> f32 {
        let all: f32 = self.observations.iter().map(Observation::weight).sum();
        self.places().map(|cluster| cluster.weight).sum::<f32>() / (all + 1.0)
    }

    /// The share of the talkers' observations that are made while another talker is heard.
    pub fn overlap(&self) -> f32 {
        let places: Vec<Cluster> = self.places().cloned().collect();
        let counts = places.iter().map(|cluster| cluster.members.len() as f32);
        let overlaps = self.clustering().overlaps(&places);
        counts.clone().zip(overlaps).map(|(count, share)| count * share).sum::<f32>() / counts.sum::<f32>().max(1.0)
    }

    /// The share of the sound that is not known to be one talker's alone: about 0.2 in a conversation, and 0.8 in a band.
    pub fn simultaneity(&self) -> f32 {
        if self.count.unlocated > 0 { 1.0 } else { (self.overlap() + 1.0 - self.coverage()).min(1.0) }
    }

    /// Whether there are talkers, and the sound of each reaches all the microphones at about the same time.
    pub fn is_compact(&self) -> bool {
        let is_compact = |Steering { delays, timed, .. }: Steering| {
            let known = (0..SLOTS).filter(|&slot| timed[slot] > 0.0).map(|slot| delays[slot]);
            known.clone().count() > 1
                && known.clone().fold(f32::MIN, f32::max) - known.fold(f32::MAX, f32::min) < ARRAY_SECONDS
        };
        !self.count.located.is_empty() && self.places().all(|cluster| is_compact(cluster.trajectory.mean))
    }

    /// The times in which nobody speaks, in a recording of so many `seconds`.
    pub fn lulls(&self, seconds: f32) -> Vec<Range<f32>> {
        let speech = (0..self.talkers()).flat_map(|talker| self.activity.speech(talker, &(0.0..seconds)));
        let mut speech: Vec<_> = speech.chain(std::iter::once(seconds..seconds)).collect();
        speech.sort_by(|a, b| a.start.total_cmp(&b.start));
        let mut end = 0.0_f32;
        let lull = |run: Range<f32>| {
            let lull = end..run.start;
            end = end.max(run.end);
            lull
        };
        speech.into_iter().map(lull).filter(|lull| !lull.is_empty()).collect()
    }

    /// How near to each other the nearest two located talkers are, from 0 for well apart to 1.
    fn nearness(&self) -> f32 {
        let means: Vec<_> = self.count.located.iter().map(|talker| &talker.places[0].trajectory.mean).collect();
        let distances = (0..means.len())
            .flat_map(|b| (0..b).map(move |a| (a, b)))
            .map(|(a, b)| self.metric.distance(means[a], means[b]));
        (2.0 - distances.fold(f32::INFINITY, f32::min) / NEAR).clamp(0.0, 1.0)
    }

    /// What is known of a block of these `channels` over some `seconds`, in the frames of `stft`.
    pub fn prior<S: Simd>(&self, stft: &Stft<S>, channels: &[usize], seconds: Range<f32>) -> Prior {
        let middle = |first: usize| seconds.start + stft.seconds(first + FRAMES_A_STEERING / 2);
        let times: Vec<f32> = (0..stft.frames()).step_by(FRAMES_A_STEERING).map(middle).collect();
        let speaking = |talker: usize| {
            let speech = self.activity.speech(talker, &seconds);
            let unexpected = if self.speakers.is_some() { UNEXPECTED_IF_GIVEN } else { UNEXPECTED };
            let at = |&time: &f32| {
                let pauses = speech.iter().map(|run| (run.start - time).max(time - run.end));
                (1.5 - pauses.fold(f32::INFINITY, f32::min) / (2.0 * EXPECTED_SECONDS)).clamp(unexpected, 1.0)
            };
            // Nothing is known of when someone speaks who is neither located nor given.
            let is_known = talker < self.count.located.len() || self.speakers.is_some();
            if is_known { times.iter().map(at).collect() } else { vec![1.0; times.len()] }
        };
        // Blocks are cut at the changes, so a talker has the place that they have between those around its middle.
        let path = |(talker, stays): (&Talker, &Vec<Stay>)| {
            let middle = seconds.start.midpoint(seconds.end);
            let next = self.changes.partition_point(|&change| change <= middle);
            let from = self.changes[..next].last().map_or(0.0, |&change| change);
            let until = self.changes.get(next).map_or(f32::MAX, |&change| change);
            let shared = |stay: &&Stay| stay.seconds.end.min(until) - stay.seconds.start.max(from);
            let stay = stays.iter().max_by(|a, b| shared(a).total_cmp(&shared(b)));
            let cluster = &talker.places[stay.map_or(0, |stay| stay.place)];
            let near = |time: f32| cluster.members.partition_point(|&member| self.observations[member].seconds < time);
            let members = &cluster.members
                [near(seconds.start).saturating_sub(SLOTS)..cluster.members.len().min(near(seconds.end) + SLOTS)];
            let members: Vec<_> = members.iter().map(|&member| &self.observations[member]).collect();
            cluster.trajectory.smoothed(&members, &times).into_iter().map(|estimate| estimate.steering).collect()
        };
        Prior {
            slots: slots(&self.channels, channels),
            paths: self.count.located.iter().zip(&self.stays).map(path).collect(),
            speaking: (0..self.talkers()).map(speaking).collect(),
            nearness: self.nearness(),
        }
    }
}

fn slots(locating: &[usize], present: &[usize]) -> Vec<Slot> {
    let slot =
        |(slot, channel): (usize, &usize)| Some(Slot { slot, row: present.iter().position(|other| other == channel)? });
    locating.iter().enumerate().filter_map(slot).collect()
}
