//! Permutation alignment (Sawada, Araki and Makino, 2007): which of each bin's components belongs to which source.
//!
//! A source's share of a bin's power rises and falls in time much as its share of other bins does.
//! So the shares' profiles are clustered: first against centroids for the whole spectrum, from several
//! starts, then against ever nearer neighbours. [`align`] only computes the orders; [`reorder`] applies them.

use std::ops::Range;

use ndarray::Array2;
use rayon::prelude::*;

use crate::assignment::best_assignment;
use crate::lanes::prelude::*;
use crate::lanes::{dot, mean, real_sums};
use crate::separation::power::into_shares;

/// The bins that tell most about who sounds when, and how many of them the centroids are found from.
const RELIABLE_HERTZ: Range<f32> = 150.0..5000.0;
const SAMPLED_BINS: usize = 128;
const STARTS: usize = 4;
/// Clustering ends when the fit grows by less than this factor.
const SETTLED: f32 = 1.002;
const MOST_CLUSTERING_STEPS: usize = 12;
/// The hints' weight in finding the centroids, against their weight in one bin's order.
const HINTS_WEIGHT: f32 = 4.0;
/// How far each local pass looks to either side.
const REACHES_HERTZ: [f32; 3] = [400.0, 100.0, 25.0];
/// A neighbourhood is summed from this many groups of bins on either side.
const GROUPS: usize = 2;

/// For each bin, the component that each source takes.
pub type Orders = Vec<Vec<usize>>;

/// One bin's (components, frames): each row has zero mean and unit length, and is padded to whole vectors.
pub type Profiles = Matrix<f32>;

/// For one bin, (sources, components): how well each component agrees with what is known of each source.
pub type Hint = Matrix<f32>;

/// A tile of powers, (components, frames), as the roots of their shares, with zero mean and unit length in each lane.
pub struct Standardised<S: Simd>(Matrix<Real<S>>);

#[simd]
pub fn standardise<S: Simd>(simd: S, mut powers: Matrix<Real<S>>) -> Standardised<S> {
    into_shares(simd, &mut powers);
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
    Standardised(powers)
}

impl<S: Simd> Standardised<S> {
    /// Each bin's profiles.
    pub fn profiles(&self) -> Vec<Profiles> {
        let padded = self.0.columns().next_multiple_of(width::<S>());
        let of_lane = |lane: usize| {
            let mut profiles = Matrix::filled(self.0.height(), padded, 0.0);
            for (profile, row) in profiles.iter_mut().zip(self.0.iter()) {
                profile.iter_mut().zip(row).for_each(|(profile, share)| *profile = share[lane]);
            }
            profiles
        };
        (0..width::<S>()).map(of_lane).collect()
    }

    /// Each bin's hint, from what is `expected` of the sources.
    pub fn hints(&self, simd: S, expected: &Self) -> Vec<Hint> {
        let sums: Vec<_> = expected.0.iter().map(|source| real_sums(simd, source, source, &self.0.rows())).collect();
        let hint = |lane| Hint::from_fn(sums.len(), self.0.height(), |source, k| sums[source][k][0][lane]);
        (0..width::<S>()).map(hint).collect()
    }
}

/// The orders that make every bin's profiles agree. Bin k is centred on (k + ½) · `bin_hertz`.
/// With `hints`, the sources come in their order.
pub fn align<S: Simd>(simd: S, profiles: &[Profiles], bin_hertz: f32, hints: Option<&[Hint]>) -> Orders {
    if profiles[0].height() == 1 {
        return vec![vec![0]; profiles.len()];
    }
    let bin = |hertz: f32| ((hertz / bin_hertz) as usize).clamp(1, profiles.len());
    let reliable = bin(RELIABLE_HERTZ.start) - 1..bin(RELIABLE_HERTZ.end);
    let sampled = reliable.clone().step_by(reliable.len().div_ceil(SAMPLED_BINS));
    let sample: Vec<_> = sampled.clone().map(|bin| &profiles[bin]).collect();
    let none = Hint::filled(profiles[0].height(), profiles[0].height(), 0.0);
    let sampled_hints: Vec<&Hint> = sampled.map(|bin| hints.map_or(&none, |hints| &hints[bin])).collect();
    let start = |start: usize| {
        if start < STARTS {
            return sample[(2 * start + 1) * sample.len() / (2 * STARTS)].clone();
        }
        let mut sums = Matrix::filled(profiles[0].height(), profiles[0].columns(), 0.0);
        for (profiles, &hint) in sample.iter().zip(&sampled_hints) {
            add(simd, &mut sums, profiles, best_order(hint.clone()), 1.0);
        }
        normalise(simd, &mut sums);
        sums
    };
    let candidates = (0..STARTS + usize::from(hints.is_some())).into_par_iter();
    let candidates: Vec<_> =
        candidates.map(|index| Consensus::new(simd, &sample, &sampled_hints, &start(index), index == STARTS)).collect();
    let Some(Consensus { centroids, .. }) = candidates.into_iter().max_by(|a, b| a.merit.total_cmp(&b.merit)) else {
        return Vec::new();
    };
    let bins = profiles.par_iter().enumerate().map(|(bin, profiles)| {
        let mut own = none.clone();
        add_correlations(simd, profiles, profiles, &mut own);
        Bin { profiles, own, hint: hints.map_or(&none, |hints| &hints[bin]) }
    });
    let bins: Vec<_> = bins.collect();
    let first_order =
        |choice: &mut Choice, bin: &Bin| choice.weigh(simd, &centroids, bin.profiles, bin.hint, 1.0).best().to_vec();
    let mut orders: Orders = bins.par_iter().map_init(|| Choice::new(centroids.height()), first_order).collect();
    for hertz in REACHES_HERTZ {
        follow_neighbours(simd, &bins, &mut orders, (hertz / bin_hertz).round() as usize);
    }
    orders
}

/// What a sample of the bins agrees on, from one start.
struct Consensus {
    /// In the hints' order.
    centroids: Profiles,
    merit: f32,
}

impl Consensus {
    /// A start that `is_hinted` is in the hints' order, and keeps to them.
    fn new<S: Simd>(simd: S, bins: &[&Profiles], hints: &[&Hint], start: &Profiles, is_hinted: bool) -> Self {
        let (fit, centroids) = cluster(simd, bins, start, hints, if is_hinted { HINTS_WEIGHT } else { 0.0 });
        // (sources, centroids)
        let mut support = Hint::filled(start.height(), start.height(), 0.0);
        let mut choice = Choice::new(start.height());
        for (profiles, hint) in bins.iter().zip(hints) {
            for (centroid, &component) in choice.weigh(simd, &centroids, profiles, hint, 0.0).best().iter().enumerate()
            {
                (0..start.height()).for_each(|source| support[source][centroid] += hint[source][component]);
            }
        }
        let order = best_order(support.clone());
        let supported = merit_of(&support, &order);
        Self { centroids: centroids.pick(order), merit: fit + HINTS_WEIGHT * supported }
    }
}

fn merit_of(merits: &Matrix<f32>, order: &[usize]) -> f32 {
    order.iter().enumerate().map(|(source, &component)| merits[source][component]).sum()
}

struct Bin<'a> {
    profiles: &'a Profiles,
    /// Its correlations with itself, by which it is taken out of its own neighbourhood.
    own: Matrix<f32>,
    hint: &'a Hint,
}

/// k-means under the constraint that a bin gives one component to each centroid, with the hints' `weight`.
/// Returns the fit and the centroids.
fn cluster<S: Simd>(simd: S, bins: &[&Profiles], start: &Profiles, hints: &[&Hint], weight: f32) -> (f32, Profiles) {
    let mut choice = Choice::new(start.height());
    let mut fit = 0.0;
    let mut centroids = start.clone();
    for _ in 0..MOST_CLUSTERING_STEPS {
        let mut sums = Matrix::filled(start.height(), start.columns(), 0.0);
        for (profiles, hint) in bins.iter().zip(hints) {
            let order = choice.weigh(simd, &centroids, profiles, hint, weight).best();
            add(simd, &mut sums, profiles, order.iter().copied(), 1.0);
        }
        let previous = std::mem::replace(&mut fit, normalise(simd, &mut sums).iter().sum());
        centroids = sums;
        if fit < previous * SETTLED {
            break;
        }
    }
    (fit, centroids)
}

/// Orders each bin by the others up to `reach` bins away, and by its hint.
fn follow_neighbours<S: Simd>(simd: S, bins: &[Bin], orders: &mut Orders, reach: usize) {
    let (sources, frames) = (bins[0].profiles.height(), bins[0].profiles.columns());
    let group = reach.div_ceil(GROUPS).max(2);
    let sum = |(bins, orders): (&[Bin], &[Vec<usize>])| {
        let mut sum = Matrix::filled(sources, frames, 0.0);
        bins.iter().zip(orders).for_each(|(bin, order)| add(simd, &mut sum, bin.profiles, order.iter().copied(), 1.0));
        sum
    };
    let sums: Vec<Profiles> = bins.par_chunks(group).zip(orders.par_chunks(group)).map(sum).collect();
    let groups = bins.par_chunks(group).zip(orders.par_chunks_mut(group)).enumerate();
    groups.for_each_init(
        || Choice::new(sources),
        |choice, (index, (bins, orders))| {
            let mut targets = Matrix::filled(sources, frames, 0.0);
            for sum in &sums[index.saturating_sub(GROUPS)..sums.len().min(index + GROUPS + 1)] {
                add(simd, &mut targets, sum, 0..sources, 1.0);
            }
            let lengths = normalise(simd, &mut targets);
            for (bin, order) in bins.iter().zip(orders) {
                choice.weigh(simd, &targets, bin.profiles, bin.hint, 1.0);
                for (source, &held) in order.iter().enumerate() {
                    (0..sources).for_each(|k| choice.merits[source][k] -= bin.own[held][k] / lengths[source]);
                }
                order.copy_from_slice(choice.best());
            }
        },
    );
}

/// Room in which one bin after another is ordered.
struct Choice {
    /// (sources, components)
    merits: Matrix<f32>,
    order: Vec<usize>,
}

impl Choice {
    fn new(sources: usize) -> Self {
        Self { merits: Matrix::filled(sources, sources, 0.0), order: vec![0; sources] }
    }

    /// Sets the merits to a bin's correlations with the targets, and its hint times `weight`.
    fn weigh<S: Simd>(
        &mut self,
        simd: S,
        targets: &Profiles,
        profiles: &Profiles,
        hint: &Hint,
        weight: f32,
    ) -> &mut Self {
        self.merits.values_mut().iter_mut().zip(hint.values()).for_each(|(merit, hint)| *merit = weight * hint);
        add_correlations(simd, targets, profiles, &mut self.merits);
        self
    }

    /// The order of the greatest merit.
    fn best(&mut self) -> &[usize] {
        let Self { merits, order } = self;
        let size = order.len();
        for (source, favourite) in order.iter_mut().enumerate() {
            *favourite = (1..size).fold(0, |best, k| if merits[source][k] > merits[source][best] { k } else { best });
        }
        // Mostly every source favours a different component, and there is nothing to settle.
        if (1..size).any(|source| order[..source].contains(&order[source])) {
            let merits = Array2::from_shape_fn((size, size), |(source, k)| f64::from(merits[source][k]));
            *order = best_assignment(merits.view()).into_iter().flatten().collect();
        }
        order
    }
}

fn best_order(merits: Matrix<f32>) -> Vec<usize> {
    Choice { order: vec![0; merits.height()], merits }.best().to_vec()
}

/// The sums are (targets, components).
#[simd]
fn add_correlations<S: Simd>(simd: S, targets: &Profiles, profiles: &Profiles, sums: &mut Matrix<f32>) {
    let size = targets.height();
    for source in 0..size {
        let mut done = 0;
        while done < size {
            let (target, sums) = (&targets[source], &mut sums[source][done..]);
            done += match size - done {
                1 => add_dots::<S, 1>(simd, target, profiles, done, sums),
                2 => add_dots::<S, 2>(simd, target, profiles, done, sums),
                3 | 5 | 6 => add_dots::<S, 3>(simd, target, profiles, done, sums),
                _ => add_dots::<S, 4>(simd, target, profiles, done, sums),
            };
        }
    }
}

/// Adds the target's inner products with N rows from `first` on.
#[inline(always)]
fn add_dots<S: Simd, const N: usize>(
    simd: S,
    target: &[f32],
    rows: &Profiles,
    first: usize,
    sums: &mut [f32],
) -> usize {
    let rows: [_; N] = std::array::from_fn(|k| &rows[first + k][..target.len()]);
    let mut partial = [splat(simd, 0.0); N];
    for step in 0..target.len() / width::<S>() {
        let frames = step * width::<S>()..(step + 1) * width::<S>();
        let target = Real::<S>::from_slice(simd, &target[frames.clone()]);
        for k in 0..N {
            partial[k] = target.mul_add(Real::<S>::from_slice(simd, &rows[k][frames.clone()]), partial[k]);
        }
    }
    for k in 0..N {
        sums[k] += partial[k].reduce_sum();
    }
    N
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
