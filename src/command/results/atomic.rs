//! Making writes last through a power cut, and writing one small file whole or not at all.

use std::{
    fs::File,
    io::{self, ErrorKind, Write},
    path::{self, Path},
};

use anyhow::{Context, Result};

/// Replaces a small file in one step, so that no reader and no crash sees half of it.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path::absolute(path)?.with_file_name("");
        let mut file = tempfile::Builder::new().make_in(&folder, |path| File::create_new(path))?;
        file.write_all(content)?;
        unless_unsupported(file.as_file().sync_data())?;
        file.persist(path)?;
        sync_folder(&folder);
        Ok(())
    };
    write().with_context(|| path.display().to_string())
}

/// Waits until a file's content is on the disk, where the file system can tell.
pub fn sync_file(path: &Path) -> io::Result<()> {
    unless_unsupported(File::options().write(true).open(path)?.sync_data())
}

/// The same for the names in a folder. Windows and some file systems cannot, and the rename has happened either way.
pub(super) fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

/// A file system that has no sync is no failure. A full or broken disk is.
fn unless_unsupported(synced: io::Result<()>) -> io::Result<()> {
    match synced {
        Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput) => Ok(()),
        // What macOS answers on SMB shares and other foreign file systems.
        #[cfg(unix)]
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENOTSUP | libc::ENOTTY)) => Ok(()),
        other => other,
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_a_sync_that_lost_data_is_a_failure() {
        let passes = |code| unless_unsupported(Err(io::Error::from_raw_os_error(code))).is_ok();
        assert!([libc::ENOTSUP, libc::ENOTTY, libc::EINVAL, libc::ENOSYS].into_iter().all(passes));
        assert!(![libc::EIO, libc::ENOSPC, libc::EDQUOT].into_iter().any(passes));
    }
}
