//! The demixing matrices of one tile, each with the way back to the channels.

use crate::lanes::prelude::*;
use crate::lanes::{matmul, powers, product};

/// A linear map and its inverse; where the map drops directions, its right inverse.
#[derive(Clone)]
pub struct Demixer<S: Simd> {
    pub forward: Matrix<Complex<S>>,
    pub inverse: Matrix<Complex<S>>,
}

impl<S: Simd> Demixer<S> {
    pub fn identity(simd: S, size: usize) -> Self {
        Self { forward: Matrix::identity(simd, size), inverse: Matrix::identity(simd, size) }
    }

    /// This map, followed by `next`.
    pub fn then(&self, simd: S, next: &Self) -> Self {
        Self {
            forward: product(simd, &next.forward, &self.forward),
            inverse: product(simd, &self.inverse, &next.inverse),
        }
    }

    /// The map to the first outputs alone, at `most` so many.
    pub fn leading(&self, most: usize) -> Self {
        let outputs = self.forward.height().min(most);
        Self {
            forward: self.forward.pick(0..outputs),
            inverse: Matrix::from_rows(&self.inverse.rows_within(0..outputs)),
        }
    }

    /// This square map on the first rows of `size`, leaving the others as they are.
    pub fn grown(&self, simd: S, size: usize) -> Self {
        let mut grown = Self::identity(simd, size);
        for (large, small) in [(&mut grown.forward, &self.forward), (&mut grown.inverse, &self.inverse)] {
            large.iter_mut().zip(small.iter()).for_each(|(large, small)| large[..small.len()].copy_from_slice(small));
        }
        grown
    }

    /// The power that each of the first `outputs` brings to all the channels of x together: (outputs, frames).
    pub fn heard_powers(&self, simd: S, x: &[&[Complex<S>]], outputs: usize) -> Matrix<Real<S>> {
        powers(simd, &matmul(simd, &heard_rows(simd, self, outputs), x).rows())
    }
}

/// The first rows of the map, each times the length of its column of the inverse.
#[simd]
fn heard_rows<S: Simd>(simd: S, map: &Demixer<S>, outputs: usize) -> Matrix<Complex<S>> {
    let mut rows = map.forward.pick(0..outputs);
    for (output, row) in rows.iter_mut().enumerate() {
        let mut reach = splat(simd, 0.0);
        for channel in map.inverse.iter() {
            reach += channel[output].power();
        }
        for entry in row {
            *entry = entry.scale(reach.sqrt());
        }
    }
    rows
}
