//! The rows of the player: for each, a mono file that a browser can play, and its spectrogram.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use crate::{
    audio::{Reader, Writer},
    recording::Recording,
};
use anyhow::Result;
use ndarray::{Array1, Axis};
use rayon::prelude::*;

use super::{ASSETS, spectrogram::Spectrogram};
use crate::command::results::{Manifest, Track};

/// Samples read at a time.
const BLOCK: usize = 1 << 16;

#[derive(Clone, Copy)]
pub enum Kind {
    Mixture,
    Source,
    Residual,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mixture => "mixture",
            Self::Source => "source",
            Self::Residual => "residual",
        }
    }
}

pub struct Row {
    pub name: String,
    pub detail: String,
    pub kind: Kind,
    /// Relative to the result's folder.
    pub audio: PathBuf,
    pub spectrogram: Spectrogram,
}

/// The mixture's row, then each track's, then the residual's.
pub fn measure(folder: &Path, manifest: &Manifest, recording: &mut dyn Recording) -> Result<Vec<Row>> {
    let sources = (1..).zip(&manifest.tracks).map(|(number, track)| (format!("Source {number}"), Kind::Source, track));
    let residual = manifest.residual.iter().map(|track| ("Residual".to_owned(), Kind::Residual, track));
    let tracks: Vec<_> = sources.chain(residual).collect();
    let (mixture, tracks) = rayon::join(
        || mixture_lane(folder, manifest, recording),
        || tracks.into_par_iter().map(|(name, kind, track)| track_lane(folder, manifest, name, kind, track)).collect(),
    );
    let tracks: Vec<_> = tracks;
    [mixture].into_iter().chain(tracks).collect()
}

/// The microphone that the tracks share, or the sum of their own microphones.
fn mixture_lane(folder: &Path, manifest: &Manifest, recording: &mut dyn Recording) -> Result<Row> {
    let microphones: BTreeSet<usize> = manifest.tracks.iter().map(|track| track.microphone).collect();
    let channels: Vec<usize> = microphones.iter().map(|&microphone| channel_of(manifest, microphone)).collect();
    let audio = Path::new(ASSETS).join("mixture.wav");
    recording.rewind()?;
    let spectrogram = take_in(manifest, Some(&folder.join(&audio)), || {
        Ok(recording.read(BLOCK)?.select(Axis(0), &channels).sum_axis(Axis(0)))
    })?;
    let numbers: Vec<_> = microphones.iter().map(usize::to_string).collect();
    let detail = format!("mic {}", numbers.join(" + "));
    Ok(Row { name: "Mixture".into(), detail, kind: Kind::Mixture, audio, spectrogram })
}

fn track_lane(folder: &Path, manifest: &Manifest, name: String, kind: Kind, track: &Track) -> Result<Row> {
    let mut reader = Reader::open(folder.join(&track.file))?;
    // A browser would take the channels of an image for surround sound, so it gets a mono copy.
    let is_image = reader.channels() > 1;
    let channel = if is_image { channel_of(manifest, track.microphone) } else { 0 };
    let audio = Path::new(if is_image { ASSETS } else { "" }).join(&track.file);
    let copy = is_image.then(|| folder.join(&audio));
    let spectrogram = take_in(manifest, copy.as_deref(), || Ok(reader.read(BLOCK)?.row(channel).to_owned()))?;
    let detail = format!("mic {} · {:.0} dB", track.microphone, track.level_db).replace('-', "−");
    Ok(Row { name, detail, kind, audio, spectrogram })
}

fn channel_of(manifest: &Manifest, microphone: usize) -> usize {
    manifest.microphones.iter().position(|&other| other == microphone).unwrap_or(0)
}

/// Takes blocks until an empty one comes, and writes them to `copy` as well.
fn take_in(
    manifest: &Manifest,
    copy: Option<&Path>,
    mut next: impl FnMut() -> Result<Array1<f32>>,
) -> Result<Spectrogram> {
    let create = |path| Writer::create(path, 1, manifest.rate, manifest.settings.format, None);
    let mut writer = copy.map(create).transpose()?;
    let mut spectrogram = Spectrogram::new(manifest.rate, manifest.length);
    loop {
        let block = next()?.mapv_into(|sample| if sample.is_finite() { sample } else { 0.0 });
        if block.is_empty() {
            break;
        }
        spectrogram.push(block.view());
        if let Some(writer) = &mut writer {
            writer.write(block.view().insert_axis(Axis(0)))?;
        }
    }
    writer.map(Writer::finish).transpose()?;
    Ok(spectrogram)
}
