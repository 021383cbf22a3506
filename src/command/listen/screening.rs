//! Which listeners count: the post-screening of ITU-R BS.1534-3, and a rule for those whom it cannot catch.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    listener::{Answer, Listener},
    plan::{ANCHORS, HIDDEN_REFERENCE, Kind},
};
use crate::command::text::counted;

/// The hidden reference should get this or more, and an anchor this or less ...
const THRESHOLD: u8 = 90;
/// ... in all but this many per cent of a listener's trials.
const MAX_MISSES_PERCENT: usize = 15;
/// An anchor that more than this many per cent of the listeners miss is too good to judge them by.
const MAX_PANEL_MISSES_PERCENT: usize = 25;
/// In a panel of three or fewer, one listener alone passes that share and is never screened. So, beyond the recommendation,
/// a listener may rate every item over the threshold in no more than this many per cent of their trials.
const MAX_ALL_HIGH_PERCENT: usize = 50;

pub struct Screening {
    /// Indices into the plan.
    trials_with_weak_anchor: BTreeSet<usize>,
}

impl Screening {
    pub fn new(listeners: &[&Listener]) -> Self {
        let mut answers = BTreeMap::<_, Vec<_>>::new();
        for (step, answer) in listeners.iter().flat_map(|listener| listener.counted_answers()) {
            answers.entry(step.trial).or_default().push(answer);
        }
        answers.retain(|_, answers| {
            let misses = answers.iter().filter(|answer| misses_anchor(answer)).count();
            100 * misses > MAX_PANEL_MISSES_PERCENT * answers.len()
        });
        Self { trials_with_weak_anchor: answers.into_keys().collect() }
    }

    pub fn counts(&self, listener: &Listener) -> bool {
        self.fault(listener).is_none()
    }

    /// What a listener is left out for, if they are.
    pub fn fault(&self, listener: &Listener) -> Option<String> {
        let rated: Vec<_> = listener.counted_answers().filter(|(_, answer)| answer.kind == Kind::Mushra).collect();
        let breach = |what: &str, max_percent: usize, is_miss: &dyn Fn(usize, &Answer) -> bool| {
            let misses = rated.iter().filter(|(step, answer)| is_miss(step.trial, answer)).count();
            (100 * misses > max_percent * rated.len()).then(|| {
                let trials = counted(rated.len(), "trial");
                format!("rating {what} {THRESHOLD} in {misses} of {trials}, which is more than {max_percent}%")
            })
        };
        let by_reference = breach("the hidden reference under", MAX_MISSES_PERCENT, &|_, answer| {
            answer.ratings.get(HIDDEN_REFERENCE).is_some_and(|&rating| rating < THRESHOLD)
        });
        let by_anchor = breach("the anchor over", MAX_MISSES_PERCENT, &|trial, answer| {
            misses_anchor(answer) && !self.trials_with_weak_anchor.contains(&trial)
        });
        let by_all_high = breach("every item over", MAX_ALL_HIGH_PERCENT, &|_, answer| {
            answer.ratings.values().all(|&rating| rating > THRESHOLD)
        });
        by_reference.or(by_anchor).or(by_all_high)
    }
}

/// By the mid anchor, or by the low one where the rate is too low for that.
fn misses_anchor(answer: &Answer) -> bool {
    ANCHORS.iter().find_map(|(name, _)| answer.ratings.get(*name)).is_some_and(|&rating| rating > THRESHOLD)
}
