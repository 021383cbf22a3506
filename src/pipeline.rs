//! The signal path for one block of sound, from levelled channels to sources at a microphone.
//!
//! ```text
//! dereverberate ─ count ─ STFT ─ restricted PCA ─ ICA ─ align ─ refine ─ reverberate ─ inverse STFT
//!  (full only)                                                  └──── (full only) ───┘
//! ```

use ndarray::Array2;
use rayon::prelude::*;

use crate::lanes::prelude::*;
use crate::separation::ambience::reverberant;
use crate::separation::components::{Search, aligned, aligned_ica};
use crate::separation::estimate::{self, Estimate};
use crate::separation::framing::Framing;
use crate::separation::guide::Guide;
use crate::separation::reverberate::{Target, early_sound, reverberate};
use crate::separation::wpe::dereverberate;
use crate::separation::{cacgmm, count, refine};
use crate::stft::Stft;
use crate::{Method, Options};

/// What is known of the sources beforehand.
pub enum Known<'a> {
    Nothing,
    Count(usize),
    /// Who sounds when.
    Guide(&'a Guide),
}

/// The separated sources, not yet at any microphone.
pub struct Sources<S: Simd> {
    framing: Framing<S>,
    stft: Stft<S>,
    estimates: Vec<Estimate<S>>,
}

/// Separates `mix`, (channels, samples), whose channels are independent and of about unit power.
pub fn separate<S: Simd>(framing: Framing<S>, mix: Array2<f32>, options: &Options, known: Known) -> Sources<S> {
    let simd = framing.simd;
    let channels = mix.nrows();
    let room = reverberant(framing, &mix);
    // With no room, the ICA's model is exact and no further stage can better it.
    let full = options.method == Method::Full && room;
    let mix = if full { dereverberate(framing, &mix, f32::INFINITY) } else { mix };
    let (sources, guide) = match known {
        Known::Count(sources) => (sources, None),
        Known::Nothing if full || !room => (count::count(framing, &mix), None),
        Known::Nothing => (count::count(framing, &dereverberate(framing, &mix, count::TOP_HERTZ)), None),
        Known::Guide(guide) => (guide.powers.height(), Some(guide)),
    };
    let stft = framing.long(channels, sources, room, options);
    let x = stft.analyse(&mix);
    let powers = guide.map(|guide| guide.powers_in(&stft));
    drop(mix);

    let search = Search { sources, score: options.score, guide: powers.as_ref() };
    let mut estimates = if sources > channels {
        let masks = cacgmm::masks(simd, &stft, &x, sources, search.guide);
        refine::refine_masks(simd, &stft, x, &masks)
    } else {
        let mut demixers = aligned_ica(simd, &stft, &x, search);
        if full && sources < channels {
            demixers = aligned(simd, &stft, &x, &refine::settle(simd, &stft, &x, &demixers, sources), search);
        }
        if full {
            refine::refine(simd, &stft, x, &demixers, sources)
        } else {
            estimate::project_back(simd, x, &demixers, sources)
        }
    };
    if let Some(guide) = guide {
        guide.gate(simd, &stft, &mut estimates);
    }
    Sources { framing, stft, estimates }
}

impl<S: Simd> Sources<S> {
    /// Each source's power at each channel, as (sources, channels).
    pub fn powers(&self) -> Array2<f64> {
        estimate::powers::<S>(self.estimates.iter().map(|estimate| &estimate.levels))
    }

    /// The length of the window in which they were separated.
    pub fn window_ms(&self) -> f32 {
        1000.0 / self.stft.bin_hertz()
    }

    /// The frame in which each source first sounds.
    pub fn onsets(&self) -> Vec<usize> {
        estimate::onsets(self.framing.simd, &self.estimates)
    }

    /// The `wanted` sources at a microphone, made from source n's estimate at channel `references[n]`.
    pub fn heard_at(&self, target: &Target, references: &[usize], wanted: &[usize], options: &Options) -> Array2<f32> {
        let simd = self.framing.simd;
        let stft = &self.stft;
        let dry = |sources: &[usize]| -> Vec<_> {
            self.estimates.par_iter().map(|tile| tile.images(simd, sources, references)).collect()
        };
        if self.estimates[0].gains.is_none() && wanted.iter().all(|&source| Some(references[source]) == target.channel)
        {
            stft.synthesise(&dry(wanted))
        } else if options.dereverb {
            early_sound(
                self.framing,
                &stft.synthesise(&dry(&(0..references.len()).collect::<Vec<_>>())),
                target,
                wanted,
            )
        } else {
            reverberate(simd, stft, &self.estimates, references, target, wanted)
        }
    }
}
