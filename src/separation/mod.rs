//! The stages of the signal path, a file a method. `pipeline.rs` puts them in order.

pub mod align;
pub mod ambience;
pub mod bandwidth;
pub mod bleed;
pub mod cacgmm;
pub mod components;
pub mod contrast;
pub mod declip;
pub mod demixer;
pub mod estimate;
pub mod framing;
pub mod guide;
pub mod ica;
pub mod itakura_saito;
pub mod iterative_projection;
pub mod noise;
pub mod placement;
pub mod power;
pub mod refine;
pub mod relative_gradient;
pub mod restricted_pca;
pub mod reverberate;
pub mod score;
pub mod treble;
pub mod wpe;
