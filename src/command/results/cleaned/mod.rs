//! Writing microphones without their bleed as one WAV file for each input file.

mod plan;

use std::{fs, ops::Range, path::Path};

use anyhow::Result;
use ndarray::{Array2, s};
use rayon::prelude::*;

pub use self::plan::{Planned, names, plan, removed_name};
use super::{
    Track,
    meter::Meter,
    sink::{Sink, Written},
};
use crate::{
    Flaw, Summary,
    audio::{Format, Reader, Writer},
    recording::{Block, Recording, files::Files},
};

/// Samples copied at a time from an input that outlasts the recording.
const RUN: usize = 1 << 16;

/// How cleaned files are written.
#[derive(Clone, Copy)]
pub struct Storage<'a> {
    pub folder: &'a Path,
    /// `None` for each input's own.
    pub format: Option<Format>,
    pub with_removed: bool,
}

pub struct CleanedFiles {
    files: Vec<CleanedFile>,
    /// A second reader of the recording, for the channels that are aligned and not cleaned.
    unpicked: Option<Files>,
    meters: Vec<Meter>,
    /// The samples that have been taken.
    position: usize,
}

struct CleanedFile {
    name: String,
    planned: Planned,
    /// Where each channel comes from.
    origins: Vec<Origin>,
    /// The input, if a channel comes from there.
    input: Option<Reader>,
    writer: Writer,
    removed: Option<Writer>,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// This track of the blocks.
    Cleaned(usize),
    /// This channel of the recording.
    Unpicked(usize),
    Input,
}

impl CleanedFiles {
    pub fn new(
        storage: Storage,
        plan: Vec<Planned>,
        unpicked: Option<Files>,
        summary: &Summary,
        speakers: &[Option<String>],
    ) -> Result<Self> {
        let create = |(name, planned)| CleanedFile::create(storage, name, planned, summary);
        let files = plan::names_after(speakers, &plan).into_iter().zip(plan).map(create).collect::<Result<_>>()?;
        Ok(Self { files, unpicked, meters: vec![Meter::default(); summary.microphones.len()], position: 0 })
    }

    /// The entry of a microphone, whose `number` is the user's.
    fn track(&self, row: usize, number: usize) -> Option<Track> {
        let mut parts: Vec<_> = self.files.iter().filter(|file| file.planned.rows.contains(&Some(row))).collect();
        parts.sort_by_key(|part| part.planned.span.start);
        let (first, later) = parts.split_first()?;
        let rows = &first.planned.rows;
        Some(Track {
            channel: rows.iter().position(|&own| own == Some(row)).filter(|_| rows.len() > 1).map(|index| index + 1),
            continued_in: later.iter().map(|part| part.name.clone()).collect(),
            ..self.meters[row].track(first.name.clone(), number)
        })
    }
}

impl Sink for CleanedFiles {
    fn write(&mut self, block: &Block) -> Result<()> {
        let length = block.tracks.dim().2;
        let samples = self.position..self.position + length;
        self.position = samples.end;
        let unpicked = self.unpicked.as_mut().map(|files| files.read(length)).transpose()?.unwrap_or_default();
        self.meters.par_iter_mut().enumerate().for_each(|(row, meter)| meter.add(block.tracks.slice(s![row, 0, ..])));
        self.files.par_iter_mut().try_for_each(|file| file.write(block, &unpicked, &samples))
    }

    fn finish(self: Box<Self>, numbers: &[usize]) -> Result<Written> {
        let tracks = numbers.iter().enumerate().filter_map(|(row, &number)| self.track(row, number)).collect();
        let mut written = Written { tracks, ..Written::default() };
        let is_any_moved = self.files.iter().any(|file| !file.planned.is_unmoved);
        for mut file in self.files {
            file.copy_rest(self.position)?;
            if is_any_moved && !file.planned.is_picked() {
                written.warnings.push(format!("{} has none of --channels, so it is not aligned", file.name));
            }
            written.close(&file.name, file.writer)?;
            file.removed.map(|removed| written.close(&removed_name(&file.name), removed)).transpose()?;
        }
        Ok(written)
    }
}

impl CleanedFile {
    fn create(storage: Storage, name: String, planned: Planned, summary: &Summary) -> Result<Self> {
        // A file of nothing but hiss cannot be placed in time, and the recording has silence for it.
        let is_dead = |row| summary.warnings.iter().any(|found| found.channel == Some(row) && found.flaw == Flaw::Dead);
        let origin = |row: &Option<usize>| match *row {
            Some(row) if row < summary.microphones.len() && !(planned.is_unmoved && is_dead(row)) => {
                Origin::Cleaned(row)
            }
            Some(row) if !planned.is_unmoved => Origin::Unpicked(row),
            _ => Origin::Input,
        };
        let origins: Vec<_> = planned.rows.iter().map(origin).collect();
        let create = |name: &str| {
            let path = storage.folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(storage.folder))?;
            let format = storage.format.unwrap_or(planned.input.format);
            anyhow::Ok(Writer::create_with(path, origins.len(), planned.rate, format, planned.metadata.clone())?)
        };
        Ok(Self {
            input: origins.contains(&Origin::Input).then(|| Reader::open(&planned.input.path)).transpose()?,
            writer: create(&name)?,
            removed: storage.with_removed.then(|| create(&removed_name(&name))).transpose()?,
            name,
            planned,
            origins,
        })
    }

    /// Writes this file's share of a block, which holds the recording's `samples`.
    fn write(&mut self, block: &Block, unpicked: &Array2<f32>, samples: &Range<usize>) -> Result<()> {
        let shared = self.planned.span.start.max(samples.start)..self.planned.span.end.min(samples.end);
        if shared.is_empty() {
            return Ok(());
        }
        let within = shared.start - samples.start..shared.end - samples.start;
        let mut kept = self.read_input(within.len())?;
        let mut removed = Array2::zeros(if self.removed.is_some() { kept.dim() } else { (0, 0) });
        for (channel, &origin) in self.origins.iter().enumerate() {
            match origin {
                Origin::Cleaned(row) => {
                    kept.row_mut(channel).assign(&block.tracks.slice(s![row, 0, within.clone()]));
                    if self.removed.is_some() {
                        removed.row_mut(channel).assign(&block.tracks.slice(s![row, 1, within.clone()]));
                    }
                }
                Origin::Unpicked(row) => kept.row_mut(channel).assign(&unpicked.slice(s![row, within.clone()])),
                Origin::Input => {}
            }
        }
        self.append(&kept, &removed)
    }

    /// Copies what lies past the recording's `end`.
    fn copy_rest(&mut self, end: usize) -> Result<()> {
        let rest = end.max(self.planned.span.start)..self.planned.span.end;
        for start in rest.clone().step_by(RUN) {
            let kept = self.read_input(RUN.min(rest.end - start))?;
            self.append(&kept, &Array2::zeros(kept.dim()))?;
        }
        Ok(())
    }

    /// The input's next samples, with silence past its end or where it is not needed.
    fn read_input(&mut self, length: usize) -> Result<Array2<f32>> {
        let mut samples = Array2::zeros((self.origins.len(), length));
        if let Some(input) = &mut self.input {
            let read = input.read(length)?;
            samples.slice_mut(s![.., ..read.ncols()]).assign(&read);
        }
        Ok(samples)
    }

    fn append(&mut self, kept: &Array2<f32>, removed: &Array2<f32>) -> Result<()> {
        self.writer.write(kept.view())?;
        Ok(self.removed.as_mut().map_or(Ok(()), |writer| writer.write(removed.view()))?)
    }
}
