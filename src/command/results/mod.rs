//! A result on disk: its tracks and `unmix.json`, in a folder that is written whole or not at all.

mod aside;
mod atomic;
pub mod cleaned;
pub mod clips;
mod digest;
mod edited;
mod folder;
mod identity;
mod listing;
mod manifest;
mod meter;
mod reader;
pub mod segments;
mod sink;
mod swap;
pub mod tracks;
pub mod turns;
mod work;

pub use aside::{aside_of, is_aside};
pub use atomic::{sync_file, write_atomically};
pub use digest::{Digest, fingerprint, sample_digest, text_digest};
pub use edited::is_for_edited;
pub use folder::{Destination, Replace};
pub use identity::is_among;
pub use listing::{Listing, obstacle, written_in};
pub use manifest::{GivenTurns, Holds, Input, MANIFEST, Manifest, Stamp, Track};
pub use reader::TrackReader;
pub use sink::Sink;
pub use tracks::Writers;
pub use work::{Unlisted, Work, abandon_all, clear_up};
