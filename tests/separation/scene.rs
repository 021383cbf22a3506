//! Synthetic talkers in a simulated room.

use std::f32::consts::{PI, TAU};
use std::ops::Range;

use ndarray::{Array1, Array2, Array3, ArrayView1, Axis, s};
use unmix::room::{Position, Shoebox, Trajectory, render, white_noise};
use unmix::{Method, Options, Separation, metrics};

pub const RATE: u32 = 8000;
const ROOM: Shoebox = Shoebox { size: [6.0, 4.7, 2.8], rt60: 0.3 };
const CENTRE: Position = [2.7, 2.2, 1.2];

/// Syllables with pauses between: a gliding pitch and some breath, through two resonances. Its RMS is about 0.03.
pub fn talker(seed: u64, seconds: f32, rate: u32) -> Array1<f32> {
    let (mut random, rate) = (fastrand::Rng::with_seed(seed), rate as f32);
    let (mut speech, voice) = (Array1::zeros((seconds * rate) as usize), 100.0 + 120.0 * random.f32());
    let mut start = 0;
    while start < speech.len() {
        let length = ((0.1 + 0.2 * random.f32()) * rate) as usize;
        let (pitch, glide, loudness) = (voice * (0.8 + 0.5 * random.f32()), random.f32() - 0.5, 0.3 + random.f32());
        let resonances = [300.0 + 600.0 * random.f32(), 1000.0 + 2200.0 * random.f32()];
        let (mut phase, mut states, radius) = (0.0, [[0.0f32; 2]; 2], (-PI * 250.0 / rate).exp());
        for (n, sample) in speech.iter_mut().skip(start).take(length).enumerate() {
            let within = n as f32 / length as f32;
            phase = (phase + pitch * (1.0 + 0.3 * glide * within) / rate) % 1.0;
            let excitation = phase - 0.5 + 0.3 * (random.f32() - 0.5);
            for (state, hertz) in states.iter_mut().zip(resonances) {
                let next =
                    excitation + 2.0 * radius * (TAU * hertz / rate).cos() * state[0] - radius * radius * state[1];
                *sample += 0.6 * loudness * (PI * within).sin() * (1.0 - radius) * (next - state[1]);
                *state = [next, state[0]];
            }
        }
        start += length + (random.f32().powi(3) * 0.4 * rate) as usize;
    }
    speech
}

/// Four strokes a second at [`RATE`], with next to nothing in the lower half of the band.
pub fn cymbal(seconds: usize) -> Array1<f32> {
    let mut hiss = white_noise(1, seconds * RATE as usize, 3).remove_axis(Axis(0));
    for _ in 0..12 {
        (1..hiss.len()).rev().for_each(|n| hiss[n] = (hiss[n] - hiss[n - 1]) / 2.0);
    }
    hiss.iter().enumerate().map(|(n, sample)| 0.05 * sample * (-((n % 2000) as f32) / 300.0).exp()).collect()
}

pub fn talkers(count: usize, seconds: f32, rate: u32) -> Vec<Array1<f32>> {
    (0..count as u64).map(|seed| talker(seed, seconds, rate)).collect()
}

/// Speech at [`RATE`] that is silent outside the stretches, given in seconds.
pub fn only_during(mut speech: Array1<f32>, stretches: &[Range<f32>]) -> Array1<f32> {
    for (n, sample) in speech.iter_mut().enumerate() {
        let inside =
            |stretch: &Range<f32>| (n as f32 / RATE as f32 - stretch.start).min(stretch.end - n as f32 / RATE as f32);
        *sample *= stretches.iter().map(|stretch| (50.0 * inside(stretch)).clamp(0.0, 1.0)).sum::<f32>();
    }
    speech
}

pub fn around(radius: f64, turn: f64) -> Position {
    let (sine, cosine) = (std::f64::consts::TAU * turn).sin_cos();
    [CENTRE[0] + radius * cosine, CENTRE[1] + radius * sine, CENTRE[2] + 0.1 * radius]
}

/// Seat k of seven around the table, taken two apart.
pub fn seat(k: usize) -> Position {
    around(1.2, 0.03 + 2.0 * k as f64 / 7.0)
}

pub fn ring(microphones: usize) -> Vec<Position> {
    (0..microphones).map(|m| around(0.08, m as f64 / microphones as f64)).collect()
}

/// A microphone 25 cm before each of the seats.
pub fn close_to(seats: &[usize]) -> Vec<Position> {
    seats.iter().map(|&k| around(0.95, 0.03 + 2.0 * k as f64 / 7.0)).collect()
}

pub fn responses(seat_number: usize, microphones: &[Position], rate: u32) -> Array2<f32> {
    ROOM.responses(seat(seat_number), microphones, rate).unwrap()
}

#[derive(Clone)]
pub struct Scene {
    pub rate: u32,
    /// (sources, microphones, samples)
    pub images: Array3<f32>,
    pub mix: Array2<f32>,
}

impl Scene {
    /// Talker k in seat k.
    pub fn in_room(dry: &[Array1<f32>], microphones: &[Position], rate: u32) -> Self {
        Self::at(dry, &(0..dry.len()).map(seat).collect::<Vec<_>>(), microphones, rate)
    }

    /// Talker k at place k.
    pub fn at(dry: &[Array1<f32>], places: &[Position], microphones: &[Position], rate: u32) -> Self {
        let image = |(dry, &place): (&Array1<f32>, &Position)| {
            render(dry.view(), ROOM.responses(place, microphones, rate).unwrap().view()).slice_move(s![.., ..dry.len()])
        };
        Self::of(&dry.iter().zip(places).map(image).collect::<Vec<_>>(), rate)
    }

    /// Talker k on path k.
    pub fn moving(dry: &[Array1<f32>], paths: &[Trajectory], microphones: &[Position]) -> Self {
        let image = |(dry, path): (&Array1<f32>, &Trajectory)| {
            ROOM.render_moving(dry.view(), path, microphones, RATE).unwrap().slice_move(s![.., ..dry.len()])
        };
        Self::of(&dry.iter().zip(paths).map(image).collect::<Vec<_>>(), RATE)
    }

    /// Talker k in seat k, with a head that sways.
    pub fn swaying(dry: &[Array1<f32>], microphones: &[Position]) -> Self {
        let paths: Vec<_> =
            (0..dry.len()).map(|k| Trajectory::still(seat(k)).swaying(0.015, k as u64).unwrap()).collect();
        Self::moving(dry, &paths, microphones)
    }

    /// Everyone talking at once around a small ring.
    pub fn plain(microphones: usize, sources: usize, seconds: f32) -> Self {
        Self::in_room(&talkers(sources, seconds, RATE), &ring(microphones), RATE)
    }

    /// Each source by its row of `gains`, with no room.
    pub fn panned(dry: &[Array1<f32>], gains: &Array2<f32>) -> Self {
        let image = |(dry, gains): (&Array1<f32>, ArrayView1<f32>)| &gains.insert_axis(Axis(1)) * dry;
        Self::of(&dry.iter().zip(gains.rows()).map(image).collect::<Vec<_>>(), RATE)
    }

    /// Adds the microphones' own noise, 60 dB down.
    fn of(images: &[Array2<f32>], rate: u32) -> Self {
        let images = ndarray::stack(Axis(0), &images.iter().map(|image| image.view()).collect::<Vec<_>>()).unwrap();
        let mix = images.sum_axis(Axis(0));
        let noise = white_noise(mix.nrows(), mix.ncols(), 5) * 1e-3 * mix.std(0.0);
        Self { rate, images, mix: mix + noise }
    }

    /// Told the count, at the first microphone.
    pub fn options(&self) -> Options {
        Options { sources: Some(self.images.dim().0), reference_microphone: Some(0), ..Options::default() }
    }

    pub fn separate(&self, options: &Options) -> Separation {
        let separation = unmix::separate(self.mix.view(), self.rate, options).unwrap();
        assert_eq!(separation.tracks.ncols(), self.mix.ncols());
        assert!(separation.tracks.iter().chain(separation.residual.iter().flatten()).all(|sample| sample.is_finite()));
        separation
    }

    /// For each source: its best track, and by how many dB that has a better SDR than its microphone.
    pub fn gains(&self, separation: &Separation) -> Vec<(usize, f64)> {
        let gain = |source: usize, track: usize| {
            let microphone = separation.summary.microphones[track];
            let sdr = |signal| metrics::sdr(self.images.slice(s![source, microphone, ..]), signal).unwrap();
            sdr(separation.tracks.row(track)) - sdr(self.mix.row(microphone))
        };
        let best = |source: usize| {
            let image = |track: usize| self.images.slice(s![source, separation.summary.microphones[track], ..]);
            let miss = |track: usize| error_db(image(track), separation.tracks.row(track));
            let track = (0..separation.tracks.nrows()).min_by(|&a, &b| miss(a).total_cmp(&miss(b))).unwrap();
            (track, gain(source, track))
        };
        (0..self.images.dim().0).map(best).collect()
    }

    /// The gain of the source that gains least.
    pub fn worst(&self, separation: &Separation) -> f64 {
        self.gains(separation).into_iter().map(|(_, gain)| gain).fold(f64::INFINITY, f64::min)
    }

    pub fn gain_by(&self, method: Method) -> f64 {
        self.worst(&self.separate(&Options { method, ..self.options() }))
    }
}

/// The plain difference against what is wanted, which forgives neither a filter, a delay nor a level.
pub fn error_db(wanted: ArrayView1<f32>, got: ArrayView1<f32>) -> f32 {
    let error = &got - &wanted;
    10.0 * (error.dot(&error) / wanted.dot(&wanted)).log10()
}

/// [`talker`] at [`RATE`] with a timbre of their own. Without one they differ in little but pitch, and pass for one person.
pub fn person(seed: u64, seconds: f32) -> Array1<f32> {
    let mut speech = talker(seed, seconds, RATE);
    // An echo within 2 ms is a comb over the spectrum.
    let lag = 4 + seed as usize;
    (lag..speech.len()).rev().for_each(|n| speech[n] = 0.9 * (speech[n] - 0.4 * speech[n - lag]));
    speech
}

/// Each talker speaks during their own stretches, in seconds.
pub fn conversation(turns: &[&[Range<f32>]], seconds: f32) -> Vec<Array1<f32>> {
    turns.iter().enumerate().map(|(k, turns)| only_during(person(k as u64, seconds), turns)).collect()
}

/// The share of the wanted amplitude that is there during a stretch.
pub fn kept(wanted: ArrayView1<f32>, got: ArrayView1<f32>, seconds: &Range<f32>) -> f32 {
    let during = s![(seconds.start * RATE as f32) as usize..(seconds.end * RATE as f32) as usize];
    wanted.slice(during).dot(&got.slice(during)) / wanted.slice(during).pow2().sum()
}

/// Asserts a floor, and shows the figure when a test fails or is run with `--nocapture`.
#[track_caller]
pub fn at_least(what: &str, db: impl Into<f64>, floor: f64) {
    let db = db.into();
    println!("{what}: {db:.1} dB, floor {floor:.1}");
    assert!(db >= floor, "{what}: {db:.1} dB is under {floor:.1}");
}
