//! The rows of the player: for each, a mono file that a browser can play, and its spectrogram.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use crate::{
    Level,
    audio::{Reader, Writer},
    recording::Recording,
};
use anyhow::{Context, Result};
use ndarray::{Array1, Axis, s};
use rayon::prelude::*;

use super::{ASSETS, spectrogram::Spectrogram};
use crate::command::{
    present::whole_number,
    results::{Manifest, Track},
};

/// Samples read at a time.
const BLOCK: usize = 1 << 16;
/// The brightest colour stands for this many times the recording's mean power.
const BRIGHTEST: f32 = 2.0;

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

/// Its paths are relative to the result's folder.
pub struct Row {
    pub name: String,
    /// The name of its own microphone, where that says more.
    pub microphone: Option<String>,
    pub detail: String,
    pub kind: Kind,
    pub audio: PathBuf,
    /// What `audio` was scaled by, to keep it from clipping.
    pub gain: f32,
    pub pictures: Pictures,
}

pub struct Pictures {
    pub whole: PathBuf,
    pub whole_seconds: f64,
    /// One after another; none where `whole` shows every frame.
    pub tiles: Vec<PathBuf>,
    pub tile_seconds: f64,
}

/// Writes what the rows need into `folder`. The mixture's row comes first, then each track's, then the residual's.
pub fn write(folder: &Path, manifest: &Manifest, recording: &mut dyn Recording, levels: &[Level]) -> Result<Vec<Row>> {
    let sources = manifest.tracks.iter().map(|track| (Kind::Source, track));
    let tracks: Vec<_> = sources.chain(manifest.residual.iter().map(|track| (Kind::Residual, track))).collect();
    let (mixture, tracks): (_, Vec<_>) = rayon::join(
        || mixture_row(folder, manifest, recording, levels),
        || {
            tracks
                .into_par_iter()
                .enumerate()
                .map(|(index, (kind, track))| track_row(folder, manifest, index, kind, track))
                .collect()
        },
    );
    [mixture].into_iter().chain(tracks).collect()
}

/// The name of a track's own microphone, unless its label says as much.
pub fn microphone_name(track: &Track) -> Option<&str> {
    track.name.as_deref().filter(|name| *name != track.label().replace(':', " "))
}

/// The power that has the brightest colour in every row.
pub fn brightest(manifest: &Manifest) -> f32 {
    let powers = manifest.tracks.iter().chain(&manifest.residual).map(|track| 10_f32.powf(track.level_db / 10.0));
    (BRIGHTEST * powers.sum::<f32>()).max(f32::MIN_POSITIVE)
}

/// The microphone that the tracks share, or the sum of their own microphones.
fn mixture_row(folder: &Path, manifest: &Manifest, recording: &mut dyn Recording, levels: &[Level]) -> Result<Row> {
    let microphones: BTreeSet<usize> = manifest.tracks.iter().map(|track| track.microphone).collect();
    let channels: Vec<usize> = microphones.iter().map(|&microphone| channel_of(manifest, microphone)).collect();
    let next = |recording: &mut dyn Recording| -> Result<Array1<f32>> {
        Ok(recording.read(BLOCK)?.select(Axis(0), &channels).mapv_into(finite).sum_axis(Axis(0)))
    };
    let mut peak = 1.0_f32;
    if channels.iter().map(|&channel| 10_f32.powf(levels[channel].peak_db / 20.0)).sum::<f32>() > 1.0 {
        recording.rewind()?;
        for _ in 0..manifest.length.div_ceil(BLOCK) {
            peak = next(recording)?.fold(peak, |peak, sample| peak.max(sample.abs()));
        }
    }
    let gain = 1.0 / peak;
    let audio = Path::new(ASSETS).join("mixture.wav");
    recording.rewind()?;
    let pictures = take_in(folder, manifest, "mixture", Some((&audio, gain)), || next(recording))?;
    let numbers: Vec<_> = microphones.iter().map(usize::to_string).collect();
    let detail = format!("mic {}", numbers.join(" + "));
    Ok(Row { name: "mixture".into(), microphone: None, detail, kind: Kind::Mixture, audio, gain, pictures })
}

fn track_row(folder: &Path, manifest: &Manifest, index: usize, kind: Kind, track: &Track) -> Result<Row> {
    let open = |file: &String| Reader::open(folder.join(file));
    let mut parts = [&track.file].into_iter().chain(&track.continued_in).map(open).collect::<Result<Vec<_>, _>>()?;
    let channel = match track.channel {
        Some(number) => number - 1,
        None if parts[0].channels() > 1 => channel_of(manifest, track.microphone),
        None => 0,
    };
    // Not the track's own name, which could be that of another row's file.
    let stem = format!("track-{}", index + 1);
    // A browser would take several channels for surround sound, and the lanes must end together.
    let is_playable = parts[0].channels() == 1 && parts[0].length() == manifest.length;
    let copy = (!is_playable).then(|| Path::new(ASSETS).join(format!("{stem}.wav")));
    let mut left = manifest.length;
    let pictures = take_in(folder, manifest, &stem, copy.as_deref().map(|copy| (copy, 1.0)), || {
        let length = BLOCK.min(left);
        left -= length;
        read_on(&mut parts, channel, length)
    })?;
    let detail = format!("mic {} · {} dBFS", track.microphone, whole_number(track.level_db));
    let audio = copy.unwrap_or_else(|| track.file.clone().into());
    let microphone = microphone_name(track).map(String::from);
    Ok(Row { name: track.label(), microphone, detail, kind, audio, gain: 1.0, pictures })
}

/// The next samples of one channel of files that follow each other, with silence after the last.
fn read_on(parts: &mut [Reader], channel: usize, length: usize) -> Result<Array1<f32>> {
    let mut samples = Array1::zeros(length);
    let mut filled = 0;
    for part in parts {
        let read = part.read(length - filled)?;
        samples.slice_mut(s![filled..filled + read.ncols()]).assign(&read.row(channel));
        filled += read.ncols();
    }
    Ok(samples.mapv_into(finite))
}

fn channel_of(manifest: &Manifest, microphone: usize) -> usize {
    manifest.microphones.iter().position(|&other| other == microphone).unwrap_or(0)
}

fn finite(sample: f32) -> f32 {
    if sample.is_finite() { sample } else { 0.0 }
}

/// Draws blocks until an empty one comes, into files named after `stem`. `copy` is a file for the sound too, and its gain.
fn take_in(
    folder: &Path,
    manifest: &Manifest,
    stem: &str,
    copy: Option<(&Path, f32)>,
    mut next: impl FnMut() -> Result<Array1<f32>>,
) -> Result<Pictures> {
    let save = |name: String, png: Vec<u8>| -> Result<PathBuf> {
        let path = Path::new(ASSETS).join(name);
        fs::write(folder.join(&path), png).with_context(|| path.display().to_string())?;
        Ok(path)
    };
    let create = |(path, gain)| {
        Writer::create(folder.join(path), 1, manifest.rate, manifest.settings.format.unwrap_or_default(), None)
            .map(|writer| (writer, gain))
    };
    let mut copy = copy.map(create).transpose()?;
    let mut spectrogram = Spectrogram::new(manifest.rate, manifest.length, brightest(manifest));
    let mut tiles = Vec::new();
    loop {
        let block = next()?;
        spectrogram.push(block.view());
        while let Some(tile) = spectrogram.next_tile(block.is_empty())? {
            tiles.push(save(format!("{stem}.{}.png", tiles.len() + 1), tile)?);
        }
        if block.is_empty() {
            break;
        }
        if let Some((writer, gain)) = &mut copy {
            writer.write((block * *gain).view().insert_axis(Axis(0)))?;
        }
    }
    copy.map(|(writer, _)| writer.finish()).transpose()?;
    Ok(Pictures {
        whole: save(format!("{stem}.png"), spectrogram.whole()?)?,
        whole_seconds: spectrogram.whole_seconds(),
        tiles,
        tile_seconds: spectrogram.tile_seconds(),
    })
}
