use fastrand::Rng;
use unmix::lanes::prelude::*;
use unmix::separation::cacgmm::Mixture;

use crate::random::{Exact, gaussian, gaussians, tile};

#[test]
fn three_directions_on_two_channels_are_told_apart_from_a_faint_hint() {
    fn check<S: Simd>(simd: S) {
        let (classes, frames) = (3, 600);
        let mut random = Rng::with_seed(1);
        let directions = [[1.0, 0.0], [0.5, 0.87], [-0.5, 0.87]];
        let z = tile(simd, || {
            let sources: Vec<_> = (0..frames).map(|_| gaussian(&mut random)).collect();
            let clean = Exact::from_shape_fn((2, frames), |(channel, t)| sources[t] * directions[t % classes][channel]);
            clean + gaussians(&mut random, 2, frames).mapv(|noise| noise * 0.02)
        });
        let hint =
            Matrix::from_fn(classes, frames, |class, t| splat(simd, if t % classes == class { 0.5 } else { 0.25 }));
        let mut mixture = Mixture::new(simd, &z, hint);
        (0..30).for_each(|_| mixture.step(simd, None));
        for lane in 0..width::<S>() {
            let right = (0..frames).map(|t| mixture.posteriors[t % classes][t][lane]).sum::<f32>() / frames as f32;
            assert!(right > 0.97, "the true class has a mean posterior of {right}");
        }
    }
    on_each_simd!(check);
}
