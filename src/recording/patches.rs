//! Keeps wind and handling from a block's filters.
//!
//! The block is made with room tone in place of its disturbed stretches, so that it learns from all the rest. Each of those
//! stretches is then made by itself, from what was recorded, and faded in as a patch.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayViewMut1, Axis, s};

use super::Block;
use super::join::{fade, part};
use super::plan::{SHORTEST_SECONDS, Span, patch};
use super::renderer::Renderer;
use crate::conditioning::runs::{intersection, total};
use crate::conditioning::survey::Survey;
use crate::lanes::prelude::*;

/// The room tone is the quietest stretch of this length, over and over. It is longer than any filter.
const TONE_SECONDS: f32 = 0.6;
/// The fade into a patch, which the fade into the room tone follows.
const EDGE_SECONDS: f32 = 0.06;

/// [`Renderer::render`] for a block that may be disturbed.
pub fn render<S: Simd>(
    simd: S,
    renderer: &mut Renderer<S>,
    survey: &Survey,
    span: &Span,
    mut recorded: Array2<f32>,
) -> (Block, f32) {
    let disturbed = intersection(std::slice::from_ref(&span.seen), &renderer.findings.disturbed);
    let within = |samples: &Range<usize>| samples.start - span.seen.start..samples.end - span.seen.start;
    // The fades lie within the disturbed stretches, whose edges are faint.
    let edge = survey.samples(EDGE_SECONDS);
    let edges = |samples: &Range<usize>| {
        [samples.start > span.seen.start, samples.end < span.seen.end]
            .map(|fades| usize::from(fades) * edge.min(samples.len() / 4))
    };
    let holes: Vec<_> = disturbed.iter().map(within).collect();
    let has_enough = span.seen.len() - total(&holes) > survey.samples(SHORTEST_SECONDS);
    let tone = (has_enough && !holes.is_empty()).then(|| room_tone(&recorded, &holes, survey.samples(TONE_SECONDS)));
    let Some(tone) = tone.flatten() else { return renderer.render(simd, survey, span, recorded, &[]) };

    let make = |own: &Range<usize>| {
        let patch = patch(survey, span, own);
        let heard = recorded.slice(s![.., within(&patch.seen)]).to_owned();
        let block = renderer.render(simd, survey, &patch, heard, &[]).0;
        part(&block, own.start - patch.seen.start..own.end - patch.seen.start)
    };
    let patches: Vec<_> = disturbed.iter().map(make).collect();
    for (hole, [rise, fall]) in holes.iter().zip(disturbed.iter().map(edges)) {
        let inner = hole.start + rise..hole.end - fall;
        for (row, tone) in recorded.outer_iter_mut().zip(tone.outer_iter()) {
            let looped = tone.iter().copied().cycle().take(inner.len()).collect();
            paste(looped, row.slice_move(s![inner.clone()]), [rise, fall]);
        }
    }
    let (mut block, window_ms) = renderer.render(simd, survey, span, recorded, &disturbed);
    for (mut patch, samples) in patches.into_iter().zip(&disturbed) {
        for (from, to) in patch.rows_mut().zip(block.rows_mut()) {
            paste(from.to_owned(), to.slice_move(s![within(samples)]), edges(samples));
        }
    }
    (block, window_ms)
}

/// The quietest stretch of a `length` that lies in none of the `holes`.
fn room_tone(recorded: &Array2<f32>, holes: &[Range<usize>], length: usize) -> Option<Array2<f32>> {
    let stretches = (length..=recorded.ncols()).step_by(length / 4).map(|end| end - length..end);
    let clear = stretches.filter(|stretch| intersection(std::slice::from_ref(stretch), holes).is_empty());
    let level = |stretch: Range<usize>| {
        let stretch = recorded.slice(s![.., stretch]);
        (stretch.axis_iter(Axis(0)).map(|row| row.dot(&row)).sum::<f32>(), stretch)
    };
    clear.map(level).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, stretch)| stretch.to_owned())
}

/// Puts `new` in place of `old`, with cross-fades of these lengths at its start and its end.
fn paste(mut new: Array1<f32>, mut old: ArrayViewMut1<f32>, [rise, fall]: [usize; 2]) {
    let last = s![new.len() - fall..; -1];
    fade(old.slice(s![..rise]), new.slice_mut(s![..rise]));
    fade(old.slice(last), new.slice_mut(last));
    old.assign(&new);
}
