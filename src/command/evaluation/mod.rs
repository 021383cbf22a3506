//! Scoring files: which tracks and references belong to a recording, and how well they match.

mod compare;
mod delay;
mod diarization;
mod mixture;
pub mod references;
mod sound;

pub use compare::{Comparison, Match, compare};
pub use diarization::score_turns;
pub use mixture::Mixture;
pub use sound::Sound;
