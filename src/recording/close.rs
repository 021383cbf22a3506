//! One block of close microphones: each microphone less its bleed.

use std::collections::BTreeMap;

use ndarray::{Array2, Array3, Zip, s};
use rayon::prelude::*;

use super::findings::Levels;
use super::plan::Span;
use super::render::finite;
use super::survey::Survey;
use crate::lanes::prelude::*;
use crate::separation::bleed::{Ownership, bleed};
use crate::separation::framing::Framing;
use crate::{DebleedOptions, Flaw, Options, Warning};

/// The share of the sound that may lie above the bins that are cleaned: 50 dB down.
const LEFT_ABOVE: f32 = 1e-5;

pub struct Debleeder {
    /// The recording's channels that get a track.
    pub microphones: Vec<usize>,
    ownership: Ownership,
    pub top_hertz: Option<f32>,
    window_ms: Option<f32>,
    /// For each channel, the share of the bleed that is taken out.
    depths: Vec<f64>,
    gives_removed: bool,
}

impl Debleeder {
    /// Every channel gets a track.
    pub fn new(survey: &Survey, levels: &Levels, options: &DebleedOptions) -> Self {
        let together = |j: usize, k: usize| {
            options.together.iter().any(|group| group.contains(&survey.usable[j]) && group.contains(&survey.usable[k]))
        };
        Self {
            microphones: (0..survey.rms.len()).collect(),
            ownership: Ownership::new(levels.leads.clone(), together),
            top_hertz: levels.bandwidth.top_hertz(LEFT_ABOVE),
            window_ms: None,
            depths: vec![options.strength_db.map_or(1.0, depth); survey.rms.len()],
            gives_removed: options.removed,
        }
    }

    /// The same with a strength of their own for some channels.
    pub fn with_strengths(mut self, strengths_db: &BTreeMap<usize, f32>) -> Self {
        strengths_db.iter().for_each(|(&channel, &db)| self.depths[channel] = depth(db));
        self
    }

    /// The same for a separation, which has no tracks for the microphones that are on no source.
    pub fn separating(mut self, survey: &Survey, options: &Options) -> Self {
        self.window_ms = options.window_ms;
        let rows = (0..survey.usable.len()).filter(|&row| !self.ownership.is_spare(row));
        self.microphones = rows.map(|row| survey.usable[row]).collect();
        self
    }

    /// A warning for each track whose microphone has no source of its own.
    pub fn warnings(&self, survey: &Survey) -> impl Iterator<Item = Warning> {
        let ambient = self.ownership.ambient.iter().map(|&row| survey.usable[row]);
        ambient
            .filter(|channel| self.microphones.contains(channel))
            .map(|channel| Warning { channel: Some(channel), flaw: Flaw::Ambient })
    }

    /// (microphones, 1 or 2, samples) over `span.seen`: the cleaned microphones, and what was taken out of them.
    /// Also the length of the window.
    pub fn clean<S: Simd>(&self, simd: S, survey: &Survey, span: &Span, recorded: &Array2<f32>) -> (Array3<f32>, f32) {
        let stft = Framing { simd, rate: survey.rate, length: span.seen.len() }.close(self.window_ms);
        let hertz = self.top_hertz.unwrap_or(f32::INFINITY);
        let bleed = bleed(simd, &stft, &survey.levelled(recorded, &span.channels), &self.ownership, hertz);
        let mut tracks = Array3::zeros((self.microphones.len(), 1 + usize::from(self.gives_removed), recorded.ncols()));
        tracks.outer_iter_mut().into_par_iter().zip(&self.microphones).for_each(|(mut track, &microphone)| {
            let heard = recorded.row(microphone);
            track.row_mut(0).assign(&heard);
            // A copy loses the same bleed as its original.
            let (original, polarity) = survey.copies.get(&microphone).copied().unwrap_or((microphone, 1.0));
            let Some(row) = span.channels.iter().position(|&channel| channel == original) else { return };
            let gain = self.depths[microphone] * polarity * survey.rms[microphone];
            track.row_mut(0).zip_mut_with(&bleed.row(row), |sample, &bleed| {
                *sample = finite(f64::from(*sample) - gain * f64::from(bleed))
            });
            if self.gives_removed {
                let (cleaned, removed) = track.multi_slice_mut((s![0, ..], s![1, ..]));
                Zip::from(removed).and(heard).and(&cleaned).for_each(|removed, &heard, &cleaned| {
                    *removed = finite(f64::from(heard) - f64::from(cleaned));
                });
            }
        });
        (tracks, stft.window_ms())
    }
}

/// The share of the bleed to subtract, so that it goes down by `db`.
fn depth(db: f32) -> f64 {
    1.0 - 10f64.powf(-f64::from(db) / 20.0)
}
