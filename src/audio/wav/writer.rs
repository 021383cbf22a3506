//! Writing WAV, which turns into RF64 past 4 GiB.

use std::{
    fs::File,
    io::{self, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use ndarray::{ArrayView2, Axis};

use super::{EXTENSIBLE, FLOAT, INTEGER};
use crate::audio::{
    Cause, Error, Format, Metadata, check_limits,
    pcm::{Encoding, RUN_BYTES},
};

/// What follows the format tag in the GUID of an extensible header.
const GUID_TAIL: [u8; 14] = [0, 0, 0, 0, 0x10, 0, 0x80, 0, 0, 0xAA, 0, 0x38, 0x9B, 0x71];

/// Writes a WAV file block by block. Its header has no length until [`Writer::flush`] or [`Writer::finish`].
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
            self.clipped += Encoding::from(self.format).encode(run, bytes);
            self.file.write_all(bytes).map_err(|cause| Error::new(&self.path, cause))?;
        }
        self.length += block.ncols() as u64;
        Ok(())
    }

    /// How many samples so far were past the full scale of an integer format.
    pub fn clipped(&self) -> u64 {
        self.clipped
    }

    /// Puts the length so far into the header, so that the file is whole even if nothing more is written.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.update_header().map_err(|cause| Error::new(&self.path, cause))
    }

    /// Puts the length into the header, and closes the file.
    pub fn finish(mut self) -> Result<(), Error> {
        self.flush()
    }

    fn update_header(&mut self) -> io::Result<()> {
        let end = self.file.stream_position()?;
        if self.data_bytes() % 2 == 1 {
            self.file.write_all(&[0])?;
        }
        self.file.rewind()?;
        self.file.write_all(&self.header())?;
        // Further samples overwrite the padding.
        self.file.seek(SeekFrom::Start(end)).map(drop)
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
        for sample in [0.25, -0.5] {
            writer.write(array![[sample]].view()).unwrap();
            writer.flush().unwrap();
        }

        let mut magic = [0; 4];
        io::Read::read_exact(&mut File::open(&path).unwrap(), &mut magic).unwrap();
        assert_eq!(&magic, b"RF64");
        let mut reader = Reader::open(&path).unwrap();
        assert_eq!((reader.length(), reader.time_reference(), reader.recovery()), (1_200_000_002, Some(7), None));
        reader.seek(1_200_000_000).unwrap();
        assert_eq!(reader.read(9).unwrap(), array![[0.25, -0.5]]);
    }
}
