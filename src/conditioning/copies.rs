//! Copies in disguise: one signal on two channels, each with its own hiss or coding noise.
//!
//! For a copy, b − g·a holds nothing but that noise. Two microphones differ by the room's reverberation, which rises and falls
//! with the speech, even where they are a few centimetres apart and the talker is straight ahead.

use super::coherence::{BANDS, Cell, Coherence, decibels};
use crate::statistics::quantile;

/// The fewest cells that can show a copy: 2 s.
const FEWEST: usize = 4;
/// In each band of speech, the loud cells are this far over the steady part of the difference.
const AUDIBLE_DB: f32 = 15.0;
/// The rest of the difference is this far under the sound. AAC at 64 kbit/s leaves 29 dB, and real microphones 4 cm apart at
/// most 14 dB in the highest band.
const CODING_DB: f32 = 22.0;
/// In no cell is it more than this many times the steady part, and also nearer to the sound than this: that is a second source.
const STEADY: f64 = 4.0;
const SECOND_SOURCE_DB: f32 = 10.0;
/// A difference under this share of the loud cells' power is no source, but a codec's noise at the end of a fade.
const FAINTEST: f64 = 1e-5;

/// The gain with which the second channel of a pair is a copy of the first, if it is one.
pub fn gain(measured: &Coherence, pair: usize) -> Option<f64> {
    let [a, b] = measured.pairs[pair];
    let sounds = |cell: &&Cell| cell.channels[a].variance > 0.0 || cell.channels[b].variance > 0.0;
    let cells: Vec<&Cell> = measured.cells.iter().filter(sounds).collect();
    let of_band = |band: usize| {
        let powers = |cell: &Cell| [a, b].map(|channel| cell.channels[channel].powers[band]);
        let cross = |cell: &Cell| {
            f64::from(cell.pairs[pair].correlations[band]) * powers(cell).map(f64::sqrt).iter().product::<f64>()
        };
        let totals = [0, 1].map(|side| cells.iter().map(|cell| powers(cell)[side]).sum::<f64>());
        let norm = totals[0].sqrt() * totals[1].sqrt();
        let correlation = cells.iter().map(|cell| cross(cell)).sum::<f64>() / norm;
        // Each cell's sum and difference, with both channels at unit power.
        let parts = |cell: &&Cell| {
            let own = powers(cell)[0] / totals[0] + powers(cell)[1] / totals[1];
            let shared = 2.0 * correlation.signum() * cross(cell) / norm;
            [own + shared, (own - shared).max(0.0)]
        };
        let parts: Vec<[f64; 2]> = cells.iter().map(parts).collect();
        let of = |side: usize, share: f32| f64::from(quantile(parts.iter().map(|part| part[side] as f32), share));
        let (steady, least) = (of(1, 0.1), of(0, 0.5));
        let under_db = |&[sum, difference]: &[f64; 2], noise: f64| decibels(sum / (difference - noise).max(1e-9 * sum));
        let loud = || parts.iter().filter(|part| part[0] >= least);
        let audible = decibels(of(0, 0.75) / steady);
        let coding = quantile(loud().map(|part| under_db(part, steady)), 0.5);
        let noise = STEADY * steady + FAINTEST * of(0, 0.75);
        let second = parts.iter().map(|part| under_db(part, noise)).fold(f32::INFINITY, f32::min);
        let is_copy = norm.is_normal() && audible > AUDIBLE_DB && coding > CODING_DB && second > SECOND_SOURCE_DB;
        is_copy.then(|| correlation.signum() * (totals[1] / totals[0]).sqrt())
    };
    let gains: Vec<f64> = (1..BANDS).rev().map(of_band).collect::<Option<_>>()?;
    (cells.len() >= FEWEST && gains.iter().all(|gain| gain.signum() == gains[0].signum())).then(|| gains[0])
}
