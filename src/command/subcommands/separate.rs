//! `unmix separate`.

use std::path::PathBuf;

use anyhow::Result;

use super::single::{self, Manner};
use crate::command::settings::Settings;

pub const EXAMPLES: &str = "\
Examples:
  unmix separate interview.wav                   count the talkers and write separated/interview/
  unmix separate meeting.wav -n 4 -o tracks      four talkers, into tracks/
  unmix separate host.wav guest.m4a caller.mp3   three recorders, aligned by their sound
  unmix separate take.wav --channels 3-6         leave out the recorder's mix on channels 1 and 2
  unmix separate hall.flac --dereverb --report   dry tracks, and a page to hear them";

#[derive(clap::Args)]
pub struct Args {
    /// The recording: the files' channels, in order, are its microphones; a folder stands for its audio files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The folder for the tracks [default: separated/NAME, after the first file]
    #[arg(short, long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    output: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    manner: Manner,
}

pub fn run(args: &Args) -> Result<()> {
    single::run(&args.files, args.output.as_deref(), &args.settings, &args.manner)
}
