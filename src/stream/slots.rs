//! Which talker has which slot, and their turns as events.
//!
//! The observations are clustered anew in every step. Each remembers the slot that it went to, so a talker is given the slot that
//! most of their observations had.

use std::ops::Range;

use ndarray::Array2;

use super::{Event, EventKind, microphones};
use crate::Options;
use crate::assignment::best_assignment;
use crate::diarization::Diarization;
use crate::diarization::activity::PAUSE_SECONDS;

/// An observation can change its slot for this long.
const OPEN_SECONDS: f32 = 1.0;
/// A talker gives way only after so much silence. Until then the new one shares the slot, since no word may be lost.
const SILENT_SECONDS: f32 = 1.0;
/// Less weight than this may be a reflection or a noise, for which nobody gives way and which is not remembered.
const FIRM: f32 = 4.0;
/// Each talker is remembered by so many of their latest observations at each place, and any observation is for this long.
const REMEMBERED: usize = 100;
const RECENT_SECONDS: f32 = 10.0;

pub struct Slots {
    slots: Vec<Slot>,
    /// For each observation, the slot that it went to.
    labels: Vec<Option<usize>>,
}

#[derive(Clone, Default)]
struct Slot {
    is_taken: bool,
    /// Whether its talker has been firm. One who was not is replaced without an event.
    was_firm: bool,
    /// The channel at which its talker has been given since they are firm.
    microphone: Option<usize>,
    /// Within a turn, the time of its latest speech.
    speaking: Option<f64>,
}

impl Slots {
    pub fn new(slots: usize) -> Self {
        Self { slots: vec![Slot::default(); slots], labels: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// Each talker's slot, if they have one or are `heard`. The observations reach until `now`, and any
    /// events are of the input's time `at`.
    pub fn assign(
        &mut self,
        diarization: &Diarization,
        heard: &[usize],
        now: f32,
        at: f64,
        events: &mut Vec<Event>,
    ) -> Vec<Option<usize>> {
        let (observations, talkers) = (diarization.observations(), &diarization.count.located);
        self.labels.resize(observations.len(), None);
        let agreement = Array2::from_shape_fn((talkers.len(), self.slots.len()), |(talker, slot)| {
            let own = talkers[talker].members().filter(|&member| self.labels[member] == Some(slot));
            own.map(|member| f64::from(observations[member].weight())).sum()
        });
        let matched = best_assignment(agreement.view()).into_iter().enumerate();
        let mut assigned: Vec<Option<usize>> =
            matched.map(|(talker, slot)| slot.filter(|&slot| agreement[[talker, slot]] > 0.0)).collect();
        let mut sharing = Vec::new();
        for &talker in heard {
            if assigned[talker].is_some() {
                continue;
            }
            let holder = |slot: usize| assigned.iter().position(|&own| own == Some(slot));
            // A firm talker who passes for another may yet come back, so their slot is the last of the free ones to go.
            let free = (0..self.slots.len()).filter(|&slot| holder(slot).is_none());
            let free = free.min_by_key(|&slot| (self.slots[slot].was_firm, !self.slots[slot].is_taken));
            let used = |slot: usize| holder(slot).map_or(f32::MIN, |holder| diarization.last_heard(holder));
            let slot = free.or_else(|| (0..self.slots.len()).min_by(|&a, &b| used(a).total_cmp(&used(b)))).unwrap_or(0);
            if free.is_none() && (used(slot) > now - SILENT_SECONDS || !is_firm(diarization, talker)) {
                sharing.push((talker, slot));
                continue;
            }
            if let Some(holder) = holder(slot) {
                assigned[holder] = None;
                self.labels.iter_mut().filter(|label| **label == Some(slot)).for_each(|label| *label = None);
            }
            self.give(slot, at, events);
            assigned[talker] = Some(slot);
        }
        for (talker, &slot) in assigned.iter().enumerate() {
            if let Some(slot) = slot {
                self.slots[slot].was_firm |= is_firm(diarization, talker);
            }
            for member in talkers[talker].members() {
                if self.labels[member].is_none() || observations[member].seconds > now - OPEN_SECONDS {
                    self.labels[member] = slot;
                }
            }
        }
        sharing.into_iter().for_each(|(talker, slot)| assigned[talker] = Some(slot));
        assigned
    }

    /// The channel at which each talker is given, by their `slots`: one of the sound `channels` of `all` that there are.
    pub fn microphones(
        &mut self,
        diarization: &Diarization,
        slots: &[Option<usize>],
        all: usize,
        channels: &[usize],
    ) -> Vec<usize> {
        let settled: Vec<Option<usize>> = slots.iter().map(|slot| self.slots[(*slot)?].microphone).collect();
        let chosen = microphones::choose(diarization, all, channels, &settled);
        for (talker, slot) in slots.iter().enumerate().filter(|&(talker, _)| is_firm(diarization, talker)) {
            if let Some(slot) = *slot {
                self.slots[slot].microphone = Some(chosen[talker]);
            }
        }
        chosen
    }

    fn give(&mut self, slot: usize, seconds: f64, events: &mut Vec<Event>) {
        let Slot { is_taken, was_firm, .. } = self.slots[slot];
        if was_firm {
            self.stop(slot, events);
            events.push(Event { seconds, kind: EventKind::GivesWay { slot } });
        }
        if was_firm || !is_taken {
            events.push(Event { seconds, kind: EventKind::Appears { slot } });
        }
        self.slots[slot] = Slot { is_taken: true, speaking: self.slots[slot].speaking, ..Slot::default() };
    }

    /// Takes in a slot's `speech` in a stretch of the input that ends at `until`.
    pub fn note(&mut self, slot: usize, speech: Option<Range<f64>>, until: f64, events: &mut Vec<Event>) {
        if let Some(speech) = speech
            && self.slots[slot].speaking.replace(speech.end).is_none()
        {
            events.push(Event { seconds: speech.start, kind: EventKind::Starts { slot } });
        }
        if self.slots[slot].speaking.is_some_and(|last| until - last > f64::from(PAUSE_SECONDS)) {
            self.stop(slot, events);
        }
    }

    pub fn stop(&mut self, slot: usize, events: &mut Vec<Event>) {
        events
            .extend(self.slots[slot].speaking.take().map(|seconds| Event { seconds, kind: EventKind::Stops { slot } }));
    }

    /// Which observations are still needed `now`. The others are forgotten here, and must be by the caller.
    pub fn forget(&mut self, diarization: &Diarization, now: f32) -> Vec<bool> {
        let observations = diarization.observations();
        let mut kept: Vec<bool> = observations.iter().map(|old| old.seconds > now - RECENT_SECONDS).collect();
        let mut talkers: Vec<usize> =
            (0..diarization.talkers()).filter(|&talker| is_firm(diarization, talker)).collect();
        talkers.sort_by(|&a, &b| diarization.last_heard(b).total_cmp(&diarization.last_heard(a)));
        for &talker in talkers.iter().take(Options::MAX_SOURCES) {
            for place in &diarization.count.located[talker].places {
                place.members.iter().rev().take(REMEMBERED).for_each(|&member| kept[member] = true);
            }
        }
        // A step in which two pass for one must not cost either their past.
        for slot in (0..self.slots.len()).filter(|&slot| self.slots[slot].was_firm) {
            let own = (0..kept.len()).rev().filter(|&index| self.labels[index] == Some(slot));
            own.take(REMEMBERED).for_each(|index| kept[index] = true);
        }
        let mut is_kept = kept.iter();
        self.labels.retain(|_| is_kept.next() == Some(&true));
        kept
    }
}

/// Whether a talker has been heard enough to be no reflection and no noise.
pub fn is_firm(diarization: &Diarization, talker: usize) -> bool {
    diarization.count.located[talker].weight() >= FIRM
}
