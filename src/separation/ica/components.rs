//! Restricted PCA, ICA and alignment together: from spectra to one component for each source.

use rayon::prelude::*;

use super::align::{self, Hint, Orders, Profiles};
use super::demixer::Demixer;
use super::ica;
use super::iterative_projection::improve;
use super::restricted_pca::{self, Subspace};
use crate::Score;
use crate::lanes::prelude::*;
use crate::lanes::{matmul, mean, weighted_covariances};
use crate::separation::guide::Resampled;
use crate::separation::power::into_shares;
use crate::stft::Stft;

/// The ICA's sweeps grow with the sources, up to a limit past which the refinement gains more. After steering, one for each will do.
const SWEEPS_A_SOURCE: f32 = 2.5;
const MOST_SOURCES_SWEPT: usize = 4;
/// Directions beyond the sources' are kept for the later stages while each has this many frames, up to a limit.
const FRAMES_PER_DIRECTION: usize = 8;
const SPARE_DIRECTIONS: f32 = 6.0;
/// The share of its confidence that a guide keeps if it is too rough to steer by.
const ORDERING_CONFIDENCE: f32 = 0.2;
/// The weight of owning a low bin, against a correlation with its neighbours.
const OWNERS_WEIGHT: f32 = 3.0;
/// Unsteered, a lone source fills one component, so a share counts by this power. Steering splits it, and the larger part will do.
const FILLING: i32 = 6;
/// The floor under a guide's powers, as a share of their mean.
const GUIDE_FLOOR: f32 = 0.03;
/// The passes of iterative projection under a guide's powers, which do not change between them.
const STEERING_PASSES: usize = 3;

/// What to look for.
#[derive(Clone, Copy)]
pub struct Search<'a, S: Simd> {
    pub sources: usize,
    pub score: Score,
    /// Each source's rough power at each point, where it is known.
    pub guide: Option<&'a Resampled<S>>,
    /// Whether the guide also picks the directions that the ICA starts from, or only the components' order.
    pub steers: bool,
    /// A factor for the usual number of sweeps. With none the components are as steered, and so in order.
    pub effort: f32,
    /// The share of the usual directions beyond the sources' that is kept, where there are so many channels; one is in any case.
    pub spare: f32,
}

impl<S: Simd> Search<'_, S> {
    fn sweeps(&self) -> usize {
        let each = if self.steers { 1.0 } else { SWEEPS_A_SOURCE };
        ((each * self.sources.min(MOST_SOURCES_SWEPT) as f32).ceil() * self.effort).ceil() as usize
    }
}

/// What the search needs to know of the transform that made the spectra.
#[derive(Clone, Copy)]
pub struct Grid {
    /// The frames to learn from, counted from the first.
    pub frames: usize,
    /// How many independent samples they are worth.
    pub independent_frames: f32,
    pub bin_hertz: f32,
}

/// For each tile, the map from the channels to the sources' components, in one order for all the bins,
/// and then to the strongest other directions.
pub fn aligned_ica<S: Simd>(simd: S, stft: &Stft<S>, x: &[Tile<S>], search: Search<S>) -> Vec<Demixer<S>> {
    let grid = Grid {
        frames: stft.uncut_frames(),
        independent_frames: stft.independent_frames(),
        bin_hertz: stft.bin_hertz(),
    };
    aligned_ica_on(simd, grid, x, search)
}

/// [`aligned_ica`] for the spectra of any transform.
pub fn aligned_ica_on<S: Simd>(simd: S, grid: Grid, x: &[Tile<S>], search: Search<S>) -> Vec<Demixer<S>> {
    let frames = 0..grid.frames;
    let subspaces: Vec<_> = x.par_iter().map(|x| Subspace::of(simd, &x.rows_within(frames.clone()))).collect();
    let level = restricted_pca::level(&subspaces);
    let samples = grid.independent_frames;
    let demixers = x.par_iter().zip(&subspaces).enumerate().map(|(tile, (x, subspace))| {
        let ranks = Real::<S>::from_fn(simd, |lane| subspace.rank(lane, samples, level) as f32);
        separate_tile(simd, &x.rows_within(frames.clone()), subspace, ranks, search, tile)
    });
    let demixers: Vec<_> = demixers.collect();
    if search.sweeps() == 0 { demixers } else { aligned(simd, grid, x, &demixers, search) }
}

/// The demixers with each bin's components in one order.
fn aligned<S: Simd>(simd: S, grid: Grid, x: &[Tile<S>], demixers: &[Demixer<S>], search: Search<S>) -> Vec<Demixer<S>> {
    let (counted, filling) = if search.steers { (1.0, 1) } else { (ORDERING_CONFIDENCE, FILLING) };
    let confidence = counted * search.guide.map_or(0.0, Resampled::confidence);
    let tiles = x.par_iter().zip(demixers).enumerate().map(|(tile, (x, demixer))| {
        let powers = demixer.heard_powers(simd, &x.rows_within(0..grid.frames), search.sources);
        let strengths = Matrix::from_fn(powers.height(), 1, |component, _| mean(simd, &powers[component]));
        let components = align::standardise(simd, powers);
        let hints = search.guide.map_or_else(Vec::new, |guide| {
            let expected = Matrix::from_rows(&guide.powers(tile).rows_within(0..grid.frames));
            let mut hints = components.hints(simd, &align::standardise(simd, expected));
            hints.iter_mut().flat_map(Hint::values_mut).for_each(|merit| *merit *= confidence);
            favour_owners(simd, &mut hints, guide, tile, strengths, filling);
            hints
        });
        (components.profiles(), hints)
    });
    let (profiles, hints): (Vec<_>, Vec<_>) = tiles.unzip();
    let profiles: Vec<Profiles> = profiles.into_iter().flatten().collect();
    let hints: Vec<Hint> = hints.into_iter().flatten().collect();
    let orders: Orders = align::align(simd, &profiles, grid.bin_hertz, search.guide.map(|_| &hints[..]));
    let copy = |to: &mut Complex<S>, from: &Complex<S>, lane| to.set_lane(lane, from.lane(lane));
    let tiles = demixers.par_iter().zip(orders.par_chunks(width::<S>()));
    tiles
        .map(|(demixer, orders)| Demixer {
            forward: align::reorder(&demixer.forward, orders, copy),
            inverse: align::reorder(&demixer.inverse.transposed(), orders, copy).transposed(),
        })
        .collect()
}

/// The owner of a low bin takes its strongest component, by its share of the `strengths` to the power of `filling`.
fn favour_owners<S: Simd>(
    simd: S,
    hints: &mut [Hint],
    guide: &Resampled<S>,
    tile: usize,
    mut strengths: Matrix<Real<S>>,
    filling: i32,
) {
    into_shares(simd, &mut strengths);
    for (lane, hint) in hints.iter_mut().enumerate() {
        for (merits, owns) in hint.iter_mut().zip(guide.owners(tile * width::<S>() + lane)) {
            for (merit, strength) in merits.iter_mut().zip(strengths.values()) {
                *merit += OWNERS_WEIGHT * owns * strength[lane].powi(filling);
            }
        }
    }
}

/// Whitens, and runs the ICA on the leading directions. Those past a bin's rank are noise, and are left out of it.
fn separate_tile<S: Simd>(
    simd: S,
    x: &[&[Complex<S>]],
    subspace: &Subspace<S>,
    ranks: Real<S>,
    search: Search<S>,
    tile: usize,
) -> Demixer<S> {
    let spare = (SPARE_DIRECTIONS * search.spare).clamp(1.0, SPARE_DIRECTIONS).ceil() as usize;
    let kept = (x[0].len() / FRAMES_PER_DIRECTION).clamp(search.sources, search.sources + spare).min(x.len());
    let whitening = subspace.whitening(kept);
    let active = search.sources.min(ranks.reduce_max() as usize);
    if active == 0 {
        return whitening;
    }
    let steering_guide = search.guide.filter(|_| search.steers);
    let signal = Matrix::from_fn(if steering_guide.is_some() { kept } else { active }, x.len(), |row, channel| {
        whitening.forward[row][channel].where_or(ranks.simd_gt(row as f32), Complex::zero(simd))
    });
    let z = matmul(simd, &signal, x);
    let sweeps = search.sweeps();
    let Some(guide) = steering_guide else {
        return whitening.then(simd, &ica(simd, &z.rows(), search.score, sweeps).grown(simd, kept));
    };
    let steering = steer(simd, &z, &guide.powers(tile));
    let steered = whitening.then(simd, &steering);
    if sweeps == 0 {
        return steered;
    }
    let y = matmul(simd, &steering.forward.pick(0..search.sources), &z.rows());
    steered.then(simd, &ica(simd, &y.rows(), search.score, sweeps).grown(simd, kept))
}

/// Turns the leading rows towards the sources whose powers are known, which need not be the strongest directions.
#[simd]
fn steer<S: Simd>(simd: S, z: &Tile<S>, expected: &Matrix<Real<S>>) -> Demixer<S> {
    let mut weights = Matrix::filled(expected.height(), z.columns(), splat(simd, 1.0));
    for (weights, powers) in weights.iter_mut().zip(expected.iter()) {
        let level = mean(simd, powers) + 1e-30;
        for (weight, &power) in weights.iter_mut().zip(powers) {
            *weight = level / level.mul_add(GUIDE_FLOOR, power);
        }
    }
    // The other rows have even weights, under which z is white.
    let mut covariances = weighted_covariances(simd, &z.rows(), &weights.rows());
    covariances.resize(z.height(), Matrix::identity(simd, z.height()));
    improve(simd, Demixer::identity(simd, z.height()), covariances, STEERING_PASSES)
}
