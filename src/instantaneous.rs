//! Restricted PCA and complex ICA by themselves, for one instantaneous mixture such as a single bin.

use ndarray::{Array1, Array2, ArrayView2};
use num_complex::Complex32;

use crate::lanes::prelude::*;
use crate::lanes::{dispatch, matmul};
use crate::separation::ica::ica;
use crate::separation::ica::relative_gradient::normalise;
use crate::separation::ica::restricted_pca::Subspace;
use crate::{Error, Options, Score};

/// Far more than a bin of audio needs: sub-Gaussian sources have only gradient steps to get there.
const SWEEPS: usize = 120;

/// The likeliest covariance whose smallest eigenvalues are equal, with their number chosen by description length.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RestrictedPca {
    /// The sample covariance's eigenvalues, falling.
    pub eigenvalues: Array1<f32>,
    /// Its eigenvectors, one a column.
    pub eigenvectors: Array2<Complex32>,
    /// The dimension of the signal subspace. It is at most channels − 1, which also stands for full rank.
    pub signal_dimension: usize,
    /// The variance in the noise subspace: the mean of the remaining eigenvalues.
    pub noise_variance: f32,
}

/// The result of [`complex_ica`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ica {
    /// B, as (sources, channels). B · x has uncorrelated real and imaginary parts, and unit power.
    pub demixing: Array2<Complex32>,
    /// Its right inverse, as (channels, sources): column n is source n's way to the channels.
    pub mixing: Array2<Complex32>,
}

/// Restricted PCA of independent, zero-mean samples x, given as (channels, samples).
pub fn restricted_pca(x: ArrayView2<Complex32>) -> Result<RestrictedPca, Error> {
    let rms = rms(x)?;
    Ok(dispatch!(simd => pca(simd, x, rms)))
}

/// Maximum-likelihood ICA of zero-mean samples x, given as (channels, samples), in their strongest `sources` directions.
pub fn complex_ica(x: ArrayView2<Complex32>, sources: usize, score: Score) -> Result<Ica, Error> {
    let rms = rms(x)?;
    if !(1..=Options::MAX_SOURCES).contains(&sources) {
        return Err(Error::Sources(sources));
    } else if sources > x.nrows() {
        return Err(Error::MoreSourcesThanMicrophones { sources, microphones: x.nrows() });
    }
    Ok(dispatch!(simd => demix(simd, x, rms, sources, score)))
}

fn rms(x: ArrayView2<Complex32>) -> Result<f32, Error> {
    let power =
        x.iter().map(|value| f64::from(value.re).powi(2) + f64::from(value.im).powi(2)).sum::<f64>() / x.len() as f64;
    match x.dim() {
        (0 | 1, _) => Err(Error::OneChannel),
        (channels, _) if channels > Options::MAX_MICROPHONES => Err(Error::TooManyChannels(channels)),
        (channels, samples) if samples < channels => Err(Error::TooFewSamples { samples, channels }),
        _ if !power.is_finite() => Err(Error::NotFinite),
        _ => Some(power.sqrt() as f32).filter(|rms| rms.is_normal()).ok_or(Error::Silent),
    }
}

/// The same samples in every lane, at unit power.
fn tile<S: Simd>(simd: S, x: ArrayView2<Complex32>, rms: f32) -> Tile<S> {
    Tile::from_fn(x.nrows(), x.ncols(), |channel, t| Complex::splat(simd, x[[channel, t]] / rms))
}

fn pca<S: Simd>(simd: S, x: ArrayView2<Complex32>, rms: f32) -> RestrictedPca {
    let subspace = Subspace::of(simd, &tile(simd, x, rms).rows());
    let restricted = subspace.restricted(0, x.ncols() as f32);
    RestrictedPca {
        eigenvalues: subspace.values.iter().map(|value| value[0] * rms * rms).collect(),
        eigenvectors: Array2::from_shape_fn((x.nrows(), x.nrows()), |(channel, k)| {
            subspace.basis[k][channel].lane(0).conj()
        }),
        signal_dimension: restricted.dimension,
        noise_variance: restricted.noise * rms * rms,
    }
}

fn demix<S: Simd>(simd: S, x: ArrayView2<Complex32>, rms: f32, sources: usize, score: Score) -> Ica {
    let x = tile(simd, x, rms);
    let whitening = Subspace::of(simd, &x.rows()).whitening(sources);
    let map = whitening.then(simd, &ica(simd, &matmul(simd, &whitening.forward, &x.rows()).rows(), score, SWEEPS));
    let map = map.then(simd, &normalise(simd, &matmul(simd, &map.forward, &x.rows()).rows()));
    let array = |matrix: &Matrix<Complex<S>>| {
        Array2::from_shape_fn((matrix.height(), matrix.columns()), |(a, b)| matrix[a][b].lane(0))
    };
    Ica {
        demixing: array(&map.forward).mapv(|entry| entry / rms),
        mixing: array(&map.inverse).mapv(|entry| entry * rms),
    }
}
