//! Bursts of corrupt samples, as a bad cable or a lost packet leaves them on some channels.
//!
//! A burst is short, loud, as white as random numbers, and begins and ends at once. A real click rings on, and reaches
//! the other microphones too.

use std::ops::Range;

/// The samples that are judged together.
const CELL: usize = 16;
/// The mean squared step between a burst's samples is at least this, against full scale.
pub const LOUD: f32 = 0.04;
/// Against the burst's power it is 2 for random numbers.
const WHITE: Range<f32> = 1.4..2.6;
/// No cell within a burst has less than this share of its steps.
const EVEN: f32 = 0.2;
const LEAST_CELLS: usize = 3;
const LONGEST_SECONDS: f32 = 0.05;
/// Its steps have this many times the power of those in the cells around it, and of those in some other channel.
const STANDS_OUT: f32 = 50.0;
const AROUND: usize = 4;

/// The bursts in one of the rows.
pub fn find(rows: &[&[f32]], channel: usize, rate: u32) -> Vec<Range<usize>> {
    let row = rows[channel];
    let cells = row.len() / CELL;
    let samples = |cells: Range<usize>| cells.start * CELL..cells.end * CELL;
    let is_loud = |cell: usize| steps(&row[samples(cell..cell + 1)]) > LOUD;
    let mut bursts = Vec::new();
    let mut end = 0;
    while let Some(start) = (end..cells).find(|&cell| is_loud(cell)) {
        end = (start..cells).find(|&cell| !is_loud(cell)).unwrap_or(cells);
        if start <= AROUND
            || end + AROUND >= cells
            || !(LEAST_CELLS..=(LONGEST_SECONDS * rate as f32) as usize / CELL).contains(&(end - start))
        {
            continue;
        }
        let burst = &row[samples(start..end)];
        let is_under = |samples: &[f32]| steps(samples) > 0.0 && STANDS_OUT * steps(samples) < steps(burst);
        let is_white = WHITE
            .contains(&(steps(burst) * burst.len() as f32 / burst.iter().map(|sample| sample * sample).sum::<f32>()));
        let is_even = (start + 1..end - 1).all(|cell| steps(&row[samples(cell..cell + 1)]) > EVEN * steps(burst));
        let is_abrupt = [start - 1 - AROUND..start - 1, end + 1..end + 1 + AROUND]
            .into_iter()
            .all(|around| is_under(&row[samples(around)]));
        if is_white && is_even && is_abrupt && rows.iter().any(|other| is_under(&other[samples(start..end)])) {
            bursts.push(edges(row, samples(start - 1..end + 1), steps(burst)));
        }
    }
    bursts
}

/// The mean squared step from one sample to the next.
fn steps(samples: &[f32]) -> f32 {
    samples.iter().zip(&samples[1..]).map(|(a, b)| (b - a) * (b - a)).sum::<f32>() / (samples.len() - 1) as f32
}

/// From the first large step `within` to the last, with a sample to spare.
fn edges(row: &[f32], within: Range<usize>, usual: f32) -> Range<usize> {
    let mut large = within.clone().filter(|&n| STANDS_OUT * (row[n] - row[n - 1]).powi(2) > usual);
    large.next().unwrap_or(within.start) - 1..large.next_back().unwrap_or(within.end) + 1
}
