//! The stages of the signal path, a file a method. `pipeline.rs` puts them in order.

pub mod align;
pub mod ambience;
pub mod cacgmm;
pub mod components;
pub mod count;
pub mod declip;
pub mod demixer;
pub mod estimate;
pub mod framing;
pub mod guide;
pub mod ica;
mod itakura_saito;
pub mod iterative_projection;
pub mod placement;
mod power;
pub mod refine;
pub mod relative_gradient;
pub mod restricted_pca;
pub mod reverberate;
pub mod score;
pub mod sighting;
pub mod signature;
pub mod wpe;
