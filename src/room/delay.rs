//! Impulses that arrive between samples.

use std::{f64::consts::PI, sync::LazyLock};

use ndarray::{Array1, Array2, s};

/// An impulse reaches this many samples to either side of its arrival.
pub const REACH: usize = 16;
/// Arrivals are rounded to this fraction of a sample: 40 µm of path at 16 kHz.
const PHASES: usize = 512;
/// A grid of this many points to a sample is fine enough for linear interpolation, which errs by about -55 dB.
pub const OVERSAMPLING: usize = 16;

/// For each phase, a Hann-windowed sinc centred on tap `REACH - 1 + phase / PHASES`.
static PULSES: LazyLock<Vec<[f32; 2 * REACH]>> = LazyLock::new(|| {
    let tap = |phase: usize, tap: usize| {
        let angle = PI * (tap as f64 - (REACH - 1) as f64 - phase as f64 / PHASES as f64);
        let sinc = if angle == 0.0 { 1.0 } else { angle.sin() / angle };
        (sinc * (0.5 + 0.5 * (angle / REACH as f64).cos())) as f32
    };
    (0..PHASES).map(|phase| std::array::from_fn(|index| tap(phase, index))).collect()
});

/// The pulses at the points of that grid, as (points, taps).
static GRID_PULSES: LazyLock<Array2<f32>> =
    LazyLock::new(|| PULSES.iter().copied().step_by(PHASES / OVERSAMPLING).collect::<Vec<_>>().into());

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

/// A signal at [`OVERSAMPLING`] times its rate, without the [`REACH`] samples at either end that are needed to make it.
pub fn oversample(signal: &[f32]) -> Vec<f32> {
    let neighbours = signal[1..].windows(2 * REACH).collect::<Vec<_>>().concat();
    let neighbours = Array2::from_shape_vec((neighbours.len() / (2 * REACH), 2 * REACH), neighbours);
    neighbours.expect("a row a window").dot(&GRID_PULSES.t()).into_flat().to_vec()
}

/// The response that has an impulse for each point of `grid`, which has [`OVERSAMPLING`] points to a sample.
pub fn decimate(grid: Array1<f32>) -> Array1<f32> {
    let taps = grid.len() / OVERSAMPLING;
    let grid = grid.into_shape_with_order((taps, OVERSAMPLING)).expect("the grid covers whole samples");
    let mut response = Array1::zeros(taps + 2 * REACH);
    for (tap, parts) in GRID_PULSES.t().dot(&grid.t()).outer_iter().enumerate() {
        response.slice_mut(s![tap..tap + taps]).scaled_add(1.0, &parts);
    }
    response.slice_move(s![REACH - 1..REACH - 1 + taps])
}
