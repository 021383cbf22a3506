//! Writing a separation's blocks as one WAV file a track, and measuring them on the way.

use std::path::Path;

use anyhow::Result;
use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

use super::{
    meter::Meter,
    sink::{Sink, Written},
};
use crate::{
    Summary,
    audio::{Format, Writer},
    command::text::{distinct, file_stem},
    recording::Block,
};

const RESIDUAL: &str = "residual.wav";

/// The file of each track, after its speaker or else its number.
pub fn names(speakers: &[Option<String>]) -> Vec<String> {
    let stem = |(number, name): (usize, &Option<String>)| name.as_deref().map_or(format!("source-{number}"), file_stem);
    let stems = [RESIDUAL.replace(".wav", "")].into_iter().chain((1..).zip(speakers).map(stem));
    distinct(stems.collect()).into_iter().skip(1).map(|stem| stem + ".wav").collect()
}

pub struct Writers<'a> {
    folder: &'a Path,
    rate: u32,
    format: Format,
    time_reference: Option<u64>,
    /// The microphone of each source, from 0.
    microphones: Vec<usize>,
    names: Vec<String>,
    /// The sources and then the residual. The first block tells their shapes.
    files: Vec<TrackFile>,
}

struct TrackFile {
    name: String,
    microphone: usize,
    writer: Writer,
    meter: Meter,
}

impl<'a> Writers<'a> {
    pub fn new(
        folder: &'a Path,
        rate: u32,
        format: Format,
        time_reference: Option<u64>,
        summary: &Summary,
        speakers: &[Option<String>],
    ) -> Self {
        Self {
            folder,
            rate,
            format,
            time_reference,
            microphones: summary.microphones.clone(),
            names: names(speakers),
            files: Vec::new(),
        }
    }
}

impl Sink for Writers<'_> {
    fn write(&mut self, block: &Block) -> Result<()> {
        let residual = block.residual.as_ref().map(|residual| residual.view().insert_axis(Axis(0)));
        let stretches: Vec<_> = block.tracks.outer_iter().chain(residual).collect();
        for (index, stretch) in stretches.iter().enumerate().skip(self.files.len()) {
            let (name, microphone) = match self.microphones.get(index) {
                Some(&microphone) => (self.names[index].clone(), microphone),
                None => (RESIDUAL.to_owned(), self.microphones.first().copied().unwrap_or(0)),
            };
            let path = self.folder.join(&name);
            let writer = Writer::create(path, stretch.nrows(), self.rate, self.format, self.time_reference)?;
            self.files.push(TrackFile { name, microphone, writer, meter: Meter::default() });
        }
        self.files.par_iter_mut().zip(stretches).try_for_each(|(file, stretch)| file.write(stretch))
    }

    fn finish(self: Box<Self>, numbers: &[usize]) -> Result<Written> {
        let mut written = Written::default();
        for TrackFile { name, microphone, writer, meter } in self.files {
            written.close(&name, writer)?;
            written.tracks.push(meter.track(name, numbers[microphone]));
        }
        written.residual = written.tracks.pop_if(|last| last.file == RESIDUAL);
        Ok(written)
    }
}

impl TrackFile {
    fn write(&mut self, stretch: ArrayView2<f32>) -> Result<()> {
        self.meter.add(stretch.row(if stretch.nrows() == 1 { 0 } else { self.microphone }));
        Ok(self.writer.write(stretch)?)
    }
}
