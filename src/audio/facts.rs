//! What every decoder finds out about a file.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::metadata::Metadata;

/// How the samples of a written file are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// 32-bit float, which cannot clip
    #[default]
    F32,
    /// 24-bit integer
    I24,
    /// 16-bit integer
    I16,
}

impl Format {
    /// The narrowest that holds integers of so many bits.
    pub(super) fn holding(bits: u32) -> Self {
        match bits {
            1..=16 => Self::I16,
            17..=24 => Self::I24,
            _ => Self::F32,
        }
    }

    pub(super) fn bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::I24 => 3,
            Self::I16 => 2,
        }
    }
}

/// How the audio of a flawed file was recovered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recovery {
    /// The file ends before its header says.
    CutOff,
    /// The header gives no length, or less than there is.
    Unfinished,
    /// This many stretches could not be decoded and read as silence.
    Gaps(usize),
}

impl fmt::Display for Recovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CutOff => write!(f, "the file is cut off; the audio was recovered up to where it ends"),
            Self::Unfinished => write!(f, "the header was never finished; the audio was recovered to the file's end"),
            Self::Gaps(1) => write!(f, "a damaged stretch was replaced by silence; the rest was recovered"),
            Self::Gaps(count) => {
                write!(f, "{count} damaged stretches were replaced by silence; the rest was recovered")
            }
        }
    }
}

/// What is known of a file once it is open.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Facts {
    pub channels: usize,
    pub rate: u32,
    pub length: usize,
    pub format: Format,
    pub metadata: Metadata,
    pub recovery: Option<Recovery>,
}
