//! How good one separation is, against what was put into the scene.

use std::ops::Range;

use ndarray::{Array2, Array3, ArrayView1, s};
use unmix::{Turn, metrics};

use crate::interface::Outcome;
use crate::signal::high_passed;

/// Rumble under this frequency is not judged.
const LOWEST_HERTZ: f32 = 120.0;
/// A track that is this clean has nothing left to gain, and no SNR counts as more than the second figure.
const CLEAN_DB: f64 = 20.0;
const HIGHEST_DB: f64 = 60.0;
/// In a good result everyone gains this much, and the diarization error is at most this.
const GOOD_GAIN_DB: f64 = 3.0;
const GOOD_DER: f64 = 0.2;
const COLLAR_SECONDS: f64 = 0.25;

/// A recording, and the truth about it.
pub struct Scene {
    pub rate: u32,
    /// (microphones, samples)
    pub mix: Array2<f32>,
    /// (talkers, microphones, samples)
    pub images: Array3<f32>,
    pub turns: Vec<Turn>,
    /// The samples of a loud noise, which count for the turns alone.
    pub loud: Vec<Range<usize>>,
}

pub struct Score {
    pub good: bool,
    pub counted: bool,
    /// Whether someone's track is over 1 dB worse than its microphone, and not clean.
    pub harmed: bool,
    /// For each talker, the SNR of their track less that of their best microphone, in dB. A lone talker has none.
    pub gains: Vec<f64>,
    /// The share of the turns that are over 6 dB down in their talker's track.
    pub lost: f64,
    pub der: f64,
}

impl Score {
    /// Of a recording that has no talkers to separate.
    pub fn verdict(good: bool) -> Self {
        Self { good, counted: good, harmed: false, gains: Vec::new(), lost: 0.0, der: 0.0 }
    }
}

pub fn score(scene: &Scene, outcome: &Outcome) -> Score {
    let judged = |signal: ArrayView1<f32>| {
        let mut judged = high_passed(signal, LOWEST_HERTZ, scene.rate, 3);
        scene.loud.iter().for_each(|loud| judged.slice_mut(s![loud.clone()]).fill(0.0));
        judged
    };
    let mix: Vec<_> = scene.mix.outer_iter().map(judged).collect();
    let tracks: Vec<_> = outcome.tracks.outer_iter().map(judged).collect();
    let images: Vec<Vec<_>> = scene.images.outer_iter().map(|image| image.outer_iter().map(judged).collect()).collect();
    let microphones = &outcome.microphones;

    let before = Array2::from_shape_fn((images.len(), mix.len()), |(k, m)| snr(images[k][m].view(), mix[m].view()));
    let after = Array2::from_shape_fn((images.len(), tracks.len()), |(k, track)| {
        snr(images[k][microphones[track]].view(), tracks[track].view())
    });
    let own =
        metrics::best_matching(after.mapv(|db| metrics::Scores { sdr: db, sir: db, ..Default::default() }).view());
    let reached = |k: usize| own[k].map_or(0.0, |track| after[[k, track]]);
    let gain = |k: usize| {
        let gain = reached(k) - before.row(k).fold(f64::MIN, |best, &db| best.max(db));
        // A silent or a missing track has an SNR of 0 dB, which may be more than the microphones'.
        if reached(k) < 1.0 { gain.min(0.0) * f64::from(own[k].is_some()) } else { gain }
    };
    let is_harmed =
        |k: usize| own[k].is_some_and(|track| reached(k) < CLEAN_DB.min(before[[k, microphones[track]]] - 1.0));
    let is_lost = |turn: &&Turn| {
        let [start, end] = [turn.start, turn.end].map(|seconds| (seconds * f64::from(scene.rate)) as usize);
        let during = s![start..end.min(scene.mix.ncols())];
        own[turn.track].is_none_or(|track| {
            let wanted = images[turn.track][microphones[track]].slice(during);
            wanted.dot(&tracks[track].slice(during)) < 0.5 * wanted.dot(&wanted)
        })
    };

    let gains: Vec<f64> = (0..images.len()).filter(|_| images.len() > 1).map(gain).collect();
    let counted = tracks.len() == images.len();
    let der = metrics::diarization_error(&scene.turns, &outcome.turns, COLLAR_SECONDS).rate();
    let all_gain = gains.iter().enumerate().all(|(k, &gain)| gain >= GOOD_GAIN_DB || reached(k) >= CLEAN_DB);
    Score {
        good: counted && all_gain && der <= GOOD_DER,
        counted,
        harmed: (0..images.len()).any(is_harmed),
        gains,
        lost: scene.turns.iter().filter(is_lost).count() as f64 / scene.turns.len().max(1) as f64,
        der,
    }
}

/// The plain SNR, which forgives neither a filter nor a level.
fn snr(wanted: ArrayView1<f32>, got: ArrayView1<f32>) -> f64 {
    let error = &got - &wanted;
    (10.0 * f64::from((wanted.dot(&wanted) + 1e-30) / (error.dot(&error) + 1e-20)).log10()).min(HIGHEST_DB)
}

/// A line of the table: the means over some scenes.
pub fn row(name: &str, scores: &[&Score]) -> String {
    let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
    let percent = |value: fn(&Score) -> f64| 100.0 * mean(scores.iter().map(|score| value(score)).collect());
    let gains = scores.iter().filter(|score| !score.gains.is_empty()).map(|score| mean(score.gains.clone()));
    format!(
        "{name:28}{:7.0}%{:7.0}%{:7.0}%{:7.1}%{:7.1}%{:8.2}",
        percent(|score| f64::from(score.good)),
        percent(|score| f64::from(score.counted)),
        percent(|score| f64::from(score.harmed)),
        percent(|score| score.lost),
        percent(|score| score.der),
        mean(gains.collect()),
    )
}

pub const HEADING: &str = "                                good   count  harmed    lost     DER gain dB";
