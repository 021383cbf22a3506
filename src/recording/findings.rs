//! The first pass over a recording: who is where, how the microphones stand, and whether there is a room.

use ndarray::Array2;

use super::conditioned::Conditioned;
use super::excerpts::Excerpts;
use super::plan::{Span, plain_plan};
use super::survey::Survey;
use crate::lanes::prelude::*;
use crate::separation::bandwidth::Bandwidth;
use crate::separation::contrast::{self, Leads, Ratios};
use crate::separation::framing::{Framing, Situation};
use crate::tracking::{self, Excerpt, Talkers, Tracker};
use crate::{Decisions, Error, Layout, Options, pipeline};

/// Microphones are close from this usual contrast on, in dB, unless they are all in one spot.
const CLOSE_DB: f32 = 8.0;
/// The share of the sound that may lie above the bins that are separated: 30 dB down.
const TREBLE: f32 = 1e-3;

/// What every first pass finds of the usable channels.
pub struct Levels {
    pub leads: Leads,
    pub bandwidth: Bandwidth,
}

pub struct Findings {
    pub talkers: Talkers,
    pub levels: Levels,
    pub situation: Situation,
    pub layout: Layout,
}

impl Findings {
    /// As far as they follow from the first pass.
    pub fn decisions(&self) -> Decisions {
        Decisions {
            layout: self.layout,
            contrast_db: self.levels.leads.usual_contrast(),
            room: self.situation.room,
            motion: (self.situation.motion * 100.0).round() / 100.0,
            unplaced: self.talkers.unplaced,
            top_hertz: self.situation.top_hertz,
            ..Decisions::default()
        }
    }
}

/// Everything that a separation needs. `progress` hears the share that has been read.
pub fn find<S: Simd>(
    simd: S,
    conditioned: &mut Conditioned,
    options: &Options,
    progress: impl Fn(f32),
) -> Result<Findings, Error> {
    let mut tracker = Tracker::new(&conditioned.survey.usable);
    let spans = plain_plan(&conditioned.survey);
    // Under a given count, the excerpts only show where to learn the sources that have no place.
    let mut excerpts = Excerpts::new(&spans, options.sources.is_none() || spans.len() > 1);
    let levels = pass(simd, conditioned, &spans, tracking::TOP_HERTZ, progress, |survey, index, levelled, x| {
        let span = &spans[index];
        let framing = Framing { simd, rate: survey.rate, length: span.seen.len() };
        let own = survey.times(&span.own);
        tracker.observe(simd, &framing.tracking(), x, &span.channels, survey.seconds(span.seen.start), own);
        excerpts.add(simd, survey, &tracker, index, levelled);
    })?;
    let excerpts = excerpts.finish();
    let room = 2 * excerpts.iter().filter(|excerpt| excerpt.room).count() >= excerpts.len();
    let counts = excerpts.into_iter().filter_map(|found| Some(Excerpt { seconds: found.seconds, curve: found.curve? }));
    let talkers = tracker.finish(&counts.collect::<Vec<_>>(), options.sources);
    let is_close = levels.leads.usual_contrast() >= CLOSE_DB && !talkers.are_on_one_array();
    let layout = options.layout.unwrap_or(if is_close { Layout::Close } else { Layout::Array });
    // The ICA alone stays linear, so it takes every bin.
    let top_hertz = levels.bandwidth.top_hertz(TREBLE).filter(|_| pipeline::is_full(options, room));
    let situation = Situation { room, motion: talkers.motion(), top_hertz };
    Ok(Findings { situation, talkers, levels, layout })
}

/// All that taking out bleed needs.
pub fn levels<S: Simd>(simd: S, conditioned: &mut Conditioned, progress: impl Fn(f32)) -> Result<Levels, Error> {
    let spans = plain_plan(&conditioned.survey);
    pass(simd, conditioned, &spans, contrast::TOP_HERTZ, progress, |_, _, _, _| ())
}

/// Reads every span, and hands `more` its index, its levelled channels and their tracking STFT up to `hertz`.
fn pass<S: Simd>(
    simd: S,
    conditioned: &mut Conditioned,
    spans: &[Span],
    hertz: f32,
    progress: impl Fn(f32),
    mut more: impl FnMut(&Survey, usize, &Array2<f32>, &[Tile<S>]) + Send,
) -> Result<Levels, Error> {
    let mut ratios = Ratios::new(conditioned.survey.usable.len());
    let mut bandwidth = Bandwidth::default();
    for (index, span) in spans.iter().enumerate() {
        conditioned.with_block(spans, index, |survey, recorded| {
            let levelled = survey.levelled(&recorded, &span.channels);
            drop(recorded);
            let framing = Framing { simd, rate: survey.rate, length: span.seen.len() };
            bandwidth.add(framing, &levelled);
            let stft = framing.tracking();
            let x = stft.analyse_lowest(&levelled, stft.tiles_below(hertz));
            ratios.add(simd, &stft, &x);
            more(survey, index, &levelled, &x);
        })?;
        progress(span.own.end as f32 / conditioned.survey.length as f32);
    }
    Ok(Levels { leads: ratios.leads(), bandwidth })
}
