use fastrand::Rng;
use ndarray::Array2;
use unmix::lanes::prelude::*;
use unmix::separation::estimate::Estimate;
use unmix::separation::guide::{Guide, Resampled};
use unmix::separation::ica::demixer::Demixer;
use unmix::separation::refine::{refine, refine_guide};
use unmix::stft::Stft;

use crate::random::{Exact, gaussian, lane, norm, tile};

const FRAMES: usize = 400;

fn stft<S: Simd>(simd: S) -> Stft<S> {
    Stft::new(simd, 128, 64, 64 * (FRAMES - 1), 4000)
}

/// Sources that come and go in every bin together, mixed by `mixing`, (channels, sources).
struct Bins<S: Simd> {
    stft: Stft<S>,
    levels: Array2<f64>,
    sources: Vec<Tile<S>>,
    x: Vec<Tile<S>>,
}

impl<S: Simd> Bins<S> {
    fn new(simd: S, mixing: &Array2<f64>) -> Self {
        let stft = stft(simd);
        let mut random = Rng::with_seed(1);
        let levels = Array2::from_shape_simple_fn((mixing.ncols(), FRAMES), || 3.0 * random.f64().powi(5));
        let sources: Vec<_> =
            (0..stft.tiles()).map(|_| tile(simd, || levels.mapv(|level| gaussian(&mut random) * level))).collect();
        let mixed = |sources: &Tile<S>| {
            let mut lanes = (0..).map(|index| mixing.mapv(Into::into).dot(&lane(sources, index)));
            tile(simd, || lanes.next().unwrap())
        };
        Self { x: sources.iter().map(mixed).collect(), stft, levels, sources }
    }

    /// A guide by which all sound all the time, with these powers in every bin.
    fn guide(&self, simd: S, power: impl Fn(usize, usize) -> f64) -> Resampled<S> {
        let powers = Matrix::from_fn(self.levels.nrows(), FRAMES, |n, t| splat(simd, power(n, t) as f32));
        let always = Matrix::filled(self.levels.nrows(), FRAMES, 1.0);
        let everywhere = vec![vec![1.0; always.height()]; self.x.len()];
        Guide::new(simd, stft(simd), vec![powers; self.x.len()], always, Vec::new(), everywhere).resampled(&self.stft)
    }

    /// The signal-to-error ratio of the first source at the first channel, where its gain is 1.
    fn first_db(&self, simd: S, estimates: &[Estimate<S>]) -> f64 {
        let wanted: Exact = lane(&self.sources[0].pick([0]), 0);
        let got = lane(&estimates[0].images(simd, &[0]), 0);
        20.0 * (norm(&wanted) / norm(&(&got - &wanted))).log10()
    }
}

#[test]
fn fastmnmf_takes_out_the_leak_that_a_rough_demixer_leaves() {
    fn check<S: Simd>(simd: S) {
        // The identity leaves the other source 8 dB down.
        let bins = Bins::new(simd, &ndarray::array![[1.0, 0.4], [0.4, 1.0]]);
        let rough = vec![Demixer::identity(simd, 2); bins.x.len()];
        let db = bins.first_db(simd, &refine(simd, &bins.stft, bins.x.clone(), &rough, &bins.guide(simd, |_, _| 1.0)));
        assert!(db > 20.0, "{db:.1} dB");
    }
    on_each_simd!(check);
}

#[test]
fn the_full_rank_model_parts_three_sources_on_two_channels() {
    fn check<S: Simd>(simd: S) {
        let bins = Bins::new(simd, &ndarray::array![[1.0, 0.7, 0.7], [0.0, 0.7, -0.7]]);
        let guide = bins.guide(simd, |n, t| bins.levels[[n, t]]);
        let db = bins.first_db(simd, &refine_guide(simd, &bins.stft, bins.x.clone(), &guide));
        assert!(db > 10.0, "{db:.1} dB");
    }
    on_each_simd!(check);
}
