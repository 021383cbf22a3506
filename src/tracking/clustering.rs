//! Joins tracklets into talkers.
//!
//! Two are one person if they are heard at the same places, or if one walks into the other. They are two if they sound
//! at the same time from different places.

use super::gcc_phat::Observation;
use super::likeness::Ruler;
use super::talker::{STRIDE_SECONDS, Talker, WALKING};
use super::tracklets::tracklets;

/// The kinship from which two are joined.
const KIN: f32 = 0.25;
/// A lighter tracklet is a stray peak.
const STRAY: f32 = 1.0;
/// A place is wholly a talker's when it has this weight of observations there, and this share of all that it has.
const AT_HOME: f32 = 1.5;
const AT_HOME_SHARE: f32 = 0.03;
/// How much the tolerance for places grows with the spread of those who walk, and for a scrap of little weight, and its limit.
const WALKERS_WIDTH: f32 = 4.0;
const SCRAPS_WIDTH: f32 = 10.0;
const WIDEST: f32 = 9.0;
/// The tolerance beyond which two observations at one time are surely two people.
const APART_WIDTH: f32 = 8.0;
/// The most would-be talkers that are kept; past it, a tracklet that joins none is dropped.
const MOST: usize = 48;
/// An observation counts fully towards a track if no greater talker is heard this near, and at least this much.
const ALONE_SECONDS: f32 = 0.5;
const IN_COMPANY: f32 = 0.3;
/// One who is never heard alone has to be this much further from the greater talkers. If their observations are scattered too,
/// they are strays, unless they have about this weight and this share of all the observations.
const COMPANY_WIDTH: f32 = 12.0;
const BEYOND_STRAYS: f32 = 30.0;
const STRAYS_SHARE: f32 = 0.05;
/// The evidence that earns a track, about half a second of clear speech, and the share of all observations that it needs too.
const EARNS: f32 = 4.0;
const EARNS_SHARE: f32 = 0.004;
/// Talkers who are heard within this time of each other take part in one conversation.
const COMPANY_SECONDS: f32 = 10.0;

pub struct Found {
    /// The most heard first.
    pub proven: Vec<Talker>,
    /// The others, each with their share of the evidence that would prove them, the largest first.
    pub doubtful: Vec<(Talker, f32)>,
}

/// The talkers that the observations show.
pub fn talkers(observations: &[Observation], ruler: Ruler) -> Found {
    let weight = |tracklet: &[Observation]| tracklet.iter().map(|observation| observation.weight).sum::<f32>();
    let solid = tracklets(observations, ruler).into_iter().filter(|tracklet| weight(tracklet) >= STRAY);
    let mut scraps: Vec<_> = solid.map(|tracklet| Talker::new(tracklet, ruler)).collect();
    heaviest_first(&mut scraps);
    let mut talkers: Vec<Talker> = Vec::new();
    for scrap in scraps {
        let kinships = talkers.iter().map(|talker| kinship(&scrap, talker, ruler, false)).enumerate();
        match kinships.max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((index, kinship)) if kinship > KIN => talkers[index].absorb(scrap, ruler),
            _ if talkers.len() < MOST => talkers.push(scrap),
            _ => {}
        }
    }
    for lenient in [false, true] {
        while join_closest(&mut talkers, ruler, KIN, |light, heavy| kinship(light, heavy, ruler, lenient)) {}
    }
    let total: f32 = talkers.iter().map(|talker| talker.weight).sum();
    let needed = EARNS + EARNS_SHARE * total;
    let mut found = Found { proven: Vec::new(), doubtful: Vec::new() };
    for talker in talkers {
        let evidence = evidence(&talker, &found.proven, ruler, total);
        if evidence > needed {
            found.proven.push(talker);
        } else {
            found.doubtful.push((talker, evidence / needed));
        }
    }
    found.doubtful.sort_by(|a, b| b.1.total_cmp(&a.1));
    found
}

/// Joins talkers until there are at most `most`: first those who are never in each other's company, as when someone changes seat.
pub fn reduce(talkers: &mut Vec<Talker>, most: usize, ruler: Ruler) {
    let merit = |light: &Talker, heavy: &Talker| {
        let company = share_of(light, |observation| f32::from(heavy.silence_at(observation.seconds) < COMPANY_SECONDS));
        // The lightest is the likeliest to be no one.
        kinship(light, heavy, ruler, true) - company - light.weight / heavy.weight.max(1.0) / 2.0
    };
    while talkers.len() > most && join_closest(talkers, ruler, f32::NEG_INFINITY, merit) {}
}

fn heaviest_first(talkers: &mut [Talker]) {
    talkers.sort_by(|a, b| b.weight.total_cmp(&a.weight));
}

/// Joins the pair of the greatest `merit`, which takes the lighter one first, if that is above `least`.
fn join_closest(talkers: &mut Vec<Talker>, ruler: Ruler, least: f32, merit: impl Fn(&Talker, &Talker) -> f32) -> bool {
    heaviest_first(talkers);
    let pairs = (0..talkers.len()).flat_map(|light| (0..light).map(move |heavy| (light, heavy)));
    let merits = pairs.map(|(light, heavy)| (merit(&talkers[light], &talkers[heavy]), light, heavy));
    let Some((_, light, heavy)) = merits.filter(|pair| pair.0 > least).max_by(|a, b| a.0.total_cmp(&b.0)) else {
        return false;
    };
    let light = talkers.remove(light);
    talkers[heavy].absorb(light, ruler);
    true
}

/// Up to 1 for the same person, and down to −1 for two who sound together. A `lenient` look allows for walking.
fn kinship(light: &Talker, heavy: &Talker, ruler: Ruler, lenient: bool) -> f32 {
    let both_walk = light.spread.min(heavy.spread);
    let scrap = SCRAPS_WIDTH * (heavy.spread + 0.2).min(1.0) / light.weight;
    let width = if lenient { (1.0 + WALKERS_WIDTH * both_walk + scrap).min(WIDEST) } else { 1.0 };
    let at_home = |(place, weight): &(_, f32)| {
        let there: f32 = heavy.haunts.iter().map(|(haunt, say)| say * ruler.likeness(place, haunt, width / 2.0)).sum();
        weight * (there / (AT_HOME + AT_HOME_SHARE * heavy.weight)).min(1.0)
    };
    let mut alike = light.haunts.iter().map(at_home).sum::<f32>() / light.weight;
    if lenient {
        let roams = (light.spread / WALKING).max(SCRAPS_WIDTH / light.weight).min(heavy.spread / WALKING).min(1.0);
        alike = alike.max(meeting(light, heavy, ruler, width) * roams);
    }
    // No one is in two places at once, or nearly at once.
    let elsewhere = |observation: &Observation| {
        let other = heavy.nearest(observation.seconds);
        let pause = (other.seconds - observation.seconds).abs();
        let apart = 1.0 - ruler.likeness(&observation.place, &other.place, APART_WIDTH * (1.0 + pause * heavy.spread));
        apart * (1.0 - pause / STRIDE_SECONDS).max(0.0)
    };
    alike - share_of(light, elsewhere)
}

/// How near two come to each other in both place and time.
fn meeting(light: &Talker, heavy: &Talker, ruler: Ruler, width: f32) -> f32 {
    let nearness = |observation: &Observation| {
        let other = heavy.nearest(observation.seconds);
        let pause = (other.seconds - observation.seconds).abs();
        if pause < STRIDE_SECONDS {
            ruler.likeness(&observation.place, &other.place, width * (1.0 + pause))
        } else {
            0.0
        }
    };
    light.observations.iter().map(nearness).fold(0.0, f32::max)
}

/// The weighted mean of a value over a talker's observations.
fn share_of(talker: &Talker, value: impl Fn(&Observation) -> f32) -> f32 {
    talker.observations.iter().map(|observation| observation.weight * value(observation)).sum::<f32>() / talker.weight
}

/// The weight of observations that the `greater` talkers do not explain. Two who speak at once give peaks between them,
/// and a wall gives one beside its talker.
fn evidence(talker: &Talker, greater: &[Talker], ruler: Ruler, total: f32) -> f32 {
    let alone = share_of(talker, |observation| {
        let silence = greater.iter().map(|other| other.silence_at(observation.seconds)).fold(f32::INFINITY, f32::min);
        (silence / ALONE_SECONDS).clamp(IN_COMPANY, 1.0)
    });
    let width = 1.0 + COMPANY_WIDTH * (1.0 - alone);
    let elsewhere = |(place, weight): &(_, f32)| {
        let haunts = greater.iter().flat_map(|other| &other.haunts);
        weight * (1.0 - haunts.map(|(haunt, _)| ruler.likeness(place, haunt, width)).fold(0.0, f32::max))
    };
    let scatter =
        talker.spread * (1.0 - alone).powi(2) * (-talker.weight / (BEYOND_STRAYS + STRAYS_SHARE * total)).exp();
    alone * talker.haunts.iter().map(elsewhere).sum::<f32>() / (1.0 + scatter)
}

/// The weight of one talker's observations while none of the others is heard.
pub fn heard_alone(talkers: &[Talker], talker: usize) -> f32 {
    let others = || talkers.iter().enumerate().filter(|&(other, _)| other != talker);
    let is_alone =
        |observation: &&Observation| others().all(|(_, other)| other.silence_at(observation.seconds) > ALONE_SECONDS);
    let observations = talkers.get(talker).into_iter().flat_map(|talker| &talker.observations);
    observations.filter(is_alone).map(|observation| observation.weight).sum()
}
