//! Writing a separation's blocks as one WAV file a track, and measuring them on the way.

use std::path::Path;

use crate::{
    Summary,
    audio::{Error, Format, Writer},
    recording::Block,
};
use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

use super::Track;

pub const RESIDUAL: &str = "residual.wav";
/// The level that stands for silence.
const SILENCE_DB: f64 = -200.0;

/// The name of a source's track, which counts from 0.
pub fn name(source: usize) -> String {
    format!("source-{}.wav", source + 1)
}

pub struct Writers<'a> {
    folder: &'a Path,
    rate: u32,
    format: Format,
    time_reference: Option<u64>,
    /// The microphone of each source, from 0.
    microphones: Vec<usize>,
    /// The sources and then the residual. The first block tells their shapes.
    files: Vec<TrackFile>,
}

pub struct Written {
    pub tracks: Vec<Track>,
    pub residual: Option<Track>,
    pub warnings: Vec<String>,
}

struct TrackFile {
    name: String,
    microphone: usize,
    writer: Writer,
    length: usize,
    energy: f64,
    peak: f32,
}

impl<'a> Writers<'a> {
    pub fn new(folder: &'a Path, rate: u32, format: Format, time_reference: Option<u64>, summary: &Summary) -> Self {
        Self { folder, rate, format, time_reference, microphones: summary.microphones.clone(), files: Vec::new() }
    }

    pub fn write(&mut self, block: &Block) -> Result<(), Error> {
        let residual = block.residual.as_ref().map(|residual| residual.view().insert_axis(Axis(0)));
        let stretches: Vec<_> = block.tracks.outer_iter().chain(residual).collect();
        for (index, stretch) in stretches.iter().enumerate().skip(self.files.len()) {
            let (name, microphone) = match self.microphones.get(index) {
                Some(&microphone) => (name(index), microphone),
                None => (RESIDUAL.to_owned(), self.microphones.first().copied().unwrap_or(0)),
            };
            let path = self.folder.join(&name);
            let writer = Writer::create(path, stretch.nrows(), self.rate, self.format, self.time_reference)?;
            self.files.push(TrackFile { name, microphone, writer, length: 0, energy: 0.0, peak: 0.0 });
        }
        self.files.par_iter_mut().zip(stretches).try_for_each(|(file, stretch)| file.write(stretch))
    }

    /// `numbers` are the user's for the microphones.
    pub fn finish(self, numbers: &[usize]) -> Result<Written, Error> {
        let decibels = |power: f64| ((10.0 * power.log10()).max(SILENCE_DB) * 100.0).round() as f32 / 100.0;
        let (mut tracks, mut warnings) = (Vec::new(), Vec::new());
        for TrackFile { name, microphone, writer, length, energy, peak } in self.files {
            if writer.clipped() > 0 {
                let count = writer.clipped();
                warnings.push(format!("{name} is clipped at full scale in {count} samples; --format f32 keeps them"));
            }
            writer.finish()?;
            tracks.push(Track {
                file: name,
                microphone: numbers[microphone],
                level_db: decibels(energy / length.max(1) as f64),
                peak_db: decibels(f64::from(peak).powi(2)),
            });
        }
        let residual = tracks.pop_if(|last| last.file == RESIDUAL);
        Ok(Written { tracks, residual, warnings })
    }
}

impl TrackFile {
    fn write(&mut self, stretch: ArrayView2<f32>) -> Result<(), Error> {
        // Sums side by side, which the compiler turns into vector instructions.
        const LANES: usize = 8;
        let heard = stretch.row(if stretch.nrows() == 1 { 0 } else { self.microphone });
        let heard = heard.as_standard_layout();
        let (groups, rest) = heard.as_slice().unwrap_or_default().as_chunks::<LANES>();
        let last = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(0.0));
        let (mut energies, mut peaks) = ([0.0; LANES], [0.0; LANES]);
        for group in groups.iter().chain([&last]) {
            for lane in 0..LANES {
                energies[lane] += f64::from(group[lane]).powi(2);
                peaks[lane] = if group[lane].abs() > peaks[lane] { group[lane].abs() } else { peaks[lane] };
            }
        }
        self.length += heard.len();
        self.energy += energies.iter().sum::<f64>();
        self.peak = peaks.into_iter().fold(self.peak, f32::max);
        self.writer.write(stretch)
    }
}
