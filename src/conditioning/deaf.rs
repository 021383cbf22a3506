//! Channels that do not hear the scene: throughout, for a while, or above their bass.
//!
//! To share no sound with the others is no fault, since a line input shares none. A deaf channel also has no sound of its own:
//! the shape of its spectrum never changes, as with static, hum and timecode.

use std::ops::Range;

use super::coherence::{BANDS, Cell, Coherence, FRAMES, Levels, decibels};
use crate::statistics::quantile;

/// The standard deviation of the dB of a bin of noise, with the correlation of a Hann window's neighbouring bins.
const BIN_DB: f32 = 6.6;
/// A spectrum whose shape varies this many times more than that of noise holds a sound.
const SHAPED: f32 = 2.0;
/// Unrelated channels stay under the first coherence in a cell, and under the second on average.
const COHERENT: f32 = 1.6;
const COHERENT_ON_AVERAGE: f32 = 1.2;
/// Noise that is this much fainter on another channel came through the wiring, and not through the room.
const LEAK_DB: f32 = 22.0;
/// A share of the cells may hold pops, if those are this far under the loudest channel.
const POPS: f32 = 0.01;
const FAINT_DB: f32 = 30.0;
/// The fewest cells of a fault, 3 s, and the fewest among them in which another channel has a sound.
const SHORTEST: usize = 6;
const WITNESSED: usize = 3;
/// Static is at most this far under the channel's level elsewhere, and at least this far over its noise.
const LOUD_DB: f32 = 10.0;
const OVER_NOISE_DB: f32 = 15.0;
/// Two microphones of an array keep their difference in level to within this, in four cells of five.
const ARRAY_DB: f32 = 5.0;
/// A channel has dropped out where it is this far under what its partner in the array makes it expect.
const DROPPED_DB: f32 = 12.0;
/// A fault reaches over the frames that are this near to its own levels, and so many more.
const ALIKE_DB: f32 = 3.0;
const MARGIN_FRAMES: usize = 4;
/// A channel whose bass is this far over its treble may have nothing else.
const BASS_HEAVY_DB: f32 = 20.0;
/// A band is dead if it is this much further under another channel's than the bass is.
const DEAD_BAND_DB: f32 = 35.0;
/// The bass of two microphones in one room keeps its difference to within this, in half of the cells.
const FOLLOWING_DB: f32 = 13.0;
/// No instrument has all its overtones this far under its bass.
const NO_OVERTONES_DB: f32 = 70.0;

/// A stretch in which a channel does not hear the scene.
#[derive(Clone, Debug)]
pub struct Fault {
    /// In the recording's own time.
    pub samples: Range<usize>,
    /// Whether it holds loud noise there, rather than next to nothing.
    pub is_static: bool,
}

/// Which cells of which channels hold a sound.
pub struct Hearing<'a> {
    measured: &'a Coherence,
    /// (channels, cells)
    shaped: Vec<Vec<bool>>,
    /// For each channel, whether it has a sound at any time, and not only noise.
    sounds: Vec<bool>,
}

impl<'a> Hearing<'a> {
    pub fn new(measured: &'a Coherence, rms: &[f64]) -> Self {
        let of =
            |channel: usize| measured.cells.iter().map(|cell| is_shaped(measured, &cell.channels[channel])).collect();
        let mut hearing = Self { measured, shaped: (0..rms.len()).map(of).collect(), sounds: Vec::new() };
        let loudest = rms.iter().copied().fold(0.0, f64::max);
        hearing.sounds = (0..rms.len()).map(|channel| hearing.is_more_than_noise(channel, loudest)).collect();
        hearing
    }

    pub fn has_sound(&self, channel: usize) -> bool {
        self.sounds[channel]
    }

    /// Whether a channel has enough sound to show that another has none.
    pub fn is_witness(&self, channel: usize) -> bool {
        self.sounds[channel] && self.shaped[channel].iter().filter(|&&shaped| shaped).count() >= WITNESSED
    }

    /// Whether most of a channel's power is in the bass, as that of mains hum is.
    pub fn is_hum(&self, channel: usize) -> bool {
        self.power(channel, 0..1) > self.power(channel, 1..BANDS)
    }

    fn power(&self, channel: usize, bands: Range<usize>) -> f64 {
        self.measured.cells.iter().flat_map(|cell| &cell.channels[channel].powers[bands.clone()]).sum()
    }

    /// Where a channel starts or stops, it may hold a switch's click.
    fn is_more_than_noise(&self, channel: usize, loudest_rms: f64) -> bool {
        let cells = &self.measured.cells;
        let is_edge = |cell: usize| cell == 0 || cell + 1 == cells.len() || self.is_silent_beside(channel, cell);
        let shaped: Vec<usize> = (0..cells.len()).filter(|&cell| self.shaped[channel][cell]).collect();
        let inner: Vec<usize> = shaped.iter().copied().filter(|&cell| !is_edge(cell)).collect();
        let is_loud = |&cell: &usize| decibels(loudest_rms.powi(2) / cells[cell].channels[channel].variance) < FAINT_DB;
        let sounding = cells.iter().filter(|cell| cell.channels[channel].variance > 0.0).count();
        inner.iter().any(is_loud) || inner.len() as f32 > POPS * cells.len() as f32 || 2 * shaped.len() > sounding
    }

    fn is_silent_beside(&self, channel: usize, cell: usize) -> bool {
        self.measured.cells[cell - 1..=cell + 1].iter().any(|cell| cell.channels[channel].variance == 0.0)
    }

    /// Whether a channel is coherent with the others while those have a sound.
    pub fn shares_sound(&self, channel: usize) -> bool {
        self.is_coherent(channel, 0..self.measured.cells.len(), SHORTEST)
    }

    /// It counts as coherent unless at least so many cells show otherwise.
    fn is_coherent(&self, channel: usize, cells: Range<usize>, witnesses: usize) -> bool {
        let witnessed = cells.filter(|&cell| self.others_sound(channel, cell));
        let values: Vec<f32> = witnessed.map(|cell| self.coherence(channel, cell)).collect();
        values.len() < witnesses || values.iter().sum::<f32>() > COHERENT_ON_AVERAGE * values.len() as f32
    }

    fn others_sound(&self, channel: usize, cell: usize) -> bool {
        self.shaped.iter().enumerate().any(|(other, shaped)| other != channel && shaped[cell])
    }

    /// With the partner that it is most coherent with. One that has only a faint leak of this channel's noise does not count.
    fn coherence(&self, channel: usize, cell: usize) -> f32 {
        let Cell { channels, pairs, .. } = &self.measured.cells[cell];
        let floor =
            |channel: usize| channels[channel].frames.iter().map(|bands| bands[BANDS - 1]).fold(f32::MAX, f32::min);
        let partners = self.measured.partners(channel).filter(|&(other, _)| floor(channel) - floor(other) < LEAK_DB);
        partners.map(|(_, pair)| pairs[pair].coherence).fold(0.0, f32::max)
    }

    /// The stretches in which a channel that hears the scene at other times does not, in a recording of some `length`.
    pub fn faults(&self, channel: usize, length: usize) -> Vec<Fault> {
        let cells = &self.measured.cells;
        let is_blank = |cell: usize| {
            !self.shaped[channel][cell]
                && !cells[cell].channels[channel].has_silence()
                && self.coherence(channel, cell) < COHERENT
        };
        let blank: Vec<bool> = (0..cells.len()).map(is_blank).collect();
        let level = |cell: usize| decibels(cells[cell].channels[channel].variance);
        let sounds: Vec<usize> = (0..cells.len()).filter(|&cell| !blank[cell] && level(cell).is_finite()).collect();
        if sounds.len() < SHORTEST {
            return Vec::new();
        }
        let usual = quantile(sounds.iter().map(|&cell| level(cell)), 0.75);
        let treble = |cell: usize| cells[cell].channels[channel].frames.map(|bands| bands[BANDS - 1]);
        let noise = quantile(sounds.iter().flat_map(|&cell| treble(cell)).filter(|db| db.is_finite()), 0.05);
        let is_loud =
            |cell: usize| level(cell) > usual - LOUD_DB && quantile(treble(cell), 0.5) > noise + OVER_NOISE_DB;
        // Noise that goes on under the sounds beside a stretch only hides the scene, as a fan near one microphone does.
        let ends = |run: &Range<usize>| {
            let limit = quantile(run.clone().flat_map(treble), 0.05) - 2.0 * ALIKE_DB;
            let sides = [run.start.saturating_sub(SHORTEST)..run.start, run.end..cells.len().min(run.end + SHORTEST)];
            sides.into_iter().all(|side| side.len() < SHORTEST || side.flat_map(treble).any(|db| db < limit))
        };
        let partner = self.array_partner(channel, &sounds);
        let mut faults: Vec<Fault> = Vec::new();
        for run in runs(&blank) {
            let is_unlike = |(other, usual): (usize, f32)| {
                let heard = run.clone().filter(|&cell| self.is_shared_without(other, channel, cell));
                heard.filter(|&cell| (difference(&cells[cell], channel, other) - usual).abs() > DROPPED_DB).count()
                    >= WITNESSED
            };
            // Without a third channel, this is also how a pause looks in which the other microphone is handled.
            let over_noise = quantile(run.clone().flat_map(treble), 0.5) - noise;
            let may_be_a_pause = self.shaped.len() == 2 && (-ALIKE_DB..OVER_NOISE_DB).contains(&over_noise);
            let loud: Vec<bool> = run.clone().map(is_loud).collect();
            let found: Vec<Range<usize>> = if !may_be_a_pause && partner.is_some_and(is_unlike) {
                vec![run.clone()]
            } else {
                runs(&loud).map(|part| run.start + part.start..run.start + part.end).filter(ends).collect()
            };
            for cells in found.into_iter().filter(|cells| !self.is_coherent(channel, cells.clone(), WITNESSED)) {
                let is_static = quantile(cells.clone().flat_map(treble), 0.5) > noise + OVER_NOISE_DB;
                let samples = self.extent(channel, cells);
                let samples = samples.start..samples.end.min(length);
                match faults.last_mut() {
                    Some(last) if last.samples.end + FRAMES * self.measured.frame >= samples.start => {
                        last.samples.end = samples.end;
                    }
                    _ => faults.push(Fault { samples, is_static }),
                }
            }
        }
        faults
    }

    /// Whether a channel has a sound that is in the room, as far as any channel but the `suspect` can tell.
    fn is_shared_without(&self, channel: usize, suspect: usize, cell: usize) -> bool {
        let mut others = self.measured.partners(channel).filter(|&(other, _)| other != suspect).peekable();
        let pairs = &self.measured.cells[cell].pairs;
        self.shaped[channel][cell]
            && (others.peek().is_none() || others.any(|(_, pair)| pairs[pair].coherence > COHERENT))
    }

    /// A channel that hears everything about as loudly as this one does in some `cells`, and their usual difference.
    fn array_partner(&self, channel: usize, cells: &[usize]) -> Option<(usize, f32)> {
        self.measured.partners(channel).find_map(|(other, pair)| {
            let sounding = cells.iter().filter(|&&cell| self.shaped[other][cell] || self.shaped[channel][cell]);
            let sounding: Vec<&Cell> = sounding.map(|&cell| &self.measured.cells[cell]).collect();
            let [low, usual, high] = [0.1, 0.5, 0.9]
                .map(|share| quantile(sounding.iter().map(|cell| difference(cell, channel, other)), share));
            let coherence = quantile(sounding.iter().map(|cell| cell.pairs[pair].coherence), 0.25);
            (sounding.len() >= SHORTEST && high - low < ARRAY_DB && coherence > COHERENT).then_some((other, usual))
        })
    }

    /// The samples of a fault that fills some cells, and reaches into those beside them.
    fn extent(&self, channel: usize, run: Range<usize>) -> Range<usize> {
        let (cells, frame) = (&self.measured.cells, self.measured.frame);
        let own = |band: usize| {
            cells[run.clone()].iter().flat_map(move |cell| cell.channels[channel].frames.map(|bands| bands[band]))
        };
        let ranges = [1, 2, 3].map(|band| quantile(own(band), 0.02) - ALIKE_DB..quantile(own(band), 0.98) + ALIKE_DB);
        let is_alike = |bands: &&[f32; BANDS]| ranges.iter().zip(&bands[1..]).all(|(range, db)| range.contains(db));
        let start = cells[..run.start].last().map_or(0, |cell| {
            let alike = cell.channels[channel].frames.iter().rev().take_while(is_alike).count();
            (cell.start + (FRAMES - alike) * frame).saturating_sub(MARGIN_FRAMES * frame)
        });
        let end = cells.get(run.end).map_or(usize::MAX, |cell| {
            cell.start + (cell.channels[channel].frames.iter().take_while(is_alike).count() + MARGIN_FRAMES) * frame
        });
        start..end
    }

    /// Whether a channel is a microphone of which only the bass is left, as in the LFE channel of a 5.1 file. A bass guitar
    /// is not: it has overtones, and its level does not follow a microphone's. Nor is hum, which is steady.
    pub fn has_only_bass(&self, channel: usize) -> bool {
        let over_db = decibels(self.power(channel, 0..1) / self.power(channel, 2..BANDS));
        let is_bass_of = |(other, _): (usize, usize)| {
            let cells = self.measured.cells.iter().zip(&self.shaped[other]).filter(|(_, shaped)| **shaped);
            let at = |share: f32, power: &dyn Fn(&Cell) -> f64| {
                quantile(cells.clone().map(|(cell, _)| decibels(power(cell))).filter(|db| db.is_finite()), share)
            };
            let ratio = |band: usize| {
                move |cell: &Cell| cell.channels[channel].powers[band] / cell.channels[other].powers[band]
            };
            let spread = |power: &dyn Fn(&Cell) -> f64| at(0.75, power) - at(0.25, power);
            (2..BANDS).all(|band| at(0.5, &ratio(band)) < at(0.5, &ratio(0)) - DEAD_BAND_DB)
                && spread(&|cell| cell.channels[channel].powers[0]) > ALIKE_DB
                && (spread(&ratio(0)) < FOLLOWING_DB || over_db > NO_OVERTONES_DB)
        };
        over_db > BASS_HEAVY_DB && self.measured.partners(channel).any(is_bass_of)
    }
}

/// Whether the bands of speech rise and fall against each other. A sound that stops dead does too.
fn is_shaped(measured: &Coherence, levels: &Levels) -> bool {
    if levels.has_silence() {
        return levels.variance > 0.0;
    }
    let top = BANDS - 1;
    let variation = |band: usize| {
        let tilts = levels.frames.map(|bands| bands[band] - bands[top]);
        let mean = tilts.iter().sum::<f32>() / FRAMES as f32;
        let chance = [band, top].map(|band| BIN_DB.powi(2) / measured.bands[band].len().max(1) as f32);
        tilts.iter().map(|tilt| (tilt - mean).powi(2)).sum::<f32>() / (FRAMES - 1) as f32 / (chance[0] + chance[1])
    };
    (variation(1) + variation(2)) / 2.0 > SHAPED * SHAPED
}

/// By how many dB one channel is louder than another, over the bands of speech.
fn difference(cell: &Cell, channel: usize, other: usize) -> f32 {
    let sum = |channel: usize| cell.channels[channel].frames.iter().flat_map(|bands| &bands[1..]).sum::<f32>();
    (sum(channel) - sum(other)) / (FRAMES * (BANDS - 1)) as f32
}

/// The runs of true values that are long enough for a fault.
fn runs(values: &[bool]) -> impl Iterator<Item = Range<usize>> {
    let all = values.chunk_by(|a, b| a == b).scan(0, |end, run| {
        *end += run.len();
        Some((run[0], *end - run.len()..*end))
    });
    all.filter(|(value, run)| *value && run.len() >= SHORTEST).map(|(_, run)| run)
}
