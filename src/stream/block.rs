//! The block of one step: the stretch that is due, all that has come in after it, and as much before it as is needed.

use ndarray::{Array1, ArrayView1, Axis, s};

use super::window::Window;
use crate::diarization::Diarization;
use crate::diarization::memory::Memory;
use crate::lanes::prelude::*;
use crate::separation::framing::{Framing, Situation};
use crate::separation::reverberate::{Target, Wanted};
use crate::{Options, pipeline};

/// What a block sees before the stretch that is due, to learn to tell talkers apart; and what it sees in a hurry.
pub const PAST_SECONDS: f32 = 7.5;
const HURRIED_SECONDS: f32 = 2.0;
/// With one talker it has only the noise to learn.
const ALONE_SECONDS: f32 = 1.5;
/// Above this frequency the sound is shared out as the octave below it is.
const TOP_HERTZ: f32 = 8000.0;
/// The longest window, as a share of the lookahead: the frames that reach past the latest sample are cut off.
const WINDOW_SHARE: f32 = 0.8;
const LEAST_WINDOW_MS: f32 = 128.0;

pub struct Block<'a> {
    pub window: &'a Window,
    pub channels: &'a [usize],
    /// Those who may sound in the stretch that is due; at least one.
    pub heard: &'a [usize],
    /// For each talker, the one of the channels at which they are given.
    pub microphones: &'a [usize],
    /// The first sample that is due, and the seconds that are heard beyond the last.
    pub from: usize,
    pub lookahead: f32,
    pub is_hurried: bool,
}

impl Block<'_> {
    /// Each talker who is in it, levelled, from the first sample that is due on. Their activity becomes what it shows.
    pub fn render<S: Simd>(&self, simd: S, diarization: &mut Diarization) -> Vec<(usize, Array1<f32>)> {
        let Self { window, channels, from, .. } = *self;
        let (past, talkers) = match self.heard {
            &[alone] => (ALONE_SECONDS, vec![alone]),
            _ => (if self.is_hurried { HURRIED_SECONDS } else { PAST_SECONDS }, (0..diarization.talkers()).collect()),
        };
        let seen = from.saturating_sub(window.samples(past))..window.len();
        let seconds = window.seconds(seen.start)..window.seconds(seen.end);
        let framing = Framing { simd, rate: window.rate, length: seen.len() };
        let situation = Situation {
            room: true,
            motion: diarization.motion(),
            top_hertz: Some(TOP_HERTZ).filter(|&hertz| 2.0 * hertz < window.rate as f32),
            longest_ms: (1000.0 * WINDOW_SHARE * self.lookahead).max(LEAST_WINDOW_MS),
        };
        let prior = diarization.prior(&framing.narrowed(situation.hertz()).tracking(), channels, seconds.clone());
        let (levelled, options) = (window.levelled(channels, seen.clone()), Options::default());
        let sources =
            pipeline::separate(framing, &levelled, &options, situation, &prior.of(&talkers), &mut Memory::default());
        let present: Vec<usize> = sources.talkers.iter().map(|&index| talkers[index]).collect();
        for talker in 0..diarization.talkers() {
            let row = present.iter().position(|&other| other == talker);
            diarization.activity.replace(talker, &seconds, seconds.start, &sources.evidence, row);
        }

        let reference = |&talker: &usize| channels.iter().position(|&channel| channel == self.microphones[talker]);
        let references: Vec<usize> = present.iter().map(|talker| reference(talker).unwrap_or(0)).collect();
        let at_channel = |row: usize| {
            let wanted: Vec<usize> = (0..references.len()).filter(|&source| references[source] == row).collect();
            let target =
                Target { signal: &levelled.select(Axis(0), &[row]), present: 0..seen.len(), channel: Some(row) };
            let due = |(&source, sound): (&usize, ArrayView1<f32>)| {
                (present[source], sound.slice(s![from - seen.start..]).to_owned())
            };
            wanted
                .iter()
                .zip(sources.heard_at(&target, &references, Wanted::Each(&wanted), &options).outer_iter())
                .map(due)
                .collect::<Vec<_>>()
        };
        (0..channels.len()).filter(|row| references.contains(row)).flat_map(at_channel).collect()
    }
}
