//! The files that an `unmix.json` lists. Anyone can write one, so nothing in it is taken on trust.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use anyhow::Result;
use walkdir::WalkDir;

use super::{MANIFEST, Manifest, digest::Digest};

/// A manifest, and the folder whose files it lists.
pub struct Listing {
    pub manifest: Manifest,
    folder: PathBuf,
}

impl Listing {
    /// That of the result in `folder`.
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self { manifest: Manifest::read(folder)?, folder: folder.to_owned() })
    }

    /// The same, if there is one that can be read.
    pub fn of(folder: &Path) -> Option<Self> {
        Self::open(folder).ok()
    }

    /// The names under which unmix wrote a file, and where a plain file still lies inside the folder.
    pub fn files(&self) -> impl Iterator<Item = &String> {
        let was_written = |name: &String| self.manifest.digests.as_ref().is_none_or(|all| all.contains_key(name));
        self.manifest.files.iter().filter(move |name| was_written(name) && is_plain_file(&self.folder, name))
    }

    /// Whether one of the [`Listing::files`] has been edited: it is not empty, and differs from what was written.
    pub fn is_edited(&self, name: &str) -> bool {
        let path = self.folder.join(name);
        let modified = |path: &Path| fs::metadata(path).and_then(|found| found.modified()).ok();
        match self.digest(name) {
            _ if self.bytes(name) == Some(0) => false,
            Some(written) => Digest::of(&path).ok().as_ref() != Some(written),
            // Version 1 has no digests, but its manifest was written after all that it lists.
            None => modified(&path) > modified(&self.folder.join(MANIFEST)),
        }
    }

    /// Whether a listed file is gone, or has been emptied.
    pub fn lacks(&self, name: &str) -> bool {
        let was_empty = self.digest(name).is_some_and(|written| written.bytes == 0);
        self.bytes(name).is_none_or(|bytes| bytes == 0 && !was_empty)
    }

    /// Whether a listed file has another size than it was written with, which is quick to tell.
    pub fn is_resized(&self, name: &str) -> bool {
        self.digest(name).is_some_and(|written| Some(written.bytes) != self.bytes(name))
    }

    fn digest(&self, name: &str) -> Option<&Digest> {
        self.manifest.digests.as_ref()?.get(name)
    }

    fn bytes(&self, name: &str) -> Option<u64> {
        fs::metadata(self.folder.join(name)).ok().filter(fs::Metadata::is_file).map(|found| found.len())
    }
}

/// The files that the `unmix.json` in `folder` says were written with it.
pub fn written_in(folder: &Path) -> Vec<String> {
    Listing::of(folder).map_or_else(Vec::new, |listing| listing.files().cloned().collect())
}

/// The folders on the way to `name`, from the innermost out.
pub(super) fn inner_folders(name: &str) -> impl Iterator<Item = &Path> {
    Path::new(name).ancestors().skip(1).filter(|inner| *inner != Path::new(""))
}

/// The link or file that lies where `name` needs a folder, if any does.
pub fn obstacle(folder: &Path, name: &str) -> Option<PathBuf> {
    inner_folders(name)
        .map(|inner| folder.join(inner))
        .find(|inner| inner.symlink_metadata().is_ok_and(|found| !found.is_dir()))
}

/// Removes the folders on the way to `name` that are empty now, as that of a report is after its last file.
pub(super) fn remove_emptied(folder: &Path, name: &str) {
    if obstacle(folder, name).is_none() {
        inner_folders(name).for_each(|inner| drop(fs::remove_dir(folder.join(inner))));
    }
}

/// All under `folder` but folders, sorted, and with `/` between the parts of a name on every system.
pub(super) fn names_under(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in WalkDir::new(folder) {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            let parts: Vec<_> = entry.path().strip_prefix(folder)?.iter().map(|part| part.to_string_lossy()).collect();
            names.push(parts.join("/"));
        }
    }
    names.sort();
    Ok(names)
}

/// Whether `name` leads down from `folder` to a file, through no link.
pub(super) fn is_plain_file(folder: &Path, name: &str) -> bool {
    let kind = |inner: &Path| folder.join(inner).symlink_metadata().map(|found| found.file_type());
    Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
        && inner_folders(name).all(|inner| kind(inner).is_ok_and(|kind| kind.is_dir()))
        && kind(Path::new(name)).is_ok_and(|kind| kind.is_file())
}
