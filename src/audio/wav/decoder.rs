//! The samples of a WAV file, converted in bulk.

use std::{
    fs::File,
    io::{BufReader, Read, Seek, SeekFrom},
    ops::Range,
    path::Path,
};

use ndarray::{Array2, ArrayViewMut2, Axis};

use super::header::{self, Header, Layout};
use crate::audio::{
    Cause, Recovery,
    facts::{Decoder, Facts, Track},
    pcm::{self, Encoding, RUN_BYTES},
    timeline::Timeline,
};

/// What follows a finished file is judged by this many seconds of it, and is stray if it has fewer.
const JUDGED_SECONDS: f64 = 0.25;
/// Text and random bytes have a mean magnitude of 0.25 or more as samples, and a recording far less.
const MAX_MEAN_MAGNITUDE: f32 = 0.2;

struct Samples {
    file: File,
    layout: Layout,
    start: u64,
}

/// Opens the WAV file that lies in `path` from the offset `start` on.
pub(in crate::audio) fn open(path: &Path, start: u64) -> Result<Facts, Cause> {
    let file = File::open(path)?;
    let Header { layout, start, mut length, finished_length, mut recovery, metadata } =
        header::parse(BufReader::with_capacity(512, &file), start)?;
    let mut samples = Samples { file, layout, start };
    if layout.has_24_bits_in_32() && samples.are_in_low_bytes(finished_length.unwrap_or(length))? {
        samples.layout.encoding = Encoding::I24;
    }
    // A recorder that keeps its header up to date and then loses power leaves such a file too.
    if let Some(finished) = finished_length
        && !samples.sound_like_audio(finished..length)?
    {
        length = finished;
        recovery = Some(Recovery::StrayBytes);
    }
    samples.seek(0, 0)?;
    let tracks = vec![Track::new(Box::new(samples), layout.channels, Timeline::whole(length))];
    Ok(Facts { rate: layout.rate, format: layout.format, metadata, recovery, tracks })
}

impl Samples {
    /// Whether 24 bits lie at the low end of their 32, as ALSA's `S24_LE` has them, and not at the top, as WAV asks.
    /// Then the top byte is only ever zero or the sign. That fits a faint recording too, so the header decides where
    /// the low byte is unused: `arecord` writes a plain one, and those who follow the rule an extensible one.
    fn are_in_low_bytes(&mut self, length: usize) -> Result<bool, Cause> {
        self.seek(0, 0)?;
        let mut left = length as u64 * self.layout.frame_bytes as u64;
        let mut buffer = vec![0; RUN_BYTES];
        let mut uses_low_byte = false;
        while left > 0 {
            let bytes = &mut buffer[..left.min(RUN_BYTES as u64) as usize];
            left -= bytes.len() as u64;
            self.read_little_endian(bytes)?;
            uses_low_byte |= bytes.iter().step_by(4).any(|&low| low != 0);
            if !pcm::fit_low_bytes(bytes) {
                if uses_low_byte && !self.layout.is_extensible {
                    return Err(Cause::Damaged(header::NOT_24_BITS));
                }
                return Ok(false);
            }
        }
        Ok(uses_low_byte || !self.layout.is_extensible)
    }

    /// The next whole samples.
    fn read_little_endian(&mut self, bytes: &mut [u8]) -> Result<(), Cause> {
        self.file.read_exact(bytes)?;
        self.layout.make_little_endian(bytes);
        Ok(())
    }

    fn sound_like_audio(&mut self, samples: Range<usize>) -> Result<bool, Cause> {
        let judged = (JUDGED_SECONDS * f64::from(self.layout.rate)).ceil() as usize;
        if samples.len() < judged {
            return Ok(false);
        }
        let mut block = Array2::zeros((self.layout.channels, judged));
        self.seek(0, samples.start)?;
        self.fill(block.view_mut())?;
        Ok(block.abs().mean().is_some_and(|mean| mean < MAX_MEAN_MAGNITUDE))
    }
}

impl Decoder for Samples {
    fn seek(&mut self, _: usize, to: usize) -> Result<(), Cause> {
        self.file.seek(SeekFrom::Start(self.start + to as u64 * self.layout.frame_bytes as u64))?;
        Ok(())
    }

    fn fill(&mut self, mut block: ArrayViewMut2<f32>) -> Result<(), Cause> {
        let frame_bytes = self.layout.frame_bytes;
        let run_length = RUN_BYTES / frame_bytes;
        let mut bytes = vec![0; (run_length.min(block.ncols()) + 1) * frame_bytes];
        for run in block.axis_chunks_iter_mut(Axis(1), run_length) {
            self.read_little_endian(&mut bytes[..run.ncols() * frame_bytes])?;
            self.layout.encoding.decode(&bytes, frame_bytes, run);
        }
        Ok(())
    }
}
