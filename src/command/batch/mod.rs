//! Separating every recording under some folders.
//!
//! A batch keeps no state of its own. A result appears whole or not at all, and its `unmix.json`
//! tells whether it is up to date, so a batch that was stopped goes on by being run again.

mod earlier;
mod find;
mod groups;
mod memory;
mod parts;
pub mod segments;
mod shard;
pub mod summary;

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

pub use find::{REFERENCES, find};
pub use groups::takes_of;
pub use parts::join_parts;
pub use shard::Shard;

use self::{earlier::Earlier, memory::Memory};
use crate::command::{
    annotation::Annotations,
    folders::Found,
    ids::Id,
    job::{Job, Known},
    results::{Manifest, Replace, aside_of, clear_up},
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

impl Outcome {
    pub fn manifest(&self) -> Option<&Manifest> {
        match self {
            Self::Done { manifest, .. } | Self::Unchanged(manifest) => Some(manifest),
            Self::Failed(_) => None,
        }
    }
}

/// What a recording needs.
enum Need {
    Nothing(Box<Manifest>),
    /// To be separated, with a note to the user on what becomes of its earlier result.
    Separating(Replace, Option<String>),
}

pub struct Batch<'a> {
    pub settings: &'a Settings,
    pub annotations: Option<&'a Annotations>,
    pub out: &'a Path,
    /// Whether results that are up to date are done again, and whatever is in their way replaced.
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
        // Not rayon's threads: one that blocked on the memory budget in a stolen job could deadlock.
        thread::scope(|scope| {
            for _ in 0..pool.current_num_threads().min(recordings.len()) {
                scope.spawn(work);
            }
        });
        outcomes.into_iter().filter_map(OnceLock::into_inner).collect()
    }

    /// One recording's result, which is made now unless it is up to date.
    pub fn result_of(&self, found: &Found) -> Result<Manifest> {
        let known = self.known(found)?;
        match self.need(found, &known)? {
            Need::Nothing(earlier) => Ok(*earlier),
            Need::Separating(replace, _) => self.claim(found, known, replace)?.run(&|_| ()),
        }
    }

    fn separate(
        &self,
        found: &Found,
        pool: &ThreadPool,
        memory: &Memory,
        progress: &(dyn Fn(f32) + Sync),
    ) -> Result<Outcome> {
        let known = self.known(found)?;
        let speakers = known.annotation.as_ref().map(|given| given.speakers.len());
        let (replace, note) = match self.need(found, &known)? {
            Need::Nothing(mut earlier) => {
                earlier.warnings.extend(found.note.clone());
                return Ok(Outcome::Unchanged(*earlier));
            }
            Need::Separating(replace, note) => (replace, note),
        };
        let started = Instant::now();
        let job = pool.install(|| self.claim(found, known, replace))?;
        let opening = started.elapsed();
        let _share = memory.reserve(&job.opened.recording, speakers.or(self.settings.sources));
        let started = Instant::now();
        let mut manifest = pool.install(|| job.run(progress))?;
        manifest.warnings.extend(found.note.clone().into_iter().chain(note));
        Ok(Outcome::Done { manifest, seconds: (opening + started.elapsed()).as_secs_f64() })
    }

    fn claim(&self, found: &Found, known: Known, replace: Replace) -> Result<Job<'_>> {
        let mut job = Job::claim(&found.files, known, self.settings, &self.out.join(&found.name), replace)?;
        job.title.clone_from(&found.title);
        Ok(job)
    }

    fn known(&self, found: &Found) -> Result<Known> {
        if let Some(problem) = &found.problem {
            bail!("{problem}");
        }
        Known::new(found.id.clone().unwrap_or_else(|| Id::of(&found.files)), self.annotations)
    }

    fn need(&self, found: &Found, known: &Known) -> Result<Need> {
        if self.force {
            return Ok(Need::Separating(Replace::Anything, None));
        }
        let folder = self.out.join(&found.name);
        clear_up(&folder, &found.files)?;
        let Some(earlier) = Earlier::in_folder(&folder, &found.files)? else {
            return Ok(Need::Separating(Replace::Nothing, None));
        };
        if let Some(manifest) = earlier.up_to_date(&found.files, known, self.settings) {
            Ok(Need::Nothing(Box::new(manifest)))
        } else if earlier.can_be_made_again() {
            Ok(Need::Separating(Replace::Earlier, None))
        } else {
            let aside = aside_of(&folder, earlier.manifest());
            let note = format!("the recording has changed; its earlier result is kept in {}", aside.display());
            Ok(Need::Separating(Replace::EarlierOnceAside, Some(note)))
        }
    }
}
