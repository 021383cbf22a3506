//! One recording, from its files to its result: the tracks, `unmix.json` and the report.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{
    folders,
    opened::{Opened, describe, explain},
    report,
    results::{Destination, Manifest, Replace, Writers},
    settings::Settings,
};
use crate::recording::{Recording, Separator};

/// A recording that is open, with the sole right to its result's folder.
pub struct Job<'a> {
    pub opened: Opened,
    settings: &'a Settings,
    destination: Destination,
}

impl<'a> Job<'a> {
    /// Claims `folder` and opens `files` as one recording. Whatever can be refused at once is refused here.
    pub fn claim(files: &[PathBuf], settings: &'a Settings, folder: &Path, replace: Replace) -> Result<Self> {
        settings.options()?;
        let files = &folders::expand(files)?;
        let destination = Destination::claim(folder, files, replace)?;
        Ok(Self { opened: Opened::new(files, &settings.microphones)?, settings, destination })
    }

    /// Separates the recording, and puts the result in place.
    pub fn run(self, progress: &(dyn Fn(f32) + Sync)) -> Result<Manifest> {
        let manifest = stage(self.opened, self.settings, &self.destination, progress)?;
        self.destination.commit(manifest)
    }
}

/// Writes the tracks and the report where `destination` prepares them.
fn stage(
    mut opened: Opened,
    settings: &Settings,
    destination: &Destination,
    progress: &(dyn Fn(f32) + Sync),
) -> Result<Manifest> {
    let folder = destination.staged();
    let (rate, length) = (opened.recording.rate(), opened.recording.length());
    let time_reference = opened.recording.time_reference();
    let names = opened.names();
    let microphones = opened.microphones;
    let explain = |error| explain(error, &names, &microphones);

    let mut separator = Separator::new(&mut opened.recording, &settings.options()?, progress).map_err(explain)?;
    let mut writers = Writers::new(&folder, rate, settings.format, time_reference, separator.summary());
    for block in &mut separator {
        writers.write(&block.map_err(explain)?).map_err(|error| destination.explain(error))?;
    }
    let written = writers.finish(&microphones).map_err(|error| destination.explain(error))?;
    let summary = separator.summary().clone();
    drop(separator);

    let found = summary.warnings.iter().map(|warning| describe(warning, &microphones));
    let manifest = Manifest {
        settings: settings.clone(),
        inputs: opened.inputs,
        rate,
        length,
        sources: written.tracks.len(),
        counted: summary.counted,
        window_ms: summary.window_ms,
        warnings: opened.warnings.into_iter().chain(found).chain(written.warnings).collect(),
        tracks: written.tracks,
        residual: written.residual,
        microphones,
        ..Manifest::blank()
    };
    if settings.report {
        manifest.write(&folder)?;
        opened.recording.rewind()?;
        report::write(&folder, &mut opened.recording).context("the report could not be written")?;
    }
    Ok(manifest)
}
