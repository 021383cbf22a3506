//! The one list of all a batch's clips.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{Outcome, Shard};
use crate::command::{
    folders::Found,
    results::{
        segments::{self, SEGMENTS, Segment},
        write_atomically,
    },
};

pub fn list_path(out: &Path, shard: Option<Shard>) -> PathBuf {
    out.join(match shard {
        Some(Shard { index, count }) => format!("segments-{index}-of-{count}.json"),
        None => SEGMENTS.to_owned(),
    })
}

/// Whether the file at `path` is just as a batch writes it. One to which the words were added is not.
pub fn is_as_written(path: &Path) -> bool {
    let again = segments::read(path).and_then(|list| segments::to_json(&list));
    again.is_ok_and(|again| fs::read_to_string(path).is_ok_and(|found| found == again))
}

/// Lists the clips of the recordings that have not failed.
pub fn write_list(path: &Path, out: &Path, recordings: &[Found], outcomes: &[Outcome]) -> Result<()> {
    let mut all = Vec::new();
    for (found, outcome) in recordings.iter().zip(outcomes) {
        let own = out.join(&found.name).join(SEGMENTS);
        if outcome.manifest().is_some_and(|manifest| manifest.settings.transcription.clips) && own.is_file() {
            let folder: String = found.name.iter().map(|part| format!("{}/", part.display())).collect();
            let from_out = |clip: Segment| Segment { audio_path: format!("{folder}{}", clip.audio_path), ..clip };
            all.extend(segments::read(&own)?.into_iter().map(from_out));
        }
    }
    write_atomically(path, segments::to_json(&all)?.as_bytes())
}
