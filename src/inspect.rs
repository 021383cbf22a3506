//! A look at a recording without separating it: levels, noise, reverberation, and restricted PCA band by band.

use std::ops::Range;

use ndarray::Array2;
use rayon::prelude::*;
use serde::Serialize;

use crate::acoustics::{BandPowers, Decays, NoiseFloor};
use crate::lanes::prelude::*;
use crate::lanes::{covariance, dispatch, total_power};
use crate::recording::Recording;
use crate::recording::conditioned::Conditioned;
use crate::separation::framing::Framing;
use crate::separation::ica::restricted_pca::Subspace;
use crate::stft::{Stft, frame_size};
use crate::{Error, Warning};

/// The samples of all channels that are analysed at a time.
const BLOCK: usize = 1 << 22;
/// The lowest band's centre, in thirds of an octave from 1 kHz: 63 Hz.
const LOWEST_BAND: i32 = -12;
const SILENCE_DB: f32 = -200.0;
/// Rumble under this says little of how noisy a recording sounds.
const LOWEST_NOISE_HZ: f32 = 95.0;
/// It is measured apart, with the mains' 50 or 60 Hz, in a band of this centre and width in octaves: 35 to 90 Hz.
const HUM_BAND: (f32, f32) = (56.0, 1.35);
/// Without pauses, that band holds hum if its mean is at most this many times its floor.
const MAX_HUM_TO_FLOOR: f64 = 1.25;
/// A frame is silence if its power is under both: -85 dBFS, which covers the dither of 16 bits, and -45 dB of the recording's.
const DITHER: f64 = 3.2e-9;
const FAR_UNDER: f64 = 3.2e-5;
/// Decays are timed in the octaves about these, in frames that are short against any room.
const DECAY_OCTAVES_HZ: [f32; 4] = [500.0, 1000.0, 2000.0, 4000.0];
const DECAY_FRAME_MS: f32 = 32.0;
/// Directions that hold only noise are this near the noise floor.
const NEAR_FLOOR_DB: f32 = 3.0;
/// A single direction stands apart from the signal subspace when it is this far under it.
const APART_DB: f32 = 20.0;

/// What [`inspect`] found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// Each channel's level.
    pub channels: Vec<Level>,
    /// How noisy and how reverberant it is; `None` if no channel is usable.
    pub acoustics: Option<Acoustics>,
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

/// Noise and reverberation, over the usable channels.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Acoustics {
    /// The level from 100 Hz up in the quietest 2% of the recording, in dB against full scale. Fades and inserted
    /// silence do not count.
    pub floor_db: f32,
    /// How far the mean level is above that.
    pub over_floor_db: f32,
    /// Whether those moments are pauses, with only steady noise. If not, the true floor is lower.
    pub has_pauses: bool,
    /// The level from 35 to 90 Hz in those moments, if it is steady: mains hum and rumble.
    #[serde(skip)]
    pub hum_db: Option<f32>,
    /// The time in which sound falls by 60 dB, where enough sounds die away freely to tell.
    pub reverberation_seconds: Option<f32>,
}

/// One band. Restricted PCA's figures are medians over its bins. White noise of variance v reads 10 log v.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Band {
    /// The band's centre.
    pub hz: f32,
    /// The mean power at a microphone.
    pub level_db: f32,
    /// The noise floor: the same in the recording's quietest moments.
    pub floor_db: f32,
    /// The dimension of the signal subspace. It is less than the number of channels even where sound fills them all.
    pub signal_dimension: usize,
    /// The variance in the other directions.
    pub noise_db: f32,
    /// Whether those directions hold only noise, rather than reverberation or the weakest of the sources.
    pub has_noise_subspace: bool,
    /// The eigenvalues of the usable channels' covariance, falling.
    pub eigenvalues_db: Vec<f32>,
}

/// Measures a recording of any length in bounded memory.
pub fn inspect(recording: &mut dyn Recording) -> Result<Inspection, Error> {
    dispatch!(simd => measure(simd, recording))
}

fn measure<S: Simd>(simd: S, recording: &mut dyn Recording) -> Result<Inspection, Error> {
    let mut conditioned = Conditioned::survey(simd, recording, |_| ())?;
    let is_usable = !conditioned.survey.usable.is_empty();
    let analysis = is_usable.then(|| Analysis::of(simd, &mut conditioned)).transpose()?;
    let survey = conditioned.survey;
    let level =
        |(&rms, &peak): (&f64, &f32)| Level { rms_db: decibels(rms * rms), peak_db: decibels(f64::from(peak).powi(2)) };
    Ok(Inspection {
        channels: survey.recorded_rms.iter().zip(&survey.peaks).map(level).collect(),
        acoustics: analysis.as_ref().map(Analysis::acoustics),
        bands: analysis.as_ref().map_or_else(Vec::new, Analysis::bands),
        warnings: survey.warnings,
    })
}

/// What one pass over the usable channels gathers.
struct Analysis<S: Simd> {
    /// The power that the channels were divided by.
    scale: f64,
    /// Each band's centre and bins.
    bands: Vec<(f32, Range<usize>)>,
    hum_bins: Range<usize>,
    bins: usize,
    /// One for each tile, from this many independent samples.
    subspaces: Vec<Subspace<S>>,
    samples: f32,
    /// Those of the `bands`, and then that of the `hum_bins`.
    powers: BandPowers,
    decays: Decays,
}

impl<S: Simd> Analysis<S> {
    fn of(simd: S, conditioned: &mut Conditioned) -> Result<Self, Error> {
        let channels = conditioned.survey.usable.clone();
        let rate = conditioned.survey.rate;
        let length = conditioned.survey.length;
        // The noise is taken to be alike on all channels as they were recorded, so they keep their levels against each other.
        let loudest = channels.iter().map(|&channel| conditioned.survey.rms[channel]).fold(0.0, f64::max);
        let counting = |length| Framing { simd, rate, length }.counting();
        let whole = counting(length);
        let centres =
            (LOWEST_BAND..).map(|third| 1000.0 * (third as f32 / 3.0).exp2()).take_while(|&hz| hz < rate as f32 / 2.0);
        let bands: Vec<_> = centres.map(|hz| (hz, bins_about(hz, 1.0 / 3.0, &whole))).collect();
        let hum_bins = bins_about(HUM_BAND.0, HUM_BAND.1, &whole);
        let silence = FAR_UNDER.min(DITHER / (loudest * loudest));

        let mut sums = vec![Matrix::zeros(simd, channels.len(), channels.len()); whole.tiles()];
        let mut samples = 0.0;
        let mut floor = NoiseFloor::default();
        let mut decays = Decays::default();
        let step = length.div_ceil(length.div_ceil(BLOCK / conditioned.survey.rms.len()));
        for start in (0..length).step_by(step) {
            let block = conditioned.block(start..length.min(start + step), start)?;
            let mut levelled = conditioned.survey.levelled(&block, &channels);
            for (mut row, &channel) in levelled.rows_mut().into_iter().zip(&channels) {
                row *= (conditioned.survey.rms[channel] / loudest) as f32;
            }
            let stft = counting(block.ncols());
            let tiles = stft.analyse(&levelled);
            let share = splat(simd, block.ncols() as f32 / length as f32);
            sums.par_iter_mut().zip(&tiles).for_each(|(sum, x)| {
                let part = covariance(simd, &x.rows_within(0..stft.uncut_frames()));
                for (sum, &part) in sum.values_mut().iter_mut().zip(part.values()) {
                    *sum = sum.add_scaled(part, share);
                }
            });
            samples += stft.independent_frames();
            // The first frames reach back before the block, and would pass for a pause.
            let frames = stft.frames_within(1..block.ncols());
            let powers =
                band_powers(simd, tiles, frames, bands.iter().map(|(_, bins)| bins).chain([&hum_bins]).cloned());
            for frame in powers.rows() {
                floor.add(frame, total(&bands, whole.size() / 2, frame.iter().map(|&power| power.into())) < silence);
            }
            add_decays(simd, &levelled, rate, &mut decays);
        }
        Ok(Self {
            scale: loudest * loudest,
            bands,
            hum_bins,
            bins: whole.size() / 2,
            subspaces: sums.into_par_iter().map(|sum| Subspace::from_covariance(simd, sum)).collect(),
            samples,
            powers: floor.band_powers().expect("a usable channel has samples, and every block has a frame"),
            decays,
        })
    }

    fn acoustics(&self) -> Acoustics {
        let total_db = |spectrum: &ndarray::Array1<f64>| {
            decibels(self.scale * total(&self.bands, self.bins, spectrum.iter().copied()))
        };
        let BandPowers { mean, floor, is_steady } = &self.powers;
        let hum = self.bands.len();
        let hum_db = decibels(self.scale * floor[hum] * self.hum_bins.len() as f64 / self.bins as f64);
        Acoustics {
            floor_db: total_db(floor),
            over_floor_db: total_db(mean) - total_db(floor),
            has_pauses: *is_steady,
            hum_db: (*is_steady || mean[hum] < MAX_HUM_TO_FLOOR * floor[hum]).then_some(hum_db),
            // Under music, what dies away is the notes.
            reverberation_seconds: self.decays.seconds().filter(|_| *is_steady),
        }
    }

    fn bands(&self) -> Vec<Band> {
        (0..self.bands.len()).map(|index| self.band(index)).collect()
    }

    fn band(&self, index: usize) -> Band {
        let (hz, bins) = &self.bands[index];
        let median = |value: &dyn Fn(&Subspace<S>, usize) -> f32| {
            let mut values: Vec<f32> =
                bins.clone().map(|bin| value(&self.subspaces[bin / width::<S>()], bin % width::<S>())).collect();
            values.sort_by(f32::total_cmp);
            values.get(values.len() / 2).copied().unwrap_or(0.0)
        };
        let db = |power: f64| decibels(power * self.scale);
        let channels = self.subspaces[0].values.len();
        let signal_dimension =
            median(&|subspace, lane| subspace.restricted(lane, self.samples).dimension as f32) as usize;
        let noise_db = db(median(&|subspace, lane| subspace.restricted(lane, self.samples).noise).into());
        let eigenvalues_db: Vec<_> =
            (0..channels).map(|k| db(median(&|subspace, lane| subspace.values[k][lane]).into())).collect();
        let floor_db = db(self.powers.floor[index]);
        // Restricted PCA always leaves one direction over. It takes two equal ones, or a wide gap, to mean anything.
        let is_apart = signal_dimension + 1 < channels
            || matches!(eigenvalues_db[..], [.., above, lowest] if above - lowest > APART_DB);
        Band {
            hz: hz.round(),
            level_db: db(self.powers.mean[index]),
            floor_db,
            signal_dimension,
            noise_db,
            has_noise_subspace: is_apart && (noise_db - floor_db).abs() < NEAR_FLOOR_DB,
            eigenvalues_db,
        }
    }
}

/// The power from 100 Hz up, given that in each of the `bands` of a spectrum with so many `bins`.
fn total(bands: &[(f32, Range<usize>)], bins: usize, powers: impl Iterator<Item = f64>) -> f64 {
    let heard = bands.iter().zip(powers).filter(|((hz, _), _)| *hz > LOWEST_NOISE_HZ);
    heard.map(|((_, own), power)| power * own.len() as f64).sum::<f64>() / bins as f64
}

fn add_decays<S: Simd>(simd: S, block: &Array2<f32>, rate: u32, decays: &mut Decays) {
    let size = frame_size(DECAY_FRAME_MS, rate);
    let stft = Stft::new(simd, size, size / 2, block.ncols(), rate);
    let octaves = DECAY_OCTAVES_HZ.into_iter().map(|hz| bins_about(hz, 1.0, &stft));
    let powers = band_powers(simd, stft.analyse(block), 0..stft.uncut_frames(), octaves);
    powers.columns().into_iter().for_each(|band| decays.add(band, stft.hop_seconds()));
}

/// The bins of a band that is `octaves` wide.
fn bins_about<S: Simd>(hz: f32, octaves: f32, stft: &Stft<S>) -> Range<usize> {
    let bin = |hertz: f32| ((hertz / stft.bin_hertz()).round() as usize).min(stft.size() / 2);
    bin(hz * (-octaves / 2.0).exp2())..bin(hz * (octaves / 2.0).exp2())
}

/// (frames, bands): the mean power over the channels and each band's bins.
fn band_powers<S: Simd>(
    simd: S,
    tiles: Vec<Tile<S>>,
    frames: Range<usize>,
    bands: impl Iterator<Item = Range<usize>>,
) -> Array2<f32> {
    let channels = tiles[0].height();
    let totals: Vec<_> =
        tiles.into_par_iter().map(|x| total_power(simd, &x.rows_within(frames.clone()), 0.0)).collect();
    let bands: Vec<_> = bands.collect();
    Array2::from_shape_fn((frames.len(), bands.len()), |(frame, band)| {
        let sum: f32 = bands[band].clone().map(|bin| totals[bin / width::<S>()][frame][bin % width::<S>()]).sum();
        sum / (channels * bands[band].len()).max(1) as f32
    })
}

fn decibels(power: f64) -> f32 {
    (10.0 * power.log10() as f32).max(SILENCE_DB)
}
