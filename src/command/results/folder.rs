//! Putting a result into its folder whole or not at all, and harming nothing else there.
//!
//! A result is prepared in a hidden work folder. If its own folder is new, one rename puts it in
//! place. Otherwise the files are moved one by one: the earlier `unmix.json` leaves first and the
//! new one arrives last, so a folder with an `unmix.json` always holds all that it lists. While they
//! move, both lists lie in the work folder, which lets the next run clear up after a kill.

use std::{
    fs::{self, File, TryLockError},
    io::{self, ErrorKind, Write},
    path::{self, Component, Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use walkdir::WalkDir;

use super::{
    MANIFEST, Manifest,
    digest::{Digest, fingerprint},
    tracks,
};

/// The contents of a work folder.
const LOCK: &str = "lock";
const STAGED: &str = "result";
const LEAVING: &str = "leaving.json";
const ARRIVING: &str = "arriving.json";

/// The work folders of this process. It is held while a result is moved, which Ctrl-C must not interrupt.
static AT_WORK: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Which of the files that are in a result's way may go. An input never may.
#[derive(Clone, Copy, PartialEq)]
pub enum Replace {
    Nothing,
    /// Those that an earlier run wrote.
    Earlier,
    /// Those too that only have the name of a new file.
    Anything,
}

/// The sole right to write a result into a folder. Dropping it removes what was not committed.
pub struct Destination {
    folder: PathBuf,
    work: PathBuf,
    inputs: Vec<PathBuf>,
    replace: Replace,
    _lock: File,
}

impl Destination {
    /// Fails at once if the result could not be put in place later.
    pub fn claim(folder: &Path, inputs: &[PathBuf], replace: Replace) -> Result<Self> {
        let shown = folder.display();
        ensure!(folder.is_dir() || !folder.exists(), "{shown}: this is a file, and the tracks need a folder");
        clear_up(folder);
        let mut at_work = at_work();
        let work = work_folders(folder).next().with_context(|| format!("{shown}: there is no such place"))?;
        let lock = fs::create_dir_all(&work).and_then(|()| lock(&work));
        let lock = lock.with_context(|| format!("{shown}: cannot write there"))?;
        let lock = lock.with_context(|| format!("{shown}: another unmix is writing there"))?;
        at_work.push(work.clone());
        drop(at_work);
        let inputs = inputs.iter().filter_map(|input| input.canonicalize().ok()).collect();
        let destination = Self { folder: folder.to_owned(), work, inputs, replace, _lock: lock };
        destination.start_afresh().with_context(|| shown.to_string())?;
        destination.check(&[tracks::name(0)])?;
        Ok(destination)
    }

    /// Where the result is to be written.
    pub fn staged(&self) -> PathBuf {
        self.work.join(STAGED)
    }

    /// All that was written there, but for `unmix.json`.
    fn staged_files(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in WalkDir::new(self.staged()) {
            let entry = entry?;
            if entry.file_type().is_file() && entry.file_name() != MANIFEST {
                names.push(entry.path().strip_prefix(self.staged())?.to_string_lossy().into_owned());
            }
        }
        names.sort();
        Ok(names)
    }

    /// A failure to write a track, under the name that the track was to have.
    pub fn explain(&self, error: crate::audio::Error) -> anyhow::Error {
        let path = self.folder.join(error.path.file_name().unwrap_or_default());
        anyhow::Error::new(error.cause).context(path.display().to_string())
    }

    /// Waits until the result is on the disk, so that a power cut cannot leave it listed but hollow.
    fn sync(&self, manifest: &Manifest) -> Result<()> {
        for name in manifest.files.iter().map(String::as_str).chain([MANIFEST]) {
            let synced = File::options().write(true).open(self.staged().join(name)).and_then(|file| file.sync_data());
            synced.with_context(|| self.folder.join(name).display().to_string())?;
        }
        Ok(())
    }

    /// Lists what was staged in `manifest`, and puts both in place of any earlier result.
    pub fn commit(self, mut manifest: Manifest) -> Result<Manifest> {
        manifest.files = self.staged_files()?;
        self.check(&manifest.files)?;
        let digest = |name: &String| anyhow::Ok((name.clone(), Digest::of(&self.staged().join(name))?));
        manifest.digests = Some(manifest.files.par_iter().map(digest).collect::<Result<_>>()?);
        manifest.write(&self.staged())?;
        self.sync(&manifest)?;
        let _uninterrupted = at_work();
        self.move_in(&manifest.files).with_context(|| self.folder.display().to_string())?;
        Ok(manifest)
    }

    fn move_in(&self, names: &[String]) -> io::Result<()> {
        if !self.folder.exists() {
            fs::create_dir_all(self.folder.parent().unwrap_or(&self.folder))?;
            return fs::rename(self.staged(), self.folder.components().as_path());
        }
        unless_missing(fs::rename(self.folder.join(MANIFEST), self.work.join(LEAVING)))?;
        self.remove_listed(LEAVING)?;
        fs::rename(self.staged().join(MANIFEST), self.work.join(ARRIVING))?;
        for name in names {
            let target = self.folder.join(name);
            fs::create_dir_all(target.parent().unwrap_or(&self.folder))?;
            fs::rename(self.staged().join(name), target)?;
        }
        fs::rename(self.work.join(ARRIVING), self.folder.join(MANIFEST))
    }

    /// Undoes the move of a run that was killed in the middle of it.
    fn start_afresh(&self) -> io::Result<()> {
        self.remove_listed(LEAVING)?;
        self.remove_listed(ARRIVING)?;
        unless_missing(fs::remove_dir_all(self.staged()))?;
        fs::create_dir(self.staged())
    }

    /// Removes the files that a list in the work folder names, and then the list.
    fn remove_listed(&self, list: &str) -> io::Result<()> {
        let list = self.work.join(list);
        for name in listed(&list).into_iter().filter(|name| !self.is_input(name)) {
            unless_missing(fs::remove_file(self.folder.join(&name)))?;
            // A folder of the report goes with its last file; one that holds anything else stays.
            for inner in Path::new(&name).ancestors().skip(1).filter(|inner| *inner != Path::new("")) {
                let _ = fs::remove_dir(self.folder.join(inner));
            }
        }
        unless_missing(fs::remove_file(list))
    }

    fn is_input(&self, name: &str) -> bool {
        self.folder.join(name).canonicalize().is_ok_and(|path| self.inputs.contains(&path))
    }

    /// Refuses if writing `names` would cost a file that may not go. Committing asks this again.
    pub fn check(&self, names: &[String]) -> Result<()> {
        let earlier = written_in(&self.folder);
        if let Some(input) = names.iter().chain(&earlier).find(|name| self.is_input(name)) {
            bail!(
                "{}: this input would be overwritten; choose another folder with -o",
                self.folder.join(input).display()
            );
        }
        for name in [MANIFEST].into_iter().chain(names.iter().map(String::as_str)) {
            let path = self.folder.join(name);
            let Ok(found) = path.symlink_metadata() else { continue };
            let shown = path.display();
            let is_earlier = earlier.iter().any(|earlier| earlier == name);
            ensure!(!found.is_dir(), "{shown}: a folder is in the way");
            match self.replace {
                Replace::Anything => {}
                Replace::Earlier if is_earlier || (name == MANIFEST && !earlier.is_empty()) => {}
                _ if name == MANIFEST => {
                    bail!("{}: there is a result already; --force replaces it", self.folder.display())
                }
                _ => bail!("{shown}: the file exists already; --force replaces it"),
            }
        }
        Ok(())
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        let mut at_work = at_work();
        at_work.retain(|work| *work != self.work);
        // A move that failed midway is undone. What cannot be removed now is tried again by the next run.
        if self.remove_listed(LEAVING).and_then(|()| self.remove_listed(ARRIVING)).is_ok() {
            let _ = fs::remove_dir_all(&self.work);
        }
    }
}

/// Removes the work on `folder` that killed runs left, but for a move that a [`Destination`] has to undo.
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

/// The files that the `unmix.json` in `folder` says were written with it.
pub fn written_in(folder: &Path) -> Vec<String> {
    listed(&folder.join(MANIFEST))
}

/// Replaces a small file in one step, so that no reader and no crash sees half of it.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let create = |path: &Path| File::create_new(path);
        let mut file = tempfile::Builder::new().make_in(path::absolute(path)?.with_file_name(""), create)?;
        file.write_all(content)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| path.display().to_string())
}

/// The files that a manifest lists inside its own folder; none if it cannot be read.
fn listed(manifest: &Path) -> Vec<String> {
    let mut names = Manifest::read_file(manifest).map_or_else(|_| Vec::new(), |manifest| manifest.files);
    names.retain(|name| Path::new(name).components().all(|part| matches!(part, Component::Normal(_))));
    names
}

/// Where the work on `folder` may lie: in it, or in a folder above, as far as those exist. The
/// first is on its file system. Each name depends only on the way down, so the next run finds it again.
fn work_folders(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let folder = path::absolute(folder).unwrap_or_default();
    let within = |home: &Path| {
        let way: PathBuf = folder.components().skip(home.components().count()).collect();
        home.join(format!(".unmix-{:016x}", fingerprint(&way)))
    };
    folder.ancestors().filter(|home| home.exists()).map(within).collect::<Vec<_>>().into_iter()
}

/// The lock on a work folder, or `None` if another run holds it.
fn lock(work: &Path) -> io::Result<Option<File>> {
    let file = File::create(work.join(LOCK))?;
    // Some cluster file systems have no locks at all, which is no reason to stop.
    Ok((!matches!(file.try_lock(), Err(TryLockError::WouldBlock))).then_some(file))
}

fn at_work() -> MutexGuard<'static, Vec<PathBuf>> {
    AT_WORK.lock().unwrap_or_else(PoisonError::into_inner)
}

fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(path: PathBuf, files: &[&str]) {
        let manifest = serde_json::json!({
            "format_version": Manifest::FORMAT_VERSION, "program": "", "inputs": [], "rate": 1, "length": 1,
            "settings": crate::command::settings::Settings::default(), "microphones": [], "sources": 0, "counted": false,
            "window_ms": 0, "tracks": [], "warnings": [], "files": files,
        });
        fs::write(path, manifest.to_string()).unwrap();
    }

    #[test]
    fn a_move_that_was_killed_midway_is_undone_by_the_next_run() {
        let folder = tempfile::tempdir().unwrap();
        let work = work_folders(folder.path()).next().unwrap();
        fs::create_dir(&work).unwrap();
        list(work.join(LEAVING), &["source-3.wav"]);
        list(work.join(ARRIVING), &["source-1.wav", "source-2.wav"]);
        for name in ["source-1.wav", "source-3.wav", "notes.txt"] {
            fs::write(folder.path().join(name), "").unwrap();
        }
        drop(Destination::claim(folder.path(), &[], Replace::Nothing).unwrap());
        let left: Vec<_> = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(left, ["notes.txt"]);
    }

    #[test]
    fn a_folder_has_one_writer_at_a_time() {
        let home = tempfile::tempdir().unwrap();
        let claim = || Destination::claim(&home.path().join("a/b"), &[], Replace::Anything);
        let first = claim().unwrap();
        assert!(claim().is_err_and(|error| error.to_string().contains("another unmix")) && first.staged().is_dir());
        drop(first);
        assert!(claim().is_ok());
    }
}
