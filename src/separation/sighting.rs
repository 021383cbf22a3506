//! The sources of one part of a recording, each with what is needed to know it again.

use std::ops::Range;

use rayon::prelude::*;

use super::cacgmm::masks;
use super::count::{SourceCount, envelope, source_count};
use super::estimate::{loud_frames, sounding};
use super::power::into_shares;
use super::signature::{CountingSpectra, Signature};
use crate::lanes::prelude::*;
use crate::stft::Stft;

/// A sighting is clear when it has this novelty, and is near its loudest for this long.
const CLEARLY_NOVEL: f32 = 0.6;
const CLEAR_SECONDS: f32 = 0.5;

/// One source in one block.
pub struct Sighting<S: Simd> {
    pub signature: Signature<S>,
    /// Its power at each channel.
    pub powers: Vec<f64>,
    /// The samples from its first sound to its last.
    pub sounding: Range<usize>,
    /// Whether enough was heard of it for the signature to be trusted by itself.
    pub clear: bool,
}

/// The sources of a block, counted or `told`, from its dereverberated spectra x. There may be none.
pub fn sightings<S: Simd>(
    stft: &Stft<S>,
    x: &[Tile<S>],
    counting: &CountingSpectra<S>,
    told: Option<usize>,
) -> Vec<Sighting<S>> {
    let simd = counting.simd;
    let SourceCount { powers, sources, novelties } =
        if let Some(sources) = told.filter(|&told| told > counting.channels.len()) {
            SourceCount {
                powers: masks(simd, stft, x, sources, None),
                sources: (0..sources).collect(),
                novelties: vec![0.0; sources],
            }
        } else {
            source_count(simd, stft, x, told)
        };
    let overall = envelope(simd, &powers);
    let total = |frame: usize| overall.iter().map(|row| row[frame]).sum::<f32>();
    let shares: Vec<_> = powers
        .into_par_iter()
        .map(|mut powers| {
            into_shares(simd, &mut powers);
            // The ICA splits a lone source from its echo, which in company it would keep.
            if sources.len() == 1 {
                powers.values_mut().fill(splat(simd, 1.0));
            }
            powers
        })
        .collect();
    let sighting = |(source, novelty): (usize, f32)| {
        let prominence: Vec<f32> = (0..counting.frames).map(|frame| overall[source][frame] / total(frame)).collect();
        let (signature, powers) =
            counting.signature(&shares.iter().map(|shares| &shares[source]).collect::<Vec<_>>(), &prominence);
        let frames = sounding(&overall[source]);
        let clear = novelty > CLEARLY_NOVEL
            && loud_frames(&overall[source]).count() as f32 * stft.hop_seconds() > CLEAR_SECONDS;
        Sighting {
            clear,
            signature,
            powers,
            sounding: stft.centre(frames.start) as usize..stft.centre(frames.end) as usize,
        }
    };
    sources.into_iter().zip(novelties).map(sighting).collect()
}
