//! The first pass over a recording: who is where and speaks when, how the levels differ, and whether there is a room.

use super::conditioned::Conditioned;
use super::excerpts::Excerpts;
use super::plan::plain_plan;
use crate::diarization::{Diarization, Excerpt, Given, Observer, SLOTS};
use crate::lanes::prelude::*;
use crate::separation::bandwidth::Bandwidth;
use crate::separation::contrast::{Leads, Ratios};
use crate::separation::framing::{Framing, Situation};
use crate::separation::noise::ONSET_HERTZ;
use crate::{Error, Options, Turn, pipeline};

/// The share of the sound that may lie above the bins that are separated: 30 dB down.
const TREBLE: f32 = 1e-3;

pub struct Findings {
    pub diarization: Diarization,
    /// Of the usable channels.
    pub leads: Leads,
    pub bandwidth: Bandwidth,
    pub situation: Situation,
}

/// Sources are also counted blindly if it `counts`. `progress` hears the share that has been read.
pub fn find<S: Simd>(
    simd: S,
    conditioned: &mut Conditioned,
    options: &Options,
    counts: bool,
    progress: impl Fn(f32),
) -> Result<Findings, Error> {
    let survey = &conditioned.survey;
    let (spans, seconds) = (plain_plan(survey), survey.seconds(survey.length));
    let shortened = |seconds: f64| survey.seconds(survey.shortened((seconds * f64::from(survey.rate)) as usize));
    let turns =
        |turns: &Vec<Turn>| turns.iter().map(|turn| (turn.track, shortened(turn.start)..shortened(turn.end))).collect();
    let given = options.turns.as_ref().map(turns).map(Given::new);
    let mut observer = Observer::new(survey.soundest(&survey.separable(), SLOTS));
    let (mut ratios, mut bandwidth) = (Ratios::new(survey.usable.len()), Bandwidth::default());
    // Under a given count, the excerpts only show where to learn the sources that are not located.
    let mut excerpts = Excerpts::new(&spans, counts && (options.count().is_none() || spans.len() > 1));
    for (index, span) in spans.iter().enumerate() {
        conditioned.with_block(&spans, index, |survey, recorded| {
            let levelled = survey.levelled(&recorded, &survey.usable);
            drop(recorded);
            let framing = Framing { simd, rate: survey.rate, length: span.seen.len() };
            bandwidth.add(framing, &levelled);
            let stft = framing.tracking();
            let x = stft.analyse_lowest(&levelled, stft.tiles_below(ONSET_HERTZ.end));
            ratios.add(simd, &stft, &x);
            observer.observe(simd, &stft, &x, &survey.usable, survey.seconds(span.seen.start), survey.times(&span.own));
            drop(x);
            excerpts.add(simd, survey, &observer, index, &levelled);
        })?;
        progress(span.own.end as f32 / conditioned.survey.length as f32);
    }
    let excerpts = excerpts.finish();
    let room = 2 * excerpts.iter().filter(|excerpt| excerpt.room).count() >= excerpts.len();
    let counts = excerpts
        .into_iter()
        .filter_map(|found| Some(Excerpt { seconds: found.seconds, novelties: found.curve?, room: found.room }));
    let diarization = observer.finish(seconds, &counts.collect::<Vec<_>>(), options.count(), given.as_ref());
    // The ICA alone stays linear, so it takes every bin.
    let top_hertz = bandwidth.top_hertz(TREBLE).filter(|_| pipeline::is_full(options, room));
    let situation = Situation { room, motion: diarization.motion(), top_hertz };
    Ok(Findings { diarization, leads: ratios.leads(), bandwidth, situation })
}
