//! The hidden folders in which results are prepared: where they lie, who holds them, and clearing them away.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{self, Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};

use super::{
    atomic::sync_folder,
    digest::fingerprint,
    swap::{Arrivals, STAGED, Swap, sync_folders},
};
use crate::command::{terminal::say, text::one_line};

const LOCK: &str = "lock";
/// The extension of a work folder that an interrupted run was removing.
const ABANDONED: &str = "abandoned";
/// How often, and after what pause, removing a work folder is tried once its files are closed.
const REMOVALS: usize = 20;
const REMOVAL_PAUSE: Duration = Duration::from_millis(10);

/// The work folders of this process. It is held while a result is moved, which Ctrl-C must not interrupt.
static IN_PROGRESS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// The sole right to write some files into a folder, and the place to prepare them. Dropping it removes that place.
pub struct Work {
    path: PathBuf,
    folder: PathBuf,
    inputs: Vec<PathBuf>,
    /// `None` leaves the work folder for the next run to settle.
    lock: Option<File>,
}

/// What becomes of old files that are not as an `unmix.json` lists them.
#[derive(Clone, Copy, PartialEq)]
pub enum Unlisted {
    Keep,
    Delete,
}

impl Work {
    /// Claims `target`, which is `folder` itself or the main file in it, and settles what killed runs left of it.
    pub fn claim(target: &Path, folder: &Path, inputs: &[PathBuf]) -> Result<Self> {
        let shown = target.display();
        let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        let mut in_progress = in_progress();
        settle_left_over(target, folder, inputs)?;
        let path = work_folders(target).next().with_context(|| format!("{shown}: there is no such place"))?;
        let busy = || format!("{shown}: another unmix is writing there");
        let own = fs::create_dir_all(&path).and_then(|()| lock(&path));
        let own = own.with_context(|| format!("{shown}: cannot write there"))?.with_context(busy)?;
        fs::create_dir(path.join(STAGED)).with_context(|| shown.to_string())?;
        in_progress.push(path.clone());
        drop(in_progress);
        let work = Self { path, folder: folder.to_owned(), inputs: inputs.to_vec(), lock: Some(own) };
        // A run that began before a parent folder existed has its work folder higher up. Each run looks only once it holds its
        // own lock, so that of two runs at least one sees the other.
        ensure!(!work_folders(target).any(|other| other != work.path && matches!(lock(&other), Ok(None))), busy());
        Ok(work)
    }

    /// Where the new files are to be written.
    pub fn staged(&self) -> PathBuf {
        self.path.join(STAGED)
    }

    /// A place for anything else.
    pub(super) fn scratch(&self) -> PathBuf {
        self.path.join("scratch")
    }

    /// Makes the staged files the folder, in one step. It fails if that has appeared meanwhile and holds anything.
    pub(super) fn create_folder(self, arriving: &Arrivals) -> io::Result<()> {
        let _uninterrupted = in_progress();
        let folder: PathBuf = path::absolute(&self.folder)?.components().collect();
        let parent = folder.parent().unwrap_or(&folder);
        fs::create_dir_all(parent)?;
        fs::rename(self.staged(), &folder)?;
        sync_folders(&folder, arriving);
        parent
            .ancestors()
            .take_while(|above| self.path.parent().is_some_and(|home| above.starts_with(home)))
            .for_each(sync_folder);
        Ok(())
    }

    /// Exchanges the files `leaving` for the staged ones, all or none. Returns a warning for each that was kept.
    pub fn exchange(mut self, leaving: &[String], arriving: &Arrivals, unlisted: Unlisted) -> Result<Vec<String>> {
        let mut in_progress = in_progress();
        let swap = Swap { work: &self.path, folder: &self.folder, inputs: &self.inputs };
        let mut moved = swap.run(leaving, arriving);
        if unlisted == Unlisted::Delete {
            moved = moved.and_then(|()| Ok(swap.discard_old()?));
        }
        let settled = swap.settle().with_context(|| unsettled(&self.path));
        if settled.is_err() {
            in_progress.retain(|work| *work != self.path);
            self.lock = None;
        }
        settled.and_then(|warnings| moved.map(|()| warnings))
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        let mut in_progress = in_progress();
        in_progress.retain(|work| *work != self.path);
        if let Some(lock) = self.lock.take() {
            remove(&self.path, lock);
        }
    }
}

/// Settles and removes the work on `folder` that killed runs left. That restores a result which one was replacing.
pub fn clear_up(folder: &Path, inputs: &[PathBuf]) -> Result<()> {
    let _uninterrupted = in_progress();
    settle_left_over(folder, folder, inputs)
}

fn settle_left_over(target: &Path, folder: &Path, inputs: &[PathBuf]) -> Result<()> {
    for work in work_folders(target) {
        let _ = fs::remove_dir_all(work.with_extension(ABANDONED));
        if let Ok(Some(lock)) = lock(&work) {
            for warning in (Swap { work: &work, folder, inputs }).settle().with_context(|| unsettled(&work))? {
                say!("warning: {}", one_line(&warning));
            }
            remove(&work, lock);
        }
    }
    Ok(())
}

fn unsettled(work: &Path) -> String {
    format!("the earlier files lie in {} until a run into the same place can move them", work.display())
}

fn remove(work: &Path, lock: File) {
    let _ = fs::remove_dir_all(work);
    drop(lock);
    // FUSE and NFS keep a deleted file under a hidden name until shortly after it is closed. Only an empty folder may
    // go now, as another run can have claimed it.
    for _ in 0..REMOVALS {
        if !fs::remove_dir(work).is_err_and(|error| error.kind() == io::ErrorKind::DirectoryNotEmpty) {
            break;
        }
        thread::sleep(REMOVAL_PAUSE);
    }
}

/// Removes all unfinished results. No other is begun or put in place until `exit` returns.
pub fn abandon_all(exit: impl FnOnce()) {
    let in_progress = in_progress();
    for work in in_progress.iter() {
        // Renamed first, as other threads go on creating files under the old name.
        let abandoned = work.with_extension(ABANDONED);
        let _ = fs::remove_dir_all(if fs::rename(work, &abandoned).is_ok() { &abandoned } else { work });
    }
    exit();
}

/// Where the work on `target` may lie: in it, or in a folder above, as far as those exist. The
/// first is on its file system. Each name depends only on the relative path, so the next run finds it again.
fn work_folders(target: &Path) -> impl Iterator<Item = PathBuf> {
    let target = path::absolute(target).unwrap_or_default();
    let within = |home: &Path| {
        let way: PathBuf = target.components().skip(home.components().count()).collect();
        home.join(format!(".unmix-{:016x}", fingerprint(&way)))
    };
    target.ancestors().filter(|home| home.is_dir()).map(within).collect::<Vec<_>>().into_iter()
}

/// The lock on a work folder, or `None` if another run holds it.
fn lock(work: &Path) -> io::Result<Option<File>> {
    let path = work.join(LOCK);
    if work.is_symlink() || path.is_symlink() {
        return Err(io::Error::other(format!("{} holds a link that unmix did not make", work.display())));
    }
    let file = File::create(path)?;
    // Some cluster file systems have no locks at all, which is no reason to stop.
    Ok((!matches!(file.try_lock(), Err(TryLockError::WouldBlock))).then_some(file))
}

fn in_progress() -> MutexGuard<'static, Vec<PathBuf>> {
    IN_PROGRESS.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_has_one_writer_at_a_time_whichever_folders_above_it_appear() {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().join("a/b");
        let claim = || Work::claim(&folder, &folder, &[]);
        let first = claim().unwrap();
        for appearing in ["", "a", "a/b"] {
            fs::create_dir_all(home.path().join(appearing)).unwrap();
            assert!(claim().is_err_and(|error| error.to_string().contains("another unmix")), "{appearing}");
        }
        assert!(first.staged().is_dir());
        drop(first);
        drop(claim().unwrap());
        assert_eq!(walkdir::WalkDir::new(home.path()).min_depth(1).into_iter().count(), 2);
    }
}
