//! Arithmetic on many frequency bins at once: a vector lane is a bin.
//!
//! Every bin runs the same small-matrix algebra, so it is written once over [`Real`] and
//! [`Complex`], which hold one value for each bin of a tile. A tile is as wide as the processor's
//! vectors: 16 bins with AVX-512, 8 with AVX2, 4 with SSE or NEON.
//!
//! [`dispatch!`] picks the instruction set once and hands its token, `simd`, down the signal path.
//! A function that loops over lanes is marked `#[simd]`, which compiles it for that set. A closure
//! does not inherit the mark, so hot loops are plain `for` loops.

mod complex;
mod eigen;
pub mod hermitian;
mod matrix;
mod moments;
mod regress;
mod rows;
mod solve;

pub use complex::Complex;
pub use eigen::eigen;
pub use matrix::Matrix;
pub use moments::{covariance, cross_sums, weighted_covariances};
pub use regress::Lagged;
pub use rows::{
    add_lanes, dot, matmul, matmul_real, matmul_real_each, mean, powers, real_sums, scale_each, subtract_from,
    total_power,
};
pub use solve::{Cholesky, product};

/// What a file of lane arithmetic imports.
pub mod prelude {
    pub use fearless_simd::{Select, Simd, SimdBase, SimdFloat, SimdMask};
    pub use fearless_simd_macros::simd;

    pub use super::{Complex, Matrix, Real, Tile, splat, width};
}

use fearless_simd::{Simd, SimdBase};

/// One real number for each bin of a tile.
pub type Real<S> = <S as Simd>::f32s;

/// The spectra of one tile of bins, as (channels, frames).
pub type Tile<S> = Matrix<Complex<S>>;

/// The widest tile of any instruction set. Bands begin at multiples of it.
pub const MAX_WIDTH: usize = 16;

/// The number of bins in a tile.
pub const fn width<S: Simd>() -> usize {
    <Real<S> as SimdBase<S>>::LEN
}

/// The same value in every lane.
#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> Real<S> {
    Real::<S>::splat(simd, value)
}

/// `dispatch!(simd => expression)` evaluates the expression with the processor's best instruction set.
///
/// The variable `UNMIX_SIMD`, `avx2` or `sse2`, caps the choice.
/// Each set is a copy of the whole signal path to compile, so SSE4.2, which adds nothing here, is passed over.
/// For quick builds while developing, `UNMIX_ONLY_AVX2=1` at compile time leaves one copy.
#[cfg(target_arch = "x86_64")]
#[doc(hidden)]
#[cfg_attr(feature = "internals", macro_export)]
macro_rules! dispatch {
    ($simd:ident => $body:expr) => {{
        let level = fearless_simd::Level::new();
        let cap = std::env::var("UNMIX_SIMD").unwrap_or_default();
        if const { option_env!("UNMIX_ONLY_AVX2").is_some() } {
            let $simd = level.as_avx2().expect("this build is for processors with AVX2");
            $body
        } else if let Some($simd) = level.as_avx512().filter(|_| cap != "avx2" && cap != "sse2") {
            $body
        } else if let Some($simd) = level.as_avx2().filter(|_| cap != "sse2") {
            $body
        } else {
            let $simd = level.as_sse2().expect("SSE2 is part of x86-64");
            $body
        }
    }};
}

#[cfg(not(target_arch = "x86_64"))]
#[doc(hidden)]
#[cfg_attr(feature = "internals", macro_export)]
macro_rules! dispatch {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
}
pub(crate) use dispatch;
