//! How many sources there are, by the clusters of observations and by a blind separation of some excerpts together.
//!
//! Delays show only the loudest source of each moment, and not two in one direction. So the clusters are checked against the
//! separation: the more `novelty` it shows in a further component, the less is asked of a further cluster. A component that is
//! plainly novel is a source even without one. It is not located then, and is known by its spatial covariances alone.

use std::ops::Range;

use super::clustering::{Cluster, Clustering};
use super::swap::unswapped;
use super::talker::{Talker, joined, rejoined};
use crate::Options;

/// The weight of observations from which a separation may be expected to show a talker, and from which it cannot miss one.
const COUNTABLE: f32 = 1.5;
const PLAIN: f32 = 5.0;
/// The novelty of an echo, and that of a source. Whatever moves is partly novel to itself, so more is asked for each unit of
/// the talkers' motion.
const ECHO: f32 = 0.08;
pub const NOVEL: f32 = 0.33;
const NOVEL_A_MOTION: f32 = 0.03;
/// It also leaves a long tail of lesser components. So this share of the next one's novelty, up to a limit, does not count.
const TAIL: f32 = 0.75;
const MOST_TAIL: f32 = 0.3;
/// What is asked of a cluster for a source that is known to be there, as shares of what is usual, in the order tried.
const RELAXED: [f32; 3] = [0.6, 0.35, 0.2];
/// The share of the usual evidence that is asked of a talker in live input.
const LIVE: f32 = 0.4;
/// A count is in doubt if it changes when the evidence has to be this many times stronger or weaker.
const DOUBT: f32 = 1.5;
/// Where fewer people are told than there are places, their voices may be this many times further apart.
const TOLD_TOLERANCE: f32 = 2.0;

/// A stretch that was separated blindly.
pub struct Excerpt {
    pub seconds: Range<f32>,
    /// Of each component, falling.
    pub novelties: Vec<f32>,
    /// Whether there is reverberation.
    pub room: bool,
}

impl Excerpt {
    /// How many of the talkers who are plainly heard in it are blends of others. Without a room the separation is exact, so
    /// no more sound at once than it has components before the first that is only noise. One who is mostly alone is no blend.
    fn blends(&self, clustering: Clustering, talkers: &[Cluster]) -> usize {
        let is_heard = |cluster: &Cluster| clustering.weight_during(cluster, &self.seconds) > PLAIN;
        let overlaps = talkers.iter().zip(clustering.overlaps(talkers));
        let heard = overlaps.filter(|&(cluster, overlap)| overlap > 0.5 && is_heard(cluster)).count();
        let sources = self.novelties.iter().position(|&novelty| novelty < ECHO && !self.room);
        sources.map_or(0, |sources| heard.saturating_sub(sources.max(1)))
    }
}

pub struct Count {
    /// The sources that have a steering.
    pub located: Vec<Talker>,
    pub unlocated: usize,
    /// The time from which the sources without a steering are heard best.
    pub fullest: f32,
    /// Another count that the evidence allows, if it is weak.
    pub alternative: Option<usize>,
}

/// As many sources as are `told`, or else as many as there is evidence for, and at least one.
pub fn count(clustering: Clustering, excerpts: &[Excerpt], told: Option<usize>) -> Count {
    let mut located = clustering.talkers(1.0);
    let blends = excerpts.iter().map(|excerpt| excerpt.blends(clustering, &located)).min().unwrap_or(0);
    if blends > 0 && told.is_none() {
        return count(clustering, excerpts, Some(located.len() - blends));
    }
    // The novelty of a component that is so many places `beyond` those of the located talkers.
    let novelty = |excerpt: &Excerpt, beyond: usize| {
        let is_heard = |cluster: &&Cluster| clustering.weight_during(cluster, &excerpt.seconds) > COUNTABLE;
        let rank = located.iter().filter(is_heard).count().max(1) + beyond;
        let tail = excerpt.novelties.get(rank + 1).map_or(0.0, |next| next.min(MOST_TAIL));
        excerpt.novelties.get(rank).map_or(0.0, |novelty| novelty - TAIL * tail)
    };
    let best = excerpts.iter().rev().max_by(|a, b| novelty(a, 0).total_cmp(&novelty(b, 0)));
    let fullest = best.map_or(0.0, |excerpt| excerpt.seconds.start);

    // What is left to ask of a cluster after the separation's evidence in most excerpts, from 1 down to 0.
    let novel = NOVEL + NOVEL_A_MOTION * clustering.motion(&located);
    let strictness_beyond = |beyond: usize| {
        let mut novelties: Vec<f32> = excerpts.iter().map(|excerpt| novelty(excerpt, beyond)).collect();
        novelties.sort_by(f32::total_cmp);
        let most = novelties.get(novelties.len().saturating_sub(1) / 2).unwrap_or(&0.0);
        ((novel - most) / (novel - ECHO)).clamp(0.0, 1.0)
    };
    let certain = (0..Options::MAX_SOURCES).take_while(|&beyond| strictness_beyond(beyond) == 0.0).count();
    let (known, asked) = (located.len().max(1) + certain, strictness_beyond(certain).max(RELAXED[RELAXED.len() - 1]));
    let clusters =
        |strictness: f32| if strictness == 1.0 { located.len() } else { clustering.talkers(strictness).len() };
    let sources = told.unwrap_or_else(|| (known + usize::from(clusters(asked) > known)).min(Options::MAX_SOURCES));
    let fewer = || (certain == 0 && sources > 1 && clusters(asked * DOUBT) < sources).then(|| sources - 1);
    let more = || (clusters(asked / DOUBT) > sources).then_some(sources + 1);
    let alternative = told.is_none().then(|| rayon::join(more, fewer)).and_then(|(more, fewer)| more.or(fewer));

    for strictness in RELAXED {
        if located.len() < sources {
            located = std::cmp::max_by_key(clustering.talkers(strictness), located, Vec::len);
        }
    }
    let (least, tolerance) = told.map_or((1, 1.0), |told| (told, TOLD_TOLERANCE));
    loop {
        let talkers = joined(clustering.observations, unswapped(clustering, &located), least, tolerance);
        let talkers = rejoined(clustering, talkers, least, tolerance);
        // A count that is told is of people. One that was found is of places, of which a person may have several.
        let found = if told.is_some() { talkers.len() } else { located.len() };
        if found <= sources {
            let alternative = alternative.map(|count| (count + talkers.len()).saturating_sub(found).max(1));
            return Count { unlocated: sources - found, located: talkers, fullest, alternative };
        }
        clustering.reduce(&mut located);
    }
}

/// The talkers of live input. A new one has to be known within the delay, so less is asked; and of the first, next to nothing.
pub fn count_live(clustering: Clustering) -> Count {
    let mut located = clustering.talkers_by(1.0, LIVE);
    if located.is_empty() {
        located = clustering.talkers(RELAXED[RELAXED.len() - 1]);
        located.truncate(1);
    }
    let located = joined(clustering.observations, located.into_iter().map(Talker::at).collect(), 1, 1.0);
    Count { located, unlocated: 0, fullest: 0.0, alternative: None }
}
