//! The recordings under some folders.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, HashSet},
    ffi::OsStr,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use crate::{
    audio,
    command::{
        arguments::WrongCall,
        folders::{Found, has_extension, is_audio, is_hidden, name_of, natural_order},
        ids::GROUP,
        results::{MANIFEST, clips, is_for_edited, written_in},
    },
};

/// The references of `take.wav` are the files in the folder `take.references`.
pub const REFERENCES: &str = "references";

/// The recordings under `folders`, sorted by name. With several folders each name starts with its
/// folder's. Hidden files, references, what belongs to a result and all under `out` are left out.
/// With `group_mono`, the mono files of a folder are one recording.
pub fn find(folders: &[PathBuf], out: Option<&Path>, group_mono: bool) -> Result<Vec<Found>> {
    let out = out.and_then(|out| out.canonicalize().ok());
    let (mut found, mut prefixes) = (Vec::new(), HashSet::new());
    for folder in folders {
        let real = folder.canonicalize().with_context(|| folder.display().to_string())?;
        if Some(&real) == out.as_ref() {
            return Err(WrongCall(format!("{}: the results need a folder of their own", folder.display())).into());
        }
        let own_name = folder.file_name().or(real.file_name()).unwrap_or_default();
        let prefix = PathBuf::from(if folders.len() > 1 || real.is_file() { own_name } else { OsStr::new("") });
        if !prefixes.insert(prefix.clone()) {
            let clash = format!("two folders are called {}, so their results would mix", prefix.display());
            return Err(WrongCall(format!("{clash}; give the folder above them, or run them apart")).into());
        }
        found.extend(search(folder, &prefix, out.as_deref()));
    }
    if group_mono {
        found = grouped(found);
    }
    found.sort_by_cached_key(|found| natural_order(&found.name));
    Ok(found)
}

fn search(root: &Path, prefix: &Path, out: Option<&Path>) -> Vec<Found> {
    let name = |path: &Path| prefix.iter().chain(path.strip_prefix(root).unwrap_or(path)).collect();
    let is_skipped = |entry: &DirEntry| {
        let is_output = || out.is_some_and(|out| entry.path().canonicalize().is_ok_and(|real| real == out));
        let is_of_a_result = || {
            entry.file_name().to_str().is_some_and(|name| name == clips::FOLDER || is_for_edited(name))
                && entry.path().with_file_name(MANIFEST).is_file()
        };
        let holds_no_recordings = entry.file_type().is_dir()
            && (has_extension(entry.path(), &[REFERENCES]) || is_of_a_result() || is_output());
        entry.depth() > 0 && (is_hidden(entry.path()) || holds_no_recordings)
    };
    let (mut found, mut tracks) = (Vec::new(), HashSet::new());
    for entry in WalkDir::new(root).follow_links(true).into_iter().filter_entry(|entry| !is_skipped(entry)) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {
                tracks.extend(written_in(entry.path()).iter().map(|track| entry.path().join(track)));
            }
            Ok(entry) if is_audio(entry.path()) && !tracks.contains(entry.path()) => {
                found.push(Found { name: name(entry.path()), files: vec![entry.into_path()], ..Found::default() });
            }
            Ok(_) => {}
            Err(error) => {
                // A link loop, or a broken link that is not named like audio, is no missing recording.
                let path = error.path().unwrap_or(root);
                if let Some(cause) = error.io_error()
                    && !is_hidden(path)
                    && (cause.kind() == ErrorKind::PermissionDenied || path.is_dir() || is_audio(path))
                {
                    let problem = Some(format!("{}: {cause}", path.display()));
                    found.push(Found { name: name(path), problem, ..Found::default() });
                }
            }
        }
    }
    found
}

/// Joins the mono files of each folder, and those of more channels that have the rate and length of one, as a
/// recorder's stereo pair does. A file there that cannot be read joins them too, so that the recording fails
/// rather than quietly lacks a microphone.
fn grouped(mut singles: Vec<Found>) -> Vec<Found> {
    singles.sort_by_cached_key(|found| natural_order(&found.name));
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    let channels: Vec<_> =
        singles.par_iter().map(|single| single.files.first().map(|file| audio::channels(file).ok())).collect();
    for (single, channels) in singles.into_iter().zip(channels) {
        folders.entry(single.name.with_file_name(GROUP)).or_default().push((single, channels));
    }
    let mut found = Vec::new();
    for (name, singles) in folders {
        let monos: Vec<_> =
            singles.iter().filter(|(_, channels)| *channels == Some(Some(1))).map(|(mono, _)| mono.clone()).collect();
        let has_mono = !monos.is_empty();
        let shapes = LazyCell::new(|| monos.par_iter().filter_map(rate_and_length).collect::<Vec<_>>());
        let is_of_the_take = |single: &Found| rate_and_length(single).is_some_and(|own| shapes.contains(&own));
        let mut files = Vec::new();
        for (single, channels) in singles {
            match channels {
                Some(Some(1) | None) if has_mono => files.extend(single.files),
                Some(Some(_)) if has_mono && is_of_the_take(&single) => files.extend(single.files),
                _ => found.push(single),
            }
        }
        // Every folder may have the same names for its files.
        let below = name.parent().filter(|folder| !folder.as_os_str().is_empty()).map(|folder| folder.into());
        let title = below.or_else(|| Some(name_of(std::path::absolute(files.first()?).ok()?.parent()?)));
        found.extend(has_mono.then_some(Found { name, files, title, ..Found::default() }));
    }
    found
}

fn rate_and_length(single: &Found) -> Option<(u32, usize)> {
    audio::Reader::open(single.files.first()?).ok().map(|reader| (reader.rate(), reader.length()))
}
