//! Knowing talkers again from block to block where they are not located: by their spatial covariances, which also
//! hold the room's reflections.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::steering::Slot;
use crate::lanes::prelude::*;
use crate::lanes::weighted_covariances;
use crate::separation::cacgmm::Mixture;
use crate::separation::power::{into_shares, inverse_power};

/// The least that is left of the earlier blocks' weight at each new one.
const KEPT: f32 = 0.7;

pub struct Memory<S: Simd> {
    /// The slots that the covariances cover.
    slots: Vec<usize>,
    /// For each talker and tile, Σ x xᴴ / |x|² over the points that the talker holds.
    covariances: BTreeMap<usize, Vec<Matrix<Complex<S>>>>,
}

impl<S: Simd> Default for Memory<S> {
    fn default() -> Self {
        Self { slots: Vec::new(), covariances: BTreeMap::new() }
    }
}

impl<S: Simd> Memory<S> {
    /// Takes in a block's posteriors, whose first rows are those of `talkers`, unless it lacks some microphones.
    pub fn learn(&mut self, simd: S, x: &[Tile<S>], slots: &[Slot], talkers: &[usize], posteriors: &[Matrix<Real<S>>]) {
        let numbers: Vec<usize> = slots.iter().map(|slot| slot.slot).collect();
        if numbers.len() > self.slots.len() {
            *self = Self { slots: numbers, ..Self::default() };
        } else if numbers != self.slots || numbers.is_empty() {
            return;
        }
        let tiles = x.par_iter().zip(posteriors).map(|(x, posteriors)| held(simd, &rows(x, slots), posteriors));
        let tiles: Vec<_> = tiles.collect();
        for (class, &talker) in talkers.iter().enumerate() {
            let mut now: Vec<_> = tiles.iter().map(|tile| tile[class].clone()).collect();
            for (now, earlier) in now.iter_mut().zip(self.covariances.get(&talker).into_iter().flatten()) {
                // It fades no faster than it is renewed, and so outlasts a long silence.
                let kept = (splat(simd, 1.0) - now.trace() / (earlier.trace() + 1e-20)).max(KEPT);
                let pairs = now.values_mut().iter_mut().zip(earlier.values());
                pairs.for_each(|(now, &earlier)| *now = now.add_scaled(earlier, kept));
            }
            self.covariances.insert(talker, now);
        }
    }

    /// For each tile, the `talkers`' shares of each point, or `None` if too little is remembered. The first talkers are
    /// located, and those of them who are not remembered keep the share that `by_steering` gives them.
    pub fn recognise(
        &self,
        simd: S,
        x: &[Tile<S>],
        slots: &[Slot],
        talkers: &[usize],
        by_steering: &[Matrix<Real<S>>],
    ) -> Option<Vec<Matrix<Real<S>>>> {
        let position = |slot: &Slot| Some((*slot, self.slots.iter().position(|&known| known == slot.slot)?));
        let (shared, positions): (Vec<Slot>, Vec<usize>) = slots.iter().filter_map(position).unzip();
        let is_known = |class: &usize| self.covariances.contains_key(&talkers[*class]);
        if shared.is_empty() || !(by_steering[0].height()..talkers.len()).all(|class| is_known(&class)) {
            return None;
        }
        let (known, new): (Vec<usize>, Vec<usize>) = (0..talkers.len()).partition(is_known);
        let tiles = x.par_iter().enumerate().map(|(tile, x)| {
            let part = |class: &usize| {
                let whole = &self.covariances[&talkers[*class]][tile];
                Matrix::from_fn(positions.len(), positions.len(), |a, b| whole[positions[a]][positions[b]])
            };
            let covariances: Vec<_> = known.iter().map(part).collect();
            let remembered = Mixture::posteriors_under(simd, &Tile::from_rows(&rows(x, &shared)), &covariances);
            let mut shares = Matrix::filled(talkers.len(), x.columns(), splat(simd, 0.0));
            known.iter().zip(remembered.iter()).for_each(|(&class, row)| shares[class].copy_from_slice(row));
            new.iter().for_each(|&class| shares[class].copy_from_slice(&by_steering[tile][class]));
            into_shares(simd, &mut shares);
            shares
        });
        Some(tiles.collect())
    }
}

fn rows<'a, S: Simd>(x: &'a Tile<S>, slots: &[Slot]) -> Vec<&'a [Complex<S>]> {
    slots.iter().map(|slot| &x[slot.row]).collect()
}

/// Each class's covariance of directions. Quiet points, which are noise as much as anyone's, count less.
#[simd]
fn held<S: Simd>(simd: S, x: &[&[Complex<S>]], posteriors: &Matrix<Real<S>>) -> Vec<Matrix<Complex<S>>> {
    const QUIET: f32 = 0.1;
    let unit = inverse_power(simd, x, QUIET);
    let mut weights = posteriors.clone();
    for row in weights.iter_mut() {
        for (weight, &unit) in row.iter_mut().zip(&unit) {
            *weight = (*weight * *weight + 1e-6) * unit;
        }
    }
    weighted_covariances(simd, x, &weights.rows())
}
