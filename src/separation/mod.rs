//! The stages of the signal path, a file a method. `pipeline.rs` puts them in order.

pub mod ambience;
pub mod bandwidth;
pub mod bleed;
pub mod cacgmm;
pub mod estimate;
pub mod framing;
pub mod guide;
pub mod ica;
pub mod itakura_saito;
pub mod level_differences;
pub mod noise;
pub mod placement;
pub mod power;
pub mod pre_echo;
pub mod refine;
pub mod reverberate;
pub mod treble;
pub mod wpe;
