//! One block of close microphones: each microphone less its bleed.

use ndarray::{Array2, Array3, Zip, s};

use super::plan::Span;
use super::render::finite;
use super::survey::Survey;
use crate::lanes::prelude::*;
use crate::separation::bleed::{Ownership, bleed};
use crate::separation::contrast::Leads;
use crate::stft::Stft;
use crate::{DebleedOptions, Flaw, Warning};

pub struct Debleeder {
    /// The recording's channels that get a track.
    pub microphones: Vec<usize>,
    ownership: Ownership,
    /// The share of the bleed that is taken out.
    depth: f64,
    gives_removed: bool,
}

impl Debleeder {
    /// Every channel gets a track. `leads` are between the usable channels.
    pub fn new(survey: &Survey, leads: Leads, options: &DebleedOptions) -> Self {
        let together = |j: usize, k: usize| {
            options.together.iter().any(|group| group.contains(&survey.usable[j]) && group.contains(&survey.usable[k]))
        };
        Self {
            microphones: (0..survey.rms.len()).collect(),
            ownership: Ownership::new(leads, together),
            depth: options.strength_db.map_or(1.0, |db| 1.0 - 10f64.powf(-f64::from(db) / 20.0)),
            gives_removed: options.removed,
        }
    }

    /// The same without tracks for the microphones that are on no source.
    pub fn on_sources(mut self, survey: &Survey) -> Self {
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
    pub fn clean<S: Simd>(
        &self,
        simd: S,
        stft: &Stft<S>,
        survey: &Survey,
        span: &Span,
        recorded: &Array2<f32>,
    ) -> Array3<f32> {
        let bleed = bleed(simd, stft, &survey.levelled(recorded, &span.channels), &self.ownership);
        let mut tracks = Array3::zeros((self.microphones.len(), 1 + usize::from(self.gives_removed), recorded.ncols()));
        for (mut track, &microphone) in tracks.outer_iter_mut().zip(&self.microphones) {
            let heard = recorded.row(microphone);
            track.row_mut(0).assign(&heard);
            // A copy loses the same bleed as its original.
            let (original, polarity) = survey.copies.get(&microphone).copied().unwrap_or((microphone, 1.0));
            let Some(row) = span.channels.iter().position(|&channel| channel == original) else { continue };
            let gain = self.depth * polarity * survey.rms[microphone];
            track.row_mut(0).zip_mut_with(&bleed.row(row), |sample, &bleed| {
                *sample = finite(f64::from(*sample) - gain * f64::from(bleed))
            });
            if self.gives_removed {
                let (cleaned, removed) = track.multi_slice_mut((s![0, ..], s![1, ..]));
                Zip::from(removed).and(heard).and(&cleaned).for_each(|removed, &heard, &cleaned| {
                    *removed = finite(f64::from(heard) - f64::from(cleaned));
                });
            }
        }
        tracks
    }
}
