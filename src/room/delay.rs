//! Impulses that arrive between samples.

use std::{f64::consts::PI, sync::LazyLock};

/// An impulse reaches this many samples to either side of its arrival.
pub const REACH: usize = 16;
/// Arrivals are rounded to this fraction of a sample: 40 µm of path at 16 kHz.
const PHASES: usize = 512;

/// For each phase, a Hann-windowed sinc centred on tap `REACH - 1 + phase / PHASES`.
static PULSES: LazyLock<Vec<[f32; 2 * REACH]>> = LazyLock::new(|| {
    let tap = |phase: usize, tap: usize| {
        let angle = PI * (tap as f64 - (REACH - 1) as f64 - phase as f64 / PHASES as f64);
        let sinc = if angle == 0.0 { 1.0 } else { angle.sin() / angle };
        (sinc * (0.5 + 0.5 * (angle / REACH as f64).cos())) as f32
    };
    (0..PHASES).map(|phase| std::array::from_fn(|index| tap(phase, index))).collect()
});

/// Adds an impulse `delay` samples into `response`, leaving out what falls beyond either end.
pub fn add_impulse(response: &mut [f32], delay: f64, gain: f32) {
    let position = (delay * PHASES as f64 + 0.5) as usize;
    let sample = position / PHASES;
    let pulse = &PULSES[position % PHASES];
    let before_start = (REACH - 1).saturating_sub(sample);
    let taps = response.iter_mut().skip(sample.saturating_sub(REACH - 1));
    for (tap, pulse) in taps.zip(&pulse[before_start..]) {
        *tap += gain * pulse;
    }
}
