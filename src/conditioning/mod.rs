//! What is wrong with a channel, and its repair.
//!
//! `measurements` reads the recording once, and `flaws` judges the channels from it, which gives the `survey`. Most of that
//! judgement reads one measure, the channels' `coherence` and levels by band and over time:
//! `deaf` channels, `copies`, the `drift` of a second clock and a `gain` that changes.

mod bursts;
mod coherence;
mod copies;
mod deaf;
pub mod declip;
mod dependence;
pub mod disturbance;
pub mod drift;
mod flaws;
mod gain;
pub mod levelled;
mod linear_prediction;
pub mod measurements;
mod processed;
pub mod repair;
pub mod runs;
pub mod survey;
pub mod unwrap;
