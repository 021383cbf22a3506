//! Close microphones: taking the bleed out of each, and leaving its own sound as it is.
//!
//! Microphone k is source k, so there is nothing to count and no permutation, and where nothing is learnt nothing
//! changes. `ownership` and `solo` say which part of one microphone's sound may be taken out of another. What that part
//! predicts is subtracted (`cancel`), following the heads as they move (`sway`). A gain (`suppress`) then lowers the
//! `residue`. That is learnt only from the moments when the microphone's own source is silent (`presence`), so one
//! player is not taken for another's bleed.

mod cancel;
mod ownership;
mod presence;
mod residue;
mod solo;
mod suppress;
mod sway;

use ndarray::{Array2, ArrayView1};
use rayon::prelude::*;

pub use self::ownership::Ownership;
use crate::lanes::prelude::*;
use crate::lanes::subtract_from;
use crate::stft::Stft;

/// A run of this many zeros is digital silence: a gate, a mute or a line input.
const SILENT_RUN: usize = 32;
/// A channel has bleed if another explains this many times what chance would; overlapping frames alone give 1.5. That is judged
/// below a frequency.
const SIGNIFICANT: f32 = 3.0;
const EVIDENT_HERTZ: f32 = 4000.0;

/// What is known of a block before any bleed is taken out.
struct Known<'a> {
    ownership: &'a Ownership,
    /// (channels, frames): 1 in the frames that can be learnt from, and 0 in those that hold digital silence or the block's end.
    open: Matrix<f32>,
    strictness: Matrix<f32>,
}

impl Known<'_> {
    /// [`Ownership::threshold`] in each frame.
    fn thresholds(&self, target: usize, other: usize, passes: usize) -> Vec<f32> {
        let usual = self.ownership.threshold(target, other, passes);
        self.strictness[target * self.open.height() + other].iter().map(|strictness| usual * strictness).collect()
    }
}

/// The bleed below `hertz` in each channel of `mix`, (channels, samples). It is exactly zero in a channel that has none, and in
/// digital silence.
pub fn bleed<S: Simd>(simd: S, stft: &Stft<S>, mix: &Array2<f32>, ownership: &Ownership, hertz: f32) -> Array2<f32> {
    let x = stft.analyse_lowest(mix, stft.tiles_below(hertz));
    let known =
        Known { ownership, open: open_frames(stft, mix), strictness: solo::strictness(simd, stft, &x, ownership) };
    let tiles = x.par_iter().enumerate().with_max_len(1);
    let cancelled: Vec<_> = tiles.map(|(tile, x)| cancel::cancel(simd, x, &known, stft.tile_hertz(tile))).collect();
    let evidence = Matrix::sum(cancelled[..stft.tiles_below(EVIDENT_HERTZ)].iter().map(|tile| &tile.evidence));
    let mut clean: Vec<_> = cancelled.into_iter().map(|tile| tile.y).collect();
    sway::follow(simd, stft, &x, &mut clean, &known.open);
    suppress::suppress(simd, stft, &x, &mut clean, &known);

    let removed: Vec<_> = x.into_par_iter().zip(clean).map(|(x, y)| subtract_from(simd, &x.rows(), y)).collect();
    let mut removed = stft.synthesise(&removed);
    for ((mut removed, heard), evidence) in removed.rows_mut().into_iter().zip(mix.rows()).zip(evidence.iter()) {
        let is_bleed = evidence.chunks(2).any(|other| other[0] > SIGNIFICANT * other[1]);
        for (removed, is_silent) in
            removed.as_slice_mut().unwrap_or_default().chunks_mut(SILENT_RUN).zip(silent_runs(heard))
        {
            if is_silent || !is_bleed {
                removed.fill(0.0);
            }
        }
    }
    removed
}

/// For each stretch of [`SILENT_RUN`] samples, whether it is all zeros.
fn silent_runs(row: ArrayView1<f32>) -> Vec<bool> {
    row.as_slice().unwrap_or_default().chunks(SILENT_RUN).map(|run| run.iter().all(|&sample| sample == 0.0)).collect()
}

fn open_frames<S: Simd>(stft: &Stft<S>, mix: &Array2<f32>) -> Matrix<f32> {
    let runs: Vec<_> = mix.rows().into_iter().map(silent_runs).collect();
    Matrix::from_fn(mix.nrows(), stft.frames(), |channel, frame| {
        let run = |offset: f32| {
            (((stft.centre(frame) + offset * stft.size() as f32) as usize) / SILENT_RUN).min(runs[channel].len())
        };
        f32::from(frame < stft.uncut_frames() && !runs[channel][run(-0.5)..run(0.5)].contains(&true))
    })
}
