//! People who swap seats or cables. The places stay as they were, and only the voices there change.

use super::clustering::{Cluster, Clustering};
use super::observation::Observation;
use super::talker::{FIRM_HALF, Talker, cut, joined};
use super::voice::{Voice, change_evidence};

/// People have swapped if the voices at their places change by this distance in all, and swapping them back leaves this share
/// of it. In 16 swaps in a measured room the distance was 1.2 or more, and at most 0.35 of it was left.
const CHANGED: f32 = 0.6;
const LEFT: f32 = 0.5;
/// How many times further apart than usual the voices may be that are joined for that trial.
const TOLERANCE: f32 = 2.5;

/// As many talkers as there are `places`. Where a swap shows, each has one place before it and another after.
pub fn unswapped(clustering: Clustering, places: &[Cluster]) -> Vec<Talker> {
    let observations = clustering.observations;
    let talkers: Vec<Talker> = places.iter().cloned().map(Talker::at).collect();
    let change = (places.len() > 1).then(|| likeliest_change(observations, places));
    let Some(change) = change.flatten() else { return talkers };
    let distances = |talkers: &[Talker]| -> Vec<f32> {
        talkers.iter().filter_map(|talker| distance_across(observations, talker, change)).collect()
    };
    let (straight, sum) = (distances(&talkers), |distances: &[f32]| distances.iter().sum::<f32>());
    if straight.len() < 2 || sum(&straight) < CHANGED {
        return talkers;
    }
    let anew = joined(observations, cut(clustering, &talkers, change), talkers.len(), TOLERANCE);
    let crossed = distances(&anew);
    let is_better = crossed.len() == straight.len() && sum(&crossed) < LEFT * sum(&straight);
    if anew.len() == talkers.len() && is_better { anew } else { talkers }
}

/// The time at which the voices at all the places together change most.
fn likeliest_change(observations: &[Observation], places: &[Cluster]) -> Option<f32> {
    let mut totals = vec![0.0; observations.len()];
    for Cluster { members, .. } in places {
        let evidence = change_evidence(&members.iter().map(|&member| &observations[member]).collect::<Vec<_>>());
        for (pair, evidence) in members.windows(2).zip(evidence) {
            totals[pair[0] + 1..=pair[1]].iter_mut().for_each(|total| *total += evidence);
        }
    }
    totals.iter().zip(observations).max_by(|a, b| a.0.total_cmp(b.0)).map(|(_, first)| first.seconds)
}

/// Between a talker's voices before a `change` and from it on, if both are heard for long enough.
fn distance_across(observations: &[Observation], talker: &Talker, change: f32) -> Option<f32> {
    let heard = || talker.members().map(|member| &observations[member]);
    let [a, b] = [true, false].map(|is_before| Voice::of(heard().filter(|new| (new.seconds < change) == is_before)));
    (a.weight.min(b.weight) > FIRM_HALF).then(|| a.distance(&b))
}
