//! Which of the files' channels are a recording's microphones. They count from 1, through all the files in order.

use std::{path::PathBuf, str::FromStr};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::arguments::WrongCall;
use crate::{
    Options,
    recording::{
        Recording,
        files::{Arrangement, Files},
    },
};

/// How files become the microphones of a recording.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
pub struct Microphones {
    /// Use only these channels, such as 1,3-5; they count through the files in order and keep their numbers
    #[arg(long, value_name = "LIST")]
    pub channels: Option<Channels>,
    /// Take several files as starting together on one clock, without aligning them by their sound
    #[arg(long)]
    pub in_step: bool,
    /// Take the files one after the other, in the order given, as when a recorder has split a long take
    #[arg(long)]
    #[serde(default)]
    pub join: bool,
}

/// Channel numbers, each once and none 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Channels(Vec<usize>);

/// Files that can each be read, but not as one recording.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotOneRecording(String);

impl Microphones {
    /// Whether a folder's files may be sorted into takes. Each option speaks of all the files, and so forbids that.
    pub fn allows_sorting_into_takes(&self) -> bool {
        *self == Self::default()
    }

    /// The channels that were picked, unless all are used.
    pub fn numbers(&self) -> Option<&[usize]> {
        self.channels.as_ref().map(Channels::numbers)
    }

    /// The number of each channel of the `recording` that they opened.
    pub fn numbers_in(&self, recording: &Files) -> Vec<usize> {
        self.numbers().map_or_else(|| (1..=recording.channels()).collect(), <[usize]>::to_vec)
    }

    /// The same, with these channels after the picked ones.
    pub fn followed_by(&self, more: &[usize]) -> Self {
        Self { channels: self.numbers().map(|picked| Channels([picked, more].concat())), ..self.clone() }
    }

    pub fn open(&self, files: &[PathBuf]) -> Result<Files> {
        use crate::recording::files::Error;

        let indices: Option<Vec<_>> = self.numbers().map(|numbers| numbers.iter().map(|number| number - 1).collect());
        let arrangement = Arrangement { join: self.join, in_step: self.in_step };
        Files::open_as(files, indices.as_deref(), arrangement).map_err(|error| match error {
            Error::NoSuchChannel { .. } => WrongCall(format!("{}: --channels: {error}", files[0].display())).into(),
            Error::Unrelated { .. } | Error::NamedAsParts { .. } if self.join => anyhow::anyhow!(
                "{error}; the files differ in rate or channels and so are not one take; add --in-step if they ran side by side"
            ),
            Error::Unrelated { .. } => NotOneRecording(format!(
                "{error}; leave it out if it is no part of this take, or add --join if one goes on where the other ends, \
                 or --in-step if they ran side by side"
            ))
            .into(),
            Error::NamedAsParts { .. } => {
                NotOneRecording(format!("{error}; add --join to take them one after the other")).into()
            }
            Error::PastLimit { limit: crate::Error::TooManyChannels(_), .. } => {
                NotOneRecording(format!("{error}; pick some with --channels")).into()
            }
            other => other.into(),
        })
    }
}

impl Channels {
    pub fn numbers(&self) -> &[usize] {
        &self.0
    }
}

impl FromStr for Channels {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let mut channels = Vec::new();
        for part in list.split(',') {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let range = match (first.trim().parse::<usize>(), last.trim().parse::<usize>()) {
                (Ok(first), Ok(last)) if (1..=last).contains(&first) => first..=last,
                _ => return Err(format!("'{part}' is neither a channel from 1 on nor a rising range such as 3-5")),
            };
            for channel in range {
                if channels.contains(&channel) {
                    return Err(format!("channel {channel} is given twice"));
                }
                if channels.len() == Options::MAX_MICROPHONES {
                    return Err(format!("the limit is {} microphones", Options::MAX_MICROPHONES));
                }
                channels.push(channel);
            }
        }
        Ok(Self(channels))
    }
}
