//! A Wiener gain against the bleed that cancelling leaves, which keeps the microphone's own quiet.
//!
//! The power of what is left is modelled as Σⱼ (αⱼ pⱼ + βⱼ lingering pⱼ) + noise, with pⱼ the foreign power in microphone j.
//! It is fitted only where cancelling took out most of the frame, which shows that the own source is silent. A player who
//! never stops gives no such frames, and gets no gain.

use rayon::prelude::*;

use super::ownership::{Ownership, foreign, smoothed_power};
use crate::lanes::prelude::*;
use crate::lanes::{matmul_real, mean};
use crate::separation::itakura_saito;
use crate::separation::power::{lingering, quiet_level};
use crate::stft::Stft;

/// Whether a source sounds is judged below this frequency.
const JUDGED_HERTZ: f32 = 2500.0;
/// The noise's power against the quiet level of the smoothed power, and the multiple of it at which a point half counts.
const NOISE: f32 = 1.5;
const ABOVE_NOISE: f32 = 10.0;
/// A frame is half silent when the cancelled power is this many times what is left.
const SILENT_RATIO: f32 = 1.1;
/// With this many silent frames the model is half believed.
const HALF_LEARNT_FRAMES: f32 = 30.0;
/// The model's mean is at most this share of the cancelled power's, which doubles at a frequency: a head's movement
/// spoils the prediction in proportion to the frequency.
const MOST_LEFT: f32 = 1.0;
const MOVING_HERTZ: f32 = 1500.0;
/// The time constant of the reverberation that the filters miss.
const LINGER_SECONDS: f32 = 0.125;
const FITTING_STEPS: usize = 5;
const OUTLIER: f32 = 8.0;
/// A point this many times its model is half the own source's, and a frame with this share of such points is half so.
const EXCESS: f32 = 15.0;
const HALF_PRESENT: f32 = 0.11;
/// A frame that is this many times what was cancelled in it is a sign of the own source too.
const CANCELLED: f32 = 30.0;
/// The points in every frame that speak against the own source: a few prove little.
const DOUBT: f32 = 15.0;
/// How many times more firmly bleed is lowered while the own source is absent.
const FIRMER: f32 = 20.0;
/// The share of a point's own power, against the smoothed one, in the gain.
const SHARPNESS: f32 = 0.3;
/// No point is lowered under this share of the noise's amplitude.
const ROOM_TONE: f32 = 0.8;

/// One tile's powers, each (channels, frames) but for the noise.
struct Model<S: Simd> {
    smoothed: Vec<Vec<Real<S>>>,
    noise: Vec<Real<S>>,
    bleed: Matrix<Real<S>>,
}

/// Lowers the bleed in y, which is x after cancelling.
pub fn suppress<S: Simd>(
    simd: S,
    stft: &Stft<S>,
    x: &[Tile<S>],
    y: &mut [Tile<S>],
    open: &Matrix<f32>,
    ownership: &Ownership,
) {
    let judged = stft.tiles_below(JUDGED_HERTZ);
    let sum = |tiles: Vec<Matrix<f32>>| Matrix::sum(&tiles);
    let mut models: Vec<_> = y.par_iter().map(|y| Model::new(simd, y, open)).collect();
    let levels =
        sum((&models[..judged], x, &*y).into_par_iter().map(|(model, x, y)| levels(simd, model, x, y)).collect());
    let ratios = ratios(&levels);
    let silent = Matrix::from_fn(open.height(), open.columns(), |k, t| {
        open[k][t] / (1.0 + (SILENT_RATIO / ratios[k][t]).powi(4))
    });

    let decay = (-stft.hop_seconds() / LINGER_SECONDS).exp();
    (&mut models, x, &*y).into_par_iter().enumerate().for_each(|(tile, (model, x, y))| {
        let most_left = MOST_LEFT * (1.0 + (stft.tile_hertz(tile) / MOVING_HERTZ).powi(2));
        (0..y.height()).for_each(|k| fit(simd, model, k, [x, y], &silent[k], ownership, [decay, most_left]));
    });
    let presence = presence(&sum(models[..judged].par_iter().map(|model| excess(simd, model)).collect()), &ratios);
    y.par_iter_mut().zip(models).for_each(|(y, model)| apply(simd, &model, &presence, y));
}

impl<S: Simd> Model<S> {
    fn new(simd: S, y: &Tile<S>, open: &Matrix<f32>) -> Self {
        let smoothed: Vec<_> = y.iter().map(|row| smoothed_power(simd, row)).collect();
        let noise = |(powers, open): (&Vec<Real<S>>, &[f32])| {
            let heard: Vec<_> =
                powers.iter().zip(open).filter(|(_, open)| **open > 0.0).map(|(&power, _)| power).collect();
            quiet_level(simd, if heard.is_empty() { powers } else { &heard }) * NOISE
        };
        let bleed = Matrix::filled(y.height(), y.columns(), splat(simd, 0.0));
        Self { noise: smoothed.iter().zip(open.iter()).map(noise).collect(), smoothed, bleed }
    }
}

/// Over a tile's bins, in rows 2k and 2k + 1: the power that was cancelled, and what is left above the noise.
#[simd]
fn levels<S: Simd>(_: S, model: &Model<S>, x: &Tile<S>, y: &Tile<S>) -> Matrix<f32> {
    let mut sums = Matrix::filled(2 * y.height(), y.columns(), 0.0);
    for (k, (smoothed, &noise)) in model.smoothed.iter().zip(&model.noise).enumerate() {
        for (t, &left) in smoothed.iter().enumerate() {
            sums[2 * k][t] = (x[k][t] - y[k][t]).power().reduce_sum();
            sums[2 * k + 1][t] = (left * (left / noise.mul_add(ABOVE_NOISE, left))).reduce_sum();
        }
    }
    sums
}

/// (channels, frames): the cancelled power against what is left.
fn ratios(levels: &Matrix<f32>) -> Matrix<f32> {
    let last = levels.columns() - 1;
    Matrix::from_fn(levels.height() / 2, levels.columns(), |k, t| {
        let cancelled = &levels[2 * k];
        (cancelled[t.saturating_sub(1)] + 2.0 * cancelled[t] + cancelled[(t + 1).min(last)] + 1e-20)
            / 4.0
            / (levels[2 * k + 1][t] + 1e-20)
    })
}

/// Fits channel k's bleed to its `silent` frames.
#[simd]
fn fit<S: Simd>(
    simd: S,
    model: &mut Model<S>,
    k: usize,
    [x, y]: [&Tile<S>; 2],
    silent: &[f32],
    ownership: &Ownership,
    [decay, most_left]: [f32; 2],
) {
    let others = ownership.others(k);
    let learnt: Vec<usize> = (0..silent.len()).filter(|&t| silent[t] > 0.5).collect();
    if others.is_empty() || learnt.is_empty() {
        return;
    }
    let mut now = Matrix::filled(others.len(), y.columns(), splat(simd, 0.0));
    for (row, &j) in now.iter_mut().zip(&others) {
        let threshold = ownership.threshold(k, j, 1);
        for ((power, &own), &other) in row.iter_mut().zip(&model.smoothed[k]).zip(&model.smoothed[j]) {
            let share = foreign::<S>(own, other, threshold);
            *power = other * share * share;
        }
    }
    let late = lingering(simd, &now, decay);
    let steady = vec![splat(simd, 1.0); y.columns()];
    let rows = [now.rows(), late.rows(), vec![&steady]].concat();
    let picked = Matrix::from_fn(rows.len(), learnt.len(), |row, at| rows[row][learnt[at]]);
    let mut observed = vec![splat(simd, 0.0); learnt.len()];
    for (observed, &t) in observed.iter_mut().zip(&learnt) {
        *observed = y[k][t].power();
    }
    let factors = itakura_saito::fit(simd, &observed, &picked.rows(), FITTING_STEPS, OUTLIER).factors;
    matmul_real(simd, &factors[..rows.len() - 1], &rows[..rows.len() - 1], 0.0, &mut model.bleed[k]);

    let mut cancelled = splat(simd, 0.0);
    for (&x, &y) in x[k].iter().zip(&y[k]) {
        cancelled += (x - y).power();
    }
    let most = cancelled * (most_left / y.columns() as f32) / (mean(simd, &model.bleed[k]) + 1e-20);
    let belief = most.min(1.0) * (learnt.len() as f32 / (learnt.len() as f32 + HALF_LEARNT_FRAMES));
    for power in &mut model.bleed[k] {
        *power *= belief;
    }
}

/// Over a tile's bins, in rows 2k and 2k + 1: the points that far exceed their model, and those that could show it.
#[simd]
fn excess<S: Simd>(_: S, model: &Model<S>) -> Matrix<f32> {
    let mut sums = Matrix::filled(2 * model.bleed.height(), model.bleed.columns(), 0.0);
    for (k, (smoothed, &noise)) in model.smoothed.iter().zip(&model.noise).enumerate() {
        for (t, (&power, &bleed)) in smoothed.iter().zip(&model.bleed[k]).enumerate() {
            let own = power / (bleed + noise).mul_add(EXCESS, power);
            let telling = (power + bleed) / noise.mul_add(ABOVE_NOISE, power + bleed);
            sums[2 * k][t] = (own * own * telling).reduce_sum();
            sums[2 * k + 1][t] = telling.reduce_sum();
        }
    }
    sums
}

/// (channels, frames): how likely the own source sounds, by the points in excess or by how little was cancelled.
fn presence(excess: &Matrix<f32>, ratios: &Matrix<f32>) -> Matrix<f32> {
    let signs = Matrix::from_fn(ratios.height(), ratios.columns(), |k, t| {
        let uncancelled = f32::from(excess[2 * k + 1][t] > DOUBT) / (1.0 + CANCELLED * ratios[k][t]).powi(2);
        (excess[2 * k][t] / (excess[2 * k + 1][t] + DOUBT)).max(uncancelled)
    });
    Matrix::from_fn(signs.height(), signs.columns(), |k, t| {
        let beside = signs[k][t.saturating_sub(1)].max(signs[k][(t + 1).min(signs.columns() - 1)]);
        1.0 - 1.0 / (1.0 + (signs[k][t].max(beside / 2.0) / HALF_PRESENT).powi(4))
    })
}

#[simd]
fn apply<S: Simd>(_: S, model: &Model<S>, presence: &Matrix<f32>, y: &mut Tile<S>) {
    for (k, (y, &noise)) in y.iter_mut().zip(&model.noise).enumerate() {
        for (t, y) in y.iter_mut().enumerate() {
            let power = model.smoothed[k][t];
            let bleed = model.bleed[k][t] * (1.0 + FIRMER * (1.0 - presence[k][t]));
            let above = ((y.power() - power).mul_add(SHARPNESS, power) - noise).max(0.0);
            let kept = above * (above / (above + bleed + 1e-20)) + noise;
            *y = y.scale((kept / (kept + bleed)).max((noise / power).sqrt() * ROOM_TONE).min(1.0));
        }
    }
}
