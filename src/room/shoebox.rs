//! A rectangular room by the image-source method (Allen and Berkley, 1979).
//!
//! Each mirror image of the source, d metres away after n reflections, adds an impulse of height
//! βⁿ / d after d / c seconds. β comes from Eyring's formula, RT60 = 24 ln 10 · V / (−c S ln β²).
//!
//! Perfect mirrors ring far longer than that, because sound that runs along the room's length
//! meets few walls, and impulses of one sign pile up at low frequencies. Real walls scatter. So
//! past the early reflections an image keeps its place, but takes a random sign and the mean number
//! of reflections for its distance, n = d S / 4V.

use std::{
    f64::consts::{LN_10, PI},
    ops::RangeInclusive,
};

use ndarray::Array2;
use rayon::prelude::*;

use super::{
    Error, Position, SPEED_OF_SOUND, check_rate,
    delay::{REACH, add_impulse},
    distance,
};

/// Up to this many reflections, the walls are mirrors.
const EARLY_REFLECTIONS: u32 = 2;
/// Bounds the work for one response to a few seconds.
const MOST_IMAGES: f64 = 1e8;
/// In seconds: longer than in any cathedral.
const LONGEST_RT60: f64 = 20.0;
/// In metres: the level of a point source has no bound as it nears a microphone.
pub(super) const NEAREST: f64 = 0.01;

/// A rectangular room whose walls all absorb alike, at every frequency.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shoebox {
    /// Length, width and height in metres.
    pub size: [f64; 3],
    /// The seconds in which sound decays by 60 dB; 0 leaves the direct sound alone.
    pub rt60: f64,
}

impl Shoebox {
    /// The lengths that a side may have, in metres.
    pub const SIDES: RangeInclusive<f64> = 0.5..=200.0;

    /// The impulse responses from `source` to omnidirectional `microphones`, as
    /// (microphones, taps). They have no delay but the path's, and a gain of 1 at one metre.
    pub fn responses(&self, source: Position, microphones: &[Position], rate: u32) -> Result<Array2<f32>, Error> {
        check_rate(rate)?;
        self.check(source, microphones)?;
        let horizon = self.horizon(source, microphones);
        let samples_per_metre = f64::from(rate) / SPEED_OF_SOUND;
        let taps = self.taps(farthest(source, microphones), rate);

        let mut responses = vec![0.0; microphones.len() * taps];
        responses.par_chunks_mut(taps).zip(microphones).for_each(|(response, &microphone)| {
            let direct = distance(source, microphone);
            add_impulse(response, direct * samples_per_metre, direct.recip() as f32);
            if self.rt60 > 0.0 {
                self.for_each_echo(source, microphone, horizon, |metres, gain| {
                    add_impulse(response, metres * samples_per_metre, gain as f32);
                });
            }
        });
        Ok(Array2::from_shape_vec((microphones.len(), taps), responses).expect("one row a microphone"))
    }

    /// The length of the longest path that is heard.
    pub(super) fn horizon(&self, source: Position, microphones: &[Position]) -> f64 {
        farthest(source, microphones) + SPEED_OF_SOUND * self.rt60
    }

    /// The length of the responses to a source whose farthest microphone is `metres` away.
    pub(super) fn taps(&self, metres: f64, rate: u32) -> usize {
        ((metres + SPEED_OF_SOUND * self.rt60) * (f64::from(rate) / SPEED_OF_SOUND)) as usize + REACH + 2
    }

    pub(super) fn check_size(&self) -> Result<(), Error> {
        if self.size.iter().all(|side| Self::SIDES.contains(side)) { Ok(()) } else { Err(Error::Size(self.size)) }
    }

    /// The RT60 that takes about so many `images`, rounded up to the tenth of a second that a message shows.
    pub(super) fn longest_rt60(&self, images: f64) -> f64 {
        // There is one image in each room's volume of the sphere that sound fills in RT60.
        let seconds = (images * self.volume() * 0.75 / PI).cbrt() / SPEED_OF_SOUND;
        ((10.0 * seconds).ceil() / 10.0).min(LONGEST_RT60)
    }

    pub(super) fn check(&self, source: Position, microphones: &[Position]) -> Result<(), Error> {
        self.check_size()?;
        let longest = self.longest_rt60(MOST_IMAGES);
        if !(0.0..=longest).contains(&self.rt60) {
            return Err(Error::Rt60 { rt60: self.rt60, longest });
        }
        let inside = |position: &Position| position.iter().zip(self.size).all(|(x, side)| (0.0..=side).contains(x));
        if let Some(&outside) = microphones.iter().chain([&source]).find(|position| !inside(position)) {
            return Err(Error::Outside(outside));
        }
        if microphones.iter().any(|&microphone| distance(source, microphone) < NEAREST) {
            return Err(Error::Touching(source));
        }
        Ok(())
    }

    fn volume(&self) -> f64 {
        self.size.iter().product()
    }

    /// The mean distance between two reflections, 4V / S.
    pub(super) fn mean_free_path(&self) -> f64 {
        let [length, width, height] = self.size;
        2.0 * self.volume() / (length * width + width * height + height * length)
    }

    /// ln β, in a room with echoes.
    pub(super) fn ln_beta(&self) -> f64 {
        -3.0 * LN_10 * self.mean_free_path() / (SPEED_OF_SOUND * self.rt60)
    }

    /// βⁿ: what is left of a wave after so many `reflections` by mirrors.
    pub(super) fn reflected(&self, reflections: u32) -> f64 {
        if reflections == 0 { 1.0 } else { (self.ln_beta() * f64::from(reflections)).exp() }
    }

    /// Where along `axis` the image of `source` is, `cell` rooms away.
    pub(super) fn image(&self, source: Position, axis: usize, cell: i32) -> f64 {
        let side = self.size[axis];
        f64::from(cell) * side + if cell % 2 == 0 { source[axis] } else { side - source[axis] }
    }

    /// Calls `arrive` with the path length and the gain of each image within `horizon` metres.
    fn for_each_echo(&self, source: Position, microphone: Position, horizon: f64, mut arrive: impl FnMut(f64, f64)) {
        let free_path = self.mean_free_path();
        let ln_beta = self.ln_beta();
        // Along one axis: each image's cell, whose size is its number of reflections, and its squared distance.
        let [along, across, above] = [0, 1, 2].map(|axis| {
            let cells = (horizon / self.size[axis]) as i32 + 1;
            let image = |cell: i32| (cell, (self.image(source, axis, cell) - microphone[axis]).powi(2));
            (-cells..=cells).map(image).collect::<Vec<_>>()
        });
        for &(i, x) in &along {
            for &(j, y) in &across {
                for &(k, z) in above.iter().filter(|(_, z)| x + y + z <= horizon * horizon) {
                    let metres = (x + y + z).sqrt();
                    let gain = match reflections([i, j, k]) {
                        0 => continue,
                        early @ ..=EARLY_REFLECTIONS => self.reflected(early),
                        _ => scattered_sign([i, j, k]) * (ln_beta * metres / free_path).exp(),
                    };
                    arrive(metres, gain / metres);
                }
            }
        }
    }
}

fn farthest(source: Position, microphones: &[Position]) -> f64 {
    microphones.iter().map(|&microphone| distance(source, microphone)).fold(0.0, f64::max)
}

#[inline(always)]
fn reflections([i, j, k]: [i32; 3]) -> u32 {
    i.unsigned_abs() + j.unsigned_abs() + k.unsigned_abs()
}

/// The cells of the source and of the images that mirrors make, each with its number of reflections.
pub(super) fn mirrored_cells() -> impl Iterator<Item = ([i32; 3], u32)> {
    let span = || -EARLY_REFLECTIONS.cast_signed()..=EARLY_REFLECTIONS.cast_signed();
    let cells = span().flat_map(move |i| span().flat_map(move |j| span().map(move |k| [i, j, k])));
    cells.map(|cell| (cell, reflections(cell))).filter(|&(_, count)| count <= EARLY_REFLECTIONS)
}

/// ±1, by the image's cell alone, so that every microphone hears the same wave.
pub(super) fn scattered_sign(cell: [i32; 3]) -> f64 {
    let key = cell.iter().fold(0, |key, &index| (key << 21) ^ u64::from(index.cast_unsigned() & 0x1f_ffff));
    // Neighbouring seeds give related first draws, so draw from a generator that the first one seeds.
    if fastrand::Rng::with_seed(key).fork().bool() { 1.0 } else { -1.0 }
}
