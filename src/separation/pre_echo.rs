//! A long window spreads a sudden sound, such as a door's slam, over the time before it. What was made from a microphone is
//! therefore held under that microphone's recent power.

use ndarray::{ArrayView1, ArrayViewMut1, Axis};

/// The stretch over which each power is taken.
const STEP_SECONDS: f32 = 0.002;
/// The time constant with which the microphone's power is held, since a low voice or two that cancel leave gaps in it.
const HOLD_SECONDS: f32 = 0.05;
/// The most power that a part may have, against the microphone's.
const LOUDEST: f32 = 4.0;

/// Limits a `part` of a `microphone`'s sound.
pub fn limit(mut part: ArrayViewMut1<f32>, microphone: ArrayView1<f32>, rate: u32) {
    let (step, decay) = ((STEP_SECONDS * rate as f32) as usize, (-STEP_SECONDS / HOLD_SECONDS).exp());
    let mut held = 0.0_f32;
    let cells = part.axis_chunks_iter(Axis(0), step).zip(microphone.axis_chunks_iter(Axis(0), step));
    let gain = |(part, heard): (ArrayView1<f32>, ArrayView1<f32>)| {
        held = heard.dot(&heard).max(decay * held + 1e-30);
        (LOUDEST * held / part.dot(&part)).min(1.0).sqrt()
    };
    let gains: Vec<f32> = cells.map(gain).collect();
    for (cell, mut samples) in part.axis_chunks_iter_mut(Axis(0), step).enumerate() {
        let [from, to] =
            [cell.saturating_sub(1), (cell + 1).min(gains.len() - 1)].map(|other| gains[cell].min(gains[other]));
        if from.min(to) < 1.0 {
            samples
                .iter_mut()
                .enumerate()
                .for_each(|(n, sample)| *sample *= from + (to - from) * n as f32 / step as f32);
        }
    }
}
