//! The windows of each stage, chosen from the rate, the length, the channels and how the talkers move.

use crate::lanes::prelude::*;
use crate::stft::{Stft, frame_size, strides};

/// Dereverberation needs a window that is short against the room's decay.
const SHORT_MS: f32 = 64.0;
/// Counting needs many frames more than it needs clean components.
const COUNTING_MS: f32 = 128.0;
/// A longer window holds more of the room, and leaves fewer frames to learn from. The best one
/// grows with the root of the length, and is this long for 12 s of two microphones.
const LONG_MS: f32 = 512.0;
/// How fast the window shrinks with the channels, each of which adds unknowns.
const CHANNEL_EXPONENT: f32 = 0.2;
/// Past this there is nothing left of the room to gain, and a talker's small movements start to cost.
const LONGEST_MS: f32 = 512.0;
/// More sources than microphones are told apart by taking turns, which they do less in a long window.
const CROWDED_MS: f32 = 180.0;
/// With no room to hold, more frames are all that counts.
const ROOMLESS_MS: f32 = 96.0;
/// Frames that overlap in the long window. A third as a hop separates as well as a quarter.
const LONG_OVERLAP: usize = 3;
/// The frames of the sparse transform.
const SPARSE_FRAMES: usize = 96;

/// The talkers' motion at which the longest window is half as long.
const HALVING_MOTION: f32 = 2.0;
/// A close microphone's bleed is predicted from several frames, so the window need not hold the room.
const CLOSE_MS: f32 = 128.0;

/// What a recording is like.
#[derive(Clone, Copy, Debug)]
pub struct Situation {
    /// Whether there is any reverberation.
    pub room: bool,
    /// The mean squared distance that a talker moves in a second, in units of about 9°: under 1 for people who sit.
    pub motion: f32,
    /// Above this frequency there is too little sound to be worth separating bin by bin.
    pub top_hertz: Option<f32>,
    /// The longest window that the delay allows, which may be infinite.
    pub longest_ms: f32,
}

impl Situation {
    /// The frequency below which bins are separated, which may be infinite.
    pub fn hertz(self) -> f32 {
        self.top_hertz.unwrap_or(f32::INFINITY)
    }
}

/// The largest of the [`strides`], or 1.
pub fn stride(rate: u32, hertz: f32) -> usize {
    strides(rate, hertz).next_back().unwrap_or(1)
}

/// The transforms for one stretch of sound.
#[derive(Clone, Copy)]
pub struct Framing<S: Simd> {
    pub simd: S,
    pub rate: u32,
    pub length: usize,
}

impl<S: Simd> Framing<S> {
    /// For the signals of a transform.
    pub fn of(simd: S, stft: &Stft<S>) -> Self {
        Self { simd, rate: stft.rate(), length: stft.length() }
    }

    fn stft(self, ms: f32, overlap: usize) -> Stft<S> {
        let size = frame_size(ms, self.rate);
        Stft::new(self.simd, size, size / overlap, self.length, self.rate)
    }

    /// The same stretch at a rate that is lower by the [`stride`] for `hertz`.
    pub fn narrowed(self, hertz: f32) -> Self {
        let stride = stride(self.rate, hertz);
        Self { rate: self.rate / stride as u32, length: self.length.div_ceil(stride), ..self }
    }

    /// For dereverberation.
    pub fn short(self) -> Stft<S> {
        self.stft(SHORT_MS, 4)
    }

    /// For placing talkers, and for the rough separation.
    pub fn tracking(self) -> Stft<S> {
        self.stft(SHORT_MS, 2)
    }

    /// For a quick look.
    pub fn brief(self) -> Stft<S> {
        self.stft(SHORT_MS / 2.0, 2)
    }

    /// For the long-term spectrum: a few frames, far apart.
    pub fn sparse(self) -> Stft<S> {
        let size = frame_size(SHORT_MS / 2.0, self.rate);
        Stft::new(self.simd, size, size.max(self.length / SPARSE_FRAMES), self.length, self.rate)
    }

    /// For counting sources.
    pub fn counting(self) -> Stft<S> {
        self.stft(COUNTING_MS, 3)
    }

    /// For taking out bleed.
    pub fn close(self, window_ms: Option<f32>) -> Stft<S> {
        self.asked_or(window_ms, CLOSE_MS)
    }

    /// For the fine separation.
    pub fn long(self, channels: usize, sources: usize, situation: Situation, window_ms: Option<f32>) -> Stft<S> {
        let best = LONG_MS * (self.seconds() / 12.0).sqrt() * (2.0 / channels.min(8) as f32).powf(CHANNEL_EXPONENT);
        let most = if !situation.room {
            ROOMLESS_MS
        } else if sources > channels {
            CROWDED_MS
        } else {
            LONGEST_MS
        };
        self.asked_or(
            window_ms,
            best.min(most)
                .min(situation.longest_ms)
                .min(LONGEST_MS / (1.0 + (situation.motion / HALVING_MOTION).powi(2))),
        )
    }

    /// Whatever is asked for, there have to be some frames.
    fn asked_or(self, asked_ms: Option<f32>, chosen_ms: f32) -> Stft<S> {
        self.stft(asked_ms.unwrap_or(chosen_ms).min(250.0 * self.seconds()), LONG_OVERLAP)
    }

    fn seconds(self) -> f32 {
        self.length as f32 / self.rate as f32
    }
}
