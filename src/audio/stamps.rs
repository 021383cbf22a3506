//! The drift of a track's time stamps against its samples.
//!
//! A screen recorder or a browser stamps sound and pictures by the computer's clock, while the samples come from the sound
//! card's. A player follows the stamps. A WAV file has none, so it stays with the picture only if it is resampled.

use crate::statistics::median;

/// Stamps are kept this far apart.
const STEP_SECONDS: f64 = 0.1;
/// The drift is fitted to the medians of this many parts of a track, which jitter and a wrong stamp do not move.
const PARTS: usize = 8;
/// A drift counts if it adds up to one picture at 25 a second.
const MIN_SECONDS: f64 = 0.04;
/// It is steady if every part lies on its line to within this share of that sum. A single jump does not.
const STEADY: f64 = 0.25;
/// A larger difference is none between two clocks.
const MAX_DRIFT: f64 = 0.005;

pub(super) struct Stamps {
    rate: f64,
    /// The sample at which a frame sounds, and by how many samples its stamp is later.
    lateness: Vec<[f64; 2]>,
}

impl Stamps {
    pub fn new(rate: u32) -> Self {
        Self { rate: rate.into(), lateness: Vec::new() }
    }

    /// Takes in the next frame, which sounds from `sample` on. Its `stamp` is in samples too.
    pub fn add(&mut self, sample: usize, stamp: f64) {
        let sample = sample as f64;
        if self.lateness.last().is_none_or(|[last, _]| sample - last >= STEP_SECONDS * self.rate) {
            self.lateness.push([sample, stamp - sample]);
        }
    }

    /// By what share the stamps' clock is faster, if it is steadily so and that would show.
    pub fn drift(&self) -> Option<f64> {
        let part_length = Some(self.lateness.len() / PARTS).filter(|&length| length > 0)?;
        let middle = |part: &[[f64; 2]]| [0, 1].map(|column| median(part.iter().map(|point| point[column])));
        let parts: Vec<_> = self.lateness.chunks_exact(part_length).map(middle).collect();
        let (first, last) = (parts.first()?, parts.last()?);
        let drift = (last[1] - first[1]) / (last[0] - first[0]);
        let sum = drift.abs() * self.lateness.last()?[0];
        let is_steady =
            parts.iter().all(|part| (part[1] - first[1] - drift * (part[0] - first[0])).abs() < STEADY * sum);
        (is_steady && sum >= MIN_SECONDS * self.rate && drift.abs() <= MAX_DRIFT).then_some(drift)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The drift of ten minutes of frames of 20 ms, whose stamps are `late` by so many seconds.
    fn drift(mut late: impl FnMut(f64) -> f64) -> Option<f64> {
        let mut stamps = Stamps::new(48_000);
        for sample in (0..600 * 48_000).step_by(960) {
            stamps.add(sample, sample as f64 + 48_000.0 * late(sample as f64 / 48_000.0));
        }
        stamps.drift()
    }

    #[test]
    fn only_a_steady_drift_that_would_show_counts() {
        let mut random = fastrand::Rng::with_seed(1);
        let found = drift(|seconds| 7.0 - 200e-6 * seconds + 0.01 * random.f64()).unwrap();
        assert!((found + 200e-6).abs() < 5e-6, "{found}");
        assert_eq!(drift(|seconds| 50e-6 * seconds), None);
        assert_eq!(drift(|seconds| if seconds > 599.0 { 30.0 } else { 0.0 }), None);
        for jump in [100.0, 300.0, 500.0] {
            assert_eq!(drift(|seconds| if seconds > jump { 0.08 } else { 0.0 }), None, "{jump}");
        }
    }
}
