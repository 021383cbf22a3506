//! How far apart two places are, in units that suit the recording's microphones.

use super::gcc_phat::Observation;
use crate::separation::steering::{Place, SLOTS};

/// The unit of delay as a share of the usual delay between two microphones: about 9° around a compact array.
const SHARE: f32 = 0.15;
/// Its limits in seconds: what can be measured, and what a swaying head does to microphones that are far apart.
const FINEST: f32 = 12e-6;
const COARSEST: f32 = 150e-6;
/// The unit of the gains, about 2.6 dB between two microphones. It doubles where the usual delay is this long, since a head
/// that turns changes the level at distant microphones.
const GAIN_UNIT: f32 = 0.15;
const DISTANT_SECONDS: f32 = 1e-3;
/// The most that one pair's squared difference counts, so that a wrong peak spoils little.
const CAP: f32 = 16.0;

#[derive(Clone, Copy)]
pub struct Ruler {
    delay: f32,
    gain: f32,
}

impl Ruler {
    pub fn new(observations: &[Observation]) -> Self {
        let size = |place: &Place| mean_over_pairs(place, place, |a, b| (place.delays[a] - place.delays[b]).powi(2));
        let sure = observations.iter().map(|observation| observation.weight).fold(0.0, f32::max) * 0.7;
        let clear = observations.iter().filter(|observation| observation.weight >= sure);
        let mut sizes: Vec<f32> = clear.filter_map(|observation| size(&observation.place)).collect();
        sizes.sort_by(f32::total_cmp);
        let usual = sizes.get(sizes.len() * 3 / 4).map_or(0.0, |size| size.sqrt());
        Self { delay: (SHARE * usual).clamp(FINEST, COARSEST), gain: GAIN_UNIT * (1.0 + usual / DISTANT_SECONDS) }
    }

    /// The squared distance between two places. It is large where they have no pair of microphones in common.
    pub fn distance(&self, p: &Place, q: &Place) -> f32 {
        self.widened_distance(p, q, 1.0)
    }

    /// 1 for the same place, and falling as a Gaussian whose variance is `width`.
    pub fn likeness(&self, p: &Place, q: &Place, width: f32) -> f32 {
        (-self.widened_distance(p, q, width) / 2.0).exp()
    }

    fn widened_distance(&self, p: &Place, q: &Place, width: f32) -> f32 {
        let gaps: [f32; SLOTS] = std::array::from_fn(|m| (p.delays[m] - q.delays[m]) / self.delay);
        let Some(delays) = mean_over_pairs(p, q, |a, b| ((gaps[a] - gaps[b]).powi(2) / width).min(CAP)) else {
            return CAP;
        };
        let [mut inner, mut p_power, mut q_power] = [0.0; 3];
        for m in shared(p, q) {
            inner += p.gains[m] * q.gains[m];
            p_power += p.gains[m].powi(2);
            q_power += q.gains[m].powi(2);
        }
        let gains = 2.0 - 2.0 * inner.abs() / (p_power * q_power + 1e-30).sqrt();
        delays + gains / (self.gain.powi(2) * width)
    }

    /// `place` moved by the `share` of the way to `other`, but hardly on a microphone where that is an outlier.
    pub fn towards(&self, place: &Place, other: &Place, share: f32) -> Place {
        let mut gaps: Vec<f32> = shared(place, other).map(|m| other.delays[m] - place.delays[m]).collect();
        gaps.sort_by(f32::total_cmp);
        let common = gaps.get(gaps.len() / 2).copied().unwrap_or(0.0);
        let mut moved = *place;
        for m in (0..SLOTS).filter(|&m| other.gains[m] != 0.0) {
            let gap = other.delays[m] - place.delays[m] - common;
            let missing = place.gains[m] == 0.0;
            moved.delays[m] += gap * if missing { 1.0 } else { share * (-(gap / self.delay).powi(2) / CAP).exp() };
            moved.gains[m] += (other.gains[m] - place.gains[m]) * if missing { 1.0 } else { share };
        }
        moved
    }
}

fn shared(p: &Place, q: &Place) -> impl Iterator<Item = usize> + Clone {
    (0..SLOTS).filter(|&m| p.gains[m] != 0.0 && q.gains[m] != 0.0)
}

fn mean_over_pairs(p: &Place, q: &Place, value: impl Fn(usize, usize) -> f32) -> Option<f32> {
    let (mut sum, mut pairs) = (0.0, 0);
    for b in shared(p, q) {
        for a in shared(p, q).take_while(|&a| a < b) {
            sum += value(a, b);
            pairs += 1;
        }
    }
    (pairs > 0).then(|| sum / pairs as f32)
}
