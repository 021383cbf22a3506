//! What makes a block's tracks, chosen from the first pass: a debleeder, a follower of talkers, or both.

use ndarray::{Array2, Array3, Axis, concatenate};

use super::Block;
use super::close::Debleeder;
use super::findings::Findings;
use super::plan::{Span, plain_plan, plan};
use super::routing::{onlookers, route};
use super::survey::Survey;
use super::talkers::Follower;
use crate::lanes::prelude::*;
use crate::{DebleedOptions, Layout, Method, Options};

pub enum Makers<S: Simd> {
    /// Talkers who share their microphones.
    Array(Follower<S>),
    /// Each microphone less its bleed, and after those any talkers who have no microphone.
    Close(Debleeder, Option<Box<Follower<S>>>),
}

impl<S: Simd> Makers<S> {
    /// Those for a separation, and the blocks that suit them.
    pub fn separating(survey: &Survey, options: &Options, findings: Findings) -> (Self, Vec<Span>) {
        if let Some(debleeder) = debleeder_for(survey, options, &findings) {
            let routing = if options.sources.is_none() { onlookers(survey, &findings) } else { Vec::new() };
            let follower = (!routing.is_empty()).then(|| Box::new(Follower::new(findings, routing, options)));
            return (Self::Close(debleeder, follower), plain_plan(survey));
        }
        let (sources, channels) = (findings.talkers.len(), survey.rms.len());
        // A signal on its way out takes a quarter of the memory of one on its way through the spectra.
        let width = channels.max(sources) + if options.images { sources * channels / 4 } else { 0 };
        let spans = plan(survey, width, findings.situation, &findings.talkers.lulls(survey.seconds(survey.length)));
        let routing = route(survey, options, &findings);
        (Self::Array(Follower::new(findings, routing, options)), spans)
    }

    /// The microphone at which each track is given.
    pub fn microphones(&self) -> Vec<usize> {
        match self {
            Self::Array(follower) => follower.microphones().collect(),
            Self::Close(debleeder, follower) => debleeder
                .microphones
                .iter()
                .copied()
                .chain(follower.iter().flat_map(|follower| follower.microphones()))
                .collect(),
        }
    }

    /// The tracks over `span.seen`, and the length of the window in which they were made.
    pub fn make(&mut self, simd: S, survey: &Survey, span: &Span, recorded: Array2<f32>) -> (Block, f32) {
        let (debleeder, follower) = match self {
            Self::Array(follower) => return follower.separate(simd, survey, span, recorded),
            Self::Close(debleeder, follower) => (debleeder, follower),
        };
        let (mut tracks, window_ms) = debleeder.clean(simd, survey, span, &recorded);
        if let Some(follower) = follower {
            let others = if follower.is_heard(survey, span) {
                follower.separate(simd, survey, span, recorded).0.tracks
            } else {
                Array3::zeros((follower.microphones().count(), 1, span.seen.len()))
            };
            tracks = concatenate![Axis(0), tracks, others];
        }
        (Block { tracks, residual: None }, window_ms)
    }
}

/// Close microphones only have their bleed taken out, unless the options ask for something that needs each source by itself.
fn debleeder_for(survey: &Survey, options: &Options, findings: &Findings) -> Option<Debleeder> {
    let needs_sources =
        options.method == Method::Ica || options.dereverb || options.images || options.reference_microphone.is_some();
    if findings.layout != Layout::Close || needs_sources {
        return None;
    }
    let debleeder = Debleeder::new(survey, &findings.levels, &DebleedOptions::default()).separating(survey, options);
    let tracks = debleeder.microphones.len();
    (tracks > 1 && options.sources.is_none_or(|sources| sources == tracks)).then_some(debleeder)
}
