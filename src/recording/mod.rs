//! A whole recording, of any length, separated block by block in bounded memory.

pub(crate) mod array;
mod blocks;
mod clocks;
pub(crate) mod conditioned;
pub(crate) mod dry;
mod excerpts;
mod findings;
mod join;
mod patches;
mod plan;
mod renderer;
mod routing;
mod separated;

/// One or more files as the microphones of one recording.
pub mod files {
    pub use crate::sync::{Arrangement, Error, Files, Microphone, Placement};
}

use std::collections::BTreeMap;

use ndarray::{Array1, Array3, ArrayViewMut1};

pub use self::array::InMemory;
use self::blocks::{Blocks, Tracks};
pub(crate) use self::{join::fade, separated::finite};
pub use crate::audio::recording::Recording;
use crate::lanes::dispatch;
use crate::lanes::prelude::Simd;
use crate::{DebleedOptions, Error, Options, Summary, Turn};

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

impl Block {
    /// Every row of the tracks, and then the residual.
    fn rows_mut(&mut self) -> impl Iterator<Item = ArrayViewMut1<'_, f32>> {
        self.tracks.rows_mut().into_iter().chain(self.residual.iter_mut().map(|residual| residual.view_mut()))
    }
}

/// Separates a [`Recording`]: an iterator over the [`Block`]s of its tracks.
pub struct Separator<'a> {
    summary: Summary,
    blocks: Box<dyn Tracks + 'a>,
    length: usize,
    is_debleeding: bool,
    /// Whether a block has been asked for.
    has_begun: bool,
}

impl<'a> Separator<'a> {
    /// Finds the sources. `progress` hears the share of the whole work that is done, from 0 to 1,
    /// both now and while the blocks are taken.
    pub fn new(
        recording: &'a mut dyn Recording,
        options: &Options,
        progress: &'a (dyn Fn(f32) + Sync),
    ) -> Result<Self, Error> {
        let length = recording.length();
        dispatch!(simd => Ok(Self::of(Blocks::separating(simd, recording, options, progress)?, length, false)))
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
        let length = recording.length();
        dispatch!(simd => Ok(Self::of(Blocks::debleeding(simd, recording, options, strengths_db, progress)?, length, true)))
    }

    fn of<S: Simd>(blocks: Blocks<'a, S>, length: usize, is_debleeding: bool) -> Self {
        Self { summary: blocks.summary.clone(), blocks: Box::new(blocks), length, is_debleeding, has_begun: false }
    }

    /// What was found.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Who speaks when in the blocks that have been taken, by the start of each turn.
    pub fn turns(&self) -> Vec<Turn> {
        self.blocks.turns()
    }
}

impl Iterator for Separator<'_> {
    type Item = Result<Block, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.has_begun = true;
        self.blocks.next()
    }
}
