//! A Hermitian matrix for every frame, packed into M² real rows.
//!
//! Row a·M + b holds the diagonal for a = b, √2 Re A(a, b) for a > b, and √2 Im A(b, a) for a < b.
//! Then tr(A B) is the plain inner product of the packed forms.

use std::f32::consts::{FRAC_1_SQRT_2, SQRT_2};

use super::moments::CHUNK;
use super::prelude::*;
use super::{matmul_real_each, real_sums};

/// The largest matrices that [`invert_each`] takes.
pub const MOST_INVERTED: usize = 16;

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

/// An entry of the lower triangle, from rows a·M + b and b·M + a.
#[inline(always)]
fn unpacked<S: Simd>(simd: S, re: Real<S>, im: Real<S>, is_diagonal: bool) -> Complex<S> {
    if is_diagonal { Complex::real(simd, re) } else { Complex { re, im }.scale(splat(simd, FRAC_1_SQRT_2)) }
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

/// out(k, t) = |Σₐ map(k, a) x(a, t)|², from the [`outer_products`] of x.
#[simd]
pub fn output_powers<S: Simd>(simd: S, map: &Matrix<Complex<S>>, outer: &Matrix<Real<S>>, out: &mut Matrix<Real<S>>) {
    let size = map.columns();
    let mut forms = Matrix::filled(map.height(), size * size, splat(simd, 0.0));
    for (form, row) in forms.iter_mut().zip(map.iter()) {
        for a in 0..size {
            for b in 0..size {
                form[a * size + b] = entry(row[a.min(b)].mul_conj(row[a.max(b)]), a, b);
            }
        }
    }
    matmul_real_each(simd, &forms.rows(), &outer.rows(), 0.0, out);
    keep_above(simd, out.values_mut(), 0.0);
}

/// Rounding can take a packed quadratic form below zero.
#[simd]
pub fn keep_above<S: Simd>(_: S, forms: &mut [Real<S>], least: f32) {
    for value in forms {
        *value = value.max(least);
    }
}

/// For each row of weights, the mean of weight · matrix over the frames that it covers.
#[simd]
pub fn weighted_means<S: Simd>(simd: S, packed: &Matrix<Real<S>>, weights: &[&[Real<S>]]) -> Vec<Matrix<Complex<S>>> {
    let frames = weights[0].len();
    let mut sums = Matrix::filled(weights.len().next_multiple_of(2), packed.height(), splat(simd, 0.0));
    for start in (0..frames).step_by(CHUNK) {
        let end = frames.min(start + CHUNK);
        let rows = packed.rows_within(start..end);
        for (index, pair) in weights.chunks(2).enumerate() {
            let parts = real_sums(simd, &pair[0][start..end], &pair[pair.len() - 1][start..end], &rows);
            for (entry, [first, second]) in parts.into_iter().enumerate() {
                sums[2 * index][entry] += first;
                sums[2 * index + 1][entry] += second;
            }
        }
    }
    let size = packed.height().isqrt();
    let per_frame = splat(simd, 1.0 / frames as f32);
    let mut means = vec![Matrix::zeros(simd, size, size); weights.len()];
    for (mean, sums) in means.iter_mut().zip(sums.iter()) {
        for a in 0..size {
            for b in 0..=a {
                mean[a][b] = unpacked(simd, sums[a * size + b], sums[b * size + a], a == b).scale(per_frame);
                mean[b][a] = mean[a][b].conj();
            }
        }
    }
    means
}

/// Inverts every frame's positive semidefinite matrix in place, and returns inverse · x. The diagonal is first raised
/// by `floor`, and by that share of the trace.
#[simd]
pub fn invert_each<S: Simd>(simd: S, packed: &mut Matrix<Real<S>>, x: &Tile<S>, floor: f32) -> Tile<S> {
    // With a size that is known, the loops unroll.
    match x.height() {
        2 => invert_sized::<S, 2>(simd, packed, x, floor, 2),
        3 => invert_sized::<S, 3>(simd, packed, x, floor, 3),
        4 => invert_sized::<S, 4>(simd, packed, x, floor, 4),
        size => invert_sized::<S, MOST_INVERTED>(simd, packed, x, floor, size),
    }
}

/// By the sweep operator, which is Gauss–Jordan elimination within the lower triangle, and leaves −A⁻¹.
#[inline(always)]
fn invert_sized<S: Simd, const ROOM: usize>(
    simd: S,
    packed: &mut Matrix<Real<S>>,
    x: &Tile<S>,
    floor: f32,
    size: usize,
) -> Tile<S> {
    let zero = Complex::zero(simd);
    let mut solved = Tile::zeros(simd, size, x.columns());
    let mut lower = [[zero; ROOM]; ROOM];
    let mut column = [zero; ROOM];
    for t in 0..x.columns() {
        let mut trace = splat(simd, 1.0);
        for a in 0..size {
            for b in 0..=a {
                lower[a][b] = unpacked(simd, packed[a * size + b][t], packed[b * size + a][t], a == b);
            }
            trace += lower[a][a].re;
        }
        let load = trace * floor;
        for k in 0..size {
            let pivot = (lower[k][k].re + load).max(load).recip();
            for a in 0..size {
                column[a] = if a < k { lower[k][a].conj() } else { lower[a][k] };
            }
            for a in 0..size {
                let scaled = column[a].scale(pivot);
                for b in 0..a + 1 {
                    lower[a][b] = match (a == k, b == k) {
                        (true, true) => Complex::real(simd, -pivot),
                        (true, false) => column[b].conj().scale(pivot),
                        (false, true) => scaled,
                        (false, false) => lower[a][b] - scaled.mul_conj(column[b]),
                    };
                }
            }
        }
        for a in 0..size {
            let mut sum = zero;
            for b in 0..size {
                let inverse = zero - lower[a.max(b)][a.min(b)];
                sum = if b > a { sum.add_product_conj(x[b][t], inverse) } else { sum.add_product(inverse, x[b][t]) };
                packed[a * size + b][t] = entry(inverse, a, b);
            }
            solved[a][t] = sum;
        }
    }
    solved
}
