//! Strings observations into tracklets: stretches in which a sound comes from one place, or moves smoothly.

use super::gcc_phat::Observation;
use super::likeness::Ruler;

/// A tracklet ends after this long without an observation.
const PAUSE_SECONDS: f32 = 1.2;
/// The likeness from which an observation continues a tracklet.
const CONTINUES: f32 = 0.5;
/// What is left of the earlier observations' say in the place at each new one.
const MEMORY: f32 = 0.6;
/// Among tracklets that fit, each unit of that say, up to two, is worth this share more.
const SENIORITY: f32 = 0.3;
/// Speed is judged over this many observations. The tolerance grows with it during a pause, within limits.
const SPEED_SPAN: usize = 8;
const WIDENING_A_SECOND: f32 = 4.0;
const MOST_WIDENING_A_SECOND: f32 = 8.0;
const LONGEST_WIDENING_SECONDS: f32 = 0.6;

struct Live {
    /// Its index among all the tracklets.
    index: usize,
    say: f32,
    /// The variance that a second of silence adds to its place.
    widening: f32,
}

/// The tracklets, each in order of time and with its places smoothed.
pub fn tracklets(observations: &[Observation], ruler: Ruler) -> Vec<Vec<Observation>> {
    let mut all: Vec<Vec<Observation>> = Vec::new();
    let mut live: Vec<Live> = Vec::new();
    for new in observations {
        let last = |live: &Live| all[live.index][all[live.index].len() - 1];
        live.retain(|live| new.seconds - last(live).seconds < PAUSE_SECONDS);
        let fit = |live: &Live| {
            let pause = (new.seconds - last(live).seconds).min(LONGEST_WIDENING_SECONDS);
            ruler.likeness(&last(live).place, &new.place, 1.0 + pause * live.widening)
        };
        let fitting = live.iter_mut().map(|live| (fit(live), live)).filter(|(fit, _)| *fit > CONTINUES);
        let merit = |(fit, live): &(f32, &mut Live)| fit * (1.0 + SENIORITY * live.say.min(2.0));
        let Some((_, best)) = fitting.max_by(|a, b| merit(a).total_cmp(&merit(b))) else {
            live.push(Live { index: all.len(), say: new.weight, widening: 0.0 });
            all.push(vec![*new]);
            continue;
        };
        best.say = best.say * MEMORY + new.weight;
        let place = ruler.towards(&last(best).place, &new.place, new.weight / best.say);
        let tracklet = &mut all[best.index];
        let earlier = &tracklet[(tracklet.len() + 1).saturating_sub(SPEED_SPAN)].place;
        best.widening = (WIDENING_A_SECOND * ruler.distance(earlier, &place)).min(MOST_WIDENING_A_SECOND);
        tracklet.push(Observation { place, ..*new });
    }
    all
}
