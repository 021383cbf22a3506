//! An array's own processed output, which conference microphones record beside their raw channels.
//!
//! It is a beam with noise reduction and a gain control, so no fixed filter relates it to the others. It is known by its level
//! over time: that follows the array's, and either comes later or has far deeper pauses. A close microphone comes earlier,
//! and a distant one has shallower pauses.

use ndarray::aview1;

use crate::statistics::quantile;

/// The stretch over which each level is taken, and how many are kept from the start.
pub const STEP_SECONDS: f32 = 0.005;
pub const MOST_STEPS: usize = 24_000;
/// The lags that are tried, in steps.
const EARLIEST: isize = -10;
const LATEST: isize = 50;
/// The rises of the levels correlate at least this well within an array, and between it and its output.
const WITHIN_ARRAY: f32 = 0.6;
const FOLLOWS: f32 = 0.3;
/// An output is this many steps late with pauses that are at most so much shallower, or in time with pauses so much deeper.
const LATE: isize = 2;
const SHALLOWER_DB: f32 = 2.0;
const DEEPER_DB: f32 = 10.0;
/// A microphone from which sound took this many steps longer would not follow the array closely.
const FAR_TOO_LATE: isize = 6;
/// A rise is taken over this many steps.
const RISE: usize = 3;

/// Whether `channel` is the processed output of the `others`. Each is given by its levels in dB.
pub fn is_processed(channel: &[f32], others: &[&[f32]]) -> bool {
    if others.len() < 3 || channel.len() < 20 * LATEST as usize {
        return false;
    }
    let array = rises(others[0]);
    if !others[1..].iter().all(|other| correlation(&array, &rises(other), 0) > WITHIN_ARRAY) {
        return false;
    }
    let own = rises(channel);
    let lags = (EARLIEST..=LATEST).map(|lag| (correlation(&array, &own, lag), lag));
    let (best, lag) = lags.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    let deeper = depth(channel) - others.iter().map(|other| depth(other)).fold(0.0, f32::max);
    let is_late = lag >= FAR_TOO_LATE && best > WITHIN_ARRAY || lag >= LATE && best > FOLLOWS && deeper > -SHALLOWER_DB;
    is_late || lag >= 0 && best > WITHIN_ARRAY && deeper > DEEPER_DB
}

fn rises(levels: &[f32]) -> Vec<f32> {
    let means: Vec<f32> = levels.windows(RISE).map(|levels| levels.iter().sum()).collect();
    means.iter().zip(&means[RISE..]).map(|(before, after)| after - before).collect()
}

/// Between a and b, where b is `lag` steps later.
fn correlation(a: &[f32], b: &[f32], lag: isize) -> f32 {
    let (a, b) = (&a[(-lag).max(0) as usize..], &b[lag.max(0) as usize..]);
    let inner = |a: &[f32], b: &[f32]| aview1(&a[..a.len().min(b.len())]).dot(&aview1(&b[..a.len().min(b.len())]));
    inner(a, b) / (inner(a, a) * inner(b, b) + 1e-10).sqrt()
}

/// From the loudest twentieth to the quietest tenth, in dB.
fn depth(levels: &[f32]) -> f32 {
    quantile(levels.iter().copied(), 0.95) - quantile(levels.iter().copied(), 0.1)
}
