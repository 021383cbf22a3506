//! Whether there is a room at all.
//!
//! In a panned mix or in the open air there is nothing to dereverberate, and trying only bends the sources.
//! There, a source heard alone has exactly the same direction from one moment to the next; in a room it never has.

use ndarray::{Array2, s};
use rayon::prelude::*;

use super::framing::Framing;
use super::ica::restricted_pca::Subspace;
use crate::lanes::prelude::*;
use crate::lanes::{matmul, mean, total_power};

/// Lower down, close microphones hear every direction alike.
const HERTZ: [f32; 2] = [700.0, 3000.0];
/// This many channels and this many seconds, from the middle, tell enough.
const CHANNELS: usize = 4;
const SECONDS: f32 = 6.0;
/// The moments compared are this many frames apart, so that they share no samples.
const APART: usize = 3;
/// Whitening lifts no direction by more than this, or it would lift the microphones' own noise.
const WHITENING_FLOOR: f32 = 0.01;
/// A point is loud above this share of its bin's mean power.
const LOUD: f32 = 0.3;
/// A steady tone keeps its direction in any room, so only points whose power has changed by this factor count.
const CHANGED: f32 = 1.5;
/// Two directions are the same when the squared sine between them is under this, and the first two
/// channels' ratio differs by less than the root of this.
const SAME: f32 = 0.0005;
const SAME_RATIO: f32 = 0.0015;
/// The share of loud points that keep their direction, above which there is no room.
const STEADY_SHARE: f32 = 0.012;

/// Whether the channels, (channels, samples), were recorded in a room.
pub fn reverberant<S: Simd>(framing: Framing<S>, mix: &Array2<f32>) -> bool {
    if mix.nrows() < 2 {
        return false;
    }
    let length = framing.length.min((SECONDS * framing.rate as f32) as usize);
    let start = (framing.length - length) / 2;
    let stft = Framing { length, ..framing }.brief();
    let excerpt = mix.slice(s![..mix.nrows().min(CHANNELS), start..start + length]).to_owned();
    let x = stft.analyse_lowest(&excerpt, stft.tiles_below(HERTZ[1]));
    let tiles = x.par_iter().skip(stft.tiles_below(HERTZ[0])).map(|x| steady_points(framing.simd, x));
    let [steady, loud] = tiles.reduce(|| [0, 0], |a, b| [a[0] + b[0], a[1] + b[1]]);
    steady as f32 <= STEADY_SHARE * loud as f32
}

/// How many pairs of loud points have the same direction, and how many there are.
#[simd]
fn steady_points<S: Simd>(simd: S, x: &Tile<S>) -> [u32; 2] {
    let mut subspace = Subspace::of(simd, &x.rows());
    let floor = subspace.values[0] * WHITENING_FLOOR;
    for value in &mut subspace.values {
        *value += floor;
    }
    let z = matmul(simd, &subspace.whitener(), &x.rows());
    let power = total_power(simd, &z.rows(), 0.0);
    let threshold = mean(simd, &power) * LOUD;
    let mut counts = [0, 0];
    for t in APART..z.columns() {
        let mut inner = Complex::zero(simd);
        for row in z.iter() {
            inner = inner.add_product_conj(row[t], row[t - APART]);
        }
        let (lesser, greater) = (power[t].min(power[t - APART]), power[t].max(power[t - APART]));
        let loud = lesser.simd_gt(threshold) & greater.simd_gt(lesser * CHANGED);
        // Beside a close microphone the bleed hardly turns the direction, but its ratio to that microphone still varies.
        let (one_way, other_way) = (x[0][t] * x[1][t - APART], x[1][t] * x[0][t - APART]);
        let in_ratio = (one_way - other_way).power().simd_lt(one_way.power() * SAME_RATIO);
        let steady = loud & in_ratio & inner.power().simd_gt(power[t] * power[t - APART] * (1.0 - SAME));
        counts = [counts[0] + steady.to_bitmask().count_ones(), counts[1] + loud.to_bitmask().count_ones()];
    }
    counts
}
