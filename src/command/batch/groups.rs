//! A folder of mono files that holds several takes, or files of none.

use std::path::PathBuf;

use crate::{
    command::{
        folders::{Found, natural_order},
        microphones::{Microphones, NotOneRecording},
        takes::{Take, Takes, names},
    },
    recording::files::Files,
};

/// A recording for each take of a group that has failed with this `error`; `None` if its files are one recording, or make
/// none. The first take keeps the group's name, so that its result stays valid when a later take is added to the folder.
pub fn takes_of(group: &Found, picked: &Microphones, error: &anyhow::Error) -> Option<Vec<Found>> {
    if group.title.is_none() || !picked.allows_sorting_into_takes() {
        return None;
    }
    let takes = Takes::among(&group.files)?;
    // It may have failed before its files were opened.
    if takes.are_one_recorders() || (!error.is::<NotOneRecording>() && Files::open(&group.files, None).is_ok()) {
        return None;
    }
    let (mut takes, strays): (Vec<_>, Vec<_>) = takes.partition(|take| take.channels > 1);
    takes.sort_by_cached_key(|take| (take.start.map(|start| start as u64), natural_order(&take.files[0])));
    let mut strays: Vec<PathBuf> = strays.into_iter().flat_map(|take| take.files).collect();
    strays.sort_by_cached_key(|file| natural_order(file));
    let note = (!strays.is_empty()).then(|| format!("left out, as part of no take in the folder: {}", names(&strays)));

    let mut takes = takes.into_iter();
    let first = Found { files: takes.next()?.files, note, ..group.clone() };
    let later = |Take { files, .. }| {
        let mut name = group.name.clone().into_os_string();
        name.extend(["-".as_ref(), files[0].file_name().unwrap_or_default()]);
        Found { name: name.into(), files, ..group.clone() }
    };
    Some([first].into_iter().chain(takes.map(later)).collect())
}
