//! A recording as the user named it, and messages about it in the user's terms.

use std::{
    io,
    path::{self, PathBuf},
};

use anyhow::Result;
use ndarray::{Array2, s};

use super::{
    folders,
    microphones::{Microphones, NotOneRecording},
    results::{Input, Stamp, cleaned, sample_digest},
    takes::{self, Take, Takes},
    text::duration,
};
use crate::recording::{Recording, files::Files};

/// A recording that is open and aligned, with what is known of its files.
pub struct Opened {
    pub recording: Files,
    pub inputs: Vec<Input>,
    /// The number that the user knows each microphone by, from 1. They are the recording's first channels.
    pub microphones: Vec<usize>,
    /// What had to be recovered or assumed.
    pub warnings: Vec<String>,
    /// A second reader of the recording, for channels that were not picked but must be aligned with their files.
    pub unpicked: Option<Files>,
}

impl Opened {
    /// Of a folder whose files are not one recording, it opens the main take.
    pub fn new(paths: &[PathBuf], picked: &Microphones) -> Result<Self> {
        let files = folders::expand(paths)?;
        match (Self::of_files(&files, picked), paths) {
            (Err(error), [folder])
                if folder.is_dir() && picked.allows_sorting_into_takes() && error.is::<NotOneRecording>() =>
            {
                let take = Takes::among(&files).and_then(|mut takes| takes.find(|take| take.channels > 1));
                let Some(Take { files: own, .. }) = take.filter(|take| take.files != files) else { return Err(error) };
                let mut opened = Self::of_files(&own, picked)?;
                opened.warnings.push(format!(
                    "left out, as no part of this take: {}; name another take's files, or do each with unmix batch --group-mono",
                    takes::names(files.iter().filter(|file| !own.contains(file)))
                ));
                Ok(opened)
            }
            (opened, _) => opened,
        }
    }

    fn of_files(files: &[PathBuf], picked: &Microphones) -> Result<Self> {
        // Taken before reading, so that a file that changes meanwhile counts as changed.
        let stamps: Vec<_> = files.iter().map(|file| Stamp::of(file)).collect::<Result<_>>()?;
        let recording = picked.open(files)?;
        let (mut inputs, mut warnings) = (Vec::new(), Vec::new());
        for (file, stamp) in recording.placements().iter().zip(stamps) {
            warnings.extend(file.recovery.map(|recovery| format!("{}: {recovery}", file.path.display())));
            warnings.extend(file.is_assumed_in_step.then(|| {
                let reason = "it has their rate and length, and so is taken as in step with them";
                format!("{}: it shares no sound with the files before it; {reason}", file.path.display())
            }));
            warnings.extend(file.dropouts.iter().map(|lost| {
                let what =
                    format!("its recorder dropped {:.3} s at about {}", lost.end - lost.start, duration(lost.start));
                format!("{}: {what} in the tracks; silence there keeps the rest in step", file.path.display())
            }));
            inputs.push(Input {
                path: path::absolute(&file.path)?.to_string_lossy().into_owned(),
                stamp,
                fingerprint: Some(sample_digest(&file.path)?),
                rate: file.rate,
                channels: file.channels,
                length: file.length,
                start_seconds: file.start_seconds,
                drift_ppm: file.drift_ppm,
            });
        }
        let microphones = picked.numbers_in(&recording);
        Ok(Self { recording, inputs, microphones, warnings, unpicked: None })
    }

    /// The same, for a result that has every channel of its files. Where a file has to be moved in time, its
    /// channels that were not picked must move with it, so they follow the microphones in the recording.
    pub fn with_whole_files(files: &[PathBuf], picked: &Microphones) -> Result<Self> {
        let opened = Self::new(files, picked)?;
        if cleaned::plan(&opened.recording).iter().all(|file| file.is_unmoved || !file.rows.contains(&None)) {
            return Ok(opened);
        }
        let mut others = Vec::new();
        for (microphone, number) in opened.recording.microphones().iter().zip(&opened.microphones) {
            let first = number - microphone.channel;
            let of_its_file = first..first + opened.recording.placements()[microphone.file].channels;
            others.extend(of_its_file.filter(|other| !opened.microphones.contains(other)));
        }
        others.sort_unstable();
        others.dedup();
        let (whole, files) = (picked.followed_by(&others), &folders::expand(files)?);
        Ok(Self { microphones: opened.microphones, unpicked: Some(whole.open(files)?), ..Self::new(files, &whole)? })
    }

    /// The microphones alone.
    pub fn picked(&mut self) -> impl Recording + use<'_> {
        FirstChannels { count: self.microphones.len(), recording: &mut self.recording }
    }

    /// The files as the user named them.
    pub fn names(&self) -> String {
        let names: Vec<_> = self.recording.placements().iter().map(|file| file.path.to_string_lossy()).collect();
        names.join(", ")
    }
}

struct FirstChannels<'a> {
    recording: &'a mut Files,
    count: usize,
}

impl Recording for FirstChannels<'_> {
    fn rate(&self) -> u32 {
        self.recording.rate()
    }

    fn channels(&self) -> usize {
        self.count
    }

    fn length(&self) -> usize {
        self.recording.length()
    }

    fn rewind(&mut self) -> io::Result<()> {
        self.recording.rewind()
    }

    fn read(&mut self, length: usize) -> io::Result<Array2<f32>> {
        let all = self.recording.read(length)?;
        Ok(if all.nrows() == self.count { all } else { all.slice(s![..self.count, ..]).to_owned() })
    }
}

/// A refusal, with the files' names and in the user's numbers for the microphones.
pub fn explain(error: crate::Error, names: &str, microphones: &[usize]) -> anyhow::Error {
    let error = match error {
        // This error's message has the file's name already.
        crate::Error::Read(_) => return error.into(),
        crate::Error::SilentReference(index) => crate::Error::SilentReference(microphones[index] - 1),
        other => other,
    };
    anyhow::Error::new(error).context(names.to_owned())
}

/// A warning in the user's numbers for the microphones.
pub fn describe(warning: &crate::Warning, microphones: &[usize]) -> String {
    warning.renumbered(|index| microphones[index] - 1).to_string()
}

/// The same for cleaned files, in which a channel that took no part is there all the same.
pub fn describe_cleaned(warning: &crate::Warning, microphones: &[usize]) -> String {
    warning.renumbered(|index| microphones[index] - 1).worded("came back as it was")
}
