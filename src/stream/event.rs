//! What a stream tells while it runs.

use crate::Warning;

/// Something that happened in a [`Stream`](super::Stream).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// When, from the start of the input. That can lie before the time of an event that was told earlier.
    pub seconds: f64,
    /// What.
    pub kind: EventKind,
}

/// What can happen in a [`Stream`](super::Stream). Slots count from 0.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum EventKind {
    /// A new talker has been given a slot.
    Appears {
        /// The talker's slot.
        slot: usize,
    },
    /// A turn begins.
    Starts {
        /// The talker's slot.
        slot: usize,
    },
    /// A turn ends.
    Stops {
        /// The talker's slot.
        slot: usize,
    },
    /// The talker who has been silent longest loses their slot to a new one.
    GivesWay {
        /// The slot that changes hands.
        slot: usize,
    },
    /// A flaw of the input is being worked around.
    Warning(Warning),
    /// The work cannot keep up with the input, and [is reduced](super::Stream::hurry).
    FallsBehind,
}

impl EventKind {
    /// Its name in the command's events and in Python.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Appears { .. } => "appears",
            Self::Starts { .. } => "starts",
            Self::Stops { .. } => "stops",
            Self::GivesWay { .. } => "gives_way",
            Self::Warning(_) => "warning",
            Self::FallsBehind => "falls_behind",
        }
    }

    /// The slot that it is about, if any.
    pub fn slot(&self) -> Option<usize> {
        match *self {
            Self::Appears { slot } | Self::Starts { slot } | Self::Stops { slot } | Self::GivesWay { slot } => {
                Some(slot)
            }
            Self::Warning(_) | Self::FallsBehind => None,
        }
    }

    /// What a user should be warned of, if anything.
    pub fn message(&self) -> Option<String> {
        match self {
            Self::Warning(warning) => Some(warning.to_string()),
            Self::FallsBehind => {
                Some("the separation cannot keep up with the input, and does less work for now".into())
            }
            _ => None,
        }
    }
}
