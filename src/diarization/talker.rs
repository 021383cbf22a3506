//! One person, at one place or at several in turn.
//!
//! A new seat, a turned recorder or swapped cables give a person a second cluster. Two clusters are one person if their voices
//! agree, they never sound together, and they seldom alternate as two people in a conversation do.

use std::ops::Range;

use super::clustering::{COMPANY_SECONDS, Cluster, Clustering, EVIDENCE, in_order};
use super::observation::Observation;
use super::voice::Voice;

/// Two voices are one within the first distance, plus the second over each one's weight, but never beyond the third. They
/// were chosen to lie between one reader at two seats of a measured room, and different people in drawn scenes.
const SAME_VOICE: f32 = 0.25;
const BY_CHANCE: f32 = 3.5;
const FURTHEST: f32 = 0.4;
/// What is added to the distance for each e-fold of the changes from one cluster to the other.
const ALTERNATING: f32 = 0.05;
/// The weight of the changes within a moment that stray observations account for, and the share of the lighter cluster's beyond it.
const TOGETHER: f32 = 2.5;
const STRAY_SHARE: f32 = 0.01;
/// Those who are loud on different microphones have their own, and are two. This is the least cosine between one person's gains.
const SAME_MICROPHONES: f32 = 0.7;
/// A change of place may come this long before the last observation at the old one, or after the first at the new one.
const SLACK_SECONDS: f32 = 0.3;
/// Where someone is known to have moved, the others may have too, and their voices may differ this many times more.
const AT_A_CHANGE: f32 = 1.4;
/// The weight that shows a voice, about 2 s of speech; and the most changes at which places are cut.
pub const FIRM_HALF: f32 = 15.0;
const MOST_TRIED: usize = 8;

#[derive(Clone)]
pub struct Talker {
    /// At least one, the most heard first.
    pub places: Vec<Cluster>,
}

/// A time in which a talker is heard at one place.
pub struct Stay {
    /// Which of their places it is.
    pub place: usize,
    pub seconds: Range<f32>,
}

impl Talker {
    pub fn at(place: Cluster) -> Self {
        Self { places: vec![place] }
    }

    /// The indices of their observations, place by place.
    pub fn members(&self) -> impl Iterator<Item = usize> {
        self.places.iter().flat_map(|place| place.members.iter().copied())
    }

    pub fn weight(&self) -> f32 {
        self.places.iter().map(|place| place.weight).sum()
    }

    /// In order of time; at least one. A few stray observations at another place are no stay.
    pub fn stays(&self, observations: &[Observation]) -> Vec<Stay> {
        let labelled = in_order(self.places.iter().map(|place| place.members.iter().copied()));
        let weight = |run: &[(usize, usize)]| run.iter().map(|&(member, _)| observations[member].weight()).sum::<f32>();
        let runs = labelled.chunk_by(|a, b| a.1 == b.1).filter(|run| weight(run) > EVIDENCE);
        let firm: Vec<(usize, usize)> = runs.flatten().copied().collect();
        let stay = |run: &[(usize, usize)]| Stay {
            place: run[0].1,
            seconds: observations[run[0].0].seconds..observations[run[run.len() - 1].0].seconds,
        };
        if firm.is_empty() { &labelled[..1] } else { &firm }.chunk_by(|a, b| a.1 == b.1).map(stay).collect()
    }
}

/// The people whom the `talkers` are, but no fewer than `least`. A `tolerance` over 1 joins voices that agree less.
pub fn joined(observations: &[Observation], mut talkers: Vec<Talker>, least: usize, tolerance: f32) -> Vec<Talker> {
    while talkers.len() > least {
        let pairs = (0..talkers.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
        let pairs = pairs.filter_map(|(a, b)| Some((a, b, mismatch(observations, [&talkers[a], &talkers[b]])?)));
        let Some((a, b, _)) = pairs.filter(|pair| pair.2 < tolerance).min_by(|x, y| x.2.total_cmp(&y.2)) else { break };
        let places = talkers.remove(b).places;
        talkers[a].places.extend(places);
    }
    talkers
}

/// The `talkers`, or fewer if that is what comes of cutting all places at one of their changes and joining them anew. After a
/// turn of the recorder, someone may be where another was, and the two are then one cluster.
pub fn rejoined(clustering: Clustering, talkers: Vec<Talker>, least: usize, tolerance: f32) -> Vec<Talker> {
    let observations = clustering.observations;
    let stays: Vec<_> = talkers.iter().map(|talker| talker.stays(observations)).collect();
    changes(&stays).into_iter().take(MOST_TRIED).fold(talkers, |talkers, change| {
        let anew = joined(observations, cut(clustering, &talkers, change), least, AT_A_CHANGE * tolerance);
        if anew.len() < talkers.len() { anew } else { talkers }
    })
}

/// A talker for each place, the most heard first. One that is firmly heard on both sides of a `change` is two.
pub fn cut(clustering: Clustering, talkers: &[Talker], change: f32) -> Vec<Talker> {
    let halves = |place: &Cluster| {
        let (before, after) =
            place.members.iter().partition(|&&member| clustering.observations[member].seconds < change);
        let halves = clustering.clusters(vec![before, after]);
        let are_firm = halves.len() == 2 && halves.iter().all(|half| half.weight > FIRM_HALF);
        if are_firm { halves } else { vec![place.clone()] }
    };
    let mut places: Vec<Cluster> = talkers.iter().flat_map(|talker| &talker.places).flat_map(halves).collect();
    places.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    places.into_iter().map(Talker::at).collect()
}

/// The distance between two voices against what one person's may be, or `None` if they cannot be one.
fn mismatch(observations: &[Observation], pair: [&Talker; 2]) -> Option<f32> {
    let (mut changes, mut together) = (0.0_f32, 0.0);
    for two in in_order(pair.map(Talker::members)).windows(2).filter(|two| two[0].1 != two[1].1) {
        let [before, after] = [0, 1].map(|k| &observations[two[k].0]);
        let weight = before.weight().min(after.weight());
        changes += weight;
        together += if after.seconds - before.seconds < COMPANY_SECONDS { weight } else { 0.0 };
    }
    let [a, b] = pair.map(Talker::weight);
    let [here, there] = pair.map(|talker| talker.places[0].trajectory.mean.gains);
    let cosine: f32 = here.iter().zip(there).map(|(here, there)| (here * there).abs()).sum();
    (cosine > SAME_MICROPHONES && together < TOGETHER + STRAY_SHARE * a.min(b)).then(|| {
        let [a, b] = pair.map(|talker| Voice::of(talker.members().map(|member| &observations[member])));
        let allowed = (SAME_VOICE + BY_CHANCE * (a.weight.recip() + b.weight.recip())).min(FURTHEST);
        (a.distance(&b) + ALTERNATING * changes.max(1.0).ln()) / allowed
    })
}

/// The fewest times, rising, of which one lies within each change between anyone's `stays`. A turned recorder moves all at once.
pub fn changes(stays: &[Vec<Stay>]) -> Vec<f32> {
    let between = |two: &[Stay]| two[0].seconds.end - SLACK_SECONDS..two[1].seconds.start + SLACK_SECONDS;
    let mut spans: Vec<Range<f32>> = stays.iter().flat_map(|stays| stays.windows(2).map(between)).collect();
    spans.sort_by(|a, b| a.end.total_cmp(&b.end));
    let mut common: Vec<Range<f32>> = Vec::new();
    for span in spans {
        match common.last_mut().filter(|last| span.start < last.end) {
            Some(last) => last.start = last.start.max(span.start),
            None => common.push(span),
        }
    }
    common.iter().map(|span| span.start.midpoint(span.end)).collect()
}
