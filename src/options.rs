//! What a caller may choose, and the limits on what it may ask.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Error, Turn};

/// How to separate. The default needs no changes for an ordinary recording.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// The number of sources, or `None` to have them counted.
    pub sources: Option<usize>,
    /// Which signal path to take.
    pub method: Method,
    /// The ICA's model of a source.
    pub score: Score,
    /// Give each source without the room's late reverberation. Needs [`Method::Full`].
    pub dereverb: bool,
    /// Give every track as this microphone hears it, counting from 0. With `None` it is the first
    /// usable microphone, or each source's own where every source has one.
    pub reference_microphone: Option<usize>,
    /// Give every track at all the microphones.
    pub images: bool,
    /// The length of the analysis window, or `None` to choose it from the recording.
    pub window_ms: Option<f32>,
    /// How the microphones stand, or `None` to tell it from the recording.
    pub layout: Option<Layout>,
    /// Who speaks when, if it is known; in any order. Track k is then the speaker whom the turns call k, and the turns come back as
    /// they are. They are a prior and no gate: speech outside them is kept.
    pub turns: Option<Vec<Turn>>,
}

/// How to take the bleed out of close microphones. The default needs no changes for an ordinary recording.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DebleedOptions {
    /// Take bleed down by at most this many dB, or with `None` as far as possible.
    pub strength_db: Option<f32>,
    /// Groups of microphones that are on one performer, counting from 0. They do not clean each other.
    pub together: Vec<Vec<usize>>,
    /// Also give what was taken out.
    pub removed: bool,
    /// As [`Options::turns`], but the tracks stay the microphones. [`crate::Summary::speakers`] says whose each is.
    pub turns: Option<Vec<Turn>>,
}

impl DebleedOptions {
    /// The strengths that may be asked for, in dB.
    pub const STRENGTHS_DB: std::ops::RangeInclusive<f32> = 0.0..=120.0;

    /// Whether two microphones are on one performer.
    pub(crate) fn are_together(&self, a: usize, b: usize) -> bool {
        self.together.iter().any(|group| group.contains(&a) && group.contains(&b))
    }

    /// Refuses what no recording with this many channels could meet, here or in some microphones' own strengths.
    pub(crate) fn check(&self, strengths_db: &BTreeMap<usize, f32>, channels: usize) -> Result<(), Error> {
        let mut named = self.together.iter().flatten().chain(strengths_db.keys());
        let mut strengths = self.strength_db.iter().chain(strengths_db.values());
        if channels < 2 {
            Err(Error::OneChannel)
        } else if let Some(&microphone) = named.find(|&&microphone| microphone >= channels) {
            Err(Error::NoSuchMicrophone { microphone, channels })
        } else if let Some(&db) = strengths.find(|db| !Self::STRENGTHS_DB.contains(db)) {
            Err(Error::Strength(db))
        } else {
            Ok(())
        }
    }
}

impl Options {
    /// The most microphones in one recording.
    pub const MAX_MICROPHONES: usize = 64;
    /// The most sources in one recording.
    pub const MAX_SOURCES: usize = 16;
    /// The sample rates that are taken, in hertz.
    pub const RATES: std::ops::RangeInclusive<u32> = 4_000..=384_000;
    /// The windows that may be asked for, in milliseconds.
    pub const WINDOWS_MS: std::ops::RangeInclusive<f32> = 8.0..=2048.0;

    /// The number of sources, if it is known: that of the given turns' speakers, or else the one that is told.
    pub(crate) fn count(&self) -> Option<usize> {
        let speakers = |turns: &Vec<Turn>| turns.iter().map(|turn| turn.track.saturating_add(1)).max().unwrap_or(0);
        self.turns.as_ref().map(speakers).or(self.sources)
    }

    /// Refuses a given turn that is not a stretch of time, or that begins after a recording of so many `seconds`.
    pub(crate) fn check_turns(&self, seconds: f64) -> Result<(), Error> {
        let is_wrong = |turn: &Turn| {
            !(0.0 <= turn.start && turn.start <= turn.end && turn.start < seconds && turn.end.is_finite())
        };
        match self.turns.iter().flatten().enumerate().find(|(_, turn)| is_wrong(turn)) {
            Some((index, &Turn { start, end, .. })) => Err(Error::Turn { index, start, end, seconds }),
            None => Ok(()),
        }
    }

    /// Refuses what no recording with this many channels could meet.
    pub(crate) fn check(&self, channels: usize) -> Result<(), Error> {
        match (Self { sources: self.count(), turns: None, ..*self }) {
            _ if channels < 2 => Err(Error::OneChannel),
            Self { sources: Some(speakers), .. } if self.sources.is_some_and(|told| told != speakers) => {
                Err(Error::SourcesAndSpeakers { sources: self.sources.unwrap_or(0), speakers })
            }
            Self { sources: Some(sources), .. } if !(1..=Self::MAX_SOURCES).contains(&sources) => {
                Err(Error::Sources(sources))
            }
            Self { sources: Some(sources), method: Method::Ica, .. } if sources > channels => {
                Err(Error::MoreSourcesThanMicrophones { sources, microphones: channels })
            }
            Self { reference_microphone: Some(microphone), .. } if microphone >= channels => {
                Err(Error::NoSuchMicrophone { microphone, channels })
            }
            Self { window_ms: Some(ms), .. } if !Self::WINDOWS_MS.contains(&ms) => Err(Error::Window(ms)),
            Self { dereverb: true, method: Method::Ica, .. } => Err(Error::DereverbNeedsFull),
            _ => Ok(()),
        }
    }
}

/// How the microphones stand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// Every microphone hears every source about as well.
    #[default]
    Array,
    /// Each source has a microphone of its own.
    Close,
}

/// The signal path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Dereverberate, run the ICA, refine it and put the room back
    #[default]
    Full,
    /// Restricted PCA and complex ICA alone: faster, linear, and less clean
    Ica,
}

/// The score function of the ICA: its model of how a source's values are distributed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Score {
    /// A fixed Laplace density, which suits speech and music
    #[default]
    Circular,
    /// A circular density fitted to each source in each bin
    Adaptive,
    /// A fitted density that may be sub-Gaussian or depend on the phase
    Noncircular,
}
