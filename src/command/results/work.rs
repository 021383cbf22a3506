//! The hidden folders in which results are prepared: where they lie, who holds them, and clearing them away.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{self, Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::digest::fingerprint;

/// The contents of a work folder.
const LOCK: &str = "lock";
pub(super) const STAGED: &str = "result";
pub(super) const ASIDE: &str = "aside";
pub(super) const LEAVING: &str = "leaving.json";
pub(super) const ARRIVING: &str = "arriving.json";

/// The work folders of this process. It is held while a result is moved, which Ctrl-C must not interrupt.
static AT_WORK: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Removes the work on `folder` that killed runs left, but for a move that a [`Destination`](super::Destination) has to undo.
pub fn clear_up(folder: &Path) {
    for work in work_folders(folder) {
        let was_moving = [LEAVING, ARRIVING].iter().any(|list| work.join(list).exists());
        if !was_moving && let Ok(Some(_lock)) = lock(&work) {
            let _ = fs::remove_dir_all(&work);
        }
    }
}

/// Removes all unfinished results. No other is begun or put in place until `exit` returns.
pub fn abandon_all(exit: impl FnOnce()) {
    let at_work = at_work();
    for work in at_work.iter() {
        // Renamed first, as other threads go on creating files under the old name.
        let abandoned = work.with_extension("abandoned");
        let _ = fs::rename(work, &abandoned).and_then(|()| fs::remove_dir_all(abandoned));
    }
    exit();
}

/// Where the work on `folder` may lie: in it, or in a folder above, as far as those exist. The
/// first is on its file system. Each name depends only on the way down, so the next run finds it again.
pub(super) fn work_folders(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let folder = path::absolute(folder).unwrap_or_default();
    let within = |home: &Path| {
        let way: PathBuf = folder.components().skip(home.components().count()).collect();
        home.join(format!(".unmix-{:016x}", fingerprint(&way)))
    };
    folder.ancestors().filter(|home| home.exists()).map(within).collect::<Vec<_>>().into_iter()
}

/// The lock on a work folder, or `None` if another run holds it.
pub(super) fn lock(work: &Path) -> io::Result<Option<File>> {
    let path = work.join(LOCK);
    if work.is_symlink() || path.is_symlink() {
        return Err(io::Error::other(format!("{} holds a link that unmix did not make", work.display())));
    }
    let file = File::create(path)?;
    // Some cluster file systems have no locks at all, which is no reason to stop.
    Ok((!matches!(file.try_lock(), Err(TryLockError::WouldBlock))).then_some(file))
}

pub(super) fn at_work() -> MutexGuard<'static, Vec<PathBuf>> {
    AT_WORK.lock().unwrap_or_else(PoisonError::into_inner)
}
