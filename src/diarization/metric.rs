//! How far apart two steerings are, in units that suit the recording's microphones: about 13° around a compact array.

use std::array::from_fn;

use super::observation::{Observation, SLOTS, Steering};

/// The unit of delay as a share of the usual delay between two microphones.
const SHARE: f32 = 0.22;
/// A transmitter or a codec delays all sound alike, so that delay is at most this much more than the delays differ.
const BEYOND_SPREAD: f32 = 200e-6;
/// Its limits in seconds: what can be measured, and what a swaying head does to microphones that are far apart.
const FINEST: f32 = 12e-6;
const COARSEST: f32 = 100e-6;
/// The unit of the gains. It doubles where the usual delay is this long, since a head that turns changes the level at
/// distant microphones.
const GAIN_UNIT: f32 = 0.2;
const DISTANT_SECONDS: f32 = 0.001;
/// The squared distance from a source that is heard only by microphones that the other lacks, where no delay can be compared.
const DISJOINT: f32 = 64.0;
/// The variance of an observation: what it always has, and the factor of (width / significance)².
const LEAST_VARIANCE: f32 = 0.15;
const PEAK_VARIANCE: f32 = 2.0;

#[derive(Clone, Copy)]
pub struct Metric {
    delay: f32,
    gain: f32,
}

impl Metric {
    pub fn new(observations: &[Observation]) -> Self {
        let sure = 0.7 * observations.iter().map(Observation::weight).fold(0.0, f32::max);
        let clear: Vec<_> = observations
            .iter()
            .filter(|observation| observation.weight() >= sure)
            .map(|clear| &clear.steering)
            .collect();
        let mean = clear
            .iter()
            .zip(1..)
            .fold(Steering::default(), |mean, (new, count)| towards(&mean, new, 1.0 / count as f32));
        let about = |centre: [f32; SLOTS], quantile: f32| {
            let size = |clear: &&Steering| spread(from_fn(|m| clear.delays[m] - centre[m]), clear.timed).1;
            let mut sizes: Vec<f32> = clear.iter().map(size).collect();
            sizes.sort_by(f32::total_cmp);
            sizes.get((quantile * sizes.len() as f32) as usize).map_or(0.0, |size| size.sqrt())
        };
        let usual = about([0.0; SLOTS], 0.75).min(about(mean.delays, 0.9) + BEYOND_SPREAD);
        Self { delay: (SHARE * usual).clamp(FINEST, COARSEST), gain: GAIN_UNIT * (1.0 + usual / DISTANT_SECONDS) }
    }

    /// The squared distance.
    pub fn distance(&self, p: &Steering, q: &Steering) -> f32 {
        let timed: [f32; SLOTS] = from_fn(|m| p.timed[m] * q.timed[m]);
        let delays = spread(from_fn(|m| p.delays[m] - q.delays[m]), timed).1;
        let shared = |p: &Steering, q: &Steering| sum(|m| if q.gains[m] == 0.0 { 0.0 } else { p.gains[m].powi(2) });
        let powers = [shared(p, q), shared(q, p)];
        let cosine = sum(|m| p.gains[m] * q.gains[m]).abs() / (powers[0] * powers[1] + 1e-30).sqrt();
        let unshared = if sum(|m| timed[m]) < 2.0 { 1.0 - powers[0].min(powers[1]) } else { 0.0 };
        delays / self.delay.powi(2) + (2.0 - 2.0 * cosine).max(0.0) / self.gain.powi(2) + DISJOINT * unshared.powi(4)
    }

    /// The squared distance by which an observation is expected to err.
    pub fn variance(&self, observation: &Observation) -> f32 {
        LEAST_VARIANCE + PEAK_VARIANCE * (observation.width / observation.significance / self.delay).powi(2)
    }
}

/// `p` moved by the `share` of the way to `q`. What `p` lacks it takes from `q`.
pub fn towards(p: &Steering, q: &Steering, share: f32) -> Steering {
    let gaps: [f32; SLOTS] = from_fn(|m| q.delays[m] - p.delays[m]);
    let common = spread(gaps, from_fn(|m| p.timed[m] * q.timed[m])).0;
    let sign = 1f32.copysign(sum(|m| p.gains[m] * q.gains[m]));
    let step = |has: f32, other_has: f32| f32::from(other_has != 0.0) * if has == 0.0 { 1.0 } else { share };
    let gains: [f32; SLOTS] = from_fn(|m| p.gains[m] + step(p.gains[m], q.gains[m]) * (sign * q.gains[m] - p.gains[m]));
    let unit = (sum(|m| gains[m].powi(2)) + 1e-30).sqrt().recip();
    Steering {
        delays: from_fn(|m| p.delays[m] + step(p.timed[m], q.timed[m]) * (gaps[m] - common)),
        timed: from_fn(|m| p.timed[m].max(q.timed[m])),
        gains: gains.map(|gain| gain * unit),
    }
}

/// Of the values whose weight is 1: their mean, and the mean squared difference of a pair.
fn spread(values: [f32; SLOTS], weights: [f32; SLOTS]) -> (f32, f32) {
    let count = sum(|m| weights[m]);
    let mean = sum(|m| weights[m] * values[m]) / count.max(1.0);
    (mean, 2.0 * sum(|m| weights[m] * (values[m] - mean).powi(2)) / (count - 1.0).max(1.0))
}

/// Half against half, which the compiler turns into vector instructions.
#[inline(always)]
fn sum(term: impl Fn(usize) -> f32) -> f32 {
    let halves: [f32; SLOTS / 2] = from_fn(|m| term(m) + term(m + SLOTS / 2));
    halves.iter().sum()
}
