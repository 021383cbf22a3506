//! What a separation found.

use std::{fmt, ops::Range};

use serde::{Deserialize, Serialize};

use crate::Layout;

/// What a separation found. Microphones count from 0.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// For each track, the microphone at which it is given.
    pub microphones: Vec<usize>,
    /// Under given turns: for each track, the speaker whose it is, if it is anyone's. Empty otherwise.
    pub speakers: Vec<Option<usize>>,
    /// Whether the sources were counted rather than told.
    pub counted: bool,
    /// The length of the analysis window; in a long recording, that of the first block.
    pub window_ms: f32,
    /// What was decided from the recording.
    pub decisions: Decisions,
    /// The flaws that were found and worked around.
    pub warnings: Vec<Warning>,
}

/// What was decided from the recording, once for all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Decisions {
    /// How the microphones stand.
    pub layout: Layout,
    /// The usual level difference in dB between a source's own microphone and another, whatever their gains.
    pub contrast_db: f32,
    /// The share of the tracks, from 0 to 1, that was made by subtracting the bleed that the other microphones predict. The rest
    /// was made by separating the sources.
    pub subtraction: f32,
    /// Whether the tracks are the microphones less their bleed, rather than separated sources.
    pub debled: bool,
    /// Whether there is any reverberation. Without it the ICA alone is exact, and runs alone.
    pub room: bool,
    /// How much the talkers move: under 1 for people who sit, and 3 or more for people who roam.
    pub motion: f32,
    /// The sources that were found without a direction of their own.
    pub unplaced: usize,
    /// The longest stretch that was separated with one set of filters.
    pub block_seconds: f32,
    /// The frequency above which the recording has too little sound to be separated bin by bin, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_hertz: Option<f32>,
}

/// A flaw that was worked around. Its message counts channels from 1.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Warning {
    /// The channel that has the flaw, counting from 0, or `None` for the whole recording.
    pub channel: Option<usize>,
    /// What is wrong.
    pub flaw: Flaw,
    /// When, in seconds and in order. Empty for a flaw that has no time of its own.
    pub times: Vec<Range<f32>>,
}

/// What can be wrong with a channel or a recording.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Flaw {
    /// Silent.
    Dead,
    /// Nothing but faint, steady noise, as from an input with no microphone.
    OnlyNoise,
    /// Timecode, or another signal that only switches between two levels.
    Timecode,
    /// An array's own processed output, beside its raw microphones.
    Processed,
    /// Among close microphones, one that has no source of its own.
    Ambient,
    /// This many short bursts of corrupt samples.
    Corrupt(usize),
    /// The same signal as this earlier channel, but for a gain.
    CopyOf(usize),
    /// A mix of other channels.
    MixDown,
    /// Opposite in polarity to the earlier channels.
    Inverted,
    /// This many dB under the loudest channel.
    Quiet(f32),
    /// A constant offset of this share of full scale.
    Offset(f32),
    /// At least this many samples are flattened at the peak level.
    Clipped(usize),
    /// This many samples are NaN or infinite.
    NotFinite(usize),
    /// No signal for this many seconds, while other channels have one.
    Missing(f32),
    /// This many seconds of digital silence on every channel.
    Silence(f32),
    /// The evidence for the count is weak, and also allows this many sources.
    UncertainCount(usize),
    /// No sound stands out of the noise and comes from one place.
    NoSource,
    /// Nothing but static or hum, which the other channels do not share.
    Static,
    /// Nothing but static or hum for a while.
    TurnsToStatic,
    /// Nothing but faint noise for a while, in an array whose other microphones carry on.
    DropsOut,
    /// A microphone of which only the bass is left, as in the LFE channel of a 5.1 file.
    OnlyBass,
    /// A clock that is this many parts per million faster than most microphones'.
    OwnClock(f32),
    /// This many samples overflowed and came back at the other end of the scale.
    Wrapped(usize),
    /// The gain changes by this many dB.
    GainChange(f32),
    /// As [`Flaw::Clipped`], on a close microphone whose peaks stay as they were recorded.
    StaysClipped(usize),
    /// A noise that the other microphones hardly hear, such as wind or handling.
    Disturbed,
}

/// The most times that a message lists.
const LISTED: usize = 3;

impl Warning {
    pub(crate) fn new(channel: Option<usize>, flaw: Flaw) -> Self {
        Self { channel, flaw, times: Vec::new() }
    }

    pub(crate) fn during(self, times: impl IntoIterator<Item = Range<f32>>) -> Self {
        Self { times: times.into_iter().collect(), ..self }
    }

    /// The times in brackets, or nothing.
    fn when(&self) -> String {
        let worded = |time: &Range<f32>| {
            if time.end - time.start < 0.5 {
                format!("at {:.1} s", time.start)
            } else {
                format!("from {:.1} to {:.1} s", time.start, time.end)
            }
        };
        match &self.times[..] {
            [] => String::new(),
            [first, .., last] if self.times.len() > LISTED => {
                format!(" (in {} places from {:.1} to {:.1} s)", self.times.len(), first.start, last.end)
            }
            times => format!(" ({})", times.iter().map(worded).collect::<Vec<_>>().join(", ")),
        }
    }

    /// The same warning with every channel's number replaced, for a caller who picked the channels from a larger set.
    pub fn renumbered(&self, number: impl Fn(usize) -> usize) -> Self {
        let flaw = if let Flaw::CopyOf(other) = self.flaw { Flaw::CopyOf(number(other)) } else { self.flaw.clone() };
        Self { channel: self.channel.map(number), flaw, times: self.times.clone() }
    }

    /// The message, in which `fate` says what became of a channel that took no part.
    pub(crate) fn worded(&self, fate: &str) -> String {
        let subject = self.channel.map_or("the recording".to_owned(), |channel| format!("channel {}", channel + 1));
        let finding = match self.flaw {
            Flaw::Dead => format!("is silent and {fate}"),
            Flaw::OnlyNoise => format!("holds only faint, steady noise and {fate}"),
            Flaw::Timecode => format!("holds timecode and {fate}"),
            Flaw::Processed => {
                format!("seems to be the array's processed output, not a microphone, and {fate}")
            }
            Flaw::Ambient => "is close to no source, like a room microphone, and keeps all its sound".to_owned(),
            Flaw::Corrupt(1) => "has a burst of corrupt samples, which was silenced".to_owned(),
            Flaw::Corrupt(bursts) => format!("has {bursts} bursts of corrupt samples, which were silenced"),
            Flaw::CopyOf(other) => format!("is a copy of channel {} and {fate}", other + 1),
            Flaw::MixDown => format!("is a mix of other channels and {fate}"),
            Flaw::Inverted => "seems to be inverted, which does the separation no harm".to_owned(),
            Flaw::Quiet(db) => format!("is {db:.0} dB quieter than the loudest and was levelled for the separation"),
            Flaw::Offset(offset) => format!("has a DC offset of {offset:.3}, which was kept out of the tracks"),
            Flaw::Clipped(samples) => format!("is clipped in at least {samples} samples, whose peaks were rebuilt"),
            Flaw::NotFinite(1) => "has a sample that is not a number, which was filled in".to_owned(),
            Flaw::NotFinite(samples) => format!("has {samples} samples that are not numbers, which were filled in"),
            Flaw::Missing(seconds) => format!("is missing for {seconds:.2} s, where the other channels carried on"),
            Flaw::Silence(seconds) => {
                format!("has {seconds:.1} s of digital silence, which stays silent in the tracks")
            }
            Flaw::Static => format!("holds only static or hum, none of the others' sound, and {fate}"),
            Flaw::TurnsToStatic => format!("turns to static or hum and {fate} there"),
            Flaw::DropsOut => format!("drops out while the other microphones carry on, and {fate} there"),
            Flaw::OnlyBass => format!("holds only bass, like the LFE channel of a 5.1 file, and {fate}"),
            Flaw::OwnClock(ppm) => {
                let way = if ppm > 0.0 { "faster" } else { "slower" };
                format!("has a clock of its own, {:.0} ppm {way} throughout, which was made up for", ppm.abs())
            }
            Flaw::Wrapped(samples) => {
                format!("overflowed and wrapped around in {samples} samples, which were put back")
            }
            Flaw::GainChange(db) => {
                format!("changes its gain by {db:+.0} dB, which was followed and stays in its tracks")
            }
            Flaw::StaysClipped(samples) => format!("is clipped in at least {samples} samples, which stay as recorded"),
            Flaw::Disturbed => {
                "has a noise that the others hardly hear, like wind or handling, which costs only that time".to_owned()
            }
            Flaw::NoSource => {
                "has no clear source: nobody may speak in it, or its microphones may not hear the same sound".to_owned()
            }
            Flaw::UncertainCount(other) => {
                format!(
                    "shows its number of sources only weakly; if a track is missing, mixed or split, try -n {other}"
                )
            }
        };
        format!("{subject} {finding}{}", self.when())
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.worded("was left out"))
    }
}

impl Serialize for Warning {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
