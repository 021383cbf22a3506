//! What lies between a microphone and the file: a gain and a response, and in a transmitter or a phone also a delay,
//! noise reduction and a compressor. Each part of the sound goes through the same gains, so that the parts still add up.

use std::f32::consts::PI;

use fastrand::Rng;
use ndarray::{Array1, Array2, Array3, ArrayViewMut2, Axis, s};
use num_complex::Complex32;
use realfft::RealFftPlanner;

use crate::signal::{amplitude, rms, uniform};

/// The cosines that make up a response's ripple.
const RIPPLES: usize = 4;
/// A compressor halves the level in dB from this share of the mean amplitude on, and follows it this quickly.
const THRESHOLD: f32 = 0.18;
const FOLLOWING_SECONDS: f32 = 0.04;

pub struct Electronics {
    gain_db: f64,
    /// The amplitude in dB of each cosine over the band.
    ripple_db: [f64; RIPPLES],
    delay_seconds: f64,
    /// The most that noise reduction takes off.
    reduction_db: f64,
    compresses: bool,
}

impl Electronics {
    /// Of a channel that is `apart` from the others, or on the same recorder; for someone's `own` microphone, or an array's.
    pub fn drawn(own: bool, apart: bool, random: &mut Rng) -> Self {
        let when = |applies: bool, value: f64| if applies { value } else { 0.0 };
        Self {
            gain_db: uniform(random, -1.0..1.0) * if own { 6.0 } else { 1.5 },
            ripple_db: std::array::from_fn(|_| uniform(random, -1.0..1.0) * if apart { 3.0 } else { 0.6 }),
            delay_seconds: when(apart, uniform(random, 0.0..0.008)),
            reduction_db: when(apart && random.bool(), uniform(random, 10.0..25.0)),
            compresses: random.f64() < if apart { 0.6 } else { when(own, 0.2) },
        }
    }

    /// Changes one channel's (parts, samples).
    pub fn apply(&self, mut parts: ArrayViewMut2<f32>, rate: u32) {
        let delay = (self.delay_seconds * f64::from(rate)) as usize;
        let mut spectra = analyse(&parts.to_owned(), rate as usize / 100);
        let gains = self.gains(&spectra.sum_axis(Axis(0)).mapv(|value| value.norm_sqr()));
        spectra.zip_mut_with(&gains, |value, &gain| *value *= gain);
        let filtered = synthesise(&spectra);
        let length = parts.ncols();
        parts.fill(0.0);
        parts.slice_mut(s![.., delay..]).assign(&filtered.slice(s![.., ..length - delay]));
        if self.compresses {
            let gains = compression(&parts.sum_axis(Axis(0)), rate);
            parts *= &gains;
        }
    }

    /// The response times the noise reduction, from the sound's (frames, bins) powers.
    fn gains(&self, powers: &Array2<f32>) -> Array2<f32> {
        let (frames, bins) = powers.dim();
        let smooth = Array2::from_shape_fn((frames, bins), |(t, f)| {
            let around = s![t.saturating_sub(1)..frames.min(t + 2), f.saturating_sub(1)..bins.min(f + 2)];
            powers.slice(around).mean().unwrap_or(0.0)
        });
        let (mut gains, least) = (smooth, amplitude(-self.reduction_db));
        for (bin, mut column) in gains.columns_mut().into_iter().enumerate() {
            let angle = f64::from(PI) * bin as f64 / bins as f64;
            let ripple: f64 = self.ripple_db.iter().zip(1..).map(|(db, k)| db * (angle * f64::from(k)).cos()).sum();
            let response = amplitude(self.gain_db + ripple);
            let quiet = *column.to_vec().select_nth_unstable_by(frames / 10, f32::total_cmp).1;
            let noise = (6.0 * quiet).max(0.02 * column.mean().unwrap_or(0.0)) + 1e-30;
            column.mapv_inplace(|power| response * least.max(power / (power + noise)));
        }
        gains
    }
}

fn compression(sound: &Array1<f32>, rate: u32) -> Array1<f32> {
    let step = 1.0 / (FOLLOWING_SECONDS * rate as f32);
    let mut powers = sound.pow2();
    for direction in [1, -1] {
        let mut following = powers.slice_mut(s![..;direction]);
        following.accumulate_axis_inplace(Axis(0), |&before, now| *now = before + step * (*now - before));
    }
    let threshold = THRESHOLD * rms(sound);
    powers.mapv(|power| (threshold / power.sqrt()).sqrt().min(1.0))
}

fn window(n: usize, hop: usize) -> f32 {
    (PI * (n as f32 + 0.5) / (2 * hop) as f32).sin()
}

/// (parts, frames, bins), under a sine window of two hops. Frame t is centred on sample t · hop.
fn analyse(parts: &Array2<f32>, hop: usize) -> Array3<Complex32> {
    let fft = RealFftPlanner::new().plan_fft_forward(2 * hop);
    let window: Vec<f32> = (0..2 * hop).map(|n| window(n, hop)).collect();
    let mut spectra = Array3::zeros((parts.nrows(), parts.ncols() / hop + 2, hop + 1));
    for (part, mut frames) in parts.outer_iter().zip(spectra.outer_iter_mut()) {
        for (t, spectrum) in frames.outer_iter_mut().enumerate() {
            let sample = |n: usize| (t * hop + n).checked_sub(hop).and_then(|at| part.get(at)).copied();
            let mut frame: Vec<f32> = (0..2 * hop).map(|n| window[n] * sample(n).unwrap_or(0.0)).collect();
            fft.process(&mut frame, spectrum.into_slice().expect("a row is contiguous")).expect("the sizes fit");
        }
    }
    spectra
}

fn synthesise(spectra: &Array3<Complex32>) -> Array2<f32> {
    let (parts, frames, hop) = (spectra.dim().0, spectra.dim().1, spectra.dim().2 - 1);
    let fft = RealFftPlanner::new().plan_fft_inverse(2 * hop);
    let window = Array1::from_shape_fn(2 * hop, |n| window(n, hop) / (2 * hop) as f32);
    let mut signals = Array2::zeros((parts, (frames + 1) * hop));
    for (mut signal, frames) in signals.outer_iter_mut().zip(spectra.outer_iter()) {
        for (t, spectrum) in frames.outer_iter().enumerate() {
            let mut frame = fft.make_output_vec();
            fft.process(&mut spectrum.to_vec(), &mut frame).expect("the spectrum is of a real signal");
            signal.slice_mut(s![t * hop..(t + 2) * hop]).scaled_add(1.0, &(Array1::from(frame) * &window));
        }
    }
    signals.slice_move(s![.., hop..])
}
