//! Separating every recording under some folders.
//!
//! A batch keeps no state of its own. A result appears whole or not at all, and its `unmix.json`
//! tells whether it is up to date, so a batch that was stopped goes on by being run again.

mod find;
mod memory;
mod shard;

use std::{
    path::Path,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::Instant,
};

use anyhow::{Result, bail};
use rayon::ThreadPool;

pub use find::{Found, REFERENCES, find};
pub use shard::Shard;

use self::memory::Memory;
use crate::command::{
    job::Job,
    results::{Manifest, Replace, Stamp, clear_up},
    settings::Settings,
};

/// What became of a recording.
pub enum Outcome {
    Done {
        manifest: Manifest,
        seconds: f64,
    },
    /// An earlier run's result is up to date.
    Unchanged(Manifest),
    Failed(anyhow::Error),
}

pub struct Batch<'a> {
    pub settings: &'a Settings,
    pub out: &'a Path,
    /// Whether results that are up to date are done again, and other files in their way replaced.
    pub force: bool,
}

impl Batch<'_> {
    /// Separates the recordings, as many at once as `pool` has threads and as memory allows. Both
    /// callbacks get a recording's index; `progress` also gets the share of it that is done.
    pub fn run(
        &self,
        recordings: &[Found],
        pool: &ThreadPool,
        progress: &(dyn Fn(usize, f32) + Sync),
        finished: &(dyn Fn(usize, &Outcome) + Sync),
    ) -> Vec<Outcome> {
        let outcomes: Vec<_> = recordings.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        let memory = Memory::default();
        let work = || {
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(found) = recordings.get(index) else { break };
                let outcome = self.separate(found, pool, &memory, &|share| progress(index, share));
                finished(index, outcomes[index].get_or_init(|| outcome.unwrap_or_else(Outcome::Failed)));
            }
        };
        // Threads of their own, as one of rayon's must not wait for memory in the middle of another's work.
        thread::scope(|scope| {
            for _ in 0..pool.current_num_threads().min(recordings.len()) {
                scope.spawn(work);
            }
        });
        outcomes.into_iter().filter_map(OnceLock::into_inner).collect()
    }

    /// One recording's result, which is made now unless it is up to date.
    pub fn result_of(&self, found: &Found) -> Result<Manifest> {
        match self.up_to_date(found) {
            Some(earlier) => Ok(earlier),
            None => self.claim(found)?.run(&|_| ()),
        }
    }

    fn separate(
        &self,
        found: &Found,
        pool: &ThreadPool,
        memory: &Memory,
        progress: &(dyn Fn(f32) + Sync),
    ) -> Result<Outcome> {
        if let Some(earlier) = self.up_to_date(found) {
            return Ok(Outcome::Unchanged(earlier));
        }
        let started = Instant::now();
        let job = pool.install(|| self.claim(found))?;
        let opening = started.elapsed();
        let _share = memory.reserve(&job.opened.recording, self.settings.sources);
        let started = Instant::now();
        let manifest = pool.install(|| job.run(progress))?;
        Ok(Outcome::Done { manifest, seconds: (opening + started.elapsed()).as_secs_f64() })
    }

    fn claim(&self, found: &Found) -> Result<Job<'_>> {
        if let Some(problem) = &found.problem {
            bail!("{problem}");
        }
        let replace = if self.force { Replace::Anything } else { Replace::Earlier };
        Job::claim(&found.files, self.settings, &self.out.join(&found.name), replace)
    }

    /// An earlier run's result, if it can stay.
    fn up_to_date(&self, found: &Found) -> Option<Manifest> {
        let folder = self.out.join(&found.name);
        let earlier = Manifest::read(&folder).ok()?;
        if self.force || found.problem.is_some() || !self.is_up_to_date(&earlier, found, &folder) {
            return None;
        }
        clear_up(&folder);
        Some(earlier)
    }

    /// Only the inputs' names count and not their folders, so that a collection can be moved.
    fn is_up_to_date(&self, earlier: &Manifest, found: &Found, folder: &Path) -> bool {
        let same_inputs = earlier.inputs.len() == found.files.len()
            && earlier.inputs.iter().zip(&found.files).all(|(input, file)| {
                Path::new(&input.path).ends_with(&*file.file_name().unwrap_or_default().to_string_lossy())
                    && Stamp::of(file).is_ok_and(|stamp| stamp == input.stamp)
            });
        same_inputs
            && earlier.settings == *self.settings
            && earlier.program == Manifest::PROGRAM
            && earlier.files.iter().all(|name| folder.join(name).is_file())
    }
}
