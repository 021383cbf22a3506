//! The rows of the player: for each, mono files that a browser can play, and their spectrograms.

use std::{collections::BTreeSet, path::Path};

use crate::{
    Inspection, Level,
    audio::{Format, Reader, finite_or_zero},
    recording::Recording,
};
use anyhow::Result;
use ndarray::{Array1, Array2};
use rayon::prelude::*;

use super::drawing::{Audio, Drawing, Drawn};
use crate::command::{
    present::tracks::{microphone_name, removal},
    results::{Manifest, Track, TrackReader, cleaned::removed_name},
};

/// Samples read at a time.
const BLOCK: usize = 1 << 16;
/// The cleaned microphones that are drawn in one reading of the recording, which bounds memory and open files.
const AT_ONCE: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Mixture,
    Source,
    Residual,
    /// A channel of a cleaned file that is nobody's microphone.
    Uncleaned,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mixture => "mixture",
            Self::Source => "source",
            Self::Residual => "residual",
            Self::Uncleaned => "uncleaned",
        }
    }
}

pub struct Row {
    /// 0 for the mixture, and from 1 for the tracks and then the residual.
    pub number: usize,
    pub name: String,
    /// The name of its own microphone, where that says more.
    pub microphone: Option<String>,
    pub detail: String,
    pub kind: Kind,
    pub is_muted: bool,
    /// One with no name, or a cleaned microphone's "before", "after" and "removed".
    pub versions: Vec<(&'static str, Drawn)>,
}

/// Writes what the rows of a separation need into `folder`: the mixture's, each track's and the residual's. The recording is
/// inspected meanwhile.
pub fn separated(folder: &Path, manifest: &Manifest, recording: &mut dyn Recording) -> Result<(Vec<Row>, Inspection)> {
    let sources = manifest.tracks.iter().map(|track| (Kind::Source, track));
    let tracks: Vec<_> = sources.chain(manifest.residual.iter().map(|track| (Kind::Residual, track))).collect();
    let track_row = |(index, (kind, track)): (usize, (Kind, &Track))| {
        let mut row = TrackRow::new(folder, manifest, index + 1, track)?;
        (0..manifest.length)
            .step_by(BLOCK)
            .try_for_each(|start| row.push(BLOCK.min(manifest.length - start)).map(drop))?;
        let detail = match kind {
            Kind::Residual => "what went to no track".into(),
            _ => format!("at microphone {}", track.microphone),
        };
        row.finish(kind, detail)
    };
    let of_recording = || {
        let inspection = crate::inspect(recording)?;
        anyhow::Ok((mixture_row(folder, manifest, recording, &inspection.channels)?, inspection))
    };
    let (of_recording, tracks): (_, Vec<_>) =
        rayon::join(of_recording, || tracks.into_par_iter().enumerate().map(track_row).collect());
    let (mixture, inspection) = of_recording?;
    Ok(([Ok(mixture)].into_iter().chain(tracks).collect::<Result<_>>()?, inspection))
}

/// The same for cleaned files: a row for each microphone.
pub fn cleaned(folder: &Path, manifest: &Manifest, recording: &mut dyn Recording) -> Result<(Vec<Row>, Inspection)> {
    let mut finished = Vec::new();
    for tracks in manifest.tracks.chunks(AT_ONCE) {
        let begin = |(number, track)| TrackRow::new(folder, manifest, number, track)?.with_versions(folder);
        let mut rows = (finished.len() + 1..).zip(tracks).map(begin).collect::<Result<Vec<_>>>()?;
        recording.rewind()?;
        for _ in 0..manifest.length.div_ceil(BLOCK) {
            let recorded = recording.read(BLOCK)?;
            rows.par_iter_mut().try_for_each(|row| row.push_versions(&recorded))?;
        }
        let finish = |row: TrackRow| {
            let (kind, detail) = (row.track.holds.map_or(Kind::Source, |_| Kind::Uncleaned), removal(row.track));
            row.finish(kind, detail)
        };
        finished.extend(rows.into_par_iter().map(finish).collect::<Result<Vec<_>>>()?);
    }
    Ok((finished, crate::inspect(recording)?))
}

/// The microphone that the tracks share, or the sum of their own microphones.
fn mixture_row(folder: &Path, manifest: &Manifest, recording: &mut dyn Recording, levels: &[Level]) -> Result<Row> {
    let microphones: BTreeSet<usize> = manifest.tracks.iter().map(|track| track.microphone).collect();
    let channels: Vec<usize> = microphones.iter().map(|&microphone| manifest.channel_of(microphone)).collect();
    let mut for_each_block = |take: &mut dyn FnMut(Array1<f32>) -> Result<()>| {
        recording.rewind()?;
        (0..manifest.length.div_ceil(BLOCK)).try_for_each(|_| {
            let block = recording.read(BLOCK)?;
            let heard = channels.iter().map(|&channel| block.row(channel).mapv(finite_or_zero));
            take(heard.fold(Array1::zeros(block.ncols()), |sum, row| sum + row))
        })
    };
    let mut peak = 1.0_f32;
    if channels.iter().map(|&channel| 10_f32.powf(levels[channel].peak_db / 20.0)).sum::<f32>() > 1.0 {
        for_each_block(&mut |block| {
            peak = block.fold(peak, |peak, sample| peak.max(sample.abs()));
            Ok(())
        })?;
    }
    let audio = Audio::Copy(manifest.settings.format.unwrap_or_default(), 1.0 / peak);
    let mut drawing = Drawing::new(folder, manifest, "mixture".into(), audio)?;
    for_each_block(&mut |block| drawing.push(&block))?;
    let (detail, versions) = ("the recording, before separating".into(), vec![("", drawing.finish()?)]);
    Ok(Row {
        number: 0,
        name: "mixture".into(),
        microphone: None,
        detail,
        kind: Kind::Mixture,
        is_muted: true,
        versions,
    })
}

/// A track's row while it is written.
struct TrackRow<'a> {
    manifest: &'a Manifest,
    number: usize,
    track: &'a Track,
    reader: TrackReader,
    drawing: Drawing<'a>,
    before_and_removed: Option<[Drawing<'a>; 2]>,
}

impl<'a> TrackRow<'a> {
    fn new(folder: &'a Path, manifest: &'a Manifest, number: usize, track: &'a Track) -> Result<Self> {
        let reader = TrackReader::open(folder, manifest, track)?;
        // Named by number, since a speaker's name could collide with another row's file.
        let drawing = Drawing::new(
            folder,
            manifest,
            format!("track-{number}"),
            audio(manifest, reader.first_file(), &track.file),
        )?;
        Ok(Self { manifest, number, track, reader, drawing, before_and_removed: None })
    }

    /// The same with the microphone as it was and what was taken out of it, if it was cleaned.
    fn with_versions(mut self, folder: &'a Path) -> Result<Self> {
        if self.track.holds.is_none() {
            let (manifest, first) = (self.manifest, self.reader.first_file());
            // The cleaned file's format may be too narrow for the input.
            let format = if manifest.settings.format.is_some() { Format::F32 } else { first.format() };
            let removed = match &manifest.settings.debleed {
                Some(asked) if asked.removed => audio(manifest, first, &removed_name(&self.track.file)),
                _ => Audio::Copy(first.format(), 1.0),
            };
            let begin = |name, audio| Drawing::new(folder, manifest, format!("{name}-{}", self.number), audio);
            self.before_and_removed = Some([begin("before", Audio::Copy(format, 1.0))?, begin("removed", removed)?]);
        }
        Ok(self)
    }

    /// Draws the track's next samples, with silence after its last file, and returns them.
    fn push(&mut self, length: usize) -> Result<Array1<f32>> {
        let samples = self.reader.read(length)?;
        self.drawing.push(&samples)?;
        Ok(samples)
    }

    /// Draws every version over the next block of the recording.
    fn push_versions(&mut self, recorded: &Array2<f32>) -> Result<()> {
        let after = self.push(recorded.ncols())?;
        let Some([before, removed]) = &mut self.before_and_removed else { return Ok(()) };
        let heard = recorded.row(self.manifest.channel_of(self.track.microphone)).mapv(finite_or_zero);
        before.push(&heard)?;
        removed.push(&(heard - after))
    }

    fn finish(self, kind: Kind, detail: String) -> Result<Row> {
        let own = self.drawing.finish()?;
        let versions = match self.before_and_removed {
            Some([before, removed]) => {
                vec![("before", before.finish()?), ("after", own), ("removed", removed.finish()?)]
            }
            None => vec![("", own)],
        };
        let microphone = microphone_name(self.manifest, self.track);
        // Room microphones are heard only where there are no others.
        let is_all_there_is =
            self.track.may_hold_a_source() && self.manifest.tracks.iter().all(|track| track.holds.is_some());
        let is_muted = kind != Kind::Source && !is_all_there_is;
        Ok(Row { number: self.number, name: self.track.label(), microphone, detail, kind, is_muted, versions })
    }
}

/// The result's `file` if it can be played, given a reader of the same `shape`. A browser would take several channels
/// for surround sound, and the lanes must end together.
fn audio(manifest: &Manifest, shape: &Reader, file: &str) -> Audio {
    let is_playable = shape.channels() == 1 && shape.length() == manifest.length;
    if is_playable { Audio::File(file.into()) } else { Audio::Copy(shape.format(), 1.0) }
}
