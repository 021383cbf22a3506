//! Which observations are of one talker, and how many talkers they show.
//!
//! The observations start in many small clusters. Two clusters merge if one trajectory is likelier than two, and then each
//! observation goes to the talker who is likeliest to have made it. A talker stays if they have evidence of their own: peaks
//! that the other talkers' steerings do not explain.

use std::ops::Range;

use ndarray::Array2;
use rayon::prelude::*;

use super::given::Given;
use super::metric::Metric;
use super::observation::Observation;
use super::talker::Talker;
use super::trajectory::{Filter, Trajectory};
use crate::assignment::best_assignment;

/// A cluster starts with the observations within this squared distance of a clear one, and with this weight at least.
const SEED_DISTANCE: f32 = 1.0;
const SEED_WEIGHT: f32 = 0.5;
const MOST_SEEDS: usize = 256;
/// The nearest clusters with which each is tried.
const NEIGHBOURS: usize = 3;
const ROUNDS: usize = 2;
/// The log-likelihood that a further talker has to bring. Two people are seldom near each other, so it doubles at this
/// squared distance.
const TALKER_COST: f32 = 4.0;
const NEAR: f32 = 2.5;
/// The weight of what it costs to say which of two talkers made each observation.
const LABEL_COST: f32 = 1.0;
/// A talker is expected to be heard within about this time of their other observations, and has this much weight at any time.
const RECENT_SECONDS: f32 = 0.5;
const ANY_TIME: f32 = 0.3;
/// The evidence that makes a talker, in clear observations. The others' observations take this share of their weight off it,
/// since they bring stray peaks.
pub const EVIDENCE: f32 = 2.5;
const STRAY_SHARE: f32 = 0.018;
/// The share of its evidence that an observation keeps while another talker is heard within this time.
const IN_COMPANY: f32 = 0.6;
pub const COMPANY_SECONDS: f32 = 0.27;
/// How many times likelier another talker's path has to make an observation for it to change hands.
const FOLLOW: f32 = 2.0;
/// A cluster is a given speaker's if it holds this share of what was observed in their turns.
const AGREEING: f64 = 0.2;
/// The prior of an observation outside a speaker's given turns, against one within them.
const OUT_OF_TURN: f32 = 0.03;
/// The most that one second's squared step counts in the motion, so that a wrong peak is no sprint.
const LONGEST_STEP: f32 = 6.0;
/// Motion is given in steps of about 9° around a compact array, of which a unit of squared distance holds this many.
const MOTION_UNIT: f32 = 2.0;

/// One talker's observations.
#[derive(Clone)]
pub struct Cluster {
    /// Their indices, rising; at least one.
    pub members: Vec<usize>,
    pub trajectory: Trajectory,
    pub weight: f32,
}

/// All of a recording's observations, in order of time.
#[derive(Clone, Copy)]
pub struct Clustering<'a> {
    pub observations: &'a [Observation],
    pub metric: Metric,
}

impl<'a> Clustering<'a> {
    /// The talkers, the most heard first. A `strictness` under 1 asks less of each, and one over 1 more.
    pub fn talkers(self, strictness: f32) -> Vec<Cluster> {
        self.talkers_by(strictness, strictness)
    }

    /// The same, with one strictness for being apart from the others and one for the `evidence` of being there at all.
    pub fn talkers_by(self, strictness: f32, evidence: f32) -> Vec<Cluster> {
        let mut clusters = self.seeds();
        for _ in 0..ROUNDS {
            while self.merge(&mut clusters, strictness) {}
            clusters = self.clusters(self.reassigned(&clusters, |_, _| 1.0));
        }
        while let Some((weakest, _)) = self.weakest(&clusters).filter(|&(_, found)| found < EVIDENCE * evidence) {
            clusters.remove(weakest);
        }
        clusters = self.clusters(self.reassigned(&clusters, |_, _| 1.0));
        clusters = self.followed(&clusters);
        clusters.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        clusters
    }

    /// For each of the `given` speakers, their observations if they have any. Each starts with the `found` talker who agrees
    /// best with their turns; or, if that is more another speaker, with whatever was observed while they spoke alone.
    pub fn of_speakers(self, given: &Given, found: &[Talker]) -> Vec<Option<Talker>> {
        let speakers = 0..given.0.len();
        let speaking = |index: usize| {
            speakers.clone().filter(move |&speaker| given.speaks(speaker, self.observations[index].seconds))
        };
        let agreement = Array2::from_shape_fn((speakers.len(), found.len()), |(speaker, cluster)| {
            let shared = found[cluster].members().filter(|&member| speaking(member).any(|other| other == speaker));
            shared
                .map(|member| f64::from(self.observations[member].weight()) / speaking(member).count() as f64)
                .sum::<f64>()
        });
        let is_alone = |index: usize, speaker: usize| speaking(index).eq([speaker]);
        let matched = best_assignment(agreement.view()).into_iter().enumerate().map(|(speaker, cluster)| {
            cluster.filter(|&cluster| agreement[[speaker, cluster]] > AGREEING * agreement.row(speaker).sum())
        });
        let matched: Vec<Option<usize>> = matched.collect();
        let start = |speaker: usize| match matched[speaker] {
            Some(cluster) => {
                let is_anothers =
                    |member: usize| speakers.clone().any(|other| matched[other].is_none() && is_alone(member, other));
                let own =
                    |place: &Cluster| place.members.iter().copied().filter(|&member| !is_anothers(member)).collect();
                found[cluster].places.iter().map(own).collect()
            }
            None => vec![(0..self.observations.len()).filter(|&index| is_alone(index, speaker)).collect()],
        };
        // Each group is one place of one speaker.
        let mut groups: Vec<(usize, Vec<usize>)> = speakers
            .clone()
            .flat_map(|speaker| start(speaker).into_iter().map(move |group| (speaker, group)))
            .collect();
        for _ in 0..ROUNDS {
            groups.retain(|(_, group)| !group.is_empty());
            let clusters: Vec<Cluster> = groups.iter().map(|(_, group)| self.cluster(group.clone())).collect();
            let prior =
                |place: usize, seconds: f32| if given.speaks(groups[place].0, seconds) { 1.0 } else { OUT_OF_TURN };
            let reassigned = self.reassigned(&clusters, prior);
            groups.iter_mut().zip(reassigned).for_each(|((_, group), members)| *group = members);
        }
        let talker = |speaker: usize| {
            let own = groups.iter().filter(|(of, _)| *of == speaker).map(|(_, group)| group.clone());
            Some(Talker { places: self.clusters(own.collect()) }).filter(|talker| !talker.places.is_empty())
        };
        speakers.clone().map(talker).collect()
    }

    /// Merges the two clusters that lose least by it.
    pub fn reduce(self, clusters: &mut Vec<Cluster>) {
        let pairs = (0..clusters.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
        let merged = pairs.map(|(a, b)| (a, b, self.merged(&clusters[a], &clusters[b], 1.0)));
        if let Some((a, b, (both, _))) = merged.max_by(|x, y| x.2.1.total_cmp(&y.2.1)) {
            clusters[a] = both;
            clusters.remove(b);
        }
    }

    /// The weight of a cluster's observations within some seconds.
    pub fn weight_during(self, cluster: &Cluster, seconds: &Range<f32>) -> f32 {
        let members = self.members(&cluster.members).into_iter();
        members.filter(|observation| seconds.contains(&observation.seconds)).map(Observation::weight).sum()
    }

    /// The mean squared distance that the talkers move in a second.
    pub fn motion<'c>(self, clusters: impl IntoIterator<Item = &'c Cluster>) -> f32 {
        let (mut moved, mut weight) = (0.0, 1.0);
        for cluster in clusters {
            let members = self.members(&cluster.members);
            // Just after each observation, so that it counts.
            let path = |later: f32| {
                let times: Vec<f32> = members.iter().map(|observation| observation.seconds + later + 0.01).collect();
                cluster.trajectory.smoothed(&members, &times)
            };
            for ((now, later), observation) in path(0.0).iter().zip(path(1.0)).zip(&members) {
                moved += observation.weight() * self.metric.distance(&now.steering, &later.steering).min(LONGEST_STEP);
                weight += observation.weight();
            }
        }
        MOTION_UNIT * moved / weight
    }

    /// For each talker, the share of their observations that are near another talker's in time.
    pub fn overlaps(self, clusters: &[Cluster]) -> Vec<f32> {
        let labels = self.labels(clusters);
        let is_overlapped = |&&member: &&usize| {
            self.near(member).any(|other| labels[other].is_some() && labels[other] != labels[member])
        };
        let share = |members: &[usize]| members.iter().filter(is_overlapped).count() as f32 / members.len() as f32;
        clusters.iter().map(|cluster| share(&cluster.members)).collect()
    }

    /// The cluster of each observation.
    fn labels(self, clusters: &[Cluster]) -> Vec<Option<usize>> {
        let mut labels = vec![None; self.observations.len()];
        for (talker, cluster) in clusters.iter().enumerate() {
            cluster.members.iter().for_each(|&member| labels[member] = Some(talker));
        }
        labels
    }

    /// The observations that are in company with one.
    fn near(self, index: usize) -> impl Iterator<Item = usize> {
        let is_near = move |other: &usize| {
            (self.observations[*other].seconds - self.observations[index].seconds).abs() < COMPANY_SECONDS
        };
        (0..index).rev().take_while(is_near).chain((index..self.observations.len()).take_while(is_near))
    }

    fn members(self, indices: &[usize]) -> Vec<&'a Observation> {
        indices.iter().map(|&index| &self.observations[index]).collect()
    }

    fn cluster(self, members: Vec<usize>) -> Cluster {
        let observations = self.members(&members);
        let weight = observations.iter().map(|observation| observation.weight()).sum();
        Cluster { trajectory: Trajectory::fit(&observations, self.metric), members, weight }
    }

    /// A cluster for each of these groups that has some weight.
    pub fn clusters(self, groups: Vec<Vec<usize>>) -> Vec<Cluster> {
        groups.into_par_iter().map(|group| self.cluster(group)).filter(|cluster| cluster.weight > SEED_WEIGHT).collect()
    }

    /// The clearest observation that is far from every seed so far is the next seed.
    fn seeds(self) -> Vec<Cluster> {
        let mut order: Vec<usize> = (0..self.observations.len()).collect();
        order.sort_by(|&a, &b| self.observations[b].significance.total_cmp(&self.observations[a].significance));
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for index in order {
            let (new, has_room) = (&self.observations[index], groups.len() < MOST_SEEDS);
            let distance = |group: &[usize]| self.metric.distance(&self.observations[group[0]].steering, &new.steering);
            match groups.iter_mut().map(|group| (distance(group), group)).min_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((distance, group)) if distance < SEED_DISTANCE + self.metric.variance(new) => group.push(index),
                _ if has_room => groups.push(vec![index]),
                _ => {}
            }
        }
        groups.iter_mut().for_each(|group| group.sort_unstable());
        self.clusters(groups)
    }

    /// Offers each cluster, the lightest first, to its nearest neighbours. Returns whether any merged.
    fn merge(self, clusters: &mut Vec<Cluster>, strictness: f32) -> bool {
        clusters.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let before = clusters.len();
        for light in (1..before).rev() {
            let distance =
                |other: usize| self.metric.distance(&clusters[light].trajectory.mean, &clusters[other].trajectory.mean);
            let mut others: Vec<usize> = (0..light).collect();
            others.sort_by_cached_key(|&other| distance(other).to_bits());
            let tried = others.into_par_iter().take(NEIGHBOURS);
            let merged = tried.map(|other| (other, self.merged(&clusters[other], &clusters[light], strictness)));
            if let Some((other, (both, _))) = merged.filter(|x| x.1.1 > 0.0).max_by(|x, y| x.1.1.total_cmp(&y.1.1)) {
                clusters[other] = both;
                clusters.remove(light);
            }
        }
        clusters.len() < before
    }

    /// Two clusters as one, and the log-likelihood ratio in favour of that.
    fn merged(self, a: &Cluster, b: &Cluster, strictness: f32) -> (Cluster, f32) {
        let labelled = in_order([a, b].map(|cluster| cluster.members.iter().copied()));
        let both = self.cluster(labelled.iter().map(|&(member, _)| member).collect());
        let fit = both.trajectory.log_likelihood - a.trajectory.log_likelihood - b.trajectory.log_likelihood;
        // The labels' entropy, as a Markov chain.
        let weight = |member: usize| self.observations[member].weight();
        let changes = labelled.windows(2).filter(|pair| pair[0].1 != pair[1].1);
        let switches: f32 = changes.map(|pair| (weight(pair[0].0) + weight(pair[1].0)) / 4.0).sum();
        let entropy = |weight: f32| {
            let rate = (switches / weight).clamp(1e-6, 0.5);
            -weight * (rate * rate.ln() + (1.0 - rate) * (1.0 - rate).ln())
        };
        let nearness = NEAR / self.metric.distance(&a.trajectory.mean, &b.trajectory.mean).max(1e-6);
        let costs = LABEL_COST * (entropy(a.weight) + entropy(b.weight)) + TALKER_COST * (1.0 + nearness);
        (both, fit + strictness * costs)
    }

    /// Each observation with the talker who is likeliest to be there and to sound then, unless it is likelier a stray peak.
    /// `prior` is a factor for a talker at a time.
    fn reassigned(self, clusters: &[Cluster], prior: impl Fn(usize, f32) -> f32) -> Vec<Vec<usize>> {
        let times: Vec<f32> = self.observations.iter().map(|observation| observation.seconds).collect();
        let ratios = |cluster: &Cluster| -> Vec<f32> {
            let expected = cluster.trajectory.smoothed(&self.members(&cluster.members), &times);
            expected
                .iter()
                .zip(self.observations)
                .map(|(at, new)| cluster.trajectory.likelihood_ratio(at, new))
                .collect()
        };
        let terms: Vec<_> =
            clusters.par_iter().map(|cluster| (ratios(cluster), self.recent_weights(cluster))).collect();
        let mut best: Vec<Option<(usize, f32)>> = vec![None; times.len()];
        for (talker, (ratios, recents)) in terms.into_iter().enumerate() {
            for (index, (ratio, recent)) in ratios.into_iter().zip(recents).enumerate() {
                let merit = ratio * (recent + ANY_TIME) * prior(talker, times[index]);
                if ratio > 1.0 && best[index].is_none_or(|(_, other)| merit > other) {
                    best[index] = Some((talker, merit));
                }
            }
        }
        let of =
            |talker: usize| (0..best.len()).filter(|&index| best[index].is_some_and(|best| best.0 == talker)).collect();
        (0..clusters.len()).map(of).collect()
    }

    /// The same in order of time, from the past alone. A walker comes to places where another once stood, and a run of
    /// observations there would bear itself out; but an observation changes hands if someone else was on the way to it.
    fn followed(self, clusters: &[Cluster]) -> Vec<Cluster> {
        let labelled = in_order(clusters.iter().map(|cluster| cluster.members.iter().copied()));
        let mut filters: Vec<_> = clusters.iter().map(|cluster| Filter::new(&cluster.trajectory)).collect();
        let mut groups = vec![Vec::new(); clusters.len()];
        for (member, own) in labelled {
            let observation = &self.observations[member];
            let merit = |talker: usize| {
                let ratio = clusters[talker]
                    .trajectory
                    .likelihood_ratio(&filters[talker].predicted(observation.seconds), observation);
                let recent = (-(observation.seconds - filters[talker].seconds) / RECENT_SECONDS).exp();
                (recent + ANY_TIME) * if talker == own { FOLLOW * ratio.max(1.0) } else { ratio }
            };
            let talker = (0..clusters.len()).max_by(|&a, &b| merit(a).total_cmp(&merit(b))).unwrap_or(own);
            filters[talker].update(observation);
            groups[talker].push(member);
        }
        self.clusters(groups)
    }

    /// For each observation, the weight of the cluster's other ones, fading with the time to them.
    fn recent_weights(self, cluster: &Cluster) -> Vec<f32> {
        let count = self.observations.len();
        let (mut own, mut recent) = (vec![0.0; count], vec![0.0; count]);
        cluster.members.iter().for_each(|&member| own[member] = self.observations[member].weight());
        for backwards in [false, true] {
            let index = |step: usize| if backwards { count - 1 - step } else { step };
            let mut sum = 0.0;
            for (before, now) in (1..count).map(|step| (index(step - 1), index(step))) {
                let pause = (self.observations[now].seconds - self.observations[before].seconds).abs();
                sum = (sum + own[before]) * (-pause / RECENT_SECONDS).exp() + 1e-20;
                recent[now] += sum;
            }
        }
        recent
    }

    /// The cluster with the least evidence of its own, and that evidence: the peak of a cumulative sum (CUSUM), so that a few
    /// seconds of speech count as much in a long recording as in a short one.
    fn weakest(self, clusters: &[Cluster]) -> Option<(usize, f32)> {
        let labels = self.labels(clusters);
        let (mut sums, mut peaks) = (vec![0.0_f32; clusters.len()], vec![0.0_f32; clusters.len()]);
        for (index, observation) in self.observations.iter().enumerate() {
            sums.iter_mut().for_each(|sum| *sum = (*sum - STRAY_SHARE * observation.weight()).max(0.0));
            let Some(talker) = labels[index] else { continue };
            let is_other =
                |other: &usize| labels[*other].is_some_and(|other| clusters[other].weight > clusters[talker].weight);
            let rivals = (0..index).rev().zip(observation.rivals).filter(|(other, _)| is_other(other));
            let share = if self.near(index).any(|other| is_other(&other)) { IN_COMPANY } else { 1.0 };
            sums[talker] += share * observation.weight_against(rivals.map(|(_, rival)| rival).fold(0.0, f32::max));
            peaks[talker] = peaks[talker].max(sums[talker]);
        }
        peaks.into_iter().enumerate().min_by(|a, b| a.1.total_cmp(&b.1))
    }
}

/// The members of some groups in order of time, each with its group.
pub fn in_order(groups: impl IntoIterator<Item = impl Iterator<Item = usize>>) -> Vec<(usize, usize)> {
    let labelled = groups.into_iter().enumerate().flat_map(|(label, group)| group.map(move |member| (member, label)));
    let mut labelled: Vec<_> = labelled.collect();
    labelled.sort_unstable();
    labelled
}
