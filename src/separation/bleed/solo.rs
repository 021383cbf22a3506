//! The frames in which one microphone hears little but another's source.
//!
//! In a few bins of any room a source is louder at a far microphone than at its own. Bin by bin it would pass for that
//! microphone's source there, and be taken out of its own track. The rest of the frame shows whose it is.

use rayon::prelude::*;

use super::ownership::{Ownership, foreign};
use crate::lanes::mean;
use crate::lanes::prelude::*;
use crate::separation::power::{around, smoothed_power};
use crate::stft::Stft;

/// The bands that are counted, each as one parallel job.
const BAND_HERTZ: f32 = 1000.0;
const BANDS: usize = 8;
/// A point half counts at this share of its bin's mean power.
const LOUD: f32 = 0.1;
/// What is left of a frame's weight in each next one.
const DECAY: f32 = 0.3;
/// A frame is half a solo when the other microphone is the louder at this share of its points.
const HALF_SOLO: f32 = 0.3;
/// How many times louder it then has to be at a point for its sound to count as foreign.
const STRICTER: f32 = 10.0;

/// In row target · channels + other, for each frame: a factor for [`Ownership::threshold`], from 1 up.
pub fn strictness<S: Simd>(simd: S, stft: &Stft<S>, x: &[Tile<S>], ownership: &Ownership) -> Matrix<f32> {
    let channels = x[0].height();
    let sum = |tiles: &[Tile<S>]| {
        let mut counts = Matrix::filled(channels * channels, x[0].columns(), splat(simd, 0.0));
        tiles.iter().for_each(|x| add_counts(simd, x, ownership, &mut counts));
        Matrix::from_fn(counts.height(), counts.columns(), |row, t| counts[row][t].reduce_sum())
    };
    let bands: Vec<_> = x.par_chunks(stft.tiles_below(BAND_HERTZ)).take(BANDS).map(sum).collect();
    let counts = around(&Matrix::sum(&bands), DECAY);
    Matrix::from_fn(counts.height(), counts.columns(), |row, t| {
        let other = row % channels;
        let share = (counts[row][t] + 1.0) / (counts[other * channels + other][t] + 1.0);
        STRICTER.powf(1.0 / (1.0 + (share / HALF_SOLO).powi(4)))
    })
}

/// Adds the other's loud points at which it is the louder; and where the other is the target itself, all of them.
#[simd]
fn add_counts<S: Simd>(simd: S, x: &Tile<S>, ownership: &Ownership, counts: &mut Matrix<Real<S>>) {
    let powers: Vec<_> = x.iter().map(|row| smoothed_power(simd, row)).collect();
    for (other, others) in powers.iter().enumerate() {
        let half = mean(simd, others) * LOUD;
        let mut loud = others.clone();
        for (loud, all) in loud.iter_mut().zip(&mut counts[other * x.height() + other]) {
            *loud /= *loud + half;
            *all += *loud;
        }
        for target in ownership.others(other) {
            let even = ownership.even(target, other);
            for (t, count) in counts[target * x.height() + other].iter_mut().enumerate() {
                *count = foreign::<S>(powers[target][t], others[t], even).mul_add(loud[t], *count);
            }
        }
    }
}
