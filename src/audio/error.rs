//! Why a file could not be read or written.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::{MAX_CHANNELS, MAX_HOURS, MAX_RATE};

/// A file that could not be read or written, and why.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
#[non_exhaustive]
pub struct Error {
    /// The file.
    pub path: PathBuf,
    /// What is wrong with it.
    pub cause: Cause,
}

impl Error {
    pub(super) fn new(path: &Path, cause: impl Into<Cause>) -> Self {
        Self { path: path.to_owned(), cause: cause.into() }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The path names a folder, a pipe or a device.
    #[error("not a file (a folder or a pipe cannot be read as a recording)")]
    NotAFile,
    /// The file has no bytes.
    #[error("the file is empty")]
    Empty,
    /// The file has a header and no samples.
    #[error("the file holds no audio")]
    NoAudio,
    /// The content is in no known format.
    #[error("not an audio file or a video of a known kind")]
    UnknownFormat,
    /// The format is known, and this variant of it is not.
    #[error("{0} cannot be read; convert the file to PCM WAV or FLAC")]
    Unsupported(String),
    /// The rate or the channels change midway, which only ffmpeg reads.
    #[error("a stream whose rate or channels change")]
    FormatChanges,
    /// The file consists of parts that no decoder reads as one, in the way that this says.
    #[error("{0}, which cannot be read; give its parts as files of their own")]
    Parts(&'static str),
    /// An MP4 or QuickTime file ends inside its audio, which only ffmpeg reads.
    #[error("a movie that is cut off")]
    CutOff,
    /// The file, which this describes, is read with ffmpeg, and that is not on the `PATH`.
    #[error(
        "{0} is read with ffmpeg, which was not found; install it (apt install ffmpeg, brew install ffmpeg or \
         winget install ffmpeg), or convert the file to PCM WAV or FLAC"
    )]
    NeedsFfmpeg(String),
    /// The file was handed to ffmpeg, which failed for this reason.
    #[error("ffmpeg cannot read it: {0}")]
    Ffmpeg(String),
    /// The file's size or modification time is no longer what it was when it was opened.
    #[error("the file was changed or cut short while it was read; run again once it is complete")]
    Changed,
    /// An MP4 or QuickTime file lacks the table that says where its samples lie.
    #[error("the file has no index (moov box): the recording was never finished, or the copy is cut off")]
    NoIndex,
    /// The file contradicts its format.
    #[error("the file is damaged: {0}")]
    Damaged(&'static str),
    /// The number of channels is 0 or above [`MAX_CHANNELS`].
    #[error("{0} channels are outside the limits of 1 to {MAX_CHANNELS} in one file")]
    Channels(usize),
    /// The sample rate is 0 or above [`MAX_RATE`].
    #[error("a sample rate of {0} Hz is outside the limits of 1 to {MAX_RATE} Hz for a file")]
    Rate(u32),
    /// The file is, or claims to be, longer than [`MAX_HOURS`].
    #[error("a length of {hours} hours is past the limit of {MAX_HOURS}")]
    TooLong {
        /// The length, rounded up.
        hours: u64,
    },
    /// A [`Writer`](super::Writer) was given a block of another width than its file.
    #[error("a block of {given} channels cannot be written to a file of {expected}")]
    BlockShape {
        /// The file's channels.
        expected: usize,
        /// The block's channels.
        given: usize,
    },
}
