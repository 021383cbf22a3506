//! Cuts a recording into blocks, each short enough for memory and with one set of microphones.

use std::ops::Range;

use crate::conditioning::survey::Survey;
use crate::separation::framing::{Situation, stride};

/// The longest block. A longer one would learn a little more, but follow movement less.
const LONGEST_SECONDS: f32 = 40.0;
/// The samples of all channels that a block may hold, which bounds the memory.
const BUDGET: usize = 11_000_000;
/// The samples of one channel that are separated in a block, from four channels on. It keeps four under 512 MiB.
const CHANNEL_BUDGET: usize = 1_400_000;
/// A block is this long whatever the budget or the motion.
pub const SHORTEST_SECONDS: f32 = 4.0;
/// A block that is cut short by a missing microphone learns from this much of its surroundings.
const ENOUGH_SECONDS: f32 = 15.0;
/// What a patch learns from, which holds its disturbance.
const PATCH_SECONDS: f32 = 8.0;
/// The talkers' squared motion at which blocks are half as long.
const HALVING_MOTION: f32 = 2.0;
/// A channel with corrupt samples is left out of a block if this many others remain.
const ENOUGH_CHANNELS: usize = 3;
/// What a block sees beyond its own stretch, so that its filters have a past and a future there.
const MARGIN_SECONDS: f32 = 1.0;
/// So much of a lull stays with the sound beside it, for the echo and for faint words.
const LULL_MARGIN_SECONDS: f32 = 1.0;
/// Half the cross-fade between blocks.
const FADE_SECONDS: f32 = 0.125;
/// A microphone counts as missing for one or two steps longer than it is, to leave room for a fade.
const GAP_STEP_SECONDS: f32 = 0.01;

/// One block. Times are samples of the recording without its digital silence.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    /// The stretch that it answers for.
    pub own: Range<usize>,
    /// The stretch that it separates.
    pub seen: Range<usize>,
    /// The usable channels that it is separated with.
    pub channels: Vec<usize>,
    /// Half the length of the cross-fade that is centred on `own.end`.
    pub fade: usize,
}

/// The blocks for separating, in order. `width` is the number of signals that a block has to hold, and in the `lulls`,
/// which are in seconds, nobody is heard. Blocks are also cut at the `changes`.
pub fn plan(survey: &Survey, width: usize, situation: Situation, lulls: &[Range<f32>], changes: &[f32]) -> Vec<Span> {
    let seconds = LONGEST_SECONDS / (1.0 + situation.motion.powi(2) / HALVING_MOTION);
    let longest = longest(survey, width, stride(survey.rate, situation.hertz()), seconds);
    let enough = survey.samples(ENOUGH_SECONDS).min(longest + 2 * survey.samples(MARGIN_SECONDS));
    let mut spans = Vec::new();
    for (stretch, channels) in stretches(survey, survey.samples(GAP_STEP_SECONDS)) {
        let pieces = between_changes(survey, &stretch, unbroken(survey, &stretch, &channels), changes);
        let blocks = pieces.into_iter().flat_map(|(piece, available)| {
            let parts = apart_from_lulls(survey, piece, lulls).into_iter().flat_map(|part| evenly(part, longest));
            parts.map(move |own| (own, available.clone()))
        });
        for (own, available) in blocks {
            let seen = surroundings(survey, &own, &available, enough);
            let sound: Vec<usize> =
                channels.iter().copied().filter(|&channel| !survey.is_corrupt(channel, &seen)).collect();
            let channels = if sound.len() >= ENOUGH_CHANNELS { sound } else { channels.clone() };
            spans.push(Span { own, seen, channels, fade: 0 });
        }
    }
    with_fades(survey, spans)
}

/// Blocks of all the separable channels, whether or not they are silent at times.
pub fn plain_plan(survey: &Survey, changes: &[f32]) -> Vec<Span> {
    let (whole, longest) = (0..survey.length, longest(survey, survey.rms.len(), 1, LONGEST_SECONDS));
    let enough = if changes.is_empty() { 0 } else { survey.samples(ENOUGH_SECONDS).min(longest) };
    let spans = between_changes(survey, &whole, whole.clone(), changes).into_iter().flat_map(|(piece, available)| {
        evenly(piece, longest).map(move |own| Span {
            seen: surroundings(survey, &own, &available, enough),
            own,
            channels: survey.separable(),
            fade: 0,
        })
    });
    with_fades(survey, spans.collect())
}

/// A block for a disturbed stretch of a `span`.
pub fn patch(survey: &Survey, span: &Span, own: &Range<usize>) -> Span {
    let seen = surroundings(survey, own, &span.seen, survey.samples(PATCH_SECONDS));
    Span { own: own.clone(), seen, channels: span.channels.clone(), fade: 0 }
}

/// A stretch cut at the `changes`, and for each piece the part of what is `available` that it may see: itself and room to
/// fade. Pieces that are too short to learn from are joined, and see all.
fn between_changes(
    survey: &Survey,
    stretch: &Range<usize>,
    available: Range<usize>,
    changes: &[f32],
) -> Vec<(Range<usize>, Range<usize>)> {
    let cuts = changes.iter().map(|&seconds| survey.samples(seconds)).filter(|cut| stretch.contains(cut));
    let mut edges: Vec<usize> = [stretch.start].into_iter().chain(cuts).chain([stretch.end]).collect();
    edges.dedup();
    let is_short = |piece: &Range<usize>| piece.len() < survey.samples(SHORTEST_SECONDS);
    let pieces: Vec<Range<usize>> = edges.windows(2).map(|edges| edges[0]..edges[1]).collect();
    let fade = survey.samples(FADE_SECONDS);
    let seen = |run: &[Range<usize>]| {
        let piece = run[0].start..run[run.len() - 1].end;
        let start =
            if is_short(&run[0]) || piece.start == stretch.start { 0 } else { piece.start.saturating_sub(fade) };
        let end = if is_short(&run[0]) || piece.end == stretch.end { usize::MAX } else { piece.end + fade };
        (piece, start.max(available.start)..end.min(available.end))
    };
    pieces.chunk_by(|a, b| is_short(a) && is_short(b)).map(seen).collect()
}

/// Only one sample in a `stride` is separated.
fn longest(survey: &Survey, width: usize, stride: usize, seconds: f32) -> usize {
    (BUDGET.min(CHANNEL_BUDGET * width.max(4) * stride) / width)
        .min(survey.samples(seconds))
        .max(survey.samples(SHORTEST_SECONDS))
}

fn with_fades(survey: &Survey, mut spans: Vec<Span>) -> Vec<Span> {
    for index in 1..spans.len() {
        spans[index - 1].fade = room_to_fade(&spans[index - 1], &spans[index]).min(survey.samples(FADE_SECONDS));
    }
    spans
}

/// A stretch in equal parts of at most `longest` samples.
fn evenly(stretch: Range<usize>, longest: usize) -> impl Iterator<Item = Range<usize>> {
    let parts = stretch.len().div_ceil(longest);
    let edge = move |part: usize| stretch.start + (stretch.len() as u64 * part as u64 / parts as u64) as usize;
    (0..parts).map(move |part| edge(part)..edge(part + 1))
}

/// A stretch, cut near both ends of each long lull. Filters that are learnt from room tone as much as from people suit neither.
fn apart_from_lulls(survey: &Survey, stretch: Range<usize>, lulls: &[Range<f32>]) -> Vec<Range<usize>> {
    let long = lulls.iter().filter(|lull| lull.end - lull.start > ENOUGH_SECONDS);
    let cuts = long.flat_map(|lull| [lull.start + LULL_MARGIN_SECONDS, lull.end - LULL_MARGIN_SECONDS]);
    let inner = survey.seconds(stretch.start) + SHORTEST_SECONDS..survey.seconds(stretch.end) - SHORTEST_SECONDS;
    let cuts = cuts.filter(|seconds| inner.contains(seconds)).map(|seconds| survey.samples(seconds));
    let edges: Vec<usize> = [stretch.start].into_iter().chain(cuts).chain([stretch.end]).collect();
    edges.windows(2).map(|edges| edges[0]..edges[1]).collect()
}

/// The time around a stretch in which none of its channels is missing.
fn unbroken(survey: &Survey, stretch: &Range<usize>, channels: &[usize]) -> Range<usize> {
    let gaps = || channels.iter().flat_map(|&channel| &survey.gaps[channel]);
    let start = gaps().map(|gap| gap.end).filter(|&end| end <= stretch.start).max().unwrap_or(0);
    let end = gaps().map(|gap| gap.start).filter(|&start| start >= stretch.end).min().unwrap_or(survey.length);
    start..end
}

/// What a block sees: its own stretch with margins, and enough to learn from as far as that is `available`.
fn surroundings(survey: &Survey, own: &Range<usize>, available: &Range<usize>, enough: usize) -> Range<usize> {
    let length = (own.len() + 2 * survey.samples(MARGIN_SECONDS)).max(enough);
    let end = (own.start + (own.len() + length) / 2).min(available.end);
    let centred = (own.start + own.len() / 2).saturating_sub(length / 2);
    let start = centred.min(end.saturating_sub(enough)).max(available.start);
    start..end.max(start + enough).min(available.end)
}

/// How far to either side of their border two blocks both reach.
fn room_to_fade(before: &Span, after: &Span) -> usize {
    let overlap = (before.seen.end - before.own.end).min(after.own.start - after.seen.start);
    overlap.min(before.own.len() / 2).min(after.own.len() / 2)
}

/// The stretches over which the same channels are present, with those channels.
fn stretches(survey: &Survey, step: usize) -> Vec<(Range<usize>, Vec<usize>)> {
    let widened = |gap: &Range<usize>| {
        (gap.start / step).saturating_sub(1) * step..((gap.end / step + 2) * step).min(survey.length)
    };
    let separable = survey.separable();
    let gaps = |channel: usize| survey.gaps[channel].iter().map(widened);
    let inner = separable.iter().flat_map(|&channel| gaps(channel)).flat_map(|gap| [gap.start, gap.end]);
    let mut edges: Vec<usize> = inner.chain([0, survey.length]).collect();
    edges.sort_unstable();
    edges.dedup();
    let stretch = |edges: &[usize]| {
        let present = separable.iter().copied().filter(|&channel| !gaps(channel).any(|gap| gap.contains(&edges[0])));
        // Where one microphone stops just as another starts, neither is wholly there; both are better than none.
        let channels = Some(present.collect::<Vec<_>>()).filter(|present| !present.is_empty());
        (edges[0]..edges[1], channels.unwrap_or_else(|| survey.separable()))
    };
    edges.windows(2).map(stretch).collect()
}
