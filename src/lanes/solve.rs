//! Products and Hermitian solves of small matrices.

use super::prelude::*;

/// The matrix product a · b.
pub fn product<S: Simd>(simd: S, a: &Matrix<Complex<S>>, b: &Matrix<Complex<S>>) -> Matrix<Complex<S>> {
    super::matmul(simd, a, &b.rows())
}

/// A = L Lᴴ for a Hermitian positive semidefinite A.
pub struct Cholesky<S: Simd> {
    simd: S,
    /// L below the diagonal, and the reciprocal of L's diagonal on it.
    factor: Matrix<Complex<S>>,
}

/// A pivot under this share of its diagonal entry is rounding error in f32.
const LOST_PIVOT: f32 = 2e-7;
/// A diagonal entry under this belongs to a row of zeros.
const EMPTY: f32 = 1e-24;

impl<S: Simd> Cholesky<S> {
    /// Factors the matrix whose lower triangle is given, with its diagonal raised by the share
    /// `loading`. An unknown that depends on the earlier ones is left at zero by [`Self::solve`].
    #[simd]
    pub fn new(simd: S, mut matrix: Matrix<Complex<S>>, loading: f32) -> Self {
        let size = matrix.height();
        for i in 0..size {
            let (above, rest) = matrix.values_mut().split_at_mut(i * size);
            let row = &mut rest[..=i];
            for (j, earlier) in above.chunks_exact(size).enumerate() {
                row[j] = (row[j] - inner(simd, &row[..j], &earlier[..j])).scale(earlier[j].re);
            }
            let diagonal = row[i].re * (1.0 + loading);
            let pivot = diagonal - inner(simd, &row[..i], &row[..i]).re;
            let usable = pivot.simd_gt(diagonal * LOST_PIVOT + EMPTY);
            row[i] = Complex::real(simd, usable.select(pivot.sqrt().recip(), splat(simd, 0.0)));
        }
        Self { simd, factor: matrix }
    }

    /// Turns b into A⁻¹ b.
    pub fn solve(&self, b: &mut [Complex<S>]) {
        substitute(self.simd, &self.factor, b);
    }

    /// A⁻¹
    pub fn inverse(&self) -> Matrix<Complex<S>> {
        let mut columns = Matrix::identity(self.simd, self.factor.height());
        columns.iter_mut().for_each(|column| self.solve(column));
        columns.transposed()
    }

    /// ln det A
    pub fn log_determinant(&self) -> Real<S> {
        let diagonal = |lane| (0..self.factor.height()).map(move |k| self.factor[k][k].re[lane]);
        Real::<S>::from_fn(self.simd, |lane| {
            diagonal(lane).map(|reciprocal: f32| -2.0 * reciprocal.max(1e-12).ln()).sum()
        })
    }
}

/// Σ a b*, in two chains to hide the latency.
#[inline(always)]
fn inner<S: Simd>(simd: S, a: &[Complex<S>], b: &[Complex<S>]) -> Complex<S> {
    let ((a_pairs, a_rest), (b_pairs, b_rest)) = (a.as_chunks::<2>(), b.as_chunks::<2>());
    let (mut even, mut odd) = (Complex::zero(simd), Complex::zero(simd));
    for (a, b) in a_pairs.iter().zip(b_pairs) {
        even += a[0].mul_conj(b[0]);
        odd += a[1].mul_conj(b[1]);
    }
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        even = even.add_product_conj(a, b);
    }
    even + odd
}

#[simd]
fn substitute<S: Simd>(simd: S, factor: &Matrix<Complex<S>>, b: &mut [Complex<S>]) {
    for (i, row) in factor.iter().enumerate() {
        let mut known = Complex::zero(simd);
        for (&l, &b) in row[..i].iter().zip(&*b) {
            known += l * b;
        }
        b[i] = (b[i] - known).scale(row[i].re);
    }
    for (i, row) in factor.iter().enumerate().rev() {
        let solved = b[i].scale(row[i].re);
        b[i] = solved;
        for (b, &l) in b[..i].iter_mut().zip(row) {
            *b -= solved.mul_conj(l);
        }
    }
}
