//! Whether two paths lead to one file.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// Whether `path` is one of `files`, however either is spelt or linked.
pub fn is_among(path: &Path, files: &[PathBuf]) -> bool {
    files.iter().any(|file| is_same_file(path, file))
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    // Asked before opening, which would wait for ever on a pipe.
    let stamp =
        |path| fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|found| (found.len(), found.modified().ok()));
    let (Some(first), Some(second)) = (stamp(a), stamp(b)) else { return false };
    // FUSE gives each spelling of a name an inode number of its own, so there the letter case has to be ignored.
    let folded = |path: &Path| path.canonicalize().ok().map(|real| real.to_string_lossy().to_lowercase());
    same_file::is_same_file(a, b).unwrap_or(false) || (first == second && folded(a) == folded(b))
}
