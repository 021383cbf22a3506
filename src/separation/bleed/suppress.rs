//! A Wiener gain against the bleed that cancelling leaves, which keeps the microphone's own quiet.

use rayon::prelude::*;

use super::Known;
use super::ownership::Ownership;
use super::presence::Ratios;
use super::residue::{Residue, follow_level};
use crate::lanes::matmul_real;
use crate::lanes::prelude::*;
use crate::stft::Stft;

/// Whether a source sounds is judged below this frequency, where a moving head leaves least.
const JUDGED_HERTZ: f32 = 1500.0;
/// The bands in which the residue's level is followed.
const BAND_HERTZ: f32 = 1000.0;
/// The share of a frame's points in excess at which the own source is half present: while the residue's level is still
/// rough, and once it is followed.
const PLAINLY: f32 = 0.11;
const FAINTLY: f32 = 0.013;
/// How many times more firmly bleed is lowered while the own source is absent.
const FIRMER: f32 = 14.0;
/// No bleed is taken to be more than this share of the other microphones' power: what is nearer to this one is its own,
/// such as a cymbal that has nothing where presence is judged.
const NEARER: f32 = 0.5;
/// The share of a point's own power, against the smoothed one, in the gain.
const SHARPNESS: f32 = 0.3;
/// No point is lowered under this share of the noise's amplitude.
const ROOM_TONE: f32 = 0.8;

/// Lowers the bleed in y, which is x after cancelling.
pub fn suppress<S: Simd>(simd: S, stft: &Stft<S>, x: &[Tile<S>], y: &mut [Tile<S>], known: &Known) {
    let judged = stft.tiles_below(JUDGED_HERTZ);
    let mut residues: Vec<_> = y.par_iter().map(|y| Residue::new(simd, y, &known.open)).collect();
    let ratios = Ratios::new(simd, &residues[..judged], x, y);
    let silent = ratios.silent_frames(&known.open);
    (&mut residues, x, &*y).into_par_iter().enumerate().for_each(|(tile, (residue, x, y))| {
        residue.fit(simd, stft, tile, [x, y], &silent, known);
    });

    let mut absent = ratios.absence(simd, &residues[..judged], PLAINLY, known.expected);
    absent.values_mut().iter_mut().zip(known.open.values()).for_each(|(absent, open)| *absent *= open);
    residues.par_chunks_mut(stft.tiles_below(BAND_HERTZ)).for_each(|band| follow_level(simd, band, &absent));

    let absent = ratios.absence(simd, &residues[..judged], FAINTLY, known.expected);
    y.par_iter_mut().zip(residues).for_each(|(y, residue)| apply(simd, &residue, &absent, known.ownership, y));
}

#[simd]
fn apply<S: Simd>(simd: S, residue: &Residue<S>, absent: &Matrix<f32>, ownership: &Ownership, y: &mut Tile<S>) {
    let mut most = vec![splat(simd, 0.0); y.columns()];
    for (k, (y, &noise)) in y.iter_mut().zip(&residue.noise).enumerate() {
        let elsewhere = |j: usize| (splat(simd, NEARER / ownership.even(k, j)), &residue.smoothed[j][..]);
        let (factors, others): (Vec<_>, Vec<_>) = ownership.others(k).into_iter().map(elsewhere).unzip();
        matmul_real(simd, &factors, &others, 0.0, &mut most);
        for (t, y) in y.iter_mut().enumerate() {
            let power = residue.smoothed[k][t];
            let bleed = (residue.bleed[k][t] * (1.0 + FIRMER * absent[k][t])).min(most[t]);
            let above = ((y.power() - power).mul_add(SHARPNESS, power) - noise).max(0.0);
            let kept = above * (above / (above + bleed + 1e-20)) + noise;
            *y = y.scale((kept / (kept + bleed)).max((noise / power).sqrt() * ROOM_TONE).min(1.0));
        }
    }
}
