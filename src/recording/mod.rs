//! A whole recording, of any length, separated block by block in bounded memory.

pub(crate) mod array;
mod blocks;
pub(crate) mod conditioned;
pub mod files;
mod join;
mod plan;
mod render;
mod routing;
mod seats;
mod survey;
mod swing;
mod tally;

use std::io;

use ndarray::{Array1, Array2, Array3};

pub use self::array::InMemory;
use self::blocks::Blocks;
use crate::lanes::dispatch;
use crate::{Error, Options, Summary};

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
    /// (sources, 1, samples), or (sources, channels, samples) with [`Options::images`].
    pub tracks: Array3<f32>,
    /// The microphone less the tracks' sum, where the tracks share one microphone.
    pub residual: Option<Array1<f32>>,
}

/// Separates a [`Recording`]: an iterator over the [`Block`]s of its tracks.
pub struct Separator<'a> {
    summary: Summary,
    blocks: Box<dyn Iterator<Item = Result<Block, Error>> + Send + 'a>,
}

impl<'a> Separator<'a> {
    /// Finds the sources. `progress` hears the share of the whole work that is done, from 0 to 1,
    /// both now and while the blocks are taken.
    pub fn new(
        recording: &'a mut dyn Recording,
        options: &Options,
        progress: &'a (dyn Fn(f32) + Sync),
    ) -> Result<Self, Error> {
        dispatch!(simd => {
            let blocks = Blocks::new(simd, recording, options, progress)?;
            Ok(Self { summary: blocks.summary(), blocks: Box::new(blocks) })
        })
    }

    /// What was found.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }
}

impl Iterator for Separator<'_> {
    type Item = Result<Block, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.blocks.next()
    }
}
