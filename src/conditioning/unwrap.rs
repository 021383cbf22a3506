//! Peaks that overflowed their integers and came back at the other end of the scale.
//!
//! Each sample is what was stored, or 2 more or less. Of all such sequences, a beam search finds the one that a linear
//! predictor explains best. The size of a step cannot tell, since a loud sibilant swings across the scale by itself.

use std::ops::Range;

use super::linear_prediction::{ORDER, predictor};

/// A peak that wraps around begins and ends with a step of over 1, and most with one larger than this.
const LARGE: f32 = 1.5;
/// The samples that are settled at a time. Twice as many are searched, and the predictor is learnt from four times as many.
const STRETCH: usize = 128;
/// The most rounds of learning the predictor and searching, and the sequences that are kept in a search.
const ROUNDS: usize = 6;
const BEAM: usize = 8;
/// At most this share of the samples has wrapped around, or steps by over 1. More is noise or a square wave.
const MOST: f32 = 0.05;
/// The fewest samples that have wrapped around, for each step of over 1. Fewer are the search's own errors.
const FEWEST_A_STEP: f32 = 0.1;
/// The largest sample of 16 bits.
const FULL_SCALE: f32 = 32767.0 / 32768.0;

/// Puts the samples that wrapped around back beyond full scale. Returns how many there are, and from the first to the last.
pub fn unwrap(row: &mut [f32]) -> Option<(usize, Range<usize>)> {
    let most = (MOST * row.len() as f32) as usize;
    if steps_over(row, LARGE) < 2 || steps_over(row, 1.0) > most || row.iter().any(|sample| sample.abs() > 1.0) {
        return None;
    }
    // A converter that saturates at both ends does not wrap around.
    let saturates = |side: f32| row.windows(2).any(|pair| (side * pair[0]).min(side * pair[1]) >= FULL_SCALE);
    if saturates(1.0) && saturates(-1.0) {
        return None;
    }
    let (mut mended, mut moved) = (row.to_vec(), Vec::new());
    for start in (ORDER..row.len()).step_by(STRETCH) {
        let end = |stretches: usize| row.len().min(start + stretches * STRETCH);
        if mended[start - 1] == row[start - 1] && steps_over(&row[start - 1..end(2)], 1.0) == 0 {
            continue;
        }
        for _ in 0..ROUNDS {
            let filter = predictor(&mended[start.saturating_sub(STRETCH)..end(3)]);
            let found = likeliest(&filter, &mended[start - ORDER..start], &row[start..end(2)]);
            if found == mended[start..end(2)] {
                break;
            }
            mended[start..end(2)].copy_from_slice(&found);
        }
        moved.extend((start..end(1)).filter(|&n| mended[n] != row[n]));
        if moved.len() > most {
            return None;
        }
    }
    let within = *moved.first()?..*moved.last()? + 1;
    (moved.len() as f32 > FEWEST_A_STEP * steps_over(row, 1.0) as f32).then(|| {
        row.copy_from_slice(&mended);
        (moved.len(), within)
    })
}

fn steps_over(samples: &[f32], size: f32) -> usize {
    samples.windows(2).filter(|pair| (pair[1] - pair[0]).abs() > size).count()
}

/// What was `stored`, unwrapped so that it follows the `past` with the least error under a prediction error `filter`.
fn likeliest(filter: &[f64], past: &[f32], stored: &[f32]) -> Vec<f32> {
    let mut beam = vec![(0.0, past.to_vec())];
    for &stored in stored {
        let mut choices = Vec::with_capacity(3 * BEAM);
        for (index, (error, sequence)) in beam.iter().enumerate() {
            let terms = filter[1..].iter().zip(sequence.iter().rev());
            let predicted = -terms.map(|(a, &x)| a * f64::from(x)).sum::<f64>() as f32;
            let choice = |sample: f32| (error + (sample - predicted).powi(2), index, sample);
            choices.extend([stored, stored - 2.0, stored + 2.0].map(choice));
        }
        choices.sort_by(|a: &(f32, _, _), b| a.0.total_cmp(&b.0));
        let longer = |&(error, index, sample): &(f32, usize, f32)| (error, [&beam[index].1[..], &[sample]].concat());
        beam = choices.iter().take(BEAM).map(longer).collect();
    }
    beam.swap_remove(0).1.split_off(ORDER)
}
