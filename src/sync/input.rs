//! The picked channels of one take.

use ndarray::Array2;

use super::{Error, Microphone, take::Take};
use crate::{Options, audio};

pub struct Input {
    pub take: Take,
    /// The take's channels that are picked.
    pub channels: Vec<usize>,
    /// The microphone of the recording that each of those is, rising.
    pub microphones: Vec<usize>,
}

impl Input {
    pub fn rate(&self) -> f64 {
        f64::from(self.take.rate())
    }

    pub fn seconds(&self) -> f64 {
        self.take.length() as f64 / self.rate()
    }

    /// (picked channels, `length`) from sample `from` on, with zeros outside the take.
    pub fn read(&mut self, from: i64, length: usize) -> Result<Array2<f32>, audio::Error> {
        self.take.read(&self.channels, from, length)
    }

    /// As [`Input::read`], for one of the picked channels.
    pub fn read_one(&mut self, picked: usize, from: i64, length: usize) -> Result<Vec<f32>, audio::Error> {
        Ok(self.take.read(&self.channels[picked..=picked], from, length)?.into_raw_vec_and_offset().0)
    }

    fn microphone(&self, channel: usize) -> Microphone {
        let first = self.take.first();
        let stem = first.reader.path().file_stem().unwrap_or_default().display();
        let after_file = || if self.take.channels() > 1 { format!("{stem} {}", channel + 1) } else { stem.to_string() };
        let name = first.reader.metadata().track_name(channel).unwrap_or_else(after_file);
        Microphone { file: first.index, channel, name }
    }
}

/// The takes that hold a picked channel, held to the limits.
pub fn pick(takes: Vec<Take>, picked: Option<&[usize]>) -> Result<Vec<Input>, Error> {
    let channels = takes.iter().map(Take::channels).sum();
    let picked = picked.map_or_else(|| (0..channels).collect(), <[usize]>::to_vec);
    if let Some(&channel) = picked.iter().find(|&&channel| channel >= channels) {
        return Err(Error::NoSuchChannel { channel, channels });
    }
    let mut inputs = Vec::new();
    let mut first = 0;
    let mut taken = 0;
    for take in takes {
        let own = first..first + take.channels();
        first = own.end;
        let (microphones, channels): (Vec<_>, Vec<_>) = (picked.iter().enumerate())
            .filter(|(_, channel)| own.contains(channel))
            .map(|(microphone, channel)| (microphone, channel - own.start))
            .unzip();
        if channels.is_empty() {
            continue;
        }
        taken += channels.len();
        let past = |limit| Err(Error::PastLimit { path: take.path().to_owned(), limit });
        if taken > Options::MAX_MICROPHONES {
            return past(crate::Error::TooManyChannels(picked.len()));
        }
        if !Options::RATES.contains(&take.rate()) {
            return past(crate::Error::Rate(take.rate()));
        }
        inputs.push(Input { take, channels, microphones });
    }
    Ok(inputs)
}

/// The recording's microphones, in order.
pub fn microphones(inputs: &[Input]) -> Vec<Microphone> {
    let mut numbered = Vec::new();
    for input in inputs {
        numbered.extend(input.microphones.iter().zip(input.channels.iter().map(|&channel| input.microphone(channel))));
    }
    numbered.sort_by_key(|(number, _)| *number);
    numbered.into_iter().map(|(_, microphone)| microphone).collect()
}
