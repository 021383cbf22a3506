//! A whole recording, of any length, separated block by block in bounded memory.

pub(crate) mod array;
mod blocks;
mod bursts;
mod close;
pub(crate) mod conditioned;
pub(crate) mod dry;
mod excerpts;
pub mod files;
mod findings;
mod join;
mod makers;
mod plan;
mod processed;
mod render;
mod routing;
mod survey;
mod swing;
mod talkers;
mod tally;

use std::{collections::BTreeMap, io};

use ndarray::{Array1, Array2, Array3, s};

pub use self::array::InMemory;
use self::blocks::Blocks;
use crate::lanes::dispatch;
use crate::lanes::prelude::Simd;
use crate::tracking::turns::Activity;
use crate::{DebleedOptions, Error, Options, Summary, Turn};

/// The microphones of one recording on one clock, read from start to end, more than once.
pub trait Recording: Send {
    /// The sample rate in hertz.
    fn rate(&self) -> u32;
    /// The number of microphones.
    fn channels(&self) -> usize;
    /// The exact length in samples of one channel.
    fn length(&self) -> usize;
    /// Goes back to the start.
    fn rewind(&mut self) -> io::Result<()>;
    /// The next `length` samples as (channels, samples); fewer only at the end. A microphone reads
    /// exactly zero before its recorder starts and after it stops.
    fn read(&mut self, length: usize) -> io::Result<Array2<f32>>;
}

/// The next stretch of every track. Blocks follow each other with no overlap and no gap.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Block {
    /// (sources, 1, samples), or (sources, channels, samples) with [`Options::images`]. From
    /// [`Separator::debleeding`] it is (channels, 1, samples), and with [`DebleedOptions::removed`] a second row holds what was taken out.
    pub tracks: Array3<f32>,
    /// The microphone less the tracks' sum, where the tracks share one microphone.
    pub residual: Option<Array1<f32>>,
}

/// Separates a [`Recording`]: an iterator over the [`Block`]s of its tracks.
pub struct Separator<'a> {
    summary: Summary,
    blocks: Box<dyn Iterator<Item = Result<Block, Error>> + Send + 'a>,
    length: usize,
    /// For each track, the row of a block in which its turns are sought.
    rows: Vec<usize>,
    activity: Activity,
}

impl<'a> Separator<'a> {
    /// Finds the sources. `progress` hears the share of the whole work that is done, from 0 to 1,
    /// both now and while the blocks are taken.
    pub fn new(
        recording: &'a mut dyn Recording,
        options: &Options,
        progress: &'a (dyn Fn(f32) + Sync),
    ) -> Result<Self, Error> {
        let (rate, length) = (recording.rate(), recording.length());
        dispatch!(simd => Ok(Self::of(Blocks::separating(simd, recording, options, progress)?, rate, length, options.images)))
    }

    /// Takes the bleed out of close microphones instead: a track for every channel.
    pub fn debleeding(
        recording: &'a mut dyn Recording,
        options: &DebleedOptions,
        progress: &'a (dyn Fn(f32) + Sync),
    ) -> Result<Self, Error> {
        Self::debleeding_with_strengths(recording, options, &BTreeMap::new(), progress)
    }

    /// The same, where some microphones, counting from 0, have a strength of their own in place of
    /// [`DebleedOptions::strength_db`].
    pub fn debleeding_with_strengths(
        recording: &'a mut dyn Recording,
        options: &DebleedOptions,
        strengths_db: &BTreeMap<usize, f32>,
        progress: &'a (dyn Fn(f32) + Sync),
    ) -> Result<Self, Error> {
        let (rate, length) = (recording.rate(), recording.length());
        dispatch!(simd => Ok(Self::of(Blocks::debleeding(simd, recording, options, strengths_db, progress)?, rate, length, false)))
    }

    fn of<S: Simd>(blocks: Blocks<'a, S>, rate: u32, length: usize, images: bool) -> Self {
        let summary = blocks.summary.clone();
        let rows: Vec<usize> =
            summary.microphones.iter().map(|&microphone| if images { microphone } else { 0 }).collect();
        Self { activity: Activity::new(rows.len(), rate), summary, blocks: Box::new(blocks), length, rows }
    }

    /// What was found.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Who speaks when in the blocks that have been taken, by the start of each turn.
    pub fn turns(&self) -> Vec<Turn> {
        self.activity.turns()
    }
}

impl Iterator for Separator<'_> {
    type Item = Result<Block, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.blocks.next();
        if let Some(Ok(block)) = &next {
            let heard = self.rows.iter().enumerate().map(|(track, &row)| block.tracks.slice(s![track, row, ..]));
            self.activity.add(&heard.collect::<Vec<_>>());
        }
        next
    }
}
