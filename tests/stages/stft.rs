use std::f64::consts::PI;

use num_complex::Complex64;
use unmix::lanes::prelude::*;
use unmix::room::white_noise;
use unmix::stft::{Stft, frame_size};

use crate::random::{Exact, assert_close, double};

#[test]
fn the_inverse_gives_the_signal_back_at_any_length() {
    fn check<S: Simd>(simd: S) {
        let mut random = fastrand::Rng::with_seed(1);
        let lengths = [1, 15, 16, 17, 63, 64, 65].into_iter().chain((0..12).map(|_| random.usize(1..20_000)));
        for length in lengths {
            for (size, hop) in [(64, 16), (96, 32), (256, 85), (1024, 512)] {
                let (signal, stft) = (white_noise(2, length, 2), Stft::new(simd, size, hop, length, 16_000));
                let error = (stft.synthesise(&stft.analyse(&signal)) - &signal)
                    .fold(0.0f32, |most, error| most.max(error.abs()));
                assert!(error < 1e-5, "{error} for {length} samples, size {size}, hop {hop}");
            }
        }
    }
    on_each_simd!(check);
}

#[test]
fn shared_tiles_give_what_a_scaled_copy_for_each_channel_would() {
    fn check<S: Simd>(simd: S) {
        let stft = Stft::new(simd, 256, 128, 3000, 16_000);
        let (mut own, common) = (stft.analyse(&white_noise(3, 3000, 1)), stft.analyse(&white_noise(1, 3000, 2)));
        let shares = Matrix::from_fn(3, stft.frames(), |channel, t| ((channel + t) % 4) as f32 / 3.0);
        let below = stft.tiles() / 2;
        let got = stft.synthesise_sharing(&own[..below], &common[below..], &shares);
        for (own, common) in own.iter_mut().zip(&common).skip(below) {
            *own = Tile::from_fn(3, stft.frames(), |channel, t| common[0][t].scale(splat(simd, shares[channel][t])));
        }
        assert_eq!(got, stft.synthesise(&own));
    }
    on_each_simd!(check);
}

#[test]
fn channels_too_long_for_one_round_come_back_in_their_order() {
    fn check<S: Simd>(simd: S) {
        let (signal, stft) = (white_noise(5, 100_000, 4), Stft::new(simd, 512, 256, 100_000, 16_000));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        let error = pool.install(|| stft.synthesise(&stft.analyse(&signal))) - &signal;
        assert!(error.iter().all(|error| error.abs() < 1e-5));
    }
    on_each_simd!(check);
}

#[test]
fn a_frame_is_the_windowed_transform_at_half_bins() {
    fn check<S: Simd>(simd: S) {
        let (size, hop, frame) = (192, 64, 4);
        let signal = white_noise(1, 1000, 3);
        let spectra = Stft::new(simd, size, hop, 1000, 16_000).analyse(&signal);
        let term = |bin: usize, n: usize| {
            let window = (PI * (n as f64 + 0.5) / size as f64).sin().powi(2) * (8.0 / (3.0 * size as f64)).sqrt();
            let sample = f64::from(signal[[0, (frame + 1) * hop - size + n]]);
            Complex64::from_polar(window * sample, -2.0 * PI * (bin as f64 + 0.5) * n as f64 / size as f64)
        };
        let wanted = Exact::from_shape_fn((1, size / 2), |(_, bin)| (0..size).map(|n| term(bin, n)).sum());
        let got = Exact::from_shape_fn((1, size / 2), |(_, bin)| {
            double(spectra[bin / width::<S>()][0][frame].lane(bin % width::<S>()))
        });
        assert_close(&got, &wanted, 1e-5);
    }
    on_each_simd!(check);
}

#[test]
fn a_widened_transform_has_the_same_frames_and_gives_a_low_tone_at_the_lower_rate() {
    fn check<S: Simd>(simd: S) {
        for (factor, length) in [(2, 9001), (3, 9000), (3, 9002), (6, 20_000)] {
            let narrow = Stft::new(simd, 512, 170, usize::div_ceil(length, factor), 16_000);
            let wide = narrow.widened(16_000 * factor as u32, length);
            assert_eq!((wide.frames(), wide.bin_hertz()), (narrow.frames(), narrow.bin_hertz()));
            let tone =
                ndarray::Array2::from_shape_fn((1, length), |(_, n)| (0.9 * (n as f64) / factor as f64).sin() as f32);
            let low = narrow.synthesise(&wide.analyse_lowest(&tone, narrow.tiles()));
            // Both transforms keep the power in a bin, which a tone has less of at a lower rate.
            let error = |m: usize| (low[[0, m]] / (factor as f32).sqrt() - tone[[0, m * factor]]).abs();
            assert!((600..low.ncols() - 600).all(|m| error(m) < 1e-3), "{factor} times");
        }
    }
    on_each_simd!(check);
}

#[test]
fn a_narrowed_transform_has_the_same_frames_and_bins_and_holds_the_band() {
    fn check<S: Simd>(simd: S) {
        for (rate, lowered) in [(8000, 8000), (16_000, 8000), (22_050, 11_025), (44_100, 11_025), (48_000, 8000)] {
            let size = frame_size(64.0, rate);
            let wide = Stft::new(simd, size, size / 2, 30_001, rate);
            let low = wide.narrowed(4000.0);
            assert_eq!((low.rate(), low.frames(), low.bin_hertz()), (lowered, wide.frames(), wide.bin_hertz()));
        }
    }
    on_each_simd!(check);
}

#[test]
fn frames_are_near_the_length_asked_for_and_fill_whole_tiles() {
    for rate in [4000, 8000, 11_025, 16_000, 44_100, 96_000, 384_000] {
        for ms in [16.0, 20.0, 64.0, 300.0, 2048.0] {
            let size = frame_size(ms, rate);
            assert!(size.is_multiple_of(32) && (size as f32 / (ms * rate as f32 / 1000.0) - 1.0).abs() < 0.25);
        }
    }
}
