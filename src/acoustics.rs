//! The noise floor and the reverberation time of a recording, from its power over time in a few bands.
//!
//! Both are kept as histograms, so that a recording of any length takes the same memory.

mod edits;

use std::collections::BTreeMap;

use ndarray::{Array1, ArrayView1};

pub use self::edits::NoiseFloor;

/// The floor is taken from this share of the frames, the quietest ...
const QUIETEST_SHARE: f64 = 0.02;
/// ... and from no fewer than these.
const FEWEST_FRAMES: usize = 4;
/// Frames whose levels lie within this many dB are kept together.
const GROUP_DB: f64 = 0.1;
/// In a pause a band's mean power is hardly above its geometric mean. Under music it is 2 dB or more above.
const STEADY_DB: f64 = 1.5;
/// Keeps the logarithm finite, on signals of unit power.
const SILENCE: f64 = 1e-20;

/// A decay is timed between these depths under its peak ...
const TIMED_DB: [f32; 2] = [5.0, 15.0];
/// ... if it goes on to this one, so that the noise floor has not slowed it.
const DEEPEST_DB: f32 = 18.0;
/// A decay ends where the level rises by this much.
const RISE_DB: f32 = 3.0;
const FEWEST_DECAYS: usize = 5;

/// The frames of a recording, grouped by their level over all bands.
#[derive(Default)]
struct Pauses(BTreeMap<i32, Sums>);

#[derive(Clone)]
struct Sums {
    frames: usize,
    power: Array1<f64>,
    decibels: Array1<f64>,
}

/// A recording's power in each band.
pub struct BandPowers {
    pub mean: Array1<f64>,
    /// The mean over the quietest frames.
    pub floor: Array1<f64>,
    /// Whether those frames hold steady noise. If they do not, the true floor is lower.
    pub is_steady: bool,
}

impl Pauses {
    /// Takes in one frame's power in each band.
    fn add(&mut self, frame: ArrayView1<f32>) {
        let power = frame.mapv(|power| f64::from(power) + SILENCE);
        let decibels = power.log10() * 10.0;
        // Choosing frames by all bands at once, and not each band's own minima, leaves the floor nearly unbiased.
        let group = (level_db(frame) / GROUP_DB) as i32;
        let sums = Sums { frames: 1, power, decibels };
        self.0.entry(group).and_modify(|earlier| earlier.add(&sums)).or_insert(sums);
    }

    /// `None` if no frame was taken in.
    fn band_powers(&self) -> Option<BandPowers> {
        let all = self.quietest(usize::MAX)?;
        let quiet = self.quietest(FEWEST_FRAMES.max((QUIETEST_SHARE * all.frames as f64) as usize))?;
        let floor = quiet.power / quiet.frames as f64;
        let spreads = floor.log10() * 10.0 - quiet.decibels / quiet.frames as f64;
        // A recording of a few frames has no pause to tell from the rest.
        let is_steady = all.frames > 2 * FEWEST_FRAMES
            && 2 * spreads.iter().filter(|&&spread| spread < STEADY_DB).count() > spreads.len();
        Some(BandPowers { mean: all.power / all.frames as f64, floor, is_steady })
    }

    /// The sums over the quietest groups that hold `frames` between them.
    fn quietest(&self, frames: usize) -> Option<Sums> {
        let mut groups = self.0.values();
        let mut sums = groups.next()?.clone();
        while sums.frames < frames
            && let Some(group) = groups.next()
        {
            sums.add(group);
        }
        Some(sums)
    }
}

/// The mean of a frame's levels in dB, so that no single loud band dominates.
fn level_db(frame: ArrayView1<f32>) -> f64 {
    frame.iter().map(|&power| 10.0 * (f64::from(power) + SILENCE).log10()).sum::<f64>() / frame.len().max(1) as f64
}

impl Sums {
    fn add(&mut self, other: &Self) {
        self.frames += other.frames;
        self.power += &other.power;
        self.decibels += &other.decibels;
    }
}

/// How often sound has died away at each speed, by the hundredths of a second that 60 dB would take.
#[derive(Default)]
pub struct Decays(BTreeMap<u32, usize>);

impl Decays {
    /// Finds the decays in one band's power, whose frames are `hop_seconds` apart.
    pub fn add(&mut self, power: ArrayView1<f32>, hop_seconds: f32) {
        let mut peak = f32::NEG_INFINITY;
        // How far under the peak the level has been so far, frame by frame.
        let mut depths = Vec::new();
        for level in power.iter().map(|power| 10.0 * (power + SILENCE as f32).log10()) {
            let deepest = depths.last().copied().unwrap_or(0.0_f32);
            if peak - level > (deepest - RISE_DB).max(0.0) {
                depths.push(deepest.max(peak - level));
                continue;
            }
            if deepest >= DEEPEST_DB {
                let [start, end] = TIMED_DB.map(|depth| frames_until(depth, &depths));
                let seconds = (end - start) * hop_seconds * 60.0 / (TIMED_DB[1] - TIMED_DB[0]);
                *self.0.entry((100.0 * seconds).round() as u32).or_default() += 1;
            }
            peak = level;
            depths = vec![0.0];
        }
    }

    /// The reverberation time. A voice may fade more slowly than the room does, but never faster,
    /// so this is the lower quartile of the decays.
    pub fn seconds(&self) -> Option<f32> {
        let count: usize = self.0.values().sum();
        let mut times = self.0.iter().flat_map(|(&time, &count)| std::iter::repeat_n(time, count));
        times.nth(count / 4).filter(|_| count >= FEWEST_DECAYS).map(|time| time as f32 / 100.0)
    }
}

/// When `depths`, which rise from 0 to beyond `depth`, pass it.
fn frames_until(depth: f32, depths: &[f32]) -> f32 {
    let after = depths.partition_point(|&reached| reached < depth);
    after as f32 - (depths[after] - depth) / (depths[after] - depths[after - 1])
}
