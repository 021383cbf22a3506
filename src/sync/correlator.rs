//! The cross-correlation of many short windows with one long signal, by overlap-save.

use std::{ops::Range, sync::Arc};

use ndarray::Array1;
use num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

const SIZE: usize = 4096;

pub struct Correlator {
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
    /// The starts at which a window overlaps the signal.
    starts: Range<i64>,
    /// Each block serves so many of those.
    hop: usize,
    blocks: Vec<Vec<Complex32>>,
}

impl Correlator {
    /// For windows of up to `longest` values, which is well under [`SIZE`].
    pub fn new(signal: &[f32], longest: usize) -> Self {
        let mut planner = RealFftPlanner::new();
        let (forward, inverse) = (planner.plan_fft_forward(SIZE), planner.plan_fft_inverse(SIZE));
        let (starts, hop) = (-(longest as i64)..signal.len() as i64, SIZE - longest);
        let mut correlator = Self { forward, inverse, starts, hop, blocks: Vec::new() };
        let padded = [&vec![0.0; longest], signal].concat();
        let block = |start: usize| correlator.spectrum(&padded[start..padded.len().min(start + SIZE)]);
        correlator.blocks = (0..padded.len()).step_by(hop).map(block).collect();
        correlator
    }

    pub fn spectrum(&self, window: &[f32]) -> Vec<Complex32> {
        let (mut padded, mut spectrum) = (self.forward.make_input_vec(), self.forward.make_output_vec());
        padded[..window.len()].copy_from_slice(window);
        self.forward.process(&mut padded, &mut spectrum).expect("the buffers are the plan's own");
        spectrum
    }

    /// Σₜ `window[t]` · `signal[start + t]`, times [`SIZE`], for those `starts` at which they overlap, and the first of those.
    pub fn correlate(&self, window: &[Complex32], starts: Range<i64>) -> (i64, Array1<f32>) {
        let index = |start: i64| (start.clamp(self.starts.start, self.starts.end) - self.starts.start) as usize;
        let (first, end) = (index(starts.start), index(starts.end));
        let (mut all, mut correlation) = (Vec::with_capacity(end - first), self.inverse.make_output_vec());
        for block in first / self.hop..end.div_ceil(self.hop) {
            let mut product: Vec<_> = self.blocks[block].iter().zip(window).map(|(a, b)| a * b.conj()).collect();
            self.inverse.process(&mut product, &mut correlation).expect("the product of real signals' spectra");
            let within = |index: usize| index.saturating_sub(block * self.hop).min(self.hop);
            all.extend_from_slice(&correlation[within(first)..within(end)]);
        }
        (self.starts.start + first as i64, all.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_equals_the_sum_of_products_across_blocks_and_past_both_ends() {
        let mut random = fastrand::Rng::with_seed(1);
        let signal: Vec<_> = (0..9000).map(|_| random.f32() - 0.5).collect();
        let (window, correlator) = (&signal[5000..5300], Correlator::new(&signal, 400));
        for (starts, expected) in [(-900..20_000, -400..9000), (3290..3300, 3290..3300), (9500..9600, 9000..9000)] {
            let (first, all) = correlator.correlate(&correlator.spectrum(window), starts);
            assert_eq!(first..first + all.len() as i64, expected);
            for (start, found) in expected.zip(all) {
                let product = |(at, value): (i64, &f32)| Some(value * signal.get(usize::try_from(at).ok()?)?);
                let sum: f32 = (start..).zip(window).filter_map(product).sum();
                assert!((found / SIZE as f32 - sum).abs() < 1e-3, "{start}");
            }
        }
    }
}
