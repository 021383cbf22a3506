//! What is wrong with a channel, and its repair.

mod bursts;
pub mod declip;
pub mod disturbance;
mod processed;
pub mod survey;
pub mod swing;
pub mod tally;
