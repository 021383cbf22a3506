//! How late a feed reaches the room. A caller's line is recorded at once, and heard from the loudspeaker after the buffers of
//! a computer. Delayed by as much, the feed needs no longer filters than a microphone does.

use rayon::prelude::*;

use crate::lanes::prelude::*;
use crate::lanes::{cross_sums, mean, powers};
use crate::stft::Stft;

const LONGEST_SECONDS: f32 = 0.6;
const JUDGED_HERTZ: f32 = 3000.0;
/// The feed arrives at the first lag with this share of the highest coherence. A click track has a peak at every beat.
const ARRIVED: f32 = 0.5;

/// The frames by which the channel `feed` of x can be delayed and still come before all that the others hear of it.
pub fn latency<S: Simd>(simd: S, stft: &Stft<S>, x: &[Tile<S>], feed: usize) -> usize {
    let longest = ((LONGEST_SECONDS / stft.hop_seconds()) as usize).min(stft.frames() / 4);
    let tiles = x.par_iter().take(stft.tiles_below(JUDGED_HERTZ)).map(|x| coherences(simd, x, feed, longest));
    let sums = Matrix::sum(&tiles.collect::<Vec<_>>());
    let highest = sums.values().iter().copied().fold(0.0, f32::max);
    sums.values().iter().position(|&sum| sum > ARRIVED * highest).unwrap_or(0).saturating_sub(1)
}

/// (1, lags up to the `longest`): the squared coherence with the feed, summed over the other channels and the bins.
#[simd]
fn coherences<S: Simd>(simd: S, x: &Tile<S>, feed: usize, longest: usize) -> Matrix<f32> {
    let earlier: Vec<_> = (0..=longest).map(|lag| &x[feed][longest - lag..x.columns() - lag]).collect();
    let crosses = cross_sums(simd, &x.rows_within(longest..x.columns()), &earlier);
    let powers = powers(simd, &x.rows());
    let mut sums = Matrix::filled(1, longest + 1, 0.0);
    for other in (0..x.height()).filter(|&other| other != feed) {
        let norm = mean(simd, &powers[other]).mul_add(mean(simd, &powers[feed]), 1e-20);
        for (sum, cross) in sums[0].iter_mut().zip(&crosses[other]) {
            *sum += (cross.power() / norm).reduce_sum();
        }
    }
    sums
}

/// Delays a channel of every tile by some frames, and returns it as it was.
pub fn delay<S: Simd>(simd: S, x: &mut [Tile<S>], channel: usize, frames: usize) -> Vec<Vec<Complex<S>>> {
    let delayed = |x: &mut Tile<S>| {
        let row = x[channel].to_vec();
        x[channel].rotate_right(frames);
        x[channel][..frames].fill(Complex::zero(simd));
        row
    };
    x.iter_mut().map(delayed).collect()
}
