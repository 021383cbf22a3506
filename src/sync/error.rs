//! Why some files do not make a recording.

use std::path::PathBuf;

use crate::audio;

/// Why some files do not make a recording. Messages count channels from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read.
    #[error(transparent)]
    Audio(#[from] audio::Error),
    /// No file was given, or no channel was picked.
    #[error("no channel was picked")]
    NoChannel,
    /// A channel that was picked is not there.
    #[error("there is no channel {}: the recording has {channels}", .channel.saturating_add(1))]
    NoSuchChannel {
        /// The channel asked for, counting from 0.
        channel: usize,
        /// The number in all the files.
        channels: usize,
    },
    /// A file's rate, or the number of channels up to this file, is past a limit of [`crate::Options`].
    #[error("{}: {limit}", path.display())]
    PastLimit {
        /// The file.
        path: PathBuf,
        /// The limit.
        limit: crate::Error,
    },
    /// A file has no sound in common with the others.
    #[error("{}: its sound is unrelated to that of {}, so they cannot be aligned", path.display(), first.display())]
    Unrelated {
        /// The file that found no place.
        path: PathBuf,
        /// The first of those that did.
        first: PathBuf,
    },
    /// Two files share no sound, and their names say that they are consecutive parts of a take.
    #[error("{}: it shares no sound with {}, and is named like another part of that take", path.display(), other.display())]
    NamedAsParts {
        /// The file that found no place.
        path: PathBuf,
        /// The one that it is named after.
        other: PathBuf,
    },
    /// Files that were to be joined differ in rate or channels.
    #[error("{}: it has another rate or number of channels than {}, so they cannot be joined", path.display(), previous.display())]
    UnlikeParts {
        /// The later file.
        path: PathBuf,
        /// The one that it was to follow.
        previous: PathBuf,
    },
}
