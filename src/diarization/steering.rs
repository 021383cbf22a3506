//! Where a talker is, as the microphones hear its direct sound, and how well each point of a spectrum fits that.
//!
//! The direct sound is what a moving head changes least. Its steering vector is aₘ(f) = gainₘ · e^(−j 2π f delayₘ).

use std::f32::consts::TAU;

use num_complex::Complex32;
use rayon::prelude::*;

use super::observation::Steering;
use crate::lanes::prelude::*;
use crate::lanes::total_power;
use crate::separation::power::into_shares;
use crate::stft::Stft;

/// The frames for which one steering of a path holds.
pub const FRAMES_A_STEERING: usize = 8;
/// The share of a talker's sound that is expected to come from elsewhere than its direct sound.
const SCATTER: f32 = 0.15;

/// A microphone by which talkers are located: its slot in a steering, and its row in a block.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub slot: usize,
    pub row: usize,
}

/// Where one talker is in a block, for every [`FRAMES_A_STEERING`] frames.
pub type Path = Vec<Steering>;

/// For each tile, (paths, frames): how well each point fits each talker, adding up to 1.
pub fn fits<S: Simd>(simd: S, stft: &Stft<S>, x: &[Tile<S>], slots: &[Slot], paths: &[Path]) -> Vec<Matrix<Real<S>>> {
    if paths.len() < 2 || slots.len() < 2 {
        return x
            .iter()
            .map(|x| Matrix::filled(paths.len(), x.columns(), splat(simd, 1.0 / paths.len() as f32)))
            .collect();
    }
    let phases = Phases::new(simd, stft, slots, paths);
    let tiles = x.par_iter().enumerate().map(|(tile, x)| {
        let mut fit = likelihoods(simd, stft, tile, x, slots, paths, &phases);
        into_shares(simd, &mut fit);
        fit
    });
    tiles.collect()
}

/// The likelihood of each point's direction, relative to that of a perfect fit. It is an angular central Gaussian's,
/// (1 + (1 − fit) / scatter)⁻² with fit = |aᴴ x|² / |x|².
#[simd]
fn likelihoods<S: Simd>(
    simd: S,
    stft: &Stft<S>,
    tile: usize,
    x: &Tile<S>,
    slots: &[Slot],
    paths: &[Path],
    phases: &Phases<S>,
) -> Matrix<Real<S>> {
    let rows: Vec<_> = slots.iter().map(|slot| &x[slot.row]).collect();
    let total = total_power(simd, &rows, 1e-20);
    let lowest_hertz = (tile * width::<S>()) as f32 * stft.bin_hertz();
    let mut likelihoods = Matrix::filled(paths.len(), x.columns(), splat(simd, 0.0));
    let mut steering = vec![Complex::zero(simd); slots.len()];
    for ((path, phases), row) in paths.iter().zip(&phases.0).zip(likelihoods.iter_mut()) {
        for (step, likelihoods) in row.chunks_mut(FRAMES_A_STEERING).enumerate() {
            for ((steering, slot), &phase) in steering.iter_mut().zip(slots).zip(&phases[step]) {
                *steering =
                    phase * Complex::splat(simd, Complex32::cis(TAU * lowest_hertz * path[step].delays[slot.slot]));
            }
            for (t, likelihood) in (step * FRAMES_A_STEERING..).zip(likelihoods) {
                let mut beam = Complex::zero(simd);
                for (&steering, row) in steering.iter().zip(&rows) {
                    beam = beam.add_product(steering, row[t]);
                }
                let closeness = (total[t] * SCATTER) / (total[t].mul_add(SCATTER, (total[t] - beam.power()).max(0.0)));
                *likelihood = closeness * closeness;
            }
        }
    }
    likelihoods
}

/// For each path, a* in the lowest tile as (steerings, slots). Every other tile's is this times one phase.
struct Phases<S: Simd>(Vec<Matrix<Complex<S>>>);

impl<S: Simd> Phases<S> {
    fn new(simd: S, stft: &Stft<S>, slots: &[Slot], paths: &[Path]) -> Self {
        let entry = |steering: &Steering, slot: usize| {
            let length = slots.iter().map(|other| steering.gains[other.slot].powi(2)).sum::<f32>().sqrt() + 1e-10;
            let mut entry = Complex::zero(simd);
            for lane in 0..width::<S>() {
                let angle = TAU * (lane as f32 + 0.5) * stft.bin_hertz() * steering.delays[slot];
                entry.set_lane(lane, Complex32::from_polar(steering.gains[slot] / length, angle));
            }
            entry
        };
        let table = |path: &Path| Matrix::from_fn(path.len(), slots.len(), |step, k| entry(&path[step], slots[k].slot));
        Self(paths.iter().map(table).collect())
    }
}
