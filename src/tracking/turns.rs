//! Who speaks when, from the finished tracks: each is compared with its own usual level, its noise and the other tracks.

use ndarray::ArrayView1;
use rayon::prelude::*;

use crate::separation::noise::low_quantile;

const FRAME_SECONDS: f64 = 0.02;
/// Each of so many parts of a frame loses its own mean, which takes out the rumble under about 60 Hz.
const PARTS: usize = 3;
/// A track's usual level is the mean of the frames within this share of its loudest few.
const USUAL: f32 = 0.003;
const LOUDEST_FRAMES: usize = 15;
/// A frame is speech above this share of the usual level, and this many times the noise, unless that nears the level.
const SPEECH: f32 = 0.003;
const ABOVE_NOISE: f32 = 4.0;
const NEAR_LEVEL: f32 = 0.25;
/// The most that the noise in everyone's pauses is taken to be, since there may be no pauses.
const LOUDEST_PAUSE: f32 = 0.02;
/// A frame is another's leak if it is this far under that track, each against its own level.
const LEAK: f32 = 0.04;
/// A frame this far under the loudest of the last few is the room's echo.
const ECHO: f32 = 0.05;
const ECHO_FRAMES: usize = 8;
/// Shorter pauses are part of a turn, and shorter turns are dropped.
const PAUSE_SECONDS: f64 = 0.4;
const SHORTEST_SECONDS: f64 = 0.1;

/// A stretch in which one track's source sounds. Turns of different tracks may overlap.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Turn {
    /// The track, counting from 0.
    pub track: usize,
    /// Seconds from the start of the tracks.
    pub start: f64,
    /// Seconds from the start of the tracks.
    pub end: f64,
}

impl Turn {
    /// A turn of `track`, from `start` to `end` seconds.
    pub fn new(track: usize, start: f64, end: f64) -> Self {
        Self { track, start, end }
    }
}

/// The tracks' power over time: 400 bytes a second each.
pub struct Activity {
    rate: u32,
    tracks: Vec<Meter>,
}

#[derive(Clone, Default)]
struct Meter {
    /// The sum over each whole frame so far.
    powers: Vec<f64>,
    /// The samples of the frame that has begun.
    begun: Vec<f32>,
}

impl Activity {
    pub fn new(tracks: usize, rate: u32) -> Self {
        Self { rate, tracks: vec![Meter::default(); tracks] }
    }

    fn frame(&self) -> usize {
        (FRAME_SECONDS * f64::from(self.rate)) as usize
    }

    /// Takes in the next stretch of every track.
    pub fn add(&mut self, tracks: &[ArrayView1<f32>]) {
        let frame = self.frame();
        self.tracks.par_iter_mut().zip(tracks).for_each(|(meter, track)| meter.add(*track, frame));
    }

    /// The turns, by their start.
    pub fn turns(&self) -> Vec<Turn> {
        let relative: Vec<Vec<f32>> = self.tracks.iter().map(Meter::relative).collect();
        let seconds = |frame: usize| (frame * self.frame()) as f64 / f64::from(self.rate);
        let mut turns = Vec::new();
        let frames = relative.first().map_or(0, Vec::len);
        let loudest: Vec<f32> =
            (0..frames).map(|t| relative.iter().map(|track| track[t]).fold(0.0, f32::max)).collect();
        // The noise of the pauses goes now to one track and now to another.
        let pauses = (ABOVE_NOISE * low_quantile(loudest.clone())).min(LOUDEST_PAUSE);
        for (track, own) in relative.iter().enumerate() {
            let threshold = SPEECH.max(pauses).max((ABOVE_NOISE * low_quantile(own.clone())).min(NEAR_LEVEL));
            let speaks = |&t: &usize| {
                let recent = own[t.saturating_sub(ECHO_FRAMES)..t].iter().copied().fold(0.0, f32::max);
                own[t] > threshold.max(LEAK * loudest[t]).max(ECHO * recent)
            };
            let mut stretches: Vec<Turn> = Vec::new();
            for t in (0..own.len()).filter(speaks) {
                match stretches.last_mut() {
                    Some(last) if seconds(t) - last.end < PAUSE_SECONDS => last.end = seconds(t + 1),
                    _ => stretches.push(Turn { track, start: seconds(t), end: seconds(t + 1) }),
                }
            }
            turns.extend(stretches.into_iter().filter(|turn| turn.end - turn.start > SHORTEST_SECONDS));
        }
        turns.sort_by(|a, b| a.start.total_cmp(&b.start));
        turns
    }
}

impl Meter {
    fn add(&mut self, samples: ArrayView1<f32>, frame: usize) {
        let samples = samples.as_standard_layout();
        let samples = samples.as_slice().unwrap_or_default();
        let (first, rest) = samples.split_at(samples.len().min(frame - self.begun.len()));
        self.begun.extend(first);
        if self.begun.len() == frame {
            let frames = rest.chunks_exact(frame);
            self.powers.extend([&self.begun[..]].into_iter().chain(frames.clone()).map(power));
            self.begun = frames.remainder().to_vec();
        }
    }

    /// The powers against the track's usual level; zeros for a track that is only steady noise.
    fn relative(&self) -> Vec<f32> {
        let mut falling = self.powers.clone();
        falling.sort_by(|a, b| b.total_cmp(a));
        let loudest = falling.get(LOUDEST_FRAMES).or(falling.last()).copied().unwrap_or(0.0);
        let scaled = |level: f64| -> Vec<f32> {
            self.powers.iter().map(|power| (power / (level + f64::MIN_POSITIVE)).min(1e6) as f32).collect()
        };
        let floor = f64::from(USUAL.max(ABOVE_NOISE * low_quantile(scaled(loudest)))) * loudest;
        let usual = &falling[..falling.partition_point(|&power| power > floor)];
        scaled(if usual.is_empty() { f64::INFINITY } else { usual.iter().sum::<f64>() / usual.len() as f64 })
    }
}

/// In sums side by side, which the compiler turns into vector instructions.
fn power(frame: &[f32]) -> f64 {
    const WIDTH: usize = 4;
    let about_mean = |part: &[f32]| {
        let groups = part.as_chunks::<WIDTH>().0;
        let (mut sums, mut squares) = ([0.0; WIDTH], [0.0; WIDTH]);
        for group in groups {
            for k in 0..WIDTH {
                sums[k] += f64::from(group[k]);
                squares[k] += f64::from(group[k]).powi(2);
            }
        }
        (squares.iter().sum::<f64>() - sums.iter().sum::<f64>().powi(2) / (WIDTH * groups.len()) as f64).max(0.0)
    };
    frame.chunks_exact(frame.len() / PARTS).map(about_mean).sum()
}
