//! A source that moves through a shoebox.
//!
//! The dry sound is cut into short pieces, and what the microphones hear of them is added up. The direct sound and the
//! mirrored reflections are read from the piece with a delay and a gain that follow the source sample by sample, so
//! they have its Doppler shift and no comb filter. The scattered reflections are too many for that: a piece goes through
//! their response at the place where it is spoken, and fades into the next.

use std::f32::consts::PI;

use ndarray::{Array1, Array2, ArrayView1, s};
use rayon::prelude::*;

use super::{
    Error, Position, SPEED_OF_SOUND, Shoebox, Trajectory, check_rate,
    delay::{OVERSAMPLING, REACH, oversample},
    distance, render,
    scattered::Scattered,
    shoebox::{NEAREST, mirrored_cells},
};

/// A walker covers about 12 cm in a piece.
const PIECES_A_SECOND: u32 = 8;
/// Within each of a piece's steps, delays and gains change at a steady rate.
const STEPS: usize = 32;
/// A piece is this many times as long as a cross-fade. A fade between unlike responses loses power, so it is short.
const FADES: usize = 4;
/// Bounds the work for one response. It is less than for a still source, since every piece has responses of its own.
const MOST_IMAGES: f64 = 1e7;

impl Shoebox {
    /// What `microphones` hear of `dry` from a source that moves, as (microphones, samples). The first sample is at
    /// 0 s of the trajectory. The result is as long as `dry`: pad that to hear the room die away.
    ///
    /// ```
    /// use unmix::room::{Shoebox, Trajectory, white_noise};
    ///
    /// let room = Shoebox { size: [5.0, 4.0, 2.7], rt60: 0.3 };
    /// let walker = Trajectory::walk(&[(0.0, [1.0, 3.0, 1.6]), (2.0, [3.0, 3.0, 1.6])])?.swaying(0.01, 1)?;
    /// let dry = white_noise(1, 16_000, 1);
    /// let heard = room.render_moving(dry.row(0), &walker, &[[2.4, 2.0, 1.2], [2.6, 2.0, 1.2]], 8000)?;
    /// assert_eq!(heard.dim(), (2, 16_000));
    /// # Ok::<(), unmix::room::Error>(())
    /// ```
    pub fn render_moving(
        &self,
        dry: ArrayView1<f32>,
        trajectory: &Trajectory,
        microphones: &[Position],
        rate: u32,
    ) -> Result<Array2<f32>, Error> {
        let taps = self.moving_taps(trajectory, microphones, rate)?;
        let renderer = Renderer {
            room: self,
            trajectory,
            microphones,
            rate: f64::from(rate),
            piece: (rate / PIECES_A_SECOND) as usize,
            taps,
            scattered: (self.rt60 > 0.0).then(|| Scattered::new(*self, taps, rate)),
        };
        // A piece of silence comes first, to hold the first fade and the ringing before the first sample.
        let lead = renderer.piece as isize;
        let starts: Vec<_> = (-lead..dry.len() as isize).step_by(renderer.piece).collect();
        let mut heard = Array2::zeros((microphones.len(), dry.len()));
        // Pieces are added in order, so that the sum is the same for any number of threads.
        for starts in starts.chunks(4 * rayon::current_num_threads()) {
            let parts: Vec<_> = starts.par_iter().filter_map(|&at| Some((at, renderer.hear(dry, at)?))).collect();
            for (start, part) in parts {
                let first = start.max(0);
                let end = (start + part.ncols() as isize).min(dry.len() as isize);
                heard.slice_mut(s![.., first..end]).scaled_add(1.0, &part.slice(s![.., first - start..end - start]));
            }
        }
        Ok(heard)
    }

    /// Checks a moving source, and gives the length of its longest response.
    pub(crate) fn moving_taps(
        &self,
        trajectory: &Trajectory,
        microphones: &[Position],
        rate: u32,
    ) -> Result<usize, Error> {
        check_rate(rate)?;
        self.check_size()?;
        let longest = self.longest_rt60(MOST_IMAGES);
        if !(0.0..=longest).contains(&self.rt60) {
            return Err(Error::MovingRt60 { rt60: self.rt60, longest });
        }
        let leeway = trajectory.leeway();
        for place in trajectory.places() {
            self.check(place, microphones)?;
            if (0..3).any(|axis| place[axis].min(self.size[axis] - place[axis]) < leeway[axis]) {
                return Err(Error::SwaysOutside(place));
            }
        }
        let mut farthest = 0.0_f64;
        for &microphone in microphones {
            let distances = trajectory.distances_from(microphone);
            if *distances.start() < NEAREST {
                return Err(Error::Passing(microphone));
            }
            farthest = farthest.max(*distances.end());
        }
        Ok(self.taps(farthest, rate))
    }
}

struct Renderer<'a> {
    room: &'a Shoebox,
    trajectory: &'a Trajectory,
    microphones: &'a [Position],
    rate: f64,
    /// The samples in a piece.
    piece: usize,
    taps: usize,
    /// None in a room without echoes.
    scattered: Option<Scattered>,
}

impl Renderer<'_> {
    /// What the microphones hear of the piece that begins at sample `start`, from that sample on. None for silence.
    fn hear(&self, dry: ArrayView1<f32>, start: isize) -> Option<Array2<f32>> {
        let fade = self.piece / FADES;
        let sample = |index: isize| usize::try_from(index).ok().and_then(|index| dry.get(index)).map_or(0.0, |&x| x);
        let end = start + (self.piece + fade + REACH) as isize;
        let with_margins: Vec<_> = (start - REACH as isize..end).map(sample).collect();
        if with_margins.iter().all(|&sample| sample == 0.0) {
            return None;
        }
        let step = self.piece as f64 / STEPS as f64;
        let place = |index: usize| self.trajectory.at((start as f64 + index as f64 * step) / self.rate);
        let places: [Position; STEPS + 1] = std::array::from_fn(place);
        let middle = places[STEPS / 2 + STEPS / FADES / 2];
        let horizon = self.room.horizon(middle, self.microphones);

        let length = self.piece + fade + self.taps;
        let mut heard = match &self.scattered {
            Some(scattered) => {
                let rise = |n: usize| 0.5 - 0.5 * (PI * (n as f32 / fade as f32).min(1.0)).cos();
                let mut faded = Array1::zeros(length);
                for n in 0..self.piece + fade {
                    faded[n] = with_margins[REACH + n] * (rise(n) - rise(n.saturating_sub(self.piece)));
                }
                render(faded.view(), scattered.responses(middle, self.microphones, horizon).view())
            }
            None => Array2::zeros((self.microphones.len(), length)),
        };

        let fine = oversample(&with_margins);
        for (cell, reflections) in mirrored_cells() {
            let images = places.map(|place| std::array::from_fn(|axis| self.room.image(place, axis, cell[axis])));
            let reflected = self.room.reflected(reflections);
            for (&microphone, mut heard) in self.microphones.iter().zip(heard.outer_iter_mut()) {
                let metres = images.map(|image| distance(image, microphone));
                if reflections == 0 || (self.scattered.is_some() && metres[STEPS / 2] <= horizon) {
                    self.add_arrival(heard.as_slice_mut().expect("a row is contiguous"), &fine, &metres, reflected);
                }
            }
        }
        Some(heard)
    }

    /// Adds the oversampled piece `fine` as it arrives from an image that is `metres` away at the ends of the steps.
    fn add_arrival(&self, heard: &mut [f32], fine: &[f32], metres: &[f64; STEPS + 1], reflected: f64) {
        let step = self.piece as f64 / STEPS as f64;
        // Delays are rounded to a power of two, which makes their sums exact: a sample then falls in one step only,
        // even where two pieces meet.
        let delay = |index: usize| (metres[index] * self.rate / SPEED_OF_SOUND * 65_536.0).round() / 65_536.0;
        let arrivals: [f64; STEPS + 1] = std::array::from_fn(|index| index as f64 * step + delay(index));
        let fine_step = step * OVERSAMPLING as f64;
        for index in 0..STEPS {
            let [from, to] = [arrivals[index], arrivals[index + 1]];
            let [first_gain, last_gain] = [metres[index], metres[index + 1]].map(|metres| (reflected / metres) as f32);
            let first = from.ceil() as usize;
            let pace = (to - from).recip();
            let mut share = (first as f64 - from) * pace;
            for sample in heard.iter_mut().take(to.ceil() as usize).skip(first) {
                let spoken = (index as f64 + share) * fine_step;
                let before = spoken as u32;
                let [early, late] = [fine[before as usize], fine[before as usize + 1]];
                let value = early + (spoken - f64::from(before)) as f32 * (late - early);
                *sample += value * (first_gain + share as f32 * (last_gain - first_gain));
                share += pace;
            }
        }
    }
}
