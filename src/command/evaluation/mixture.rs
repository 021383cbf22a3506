//! The recording that tracks were made from, as the baseline of their scores.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Context, Result};

use super::Sound;
use crate::{command::microphones::Microphones, recording::files::Files};

pub struct Mixture {
    pub recording: Files,
    /// The number of the microphone in each row, from 1.
    numbers: Vec<usize>,
}

impl Mixture {
    /// Opens the files as they were `picked` for the separation, since a recorder that was left out must not move the start.
    /// Any other microphone at which a reference is given is opened too.
    pub fn open(files: &[PathBuf], picked: &Microphones, references: &[Sound]) -> Result<Self> {
        let is_left_out = |number: &usize| *number > 0 && picked.numbers().is_some_and(|all| !all.contains(number));
        let more: BTreeSet<_> = references.iter().filter_map(|sound| sound.microphone).filter(is_left_out).collect();
        let picked = picked.followed_by(&Vec::from_iter(more));
        let recording = picked.open(files)?;
        Ok(Self { numbers: picked.numbers_in(&recording), recording })
    }

    pub fn row(&self, microphone: usize) -> Result<usize> {
        let row = self.numbers.iter().position(|&number| number == microphone);
        row.with_context(|| format!("the mixture has no microphone {microphone}"))
    }
}
