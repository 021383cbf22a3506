//! A result on disk: its tracks and `unmix.json`, in a folder that is written whole or not at all.

mod folder;
mod manifest;
mod tracks;

pub use folder::{Destination, Replace, abandon_all, clear_up, fingerprint, write_atomically, written_in};
pub use manifest::{Input, MANIFEST, Manifest, Stamp, Track};
pub use tracks::Writers;
