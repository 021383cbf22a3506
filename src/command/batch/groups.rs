//! A folder of mono files that holds several takes, or files of none.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::{
    command::{
        folders::{Found, natural_order},
        microphones::Microphones,
        results::{Manifest, Stamp},
        takes::{Take, Takes, names},
    },
    recording::files::Files,
};

/// `found` with a recording for each take of each group, whose results belong in `out`.
pub fn split_groups(found: Vec<Found>, picked: &Microphones, out: &Path) -> Vec<Found> {
    let split = |found: Found| {
        let may_split = found.title.is_some() && picked.allows_sorting_into_takes() && !has_result(&found, out);
        may_split.then(|| takes_of(&found)).flatten().unwrap_or_else(|| vec![found])
    };
    let mut recordings: Vec<_> = found.into_par_iter().flat_map(split).collect();
    recordings.sort_by_cached_key(|found| natural_order(&found.name));
    recordings
}

/// Whether these very files were one recording in an earlier run, which spares reading them.
fn has_result(group: &Found, out: &Path) -> bool {
    let stamps = group.files.iter().map(|file| Stamp::of(file).ok());
    Manifest::read(&out.join(&group.name))
        .is_ok_and(|earlier| earlier.inputs.iter().map(|input| Some(input.stamp)).eq(stamps))
}

/// `None` if the files are one recording, or make none. The first take keeps the group's name, so that its result
/// stays valid when a later take is added to the folder.
fn takes_of(group: &Found) -> Option<Vec<Found>> {
    let takes = Takes::among(&group.files)?;
    if takes.are_one_recorders() || Files::open(&group.files, None).is_ok() {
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
