//! Where one of two recorders dropped samples, and how many.
//!
//! The offset between two files then jumps: down if the other dropped them, and up if the reference did. The
//! envelopes, matched a few seconds at a time, propose a jump and tell when it came. The waveforms on both sides
//! must bear it out, and give its size. Jumps that are too small for that are found by their `echoes`.

use std::ops::Range;

use super::{
    coherence::{FRAME_SECONDS, best_delay, power},
    correlator::Correlator,
    envelope::FRAMES_A_SECOND,
    pair::{Estimate, MIN_SECONDS, PIECE_SECONDS, Pair, Piece, Pieces},
    snippets::Snippets,
};
use crate::{audio::Error, statistics::argmax};

/// The envelopes are matched in windows of this many frames, at lags of up to this many from the expected one.
const WINDOW: usize = 4 * FRAMES_A_SECOND;
const REACH: i64 = 10 * FRAMES_A_SECOND as i64;
/// A recorder that was paused is sought this much further, where a peak has to be so many times higher.
const PAUSE_REACH: i64 = 3600 * FRAMES_A_SECOND as i64;
const PAUSE_RATIO: f32 = 1.5;
/// A window tells its lag if the peak is this many times the root mean square of the correlation. Chance
/// often reaches it, but hardly at one lag twice running; a steady beat keeps a true peak little above it.
const MIN_PEAK: f32 = 3.3;
/// From this height on a window counts by itself, as it must near the start, the end or another dropout.
const CLEAR_PEAK: f32 = 6.0;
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
/// After this many false alarms from single windows, or from longer runs, no more of that kind are tested. Each may cost a
/// compressed file a decoding.
const MAX_FALSE_ALARMS: usize = 16;

/// The offset changes by `seconds`: up if the reference dropped samples, and down if the other did.
pub struct Jump {
    /// In the seconds of the file that dropped them.
    pub at: f64,
    pub seconds: f64,
}

/// Windows, one after another, that agree on their lag.
struct Run {
    /// The reference's frames.
    frames: Range<usize>,
    /// By how many frames the first and the last window lie off the expected offset.
    first_lag: i64,
    last_lag: i64,
    /// Whether it is more than chance gives: several windows, or a clear one.
    is_credible: bool,
}

impl Run {
    fn is_one_window(&self) -> bool {
        self.frames.len() <= WINDOW
    }
}

/// What the waveforms say of two runs at different lags.
enum Verdict {
    /// The offset changes by so many seconds.
    Jump(f64),
    NoJump,
    EarlierIsFalse,
    LaterIsFalse,
}

/// The jumps of a pair, in the order of time, given one `seed` of their offset. If it `needs_one_talker`, only those count that
/// have the same talker on both sides.
pub fn find(pair: &mut Pair, seed: Estimate, needs_one_talker: bool) -> Result<Vec<Jump>, Error> {
    let mut jumps = Vec::new();
    let mut false_alarms = [0; 2];
    let mut runs = runs(pair, seed).into_iter();
    let Some(mut before) = runs.next() else { return Ok(jumps) };
    for after in runs {
        if seconds((after.first_lag - before.last_lag).abs()) < MIN_JUMP_SECONDS {
            before = after;
            continue;
        }
        let false_alarms = &mut false_alarms[usize::from(before.is_one_window() || after.is_one_window())];
        let verdict = match *false_alarms {
            MAX_FALSE_ALARMS if after.is_one_window() => continue,
            MAX_FALSE_ALARMS => {
                before = after;
                continue;
            }
            _ => measure_jump(pair, seed, [&before, &after], needs_one_talker)?,
        };
        match verdict {
            Verdict::Jump(jump) => jumps.push(locate(pair, seed, &before, &after, jump)),
            _ => *false_alarms += 1,
        }
        if !matches!(verdict, Verdict::LaterIsFalse) {
            before = after;
        }
    }
    Ok(jumps)
}

fn seconds(frames: i64) -> f64 {
    frames as f64 / FRAMES_A_SECOND as f64
}

/// The other's frame that holds what the reference's `frame` does, if nothing was dropped since the seed.
fn expected(seed: Estimate, frame: usize) -> i64 {
    frame as i64 + (seed.offset_at(seconds(frame as i64)) * FRAMES_A_SECOND as f64).round() as i64
}

/// The credible runs.
fn runs(pair: &Pair, seed: Estimate) -> Vec<Run> {
    let other = Correlator::new(&pair.other.envelope.steps, WINDOW);
    let mut runs: Vec<Run> = Vec::new();
    for (index, window) in pair.reference.envelope.steps.chunks(WINDOW).enumerate() {
        let frames = index * WINDOW..index * WINDOW + window.len();
        let held = runs.iter().rfind(|run| !run.is_one_window()).map_or(0, |run| run.last_lag);
        let Some(Peak { lag, prominence, .. }) = best_peak(window, &other, expected(seed, frames.start), held) else {
            continue;
        };
        let agrees = |run: &Run| (run.last_lag - lag).abs() <= SAME_LAG;
        // One window that disagrees does not end a run.
        let last = runs.iter().rposition(|run| !run.is_one_window()).unwrap_or(0).max(runs.len().saturating_sub(2));
        match runs[last..].iter().rposition(agrees) {
            Some(found) => {
                runs.truncate(last + found + 1);
                let run = &mut runs[last + found];
                (run.frames.end, run.last_lag, run.is_credible) = (frames.end, lag, true);
            }
            None => {
                runs.pop_if(|run| !run.is_credible);
                // Among the many lags of a pause, chance gives clear peaks too.
                let is_credible = prominence > CLEAR_PEAK && (lag - held).abs() <= REACH;
                runs.push(Run { frames, first_lag: lag, last_lag: lag, is_credible });
            }
        }
    }
    runs.pop_if(|run| !run.is_credible);
    runs
}

/// The highest correlation within some lags.
#[derive(Clone, Copy)]
struct Peak {
    lag: i64,
    height: f32,
    /// Its height over the root mean square of those lags.
    prominence: f32,
}

/// How far from the frame `expected` the `other` matches a window, if it does somewhere.
fn best_peak(window: &[f32], other: &Correlator, expected: i64, held: i64) -> Option<Peak> {
    let spectrum = other.spectrum(window);
    let peak_within = |reach: i64| {
        let (first, all) = other.correlate(&spectrum, expected + held - reach..expected + held + reach + 1);
        let top = argmax(all.iter().map(|&value| value.into()));
        let height = *all.get(top)?;
        let prominence = height / (all.dot(&all) / all.len() as f32).sqrt();
        Some(Peak { lag: first + top as i64 - expected, height, prominence })
    };
    let near = peak_within(REACH);
    let peak = match (peak_within(SAME_LAG), near) {
        (Some(same), Some(near)) if same.height >= HOLD * near.height => Peak { lag: same.lag, ..near },
        _ => {
            let is_higher = |far: &Peak| near.is_none_or(|near| far.height > PAUSE_RATIO * near.height);
            peak_within(PAUSE_REACH).filter(is_higher).or(near)?
        }
    };
    (peak.prominence > MIN_PEAK).then_some(peak)
}

fn measure_jump(
    pair: &mut Pair,
    seed: Estimate,
    [before, after]: [&Run; 2],
    needs_one_talker: bool,
) -> Result<Verdict, Error> {
    // The windows next to the jump may hold it, so they are left out where a run has a whole window more.
    let margin = |run: &Run| if run.frames.len() < 2 * WINDOW { 0 } else { WINDOW };
    let most = PIECE_SECONDS as usize * FRAMES_A_SECOND;
    let end = before.frames.end - margin(before);
    let start = after.frames.start + margin(after);
    let early = before.frames.start.max(end.saturating_sub(most))..end;
    let late = start..after.frames.end.min(start + most);
    let Some((late, late_delay)) = coherent_piece(pair, seed, late, after.first_lag, before.last_lag)? else {
        return Ok(Verdict::LaterIsFalse);
    };
    let Some((early, early_delay)) = coherent_piece(pair, seed, early, before.last_lag, after.first_lag)? else {
        return Ok(Verdict::EarlierIsFalse);
    };
    let snippets = |piece: &Piece| Snippets::new(&piece.phases, seed.drift);
    let guess = late_delay - early_delay;
    let of_one_talker = snippets(&late).delay_from(&snippets(&early), guess, TALKER_SPREAD_SECONDS, seed.drift);
    let jump = late.offset - early.offset + of_one_talker.unwrap_or(guess) - seed.drift * (late.time - early.time);
    let counts = match of_one_talker {
        Some(_) => jump.abs() >= MIN_JUMP_SECONDS,
        None => jump.abs() >= SURE_JUMP_SECONDS && !needs_one_talker,
    };
    Ok(if counts { Verdict::Jump(jump) } else { Verdict::NoJump })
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
    if length < MIN_SECONDS {
        return Ok(None);
    }
    let mut piece_at = |lag| pair.piece(start, length, seed.offset_at(start + length / 2.0) + seconds(lag));
    let piece = piece_at(lag)?;
    let sum = piece.phases.sum(seed.drift);
    // A rival within the same frame sees the same sound, and then the delay decides.
    let is_far = seconds((lag - rival).abs()) > FRAME_SECONDS / 2.0;
    let holds = piece.phases.coherence(&sum) >= MIN_COHERENCE
        && !(is_far && power(&piece_at(rival)?.phases.sum(seed.drift)) > MAX_RIVAL * power(&sum));
    Ok(holds.then(|| (piece, best_delay(&sum))))
}

/// The jump at the frame up to which the one lag fits best, and from which the other does.
fn locate(pair: &Pair, seed: Estimate, before: &Run, after: &Run, jump: f64) -> Jump {
    let shift = expected(seed, after.frames.start) - after.frames.start as i64;
    let [early, late] = [before.last_lag, after.first_lag].map(|lag| shift + lag);
    let frames = (before.frames.end - WINDOW) as i64..(after.frames.start + WINDOW) as i64;
    let (own, partner, frames, lags) = if jump > 0.0 {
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
    Jump { at: seconds(best.1), seconds: jump }
}
