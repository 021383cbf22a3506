//! Where the loudest talker is, ten times a second, by the generalised cross-correlation with the phase transform
//! (GCC-PHAT; Knapp and Carter, 1976).
//!
//! For microphones a and b, g(τ) = Re Σ w · z_b z_a* · e^(j 2π f τ), summed over the bins and a few frames, where
//! z = x / |x| and the weight w picks the onsets. The delays are those with the largest sum of g over all the pairs.

use std::f32::consts::{PI, TAU};
use std::ops::Range;

use num_complex::Complex32;
use rayon::prelude::*;
use rustfft::Fft;

use super::harmonicity;
use super::observation::{FRAMES, Observation, RIVALS, SIGNIFICANT, Steering};
use super::steering::Slot;
use super::voice::MelCepstrum;
use crate::lanes::prelude::*;
use crate::lanes::total_power;
use crate::separation::noise::{onset_shares, onset_weights};
use crate::stft::{Stft, inverse_fft};

/// The observations that are made side by side.
const BATCH: usize = 16;
/// The size of the transform to lags, which makes their step about 31 µs, and how many are searched to either side: 16 ms.
const SIZE: usize = 2048;
const REACH: usize = 512;
const LAGS: usize = 2 * REACH + 1;
/// A negative peak counts this much, so that it wins for an inverted microphone and not as a side lobe.
const INVERTED: f32 = 0.7;
/// The orders in which the microphones are tried.
const STARTS: usize = 3;
/// A microphone that is digitally silent, and not missing, counts as having this share of the power.
const SILENT: f32 = 1e-5;
/// One with this share has the sound to itself, as a line input does, and then a pitch is evidence in place of a delay.
const ISOLATED: f32 = 0.9;
/// The columns of [`Phases::sums`] before the channels'.
const MOMENTS: usize = 3;

/// Adds to `observations` those of x within the seconds `own`. x is in `stft`, and begins `start` seconds into the recording.
/// Each of its channels is missing in its `gaps`.
pub fn observe<S: Simd>(
    simd: S,
    stft: &Stft<S>,
    x: &[Tile<S>],
    slots: &[Slot],
    gaps: &[Vec<Range<f32>>],
    (start, own): (f32, Range<f32>),
    observations: &mut Vec<Observation>,
) {
    if slots.len() < 2 {
        return;
    }
    let search = Search {
        simd,
        stft,
        x,
        slots,
        gaps,
        tiles: x.par_iter().enumerate().map(|(tile, x)| weighted_phases(simd, stft, tile, x, slots)).collect(),
        mel: MelCepstrum::new(stft.bin_hertz()),
        fft: inverse_fft(SIZE),
        twiddles: (0..LAGS).map(|lag| Complex32::cis(PI * (lag as f32 - REACH as f32) / SIZE as f32) / 2.0).collect(),
    };
    let cells =
        (0..stft.uncut_frames() / FRAMES).map(|cell| (cell * FRAMES, start + stft.seconds(cell * FRAMES + FRAMES / 2)));
    let cells: Vec<_> = cells.filter(|(_, seconds)| own.contains(seconds)).collect();
    let mut scratches: Vec<_> = (0..BATCH).map(|_| Scratch::new(slots.len(), &*search.fft)).collect();
    for batch in cells.chunks(BATCH) {
        let found = (batch, &mut scratches)
            .into_par_iter()
            .map(|(&(first, seconds), scratch)| search.peak(first, seconds, scratch));
        for (found, scratch) in found.collect::<Vec<_>>().into_iter().zip(&scratches) {
            let Some(mut observation) = found else { continue };
            for (rival, earlier) in observation.rivals.iter_mut().zip(observations.iter().rev()) {
                *rival = search.significance(&earlier.steering, scratch);
            }
            observations.push(observation);
        }
    }
}

/// One tile, ready to be correlated.
struct Phases<S: Simd> {
    /// √w · z, as (frames, slots).
    z: Tile<S>,
    /// Σ |x|² over the channels.
    total: Vec<Real<S>>,
    /// For each frame, over the bins: Σ w², Σ w, Σ w f², and then Σ w |x|² / Σ |x|² for each channel.
    sums: Matrix<f32>,
}

#[simd]
fn weighted_phases<S: Simd>(simd: S, stft: &Stft<S>, tile: usize, x: &Tile<S>, slots: &[Slot]) -> Phases<S> {
    let (emphasis, squared_hertz) = (onset_weights(simd, stft, tile), stft.tile_hertz(tile).powi(2));
    let total = total_power(simd, &x.rows_within(0..stft.uncut_frames()), 1e-20);
    let mut z = Tile::zeros(simd, total.len(), slots.len());
    let mut sums = Matrix::filled(total.len(), MOMENTS + x.height(), 0.0);
    for (t, onset) in onset_shares(simd, &total).into_iter().enumerate() {
        let weight = onset * emphasis;
        let (share, sum) = (weight / total[t], weight.reduce_sum());
        sums[t][..MOMENTS].copy_from_slice(&[(weight * weight).reduce_sum(), sum, sum * squared_hertz]);
        for (sum, row) in sums[t][MOMENTS..].iter_mut().zip(x.iter()) {
            *sum = (share * row[t].power()).reduce_sum();
        }
        for (z, slot) in z[t].iter_mut().zip(slots) {
            *z = x[slot.row][t].scale((weight / (x[slot.row][t].power() + 1e-20)).sqrt());
        }
    }
    Phases { z, total, sums }
}

struct Search<'a, S: Simd> {
    simd: S,
    stft: &'a Stft<S>,
    x: &'a [Tile<S>],
    slots: &'a [Slot],
    gaps: &'a [Vec<Range<f32>>],
    tiles: Vec<Phases<S>>,
    mel: MelCepstrum,
    fft: std::sync::Arc<dyn Fft<f32>>,
    /// For each lag, the turn that the bins' shift by half a bin calls for.
    twiddles: Vec<Complex32>,
}

struct Scratch {
    channels: usize,
    spectrum: Vec<Complex32>,
    fft: Vec<Complex32>,
    /// g for each pair a < b, in the row b (b − 1) / 2 + a.
    correlations: Matrix<f32>,
    /// The standard deviation that g has by chance.
    chance: f32,
}

impl<S: Simd> Search<'_, S> {
    /// The peak in the frames from `first` on, if it stands out. It has no rivals yet.
    fn peak(&self, first: usize, seconds: f32, scratch: &mut Scratch) -> Option<Observation> {
        let channels = scratch.channels;
        let mut sums = vec![0.0; self.tiles[0].sums.columns()];
        for row in self.tiles.iter().flat_map(|tile| tile.sums.iter().skip(first).take(FRAMES)) {
            sums.iter_mut().zip(row).for_each(|(sum, part)| *sum += part);
        }
        // By chance g has a variance of Σ w² / 2. A few points prove nothing, however well they agree.
        scratch.chance = (sums[0] / 2.0 + 2.0).sqrt();
        if sums[0] < SIGNIFICANT.start {
            return None;
        }
        correlate(self.simd, self, first, scratch);
        let starts =
            (0..STARTS.min(channels - 1)).map(|start| climb(self.simd, scratch, start * (channels / STARTS).max(1)));
        let best = starts.max_by(|a, b| a.height.total_cmp(&b.height))?;
        let level = |(sum, gaps): (&f32, &Vec<Range<f32>>)| {
            if gaps.iter().any(|gap| gap.contains(&seconds)) { 0.0 } else { (sum / sums[1]).max(SILENT) }
        };
        let levels: Vec<f32> = sums[MOMENTS..].iter().zip(self.gaps).map(level).collect();
        let total = self.slots.iter().map(|slot| levels[slot.row]).sum::<f32>().max(SILENT);
        let mut steering = Steering::default();
        for (m, (slot, (lag, height))) in self.slots.iter().zip(best.between_lags(scratch)).enumerate() {
            let is_timed = height > SIGNIFICANT.start * scratch.chance * ((channels - 1) as f32).sqrt();
            steering.delays[slot.slot] = lag / self.lags_a_second();
            steering.timed[slot.slot] = f32::from(is_timed);
            steering.gains[slot.slot] = best.signs[m] * (levels[slot.row] / total).sqrt();
        }
        let mut significance = best.height / scratch.correlations.height() as f32 / scratch.chance;
        if let Some(row) = levels.iter().position(|&level| level > ISOLATED && significance < SIGNIFICANT.end) {
            let pitched = self.harmonicity(row, first + FRAMES / 2);
            if pitched > significance + 1.0 {
                (significance, steering.timed, steering.gains) =
                    (pitched, Default::default(), steering.gains.map(f32::abs));
            }
        }
        let powers = |t: usize| {
            let mut powers = Vec::with_capacity(self.tiles.len() * width::<S>());
            self.tiles.iter().for_each(|tile| powers.extend_from_slice(tile.total[t].as_slice()));
            powers
        };
        let cepstra = std::array::from_fn(|frame| self.mel.of(&powers(first + frame)));
        let width = (sums[1] / sums[2]).sqrt() / TAU;
        let observation =
            Observation { seconds, steering, significance, width, rivals: [0.0; RIVALS], levels, cepstra };
        (observation.weight() > 0.05).then_some(observation)
    }

    /// The significance of the correlations in `scratch` at another steering.
    fn significance(&self, steering: &Steering, scratch: &Scratch) -> f32 {
        let pair = |(a, b): (usize, usize)| {
            let [from, to] = [a, b].map(|m| self.slots[m].slot);
            let lag = (steering.delays[to] - steering.delays[from]) * self.lags_a_second();
            let [before, at, after] = [-1, 0, 1].map(|step| scratch.at(a, b, lag.round() as isize + step));
            let offset = lag - lag.round();
            let parabola = at + 0.5 * offset * (after - before + offset * (after + before - 2.0 * at));
            parabola * steering.timed[from] * steering.timed[to] * (steering.gains[from] * steering.gains[to]).signum()
        };
        let sum: f32 = (1..scratch.channels).flat_map(|b| (0..b).map(move |a| (a, b))).map(pair).sum();
        sum / scratch.correlations.height() as f32 / scratch.chance
    }

    /// Of one channel in one frame.
    fn harmonicity(&self, row: usize, frame: usize) -> f32 {
        let lanes = |powers: Real<S>| (0..width::<S>()).map(move |lane| powers[lane]);
        let slot = self.slots.iter().position(|slot| slot.row == row).unwrap_or(0);
        let powers: Vec<f32> = self.x.iter().flat_map(|x| lanes(x[row][frame].power())).collect();
        let weights: Vec<f32> = self.tiles.iter().flat_map(|tile| lanes(tile.z[frame][slot].power())).collect();
        harmonicity::significance(&powers, &weights, self.stft.bin_hertz(), &*self.fft)
    }

    fn lags_a_second(&self) -> f32 {
        SIZE as f32 * self.stft.bin_hertz()
    }
}

/// Fills in every pair's g. Since g is real, one complex transform gives two of them.
#[simd]
fn correlate<S: Simd>(simd: S, search: &Search<S>, first: usize, scratch: &mut Scratch) {
    let pairs: Vec<_> = (1..scratch.channels).flat_map(|b| (0..b).map(move |a| (a, b))).collect();
    for (index, two) in pairs.chunks(2).enumerate() {
        scratch.spectrum.fill(Complex32::ZERO);
        let (rising, falling) = scratch.spectrum.split_at_mut(SIZE / 2);
        let places = rising.chunks_exact_mut(width::<S>()).zip(falling.rchunks_exact_mut(width::<S>()));
        for (tile, (rising, falling)) in search.tiles.iter().zip(places) {
            let mut cross = [Complex::zero(simd); 2];
            for t in first..first + FRAMES {
                for (cross, &(a, b)) in cross.iter_mut().zip(two) {
                    *cross = cross.add_product_conj(tile.z[t][b], tile.z[t][a]);
                }
            }
            let [p, q] = cross;
            Complex::<S> { re: p.re - q.im, im: p.im + q.re }.store(rising);
            Complex::<S> { re: (p.re + q.im).reverse(), im: (q.re - p.im).reverse() }.store(falling);
        }
        search.fft.process_with_scratch(&mut scratch.spectrum, &mut scratch.fft);
        scratch.spectrum.rotate_right(REACH);
        for (out, (value, twiddle)) in
            scratch.correlations[2 * index].iter_mut().zip(scratch.spectrum.iter().zip(&search.twiddles))
        {
            *out = value.re * twiddle.re - value.im * twiddle.im;
        }
        if two.len() == 2 {
            for (out, (value, twiddle)) in
                scratch.correlations[2 * index + 1].iter_mut().zip(scratch.spectrum.iter().zip(&search.twiddles))
            {
                *out = value.re * twiddle.im + value.im * twiddle.re;
            }
        }
    }
}

/// Whole lags and signs for all the microphones, and the sum of g over the pairs.
struct Candidate {
    lags: Vec<isize>,
    signs: Vec<f32>,
    height: f32,
}

/// Adds the microphones one by one from `start` on, each at the lag that agrees best with those before it.
#[simd]
fn climb<S: Simd>(simd: S, scratch: &Scratch, start: usize) -> Candidate {
    let channels = scratch.channels;
    let mut found = Candidate { lags: vec![0; channels], signs: vec![1.0; channels], height: 0.0 };
    for added in 1..channels {
        let m = (start + added) % channels;
        let mut sums = [0.0; LAGS];
        for j in (0..added).map(|earlier| (start + earlier) % channels) {
            let (sign, shift) = (found.signs[j], found.lags[j]);
            let sums = &mut sums[shift.max(0) as usize..(LAGS as isize + shift.min(0)) as usize];
            let (g, skipped) = (scratch.pair(j, m), (-shift).max(0) as usize);
            if j < m {
                sums.iter_mut().zip(&g[skipped..]).for_each(|(sum, g)| *sum += sign * g);
            } else {
                sums.iter_mut().zip(g[..LAGS - skipped].iter().rev()).for_each(|(sum, g)| *sum += sign * g);
            }
        }
        let mut tops = splat(simd, 0.0);
        for sums in sums.chunks_exact(width::<S>()) {
            let sums = Real::<S>::from_slice(simd, sums);
            tops = tops.max(sums).max(sums * -INVERTED);
        }
        let top = tops.reduce_max();
        let lag =
            sums.iter().position(|&sum| sum == top || sum * -INVERTED == top).filter(|_| top > 0.0).unwrap_or(REACH);
        found.lags[m] = lag as isize - REACH as isize;
        found.signs[m] = sums[lag].signum();
        found.height += top;
    }
    found
}

impl Candidate {
    /// Each lag moved to the top of the parabola through its neighbours, with the sum of g over that microphone's pairs.
    fn between_lags(&self, scratch: &Scratch) -> Vec<(f32, f32)> {
        let channels = self.lags.len();
        let refined = |m: usize| {
            let others = || (0..channels).filter(move |&j| j != m);
            let [before, at, after] = [-1, 0, 1].map(|step| {
                others()
                    .map(|j| self.signs[j] * self.signs[m] * scratch.at(j, m, self.lags[m] + step - self.lags[j]))
                    .sum::<f32>()
            });
            let offset = (0.5 * (after - before) / (2.0 * at - before - after).max(1e-9)).clamp(-1.0, 1.0);
            // The others move too.
            (self.lags[m] as f32 + offset * (channels - 1) as f32 / channels as f32, at)
        };
        (0..channels).map(refined).collect()
    }
}

impl Scratch {
    fn new(channels: usize, fft: &dyn Fft<f32>) -> Self {
        Self {
            channels,
            spectrum: vec![Complex32::ZERO; SIZE],
            fft: vec![Complex32::ZERO; fft.get_inplace_scratch_len()],
            correlations: Matrix::filled(channels * (channels - 1) / 2, LAGS, 0.0),
            chance: 1.0,
        }
    }

    fn pair(&self, a: usize, b: usize) -> &[f32] {
        &self.correlations[a.max(b) * (a.max(b) - 1) / 2 + a.min(b)]
    }

    /// g where microphone b is `lag` later than a.
    fn at(&self, a: usize, b: usize, lag: isize) -> f32 {
        let index = REACH.checked_add_signed(if a < b { lag } else { -lag });
        index.and_then(|index| self.pair(a, b).get(index)).copied().unwrap_or(0.0)
    }
}
