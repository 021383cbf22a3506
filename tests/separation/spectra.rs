//! The separation of a caller's own STFT.

use std::f32::consts::TAU;

use ndarray::{Array2, Array3, ArrayView2, Axis, s};
use num_complex::Complex32;
use unmix::{Error, Score, StftOptions, separate_stft};

use crate::scene::{RATE, at_least};

/// Not a whole number of tiles, as in any real FFT.
const BINS: usize = 65;
const FRAMES: usize = 400;

/// Each source at the channels, as (channels, bins, frames). It has one envelope, and a way of its own in each bin.
fn images(channels: usize, sources: usize) -> Vec<Array3<Complex32>> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut gaussian = move || Complex32::from_polar((-(1.0 - random.f32()).ln()).sqrt(), TAU * random.f32());
    let image = |_| {
        let envelope = Array2::from_shape_simple_fn((1, FRAMES), || gaussian().norm_sqr().powi(2));
        let source = Array2::from_shape_simple_fn((BINS, FRAMES), &mut gaussian) * envelope;
        &Array3::from_shape_simple_fn((channels, BINS, 1), &mut gaussian) * &source
    };
    (0..sources).map(image).collect()
}

fn sum(images: &[Array3<Complex32>]) -> Array3<Complex32> {
    images[1..].iter().fold(images[0].clone(), |sum, image| sum + image)
}

fn likeness_db(wanted: ArrayView2<Complex32>, got: ArrayView2<Complex32>) -> f32 {
    let energy = |values: ArrayView2<Complex32>| values.iter().map(Complex32::norm_sqr).sum::<f32>();
    10.0 * (energy(wanted) / energy((&wanted - &got).view())).log10()
}

#[test]
fn each_source_comes_out_in_one_order_at_the_reference_and_by_the_matrices() {
    for (channels, sources, score) in [(2, 2, Score::Circular), (3, 3, Score::Adaptive), (4, 2, Score::Noncircular)] {
        let images = images(channels, sources);
        let x = sum(&images);
        let options = StftOptions { sources: Some(sources), score, reference_microphone: 1, overlap: 1.0 };
        let separated = separate_stft(x.view(), RATE, &options).unwrap();
        for image in &images {
            let likeness = separated.spectra.outer_iter().map(|got| likeness_db(image.index_axis(Axis(0), 1), got));
            at_least("the best track", likeness.fold(f32::MIN, f32::max), 20.0);
        }
        for (bin, matrix) in separated.demixing.outer_iter().enumerate() {
            let demixed = matrix.dot(&x.slice(s![.., bin, ..]));
            at_least("W x", likeness_db(separated.spectra.slice(s![.., bin, ..]), demixed.view()), 60.0);
        }
    }
}

#[test]
fn the_level_and_silent_bins_or_channels_do_no_harm() {
    let mut x = sum(&images(3, 2));
    x.slice_mut(s![.., 40.., ..]).fill(Complex32::ZERO);
    x.slice_mut(s![2, .., ..]).fill(Complex32::ZERO);
    for gain in [1e-30, 1.0, 1e30] {
        let separated = separate_stft((&x * gain).view(), RATE, &StftOptions::default()).unwrap();
        assert_eq!(separated.demixing.dim(), (BINS, 2, 3));
        assert!(separated.demixing.iter().all(|entry| entry.is_finite()));
        let total = separated.spectra.sum_axis(Axis(0)) / gain;
        at_least("the sources' sum", likeness_db(x.index_axis(Axis(0), 0), total.view()), 60.0);
    }
}

#[test]
fn what_cannot_be_separated_is_refused() {
    let x = sum(&images(2, 2));
    let plain = StftOptions::default;
    let refusal = |x: &Array3<Complex32>, options| separate_stft(x.view(), RATE, &options).unwrap_err();
    assert!(matches!(refusal(&Array3::zeros((1, 9, 9)), plain()), Error::OneChannel));
    assert!(matches!(refusal(&Array3::zeros((2, 0, 9)), plain()), Error::Silent));
    assert!(matches!(refusal(&Array3::zeros((2, 9, 1)), plain()), Error::TooFewSamples { .. }));
    assert!(matches!(refusal(&(&x * f32::NAN), plain()), Error::NotFinite));
    assert!(matches!(refusal(&x, StftOptions { overlap: 0.75, ..plain() }), Error::Overlap(_)));
    assert!(matches!(
        refusal(&x, StftOptions { sources: Some(3), ..plain() }),
        Error::MoreSourcesThanMicrophones { .. }
    ));
    assert!(matches!(refusal(&x, StftOptions { reference_microphone: 2, ..plain() }), Error::NoSuchMicrophone { .. }));
}
