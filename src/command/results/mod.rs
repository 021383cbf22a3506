//! A result on disk: its tracks and `unmix.json`, in a folder that is written whole or not at all.

mod aside;
mod atomic;
pub mod cleaned;
mod digest;
mod edited;
mod folder;
mod identity;
mod listing;
mod manifest;
mod meter;
mod sink;
mod swap;
pub mod tracks;
pub mod turns;
mod work;

pub use aside::{aside_of, is_aside};
pub use atomic::{sync_file, write_atomically};
pub use digest::{Digest, fingerprint, sample_digest};
pub use folder::{Destination, Replace};
pub use identity::is_among;
pub use listing::{Listing, obstacle, written_in};
pub use manifest::{Holds, Input, MANIFEST, Manifest, Stamp, Track};
pub use sink::Sink;
pub use tracks::Writers;
pub use work::{Unlisted, Work, abandon_all, clear_up};
