//! The picked channels of one file.

use ndarray::{Array2, s};

use crate::audio::{self, Reader};

/// A file is read in runs of this many samples, so that channels that are not picked take no memory.
const RUN: usize = 1 << 14;

pub struct Input {
    pub reader: Reader,
    /// The file's place among those given.
    pub index: usize,
    /// The file's channels that are picked.
    pub channels: Vec<usize>,
    /// The microphone of the recording that each of those is, rising.
    pub microphones: Vec<usize>,
}

impl Input {
    pub fn rate(&self) -> f64 {
        f64::from(self.reader.rate())
    }

    pub fn seconds(&self) -> f64 {
        self.reader.length() as f64 / self.rate()
    }

    /// (picked channels, `length`) from sample `from` on, with zeros outside the file.
    pub fn read(&mut self, from: i64, length: usize) -> Result<Array2<f32>, audio::Error> {
        read_padded(&mut self.reader, &self.channels, from, length)
    }

    /// As [`Input::read`], for one of the picked channels.
    pub fn read_one(&mut self, picked: usize, from: i64, length: usize) -> Result<Vec<f32>, audio::Error> {
        Ok(read_padded(&mut self.reader, &self.channels[picked..=picked], from, length)?.into_raw_vec_and_offset().0)
    }
}

fn read_padded(reader: &mut Reader, channels: &[usize], from: i64, length: usize) -> Result<Array2<f32>, audio::Error> {
    let within = |sample: i64| sample.clamp(0, reader.length() as i64) as usize;
    let present = within(from)..within(from + length as i64);
    reader.seek(present.start)?;
    if present.len() == length && channels.iter().copied().eq(0..reader.channels()) {
        return reader.read(length);
    }
    let mut block = Array2::zeros((channels.len(), length));
    for start in present.clone().step_by(RUN) {
        let run = reader.read(RUN.min(present.end - start))?;
        let at = (start as i64 - from) as usize;
        for (row, &channel) in channels.iter().enumerate() {
            block.slice_mut(s![row, at..at + run.ncols()]).assign(&run.row(channel));
        }
    }
    Ok(block)
}
