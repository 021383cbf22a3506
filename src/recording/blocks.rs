//! Drives a recording through its passes, and then block by block.

use ndarray::{Array3, Axis, concatenate};

use super::close::Debleeder;
use super::conditioned::Conditioned;
use super::findings::{self, Findings};
use super::join::Joiner;
use super::plan::{Span, at_most_separable, plain_plan, plan};
use super::routing::{onlookers, route};
use super::survey::Survey;
use super::talkers::Follower;
use super::{Block, Recording};
use crate::lanes::prelude::*;
use crate::separation::framing::Framing;
use crate::{DebleedOptions, Decisions, Error, Flaw, Layout, Method, Options, Summary};

/// The shares of the whole work that are done after the survey, and after the first pass.
const SURVEYED: f32 = 0.03;
const FOUND: f32 = 0.2;

type Progress<'a> = &'a (dyn Fn(f32) + Sync);

/// What makes the tracks. The microphones' own come first.
struct Makers<S: Simd> {
    debleeder: Option<Debleeder>,
    follower: Option<Follower<S>>,
}

pub struct Blocks<'a, S: Simd> {
    pub summary: Summary,
    simd: S,
    conditioned: Conditioned<'a>,
    progress: Progress<'a>,
    makers: Makers<S>,
    asked_window_ms: Option<f32>,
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
        let mut conditioned = Conditioned::survey(simd, recording, |share| progress(share * SURVEYED))?;
        check(&conditioned.survey, options)?;
        let length = conditioned.survey.length;
        let findings =
            findings::find(simd, &mut conditioned, options, |span| report(progress, SURVEYED..FOUND, span, length))?;

        let survey = &conditioned.survey;
        let debleeder = debleeder_for(survey, options, &findings);
        let debled = debleeder.is_some();
        let decisions = Decisions {
            layout: findings.layout,
            contrast_db: findings.leads.usual_contrast(),
            debled,
            room: findings.situation.room,
            motion: (findings.situation.motion * 100.0).round() / 100.0,
            unplaced: if debled { 0 } else { findings.talkers.unplaced },
            ..Decisions::default()
        };
        let (makers, spans) = match debleeder {
            Some(debleeder) => for_close(survey, options, findings, debleeder),
            None => for_array(survey, options, findings),
        };
        let mut blocks = Self::new(simd, conditioned, progress, makers, spans, decisions);
        blocks.summary.counted = options.sources.is_none();
        blocks.asked_window_ms = options.window_ms;
        blocks.started()
    }

    pub fn debleeding(
        simd: S,
        recording: &'a mut dyn Recording,
        options: &DebleedOptions,
        progress: Progress<'a>,
    ) -> Result<Self, Error> {
        options.check(recording.channels())?;
        let mut conditioned = Conditioned::survey(simd, recording, |share| progress(share * SURVEYED))?;
        conditioned.survey.check_sound()?;
        let length = conditioned.survey.length;
        let leads = findings::leads(simd, &mut conditioned, |span| report(progress, SURVEYED..FOUND, span, length))?;
        let decisions = Decisions {
            layout: Layout::Close,
            contrast_db: leads.usual_contrast(),
            debled: true,
            room: true,
            ..Decisions::default()
        };
        let debleeder = Debleeder::new(&conditioned.survey, leads, options);
        let spans = plain_plan(&conditioned.survey);
        let mut blocks = Self::new(
            simd,
            conditioned,
            progress,
            Makers { debleeder: Some(debleeder), follower: None },
            spans,
            decisions,
        );
        // A copy is cleaned like its original.
        blocks.summary.warnings.retain(|warning| !matches!(warning.flaw, Flaw::CopyOf(_)));
        blocks.started()
    }

    fn new(
        simd: S,
        conditioned: Conditioned<'a>,
        progress: Progress<'a>,
        makers: Makers<S>,
        spans: Vec<Span>,
        decisions: Decisions,
    ) -> Self {
        let survey = &conditioned.survey;
        let own = makers.debleeder.iter().flat_map(|debleeder| debleeder.microphones.iter().copied());
        let routed = makers.follower.iter().flat_map(|follower| follower.routing.iter().map(|track| track.microphone));
        let block_seconds = survey.seconds(spans.iter().map(|span| span.own.len()).max().unwrap_or(0));
        let summary = Summary {
            microphones: own.chain(routed).collect(),
            counted: false,
            window_ms: 0.0,
            decisions: Decisions { block_seconds, ..decisions },
            warnings: survey
                .warnings
                .iter()
                .filter(|warning| !decisions.debled || matters_to_debleeding(&warning.flaw))
                .cloned()
                .chain(makers.debleeder.iter().flat_map(|debleeder| debleeder.warnings(survey)))
                .collect(),
        };
        let joiner = Joiner::new(survey.silences.clone());
        Self { summary, simd, conditioned, progress, makers, asked_window_ms: None, spans, done: 0, joiner }
    }

    /// Makes the first block, which tells the window.
    fn started(mut self) -> Result<Self, Error> {
        // Sources without a place are first learnt where they were heard best, which the first block need not be.
        let unplaced = self.makers.follower.as_ref().filter(|_| self.summary.decisions.unplaced > 0);
        let fullest = unplaced.map_or(0, |follower| self.conditioned.survey.samples(follower.talkers.fullest));
        if let Some(index @ 1..) = self.spans.iter().position(|span| span.own.contains(&fullest)) {
            self.make(index)?;
        }
        self.summary.window_ms = self.advance()?;
        Ok(self)
    }

    /// Hands the next span's tracks to the joiner, and returns their window.
    fn advance(&mut self) -> Result<f32, Error> {
        let (block, window_ms) = self.make(self.done)?;
        let span = &self.spans[self.done];
        self.joiner.add(block, span);
        report(self.progress, FOUND..1.0, span, self.conditioned.survey.length);
        self.done += 1;
        Ok(window_ms)
    }

    fn make(&mut self, index: usize) -> Result<(Block, f32), Error> {
        let span = &self.spans[index];
        let needed_from = self.spans[index..].iter().map(|span| span.seen.start).min().unwrap_or(0);
        let recorded = self.conditioned.block(span.seen.clone(), needed_from)?;
        let survey = &self.conditioned.survey;
        let framing = Framing { simd: self.simd, rate: survey.rate, length: span.seen.len() };
        let Makers { debleeder, follower } = &mut self.makers;
        let Some(debleeder) = debleeder else {
            return follower
                .as_mut()
                .map(|follower| follower.separate(framing, survey, span, recorded))
                .ok_or(Error::Silent);
        };
        let stft = framing.close(self.asked_window_ms);
        let mut tracks = debleeder.clean(self.simd, &stft, survey, span, &recorded);
        if let Some(follower) = follower {
            let others = if follower.is_heard(survey, span) {
                follower.separate(framing, survey, span, recorded).0.tracks
            } else {
                Array3::zeros((follower.routing.len(), 1, span.seen.len()))
            };
            tracks = concatenate![Axis(0), tracks, others];
        }
        Ok((Block { tracks, residual: None }, 1000.0 / stft.bin_hertz()))
    }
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

/// Close microphones only have their bleed taken out, unless the options ask for something that needs each source by itself.
fn debleeder_for(survey: &Survey, options: &Options, findings: &Findings) -> Option<Debleeder> {
    let needs_sources =
        options.method == Method::Ica || options.dereverb || options.images || options.reference_microphone.is_some();
    let debleeder = Debleeder::new(survey, findings.leads.clone(), &DebleedOptions::default()).on_sources(survey);
    let tracks = debleeder.microphones.len();
    let fits = tracks > 1 && options.sources.is_none_or(|sources| sources == tracks);
    (findings.layout == Layout::Close && !needs_sources && fits).then_some(debleeder)
}

/// A microphone that only loses its bleed keeps its level, its polarity, its peaks and its silences.
fn matters_to_debleeding(flaw: &Flaw) -> bool {
    !matches!(flaw, Flaw::Inverted | Flaw::Quiet(_) | Flaw::Offset(_) | Flaw::Clipped(_) | Flaw::Missing(_))
}

fn for_close<S: Simd>(
    survey: &Survey,
    options: &Options,
    findings: Findings,
    debleeder: Debleeder,
) -> (Makers<S>, Vec<Span>) {
    let routing = if options.sources.is_none() { onlookers(survey, &findings) } else { Vec::new() };
    let follower = (!routing.is_empty()).then(|| Follower::new(findings, routing, options));
    (Makers { debleeder: Some(debleeder), follower }, plain_plan(survey))
}

fn for_array<S: Simd>(survey: &Survey, options: &Options, findings: Findings) -> (Makers<S>, Vec<Span>) {
    let (sources, channels) = (findings.talkers.len(), survey.rms.len());
    // A signal on its way out takes a quarter of the memory of one on its way through the spectra.
    let width = channels.max(sources) + if options.images { sources * channels / 4 } else { 0 };
    let spans = plan(survey, width, findings.situation.motion);
    let routing = route(survey, options, &findings);
    (Makers { debleeder: None, follower: Some(Follower::new(findings, routing, options)) }, spans)
}

fn report(progress: Progress, shares: std::ops::Range<f32>, span: &Span, length: usize) {
    progress(shares.start + (shares.end - shares.start) * span.own.end as f32 / length as f32);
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
