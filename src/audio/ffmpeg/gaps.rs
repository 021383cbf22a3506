//! Where a track's time stamps show that sound is missing.
//!
//! The samples come from the converter's clock and the time stamps often from the computer's, so the two drift apart and
//! the stamps jitter. Following either would cut into sound that is whole. A gap is a jump in the stamps that lasts.

use crate::{
    audio::timeline::{MAX_PAUSE_SECONDS, Timeline},
    statistics::median,
};

/// Under one frame of Opus or AAC at 48 kHz, which is 20 ms, even with stamps that are rounded to 1 ms.
const MIN_GAP_SECONDS: f64 = 0.015;
/// A frame may start this far from where the last one ended through rounding, and this share of a frame through drift.
const ROUNDING_SECONDS: f64 = 0.0015;
const MAX_DRIFT: f64 = 0.01;
/// The frames on each side of a jump that show whether it lasts: 2 s of Opus.
const WINDOW: usize = 100;

/// A decoded frame, in samples.
#[derive(Clone, Copy)]
pub struct Frame {
    pub stamp: i64,
    pub length: usize,
}

/// All the frames' samples in order, with silence in the gaps.
pub fn with_gaps(frames: &[Frame], rate: u32) -> Timeline {
    let rate = f64::from(rate);
    let jump = |pair: &[Frame]| {
        let jump = pair[1].stamp as f64 - pair[0].stamp as f64 - pair[0].length as f64;
        if jump.abs() <= ROUNDING_SECONDS * rate + MAX_DRIFT * pair[0].length as f64 { 0.0 } else { jump }
    };
    // How much later each frame is stamped than the samples before it account for, without the drift.
    let mut lateness = vec![0.0];
    for pair in frames.windows(2) {
        lateness.push(lateness[lateness.len() - 1] + jump(pair));
    }
    let mut timeline = Timeline::default();
    let (mut start, mut end, mut filled) = (0, 0, 0.0);
    for (index, frame) in frames.iter().enumerate() {
        let step = index.checked_sub(1).map_or(0.0, |last| lateness[index] - filled - lateness[last]);
        if (MIN_GAP_SECONDS * rate..=MAX_PAUSE_SECONDS * rate).contains(&step) {
            let after = index..frames.len().min(index + WINDOW);
            let [early, late] =
                [index.saturating_sub(WINDOW)..index, after.clone()].map(|frames| median(lateness[frames].to_vec()));
            let lasting = late - filled - early;
            // After one stamp that is far too late, ffmpeg holds the next ones there until the sound has caught up.
            let heard: usize = frames[index..after.end - 1].iter().map(|frame| frame.length).sum();
            let is_held = lateness[index] - lateness[after.end - 1] > heard as f64 / 2.0;
            let gap = step.min(lasting).round();
            if gap >= MIN_GAP_SECONDS * rate && !is_held {
                timeline.push(start..end);
                timeline.push_silence(gap as usize);
                start = end;
                filled += gap;
            }
        }
        // From here on it is the lateness that no gap explains.
        lateness[index] -= filled;
        end += frame.length;
    }
    timeline.push(start..end);
    timeline
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The start and length in ms of each silence, for a minute of 20 ms frames that are `late` by so many ms. As from
    /// ffmpeg, the stamps are whole milliseconds and never go back.
    fn silences(mut late: impl FnMut(usize) -> f64) -> Vec<(usize, usize)> {
        let mut latest = 0;
        let frame = |index: usize| {
            latest = latest.max(48 * (20.0 * index as f64 + late(index)).round() as i64);
            Frame { stamp: latest, length: 960 }
        };
        let timeline = with_gaps(&(0..3000).map(frame).collect::<Vec<_>>(), 48_000);
        assert_eq!(timeline.within(0..usize::MAX).map(|span| span.length).sum::<usize>(), 3000 * 960);
        timeline.silences().map(|silence| (silence.start / 48, silence.len() / 48)).collect()
    }

    fn from(first: usize, index: usize, milliseconds: f64) -> f64 {
        if index >= first { milliseconds } else { 0.0 }
    }

    #[test]
    fn drift_jitter_and_a_stamp_that_is_wrong_move_no_sample() {
        let mut random = fastrand::Rng::with_seed(1);
        for drift in [0.003, -0.003] {
            assert_eq!(silences(|index| drift * 20.0 * index as f64), []);
            assert_eq!(
                silences(|index| drift * 20.0 * index as f64 + from(20, index, 19.0) * (random.f64() - 0.5)),
                []
            );
        }
        for late in [30.0, 900.0, 1500.0, 30_000.0, 1e9] {
            assert_eq!(silences(|index| if index == 1000 { late } else { 0.0 }), [], "{late}");
        }
    }

    #[test]
    fn gaps_keep_their_length_however_close_together_and_whatever_the_drift() {
        let gaps = |index| from(500, index, 20.0) + from(503, index, 400.0) + from(2000, index, 60.0);
        for drift in [0.0, 0.003, -0.003] {
            let found = silences(|index| gaps(index) + drift * 20.0 * index as f64);
            assert_eq!(found, [(10_000, 20), (10_080, 400), (40_420, 60)]);
        }
        // A talker who is silent sends one frame in 400 ms.
        assert_eq!(silences(|index| 380.0 * index as f64).iter().map(|gap| gap.1).sum::<usize>(), 380 * 2999);
    }
}
