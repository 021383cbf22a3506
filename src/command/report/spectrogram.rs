//! Pictures of a signal's power over time and mel frequency: one of bounded size for the whole, and for
//! a long signal also tiles that show every frame.

use std::{f32::consts::PI, ops::Range, sync::Arc};

use anyhow::Result;
use minijinja::{Value, context};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2};
use realfft::{RealFftPlanner, RealToComplex};

use crate::command::present::whole_number;

const ROWS: usize = 128;
/// Past this many columns, each is the mean of several frames.
const MAX_COLUMNS: usize = 8192;
/// The frames in a tile: about a minute.
const TILE_COLUMNS: usize = 4096;
/// Short enough to show syllables, and long enough to show a voice's harmonics.
const FRAME_SECONDS: f32 = 0.032;
const HIGHEST_HZ: f32 = 20_000.0;
/// From the darkest colour to the brightest.
const RANGE_DB: f32 = 66.0;
/// The colours from quiet to loud, evenly spaced and rising in lightness.
const COLOURS: [[f32; 3]; 6] = [
    [14.0, 16.0, 30.0],
    [36.0, 36.0, 96.0],
    [104.0, 52.0, 140.0],
    [196.0, 78.0, 118.0],
    [246.0, 150.0, 88.0],
    [253.0, 240.0, 190.0],
];
/// About a dB a shade: finer steps cannot be seen, and compress worse.
const SHADES: usize = 64;

pub struct Spectrogram {
    transform: Arc<dyn RealToComplex<f32>>,
    window: Vec<f32>,
    /// The bins of each row, from the top.
    rows: Vec<Range<usize>>,
    frames_per_column: usize,
    rate: u32,
    /// Samples that a later frame needs.
    pending: Vec<f32>,
    frames: usize,
    /// The power that has the brightest colour.
    brightest: f32,
    /// (columns, rows): the mean of each column's frames.
    whole: Array2<f32>,
    /// The frames that are in no tile yet, one after another.
    untiled: Vec<f32>,
}

impl Spectrogram {
    /// A tone of the power `brightest` gets the brightest colour.
    pub fn new(rate: u32, length: usize, brightest: f32) -> Self {
        let size = ((FRAME_SECONDS * rate as f32) as usize).next_power_of_two();
        let frames = (length / (size / 2)).max(1);
        let frames_per_column = frames.div_ceil(MAX_COLUMNS);
        let columns = frames.div_ceil(frames_per_column);
        // With this, the rows of a frame add up to its power.
        let gain = (16.0_f32 / 3.0).sqrt() / size as f32;
        let bin_at =
            |edge: usize| (hz_at(edge as f32 / ROWS as f32, rate) / rate as f32 * size as f32).round() as usize;
        Self {
            transform: RealFftPlanner::new().plan_fft_forward(size),
            window: (0..size).map(|t| (PI * t as f32 / size as f32).sin().powi(2) * gain).collect(),
            rows: (0..ROWS).rev().map(|row| bin_at(row)..bin_at(row + 1).max(bin_at(row) + 1)).collect(),
            frames_per_column,
            rate,
            // Frames overlap by half. This centres each on the hop that it stands for.
            pending: vec![0.0; size / 4],
            frames: 0,
            brightest,
            whole: Array2::zeros((columns, ROWS)),
            untiled: Vec::new(),
        }
    }

    pub fn push(&mut self, samples: ArrayView1<f32>) {
        self.pending.extend_from_slice(samples.as_standard_layout().as_slice().unwrap_or_default());
        let size = self.window.len();
        let hop = self.window.len() / 2;
        let (mut frame, mut spectrum) = (self.transform.make_input_vec(), self.transform.make_output_vec());
        let mut scratch = self.transform.make_scratch_vec();
        let mut used = 0;
        for samples in self.pending.windows(size).step_by(hop) {
            // DC would hide the lowest rows.
            let mean = ArrayView1::from(samples).sum() / size as f32;
            ndarray::azip!((to in &mut frame, sample in samples, weight in &self.window) *to = (sample - mean) * weight);
            self.transform
                .process_with_scratch(&mut frame, &mut spectrum, &mut scratch)
                .expect("the buffers have the plan's sizes");
            let row_power = |bins: &Range<usize>| spectrum[bins.clone()].iter().map(|bin| bin.norm_sqr()).sum();
            let powers: Array1<f32> = self.rows.iter().map(row_power).collect();
            let column = (self.frames / self.frames_per_column).min(self.whole.nrows() - 1);
            self.whole.row_mut(column).scaled_add(1.0 / self.frames_per_column as f32, &powers);
            if self.frames_per_column > 1 {
                self.untiled.extend(powers);
            }
            self.frames += 1;
            used += hop;
        }
        self.pending.drain(..used);
    }

    /// The next tile if it is full, or with `is_over` if it has been begun. The last is filled with silence.
    pub fn next_tile(&mut self, is_over: bool) -> Result<Option<Vec<u8>>> {
        const CELLS: usize = TILE_COLUMNS * ROWS;
        if self.untiled.len() < if is_over { 1 } else { CELLS } {
            return Ok(None);
        }
        let mut cells: Vec<_> = self.untiled.drain(..CELLS.min(self.untiled.len())).collect();
        cells.resize(CELLS, 0.0);
        Ok(Some(self.png(ArrayView2::from_shape((TILE_COLUMNS, ROWS), &cells)?)?))
    }

    pub fn whole(&self) -> Result<Vec<u8>> {
        self.png(self.whole.view())
    }

    /// How much time the picture of the whole covers.
    pub fn whole_seconds(&self) -> f64 {
        self.seconds(self.whole.nrows() * self.frames_per_column)
    }

    pub fn tile_seconds(&self) -> f64 {
        self.seconds(TILE_COLUMNS)
    }

    fn seconds(&self, frames: usize) -> f64 {
        (frames * self.window.len() / 2) as f64 / f64::from(self.rate)
    }

    fn png(&self, powers: ArrayView2<f32>) -> Result<Vec<u8>> {
        let shade = |power: &f32| {
            ((1.0 + 10.0 * (power / self.brightest).log10() / RANGE_DB).min(1.0) * (SHADES - 1) as f32) as u8
        };
        let pixels: Vec<u8> = powers.map(shade).t().iter().copied().collect();
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, powers.nrows() as u32, ROWS as u32);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_compression(png::Compression::Fast);
        encoder.set_palette((0..SHADES).flat_map(colour).collect::<Vec<_>>());
        encoder.write_header()?.write_image_data(&pixels)?;
        Ok(file)
    }
}

/// The colours from quiet to loud as CSS, and the levels that the ends stand for.
pub fn key(brightest: f32) -> Value {
    let colours = COLOURS.map(|[red, green, blue]| format!("rgb({red} {green} {blue})"));
    let loud = 10.0 * brightest.log10();
    context! { colours => colours.join(", "), quiet => whole_number(loud - RANGE_DB), loud => whole_number(loud) }
}

/// Labels for the frequency axis, each with its height in per cent.
pub fn marks(rate: u32) -> Vec<Value> {
    let heights = [1, 4, 12].into_iter().map(|khz| (khz, 100.0 * mel(khz as f32 * 1000.0) / mel(top_hz(rate))));
    let heights = heights.filter(|&(_, height)| height < 92.0);
    heights.map(|(khz, height)| context! { label => format!("{khz} kHz"), height => height.round() }).collect()
}

fn top_hz(rate: u32) -> f32 {
    (rate as f32 / 2.0).min(HIGHEST_HZ)
}

/// The mel scale, up to a factor.
fn mel(hz: f32) -> f32 {
    (hz / 700.0).ln_1p()
}

/// The frequency at a height from 0 to 1.
fn hz_at(height: f32, rate: u32) -> f32 {
    700.0 * (height * mel(top_hz(rate))).exp_m1()
}

fn colour(shade: usize) -> [u8; 3] {
    let position = (shade * (COLOURS.len() - 1)) as f32 / SHADES as f32;
    let below = COLOURS[position as usize];
    let above = COLOURS[position as usize + 1];
    std::array::from_fn(|part| (below[part] + (above[part] - below[part]) * position.fract()) as u8)
}
