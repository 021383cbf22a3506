//! Permutation alignment (Sawada, Araki and Makino, 2007): which of each bin's components belongs to which source.
//!
//! A source's share of a bin's power rises and falls in time much as its share of other bins does.
//! So the shares' profiles are clustered: first against centroids for the whole spectrum, from several
//! starts, then against ever nearer neighbours. [`align`] only computes the orders; [`reorder`] applies them.

use std::ops::Range;

use ndarray::Array2;
use rayon::prelude::*;

use super::power::into_shares;
use crate::assignment::best_assignment;
use crate::lanes::prelude::*;
use crate::lanes::{dot, mean};

/// The bins that say most about who sounds when, and how many of them the centroids are found from.
const TRUSTED_HERTZ: Range<f32> = 150.0..5000.0;
const SAMPLED_BINS: usize = 256;
const STARTS: usize = 16;
/// How far each local pass looks to either side.
const REACHES_HERTZ: [f32; 5] = [400.0, 100.0, 100.0, 25.0, 25.0];
/// The weight of the centroids beside the neighbours.
const CENTROID_PULL: f32 = 0.15;
/// A neighbourhood is summed from this many groups of bins on either side.
const GROUPS: usize = 2;

/// For each bin, the component that each source takes.
pub type Orders = Vec<Vec<usize>>;

/// One bin's (components, frames): each row has zero mean and unit length, and is padded to whole vectors.
pub type Profiles = Matrix<f32>;

/// Each bin's profiles, from a tile of the components' powers as (components, frames).
#[simd]
pub fn profiles<S: Simd>(simd: S, mut powers: Matrix<Real<S>>) -> Vec<Profiles> {
    let (components, frames) = (powers.height(), powers.columns());
    into_shares(simd, &mut powers);
    let mut profiles = vec![Matrix::filled(components, frames.next_multiple_of(2 * width::<S>()), 0.0); width::<S>()];
    for (component, row) in powers.iter_mut().enumerate() {
        for share in &mut *row {
            *share = share.sqrt();
        }
        let mean = mean(simd, row);
        let mut length = splat(simd, 1e-12);
        for share in &mut *row {
            *share -= mean;
            length = share.mul_add(*share, length);
        }
        let unit = length.sqrt().recip();
        for (lane, profiles) in profiles.iter_mut().enumerate() {
            let unit = unit[lane];
            for (profile, share) in profiles[component].iter_mut().zip(&*row) {
                *profile = share[lane] * unit;
            }
        }
    }
    profiles
}

/// The orders that make every bin's profiles agree. Bin k is centred on (k + ½) · `bin_hertz`.
/// With a `guide`, each source's power in each frame, the sources come in its order.
pub fn align<S: Simd>(simd: S, profiles: &[Profiles], bin_hertz: f32, guide: Option<&Matrix<f32>>) -> Orders {
    if profiles[0].height() == 1 {
        return vec![vec![0]; profiles.len()];
    }
    let bin = |hertz: f32| ((hertz / bin_hertz) as usize).clamp(1, profiles.len());
    let trusted = &profiles[bin(TRUSTED_HERTZ.start) - 1..bin(TRUSTED_HERTZ.end)];
    let sample: Vec<_> = trusted.iter().step_by(trusted.len().div_ceil(SAMPLED_BINS)).collect();
    let centroids = match guide {
        Some(guide) => {
            let powers = Matrix::from_fn(guide.height(), guide.columns(), |source, t| splat(simd, guide[source][t]));
            self::profiles(simd, powers).swap_remove(0)
        }
        None => {
            let start = |start: usize| cluster(simd, &sample, sample[(2 * start + 1) * sample.len() / (2 * STARTS)]);
            let clusterings: Vec<_> = (0..STARTS).into_par_iter().map(start).collect();
            clusterings
                .into_iter()
                .max_by(|a, b| a.0.total_cmp(&b.0))
                .map_or_else(|| profiles[0].clone(), |best| best.1)
        }
    };
    let orders = profiles.par_iter().map(|profiles| nearest(simd, &centroids, profiles)).collect();
    let selves: Vec<_> = profiles.par_iter().map(|profiles| correlations(simd, profiles, profiles)).collect();
    REACHES_HERTZ.iter().fold(orders, |orders, hertz| {
        follow_neighbours(simd, profiles, &selves, &orders, &centroids, (hertz / bin_hertz).round() as usize)
    })
}

/// k-means under the constraint that a bin gives one component to each centroid. Returns the fit and the centroids.
fn cluster<S: Simd>(simd: S, bins: &[&Profiles], start: &Profiles) -> (f32, Profiles) {
    let mut fit = 0.0;
    let mut centroids = start.clone();
    for _ in 0..12 {
        let mut sums = Matrix::filled(start.height(), start.columns(), 0.0);
        for profiles in bins {
            add(simd, &mut sums, profiles, nearest(simd, &centroids, profiles), 1.0);
        }
        let previous = std::mem::replace(&mut fit, normalise(simd, &mut sums).iter().sum());
        centroids = sums;
        if fit < previous * 1.002 {
            break;
        }
    }
    (fit, centroids)
}

/// Orders each bin by the others up to `reach` bins away, and a little by the centroids.
/// `selves` holds each bin's correlations with itself, by which it is taken out of its own neighbourhood.
fn follow_neighbours<S: Simd>(
    simd: S,
    profiles: &[Profiles],
    selves: &[Array2<f64>],
    orders: &Orders,
    centroids: &Profiles,
    reach: usize,
) -> Orders {
    let sources = centroids.height();
    let frames = centroids.columns();
    let group = reach.div_ceil(GROUPS).max(2);
    let groups = || (profiles.par_chunks(group), selves.par_chunks(group), orders.par_chunks(group)).into_par_iter();
    let sum = |(profiles, _, orders): (&[Profiles], _, &[Vec<usize>])| {
        let mut sum = Matrix::filled(sources, frames, 0.0);
        profiles
            .iter()
            .zip(orders)
            .for_each(|(profiles, order)| add(simd, &mut sum, profiles, order.iter().copied(), 1.0));
        sum
    };
    let sums: Vec<Profiles> = groups().map(sum).collect();
    let reordered = groups().enumerate().flat_map_iter(|(index, (profiles, selves, orders))| {
        let mut targets = Matrix::filled(sources, frames, 0.0);
        for sum in &sums[index.saturating_sub(GROUPS)..sums.len().min(index + GROUPS + 1)] {
            add(simd, &mut targets, sum, 0..sources, 1.0);
        }
        let lengths = normalise(simd, &mut targets);
        add(simd, &mut targets, centroids, 0..sources, CENTROID_PULL);
        profiles.iter().zip(selves).zip(orders).map(move |((profiles, own), order)| {
            let mut merits = correlations(simd, &targets, profiles);
            for (source, &held) in order.iter().enumerate() {
                (0..sources).for_each(|component| {
                    merits[[source, component]] -= own[[held, component]] / f64::from(lengths[source])
                });
            }
            best_order(&merits)
        })
    });
    reordered.collect()
}

/// The order of a bin's components that correlates best with the targets.
fn nearest<S: Simd>(simd: S, targets: &Profiles, profiles: &Profiles) -> Vec<usize> {
    best_order(&correlations(simd, targets, profiles))
}

/// (targets, components)
#[simd]
fn correlations<S: Simd>(simd: S, targets: &Profiles, profiles: &Profiles) -> Array2<f64> {
    let mut correlations = Array2::zeros((targets.height(), profiles.height()));
    for (source, target) in targets.iter().enumerate() {
        for (component, profile) in profiles.iter().enumerate() {
            correlations[[source, component]] = f64::from(dot(simd, target, profile));
        }
    }
    correlations
}

fn best_order(merits: &Array2<f64>) -> Vec<usize> {
    let size = merits.nrows();
    let favourite = |source: usize| {
        (1..size).fold(0, |best, k| if merits[[source, k]] > merits[[source, best]] { k } else { best })
    };
    let favourites: Vec<usize> = (0..size).map(favourite).collect();
    // Mostly every source favours a different component, and there is nothing to settle.
    if (1..size).all(|source| !favourites[..source].contains(&favourites[source])) {
        return favourites;
    }
    best_assignment(merits.view()).into_iter().flatten().collect()
}

/// Adds `factor` times each source's component, by `order`, to that source's sum.
#[simd]
fn add<S: Simd>(
    simd: S,
    sums: &mut Profiles,
    profiles: &Profiles,
    order: impl IntoIterator<Item = usize>,
    factor: f32,
) {
    for (sum, component) in sums.iter_mut().zip(order) {
        for (sum, profile) in sum.chunks_exact_mut(width::<S>()).zip(profiles[component].chunks_exact(width::<S>())) {
            Real::<S>::from_slice(simd, profile).mul_add(factor, Real::<S>::from_slice(simd, sum)).store_slice(sum);
        }
    }
}

/// Gives each row unit length, and returns the lengths that they had.
#[simd]
fn normalise<S: Simd>(simd: S, rows: &mut Profiles) -> Vec<f32> {
    let mut lengths = Vec::with_capacity(rows.height());
    for row in rows.iter_mut() {
        let length = dot(simd, row, row).sqrt() + 1e-12;
        for values in row.chunks_exact_mut(width::<S>()) {
            (Real::<S>::from_slice(simd, values) * length.recip()).store_slice(values);
        }
        lengths.push(length);
    }
    lengths
}

/// Puts the first rows of a tile in each bin's order. `copy` moves one lane of an element.
pub fn reorder<T: Copy>(rows: &Matrix<T>, orders: &[Vec<usize>], copy: impl Fn(&mut T, &T, usize)) -> Matrix<T> {
    let mut reordered = rows.clone();
    for (lane, order) in orders.iter().enumerate() {
        for (row, &component) in reordered.iter_mut().zip(order) {
            row.iter_mut().zip(&rows[component]).for_each(|(to, from)| copy(to, from, lane));
        }
    }
    reordered
}
