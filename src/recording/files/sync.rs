//! Every file's clock against the first one's.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::{
    Error,
    clock::Clock,
    envelope::Envelope,
    input::Input,
    link::{self, Side, are_twins},
};

/// A file of one steady level with less than this share of the loudest file's power is an input
/// with nothing plugged in.
const HISS: f32 = 0.01;

/// Each file's clock against that of the first that sounds, and `None` for a silent file.
pub fn clocks(inputs: &mut [Input]) -> Result<Vec<Option<Clock>>, Error> {
    let unmoved = Some(Clock::shifted(0.0));
    if inputs.len() == 1 {
        return Ok(vec![unmoved]);
    }
    let envelopes: Vec<_> = inputs.par_iter_mut().map(Envelope::measure).collect::<Result<_, _>>()?;
    let loudest = envelopes.iter().map(|envelope| envelope.power).fold(0.0, f32::max);
    let sounds = |file: &Envelope| file.power > if file.is_steady { HISS * loudest } else { 0.0 };
    let mut waiting: Vec<usize> = (0..inputs.len()).filter(|&file| sounds(&envelopes[file])).collect();
    if waiting.is_empty() {
        return Ok(vec![unmoved; inputs.len()]);
    }
    let first = waiting.remove(0);
    let mut placed = vec![(first, Clock::shifted(0.0))];
    // A file may share sound only with one that comes after it, so those that fail get another turn.
    let mut tried = vec![0; inputs.len()];
    while let Some(turn) = waiting.iter().position(|&file| tried[file] < placed.len()) {
        let file = waiting[turn];
        let mut partners: Vec<usize> = (tried[file]..placed.len()).collect();
        // Files of one recorder are linked to each other, the nearest first, so that they stay in step on any clock.
        let is_twin = |partner: usize| are_twins(&inputs[placed[partner].0], &inputs[file]);
        partners.sort_by_key(|&partner| Reverse(is_twin(partner).then_some(partner)));
        tried[file] = placed.len();
        for partner in partners {
            let (known, clock) = &placed[partner];
            let [reference, other] = inputs.get_disjoint_mut([*known, file]).expect("a waiting file is not placed");
            let reference = Side { input: reference, envelope: &envelopes[*known] };
            if let Some(link) = link::find(reference, Side { input: other, envelope: &envelopes[file] })? {
                placed.push((waiting.remove(turn), clock.then(&link)));
                break;
            }
        }
    }
    if let Some(&stray) = waiting.first() {
        let path = |file: usize| inputs[file].reader.path().to_owned();
        return Err(Error::Unrelated { path: path(stray), first: path(first) });
    }
    let mut clocks = vec![None; inputs.len()];
    for (file, clock) in placed {
        clocks[file] = Some(clock);
    }
    Ok(clocks)
}
