//! The options that decide a result: as the command line takes them and `unmix.json` keeps them.
//! Microphones count from 1, through all the files' channels in order.

use serde::{Deserialize, Serialize};

use super::{
    arguments::{Choice, WrongCall, one_of, within},
    microphones::Microphones,
};
use crate::{Method, Options, Score, audio::Format};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
pub struct Settings {
    /// The number of sources [default: count them]
    #[arg(short = 'n', long, value_name = "N", value_parser = within(1..=Options::MAX_SOURCES, "sources"))]
    pub sources: Option<usize>,
    /// The signal path
    #[arg(long, value_parser = one_of::<Method>(), default_value = Method::default().spelled())]
    pub method: Method,
    /// The ICA's model of a source
    #[arg(long, value_parser = one_of::<Score>(), default_value = Score::default().spelled())]
    pub score: Score,
    /// Give dry tracks, without the room's reverberation
    #[arg(long)]
    pub dereverb: bool,
    /// Give every track as microphone K hears it [default: the first usable one, or each source's own]
    #[arg(long, value_name = "K")]
    pub ref_mic: Option<usize>,
    /// Give every track at all the microphones
    #[arg(long)]
    pub images: bool,
    /// The analysis window in milliseconds [default: chosen from the recording]
    #[arg(long = "window", value_name = "MS", value_parser = within(Options::WINDOWS_MS, "ms"))]
    pub window_ms: Option<f32>,
    #[command(flatten)]
    #[serde(flatten)]
    pub microphones: Microphones,
    /// How the tracks' samples are stored
    #[arg(long, value_parser = one_of::<Format>(), default_value = Format::default().spelled())]
    pub format: Format,
    /// Also write a page to see and hear the result in a browser
    #[arg(long)]
    pub report: bool,
}

impl Settings {
    /// The library's options, which count the picked microphones from 0.
    pub fn options(&self) -> Result<Options, WrongCall> {
        if self.dereverb && self.method != Method::Full {
            return Err(WrongCall("--dereverb needs --method full".into()));
        }
        let index = |number: usize| {
            let (index, problem) = match self.microphones.numbers() {
                Some(picked) => (picked.iter().position(|&picked| picked == number), "it is not among --channels"),
                None => (number.checked_sub(1), "microphones count from 1"),
            };
            index.ok_or_else(|| WrongCall(format!("--ref-mic {number} is no microphone: {problem}")))
        };
        Ok(Options {
            sources: self.sources,
            method: self.method,
            score: self.score,
            dereverb: self.dereverb,
            reference_microphone: self.ref_mic.map(index).transpose()?,
            images: self.images,
            window_ms: self.window_ms,
            layout: None,
        })
    }
}
