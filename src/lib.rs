//! Blind separation of a recording made with several microphones into one track for each talker or
//! instrument. It needs no training and no microphone positions.
//!
//! ```
//! let recording = unmix::audio::read("samples/two-talkers.flac")?;
//! let mix: ndarray::ArrayView2<f32> = recording.samples.view(); // (channels, samples)
//!
//! let separation = unmix::separate(mix, recording.rate, &unmix::Options::default())?;
//! assert_eq!(separation.tracks.dim(), (2, mix.ncols())); // (sources, samples)
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use |
//! | --- | --- |
//! | separate an array | [`separate`] |
//! | take the bleed out of close microphones | [`debleed`] |
//! | separate live input, block by block | [`Stream`] |
//! | take the reverberation out of any number of channels | [`dereverberate`] |
//! | separate an STFT of your own | [`separate_stft`] |
//! | separate files of any length in bounded memory | [`recording::Separator`] on [`recording::files::Files`] |
//! | see levels, flaws and the noise subspace | [`inspect`] |
//! | run restricted PCA or complex ICA on one matrix | [`instantaneous`] |
//! | read and write audio | [`audio`] |
//! | make test scenes, and score tracks | [`room`], [`metrics`] |
//!
//! The work runs on rayon's current thread pool, and the result does not depend on its size.
//! With `default-features = false` the crate builds without the command's dependencies.

#![warn(missing_docs)]

mod acoustics;
mod assignment;
pub mod audio;
#[cfg(feature = "cli")]
pub mod command;
mod error;
mod inspect;
pub mod instantaneous;
pub mod metrics;
mod options;
mod pipeline;
pub mod recording;
pub mod room;
mod spectra;
mod statistics;
mod stream;
mod summary;
mod sync;

// These are public only to the crate's own tests and benchmarks.
#[cfg(not(feature = "internals"))]
mod conditioning;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod conditioning;
#[cfg(not(feature = "internals"))]
mod diarization;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod diarization;
#[cfg(not(feature = "internals"))]
mod lanes;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod lanes;
#[cfg(not(feature = "internals"))]
mod separation;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod separation;
#[cfg(not(feature = "internals"))]
mod stft;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod stft;

pub use diarization::activity::Turn;
pub use error::Error;
pub use inspect::{Acoustics, Band, Inspection, Level, inspect};
pub use options::{DebleedOptions, Layout, Method, Options, Score};
pub use recording::array::{Debled, Separation, debleed, separate};
pub use recording::dry::{Dry, dereverberate};
pub use spectra::{SeparatedStft, StftOptions, separate_stft};
pub use stream::{Event, EventKind, Stream, StreamOptions, Streamed};
pub use summary::{Decisions, Flaw, Summary, Warning};
