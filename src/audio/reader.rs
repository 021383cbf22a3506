//! Streaming from a file of any of the formats.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use ndarray::{Array2, s};

use super::{
    Cause, Error, Format, Metadata, Recovery, check_limits, coded,
    facts::Facts,
    ffmpeg,
    kind::{self, Kind},
    wav,
};

/// Reads a file block by block.
pub struct Reader {
    path: PathBuf,
    facts: Facts,
    length: usize,
    position: usize,
    /// The file's size and modification time when it was opened.
    stamp: Stamp,
}

type Stamp = (u64, Option<SystemTime>);

impl Reader {
    /// Opens a file, whatever its name. Of a WAV file only the header is read, unless it has 24 bits in 32. The other
    /// formats are decoded once, since their headers do not give a length that can be trusted. Their samples are kept in
    /// an unnamed temporary file while there is room, up to 4 GiB for the whole process.
    ///
    /// The channels of a file with several sound tracks are those of all its tracks, in order.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_path(path.as_ref()).map_err(|cause| Error::new(path.as_ref(), cause))
    }

    fn open_path(path: &Path) -> Result<Self, Cause> {
        let stamp = stamp(path)?;
        let facts = by_kind(path, wav::open, coded::open, ffmpeg::open)?;
        let length = facts.tracks.iter().map(|track| track.timeline.length()).max().unwrap_or(0);
        if length == 0 {
            return Err(Cause::NoAudio);
        }
        let reader = Self { path: path.to_owned(), facts, length, position: 0, stamp };
        check_limits(reader.channels(), reader.rate(), length as u64)?;
        Ok(reader)
    }

    /// The path that was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.facts.tracks.iter().map(|track| track.channels).sum()
    }

    /// The sample rate in hertz.
    pub fn rate(&self) -> u32 {
        self.facts.rate
    }

    /// The exact length in samples of one channel; never 0.
    pub fn length(&self) -> usize {
        self.length
    }

    /// A broadcast WAV's time of its first sample, in samples since midnight.
    pub fn time_reference(&self) -> Option<u64> {
        self.facts.metadata.time_reference()
    }

    /// The time reference, unless it is 0, which a recorder with no clock writes into every file.
    pub(crate) fn clock_time(&self) -> Option<u64> {
        self.time_reference().filter(|&time| time > 0)
    }

    /// In a video whose first sound track drifts against the picture: by what share the picture's clock is faster.
    pub(crate) fn picture_drift(&self) -> Option<f64> {
        self.facts.tracks.first()?.picture_drift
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

    /// Goes to a sample, or to the end if there are fewer. This is free, unless a compressed file's samples could not be
    /// kept. Then it is decoded up to there, from the start when going back.
    pub fn seek(&mut self, position: usize) -> Result<(), Error> {
        self.position = position.min(self.length);
        Ok(())
    }

    /// The next `length` samples as (channels, samples); fewer only at the end. It fails if the file has changed
    /// since it was opened.
    pub fn read(&mut self, length: usize) -> Result<Array2<f32>, Error> {
        let mut block = Array2::zeros((self.channels(), length.min(self.length - self.position)));
        let mut first = 0;
        let filled = self.facts.tracks.iter_mut().try_for_each(|track| {
            first += track.channels;
            track.fill(self.position, block.slice_mut(s![first - track.channels..first, ..]))
        });
        // Asked afterwards, so that it covers these samples and explains a failure. A file that was only moved is the same.
        let has_changed = stamp(&self.path).is_ok_and(|now| now != self.stamp);
        if has_changed { Err(Cause::Changed) } else { filled }.map_err(|cause| Error::new(&self.path, cause))?;
        self.position += block.ncols();
        Ok(block)
    }
}

pub(super) fn channels(path: &Path) -> Result<usize, Cause> {
    let of_wav = |path: &Path, start| Ok(wav::open(path, start)?.tracks[0].channels);
    by_kind(path, of_wav, coded::channels, |path, _| ffmpeg::channels(path))
}

/// Asks the built-in reader for the file's kind, and ffmpeg where there is none or it gives up.
fn by_kind<T>(
    path: &Path,
    wav: fn(&Path, u64) -> Result<T, Cause>,
    coded: fn(&Path, Kind) -> Result<T, Cause>,
    ffmpeg: fn(&Path, Option<Recovery>) -> Result<T, Cause>,
) -> Result<T, Cause> {
    let (kind, start) = kind::recognise(path)?;
    let built_in = match kind {
        Kind::Wav => wav(path, start),
        Kind::Foreign(name) => Err(Cause::Unsupported(name.into())),
        Kind::Movie | Kind::Bare if coded::is_he_aac(path, kind) => Err(Cause::Unsupported("HE-AAC".into())),
        Kind::Movie | Kind::Container | Kind::Bare => coded(path, kind),
    };
    let Err(refusal) = built_in else { return built_in };
    let (what, flaw) = match &refusal {
        Cause::Unsupported(what) => (what.clone(), None),
        Cause::FormatChanges => (refusal.to_string(), Some(Recovery::Converted)),
        Cause::CutOff => (refusal.to_string(), Some(Recovery::CutOff)),
        // Symphonia also calls damaged what it merely does not know, and ffmpeg recovers more.
        Cause::Damaged(why) if kind != Kind::Wav => (format!("a damaged or unusual file ({why})"), None),
        _ => return Err(refusal),
    };
    ffmpeg(path, flaw).map_err(|cause| match (cause, refusal) {
        (Cause::NeedsFfmpeg(_), _) => Cause::NeedsFfmpeg(what),
        (_, damage @ Cause::Damaged(_)) => damage,
        (cause, _) => cause,
    })
}

fn stamp(path: &Path) -> io::Result<Stamp> {
    fs::metadata(path).map(|found| (found.len(), found.modified().ok()))
}
