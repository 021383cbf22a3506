//! A result's tracks in plain words, for the terminal and the report.

use std::path::Path;

use crate::command::results::{Holds, Input, Manifest, Track};

/// What a track's own microphone is called, unless its number or the track's file says as much.
pub fn microphone_name(manifest: &Manifest, track: &Track) -> Option<String> {
    let name = track.name.as_deref()?;
    // A microphone that the recorder has not named is called after its file.
    let as_file = |input: &Input| {
        let path = Path::new(&input.path);
        let (file, rest) = (path.file_name()?.display(), name.strip_prefix(&*path.file_stem()?.to_string_lossy())?);
        match input.channels {
            1 => rest.is_empty().then(|| file.to_string()),
            _ => Some(format!("channel {} of {file}", rest.strip_prefix(' ')?.parse::<usize>().ok()?)),
        }
    };
    match manifest.inputs.iter().find_map(as_file) {
        None => Some(name.to_owned()),
        file => file.filter(|_| manifest.inputs.len() > 1 && manifest.settings.debleed.is_none()),
    }
}

/// What became of the bleed in a cleaned file's track.
pub fn removal(track: &Track) -> String {
    let content = match (track.holds, track.removed_db) {
        (None, Some(db)) => return format!("bleed down {:.0} dB", if db > 0.0 { db } else { 0.0 }),
        (None, None) => return "bleed not measured".into(),
        (Some(Holds::Silence), _) => "silent",
        (Some(Holds::Noise), _) => "only noise",
        (Some(Holds::Timecode), _) => "timecode",
        (Some(Holds::Mix), _) => "a mix of the others",
        (Some(Holds::Room), _) => "close to nobody",
    };
    format!("{content}, not cleaned")
}
