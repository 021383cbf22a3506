//! `unmix.json`: what was separated, how, and what came of it. Microphones count from 1, through all
//! the files' channels in order, whichever of them were picked.
//!
//! Every version so far only adds fields to the one before. Such a field is `#[serde(default)]`, and its default
//! says what is true of a result that was stored without it.

use std::{collections::BTreeMap, fs, path::Path, time::UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::digest::Digest;
use crate::{Decisions, command::settings::Settings};

pub const MANIFEST: &str = "unmix.json";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u32,
    /// The name and version of the program that wrote it.
    pub program: String,
    /// The recording's id in the turns and the segments. Without one, they have the first input's stem.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub inputs: Vec<Input>,
    pub settings: Settings,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub given_turns: Option<GivenTurns>,
    /// The tracks' sample rate, and their length in samples.
    pub rate: u32,
    pub length: usize,
    /// The microphones that were picked, in the order of the channels of a track with `images`.
    pub microphones: Vec<usize>,
    pub sources: usize,
    /// Whether the sources were counted rather than told.
    pub counted: bool,
    /// The analysis window that was used.
    pub window_ms: f32,
    /// What was decided from the recording. Version 1 did not say.
    #[serde(default)]
    pub decisions: Option<Decisions>,
    pub tracks: Vec<Track>,
    pub residual: Option<Track>,
    pub warnings: Vec<String>,
    /// Every other file that was written, which is all that a later run may delete.
    pub files: Vec<String>,
    /// What each of those held. Version 1 did not say.
    #[serde(default)]
    pub digests: Option<BTreeMap<String, Digest>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    /// Absolute.
    pub path: String,
    #[serde(flatten)]
    pub stamp: Stamp,
    /// What tells this recording from another of the same name. Version 1 had none.
    #[serde(default)]
    pub fingerprint: Option<String>,
    pub rate: u32,
    pub channels: usize,
    pub length: usize,
    /// Where in the tracks the file starts.
    pub start_seconds: f64,
    /// How much faster than the tracks' its clock runs.
    pub drift_ppm: f64,
}

/// The turns that `--turns` gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GivenTurns {
    /// Absolute.
    pub path: String,
    pub sha256: String,
}

/// What tells that a file has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub bytes: u64,
    /// Seconds and nanoseconds since 1970.
    pub modified: (u64, u32),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Track {
    pub file: String,
    /// Its channel from 1, in a cleaned file that has several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub channel: Option<usize>,
    /// The cleaned files that follow `file`, where the input was a split take.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub continued_in: Vec<String>,
    /// The name of its microphone, if that is the source's own.
    #[serde(default)]
    pub name: Option<String>,
    /// Whose it is, where `--turns` or `--names` says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speaker: Option<String>,
    /// The length of its turns together. The residual has none, and version 1 did not say.
    #[serde(default)]
    pub speaking_seconds: Option<f64>,
    /// In a cleaned file, how far its level went down while only the others are heard, if they ever are.
    #[serde(default)]
    pub removed_db: Option<f32>,
    /// In a cleaned file, what it holds if it is nobody's microphone, and so was not cleaned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holds: Option<Holds>,
    /// The microphone at which the source is given, and the levels are measured.
    pub microphone: usize,
    /// The root mean square and the largest sample, in dB against full scale; -200 stands for silence.
    pub level_db: f32,
    pub peak_db: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Holds {
    Silence,
    Noise,
    Timecode,
    Mix,
    /// It is a microphone, but close to no source.
    Room,
}

impl Manifest {
    pub const FORMAT_VERSION: u32 = 2;
    pub const PROGRAM: &str = concat!("unmix ", env!("CARGO_PKG_VERSION"));

    /// One of this version that says nothing yet.
    pub fn blank() -> Self {
        Self { format_version: Self::FORMAT_VERSION, program: Self::PROGRAM.to_owned(), ..Self::default() }
    }

    /// Reads the `unmix.json` in `folder`.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = &folder.join(MANIFEST);
        let read = || {
            let json: serde_json::Value = serde_json::from_slice(&fs::read(path)?)?;
            let found = &json["format_version"];
            let known = Self::FORMAT_VERSION;
            let is_known = (1..=known).any(|version| found == version);
            ensure!(is_known, "its format version is {found}, and this program reads 1 to {known}");
            Ok(Self { format_version: known, ..Self::deserialize(json)? })
        };
        read().with_context(|| path.display().to_string())
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let path = folder.join(MANIFEST);
        fs::write(&path, serde_json::to_string_pretty(self)? + "\n").with_context(|| path.display().to_string())
    }

    /// The channel from 0 that a microphone has in the recording, and in a track with `images`.
    pub fn channel_of(&self, microphone: usize) -> usize {
        self.microphones.iter().position(|&other| other == microphone).unwrap_or(0)
    }

    pub fn seconds(&self) -> f64 {
        self.length as f64 / f64::from(self.rate)
    }
}

impl Track {
    /// What the turns and the report call it: its speaker, or else its file's stem and its channel if it has one.
    pub fn label(&self) -> String {
        let stem = Path::new(&self.file).file_stem().unwrap_or_default().display();
        self.speaker.clone().unwrap_or_else(|| format!("{stem}{}", self.channel_suffix()))
    }

    /// False for a channel that is no microphone at all.
    pub fn may_hold_a_source(&self) -> bool {
        matches!(self.holds, None | Some(Holds::Room))
    }

    /// What tells it from the other tracks of its file.
    pub fn channel_suffix(&self) -> String {
        self.channel.map(|channel| format!(":{channel}")).unwrap_or_default()
    }
}

impl Stamp {
    pub fn of(file: &Path) -> Result<Self> {
        let metadata = fs::metadata(file).with_context(|| file.display().to_string())?;
        let age = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        Ok(Self { bytes: metadata.len(), modified: (age.as_secs(), age.subsec_nanos()) })
    }
}
