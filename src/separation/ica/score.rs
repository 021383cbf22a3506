//! Score functions ψ = −∂ ln p / ∂y*, on outputs y of unit power, with u = |y|².
//!
//! A fitted score is ψ = Σₘ αₘ fₘ with α = C⁻¹c, where Cₗₘ = E[Re fₗ fₘ*] and cₘ = E[Re ∂fₘ/∂y]: the
//! least-squares fit to the true score, which integration by parts takes out of the problem.

use crate::lanes::prelude::*;
use crate::lanes::{Cholesky, mean};

/// Rounds off the Laplace density's peak, 40 dB under the mean power.
const LAPLACE_FLOOR: f32 = 1e-4;
/// The offsets in the fitted scores' terms (u + ε)^(−1/2) and (u + ε)⁻¹.
const ROOT_FLOOR: f32 = 0.01;
const RECIPROCAL_FLOOR: f32 = 0.1;

/// Turns powers into the Laplace score's φ(u) = u^(−1/2), where ψ = φ(u) y.
#[simd]
pub fn laplace<S: Simd>(simd: S, powers: &mut [Real<S>]) {
    let level = mean(simd, powers) + 1e-20;
    let floor = level * LAPLACE_FLOOR;
    let gain = level.sqrt();
    for power in powers {
        *power = gain * (*power + floor).sqrt().approximate_recip();
    }
}

/// Turns powers into φ(u) = α₀ + α₁ (u + 0.01)^(−1/2) + α₂ (u + 0.1)⁻¹, fitted to them.
///
/// With α ≥ 0, φ is positive and decreasing, as iterative projection needs.
#[simd]
pub fn adaptive<S: Simd>(simd: S, powers: &mut [Real<S>]) {
    let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
    let unit = (mean(simd, powers) + 1e-20).recip();
    let (mut gram, mut pull) = ([[zero; 3]; 3], [zero; 3]);
    for &power in &*powers {
        let u = power * unit;
        let basis = [one, (u + ROOT_FLOOR).sqrt().recip(), (u + RECIPROCAL_FLOOR).recip()];
        // cₘ = E[φₘ + u φₘ′]
        pull[0] += one;
        pull[1] += basis[1] - u * basis[1] * basis[1] * basis[1] * 0.5;
        pull[2] += basis[2] - u * basis[2] * basis[2];
        for l in 0..3 {
            for m in 0..=l {
                gram[l][m] = (basis[l] * u).mul_add(basis[m], gram[l][m]);
            }
        }
    }
    let alpha = fit_nonnegative(simd, gram, pull);
    for power in powers {
        let u = *power * unit;
        *power = alpha[0] + alpha[1] / (u + ROOT_FLOOR).sqrt() + alpha[2] / (u + RECIPROCAL_FLOOR);
    }
}

/// C⁻¹c from C's lower triangle, over the terms in the bit set `terms`; the others get zero.
#[inline(always)]
fn fit<S: Simd>(simd: S, gram: [[Real<S>; 3]; 3], pull: [Real<S>; 3], terms: usize) -> [Real<S>; 3] {
    let mut matrix = Matrix::zeros(simd, 3, 3);
    let mut alpha = [Complex::zero(simd); 3];
    for l in (0..3).filter(|l| terms >> l & 1 == 1) {
        alpha[l].re = pull[l];
        for m in (0..=l).filter(|m| terms >> m & 1 == 1) {
            matrix[l][m].re = gram[l][m];
        }
    }
    Cholesky::new(simd, matrix, 1e-5).solve(&mut alpha);
    [alpha[0].re, alpha[1].re, alpha[2].re]
}

/// The best fit with α ≥ 0. It is the free fit over some set of terms, and the larger αᵀc, the closer.
#[inline(always)]
fn fit_nonnegative<S: Simd>(simd: S, gram: [[Real<S>; 3]; 3], pull: [Real<S>; 3]) -> [Real<S>; 3] {
    let zero = splat(simd, 0.0);
    let mut best = [splat(simd, 1.0), zero, zero];
    let mut best_gain = zero;
    for terms in 1..8 {
        let alpha = fit(simd, gram, pull, terms);
        let gain = alpha[0] * pull[0] + alpha[1] * pull[1] + alpha[2] * pull[2];
        let better = gain.simd_gt(best_gain) & alpha[0].min(alpha[1]).min(alpha[2]).simd_ge(0.0);
        best_gain = better.select(gain, best_gain);
        for m in 0..3 {
            best[m] = better.select(alpha[m], best[m]);
        }
    }
    best
}

/// ψ = α₀ Re y + j α₁ Im y + α₂ φ(u) y, for y whose parts are uncorrelated. α is free, so the source may be Gaussian too.
///
/// For heavy tails φ = (u + 0.01)^(−1/2). For light ones φ = u − 2, the kurtosis: a sharper term would fit the
/// clusters in a mixture of constellations, and hold it there.
#[derive(Clone, Copy)]
pub struct Noncircular<S: Simd> {
    simd: S,
    alpha: [Real<S>; 3],
    heavy: S::mask32s,
}

/// The fourth cumulant E|y|⁴ − 2 (E|y|²)² − |E y²|², which is positive for tails heavier than a Gaussian's.
#[simd]
pub fn cumulant<S: Simd>(simd: S, y: &[Complex<S>]) -> Real<S> {
    let mut fourth = splat(simd, 0.0);
    let mut second = splat(simd, 0.0);
    let mut square = Complex::zero(simd);
    for &y in y {
        (fourth, second, square) = (y.power().mul_add(y.power(), fourth), second + y.power(), square.add_product(y, y));
    }
    (fourth - (second * second * 2.0 + square.power()) / y.len() as f32) / y.len() as f32
}

impl<S: Simd> Noncircular<S> {
    /// Added to E (Im y)², to keep α₁ finite for a source with no imaginary part at all, such as BPSK.
    const THINNEST: f32 = 1e-2;
    /// Added to E |φ y|², to keep α₂ finite for a source of constant modulus.
    const ROUNDEST: f32 = 1e-2;

    #[simd]
    pub fn fit(simd: S, y: &[Complex<S>]) -> Self {
        let zero = splat(simd, 0.0);
        let count = y.len() as f32;
        let heavy = cumulant(simd, y).simd_gt(0.0);
        let (mut gram, mut pull) = ([[zero; 3]; 3], [splat(simd, 0.5 * count), splat(simd, 0.5 * count), zero]);
        let (thickness, roundness) =
            (heavy.select(zero, splat(simd, Self::THINNEST)), heavy.select(zero, splat(simd, Self::ROUNDEST)));
        for y in y {
            let (re, im, [_, phi, slope]) = (y.re * y.re, y.im * y.im, circular_term(simd, heavy, y.power()));
            gram[0][0] += re;
            gram[1][1] += im + Self::THINNEST;
            gram[2] = [
                gram[2][0] + re * phi,
                gram[2][1] + (im + thickness) * phi,
                gram[2][2] + (re + im + thickness) * phi * phi + roundness,
            ];
            pull[2] += (re + im).mul_add(slope, phi);
        }
        Self { simd, alpha: fit(simd, gram, pull, 0b111), heavy }
    }

    #[inline(always)]
    pub fn score(self, y: Complex<S>) -> Complex<S> {
        let circular = self.alpha[2] * circular_term(self.simd, self.heavy, y.power())[1];
        Complex { re: y.re * (self.alpha[0] + circular), im: y.im * (self.alpha[1] + circular) }
    }

    /// ∂Re ψ / ∂Re y and ∂Im ψ / ∂Im y
    #[inline(always)]
    pub fn slopes(self, y: Complex<S>) -> [Real<S>; 2] {
        let [_, phi, slope] = circular_term(self.simd, self.heavy, y.power());
        [
            self.alpha[0] + self.alpha[2] * (phi + y.re * y.re * slope * 2.0),
            self.alpha[1] + self.alpha[2] * (phi + y.im * y.im * slope * 2.0),
        ]
    }

    /// −ln p(y), up to a constant.
    #[inline(always)]
    pub fn negative_log_likelihood(self, y: Complex<S>) -> Real<S> {
        self.alpha[0] * y.re * y.re
            + self.alpha[1] * y.im * y.im
            + self.alpha[2] * circular_term(self.simd, self.heavy, y.power())[0]
    }
}

/// φ's integral, φ and φ′.
#[inline(always)]
fn circular_term<S: Simd>(simd: S, heavy: S::mask32s, u: Real<S>) -> [Real<S>; 3] {
    let root = (u + ROOT_FLOOR).sqrt();
    let centred = u - 2.0;
    let sharp = root.recip();
    [
        heavy.select(root * 2.0, centred * centred * 0.5),
        heavy.select(sharp, centred),
        heavy.select(sharp * sharp * sharp * -0.5, splat(simd, 1.0)),
    ]
}
