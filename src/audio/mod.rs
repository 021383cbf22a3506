//! Audio files: WAV, FLAC, AIFF, MP3, Ogg Vorbis, AAC and ALAC are read, other kinds and videos with the help
//! of ffmpeg, and WAV is written.
//!
//! Samples are `f32` with full scale at 1, in arrays of (channels, samples). [`read`] and [`write()`]
//! take a whole file at once; [`Reader`] and [`Writer`] stream one of any length.

mod coded;
mod error;
mod facts;
mod ffmpeg;
mod kind;
mod metadata;
pub(crate) mod pcm;
mod reader;
pub(crate) mod recording;
pub(crate) mod spool;
mod stamps;
pub(crate) mod timeline;
mod wav;

use std::path::Path;

use ndarray::{Array2, ArrayView2};

pub use error::{Cause, Error};
pub use facts::{Format, Recovery};
pub use metadata::Metadata;
pub use reader::Reader;
pub use wav::Writer;
#[cfg(feature = "cli")]
pub(crate) use wav::piped;

/// The file name extensions of the formats that are read, in lower case. A file itself is
/// recognised by its content.
pub const EXTENSIONS: &[&str] = &[
    "wav", "wave", "bwf", "rf64", "amb", "w64", "flac", "aif", "aiff", "aifc", "caf", "au", "sph", "wv", "ape", "tta",
    "mp3", "mp2", "ogg", "oga", "opus", "m4a", "m4b", "aac", "ac3", "eac3", "wma", "amr", "3ga", "mka", "weba", "mp4",
    "m4v", "mov", "qta", "3gp", "3g2", "mkv", "webm", "mts", "m2ts", "ts", "mpg", "mpeg", "avi", "wmv", "asf", "flv",
    "mxf", "ogv",
];
/// The most channels in one file.
pub const MAX_CHANNELS: usize = 256;
/// The highest sample rate of a file, in hertz.
pub const MAX_RATE: u32 = 768_000;
/// The longest file, in hours.
pub const MAX_HOURS: u64 = 48;

/// A whole file in memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Audio {
    /// (channels, samples).
    pub samples: Array2<f32>,
    /// The sample rate in hertz.
    pub rate: u32,
}

/// Reads a whole file.
pub fn read(path: impl AsRef<Path>) -> Result<Audio, Error> {
    let mut reader = Reader::open(path)?;
    Ok(Audio { samples: reader.read(reader.length())?, rate: reader.rate() })
}

/// The number of channels in a file, without reading it through.
pub fn channels(path: impl AsRef<Path>) -> Result<usize, Error> {
    reader::channels(path.as_ref()).map_err(|cause| Error::new(path.as_ref(), cause))
}

/// Writes (channels, samples) as a WAV file. An integer format clips at full scale;
/// [`Writer::clipped`] tells how often.
pub fn write(path: impl AsRef<Path>, samples: ArrayView2<f32>, rate: u32, format: Format) -> Result<(), Error> {
    let mut writer = Writer::create(path, samples.nrows(), rate, format, None)?;
    writer.write(samples)?;
    writer.finish()
}

/// Silence in place of a sample that is not a number.
#[cfg(feature = "cli")]
pub(crate) fn finite_or_zero(sample: f32) -> f32 {
    if sample.is_finite() { sample } else { 0.0 }
}

/// Checks what a header claims against the limits, before anything is allocated for it.
fn check_limits(channels: usize, rate: u32, length: u64) -> Result<(), Cause> {
    if !(1..=MAX_CHANNELS).contains(&channels) {
        Err(Cause::Channels(channels))
    } else if !(1..=MAX_RATE).contains(&rate) {
        Err(Cause::Rate(rate))
    } else if length > MAX_HOURS * 3600 * u64::from(rate) {
        Err(Cause::TooLong { hours: length.div_ceil(3600 * u64::from(rate)) })
    } else {
        Ok(())
    }
}
