//! Streaming from a file of any of the formats.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use ndarray::Array2;

use super::{Cause, Error, Format, Metadata, Recovery, coded, facts::Facts, wav};

enum Decoder {
    Wav(wav::Decoder),
    Coded(Box<coded::Decoder>),
}

/// Reads a file block by block.
pub struct Reader {
    path: PathBuf,
    facts: Facts,
    decoder: Decoder,
    position: usize,
}

impl Reader {
    /// Opens a file, whatever its name. Of a WAV file only the header is read. The other formats are
    /// decoded once, since their headers do not give a length that can be trusted.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let (facts, decoder) = recognise(path).map_err(|cause| Error::new(path, cause))?;
        Ok(Self { path: path.to_owned(), facts, decoder, position: 0 })
    }

    /// The path that was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.facts.channels
    }

    /// The sample rate in hertz.
    pub fn rate(&self) -> u32 {
        self.facts.rate
    }

    /// The exact length in samples of one channel; never 0.
    pub fn length(&self) -> usize {
        self.facts.length
    }

    /// A broadcast WAV's time of its first sample, in samples since midnight.
    pub fn time_reference(&self) -> Option<u64> {
        self.facts.metadata.time_reference()
    }

    /// The nearest format that holds the samples, as they are read, without loss.
    pub fn format(&self) -> Format {
        self.facts.format
    }

    /// A WAV file's broadcast metadata, which [`Writer::create_with`](super::Writer::create_with) writes again.
    pub fn metadata(&self) -> &Metadata {
        &self.facts.metadata
    }

    /// How the audio was recovered, if the file is flawed.
    pub fn recovery(&self) -> Option<Recovery> {
        self.facts.recovery
    }

    /// Goes to a sample, or to the end if there are fewer. This is free in a WAV file; the other
    /// formats are decoded up to there, from the start when going back.
    pub fn seek(&mut self, position: usize) -> Result<(), Error> {
        let position = position.min(self.facts.length);
        match &mut self.decoder {
            Decoder::Wav(decoder) => decoder.seek(position),
            Decoder::Coded(decoder) => decoder.seek(&self.path, self.position, position),
        }
        .map_err(|cause| Error::new(&self.path, cause))?;
        self.position = position;
        Ok(())
    }

    /// The next `length` samples as (channels, samples); fewer only at the end.
    pub fn read(&mut self, length: usize) -> Result<Array2<f32>, Error> {
        let mut block = Array2::zeros((self.facts.channels, length.min(self.facts.length - self.position)));
        match &mut self.decoder {
            Decoder::Wav(decoder) => decoder.fill(&mut block),
            Decoder::Coded(decoder) => decoder.fill(&mut block),
        }
        .map_err(|cause| Error::new(&self.path, cause))?;
        self.position += block.ncols();
        Ok(block)
    }
}

pub(super) fn channels(path: &Path) -> Result<usize, Cause> {
    match open_if_wav(path)? {
        Some(file) => Ok(wav::Decoder::open(file)?.0.channels),
        None => coded::channels(path),
    }
}

fn recognise(path: &Path) -> Result<(Facts, Decoder), Cause> {
    let (facts, decoder) = match open_if_wav(path)? {
        Some(file) => wav::Decoder::open(file).map(|(facts, decoder)| (facts, Decoder::Wav(decoder)))?,
        None => coded::Decoder::open(path).map(|(facts, decoder)| (facts, Decoder::Coded(Box::new(decoder))))?,
    };
    if facts.length == 0 { Err(Cause::NoAudio) } else { Ok((facts, decoder)) }
}

fn open_if_wav(path: &Path) -> Result<Option<File>, Cause> {
    // Asked before opening, which would wait for ever on a pipe with no writer.
    if !fs::metadata(path)?.is_file() {
        return Err(Cause::NotAFile);
    }
    let mut file = File::open(path)?;
    let mut magic = Vec::with_capacity(wav::MAGIC_BYTES);
    file.by_ref().take(wav::MAGIC_BYTES as u64).read_to_end(&mut magic)?;
    if magic.is_empty() { Err(Cause::Empty) } else { Ok(wav::has_magic(&magic).then_some(file)) }
}
