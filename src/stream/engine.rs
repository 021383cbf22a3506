//! One step of live input: the latest seconds go through the signal path as a block, and the stretch that is due comes out.
//!
//! What is carried from step to step is the observations, which are all that a file's blocks know of each other too. Times
//! count from the window's first sample.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, Axis, s};

use super::slots::Slots;
use super::window::Window;
use super::{Event, EventKind};
use crate::diarization::memory::Memory;
use crate::diarization::{Diarization, Observer, SLOTS};
use crate::lanes::dispatch;
use crate::lanes::prelude::*;
use crate::recording::{fade, finite};
use crate::separation::framing::{Framing, Situation};
use crate::separation::noise::ONSET_HERTZ;
use crate::separation::placement::Placement;
use crate::separation::reverberate::Target;
use crate::{Options, pipeline};

/// The share of the delay that a step takes in, up to a limit. The rest is heard ahead.
const HOP_SHARE: f32 = 0.5;
const LONGEST_HOP_SECONDS: f32 = 1.0;
/// What a block sees before the stretch that is due: where two may sound in it, and else.
const PAST_SECONDS: f32 = 7.5;
const SHORT_PAST_SECONDS: f32 = 1.0;
/// Someone may sound, or their echo, for this long after they were observed.
const HEARD_SECONDS: f32 = 0.7;
/// The least that can be separated.
const SHORTEST_SECONDS: f32 = 0.5;
/// The latest sound is observed beside this much before it, which shows the noise.
const OBSERVED_SECONDS: f32 = 3.0;
/// The cross-fade between steps.
const FADE_SECONDS: f32 = 0.03;
/// Above this frequency the sound is shared out as the octave below it is.
const TOP_HERTZ: f32 = 8000.0;
/// A talker is given at a microphone that hears them this many times more powerfully than the first one does.
const OWN_LEAD: f64 = 4.0;

pub struct Engine {
    rate: u32,
    channels: usize,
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
        let locating = channels.min(SLOTS);
        Self {
            rate,
            channels,
            hop,
            lookahead: delay - hop,
            stepped: 0,
            window: Window::new(
                rate,
                channels,
                samples(SHORTEST_SECONDS).saturating_sub(delay),
                delay + samples(PAST_SECONDS),
            ),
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
        let mut tracks = dispatch!(simd => self.separated(simd, samples, is_hurried, events));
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

    fn seconds(&self, samples: usize) -> f32 {
        samples as f32 / self.rate as f32
    }

    fn samples(&self, seconds: f32) -> usize {
        (seconds * self.rate as f32) as usize
    }

    /// A time in the window, as one of the input.
    fn input_time(&self, seconds: f32) -> f64 {
        ((self.stepped as f64 - self.window.len() as f64) / f64::from(self.rate) + f64::from(seconds)).max(0.0)
    }

    /// (slots, samples): the stretch that is due, and the fade after it.
    fn separated<S: Simd>(
        &mut self,
        simd: S,
        samples: ArrayView2<f32>,
        is_hurried: bool,
        events: &mut Vec<Event>,
    ) -> Array2<f32> {
        let mut tracks = Array2::zeros((self.slots.len(), self.hop + self.fading.ncols()));
        let delay = self.hop + self.lookahead;
        // Digital silence is cut out, as it is from a file: it would pass for the noise.
        let is_silent = (0..self.channels).all(|channel| self.window.is_silent(channel, self.lookahead));
        if is_silent && self.window.len() >= delay && samples.iter().all(|&sample| sample == 0.0) {
            self.finish(events);
            return tracks;
        }
        let (dropped, warnings) = self.window.push(simd, samples);
        let now = self.seconds(self.window.len());
        events.extend(
            warnings
                .into_iter()
                .map(|warning| Event { seconds: self.input_time(now), kind: EventKind::Warning(warning) }),
        );
        self.observer.shift(self.seconds(dropped));
        self.observed -= self.seconds(dropped);
        let channels = self.window.channels(delay);
        if channels.is_empty() || self.window.len() < self.samples(SHORTEST_SECONDS).min(delay) {
            return tracks;
        }
        self.observe(simd, &channels);

        let mut diarization = self.observer.so_far(now);
        let due = self.window.len().saturating_sub(delay)..self.window.len().saturating_sub(self.lookahead);
        let seconds = self.seconds(due.start)..self.seconds(due.end);
        let slots =
            self.slots.assign(&diarization, seconds.start - HEARD_SECONDS..now, self.input_time(seconds.start), events);
        if !slots.is_empty() && !due.is_empty() {
            // Less than a step is due only at the very start.
            let mut out = tracks.slice_mut(s![.., self.hop - due.len()..]);
            for (talker, sound) in self.render(simd, &mut diarization, &channels, due.start, is_hurried).into_iter() {
                if let Some(slot) = slots[talker] {
                    out.row_mut(slot).zip_mut_with(
                        &sound.slice(s![..due.len() + self.fading.ncols()]),
                        |sum, &sample| {
                            *sum = finite(f64::from(*sum) + self.window.level() * f64::from(sample));
                        },
                    );
                }
            }
        }
        for slot in 0..self.slots.len() {
            let talkers: Vec<usize> = (0..slots.len()).filter(|&talker| slots[talker] == Some(slot)).collect();
            let runs = diarization.activity.speech_of(&talkers, &(0.0..now)).into_iter();
            let runs = runs.filter(|run| run.end > seconds.start && run.start < seconds.end);
            let within = |time: f32| self.input_time(time.clamp(seconds.start, seconds.end));
            let speech = runs.map(|run| within(run.start)..within(run.end)).reduce(|a, b| a.start..b.end);
            self.slots.note(slot, speech, self.input_time(seconds.end), events);
        }
        self.observer.retain(&self.slots.forget(&diarization, now));
        tracks
    }

    /// Observes what is new, on the `channels` that are sound.
    fn observe<S: Simd>(&mut self, simd: S, channels: &[usize]) {
        let end = self.window.len();
        let whole = Framing { simd, rate: self.rate, length: end };
        // An observation ends with the latest sample.
        let step = Observer::step(&whole.tracking());
        let length = (self.hop + self.samples(OBSERVED_SECONDS)).min(end) / step * step;
        let mut levelled = Array2::zeros((self.channels, length));
        for (&channel, row) in channels.iter().zip(self.window.levelled(channels, end - length..end).outer_iter()) {
            levelled.row_mut(channel).assign(&row);
        }
        let all: Vec<usize> = (0..self.channels).collect();
        let gaps =
            all.iter().map(|channel| Vec::from_iter((!channels.contains(channel)).then_some(f32::MIN..f32::MAX)));
        let stft = Framing { length, ..whole }.tracking();
        let x = stft.analyse_lowest(&levelled, stft.tiles_below(ONSET_HERTZ.end));
        let (start, now) = (self.seconds(end - length), self.seconds(end));
        self.observer.observe(simd, &stft, &x, &all, &gaps.collect::<Vec<_>>(), (start, self.observed..now));
        self.observed = now - self.seconds(step) / 6.0;
    }

    /// Each talker who is in the block, from the sample `from` on. Their activity becomes what the separation shows.
    fn render<S: Simd>(
        &self,
        simd: S,
        diarization: &mut Diarization,
        channels: &[usize],
        from: usize,
        is_hurried: bool,
    ) -> Vec<(usize, ndarray::Array1<f32>)> {
        let is_heard = |&talker: &usize| diarization.last_heard(talker) > self.seconds(from) - HEARD_SECONDS;
        let are_several = (0..diarization.talkers()).filter(is_heard).count() > 1;
        let past = if are_several && !is_hurried { PAST_SECONDS } else { SHORT_PAST_SECONDS };
        let seen: Range<usize> = from.saturating_sub(self.samples(past))..self.window.len();
        let seconds = self.seconds(seen.start)..self.seconds(seen.end);
        let framing = Framing { simd, rate: self.rate, length: seen.len() };
        let top_hertz = Some(TOP_HERTZ).filter(|&hertz| 2.0 * hertz < self.rate as f32);
        let situation = Situation { room: true, motion: diarization.motion(), top_hertz };
        let mut prior = diarization.prior(&framing.narrowed(situation.hertz()).tracking(), channels, seconds.clone());
        let mut talkers: Vec<usize> = (0..diarization.talkers()).collect();
        if !are_several {
            // So short a block could only split the one who speaks.
            talkers.sort_by(|&a, &b| diarization.last_heard(b).total_cmp(&diarization.last_heard(a)));
            talkers.truncate(1);
            prior = prior.of(&talkers);
        }
        let mut options = Options::default();
        //L options.window_ms = Some(crate::lab::get("WIN", 0.0f32)).filter(|&w| w > 0.0);
        let levelled = self.window.levelled(channels, seen.clone());
        let mut sources =
            pipeline::separate(framing, levelled.clone(), &options, situation, &prior, &mut Memory::default());
        sources.talkers.iter_mut().for_each(|talker| *talker = talkers[*talker]);
        for talker in 0..diarization.talkers() {
            let row = sources.talkers.iter().position(|&other| other == talker);
            diarization.activity.replace(talker, &seconds, seconds.start, &sources.evidence, row);
        }

        let levels = diarization.levels(self.channels).select(Axis(1), channels);
        let own = Placement::new(&levels).own;
        let is_far_apart = !diarization.is_compact();
        let reference = |&talker: &usize| {
            own[talker]
                .filter(|&row| is_far_apart && levels[[talker, row]] > OWN_LEAD * levels[[talker, 0]])
                .unwrap_or(0)
        };
        let references: Vec<usize> = sources.talkers.iter().map(reference).collect();
        let mut heard = Vec::new();
        for row in (0..channels.len()).filter(|row| references.contains(row)) {
            let wanted: Vec<usize> = (0..references.len()).filter(|&source| references[source] == row).collect();
            let target =
                Target { signal: &levelled.select(Axis(0), &[row]), present: 0..seen.len(), channel: Some(row) };
            let sounds = sources.heard_at(&target, &references, &wanted, &options);
            let due = |(&source, sound): (&usize, ndarray::ArrayView1<f32>)| {
                (sources.talkers[source], sound.slice(s![from - seen.start..]).to_owned())
            };
            heard.extend(wanted.iter().zip(sounds.outer_iter()).map(due));
        }
        heard
    }
}
