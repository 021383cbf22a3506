//! How many sources there are, by the talkers who have a place and by the blind counts together.

use std::ops::Range;

use super::clustering::heard_alone;
use super::talker::Talker;
use crate::separation::count;

/// The weight of observations from which a blind count may be expected to find a talker.
const COUNTABLE: f32 = 1.5;
/// The weight from which it cannot miss one.
const PLAIN: f32 = 5.0;
/// What two shares of a proof have to add up to. It is under 1, since echoes seldom pass for a talker in both ways.
const PROOF: f32 = 0.85;
/// A doubtful place counts fully from this weight against the proven ones'. In a long recording, stray peaks add up too.
const REGULAR: f32 = 0.1;
/// A blend is alone in less than this share of its observations.
const HARDLY_ALONE: f32 = 0.15;

/// A stretch that was counted blindly.
pub struct Excerpt {
    pub seconds: Range<f32>,
    pub curve: Vec<f32>,
}

impl Excerpt {
    /// How many of the talkers have more than this `weight` of observations in it.
    fn holds(&self, talkers: &[Talker], weight: f32) -> usize {
        talkers.iter().filter(|talker| talker.weight_during(self.seconds.clone()) > weight).count()
    }
}

pub struct SourceCount<'a> {
    pub placed: &'a [Talker],
    pub excerpts: &'a [Excerpt],
    pub motion: f32,
}

impl SourceCount<'_> {
    /// Those with a place, those whom most excerpts show besides, and one more if the evidence of a `doubtful` place and
    /// of the excerpts adds up to a proof.
    pub fn sources(&self, doubtful: &[(Talker, f32)]) -> usize {
        let surplus = self.median(|excerpt| self.surplus(excerpt) as f32) as usize;
        let blind = self.median(|excerpt| {
            count::support(&excerpt.curve, excerpt.holds(self.placed, COUNTABLE) + surplus, self.motion)
        });
        let all: f32 = self.placed.iter().map(|talker| talker.weight).sum();
        let by_place = doubtful
            .get(surplus)
            .map_or(0.0, |(talker, evidence)| evidence * (talker.weight / (REGULAR * all)).min(1.0));
        self.placed.len() + surplus + usize::from(by_place + blind > PROOF)
    }

    /// The time from which the most sources without a place are heard.
    pub fn fullest(&self) -> f32 {
        self.excerpts
            .iter()
            .rev()
            .max_by_key(|excerpt| self.surplus(excerpt))
            .map_or(0.0, |excerpt| excerpt.seconds.start)
    }

    fn surplus(&self, excerpt: &Excerpt) -> usize {
        count::sources(&excerpt.curve, self.motion).saturating_sub(excerpt.holds(self.placed, COUNTABLE))
    }

    fn median(&self, value: impl Fn(&Excerpt) -> f32) -> f32 {
        let mut values: Vec<f32> = self.excerpts.iter().map(value).collect();
        values.sort_by(f32::total_cmp);
        values.get(values.len() / 2).copied().unwrap_or(0.0)
    }
}

/// Whether the least heard talker is a blend of two others who speak at once. Such a one is hardly ever alone, and the
/// blind count finds no trace of it however much it is observed.
pub fn ends_with_a_blend(placed: &[Talker], excerpts: &[Excerpt]) -> bool {
    let [_, _, .., least] = placed else { return false };
    let denies = |excerpt: &&Excerpt| {
        least.weight_during(excerpt.seconds.clone()) > PLAIN
            && count::rules_out(&excerpt.curve, excerpt.holds(placed, PLAIN))
    };
    heard_alone(placed, placed.len() - 1) < HARDLY_ALONE * least.weight
        && 2 * excerpts.iter().filter(denies).count() >= excerpts.len().max(1)
}
