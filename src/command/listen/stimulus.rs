//! The sounds of a trial: an excerpt of each signal, equally loud, in a file named by its content.

use std::{
    f32::consts::{PI, TAU},
    fs,
    ops::Range,
    path::Path,
};

use crate::{
    audio::{self, Format, finite_or_zero},
    room::render,
};
use anyhow::{Context, Result};
use ebur128::{EbuR128, Mode};
use ndarray::{Array1, Array2, Axis, s};

use crate::command::{evaluation::Sound, results::Digest};

pub const FOLDER: &str = "audio";
/// EBU R 128's programme loudness, in LUFS.
const LOUDNESS: f64 = -23.0;
/// The largest sample in a trial, with room for a browser's resampling.
const PEAK: f32 = 0.89;
/// In seconds: against a click at the ends of an excerpt.
const FADE: f32 = 0.01;
/// An excerpt starts on a grid of this many steps a second.
const STEPS: usize = 4;

/// The stretch of a recording that a trial plays, and the microphone at which it does.
pub struct Excerpt {
    rate: u32,
    microphone: usize,
    samples: Range<usize>,
}

impl Excerpt {
    /// The `seconds` in which `source` sounds most steadily, or all of it if it is no longer.
    pub fn of(source: &Sound, microphone: usize, rate: u32, seconds: usize) -> Result<Self> {
        let mut reader = source.open(rate)?;
        let channel = source.channel(&reader, microphone)?;
        let step = (rate as usize).div_ceil(STEPS);
        let length = reader.length().min(seconds * rate as usize);
        // Summing amplitudes, not powers, favours a stretch full of sound over one loud moment.
        let mut amplitudes = Vec::new();
        for _ in 0..reader.length() / step {
            amplitudes.push(reader.read(step)?.row(channel).pow2().sum().sqrt());
        }
        let sums = amplitudes.windows(seconds * STEPS).map(|window| window.iter().sum::<f32>());
        let start = sums.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index * step);
        Ok(Self { rate, microphone, samples: start..start + length })
    }

    /// The same stretch at another microphone.
    pub fn at(&self, microphone: usize) -> Self {
        Self { rate: self.rate, microphone, samples: self.samples.clone() }
    }

    /// This stretch of `sound`, with silence where that ends early.
    pub fn cut(&self, sound: &Sound) -> Result<Array1<f32>> {
        let mut reader = sound.open(self.rate)?;
        let channel = sound.channel(&reader, self.microphone)?;
        reader.seek(self.samples.start)?;
        let read = reader.read(self.samples.len())?;
        let mut signal = Array1::zeros(self.samples.len());
        signal.slice_mut(s![..read.ncols()]).assign(&read.row(channel));
        signal.mapv_inplace(finite_or_zero);
        Ok(&signal - signal.mean().unwrap_or(0.0))
    }
}

/// `signal` without delay through a Blackman-windowed sinc that is flat up to `hz` and 70 dB down
/// from 8/7 of it, which is within BS.1534's mask for its anchors.
pub fn low_pass(signal: &Array1<f32>, hz: u32, rate: u32) -> Array1<f32> {
    let edge = hz as f32 / rate as f32;
    let transition = hz as f32 / 7.0 / rate as f32;
    let cutoff = edge + transition / 2.0;
    let reach = (3.0 / transition) as usize;
    let filter = Array2::from_shape_fn((1, 2 * reach + 1), |(_, tap)| {
        let time = tap as f32 - reach as f32;
        let angle = PI * time / reach as f32;
        let ideal = if tap == reach { 2.0 * cutoff } else { (TAU * cutoff * time).sin() / (PI * time) };
        ideal * (0.42 + 0.5 * angle.cos() + 0.08 * (2.0 * angle).cos())
    });
    let padded = ndarray::concatenate![Axis(0), *signal, Array1::zeros(reach)];
    render(padded.view(), filter.view()).slice(s![0, reach..]).to_owned()
}

/// Brings one trial's signals to the same loudness, writes them under `test`, and returns the files' names.
pub fn write_all(mut signals: Vec<Array1<f32>>, rate: u32, test: &Path) -> Result<Vec<String>> {
    for signal in &mut signals {
        fade(signal, rate);
        level(signal, rate)?;
    }
    let peak = signals.iter().flatten().fold(PEAK, |peak, sample| peak.max(sample.abs()));
    let folder = test.join(FOLDER);
    fs::create_dir_all(&folder).with_context(|| folder.display().to_string())?;
    let staging = tempfile::tempdir_in(&folder)?;
    let staged = staging.path().join("stimulus.wav");
    let write = |signal: Array1<f32>| {
        audio::write(&staged, (signal * (PEAK / peak)).insert_axis(Axis(0)).view(), rate, Format::I24)?;
        let name = format!("{}.wav", &Digest::of(&staged)?.sha256[..32]);
        fs::rename(&staged, folder.join(&name))?;
        Ok(name)
    };
    signals.into_iter().map(write).collect()
}

pub fn fade(signal: &mut Array1<f32>, rate: u32) {
    let length = signal.len();
    for (t, sample) in signal.indexed_iter_mut() {
        *sample *= (t.min(length - 1 - t) as f32 / (FADE * rate as f32)).min(1.0);
    }
}

/// Scales `signal` to [`LOUDNESS`]. Silence stays as it is.
fn level(signal: &mut Array1<f32>, rate: u32) -> Result<()> {
    // The meter ignores what is under -70 LUFS, so a quiet signal is first brought near its goal.
    let power = signal.fold(0.0, |sum, &sample| sum + f64::from(sample).powi(2)) / signal.len() as f64;
    let raise = |signal: &mut Array1<f32>, from_db: f64| {
        if from_db.is_finite() {
            signal.mapv_inplace(|sample| (f64::from(sample) * 10_f64.powf((LOUDNESS - from_db) / 20.0)) as f32);
        }
    };
    raise(signal, 10.0 * power.log10());
    let mut meter = EbuR128::new(1, rate, Mode::I)?;
    meter.add_frames_f32(&signal.to_vec())?;
    raise(signal, meter.loudness_global()?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_anchors_are_within_the_mask_of_bs_1534_and_not_delayed() {
        for (rate, hz) in [(16_000, 3500), (48_000, 3500), (22_050, 7000), (96_000, 7000)] {
            let passed = |share: f64| {
                let turn = std::f64::consts::TAU * share * f64::from(hz) / f64::from(rate);
                let tone = Array1::from_shape_fn(20_000, |t| (turn * t as f64).sin() as f32);
                (tone.slice(s![5000..15_000]).to_owned(), low_pass(&tone, hz, rate).slice(s![5000..15_000]).to_owned())
            };
            for share in [0.03, 0.5, 1.0] {
                let (tone, filtered) = passed(share);
                assert!((tone - filtered).iter().all(|error| error.abs() < 0.011), "0.1 dB at {share} of {hz} Hz");
            }
            for share in [8.0 / 7.0, 9.0 / 7.0, 1.5] {
                assert!(passed(share).1.iter().all(|sample| sample.abs() < 0.003), "50 dB at {share} of {hz} Hz");
            }
        }
    }
}
