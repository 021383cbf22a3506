//! Who speaks when, as RTTM (NIST's Rich Transcription Time Marked) and as Audacity's labels.

use std::{fs, path::Path};

use anyhow::{Context, Result};

use super::Track;
use crate::{
    Turn,
    command::text::{distinct, one_line},
};

pub const RTTM: &str = "turns.rttm";
pub const LABELS: &str = "turns.txt";

/// Writes both files into `folder`. `recording` is the name by which RTTM knows the recording.
pub fn write(folder: &Path, recording: &str, tracks: &[Track], turns: &[Turn]) -> Result<()> {
    let recording = field(recording);
    let speakers = distinct(tracks.iter().map(|track| field(&track.label())).collect());
    let record = |&Turn { track, start, end, .. }: &Turn| {
        format!("SPEAKER {recording} 1 {start:.3} {:.3} <NA> <NA> {} <NA> <NA>\n", end - start, speakers[track])
    };
    let label = |&Turn { track, start, end, .. }: &Turn| {
        format!("{start:.3}\t{end:.3}\t{}\n", one_line(&tracks[track].label()))
    };
    fs::write(folder.join(RTTM), turns.iter().map(record).collect::<String>()).context(RTTM)?;
    fs::write(folder.join(LABELS), turns.iter().map(label).collect::<String>()).context(LABELS)
}

/// How long a track's source sounds, to the millisecond.
pub fn speaking_seconds(turns: &[Turn], track: usize) -> f64 {
    let seconds = turns.iter().filter(|turn| turn.track == track).fold(0.0, |sum, turn| sum + turn.end - turn.start);
    (seconds * 1000.0).round() / 1000.0
}

/// White space parts RTTM's fields.
fn field(text: &str) -> String {
    text.replace(|c: char| c.is_whitespace() || c.is_control(), "_")
}
