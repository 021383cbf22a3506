//! Draws a recording: the room, the microphones, the people, the noise and each channel's electronics.

use std::f64::consts::{PI, TAU};

use anyhow::Result;
use fastrand::Rng;
use ndarray::{Array3, Axis, s};
use unmix::room::{Position, Shoebox, Trajectory, diffuse_noise, white_noise};

use crate::electronics::Electronics;
use crate::events::{Event, Stage};
use crate::score::Scene;
use crate::signal::{amplitude, pick, rms, uniform};
use crate::speech::{Voices, turns};

/// The heights of the table and of a mouth, in metres.
const TABLE: f64 = 0.78;
const MOUTH: f64 = 1.2;
/// Two talkers are at least this far apart, as seen from the table's middle.
const LEAST_ANGLE: f64 = PI / 6.0;

/// How the microphones stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Setup {
    /// 3 to 8 on a circle
    Ring,
    /// 4 in a row
    Line,
    /// 2, 5 to 30 cm apart
    Pair,
    /// One for each talker, 12 to 25 cm away
    Lapel,
    /// One for each talker, 30 to 70 cm away, with electronics of its own
    Wireless,
    /// The same, 50 to 100 cm away
    Phones,
}

impl Setup {
    /// The metres from a mouth to its own microphone.
    pub fn reach(self) -> Option<std::ops::Range<f64>> {
        match self {
            Self::Lapel => Some(0.12..0.25),
            Self::Wireless => Some(0.3..0.7),
            Self::Phones => Some(0.5..1.0),
            Self::Ring | Self::Line | Self::Pair => None,
        }
    }
}

/// A scene, and a few words on what was drawn. With an `event` it is a conversation, and the same one for every event.
pub fn draw(setup: Setup, event: Option<Event>, voices: &Voices, random: &mut Rng) -> Result<(Scene, String)> {
    let (rate, own) = (voices.rate, setup.reach().is_some());
    let at_once = random.f64() < 0.3 && event.is_none();
    let talkers = match setup {
        _ if own => pick(random, &[2, 2, 2, 3, 3, 4]),
        Setup::Ring | Setup::Line if !at_once => pick(random, &[1, 2, 2, 3, 3, 4, 5]),
        _ => pick(random, &[1, 2, 2, 3]),
    };
    let talkers = if event.is_some() { talkers.max(2) } else { talkers };
    let seconds = if at_once { uniform(random, 5.0..15.0) } else { uniform(random, 12.0..20.0) + 6.0 * talkers as f64 };
    let size = [4.6..7.5, 4.2..6.0, 2.5..3.1].map(|side| uniform(random, side));
    let room = Shoebox { size, rt60: uniform(random, 0.2..0.7) };
    let table = [size[0] / 2.0 + uniform(random, -0.2..0.2), size[1] / 2.0 + uniform(random, -0.2..0.2), TABLE];
    let mouths = mouths(setup, talkers, table, random);
    let microphones = microphones(setup, table, &mouths, random);

    let mut dry = voices.talk(talkers, seconds, at_once || talkers == 1, random);
    let event = event.unwrap_or(Event::Nothing);
    let stage = Stage { room, table, microphones: &microphones, mouths: &mouths, rate };
    event.change_talk(&stage, &mut dry);
    // The last part is the noise.
    let mut parts = Array3::zeros((talkers + 1, microphones.len(), dry.ncols()));
    for (k, &mouth) in mouths.iter().enumerate() {
        // Some lean to and fro, but not away from a lapel.
        let leans = setup != Setup::Lapel && random.f64() < 0.3;
        let sway = if leans { uniform(random, 0.05..0.1) } else { uniform(random, 0.01..0.04) };
        let seed = random.u64(..);
        let hear = |mouth| {
            Ok(room.render_moving(dry.row(k), &Trajectory::still(mouth).swaying(sway, seed)?, &microphones, rate)?)
        };
        let heard = event.heard(&stage, k, mouth, hear)?;
        parts.index_axis_mut(Axis(0), k).scaled_add(amplitude(uniform(random, -4.0..4.0)), &heard);
    }
    let snr = uniform(random, 12.0..40.0);
    let level = rms(&parts.sum_axis(Axis(0))) * amplitude(-snr);
    let hiss = white_noise(microphones.len(), dry.ncols(), random.u64(..)) * amplitude(-15.0);
    let noise = diffuse_noise(&microphones, dry.ncols(), rate, random.u64(..))? + hiss;
    parts.index_axis_mut(Axis(0), talkers).scaled_add(level, &noise);

    let apart = matches!(setup, Setup::Wireless | Setup::Phones);
    parts.axis_iter_mut(Axis(1)).for_each(|channel| Electronics::drawn(own, apart, random).apply(channel, rate));
    parts *= amplitude(uniform(random, -40.0..-24.0)) / rms(&parts.sum_axis(Axis(0)));

    let loud = event.disturb(&stage, &dry, &mut parts, random)?;

    let words = format!(
        "{talkers} {} on {} microphones, {seconds:.0} s, RT60 {:.2} s, SNR {snr:.0} dB",
        if at_once { "at once" } else { "in turn" },
        microphones.len(),
        room.rt60
    );
    let (mix, images) = (event.recorded(&parts), parts.slice_move(s![..talkers, .., ..]));
    Ok((Scene { rate, mix, images, turns: turns(&dry, rate), loud }, words))
}

fn around(centre: Position, radius: f64, angle: f64, height: f64) -> Position {
    [centre[0] + radius * angle.cos(), centre[1] + radius * angle.sin(), height]
}

fn mouths(setup: Setup, talkers: usize, table: Position, random: &mut Rng) -> Vec<Position> {
    let (angles, farthest): (Vec<f64>, f64) = if setup.reach().is_some() {
        let seats = talkers.max(random.usize(2..=4)) as f64;
        ((0..talkers).map(|k| TAU * (k as f64 + uniform(random, -0.2..0.2)) / seats).collect(), 1.1)
    } else {
        // Microphones in a row cannot tell front from back.
        let slack = if setup == Setup::Ring { TAU } else { PI } - LEAST_ANGLE * talkers as f64;
        let mut drawn: Vec<f64> = (0..talkers).map(|_| uniform(random, 0.0..slack)).collect();
        drawn.sort_by(f64::total_cmp);
        (drawn.iter().enumerate().map(|(k, angle)| angle + LEAST_ANGLE * (k as f64 + 0.5)).collect(), 1.5)
    };
    angles.into_iter().map(|angle| around(table, uniform(random, 0.7..farthest), angle, MOUTH)).collect()
}

fn microphones(setup: Setup, table: Position, mouths: &[Position], random: &mut Rng) -> Vec<Position> {
    let row = |count: usize, step: f64| {
        (0..count).map(|m| around(table, step * (m as f64 - (count - 1) as f64 / 2.0), 0.0, TABLE)).collect()
    };
    if let Some(reach) = setup.reach() {
        let reach = uniform(random, reach);
        let towards_table = |mouth: &Position| {
            let way: Position = std::array::from_fn(|axis| table[axis] - mouth[axis]);
            let share = reach * uniform(random, 0.8..1.2) / way.iter().map(|x| x * x).sum::<f64>().sqrt();
            std::array::from_fn(|axis| mouth[axis] + share * way[axis])
        };
        mouths.iter().map(towards_table).collect()
    } else if setup == Setup::Ring {
        let (count, radius) = (pick(random, &[3, 4, 4, 6, 8]), uniform(random, 0.03..0.1));
        (0..count).map(|m| around(table, radius, TAU * f64::from(m) / f64::from(count), TABLE)).collect()
    } else if setup == Setup::Line {
        row(4, uniform(random, 0.03..0.06))
    } else {
        row(2, uniform(random, 0.05..0.3))
    }
}
