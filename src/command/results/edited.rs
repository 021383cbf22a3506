//! Keeping somebody's work among the files that a new result has replaced.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::{
    MANIFEST,
    atomic::sync_folder,
    digest::Digest,
    listing::{Listing, names_under, remove_emptied},
};

const MARK: &str = "edited-";

/// Whether a folder in a result has the name of one for edited files.
pub fn is_for_edited(name: &str) -> bool {
    name.strip_prefix(MARK).is_some_and(|number| number.parse::<usize>().is_ok())
}

/// Empties `replaced`, which holds files that have left `folder`. Those that its `unmix.json` lists, unchanged, are
/// deleted. The others move to a new folder `edited-N` in `folder`, where no command takes them for tracks or
/// microphones. Returns a warning for each of these.
pub(super) fn keep_edited(replaced: &Path, folder: &Path) -> Result<Vec<String>> {
    let listing = Listing::of(replaced);
    let is_as_written = |name: &String| {
        let is_listed = |listing: &Listing| {
            listing
                .files()
                .find(|listed| Path::new(listed) == Path::new(name))
                .is_some_and(|listed| !listing.is_edited(listed))
        };
        listing.as_ref().is_some_and(is_listed)
    };
    let is_as_new = |name: &String| {
        let [old, new] = [replaced, folder].map(|home| home.join(name));
        old.is_file() && new.is_file() && Digest::of(&old).is_ok_and(|old| Digest::of(&new).is_ok_and(|new| old == new))
    };
    let mut numbered = (1..usize::MAX).map(|number| folder.join(format!("{MARK}{number}")));
    let home = numbered.find(|home| home.symlink_metadata().is_err()).unwrap_or_default();
    let names: Vec<_> = names_under(replaced)?.into_iter().filter(|name| name != MANIFEST).collect();
    // Hashing one file goes on while the disk lets go of another.
    let remove = |name| (is_as_written(name) || is_as_new(name)).then(|| fs::remove_file(replaced.join(name)));
    let removed: Vec<_> = names.par_iter().map(remove).collect();
    let mut warnings = Vec::new();
    for (name, removed) in names.iter().zip(removed) {
        let (path, kept) = (replaced.join(name), home.join(name));
        if removed.transpose()?.is_none() {
            let inner = kept.parent().unwrap_or(&home);
            let moved = fs::create_dir_all(inner).and_then(|()| fs::rename(&path, &kept));
            moved.with_context(|| format!("{} could not be kept as {}", path.display(), kept.display()))?;
            sync_folder(inner);
            let shown = folder.join(name);
            warnings.push(format!("{} was not as unmix wrote it, and is kept as {}", shown.display(), kept.display()));
        }
        remove_emptied(folder, name);
    }
    fs::remove_dir_all(replaced)?;
    Ok(warnings)
}
