//! The first pass over a recording: who is where, how the microphones stand, and whether there is a room.

use ndarray::{Array2, Axis, s};

use super::conditioned::Conditioned;
use super::plan::{Span, at_most_separable, plain_plan};
use super::survey::Survey;
use crate::lanes::prelude::*;
use crate::separation::ambience::reverberant;
use crate::separation::bandwidth::Bandwidth;
use crate::separation::contrast::{self, Leads, Ratios};
use crate::separation::count;
use crate::separation::framing::{Framing, Situation};
use crate::separation::wpe::dereverberate;
use crate::tracking::{self, Talkers, Tracker};
use crate::{Decisions, Error, Layout, Options, pipeline};

/// The excerpts in which sources are counted blindly and a room is looked for, and their longest length.
const EXCERPTS: usize = 4;
const EXCERPT_SECONDS: f32 = 15.0;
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
    let mut rooms = Vec::new();
    let spans = plain_plan(&conditioned.survey);
    // Under a given count, the excerpts only show where to learn the sources that have no place.
    let counts = options.sources.is_none() || spans.len() > 1;
    let levels = pass(simd, conditioned, &spans, tracking::TOP_HERTZ, progress, |survey, index, levelled, x| {
        let span = &spans[index];
        let framing = Framing { simd, rate: survey.rate, length: span.seen.len() };
        let own = survey.seconds(span.own.start)..survey.seconds(span.own.end);
        tracker.observe(simd, &framing.tracking(), x, &span.channels, survey.seconds(span.seen.start), own);
        if index % spans.len().div_ceil(EXCERPTS) == 0 {
            let (seconds, excerpt) = excerpt(survey, span, levelled);
            let framing = Framing { length: excerpt.ncols(), ..framing };
            let room = reverberant(framing, &excerpt);
            rooms.push(room);
            if counts {
                let curve = if room {
                    let dry = dereverberate(framing, &excerpt, count::TOP_HERTZ);
                    count::novelty_curve(framing.narrowed(count::TOP_HERTZ), &dry)
                } else {
                    count::novelty_curve(framing, &excerpt)
                };
                tracker.add_count(seconds, curve);
            }
        }
    })?;
    let talkers = tracker.finish(options.sources);
    let room = 2 * rooms.iter().filter(|&&room| room).count() >= rooms.len();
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

/// The middle of a span on the channels that are there and sound for nearly all of it, and its time in seconds.
fn excerpt(survey: &Survey, span: &Span, levelled: &Array2<f32>) -> (std::ops::Range<f32>, Array2<f32>) {
    let length = span.seen.len().min(survey.samples(EXCERPT_SECONDS));
    let skipped = (span.seen.len() - length) / 2;
    let samples = span.seen.start + skipped..span.seen.start + skipped + length;
    let is_there = |&row: &usize| 10 * survey.present(span.channels[row], samples.clone()).len() > 9 * length;
    let is_sound = |&row: &usize| !survey.is_corrupt(span.channels[row], &samples);
    let mut rows: Vec<usize> = (0..span.channels.len()).filter(is_there).filter(is_sound).collect();
    if rows.is_empty() {
        rows.push(0);
    }
    let excerpt = levelled.slice(s![.., skipped..skipped + length]).select(Axis(0), &at_most_separable(rows));
    (survey.seconds(samples.start)..survey.seconds(samples.end), excerpt.as_standard_layout().into_owned())
}
