//! What every decoder finds out about a file.

use std::fmt;

use ndarray::{ArrayViewMut2, s};
use serde::{Deserialize, Serialize};

use super::{error::Cause, metadata::Metadata, pcm::Encoding, timeline::Timeline};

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
    /// The narrowest that holds integers of so many bits. Past 24 none does, and a float is nearest.
    pub(super) fn holding(bits: u32) -> Self {
        match bits {
            1..=16 => Self::I16,
            17..=24 => Self::I24,
            _ => Self::F32,
        }
    }

    pub(super) fn bytes(self) -> usize {
        Encoding::from(self).bytes()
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
    /// Bytes that are no audio follow the end of a WAV file, and were left out.
    StrayBytes,
    /// ffmpeg met errors, and went on past them.
    Concealed,
    /// The rate or the channels change midway, and all was converted to one format.
    Converted,
    /// This many of the file's sound tracks cannot be decoded, and were left out.
    TracksLeftOut(usize),
}

impl fmt::Display for Recovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CutOff => write!(f, "the file is cut off; the audio was recovered up to where it ends"),
            Self::Unfinished => write!(f, "the header was never finished; the audio was recovered to the file's end"),
            Self::StrayBytes => write!(f, "stray bytes after the end of the audio were left out"),
            Self::Converted => write!(f, "its rate or channels change midway; all was converted to one format"),
            Self::Concealed => write!(f, "the file is damaged or cut off; what ffmpeg could decode was recovered"),
            Self::TracksLeftOut(count) => {
                write!(f, "ffmpeg cannot decode {count} of its sound tracks; the rest is used")
            }
            Self::Gaps(1) => write!(f, "a damaged stretch was replaced by silence; the rest was recovered"),
            Self::Gaps(count) => {
                write!(f, "{count} damaged stretches were replaced by silence; the rest was recovered")
            }
        }
    }
}

/// What is known of a file once it is open, and the means to read it.
pub(super) struct Facts {
    pub rate: u32,
    pub format: Format,
    pub metadata: Metadata,
    pub recovery: Option<Recovery>,
    /// Their channels, in order, are the file's.
    pub tracks: Vec<Track>,
}

/// The samples of a sound track as they are stored, from the first on.
pub(super) trait Decoder: Send + Sync {
    /// Goes from the sample at which it stands to another.
    fn seek(&mut self, from: usize, to: usize) -> Result<(), Cause>;
    /// Fills (channels, samples), which holds zeros in contiguous rows, with the next samples.
    fn fill(&mut self, block: ArrayViewMut2<f32>) -> Result<(), Cause>;
}

/// A sound track as it is to be heard.
pub(super) struct Track {
    pub channels: usize,
    pub timeline: Timeline,
    /// By what share the picture's clock is faster than that of the samples, where that would show.
    pub picture_drift: Option<f64>,
    decoder: Box<dyn Decoder>,
    /// The sample at which the decoder stands.
    position: usize,
}

impl Track {
    pub fn new(decoder: Box<dyn Decoder>, channels: usize, timeline: Timeline) -> Self {
        Self { channels, timeline, picture_drift: None, decoder, position: 0 }
    }

    pub fn with_picture_drift(self, picture_drift: Option<f64>) -> Self {
        Self { picture_drift, ..self }
    }

    /// Fills (channels, samples), which holds zeros, with what sounds from the sample `start` on.
    pub fn fill(&mut self, start: usize, mut block: ArrayViewMut2<f32>) -> Result<(), Cause> {
        for span in self.timeline.within(start..start + block.ncols()) {
            // After a failure the decoder stands anywhere, and this makes it start again.
            let position = std::mem::replace(&mut self.position, usize::MAX);
            if position != span.from {
                self.decoder.seek(position, span.from)?;
            }
            self.decoder.fill(block.slice_mut(s![.., span.at - start..span.at - start + span.length]))?;
            self.position = span.from + span.length;
        }
        Ok(())
    }
}
