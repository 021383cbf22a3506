//! `unmix debleed`.

use anyhow::Result;

use super::single::{self, Call};
use crate::{
    audio::Format,
    command::{
        arguments::one_of,
        microphones::Microphones,
        settings::{DebleedingArgs, Settings, Transcription},
    },
};

pub const EXAMPLES: &str = "\
Examples:
  unmix debleed host.wav guest.wav             cleaned/host/ gets a host.wav and a guest.wav
  unmix debleed session -o clean --removed     a folder's files, and what was taken out of each
  unmix debleed band.wav --together 3-4        channels 3 and 4 are a stereo pair
  unmix debleed panel.wav --strength 12        take the bleed down by no more than 12 dB
  unmix debleed panel.wav --strength 2=12      the same in microphone 2 alone";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    call: Call,
    #[command(flatten)]
    debleeding: DebleedingArgs,
    #[command(flatten)]
    microphones: Microphones,
    #[command(flatten)]
    transcription: Transcription,
    /// How the samples are stored [default: as in each input]
    #[arg(long, value_parser = one_of::<Format>())]
    format: Option<Format>,
    /// Also write a page to see and hear the result in a browser
    #[arg(long)]
    report: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let settings = Settings {
        debleed: Some(args.debleeding.settings()?),
        microphones: args.microphones.clone(),
        transcription: args.transcription.clone(),
        format: args.format,
        report: args.report,
        ..Settings::default()
    };
    single::run(&args.call, &settings)
}
