//! The slots' samples, written as soon as they are made.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use ndarray::{ArrayView2, Axis};

use super::check_replaceable;
use crate::{
    StreamOptions,
    audio::{Format, Writer, pcm::Encoding},
};

pub struct Output {
    place: Place,
    clipped: u64,
}

enum Place {
    Standard(Encoding),
    Files(Vec<Writer>),
}

/// Refuses a folder whose slots may not be replaced.
pub fn check_folder(folder: &Path, force: bool) -> Result<()> {
    earlier_slots(folder).try_for_each(|path| check_replaceable(&path, force))
}

fn slot_path(folder: &Path, number: usize) -> PathBuf {
    folder.join(format!("slot-{number}.wav"))
}

/// All that are there, so that none of a run with more slots stays among the new ones.
fn earlier_slots(folder: &Path) -> impl Iterator<Item = PathBuf> {
    StreamOptions::SLOTS.map(|number| slot_path(folder, number)).filter(|path| path.symlink_metadata().is_ok())
}

impl Output {
    /// Interleaved samples on standard output.
    pub fn standard(encoding: Encoding) -> Self {
        Self { place: Place::Standard(encoding), clipped: 0 }
    }

    /// A WAV file for each slot, whose header is brought up to date with every write.
    pub fn files(folder: &Path, slots: usize, rate: u32, format: Format, force: bool) -> Result<Self> {
        fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
        for path in earlier_slots(folder).filter(|_| force) {
            fs::remove_file(&path).with_context(|| path.display().to_string())?;
        }
        let create = |number| {
            let path = slot_path(folder, number);
            // Another run may have taken the name since it was checked.
            File::create_new(&path).with_context(|| path.display().to_string())?;
            Ok(Writer::create(path, 1, rate, format, None)?)
        };
        Ok(Self { place: Place::Files((1..=slots).map(create).collect::<Result<_>>()?), clipped: 0 })
    }

    /// Writes (slots, samples), and tells whether they are the first to be clipped.
    pub fn write(&mut self, tracks: ArrayView2<f32>) -> Result<bool> {
        if tracks.is_empty() {
            return Ok(false);
        }
        let was_clean = self.clipped == 0;
        match &mut self.place {
            Place::Standard(encoding) => {
                let mut bytes = vec![0; tracks.len() * encoding.bytes()];
                self.clipped += encoding.encode(tracks, &mut bytes);
                let mut out = io::stdout().lock();
                out.write_all(&bytes).and_then(|()| out.flush()).context("standard output")?;
            }
            Place::Files(writers) => {
                for (writer, track) in writers.iter_mut().zip(tracks.axis_chunks_iter(Axis(0), 1)) {
                    writer.write(track)?;
                    writer.flush()?;
                }
                self.clipped = writers.iter().map(Writer::clipped).sum();
            }
        }
        Ok(was_clean && self.clipped > 0)
    }
}
