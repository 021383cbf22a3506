//! Which cleaned file stands for each input file, and which stretch and channels of the recording it holds.

use std::{iter::successors, ops::Range, path::PathBuf};

use crate::{
    audio::Metadata,
    command::text::{distinct, file_stem},
    recording::{
        Recording,
        files::{Files, Placement},
    },
};

/// The folder for what was taken out.
const REMOVED: &str = "removed";

/// The name of each input's cleaned file.
pub fn names(inputs: &[PathBuf]) -> Vec<String> {
    let stems = inputs.iter().map(|input| input.file_stem().unwrap_or_default().to_string_lossy().into_owned());
    distinct(stems.collect()).into_iter().map(|stem| stem + ".wav").collect()
}

/// The same, but a file that is one whole track is named after its speaker. `speakers` has an entry for each track.
pub fn names_after(speakers: &[Option<String>], plan: &[Planned]) -> Vec<String> {
    let name = |planned: &Planned| {
        let is_whole = plan.iter().filter(|other| other.rows == planned.rows).count() == 1;
        let speaker = match planned.rows[..] {
            [Some(row)] if is_whole => speakers.get(row).and_then(Option::as_deref),
            _ => None,
        };
        speaker.map_or_else(|| planned.input.path.clone(), |name| format!("{}.wav", file_stem(name)).into())
    };
    names(&plan.iter().map(name).collect::<Vec<_>>())
}

/// The name of the file with what was taken out of the cleaned file `name`.
pub fn removed_name(name: &str) -> String {
    format!("{REMOVED}/{name}")
}

/// One input's cleaned file.
pub struct Planned {
    pub input: Placement,
    /// For each of its channels, the recording's channel, if it is one.
    pub rows: Vec<Option<usize>>,
    /// The recording's samples that it holds.
    pub span: Range<usize>,
    /// Whether its samples are at the times of the input's, one for one.
    pub is_unmoved: bool,
    pub rate: u32,
    pub metadata: Metadata,
}

impl Planned {
    /// Whether any of its channels is in the recording. If not, where it lies in time is unknown.
    pub fn is_picked(&self) -> bool {
        self.rows.iter().any(Option::is_some)
    }
}

/// A cleaned file for each of the recording's files. Where all are in step, each is as long as its input. Otherwise
/// each take runs from the recording's start to its end, and is cut where its own parts meet.
pub fn plan(recording: &Files) -> Vec<Planned> {
    let files = recording.placements();
    let rate = recording.rate();
    let earlier = |file: usize| successors(files[file].continues, |&part| files[part].continues);
    let first_of = |file: usize| earlier(file).last().unwrap_or(file);
    let row = |file: usize, channel: usize| {
        recording.microphones().iter().position(|own| own.file == first_of(file) && own.channel == channel)
    };
    let is_picked = |file: usize| (0..files[file].channels).any(|channel| row(file, channel).is_some());
    let is_unmoved = |file: usize| {
        let mut take = (0..files.len()).filter(|&part| first_of(part) == first_of(file)).map(|part| &files[part]);
        files[first_of(file)].start_seconds == 0.0
            && take.all(|part| part.rate == rate && part.drift_ppm == 0.0 && part.dropouts.is_empty())
    };
    let are_in_step = (0..files.len()).filter(|&file| is_picked(file)).all(is_unmoved);
    let start_of = |file: usize| match files[file].continues {
        None => 0,
        Some(_) if is_unmoved(file) => earlier(file).map(|part| files[part].length).sum(),
        Some(_) => (files[file].start_seconds * f64::from(rate)).round() as usize,
    };
    let planned = |(file, input): (usize, &Placement)| {
        let start = start_of(file);
        let as_it_was = Planned {
            input: input.clone(),
            rows: (0..input.channels).map(|channel| row(file, channel)).collect(),
            span: start..start + input.length,
            is_unmoved: true,
            rate: input.rate,
            metadata: input.metadata.clone(),
        };
        if are_in_step || !is_picked(file) {
            return as_it_was;
        }
        let next = files.iter().position(|part| part.continues == Some(file));
        let span = start..next.map_or(recording.length(), start_of);
        if is_unmoved(file) {
            return Planned { span: start..span.end.max(as_it_was.span.end), ..as_it_was };
        }
        // The input's markers would be at the wrong times.
        let time_reference = recording.time_reference().map(|first| first.saturating_add(start as u64));
        let metadata = time_reference.map(Metadata::starting_at).unwrap_or_default();
        Planned { span, is_unmoved: false, rate, metadata, ..as_it_was }
    };
    files.iter().enumerate().map(planned).collect()
}
