//! From recordings to the trials of a test.

use std::path::Path;

use crate::{Options, audio::Reader};
use anyhow::{Context, Result, ensure};
use ndarray::Array1;
use tempfile::TempDir;

use super::{
    align,
    conditions::{Conditions, System},
    plan::{ANCHORS, HIDDEN_REFERENCE, Item, Kind, MIXTURE, Plan, Trial},
    recordings::Subject,
    stimulus::{self, Excerpt, low_pass},
};
use crate::command::evaluation::{Sound, compare, references};

/// A low-passed anchor is used from this many times its cut-off on: at a lower rate it takes away
/// too little to be told from the reference.
const AUDIBLE_RATE: u32 = 3;
/// Where tracks are taken to be when nothing says.
const FIRST_MICROPHONE: usize = 1;

pub struct Design<'a> {
    pub conditions: Conditions<'a>,
    /// The longest excerpt.
    pub seconds: usize,
    /// The microphone to listen at, where a reference's name does not say. Without it, a source is
    /// heard where the first system gives it.
    pub microphone: Option<usize>,
    /// The test's own folder.
    pub folder: &'a Path,
}

/// One recording, with every system that has tracks of it.
struct Scene<'a> {
    design: &'a Design<'a>,
    name: String,
    rate: u32,
    mixture: Sound,
    systems: Vec<System>,
    note: &'a dyn Fn(String),
}

impl Design<'_> {
    /// Separates what is missing and writes the stimuli. `note` hears what is left out, and
    /// `progress` the share of the recordings that is done.
    pub fn plan(&self, recordings: &[Subject], note: &dyn Fn(String), progress: &dyn Fn(f32)) -> Result<Plan> {
        let mut trials = Vec::new();
        for (done, subject) in (1..).zip(recordings) {
            let note = |text: String| note(format!("{}: {text}", subject.found.name.display()));
            trials.extend(self.trials_of(subject, recordings.len() == 1, &note)?);
            progress(done as f32 / recordings.len() as f32);
        }
        ensure!(!trials.is_empty(), "there is nothing to listen to: a recording needs references, or two conditions");
        for tool in self.conditions.tools {
            let is_heard = trials.iter().flat_map(|trial| &trial.items).any(|item| item.condition == tool.name);
            ensure!(
                is_heard,
                "{}: has tracks for no trial; those of take.wav belong in take/ there",
                tool.folder.display()
            );
        }
        Ok(Plan { trials })
    }

    fn trials_of(&self, subject: &Subject, is_only: bool, note: &dyn Fn(String)) -> Result<Vec<Trial>> {
        let (mixture, _copy) = subject.mixture(self.folder)?;
        let path = &subject.found.files[0];
        let rate = Reader::open(&mixture.path)?.rate();
        if !Options::RATES.contains(&rate) {
            return Err(crate::Error::Rate(rate)).with_context(|| path.display().to_string());
        }
        let references: Vec<_> = references::files_of(path)?.into_iter().map(Sound::new).collect();
        let count = Some(references.len()).filter(|&count| count > 0);
        let mut systems = self.conditions.separated(subject, count, &self.folder.join("separated"), note)?;
        let mut others = self.conditions.of_other_tools(subject, is_only, note)?;
        let _copies = self.bring_into_step(&mut others, &mixture, rate, note)?;
        systems.extend(others);

        let name = subject.found.name.to_string_lossy().into_owned();
        let scene = Scene { design: self, name, rate, mixture, systems, note };
        let trials = if references.is_empty() { scene.preferences()? } else { scene.ratings(references)? };
        if trials.is_empty() {
            note("the recording is left out: there is nothing to compare".into());
        }
        Ok(trials)
    }

    /// Replaces each track that is late or early by a copy that is not, and returns the copies' folders.
    fn bring_into_step(
        &self,
        systems: &mut [System],
        mixture: &Sound,
        rate: u32,
        note: &dyn Fn(String),
    ) -> Result<Vec<TempDir>> {
        let mut folders = Vec::new();
        for System { name, tracks, .. } in systems {
            for track in tracks {
                let Some(delay) = align::delay(track, mixture, rate)? else { continue };
                let ms = 1000.0 * delay.abs() as f32 / rate as f32;
                let way = if delay > 0 { "late" } else { "early" };
                note(format!("{name}: {} is {ms:.0} ms {way}, and was brought into step", track.name()));
                let folder = tempfile::tempdir_in(self.folder)?;
                *track = align::advanced(track, delay, rate, folder.path())?;
                folders.push(folder);
            }
        }
        Ok(folders)
    }
}

impl Scene<'_> {
    /// A MUSHRA trial for each reference that some system has a track for.
    fn ratings(&self, mut references: Vec<Sound>) -> Result<Vec<Trial>> {
        for reference in &mut references {
            reference.microphone = reference.microphone.or(self.design.microphone);
        }
        let mut matched = Vec::new();
        for system in &self.systems {
            let comparison = compare(&references, &system.tracks, None, FIRST_MICROPHONE)?;
            comparison.notes.iter().for_each(|note| (self.note)(format!("{}: {note}", system.name)));
            for (reference, matched) in references.iter_mut().zip(&comparison.matches) {
                reference.microphone = reference.microphone.or(matched.map(|matched| matched.microphone));
            }
            matched.push(comparison.matches);
        }

        let mut trials = Vec::new();
        for (index, reference) in references.iter().enumerate() {
            let excerpt = self.excerpt(reference, reference.microphone.unwrap_or(FIRST_MICROPHONE))?;
            let mut items = Vec::new();
            for (system, matches) in self.systems.iter().zip(&matched) {
                if let Some(matched) = matches[index] {
                    items.push((system.name.as_str(), excerpt.cut(&system.tracks[matched.track])?));
                }
            }
            if items.is_empty() {
                continue;
            }
            let open = excerpt.cut(reference)?;
            let audible = ANCHORS.into_iter().filter(|(_, hz)| self.rate >= AUDIBLE_RATE * hz);
            items.extend(audible.map(|(name, hz)| (name, low_pass(&open, hz, self.rate))));
            items.extend([(MIXTURE, excerpt.cut(&self.mixture)?), (HIDDEN_REFERENCE, open.clone())]);
            trials.push(self.trial(Kind::Mushra, reference, open, items)?);
        }
        Ok(trials)
    }

    /// An A/B trial for each two systems and each source that both found, and one for each cleaned microphone
    /// against itself as it was recorded.
    fn preferences(&self) -> Result<Vec<Trial>> {
        let sources: Vec<_> = self.systems.iter().map(|system| self.sources_of(system)).collect::<Result<_>>()?;
        let systems: Vec<_> = self.systems.iter().zip(&sources).filter(|(_, own)| !own.is_empty()).collect();
        let mut trials = Vec::new();
        for (index, &(first, sources)) in systems.iter().enumerate() {
            for source in sources.iter().filter(|_| first.is_cleaned) {
                let microphone = source.microphone.unwrap_or(FIRST_MICROPHONE);
                trials.push(self.preference([(&first.name, source), (MIXTURE, &self.mixture)], microphone)?);
            }
            let mut sources = sources.clone();
            sources.iter_mut().for_each(|source| source.microphone = self.design.microphone.or(source.microphone));
            for &(second, tracks) in &systems[index + 1..] {
                let unmatched = |system: &System, track: &Sound, other: &System| {
                    let (system, track, other) = (&system.name, track.name(), &other.name);
                    (self.note)(format!("{other}: no track is left for {track} of {system}, so that has no trial"));
                };
                let matches = compare(&sources, tracks, None, FIRST_MICROPHONE)?.matches;
                for (source, matched) in sources.iter().zip(&matches) {
                    let Some(matched) = matched else {
                        unmatched(first, source, second);
                        continue;
                    };
                    let items = [(first.name.as_str(), source), (&second.name, &tracks[matched.track])];
                    trials.push(self.preference(items, matched.microphone)?);
                }
                let is_left = |&track: &usize| matches.iter().flatten().all(|matched| matched.track != track);
                (0..tracks.len()).filter(is_left).for_each(|track| unmatched(second, &tracks[track], first));
            }
        }
        Ok(trials)
    }

    /// A system's tracks that sound, with a note on each that does not, or is not as long as the recording.
    fn sources_of(&self, system: &System) -> Result<Vec<Sound>> {
        let length = self.mixture.open(self.rate)?.length();
        let sounding = Sound::sounding(&system.tracks)?;
        for track in &system.tracks {
            let silence = (!sounding.contains(track)).then(|| format!("{} is silent, and was left out", track.name()));
            if let Some(flaw) = silence.or(track.misfit(track.open(self.rate)?.length(), length)) {
                (self.note)(format!("{}: {flaw}", system.name));
            }
        }
        Ok(sounding)
    }

    /// The choice between two conditions' sounds, where the first one sounds most.
    fn preference(&self, sounds: [(&str, &Sound); 2], microphone: usize) -> Result<Trial> {
        let source = sounds[0].1;
        let excerpt = self.excerpt(source, microphone)?;
        let items = sounds.iter().map(|&(name, sound)| Ok((name, excerpt.cut(sound)?))).collect::<Result<_>>()?;
        self.trial(Kind::Preference, source, excerpt.cut(&self.mixture)?, items)
    }

    fn excerpt(&self, source: &Sound, microphone: usize) -> Result<Excerpt> {
        Excerpt::of(source, microphone, self.rate, self.design.seconds)
    }

    fn trial(&self, kind: Kind, source: &Sound, open: Array1<f32>, items: Vec<(&str, Array1<f32>)>) -> Result<Trial> {
        let (conditions, signals): (Vec<_>, Vec<_>) = items.into_iter().unzip();
        let mut stimuli =
            stimulus::write_all([open].into_iter().chain(signals).collect(), self.rate, self.design.folder)?;
        let open = stimuli.remove(0);
        let items =
            conditions.into_iter().zip(stimuli).map(|(name, stimulus)| Item { condition: name.into(), stimulus });
        Ok(Trial { kind, recording: self.name.clone(), source: source.name(), open, items: items.collect() })
    }
}
