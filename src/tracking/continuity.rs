//! Mends the paths of walkers.
//!
//! Clustering gives a scrap of sound to whoever has most been at its place. But one who walks comes to places where another
//! once stood. So an observation changes hands if its talker was elsewhere a moment ago, and someone else was on the way there.

use super::gcc_phat::Observation;
use super::likeness::Ruler;
use super::talker::{STRIDE_SECONDS, Talker, WALKING};

/// A talker is expected near any of so many latest observations, so that one wrong peak misleads no one.
const LATEST: usize = 3;
/// The variance of the expected place, and what each second since adds to it for someone who surely walks.
const WIDTH: f32 = 3.0;
const WIDTH_A_SECOND: f32 = 10.0;
/// Another talker has to fit this well, and so many times better.
const LEAST_FIT: f32 = 0.1;
const BETTER: f32 = 3.0;

/// Goes through the talkers' observations in order of time. Each talker keeps their first.
pub fn mend(talkers: &mut [Talker], ruler: Ruler) {
    let labelled =
        talkers.iter().enumerate().flat_map(|(own, talker)| talker.observations.iter().map(move |new| (own, new)));
    let mut all: Vec<_> = labelled.collect();
    all.sort_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds));
    let mut paths: Vec<Vec<Observation>> = vec![Vec::new(); talkers.len()];
    for (own, new) in all {
        let fits = talkers.iter().zip(&paths).map(|(talker, path)| fit(path, talker.spread, new, ruler));
        let fits: Vec<_> = fits.collect();
        let best =
            (0..fits.len()).filter_map(|talker| Some((talker, fits[talker]?))).max_by(|a, b| a.1.total_cmp(&b.1));
        let heir = best.zip(fits[own]).filter(|((_, best), own)| *best > LEAST_FIT.max(BETTER * own));
        paths[heir.map_or(own, |((best, _), _)| best)].push(*new);
    }
    talkers.iter_mut().zip(paths).for_each(|(talker, path)| talker.take_path(path));
}

/// The density of a new observation's place under the end of a path, against that of a perfect fit; none after a long pause.
fn fit(path: &[Observation], spread: f32, new: &Observation, ruler: Ruler) -> Option<f32> {
    let recent = path.iter().rev().take(LATEST).filter(|old| new.seconds - old.seconds < STRIDE_SECONDS);
    let density = |old: &Observation| {
        let width = WIDTH + WIDTH_A_SECOND * (new.seconds - old.seconds) * (spread / WALKING).min(1.0);
        ruler.likeness(&old.place, &new.place, width) * (WIDTH / width).sqrt()
    };
    recent.map(density).reduce(f32::max)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::separation::steering::Place;

    /// On two microphones, where a unit of distance is about 50 µs.
    fn heard(tenth: u16, microseconds: f32) -> Observation {
        let mut place = Place::default();
        (place.delays[1], place.gains[0], place.gains[1]) = (microseconds * 1e-6, 0.7, 0.7);
        Observation { seconds: f32::from(tenth) / 10.0, place, weight: 1.0 }
    }

    #[test]
    fn a_walker_keeps_the_steps_that_lead_to_where_another_once_stood() {
        let walk: Vec<_> = (0..30).map(|step| heard(100 + 2 * step, -330.0 + 12.0 * f32::from(step))).collect();
        let earlier = (0..40).map(|tenth| heard(tenth, 0.0));
        let stayer: Vec<_> = earlier.chain((0..30).map(|step| heard(101 + 2 * step, 330.0))).collect();
        let ruler = Ruler::new(&stayer);
        let mut talkers = [Talker::new(stayer, ruler), Talker::new(walk[..22].to_vec(), ruler)];
        talkers[0].absorb(Talker::new(walk[22..].to_vec(), ruler), ruler);
        mend(&mut talkers, ruler);
        assert_eq!(talkers.map(|talker| talker.weight), [70.0, 30.0]);
    }
}
