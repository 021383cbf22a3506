//! A result whose recording was replaced by another at the same path, as when a card is used again. It is kept
//! beside the new one, since its recording may be gone for good.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::{MANIFEST, Manifest, atomic::sync_folder, digest::fingerprint, listing::Listing};

const MARK: &str = "earlier-";

/// Where the result in `folder` is kept. The name follows from its manifest, so a second try makes no second copy.
pub fn aside_of(folder: &Path, earlier: &Manifest) -> PathBuf {
    let content = serde_json::to_string(earlier).unwrap_or_default();
    let mut name = folder.file_name().unwrap_or_default().to_owned();
    name.push(format!(".{MARK}{:08x}", fingerprint(Path::new(&content)) >> 32));
    folder.with_file_name(name)
}

/// Whether a folder is such a kept result.
pub fn is_aside(folder: &Path) -> bool {
    folder.extension().is_some_and(|last| last.as_encoded_bytes().starts_with(MARK.as_bytes()))
}

/// Copies the result in `folder` aside, whole or not at all, by way of the new folder `scratch`.
pub(super) fn set_aside(folder: &Path, scratch: &Path) -> io::Result<()> {
    let Some(earlier) = Listing::of(folder) else { return Ok(()) };
    let aside = aside_of(folder, &earlier.manifest);
    if Listing::of(&aside).is_some() {
        return Ok(());
    }
    for name in earlier.files().map(String::as_str).chain([MANIFEST]) {
        let (original, copy) = (folder.join(name), scratch.join(name));
        fs::create_dir_all(copy.parent().unwrap_or(scratch))?;
        // A hard link takes no space, where the file system has them.
        fs::hard_link(&original, &copy).or_else(|_| fs::copy(&original, &copy).map(drop))?;
    }
    fs::rename(scratch, &aside)?;
    sync_folder(&aside.with_file_name("."));
    Ok(())
}
