//! One recording, from its files to its result: the tracks or cleaned files, the turns, `unmix.json` and the report.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use super::{
    annotation::{Annotation, Annotations},
    folders,
    ids::Id,
    opened::{Opened, describe, describe_cleaned, explain},
    removal::{Removal, holds},
    report,
    results::{Destination, Manifest, Replace, Sink, Writers, cleaned, clips, segments::SEGMENTS, tracks, turns},
    settings::{Settings, Task},
    speakers::Speakers,
};
use crate::{
    DebleedOptions, Layout, Summary,
    recording::{Recording, Separator},
};

/// What is known of a recording apart from its sound.
pub struct Known {
    pub id: Id,
    pub annotation: Option<Annotation>,
}

impl Known {
    pub fn new(id: Id, annotations: Option<&Annotations>) -> Result<Self> {
        Ok(Self { annotation: annotations.map(|all| all.of(&id)).transpose()?, id })
    }
}

/// A recording that is open, with the sole right to its result's folder.
pub struct Job<'a> {
    pub opened: Opened,
    /// The folder that the recording is known by, if it is.
    pub title: Option<OsString>,
    known: Known,
    settings: &'a Settings,
    destination: Destination,
}

impl<'a> Job<'a> {
    /// Claims `folder` and opens `paths` as one recording. Whatever can be refused at once is refused here.
    pub fn claim(
        paths: &[PathBuf],
        known: Known,
        settings: &'a Settings,
        folder: &Path,
        replace: Replace,
    ) -> Result<Self> {
        let task = settings.task(known.annotation.as_ref())?;
        let files = &folders::expand(paths)?;
        let destination = Destination::claim(folder, files, replace)?;
        destination.check(&certain_names(&task, settings, files))?;
        let opened = match task {
            Task::Separate(_) => Opened::new(paths, &settings.microphones)?,
            Task::Debleed(..) => Opened::with_whole_files(paths, &settings.microphones)?,
        };
        ensure!(
            !settings.microphones.join || files.len() == 1 || opened.recording.channels() > 1,
            "{}: --join put these {} files one after the other, which leaves one microphone; give only the files of one \
             take, without --join",
            opened.names(),
            files.len()
        );
        if let Some(given) = &known.annotation {
            given.check(opened.recording.length() as f64 / f64::from(opened.recording.rate()), settings.sources)?;
        }
        let title = matches!(paths, [folder] if folder.is_dir()).then(|| folders::name_of(&paths[0]));
        Ok(Self { opened, title, known, settings, destination })
    }

    /// Separates or cleans the recording, and puts the result in place.
    pub fn run(self, progress: &(dyn Fn(f32) + Sync)) -> Result<Manifest> {
        let manifest = stage(self.opened, self.title, &self.known, self.settings, &self.destination, progress)?;
        self.destination.commit(manifest)
    }
}

/// The result's file names that are known before separating.
fn certain_names(task: &Task, settings: &Settings, inputs: &[PathBuf]) -> Vec<String> {
    let asked = &settings.transcription;
    let mut names = match task {
        // Which track gets which name is not known yet.
        _ if asked.turns.is_some() || !asked.names.is_empty() => Vec::new(),
        Task::Separate(_) => tracks::names(&[None]),
        Task::Debleed(options, _) => {
            let cleaned = cleaned::names(inputs);
            let removed = cleaned.iter().filter(|_| options.removed).map(|name| cleaned::removed_name(name));
            cleaned.iter().cloned().chain(removed).collect()
        }
    };
    names.extend([turns::RTTM, turns::LABELS].map(String::from));
    names.extend(asked.clips.then(|| SEGMENTS.to_owned()));
    names
}

/// Writes the result's files where `destination` prepares them.
fn stage(
    mut opened: Opened,
    title: Option<OsString>,
    Known { id, annotation }: &Known,
    settings: &Settings,
    destination: &Destination,
    progress: &(dyn Fn(f32) + Sync),
) -> Result<Manifest> {
    let folder = destination.staged();
    let (rate, length) = (opened.recording.rate(), opened.recording.length());
    let time_reference = opened.recording.time_reference();
    let names = opened.names();
    let microphones = opened.microphones.clone();
    let explain = |error| explain(error, &names, &microphones);
    let unwritten = |error| destination.explain(error);
    let plan = cleaned::plan(&opened.recording);
    let unpicked = opened.unpicked.take();

    let mut recording = opened.picked();
    let speakers_in = |summary: &Summary| Speakers::new(summary, annotation.as_ref(), &settings.transcription.names);
    let (mut separator, mut sink): (_, Box<dyn Sink>) = match settings.task(annotation.as_ref())? {
        Task::Separate(options) => {
            let separator = Separator::new(&mut recording, &options, progress).map_err(explain)?;
            let format = settings.format.unwrap_or_default();
            let named = speakers_in(separator.summary()).names_of_tracks();
            let writers = Writers::new(&folder, rate, format, time_reference, separator.summary(), &named);
            (separator, Box::new(writers))
        }
        Task::Debleed(options, strengths) => {
            // What was removed is measured, whether it is written or not.
            let measured = DebleedOptions { removed: true, ..options.clone() };
            let separator = Separator::debleeding_with_strengths(&mut recording, &measured, &strengths, progress)
                .map_err(explain)?;
            let storage = cleaned::Storage { folder: &folder, format: settings.format, with_removed: options.removed };
            let named = speakers_in(separator.summary()).names_of_tracks();
            let files = cleaned::CleanedFiles::new(storage, plan, unpicked, separator.summary(), &named);
            (separator, Box::new(files.map_err(unwritten)?))
        }
    };
    let mut removal = settings.debleed.as_ref().map(|_| Removal::new(microphones.len(), rate));
    destination.syncing(|| {
        let mut next = separator.next();
        while let Some(block) = next {
            let (block, sink, removal) = (block.map_err(explain)?, &mut sink, &mut removal);
            // The next block is made while this one is written, and then let go.
            let write = move || {
                removal.iter_mut().for_each(|removal| removal.add(block.tracks.view()));
                sink.write(&block)
            };
            let written;
            (next, written) = rayon::join(|| separator.next(), write);
            written.map_err(unwritten)?;
        }
        Ok(())
    })?;
    let mut written = sink.finish(&microphones).map_err(unwritten)?;
    let summary = separator.summary().clone();
    let mut spoken = separator.turns();
    drop(separator);
    drop(recording);

    let speakers = speakers_in(&summary);
    spoken.sort_by(|a, b| a.start.total_cmp(&b.start));
    let mut turns = speakers.turns_of_tracks(&spoken);
    for ((index, track), speaker) in written.tracks.iter_mut().enumerate().zip(speakers.names_of_tracks()) {
        track.speaker = speaker;
        track.holds = settings.debleed.as_ref().and_then(|_| holds(&summary.warnings, index));
        turns.retain(|turn| turn.track != index || track.may_hold_a_source());
        track.speaking_seconds = Some(turns::speaking_seconds(&turns, index));
        track.name =
            own_microphone(&summary, settings, index).map(|own| opened.recording.microphones()[own].name.clone());
    }
    if let Some((removal, asked)) = removal.zip(settings.debleed.as_ref()) {
        written.warnings.extend(removal.judge(&mut written.tracks, &turns, asked));
    }
    let listed = if annotation.is_some() { &spoken } else { &turns };
    turns::write(&folder, &id.own, &speakers.labels(&written.tracks), listed)?;
    let describe = if settings.debleed.is_some() { describe_cleaned } else { describe };
    let found: Vec<_> = summary.warnings.iter().map(|warning| describe(warning, &microphones)).collect();
    let manifest = Manifest {
        id: Some(id.own.clone()),
        settings: settings.as_stored(),
        given_turns: annotation.as_ref().map(Annotation::as_stored),
        inputs: opened.inputs.clone(),
        rate,
        length,
        sources: written.tracks.len(),
        counted: summary.counted,
        window_ms: summary.window_ms,
        decisions: Some(summary.decisions),
        warnings: [opened.warnings.clone(), found, speakers.warnings.clone(), written.warnings].concat(),
        tracks: written.tracks,
        residual: written.residual,
        microphones,
        ..Manifest::blank()
    };
    if settings.transcription.clips {
        let once: Vec<_> = turns.iter().filter(|turn| speakers.first_heard_in(turn.track).is_some()).copied().collect();
        clips::write(&folder, &id.own, &manifest, &once).map_err(unwritten)?;
    }
    if settings.report {
        report::write(&folder, title.as_deref(), &manifest, &turns, &mut opened.picked())
            .context("the report could not be written")?;
    }
    Ok(manifest)
}

/// The microphone at which a track is given, if it is the source's own.
fn own_microphone(summary: &Summary, settings: &Settings, track: usize) -> Option<usize> {
    let all = &summary.microphones;
    let is_first_there = |track: usize| !all[..track].contains(&all[track]);
    let is_own = if summary.decisions.debled || summary.decisions.subtraction > 0.0 {
        // Sources that have no microphone come after those that have one.
        is_first_there(track)
    } else {
        let is_telling = all.len() > 1 || summary.decisions.layout == Layout::Close;
        is_telling && settings.ref_mic.is_none() && (0..all.len()).all(is_first_there)
    };
    is_own.then_some(all[track])
}
