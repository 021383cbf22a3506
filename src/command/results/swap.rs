//! Exchanging several files of a folder for new ones, so that a failure or a kill at any point can be undone.
//!
//! Nothing is deleted until all the new files are in place. The work folder tells how far the exchange has come:
//!
//! | it holds | meaning | what [`Swap::settle`] does |
//! | --- | --- | --- |
//! | `arriving.json` | new files may have left `result/` | removes them again, unless the last one has arrived |
//! | `leaving/` | the old files, while they may be needed | puts them back |
//! | `replaced/` | the old files, once they are not | deletes them, but for those that were edited |

use std::{
    collections::BTreeSet,
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use super::{
    MANIFEST,
    atomic::{sync_folder, write_atomically},
    digest::Digest,
    edited::keep_edited,
    identity::is_among,
    listing::{inner_folders, is_plain_file, names_under, obstacle, remove_emptied},
};

/// The contents of a work folder.
pub(super) const STAGED: &str = "result";
const ARRIVING: &str = "arriving.json";
const LEAVING: &str = "leaving";
const REPLACED: &str = "replaced";

/// The new files, in the order in which they arrive, with what each holds.
pub type Arrivals = [(String, Digest)];

pub(super) struct Swap<'a> {
    pub work: &'a Path,
    pub folder: &'a Path,
    /// Files that are never removed.
    pub inputs: &'a [PathBuf],
}

impl Swap<'_> {
    /// Moves `leaving` out of the folder, and then the staged files in. [`Swap::settle`] has to follow, whatever the outcome.
    pub fn run(&self, leaving: &[String], arriving: &Arrivals) -> Result<()> {
        for (from, to) in self.begin(leaving, arriving)? {
            let is_leaving = to.starts_with(self.work);
            let moved = move_file(&from, &to);
            // The file may not exist, or may have been moved already under another letter case.
            let (moved, place) = if is_leaving { (unless_missing(moved), from) } else { (moved, to) };
            moved.with_context(|| format!("{}: it cannot be written", place.display()))?;
        }
        sync_folders(self.folder, arriving);
        Ok(())
    }

    /// Records what is to arrive, and returns the renames that remain to be done.
    fn begin(&self, leaving: &[String], arriving: &Arrivals) -> Result<Vec<(PathBuf, PathBuf)>> {
        write_atomically(&self.work.join(ARRIVING), &serde_json::to_vec(arriving)?)?;
        let out = leaving.iter().map(|name| (self.folder.join(name), self.work.join(LEAVING).join(name)));
        let into = arriving.iter().map(|(name, _)| (self.work.join(STAGED).join(name), self.folder.join(name)));
        Ok(out.chain(into).collect())
    }

    /// Deletes the old files of an exchange that is complete, edited or not.
    pub fn discard_old(&self) -> io::Result<()> {
        unless_missing(fs::remove_dir_all(self.work.join(LEAVING)))
    }

    /// Undoes an exchange that stopped midway, or finishes one that is complete. It can itself be stopped and run
    /// again. Returns a warning for each file that was kept under another name.
    pub fn settle(&self) -> Result<Vec<String>> {
        let [list, leaving, replaced] = [ARRIVING, LEAVING, REPLACED].map(|name| self.work.join(name));
        // A left-over work folder is untrusted, so no link in it is followed.
        let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|found| found.is_dir());
        if list.is_file() {
            let arriving: Vec<(String, Digest)> = serde_json::from_slice(&fs::read(&list)?).unwrap_or_default();
            if arriving.last().is_some_and(|(name, _)| self.has_arrived(name)) {
                unless_missing(fs::rename(&leaving, &replaced))?;
            } else {
                self.remove_arrived(&arriving)?;
            }
            fs::remove_file(list)?;
        }
        if is_folder(&leaving) {
            self.put_back(&leaving)?;
            fs::rename(&leaving, &replaced)?;
        }
        if is_folder(&replaced) { keep_edited(&replaced, self.folder) } else { Ok(Vec::new()) }
    }

    fn has_arrived(&self, name: &str) -> bool {
        self.work.join(STAGED).join(name).symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound)
    }

    /// What somebody has edited since it arrived stays.
    fn remove_arrived(&self, arriving: &Arrivals) -> Result<()> {
        for (name, written) in
            arriving.iter().filter(|(name, _)| self.has_arrived(name) && is_plain_file(self.folder, name))
        {
            let path = self.folder.join(name);
            if Digest::of(&path)? == *written && !is_among(&path, self.inputs) {
                fs::remove_file(&path).with_context(|| path.display().to_string())?;
                remove_emptied(self.folder, name);
            }
        }
        Ok(())
    }

    /// Returns the old files to the places that are free, with `unmix.json` last.
    fn put_back(&self, leaving: &Path) -> Result<()> {
        let mut names = names_under(leaving)?;
        names.sort_by_key(|name| name == MANIFEST);
        for name in &names {
            let place = self.folder.join(name);
            if place.symlink_metadata().is_err() && obstacle(self.folder, name).is_none() {
                move_file(&leaving.join(name), &place).with_context(|| place.display().to_string())?;
            }
        }
        sync_folder(self.folder);
        Ok(())
    }
}

/// Makes the names of files that have arrived in `folder` last through a power cut.
pub(super) fn sync_folders(folder: &Path, arrived: &Arrivals) {
    let inner: BTreeSet<_> = arrived.iter().flat_map(|(name, _)| inner_folders(name)).collect();
    inner.into_iter().for_each(|inner| sync_folder(&folder.join(inner)));
    sync_folder(folder);
}

fn move_file(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    fs::rename(from, to)
}

fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::command::results::Manifest;

    /// Writes a result whose files hold `text`, and returns them with `unmix.json` last.
    fn write_result(folder: &Path, names: &[&str], text: &str) -> Vec<(String, Digest)> {
        let digest = |name: &str| (name.to_owned(), Digest::of(&folder.join(name)).unwrap());
        for name in names {
            fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
            fs::write(folder.join(name), text).unwrap();
        }
        let digests = Some(names.iter().map(|name| digest(name)).collect());
        let files = names.iter().map(|&name| name.into()).collect();
        Manifest { files, digests, ..Manifest::blank() }.write(folder).unwrap();
        names.iter().chain(&[MANIFEST]).map(|name| digest(name)).collect()
    }

    fn contents(folder: &Path) -> BTreeMap<String, String> {
        let read = |name: String| (name.clone(), fs::read_to_string(folder.join(name)).unwrap());
        names_under(folder).unwrap().into_iter().map(read).collect()
    }

    /// The folder before an exchange, and after it was killed past `steps` renames, changed by `meanwhile` and settled.
    fn killed_after(steps: usize, meanwhile: impl Fn(&Path)) -> [BTreeMap<String, String>; 2] {
        let [folder, work] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let swap = Swap { work: work.path(), folder: folder.path(), inputs: &[] };
        let old = write_result(swap.folder, &["a.wav", "removed/a.wav", "turns.txt"], "old");
        let new = write_result(&swap.work.join(STAGED), &["a.wav", "report/a.png", "turns.txt"], "new");
        fs::write(swap.folder.join("turns.txt"), "corrected").unwrap();
        let before = contents(swap.folder);
        let leaving: Vec<_> = old.into_iter().rev().map(|(name, _)| name).collect();
        for (from, to) in swap.begin(&leaving, &new).unwrap().into_iter().take(steps) {
            move_file(&from, &to).unwrap();
        }
        meanwhile(swap.folder);
        swap.settle().unwrap();
        assert!(swap.settle().unwrap().is_empty());
        [before, contents(swap.folder)]
    }

    #[test]
    fn an_exchange_that_is_killed_at_any_step_leaves_the_old_result_or_the_new_one() {
        for steps in 0..8 {
            let [before, after] = killed_after(steps, |_| ());
            assert_eq!(before, after, "after {steps} steps");
        }
        let [_, mut after] = killed_after(8, |_| ());
        assert!(after.remove(MANIFEST).unwrap().contains("report/a.png"));
        let wanted =
            [("a.wav", "new"), ("edited-1/turns.txt", "corrected"), ("report/a.png", "new"), ("turns.txt", "new")];
        assert_eq!(after, wanted.map(|(name, text)| (name.to_owned(), text.to_owned())).into());
    }

    #[test]
    fn what_was_edited_before_or_after_the_kill_is_kept() {
        let [_, after] = killed_after(7, |folder| fs::write(folder.join("turns.txt"), "again").unwrap());
        assert_eq!([&after["a.wav"], &after["turns.txt"], &after["edited-1/turns.txt"]], ["old", "again", "corrected"]);
    }

    #[cfg(unix)]
    #[test]
    fn a_left_over_work_folder_reaches_through_no_link() {
        let [folder, work, outside] = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let swap = Swap { work: work.path(), folder: folder.path(), inputs: &[] };
        std::os::unix::fs::symlink(outside.path(), swap.folder.join("link")).unwrap();
        std::os::unix::fs::symlink(outside.path(), swap.work.join(REPLACED)).unwrap();
        let mut arriving = write_result(outside.path(), &["take.wav"], "mine");
        let before = contents(outside.path());
        arriving[0].0 = "link/take.wav".into();
        write_result(&swap.work.join(STAGED), &["a.wav"], "new");
        swap.begin(&[], &arriving).unwrap();
        swap.settle().unwrap();

        fs::remove_file(swap.work.join(REPLACED)).unwrap();
        write_result(&swap.work.join(LEAVING), &["link/planted.wav"], "theirs");
        swap.settle().unwrap();
        assert_eq!(contents(outside.path()), before);
    }
}
