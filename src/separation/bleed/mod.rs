//! Close microphones: taking the bleed out of each, and leaving its own sound as it is.
//!
//! Microphone k is source k, so there is nothing to count and no permutation, and where nothing is learnt nothing
//! changes. `ownership` and `solo` say which part of one microphone's sound may be taken out of another. What that part
//! predicts is subtracted (`cancel`), following the heads as they move (`sway`). A gain (`suppress`) then lowers the
//! `residue`. That is learnt only from the moments when the microphone's own source is silent (`presence`), so one
//! player is not taken for another's bleed.

mod cancel;
mod latency;
mod ownership;
mod presence;
mod residue;
mod solo;
mod suppress;
mod sway;

use ndarray::{Array2, ArrayView1, ArrayViewMut1};
use rayon::prelude::*;

pub use self::ownership::Ownership;
use crate::diarization::activity::Evidence;
use crate::lanes::prelude::*;
use crate::lanes::{matmul_real, powers, subtract_from};
use crate::separation::noise::{ONSET_HERTZ, onset_shares};
use crate::separation::pre_echo;
use crate::stft::Stft;

/// A run of this many zeros is digital silence: a gate, a mute or a line input.
const SILENT_RUN: usize = 32;
/// The least weight of a frame in which a source sounds that has no microphone.
const BESIDE_OTHERS: f32 = 0.003;
/// A channel has bleed if another explains this many times what chance would; overlapping frames alone give 1.5. That is judged
/// below a frequency.
const SIGNIFICANT: f32 = 3.0;
const EVIDENT_HERTZ: f32 = 4000.0;

/// What is known of a block before any bleed is taken out.
struct Known<'a> {
    ownership: &'a Ownership,
    /// (channels, frames): how far each frame can be learnt from: 0 in those that hold digital silence or the block's end.
    open: Matrix<f32>,
    strictness: Matrix<f32>,
    /// (channels, frames): 1 where the channel's own source is known to speak, and else 0.
    expected: &'a Matrix<f32>,
}

impl Known<'_> {
    /// [`Ownership::threshold`] in each frame.
    fn thresholds(&self, target: usize, other: usize, passes: usize) -> Vec<f32> {
        let usual = self.ownership.threshold(target, other, passes);
        self.strictness[target * self.open.height() + other].iter().map(|strictness| usual * strictness).collect()
    }
}

/// The bleed below `hertz` in each channel of `mix`, (channels, samples). It is exactly zero in a channel that has none, and in
/// digital silence. Also when each channel's own source sounds, given where it is `expected` to; a last row there is
/// for the sources that have no microphone.
pub fn bleed<S: Simd>(
    simd: S,
    stft: &Stft<S>,
    mix: &Array2<f32>,
    ownership: &Ownership,
    expected: &Matrix<f32>,
    hertz: f32,
) -> (Array2<f32>, Evidence) {
    let mut x = stft.analyse_lowest(mix, stft.tiles_below(hertz));
    let late = ownership.feeds().map(|feed| (feed, latency::latency(simd, stft, &x, feed)));
    let late: Vec<_> = late.filter(|&(_, frames)| frames > 0).collect();
    let late: Vec<_> =
        late.into_iter().map(|(feed, frames)| (feed, latency::delay(simd, &mut x, feed, frames))).collect();
    let known = Known {
        ownership,
        expected,
        open: open_frames(stft, mix, &expected[mix.nrows()]),
        strictness: solo::strictness(simd, stft, &x, ownership),
    };
    let tiles = x.par_iter().enumerate().with_max_len(1);
    let cancelled: Vec<_> = tiles.map(|(tile, x)| cancel::cancel(simd, x, &known, stft.tile_hertz(tile))).collect();
    let evidence = Matrix::sum(cancelled[..stft.tiles_below(EVIDENT_HERTZ)].iter().map(|tile| &tile.evidence));
    let mut clean: Vec<_> = cancelled.into_iter().map(|tile| tile.y).collect();
    sway::follow(simd, stft, &x, &mut clean, &known.open);
    suppress::suppress(simd, stft, &x, &mut clean, &known);
    // A feed that was delayed goes back to its own time. It has no bleed.
    for (feed, rows) in late {
        for ((x, y), row) in x.iter_mut().zip(&mut clean).zip(rows) {
            x[feed].copy_from_slice(&row);
            y[feed].copy_from_slice(&row);
        }
    }
    let speech = own_speech(simd, stft, &clean, ownership);

    let removed: Vec<_> = x.into_par_iter().zip(clean).map(|(x, y)| subtract_from(simd, &x.rows(), y)).collect();
    let mut removed = stft.synthesise(&removed);
    for ((mut removed, heard), evidence) in removed.rows_mut().into_iter().zip(mix.rows()).zip(evidence.iter()) {
        if evidence.chunks(2).any(|other| other[0] > SIGNIFICANT * other[1]) {
            let (part, microphone) = (removed.as_slice_mut(), heard.as_slice());
            pre_echo::limit(simd, part.unwrap_or_default(), microphone.unwrap_or_default(), stft.rate());
            keep_silence(removed, heard);
        } else {
            removed.fill(0.0);
        }
    }
    (removed, speech)
}

/// From the channels without their bleed. One that has no source of its own takes no part.
fn own_speech<S: Simd>(simd: S, stft: &Stft<S>, clean: &[Tile<S>], ownership: &Ownership) -> Evidence {
    let tiles = clean[..stft.tiles_below(ONSET_HERTZ.end).min(clean.len())].par_iter().map(|y| {
        let mut powers = powers(simd, &y.rows());
        ownership.ambient.iter().for_each(|&channel| powers[channel].fill(splat(simd, 0.0)));
        let mut total = vec![splat(simd, 0.0); y.columns()];
        matmul_real(simd, &vec![splat(simd, 1.0); y.height()], &powers.rows(), 1e-20, &mut total);
        (powers, onset_shares(simd, &total))
    });
    let (powers, onsets): (Vec<_>, Vec<_>) = tiles.unzip();
    Evidence::new(simd, stft, &powers, &onsets)
}

/// Sets the `bleed` to zero where its microphone `heard` digital silence.
pub fn keep_silence(bleed: ArrayViewMut1<f32>, heard: ArrayView1<f32>) {
    let runs = bleed.into_slice().unwrap_or_default().chunks_mut(SILENT_RUN).zip(silent_runs(heard));
    runs.filter(|(_, is_silent)| *is_silent).for_each(|(run, _)| run.fill(0.0));
}

/// For each stretch of [`SILENT_RUN`] samples, whether it is all zeros.
fn silent_runs(row: ArrayView1<f32>) -> Vec<bool> {
    row.as_slice().unwrap_or_default().chunks(SILENT_RUN).map(|run| run.iter().all(|&sample| sample == 0.0)).collect()
}

/// Little can be learnt while one of the `others` sounds, who have no microphone, unless they nearly always do.
fn open_frames<S: Simd>(stft: &Stft<S>, mix: &Array2<f32>, others: &[f32]) -> Matrix<f32> {
    let beside_others = (others.iter().sum::<f32>() / others.len() as f32).powi(4).max(BESIDE_OTHERS);
    let runs: Vec<_> = mix.rows().into_iter().map(silent_runs).collect();
    Matrix::from_fn(mix.nrows(), stft.frames(), |channel, frame| {
        let run = |offset: f32| {
            (((stft.centre(frame) + offset * stft.size() as f32) as usize) / SILENT_RUN).min(runs[channel].len())
        };
        f32::from(frame < stft.uncut_frames() && !runs[channel][run(-0.5)..run(0.5)].contains(&true))
            * (1.0 - others[frame]).max(beside_others)
    })
}
