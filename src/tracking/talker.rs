//! One talker: the observations that are taken to be theirs, and what follows from those.

use std::ops::Range;

use super::gcc_phat::{Observation, during, weight_during};
use super::likeness::Ruler;
use crate::separation::steering::{Path, Place};

/// The spread of someone who surely walks, and how long they may be silent on the way.
pub const WALKING: f32 = 2.0;
pub const STRIDE_SECONDS: f32 = 1.5;
/// Observations this near each other are one haunt, and a talker has at most this many.
const SAME_HAUNT: f32 = 0.15;
const HAUNTS: usize = 64;
/// A talker sounds throughout a shorter pause than this between two observations.
const PAUSE_SECONDS: f32 = 0.6;
/// A place is the mean of the observations about this near in time.
const PLACE_SECONDS: f32 = 0.4;
/// The most that one stride counts, so that a wrong peak is no sprint.
const LONGEST_STRIDE: f32 = 6.0;
/// The odds of speaking far from any observation, against 1 near one.
const UNOBSERVED: f32 = 0.3;

#[derive(Clone)]
pub struct Talker {
    /// In order of time; at least one.
    pub observations: Vec<Observation>,
    /// The places where it is heard, each with its weight of observations.
    pub haunts: Vec<(Place, f32)>,
    pub weight: f32,
    /// The mean squared distance between its observations, halved: near 0 for someone who sits, and several for a walker.
    pub spread: f32,
}

impl Talker {
    pub fn new(tracklet: Vec<Observation>, ruler: Ruler) -> Self {
        let mut talker = Self { observations: Vec::new(), haunts: Vec::new(), weight: 0.0, spread: 0.0 };
        talker.add_haunts(tracklet.iter().map(|observation| (observation.place, observation.weight)), ruler);
        talker.observations = tracklet;
        talker
    }

    pub fn absorb(&mut self, other: Self, ruler: Ruler) {
        self.add_haunts(other.haunts, ruler);
        self.observations.extend(other.observations);
        self.observations.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    }

    /// Takes other observations, in order of time, for nearly the same haunts.
    pub fn take_path(&mut self, observations: Vec<Observation>) {
        self.weight = observations.iter().map(|observation| observation.weight).sum();
        self.observations = observations;
    }

    fn add_haunts(&mut self, haunts: impl IntoIterator<Item = (Place, f32)>, ruler: Ruler) {
        for (place, weight) in haunts {
            self.weight += weight;
            let is_full = self.haunts.len() == HAUNTS;
            let distances = self.haunts.iter_mut().map(|haunt| (ruler.distance(&haunt.0, &place), haunt));
            match distances.min_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((distance, (near, say))) if distance < SAME_HAUNT || is_full => {
                    *say += weight;
                    *near = ruler.towards(near, &place, weight / *say);
                }
                _ => self.haunts.push((place, weight)),
            }
        }
        let from = |(k, (place, weight)): (usize, &(Place, f32))| {
            weight * self.haunts[..k].iter().map(|(other, say)| say * ruler.distance(place, other)).sum::<f32>()
        };
        self.spread = self.haunts.iter().enumerate().map(from).sum::<f32>() / self.weight.powi(2);
    }

    pub fn weight_during(&self, seconds: Range<f32>) -> f32 {
        weight_during(&self.observations, seconds)
    }

    /// The place where it is heard most.
    pub fn home(&self) -> Place {
        self.haunts.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or_else(Place::default, |haunt| haunt.0)
    }

    /// The last observation before a time and the first from it on; at either end, the same one twice.
    fn around(&self, seconds: f32) -> [&Observation; 2] {
        let next = self.observations.partition_point(|observation| observation.seconds < seconds);
        [next.saturating_sub(1), next.min(self.observations.len() - 1)].map(|index| &self.observations[index])
    }

    /// The observation that is nearest in time.
    pub fn nearest(&self, seconds: f32) -> &Observation {
        let [before, after] = self.around(seconds);
        if seconds - before.seconds < after.seconds - seconds { before } else { after }
    }

    /// The seconds to the nearest observation.
    pub fn silence_at(&self, seconds: f32) -> f32 {
        (self.nearest(seconds).seconds - seconds).abs()
    }

    /// Σ weight · squared distance from where it is a second later, and Σ weight, over the times when it is heard at both.
    pub fn strides(&self, ruler: Ruler) -> [f32; 2] {
        let mut sums = [0.0; 2];
        for now in &self.observations {
            let later = self.nearest(now.seconds + 1.0);
            if (later.seconds - now.seconds - 1.0).abs() < PLACE_SECONDS {
                sums[0] += now.weight * ruler.distance(&now.place, &later.place).min(LONGEST_STRIDE);
                sums[1] += now.weight;
            }
        }
        sums
    }

    /// Where it is at the given times, and how likely it is to speak then.
    pub fn path(&self, times: &[f32], ruler: Ruler) -> Path {
        let odds = |&seconds: &f32| UNOBSERVED.max(1.5 - self.silence_at(seconds) / PAUSE_SECONDS).min(1.0);
        Path {
            places: times.iter().map(|&seconds| self.place_at(seconds, ruler)).collect(),
            odds: times.iter().map(odds).collect(),
        }
    }

    /// While it is silent, it stays where it was last heard or will be next.
    fn place_at(&self, seconds: f32, ruler: Ruler) -> Place {
        let nearest = self.nearest(seconds);
        // Someone who sits is placed better by more observations, and a walker by the latest.
        let reach = PLACE_SECONDS * (1.0 + 4.0 / (1.0 + 4.0 * self.spread.powi(2)));
        let mut mean = (nearest.place, 0.0);
        for observation in during(&self.observations, nearest.seconds - reach..nearest.seconds + reach) {
            mean.1 += observation.weight;
            mean.0 = ruler.towards(&mean.0, &observation.place, observation.weight / mean.1);
        }
        mean.0
    }
}
