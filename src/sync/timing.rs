//! Every file's clock against the first one's.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::{
    Error,
    clock::Clock,
    dropouts::Jump,
    envelope::Envelope,
    input::Input,
    link::{self, Link},
    pair::{Pair, have_one_length},
    split,
};

/// A file of one steady level with less than this share of the loudest file's power is an input
/// with nothing plugged in.
const HISS: f32 = 0.01;
/// The placings beyond two for each file. A round finds short dropouts only until they add up to about 0.1 s.
const ROUNDS: usize = 16;

/// Where a take lies.
#[derive(Clone)]
pub struct Timing {
    /// Its clock against that of the first take that sounds.
    pub clock: Clock,
    /// Whether only its rate and length put it there, since it shares no sound with those before it.
    pub is_assumed: bool,
}

impl Timing {
    pub fn in_step() -> Self {
        Self { clock: Clock::shifted(0.0), is_assumed: false }
    }
}

/// Each take's timing, and `None` for a silent one that has the rate and length of no other.
pub fn timings(inputs: &mut [Input]) -> Result<Vec<Option<Timing>>, Error> {
    if inputs.len() == 1 {
        return Ok(vec![Some(Timing::in_step())]);
    }
    let mut envelopes: Vec<_> = inputs.par_iter_mut().map(Envelope::measure).collect::<Result<_, _>>()?;
    let loudest = envelopes.iter().map(|envelope| envelope.power).fold(0.0, f32::max);
    let sounds = |file: &Envelope| file.power > if file.is_steady { HISS * loudest } else { 0.0 };
    let (sounding, silent): (Vec<_>, Vec<_>) = (0..inputs.len()).partition(|&file| sounds(&envelopes[file]));
    if sounding.is_empty() {
        return Ok(vec![Some(Timing::in_step()); inputs.len()]);
    }
    // Filling a take's dropouts moves all that was placed through it, so the placing starts again, a bounded number of times.
    let mut retries_left = 2 * inputs.len() + ROUNDS;
    let placed = loop {
        match place(inputs, &envelopes, sounding.clone(), retries_left > 0)? {
            Placing::Done(placed) => break placed,
            Placing::Dropouts(pair, dropouts) => fill_dropouts(inputs, &mut envelopes, pair, &dropouts)?,
        }
        retries_left -= 1;
    };
    let mut timings = vec![None; inputs.len()];
    for file in silent {
        timings[file] = clock_of_like_file(inputs, &placed, file).map(|clock| Timing { clock, is_assumed: false });
    }
    for (file, timing) in placed {
        timings[file] = Some(timing);
    }
    Ok(timings)
}

enum Placing {
    Done(Vec<(usize, Timing)>),
    /// It stopped at a reference and another take, of which one or both have dropped samples.
    Dropouts([usize; 2], Vec<Jump>),
}

/// The timings of the takes that are `waiting`, against the first of them.
fn place(
    inputs: &mut [Input],
    envelopes: &[Envelope],
    mut waiting: Vec<usize>,
    seeks_dropouts: bool,
) -> Result<Placing, Error> {
    let first = waiting.remove(0);
    let mut placed = vec![(first, Timing::in_step())];
    // A file may share sound only with one that comes after it, so those that fail get another turn.
    let mut tried = vec![0; inputs.len()];
    while !waiting.is_empty() {
        let Some(turn) = waiting.iter().position(|&file| tried[file] < placed.len()) else {
            let (turn, clock) = assume_in_step(inputs, &placed, &waiting)?;
            placed.push((waiting.remove(turn), Timing { clock, is_assumed: true }));
            continue;
        };
        let file = waiting[turn];
        let mut partners: Vec<usize> = (tried[file]..placed.len()).collect();
        // Files of one recorder are linked to each other, the nearest first, so that they stay in step on any clock.
        let is_like = |partner: usize| have_one_length(&inputs[placed[partner].0], &inputs[file]);
        partners.sort_by_key(|&partner| Reverse(is_like(partner).then_some(partner)));
        tried[file] = placed.len();
        for partner in partners {
            let (known, timing) = &placed[partner];
            match link::find(Pair::of(inputs, envelopes, [*known, file]), seeks_dropouts)? {
                Some(Link::Clock(link)) => {
                    placed.push((waiting.remove(turn), Timing { clock: timing.clock.then(&link), is_assumed: false }));
                    break;
                }
                Some(Link::Dropouts(dropouts)) => return Ok(Placing::Dropouts([*known, file], dropouts)),
                None => {}
            }
        }
    }
    Ok(Placing::Done(placed))
}

/// Makes up for the dropouts of a `pair`, in every file of the recorder that had them.
fn fill_dropouts(
    inputs: &mut [Input],
    envelopes: &mut [Envelope],
    pair: [usize; 2],
    jumps: &[Jump],
) -> Result<(), Error> {
    // If the two look like one recorder's themselves, looks do not tell which other files are of the one that dropped samples.
    let are_told_apart = inputs.len() > 2 && !link::seem_one_recorder(Pair::of(inputs, envelopes, pair))?;
    for (file, in_reference) in pair.into_iter().zip([true, false]) {
        let own: Vec<_> = jumps.iter().filter(|jump| (jump.seconds > 0.0) == in_reference).collect();
        if own.is_empty() {
            continue;
        }
        let mut recorder = vec![file];
        for other in (0..inputs.len()).filter(|other| are_told_apart && !pair.contains(other)) {
            if link::seem_one_recorder(Pair::of(inputs, envelopes, [file, other]))? {
                recorder.push(other);
            }
        }
        for file in recorder {
            // The last first, so that the others stay where they were found.
            for jump in own.iter().rev() {
                let [at, length] =
                    [jump.at, jump.seconds.abs()].map(|seconds| (seconds * inputs[file].rate()).round() as usize);
                inputs[file].take.insert_silence(at, length);
            }
            envelopes[file] = Envelope::measure(&mut inputs[file])?;
        }
    }
    Ok(())
}

/// Of the `strays`, which share no sound with a placed take, the first that has the rate and length of one, and that
/// one's clock. A line input and a gated or isolated microphone are such takes.
fn assume_in_step(inputs: &[Input], placed: &[(usize, Timing)], strays: &[usize]) -> Result<(usize, Clock), Error> {
    let path = |file: usize| inputs[file].take.path().to_owned();
    for &stray in strays {
        let is_part = |&other: &usize| split::seem_consecutive(&inputs[other].take, &inputs[stray].take);
        if let Some(other) = placed.iter().map(|(file, _)| *file).find(is_part) {
            return Err(Error::NamedAsParts { path: path(stray), other: path(other) });
        }
    }
    let with_like_file = |(turn, &stray)| Some((turn, clock_of_like_file(inputs, placed, stray)?));
    let found = strays.iter().enumerate().find_map(with_like_file);
    found.ok_or_else(|| Error::Unrelated { path: path(strays[0]), first: path(placed[0].0) })
}

fn clock_of_like_file(inputs: &[Input], placed: &[(usize, Timing)], file: usize) -> Option<Clock> {
    let own = &inputs[file];
    let is_like = |other: &Input| have_one_length(other, own) && !split::are_stamped_apart(&other.take, &own.take);
    placed.iter().rfind(|(other, _)| is_like(&inputs[*other])).map(|(_, timing)| timing.clock.clone())
}
