//! Iterative projection (Ono, 2011): the update of a demixing matrix that the ICA and the refinement share.
//!
//! Given Vₖ = E[φₖ y yᴴ] for positive weights φₖ, row k of the update U becomes wᴴ with
//! w = Vₖ⁻¹ aₖ / √(aₖᴴ Vₖ⁻¹ aₖ), where aₖ is column k of U⁻¹. This minimises
//! Σₖ wₖᴴ Vₖ wₖ − ln |det U|² over that row, so there is no step size and the likelihood never falls.
//! At the fixed point E[φₖ yₖ yₗ*] = δₖₗ, which is H = 0.
//!
//! Working on whitened channels or the current outputs, rather than on the microphones, keeps Vₖ well conditioned, as f32 needs.

use super::demixer::Demixer;
use crate::lanes::prelude::*;
use crate::lanes::{Cholesky, weighted_covariances};

/// Keeps Vₖ invertible when there are hardly more frames than channels.
const LOADING: f32 = 1e-5;

/// The update after `passes` over the rows. A row of y that is all zeros is left as it is.
pub fn project<S: Simd>(simd: S, y: &[&[Complex<S>]], weights: &[&[Real<S>]], passes: usize) -> Demixer<S> {
    improve(simd, Demixer::identity(simd, y.len()), weighted_covariances(simd, y, weights), passes)
}

/// A square `demixer` after `passes` over its rows, from the Vₖ of its inputs, which have to be about white.
#[simd]
pub fn improve<S: Simd>(
    simd: S,
    demixer: Demixer<S>,
    covariances: Vec<Matrix<Complex<S>>>,
    passes: usize,
) -> Demixer<S> {
    let Demixer { mut forward, mut inverse } = demixer;
    let size = forward.height();
    let mut factors = Vec::with_capacity(size);
    for mut covariance in covariances {
        for k in 0..size {
            let power = covariance[k][k].re;
            covariance[k][k].re = power.simd_gt(1e-20).select(power, splat(simd, 1.0));
        }
        factors.push(Cholesky::new(simd, covariance, LOADING));
    }
    let (mut w, mut change) = (vec![Complex::zero(simd); size], vec![Complex::zero(simd); size]);
    for (k, factor) in factors.iter().enumerate().cycle().take(passes * size) {
        for (w, row) in w.iter_mut().zip(inverse.iter()) {
            *w = row[k];
        }
        factor.solve(&mut w);
        change.fill(Complex::zero(simd));
        for (&w, row) in w.iter().zip(inverse.iter()) {
            for (change, &entry) in change.iter_mut().zip(row) {
                *change = change.add_product_conj(entry, w);
            }
        }
        // U⁻¹ follows by a rank-one update: its column k is rescaled, and taken out of the others.
        let reciprocal = change[k].re.max(1e-20).recip();
        let root = reciprocal.sqrt();
        for (entry, w) in forward[k].iter_mut().zip(&w) {
            *entry = w.conj().scale(root);
        }
        for row in inverse.iter_mut() {
            let pivot = row[k];
            for (entry, &change) in row.iter_mut().zip(&change) {
                *entry -= pivot.scale(reciprocal) * change;
            }
            row[k] = pivot.scale(root);
        }
    }
    Demixer { forward, inverse }
}
