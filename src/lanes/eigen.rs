//! Eigenvalues and eigenvectors of a Hermitian matrix, by cyclic Jacobi rotations.

use super::prelude::*;

/// Jacobi converges quadratically; this many sweeps are enough for the largest matrix.
const MAX_SWEEPS: usize = 12;
/// An off-diagonal entry is left alone when its square is under this share of its diagonal entries' product.
const NEGLIGIBLE: f32 = 1e-12;

/// The eigenvalues, falling, and U with A = Uᴴ diag(values) U: row k of U takes x to its k-th principal component.
#[simd]
pub fn eigen<S: Simd>(simd: S, mut matrix: Matrix<Complex<S>>) -> (Vec<Real<S>>, Matrix<Complex<S>>) {
    let size = matrix.height();
    // With a trace of 1, squares of entries neither overflow nor underflow.
    let trace = matrix.trace() + 1e-30;
    for entry in matrix.values_mut() {
        *entry = entry.scale(trace.recip());
    }
    let mut basis = Matrix::identity(simd, size);
    for _ in 0..MAX_SWEEPS {
        let mut rotated = false;
        for p in 0..size {
            for q in p + 1..size {
                rotated |= rotate(simd, &mut matrix, &mut basis, p, q);
            }
        }
        if !rotated {
            break;
        }
    }
    let mut values = Vec::with_capacity(size);
    for k in 0..size {
        values.push(matrix[k][k].re.max(0.0) * trace);
    }
    for p in 0..size {
        for q in p + 1..size {
            let swap = values[q].simd_gt(values[p]);
            (values[p], values[q]) = (values[p].max(values[q]), values[p].min(values[q]));
            for k in 0..size {
                let (upper, lower) = (basis[p][k], basis[q][k]);
                (basis[p][k], basis[q][k]) = (lower.where_or(swap, upper), upper.where_or(swap, lower));
            }
        }
    }
    (values, basis)
}

/// A ← G A Gᴴ and U ← G U, with the plane rotation G that zeroes A(p, q). False if no lane needs it.
#[inline(always)]
fn rotate<S: Simd>(simd: S, a: &mut Matrix<Complex<S>>, u: &mut Matrix<Complex<S>>, p: usize, q: usize) -> bool {
    let off = a[p][q];
    let upper = a[p][p].re;
    let lower = a[q][q].re;
    let needed = off.power().simd_gt((upper * lower).abs() * NEGLIGIBLE + 1e-24);
    if !needed.any_true() {
        return false;
    }
    // tan θ = |off| · slope, the smaller of the two angles that will do.
    let half_gap = (upper - lower) * 0.5;
    let slope = (half_gap + half_gap.mul_add(half_gap, off.power()).sqrt().copysign(half_gap)).recip();
    let slope = needed.select(slope, splat(simd, 0.0));
    let shift = off.power() * slope;
    let cosine = shift.mul_add(slope, 1.0).sqrt().recip();
    let sine = off.scale(slope * cosine);
    for matrix in [&mut *a, u] {
        for k in 0..matrix.columns() {
            let (x, y) = (matrix[p][k], matrix[q][k]);
            matrix[p][k] = x.scale(cosine).add_product(sine, y);
            matrix[q][k] = y.scale(cosine) - x.mul_conj(sine);
        }
    }
    for k in 0..a.height() {
        (a[k][p], a[k][q]) = (a[p][k].conj(), a[q][k].conj());
    }
    (a[p][p], a[q][q]) = (Complex::real(simd, upper + shift), Complex::real(simd, lower - shift));
    (a[p][q], a[q][p]) = (Complex::zero(simd), Complex::zero(simd));
    true
}
