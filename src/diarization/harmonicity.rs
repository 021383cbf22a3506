//! How plainly a spectrum is that of a voice or a note: the peak of its cepstrum among the periods of a pitch.

use std::ops::Range;

use num_complex::Complex32;
use rustfft::Fft;

const PITCH_HERTZ: Range<f32> = 70.0..500.0;
/// The spectrum is flattened over this far to either side, which leaves the harmonics and takes out the formants.
const FLATTENING_HERTZ: f32 = 200.0;
/// The largest peak that noise gives is about 4 standard deviations; this brings it to that of a chance delay.
const SCALE: f32 = 0.6;

/// The peak's significance, from each bin's power and weight. `fft` is longer than they are.
pub fn significance(powers: &[f32], weights: &[f32], bin_hertz: f32, fft: &dyn Fft<f32>) -> f32 {
    let reach = (FLATTENING_HERTZ / bin_hertz) as usize;
    let around = |values: &[f32], bin: usize| {
        let values = &values[bin.saturating_sub(reach)..values.len().min(bin + reach + 1)];
        values.iter().sum::<f32>() / values.len() as f32
    };
    let amplitudes: Vec<f32> = powers.iter().map(|power| power.sqrt()).collect();
    let mut cepstrum = vec![Complex32::ZERO; fft.len()];
    for (bin, (ripple, amplitude)) in cepstrum.iter_mut().zip(&amplitudes).enumerate() {
        ripple.re = around(weights, bin) * (amplitude / (around(&amplitudes, bin) + 1e-20) - 1.0);
    }
    let chance = (cepstrum.iter().map(|ripple| ripple.re.powi(2)).sum::<f32>() / 2.0 + 1.0).sqrt();
    fft.process(&mut cepstrum);
    let lag = |hertz: f32| ((fft.len() as f32 * bin_hertz / hertz) as usize).min(fft.len() / 2);
    let peak = cepstrum[lag(PITCH_HERTZ.end)..lag(PITCH_HERTZ.start)].iter().map(|value| value.re).fold(0.0, f32::max);
    SCALE * peak / chance
}
