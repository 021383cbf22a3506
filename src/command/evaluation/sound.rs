//! A track or a reference on disk, and the microphones that its channels stand for.

use std::path::{Path, PathBuf};

use crate::audio::{self, Reader};
use anyhow::{Context, Result, ensure};

use super::references::microphone_in_name;
use crate::command::{
    folders::audio_in,
    results::{MANIFEST, Manifest, Track},
};

/// One source in a file: mono, or with a channel for each microphone. Microphones count from 1.
#[derive(Clone, PartialEq)]
pub struct Sound {
    pub path: PathBuf,
    /// The microphone at which it is given, where its name or `unmix.json` says.
    pub microphone: Option<usize>,
    /// The microphone of each channel, where `unmix.json` says; otherwise they are in order.
    channels: Option<Vec<usize>>,
    /// Its channel from 0, in a file with one for each source.
    pub own_channel: Option<usize>,
}

impl Sound {
    pub fn new(path: PathBuf) -> Self {
        Self { microphone: microphone_in_name(&path), channels: None, own_channel: None, path }
    }

    /// A file whose channels are these microphones.
    pub fn at(path: PathBuf, microphones: Vec<usize>) -> Self {
        Self { microphone: None, channels: Some(microphones), own_channel: None, path }
    }

    /// The microphone of each of the open file's channels.
    pub fn microphones(&self, reader: &Reader) -> Vec<usize> {
        self.channels.clone().unwrap_or_else(|| (1..=reader.channels()).collect())
    }

    /// The sources in a file that has a channel for each.
    pub fn split(&self) -> Result<Vec<Self>> {
        Ok(match audio::channels(&self.path)? {
            1 => vec![self.clone()],
            channels => (0..channels).map(|channel| Self { own_channel: Some(channel), ..self.clone() }).collect(),
        })
    }

    /// The file's channels if nothing says whether they are microphones or sources, and else 1.
    pub fn unexplained_channels(&self) -> Result<usize> {
        let is_explained = self.microphone.is_some() || self.own_channel.is_some();
        Ok(if is_explained { 1 } else { audio::channels(&self.path)? })
    }

    /// The tracks in a folder: those that `unmix.json` lists as somebody's, or else all audio but a residual.
    pub fn tracks_in(folder: &Path) -> Result<Vec<Self>> {
        if !folder.join(MANIFEST).exists() {
            let is_track = |path: &PathBuf| path.file_stem().is_some_and(|stem| stem != "residual");
            return Ok(audio_in(folder)?.into_iter().filter(is_track).map(Self::new).collect());
        }
        let Manifest { tracks, microphones, .. } = Manifest::read(folder)?;
        let is_whole = tracks.iter().all(|track| track.continued_in.is_empty());
        ensure!(is_whole, "{}: its tracks go on over several files; join those first", folder.display());
        let sounds = tracks.into_iter().filter(Track::may_hold_a_source).map(|track| Self {
            path: folder.join(track.file),
            microphone: Some(track.microphone),
            channels: Some(microphones.clone()),
            own_channel: track.channel.and_then(|channel| channel.checked_sub(1)),
        });
        Ok(sounds.collect())
    }

    /// The folder under `root` with the tracks of the recording `name`, with or without its extension.
    pub fn folder_for(root: &Path, name: &Path) -> Option<PathBuf> {
        [root.join(name), root.join(name.with_extension(""))].into_iter().find(|folder| folder.is_dir())
    }

    /// Those of `sounds` that are not digital silence.
    pub fn sounding(sounds: &[Self]) -> Result<Vec<Self>> {
        let mut sounding = Vec::new();
        for sound in sounds {
            let mut reader = Reader::open(&sound.path)?;
            let second = reader.rate() as usize;
            for _ in 0..reader.length().div_ceil(second) {
                let block = reader.read(second)?;
                let is_own = |channel| sound.own_channel.is_none_or(|own| own == channel);
                if block.indexed_iter().any(|((channel, _), &sample)| sample != 0.0 && is_own(channel)) {
                    sounding.push(sound.clone());
                    break;
                }
            }
        }
        Ok(sounding)
    }

    pub fn name(&self) -> String {
        let file = self.path.file_name().unwrap_or_default().display();
        self.own_channel.map_or_else(|| file.to_string(), |channel| format!("{file}:{}", channel + 1))
    }

    /// A note if the file's `own` length is not the `wanted` one.
    pub fn misfit(&self, own: usize, wanted: usize) -> Option<String> {
        let fix = if own < wanted { "padded with silence" } else { "cut" };
        (own != wanted).then(|| format!("{} has {own} samples, and was {fix} to {wanted}", self.name()))
    }

    /// Opens the file, which must have the given rate.
    pub fn open(&self, rate: u32) -> Result<Reader> {
        let reader = Reader::open(&self.path)?;
        let own = reader.rate();
        ensure!(own == rate, "{}: its rate is {own} Hz, and that of the other files {rate} Hz", self.path.display());
        Ok(reader)
    }

    /// Which of the open file's channels to take for `microphone`.
    pub fn channel(&self, reader: &Reader, microphone: usize) -> Result<usize> {
        let channel = match &self.channels {
            _ if self.own_channel.is_some() => self.own_channel,
            _ if reader.channels() == 1 => Some(0),
            Some(microphones) => microphones.iter().position(|&other| other == microphone),
            None => microphone.checked_sub(1),
        };
        (channel.filter(|&channel| channel < reader.channels()))
            .with_context(|| format!("{}: has no channel for microphone {microphone}", self.path.display()))
    }
}
