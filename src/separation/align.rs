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
use crate::lanes::{dot, mean, real_sums};

/// The bins that say most about who sounds when, and how many of them the centroids are found from.
const TRUSTED_HERTZ: Range<f32> = 150.0..5000.0;
const SAMPLED_BINS: usize = 256;
const STARTS: usize = 4;
/// Clustering ends when the fit grows by less than this factor.
const SETTLED: f32 = 1.002;
const MOST_CLUSTERING_STEPS: usize = 12;
/// The hints' weight in finding the centroids, against their weight in one bin's order.
const HINTS_SAY: f64 = 4.0;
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

/// For one bin, (sources, components): how well each component agrees with what is known of each source.
pub type Hint = Array2<f64>;

/// Turns powers, (components, frames), into the roots of their shares, with zero mean and unit length in each lane.
#[simd]
fn standardise<S: Simd>(simd: S, powers: &mut Matrix<Real<S>>) {
    into_shares(simd, powers);
    for row in powers.iter_mut() {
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
        for share in row {
            *share *= unit;
        }
    }
}

/// Each bin's profiles, from a tile of the components' powers as (components, frames).
pub fn profiles<S: Simd>(simd: S, mut powers: Matrix<Real<S>>) -> Vec<Profiles> {
    standardise(simd, &mut powers);
    let padded = powers.columns().next_multiple_of(2 * width::<S>());
    let mut profiles = vec![Matrix::filled(powers.height(), padded, 0.0); width::<S>()];
    for (component, row) in powers.iter().enumerate() {
        for (lane, profiles) in profiles.iter_mut().enumerate() {
            profiles[component].iter_mut().zip(row).for_each(|(profile, share)| *profile = share[lane]);
        }
    }
    profiles
}

/// Each bin's hint, from a tile of the sources' `expected` powers and of the components'.
pub fn hints<S: Simd>(simd: S, mut expected: Matrix<Real<S>>, mut powers: Matrix<Real<S>>) -> Vec<Hint> {
    standardise(simd, &mut expected);
    standardise(simd, &mut powers);
    let sums: Vec<_> = expected.iter().map(|source| real_sums(simd, source, source, &powers.rows())).collect();
    let hint =
        |lane| Hint::from_shape_fn((sums.len(), powers.height()), |(source, k)| f64::from(sums[source][k][0][lane]));
    (0..width::<S>()).map(hint).collect()
}

/// The orders that make every bin's profiles agree. Bin k is centred on (k + ½) · `bin_hertz`.
/// With `hints`, the sources come in their order.
pub fn align<S: Simd>(simd: S, profiles: &[Profiles], bin_hertz: f32, hints: Option<&[Hint]>) -> Orders {
    if profiles[0].height() == 1 {
        return vec![vec![0]; profiles.len()];
    }
    let bin = |hertz: f32| ((hertz / bin_hertz) as usize).clamp(1, profiles.len());
    let trusted = bin(TRUSTED_HERTZ.start) - 1..bin(TRUSTED_HERTZ.end);
    let sampled = trusted.clone().step_by(trusted.len().div_ceil(SAMPLED_BINS));
    let sample: Vec<_> = sampled.clone().map(|bin| &profiles[bin]).collect();
    let none = Hint::zeros((profiles[0].height(), profiles[0].height()));
    let sampled_hints: Vec<&Hint> = sampled.map(|bin| hints.map_or(&none, |hints| &hints[bin])).collect();
    let start = |start: usize| {
        if start < STARTS {
            return sample[(2 * start + 1) * sample.len() / (2 * STARTS)].clone();
        }
        let mut sums = Matrix::filled(profiles[0].height(), profiles[0].columns(), 0.0);
        sample
            .iter()
            .zip(&sampled_hints)
            .for_each(|(profiles, hint)| add(simd, &mut sums, profiles, best_order(hint), 1.0));
        normalise(simd, &mut sums);
        sums
    };
    let candidates = (0..STARTS + usize::from(hints.is_some())).into_par_iter();
    let candidates: Vec<_> =
        candidates.map(|index| Consensus::new(simd, &sample, &sampled_hints, &start(index), index == STARTS)).collect();
    let Some(Consensus { centroids, .. }) = candidates.into_iter().max_by(|a, b| a.merit.total_cmp(&b.merit)) else {
        return Vec::new();
    };
    let bins = profiles.par_iter().enumerate().map(|(bin, profiles)| Bin {
        profiles,
        own: correlations(simd, profiles, profiles),
        hint: hints.map_or(&none, |hints| &hints[bin]).clone(),
    });
    let bins: Vec<_> = bins.collect();
    let orders =
        bins.par_iter().map(|bin| best_order(&(correlations(simd, &centroids, bin.profiles) + &bin.hint))).collect();
    REACHES_HERTZ.iter().fold(orders, |orders, hertz| {
        follow_neighbours(simd, &bins, &orders, &centroids, (hertz / bin_hertz).round() as usize)
    })
}

/// What a sample of the bins agrees on, from one start.
struct Consensus {
    /// In the hints' order.
    centroids: Profiles,
    merit: f64,
}

impl Consensus {
    /// A start that `is_hinted` is in the hints' order, and keeps to them.
    fn new<S: Simd>(simd: S, bins: &[&Profiles], hints: &[&Hint], start: &Profiles, is_hinted: bool) -> Self {
        let (fit, centroids) = cluster(simd, bins, start, is_hinted.then_some(hints));
        // (sources, centroids)
        let mut support = Hint::zeros(hints[0].dim());
        for (profiles, hint) in bins.iter().zip(hints) {
            support += &hint.select(ndarray::Axis(1), &nearest(simd, &centroids, profiles));
        }
        let order = best_order(&support);
        let supported = merit_of(&support, &order);
        Self { centroids: centroids.pick(order), merit: f64::from(fit) + HINTS_SAY * supported }
    }
}

fn merit_of(merits: &Array2<f64>, order: &[usize]) -> f64 {
    order.iter().enumerate().map(|(source, &component)| merits[[source, component]]).sum()
}

struct Bin<'a> {
    profiles: &'a Profiles,
    /// Its correlations with itself, by which it is taken out of its own neighbourhood.
    own: Array2<f64>,
    hint: Hint,
}

/// k-means under the constraint that a bin gives one component to each centroid. Returns the fit and the centroids.
fn cluster<S: Simd>(simd: S, bins: &[&Profiles], start: &Profiles, hints: Option<&[&Hint]>) -> (f32, Profiles) {
    let mut fit = 0.0;
    let mut centroids = start.clone();
    for _ in 0..MOST_CLUSTERING_STEPS {
        let mut sums = Matrix::filled(start.height(), start.columns(), 0.0);
        for (bin, profiles) in bins.iter().enumerate() {
            let mut merits = correlations(simd, &centroids, profiles);
            if let Some(hints) = hints {
                merits.scaled_add(HINTS_SAY, hints[bin]);
            }
            add(simd, &mut sums, profiles, best_order(&merits), 1.0);
        }
        let previous = std::mem::replace(&mut fit, normalise(simd, &mut sums).iter().sum());
        centroids = sums;
        if fit < previous * SETTLED {
            break;
        }
    }
    (fit, centroids)
}

/// Orders each bin by the others up to `reach` bins away, by its hint, and a little by the centroids.
fn follow_neighbours<S: Simd>(simd: S, bins: &[Bin], orders: &Orders, centroids: &Profiles, reach: usize) -> Orders {
    let (sources, frames) = (centroids.height(), centroids.columns());
    let group = reach.div_ceil(GROUPS).max(2);
    let groups = || bins.par_chunks(group).zip(orders.par_chunks(group));
    let sum = |(bins, orders): (&[Bin], &[Vec<usize>])| {
        let mut sum = Matrix::filled(sources, frames, 0.0);
        bins.iter().zip(orders).for_each(|(bin, order)| add(simd, &mut sum, bin.profiles, order.iter().copied(), 1.0));
        sum
    };
    let sums: Vec<Profiles> = groups().map(sum).collect();
    let reordered = groups().enumerate().flat_map_iter(|(index, (bins, orders))| {
        let mut targets = Matrix::filled(sources, frames, 0.0);
        for sum in &sums[index.saturating_sub(GROUPS)..sums.len().min(index + GROUPS + 1)] {
            add(simd, &mut targets, sum, 0..sources, 1.0);
        }
        let lengths = normalise(simd, &mut targets);
        add(simd, &mut targets, centroids, 0..sources, CENTROID_PULL);
        bins.iter().zip(orders).map(move |(bin, order)| {
            let mut merits = correlations(simd, &targets, bin.profiles) + &bin.hint;
            for (source, &held) in order.iter().enumerate() {
                merits.row_mut(source).scaled_add(-1.0 / f64::from(lengths[source]), &bin.own.row(held));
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
