//! Recordings for the tests, which any recorder's clock can sample exactly.

use std::{f64::consts::TAU, path::Path};

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};
use unmix::audio::{Format, Writer};

pub const RATE: u32 = 8000;
pub const SECOND: usize = RATE as usize;

const SYLLABLE_SECONDS: f64 = 0.17;
const PARTIALS: usize = 24;

/// A talker as a function of time: syllables of random loudness, each a chord of random partials.
pub struct Talker {
    /// Each syllable's loudness and its partials' frequencies.
    syllables: Vec<(f64, [f64; PARTIALS])>,
    lead: f64,
}

impl Talker {
    pub fn new(seed: u64, seconds: f64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let lead = random.f64() * SYLLABLE_SECONDS;
        let mut syllable = |_| (0.05 * random.f64().powi(3), std::array::from_fn(|_| 100.0 + 3300.0 * random.f64()));
        Self { syllables: (0..(seconds / SYLLABLE_SECONDS) as usize + 3).map(&mut syllable).collect(), lead }
    }

    pub fn at(&self, seconds: f64) -> f32 {
        let position = (seconds + self.lead + SYLLABLE_SECONDS) / SYLLABLE_SECONDS;
        let ((loudness, partials), within) = (&self.syllables[position as usize], position.fract());
        let cycles = |hz: f64| (hz * (within * SYLLABLE_SECONDS + 1.0)).fract();
        let chord: f32 = partials.iter().map(|&hz| ((TAU * cycles(hz)) as f32).sin()).sum();
        (loudness * (TAU / 2.0 * within).sin().powi(2)) as f32 * chord
    }
}

/// Two talkers before a row of microphones, with no room.
pub struct Scene([Talker; 2]);

impl Scene {
    pub fn new(seed: u64, seconds: f64) -> Self {
        Self([0, 1].map(|talker| Talker::new(2 * seed + talker, seconds)))
    }

    /// One talker as a microphone hears it. Both reach microphone 0 at once.
    pub fn image(&self, talker: usize, microphone: usize, seconds: f64) -> f32 {
        let (gain, delay) = [(1.0 - 0.1 * microphone as f32, 3e-4), (0.8 + 0.1 * microphone as f32, -2e-4)][talker];
        gain * self.0[talker].at(seconds - delay * microphone as f64)
    }

    /// What a microphone gives when sample n is taken at `time(n)` seconds.
    pub fn record(&self, microphone: usize, length: usize, time: impl Fn(f64) -> f64) -> Array1<f32> {
        let mut hiss = fastrand::Rng::with_seed((self.0[0].lead + time(1.0) + microphone as f64).to_bits());
        let heard = |seconds| self.image(0, microphone, seconds) + self.image(1, microphone, seconds);
        (0..length).map(|n| heard(time(n as f64)) + 1e-4 * (hiss.f32() - 0.5)).collect()
    }

    /// (microphones, samples) from one recorder at [`RATE`].
    pub fn mixture(&self, microphones: usize, seconds: f64) -> Array2<f32> {
        let (rate, mut mixture) = (f64::from(RATE), Array2::zeros((0, (seconds * f64::from(RATE)) as usize)));
        for microphone in 0..microphones {
            mixture.push_row(self.record(microphone, mixture.ncols(), |n| n / rate).view()).unwrap();
        }
        mixture
    }
}

/// Four seconds of two talkers.
pub fn mixture(seed: u64, microphones: usize) -> Array2<f32> {
    Scene::new(seed, 4.0).mixture(microphones, 4.0)
}

/// Saves a float WAV at [`RATE`], making its folder.
pub fn save(path: impl AsRef<Path>, samples: ArrayView2<f32>) {
    save_stamped(path, samples, RATE, None);
}

pub fn save_mono(path: impl AsRef<Path>, samples: ArrayView1<f32>) {
    save(path, samples.insert_axis(Axis(0)));
}

/// The same at any rate, and as a broadcast WAV if it has a `time_reference`.
pub fn save_stamped(path: impl AsRef<Path>, samples: ArrayView2<f32>, rate: u32, time_reference: Option<usize>) {
    std::fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    let stamp = time_reference.map(|time| time as u64);
    let mut writer = Writer::create(path, samples.nrows(), rate, Format::F32, stamp).unwrap();
    writer.write(samples).unwrap();
    writer.finish().unwrap();
}

/// (1, `length`) of random bits in biphase mark code.
pub fn timecode(length: usize) -> Array2<f32> {
    let mut bits = fastrand::Rng::with_seed(1);
    let mut level = 0.25;
    Array2::from_shape_fn((1, length), |(_, n)| {
        level *= if n % 4 == 0 || n % 4 == 2 && bits.bool() { -1.0 } else { 1.0 };
        level
    })
}

/// How far below `wanted` its difference from `got` lies, in dB.
pub fn likeness(wanted: ArrayView1<f32>, got: ArrayView1<f32>) -> f32 {
    let error = &wanted - &got;
    10.0 * (wanted.dot(&wanted) / error.dot(&error)).log10()
}
