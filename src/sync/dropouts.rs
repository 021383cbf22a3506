//! Where one of two recorders dropped samples, and how many.
//!
//! The offset between two files then jumps: down if the other dropped them, and up if the reference did. The
//! envelopes, matched a few seconds at a time, propose a jump and tell when it came. The waveforms on both sides
//! must bear it out, and give its size.

use std::ops::Range;

use ndarray::ArrayView1;
use rayon::prelude::*;

use super::{
    coherence::{FRAME_SECONDS, best_delay, power},
    envelope::FRAMES_A_SECOND,
    pair::{Estimate, PIECE_SECONDS, Pair, Piece, Pieces},
    snippets::Snippets,
};
use crate::audio::Error;

/// The envelopes are matched in windows of this many frames, at lags of up to this many from the expected one.
const WINDOW: usize = 4 * FRAMES_A_SECOND;
const REACH: i64 = 10 * FRAMES_A_SECOND as i64;
/// A recorder that was paused is sought this much further, where a peak has to be so many times higher.
const PAUSE_REACH: i64 = 600 * FRAMES_A_SECOND as i64;
const PAUSE_RATIO: f32 = 1.5;
/// A window tells its lag if the peak is this many times the root mean square of the correlation. Chance
/// often reaches it, but hardly at one lag twice running; a steady beat keeps a true peak little above it.
const MIN_PEAK: f32 = 3.3;
/// Lags this many frames apart are one lag.
const SAME_LAG: i64 = 2;
/// Music matches at every beat, so the lag so far stands while it reaches this share of the peak.
const HOLD: f32 = 0.8;
/// A smaller change of the offset cannot be told from a change of talker.
const MIN_JUMP_SECONDS: f64 = 0.04;
/// Nor can one below this on a wide stage, unless one talker is heard on both sides of it.
const SURE_JUMP_SECONDS: f64 = 0.1;
/// By how much the offset differs from talker to talker in a room.
const TALKER_SPREAD_SECONDS: f64 = 0.02;
/// Each side must be this coherent at its own offset, and have under this share of that power at the other's.
const MIN_COHERENCE: f32 = 2.0;
const MAX_RIVAL: f32 = 0.6;
/// After this many false alarms the search ends, since each may cost a compressed file a decoding.
const MAX_FALSE_ALARMS: usize = 16;

/// `length` samples that are missing before the sample `at`, in the reference or else in the other.
pub struct Dropout {
    pub in_reference: bool,
    pub at: usize,
    pub length: usize,
}

/// Windows, one after another, that agree on their lag.
struct Run {
    /// The reference's frames.
    frames: Range<usize>,
    /// By how many frames the first and the last window lie off the expected offset.
    first_lag: i64,
    last_lag: i64,
}

impl Run {
    fn is_one_window(&self) -> bool {
        self.frames.len() == WINDOW
    }
}

/// The dropouts of a pair, in the order of time, given one `seed` of their offset.
pub fn find(pair: &mut Pair, seed: Estimate) -> Result<Vec<Dropout>, Error> {
    let mut dropouts = Vec::new();
    let mut false_alarms = 0;
    for runs in runs(pair, seed).windows(2) {
        let (before, after) = (&runs[0], &runs[1]);
        if seconds((after.first_lag - before.last_lag).abs()) < MIN_JUMP_SECONDS {
            continue;
        }
        match measure_jump(pair, seed, before, after)? {
            Some(jump) => dropouts.push(locate(pair, seed, before, after, jump)),
            None if false_alarms == MAX_FALSE_ALARMS => break,
            None => false_alarms += 1,
        }
    }
    Ok(dropouts)
}

fn seconds(frames: i64) -> f64 {
    frames as f64 / FRAMES_A_SECOND as f64
}

/// The other's frame that holds what the reference's `frame` does, if nothing was dropped since the seed.
fn expected(seed: Estimate, frame: usize) -> i64 {
    frame as i64 + (seed.offset_at(seconds(frame as i64)) * FRAMES_A_SECOND as f64).round() as i64
}

/// The runs of at least two windows.
fn runs(pair: &Pair, seed: Estimate) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for (index, window) in pair.reference.envelope.steps.chunks_exact(WINDOW).enumerate() {
        let frames = index * WINDOW..(index + 1) * WINDOW;
        let held = runs.iter().rfind(|run| !run.is_one_window()).map_or(0, |run| run.last_lag);
        let Some(lag) = best_lag(window, &pair.other.envelope.steps, expected(seed, frames.start), held) else {
            continue;
        };
        let agrees = |run: &Run| (run.last_lag - lag).abs() <= SAME_LAG;
        runs.pop_if(|run| run.is_one_window() && !agrees(run));
        match runs.last_mut().filter(|run| agrees(run)) {
            Some(run) => {
                run.frames.end = frames.end;
                run.last_lag = lag;
            }
            None => runs.push(Run { frames, first_lag: lag, last_lag: lag }),
        }
    }
    runs.pop_if(|run| run.is_one_window());
    runs
}

/// How far from the frame `expected` the other's `steps` match a window, if they clearly do somewhere.
fn best_lag(window: &[f32], steps: &[f32], expected: i64, held: i64) -> Option<i64> {
    let correlate = |lag: i64| {
        let there = steps.get(usize::try_from(expected + lag).ok()?..)?.get(..WINDOW)?;
        Some((lag, ArrayView1::from(window).dot(&ArrayView1::from(there))))
    };
    let peak_within = |reach: i64| {
        let all: Vec<_> = (held - reach..=held + reach).into_par_iter().filter_map(correlate).collect();
        let &(lag, height) = all.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let mean_square = all.iter().map(|(_, value)| value * value).sum::<f32>() / all.len() as f32;
        Some(Peak { lag, height, stands_out: height > MIN_PEAK * mean_square.sqrt() })
    };
    let near = peak_within(REACH);
    let peak = match (peak_within(SAME_LAG), near) {
        (Some(same), Some(near)) if same.height >= HOLD * near.height => Peak { lag: same.lag, ..near },
        _ => {
            let is_higher = |far: &Peak| near.is_none_or(|near| far.height > PAUSE_RATIO * near.height);
            peak_within(PAUSE_REACH).filter(is_higher).or(near)?
        }
    };
    peak.stands_out.then_some(peak.lag)
}

/// The highest correlation within some lags.
#[derive(Clone, Copy)]
struct Peak {
    lag: i64,
    height: f32,
    stands_out: bool,
}

/// By how many seconds the offset changes from one run to the next, if the waveforms show that it does.
fn measure_jump(pair: &mut Pair, seed: Estimate, before: &Run, after: &Run) -> Result<Option<f64>, Error> {
    // The windows next to the jump may hold it.
    let most = PIECE_SECONDS as usize * FRAMES_A_SECOND;
    let end = before.frames.end - WINDOW;
    let start = after.frames.start + WINDOW;
    let early = before.frames.start.max(end.saturating_sub(most))..end;
    let late = start..after.frames.end.min(start + most);
    let Some((early, early_delay)) = coherent_piece(pair, seed, early, before.last_lag, after.first_lag)? else {
        return Ok(None);
    };
    let Some((late, late_delay)) = coherent_piece(pair, seed, late, after.first_lag, before.last_lag)? else {
        return Ok(None);
    };
    let snippets = |piece: &Piece| Snippets::new(&piece.phases, seed.drift);
    let guess = late_delay - early_delay;
    let of_one_talker = snippets(&late).delay_from(&snippets(&early), guess, TALKER_SPREAD_SECONDS, seed.drift);
    let jump = late.offset - early.offset + of_one_talker.unwrap_or(guess) - seed.drift * (late.time - early.time);
    let least = if of_one_talker.is_some() { MIN_JUMP_SECONDS } else { SURE_JUMP_SECONDS };
    Ok((jump.abs() >= least).then_some(jump))
}

/// The piece of these `frames` at their `lag` and its delay, if it is coherent there and not at the `rival` lag.
fn coherent_piece(
    pair: &mut Pair,
    seed: Estimate,
    frames: Range<usize>,
    lag: i64,
    rival: i64,
) -> Result<Option<(Piece, f64)>, Error> {
    let start = seconds(frames.start as i64);
    let length = seconds(frames.len() as i64);
    let mut piece_at = |lag| pair.piece(start, length, seed.offset_at(start + length / 2.0) + seconds(lag));
    let piece = piece_at(lag)?;
    let sum = piece.phases.sum(seed.drift);
    // A rival within the same frame sees the same sound, and then the delay decides.
    let is_far = seconds((lag - rival).abs()) > FRAME_SECONDS / 2.0;
    let holds = piece.phases.coherence(&sum) >= MIN_COHERENCE
        && !(is_far && power(&piece_at(rival)?.phases.sum(seed.drift)) > MAX_RIVAL * power(&sum));
    Ok(holds.then(|| (piece, best_delay(&sum))))
}

/// The dropout at the frame up to which the one lag fits best, and from which the other does.
fn locate(pair: &Pair, seed: Estimate, before: &Run, after: &Run, jump: f64) -> Dropout {
    let in_reference = jump > 0.0;
    let shift = expected(seed, after.frames.start) - after.frames.start as i64;
    let [early, late] = [before.last_lag, after.first_lag].map(|lag| shift + lag);
    let frames = (before.frames.end - WINDOW) as i64..(after.frames.start + WINDOW) as i64;
    let (own, partner, frames, lags) = if in_reference {
        (&pair.reference, &pair.other, frames, [early, late])
    } else {
        (&pair.other, &pair.reference, frames.start + early..frames.end + late, [-early, -late])
    };
    let step = |steps: &[f32], frame: i64| usize::try_from(frame).ok().and_then(|at| steps.get(at)).map_or(0.0, |&x| x);
    // The change point is where the cumulative sum of the early lag's advantage peaks.
    let mut cumulative = 0.0;
    let mut best = (0.0, frames.start);
    for frame in frames {
        let [with_early, with_late] = lags.map(|lag| step(&partner.envelope.steps, frame + lag));
        cumulative += step(&own.envelope.steps, frame) * (with_early - with_late);
        if cumulative > best.0 {
            best = (cumulative, frame + 1);
        }
    }
    let samples = |seconds: f64| (seconds * own.input.rate()).round() as usize;
    Dropout { in_reference, at: samples(seconds(best.1)), length: samples(jump.abs()) }
}
