//! The first pass over a recording: who is where and speaks when, how the levels differ, and whether there is a room.

use std::ops::Range;

use ndarray::Array2;

use super::conditioned::Conditioned;
use super::excerpts::Excerpts;
use super::plan::plain_plan;
use crate::conditioning::disturbance::Levels;
use crate::conditioning::levelled::Levelled;
use crate::conditioning::runs::union;
use crate::diarization::{Diarization, Excerpt, Given, Observer, SLOTS};
use crate::lanes::prelude::*;
use crate::separation::bandwidth::Bandwidth;
use crate::separation::framing::{Framing, Situation};
use crate::separation::level_differences::{LevelDifferences, Ratios};
use crate::separation::noise::ONSET_HERTZ;
use crate::separation::placement::Placement;
use crate::{Error, Options, Turn, pipeline};

/// The share of the sound that may lie above the bins that are separated: 30 dB down where all sound at once. It is shared
/// out frame by frame, which errs only in overlaps, so more may lie there where they take turns.
const TREBLE: f32 = 1e-3;
const MOST_TREBLE: f32 = 0.05;

pub struct Findings {
    pub diarization: Diarization,
    /// (located talkers, usable channels): the share of each talker's levelled power that is in each channel.
    pub levels: Array2<f64>,
    pub placement: Placement,
    /// Of the usable channels: their leads, and when each is disturbed, in seconds.
    pub leads: LevelDifferences,
    pub disturbances: Vec<Vec<Range<f32>>>,
    /// The stretches of samples, in order, in which some channel is.
    pub disturbed: Vec<Range<usize>>,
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
    let (spans, seconds) = (plain_plan(survey, &[]), survey.seconds(survey.length));
    let shortened = |seconds: f64| survey.seconds(survey.shortened((seconds * f64::from(survey.rate)) as usize));
    let turns =
        |turns: &Vec<Turn>| turns.iter().map(|turn| (turn.track, shortened(turn.start)..shortened(turn.end))).collect();
    let given = options.turns.as_ref().map(turns).map(Given::new);
    let gaps = |&channel: &usize| survey.gaps[channel].iter().map(|gap| survey.times(gap)).collect();
    let gaps: Vec<Vec<Range<f32>>> = survey.usable.iter().map(gaps).collect();
    let mut observer = Observer::new(survey.soundest(&survey.separable(), SLOTS));
    let (mut ratios, mut bandwidth) = (Ratios::new(survey.usable.len()), Bandwidth::default());
    let mut cells = Levels::default();
    // Under a given count, the excerpts only show where to learn the sources that are not located.
    let mut excerpts = Excerpts::new(&spans, counts && (options.count().is_none() || spans.len() > 1));
    for (index, span) in spans.iter().enumerate() {
        conditioned.with_block(&spans, index, |survey, recorded| {
            let levelled = Levelled::new(survey, &recorded, &survey.usable);
            let framing = Framing { simd, rate: survey.rate, length: span.seen.len() };
            bandwidth.add(framing, &levelled);
            let stft = framing.tracking();
            let x = stft.analyse_lowest(&levelled, stft.tiles_below(ONSET_HERTZ.end));
            let (start, own) = (survey.seconds(span.seen.start), survey.times(&span.own));
            drop(levelled);
            drop(recorded);
            ratios.add(simd, &stft, &x, start, &gaps);
            cells.add(simd, &stft, &x, start, own.clone());
            observer.observe(simd, &stft, &x, &survey.usable, &gaps, (start, own));
            excerpts.add(simd, survey, &observer, index, &stft, x);
        })?;
        progress(span.own.end as f32 / conditioned.survey.length as f32);
    }
    let excerpts = excerpts.finish();
    let room = 2 * excerpts.iter().filter(|excerpt| excerpt.room).count() >= excerpts.len();
    let counts = excerpts
        .into_iter()
        .filter_map(|found| Some(Excerpt { seconds: found.seconds, novelties: found.curve?, room: found.room }));
    let diarization = observer.finish(seconds, &counts.collect::<Vec<_>>(), options.count(), given.as_ref());
    let treble = (TREBLE / diarization.simultaneity().powi(4)).min(MOST_TREBLE);
    // The ICA alone stays linear, so it takes every bin.
    let top_hertz = bandwidth.top_hertz(treble).filter(|_| pipeline::is_full(options, room));
    let situation = Situation { room, motion: diarization.motion(), top_hertz, longest_ms: f32::INFINITY };
    let levels = diarization.levels(conditioned.survey.usable.len());
    let placement = Placement::new(&levels);
    let leads = ratios.leads().bounded(&levels, &placement.own);
    // Elsewhere, what only one microphone hears may be a guest of few words. A feed leads by any amount where it comes late.
    let is_judged = |row: usize| !leads.feeds[row] && (diarization.is_compact() || placement.own.contains(&Some(row)));
    let disturbances =
        cells.disturbances(&(0..levels.ncols()).map(is_judged).collect::<Vec<_>>(), &diarization.times());
    let samples = |run: &Range<f32>| conditioned.survey.samples(run.start)..conditioned.survey.samples(run.end);
    let disturbed = union(&disturbances.iter().flatten().map(samples).collect::<Vec<_>>(), &[]);
    Ok(Findings { diarization, levels, placement, leads, disturbances, disturbed, bandwidth, situation })
}
