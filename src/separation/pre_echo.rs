//! A long window spreads a sudden sound, such as a door's slam, over the time before it. What was made from a microphone is
//! therefore held under that microphone's recent power.

use crate::lanes::dot;
use crate::lanes::prelude::*;

/// The stretch over which each power is taken.
const STEP_SECONDS: f32 = 0.002;
/// The time constant with which the microphone's power is held, since a low voice or two that cancel leave gaps in it.
const HOLD_SECONDS: f32 = 0.05;
/// The most power that a part may have, against the microphone's.
const LOUDEST: f32 = 4.0;

/// Limits a `part` of a `microphone`'s sound.
#[simd]
pub fn limit<S: Simd>(simd: S, part: &mut [f32], microphone: &[f32], rate: u32) {
    let (step, decay) = ((STEP_SECONDS * rate as f32) as usize, (-STEP_SECONDS / HOLD_SECONDS).exp());
    let (mut held, mut gains) = (0.0_f32, Vec::with_capacity(part.len().div_ceil(step)));
    for (part, heard) in part.chunks(step).zip(microphone.chunks(step)) {
        held = dot(simd, heard, heard).max(decay * held + 1e-30);
        gains.push((LOUDEST * held / dot(simd, part, part)).min(1.0).sqrt());
    }
    for (cell, samples) in part.chunks_mut(step).enumerate() {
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
