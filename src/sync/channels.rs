//! Channels of one recording that are on different clocks.

use std::{io, ops::Range};

use ndarray::{Array2, Axis};

use super::{
    clock::Clock,
    coherence::CrossPhases,
    held::Held,
    link,
    pair::{Piece, Pieces},
    resample::Resampled,
};
use crate::audio::recording::Recording;
use crate::conditioning::{drift::Suspect, measurements::fill_in};

/// The samples of each channel in one read.
const READ: usize = 1 << 16;

/// Some rows, and their clock against that of the other rows. Both show 0 at the start.
#[derive(Clone, Debug)]
pub struct Group {
    pub rows: Vec<usize>,
    pub clock: Clock,
}

/// The clocks of those `suspects` that do drift. Each takes a pass or two over the recording.
pub fn clocks(recording: &mut dyn Recording, suspects: &[Suspect]) -> io::Result<Vec<Group>> {
    let mut groups: Vec<Group> = Vec::new();
    for suspect in suspects {
        let channels = [suspect.reference, suspect.channels[0]];
        if link::may_be_a_walk(&mut Channels::new(recording, channels)?, suspect.drift)? {
            continue;
        }
        if let Some(link) = link::within_one_file(&mut Channels::new(recording, channels)?, suspect.drift)? {
            let base = groups.iter().find(|group| group.rows.contains(&suspect.reference));
            let clock = base.map_or(link.clone(), |base| base.clock.then(&link));
            groups.push(Group { rows: suspect.channels.clone(), clock });
        }
    }
    Ok(groups)
}

/// Two channels of a recording, read from start to end.
struct Channels<'a> {
    recording: &'a mut dyn Recording,
    channels: [usize; 2],
    held: Held,
}

impl<'a> Channels<'a> {
    fn new(recording: &'a mut dyn Recording, channels: [usize; 2]) -> io::Result<Self> {
        recording.rewind()?;
        Ok(Self { recording, channels, held: Held::new(2, 0) })
    }
}

impl Pieces for Channels<'_> {
    type Error = io::Error;

    fn have_one_length(&self) -> bool {
        true
    }

    fn overlap(&self, _: f64) -> Range<f64> {
        0.0..self.recording.length() as f64 / f64::from(self.recording.rate())
    }

    fn piece(&mut self, start: f64, seconds: f64, offset: f64) -> io::Result<Piece> {
        let rate = f64::from(self.recording.rate());
        let ([a, b], length) =
            ([start, start + offset].map(|start| (start * rate).round() as i64), (seconds * rate) as usize);
        let end = self.recording.length().min(a.max(b) as usize + length);
        let read = |_| {
            let mut samples =
                self.recording.read(READ)?.select(Axis(0), &self.channels).as_standard_layout().into_owned();
            samples.rows_mut().into_iter().for_each(|row| _ = fill_in(row));
            Ok(samples)
        };
        let next: Vec<_> = (self.held.end()..end).step_by(READ).map(read).collect::<io::Result<_>>()?;
        self.held.push(&next, a.min(b).max(0) as usize);
        let [first, second] =
            [(0, a), (1, b)].map(|(row, from)| self.held.read(&[row], from, length).into_raw_vec_and_offset().0);
        let phases = CrossPhases::new((&first, rate), (&second, rate));
        Ok(Piece { time: a as f64 / rate + phases.middle(), offset: (b - a) as f64 / rate, phases })
    }
}

/// Reads some groups of rows at the times that their clocks show, and the other rows as they are.
pub struct Retimer {
    groups: Vec<(Vec<usize>, Resampled)>,
    held: Held,
    /// How far from an output sample its input may lie.
    reach: usize,
    /// The output so far, and in all.
    position: usize,
    length: usize,
}

impl Retimer {
    pub fn new(groups: &[Group], rows: usize, rate: u32, length: usize) -> Self {
        let shift =
            groups.iter().map(|group| group.clock.largest_shift(length as f64 / f64::from(rate))).fold(0.0, f64::max);
        let resampled =
            |group: &Group| (group.rows.clone(), Resampled::new(group.rows.len(), rate, group.clock.clone(), rate));
        let reach = (shift * f64::from(rate)) as usize + Resampled::REACH;
        Self { groups: groups.iter().map(resampled).collect(), held: Held::new(rows, 0), reach, position: 0, length }
    }

    /// Takes the next (rows, samples).
    pub fn push(&mut self, samples: Array2<f32>) {
        self.held.push(&[samples], self.position.saturating_sub(self.reach));
    }

    /// The samples that can be pulled now.
    pub fn ready(&self) -> usize {
        let end = if self.held.end() >= self.length { self.length } else { self.held.end().saturating_sub(self.reach) };
        end.saturating_sub(self.position)
    }

    /// The samples that have to be pushed before so many can be pulled.
    pub fn wanted(&self, length: usize) -> usize {
        (self.position + length + self.reach).min(self.length).saturating_sub(self.held.end())
    }

    /// The next (rows, samples), as far as they are ready.
    pub fn pull(&mut self, length: usize) -> io::Result<Array2<f32>> {
        let (from, length) = (self.position as i64, length.min(self.ready()));
        let mut samples = self.held.read_all(from, length);
        for (rows, resampled) in &mut self.groups {
            let mut retimed = Array2::zeros((rows.len(), length));
            resampled.fill(&mut |from, length| Ok(self.held.read(rows, from, length)), from, retimed.view_mut())?;
            rows.iter().zip(retimed.rows()).for_each(|(&row, retimed)| samples.row_mut(row).assign(&retimed));
        }
        self.position += length;
        Ok(samples)
    }
}
