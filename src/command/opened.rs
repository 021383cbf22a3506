//! A recording as the user named it, and messages about it in the user's terms.

use std::path::{self, PathBuf};

use anyhow::Result;

use super::{
    folders,
    microphones::Microphones,
    results::{Input, Stamp, sample_digest},
    text::duration,
};
use crate::recording::{Recording, files::Files};

/// A recording that is open and aligned, with what is known of its files.
pub struct Opened {
    pub recording: Files,
    pub inputs: Vec<Input>,
    /// The number that the user knows each of the recording's channels by, from 1.
    pub microphones: Vec<usize>,
    /// What had to be recovered or assumed.
    pub warnings: Vec<String>,
}

impl Opened {
    pub fn new(files: &[PathBuf], picked: &Microphones) -> Result<Self> {
        let files = &folders::expand(files)?;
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
        let microphones = picked.numbers().map_or_else(|| (1..=recording.channels()).collect(), <[usize]>::to_vec);
        Ok(Self { recording, inputs, microphones, warnings })
    }

    /// The files as the user named them.
    pub fn names(&self) -> String {
        let names: Vec<_> = self.recording.placements().iter().map(|file| file.path.to_string_lossy()).collect();
        names.join(", ")
    }
}

/// A refusal, with the files' names and in the user's numbers for the microphones.
pub fn explain(error: crate::Error, names: &str, microphones: &[usize]) -> anyhow::Error {
    let error = match error {
        // It names its own file.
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
