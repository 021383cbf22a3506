//! How high a recording's sound reaches. Above that there is nothing but hiss, which is not worth separating.

use rayon::prelude::*;

use super::framing::Framing;
use super::noise::low_quantile;
use super::power::band_powers;
use crate::lanes::prelude::*;
use crate::stft::Signals;

const BAND_HERTZ: f32 = 500.0;
/// No recording is taken to end lower than speech does.
const LEAST_HERTZ: f32 = 8000.0;
/// A band's steady noise is this many times its low quantile.
const NOISE: f32 = 2.0;

/// The sound above the steady noise so far.
#[derive(Default)]
pub struct Bandwidth {
    /// For each channel, its energy in each band.
    energies: Vec<Vec<f32>>,
    band_hertz: f32,
}

impl Bandwidth {
    /// Takes in a block's levelled channels.
    pub fn add<S: Simd>(&mut self, framing: Framing<S>, mix: &dyn Signals) {
        if framing.rate as f32 <= 2.0 * LEAST_HERTZ {
            return;
        }
        let stft = framing.sparse();
        let tiles = stft.tiles_below(BAND_HERTZ);
        let bands: Vec<_> = stft.analyse(mix).par_chunks(tiles).map(|band| energies(framing.simd, band)).collect();
        self.band_hertz = (tiles * width::<S>()) as f32 * stft.bin_hertz();
        self.energies.resize(mix.channels(), vec![0.0; bands.len()]);
        for (channel, energies) in self.energies.iter_mut().enumerate() {
            energies.iter_mut().zip(&bands).for_each(|(energy, band)| *energy += band[channel]);
        }
    }

    /// The frequency above which no channel has more than this `share` of its sound, unless that takes the whole band.
    pub fn top_hertz(&self, share: f32) -> Option<f32> {
        let needed = |energies: &Vec<f32>| {
            // The lowest band would let rumble or a bass outweigh all the rest.
            let mut allowed = share * energies.iter().skip(1).sum::<f32>();
            let is_needed = |energy: &f32| {
                allowed -= energy;
                allowed <= 0.0
            };
            energies.iter().rposition(is_needed).map_or(0, |band| band + 1)
        };
        let bands = self.energies.iter().map(needed).max()?;
        (bands < self.energies[0].len()).then(|| LEAST_HERTZ.max((bands as f32 * self.band_hertz).round()))
    }
}

/// Each channel's energy in a band, less its steady noise.
fn energies<S: Simd>(simd: S, band: &[Tile<S>]) -> Vec<f32> {
    let energy =
        |row: &[f32]| (row.iter().sum::<f32>() - NOISE * low_quantile(row.iter().copied()) * row.len() as f32).max(0.0);
    band_powers(simd, band).iter().map(energy).collect()
}
