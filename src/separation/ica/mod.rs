//! Maximum-likelihood complex ICA (Cardoso and Adalı, 2006): in each bin, the B
//! for which y = B z solves H = E[ψ(y) yᴴ] − I = 0.

pub mod align;
pub mod components;
pub mod demixer;
pub mod iterative_projection;
pub mod relative_gradient;
pub mod restricted_pca;
pub mod score;

use self::demixer::Demixer;
use self::iterative_projection::improve;
use crate::Score;
use crate::lanes::prelude::*;
use crate::lanes::{hermitian, matmul};

/// Passes over the rows for each set of covariances: these cost far less than the covariances do.
const PASSES: usize = 2;
/// φ is taken from where this share of the last step would lead next, which saves a third of the sweeps.
const MOMENTUM: f32 = 0.6;

/// Separates whitened rows z. The fitted scores start from the fixed one's result, since a score
/// fitted to a mixture says little about the sources.
pub fn ica<S: Simd>(simd: S, z: &[&[Complex<S>]], score: Score, sweeps: usize) -> Demixer<S> {
    let start = Demixer::identity(simd, z.len());
    let outer = hermitian::outer_products(simd, z);
    match score {
        Score::Circular => circular(simd, &outer, start, score::laplace, sweeps),
        Score::Adaptive => {
            let start = circular(simd, &outer, start, score::laplace, sweeps.div_ceil(2));
            circular(simd, &outer, start, score::adaptive, sweeps)
        }
        Score::Noncircular => {
            let start = where_heavy_tailed(simd, z, circular(simd, &outer, start, score::laplace, sweeps.div_ceil(2)));
            noncircular(simd, z, start, sweeps)
        }
    }
}

/// Iterative projection for a score ψ = φ(|y|²) y, where `phi` turns a row of powers into φ.
///
/// Both |yₖ|² and Vₖ are linear in z zᴴ, so that `outer`, its packed form, serves every sweep.
fn circular<S: Simd>(
    simd: S,
    outer: &Matrix<Real<S>>,
    mut demixer: Demixer<S>,
    phi: fn(S, &mut [Real<S>]),
    sweeps: usize,
) -> Demixer<S> {
    let mut weights = Matrix::filled(demixer.forward.height(), outer.columns(), splat(simd, 0.0));
    let mut ahead = demixer.forward.clone();
    for sweep in 0..sweeps {
        hermitian::output_powers(simd, &ahead, outer, &mut weights);
        weights.iter_mut().for_each(|row| phi(simd, row));
        ahead.values_mut().copy_from_slice(demixer.forward.values());
        demixer = improve(simd, demixer, hermitian::weighted_means(simd, outer, &weights.rows()), PASSES);
        // The first step is mostly a change of scale.
        extrapolate(simd, &mut ahead, &demixer.forward, if sweep == 0 { 0.0 } else { MOMENTUM });
    }
    demixer
}

/// earlier ← now + momentum · (now − earlier)
#[simd]
fn extrapolate<S: Simd>(simd: S, earlier: &mut Matrix<Complex<S>>, now: &Matrix<Complex<S>>, momentum: f32) {
    for (earlier, &now) in earlier.values_mut().iter_mut().zip(now.values()) {
        *earlier = now.add_scaled(now - *earlier, splat(simd, momentum));
    }
}

/// `demixer` in the bins whose tails are heavier than a Gaussian's, and the identity in the others: the Laplace
/// score leads sub-Gaussian sources to their worst mixture, from which no gradient leads away.
#[simd]
fn where_heavy_tailed<S: Simd>(simd: S, z: &[&[Complex<S>]], mut demixer: Demixer<S>) -> Demixer<S> {
    let cumulant = z.iter().fold(splat(simd, 0.0), |sum, row| sum + score::cumulant(simd, row));
    let identity = Matrix::identity(simd, z.len());
    for matrix in [&mut demixer.forward, &mut demixer.inverse] {
        for (entry, &plain) in matrix.values_mut().iter_mut().zip(identity.values()) {
            *entry = entry.where_or(cumulant.simd_gt(0.0), plain);
        }
    }
    demixer
}

/// Phase normalisation and relative gradient steps, in turn.
fn noncircular<S: Simd>(simd: S, z: &[&[Complex<S>]], mut demixer: Demixer<S>, sweeps: usize) -> Demixer<S> {
    for _ in 0..sweeps {
        for update in [relative_gradient::normalise, relative_gradient::step] {
            demixer = demixer.then(simd, &update(simd, &matmul(simd, &demixer.forward, z).rows()));
        }
    }
    demixer
}
