//! Drives a recording through its passes, and then block by block.

use std::{collections::BTreeMap, ops::Range};

use super::close::Debleeder;
use super::conditioned::Conditioned;
use super::findings;
use super::join::Joiner;
use super::makers::Makers;
use super::plan::{Span, at_most_separable, plain_plan};
use super::survey::Survey;
use super::{Block, Recording};
use crate::lanes::prelude::*;
use crate::{DebleedOptions, Decisions, Error, Flaw, Layout, Method, Options, Summary};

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
    makers: Makers<S>,
    spans: Vec<Span>,
    /// The spans that have been handed to the joiner.
    done: usize,
    joiner: Joiner,
}

impl<'a, S: Simd> Blocks<'a, S> {
    pub fn separating(
        simd: S,
        recording: &'a mut dyn Recording,
        options: &Options,
        progress: Progress<'a>,
    ) -> Result<Self, Error> {
        options.check(recording.channels())?;
        let mut conditioned = Conditioned::survey(simd, recording, within(SURVEYING, progress))?;
        check(&conditioned.survey, options)?;
        let findings = findings::find(simd, &mut conditioned, options, within(FINDING, progress))?;
        let decisions = findings.decisions();
        let (makers, spans) = Makers::separating(&conditioned.survey, options, findings);
        let mut blocks = Self::new(simd, conditioned, progress, makers, spans, decisions)?;
        blocks.summary.counted = options.sources.is_none();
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
        let mut conditioned = Conditioned::survey(simd, recording, within(SURVEYING, progress))?;
        conditioned.survey.check_sound()?;
        let levels = findings::levels(simd, &mut conditioned, within(FINDING, progress))?;
        let contrast_db = levels.leads.usual_contrast();
        let decisions = Decisions { layout: Layout::Close, contrast_db, room: true, ..Decisions::default() };
        let makers =
            Makers::Close(Debleeder::new(&conditioned.survey, &levels, options).with_strengths(strengths_db), None);
        let spans = plain_plan(&conditioned.survey);
        let mut blocks = Self::new(simd, conditioned, progress, makers, spans, decisions)?;
        // A copy is cleaned like its original.
        blocks.summary.warnings.retain(|warning| !matches!(warning.flaw, Flaw::CopyOf(_)));
        Ok(blocks)
    }

    /// Makes the first block too, which tells the window.
    fn new(
        simd: S,
        conditioned: Conditioned<'a>,
        progress: Progress<'a>,
        makers: Makers<S>,
        spans: Vec<Span>,
        mut decisions: Decisions,
    ) -> Result<Self, Error> {
        let survey = &conditioned.survey;
        let mut warnings = survey.warnings.clone();
        // Sources without a place are first learnt where they were heard best, which the first block need not be.
        let mut fullest = 0;
        match &makers {
            Makers::Array(follower) if decisions.unplaced > 0 => fullest = survey.samples(follower.talkers.fullest),
            Makers::Array(_) => {}
            Makers::Close(debleeder, _) => {
                decisions = Decisions { debled: true, unplaced: 0, top_hertz: debleeder.top_hertz, ..decisions };
                warnings.retain(|warning| matters_to_debleeding(&warning.flaw));
                warnings.extend(debleeder.warnings(survey));
            }
        }
        decisions.block_seconds = survey.seconds(spans.iter().map(|span| span.own.len()).max().unwrap_or(0));
        let summary =
            Summary { microphones: makers.microphones(), counted: false, window_ms: 0.0, decisions, warnings };
        let joiner = Joiner::new(survey.silences.clone());
        let mut blocks = Self { summary, simd, conditioned, progress, makers, spans, done: 0, joiner };
        if let Some(index @ 1..) = blocks.spans.iter().position(|span| span.own.contains(&fullest)) {
            blocks.make(index)?;
        }
        blocks.summary.window_ms = blocks.advance()?;
        Ok(blocks)
    }

    /// Hands the next span's tracks to the joiner, and returns their window.
    fn advance(&mut self) -> Result<f32, Error> {
        let (block, window_ms) = self.make(self.done)?;
        let span = &self.spans[self.done];
        self.joiner.add(block, span);
        within(MAKING, self.progress)(span.own.end as f32 / self.conditioned.survey.length as f32);
        self.done += 1;
        Ok(window_ms)
    }

    fn make(&mut self, index: usize) -> Result<(Block, f32), Error> {
        let make = |survey: &Survey, recorded| self.makers.make(self.simd, survey, &self.spans[index], recorded);
        Ok(self.conditioned.with_block(&self.spans, index, make)?)
    }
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
    let microphones = at_most_separable(survey.usable.clone()).len();
    match options.sources {
        Some(sources) if sources > microphones && options.method == Method::Ica => {
            Err(Error::MoreSourcesThanMicrophones { sources, microphones })
        }
        _ => Ok(()),
    }
}

/// A microphone that only loses its bleed keeps its level, its polarity, its peaks and its silences.
fn matters_to_debleeding(flaw: &Flaw) -> bool {
    !matches!(flaw, Flaw::Inverted | Flaw::Quiet(_) | Flaw::Offset(_) | Flaw::Clipped(_) | Flaw::Missing(_))
}

impl<S: Simd> Iterator for Blocks<'_, S> {
    type Item = Result<Block, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(block) = self.joiner.next() {
                return Some(Ok(block));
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
