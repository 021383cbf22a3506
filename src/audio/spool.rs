//! A cache of samples that are costly to make, since a recording is read several times.
//!
//! The samples go into a temporary file that has no name, so the system frees it however the process ends. Where it
//! cannot be written or would grow too large, it is discarded, and its owner makes the samples again for each pass.

use std::{
    env,
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    sync::atomic::{AtomicU64, Ordering},
};

use ndarray::{ArrayView1, ArrayView2, ArrayViewMut2, Axis};

use super::{Cause, facts::Decoder};

pub(super) const SAMPLE_BYTES: usize = 4;
/// Samples are converted in runs of this many, which stay in the processor's cache.
const RUN: usize = 1 << 14;
/// What all the spools of a process may hold together: three hours of stereo at 48 kHz.
const MAX_BYTES: u64 = 4 << 30;

static BYTES_IN_USE: AtomicU64 = AtomicU64::new(0);

/// Interleaved little-endian floats. A write that fails discards the spool, and returns no error.
#[derive(Default)]
pub struct Spool {
    /// `None` once it has been discarded.
    file: Option<File>,
    bytes: u64,
}

impl Spool {
    pub fn new() -> Self {
        // Linux often keeps /tmp in memory, and has /var/tmp for large files.
        let has_default = cfg!(target_os = "linux") && env::var_os("TMPDIR").is_none();
        let folder = if has_default { "/var/tmp".into() } else { env::temp_dir() };
        Self { file: tempfile::tempfile_in(folder).ok(), bytes: 0 }
    }

    /// Fills (channels, samples) from the sample `start` on. Those that are not held are filled by `make`, which is told
    /// the first of them, and are held from then on if they follow the others.
    pub fn fill(
        &mut self,
        start: usize,
        block: ArrayViewMut2<f32>,
        make: impl FnOnce(usize, ArrayViewMut2<f32>) -> io::Result<()>,
    ) -> io::Result<()> {
        let frame_bytes = (block.nrows() * SAMPLE_BYTES) as u64;
        let held = (self.bytes / frame_bytes) as usize;
        let count = block.ncols().min(held.saturating_sub(start));
        let (known, mut rest) = block.split_at(Axis(1), count);
        if let Some(file) = &mut self.file {
            file.seek(SeekFrom::Start(start as u64 * frame_bytes))?;
            read_interleaved(file, known)?;
        }
        if rest.ncols() > 0 {
            make(start + count, rest.view_mut())?;
        }
        if start + count == held && self.file.is_some() {
            for run in rest.axis_chunks_iter(Axis(1), RUN) {
                self.append(&interleaved(run.rows().into_iter()));
            }
        }
        Ok(())
    }

    /// A decoder of the samples, if all of them are held.
    pub(super) fn into_decoder(self, channels: usize, length: usize) -> Option<Box<dyn Decoder>> {
        let is_whole = self.file.is_some() && self.bytes == length as u64 * (channels * SAMPLE_BYTES) as u64;
        is_whole.then(|| Box::new(Spooled { spool: self, position: 0 }) as _)
    }

    fn append(&mut self, bytes: &[u8]) {
        let Some(file) = &mut self.file else { return };
        let count = bytes.len() as u64;
        self.bytes += count;
        let has_room = BYTES_IN_USE.fetch_add(count, Ordering::Relaxed) + count <= MAX_BYTES;
        if !(has_room && file.seek(SeekFrom::End(0)).and_then(|_| file.write_all(bytes)).is_ok()) {
            *self = Self::default();
        }
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        BYTES_IN_USE.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

struct Spooled {
    spool: Spool,
    position: usize,
}

impl Decoder for Spooled {
    fn seek(&mut self, _: usize, to: usize) -> Result<(), Cause> {
        self.position = to;
        Ok(())
    }

    fn fill(&mut self, block: ArrayViewMut2<f32>) -> Result<(), Cause> {
        let start = self.position;
        self.position += block.ncols();
        Ok(self.spool.fill(start, block, |_, _| Err(io::ErrorKind::UnexpectedEof.into()))?)
    }
}

/// Channels of one length as a spool's bytes.
pub(super) fn interleaved<'a>(rows: impl ExactSizeIterator<Item = ArrayView1<'a, f32>>) -> Vec<u8> {
    let channels = rows.len();
    let mut stored = Vec::new();
    for (channel, row) in rows.enumerate() {
        stored.resize(channels * row.len(), [0; SAMPLE_BYTES]);
        for (frame, sample) in stored.chunks_exact_mut(channels).zip(row) {
            frame[channel] = sample.to_le_bytes();
        }
    }
    stored.into_flattened()
}

/// Fills (channels, samples) from bytes such as a spool's.
pub(super) fn read_interleaved(input: &mut impl Read, mut block: ArrayViewMut2<f32>) -> io::Result<()> {
    let channels = block.nrows();
    let run_length = RUN.div_ceil(channels);
    let mut stored = vec![[0; SAMPLE_BYTES]; run_length.min(block.ncols()) * channels];
    for mut run in block.axis_chunks_iter_mut(Axis(1), run_length) {
        let stored = &mut stored[..run.len()];
        input.read_exact(stored.as_flattened_mut())?;
        let frames = ArrayView2::from_shape((run.ncols(), channels), stored).expect("sized for the run");
        for (mut row, column) in run.rows_mut().into_iter().zip(frames.columns()) {
            row.zip_mut_with(&column, |sample, &bytes| *sample = f32::from_le_bytes(bytes));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, s};

    use super::*;

    #[test]
    fn samples_are_made_once_or_for_each_pass_if_they_cannot_be_kept() {
        let all = Array2::from_shape_fn((3, 50_000), |(channel, n)| (3 * n + channel) as f32);
        for (mut spool, expected) in [(Spool::new(), 50_010), (Spool::default(), 110_010)] {
            let mut made = 0;
            for range in [0..20_000, 30_000..30_010, 0..7, 7..40_000, 0..50_000] {
                let mut block = Array2::zeros((3, range.len()));
                let make = |start: usize, mut rest: ArrayViewMut2<f32>| {
                    made += rest.ncols();
                    rest.assign(&all.slice(s![.., start..range.end]));
                    Ok(())
                };
                spool.fill(range.start, block.view_mut(), make).unwrap();
                assert_eq!(block, all.slice(s![.., range]));
            }
            assert_eq!(made, expected);
        }
    }
}
