//! Writing WAV, which turns into RF64 past 4 GiB.

use std::{
    fs::File,
    io::{self, Seek, Write},
    path::{Path, PathBuf},
};

use ndarray::{ArrayView2, Axis};

use super::{EXTENSIBLE, FLOAT, INTEGER, RUN_BYTES};
use crate::audio::{Cause, Error, Format, Metadata, check_limits};

/// What follows the format tag in the GUID of an extensible header.
const GUID_TAIL: [u8; 14] = [0, 0, 0, 0, 0x10, 0, 0x80, 0, 0, 0xAA, 0, 0x38, 0x9B, 0x71];

/// Writes a WAV file block by block. Its header has no length until [`Writer::finish`].
#[derive(Debug)]
pub struct Writer {
    path: PathBuf,
    file: File,
    channels: usize,
    rate: u32,
    format: Format,
    metadata: Metadata,
    length: u64,
    clipped: u64,
}

impl Writer {
    /// Creates or replaces a file. A `time_reference`, in samples since midnight, makes it a broadcast WAV.
    pub fn create(
        path: impl AsRef<Path>,
        channels: usize,
        rate: u32,
        format: Format,
        time_reference: Option<u64>,
    ) -> Result<Self, Error> {
        Self::create_with(path, channels, rate, format, time_reference.map(Metadata::starting_at).unwrap_or_default())
    }

    /// As [`Writer::create`], with the `metadata` of another file, which is written unchanged.
    pub fn create_with(
        path: impl AsRef<Path>,
        channels: usize,
        rate: u32,
        format: Format,
        metadata: Metadata,
    ) -> Result<Self, Error> {
        let path = path.as_ref();
        check_limits(channels, rate, 0).map_err(|cause| Error::new(path, cause))?;
        let file = File::create(path).map_err(|cause| Error::new(path, cause))?;
        let mut writer = Self { path: path.to_owned(), file, channels, rate, format, metadata, length: 0, clipped: 0 };
        writer.file.write_all(&writer.header()).map_err(|cause| Error::new(path, cause))?;
        Ok(writer)
    }

    /// Appends (channels, samples).
    pub fn write(&mut self, block: ArrayView2<f32>) -> Result<(), Error> {
        if block.nrows() != self.channels {
            return Err(Error::new(&self.path, Cause::BlockShape { expected: self.channels, given: block.nrows() }));
        }
        let frame_bytes = self.frame_bytes();
        let run_length = RUN_BYTES / frame_bytes;
        let mut buffer = vec![0; run_length.min(block.ncols()) * frame_bytes];
        for run in block.axis_chunks_iter(Axis(1), run_length) {
            let bytes = &mut buffer[..run.ncols() * frame_bytes];
            let clipped = &mut self.clipped;
            match self.format {
                Format::F32 => interleave(run, bytes, f32::to_le_bytes),
                Format::I24 => interleave(run, bytes, |sample| quantise::<3>(sample, clipped)),
                Format::I16 => interleave(run, bytes, |sample| quantise::<2>(sample, clipped)),
            }
            self.file.write_all(bytes).map_err(|cause| Error::new(&self.path, cause))?;
        }
        self.length += block.ncols() as u64;
        Ok(())
    }

    /// How many samples so far were past the full scale of an integer format.
    pub fn clipped(&self) -> u64 {
        self.clipped
    }

    /// Puts the length into the header.
    pub fn finish(mut self) -> Result<(), Error> {
        self.seal().map_err(|cause| Error::new(&self.path, cause))
    }

    fn seal(&mut self) -> io::Result<()> {
        if self.data_bytes() % 2 == 1 {
            self.file.write_all(&[0])?;
        }
        self.file.rewind()?;
        self.file.write_all(&self.header())
    }

    fn frame_bytes(&self) -> usize {
        self.channels * self.format.bytes()
    }

    fn data_bytes(&self) -> u64 {
        self.length * self.frame_bytes() as u64
    }

    /// All that comes before the samples. Its size does not depend on the length, because a `JUNK`
    /// chunk keeps the place of RF64's `ds64`.
    fn header(&self) -> Vec<u8> {
        let narrow = |size: u64| u32::try_from(size).unwrap_or(u32::MAX).to_le_bytes();
        let mut chunks = chunk(b"fmt ", &self.format_chunk());
        if self.format == Format::F32 {
            chunks.extend(chunk(b"fact", &narrow(self.length)));
        }
        for kept in self.metadata.chunks() {
            chunks.extend(chunk(&kept.name, &kept.body));
        }
        let junk = chunk(b"JUNK", &[0; 28]);
        let data = self.data_bytes();
        let riff = (b"WAVE".len() + junk.len() + chunks.len() + 8) as u64 + data.next_multiple_of(2);
        if riff < u64::from(u32::MAX) {
            [b"RIFF", &narrow(riff), b"WAVE", &junk[..], &chunks, b"data", &narrow(data)].concat()
        } else {
            let sizes = [riff, data, self.length].map(u64::to_le_bytes);
            let ds64 = chunk(b"ds64", &[sizes.as_flattened(), &[0; 4]].concat());
            [b"RF64", &[0xFF; 4], b"WAVE", &ds64[..], &chunks, b"data", &[0xFF; 4]].concat()
        }
    }

    /// The plain form for mono and stereo, which every program reads. More channels need the extensible
    /// one, whose channel mask of 0 says that they are not loudspeakers.
    fn format_chunk(&self) -> Vec<u8> {
        let tag = if self.format == Format::F32 { FLOAT } else { INTEGER };
        let extensible = self.channels > 2;
        let bits = 8 * self.format.bytes() as u16;
        let halves = |word: u32| [word as u16, (word >> 16) as u16];
        let mut fields = vec![if extensible { EXTENSIBLE } else { tag }, self.channels as u16];
        fields.extend(halves(self.rate));
        fields.extend(halves(self.rate * self.frame_bytes() as u32));
        fields.extend([self.frame_bytes() as u16, bits]);
        if extensible {
            fields.extend([22, bits, 0, 0, tag]);
        } else if tag == FLOAT {
            fields.push(0);
        }
        let tail = if extensible { &GUID_TAIL[..] } else { &[] };
        fields.into_iter().flat_map(u16::to_le_bytes).chain(tail.iter().copied()).collect()
    }
}

/// A chunk, padded to an even size.
fn chunk(name: &[u8; 4], body: &[u8]) -> Vec<u8> {
    [name, &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]].concat()
}

/// The nearest integer of `WIDTH` bytes. Exactly +1 takes the top step and does not count as clipped.
#[inline]
fn quantise<const WIDTH: usize>(sample: f32, clipped: &mut u64) -> [u8; WIDTH] {
    let full_scale = f64::from(1u32 << (8 * WIDTH - 1));
    *clipped += u64::from(sample.abs() > 1.0);
    let scaled = (f64::from(sample) * full_scale).clamp(-full_scale, full_scale - 1.0);
    let bytes = ((scaled + 0.5f64.copysign(scaled)) as i32).to_le_bytes();
    std::array::from_fn(|index| bytes[index])
}

fn interleave<const WIDTH: usize>(run: ArrayView2<f32>, bytes: &mut [u8], mut convert: impl FnMut(f32) -> [u8; WIDTH]) {
    let stored = bytes.as_chunks_mut::<WIDTH>().0;
    let mut stored = ndarray::ArrayViewMut2::from_shape((run.ncols(), run.nrows()), stored).expect("sized for the run");
    for (row, mut column) in run.rows().into_iter().zip(stored.columns_mut()) {
        column.zip_mut_with(&row, |stored, &sample| *stored = convert(sample));
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;
    use crate::audio::Reader;

    /// The first 4.8 GB are a hole in a sparse file.
    #[test]
    fn a_track_past_4_gib_is_written_as_rf64_and_read_to_its_last_sample() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("long.wav");
        let mut writer = Writer::create(&path, 1, 48_000, Format::F32, Some(7)).unwrap();
        writer.length = 1_200_000_000;
        writer.file.seek_relative(writer.data_bytes() as i64).unwrap();
        writer.write(array![[0.25, -0.5]].view()).unwrap();
        writer.finish().unwrap();

        let mut magic = [0; 4];
        io::Read::read_exact(&mut File::open(&path).unwrap(), &mut magic).unwrap();
        assert_eq!(&magic, b"RF64");
        let mut reader = Reader::open(&path).unwrap();
        assert_eq!((reader.length(), reader.time_reference(), reader.recovery()), (1_200_000_002, Some(7), None));
        reader.seek(1_200_000_000).unwrap();
        assert_eq!(reader.read(9).unwrap(), array![[0.25, -0.5]]);
    }
}
