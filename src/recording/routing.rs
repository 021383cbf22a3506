//! Which tracks there are, the microphone at which each is given, and how far it is made by subtracting bleed.
//!
//! Close microphones and an array are two ends of one scale, the contrast between the talkers' own microphones. Where that is
//! high, a microphone is nearly right already and is best left whole but for its bleed. Where it is low, the sources have to be
//! separated. In between both are done, and the results are mixed.

use std::ops::Range;

use ndarray::{Array2, ArrayView1};

use super::findings::Findings;
use crate::conditioning::survey::Survey;
use crate::separation::bleed::Ownership;
use crate::separation::placement::Placement;
use crate::statistics::argmax;
use crate::{Layout, Method, Options};

/// Talkers have microphones of their own from this contrast on, in dB: where those are far apart, and on one array.
const OWN_DB: f32 = 0.5;
const OWN_ON_ARRAY_DB: f32 = 3.5;
/// From this contrast on, level differences are the microphones' distances and not their electronics.
const LEADING_DB: f32 = 6.0;
/// A lone talker has nothing to cancel the gains against, and needs a lead over the first microphone that gains seldom explain.
const LONE_LEAD: f64 = 4.0;
/// The contrasts over which subtraction takes over in a separation. `debleed` keeps the noise, which separating would take out
/// too, so there it does so this much sooner.
const SUBTRACTING_DB: f32 = 12.0;
const SUBTRACTED_DB: f32 = 16.0;
const KEEPING_NOISE_DB: f32 = 3.0;
/// An observation holds some of whoever else sounds, so the contrast is this share more than it seems where all sound at once.
const OVERLAPPED: f32 = 1.2;
/// The shares of all that was observed over which the talkers come to account for the recording.
const COVERED: Range<f32> = 0.55..0.75;
/// What the extreme level differences exceed the talkers' contrast by.
const EXTREMES_DB: f32 = 2.0;

/// One track.
#[derive(Clone, Debug)]
pub struct Track {
    /// Whose it is. A close microphone may have a source that is none of the talkers, or no source at all.
    pub talker: Option<usize>,
    pub microphone: usize,
    /// The share of it that is its microphone less the bleed that the other microphones predict. The rest is separated.
    pub subtraction: f32,
}

pub struct Routing {
    pub tracks: Vec<Track>,
    pub layout: Layout,
    pub contrast_db: f32,
    /// That of the tracks whose talkers have their own microphones.
    pub subtraction: f32,
}

impl Routing {
    /// Tracks go by their own microphones where they have them, else by when they first sound. Given speakers keep their order.
    pub fn separating(survey: &Survey, options: &Options, findings: &Findings, ownership: &Ownership) -> Self {
        let mut routing = Self::by_microphones(survey, options, findings, ownership);
        if let Some(speakers) = &findings.diarization.speakers {
            routing.tracks.sort_by_key(|track| track.talker.map(|talker| speakers[talker]));
        }
        routing
    }

    fn by_microphones(survey: &Survey, options: &Options, findings: &Findings, ownership: &Ownership) -> Self {
        let Findings { diarization, levels, placement, .. } = findings;
        let mut routing = Self::measured(findings, options.layout, 0.0);
        let needs_sources = options.method == Method::Ica
            || options.dereverb
            || options.images
            || options.reference_microphone.is_some();
        let is_close = options.layout.map_or(routing.has_leads(findings), |layout| layout == Layout::Close);
        if is_close && !needs_sources {
            let adds_by_levels = options.turns.is_none();
            let mut tracks = close_tracks(survey, levels, placement, ownership, routing.subtraction, adds_by_levels);
            // Clusters that account for little are blends of the microphones' own sources.
            let are_blends = adds_by_levels && diarization.coverage() <= COVERED.start;
            tracks.retain(|track| !are_blends || track.talker.is_none_or(|talker| placement.own[talker].is_some()));
            // A source that is separated from the others needs a track, or its sound would be lost.
            let holds_all = are_blends || routing.subtraction == 1.0 || tracks.len() >= diarization.talkers();
            if holds_all && tracks.len() > 1 && options.count().is_none_or(|sources| sources == tracks.len()) {
                return Self { tracks, layout: Layout::Close, ..routing };
            }
        }
        routing.subtraction = 0.0;
        let least = if diarization.is_compact() { OWN_ON_ARRAY_DB } else { OWN_DB };
        let are_own = options.layout.map_or(routing.contrast_db > least, |layout| layout == Layout::Close)
            && placement.own.iter().flatten().count() == diarization.talkers();
        let row = |talker: usize| match placement.own.get(talker) {
            Some(_) if diarization.talkers() == 1 && options.layout != Some(Layout::Array) => {
                lone_row(survey, levels.row(0))
            }
            Some(&Some(own)) if are_own => own,
            _ => 0,
        };
        let mut order: Vec<usize> = (0..diarization.talkers()).collect();
        order.sort_by(|&a, &b| {
            row(a).cmp(&row(b)).then(diarization.first_heard(a).total_cmp(&diarization.first_heard(b)))
        });
        let track = |talker: usize| {
            let microphone = options.reference_microphone.unwrap_or(survey.usable[row(talker)]);
            Track { talker: Some(talker), microphone, subtraction: 0.0 }
        };
        let is_close = is_close || (are_own && !diarization.is_compact());
        let layout = options.layout.unwrap_or(if is_close { Layout::Close } else { Layout::Array });
        Self { tracks: order.into_iter().map(track).collect(), layout, ..routing }
    }

    /// A track for every channel.
    pub fn debleeding(survey: &Survey, findings: &Findings) -> Self {
        let routing = Self::measured(findings, None, KEEPING_NOISE_DB);
        let track = |microphone: usize| {
            let is_own =
                |own: &Option<usize>| own.is_some_and(|row| survey.usable[row] == survey.original(microphone).0);
            let talker = findings.placement.own.iter().position(is_own);
            let subtraction = if talker.is_none() && routing.has_leads(findings) { 1.0 } else { routing.subtraction };
            Track { talker, microphone, subtraction }
        };
        Self { tracks: (0..survey.rms.len()).map(track).collect(), layout: Layout::Close, ..routing }
    }

    /// The contrast and the subtraction, with no tracks yet.
    fn measured(findings: &Findings, layout: Option<Layout>, sooner_db: f32) -> Self {
        let Findings { diarization, placement, .. } = findings;
        // Sources that the talkers do not account for still show in the extremes of the level differences.
        let by_extremes = findings.leads.usual_contrast() - EXTREMES_DB;
        let by_talkers = match placement.contrast_db {
            Some(db) => db * (1.0 + OVERLAPPED * diarization.overlap()),
            // Beside a lone talker, only extremes that no noise reducer makes show another source.
            None if diarization.count.unlocated > 0 || by_extremes > SUBTRACTING_DB + EXTREMES_DB => by_extremes,
            None => 0.0,
        };
        let contrast_db = (by_extremes + ramp(diarization.coverage(), COVERED) * (by_talkers - by_extremes)).max(0.0);
        let subtraction = match layout {
            Some(Layout::Array) => 0.0,
            Some(Layout::Close) if placement.contrast_db.is_none() => 1.0,
            // A feed is exact, and may reach the room later than any filter of a separation spans.
            _ if findings.leads.feeds.contains(&true) && contrast_db > LEADING_DB => 1.0,
            None if diarization.is_compact() => 0.0,
            _ => ramp(contrast_db + sooner_db, SUBTRACTING_DB..SUBTRACTED_DB),
        };
        Self { tracks: Vec::new(), layout: Layout::Array, contrast_db, subtraction }
    }

    /// Whether a microphone that leads the others at times can be taken to have a source of its own, such as a guest of a few
    /// soft words who is never the loudest in the room.
    fn has_leads(&self, findings: &Findings) -> bool {
        self.subtraction > 0.0
            || (self.contrast_db > LEADING_DB
                && findings.diarization.coverage() > COVERED.start
                && !findings.diarization.is_compact())
    }

    /// The microphone at which all the tracks are given, if there is one.
    pub fn shared_microphone(&self) -> Option<usize> {
        Some(self.tracks[0].microphone).filter(|&first| self.tracks.iter().all(|track| track.microphone == first))
    }
}

fn ramp(value: f32, range: Range<f32>) -> f32 {
    ((value - range.start) / (range.end - range.start)).clamp(0.0, 1.0)
}

/// Each microphone that has a source of its own, and then each talker who has no microphone, at the one that hears them best.
/// Where it `adds_by_levels`, a source that only the level differences show has a track too.
fn close_tracks(
    survey: &Survey,
    levels: &Array2<f64>,
    placement: &Placement,
    ownership: &Ownership,
    subtraction: f32,
    adds_by_levels: bool,
) -> Vec<Track> {
    let of_microphone =
        |(row, &microphone): (usize, &usize)| match placement.own.iter().position(|&own| own == Some(row)) {
            // A microphone with no source of its own cannot be cleaned by subtraction.
            Some(talker) if ownership.ambient.contains(&row) => {
                Some(Track { talker: Some(talker), microphone, subtraction: 0.0 })
            }
            Some(talker) => Some(Track { talker: Some(talker), microphone, subtraction }),
            None => (adds_by_levels && !ownership.is_spare(row)).then_some(Track {
                talker: None,
                microphone,
                subtraction: 1.0,
            }),
        };
    let without_one = (0..levels.nrows()).filter(|&talker| placement.own[talker].is_none()).map(|talker| {
        let microphone = survey.usable[argmax(levels.row(talker).iter().copied())];
        Track { talker: Some(talker), microphone, subtraction: 0.0 }
    });
    survey.usable.iter().enumerate().filter_map(of_microphone).chain(without_one).collect()
}

/// The usable channel at which a lone talker with these levelled `levels` is given.
fn lone_row(survey: &Survey, levels: ArrayView1<f64>) -> usize {
    let recorded = |row: usize| levels[row] * survey.rms[survey.usable[row]].powi(2);
    Some(argmax((0..levels.len()).map(recorded))).filter(|&row| recorded(row) > LONE_LEAD * recorded(0)).unwrap_or(0)
}
