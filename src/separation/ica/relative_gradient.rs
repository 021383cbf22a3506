//! The relative gradient step (Cardoso and Adalı, 2006) B ← (I − μH) B for the noncircular score,
//! with H = E[ψ(y) yᴴ] − I.

use super::demixer::Demixer;
use super::score::Noncircular;
use crate::lanes::prelude::*;
use crate::lanes::{Cholesky, cross_sums, matmul, product};

/// The step sizes μ that each bin tries, in units of one over the curvature; it takes the likeliest, or none.
const STEPS: [f32; 3] = [1.0, 0.3, 0.05];
const LEAST_DETERMINANT: f32 = 0.1;

/// The diagonal map that gives each output unit power and a real, positive E y²: then Re y and
/// Im y are uncorrelated, and Re y is the stronger.
#[simd]
pub fn normalise<S: Simd>(simd: S, y: &[&[Complex<S>]]) -> Demixer<S> {
    let mut map = Demixer::identity(simd, y.len());
    for (k, row) in y.iter().enumerate() {
        let mut power = splat(simd, 0.0);
        let mut square = Complex::zero(simd);
        for &y in *row {
            (power, square) = (power + y.power(), square.add_product(y, y));
        }
        for lane in (0..width::<S>()).filter(|&lane| power[lane] > 1e-20) {
            let size = (power[lane] / row.len() as f32).sqrt();
            let factor = num_complex::Complex32::from_polar(size, square.lane(lane).arg() / 2.0);
            map.forward[k][k].set_lane(lane, factor.inv());
            map.inverse[k][k].set_lane(lane, factor);
        }
    }
    map
}

/// What sets the likelihood's curvature in each entry of H. A thin source, such as BPSK, makes it differ a hundredfold
/// between an entry's real and imaginary parts.
struct Output<S: Simd> {
    /// E (Im y)²
    thinness: Real<S>,
    /// The mean slope of the score along the real axis, and across it.
    along: Real<S>,
    across: Real<S>,
}

impl<S: Simd> Output<S> {
    /// For the real and the imaginary part of the entry that adds `other` to this output.
    #[inline(always)]
    fn curvatures(&self, other: &Self) -> [Real<S>; 2] {
        let shift = (self.across - self.along) * other.thinness;
        [self.along + shift, self.across - shift]
    }
}

/// The determinant couples the entries (k, l) and (l, k), so that their curvature is the matrix (h₀, 1; 1, h₁).
/// This is the first part of its inverse times the gradient. Two Gaussians make it singular, so it is raised.
#[inline(always)]
fn newton<S: Simd>(h: [Real<S>; 2], gradient: [Real<S>; 2]) -> Real<S> {
    let raise = ((h[0] * h[1]).recip() * (1.0 + LEAST_DETERMINANT)).max(1.0).sqrt();
    (h[1] * raise * gradient[0] - gradient[1]) / (h[0] * h[1] * raise * raise - 1.0)
}

/// One step from normalised outputs, which never lowers the likelihood under the scores fitted to them.
#[simd]
pub fn step<S: Simd>(simd: S, y: &[&[Complex<S>]]) -> Demixer<S> {
    let size = y.len();
    let per_frame = 1.0 / y[0].len() as f32;
    let scores: Vec<_> = y.iter().map(|row| Noncircular::fit(simd, row)).collect();
    let (mut psi, mut outputs) = (Tile::from_rows(y), Vec::with_capacity(size));
    for (row, score) in psi.iter_mut().zip(&scores) {
        let mut sums = [splat(simd, 0.0); 3];
        for value in row {
            let [along, across] = score.slopes(*value);
            sums = [value.im.mul_add(value.im, sums[0]), sums[1] + along, sums[2] + across];
            *value = score.score(*value);
        }
        let (along, across) = ((sums[1] * per_frame).max(0.5), (sums[2] * per_frame).max(0.5));
        outputs.push(Output::<S> { thinness: sums[0] * per_frame, along, across });
    }
    // The diagonal of H would only rescale and turn each output, which `normalise` does exactly.
    let gradient = cross_sums(simd, &psi.rows(), y);
    let mut direction = Matrix::zeros(simd, size, size);
    for k in 0..size {
        for l in (0..size).filter(|&l| l != k) {
            let ([own_re, own_im], [other_re, other_im]) =
                (outputs[k].curvatures(&outputs[l]), outputs[l].curvatures(&outputs[k]));
            let (own, other) = (gradient[k][l], gradient[l][k]);
            direction[k][l] = Complex {
                re: newton::<S>([own_re, other_re], [own.re, other.re]),
                im: newton::<S>([own_im, other_im], [own.im, -other.im]),
            };
        }
    }
    let mut best = Matrix::identity(simd, size);
    let mut least = splat(simd, 0.0);
    for step in STEPS {
        let mut trial = Matrix::identity(simd, size);
        for k in 0..size {
            for l in (0..size).filter(|&l| l != k) {
                trial[k][l] = direction[k][l].scale(splat(simd, -step * per_frame));
            }
        }
        let cost = added_surprise(simd, y, &matmul(simd, &trial, y), &scores) - gram(simd, &trial).log_determinant();
        let better = cost.simd_lt(least);
        least = better.select(cost, least);
        for (best, trial) in best.values_mut().iter_mut().zip(trial.values()) {
            *best = trial.where_or(better, *best);
        }
    }
    // U⁻¹ = Uᴴ (U Uᴴ)⁻¹, which is sound for a matrix this near the identity.
    let adjoint = Matrix::from_fn(size, size, |k, l| best[l][k].conj());
    Demixer { inverse: product(simd, &adjoint, &gram(simd, &best).inverse()), forward: best }
}

/// U Uᴴ, factored.
fn gram<S: Simd>(simd: S, u: &Matrix<Complex<S>>) -> Cholesky<S> {
    Cholesky::new(simd, cross_sums(simd, &u.rows(), &u.rows()), 0.0)
}

/// The rise in −Σₖ E[ln pₖ(yₖ)] from y to `moved`. Taken sample by sample, it is not lost in the rounding of two sums.
#[simd]
fn added_surprise<S: Simd>(simd: S, y: &[&[Complex<S>]], moved: &Tile<S>, scores: &[Noncircular<S>]) -> Real<S> {
    let mut sum = splat(simd, 0.0);
    for ((row, moved), score) in y.iter().zip(moved.iter()).zip(scores) {
        for (&before, &after) in row.iter().zip(moved) {
            sum += score.negative_log_likelihood(after) - score.negative_log_likelihood(before);
        }
    }
    sum / y[0].len() as f32
}
