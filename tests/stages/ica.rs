use fastrand::Rng;
use num_complex::{Complex32, Complex64};
use unmix::Score;
use unmix::instantaneous::complex_ica;
use unmix::lanes::prelude::*;
use unmix::lanes::{matmul, powers};
use unmix::separation::ica::relative_gradient::normalise;
use unmix::separation::ica::score::{self, Noncircular};

use crate::random::{Exact, adjoint, assert_close, bursty, double, gaussian, gaussians, lane, single, tile};

const SAMPLES: usize = 3000;

fn draw(seed: u64, rows: usize, source: impl Fn(&mut Rng, usize) -> Complex64) -> Exact {
    let mut random = Rng::with_seed(seed);
    Exact::from_shape_fn((rows, SAMPLES), |(row, _)| source(&mut random, row))
}

/// The outputs, and the worst output's ratio of its own source to the others, in dB.
fn separate(sources: &Exact, score: Score, seed: u64) -> (Exact, f64) {
    let mixer = gaussians(&mut Rng::with_seed(seed), sources.nrows(), sources.nrows());
    let x = mixer.dot(sources);
    let ica = complex_ica(x.mapv(single).view(), sources.nrows(), score).unwrap();
    let demixer = ica.demixing.mapv(double);
    assert_close(&demixer.dot(&ica.mixing.mapv(double)), &Exact::eye(sources.nrows()), 1e-3);
    let gains = demixer.dot(&mixer).mapv(|gain| gain.norm_sqr());
    let ratios = gains.rows().into_iter().map(|row| {
        let own = row.iter().copied().fold(0.0, f64::max);
        10.0 * (own / (row.sum() - own)).log10()
    });
    (demixer.dot(&x), ratios.fold(f64::INFINITY, f64::min))
}

/// ψ(y) for one row of unit power, with the score fitted to it.
fn psi<S: Simd>(simd: S, y: &[Complex<S>], score: Score) -> Vec<Complex<S>> {
    let mut phi = powers(simd, &[y]);
    match score {
        Score::Circular => score::laplace(simd, &mut phi[0]),
        Score::Adaptive => score::adaptive(simd, &mut phi[0]),
        Score::Noncircular => {
            let fitted = Noncircular::fit(simd, y);
            return y.iter().map(|&y| fitted.score(y)).collect();
        }
    }
    y.iter().zip(&phi[0]).map(|(y, &phi)| y.scale(phi)).collect()
}

fn normalised<S: Simd>(simd: S, samples: &Exact) -> Tile<S> {
    let y = tile(simd, || samples.clone());
    matmul(simd, &normalise(simd, &y.rows()).forward, &y.rows())
}

/// −∂ ln p / ∂y* by central differences.
fn derivative(negative_log_likelihood: impl Fn(Complex64) -> f64, y: Complex64) -> Complex64 {
    let slope =
        |step: Complex64| (negative_log_likelihood(y + step) - negative_log_likelihood(y - step)) / (4.0 * step.norm());
    Complex64::new(slope(Complex64::new(3e-3, 0.0)), slope(Complex64::new(0.0, 3e-3)))
}

#[test]
fn each_score_is_the_derivative_of_its_log_density() {
    fn check<S: Simd>(simd: S) {
        let compare = |y: &Tile<S>, score, negative_log_likelihood: &dyn Fn(Complex64) -> f64, tolerance| {
            let got = lane(&Tile::from_rows(&[&psi(simd, &y[0], score)]), 0);
            assert_close(&got, &lane(y, 0).mapv(|y| derivative(negative_log_likelihood, y)), tolerance);
        };
        let y = normalised(simd, &draw(1, 1, |random, _| bursty(random)));
        compare(&y, Score::Circular, &|y| 2.0 * (y.norm_sqr() + 1e-4).sqrt(), 0.01);
        let fitted = Noncircular::fit(simd, &y[0]);
        compare(
            &y,
            Score::Noncircular,
            &|y| fitted.negative_log_likelihood(Complex::splat(simd, single(y)))[0].into(),
            0.01,
        );

        // The fitted scores have to find the true density, which they are not told.
        let y = normalised(simd, &draw(2, 1, |random, _| gaussian(random)));
        compare(&y, Score::Adaptive, &|y| y.norm_sqr(), 0.08);
        let laplace = |random: &mut Rng, _| {
            Complex64::cis(gaussian(random).arg()) * (gaussian(random).norm_sqr() + gaussian(random).norm_sqr())
        };
        compare(&normalised(simd, &draw(3, 1, laplace)), Score::Adaptive, &|y| 6f64.sqrt() * y.norm(), 0.12);
        let elliptic =
            |random: &mut Rng, _| Complex64::new(0.75f64.sqrt() * gaussian(random).re, 0.5 * gaussian(random).re);
        compare(
            &normalised(simd, &draw(4, 1, elliptic)),
            Score::Noncircular,
            &|y| y.re.powi(2) / 1.5 + y.im.powi(2) / 0.5,
            0.1,
        );
    }
    on_each_simd!(check);
}

#[test]
fn every_score_separates_bursty_sources_and_ends_at_h_zero() {
    fn check<S: Simd>(simd: S) {
        for score in [Score::Circular, Score::Adaptive, Score::Noncircular] {
            let (y, ratio) = separate(&draw(5, 3, |random, _| bursty(random)), score, 9);
            assert!(ratio > 25.0, "{score:?}: {ratio} dB");
            let y = tile(simd, || y.clone());
            let scores: Vec<_> = y.iter().map(|row| psi(simd, row, score)).collect();
            let scores = lane(&Tile::from_rows(&scores.iter().map(Vec::as_slice).collect::<Vec<_>>()), 0);
            // The outputs have unit power rather than the score's own scale, which only scales each row of H + I.
            let moments = scores.dot(&adjoint(&lane(&y, 0)));
            let h = Exact::from_shape_fn((3, 3), |(k, l)| moments[[k, l]] / moments[[k, k]]);
            assert_close(&h, &Exact::eye(3), 0.01);
        }
    }
    on_each_simd!(check);
}

#[test]
fn a_fitted_score_has_unit_correlation_with_its_source() {
    fn check<S: Simd>(simd: S) {
        let y = normalised(simd, &draw(6, 1, |random, _| gaussian(random) * (0.5 + random.f64())));
        for score in [Score::Adaptive, Score::Noncircular] {
            let sum: Complex32 =
                psi(simd, &y[0], score).iter().zip(&y[0]).map(|(psi, &y)| psi.mul_conj(y).lane(0)).sum();
            assert!((sum / SAMPLES as f32 - 1.0).norm() < 0.02, "{score:?}: {sum}");
        }
    }
    on_each_simd!(check);
}

#[test]
fn only_the_noncircular_score_separates_qam_bpsk_and_elliptic_gaussians() {
    let level = |random: &mut Rng, levels: u8| (2.0 * f64::from(random.u8(..levels)) + 1.0) / f64::from(levels) - 1.0;
    let qam = draw(7, 3, |random, row| Complex64::new(level(random, [2, 2, 4][row]), level(random, [2, 2, 4][row])));
    let bpsk = draw(8, 3, |random, _| level(random, 2).into());
    let elliptic =
        draw(9, 3, |random, row| Complex64::new(gaussian(random).re, [0.15, 0.5, 1.0][row] * gaussian(random).re));
    let thick = draw(10, 2, |random, row| Complex64::new(gaussian(random).re, [0.6, 1.0][row] * gaussian(random).re));
    for (name, sources, floor) in
        [("QAM", &qam, 22.0), ("BPSK", &bpsk, 22.0), ("Gaussians", &elliptic, 20.0), ("thick Gaussians", &thick, 18.0)]
    {
        let ratio = (0..8).map(|seed| separate(sources, Score::Noncircular, seed).1).fold(f64::INFINITY, f64::min);
        assert!(ratio > floor, "{name}: {ratio} dB");
    }
    for sources in [&qam, &bpsk] {
        let ratio = separate(sources, Score::Circular, 9).1;
        assert!(ratio < 6.0, "{ratio} dB");
    }
}
