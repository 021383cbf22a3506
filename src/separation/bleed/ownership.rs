//! Which part of a microphone's sound may be taken out of another: only what is clearly nearer to the first.

use ndarray::Array2;

use crate::lanes::prelude::*;
use crate::separation::level_differences::LevelDifferences;

/// Microphone k's own sound reaches j at about −lead(k, j). At first j's sound is foreign to k from this far above that.
/// Each pass takes k's sound out of j, and the margin shrinks by the second figure.
const MARGIN_DB: f32 = 12.0;
const SHRINKING_DB: f32 = 6.0;
/// A pair of less contrast hears the same thing, and neither is cleaned of the other. At the second figure the margin shrinks fully.
const LEAST_CONTRAST_DB: f32 = 5.0;
const FULL_CONTRAST_DB: f32 = 10.0;
/// A microphone has a source of its own if it leads all the others by this much at times.
const OWNING_DB: f32 = 5.0;
/// The lead shows the least that leaks, and the usual leak is this far above that.
const USUAL_DB: f32 = 6.0;
/// No lead is trusted beyond this: it is a gate's doing.
const MOST_CONTRAST_DB: f32 = 30.0;
/// What is taken off the margin for a feed, whose sound is foreign to every microphone.
const FEED_DB: f32 = 40.0;

/// Who may be cleaned of whom.
pub struct Ownership {
    leads: LevelDifferences,
    /// Pairs that do not clean each other.
    together: Array2<bool>,
    /// The channels that have no source of their own. All that they hear would be bleed, so they are left as they are.
    pub ambient: Vec<usize>,
}

impl Ownership {
    /// Channels that are `together` are on one performer.
    pub fn new(leads: LevelDifferences, together: impl Fn(usize, usize) -> bool) -> Self {
        let channels = 0..leads.overall.len();
        let has_company = |j: usize| channels.clone().any(|k| k != j && together(j, k));
        let ambient: Vec<usize> =
            channels.clone().filter(|&j| leads.overall[j] < OWNING_DB && !has_company(j)).collect();
        let is_spared =
            |(j, k): (usize, usize)| j == k || together(j, k) || ambient.contains(&j) || ambient.contains(&k);
        Self { together: Array2::from_shape_fn(leads.pairs.dim(), is_spared), leads, ambient }
    }

    /// Whether a channel is ambient, and not one of a pair that may be on a source of their own.
    pub fn is_spare(&self, channel: usize) -> bool {
        let is_twin = |&other: &usize| other != channel && self.leads.contrast(channel, other) <= LEAST_CONTRAST_DB;
        self.ambient.contains(&channel) && !self.ambient.iter().any(is_twin)
    }

    pub(super) fn feeds(&self) -> impl Iterator<Item = usize> {
        (0..self.leads.feeds.len()).filter(|&channel| self.leads.feeds[channel])
    }

    /// The channels whose sound may be bleed in `target`.
    pub(super) fn others(&self, target: usize) -> Vec<usize> {
        let is_apart =
            |&other: &usize| !self.together[[target, other]] && self.leads.contrast(target, other) > LEAST_CONTRAST_DB;
        (0..self.together.nrows()).filter(is_apart).collect()
    }

    fn lead(&self, j: usize, k: usize) -> f32 {
        self.leads.pairs[[j, k]] - (self.leads.contrast(j, k) - MOST_CONTRAST_DB).max(0.0)
    }

    /// The usual amplitude of `other`'s sound in `target`, against its own.
    pub(super) fn leak(&self, target: usize, other: usize) -> f32 {
        // A feed's extreme lead is only its head start, where it comes late from a loudspeaker.
        let lead = if self.leads.feeds[other] { self.leads.usual[[other, target]] } else { self.lead(other, target) };
        10f32.powf((USUAL_DB - lead) / 20.0)
    }

    /// The ratio of `other`'s power to `target`'s for a sound that is as near to both.
    pub(super) fn even(&self, target: usize, other: usize) -> f32 {
        10f32.powf((self.lead(other, target) - self.lead(target, other)) / 20.0)
    }

    /// The ratio of `other`'s power to `target`'s at which a point is half foreign to the target, after so many `passes`.
    pub(super) fn threshold(&self, target: usize, other: usize, passes: usize) -> f32 {
        let contrast = self.leads.contrast(target, other);
        let lead = self.lead(target, other);
        let shrinking =
            SHRINKING_DB * ((contrast - LEAST_CONTRAST_DB) / (FULL_CONTRAST_DB - LEAST_CONTRAST_DB)).clamp(0.0, 1.0);
        let feed = if self.leads.feeds[other] { FEED_DB } else { 0.0 };
        10f32.powf((MARGIN_DB - shrinking * passes as f32 - lead - feed) / 10.0)
    }
}

/// The share of another microphone's sound at a point that is foreign to the target, from their smoothed powers.
#[inline(always)]
pub(super) fn foreign<S: Simd>(target: Real<S>, other: Real<S>, threshold: f32) -> Real<S> {
    let odds = (target * threshold / other).min(1e6);
    odds.mul_add(odds, 1.0).recip()
}
