//! The first pass over a recording: who is where, how the microphones stand, and whether there is a room.

use ndarray::{Array2, Axis, s};

use super::conditioned::Conditioned;
use super::plan::{Span, at_most_separable, plain_plan};
use super::survey::Survey;
use crate::lanes::prelude::*;
use crate::separation::ambience::reverberant;
use crate::separation::contrast::{self, Leads, Ratios};
use crate::separation::count;
use crate::separation::framing::{Framing, Situation};
use crate::separation::wpe::dereverberate;
use crate::tracking::{self, Talkers, Tracker};
use crate::{Error, Layout, Options};

/// The excerpts in which sources are counted blindly and a room is looked for, and their longest length.
const EXCERPTS: usize = 4;
const EXCERPT_SECONDS: f32 = 15.0;
/// Microphones are close from this usual contrast on, in dB, unless they are all in one spot.
const CLOSE_DB: f32 = 8.0;

pub struct Findings {
    pub talkers: Talkers,
    /// Between the usable channels.
    pub leads: Leads,
    pub situation: Situation,
    pub layout: Layout,
}

/// Everything that a separation needs. `progress` hears each span that has been read.
pub fn find<S: Simd>(
    simd: S,
    conditioned: &mut Conditioned,
    options: &Options,
    progress: impl Fn(&Span),
) -> Result<Findings, Error> {
    let mut tracker = Tracker::new(&conditioned.survey.usable);
    let mut rooms = Vec::new();
    let spans = plain_plan(&conditioned.survey);
    // Under a given count, the excerpts only show where to learn the sources that have no place.
    let counts = options.sources.is_none() || spans.len() > 1;
    let leads = pass(simd, conditioned, &spans, tracking::TOP_HERTZ, |survey, index, levelled, x| {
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
                let dry = if room { dereverberate(framing, &excerpt, count::TOP_HERTZ) } else { excerpt };
                tracker.add_count(seconds, count::novelty_curve(framing, &dry));
            }
        }
        progress(span);
    })?;
    let talkers = tracker.finish(options.sources);
    let room = 2 * rooms.iter().filter(|&&room| room).count() >= rooms.len();
    let is_close = leads.usual_contrast() >= CLOSE_DB && !talkers.are_on_one_array();
    let layout = options.layout.unwrap_or(if is_close { Layout::Close } else { Layout::Array });
    Ok(Findings { situation: Situation { room, motion: talkers.motion() }, talkers, leads, layout })
}

/// All that taking out bleed needs.
pub fn leads<S: Simd>(simd: S, conditioned: &mut Conditioned, progress: impl Fn(&Span)) -> Result<Leads, Error> {
    let spans = plain_plan(&conditioned.survey);
    pass(simd, conditioned, &spans, contrast::TOP_HERTZ, |_, index, _, _| progress(&spans[index]))
}

/// Reads every span, and hands `more` its index, its levelled channels and their tracking STFT up to `hertz`.
fn pass<S: Simd>(
    simd: S,
    conditioned: &mut Conditioned,
    spans: &[Span],
    hertz: f32,
    mut more: impl FnMut(&Survey, usize, &Array2<f32>, &[Tile<S>]),
) -> Result<Leads, Error> {
    let mut ratios = Ratios::new(conditioned.survey.usable.len());
    for (index, span) in spans.iter().enumerate() {
        let recorded = conditioned.block(span.seen.clone(), span.seen.start)?;
        let survey = &conditioned.survey;
        let levelled = survey.levelled(&recorded, &span.channels);
        drop(recorded);
        let stft = Framing { simd, rate: survey.rate, length: span.seen.len() }.tracking();
        let x = stft.analyse_lowest(&levelled, stft.tiles_below(hertz));
        ratios.add(simd, &stft, &x);
        more(survey, index, &levelled, &x);
    }
    Ok(ratios.leads())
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
