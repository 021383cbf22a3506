//! Signs of two clocks in one file, as when a computer records two USB microphones.
//!
//! Between two clocks the delay grows at one rate from start to end, whoever speaks. A talker who moves changes it too, but
//! to and fro, and only while they speak. What is suspected here is measured by [`crate::sync`].

use std::{cmp::Reverse, collections::BTreeMap};

use super::coherence::Coherence;
use crate::statistics::quantile;

/// Two cells hold the same talker from this likeness on, and it takes this many such cells.
const ALIKE: f32 = 0.4;
const FEWEST: usize = 9;
/// A drift is this many standard errors from none, and adds up to this many seconds.
const STANDARD_ERRORS: f32 = 4.0;
const LEAST_SECONDS: f32 = 1e-4;
/// Each third of the cells shows it to within this share.
const AGREEING: f32 = 0.4;
/// Crystals that differ by less do no harm within a block.
const LEAST: f32 = 2e-6;
/// Enough for the rates to settle along a ring of microphones.
const SWEEPS: usize = 200;

/// Channels that seem to share a clock which is not the main one.
#[derive(Clone, Debug)]
pub struct Suspect {
    pub channels: Vec<usize>,
    /// The first of them is coherent with this channel, which is on the main clock or an earlier suspect's.
    pub reference: usize,
    /// How much faster than that one's it runs.
    pub drift: f64,
}

/// How the delay within a pair of channels grows.
#[derive(Clone, Copy)]
struct Link {
    pair: [usize; 2],
    drift: f32,
    standard_error: f32,
    /// Whether it is too large and too steady for talkers to cause.
    is_plain: bool,
}

/// The clocks among some `channels`, other than the one that most of them are on.
pub fn suspects(measured: &Coherence, channels: &[usize]) -> Vec<Suspect> {
    let among = |pair: &usize| measured.pairs[*pair].iter().all(|channel| channels.contains(channel));
    let mut links: Vec<Link> =
        (0..measured.pairs.len()).filter(among).filter_map(|pair| link(measured, pair)).collect();
    links.sort_by(|a, b| a.standard_error.total_cmp(&b.standard_error));
    let Some(least) = links.iter().filter(|link| link.is_plain).map(|link| link.drift.abs()).reduce(f32::min) else {
        return Vec::new();
    };
    let rates = rates(&links, channels);
    let mut clocks: Vec<Vec<usize>> = rates
        .chunk_by(|a, b| b.1 - a.1 < least / 2.0)
        .map(|clock| clock.iter().map(|&(channel, _)| channel).collect())
        .collect();
    clocks.sort_by_key(|clock| (Reverse(clock.len()), clock.iter().min().copied()));
    let (mut placed, mut found) = (clocks.remove(0), Vec::new());
    let both_ways = links
        .iter()
        .filter(|link| link.is_plain)
        .flat_map(|&Link { pair: [a, b], drift, .. }| [(a, b, drift), (b, a, -drift)]);
    while let Some((reference, channel, drift, index)) = both_ways.clone().find_map(|(a, b, drift)| {
        Some((a, b, drift, clocks.iter().position(|clock| placed.contains(&a) && clock.contains(&b))?))
    }) {
        let mut channels = clocks.remove(index);
        channels.sort_by_key(|&other| (other != channel, other));
        placed.extend(&channels);
        found.push(Suspect { channels, reference, drift: drift.into() });
    }
    found
}

/// Those of the `channels` that have a link, each with the rate that fits the links best, rising. It is a weighted
/// least-squares fit, by Gauss–Seidel steps.
fn rates(links: &[Link], channels: &[usize]) -> Vec<(usize, f32)> {
    let of = |channel: usize| links.iter().filter(move |link| link.pair.contains(&channel));
    let mut rates: BTreeMap<usize, f32> =
        channels.iter().filter(|&&channel| of(channel).next().is_some()).map(|&channel| (channel, 0.0)).collect();
    for channel in
        channels.iter().copied().filter(|&channel| of(channel).next().is_some()).cycle().take(SWEEPS * rates.len())
    {
        let (mut sum, mut weights) = (0.0, 0.0);
        for &Link { pair: [a, b], drift, standard_error, .. } in of(channel) {
            let weight = (LEAST / standard_error.max(LEAST / 4.0)).powi(2);
            sum += weight * if channel == b { rates[&a] + drift } else { rates[&b] - drift };
            weights += weight;
        }
        rates.insert(channel, sum / weights);
    }
    let mut rates: Vec<(usize, f32)> = rates.into_iter().collect();
    rates.sort_by(|a, b| a.1.total_cmp(&b.1));
    rates
}

/// `None` if the pair shares too little sound.
fn link(measured: &Coherence, pair: usize) -> Option<Link> {
    let relations = measured.cells.iter().map(|cell| cell.pairs[pair]);
    let drifts: Vec<f32> =
        relations.filter(|relation| relation.likeness > ALIKE).map(|relation| relation.drift).collect();
    let last = measured.cells.last().filter(|_| drifts.len() >= FEWEST)?;
    let median = |values: &[f32]| quantile(values.iter().copied(), 0.5);
    let drift = median(&drifts);
    // For normal errors, that of the median is 1.86 times their median size over √n.
    let error = 1.86 * quantile(drifts.iter().map(|own| (own - drift).abs()), 0.5) / (drifts.len() as f32).sqrt();
    let is_steady = drifts.chunks(drifts.len().div_ceil(3)).all(|third| (median(third) / drift - 1.0).abs() < AGREEING);
    let least = (STANDARD_ERRORS * error).max(LEAST).max(LEAST_SECONDS * measured.rate as f32 / last.start as f32);
    Some(Link { pair: measured.pairs[pair], drift, standard_error: error, is_plain: is_steady && drift.abs() > least })
}
