//! The few stretches of a recording in which sources are counted blindly and a room is looked for.
//!
//! There is one for each of a few equal parts of the recording. It lies where someone is heard: a recorder is often
//! left running.

use std::ops::{Range, RangeInclusive};

use ndarray::{Array2, Axis, s};

use super::plan::Span;
use crate::conditioning::survey::Survey;
use crate::diarization::{Observer, novelty};
use crate::lanes::prelude::*;
use crate::separation::ambience::reverberant;
use crate::separation::framing::Framing;
use crate::separation::wpe;
use crate::stft::Stft;

/// The parts of a recording that has as many blocks, and their length within that range. One excerpt alone may show a source that is none.
const PARTS: RangeInclusive<usize> = 2..=4;
const PART_SECONDS: f32 = 90.0;
const LONGEST_SECONDS: f32 = 15.0;
/// The step between the starts that are tried.
const STEP_SECONDS: f32 = 1.0;
/// The weight of observations that is as good as any more: about ten seconds of speech.
const ENOUGH: f32 = 100.0;
/// An excerpt with less than this share of the best one's weight is ignored.
const LEAST_SHARE: f32 = 0.25;

/// What an excerpt shows.
pub struct Finding {
    pub seconds: Range<f32>,
    weight: f32,
    pub room: bool,
    /// The novelty curve, if sources are counted.
    pub curve: Option<Vec<f32>>,
}

/// The best stretch so far of the current part.
struct Candidate {
    seconds: Range<f32>,
    weight: f32,
    /// The band in which sources are counted, at a rate that just holds it.
    levelled: Array2<f32>,
}

pub struct Excerpts<'a> {
    spans: &'a [Span],
    counts: bool,
    best: Option<Candidate>,
    findings: Vec<Finding>,
}

impl<'a> Excerpts<'a> {
    pub fn new(spans: &'a [Span], counts: bool) -> Self {
        Self { spans, counts, best: None, findings: Vec::new() }
    }

    /// Takes in the next span's levelled channels x, once the observer has observed them.
    pub fn add<S: Simd>(
        &mut self,
        simd: S,
        survey: &Survey,
        observer: &Observer,
        index: usize,
        stft: &Stft<S>,
        x: Vec<Tile<S>>,
    ) {
        let span = &self.spans[index];
        let (samples, weight) = busiest(survey, span, observer);
        let low = stft.narrowed(novelty::TOP_HERTZ);
        if self.best.as_ref().is_none_or(|best| weight > best.weight) {
            let whole = low.synthesise(&x[..low.tiles_below(novelty::TOP_HERTZ)]);
            let levelled = cut(survey, span, &whole, stft.size() / low.size(), &samples);
            self.best = Some(Candidate { seconds: survey.times(&samples), weight, levelled });
        }
        drop(x);
        let parts =
            ((survey.seconds(survey.length) / PART_SECONDS).ceil() as usize).clamp(*PARTS.start(), *PARTS.end());
        let ends_a_part = (index + 1).is_multiple_of(self.spans.len().div_ceil(parts)) || index + 1 == self.spans.len();
        if let Some(Candidate { seconds, weight, levelled }) = self.best.take_if(|_| ends_a_part) {
            let framing = Framing { simd, rate: low.rate(), length: levelled.ncols() };
            let room = reverberant(framing, &levelled);
            let dry = || if room { &levelled - wpe::late(framing, &levelled, wpe::Effort::QUICK) } else { levelled };
            let curve = self.counts.then(|| novelty::novelty_curve(framing, &dry()));
            self.findings.push(Finding { seconds, weight, room, curve });
        }
    }

    /// Those of the excerpts that are not nearly silent; at least one.
    pub fn finish(mut self) -> Vec<Finding> {
        let best = self.findings.iter().map(|finding| finding.weight).fold(0.0, f32::max);
        self.findings.retain(|finding| finding.weight >= LEAST_SHARE * best);
        self.findings
    }
}

/// The stretch of a span that has enough observations and is nearest to its middle, or else has the most; and their weight.
fn busiest(survey: &Survey, span: &Span, observer: &Observer) -> (Range<usize>, f32) {
    let length = span.seen.len().min(survey.samples(LONGEST_SECONDS));
    let slack = (span.seen.len() - length) / 2;
    let middle = span.seen.start + slack;
    let inwards =
        (0..slack + 1).step_by(survey.samples(STEP_SECONDS)).rev().flat_map(|off| [middle + off, middle - off]);
    let stretches = inwards.map(|start| start..start + length);
    let weighed =
        stretches.map(|samples| (samples.clone(), observer.weight_during(survey.times(&samples)).min(ENOUGH)));
    // Of equals, this takes the last.
    weighed.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
}

/// Some `samples` of a span, on the channels that are there and sound for nearly all of them. `levelled` holds one
/// sample in a `stride`.
fn cut(survey: &Survey, span: &Span, levelled: &Array2<f32>, stride: usize, samples: &Range<usize>) -> Array2<f32> {
    let is_there = |&channel: &usize| 10 * survey.present(channel, samples.clone()).len() > 9 * samples.len();
    let is_sound = |&channel: &usize| !survey.is_corrupt(channel, samples);
    let sound = span.channels.iter().copied().filter(is_there).filter(is_sound);
    let mut rows: Vec<usize> = sound.filter_map(|channel| survey.row(channel)).collect();
    if rows.is_empty() {
        rows.push(0);
    }
    let [start, end] = [samples.start, samples.end].map(|sample| (sample - span.seen.start).div_ceil(stride));
    levelled.slice(s![.., start..end]).select(Axis(0), &rows)
}
