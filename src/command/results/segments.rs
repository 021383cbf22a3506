//! `segments.json`: the list of clips, as SegLST (the segment-wise long-form transcription format of CHiME and meeteval).

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub const SEGMENTS: &str = "segments.json";

#[derive(Serialize, Deserialize)]
pub struct Segment {
    pub session_id: String,
    pub speaker: String,
    /// The clip's, padding and all, in seconds from the start of the tracks.
    pub start_time: f64,
    pub end_time: f64,
    /// From the list's folder, with `/` on every system.
    pub audio_path: String,
    /// In each segment, since SegLST is a bare list.
    pub format_version: u32,
}

impl Segment {
    pub const FORMAT_VERSION: u32 = 1;
}

pub fn read(path: &Path) -> Result<Vec<Segment>> {
    let read = || {
        let segments: Vec<Segment> = serde_json::from_slice(&fs::read(path)?)?;
        let known = Segment::FORMAT_VERSION;
        ensure!(segments.iter().all(|segment| segment.format_version == known), "its format version is not {known}");
        Ok(segments)
    };
    read().with_context(|| path.display().to_string())
}

pub fn to_json(segments: &[Segment]) -> Result<String> {
    Ok(serde_json::to_string_pretty(segments)? + "\n")
}
