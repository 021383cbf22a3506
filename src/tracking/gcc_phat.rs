//! Where the loudest talker is, ten times a second, by the generalised cross-correlation with the phase transform
//! (GCC-PHAT; Knapp and Carter, 1976).
//!
//! For microphones a and b, g(τ) = Re Σ w · z_b z_a* · e^(j 2π f τ), summed over the bins and a few frames, where
//! z = x / |x| and the weight w picks the onsets. The delays are those with the largest sum of g over all the pairs.

use std::f32::consts::PI;
use std::ops::Range;

use num_complex::Complex32;
use rayon::prelude::*;
use rustfft::Fft;

use crate::lanes::prelude::*;
use crate::lanes::total_power;
use crate::separation::noise::onset_shares;
use crate::separation::steering::{Place, Slot};
use crate::stft::{Stft, inverse_fft};

/// The frames that make one observation.
const FRAMES: usize = 3;
/// The band that is listened to, and the frequency above which bins count less: there are so many of them
/// that the talker with the brightest voice would always win.
pub const HERTZ: Range<f32> = 200.0..7000.0;
const KNEE_HERTZ: f32 = 3000.0;
/// The size of the transform to lags, which makes their step about 31 µs, and how many are searched to either side: 16 ms.
const SIZE: usize = 2048;
const REACH: usize = 512;
const LAGS: usize = 2 * REACH + 1;
/// A negative peak counts this much, so that it wins for an inverted microphone and not as a side lobe.
const INVERTED: f32 = 0.7;
/// The orders in which the microphones are tried.
const STARTS: usize = 3;
/// A peak this many standard deviations above chance starts to count, and at this many it counts fully.
const SIGNIFICANT: Range<f32> = 2.5..6.5;
const LEAST_WEIGHT: f32 = 0.05;
/// A microphone with less than this share of the power is missing.
const MISSING: f32 = 1e-7;

/// The place of the loudest talker at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Observation {
    pub seconds: f32,
    pub place: Place,
    /// How sure it is, from 0 to 1.
    pub weight: f32,
}

/// Of observations in order of time, those within a span of seconds.
pub fn during(observations: &[Observation], seconds: Range<f32>) -> &[Observation] {
    let index = |time: f32| observations.partition_point(|observation| observation.seconds < time);
    &observations[index(seconds.start)..index(seconds.end)]
}

/// The weight of those [`during`] a span of seconds.
pub fn weight_during(observations: &[Observation], seconds: Range<f32>) -> f32 {
    during(observations, seconds).iter().map(|observation| observation.weight).sum()
}

/// The observations in x, which is in `stft` and begins `start` seconds into the recording.
pub fn observe<S: Simd>(simd: S, stft: &Stft<S>, x: &[Tile<S>], slots: &[Slot], start: f32) -> Vec<Observation> {
    let cells = stft.uncut_frames() / FRAMES;
    if slots.len() < 2 || cells == 0 {
        return Vec::new();
    }
    let tiles = x.par_iter().enumerate().map(|(tile, x)| {
        let rows: Vec<_> = slots.iter().map(|slot| &x[slot.row][..stft.uncut_frames()]).collect();
        weighted_phases(simd, stft, tile, &rows)
    });
    let search = Search {
        simd,
        tiles: tiles.collect(),
        fft: inverse_fft(SIZE),
        twiddles: (0..LAGS).map(|lag| Complex32::cis(PI * (lag as f32 - REACH as f32) / SIZE as f32) / 2.0).collect(),
    };
    let lag_seconds = 1.0 / (SIZE as f32 * stft.bin_hertz());
    let observations = (0..cells).into_par_iter().map_init(
        || Scratch::new(slots.len(), &*search.fft),
        |scratch, cell| {
            let (peak, weight) = search.peak(cell * FRAMES, scratch)?;
            let mut place = Place::default();
            for (k, slot) in slots.iter().enumerate() {
                place.delays[slot.slot] = (peak.lags[k] - peak.lags[0]) * lag_seconds;
                place.gains[slot.slot] = peak.gains[k];
            }
            let seconds = start + stft.seconds(cell * FRAMES + FRAMES / 2);
            Some(Observation { seconds, place, weight })
        },
    );
    observations.flatten().collect()
}

/// One tile, ready to be correlated.
struct Phases<S: Simd> {
    /// √w · z, as (frames, channels).
    z: Tile<S>,
    /// For each frame: Σ w² over the bins, and then Σ w |x|² / Σ |x|² for each channel.
    sums: Matrix<f32>,
}

#[simd]
fn weighted_phases<S: Simd>(simd: S, stft: &Stft<S>, tile: usize, x: &[&[Complex<S>]]) -> Phases<S> {
    let emphasis = Real::<S>::from_fn(simd, |lane| {
        let hertz = ((tile * width::<S>() + lane) as f32 + 0.5) * stft.bin_hertz();
        f32::from(HERTZ.contains(&hertz)) / (hertz / KNEE_HERTZ).hypot(1.0)
    });
    let total = total_power(simd, x, 1e-20);
    let mut z = Tile::zeros(simd, total.len(), x.len());
    let mut sums = Matrix::filled(total.len(), x.len() + 1, 0.0);
    for (t, onset) in onset_shares(simd, &total).into_iter().enumerate() {
        let weight = onset * emphasis;
        let share = weight / total[t];
        sums[t][0] = (weight * weight).reduce_sum();
        for (channel, row) in x.iter().enumerate() {
            let power = row[t].power();
            z[t][channel] = row[t].scale((weight / (power + 1e-20)).sqrt());
            sums[t][channel + 1] = (share * power).reduce_sum();
        }
    }
    Phases { z, sums }
}

struct Search<S: Simd> {
    simd: S,
    tiles: Vec<Phases<S>>,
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
}

/// The best lag of each microphone, and its gain.
struct Peak {
    lags: Vec<f32>,
    gains: Vec<f32>,
}

impl<S: Simd> Search<S> {
    /// The peak in the frames from `first` on and its weight, if it stands out.
    fn peak(&self, first: usize, scratch: &mut Scratch) -> Option<(Peak, f32)> {
        let channels = scratch.channels;
        let mut sums = vec![0.0; channels + 1];
        for row in self.tiles.iter().flat_map(|tile| tile.sums.iter().skip(first).take(FRAMES)) {
            sums.iter_mut().zip(row).for_each(|(sum, part)| *sum += part);
        }
        // By chance g has a variance of Σ w² / 2. A few points prove nothing, however well they agree.
        let chance = (sums[0] / 2.0 + 2.0).sqrt();
        if sums[0] < SIGNIFICANT.start {
            return None;
        }
        correlate(self.simd, self, first, scratch);
        let starts =
            (0..STARTS.min(channels - 1)).map(|start| climb(self.simd, scratch, start * (channels / STARTS).max(1)));
        let best = starts.max_by(|a, b| a.height.total_cmp(&b.height))?;
        let height = best.height / scratch.correlations.height() as f32;
        let weight = ((height / chance - SIGNIFICANT.start) / (SIGNIFICANT.end - SIGNIFICANT.start)).min(1.0);
        let total: f32 = sums[1..].iter().sum();
        let gain = |share: f32| if share > MISSING { share.sqrt() } else { 0.0 };
        let gains = (0..channels).map(|m| best.signs[m] * best.signs[0] * gain(sums[m + 1] / total)).collect();
        (weight > LEAST_WEIGHT).then(|| (Peak { lags: best.between_lags(scratch), gains }, weight))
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
    /// Each lag moved to the top of the parabola through its neighbours.
    fn between_lags(&self, scratch: &Scratch) -> Vec<f32> {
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
            self.lags[m] as f32 + offset * (channels - 1) as f32 / channels as f32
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
