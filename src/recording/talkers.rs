//! One block of talkers who share their microphones: through the signal path, and on to their tracks.

use ndarray::Array2;

use super::Block;
use super::findings::Findings;
use super::plan::Span;
use super::render::Separated;
use super::routing::Track;
use super::survey::Survey;
use crate::lanes::prelude::*;
use crate::separation::framing::{Framing, Situation};
use crate::separation::memory::Memory;
use crate::tracking::Talkers;
use crate::{Options, pipeline};

/// What is carried from block to block.
pub struct Follower<S: Simd> {
    routing: Vec<Track>,
    pub talkers: Talkers,
    options: Options,
    situation: Situation,
    memory: Memory<S>,
}

impl<S: Simd> Follower<S> {
    pub fn new(findings: Findings, routing: Vec<Track>, options: &Options) -> Self {
        Self {
            routing,
            talkers: findings.talkers,
            options: options.clone(),
            situation: findings.situation,
            memory: Memory::default(),
        }
    }

    /// The microphone at which each track is given.
    pub fn microphones(&self) -> impl Iterator<Item = usize> {
        self.routing.iter().map(|track| track.microphone)
    }

    /// The tracks over `span.seen`, and the window that they were separated in.
    pub fn separate(&mut self, simd: S, survey: &Survey, span: &Span, recorded: Array2<f32>) -> (Block, f32) {
        let framing = Framing { simd, rate: survey.rate, length: span.seen.len() };
        let tracking = framing.narrowed(self.situation.hertz()).tracking();
        let prior = self.talkers.prior(&tracking, &span.channels, survey.seconds(span.seen.start));
        let levelled = survey.levelled(&recorded, &span.channels);
        let sources = pipeline::separate(framing, levelled, &self.options, self.situation, &prior, &mut self.memory);
        let window_ms = sources.window_ms();
        let powers = &self.talkers.powers(recorded.nrows());
        (Separated { span, recorded, sources, powers }.render(survey, &self.options, &self.routing), window_ms)
    }

    /// Whether anyone with a track is heard in a span.
    pub fn is_heard(&self, survey: &Survey, span: &Span) -> bool {
        let seconds = survey.times(&span.seen);
        self.routing.iter().any(|track| self.talkers.heard(track.talker, seconds.clone()) > 0.0)
    }
}
