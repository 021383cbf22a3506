//! Putting a result into its folder whole or not at all, and harming nothing else there.
//!
//! A result is prepared in a hidden work folder. If its own folder is new, one rename puts it in
//! place. Otherwise the files are moved one by one: the earlier `unmix.json` leaves first and the
//! new one arrives last, so a folder with an `unmix.json` always holds all that it lists. While they
//! move, both lists lie in the work folder, which lets the next run clear up after a kill.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    panic::resume_unwind,
    path::{Path, PathBuf},
    sync::mpsc::{self, RecvTimeoutError},
    thread::{self, ScopedJoinHandle},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use walkdir::WalkDir;

use super::{
    MANIFEST, Manifest,
    aside::set_aside,
    digest::Digest,
    listing::{Listing, inner_folders},
    work::{ARRIVING, ASIDE, LEAVING, STAGED, at_work, clear_up, lock, work_folders},
};

/// The threads that wait for the disk.
const SYNCS_AT_ONCE: usize = 8;
/// The pause between syncs while a result is being written.
const SYNC_INTERVAL: Duration = Duration::from_millis(250);

/// Which of the files that are in a result's way may go. An input never may.
#[derive(Clone, Copy, PartialEq)]
pub enum Replace {
    Nothing,
    /// Those that an earlier run wrote, unless they were edited since.
    Earlier,
    /// The same, once the earlier result has been copied aside.
    EarlierOnceAside,
    /// Those too that were edited, or only have the name of a new file.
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
        destination.check(&[])?;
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
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        match error.downcast::<crate::audio::Error>() {
            Ok(error) => match error.path.strip_prefix(self.staged()) {
                Ok(name) => anyhow::Error::new(error.cause).context(self.folder.join(name).display().to_string()),
                Err(_) => error.into(),
            },
            Err(other) => other,
        }
    }

    /// Waits until some staged files are on the disk, so that a power cut cannot leave them listed but hollow.
    fn sync(&self, names: &[impl AsRef<Path>]) -> Result<()> {
        names.iter().try_for_each(|name| {
            let synced = File::options().write(true).open(self.staged().join(name)).and_then(|file| file.sync_data());
            synced.with_context(|| self.folder.join(name).display().to_string())
        })
    }

    /// Hashes the staged files, and writes their list, while they go to the disk. Files that wait for it together share one wait.
    fn seal(&self, manifest: &mut Manifest) -> Result<()> {
        let names = &manifest.files.clone();
        thread::scope(|scope| {
            let groups = names.chunks(names.len().div_ceil(SYNCS_AT_ONCE).max(1));
            let syncs: Vec<_> =
                groups.map(|names| thread::Builder::new().spawn_scoped(scope, || self.sync(names))).collect();
            let digest = |name: &String| anyhow::Ok((name.clone(), Digest::of(&self.staged().join(name))?));
            manifest.digests = Some(names.par_iter().map(digest).collect::<Result<_>>()?);
            manifest.write(&self.staged())?;
            self.sync(&[MANIFEST])?;
            syncs.into_iter().try_for_each(|sync| joined(sync?))
        })
    }

    /// Does `work`, and meanwhile sends what it stages on to the disk, so that little is left to wait for at the end.
    pub fn syncing<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        thread::scope(|scope| {
            let (working, ended) = mpsc::channel::<()>();
            let syncs = thread::Builder::new().spawn_scoped(scope, move || {
                while ended.recv_timeout(SYNC_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    self.sync(&self.staged_files()?)?;
                }
                Ok(())
            })?;
            let done = work();
            drop(working);
            // The system tells of a failed write only once.
            done.and_then(|done| joined(syncs).map(|()| done))
        })
    }

    /// Lists what was staged in `manifest`, and puts both in place of any earlier result.
    pub fn commit(self, mut manifest: Manifest) -> Result<Manifest> {
        manifest.files = self.staged_files()?;
        self.check(&manifest.files)?;
        self.seal(&mut manifest)?;
        if self.replace == Replace::EarlierOnceAside {
            let kept = set_aside(&self.folder, &self.work.join(ASIDE));
            kept.with_context(|| format!("{}: the earlier result could not be kept", self.folder.display()))?;
        }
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
        // What was edited among them has been agreed to.
        self.remove_listed(LEAVING, |_, _| false)?;
        fs::rename(self.staged().join(MANIFEST), self.work.join(ARRIVING))?;
        for name in names {
            let target = self.folder.join(name);
            fs::create_dir_all(target.parent().unwrap_or(&self.folder))?;
            fs::rename(self.staged().join(name), target)?;
        }
        fs::rename(self.work.join(ARRIVING), self.folder.join(MANIFEST))
    }

    /// Clears up after a run that was killed.
    fn start_afresh(&self) -> io::Result<()> {
        self.undo_move()?;
        unless_missing(fs::remove_dir_all(self.work.join(ASIDE)))?;
        unless_missing(fs::remove_dir_all(self.staged()))?;
        fs::create_dir(self.staged())
    }

    /// Removes both halves of a move that stopped midway, but for what somebody has edited since.
    fn undo_move(&self) -> io::Result<()> {
        [LEAVING, ARRIVING].iter().try_for_each(|list| self.remove_listed(list, Listing::is_edited))
    }

    /// Removes the files that a list in the work folder names, unless they are to stay, and then the list.
    fn remove_listed(&self, list: &str, stays: fn(&Listing, &str) -> bool) -> io::Result<()> {
        let list = self.work.join(list);
        if let Ok(listing) = Listing::read(list.clone(), &self.folder) {
            for name in listing.files().filter(|name| !self.is_input(name) && !stays(&listing, name)) {
                unless_missing(fs::remove_file(self.folder.join(name)))?;
                // A folder of the report goes with its last file; one that holds anything else stays.
                for inner in inner_folders(name) {
                    let _ = fs::remove_dir(self.folder.join(inner));
                }
            }
        }
        unless_missing(fs::remove_file(list))
    }

    fn is_input(&self, name: &str) -> bool {
        self.folder.join(name).canonicalize().is_ok_and(|path| self.inputs.contains(&path))
    }

    /// Refuses if writing `names` would cost a file that may not go. Committing asks this again.
    pub fn check(&self, names: &[String]) -> Result<()> {
        let listing = Listing::of(&self.folder);
        let earlier: Vec<_> = listing.iter().flat_map(Listing::files).cloned().collect();
        let replaces_earlier = matches!(self.replace, Replace::Earlier | Replace::EarlierOnceAside);
        if let Some(input) = names.iter().chain(&earlier).find(|name| self.is_input(name)) {
            bail!(
                "{}: this input would be overwritten; choose another folder with -o",
                self.folder.join(input).display()
            );
        }
        if let Some(listing) = listing.as_ref().filter(|_| replaces_earlier)
            && let Some(name) = earlier.par_iter().find_first(|name| listing.is_edited(name))
        {
            let path = self.folder.join(name);
            bail!("{}: it has been changed since it was written; move it away, or --force replaces it", path.display());
        }
        for inner in names.iter().flat_map(|name| inner_folders(name)).map(|inner| self.folder.join(inner)) {
            let is_free = inner.symlink_metadata().map_or(true, |found| found.is_dir());
            ensure!(is_free, "{}: a link or a file is in the way of a folder", inner.display());
        }
        for name in [MANIFEST].into_iter().chain(names.iter().map(String::as_str)) {
            let path = self.folder.join(name);
            let Ok(found) = path.symlink_metadata() else { continue };
            let shown = path.display();
            let is_earlier = earlier.iter().any(|earlier| earlier == name);
            ensure!(!found.is_dir(), "{shown}: a folder is in the way");
            match self.replace {
                Replace::Anything => {}
                _ if replaces_earlier && (is_earlier || (name == MANIFEST && listing.is_some())) => {}
                _ if name == MANIFEST => {
                    bail!("{}: there is a result already; --force replaces it", self.folder.display())
                }
                _ => bail!("{shown}: the file exists already; --force replaces it"),
            }
        }
        Ok(())
    }
}

fn joined(thread: ScopedJoinHandle<Result<()>>) -> Result<()> {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}

impl Drop for Destination {
    fn drop(&mut self) {
        let mut at_work = at_work();
        at_work.retain(|work| *work != self.work);
        // A move that failed midway is undone. What cannot be removed now is tried again by the next run.
        if self.undo_move().is_ok() {
            let _ = fs::remove_dir_all(&self.work);
        }
    }
}

fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// Writes `files` into `folder`, and a manifest that lists them at `path`.
    fn list(path: PathBuf, folder: &Path, files: &[&str]) {
        let write = |name: &&str| {
            fs::write(folder.join(name), name).unwrap();
            (name.to_string(), Digest::of(&folder.join(name)).unwrap())
        };
        let digests = Some(files.iter().map(write).collect());
        let manifest =
            Manifest { files: files.iter().map(|&name| name.into()).collect(), digests, ..Manifest::blank() };
        fs::write(path, serde_json::to_string(&manifest).unwrap()).unwrap();
    }

    fn names(folder: &Path) -> BTreeSet<String> {
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    #[test]
    fn a_move_that_was_killed_midway_is_undone_by_the_next_run_but_for_what_was_edited() {
        let folder = tempfile::tempdir().unwrap();
        let work = work_folders(folder.path()).next().unwrap();
        fs::create_dir(&work).unwrap();
        list(work.join(LEAVING), folder.path(), &["source-3.wav", "turns.txt"]);
        list(work.join(ARRIVING), folder.path(), &["source-1.wav", "source-2.wav"]);
        fs::remove_file(folder.path().join("source-2.wav")).unwrap();
        for name in ["turns.txt", "notes.txt"] {
            fs::write(folder.path().join(name), "mine").unwrap();
        }
        drop(Destination::claim(folder.path(), &[], Replace::Nothing).unwrap());
        assert_eq!(names(folder.path()), ["notes.txt".into(), "turns.txt".into()].into());
    }

    #[cfg(unix)]
    #[test]
    fn a_left_over_list_reaches_through_no_link_and_a_folder_in_it_stops_nothing() {
        let [folder, outside] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let work = work_folders(folder.path()).next().unwrap();
        fs::create_dir(&work).unwrap();
        std::os::unix::fs::symlink(outside.path(), folder.path().join("link")).unwrap();
        list(work.join(LEAVING), folder.path(), &["link/take.wav", "inner"]);
        fs::remove_file(folder.path().join("inner")).unwrap();
        fs::create_dir(folder.path().join("inner")).unwrap();
        drop(Destination::claim(folder.path(), &[], Replace::Nothing).unwrap());
        assert_eq!(names(folder.path()), ["inner".into(), "link".into()].into());
        assert_eq!(names(outside.path()), ["take.wav".into()].into());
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
