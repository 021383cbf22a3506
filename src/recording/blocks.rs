//! Drives a recording through its passes, and then block by block.

use std::{collections::BTreeMap, ops::Range};

use super::clocks::OwnClocks;
use super::conditioned::Conditioned;
use super::join::Joiner;
use super::plan::Span;
use super::renderer::Renderer;
use super::{Block, Recording, findings, patches};
use crate::conditioning::repair::Silenced;
use crate::conditioning::survey::Survey;
use crate::diarization::activity;
use crate::lanes::prelude::*;
use crate::{DebleedOptions, Error, Flaw, Method, Options, Summary, Turn};

/// The shares of the whole work that are the survey's, the first pass's and the blocks'.
const SURVEYING: Range<f32> = 0.0..0.04;
const FINDING: Range<f32> = SURVEYING.end..0.2;
const MAKING: Range<f32> = FINDING.end..1.0;

type Progress<'a> = &'a (dyn Fn(f32) + Sync);

pub struct Blocks<'a, S: Simd> {
    pub summary: Summary,
    simd: S,
    conditioned: Conditioned<'a>,
    progress: Progress<'a>,
    renderer: Renderer<S>,
    spans: Vec<Span>,
    /// The spans that have been handed to the joiner.
    done: usize,
    joiner: Joiner,
    own_clocks: OwnClocks,
    /// Whether the tracks are the channels themselves, which keep all that is not bleed.
    keeps_channels: bool,
}

impl<'a, S: Simd> Blocks<'a, S> {
    pub fn separating(
        simd: S,
        recording: &'a mut dyn Recording,
        options: &Options,
        progress: Progress<'a>,
    ) -> Result<Self, Error> {
        options.check(recording.channels())?;
        options.check_turns(seconds(recording))?;
        let mut conditioned = Conditioned::survey(simd, recording, within(SURVEYING, progress))?;
        check(&conditioned.survey, options)?;
        let findings = findings::find(simd, &mut conditioned, options, true, within(FINDING, progress))?;
        let renderer = Renderer::separating(&conditioned.survey, options, findings);
        let mut blocks = Self::new(simd, conditioned, progress, renderer, false)?;
        blocks.summary.counted = options.count().is_none();
        Ok(blocks)
    }

    pub fn debleeding(
        simd: S,
        recording: &'a mut dyn Recording,
        options: &DebleedOptions,
        strengths_db: &BTreeMap<usize, f32>,
        progress: Progress<'a>,
    ) -> Result<Self, Error> {
        options.check(strengths_db, recording.channels())?;
        let separating = Options { turns: options.turns.clone(), ..Options::default() };
        separating.check(recording.channels())?;
        separating.check_turns(seconds(recording))?;
        let mut conditioned = Conditioned::survey(simd, recording, within(SURVEYING, progress))?;
        conditioned.survey.check_sound()?;
        conditioned.survey.check_distinct()?;
        let findings = findings::find(simd, &mut conditioned, &separating, false, within(FINDING, progress))?;
        let renderer = Renderer::debleeding(&conditioned.survey, options, strengths_db, findings);
        let mut blocks = Self::new(simd, conditioned, progress, renderer, true)?;
        // A copy is cleaned like its original.
        blocks.summary.warnings.retain(|warning| !matches!(warning.flaw, Flaw::CopyOf(_)));
        Ok(blocks)
    }

    /// Makes the first block too, which tells the window.
    fn new(
        simd: S,
        conditioned: Conditioned<'a>,
        progress: Progress<'a>,
        renderer: Renderer<S>,
        keeps_channels: bool,
    ) -> Result<Self, Error> {
        let survey = &conditioned.survey;
        let (spans, mut decisions) = (renderer.spans(survey), renderer.decisions());
        decisions.block_seconds = survey.seconds(spans.iter().map(|span| span.own.len()).max().unwrap_or(0));
        let mut warnings = survey.warnings.clone();
        warnings.retain(|warning| !decisions.debled || matters_to_debleeding(&warning.flaw));
        for warning in warnings.iter_mut().filter(|_| decisions.debled) {
            if let Flaw::Clipped(samples) = warning.flaw {
                warning.flaw = Flaw::StaysClipped(samples);
            }
        }
        warnings.extend(renderer.warnings(survey));
        let microphones = renderer.routing.tracks.iter().map(|track| track.microphone).collect();
        let summary =
            Summary { microphones, speakers: renderer.speakers(), counted: false, window_ms: 0.0, decisions, warnings };
        // Sources that are not located are first learnt where they were heard best, which the first block need not be.
        let fullest =
            if decisions.unplaced > 0 { survey.samples(renderer.findings.diarization.count.fullest) } else { 0 };
        let joiner = Joiner::new(survey.silences.clone());
        let own_clocks = OwnClocks::default();
        let mut blocks =
            Self { summary, simd, conditioned, progress, renderer, spans, done: 0, joiner, own_clocks, keeps_channels };
        if let Some(index @ 1..) = blocks.spans.iter().position(|span| span.own.contains(&fullest)) {
            blocks.make(index)?;
        }
        blocks.summary.window_ms = blocks.advance()?;
        Ok(blocks)
    }

    /// Hands the next span's tracks to the joiner, and returns their window.
    fn advance(&mut self) -> Result<f32, Error> {
        let (block, window_ms) = self.make(self.done)?;
        if self.done == 0 {
            self.own_clocks = self.conditioned.own_clocks(&microphones(&self.renderer, &block));
        }
        let span = &self.spans[self.done];
        self.joiner.add(block, span);
        within(MAKING, self.progress)(span.own.end as f32 / self.conditioned.survey.length as f32);
        self.done += 1;
        Ok(window_ms)
    }

    fn make(&mut self, index: usize) -> Result<(Block, f32), Error> {
        let span = &self.spans[index];
        let make = |survey: &Survey, recorded, silenced: Silenced| {
            let (mut block, window_ms) = patches::render(self.simd, &mut self.renderer, survey, span, recorded);
            let microphones = microphones(&self.renderer, &block);
            block
                .rows_mut()
                .zip(microphones)
                .for_each(|(row, microphone)| survey.repairs.restore_gain(microphone, span.seen.start, row));
            for (channel, mut track) in block.tracks.outer_iter_mut().enumerate().filter(|_| self.keeps_channels) {
                silenced.restore(channel, track.row_mut(0));
            }
            (block, window_ms)
        };
        Ok(self.conditioned.with_repaired(&self.spans, index, make)?)
    }
}

/// The microphone that each row of a block's tracks is given at, and then its residual.
fn microphones<S: Simd>(renderer: &Renderer<S>, block: &Block) -> Vec<usize> {
    let (tracks, images) = (&renderer.routing.tracks, renderer.options.images);
    let rows = tracks
        .iter()
        .flat_map(|track| (0..block.tracks.dim().1).map(move |row| if images { row } else { track.microphone }));
    rows.chain(block.residual.iter().map(|_| tracks[0].microphone)).collect()
}

fn seconds(recording: &dyn Recording) -> f64 {
    recording.length() as f64 / f64::from(recording.rate())
}

/// The progress of one part of the work.
fn within(part: Range<f32>, progress: Progress) -> impl Fn(f32) {
    move |share| progress(part.start + (part.end - part.start) * share)
}

/// Refuses what cannot be separated with these options.
fn check(survey: &Survey, options: &Options) -> Result<(), Error> {
    survey.check()?;
    if let Some(microphone) = options.reference_microphone.filter(|microphone| !survey.live.contains(microphone)) {
        return Err(Error::SilentReference(microphone));
    }
    let microphones = survey.separable().len();
    match options.count() {
        Some(sources) if sources > microphones && options.method == Method::Ica => {
            Err(Error::MoreSourcesThanMicrophones { sources, microphones })
        }
        _ => Ok(()),
    }
}

/// A microphone that only loses its bleed keeps its level, its polarity and its silences.
fn matters_to_debleeding(flaw: &Flaw) -> bool {
    !matches!(flaw, Flaw::Inverted | Flaw::Quiet(_) | Flaw::Offset(_) | Flaw::Missing(_))
}

/// [`Blocks`] for any instruction set.
pub trait Tracks: Iterator<Item = Result<Block, Error>> + Send {
    /// Who speaks when in the blocks that have been made.
    fn turns(&self) -> Vec<Turn>;
}

impl<S: Simd> Tracks for Blocks<'_, S> {
    fn turns(&self) -> Vec<Turn> {
        if let Some(given) = &self.renderer.options.turns {
            let mut turns = given.clone();
            turns.sort_by(|a, b| a.start.total_cmp(&b.start));
            return turns;
        }
        let survey = &self.conditioned.survey;
        let speech = self.renderer.speech(&survey.times(&(0..self.spans[self.done - 1].own.end)));
        activity::turns(&speech.iter().map(|runs| survey.unshortened(runs)).collect::<Vec<_>>())
    }
}

impl<S: Simd> Iterator for Blocks<'_, S> {
    type Item = Result<Block, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(block) = self.joiner.next() {
                if let Some(retimed) = self.own_clocks.retimed(block).transpose() {
                    return Some(retimed.map_err(Error::Read));
                }
            } else if self.done == self.spans.len() {
                (self.progress)(1.0);
                return None;
            } else if let Err(error) = self.advance() {
                self.done = self.spans.len();
                return Some(Err(error));
            }
        }
    }
}
