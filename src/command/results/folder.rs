//! Putting a result into its folder whole or not at all, and harming nothing else there.
//!
//! A result is prepared in a hidden work folder. If its own folder is new, one rename puts it in
//! place. Otherwise the files are exchanged one by one: the earlier `unmix.json` leaves first and the
//! new one arrives last, so a folder with an `unmix.json` always holds all that it lists.

use std::{
    panic::resume_unwind,
    path::{Path, PathBuf},
    sync::mpsc::{self, RecvTimeoutError},
    thread::{self, ScopedJoinHandle},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::{
    MANIFEST, Manifest,
    aside::set_aside,
    atomic::sync_file,
    digest::Digest,
    identity::is_among,
    listing::{Listing, names_under, obstacle, written_in},
    work::{Unlisted, Work},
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
    /// Those too that were edited, or only have the name of a new file. These are kept under other names.
    Anything,
}

/// The sole right to write a result into a folder. Dropping it removes what was not committed.
pub struct Destination {
    folder: PathBuf,
    work: Work,
    inputs: Vec<PathBuf>,
    replace: Replace,
}

impl Destination {
    /// Fails at once if the result could not be put in place later.
    pub fn claim(folder: &Path, inputs: &[PathBuf], replace: Replace) -> Result<Self> {
        let shown = folder.display();
        ensure!(folder.is_dir() || !folder.exists(), "{shown}: this is a file, and the tracks need a folder");
        let work = Work::claim(folder, folder, inputs)?;
        let destination = Self { folder: folder.to_owned(), work, inputs: inputs.to_vec(), replace };
        destination.check(&[])?;
        Ok(destination)
    }

    /// Where the result is to be written.
    pub fn staged(&self) -> PathBuf {
        self.work.staged()
    }

    /// All that was written there, but for `unmix.json`.
    fn staged_files(&self) -> Result<Vec<String>> {
        let mut names = names_under(&self.staged())?;
        names.retain(|name| name != MANIFEST);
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

    /// Waits until some staged files are on the disk, so that a power cut cannot leave them listed but empty.
    fn sync(&self, names: &[impl AsRef<Path>]) -> Result<()> {
        names.iter().try_for_each(|name| {
            sync_file(&self.staged().join(name)).with_context(|| self.folder.join(name).display().to_string())
        })
    }

    /// Hashes the staged files and writes their list while they are synced. Concurrent syncs share one flush of the disk.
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
            // fsync reports a failed write only once, so this error must not be dropped.
            done.and_then(|done| joined(syncs).map(|()| done))
        })
    }

    /// Lists what was staged in `manifest`, and puts both in place of any earlier result. The manifest that is
    /// returned also warns of the files that were kept under other names.
    pub fn commit(self, mut manifest: Manifest) -> Result<Manifest> {
        let shown = self.folder.display();
        manifest.files = self.staged_files()?;
        self.seal(&mut manifest)?;
        let mut arriving: Vec<_> = manifest.digests.clone().into_iter().flatten().collect();
        arriving.push((MANIFEST.to_owned(), Digest::of(&self.staged().join(MANIFEST))?));
        // Read before the check, so that a result which appears after the check is not replaced.
        let is_new = !self.folder.exists();
        self.check(&manifest.files)?;
        if is_new {
            self.work.create_folder(&arriving).with_context(|| shown.to_string())?;
            return Ok(manifest);
        }
        if self.replace == Replace::EarlierOnceAside {
            let kept = set_aside(&self.folder, &self.work.scratch());
            kept.with_context(|| format!("{shown}: the earlier result could not be kept"))?;
        }
        let leaving = [vec![MANIFEST.to_owned()], written_in(&self.folder), manifest.files.clone()].concat();
        manifest.warnings.extend(self.work.exchange(&leaving, &arriving, Unlisted::Keep)?);
        Ok(manifest)
    }

    /// Refuses if writing `names` would cost a file that may not go. Committing asks this again.
    pub fn check(&self, names: &[String]) -> Result<()> {
        let listing = Listing::of(&self.folder);
        let earlier: Vec<_> = listing.iter().flat_map(Listing::files).cloned().collect();
        let replaces_earlier = matches!(self.replace, Replace::Earlier | Replace::EarlierOnceAside);
        if let Some(input) = names.iter().chain(&earlier).find(|name| is_among(&self.folder.join(name), &self.inputs)) {
            bail!(
                "{}: this input would be overwritten; choose another folder with -o",
                self.folder.join(input).display()
            );
        }
        if let Some(listing) = listing.as_ref().filter(|_| replaces_earlier)
            && let Some(name) = earlier.par_iter().find_first(|name| listing.is_edited(name))
        {
            let path = self.folder.join(name);
            bail!(
                "{}: it has been changed since it was written; move it away, or --force keeps it under another name",
                path.display()
            );
        }
        if let Some(inner) = names.iter().find_map(|name| obstacle(&self.folder, name)) {
            bail!("{}: a link or a file is in the way of a folder", inner.display());
        }
        for name in [MANIFEST].into_iter().chain(names.iter().map(String::as_str)) {
            let path = self.folder.join(name);
            let Ok(found) = path.symlink_metadata() else { continue };
            let shown = path.display();
            let is_earlier = earlier.iter().any(|earlier| Path::new(earlier) == Path::new(name));
            ensure!(!found.is_dir(), "{shown}: a folder is in the way");
            match self.replace {
                Replace::Anything => {}
                _ if replaces_earlier && (is_earlier || (name == MANIFEST && listing.is_some())) => {}
                _ if name == MANIFEST => {
                    bail!("{}: there is a result already; --force replaces it", self.folder.display())
                }
                _ => bail!("{shown}: the file exists already; --force keeps it under another name"),
            }
        }
        Ok(())
    }
}

fn joined(thread: ScopedJoinHandle<Result<()>>) -> Result<()> {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}
