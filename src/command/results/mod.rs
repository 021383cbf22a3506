//! A result on disk: its tracks and `unmix.json`, in a folder that is written whole or not at all.

mod digest;
mod folder;
mod manifest;
mod tracks;

pub use digest::{fingerprint, sample_digest};
pub use folder::{Destination, Replace, abandon_all, clear_up, write_atomically, written_in};
pub use manifest::{Input, MANIFEST, Manifest, Stamp, Track};
pub use tracks::Writers;
