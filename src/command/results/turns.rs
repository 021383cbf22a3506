//! Who speaks when, as RTTM (NIST's Rich Transcription Time Marked) and as Audacity's labels.

use std::{fs, path::Path};

use anyhow::{Context, Result};

use crate::{
    Turn,
    command::text::{distinct, one_line},
};

pub const RTTM: &str = "turns.rttm";
pub const LABELS: &str = "turns.txt";

/// Writes both files into `folder`. A turn's `track` is an index into `names`.
pub fn write(folder: &Path, id: &str, names: &[String], turns: &[Turn]) -> Result<()> {
    let speakers = distinct(names.iter().map(|name| field(name)).collect());
    let record = |&Turn { track, start, end, .. }: &Turn| {
        format!("SPEAKER {id} 1 {start:.3} {:.3} <NA> <NA> {} <NA> <NA>\n", end - start, speakers[track])
    };
    let label = |&Turn { track, start, end, .. }: &Turn| format!("{start:.3}\t{end:.3}\t{}\n", one_line(&names[track]));
    fs::write(folder.join(RTTM), turns.iter().map(record).collect::<String>()).context(RTTM)?;
    fs::write(folder.join(LABELS), turns.iter().map(label).collect::<String>()).context(LABELS)
}

/// How long a track's source sounds, to the millisecond. The turns are in order of their start, and may overlap.
pub fn speaking_seconds(turns: &[Turn], track: usize) -> f64 {
    let add = |(sum, until): (f64, f64), turn: &Turn| {
        (sum + (turn.end - turn.start.max(until)).max(0.0), until.max(turn.end))
    };
    let (seconds, _) = turns.iter().filter(|turn| turn.track == track).fold((0.0, 0.0), add);
    (seconds * 1000.0).round() / 1000.0
}

/// RTTM's fields are separated by white space, and pyannote reads them as CSV, where `"` starts a quoted field.
pub fn field(text: &str) -> String {
    text.replace(|c: char| c.is_whitespace() || c.is_control() || c == '"', "_")
}
