use fastrand::Rng;
use unmix::lanes::prelude::*;
use unmix::separation::ica::align::{align, reorder, standardise};

use crate::random::{bursty, gaussian};

#[test]
fn a_known_shuffle_is_undone() {
    fn check<S: Simd>(simd: S) {
        for (sources, guided) in [(2, false), (3, false), (5, false), (8, false), (3, true)] {
            let (mut random, frames, bins) = (Rng::with_seed(sources as u64), 200, 256);
            let envelopes = Matrix::from_fn(sources, frames, |_, _| bursty(&mut random).norm() as f32);
            let shuffle = |_| {
                let mut order: Vec<usize> = (0..sources).collect();
                random.shuffle(&mut order);
                order
            };
            let shuffles: Vec<Vec<usize>> = (0..bins).map(shuffle).collect();
            let expected = Matrix::from_fn(sources, frames, |source, t| splat(simd, envelopes[source][t]));
            let (mut all_profiles, mut all_hints) = (Vec::new(), Vec::new());
            for orders in shuffles.chunks(width::<S>()) {
                let mut power =
                    |source: usize, t: usize| envelopes[source][t] * gaussian(&mut random).norm_sqr() as f32;
                let powers =
                    Matrix::from_fn(sources, frames, |source, t| Real::<S>::from_fn(simd, |_| power(source, t)));
                let shuffled = reorder(&powers, orders, |to, from, lane| to[lane] = from[lane]);
                let components = standardise(simd, shuffled);
                all_hints.extend(components.hints(simd, &standardise(simd, expected.clone())));
                all_profiles.extend(components.profiles());
            }
            let orders = align(simd, &all_profiles, 16.0, guided.then_some(&all_hints));
            let held = |bin: usize| orders[bin].iter().map(|&component| shuffles[bin][component]).collect::<Vec<_>>();
            assert!((0..bins).all(|bin| held(bin) == held(0)), "{sources} sources");
            assert!(!guided || held(0).is_sorted());
        }
    }
    on_each_simd!(check);
}
