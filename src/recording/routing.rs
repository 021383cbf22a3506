//! Which tracks there are: their order, and the microphone at which each is given.

use ndarray::{Array2, Axis};

use super::findings::Findings;
use super::survey::Survey;
use crate::separation::placement::own_channels;
use crate::tracking::Talkers;
use crate::{Layout, Options};

/// Under this usual contrast, in dB, the microphones are an array on which no one has their own.
const OWNING_DB: f32 = 7.0;
/// A talker owns a close microphone if they are this much louder there than at any other. One who owns none needs this
/// weight of observations, in the others' pauses, for a track.
const OWNERS_LEAD_DB: f32 = 3.5;
const ONLOOKERS_WEIGHT: f32 = 15.0;

/// One track.
#[derive(Clone, Debug)]
pub struct Track {
    pub talker: usize,
    pub microphone: usize,
}

/// Tracks go by their own microphones where they have them, else by when they first sound.
pub fn route(survey: &Survey, options: &Options, findings: &Findings) -> Vec<Track> {
    let talkers = &findings.talkers;
    let may_own = match options.layout {
        Some(layout) => layout == Layout::Close,
        None => talkers.len() == 1 || findings.levels.leads.usual_contrast() >= OWNING_DB,
    };
    let own = own_channels(&recorded_powers(survey, talkers)).filter(|_| may_own && talkers.unplaced == 0);
    let onsets = talkers.onsets();
    let mut order: Vec<usize> = (0..talkers.len()).collect();
    let key = |talker: usize| own.as_ref().map_or(onsets[talker], |own| own[talker] as f32);
    order.sort_by(|&a, &b| key(a).total_cmp(&key(b)));
    let track = |talker: usize| {
        let natural = survey.usable[own.as_ref().map_or(0, |own| own[talker])];
        Track { talker, microphone: options.reference_microphone.unwrap_or(natural) }
    };
    order.into_iter().map(track).collect()
}

/// Among close microphones, the talkers who have none of their own, each at the one that hears them best.
pub fn onlookers(survey: &Survey, findings: &Findings) -> Vec<Track> {
    let (talkers, leads) = (&findings.talkers, &findings.levels.leads);
    let powers = talkers.powers(survey.rms.len()).select(Axis(1), &survey.usable);
    // The microphone at which a talker leads all the others by most, and by how much, with the microphones' gains taken out.
    let nearest = |talker: usize| {
        let db: Vec<f32> = powers
            .row(talker)
            .iter()
            .map(|power| Some(10.0 * power.as_ref()?.log10() as f32))
            .collect::<Option<_>>()?;
        let lead = |j: usize| {
            (0..db.len()).filter(|&k| k != j).map(|k| db[j] - db[k] - leads.gain(j, k)).fold(f32::INFINITY, f32::min)
        };
        (0..db.len()).map(|j| (j, lead(j))).max_by(|a, b| a.1.total_cmp(&b.1))
    };
    let all: Vec<_> = (0..talkers.len()).map(nearest).collect();
    let onlooker = |talker: usize| {
        let (row, lead) = all[talker]?;
        let has_owner = all.iter().flatten().any(|&(other_row, other_lead)| other_row == row && other_lead > lead);
        // While a microphone is missing, its own talker would pass for one who has none.
        let gaps = survey.usable.iter().flat_map(|&channel| &survey.gaps[channel]);
        let in_gaps: f32 =
            gaps.map(|gap| talkers.heard(talker, survey.seconds(gap.start)..survey.seconds(gap.end))).sum();
        // Two who speak at once would pass for a third between them.
        let is_heard = talkers.heard_alone(talker) - in_gaps > ONLOOKERS_WEIGHT;
        (lead < OWNERS_LEAD_DB && has_owner && is_heard).then(|| Track { talker, microphone: survey.usable[row] })
    };
    (0..talkers.len()).filter_map(onlooker).collect()
}

/// (talkers, usable channels)
fn recorded_powers(survey: &Survey, talkers: &Talkers) -> Array2<f64> {
    let powers = talkers.powers(survey.rms.len());
    Array2::from_shape_fn((talkers.len(), survey.usable.len()), |(talker, k)| {
        powers[[talker, survey.usable[k]]].unwrap_or(0.0) * survey.rms[survey.usable[k]].powi(2)
    })
}

/// The microphone at which all the tracks are given, if there is one.
pub fn shared_microphone(routing: &[Track]) -> Option<usize> {
    Some(routing[0].microphone).filter(|&first| routing.iter().all(|track| track.microphone == first))
}
