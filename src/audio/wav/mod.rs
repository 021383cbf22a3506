//! WAV, with RF64 (EBU Tech 3306) and the broadcast extension (EBU Tech 3285).
//!
//! The WAV crates refuse files that recorders really write (RF64, 64-bit floats, unfinished
//! headers) and convert a sample a call, so the chunks and the samples are handled here.

mod decoder;
mod header;
#[cfg(feature = "cli")]
pub mod piped;
mod rifx;
mod writer;

pub(super) use decoder::open;
pub use writer::Writer;

/// The outer chunk's name, its size and `WAVE`.
const MAGIC_BYTES: u64 = 12;

/// The format tags of the `fmt ` chunk.
const INTEGER: u16 = 1;
const FLOAT: u16 = 3;
const EXTENSIBLE: u16 = 0xFFFE;
