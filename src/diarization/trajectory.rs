//! Where one talker is over time: a Gauss–Markov process about their mean steering, followed by a Kalman filter.
//!
//! x(t + Δ) − mean = a (x(t) − mean) + noise, with a = exp(−Δ / τ) and a stationary variance σ². An observation is x plus
//! an error with Student's heavy tails, or else a stray peak. The process is the same in every direction, so that one variance
//! serves for all. Its likelihood decides who is who: one who moves goes there smoothly, and two who speak at once jump.

use super::metric::{Metric, towards};
use super::observation::{Observation, Steering};

/// σ² for someone who sits, leans and walks; and τ at a seat, for a quick walker and for a slow one. The likeliest is taken.
const SITTING: f32 = 0.067;
const LEANING: f32 = 1.0;
const WALKING: f32 = 15.0;
const SEATED_SECONDS: f32 = 4.0;
const QUICK_SECONDS: f32 = 12.0;
const SLOW_SECONDS: f32 = 80.0;
/// The dimensions in which a steering can err or move, and the degrees of freedom of Student's distribution.
const DIMENSIONS: f32 = 1.5;
const FREEDOM: f32 = 2.0;
/// The density of stray peaks, where that of a perfect fit of unit variance is 1.
const STRAY: f32 = 0.0075;
/// Rounds in which the mean sheds its outliers.
const MEAN_ROUNDS: usize = 2;

/// A steering, and the squared distance by which it is expected to err.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub steering: Steering,
    pub variance: f32,
}

#[derive(Clone, Copy)]
pub struct Trajectory {
    metric: Metric,
    pub mean: Steering,
    /// σ² and τ
    variance: f32,
    seconds: f32,
    /// Of the observations that it was fitted to, each by its weight.
    pub log_likelihood: f32,
}

impl Trajectory {
    /// From observations in order of time.
    pub fn fit(observations: &[&Observation], metric: Metric) -> Self {
        let mean = robust_mean(observations, metric);
        let under = |(variance, seconds): (f32, f32)| {
            let model = Self { metric, mean, variance, seconds, log_likelihood: 0.0 };
            let mut filter = Filter::new(&model);
            let terms = observations.iter().map(|new| new.weight() * (filter.update(new) + STRAY).ln());
            Self { log_likelihood: terms.sum(), ..model }
        };
        let models =
            [(SITTING, SEATED_SECONDS), (LEANING, SEATED_SECONDS), (WALKING, QUICK_SECONDS), (WALKING, SLOW_SECONDS)]
                .map(under);
        models
            .into_iter()
            .fold(models[0], |best, next| if next.log_likelihood > best.log_likelihood { next } else { best })
    }

    /// Where the talker is at each of some rising `times`, by their `observations` before and after, but not at that very time.
    pub fn smoothed(&self, observations: &[&Observation], times: &[f32]) -> Vec<Estimate> {
        let forward = self.filtered(observations.iter().copied(), times.iter().copied(), 1.0);
        let backward = self.filtered(observations.iter().copied().rev(), times.iter().copied().rev(), -1.0);
        let both = |(before, after): (Estimate, Estimate)| {
            // Each side holds the prior, which must count only once.
            let precision = before.variance.recip() + after.variance.recip();
            let steering = towards(&before.steering, &after.steering, after.variance.recip() / precision);
            let variance = (precision - self.variance.recip()).recip();
            Estimate { steering: towards(&self.mean, &steering, precision * variance), variance }
        };
        forward.into_iter().zip(backward.into_iter().rev()).map(both).collect()
    }

    /// The predictions at `times` from the observations that come first in one `direction` of time.
    fn filtered<'a>(
        &self,
        observations: impl Iterator<Item = &'a Observation>,
        times: impl Iterator<Item = f32>,
        direction: f32,
    ) -> Vec<Estimate> {
        let (mut filter, mut observations) = (Filter::new(self), observations.peekable());
        let predicted = |time: f32| {
            while let Some(earlier) = observations.next_if(|next| direction * (time - next.seconds) > 0.0) {
                filter.update(earlier);
            }
            filter.predicted(time)
        };
        times.map(predicted).collect()
    }

    /// How much likelier an observation is from an `expected` steering than as a stray peak.
    pub fn likelihood_ratio(&self, expected: &Estimate, observation: &Observation) -> f32 {
        let distance = self.metric.distance(&expected.steering, &observation.steering);
        density(distance, expected.variance + self.metric.variance(observation)) / STRAY
    }
}

/// Follows a talker in one direction of time.
pub struct Filter<'a> {
    model: &'a Trajectory,
    /// The time of the latest observation.
    pub seconds: f32,
    state: Estimate,
}

impl<'a> Filter<'a> {
    pub fn new(model: &'a Trajectory) -> Self {
        Self { model, seconds: f32::MIN, state: Estimate { steering: model.mean, variance: model.variance } }
    }

    pub fn predicted(&self, seconds: f32) -> Estimate {
        let kept = (-(seconds - self.seconds).abs() / self.model.seconds).exp();
        Estimate {
            steering: towards(&self.state.steering, &self.model.mean, 1.0 - kept),
            variance: self.model.variance + kept * kept * (self.state.variance - self.model.variance),
        }
    }

    /// Takes in an observation, and returns its density under the prediction.
    pub fn update(&mut self, observation: &Observation) -> f32 {
        let (Estimate { steering, variance }, metric) = (self.predicted(observation.seconds), self.model.metric);
        let total = variance + metric.variance(observation);
        let density = density(metric.distance(&steering, &observation.steering), total);
        let gain = variance / total * density / (density + STRAY);
        self.state =
            Estimate { steering: towards(&steering, &observation.steering, gain), variance: (1.0 - gain) * variance };
        self.seconds = observation.seconds;
        density
    }
}

/// Student's, of a squared `distance` that is expected to be about `variance`.
fn density(distance: f32, variance: f32) -> f32 {
    let tail = (1.0 + DIMENSIONS * distance / (FREEDOM * variance)).ln();
    (-0.5 * (DIMENSIONS * variance.ln() + (DIMENSIONS + FREEDOM) * tail)).exp()
}

/// The mean steering, in which an observation counts less the further it is from the mean of the round before.
fn robust_mean(observations: &[&Observation], metric: Metric) -> Steering {
    (0..MEAN_ROUNDS).fold(Steering::default(), |earlier, round| {
        let (mut mean, mut total) = (Steering::default(), 1e-9);
        for observation in observations {
            let distance = if round == 0 { 0.0 } else { metric.distance(&earlier, &observation.steering) };
            let weight = observation.weight() / (metric.variance(observation) + LEANING + distance);
            total += weight;
            mean = towards(&mean, &observation.steering, weight / total);
        }
        mean
    })
}
