//! The audio files in a folder, and a folder as one recording.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::{
    ids::Id,
    results::{MANIFEST, written_in},
};
use crate::audio;

/// A recording, or a place that could not be searched.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// Its path below the folder that was searched, and its result's below the output folder.
    pub name: PathBuf,
    /// Its files, in the order of its microphones; none if there is a `problem`.
    pub files: Vec<PathBuf>,
    pub problem: Option<String>,
    /// The folder that it is known by, if it is a folder's files.
    pub title: Option<OsString>,
    /// What the user is to be told of how its files were put together.
    pub note: Option<String>,
    /// Its id among a batch's recordings, once all of them are known.
    pub id: Option<Id>,
}

/// The folders at or under `root` that hold a finished result, by name.
pub fn results_under(root: &Path) -> Result<Vec<PathBuf>> {
    search_results(root).collect()
}

/// The same one by one, with an error for each place that could not be searched.
pub fn search_results(root: &Path) -> impl Iterator<Item = Result<PathBuf>> {
    let is_shown = |entry: &walkdir::DirEntry| entry.depth() == 0 || !is_hidden(entry.path());
    let entries = WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_shown);
    let paths = entries.map(|entry| Ok(entry?.into_path()));
    paths.filter(|path: &Result<PathBuf>| path.as_ref().map_or(true, |path| path.join(MANIFEST).is_file()))
}

/// `paths` with each folder replaced by the audio files directly in it, but for the tracks of a result.
pub fn expand(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let tracks: Vec<_> = written_in(path).iter().map(|name| path.join(name)).collect();
        let mut found = audio_in(path)?;
        found.retain(|file| !tracks.contains(file));
        ensure!(!found.is_empty(), "{}: there is no recording directly in this folder", path.display());
        found.sort_by_cached_key(|file| natural_order(file));
        files.extend(found);
    }
    Ok(files)
}

/// What a recording is called after its first file or its folder.
pub fn name_of(path: &Path) -> OsString {
    if !path.is_dir() {
        return path.file_stem().unwrap_or_default().to_owned();
    }
    let real = path.canonicalize().unwrap_or_default();
    path.file_name().or(real.file_name()).unwrap_or_default().to_owned()
}

/// The audio files directly in a folder, by name.
pub fn audio_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.with_context(|| folder.display().to_string())?;
    paths.retain(|path| is_audio(path) && !path.is_dir());
    paths.sort();
    Ok(paths)
}

/// Whether a path is named like an audio file that can be read, and is not hidden.
pub fn is_audio(path: &Path) -> bool {
    has_extension(path, audio::EXTENSIONS) && !is_hidden(path)
}

/// A key that ignores letter case and puts `mic2` before `mic10`.
pub fn natural_order(name: &Path) -> (Vec<(usize, Vec<u8>)>, PathBuf) {
    let text = name.to_string_lossy().to_lowercase();
    let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let key = runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run.to_vec()));
    (key.collect(), name.to_owned())
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

/// This takes in the `._*` files that macOS leaves on other systems' disks.
pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
