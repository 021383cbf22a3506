//! The autoregressive model of a short stretch, by which damaged samples are told from their neighbours.

use std::f64::consts::PI;

pub const ORDER: usize = 24;
/// Noise added to the predictor's data, as a share of its power, to keep it stable.
const LOADING: f64 = 1e-6;

/// At the lags from 0 to the order.
pub fn autocorrelation(x: &[f64]) -> Vec<f64> {
    (0..=ORDER).map(|lag| x.iter().zip(x.iter().skip(lag)).map(|(a, b)| a * b).sum()).collect()
}

/// The prediction error filter (1, a₁, ...), by the Levinson recursion.
pub fn predictor(samples: &[f32]) -> Vec<f64> {
    let window = |n: usize| (PI * (n as f64 + 0.5) / samples.len() as f64).sin().powi(2);
    let lags = autocorrelation(&samples.iter().enumerate().map(|(n, &x)| window(n) * f64::from(x)).collect::<Vec<_>>());
    let mut filter = vec![1.0];
    let mut error = lags[0] * (1.0 + LOADING) + 1e-30;
    for order in 1..=ORDER {
        let reflection = -filter.iter().zip(lags[1..=order].iter().rev()).map(|(a, r)| a * r).sum::<f64>() / error;
        filter.push(0.0);
        filter = filter.iter().zip(filter.iter().rev()).map(|(a, mirrored)| a + reflection * mirrored).collect();
        error *= 1.0 - reflection * reflection;
    }
    filter
}
