//! A gain that changes during the recording, as when a knob is turned.
//!
//! It moves one channel's level against the others' by the same dB in every band, for the noise and for every talker. A
//! talker who leans leaves the noise as it was, and a fan leaves the talkers as they were. So a step in the noise floor
//! proposes a change, and the speech has to bear it out: each frame is compared with the frames on the other side that are
//! most like it in all that the gain leaves alone.

use std::ops::Range;

use ndarray::{ArrayViewMut1, Axis};

use super::coherence::{BANDS, Coherence, FRAMES};

/// The cells to either side whose noise floors are compared, at most and at least; and those between, which the change may take.
const FLOOR_CELLS: usize = 20;
const FEWEST_CELLS: usize = 6;
const TURNING_CELLS: usize = 1;
/// The cells to either side whose frames are compared.
const COMPARED_CELLS: usize = 60;
/// Smaller steps do little harm, and larger ones are a gate or a mute.
const STEPS_DB: Range<f32> = 4.0..27.0;
/// The floor's step is the same in every band to within this, and a share of itself.
const FLAT_DB: f32 = 2.0;
const FLAT_SHARE: f32 = 0.15;
/// Each band's weight in a frame's level, by the root of its bins.
const WEIGHTS: [f32; BANDS] = [0.0, 0.2, 0.3, 0.5];
/// Frames are alike within these: in the reference's levels, and in differences between channels.
const LEVEL_DB: f32 = 5.0;
const DIFFERENCE_DB: f32 = 2.0;
/// A frame is compared with so many like it, by a Gaussian kernel this wide. The floor is for frames that are like none.
const NEIGHBOURS: usize = 12;
const KERNEL_DB: f32 = 1.0;
const OUTLIER: f32 = 0.01;
/// The frames of each side that are tried.
const TRIED: usize = 120;
/// The log-likelihood ratio for each frame from which quiet and loud frames bear a step out.
const BORNE_OUT: f32 = 1.0;
/// The gains on the way from one setting to the other, and what a frame between the two costs.
const STAGES: usize = 12;
const BETWEEN: f32 = 0.4;

/// One change of a channel's gain.
#[derive(Clone, Debug)]
pub struct Change {
    pub db: f32,
    /// Rising samples, each with the share of the dB that is reached there: from 0 to 1.
    pub course: Vec<(usize, f32)>,
}

impl Change {
    /// The dB that are reached at a sample.
    pub fn db_at(&self, sample: usize) -> f32 {
        let next = self.course.partition_point(|&(at, _)| at <= sample);
        match (self.course[..next].last(), self.course.get(next)) {
            (Some(&(from, low)), Some(&(to, high))) => {
                self.db * (low + (high - low) * (sample - from) as f32 / (to - from) as f32)
            }
            (None, _) => 0.0,
            (_, None) => self.db,
        }
    }

    pub fn samples(&self) -> Range<usize> {
        self.course[0].0..self.course[self.course.len() - 1].0
    }
}

/// The dB that a channel's gain has reached at a sample.
pub fn db_at(changes: &[Change], sample: usize) -> f32 {
    changes.iter().map(|change| change.db_at(sample)).sum()
}

/// Multiplies a channel's samples from `start` on by its gain to the power of `exponent`.
pub fn apply(changes: &[Change], start: usize, exponent: f32, mut row: ArrayViewMut1<f32>) {
    const HELD: usize = 8;
    let mut last = (0.0, 1.0);
    for (index, mut samples) in row.axis_chunks_iter_mut(Axis(0), HELD).enumerate().take_while(|_| !changes.is_empty())
    {
        let db = db_at(changes, start + index * HELD);
        if db != last.0 {
            last = (db, 10f32.powf(exponent * db / 20.0));
        }
        samples.iter_mut().for_each(|sample| *sample = (*sample * last.1).clamp(f32::MIN, f32::MAX));
    }
}

/// A step in a channel's noise floor against that of a reference.
struct Proposal {
    /// The cells at which it shows.
    cells: Range<usize>,
    db: f32,
    /// The other channels, from the one whose floor moves least.
    references: Vec<usize>,
}

impl Proposal {
    /// A floor is the lowest level, so it rises only once the last pause at the low gain is out of sight.
    fn cell(&self) -> usize {
        if self.db > 0.0 { self.cells.start + TURNING_CELLS } else { self.cells.end - 1 - TURNING_CELLS }
    }
}

/// A frame: the channel's level against the reference, and what its gain leaves alone, in units of likeness.
struct Frame {
    sample: usize,
    difference: f32,
    level: f32,
    context: [f32; 2 * BANDS - 1],
}

/// The changes of each channel that `is_heard` in some cells, by their start.
pub fn changes(measured: &Coherence, channels: usize, is_heard: impl Fn(usize, usize) -> bool) -> Vec<Vec<Change>> {
    let lowest: Vec<_> = (0..channels).map(|channel| lowest(measured, channel, &is_heard)).collect();
    let steps: Vec<_> = lowest.iter().map(|lowest| floor_steps(lowest)).collect();
    let of_channel = |channel: usize, known: &[Vec<Change>]| {
        let mut proposals = proposals(&steps, channel);
        let mut found: Vec<Change> = Vec::new();
        proposals.retain(|proposal| proposal.cells.len() > 2 * TURNING_CELLS);
        for (index, proposal) in proposals.iter().enumerate() {
            let cell = proposal.cell();
            let settled =
                found.last().map_or(0, |last| measured.cells.partition_point(|cell| cell.start < last.samples().end));
            let next = proposals[index + 1..].iter().map(Proposal::cell).find(|&next| next > cell + 2 * FEWEST_CELLS);
            let cells = settled.max(cell.saturating_sub(COMPARED_CELLS))
                ..next.unwrap_or(measured.cells.len()).min(cell + COMPARED_CELLS);
            let cell_of = |sample: usize| measured.cells.partition_point(|cell| cell.start < sample);
            let others =
                known.iter().enumerate().filter(|(other, _)| *other != channel).flat_map(|(_, changes)| changes);
            let cells = others.map(Change::samples).fold(cells, |cells, other| {
                match (cell_of(other.start), cell_of(other.end)) {
                    (_, end) if end + FEWEST_CELLS <= cell => cells.start.max(end)..cells.end,
                    (start, _) if start > cell + FEWEST_CELLS => cells.start..cells.end.min(start - 1),
                    _ => cells,
                }
            });
            if cells.start + FEWEST_CELLS <= cell {
                let frames = frames(measured, channel, &proposal.references, cells.clone(), &is_heard);
                let change = confirmed(&frames, measured.cells[cell].start, proposal.db);
                found.extend(change.filter(|change| is_own(measured, &lowest, channel, cells, change)));
            }
        }
        found
    };
    let all = |known: &[Vec<Change>]| (0..channels).map(|channel| of_channel(channel, known)).collect::<Vec<_>>();
    let first = all(&[]);
    // Frames on both sides of another channel's change do not compare, so each is tried again between the others.
    if first.iter().filter(|changes| !changes.is_empty()).count() > 1 { all(&first) } else { first }
}

/// For each cell, each band's lowest level over four frames; NaN where that is not known.
fn lowest(measured: &Coherence, channel: usize, is_heard: impl Fn(usize, usize) -> bool) -> Vec<[f32; BANDS]> {
    let of_cell = |cell: usize| {
        let levels = &measured.cells[cell].channels[channel];
        let is_known = is_heard(channel, cell) && !levels.has_silence();
        let means = |band: usize| {
            levels.frames.chunks(4).map(move |frames| frames.iter().map(|bands| bands[band]).sum::<f32>() / 4.0)
        };
        std::array::from_fn(|band| if is_known { means(band).fold(f32::INFINITY, f32::min) } else { f32::NAN })
    };
    (0..measured.cells.len()).map(of_cell).collect()
}

/// By how many dB each band's floor is higher in some cells `after` than `before`; NaN where that is not known.
fn floor_step(before: &[[f32; BANDS]], after: &[[f32; BANDS]]) -> [f32; BANDS] {
    let floor = |lowest: &[[f32; BANDS]], band: usize| {
        let known = lowest.iter().map(|bands| bands[band]).filter(|db| !db.is_nan());
        let (count, least) = known.fold((0, f32::INFINITY), |(count, least), db| (count + 1, least.min(db)));
        if count < FEWEST_CELLS { f32::NAN } else { least }
    };
    std::array::from_fn(|band| floor(after, band) - floor(before, band))
}

/// The floor's step at each cell.
fn floor_steps(lowest: &[[f32; BANDS]]) -> Vec<[f32; BANDS]> {
    let step = |cell: usize| {
        let before = cell.saturating_sub(FLOOR_CELLS)..cell.saturating_sub(TURNING_CELLS);
        floor_step(
            &lowest[before],
            &lowest[lowest.len().min(cell + TURNING_CELLS)..lowest.len().min(cell + FLOOR_CELLS)],
        )
    };
    (0..lowest.len()).map(step).collect()
}

/// Whether a change between two channels is this one's, and not the other's the opposite way. The room's noise is taken to
/// have moved as most floors did within some `cells`, and rather not at all.
fn is_own(
    measured: &Coherence,
    lowest: &[Vec<[f32; BANDS]>],
    channel: usize,
    cells: Range<usize>,
    change: &Change,
) -> bool {
    let cell =
        |sample: usize| measured.cells.partition_point(|cell| cell.start < sample).clamp(cells.start + 1, cells.end);
    let (before, after) = (cells.start..cell(change.samples().start) - 1, cell(change.samples().end)..cells.end);
    let step = |lowest: &Vec<[f32; BANDS]>| level(&floor_step(&lowest[before.clone()], &lowest[after.clone()]));
    let mut all: Vec<f32> = lowest.iter().map(step).filter(|db| !db.is_nan()).chain([0.0]).collect();
    all.sort_by(f32::total_cmp);
    let room = 0f32.clamp(all[(all.len() - 1) / 2], all[all.len() / 2]);
    (step(&lowest[channel]) - room) / change.db > 0.5
}

fn level(bands: &[f32; BANDS]) -> f32 {
    (1..BANDS).map(|band| WEIGHTS[band] * bands[band]).sum()
}

fn proposals(steps: &[Vec<[f32; BANDS]>], channel: usize) -> Vec<Proposal> {
    let mut found: Vec<Proposal> = Vec::new();
    for (cell, own) in steps[channel].iter().enumerate().filter(|(_, own)| level(own).abs() > STEPS_DB.start / 2.0) {
        let moved = |other: usize| level(&steps[other][cell]).abs();
        let mut references: Vec<usize> = (0..steps.len()).filter(|&other| moved(other) < moved(channel)).collect();
        references.sort_by(|&a, &b| moved(a).total_cmp(&moved(b)));
        let Some(&reference) = references.first() else { continue };
        let step: [f32; BANDS] = std::array::from_fn(|band| own[band] - steps[reference][cell][band]);
        let db = level(&step);
        let is_flat = step[1..].iter().all(|own| (own - db).abs() < FLAT_DB + FLAT_SHARE * db.abs());
        // A second reference must not have moved with the channel.
        references
            .retain(|&other| (level(&steps[other][cell]) - level(&steps[reference][cell])).abs() < db.abs() / 2.0);
        if !is_flat || !STEPS_DB.contains(&db.abs()) {
            continue;
        }
        match found.last_mut() {
            Some(last) if cell < last.cells.end + FEWEST_CELLS && last.db * db > 0.0 => {
                last.cells.end = cell + 1;
                if moved(reference) < FLAT_DB && db.abs() > last.db.abs() {
                    (last.db, last.references) = (db, references);
                }
            }
            _ => found.push(Proposal { cells: cell..cell + 1, db, references }),
        }
    }
    found
}

fn frames(
    measured: &Coherence,
    channel: usize,
    references: &[usize],
    cells: Range<usize>,
    is_heard: impl Fn(usize, usize) -> bool,
) -> Vec<Frame> {
    let compared = [channel, references[0], references[1.min(references.len() - 1)]];
    let cells = cells.filter(|&cell| compared.iter().all(|&channel| is_heard(channel, cell)));
    let frame = |(cell, t): (usize, usize)| {
        let cell = &measured.cells[cell];
        let [own, first, second] = compared.map(|channel| cell.channels[channel].frames[t]);
        let difference = level(&own) - level(&first);
        let mut context = [(level(&second) - level(&first)) / DIFFERENCE_DB; 2 * BANDS - 1];
        for band in 1..BANDS {
            context[2 * band - 1] = first[band] / LEVEL_DB;
            context[2 * band] = (own[band] - first[band] - difference) / DIFFERENCE_DB;
        }
        let sample = cell.start + t * measured.frame + measured.frame / 2;
        context.iter().all(|value| value.is_finite()).then_some(Frame {
            sample,
            difference,
            level: level(&first),
            context,
        })
    };
    cells.flat_map(|cell| (0..FRAMES).map(move |t| (cell, t))).filter_map(frame).collect()
}

/// By how much a frame's difference exceeds those of the frames most like it, among `others` with the dB of their gains.
fn excesses<'a>(frame: &Frame, others: impl Iterator<Item = (&'a Frame, f32)>) -> Vec<f32> {
    let distance =
        |other: &Frame| frame.context.iter().zip(&other.context).map(|(a, b)| (a - b) * (a - b)).sum::<f32>();
    let mut all: Vec<(f32, f32)> =
        others.map(|(other, db)| (distance(other), frame.difference - other.difference + db)).collect();
    if all.len() > NEIGHBOURS {
        all.select_nth_unstable_by(NEIGHBOURS, |a, b| a.0.total_cmp(&b.0));
    }
    all.iter().take(NEIGHBOURS).map(|&(_, excess)| excess).collect()
}

/// The log-likelihood that a frame with these excesses has a gain of `db`.
fn likelihood(excesses: &[f32], db: f32) -> f32 {
    let kernel = |excess: &f32| (-0.5 * ((excess - db) / KERNEL_DB).powi(2)).max(-20.0).exp();
    (OUTLIER + excesses.iter().map(kernel).sum::<f32>() / NEIGHBOURS as f32).ln()
}

/// The change of about `db` near a `sample`, if the frames bear it out.
fn confirmed(frames: &[Frame], sample: usize, db: f32) -> Option<Change> {
    let step = Change { db, course: vec![(sample, 0.0), (sample + 1, 1.0)] };
    let (db, _) =
        size(frames, &step).filter(|(_, evidence)| evidence.iter().filter(|&&third| third > BORNE_OUT).count() > 1)?;
    let change = course(frames, &Change { db, ..step })?;
    let (db, _) = size(frames, &change)
        .filter(|(db, evidence)| evidence.iter().all(|&third| third > BORNE_OUT) && STEPS_DB.contains(&db.abs()))?;
    course(frames, &Change { db, ..change })
}

/// The likeliest dB near those of a change, and the evidence for them against no change, from the quiet, the
/// middle and the loud third of the frames.
fn size(frames: &[Frame], change: &Change) -> Option<(f32, Vec<f32>)> {
    let between = change.samples();
    let before = &frames[..frames.partition_point(|frame| frame.sample < between.start)];
    let after = &frames[frames.partition_point(|frame| frame.sample <= between.end)..];
    if before.len().min(after.len()) < FEWEST_CELLS * FRAMES {
        return None;
    }
    let mut tried: Vec<(f32, Vec<f32>)> = Vec::new();
    for (own, others, sign) in [(after, before, 1.0), (before, after, -1.0)] {
        tried.extend(own.iter().step_by(own.len().div_ceil(TRIED)).map(|frame| {
            (frame.level, excesses(frame, others.iter().map(|other| (other, 0.0))).iter().map(|db| sign * db).collect())
        }));
    }
    tried.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mean = |tried: &[(f32, Vec<f32>)], db: f32| {
        tried.iter().map(|(_, excesses)| likelihood(excesses, db)).sum::<f32>() / tried.len() as f32
    };
    let best = |centre: f32, step: f32| {
        let trials = (-4..=4).map(|index| centre + step * index as f32).map(|db| (mean(&tried, db), db));
        trials.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(centre, |(_, db)| db)
    };
    let db = best(best(change.db, 0.75), 0.1);
    // A short side may be one talker without a pause, so its evidence counts for less.
    let weight = (before.len().min(after.len()) as f32 / (FLOOR_CELLS * FRAMES) as f32).min(1.0);
    let evidence = tried.chunks(tried.len().div_ceil(3)).map(|part| weight * (mean(part, db) - mean(part, 0.0)));
    Some((db, evidence.collect()))
}

/// The likeliest way from one gain to the other near a first `guess`, by the Viterbi algorithm. It never turns back.
fn course(frames: &[Frame], guess: &Change) -> Option<Change> {
    let middle = frames.partition_point(|frame| guess.db_at(frame.sample) / guess.db < 0.5);
    let near = middle.saturating_sub(FLOOR_CELLS * FRAMES)..frames.len().min(middle + FLOOR_CELLS * FRAMES);
    let known: Vec<(&Frame, f32)> = frames.iter().map(|frame| (frame, guess.db_at(frame.sample))).collect();
    let mut scores = [f32::NEG_INFINITY; STAGES + 1];
    scores[0] = 0.0;
    let mut origins = Vec::new();
    for index in near.clone() {
        // The frames around it would only confirm the guess.
        let apart = known[..index.saturating_sub(3 * FRAMES)].iter().chain(known.iter().skip(index + 3 * FRAMES));
        let excesses = excesses(&frames[index], apart.copied());
        let mut best = (f32::NEG_INFINITY, 0);
        origins.push(std::array::from_fn::<usize, { STAGES + 1 }, _>(|stage| {
            best = if scores[stage] > best.0 { (scores[stage], stage) } else { best };
            let cost = if stage % STAGES == 0 { 0.0 } else { BETWEEN };
            scores[stage] = best.0 + likelihood(&excesses, guess.db * stage as f32 / STAGES as f32) - cost;
            best.1
        }));
    }
    let (mut stage, mut course) = (STAGES, Vec::new());
    for (index, origins) in near.clone().zip(origins).rev().filter(|(index, _)| *index > near.start) {
        if origins[stage] != stage {
            course.extend(
                [(index, stage), (index - 1, origins[stage])]
                    .map(|(index, stage)| (frames[index].sample, stage as f32 / STAGES as f32)),
            );
            stage = origins[stage];
        }
    }
    course.reverse();
    course.dedup_by_key(|(sample, _)| *sample);
    (stage == 0).then_some(Change { db: guess.db, course })
}
