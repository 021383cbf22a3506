//! Writing one sound of the player, block by block: its spectrograms, and a mono copy if a browser cannot play its file.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use ndarray::{Array1, Axis};

use super::{ASSETS, spectrogram::Spectrogram};
use crate::{
    audio::{Format, Writer},
    command::results::Manifest,
};

/// The brightest colour stands for this many times the recording's mean power.
const BRIGHTEST: f32 = 2.0;

/// Its paths are relative to the result's folder.
pub struct Drawn {
    pub audio: PathBuf,
    /// What `audio` was scaled by, to keep it from clipping.
    pub gain: f32,
    pub whole: PathBuf,
    pub whole_seconds: f64,
    /// One after another; none where `whole` shows every frame.
    pub tiles: Vec<PathBuf>,
    pub tile_seconds: f64,
}

/// What the page is to play.
pub enum Audio {
    File(PathBuf),
    /// A copy in this format, scaled by this gain.
    Copy(Format, f32),
}

pub struct Drawing<'a> {
    folder: &'a Path,
    stem: String,
    audio: PathBuf,
    copy: Option<(Writer, f32)>,
    spectrogram: Spectrogram,
    tiles: Vec<PathBuf>,
}

/// The power that has the brightest colour in every row. Timecode or a mix would leave the voices dark.
pub fn brightest(manifest: &Manifest) -> f32 {
    let tracks = manifest.tracks.iter().chain(&manifest.residual).filter(|track| track.may_hold_a_source());
    (BRIGHTEST * tracks.map(|track| 10_f32.powf(track.level_db / 10.0)).sum::<f32>()).max(f32::MIN_POSITIVE)
}

impl<'a> Drawing<'a> {
    /// Its files in the result's `folder` are named after `stem`.
    pub fn new(folder: &'a Path, manifest: &Manifest, stem: String, audio: Audio) -> Result<Self> {
        let (audio, copy) = match audio {
            Audio::File(path) => (path, None),
            Audio::Copy(format, gain) => {
                let path = Path::new(ASSETS).join(format!("{stem}.wav"));
                let writer = Writer::create(folder.join(&path), 1, manifest.rate, format, None)?;
                (path, Some((writer, gain)))
            }
        };
        let spectrogram = Spectrogram::new(manifest.rate, manifest.length, brightest(manifest));
        Ok(Self { folder, stem, audio, copy, spectrogram, tiles: Vec::new() })
    }

    pub fn push(&mut self, block: &Array1<f32>) -> Result<()> {
        self.spectrogram.push(block.view());
        if let Some((writer, gain)) = &mut self.copy {
            writer.write((block * *gain).view().insert_axis(Axis(0)))?;
        }
        self.save_tiles(false)
    }

    pub fn finish(mut self) -> Result<Drawn> {
        self.save_tiles(true)?;
        let whole = self.save(format!("{}.png", self.stem), self.spectrogram.whole()?)?;
        let gain = self.copy.map(|(writer, gain)| writer.finish().map(|()| gain)).transpose()?;
        Ok(Drawn {
            audio: self.audio,
            gain: gain.unwrap_or(1.0),
            whole,
            whole_seconds: self.spectrogram.whole_seconds(),
            tiles: self.tiles,
            tile_seconds: self.spectrogram.tile_seconds(),
        })
    }

    fn save_tiles(&mut self, is_over: bool) -> Result<()> {
        while let Some(tile) = self.spectrogram.next_tile(is_over)? {
            self.tiles.push(self.save(format!("{}.{}.png", self.stem, self.tiles.len() + 1), tile)?);
        }
        Ok(())
    }

    fn save(&self, name: String, png: Vec<u8>) -> Result<PathBuf> {
        let path = Path::new(ASSETS).join(name);
        fs::write(self.folder.join(&path), png).with_context(|| path.display().to_string())?;
        Ok(path)
    }
}
