use fastrand::Rng;
use ndarray::{Array1, s};
use num_complex::Complex64;
use unmix::lanes::prelude::*;
use unmix::lanes::{self, Cholesky, Lagged, hermitian};

use crate::random::{Exact, adjoint, assert_close, gaussians, lane, norm, tile};

/// Either side of every block size in the kernels.
const SHAPES: [(usize, usize); 7] = [(1, 1), (2, 3), (3, 8), (5, 9), (7, 127), (9, 129), (13, 261)];

fn random<S: Simd>(simd: S, seed: u64, rows: usize, columns: usize) -> Tile<S> {
    let mut random = Rng::with_seed(seed);
    tile(simd, || gaussians(&mut random, rows, columns))
}

fn real_lane<S: Simd>(rows: &Matrix<Real<S>>, lane: usize) -> Exact {
    Exact::from_shape_fn((rows.height(), rows.columns()), |(row, t)| f64::from(rows[row][t][lane]).into())
}

#[test]
fn row_kernels_agree_with_matrix_products() {
    fn check<S: Simd>(simd: S) {
        for (rows, frames) in SHAPES {
            let (x, other, mixer) =
                (random(simd, 1, rows, frames), random(simd, 2, 3, frames), random(simd, 3, 2, rows));
            let (powers, factors) = (lanes::powers(simd, &x.rows()), lanes::powers(simd, &mixer.rows()));
            let (mixed, cross) =
                (lanes::matmul(simd, &mixer, &x.rows()), lanes::cross_sums(simd, &other.rows(), &x.rows()));
            let mut mixed_powers = Matrix::filled(1, frames, splat(simd, 0.0));
            lanes::matmul_real(simd, &factors[0], &powers.rows(), 0.5, &mut mixed_powers[0]);
            let mut each = Matrix::filled(2, frames, splat(simd, 0.0));
            lanes::matmul_real_each(simd, &factors.rows(), &powers.rows(), 0.5, &mut each);
            let weights = lanes::powers(simd, &other.rows());
            let sums = lanes::real_sums(simd, &weights[0], &weights[1], &powers.rows());
            let sums = Matrix::from_fn(2, rows, |side, row| sums[row][side]);
            for l in 0..width::<S>() {
                let (x, exact_powers) = (lane(&x, l), lane(&x, l).mapv(|value| value * value.conj()));
                assert_close(&lane(&mixed, l), &lane(&mixer, l).dot(&x), 1e-5);
                assert_close(&lane(&cross, l), &lane(&other, l).dot(&adjoint(&x)), 1e-5);
                assert_close(&real_lane::<S>(&powers, l), &exact_powers, 1e-6);
                let exact_mix = real_lane::<S>(&factors, l).dot(&exact_powers).mapv(|value| value + 0.5);
                assert_close(&real_lane::<S>(&each, l), &exact_mix, 1e-5);
                assert_close(&real_lane::<S>(&mixed_powers, l), &exact_mix.slice_move(s![..1, ..]), 1e-5);
                assert_close(
                    &real_lane::<S>(&sums, l),
                    &real_lane::<S>(&weights, l).slice(s![..2, ..]).dot(&exact_powers.t()),
                    1e-5,
                );
                let mean = exact_powers.row(0).sum().re / frames as f64;
                assert!((f64::from(lanes::mean(simd, &powers[0])[l]) / mean - 1.0).abs() < 1e-5);
            }
            let ramp: Vec<f32> = (1..=frames).map(|n| n as f32).collect();
            assert_eq!(lanes::dot(simd, &ramp, &ramp), (frames * (frames + 1) * (2 * frames + 1) / 6) as f32);
        }
    }
    on_each_simd!(check);
}

#[test]
fn weighted_covariances_agree_with_their_definition() {
    fn check<S: Simd>(simd: S) {
        for (rows, frames) in SHAPES {
            let (x, weights) =
                (random(simd, 1, rows, frames), lanes::powers(simd, &random(simd, 2, rows, frames).rows()));
            let outer = hermitian::outer_products(simd, &x.rows());
            for (k, covariance) in lanes::weighted_covariances(simd, &x.rows(), &weights.rows()).iter().enumerate() {
                let packed = hermitian::weighted_means(simd, &outer, &weights.rows()).remove(k);
                for l in 0..width::<S>() {
                    let weighted = lane(&x, l) * real_lane::<S>(&weights, l).row(k) / Complex64::from(frames as f64);
                    let wanted = weighted.dot(&adjoint(&lane(&x, l)));
                    assert_close(&lane(covariance, l), &wanted, 1e-5);
                    assert_close(&lane(&packed, l), &wanted, 1e-5);
                }
            }
        }
    }
    on_each_simd!(check);
}

#[test]
fn outer_products_give_the_powers_of_any_outputs() {
    fn check<S: Simd>(simd: S) {
        for (rows, frames) in SHAPES {
            let (x, map) = (random(simd, 1, rows, frames), random(simd, 2, 3, rows));
            let mut powers = Matrix::filled(3, frames, splat(simd, 0.0));
            hermitian::output_powers(simd, &map, &hermitian::outer_products(simd, &x.rows()), &mut powers);
            for l in 0..width::<S>() {
                let wanted = lane(&map, l).dot(&lane(&x, l)).mapv(|y| y.norm_sqr().into());
                assert_close(&real_lane::<S>(&powers, l), &wanted, 1e-5);
            }
        }
    }
    on_each_simd!(check);
}

#[test]
fn eigenvectors_and_inverses_give_the_matrix_back() {
    fn check<S: Simd>(simd: S) {
        for size in [1, 2, 3, 4, 7, 16] {
            let matrix = lanes::covariance(simd, &random(simd, 4, size, 3 * size).rows());
            let ((values, basis), cholesky) =
                (lanes::eigen(simd, matrix.clone()), Cholesky::new(simd, matrix.clone(), 0.0));
            let (x, packed) = (random(simd, 5, size, 1), hermitian::pack(&matrix));
            let solved =
                hermitian::invert_each(simd, &mut Matrix::from_fn(size * size, 1, |entry, _| packed[entry]), &x, 0.0);
            for l in 0..width::<S>() {
                let (matrix, basis) = (lane(&matrix, l), lane(&basis, l));
                let values: Array1<Complex64> = values.iter().map(|value| f64::from(value[l]).into()).collect();
                assert!(values.windows(2).into_iter().all(|pair| pair[0].re >= pair[1].re));
                assert_close(&basis.dot(&adjoint(&basis)), &Exact::eye(size), 1e-5);
                assert_close(&(adjoint(&basis) * &values).dot(&basis), &matrix, 1e-5);
                assert_close(&lane(&cholesky.inverse(), l).dot(&matrix), &Exact::eye(size), 1e-4);
                assert_close(&matrix.dot(&lane(&solved, l)), &lane(&x, l), 1e-4);
                let log_determinant: f64 = values.iter().map(|value| value.re.ln()).sum();
                assert!((f64::from(cholesky.log_determinant()[l]) - log_determinant).abs() < 1e-3);
            }
        }
    }
    on_each_simd!(check);
}

#[test]
fn singular_matrices_give_finite_answers() {
    fn check<S: Simd>(simd: S) {
        let row = random(simd, 6, 1, 20);
        for matrix in [lanes::covariance(simd, &[&row[0], &row[0], &row[0]]), Matrix::zeros(simd, 3, 3)] {
            let (values, basis) = lanes::eigen(simd, matrix.clone());
            assert!(values[1][0] <= 1e-6 * values[0][0]);
            assert!(
                norm(&lane(&basis, 0)).is_finite()
                    && norm(&lane(&Cholesky::new(simd, matrix, 0.0).inverse(), 0)).is_finite()
            );
        }
    }
    on_each_simd!(check);
}

#[test]
fn a_lagged_regression_meets_its_normal_equations() {
    fn check<S: Simd>(simd: S) {
        for (rows, lags, frames) in [(1, 0..1, 9), (2, 2..15, 300), (3, 0..4, 128), (5, 3..10, 257)] {
            let (x, targets) = (random(simd, 7, rows, frames), random(simd, 8, 2, frames));
            let (weights, past) = (
                lanes::powers(simd, &random(simd, 9, 1, frames - 3).rows()),
                Lagged::new(simd, &x.rows(), lags.clone()),
            );
            let filters = past.fit(&targets.rows(), &weights[0], 0.0);
            let (predicted, parts) = (past.predict(&filters), past.contributions(&filters[0]));
            for l in 0..width::<S>() {
                let x = lane(&x, l);
                let delayed = |(k, t): (usize, usize)| {
                    t.checked_sub(lags.start + k / rows).map_or(Complex64::ZERO, |t| x[[k % rows, t]])
                };
                let regressors = Exact::from_shape_fn((lags.len() * rows, frames), delayed);
                let prediction = lane(&filters, l).dot(&regressors);
                assert_close(&lane(&predicted, l), &prediction, 1e-5);
                assert_close(
                    &Exact::ones((1, rows)).dot(&lane(&parts, l)),
                    &prediction.slice(s![..1, ..]).to_owned(),
                    1e-5,
                );
                let moments = |of: &Exact| {
                    (&of.slice(s![.., ..-3]) * &real_lane::<S>(&weights, l))
                        .dot(&adjoint(&regressors).slice(s![..-3, ..]))
                };
                assert_close(&moments(&prediction), &moments(&lane(&targets, l)), 1e-4);
            }
        }
    }
    on_each_simd!(check);
}
