//! A recipe's sounds and responses, in memory at one rate, and what they add up to.

use std::path::Path;

use crate::{
    Error, Options,
    audio::Reader,
    room::{self, Position, Shoebox, Trajectory},
};
use anyhow::{Context, Result, bail, ensure};
use ndarray::{Array1, Array2, Axis, s};
use rubato::{Fft, FixedSync, Resampler, audioadapter_buffers::direct::SequentialSlice};

use super::recipe::{Recipe, Source};

/// The most samples in a mixture or an input, over all its channels: 1 GiB of them.
const MAX_SAMPLES: usize = 1 << 28;
/// The largest sample of a mixture and its references, unless the recipe gives it.
const PEAK_DB: f32 = -3.0;

pub struct Scene {
    pub rate: u32,
    length: usize,
    seed: u64,
    sources: Vec<LoadedSource>,
}

/// One source, ready to render.
struct LoadedSource {
    dry: Array1<f32>,
    start: usize,
    propagation: Propagation,
}

/// How a source reaches the microphones.
enum Propagation {
    /// Through responses, as (microphones, taps).
    Fixed(Array2<f32>),
    Moving {
        room: Shoebox,
        trajectory: Box<Trajectory>,
        microphones: Vec<Position>,
        taps: usize,
    },
}

impl Scene {
    pub fn load(recipe: &Recipe, seed: u64) -> Result<Self> {
        let rate = match recipe.rate {
            Some(rate) => rate,
            None => Reader::open(&recipe.sources[0].file)?.rate(),
        };
        ensure!(Options::RATES.contains(&rate), Error::Rate(rate));
        ensure!(recipe.microphones.len() <= Options::MAX_MICROPHONES, Error::TooManyChannels(recipe.microphones.len()));

        let mut microphones = Some(recipe.microphones.len()).filter(|&count| count > 0);
        let mut sources = Vec::new();
        let mut sway_seeds = fastrand::Rng::with_seed(seed);
        for (number, source) in (1..).zip(&recipe.sources) {
            let loaded = LoadedSource::load(recipe, source, rate, microphones, sway_seeds.u64(..))
                .with_context(|| format!("source {number}"))?;
            microphones = Some(loaded.propagation.microphones());
            sources.push(loaded);
        }

        let last_echo =
            |loaded: &LoadedSource| loaded.start.saturating_add(loaded.dry.len() + loaded.propagation.taps() - 1);
        let length = match recipe.seconds {
            Some(seconds) => samples_in(seconds, rate),
            None => sources.iter().map(last_echo).max().unwrap_or(0),
        };
        let longest = MAX_SAMPLES / microphones.unwrap_or(1);
        ensure!(
            length <= longest,
            "the scene is over the limit of {} s for its rate and microphones",
            longest / rate as usize
        );
        if let Some(late) = sources.iter().position(|loaded| loaded.start >= length) {
            bail!("source {} starts after the scene has ended", late + 1);
        }
        Ok(Self { rate, length, seed, sources })
    }

    /// One source as the microphones hear it, as (microphones, samples).
    pub fn image(&self, source: usize) -> Result<Array2<f32>> {
        let LoadedSource { dry, start, propagation } = &self.sources[source];
        let kept = dry.len().min(self.length - start);
        let mut placed = Array1::zeros(self.length);
        placed.slice_mut(s![*start..start + kept]).assign(&dry.slice(s![..kept]));
        Ok(match propagation {
            Propagation::Fixed(responses) => room::render(placed.view(), responses.view()),
            Propagation::Moving { room, trajectory, microphones, .. } => {
                room.render_moving(placed.view(), trajectory, microphones, self.rate)?
            }
        })
    }

    /// The mixture, and the gain that was applied to it and that its images need too.
    pub fn mixture(&self, recipe: &Recipe) -> Result<(Array2<f32>, f32)> {
        let microphones = self.sources[0].propagation.microphones();
        let mut mixture = Array2::zeros((microphones, self.length));
        let mut loudest = 0.0_f32;
        for source in 0..self.sources.len() {
            let image = self.image(source)?;
            ensure!(peak(&image) > 0.0, "source {} is silent throughout the scene", source + 1);
            loudest = loudest.max(peak(&image));
            mixture += &image;
        }

        let level = rms(&mixture);
        let mut add_noise = |noise: Array2<f32>, snr_db: f32| {
            mixture.scaled_add(level / rms(&noise) / amplitude(snr_db), &noise);
        };
        if let Some(snr_db) = recipe.noise.diffuse_snr_db {
            add_noise(room::diffuse_noise(&recipe.microphones, self.length, self.rate, self.seed)?, snr_db);
        }
        if let Some(snr_db) = recipe.noise.white_snr_db {
            add_noise(room::white_noise(microphones, self.length, !self.seed), snr_db);
        }
        let gain = amplitude(recipe.peak_db.unwrap_or(PEAK_DB)) / loudest.max(peak(&mixture));
        mixture *= gain;
        ensure!(mixture.iter().all(|sample| sample.is_finite()), "the inputs' levels are beyond what can be mixed");
        Ok((mixture, gain))
    }
}

impl LoadedSource {
    /// `microphones` is their number, if it is known already.
    fn load(recipe: &Recipe, source: &Source, rate: u32, microphones: Option<usize>, sway_seed: u64) -> Result<Self> {
        let propagation = Propagation::load(recipe, source, rate, sway_seed)?;
        let channels = propagation.microphones();
        ensure!(channels <= Options::MAX_MICROPHONES, Error::TooManyChannels(channels));
        if let Some(expected) = microphones {
            ensure!(channels == expected, "its response has {channels} channels, and there are {expected} microphones");
        }
        if let Some(microphone) = source.reference_microphone {
            ensure!((1..=channels).contains(&microphone), "reference_microphone must be from 1 to {channels}");
        }
        let (dry, _) = read_at_rate(&source.file, rate, recipe.seconds)?;
        let dry = dry.sum_axis(Axis(0)) * (amplitude(source.gain_db) / dry.nrows() as f32);
        Ok(Self { dry, start: samples_in(source.start, rate), propagation })
    }
}

impl Propagation {
    fn load(recipe: &Recipe, source: &Source, rate: u32, sway_seed: u64) -> Result<Self> {
        let room = |key: &str| match &recipe.room {
            Some(room) => Ok(Shoebox { size: room.size.0, rt60: room.rt60 }),
            None => bail!("a `{key}` needs a `room`"),
        };
        let moving = |room: Shoebox, path: Trajectory| {
            let trajectory = Box::new(path.swaying(source.sway, sway_seed)?);
            let taps = room.moving_taps(&trajectory, &recipe.microphones, rate)?;
            Ok(Self::Moving { room, trajectory, microphones: recipe.microphones.clone(), taps })
        };
        match (source.position, &source.walk, &source.response) {
            (Some(position), None, None) if source.sway == 0.0 => {
                Ok(Self::Fixed(room("position")?.responses(position.0, &recipe.microphones, rate)?))
            }
            (Some(position), None, None) => moving(room("position")?, Trajectory::still(position.0)),
            (None, Some(walk), None) => {
                let waypoints: Vec<_> = walk.iter().map(|waypoint| (waypoint.time, waypoint.position.0)).collect();
                moving(room("walk")?, Trajectory::walk(&waypoints)?)
            }
            (None, None, Some(path)) => {
                ensure!(source.sway == 0.0, "a measured `response` cannot `sway`: give a `position` in a `room`");
                let (responses, own_rate) = read_at_rate(path, rate, recipe.seconds)?;
                // Resampling changes the number of taps and so the filter's gain, which is scaled back.
                Ok(Self::Fixed(responses * (own_rate as f32 / rate as f32)))
            }
            _ => bail!("give one of `position`, `walk` and `response`"),
        }
    }

    fn microphones(&self) -> usize {
        match self {
            Self::Fixed(responses) => responses.nrows(),
            Self::Moving { microphones, .. } => microphones.len(),
        }
    }

    /// The length of the longest response.
    fn taps(&self) -> usize {
        match self {
            Self::Fixed(responses) => responses.ncols(),
            Self::Moving { taps, .. } => *taps,
        }
    }
}

/// As much of a file as a scene of `seconds` can hold, at `rate` and on time to half a sample, and the rate that it had.
fn read_at_rate(path: &Path, rate: u32, seconds: Option<f64>) -> Result<(Array2<f32>, u32)> {
    let mut reader = Reader::open(path)?;
    let channels = reader.channels();
    let own_rate = reader.rate();
    ensure!(Options::RATES.contains(&own_rate), "{}: {}", path.display(), Error::Rate(own_rate));
    // One second more keeps the resampler's edge out of the scene.
    let length = reader.length().min(samples_in(seconds.unwrap_or(f64::INFINITY) + 1.0, own_rate));
    let stretch = (f64::from(rate) / f64::from(own_rate)).max(1.0);
    let fits = (channels * length) as f64 * stretch <= MAX_SAMPLES as f64;
    ensure!(fits, "{}: is over the limit of {MAX_SAMPLES} samples", path.display());
    let samples = reader.read(length)?;
    ensure!(samples.iter().all(|sample| sample.is_finite()), "{}: a sample is not a finite number", path.display());
    if own_rate == rate {
        return Ok((samples, own_rate));
    }
    let samples: Vec<f32> = samples.into_iter().collect();
    let mut resampler = Fft::new(own_rate as usize, rate as usize, 1024, channels, FixedSync::Both)?;
    let frames = resampler.process_all(&SequentialSlice::new(&samples, channels, length)?, length, None)?.take_data();
    Ok((Array2::from_shape_vec((frames.len() / channels, channels), frames)?.reversed_axes(), own_rate))
}

fn samples_in(seconds: f64, rate: u32) -> usize {
    (seconds * f64::from(rate)).round() as usize
}

fn amplitude(db: f32) -> f32 {
    10_f32.powf(db / 20.0)
}

fn peak(signal: &Array2<f32>) -> f32 {
    signal.fold(0.0, |peak, sample| sample.abs().max(peak))
}

fn rms(signal: &Array2<f32>) -> f32 {
    (signal.fold(0.0, |sum, &sample| sum + f64::from(sample).powi(2)) / signal.len() as f64).sqrt() as f32
}
