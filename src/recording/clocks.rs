//! Puts a recording's channels on one clock, and its tracks back on their microphones' own.

use std::io;

use ndarray::{Array2, Array3, Axis, s};

use super::{Block, Recording};
use crate::conditioning::measurements::fill_in;
use crate::sync::channels::{Group, Retimer};

/// A recording on the clock of most of its microphones.
pub struct OneClock<'a> {
    pub recorded: &'a mut dyn Recording,
    /// The channels that have another. They count from the next rewind on.
    pub groups: Vec<Group>,
    retimer: Option<Retimer>,
}

impl<'a> OneClock<'a> {
    pub fn new(recorded: &'a mut dyn Recording) -> Self {
        Self { recorded, groups: Vec::new(), retimer: None }
    }

    /// The way back for tracks whose rows, and then their residual, are given at these `microphones`.
    pub fn back(&self, microphones: &[usize]) -> OwnClocks {
        let inverse = |group: &Group| Group {
            rows: (0..microphones.len()).filter(|&row| group.rows.contains(&microphones[row])).collect(),
            clock: group.clock.inverse(),
        };
        let groups: Vec<Group> = self.groups.iter().map(inverse).filter(|group| !group.rows.is_empty()).collect();
        OwnClocks((!groups.is_empty()).then(|| Retimer::new(&groups, microphones.len(), self.rate(), self.length())))
    }
}

impl Recording for OneClock<'_> {
    fn rate(&self) -> u32 {
        self.recorded.rate()
    }

    fn channels(&self) -> usize {
        self.recorded.channels()
    }

    fn length(&self) -> usize {
        self.recorded.length()
    }

    fn rewind(&mut self) -> io::Result<()> {
        let retimer = || Retimer::new(&self.groups, self.channels(), self.rate(), self.length());
        self.retimer = (!self.groups.is_empty()).then(retimer);
        self.recorded.rewind()
    }

    fn read(&mut self, length: usize) -> io::Result<Array2<f32>> {
        let Some(retimer) = &mut self.retimer else { return self.recorded.read(length) };
        if let wanted @ 1.. = retimer.wanted(length) {
            let mut samples = self.recorded.read(wanted)?.as_standard_layout().into_owned();
            samples.rows_mut().into_iter().for_each(|row| _ = fill_in(row));
            retimer.push(samples);
        }
        retimer.pull(length)
    }
}

/// Gives each row of the tracks the timing of its microphone.
#[derive(Default)]
pub struct OwnClocks(Option<Retimer>);

impl OwnClocks {
    /// Takes the next block, and returns as much as is ready, if anything is.
    pub fn retimed(&mut self, block: Block) -> io::Result<Option<Block>> {
        let Some(retimer) = &mut self.0 else { return Ok(Some(block)) };
        let (sources, rows, length) = block.tracks.dim();
        let mut flat = Array2::zeros((sources * rows + usize::from(block.residual.is_some()), length));
        let all = block.tracks.rows().into_iter().chain(block.residual.iter().map(|residual| residual.view()));
        flat.outer_iter_mut().zip(all).for_each(|(mut flat, row)| flat.assign(&row));
        retimer.push(flat);
        let flat = retimer.pull(usize::MAX)?;
        let mut tracks = Array3::zeros((sources, rows, flat.ncols()));
        tracks.rows_mut().into_iter().zip(flat.rows()).for_each(|(mut track, row)| track.assign(&row));
        let residual = block.residual.map(|_| flat.slice(s![sources * rows, ..]).to_owned());
        Ok((flat.len_of(Axis(1)) > 0).then_some(Block { tracks, residual }))
    }
}
