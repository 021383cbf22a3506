//! Inter-channel level differences (ILDs): how much louder each microphone is than each other one while its own source sounds.
//!
//! The lead of j over k is a high quantile of their ratio over short stretches of narrow bands. The mean of the two leads
//! of a pair is its contrast, from which their gains cancel: 10 to 25 dB for close microphones, and a few on an array.
//! A microphone that never leads all the others at once has no source of its own, as one that is there for the room.

use std::ops::Range;

use ndarray::Array2;
use rayon::prelude::*;

use super::noise::low_quantile;
use super::power::band_powers;
use crate::lanes::prelude::*;
use crate::stft::Stft;

/// The cells in which powers are compared.
pub const TOP_HERTZ: f32 = 4000.0;
const BAND_HERTZ: f32 = 250.0;
const FRAMES: usize = 3;
/// A cell is loud at this many times its band's noise, or at its band's mean.
const ABOVE_NOISE: f32 = 10.0;
/// A frame of less power is digital silence, and so many to either side of it are not compared.
const SILENT: f32 = 1e-9;
const FADING_FRAMES: usize = 3;
/// The lead is exceeded by this share of a microphone's loud cells, and by this many at least.
const EXCEEDED: f32 = 0.02;
const LEAST_CELLS: u32 = 20;
/// The same share for the lead over all, which a guest of few words has to show too.
const EXCEEDED_OVERALL: f32 = 0.002;
/// The same share for the usual ratio.
const USUALLY_EXCEEDED: f32 = 0.7;
/// A feed is silent in this share of another channel's loud cells.
const SILENT_SHARE: f32 = 0.3;
/// Ratios are counted in steps of 1 dB, this far to either side.
const REACH_DB: usize = 80;
const SILENCE: usize = 2 * REACH_DB + 1;
const MISSING: usize = SILENCE + 1;
/// The lead over a microphone that is silent whenever the other sounds.
const OVER_SILENCE_DB: f32 = 40.0;
/// A talker's extreme lead exceeds their mean one by at most this much.
const BEYOND_MEAN_DB: f32 = 5.0;

/// The ratios so far.
pub struct Ratios {
    channels: usize,
    /// In row j · channels + k: how often a loud cell of j had each ratio to k, and then how often k was silent, and missing.
    counts: Matrix<u32>,
    /// In row j: the same for the least of j's ratios to all the others, with the gains taken out.
    least: Matrix<u32>,
}

/// In dB.
#[derive(Clone, Debug)]
pub struct LevelDifferences {
    /// For channels j and k, the lead of j over k.
    pub pairs: Array2<f32>,
    /// The same in most of j's loud cells, whoever's they are.
    pub usual: Array2<f32>,
    /// Each channel's lead over all the others at once, with the gains taken out.
    pub overall: Vec<f32>,
    /// Whether each channel is a feed, such as a caller's line or a click: digitally silent while only the others' sources
    /// sound. All that it holds is its own.
    pub feeds: Vec<bool>,
}

impl Ratios {
    pub fn new(channels: usize) -> Self {
        let counts = |rows| Matrix::filled(rows, MISSING + 1, 0);
        Self { channels, counts: counts(channels * channels), least: counts(channels) }
    }

    /// Takes in a block's levelled channels, in `stft` and from `start` seconds on. Each is missing in its `gaps`.
    pub fn add<S: Simd>(&mut self, simd: S, stft: &Stft<S>, x: &[Tile<S>], start: f32, gaps: &[Vec<Range<f32>>]) {
        let bands = x[..stft.tiles_below(TOP_HERTZ)].par_chunks(stft.tiles_below(BAND_HERTZ));
        let bands: Vec<_> = bands.map(|band| cells(simd, band, stft.uncut_frames() / FRAMES)).collect();
        let columns = self.counts.columns();
        self.counts.values_mut().par_chunks_mut((self.channels * columns).max(1)).enumerate().for_each(
            |(j, counts)| {
                for Cells { levels, open, loud, .. } in &bands {
                    for ((counts, others), gaps) in counts.chunks_mut(columns).zip(open).zip(gaps) {
                        for (cell, own) in levels[j].iter().enumerate().filter(|(_, own)| **own > loud[j]) {
                            let is_missing =
                                gaps.iter().any(|gap| gap.contains(&(start + stft.seconds(cell * FRAMES))));
                            counts[if is_missing { MISSING } else { column(own - others[cell]) }] += 1;
                        }
                    }
                }
            },
        );
        let so_far = self.leads();
        self.least.values_mut().par_chunks_mut(columns).enumerate().for_each(|(j, counts)| {
            let gains: Vec<f32> = (0..self.channels).map(|k| so_far.gain(j, k)).collect();
            for Cells { levels, open, mean, .. } in &bands {
                for (cell, own) in levels[j].iter().enumerate().filter(|(_, own)| **own > mean[j]) {
                    let ratios = (0..self.channels).filter(|&k| k != j).map(|k| own - open[k][cell] - gains[k]);
                    counts[column(ratios.fold(REACH_DB as f32, f32::min))] += 1;
                }
            }
        });
    }

    pub fn leads(&self) -> LevelDifferences {
        let is_silent = |j: usize, k: usize| {
            let counts = &self.counts[j * self.channels + k];
            counts[SILENCE] as f32 > SILENT_SHARE * (counts[..MISSING].iter().sum::<u32>() + LEAST_CELLS) as f32
        };
        let is_feed = |k: usize| (0..self.channels).any(|j| j != k && is_silent(j, k));
        let feeds: Vec<bool> = (0..self.channels).map(is_feed).collect();
        let at = |share: f32| {
            let shape = (self.channels, self.channels);
            Array2::from_shape_fn(shape, |(j, k)| lead(&self.counts[j * self.channels + k], share))
        };
        let overall = self.least.iter().map(|counts| lead(counts, EXCEEDED_OVERALL)).collect();
        LevelDifferences { pairs: at(EXCEEDED), usual: at(USUALLY_EXCEEDED), overall, feeds }
    }
}

/// Where a ratio in dB is counted.
fn column(db: f32) -> usize {
    if db.is_finite() { (db + REACH_DB as f32 + 0.5).clamp(0.0, 2.0 * REACH_DB as f32) as usize } else { SILENCE }
}

/// The ratio that this `share` of the counts exceeds.
fn lead(counts: &[u32], share: f32) -> f32 {
    let (ratios, silent) = counts.split_at(SILENCE);
    let total: u32 = ratios.iter().sum();
    if total < 2 * LEAST_CELLS {
        return if silent.iter().sum::<u32>() > LEAST_CELLS { OVER_SILENCE_DB } else { 0.0 };
    }
    let mut above = LEAST_CELLS.max((share * total as f32) as u32);
    let is_reached = |&count: &u32| {
        above = above.saturating_sub(count);
        above == 0
    };
    ratios.iter().rposition(is_reached).unwrap_or(0) as f32 - REACH_DB as f32
}

/// One band, in dB.
struct Cells {
    /// (channels, cells)
    levels: Vec<Vec<f32>>,
    /// The same, but silent near digital silence: a gate that is opening or closing would pass for a great distance.
    open: Vec<Vec<f32>>,
    /// For each channel, the level from which a cell is loud, and the mean. Under the mean lies the room's echo, in which
    /// no source leads.
    loud: Vec<f32>,
    mean: Vec<f32>,
}

fn cells<S: Simd>(simd: S, band: &[Tile<S>], count: usize) -> Cells {
    let decibels = |power: f32| if power > SILENT { 10.0 * power.log10() } else { f32::NEG_INFINITY };
    let channel = |row: &[f32]| {
        let is_open = |cell: usize| {
            let around =
                (cell * FRAMES).saturating_sub(FADING_FRAMES)..row.len().min((cell + 1) * FRAMES + FADING_FRAMES);
            row[around].iter().all(|&power| power > SILENT)
        };
        let cells: Vec<f32> = row.chunks(FRAMES).take(count).map(|frames| frames.iter().sum()).collect();
        let noise = low_quantile((0..count).filter(|&cell| is_open(cell)).map(|cell| cells[cell]));
        let mean = cells.iter().sum::<f32>() / count.max(1) as f32;
        let levels: Vec<f32> = cells.into_iter().map(decibels).collect();
        let open = (0..count).map(|cell| if is_open(cell) { levels[cell] } else { f32::NEG_INFINITY }).collect();
        let loud = if noise > 0.0 { mean.min(ABOVE_NOISE * noise) } else { mean };
        ((levels, open), (decibels(loud), decibels(mean)))
    };
    let ((levels, open), (loud, mean)) = band_powers(simd, band).iter().map(channel).unzip();
    Cells { levels, open, loud, mean }
}

impl LevelDifferences {
    /// The extremes are whatever is oddest, such as a bump or a gust. So a channel that is a talker's `own` leads by little more
    /// than it does while they speak. `powers` are (talkers, channels).
    pub fn bounded(mut self, powers: &Array2<f64>, own: &[Option<usize>]) -> Self {
        for (powers, j) in powers.outer_iter().zip(own).filter_map(|(powers, &own)| Some((powers, own?))) {
            for (lead, other) in self.pairs.row_mut(j).iter_mut().zip(powers) {
                *lead = lead.min(10.0 * (powers[j] / other).log10() as f32 + BEYOND_MEAN_DB);
            }
        }
        self
    }

    pub fn contrast(&self, j: usize, k: usize) -> f32 {
        (self.pairs[[j, k]] + self.pairs[[k, j]]) / 2.0
    }

    /// How much more gain j has than k.
    pub fn gain(&self, j: usize, k: usize) -> f32 {
        (self.pairs[[j, k]] - self.pairs[[k, j]]) / 2.0
    }

    /// The lower median of all the pairs' contrasts, which one broken channel of four does not move.
    pub fn usual_contrast(&self) -> f32 {
        let mut contrasts: Vec<f32> =
            (0..self.pairs.nrows()).flat_map(|j| (0..j).map(move |k| self.contrast(j, k))).collect();
        contrasts.sort_by(f32::total_cmp);
        contrasts.get(contrasts.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
    }
}
