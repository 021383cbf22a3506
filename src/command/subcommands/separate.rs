//! `unmix separate`.

use anyhow::Result;

use super::single::{self, Call};
use crate::command::settings::Settings;

pub const EXAMPLES: &str = "\
Examples:
  unmix separate interview.wav                   count the talkers and write separated/interview/
  unmix separate meeting.wav -n 4 -o tracks      four talkers, into tracks/
  unmix separate host.wav guest.m4a caller.mp3   three recorders, aligned by their sound
  unmix separate take.wav --channels 3-6         leave out the recorder's mix on channels 1 and 2
  unmix separate talk.wav --turns talk.rttm      a track for each speaker of a diarization
  unmix separate talk.wav --names A,B --clips    named tracks, and clips for a speech recogniser
  unmix separate hall.flac --dereverb --report   dry tracks, and a page to hear them";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    call: Call,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(args: &Args) -> Result<()> {
    single::run(&args.call, &args.settings)
}
