//! What a recording tells of its files and microphones.

use std::{ops::Range, path::PathBuf};

use crate::audio::{Format, Metadata, Reader, Recovery};

/// One file, and where it lies in the recording.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Placement {
    /// The path that was given.
    pub path: PathBuf,
    /// The file's own sample rate.
    pub rate: u32,
    /// The file's channels, picked or not.
    pub channels: usize,
    /// The file's length in its own samples.
    pub length: usize,
    /// How its audio was recovered, if it is flawed.
    pub recovery: Option<Recovery>,
    /// How long after the recording's start it starts.
    pub start_seconds: f64,
    /// How much faster than the recording's its clock runs on average, in parts per million.
    pub drift_ppm: f64,
    /// The seconds of the recording for which its recorder dropped the samples. They read as silence.
    pub dropouts: Vec<Range<f64>>,
    /// The sample format that holds its samples without loss.
    pub format: Format,
    /// Its broadcast metadata.
    pub metadata: Metadata,
    /// The file that it follows, if it is a later part of a split take.
    pub continues: Option<usize>,
    /// Whether it shares no sound with the files placed before it, and was taken as in step with one of its rate
    /// and length.
    pub is_assumed_in_step: bool,
}

/// One of a recording's microphones.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Microphone {
    /// Its file, as an index into the placements; the first part of a split take.
    pub file: usize,
    /// Its channel in that file, from 0.
    pub channel: usize,
    /// Its iXML track name, or else the file's stem, with the channel's number from 1 where the file has several.
    pub name: String,
}

impl Placement {
    pub(super) fn unmoved(reader: &Reader) -> Self {
        Self {
            path: reader.path().to_owned(),
            rate: reader.rate(),
            channels: reader.channels(),
            length: reader.length(),
            recovery: reader.recovery(),
            start_seconds: 0.0,
            drift_ppm: 0.0,
            dropouts: Vec::new(),
            format: reader.format(),
            metadata: reader.metadata().clone(),
            continues: None,
            is_assumed_in_step: false,
        }
    }
}
