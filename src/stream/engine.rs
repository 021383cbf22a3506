//! One step of live input: the latest seconds go through the signal path as a block, and the stretch that is due comes out.
//!
//! What is carried from step to step is the observations, from which a file's blocks start too. Times count from the window's
//! first sample.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, s};

use super::block::{Block, PAST_SECONDS};
use super::slots::Slots;
use super::window::Window;
use super::{Event, EventKind};
use crate::diarization::{Diarization, Observer, SLOTS, rough};
use crate::lanes::dispatch;
use crate::lanes::prelude::*;
use crate::recording::{fade, finite};
use crate::separation::framing::Framing;
use crate::separation::noise::ONSET_HERTZ;

/// The share of the delay that a step takes in, up to a limit. The rest is heard ahead.
const HOP_SHARE: f32 = 0.5;
const LONGEST_HOP_SECONDS: f32 = 1.0;
/// Someone may sound, or their echo, for this long after they were heard.
const HEARD_SECONDS: f32 = 0.45;
/// The least that can be separated.
const SHORTEST_SECONDS: f32 = 0.5;
/// The latest sound is observed beside this much before the stretch that is due, which shows the noise.
const OBSERVED_SECONDS: f32 = 2.5;
/// The cross-fade between steps.
const FADE_SECONDS: f32 = 0.03;

pub struct Engine {
    hop: usize,
    lookahead: usize,
    /// The samples that have come in.
    stepped: u64,
    window: Window,
    observer: Observer,
    /// The time up to which the window has been observed.
    observed: f32,
    slots: Slots,
    /// (slots, samples): the latest step's side of its fade into the next.
    fading: Array2<f32>,
}

impl Engine {
    /// The output lags by `delay` samples at most.
    pub fn new(rate: u32, channels: usize, slots: usize, delay: usize) -> Self {
        let samples = |seconds: f32| (seconds * rate as f32) as usize;
        let hop = ((HOP_SHARE * delay as f32) as usize).min(samples(LONGEST_HOP_SECONDS));
        let silence = samples(SHORTEST_SECONDS).saturating_sub(delay);
        let locating = channels.min(SLOTS);
        Self {
            hop,
            lookahead: delay - hop,
            stepped: 0,
            window: Window::new(rate, channels, silence, delay + samples(PAST_SECONDS)),
            observer: Observer::new((0..locating).map(|slot| slot * channels / locating).collect()),
            observed: 0.0,
            slots: Slots::new(slots),
            fading: Array2::zeros((slots, samples(FADE_SECONDS))),
        }
    }

    /// The samples of one step.
    pub fn hop(&self) -> usize {
        self.hop
    }

    /// By how many samples a step's output lies before its input.
    pub fn lookahead(&self) -> usize {
        self.lookahead
    }

    /// From (channels, hop) to (slots, hop).
    pub fn step(&mut self, samples: ArrayView2<f32>, is_hurried: bool, events: &mut Vec<Event>) -> Array2<f32> {
        self.stepped += self.hop as u64;
        let mut tracks = Array2::zeros((self.slots.len(), self.hop + self.fading.ncols()));
        let was_silent = (0..self.window.channels()).all(|channel| self.window.is_silent(channel, self.lookahead));
        if was_silent && samples.iter().all(|&sample| sample == 0.0) {
            // Digital silence is cut out, as it is from a file: it would pass for the noise.
            self.finish(events);
        } else {
            dispatch!(simd => self.separate(simd, samples, is_hurried, &mut tracks, events));
        }
        for (earlier, later) in self.fading.outer_iter().zip(tracks.outer_iter_mut()) {
            fade(earlier, later.slice_move(s![..earlier.len()]));
        }
        self.fading.assign(&tracks.slice(s![.., self.hop..]));
        tracks.slice_move(s![.., ..self.hop])
    }

    /// Ends the turns that are open.
    pub fn finish(&mut self, events: &mut Vec<Event>) {
        (0..self.slots.len()).for_each(|slot| self.slots.stop(slot, events));
    }

    /// A time in the window, as one of the input.
    fn input_time(&self, seconds: f32) -> f64 {
        ((self.stepped as f64 - self.window.len() as f64) / f64::from(self.window.rate) + f64::from(seconds)).max(0.0)
    }

    /// Adds the stretch that is due, and the fade after it, to the `tracks`.
    fn separate<S: Simd>(
        &mut self,
        simd: S,
        samples: ArrayView2<f32>,
        is_hurried: bool,
        tracks: &mut Array2<f32>,
        events: &mut Vec<Event>,
    ) {
        let (dropped, warnings) = self.window.push(simd, samples);
        let (end, delay) = (self.window.len(), self.hop + self.lookahead);
        let [dropped, now] = [dropped, end].map(|samples| self.window.seconds(samples));
        let seconds = self.input_time(now);
        events.extend(warnings.into_iter().map(|warning| Event { seconds, kind: EventKind::Warning(warning) }));
        self.observer.shift(dropped);
        self.observed -= dropped;
        // Less than a step is due only at the very start.
        let due = end.saturating_sub(delay)..end.saturating_sub(self.lookahead);
        let channels = self.window.sound_channels(delay);
        if channels.is_empty() || due.is_empty() {
            return;
        }

        let seconds = self.window.seconds(due.start)..self.window.seconds(due.end);
        let (mut diarization, heard) = self.observe(simd, &channels, seconds.start - HEARD_SECONDS);
        let slots = self.slots.assign(&diarization, &heard, now, self.input_time(seconds.start), events);
        if !heard.is_empty() {
            let microphones = &self.slots.microphones(&diarization, &slots, self.window.channels(), &channels);
            let (window, lookahead) = (&self.window, now - seconds.end);
            let block = Block {
                window,
                channels: &channels,
                heard: &heard,
                microphones,
                from: due.start,
                lookahead,
                is_hurried,
            };
            for (talker, sound) in block.render(simd, &mut diarization) {
                let Some(slot) = slots[talker] else { continue };
                for (sum, &sample) in tracks.slice_mut(s![slot, self.hop - due.len()..]).iter_mut().zip(&sound) {
                    *sum = finite(f64::from(*sum) + window.level() * f64::from(sample));
                }
            }
        }
        self.note_turns(&diarization, &slots, &seconds, events);
        self.observer.retain(&self.slots.forget(&diarization, now));
    }

    /// Observes what is new, on the `channels` that are sound. Returns what is known now, and who was heard `since` a time; or
    /// else the one who was heard last, whose soft words may not be observed.
    fn observe<S: Simd>(&mut self, simd: S, channels: &[usize], since: f32) -> (Diarization, Vec<usize>) {
        let (window, end) = (&self.window, self.window.len());
        let whole = Framing { simd, rate: window.rate, length: end };
        // An observation ends with the latest sample.
        let step = Observer::step(&whole.tracking());
        let length = (self.hop + self.lookahead + window.samples(OBSERVED_SECONDS)).min(end) / step * step;
        let mut levelled = Array2::zeros((window.channels(), length));
        for (&channel, row) in channels.iter().zip(window.levelled(channels, end - length..end).outer_iter()) {
            levelled.row_mut(channel).assign(&row);
        }
        let all: Vec<usize> = (0..window.channels()).collect();
        let gaps = |channel: &usize| Vec::from_iter((!channels.contains(channel)).then_some(f32::MIN..f32::MAX));
        let stft = Framing { length, ..whole }.tracking();
        let x = stft.analyse_lowest(&levelled, stft.tiles_below(ONSET_HERTZ.end));
        let (start, now) = (window.seconds(end - length), window.seconds(end));
        self.observer.observe(
            simd,
            &stft,
            &x,
            &all,
            &Vec::from_iter(all.iter().map(gaps)),
            (start, self.observed..now),
        );
        self.observed = now - stft.hop_seconds() / 2.0;

        let diarization = self.observer.so_far(now);
        let mut prior = diarization.prior(&stft, &all, start..now);
        prior.slots.retain(|slot| channels.contains(&slot.row));
        let shown = rough::shown(simd, &stft, &x, &prior, since - start);
        let talkers = 0..diarization.talkers();
        let mut heard: Vec<usize> =
            talkers.clone().filter(|&talker| shown[talker] || diarization.last_heard(talker) > since).collect();
        if heard.is_empty() {
            heard.extend(talkers.max_by(|&a, &b| diarization.last_heard(a).total_cmp(&diarization.last_heard(b))));
        }
        (diarization, heard)
    }

    /// Tells of the turns that start or stop in the `seconds` that are due. Each talker has one of the `slots`, or none.
    fn note_turns(
        &mut self,
        diarization: &Diarization,
        slots: &[Option<usize>],
        seconds: &Range<f32>,
        events: &mut Vec<Event>,
    ) {
        for slot in 0..self.slots.len() {
            let talkers: Vec<usize> = (0..slots.len()).filter(|&talker| slots[talker] == Some(slot)).collect();
            let runs = diarization.activity.speech_of(&talkers, &(0.0..f32::MAX)).into_iter();
            let runs = runs.filter(|run| run.end > seconds.start && run.start < seconds.end);
            let within = |time: f32| self.input_time(time.clamp(seconds.start, seconds.end));
            let speech = runs.map(|run| within(run.start)..within(run.end)).reduce(|a, b| a.start..b.end);
            self.slots.note(slot, speech, self.input_time(seconds.end), events);
        }
    }
}
