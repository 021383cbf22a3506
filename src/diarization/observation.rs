//! What is seen of the loudest source at one moment: its time differences of arrival (TDOAs) and its gains,
//! and how it sounds.

use std::ops::Range;

use super::voice::Cepstrum;

/// The most microphones by which a source is located.
pub const SLOTS: usize = 8;
/// The frames that make one observation.
pub const FRAMES: usize = 3;
/// The earlier observations against which each is checked.
pub const RIVALS: usize = 24;
/// A peak this many standard deviations above chance starts to count, and at this many it counts fully.
pub const SIGNIFICANT: Range<f32> = 2.5..6.5;

/// The direct sound's way to each microphone.
#[derive(Clone, Copy, Debug, Default)]
pub struct Steering {
    /// In seconds; only their differences mean anything.
    pub delays: [f32; SLOTS],
    /// 1 where the delay is known, and 0 where the microphone hears too little of the source.
    pub timed: [f32; SLOTS],
    /// Of unit length. A negative one is an inverted microphone, or the back of a figure of eight; a missing one has 0.
    pub gains: [f32; SLOTS],
}

#[derive(Clone, Debug)]
pub struct Observation {
    pub seconds: f32,
    pub steering: Steering,
    /// The peak's height, in standard deviations of chance.
    pub significance: f32,
    /// The peak's width in seconds: 1 / the RMS of the angular frequencies that it was found from.
    pub width: f32,
    /// The significance that the steering of each earlier observation, the latest first, has at this moment.
    pub rivals: [f32; RIVALS],
    /// The source's share of the power in each of the recording's usable channels.
    pub levels: Vec<f32>,
    /// Of each frame, over all the channels.
    pub cepstra: [Cepstrum; FRAMES],
}

impl Observation {
    /// How much it counts, from 0 to 1.
    pub fn weight(&self) -> f32 {
        self.weight_against(0.0)
    }

    /// How much it counts for its own steering, where another has the significance `rival`.
    pub fn weight_against(&self, rival: f32) -> f32 {
        ((self.significance - rival.max(SIGNIFICANT.start)) / (SIGNIFICANT.end - SIGNIFICANT.start)).clamp(0.0, 1.0)
    }
}

/// The weight of the observations, which are in order of time, within a span of seconds: about ten for a second of clear speech.
pub fn weight_during(observations: &[Observation], seconds: Range<f32>) -> f32 {
    let index = |time: f32| observations.partition_point(|observation| observation.seconds < time);
    observations[index(seconds.start)..index(seconds.end)].iter().map(Observation::weight).sum()
}
