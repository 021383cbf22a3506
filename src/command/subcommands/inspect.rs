//! `unmix inspect`.

use std::path::PathBuf;

use crate::{Acoustics, Band, Level, recording::Recording};
use anyhow::Result;
use serde::Serialize;

use super::single::alignment;
use crate::command::{
    microphones::Microphones,
    opened::{Opened, describe, explain},
    present::acoustics,
    results::Input,
    terminal::{Progress, print},
    text::{counted, duration, one_line},
};

pub const EXAMPLES: &str = "\
Examples:
  unmix inspect take.wav              which channels are dead or doubled, and how noisy is it?
  unmix inspect host.wav guest.m4a    how far apart do two recorders start and drift?
  unmix inspect take.wav --json       the same for a program, with each band's eigenvalues";

const FORMAT_VERSION: u32 = 1;

#[derive(clap::Args)]
pub struct Args {
    /// The recording: the files' channels, in order, are its microphones
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    microphones: Microphones,
    /// Print JSON instead of tables
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Findings {
    format_version: u32,
    inputs: Vec<Input>,
    rate: u32,
    length: usize,
    seconds: f64,
    channels: Vec<Channel>,
    acoustics: Option<Acoustics>,
    bands: Vec<Band>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Channel {
    /// From 1, through all the files' channels in order.
    channel: usize,
    #[serde(flatten)]
    level: Level,
}

pub fn run(args: &Args) -> Result<()> {
    let progress = Progress::new(false);
    let mut opened = Opened::new(&args.files, &args.microphones)?;
    let inspection = crate::inspect(&mut opened.recording);
    let inspection = inspection.map_err(|error| explain(error, &opened.names(), &opened.microphones))?;
    drop(progress);

    let Opened { recording, inputs, microphones, mut warnings, .. } = opened;
    warnings.extend(inspection.warnings.iter().map(|warning| describe(warning, &microphones)));
    let levels = microphones.into_iter().zip(inspection.channels);
    let findings = Findings {
        format_version: FORMAT_VERSION,
        inputs,
        rate: recording.rate(),
        length: recording.length(),
        seconds: recording.length() as f64 / f64::from(recording.rate()),
        channels: levels.map(|(channel, level)| Channel { channel, level }).collect(),
        acoustics: inspection.acoustics,
        bands: inspection.bands,
        warnings,
    };
    print(&(if args.json { serde_json::to_string_pretty(&findings)? } else { tables(&findings) } + "\n"))
}

fn tables(findings: &Findings) -> String {
    let Findings { rate, length, seconds, channels, bands, .. } = findings;
    let mut lines = alignment(&findings.inputs);
    lines.push(format!(
        "{} at {rate} Hz, {} ({length} samples)",
        counted(channels.len(), "channel"),
        duration(*seconds)
    ));
    lines.extend([String::new(), "channel  level dB  peak dB".to_owned()]);
    for Channel { channel, level } in channels {
        lines.push(format!("{channel:7}  {:8.1}  {:7.1}", level.rms_db, level.peak_db));
    }
    if let Some(found) = &findings.acoustics {
        lines.extend([
            String::new(),
            format!("{} The quietest moments are at {:.0} dBFS.", acoustics::noise(found), found.floor_db),
            acoustics::reverberation(found).to_string(),
            acoustics::noise_subspace(bands),
            String::new(),
            "band Hz  level dB  noise floor dB  signal dimension  noise subspace dB".to_owned(),
        ]);
    }
    for Band { hz, level_db, floor_db, signal_dimension, noise_db, has_noise_subspace, .. } in bands {
        let subspace = if *has_noise_subspace { format!("{noise_db:.1}") } else { "-".into() };
        lines.push(format!("{hz:7.0}  {level_db:8.1}  {floor_db:14.1}  {signal_dimension:16}  {subspace:>17}"));
    }
    if !findings.warnings.is_empty() {
        lines.push(String::new());
    }
    lines.extend(findings.warnings.iter().map(|warning| format!("warning: {warning}")));
    lines.iter().map(|line| one_line(line)).collect::<Vec<_>>().join("\n")
}
