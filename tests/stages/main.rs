//! Each stage against a closed form or a naive f64 reference, on every instruction set that the machine has.

/// Calls a generic function with each instruction set's token.
macro_rules! on_each_simd {
    ($check:ident) => {{
        let level = fearless_simd::Level::new();
        fearless_simd::dispatch!(level, simd => $check(simd));
        #[cfg(target_arch = "x86_64")]
        {
            level.as_avx2().filter(|_| level.as_avx512().is_some()).map($check);
            level.as_sse2().map($check);
        }
    }};
}

mod align;
mod cacgmm;
mod declip;
mod ica;
mod lanes;
mod random;
mod refine;
mod restricted_pca;
mod stft;
mod whole;
mod wpe;
