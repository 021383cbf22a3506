//! What ffprobe tells of a file: its streams, and when each starts.

use std::{path::Path, str::FromStr};

use serde::{Deserialize, de::DeserializeOwned};

use super::program;
use crate::audio::{Cause, Format};

/// A track that gives no sound within this many packets cannot be decoded.
const TRIED_PACKETS: usize = 256;
/// Streams with no container, whose time stamps and duration are only ffmpeg's guesses.
const BARE: [&str; 5] = ["mp3", "aac", "ac3", "eac3", "amr"];

#[derive(Deserialize)]
pub struct Probe {
    #[serde(default)]
    streams: Vec<Stream>,
    format: Container,
}

#[derive(Deserialize)]
struct Container {
    format_name: String,
}

/// ffprobe gives most numbers as text.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Stream {
    pub index: usize,
    pub channels: usize,
    pub codec_name: String,
    pub codec_tag_string: String,
    codec_type: String,
    sample_rate: String,
    sample_fmt: String,
    bits_per_raw_sample: String,
    start_time: String,
    duration: String,
    disposition: Disposition,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Disposition {
    attached_pic: u8,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Decoded {
    frames: Vec<Frame>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Frame {
    best_effort_timestamp_time: String,
}

impl Probe {
    pub fn of(path: &Path) -> Result<Self, Cause> {
        let entries = "format=format_name:stream_disposition=attached_pic:\
                       stream=index,channels,codec_name,codec_tag_string,codec_type,\
                       sample_rate,sample_fmt,bits_per_raw_sample,start_time,duration";
        ask(path, &["-show_entries", entries])
    }

    pub fn sound(&self) -> impl Iterator<Item = &Stream> {
        self.streams.iter().filter(|stream| stream.codec_type == "audio")
    }

    /// The codecs of all that is not sound.
    pub fn other_codecs(&self) -> Vec<&str> {
        let others = self.streams.iter().filter(|stream| stream.codec_type != "audio" && !stream.codec_name.is_empty());
        others.map(|stream| stream.codec_name.as_str()).collect()
    }

    /// The time of the first picture, in seconds. A cover is none.
    pub fn picture_start(&self) -> Option<f64> {
        let is_picture = |stream: &&Stream| stream.codec_type == "video" && stream.disposition.attached_pic == 0;
        number(&self.streams.iter().find(is_picture)?.start_time)
    }

    /// ffmpeg's name for it.
    pub fn container(&self) -> &str {
        &self.format.format_name
    }

    pub fn is_flac(&self) -> bool {
        self.format.format_name == "flac"
    }

    pub fn has_time_stamps(&self) -> bool {
        !BARE.contains(&self.format.format_name.as_str())
    }
}

impl Stream {
    /// 0 if it is not known.
    pub fn rate(&self) -> u32 {
        number(&self.sample_rate).unwrap_or(0)
    }

    pub fn seconds(&self) -> Option<f64> {
        number(&self.duration)
    }

    pub fn format(&self) -> Format {
        match self.sample_fmt.trim_end_matches('p') {
            "u8" | "s16" => Format::I16,
            "s32" => number(&self.bits_per_raw_sample).map_or(Format::F32, Format::holding),
            _ => Format::F32,
        }
    }

    /// The time of the first sample that is decoded, in seconds; `None` if there is none. The stream's own start
    /// will not do, as only some containers leave the encoder's delay out of it.
    pub fn first_sound(&self, path: &Path) -> Option<f64> {
        let stream = self.index.to_string();
        let packets = format!("%+#{TRIED_PACKETS}");
        let entries = "frame=best_effort_timestamp_time";
        let question = ["-select_streams", &stream, "-read_intervals", &packets, "-show_entries", entries];
        let decoded: Decoded = ask(path, &question).ok()?;
        Some(number(&decoded.frames.first()?.best_effort_timestamp_time).unwrap_or(0.0))
    }
}

fn ask<T: DeserializeOwned>(path: &Path, question: &[&str]) -> Result<T, Cause> {
    let mut command = program::reading("ffprobe", path)?;
    let output = command.args(question).args(["-of", "json"]).output().map_err(program::not_started)?;
    if !output.status.success() {
        return Err(program::failure(&output.stderr));
    }
    serde_json::from_slice(&output.stdout).map_err(|error| Cause::Ffmpeg(error.to_string()))
}

fn number<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}
