//! The drift and delay between two microphones over one piece, from the phases of their cross-spectra.
//!
//! If the second hears everything δ(t) = δ + d·t later, the phase of C(ω, t) = A(ω, t) B*(ω, t)
//! is ω·δ(t) plus the room's own, which stays put while a talker does. So S(ω) = Σₜ C/|C| · exp(−jω·d·t)
//! has the most power at the true drift d, whoever talks. Peaks of the plain cross-correlation would
//! not do: they jump further from talker to talker than clocks drift in minutes.

use std::{
    borrow::Cow,
    f64::consts::{PI, TAU},
    iter,
    ops::Range,
    sync::{LazyLock, Mutex, PoisonError},
};

use ndarray::{Array1, Array2, Axis, Zip};
use num_complex::Complex32;
use rayon::prelude::*;
use realfft::RealFftPlanner;
use rustfft::FftDirection;

use crate::{statistics::argmax, stft::planned};

/// The frames are a whole and smooth number of samples at every common rate, so bins match across rates.
pub const FRAME_SECONDS: f64 = 0.24;
const HOP_SECONDS: f64 = FRAME_SECONDS / 2.0;
/// The band that is used: above rumble and hum, and where speech is strong.
const LOW_HZ: f64 = 100.0;
const HIGH_HZ: f64 = 4000.0;
/// The rate is halved down to this before the transforms, which leaves what folds into the band 10 dB down or more.
const LOWEST_RATE: f64 = 11_000.0;
/// No bin counts for more than this many times chance, so that a shared hum does not make two files related.
const MAX_BIN_COHERENCE: f32 = 10.0;
/// Trial delays are a quarter of a period of the highest frequency apart.
pub const DELAY_STEP: f64 = 0.25 / HIGH_HZ;

/// A value for each bin of the band, rising.
pub type Spectrum = Vec<Complex32>;

/// C/|C| as (frames, bins), with real and imaginary parts apart; 0 where either microphone is silent.
pub struct CrossPhases {
    re: Array2<f32>,
    im: Array2<f32>,
}

const FIRST_BIN: usize = (LOW_HZ * FRAME_SECONDS) as usize;

/// exp(−jω·seconds) for the band's first `bins`. Each is the product of one from a coarse and one from a fine series, so
/// that no long chain of multiplications depends on itself.
fn phasors(seconds: f64, bins: usize) -> Spectrum {
    const FINE: usize = 32;
    let turned = |bins: usize| Complex32::cis((-TAU * seconds / FRAME_SECONDS * bins as f64) as f32);
    let series = |first: Complex32, step: Complex32| iter::successors(Some(first), move |phasor| Some(phasor * step));
    let fine: Vec<_> = series(Complex32::ONE, turned(1)).take(FINE).collect();
    let mut phasors = Vec::with_capacity(bins + FINE);
    for coarse in series(turned(FIRST_BIN), turned(FINE)).take(bins.div_ceil(FINE)) {
        phasors.extend(fine.iter().map(|fine| coarse * fine));
    }
    phasors.truncate(bins);
    phasors
}

impl CrossPhases {
    /// Takes the same span of time from two microphones, each with its rate.
    pub fn new(first: (&[f32], f64), second: (&[f32], f64)) -> Self {
        let seconds = (first.0.len() as f64 / first.1).min(second.0.len() as f64 / second.1);
        let frames = ((seconds / HOP_SECONDS) as usize).saturating_sub(1);
        let bins = (HIGH_HZ.min(0.45 * first.1.min(second.1)) * FRAME_SECONDS) as usize - FIRST_BIN;
        let (a, b) = rayon::join(|| phases(first, frames, bins), || phases(second, frames, bins));
        let both = || Zip::from(&a).and(&b);
        let (re, im) = rayon::join(
            || both().map_collect(|a, b| (a * b.conj()).re),
            || both().map_collect(|a, b| (a * b.conj()).im),
        );
        Self { re, im }
    }

    pub fn frames(&self) -> usize {
        self.re.nrows()
    }

    /// The seconds from the piece's start to the middle of its frames.
    pub fn middle(&self) -> f64 {
        self.middle_of(0..self.frames())
    }

    pub fn middle_of(&self, frames: Range<usize>) -> f64 {
        (frames.start + frames.end + 1) as f64 * HOP_SECONDS / 2.0
    }

    /// S(ω) for a trial drift, with the phases that it has at the middle.
    pub fn sum(&self, drift: f64) -> Spectrum {
        self.sum_over(0..self.frames(), drift)
    }

    pub fn sum_over(&self, frames: Range<usize>, drift: f64) -> Spectrum {
        let bins = self.re.ncols();
        let (step_re, step_im): (Vec<_>, Vec<_>) =
            phasors(drift * HOP_SECONDS, bins).into_iter().map(|step| (step.re, step.im)).unzip();
        let (mut sum_re, mut sum_im) = (vec![0.0; bins], vec![0.0; bins]);
        // Horner's rule, from the last frame to the first.
        for (re, im) in frames.clone().rev().map(|frame| (self.re.row(frame), self.im.row(frame))) {
            Zip::from(&mut sum_re)
                .and(&mut sum_im)
                .and(&step_re)
                .and(&step_im)
                .and(re)
                .and(im)
                .for_each(|a, b, c, d, re, im| (*a, *b) = (*a * c - *b * d + re, *a * d + *b * c + im));
        }
        let first_frame = -HOP_SECONDS * (frames.len() as f64 - 1.0) / 2.0;
        let sums = sum_re.into_iter().zip(sum_im).map(|(re, im)| Complex32::new(re, im));
        sums.zip(phasors(drift * first_frame, bins)).map(|(sum, phasor)| sum * phasor).collect()
    }

    /// The drift within ±`reach` that gives the sum the most power.
    pub fn best_drift(&self, reach: f64) -> f64 {
        let step = DELAY_STEP / (2.0 * self.middle());
        let drifts = grid(0.0, step, (reach / step) as i32);
        let coarse = highest(0.0, drifts.iter().copied().zip(self.rough_powers(&drifts)));
        refine_peak(0.0, reach, coarse, step, |drift| power(&self.sum(drift)))
    }

    /// The power of the sum for each of many `drifts`, to within a few per cent. In each bin the sum is a Fourier transform
    /// over the frames, at the frequency ω·d·hop, so one zero-padded FFT serves all the drifts.
    fn rough_powers(&self, drifts: &[f64]) -> Array1<f32> {
        const OVERSAMPLING: usize = 4;
        const BINS_A_JOB: usize = 128;
        let size = (OVERSAMPLING * self.frames()).next_power_of_two();
        let fft = planned(size, FftDirection::Forward);
        let of_bins = |first: usize| {
            let mut transform = vec![Complex32::ZERO; size];
            let mut scratch = vec![Complex32::ZERO; fft.get_inplace_scratch_len()];
            let mut powers = Array1::<f32>::zeros(drifts.len());
            for bin in first..self.re.ncols().min(first + BINS_A_JOB) {
                let (frames, padding) = transform.split_at_mut(self.frames());
                padding.fill(Complex32::ZERO);
                Zip::from(frames).and(self.re.column(bin)).and(self.im.column(bin)).for_each(|to, &re, &im| {
                    *to = Complex32::new(re, im);
                });
                fft.process_with_scratch(&mut transform, &mut scratch);
                let points_a_drift = ((FIRST_BIN + bin) * size) as f64 * HOP_SECONDS / FRAME_SECONDS;
                for (power, drift) in powers.iter_mut().zip(drifts) {
                    // The transform is periodic, and adding its size keeps the index positive.
                    let nearest = (drift * points_a_drift + size as f64 + 0.5) as u32;
                    *power += transform[nearest as usize & (size - 1)].norm_sqr();
                }
            }
            powers
        };
        // Summed in order, so that the threads do not change the result.
        let parts: Vec<_> = (0..self.re.ncols()).into_par_iter().step_by(BINS_A_JOB).map(of_bins).collect();
        parts.iter().fold(Array1::zeros(drifts.len()), |sum, part| sum + part)
    }

    /// The mean power of a sum against that of random phases: about 1 for unrelated sound.
    pub fn coherence(&self, sum: &Spectrum) -> f32 {
        let mut chance = Array1::<f32>::zeros(sum.len());
        for (re, im) in self.re.axis_iter(Axis(0)).zip(self.im.axis_iter(Axis(0))) {
            Zip::from(&mut chance).and(re).and(im).for_each(|chance, re, im| *chance += re * re + im * im);
        }
        let ratios = sum.iter().zip(&chance).map(|(sum, chance)| sum.norm_sqr() / chance.max(1.0));
        ratios.map(|ratio| ratio.min(MAX_BIN_COHERENCE)).sum::<f32>() / sum.len() as f32
    }
}

/// The phase of each bin of each Hann frame as (frames, bins).
fn phases((samples, rate): (&[f32], f64), frames: usize, bins: usize) -> Array2<Complex32> {
    static PLANNER: LazyLock<Mutex<RealFftPlanner<f32>>> = LazyLock::new(|| Mutex::new(RealFftPlanner::new()));
    let (samples, rate) = decimated(samples, rate);
    let size = (FRAME_SECONDS * rate).round() as usize;
    let window: Vec<f32> = (0..size).map(|at| (PI * (at as f64 + 0.5) / size as f64).sin().powi(2) as f32).collect();
    let fft = PLANNER.lock().unwrap_or_else(PoisonError::into_inner).plan_fft_forward(size);
    let mut frame = fft.make_input_vec();
    let mut spectrum = fft.make_output_vec();
    let mut scratch = fft.make_scratch_vec();
    let mut phases = Array2::zeros((frames, bins));
    for (index, mut row) in phases.outer_iter_mut().enumerate() {
        let start = ((index as f64 * HOP_SECONDS * rate).round() as usize).min(samples.len() - size);
        // Taking the first sample off leaves a constant stretch exactly silent.
        let first = samples[start];
        for ((slot, sample), weight) in frame.iter_mut().zip(&samples[start..]).zip(&window) {
            *slot = (sample - first) * weight;
        }
        fft.process_with_scratch(&mut frame, &mut spectrum, &mut scratch).expect("the buffers are the plan's own");
        Zip::from(&mut row).and(&spectrum[FIRST_BIN..][..bins]).for_each(|phase, value| {
            let (power, unit) = (value.norm_sqr(), value * value.norm_sqr().sqrt().recip());
            *phase = if (f32::MIN_POSITIVE..=f32::MAX).contains(&power) { unit } else { Complex32::ZERO };
        });
    }
    phases
}

/// The samples and their rate, halved for as long as a hop stays whole. The filter [1 2 1] / 4 is centred on the samples that
/// are kept, so it delays nothing.
fn decimated(samples: &[f32], mut rate: f64) -> (Cow<'_, [f32]>, f64) {
    let mut samples = Cow::Borrowed(samples);
    while rate >= 2.0 * LOWEST_RATE && ((HOP_SECONDS * rate).round() as usize).is_multiple_of(2) {
        let pairs = samples.as_chunks::<2>().0;
        let filter = |before: f32, [kept, after]: [f32; 2]| 0.25 * (before + after) + 0.5 * kept;
        let mut halved = Vec::from_iter(pairs.first().map(|&first| filter(first[0], first)));
        halved.extend(pairs.iter().zip(pairs.iter().skip(1)).map(|(before, &pair)| filter(before[1], pair)));
        (samples, rate) = (Cow::Owned(halved), rate / 2.0);
    }
    (samples, rate)
}

pub fn power(spectrum: &[Complex32]) -> f32 {
    spectrum.iter().map(Complex32::norm_sqr).sum()
}

/// A spectrum as it would be with `delay` seconds less between the microphones: S(ω) exp(−jω·delay).
pub fn delayed_back(spectrum: &[Complex32], delay: f64) -> impl Iterator<Item = Complex32> {
    spectrum.iter().zip(phasors(delay, spectrum.len())).map(|(value, phasor)| value * phasor)
}

/// The delay that best explains a sum's phases, in either polarity, to within a fraction of [`DELAY_STEP`].
pub fn rough_delay(sum: &Spectrum) -> f64 {
    // One FFT gives Σ S(ω) exp(−jω·delay) for every multiple of the step.
    let size = (FRAME_SECONDS / DELAY_STEP).round() as usize;
    let mut transform = vec![Complex32::ZERO; size];
    transform[FIRST_BIN..][..sum.len()].copy_from_slice(sum);
    planned(size, FftDirection::Forward).process(&mut transform);
    let top = argmax(transform.iter().map(|value| value.re.abs().into()));
    // The vertex of the parabola through the peak and its neighbours.
    let [before, peak, after] = [size - 1, 0, 1].map(|step| f64::from(transform[(top + step) % size].re));
    let fraction =
        Some((before - after) / (2.0 * (before - 2.0 * peak + after))).filter(|fraction| fraction.is_finite());
    let steps = if top < size / 2 { top as f64 } else { top as f64 - size as f64 };
    fraction.map_or(0.0, |fraction| (steps + fraction) * DELAY_STEP)
}

/// The same, to within a sixteenth of the step.
pub fn best_delay(sum: &Spectrum) -> f64 {
    let height = |delay| delayed_back(sum, delay).sum::<Complex32>().re.abs();
    refine_peak(0.0, FRAME_SECONDS / 2.0, rough_delay(sum), DELAY_STEP, height)
}

/// Where `height` is largest within `reach` of `centre`: on a grid of `step`, then on two finer ones.
pub fn peak(centre: f64, reach: f64, step: f64, height: impl Fn(f64) -> f32 + Sync) -> f64 {
    let trials: Vec<_> = grid(centre, step, (reach / step) as i32).into_par_iter().map(|at| (at, height(at))).collect();
    refine_peak(centre, reach, highest(centre, trials), step, height)
}

/// The two finer searches of [`peak`], around the `coarse` one's result.
fn refine_peak(centre: f64, reach: f64, coarse: f64, step: f64, height: impl Fn(f64) -> f32 + Sync) -> f64 {
    const FINER: i32 = 4;
    [FINER, FINER * FINER].into_iter().fold(coarse, |around, division| {
        let trials = grid(around, step / f64::from(division), FINER).into_par_iter();
        highest(centre, trials.map(|at| (at.clamp(centre - reach, centre + reach), height(at))).collect::<Vec<_>>())
    })
}

/// `count` points to either side of `centre`, and itself.
fn grid(centre: f64, step: f64, count: i32) -> Vec<f64> {
    (-count..=count).map(|index| centre + f64::from(index) * step).collect()
}

/// The place of the highest (place, height), and among equals that nearest to `centre`.
fn highest(centre: f64, trials: impl IntoIterator<Item = (f64, f32)>) -> f64 {
    let nearer = |a: f64, b: f64| (b - centre).abs().total_cmp(&(a - centre).abs());
    trials.into_iter().max_by(|a, b| a.1.total_cmp(&b.1).then(nearer(a.0, b.0))).map_or(centre, |best| best.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_searches_by_fft_find_the_drift_and_the_delay_of_a_closed_form() {
        for (frames, drift, delay) in [(249, 390e-6, 0.1), (249, -37e-6, -0.0123), (20, -200e-6, 0.0), (100, 0.0, 2e-5)]
        {
            let angles = Array2::from_shape_fn((frames, 936), |(frame, bin)| {
                let time = (frame as f64 - (frames - 1) as f64 / 2.0) * HOP_SECONDS;
                TAU * (FIRST_BIN + bin) as f64 / FRAME_SECONDS * (delay + drift * time)
            });
            let phases = CrossPhases { re: angles.mapv(|x| x.cos() as f32), im: angles.mapv(|x| x.sin() as f32) };
            let found = phases.best_drift(400e-6);
            assert!((found - drift).abs() * 2.0 * phases.middle() < DELAY_STEP / 16.0, "{found} for {drift}");
            let found = best_delay(&phases.sum(drift));
            assert!((found - delay).abs() < DELAY_STEP / 16.0, "{found} for {delay}");
        }
    }
}
