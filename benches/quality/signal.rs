//! Small tools that the scenes and the scores share.

use std::f32::consts::{FRAC_PI_2, PI};
use std::ops::Range;

use fastrand::Rng;
use ndarray::{Array1, ArrayView1};

/// A number drawn evenly from a range.
pub fn uniform(random: &mut Rng, range: Range<f64>) -> f64 {
    range.start + (range.end - range.start) * random.f64()
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// The amplitude of so many dB.
pub fn amplitude(db: f64) -> f32 {
    10f64.powf(db / 20.0) as f32
}

pub fn rms<'a>(samples: impl IntoIterator<Item = &'a f32>) -> f32 {
    let (sum, count) = samples.into_iter().fold((0.0, 0), |(sum, count), &x| (sum + f64::from(x * x), count + 1));
    (sum / f64::from(count)).sqrt() as f32
}

/// A Butterworth high-pass of so many second-order `sections`, by the bilinear transform.
pub fn high_passed(signal: ArrayView1<f32>, hertz: f32, rate: u32, sections: usize) -> Array1<f32> {
    let k = f64::from((PI * hertz / rate as f32).tan());
    let section = |index: usize| {
        let damping = f64::from(2.0 * (FRAC_PI_2 * (index as f32 + 0.5) / sections as f32).cos());
        let gain = 1.0 / (1.0 + damping * k + k * k);
        ([gain, 2.0 * (k * k - 1.0) * gain, (1.0 - damping * k + k * k) * gain], [0.0; 2])
    };
    let mut cascade: Vec<_> = (0..sections).map(section).collect();
    signal.mapv(|sample| {
        // The offset keeps the states of a silent signal out of the subnormal range, which is slow.
        let through = cascade.iter_mut().fold(f64::from(sample), |x, ([gain, a1, a2], state)| {
            let y = *gain * x + state[0] + 1e-15;
            *state = [state[1] - 2.0 * *gain * x - *a1 * y, *gain * x - *a2 * y];
            y
        });
        through as f32
    })
}

/// So many first-order low-passes in a row.
pub fn low_passed(signal: ArrayView1<f32>, hertz: f32, rate: u32, order: usize) -> Array1<f32> {
    let (step, mut states) = (1.0 - f64::from(-2.0 * PI * hertz / rate as f32).exp(), vec![0.0; order]);
    let through = |x: f64, state: &mut f64| {
        *state += step * (x - *state) + 1e-20;
        *state
    };
    signal.mapv(|sample| states.iter_mut().fold(f64::from(sample), through) as f32)
}

/// As a clock that is faster by the share `drift` records it, by Lanczos interpolation.
pub fn stretched(signal: ArrayView1<f32>, drift: f64) -> Array1<f32> {
    const LOBES: f32 = 16.0;
    let sinc = |x: f32| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
    Array1::from_shape_fn(signal.len(), |n| {
        let at = n as f64 / (1.0 + drift);
        let near = (at as usize + 1).saturating_sub(LOBES as usize)..signal.len().min(at as usize + 1 + LOBES as usize);
        near.map(|k| (signal[k], (at - k as f64) as f32)).map(|(sample, x)| sample * sinc(x) * sinc(x / LOBES)).sum()
    })
}
