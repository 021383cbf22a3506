//! A look at a recording without separating it: levels, and restricted PCA band by band.

use rayon::prelude::*;
use serde::Serialize;

use crate::lanes::prelude::*;
use crate::lanes::{covariance, dispatch};
use crate::recording::Recording;
use crate::recording::conditioned::Conditioned;
use crate::separation::framing::Framing;
use crate::separation::restricted_pca::Subspace;
use crate::{Error, Warning};

/// The samples of all channels that are analysed at a time.
const BLOCK: usize = 1 << 22;
/// The lowest band's centre, in thirds of an octave from 1 kHz: 63 Hz.
const LOWEST_BAND: i32 = -12;
const SILENCE_DB: f32 = -200.0;

/// What [`inspect`] found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// Each channel's level.
    pub channels: Vec<Level>,
    /// Third-octave bands, rising.
    pub bands: Vec<Band>,
    /// The flaws that a separation would work around.
    pub warnings: Vec<Warning>,
}

/// One channel's level in dB against full scale; -200 stands for silence.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Level {
    /// The root mean square, without DC.
    pub rms_db: f32,
    /// The largest sample.
    pub peak_db: f32,
}

/// Restricted PCA in one band: medians over its bins. White noise of variance v reads 10 log v.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Band {
    /// The band's centre.
    pub hz: f32,
    /// The dimension of the signal subspace; the noise subspace has the rest.
    pub signal_dimension: usize,
    /// The variance in the noise subspace.
    pub noise_db: f32,
    /// The eigenvalues of the usable channels' covariance, falling.
    pub eigenvalues_db: Vec<f32>,
}

/// Measures a recording of any length in bounded memory.
pub fn inspect(recording: &mut dyn Recording) -> Result<Inspection, Error> {
    dispatch!(simd => measure(simd, recording))
}

fn measure<S: Simd>(simd: S, recording: &mut dyn Recording) -> Result<Inspection, Error> {
    let mut conditioned = Conditioned::survey(simd, recording, |_| ())?;
    let bands = if conditioned.survey.usable.is_empty() { Vec::new() } else { bands(simd, &mut conditioned)? };
    let survey = conditioned.survey;
    let level =
        |(&rms, &peak): (&f64, &f32)| Level { rms_db: decibels(rms * rms), peak_db: decibels(f64::from(peak).powi(2)) };
    Ok(Inspection {
        channels: survey.rms.iter().zip(&survey.peaks).map(level).collect(),
        bands,
        warnings: survey.warnings,
    })
}

fn bands<S: Simd>(simd: S, conditioned: &mut Conditioned) -> Result<Vec<Band>, Error> {
    let channels = conditioned.survey.usable.clone();
    let rate = conditioned.survey.rate;
    let length = conditioned.survey.length;
    // The noise is taken to be alike on all channels as they were recorded, so they keep their levels against each other.
    let loudest = channels.iter().map(|&channel| conditioned.survey.rms[channel]).fold(0.0, f64::max);
    let counting = |length| Framing { simd, rate, length }.counting();
    let whole = counting(length);
    let step = length.div_ceil(length.div_ceil(BLOCK / conditioned.survey.rms.len()));
    let (mut sums, mut samples) = (vec![Matrix::zeros(simd, channels.len(), channels.len()); whole.tiles()], 0.0);
    for start in (0..length).step_by(step) {
        let block = conditioned.block(start..length.min(start + step), start)?;
        let mut levelled = conditioned.survey.levelled(&block, &channels);
        levelled
            .rows_mut()
            .into_iter()
            .zip(&channels)
            .for_each(|(mut row, &channel)| row *= (conditioned.survey.rms[channel] / loudest) as f32);
        let stft = counting(block.ncols());
        let share = splat(simd, block.ncols() as f32 / length as f32);
        sums.par_iter_mut().zip(stft.analyse(&levelled)).for_each(|(sum, x)| {
            let part = covariance(simd, &x.rows_within(0..stft.uncut_frames()));
            sum.values_mut().iter_mut().zip(part.values()).for_each(|(sum, &part)| *sum = sum.add_scaled(part, share));
        });
        samples += stft.independent_frames();
    }
    let subspaces: Vec<_> = sums.into_par_iter().map(|sum| Subspace::from_covariance(simd, sum)).collect();
    let bin = |hertz: f32| ((hertz / whole.bin_hertz()).round() as usize).min(whole.size() / 2);
    let centres =
        (LOWEST_BAND..).map(|third| 1000.0 * (third as f32 / 3.0).exp2()).take_while(|&hz| hz < rate as f32 / 2.0);
    let band = |hz: f32| {
        let bins = bin(hz * (-1.0f32 / 6.0).exp2())..bin(hz * (1.0f32 / 6.0).exp2());
        let median = |value: &dyn Fn(&Subspace<S>, usize) -> f32| {
            let mut values: Vec<f32> =
                bins.clone().map(|bin| value(&subspaces[bin / width::<S>()], bin % width::<S>())).collect();
            values.sort_by(f32::total_cmp);
            values.get(values.len() / 2).copied().unwrap_or(0.0)
        };
        let db = |value: f32| decibels(f64::from(value) * loudest * loudest);
        Band {
            hz: hz.round(),
            signal_dimension: median(&|subspace, lane| subspace.restricted(lane, samples).dimension as f32) as usize,
            noise_db: db(median(&|subspace, lane| subspace.restricted(lane, samples).noise)),
            eigenvalues_db: (0..channels.len())
                .map(|k| db(median(&|subspace, lane| subspace.values[k][lane])))
                .collect(),
        }
    };
    Ok(centres.map(band).collect())
}

fn decibels(power: f64) -> f32 {
    (10.0 * power.log10() as f32).max(SILENCE_DB)
}
