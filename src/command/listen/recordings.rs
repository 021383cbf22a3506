//! The recordings of a test. Each file is one, unless a condition's `unmix.json` says that several were taken together.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use tempfile::TempDir;

use super::Tool;
use crate::{
    audio::{Format, Writer},
    command::{
        evaluation::Sound,
        folders::{Found, results_under},
        microphones::Microphones,
        results::{Input, Manifest, is_aside, sample_digest},
    },
    recording::Recording,
};

/// Samples copied at a time.
const BLOCK: usize = 1 << 16;

pub struct Subject {
    pub found: Found,
    /// How its files become microphones.
    pub microphones: Microphones,
    /// The folders, among the conditions', that hold a result of these files together.
    pub results: Vec<PathBuf>,
}

/// `found`, in which the inputs of each result of several files are one recording, under the name of the first.
pub fn gather(found: Vec<Found>, tools: &[Tool]) -> Result<Vec<Subject>> {
    let alone = |found| Subject { found, microphones: Microphones::default(), results: Vec::new() };
    let mut subjects: Vec<_> = found.into_iter().map(alone).collect();
    let mut digests = HashMap::new();
    for folder in tools.iter().map(|tool| results_under(&tool.folder)).collect::<Result<Vec<_>>>()?.concat() {
        let Ok(manifest) = Manifest::read(&folder) else { continue };
        if manifest.inputs.len() < 2 || is_aside(&folder) {
            continue;
        }
        // By name and content, so that the recordings may have been moved.
        let mut file_of = |input: &Input| {
            let files = subjects.iter().flat_map(|subject| &subject.found.files);
            let mut named = files.filter(|file| file.file_name() == Path::new(&input.path).file_name());
            let holds_it = |file: &&PathBuf| {
                *digests.entry(file.to_path_buf()).or_insert_with(|| sample_digest(file).ok()) == input.fingerprint
            };
            named.find(holds_it).cloned()
        };
        let Some(files) = manifest.inputs.iter().map(&mut file_of).collect::<Option<Vec<_>>>() else { continue };
        if let Some(subject) = subjects.iter_mut().find(|subject| subject.found.files == files) {
            subject.results.push(folder);
        } else if let Some(first) = subjects.iter_mut().find(|subject| subject.found.files == files[..1]) {
            first.found.files.clone_from(&files);
            (first.microphones, first.results) = (manifest.settings.microphones, vec![folder]);
            subjects.retain(|subject| !matches!(&subject.found.files[..], [only] if files.contains(only)));
        }
    }
    Ok(subjects)
}

impl Subject {
    /// The recording as one file. Several are lined up into a new folder under `scratch`, which comes with it.
    pub fn mixture(&self, scratch: &Path) -> Result<(Sound, Option<TempDir>)> {
        match &self.found.files[..] {
            [] => bail!("{}", self.found.problem.clone().unwrap_or_default()),
            [only] => Ok((Sound::new(only.clone()), None)),
            files => {
                let mut recording = self.microphones.open(files)?;
                let folder = tempfile::tempdir_in(scratch)?;
                let path = folder.path().join("recording.wav");
                let mut writer = Writer::create(&path, recording.channels(), recording.rate(), Format::F32, None)?;
                for _ in 0..recording.length().div_ceil(BLOCK) {
                    writer.write(recording.read(BLOCK)?.view())?;
                }
                writer.finish()?;
                Ok((Sound::at(path, self.microphones.numbers_in(&recording)), Some(folder)))
            }
        }
    }
}
