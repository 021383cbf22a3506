//! Wind, handling and rustling: sound in one microphone that the others hear far less than they hear any talker.
//!
//! A band's level is the mean of its bins' in dB. That follows a noise, which fills all the bins, and not the few harmonics
//! of someone who speaks over it.

use std::ops::Range;

use ndarray::{Array2, ArrayView1};
use rayon::prelude::*;

use crate::lanes::prelude::*;
use crate::statistics::quantile;
use crate::stft::Stft;

const EDGES_HERTZ: [f32; 3] = [250.0, 1000.0, 4000.0];
const BANDS: usize = EDGES_HERTZ.len();
/// The frames in one cell.
const FRAMES: usize = 3;
/// A talker's lead in a band is what this share of their cells stays under, and a disturbance exceeds every talker's by so much.
const USUAL_SHARE: f32 = 0.75;
const BEYOND_DB: f32 = 9.0;
/// The same share in a first look for what is suspect.
const SUSPECT_SHARE: f32 = 0.4;
/// A disturbance is at most this far under the channel's usual level in that band while anyone speaks.
const FAINT_DB: f32 = 5.0;
/// Under this level the other microphones are muted or missing, and prove nothing.
const SILENT_DB: f32 = -100.0;
/// Disturbed cells belong together across a pause this long, and have to last so long in all: a plosive's pop is speech.
const PAUSE_SECONDS: f32 = 1.0;
const LEAST_SECONDS: f32 = 0.5;
/// What is added at both ends, where it is too faint to be told.
const MARGIN_SECONDS: f32 = 0.25;
/// What fills more than this share of a recording is a source.
const MOST_SHARE: f32 = 0.4;

/// The levels of a whole recording.
#[derive(Default)]
pub struct Levels {
    /// The middle of each cell, rising.
    seconds: Vec<f32>,
    cell_seconds: f32,
    /// For each band, (cells, channels) in dB.
    bands: [Array2<f32>; BANDS],
}

impl Levels {
    /// Takes in the channels x, which begin at `start` seconds, within the seconds `own`.
    pub fn add<S: Simd>(&mut self, simd: S, stft: &Stft<S>, x: &[Tile<S>], start: f32, own: Range<f32>) {
        let middle = |first: usize| start + stft.seconds(first + FRAMES / 2);
        let firsts = (0..stft.uncut_frames() / FRAMES).map(|cell| cell * FRAMES);
        let firsts: Vec<usize> = firsts.filter(|&first| own.contains(&middle(first))).collect();
        self.seconds.extend(firsts.iter().map(|&first| middle(first)));
        self.cell_seconds = FRAMES as f32 * stft.hop_seconds();
        let edge = |band: usize| band.checked_sub(1).map_or(0, |below| stft.tiles_below(EDGES_HERTZ[below]));
        self.bands.par_iter_mut().enumerate().for_each(|(band, levels)| {
            let tiles = &x[edge(band)..edge(band + 1)];
            let mut all = std::mem::take(levels).into_raw_vec_and_offset().0;
            all.extend(decibels(simd, tiles, &firsts, x[0].height()));
            *levels = Array2::from_shape_vec((self.seconds.len(), x[0].height()), all).unwrap_or_default();
        });
    }

    /// When each channel that `is_judged` is disturbed, by the times at which each of the `talkers` was observed.
    pub fn disturbances(&self, is_judged: &[bool], talkers: &[Vec<f32>]) -> Vec<Vec<Range<f32>>> {
        let all = |talkers: &[Vec<f32>], share: f32| -> Vec<_> {
            let talkers: Vec<_> = talkers.iter().map(|times| self.cells(times)).collect();
            let of =
                |(channel, &is_judged)| if is_judged { self.of_channel(channel, &talkers, share) } else { Vec::new() };
            is_judged.par_iter().enumerate().map(of).collect()
        };
        // What is usual for a talker is learnt away from anything suspect, which may fill half of their turns.
        let suspect = all(talkers, SUSPECT_SHARE).concat();
        let clear = |times: &Vec<f32>| {
            let clear = times.iter().copied().filter(|time| !suspect.iter().any(|run| run.contains(time)));
            Some(clear.collect::<Vec<_>>()).filter(|clear| !clear.is_empty()).unwrap_or_else(|| times.clone())
        };
        all(&talkers.iter().map(clear).collect::<Vec<_>>(), USUAL_SHARE)
    }

    /// The cells that hold some times.
    fn cells(&self, times: &[f32]) -> Vec<usize> {
        let cell = |&time: &f32| self.seconds.partition_point(|&middle| middle < time - self.cell_seconds / 2.0);
        times.iter().map(cell).filter(|&cell| cell < self.seconds.len()).collect()
    }

    /// Each of the `talkers` is given as their cells. Their usual lead is the one that a `share` of those stays under.
    fn of_channel(&self, channel: usize, talkers: &[Vec<usize>], share: f32) -> Vec<Range<f32>> {
        let Some(&last) = self.seconds.last() else { return Vec::new() };
        let lead = |levels: ArrayView1<f32>| {
            let others = levels.iter().enumerate().filter(|&(other, _)| other != channel);
            let loudest = others.fold(f32::MIN, |most, (_, &level)| most.max(level));
            if loudest > SILENT_DB { levels[channel] - loudest } else { f32::MIN }
        };
        let limits = self.bands.each_ref().map(|band| {
            let leads = talkers.iter().map(|cells| quantile(cells.iter().map(|&cell| lead(band.row(cell))), share));
            let level = quantile(talkers.iter().flatten().map(|&cell| band[[cell, channel]]), share);
            (leads.fold(f32::MIN, f32::max) + BEYOND_DB, level - FAINT_DB)
        });
        let is_disturbed = |&cell: &usize| {
            let mut bands = self.bands.iter().zip(limits);
            bands.any(|(band, (most, faint))| band[[cell, channel]] > faint && lead(band.row(cell)) > most)
        };
        let times: Vec<f32> = (0..self.seconds.len()).filter(is_disturbed).map(|cell| self.seconds[cell]).collect();
        let runs = times.chunk_by(|a, b| b - a < PAUSE_SECONDS);
        let runs = runs.filter(|run| run.len() as f32 * self.cell_seconds > LEAST_SECONDS);
        let runs: Vec<_> =
            runs.map(|run| (run[0] - MARGIN_SECONDS).max(0.0)..last.min(run[run.len() - 1] + MARGIN_SECONDS)).collect();
        if runs.iter().map(|run| run.end - run.start).sum::<f32>() < MOST_SHARE * last { runs } else { Vec::new() }
    }
}

/// (cells, channels): the mean over some tiles' bins of the level of the cells that begin at the frames `firsts`.
#[simd]
fn decibels<S: Simd>(simd: S, tiles: &[Tile<S>], firsts: &[usize], channels: usize) -> Vec<f32> {
    // A float's bits are its logarithm to within a quarter of a dB, but for those of 1.
    let unit = 10.0 * 2f32.log10() / (1 << 23) as f32 / (tiles.len() * width::<S>()).max(1) as f32;
    let mut levels = vec![-127.0 * 10.0 * 2f32.log10(); firsts.len() * channels];
    for x in tiles {
        for (channel, row) in x.iter().enumerate() {
            for (cell, &first) in firsts.iter().enumerate() {
                let mut power = splat(simd, 1e-12);
                for value in &row[first..first + FRAMES] {
                    power += value.power();
                }
                let bits: u64 = power.as_slice().iter().map(|power| u64::from(power.to_bits())).sum();
                levels[cell * channels + channel] += unit * bits as f32;
            }
        }
    }
    levels
}
