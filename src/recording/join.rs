//! Cross-fades the blocks into each other, and puts the digital silence back.

use std::collections::VecDeque;
use std::f32::consts::FRAC_PI_2;
use std::ops::Range;

use ndarray::{Array1, Array3, ArrayView1, ArrayViewMut1, s};

use super::Block;
use super::plan::Span;

/// The most silence in one block.
const SILENT_BLOCK: usize = 1 << 16;

pub struct Joiner {
    /// The silences still to come, in the recording's own time, and how far the output has come in that time.
    silences: VecDeque<Range<usize>>,
    position: usize,
    /// The latest block, and the part of it that has yet to go out.
    current: Option<(Block, Range<usize>)>,
    /// The latest block's side of its fade into the next.
    fading: Option<Block>,
}

impl Joiner {
    pub fn new(silences: Vec<Range<usize>>) -> Self {
        Self { silences: silences.into(), position: 0, current: None, fading: None }
    }

    /// Takes the tracks over `span.seen`, once the earlier ones have gone out.
    pub fn add(&mut self, mut block: Block, span: &Span) {
        let (mut start, end) = (span.own.start - span.seen.start, span.own.end - span.seen.start);
        if let Some(mut earlier) = self.fading.take() {
            let length = earlier.tracks.dim().2;
            start -= length / 2;
            for (earlier, later) in earlier.rows_mut().zip(block.rows_mut()) {
                fade(earlier.view(), later.slice_move(s![start..start + length]));
            }
        }
        self.fading = Some(part(&block, end - span.fade..end + span.fade));
        self.current = Some((block, start..end - span.fade));
    }

    /// The next stretch of the output, as far as the blocks so far reach.
    pub fn next(&mut self) -> Option<Block> {
        let shape = self.fading.as_ref()?;
        let until_silence = self.silences.front().map_or(usize::MAX, |silence| silence.start - self.position);
        let block = if let Some(silence) = self.silences.front_mut().filter(|_| until_silence == 0) {
            let ((sources, microphones, _), length) = (shape.tracks.dim(), silence.len().min(SILENT_BLOCK));
            silence.start += length;
            if silence.start == silence.end {
                self.silences.pop_front();
            }
            Block {
                tracks: Array3::zeros((sources, microphones, length)),
                residual: shape.residual.as_ref().map(|_| Array1::zeros(length)),
            }
        } else {
            let (block, rest) = self.current.take().filter(|(_, rest)| !rest.is_empty())?;
            let end = rest.start + rest.len().min(until_silence);
            if end == rest.end {
                let residual = block.residual.map(|residual| residual.slice_move(s![rest.clone()]));
                Block { tracks: block.tracks.slice_move(s![.., .., rest]), residual }
            } else {
                let next = part(&block, rest.start..end);
                self.current = Some((block, end..rest.end));
                next
            }
        };
        self.position += block.tracks.dim().2;
        Some(block)
    }
}

/// A copy of some of a block's samples.
pub fn part(block: &Block, samples: Range<usize>) -> Block {
    let residual = block.residual.as_ref().map(|residual| residual.slice(s![samples.clone()]).to_owned());
    Block { tracks: block.tracks.slice(s![.., .., samples]).to_owned(), residual }
}

/// The two weights add up to 1, since both sides estimate the same signal.
pub fn fade(earlier: ArrayView1<f32>, mut later: ArrayViewMut1<f32>) {
    for (index, (later, &before)) in later.iter_mut().zip(&earlier).enumerate() {
        let weight = (FRAC_PI_2 * (index as f32 + 0.5) / earlier.len() as f32).sin().powi(2);
        if *later != before {
            *later = weight * *later + (1.0 - weight) * before;
        }
    }
}
