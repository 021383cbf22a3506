//! What every decoder finds out about a file.

use std::fmt;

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
    pub time_reference: Option<u64>,
    pub recovery: Option<Recovery>,
}
