//! The evidence that a blind separation gives for each further source.
//!
//! In a room the eigenvalues cannot tell, since reverberation fills every dimension. So the ICA is
//! asked for too many components. A surplus one is an echo or steady noise, and so its power over time
//! is explained by the stronger components' recent power and a constant. A real source's is not, however
//! quiet it is. What is left unexplained, the component's novelty, is judged band by band.

use ndarray::Array2;
use rayon::prelude::*;

use super::count::NOVEL;
use crate::lanes::add_lanes;
use crate::lanes::prelude::*;
use crate::separation::framing::Framing;
use crate::separation::ica::components::{Search, aligned_ica};
use crate::separation::ica::demixer::Demixer;
use crate::separation::itakura_saito;
use crate::separation::power::lingering;
use crate::{Options, Score};

/// Counting looks no higher than this.
pub const TOP_HERTZ: f32 = 4000.0;
/// The bands in which powers are summed: wide enough to average out chance, narrow enough to be aligned within.
const BAND_HERTZ: f32 = 250.0;
/// The components asked for at first, and how many more each time that all of them prove real.
const FIRST_TRY: usize = 5;
const MORE: usize = 3;
/// A head that moves turns from one component to another, which is novel over a long time but not within parts this long.
const PART_SECONDS: f32 = 1.5;
/// A frame's weight is capped so that it takes about this many to make a source: a knock or a cut gets no track.
const LEAST_FRAMES: f32 = 14.0;
const LEAST_CAP: f32 = 6.0;
/// From frame to frame, the echo of a dry and of a live room falls to these shares.
const DECAYS: [f32; 2] = [0.3, 0.7];
const FITTING_STEPS: usize = 12;

/// The novelty of each source that dereverberated channels may hold, falling, down to the first that is none.
pub fn novelty_curve<S: Simd>(framing: Framing<S>, dry: &Array2<f32>) -> Vec<f32> {
    let simd = framing.simd;
    let stft = framing.counting();
    let x = stft.analyse_lowest(dry, stft.tiles_below(TOP_HERTZ));
    let most = dry.nrows().min(Options::MAX_SOURCES);
    let mut components = FIRST_TRY.min(most);
    loop {
        let demixers = aligned_ica(
            simd,
            &stft,
            &x,
            Search { sources: components, score: Score::Circular, guide: None, steers: false, effort: 1.0, spare: 1.0 },
        );
        let heard = |(x, demixer): (&Tile<S>, Demixer<S>)| {
            demixer.heard_powers(simd, &x.rows_within(0..stft.uncut_frames()), components)
        };
        let powers: Vec<_> = x.par_iter().zip(demixers).map(heard).collect();
        let envelopes: Vec<_> =
            powers.par_chunks(stft.tiles_below(BAND_HERTZ)).map(|band| envelope(simd, band)).collect();
        let parts = ((stft.uncut_frames() as f32 * stft.hop_seconds() / PART_SECONDS) as usize).max(1);
        let curve = ranked(simd, &envelopes, parts);
        if curve[components - 1] < NOVEL || components == most {
            return curve;
        }
        components = most.min(components + MORE);
    }
}

/// The components' powers summed over some tiles, as (components, frames).
fn envelope<S: Simd>(simd: S, tiles: &[Matrix<Real<S>>]) -> Matrix<f32> {
    let mut envelope = Matrix::filled(tiles[0].height(), tiles[0].columns(), 1e-20);
    tiles.iter().for_each(|tile| add_lanes(simd, envelope.values_mut(), tile.values()));
    envelope
}

/// For each band, each component's Itakura–Saito distance from its best fit by the stronger ones.
fn novelties<S: Simd>(simd: S, envelopes: &[Matrix<f32>]) -> Vec<Vec<f32>> {
    envelopes.par_chunks(width::<S>()).flat_map_iter(|bands| novelties_side_by_side(simd, bands)).collect()
}

/// [`novelties`] for as many bands as there are lanes: here a lane is a band.
fn novelties_side_by_side<S: Simd>(simd: S, bands: &[Matrix<f32>]) -> Vec<Vec<f32>> {
    let (components, frames) = (bands[0].height(), bands[0].columns());
    let orders: Vec<_> = bands.iter().map(strongest_first).collect();
    let mut now = Matrix::filled(components, frames, splat(simd, 1.0));
    for (lane, (band, order)) in bands.iter().zip(&orders).enumerate() {
        for (row, &component) in now.iter_mut().zip(order) {
            row.iter_mut().zip(&band[component]).for_each(|(lanes, &power)| lanes[lane] = power);
        }
    }
    let shifted =
        |by: isize| Matrix::from_fn(components, frames, |k, t| now[k][t.saturating_add_signed(by).min(frames - 1)]);
    let [dry, live] = DECAYS.map(|decay| lingering(simd, &shifted(-2), decay));
    let causes = [&shifted(1), &shifted(-1), &dry, &live, &now];
    let steady = vec![splat(simd, 1.0); frames];
    let cap = (frames as f32 * NOVEL / LEAST_FRAMES).max(LEAST_CAP);

    let mut novelties = vec![vec![0.0; components]; bands.len()];
    for rank in 0..components {
        let stronger = causes.iter().flat_map(|cause| cause.iter().take(rank));
        let rows: Vec<_> = stronger.chain([&steady[..]]).collect();
        let fitted = itakura_saito::fit(simd, &now[rank], &rows, FITTING_STEPS, cap).sum;
        for (lane, (novelties, order)) in novelties.iter_mut().zip(&orders).enumerate() {
            let ratios =
                now[rank].iter().zip(&fitted).map(|(observed, fitted)| (observed[lane] / fitted[lane]).min(cap));
            let distance: f32 = ratios.map(|ratio| ratio - ratio.ln() - 1.0).sum();
            novelties[order[rank]] = distance / frames as f32 + 1e-6;
        }
    }
    novelties
}

fn strongest_first(band: &Matrix<f32>) -> Vec<usize> {
    let strengths: Vec<f32> = band.iter().map(|row| row.iter().sum()).collect();
    let mut order: Vec<usize> = (0..band.height()).collect();
    order.sort_by(|&a, &b| strengths[b].total_cmp(&strengths[a]));
    order
}

/// For k = 1, 2 ...: the k-th largest novelty, its mean over equal `parts` of the time, and the geometric mean of that over the bands.
fn ranked<S: Simd>(simd: S, envelopes: &[Matrix<f32>], parts: usize) -> Vec<f32> {
    let frames = envelopes[0].columns() / parts;
    let cut = |band: &Matrix<f32>| {
        (0..parts)
            .map(|part| Matrix::from_rows(&band.rows_within(part * frames..(part + 1) * frames)))
            .collect::<Vec<_>>()
    };
    let mut novelties = novelties(simd, &envelopes.iter().flat_map(cut).collect::<Vec<_>>());
    novelties.iter_mut().for_each(|part| part.sort_by(|a, b| b.total_cmp(a)));
    let over_bands = |rank: usize| {
        let logs =
            novelties.chunks(parts).map(|band| (band.iter().map(|part| part[rank]).sum::<f32>() / parts as f32).ln());
        (logs.sum::<f32>() / envelopes.len() as f32).exp()
    };
    (0..envelopes[0].height()).map(over_bands).collect()
}
