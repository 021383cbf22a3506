//! A Hermitian matrix for every frame, packed into M² real rows.
//!
//! Row a·M + b holds the diagonal for a = b, √2 Re A(a, b) for a > b, and √2 Im A(b, a) for a < b.
//! Then tr(A B) is the plain inner product of the packed forms.

use std::f32::consts::{FRAC_1_SQRT_2, SQRT_2};

use super::prelude::*;
use super::real_sums;

/// One matrix, packed.
#[inline(always)]
pub fn pack<S: Simd>(matrix: &Matrix<Complex<S>>) -> Vec<Real<S>> {
    let size = matrix.height();
    let mut packed = Vec::with_capacity(size * size);
    for a in 0..size {
        for b in 0..size {
            packed.push(entry(matrix[a.max(b)][a.min(b)], a, b));
        }
    }
    packed
}

/// Row a·M + b, from the matrix's entry in the lower triangle.
#[inline(always)]
fn entry<S: Simd>(lower: Complex<S>, a: usize, b: usize) -> Real<S> {
    if a == b { lower.re } else { (if a > b { lower.re } else { lower.im }) * SQRT_2 }
}

#[inline(always)]
fn unpack<S: Simd>(simd: S, packed: &[Real<S>], stride: usize, matrix: &mut Matrix<Complex<S>>) {
    let size = matrix.height();
    for a in 0..size {
        matrix[a][a] = Complex::real(simd, packed[(a * size + a) * stride]);
        for b in 0..a {
            let lower = Complex { re: packed[(a * size + b) * stride], im: packed[(b * size + a) * stride] };
            matrix[a][b] = lower.scale(splat(simd, FRAC_1_SQRT_2));
            matrix[b][a] = matrix[a][b].conj();
        }
    }
}

/// x xᴴ in every frame.
#[simd]
pub fn outer_products<S: Simd>(simd: S, x: &[&[Complex<S>]]) -> Matrix<Real<S>> {
    let mut packed = Matrix::filled(x.len() * x.len(), x[0].len(), splat(simd, 0.0));
    for (index, row) in packed.iter_mut().enumerate() {
        let a = index / x.len();
        let b = index % x.len();
        for ((out, first), &second) in row.iter_mut().zip(x[a.max(b)]).zip(x[a.min(b)]) {
            *out = entry(first.mul_conj(second), a, b);
        }
    }
    packed
}

/// The mean of weight · matrix over the frames that `weights` covers.
#[simd]
pub fn weighted_mean<S: Simd>(simd: S, packed: &Matrix<Real<S>>, weights: &[Real<S>]) -> Matrix<Complex<S>> {
    let mut means = Vec::with_capacity(packed.height());
    for [sum, _] in real_sums(simd, weights, weights, &packed.rows()) {
        means.push(sum / weights.len() as f32);
    }
    let mut matrix = Matrix::zeros(simd, means.len().isqrt(), means.len().isqrt());
    unpack(simd, &means, 1, &mut matrix);
    matrix
}

/// Inverts every frame's positive semidefinite matrix in place, by Gauss–Jordan elimination, and returns
/// inverse · x. The diagonal is first raised by `floor`, and by that share of the trace.
#[simd]
pub fn invert_each<S: Simd>(simd: S, packed: &mut Matrix<Real<S>>, x: &Tile<S>, floor: f32) -> Tile<S> {
    let (size, frames) = (x.height(), x.columns());
    let (mut solved, mut matrix) = (Tile::zeros(simd, size, frames), Matrix::zeros(simd, size, size));
    for t in 0..frames {
        unpack(simd, &packed.values()[t..], frames, &mut matrix);
        let load = (matrix.trace() + 1.0) * floor;
        for k in 0..size {
            matrix[k][k].re += load;
        }
        for k in 0..size {
            let pivot = matrix[k][k].re.max(load).recip();
            matrix[k][k] = Complex::real(simd, splat(simd, 1.0));
            for value in &mut matrix[k] {
                *value = value.scale(pivot);
            }
            for a in (0..size).filter(|&a| a != k) {
                let factor = std::mem::replace(&mut matrix[a][k], Complex::zero(simd));
                for b in 0..size {
                    matrix[a][b] = matrix[a][b] - factor * matrix[k][b];
                }
            }
        }
        for a in 0..size {
            for b in 0..size {
                solved[a][t] = solved[a][t].add_product(matrix[a][b], x[b][t]);
                packed[a * size + b][t] = entry(matrix[a.max(b)][a.min(b)], a, b);
            }
        }
    }
    solved
}
