//! What goes wrong with a channel, or happens while people talk.

use std::f32::consts::TAU;
use std::ops::Range;

use anyhow::Result;
use fastrand::Rng;
use ndarray::{Array1, Array2, Array3, ArrayView1, Axis, concatenate, s};
use unmix::room::{Position, Shoebox, render, white_noise};

use crate::scene::Setup;
use crate::signal::{amplitude, high_passed, low_passed, rms, stretched, uniform};

/// Pasted music lasts this long.
const INTRO_SECONDS: f32 = 8.0;
/// A change takes this long.
const CHANGE_SECONDS: f32 = 0.4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Event {
    /// The same conversations undisturbed
    Nothing,
    /// The last channel holds only static
    Static,
    /// It does from the middle on
    TurnsToStatic,
    /// It holds only faint noise for 7 s
    Dropout,
    /// It keeps only its bass
    OnlyBass,
    /// Its clock is 20 to 100 ppm off
    TwoClocks,
    /// One sample in 500 overflows and wraps around
    Wrapped,
    /// The recorder's mix is the first channel
    MixFirst,
    /// One microphone on both channels, each with its hiss; good if refused
    Mono,
    /// Nobody speaks; good if there are no turns
    RoomTone,
    /// The last channel's gain changes by 6 to 15 dB
    Knob,
    /// Each channel has automatic gain control of up to 12 dB
    AutomaticGain,
    /// The array is turned by 90 degrees
    Turned,
    /// The first talker changes seat
    NewSeat,
    /// The first two talkers swap seats
    Swap,
    /// The last talker speaks for only 2 s
    FewWords,
    /// The last microphone is handled
    Handling,
    /// Wind blows on it
    Gusts,
    /// A fan is switched on
    Fan,
    /// Music is pasted onto all channels before the talk
    Music,
    /// A door slams
    Door,
    /// A click track has a channel of its own, and leaks from the first talker's headphones
    Click,
    /// The last talker is on a line, and comes from a loudspeaker 40 to 150 ms late
    Caller,
}

/// Where a scene takes place.
pub struct Stage<'a> {
    pub room: Shoebox,
    pub table: Position,
    pub microphones: &'a [Position],
    pub mouths: &'a [Position],
    pub rate: u32,
}

impl Stage<'_> {
    fn samples(&self, seconds: f32) -> usize {
        (seconds * self.rate as f32) as usize
    }

    /// From 0 before the middle of so many samples to 1 after it.
    fn change(&self, length: usize) -> Array1<f32> {
        let share = |n: usize| (n as f32 - length as f32 / 2.0) / self.samples(CHANGE_SECONDS) as f32;
        Array1::from_shape_fn(length, |n| share(n).clamp(0.0, 1.0))
    }

    /// (microphones, samples) of a sound from a corner, at unit power.
    fn in_corner(&self, sound: &Array1<f32>) -> Result<Array2<f32>> {
        let responses = self.room.responses([0.4, 0.5, 1.0], self.microphones, self.rate)?;
        let heard = render(sound.view(), responses.view()).slice_move(s![.., ..sound.len()]);
        Ok(&heard / rms(&heard))
    }

    /// A place turned about the table's middle.
    fn turned(&self, [x, y, z]: Position, angle: f64) -> Position {
        let ((sine, cosine), [dx, dy]) = (angle.sin_cos(), [x - self.table[0], y - self.table[1]]);
        [self.table[0] + cosine * dx - sine * dy, self.table[1] + sine * dx + cosine * dy, z]
    }

    /// Of the seats as far from the table as a talker's, the one that is furthest from everybody.
    fn free_seat(&self, mouth: Position) -> Position {
        let room = |seat: &Position| {
            self.mouths.iter().map(|other| (seat[0] - other[0]).hypot(seat[1] - other[1])).fold(f64::MAX, f64::min)
        };
        let seats = (1..12).map(|step| self.turned(mouth, f64::from(step) * std::f64::consts::TAU / 12.0));
        seats.max_by(|a, b| room(a).total_cmp(&room(b))).unwrap_or(mouth)
    }
}

impl Event {
    /// Whether it can happen to a set-up, and leaves something to separate.
    pub fn suits(self, setup: Setup) -> bool {
        match self {
            Self::Static | Self::TurnsToStatic | Self::Dropout | Self::OnlyBass => {
                matches!(setup, Setup::Ring | Setup::Line)
            }
            Self::Turned | Self::NewSeat | Self::Swap => setup == Setup::Ring,
            Self::Mono => setup == Setup::Pair,
            Self::MixFirst | Self::Gusts | Self::Click | Self::Caller => setup == Setup::Lapel,
            _ => true,
        }
    }

    /// Changes who speaks when, in the dry (talkers, samples).
    pub fn change_talk(self, stage: &Stage, dry: &mut Array2<f32>) {
        if self == Self::Music {
            *dry = concatenate![Axis(1), Array2::zeros((dry.nrows(), stage.samples(INTRO_SECONDS))), *dry];
        } else if self == Self::FewWords {
            let mut last = dry.slice_mut(s![-1, ..]);
            last.iter_mut().filter(|sample| **sample != 0.0).skip(stage.samples(2.0)).for_each(|sample| *sample = 0.0);
        }
    }

    /// (microphones, samples) of a talker, given how they are heard from any one place.
    pub fn heard(
        self,
        stage: &Stage,
        talker: usize,
        mouth: Position,
        hear: impl Fn(Position) -> Result<Array2<f32>>,
    ) -> Result<Array2<f32>> {
        let later = match self {
            Self::Turned => stage.turned(mouth, std::f64::consts::FRAC_PI_2),
            Self::NewSeat if talker == 0 => stage.free_seat(mouth),
            Self::Swap if talker < 2 => stage.mouths.get(1 - talker).copied().unwrap_or(mouth),
            _ => return hear(mouth),
        };
        let before = hear(mouth)?;
        Ok((hear(later)? - &before) * stage.change(before.ncols()) + before)
    }

    /// Changes the (talkers and then the noise, microphones, samples) of a scene. Returns the samples of any loud noise.
    pub fn disturb(
        self,
        stage: &Stage,
        dry: &Array2<f32>,
        parts: &mut Array3<f32>,
        random: &mut Rng,
    ) -> Result<Vec<Range<usize>>> {
        let (loud, noise) = (self.loud(stage, parts.dim().2), parts.dim().0 - 1);
        if let Some(sound) = self.noise(stage, parts.dim().2, &loud, random)? {
            let level = rms(&parts.sum_axis(Axis(0)));
            parts.index_axis_mut(Axis(0), noise).scaled_add(level, &sound);
        }
        self.rewire(stage, dry, parts, random);
        // The echo of a noise is part of it.
        Ok(loud.into_iter().map(|loud| loud.start..loud.end + stage.samples(0.5)).collect())
    }

    fn loud(self, stage: &Stage, length: usize) -> Vec<Range<usize>> {
        let from = |starts: &[usize], seconds: f32| {
            starts.iter().map(|&start| start..start + stage.samples(seconds)).collect()
        };
        match self {
            Self::Handling | Self::Gusts => from(&[length / 4, 2 * length / 3], 2.0),
            Self::Door => from(&[length / 2], 0.3),
            Self::Music => from(&[0], INTRO_SECONDS),
            _ => Vec::new(),
        }
    }

    /// (microphones, samples) that are added to the scene, against its level.
    fn noise(
        self,
        stage: &Stage,
        length: usize,
        loud: &[Range<usize>],
        random: &mut Rng,
    ) -> Result<Option<Array2<f32>>> {
        let mut under = |hertz: f32| {
            let noise = low_passed(white_noise(1, length, random.u64(..)).row(0), hertz, stage.rate, 2);
            &noise / rms(&noise)
        };
        let inside = Array1::from_shape_fn(length, |n| f32::from(loud.iter().any(|loud| loud.contains(&n))));
        let mut sound = Array2::zeros((stage.microphones.len(), length));
        match self {
            Self::Handling | Self::Gusts => {
                let rumble = under(if self == Self::Gusts { 100.0 } else { 1200.0 }) * under(8.0).pow2() * inside * 3.0;
                sound.row_mut(stage.microphones.len() - 1).assign(&rumble);
            }
            Self::Fan => sound = stage.in_corner(&(under(1200.0) * stage.change(length)))? * amplitude(-15.0),
            Self::Door => {
                let decay = |n: usize| (-(n.saturating_sub(loud[0].start) as f32) / stage.samples(0.04) as f32).exp();
                sound = stage.in_corner(&(under(1200.0) * inside * Array1::from_shape_fn(length, decay)))?;
            }
            Self::Music => sound += &(tune(stage, length, random) * inside),
            _ => return Ok(None),
        }
        Ok(Some(sound))
    }

    /// What happens between the microphones and the file.
    fn rewire(self, stage: &Stage, dry: &Array2<f32>, parts: &mut Array3<f32>, random: &mut Rng) {
        let (noise, last, length) = (parts.dim().0 - 1, parts.dim().1 - 1, parts.dim().2);
        let mix = parts.sum_axis(Axis(0));
        let (level, hiss) = (rms(&mix), white_noise(2, length, random.u64(..)));
        let sign = if random.bool() { 1.0 } else { -1.0 };
        let mut replace = |share: Array1<f32>, db: f64| {
            parts.index_axis_mut(Axis(1), last).zip_mut_with(&share, |sample, share| *sample *= 1.0 - share);
            parts.slice_mut(s![noise, last, ..]).scaled_add(level * amplitude(db), &(share * hiss.row(0)));
        };
        match self {
            Self::Static => replace(Array1::ones(length), uniform(random, -15.0..10.0)),
            Self::TurnsToStatic => replace(stage.change(length), uniform(random, -15.0..10.0)),
            Self::Dropout => {
                let during = length / 3..length / 3 + stage.samples(7.0);
                replace(Array1::from_shape_fn(length, |n| f32::from(during.contains(&n))), -60.0);
            }
            Self::OnlyBass => through(parts, last, |part| low_passed(part, 120.0, stage.rate, 6)),
            Self::TwoClocks => {
                let drift = sign * uniform(random, 20e-6..100e-6);
                through(parts, last, |part| stretched(part, drift));
            }
            Self::Knob => {
                let db = sign * uniform(random, 6.0..15.0);
                let gains = stage.change(length).mapv(|share| amplitude(db * f64::from(share)));
                through(parts, last, |part| &part * &gains);
            }
            Self::AutomaticGain => {
                for (channel, sound) in mix.outer_iter().enumerate() {
                    let gains = automatic_gain(sound, stage.rate);
                    through(parts, channel, |part| &part * &gains);
                }
            }
            Self::Wrapped => {
                let mut sizes: Vec<f32> = mix.iter().map(|sample| sample.abs()).collect();
                *parts /= *sizes.select_nth_unstable_by(mix.len() - mix.len() / 500, f32::total_cmp).1;
            }
            Self::MixFirst => *parts = concatenate![Axis(1), parts.sum_axis(Axis(1)).insert_axis(Axis(1)), *parts],
            Self::Mono => {
                *parts = parts.select(Axis(1), &[0, 0]);
                parts.index_axis_mut(Axis(0), noise).scaled_add(level * amplitude(-45.0), &hiss);
            }
            Self::RoomTone => parts.slice_mut(s![..noise, .., ..]).fill(0.0),
            Self::Click => {
                let beat = |n: usize| (n % stage.samples(0.5)) as f32 / stage.rate as f32;
                let clicks = Array1::from_shape_fn(length, |n| {
                    level * (TAU * 2000.0 * beat(n)).sin() * (1.0 - beat(n) / 0.02).max(0.0)
                });
                *parts = concatenate![Axis(1), *parts, Array3::zeros((noise + 1, 1, length))];
                parts.slice_mut(s![noise, last + 1, ..]).scaled_add(5.0, &clicks);
                parts.slice_mut(s![noise, 0, 20..]).scaled_add(1.0, &clicks.slice(s![..length - 20]));
            }
            Self::Caller => {
                let (late, caller) = (stage.samples(uniform(random, 0.04..0.15) as f32), noise - 1);
                let early = parts.slice(s![caller, .., ..length - late]).to_owned();
                parts.index_axis_mut(Axis(0), caller).fill(0.0);
                parts.slice_mut(s![caller, .., late..]).scaled_add(2.0, &early);
                parts.index_axis_mut(Axis(1), last).fill(0.0);
                parts.slice_mut(s![caller, last, ..]).scaled_add(level, &dry.row(caller));
            }
            _ => (),
        }
    }

    /// (channels, samples) as the file holds them.
    pub fn recorded(self, parts: &Array3<f32>) -> Array2<f32> {
        let mix = parts.sum_axis(Axis(0));
        if self == Self::Wrapped { mix.mapv(|sample| (sample + 1.0).rem_euclid(2.0) - 1.0) } else { mix }
    }
}

/// Puts every part of one channel through the same effect.
fn through(parts: &mut Array3<f32>, channel: usize, effect: impl Fn(ArrayView1<f32>) -> Array1<f32>) {
    for mut part in parts.index_axis_mut(Axis(1), channel).outer_iter_mut() {
        let changed = effect(part.view());
        part.assign(&changed);
    }
}

/// It falls within 30 ms when the sound gets loud, and rises again over 2 s.
fn automatic_gain(sound: ArrayView1<f32>, rate: u32) -> Array1<f32> {
    let target = 3.0 * rms(sound);
    let mut level = target;
    sound.mapv(|sample| {
        level += (sample.abs() - level) / (if sample.abs() > level { 0.03 } else { 2.0 } * rate as f32);
        (target / level).clamp(1.0, 4.0)
    })
}

/// Plucked notes of a pentatonic scale, four a second, at about unit power.
fn tune(stage: &Stage, length: usize, random: &mut Rng) -> Array1<f32> {
    let beat = stage.samples(0.25);
    let pitches: Vec<f32> = (0..=length / beat).map(|_| 220.0 * (random.u8(..10) as f32 / 5.0).exp2()).collect();
    let notes = Array1::from_shape_fn(length, |n| {
        let time = (n % beat) as f32 / stage.rate as f32;
        let overtone = |k: u8| (TAU * f32::from(k) * pitches[n / beat] * time).sin() / f32::from(k);
        2.0 * (1..5).map(overtone).sum::<f32>() * (-8.0 * time).exp()
    });
    high_passed(notes.view(), 60.0, stage.rate, 1)
}
