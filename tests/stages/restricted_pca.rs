use fastrand::Rng;
use num_complex::Complex64;
use unmix::instantaneous::restricted_pca;

use crate::random::{Exact, adjoint, double, gaussians, single};

const CHANNELS: usize = 6;

fn mixture(random: &mut Rng, sources: usize, noise: f64) -> Exact {
    gaussians(random, CHANNELS, sources).dot(&gaussians(random, sources, 2000))
        + gaussians(random, CHANNELS, 2000) * Complex64::from(noise.sqrt())
}

/// −ln det Σ − tr(Σ⁻¹ S) for Σ = V diag(values) Vᴴ, where V is `vectors` made orthonormal.
fn log_likelihood(x: &Exact, mut vectors: Exact, values: &[f64]) -> f64 {
    for k in 0..CHANNELS {
        for earlier in 0..k {
            let along = vectors.column(earlier).mapv(|value| value.conj()).dot(&vectors.column(k));
            let earlier = vectors.column(earlier).to_owned();
            vectors.column_mut(k).scaled_add(-along, &earlier);
        }
        let length = vectors.column(k).iter().map(Complex64::norm_sqr).sum::<f64>().sqrt();
        vectors.column_mut(k).mapv_inplace(|value| value / length);
    }
    let powers = adjoint(&vectors)
        .dot(x)
        .map_axis(ndarray::Axis(1), |row| row.iter().map(Complex64::norm_sqr).sum::<f64>() / row.len() as f64);
    values.iter().zip(powers).map(|(value, power)| -value.ln() - power / value).sum()
}

#[test]
fn the_dimension_and_the_noise_are_found() {
    let mut random = Rng::with_seed(1);
    for sources in 0..CHANNELS {
        let pca = restricted_pca(mixture(&mut random, sources, 1e-3).mapv(single).view()).unwrap();
        assert_eq!(pca.signal_dimension, sources);
        assert!((10.0 * pca.noise_variance.log10() + 30.0).abs() < 0.3, "{}", pca.noise_variance);
    }
}

#[test]
fn no_other_restricted_covariance_is_likelier() {
    let mut random = Rng::with_seed(2);
    let x = mixture(&mut random, 2, 0.1);
    let pca = restricted_pca(x.mapv(single).view()).unwrap();
    let (vectors, free) = (pca.eigenvectors.mapv(double), [pca.eigenvalues[0], pca.eigenvalues[1], pca.noise_variance]);
    let values = |free: [f64; 3]| (0..CHANNELS).map(|k| free[k.min(2)]).collect::<Vec<_>>();
    let best = log_likelihood(&x, vectors.clone(), &values(free.map(f64::from)));
    for trial in 0..300 {
        let (turn, stretch) = [(0.0, 0.03), (0.003, 0.0), (0.03, 0.03), (1.0, 1.0)][trial % 4];
        let turned = &vectors + &(gaussians(&mut random, CHANNELS, CHANNELS) * Complex64::from(turn));
        let stretched = free.map(|value| f64::from(value) * (stretch * (random.f64() - 0.5)).exp());
        assert!(log_likelihood(&x, turned, &values(stretched)) < best);
    }
}

#[test]
fn unusable_samples_are_refused() {
    let refusal = |x: Exact| restricted_pca(x.mapv(single).view()).unwrap_err().to_string();
    assert!(refusal(Exact::zeros((3, 10))).contains("silent"));
    assert!(refusal(Exact::ones((3, 2))).contains("too few"));
    assert!(refusal(Exact::from_elem((2, 10), f64::NAN.into())).contains("finite"));
}
