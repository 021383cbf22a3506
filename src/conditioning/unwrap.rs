//! Peaks that overflowed their integers and came back at the other end of the scale.
//!
//! Such a peak begins and ends with a step of nearly twice full scale. In any sound, larger steps are rarer than smaller ones.

use std::ops::Range;

/// Steps from this size on are counted against those from full scale up to it.
const LARGE: f32 = 1.5;
/// A peak is back within this time, and at most this share of the samples has wrapped around.
const LONGEST_SECONDS: f32 = 0.01;
const MOST: f32 = 0.1;
/// The largest sample of 16 bits.
const FULL_SCALE: f32 = 32767.0 / 32768.0;

/// Puts the samples that wrapped around back beyond full scale. Returns how many there are, and from the first to the last.
pub fn unwrap(row: &mut [f32], rate: u32) -> Option<(usize, Range<usize>)> {
    let steps = || row.iter().zip(row.iter().skip(1));
    if steps().filter(|(a, b)| (*a - *b).abs() > LARGE).count() < 2 || row.iter().any(|sample| sample.abs() > 1.0) {
        return None;
    }
    // A square wave steps from one end of the scale to the other.
    let sizes = steps().filter(|(a, b)| a.abs().min(b.abs()) < FULL_SCALE).map(|(a, b)| (a - b).abs());
    let (large, small): (Vec<f32>, Vec<f32>) = sizes.filter(|&size| size > 1.0).partition(|&size| size > LARGE);
    let longest = (LONGEST_SECONDS * rate as f32) as usize;
    let jump = |n: usize| Some(row[n] - row[n - 1]).filter(|step| step.abs() > 1.0).map(f32::signum);
    let (mut peaks, mut from) = (Vec::new(), 1);
    while let Some((start, side)) = (from..row.len()).find_map(|n| Some((n, jump(n)?))) {
        let end = (start + 1..row.len().min(start + longest))
            .find(|&n| jump(n).is_some())
            .filter(|&n| jump(n) == Some(-side));
        peaks.extend(end.map(|end| (start..end, -2.0 * side)));
        from = end.unwrap_or(start) + 1;
    }
    let count: usize = peaks.iter().map(|(peak, _)| peak.len()).sum();
    if large.len() <= small.len() || count as f32 > MOST * row.len() as f32 {
        return None;
    }
    for (peak, shift) in &peaks {
        row[peak.clone()].iter_mut().for_each(|sample| *sample += shift);
    }
    Some((count, peaks.first()?.0.start..peaks.last()?.0.end))
}
