//! Restores clipped peaks. Left flat, each would be a click that no source made and only one microphone heard.
//!
//! Around each peak the signal is taken as autoregressive, and the clipped samples move outwards to
//! minimise the prediction error's energy xᵀ B x, by projected Gauss–Seidel steps.

use super::linear_prediction::{ORDER, autocorrelation, predictor};

/// The stretch that shares one predictor, which is learnt from three times as much.
const STRETCH_SECONDS: f32 = 0.02;
const STEPS: usize = 60;
/// Over-relaxation, without which a run of several samples converges slowly.
const RELAXATION: f64 = 1.6;

/// Rebuilds the samples of `signal` for which `side` gives +1, clipped at the top, or −1, at the bottom.
pub fn declip(signal: &mut [f32], rate: u32, side: impl Fn(usize) -> f32) {
    let stretch = ((STRETCH_SECONDS * rate as f32) as usize).max(4 * ORDER);
    let inner = ORDER..signal.len().saturating_sub(ORDER);
    // Stretches overlap by half, so that a run on a border is whole in the next.
    for start in inner.clone().step_by(stretch / 2) {
        let clipped: Vec<usize> = (start..inner.end.min(start + stretch)).filter(|&n| side(n) != 0.0).collect();
        if clipped.is_empty() {
            continue;
        }
        let predictor = predictor(&signal[start.saturating_sub(stretch)..signal.len().min(start + 2 * stretch)]);
        let half = autocorrelation(&predictor);
        let band: Vec<f64> = half.iter().rev().chain(&half[1..]).map(|b| b / half[0]).collect();
        let limits: Vec<f32> = clipped.iter().map(|&n| signal[n]).collect();
        for _ in 0..STEPS {
            for (&n, &limit) in clipped.iter().zip(&limits) {
                let slope: f64 = band.iter().zip(&signal[n - ORDER..]).map(|(b, &x)| b * f64::from(x)).sum();
                let moved = signal[n] - (RELAXATION * slope) as f32;
                signal[n] = if side(n) > 0.0 { moved.max(limit) } else { moved.min(limit) };
            }
        }
    }
}
