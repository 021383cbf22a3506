//! Judges each channel from the sums of one pass, and so makes the [`Survey`].

use std::collections::BTreeMap;
use std::ops::Range;

use super::coherence::Coherence;
use super::deaf::Hearing;
use super::dependence::{DEPENDENT, Independent};
use super::measurements::{ChannelMeasurements, Measurements};
use super::repair::Repairs;
use super::runs::{intersection, total, union};
use super::survey::Survey;
use super::{copies, drift, gain, processed};
use crate::{Flaw, Warning};

/// A channel is part of a mix from this gain on, with both at unit power.
const LEAST_PART: f64 = 0.01;
/// A channel is faint if another is this much louder.
const FAR_LOUDER_DB: f64 = 20.0;
/// A channel with no sound whose RMS is this share of its peak switches between two levels. No sound does, even a pure tone.
const SQUARE: f64 = 0.72;
/// Three or more copies of one signal are mono if their gains are within this ratio, and else one source that is panned.
const SAME_GAIN: f64 = 1.5;
/// The most other channels with which one is compared to see whether it is their processed output.
const COMPARED: usize = 4;
/// A correlation with every earlier channel under this suggests reversed wires.
const INVERTED: f64 = -0.25;
/// An offset worth telling, as a share of the signal's RMS.
const OFFSET: f64 = 0.1;
/// Pairs of samples at the very peak that chance does not explain.
const CLIPPED_PAIRS: usize = 4;
/// Zeros in the middle of one channel are a missing microphone if they last this long and are rare; else they are a noise gate.
const DROPOUT_SECONDS: f32 = 2.0;
const DROPOUTS_A_MINUTE: f32 = 1.0;
/// Less digital silence than this goes unmentioned.
const NOTABLE_SILENCE_SECONDS: f32 = 0.5;

impl Survey {
    pub fn new(measurements: &Measurements, rate: u32) -> Self {
        let channels = 0..measurements.channels.len();
        let whole = 0..measurements.length;
        let sounding = channels.clone().filter(|&channel| variance(measurements, channel, measurements.length) > 0.0);
        let silences =
            sounding.fold(vec![whole], |silences, channel| intersection(&silences, &measurements.zeros(channel)));
        let length = measurements.length - total(&silences);
        let rms: Vec<f64> = channels.clone().map(|channel| variance(measurements, channel, length).sqrt()).collect();
        let mut survey = Self {
            rate,
            recorded_rms: rms.clone(),
            rms,
            peaks: measurements.channels.iter().map(|channel| channel.peak()).collect(),
            clipping: measurements.channels.iter().map(clipping).collect(),
            deaf: Vec::new(),
            live: Vec::new(),
            usable: Vec::new(),
            copies: BTreeMap::new(),
            gaps: channels.clone().map(|channel| gaps(&measurements.zeros(channel), &silences, length, rate)).collect(),
            silences,
            length,
            bursts: measurements.channels.iter().map(|channel| channel.bursts.clone()).collect(),
            is_finite: measurements.channels.iter().all(|channel| channel.not_finite == 0),
            wraps: measurements.channels.iter().map(|channel| channel.wrapped > 0).collect(),
            repairs: Repairs::default(),
            drifting: Vec::new(),
            warnings: Vec::new(),
        };
        let hearing = Hearing::new(&measurements.coherence, &survey.rms);
        let deaf: Vec<Option<Flaw>> = channels.clone().map(|channel| survey.deafness(&hearing, channel)).collect();
        let hears: Vec<usize>;
        (hears, survey.deaf) = channels.clone().partition(|&channel| deaf[channel].is_none());
        let passing = survey.find_repairs(measurements, &hearing, &hears);
        let disguised = disguised_copies(&measurements.coherence, &hears);
        // A recorder's mix may come before its parts, and has to be judged after them.
        let mixes = survey.mixes(measurements);
        let mut independent = Independent::default();
        for channel in channels.filter(|channel| !mixes.contains(channel)).chain(mixes.iter().copied()) {
            let processed = || survey.is_processed(measurements, &hearing, channel, &hears).then_some(Flaw::Processed);
            if let Some(flaw) = deaf[channel].clone().or_else(processed) {
                survey.warnings.push(Warning::new(Some(channel), flaw));
                continue;
            }
            let found = survey.admit(measurements, channel, &mut independent, &disguised);
            survey.warnings.extend(found);
            survey.warnings.extend(passing.iter().filter(|warning| warning.channel == Some(channel)).cloned());
        }
        survey.live.sort_unstable();
        survey.usable.sort_unstable();
        survey.drifting = drift::suspects(&measurements.coherence, &survey.live);
        survey.warnings.sort_by_key(|warning| warning.channel);
        let silent = survey.seconds(total(&survey.silences));
        if silent >= NOTABLE_SILENCE_SECONDS {
            survey.warnings.push(Warning::new(None, Flaw::Silence(silent)));
        }
        survey
    }

    fn correlations(&self, measurements: &Measurements, channel: usize, others: &[usize]) -> Vec<f64> {
        let correlation = |&other: &usize| {
            covariance(measurements, channel.max(other), channel.min(other), self.length)
                / (self.recorded_rms[channel] * self.recorded_rms[other])
        };
        others.iter().map(correlation).collect()
    }

    /// The channels that are a sum of others with positive gains, of which some come later. A part of such a sum shows
    /// as that sum less the other parts.
    fn mixes(&self, measurements: &Measurements) -> Vec<usize> {
        let (mut independent, mut earlier, mut mixes) = (Independent::default(), Vec::new(), Vec::new());
        for channel in (0..self.rms.len()).filter(|&channel| self.rms[channel] > 0.0) {
            let correlations = self.correlations(measurements, channel, &earlier);
            if independent.admit(&correlations) {
                earlier.push(channel);
                continue;
            }
            let parts =
                earlier.iter().zip(independent.gains(&correlations)).filter(|(_, gain)| gain.abs() > LEAST_PART);
            let (added, subtracted): (Vec<_>, Vec<_>) = parts.partition(|(_, gain)| *gain > 0.0);
            if let ([(mix, _)], [_, ..]) = (&added[..], &subtracted[..])
                && !mixes.contains(*mix)
            {
                mixes.push(**mix);
            }
        }
        mixes
    }

    /// Lists the channel as live, and as usable if it is, and returns its flaws.
    fn admit(
        &mut self,
        measurements: &Measurements,
        channel: usize,
        independent: &mut Independent,
        disguised: &[([usize; 2], f64)],
    ) -> Vec<Warning> {
        self.live.push(channel);
        let correlations = self.correlations(measurements, channel, &self.usable);
        let is_twin = |row: &usize| {
            let pair = [self.usable[*row].min(channel), self.usable[*row].max(channel)];
            1.0 - correlations[*row].powi(2) < DEPENDENT || disguised.iter().any(|(copies, _)| *copies == pair)
        };
        if let Some(twin) = (0..self.usable.len()).find(is_twin) {
            self.copies.insert(channel, (self.usable[twin], correlations[twin].signum()));
            return vec![Warning::new(Some(channel), Flaw::CopyOf(self.usable[twin]))];
        } else if !independent.admit(&correlations) {
            return vec![Warning::new(Some(channel), Flaw::MixDown)];
        }
        self.usable.push(channel);
        self.lesser_flaws(measurements, channel, &correlations)
    }

    /// Why a channel never hears the scene, if it does not.
    fn deafness(&self, hearing: &Hearing, channel: usize) -> Option<Flaw> {
        let sounding = || (0..self.rms.len()).filter(|&other| hearing.is_witness(other));
        let is_square = |channel: usize| self.rms[channel] > SQUARE * f64::from(self.peaks[channel]);
        let is_microphone = |other: usize| self.rms[other] > 0.0 && !is_square(other);
        if self.rms[channel] == 0.0 {
            Some(Flaw::Dead)
        } else if hearing.has_only_bass(channel) {
            Some(Flaw::OnlyBass)
        } else if hearing.has_sound(channel) {
            None
        } else if is_square(channel) && !hearing.is_hum(channel) && (0..self.rms.len()).any(is_microphone) {
            Some(Flaw::Timecode)
        } else if sounding().next().is_none() {
            None
        } else if sounding().any(|other| self.db_under(channel, other) > FAR_LOUDER_DB) {
            Some(Flaw::OnlyNoise)
        } else {
            (!hearing.shares_sound(channel)).then_some(Flaw::Static)
        }
    }

    /// Finds where the channels that `hear` fail for a while or change their gain, and returns the warnings.
    fn find_repairs(&mut self, measurements: &Measurements, hearing: &Hearing, hear: &[usize]) -> Vec<Warning> {
        let (measured, mut warnings) = (&measurements.coherence, Vec::new());
        let mut faults = vec![Vec::new(); self.rms.len()];
        for &channel in hear {
            let found = hearing.faults(channel, measurements.length);
            for (is_static, flaw) in [(true, Flaw::TurnsToStatic), (false, Flaw::DropsOut)] {
                let times =
                    found.iter().filter(|fault| fault.is_static == is_static).map(|fault| self.times(&fault.samples));
                warnings.extend(
                    Some(Warning::new(Some(channel), flaw).during(times)).filter(|warning| !warning.times.is_empty()),
                );
            }
            faults[channel] = found.into_iter().map(|fault| fault.samples).collect();
        }
        let is_heard =
            |channel: usize, cell: usize| hear.contains(&channel) && measured.is_clear(cell, &faults[channel]);
        let mut changes = gain::changes(measured, self.rms.len(), is_heard);
        for (channel, changes) in changes.iter_mut().enumerate() {
            let cells =
                (0..measured.cells.len()).filter(|&cell| is_heard(channel, cell)).map(|cell| &measured.cells[cell]);
            let powers = cells.map(|cell| {
                cell.channels[channel].variance * 10f64.powf(-0.1 * f64::from(gain::db_at(changes, cell.start)))
            });
            let (count, sum) =
                powers.filter(|&power| power > 0.0).fold((0.0, 0.0), |(count, sum), power| (count + 1.0, sum + power));
            if sum > 0.0 && !(changes.is_empty() && faults[channel].is_empty()) {
                self.rms[channel] = (sum / count).sqrt();
            }
            for change in changes {
                let times = [self.times(&change.samples())];
                warnings.push(Warning::new(Some(channel), Flaw::GainChange(change.db)).during(times));
                change.course.iter_mut().for_each(|(sample, _)| *sample = self.shortened(*sample));
            }
        }
        for (channel, faults) in faults.iter_mut().enumerate() {
            faults.iter_mut().for_each(|fault| *fault = self.shortened(fault.start)..self.shortened(fault.end));
            self.gaps[channel] = union(&self.gaps[channel], faults);
        }
        self.repairs = Repairs { changes, faults };
        warnings
    }

    /// Whether a channel is the processed output of others that `hear`. Gaps and changes of gain are no sign of that.
    fn is_processed(&self, measurements: &Measurements, hearing: &Hearing, channel: usize, hear: &[usize]) -> bool {
        let others = hear.iter().copied().filter(|&other| other != channel && hearing.has_sound(other));
        let compared: Vec<usize> = [channel].into_iter().chain(others.take(COMPARED)).collect();
        let step = self.samples(processed::STEP_SECONDS);
        let is_present = |&(_, sample): &(usize, usize)| {
            compared.iter().all(|&channel| !self.gaps[channel].iter().any(|gap| gap.contains(&sample)))
        };
        let steps = (0..measurements.channels[channel].levels.len()).map(|index| (index, self.shortened(index * step)));
        let steps: Vec<(usize, usize)> = steps.filter(is_present).collect();
        let levels = |&channel: &usize| -> Vec<f32> {
            let (levels, changes) = (&measurements.channels[channel].levels, &self.repairs.changes[channel]);
            steps.iter().map(|&(index, sample)| levels[index] - gain::db_at(changes, sample)).collect()
        };
        let levels: Vec<Vec<f32>> = compared.iter().map(levels).collect();
        processed::is_processed(&levels[0], &levels[1..].iter().map(Vec::as_slice).collect::<Vec<_>>())
    }

    /// The flaws that leave a channel usable. `correlations` are with the earlier usable channels.
    fn lesser_flaws(&self, measurements: &Measurements, channel: usize, correlations: &[f64]) -> Vec<Warning> {
        let sums = &measurements.channels[channel];
        let inverted = !correlations.is_empty() && correlations.iter().all(|&correlation| correlation < INVERTED);
        // Noise on a faulty channel makes no other one quiet.
        let is_sound = |other: &usize| !self.deaf.contains(other);
        let quiet = (0..self.rms.len()).filter(is_sound).map(|other| self.db_under(channel, other)).fold(0.0, f64::max);
        let offset = sums.sum / self.length as f64;
        let zeros = gaps(&measurements.zeros(channel), &self.silences, self.length, self.rate);
        let missing = self.unshortened(&zeros.iter().map(|gap| self.times(gap)).collect::<Vec<_>>());
        let times = |runs: &[Range<usize>]| runs.iter().map(|run| self.times(run)).collect::<Vec<_>>();
        let [top, bottom] = &sums.extremes;
        let flaws = [
            (inverted, Flaw::Inverted, Vec::new()),
            (quiet > FAR_LOUDER_DB, Flaw::Quiet(quiet as f32), Vec::new()),
            (offset.abs() > OFFSET * self.rms[channel], Flaw::Offset(offset as f32), Vec::new()),
            (
                self.clipping[channel].is_some(),
                Flaw::Clipped(top.pairs + bottom.pairs),
                times(&union(&top.places, &bottom.places)),
            ),
            (sums.wrapped > 0, Flaw::Wrapped(sums.wrapped), times(&sums.wraps)),
            (sums.not_finite > 0, Flaw::NotFinite(sums.not_finite), Vec::new()),
            (!sums.bursts.is_empty(), Flaw::Corrupt(sums.bursts.len()), times(&sums.bursts)),
            (
                !zeros.is_empty(),
                Flaw::Missing(self.seconds(total(&zeros))),
                missing.iter().map(|gap| gap.start as f32..gap.end as f32).collect(),
            ),
        ];
        let found = flaws.into_iter().filter(|(found, ..)| *found);
        found.map(|(_, flaw, times)| Warning::new(Some(channel), flaw).during(times)).collect()
    }

    fn db_under(&self, channel: usize, other: usize) -> f64 {
        20.0 * (self.rms[other] / self.rms[channel]).log10()
    }
}

fn clipping(channel: &ChannelMeasurements) -> Option<[f32; 2]> {
    let [top, bottom] = channel.extremes.each_ref().map(|side| if side.pairs > 0 { side.size } else { f32::INFINITY });
    (channel.extremes[0].pairs + channel.extremes[1].pairs >= CLIPPED_PAIRS).then_some([-bottom, top])
}

/// The pairs among the channels that `hear` which hold one signal but for their noise, each with its gain.
fn disguised_copies(measured: &Coherence, hear: &[usize]) -> Vec<([usize; 2], f64)> {
    let pairs = measured.pairs.iter().enumerate().filter(|(_, pair)| pair.iter().all(|channel| hear.contains(channel)));
    let found: Vec<_> = pairs.filter_map(|(index, &pair)| Some((pair, copies::gain(measured, index)?))).collect();
    let is_equal = |(_, gain): &([usize; 2], f64)| (1.0 / SAME_GAIN..SAME_GAIN).contains(&gain.abs());
    let is_twice_paired = |channel: &usize| found.iter().filter(|(pair, _)| pair.contains(channel)).count() > 1;
    if hear.iter().any(is_twice_paired) && !found.iter().all(is_equal) { Vec::new() } else { found }
}

/// Over `length` samples, the rest being zeros; `a` ≥ `b`.
fn covariance(measurements: &Measurements, a: usize, b: usize, length: usize) -> f64 {
    let length = length.max(1) as f64;
    (measurements.products[[a, b]] - measurements.channels[a].sum * measurements.channels[b].sum / length) / length
}

/// Zero for a constant, which rounding would leave a trace of.
fn variance(measurements: &Measurements, channel: usize, length: usize) -> f64 {
    let variance = covariance(measurements, channel, channel, length);
    if variance * length as f64 > 1e-11 * measurements.products[[channel, channel]] { variance } else { 0.0 }
}

/// Of a channel's runs of zeros, those that mean a missing microphone, in shortened time.
fn gaps(zeros: &[Range<usize>], silences: &[Range<usize>], length: usize, rate: u32) -> Vec<Range<usize>> {
    let mut cut = vec![0];
    silences.iter().for_each(|silence| cut.push(cut[cut.len() - 1] + silence.len()));
    let shortened = |sample: usize| {
        let before = silences.partition_point(|silence| silence.end <= sample);
        silences.get(before).map_or(sample, |silence| sample.min(silence.start)) - cut[before]
    };
    let seconds = |samples: usize| samples as f32 / rate as f32;
    let at_an_end = |run: &Range<usize>| run.start == 0 || run.end == length;
    let least =
        |run: &Range<usize>| if at_an_end(run) { super::measurements::SHORTEST_RUN_SECONDS } else { DROPOUT_SECONDS };
    let mut gaps: Vec<_> = zeros
        .iter()
        .map(|run| shortened(run.start)..shortened(run.end))
        .filter(|run| seconds(run.len()) >= least(run))
        .collect();
    if gaps.iter().filter(|gap| !at_an_end(gap)).count() as f32 > 1.0 + DROPOUTS_A_MINUTE * seconds(length) / 60.0 {
        gaps.retain(at_an_end);
    }
    gaps
}
