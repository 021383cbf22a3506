//! Reading one of a result's tracks back, whichever files and channel it is in.

use std::path::Path;

use anyhow::Result;
use ndarray::{Array1, s};

use super::{Manifest, Track};
use crate::audio::{Reader, finite_or_zero};

pub struct TrackReader {
    /// Its files, which follow each other, and its channel there.
    parts: Vec<Reader>,
    channel: usize,
}

impl TrackReader {
    pub fn open(folder: &Path, manifest: &Manifest, track: &Track) -> Result<Self> {
        let open = |file: &String| Reader::open(folder.join(file));
        let parts = [&track.file].into_iter().chain(&track.continued_in).map(open).collect::<Result<Vec<_>, _>>()?;
        let channel = match track.channel {
            Some(number) => number - 1,
            None if parts[0].channels() > 1 => manifest.channel_of(track.microphone),
            None => 0,
        };
        Ok(Self { parts, channel })
    }

    pub fn first_file(&self) -> &Reader {
        &self.parts[0]
    }

    pub fn seek(&mut self, mut position: usize) -> Result<()> {
        for part in &mut self.parts {
            part.seek(position)?;
            position = position.saturating_sub(part.length());
        }
        Ok(())
    }

    /// The next samples, with silence after the last file and for what is not a number.
    pub fn read(&mut self, length: usize) -> Result<Array1<f32>> {
        let mut samples = Array1::zeros(length);
        let mut filled = 0;
        for part in &mut self.parts {
            let read = part.read(length - filled)?;
            samples.slice_mut(s![filled..filled + read.ncols()]).assign(&read.row(self.channel));
            filled += read.ncols();
        }
        Ok(samples.mapv_into(finite_or_zero))
    }
}
