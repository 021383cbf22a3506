//! The windows of each stage, chosen from the rate, the length and the channels.

use crate::Options;
use crate::lanes::prelude::*;
use crate::stft::{Stft, frame_size};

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

/// The transforms for one stretch of sound.
#[derive(Clone, Copy)]
pub struct Framing<S: Simd> {
    pub simd: S,
    pub rate: u32,
    pub length: usize,
}

impl<S: Simd> Framing<S> {
    fn stft(self, ms: f32, overlap: usize) -> Stft<S> {
        let size = frame_size(ms, self.rate);
        Stft::new(self.simd, size, size / overlap, self.length, self.rate)
    }

    /// For dereverberation.
    pub fn short(self) -> Stft<S> {
        self.stft(SHORT_MS, 4)
    }

    /// For a quick look.
    pub fn brief(self) -> Stft<S> {
        self.stft(SHORT_MS / 2.0, 2)
    }

    /// For counting and recognising sources.
    pub fn counting(self) -> Stft<S> {
        self.stft(COUNTING_MS, 3)
    }

    /// For separation.
    pub fn long(self, channels: usize, sources: usize, room: bool, options: &Options) -> Stft<S> {
        let seconds = self.length as f32 / self.rate as f32;
        let best = LONG_MS * (seconds / 12.0).sqrt() * (2.0 / channels.min(8) as f32).powf(CHANNEL_EXPONENT);
        let most = if !room {
            ROOMLESS_MS
        } else if sources > channels {
            CROWDED_MS
        } else {
            LONGEST_MS
        };
        // Whatever is asked for, there have to be some frames.
        self.stft(options.window_ms.unwrap_or(best.min(most)).min(250.0 * seconds), LONG_OVERLAP)
    }
}
