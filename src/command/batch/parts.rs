//! Taking the files that a recorder split a take into as one recording. Separated one by one, they would each
//! number the talkers in an order of their own.

use std::path::{Path, PathBuf};

use crate::{
    audio::Reader,
    command::{
        folders::{Found, has_extension, natural_order},
        takes::{follows_on, names},
    },
};

/// Only these have a time reference. Opening a file of another kind would decode all of it.
const BROADCAST_EXTENSIONS: &[&str] = &["wav", "wave", "bwf", "rf64"];
/// A part is tried against this many takes before it by name, as a recorder may write several files side by side.
const TAKES_TRIED: usize = 8;

/// `found` with each file whose time reference goes on from that of another in its folder added to that one's recording.
pub fn join_parts(found: Vec<Found>) -> Vec<Found> {
    let (mut stamped, mut recordings): (Vec<_>, Vec<_>) = found.into_iter().partition(has_time_reference);
    // Without the extension, `take.wav` comes before `take-0001.wav`.
    stamped.sort_by_cached_key(|found| {
        (found.name.parent().map(Path::to_owned), natural_order(&found.name.with_extension("")))
    });
    let mut takes: Vec<Found> = Vec::new();
    for part in stamped {
        let is_continued = |take: &&mut Found| {
            take.name.parent() == part.name.parent()
                && take.files.last().is_some_and(|last| follows_on(last, &part.files[0]))
        };
        let recent = takes.len().saturating_sub(TAKES_TRIED);
        match takes[recent..].iter_mut().find(is_continued) {
            Some(take) => take.files.extend(part.files),
            None => takes.push(part),
        }
    }
    recordings.extend(takes.into_iter().map(|take| Found { note: note(&take.files[1..]), ..take }));
    recordings.sort_by_cached_key(|found| natural_order(&found.name));
    recordings
}

fn has_time_reference(found: &Found) -> bool {
    let [file] = &found.files[..] else { return false };
    has_extension(file, BROADCAST_EXTENSIONS) && Reader::open(file).is_ok_and(|file| file.time_reference().is_some())
}

/// The later parts get no row of their own, so the first one's says where they went.
fn note(later: &[PathBuf]) -> Option<String> {
    (!later.is_empty()).then(|| format!("the take goes on in {}, which this result includes", names(later)))
}
