//! The latest seconds of the input, and what is wrong with their channels.

use std::collections::HashMap;
use std::mem::{self, Discriminant};
use std::ops::Range;

use ndarray::{Array2, ArrayView2, Axis, s};

use crate::conditioning::measurements::{Measurements, fill_in};
use crate::conditioning::survey::Survey;
use crate::lanes::hermitian::MOST_INVERTED;
use crate::lanes::prelude::*;
use crate::{Flaw, Warning};

/// The channels are surveyed this often while all are sound, and else in every step: one that comes back may bring a talker.
const SURVEY_SECONDS: f32 = 1.0;
/// A peak of this many times the level calls for a new survey too.
const LOUDEST: f64 = 100.0;
/// Nothing is told of a channel before so much has been heard, and a flaw is told again once it has been gone this long.
const WARNING_SECONDS: f32 = 3.0;
const RETOLD_SECONDS: u64 = 60;

pub struct Window {
    pub rate: u32,
    longest: usize,
    /// (channels, samples)
    recorded: Array2<f32>,
    /// The samples that have come in, and how many had at the latest survey.
    pushed: u64,
    surveyed: u64,
    survey: Option<Survey>,
    /// When each flaw of each channel was last seen, in samples.
    told: HashMap<(Option<usize>, Discriminant<Flaw>), u64>,
}

impl Window {
    /// It begins with `silence` samples, and holds the `longest` at most.
    pub fn new(rate: u32, channels: usize, silence: usize, longest: usize) -> Self {
        let recorded = Array2::zeros((channels, silence));
        Self { rate, longest, recorded, pushed: 0, surveyed: 0, survey: None, told: HashMap::new() }
    }

    pub fn len(&self) -> usize {
        self.recorded.ncols()
    }

    pub fn channels(&self) -> usize {
        self.recorded.nrows()
    }

    pub fn seconds(&self, samples: usize) -> f32 {
        samples as f32 / self.rate as f32
    }

    pub fn samples(&self, seconds: f32) -> usize {
        (seconds * self.rate as f32) as usize
    }

    /// Whether a channel has only zeros in the `latest` samples.
    pub fn is_silent(&self, channel: usize, latest: usize) -> bool {
        self.recorded.slice(s![channel, self.len().saturating_sub(latest)..]).iter().all(|&sample| sample == 0.0)
    }

    /// Takes in the next samples. Returns how many have left at the start, and the flaws that are new.
    pub fn push<S: Simd>(&mut self, simd: S, samples: ArrayView2<f32>) -> (usize, Vec<Warning>) {
        let kept = self.len().min(self.longest - samples.ncols());
        let dropped = self.len() - kept;
        let mut recorded = Array2::zeros((samples.nrows(), kept + samples.ncols()));
        recorded.slice_mut(s![.., ..kept]).assign(&self.recorded.slice(s![.., dropped..]));
        recorded.slice_mut(s![.., kept..]).assign(&samples);
        (self.recorded, self.pushed) = (recorded, self.pushed + samples.ncols() as u64);

        let mut warnings = Vec::new();
        for (channel, row) in self.recorded.outer_iter_mut().enumerate() {
            if let count @ 1.. = fill_in(row.slice_move(s![kept.saturating_sub(1)..])) {
                warnings.push(Warning::new(Some(channel), Flaw::NotFinite(count)));
            }
        }
        let peak = samples.fold(0.0_f32, |peak, sample| peak.max(sample.abs()));
        let holds =
            |survey: &Survey| survey.usable.len() == samples.nrows() && f64::from(peak) < LOUDEST * self.level();
        if !self.survey.as_ref().is_some_and(holds)
            || (self.pushed - self.surveyed) as f32 >= SURVEY_SECONDS * self.rate as f32
        {
            warnings.extend(self.surveyed(simd));
        }
        let (now, retold) = (self.pushed, RETOLD_SECONDS * u64::from(self.rate));
        warnings.retain(|warning| {
            self.told
                .insert((warning.channel, mem::discriminant(&warning.flaw)), now)
                .is_none_or(|seen| now - seen > retold)
        });
        (dropped, warnings)
    }

    /// Surveys the window as a recording, and returns the flaws that a few seconds can show.
    fn surveyed<S: Simd>(&mut self, simd: S) -> Vec<Warning> {
        let mut measurements = Measurements::new(self.recorded.nrows(), self.rate);
        measurements.add(simd, &mut self.recorded);
        let mut survey = Survey::new(&measurements, self.rate);
        // A gain for each channel would follow whoever speaks, and so change everyone's steering.
        let loudest = survey.usable.iter().map(|&channel| survey.rms[channel]).fold(f64::MIN_POSITIVE, f64::max);
        survey.rms.fill(loudest);
        let is_long_enough = survey.seconds(self.len()) >= WARNING_SECONDS;
        let shows_in_seconds = |warning: &Warning| {
            !matches!(warning.flaw, Flaw::Quiet(_) | Flaw::Inverted | Flaw::Silence(_) | Flaw::GainChange(_))
        };
        let warnings =
            mem::take(&mut survey.warnings).into_iter().filter(|warning| is_long_enough && shows_in_seconds(warning));
        (self.survey, self.surveyed) = (Some(survey), self.pushed);
        warnings.map(|warning| Warning::new(warning.channel, warning.flaw)).collect()
    }

    /// The channels that can be separated and have a sound in the `latest` samples.
    pub fn sound_channels(&self, latest: usize) -> Vec<usize> {
        let Some(survey) = &self.survey else { return Vec::new() };
        let is_deaf =
            |channel: usize| survey.repairs.faults[channel].last().is_some_and(|fault| fault.end >= survey.length);
        let usable =
            survey.usable.iter().copied().filter(|&channel| !is_deaf(channel) && !self.is_silent(channel, latest));
        survey.soundest(&usable.collect::<Vec<_>>(), MOST_INVERTED)
    }

    /// Some samples of some channels, conditioned and divided by [`Self::level`].
    pub fn levelled(&self, channels: &[usize], samples: Range<usize>) -> Array2<f32> {
        let block = self.recorded.slice(s![.., samples]);
        self.survey.as_ref().map_or_else(|| block.select(Axis(0), channels), |survey| survey.levelled(&block, channels))
    }

    pub fn level(&self) -> f64 {
        self.survey.as_ref().map_or(1.0, |survey| survey.rms[0])
    }
}
