//! Finding that a track is a reference, only later or earlier, from their cross-correlation.

use anyhow::Result;
use ndarray::{Array1, Array2, ArrayView1, Axis, concatenate, s};
use num_complex::Complex64;
use realfft::RealFftPlanner;

/// The longest delay that is looked for, either way.
const REACH_SECONDS: usize = 2;
/// A shorter delay may be the travel time across an array, and is not corrected.
const SHORTEST_SECONDS: f64 = 1e-3;
/// The share of a track's energy that a delayed reference must explain. It is an SI-SDR of 0 dB.
const EXPLAINED: f64 = 0.5;

/// The samples by which a track is late, or with a minus early, if it is. `track` and `references` give the next so
/// many samples, the second as (references, samples), with silence after the end.
pub fn delay(
    mut track: impl FnMut(usize) -> Result<Array1<f32>>,
    mut references: impl FnMut(usize) -> Result<Array2<f32>>,
    rate: u32,
    length: usize,
) -> Result<Option<isize>> {
    let reach = (REACH_SECONDS * rate as usize).min(length);
    let size = (4 * reach).next_power_of_two();
    let block = size - 2 * reach;
    let mut planner = RealFftPlanner::<f64>::new();
    let (forward, inverse) = (planner.plan_fft_forward(size), planner.plan_fft_inverse(size));
    let spectrum = |signal: ArrayView1<f32>| -> Result<Array1<Complex64>> {
        let mut frame: Vec<_> = signal.iter().map(|&sample| f64::from(sample)).collect();
        frame.resize(size, 0.0);
        let mut spectrum = forward.make_output_vec();
        forward.process(&mut frame, &mut spectrum)?;
        Ok(spectrum.into())
    };
    let energy = |signal: ArrayView1<f32>| signal.fold(0.0, |sum, &sample| sum + f64::from(sample).powi(2));

    // c[τ] = Σₜ reference(t) · track(t + τ − reach). Each block is correlated with the track from `reach` before it to `reach` after.
    let mut around = concatenate![Axis(0), Array1::zeros(reach), track(reach)?];
    let mut track_energy = energy(around.view());
    let mut sums: Vec<(Array1<Complex64>, f64)> = Vec::new();
    for _ in 0..length.div_ceil(block) {
        let (next, heard) = (track(block)?, references(block)?);
        track_energy += energy(next.view());
        around = concatenate![Axis(0), around.slice(s![around.len() - 2 * reach..]), next];
        let own = spectrum(around.view())?;
        sums.resize_with(heard.nrows(), || (Array1::zeros(own.len()), 0.0));
        for ((cross, its_energy), reference) in sums.iter_mut().zip(heard.rows()) {
            *cross += &(spectrum(reference)?.mapv(|bin| bin.conj()) * &own);
            *its_energy += energy(reference);
        }
    }
    let mut best = (0, EXPLAINED);
    let mut correlation = inverse.make_output_vec();
    for (cross, its_energy) in sums {
        inverse.process(&mut cross.to_vec(), &mut correlation)?;
        for (lag, sum) in (-(reach as isize)..=reach as isize).zip(&correlation) {
            let explained = (sum / size as f64).powi(2) / (its_energy * track_energy);
            best = if explained > best.1 { (lag, explained) } else { best };
        }
    }
    Ok(Some(best.0).filter(|lag| lag.unsigned_abs() as f64 >= SHORTEST_SECONDS * f64::from(rate)))
}
