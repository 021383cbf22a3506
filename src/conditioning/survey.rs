//! Conditioning: which channels can be used, at what gain, and when.

use std::collections::BTreeMap;
use std::ops::Range;

use ndarray::Array2;
use rayon::prelude::*;

use super::declip::declip;
use super::processed::is_processed;
use super::tally::{ChannelTally, Tally};
use crate::lanes::hermitian::MOST_INVERTED;
use crate::{Error, Flaw, Warning};

/// A channel of which the earlier ones explain all but this share is made from them. Real
/// microphones differ by more, if only in their own noise.
const DEPENDENT: f64 = 1e-5;
/// A channel is part of a mix from this gain on, with both at unit power.
const LEAST_PART: f64 = 0.01;
/// A steady channel holds only noise if a lively one is this much louder.
const FAR_LOUDER_DB: f64 = 20.0;
/// A steady channel whose RMS is this share of its peak switches between two levels. No sound does, even a pure tone.
const SQUARE: f64 = 0.72;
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
/// So many zeros in a row are digital silence.
const ZEROS: usize = 32;
/// Less digital silence than this goes unmentioned.
const NOTABLE_SILENCE_SECONDS: f32 = 0.5;
/// The least sound that can be separated.
const SHORTEST_SECONDS: f32 = 0.5;

/// What is known of a recording before it is separated.
///
/// Silence on all channels is cut out before any later stage sees it; `length` and `gaps` are in that shortened time.
pub struct Survey {
    pub rate: u32,
    /// Each channel's RMS without DC.
    pub rms: Vec<f64>,
    pub peaks: Vec<f32>,
    /// For each channel that is clipped, the bottom and the top at which it is.
    clipping: Vec<Option<[f32; 2]>>,
    /// The channels that are microphones, or mixes of them.
    pub live: Vec<usize>,
    /// The live channels that carry a signal of their own.
    pub usable: Vec<usize>,
    /// For each live channel that is a copy of a usable one: that channel, and 1 or −1 for its polarity.
    copies: BTreeMap<usize, (usize, f64)>,
    /// The stretches that are cut out, in the recording's own time.
    pub silences: Vec<Range<usize>>,
    pub length: usize,
    /// For each channel, when it is missing.
    pub gaps: Vec<Vec<Range<usize>>>,
    /// For each channel, where it has corrupt samples, in the recording's own time.
    pub bursts: Vec<Vec<Range<usize>>>,
    pub warnings: Vec<Warning>,
}

impl Survey {
    pub fn new(tally: &Tally, rate: u32) -> Self {
        let channels = 0..tally.channels.len();
        let whole = 0..tally.length;
        let sounding = channels.clone().filter(|&channel| variance(tally, channel, tally.length) > 0.0);
        let silences = sounding.fold(vec![whole], |silences, channel| intersection(&silences, &tally.zeros(channel)));
        let length = tally.length - total(&silences);
        let mut survey = Self {
            rate,
            rms: channels.clone().map(|channel| variance(tally, channel, length).sqrt()).collect(),
            peaks: tally.channels.iter().map(|channel| channel.peak()).collect(),
            clipping: tally.channels.iter().map(clipping).collect(),
            live: Vec::new(),
            usable: Vec::new(),
            copies: BTreeMap::new(),
            gaps: channels.clone().map(|channel| gaps(&tally.zeros(channel), &silences, length, rate)).collect(),
            silences,
            length,
            bursts: tally.channels.iter().map(|channel| channel.bursts.clone()).collect(),
            warnings: Vec::new(),
        };
        // A recorder's mix may come before its parts, and has to be judged after them.
        let mixes = survey.mixes(tally);
        let mut independent = Independent::default();
        for channel in channels.filter(|channel| !mixes.contains(channel)).chain(mixes.iter().copied()) {
            let flaws = survey.admit(tally, channel, &mut independent);
            survey.warnings.extend(flaws.into_iter().map(|flaw| Warning { channel: Some(channel), flaw }));
        }
        survey.live.sort_unstable();
        survey.usable.sort_unstable();
        survey.warnings.sort_by_key(|warning| warning.channel);
        let silent = survey.seconds(total(&survey.silences));
        if silent >= NOTABLE_SILENCE_SECONDS {
            survey.warnings.push(Warning { channel: None, flaw: Flaw::Silence(silent) });
        }
        survey
    }

    /// Refuses what cannot be separated.
    pub fn check(&self) -> Result<(), Error> {
        self.check_sound()?;
        match (self.live.len(), self.usable.len()) {
            (1, _) => Err(Error::OneLiveChannel),
            (_, 1) => Err(Error::IdenticalChannels),
            _ => Ok(()),
        }
    }

    /// Refuses a recording with nothing to learn from.
    pub fn check_sound(&self) -> Result<(), Error> {
        let seconds = self.seconds(self.length);
        if self.usable.is_empty() && self.length + total(&self.silences) > 1 {
            Err(Error::Silent)
        } else if seconds < SHORTEST_SECONDS {
            Err(Error::TooShort { seconds, needed: SHORTEST_SECONDS })
        } else {
            Ok(())
        }
    }

    /// A sample of the recording's own time, in shortened time.
    pub fn shortened(&self, sample: usize) -> usize {
        sample - total(&intersection(std::slice::from_ref(&(0..sample)), &self.silences))
    }

    /// Whether a channel has corrupt samples within `samples` of shortened time.
    pub fn is_corrupt(&self, channel: usize, samples: &Range<usize>) -> bool {
        let bursts = &self.bursts[channel];
        let first = bursts.partition_point(|burst| self.shortened(burst.end) <= samples.start);
        bursts.get(first).is_some_and(|burst| self.shortened(burst.start) < samples.end)
    }

    /// The usable channels that are separated: all of them, or as many as the signal path takes.
    pub fn separable(&self) -> Vec<usize> {
        self.soundest(&self.usable, MOST_INVERTED)
    }

    /// An even choice of at `most` so many `channels`, if possible from those that are never missing or corrupt.
    pub fn soundest(&self, channels: &[usize], most: usize) -> Vec<usize> {
        let is_sound = |&channel: &usize| self.gaps[channel].is_empty() && self.bursts[channel].is_empty();
        let sound: Vec<usize> = channels.iter().copied().filter(is_sound).collect();
        let (from, kept) = (if sound.len() >= most { &sound } else { channels }, channels.len().min(most));
        (0..kept).map(|k| from[k * from.len() / kept]).collect()
    }

    /// Which of the usable channels a channel is.
    pub fn row(&self, channel: usize) -> Option<usize> {
        self.usable.iter().position(|&usable| usable == channel)
    }

    /// The channel of which a channel is a copy, or else itself; and 1 or −1 for its polarity.
    pub fn original(&self, channel: usize) -> (usize, f64) {
        self.copies.get(&channel).copied().unwrap_or((channel, 1.0))
    }

    /// Stretches of shortened time in order, in seconds of the recording's own time, cut where it is silent.
    pub fn unshortened(&self, stretches: &[Range<f32>]) -> Vec<Range<f64>> {
        let sample = |seconds: f32| ((f64::from(seconds) * f64::from(self.rate)) as usize).min(self.length);
        let stretches: Vec<_> = stretches.iter().map(|stretch| sample(stretch.start)..sample(stretch.end)).collect();
        let (mut start, mut cut, mut found) = (0, 0, Vec::new());
        for silence in self.silences.iter().chain([&(usize::MAX..usize::MAX)]) {
            let seconds = |sample: usize| (sample + cut) as f64 / f64::from(self.rate);
            let parts = intersection(std::slice::from_ref(&(start..silence.start - cut)), &stretches);
            found.extend(
                parts.iter().filter(|part| !part.is_empty()).map(|part| seconds(part.start)..seconds(part.end)),
            );
            (start, cut) = (silence.start - cut, cut + silence.len());
        }
        found
    }

    pub fn seconds(&self, samples: usize) -> f32 {
        samples as f32 / self.rate as f32
    }

    /// A stretch of samples, in seconds.
    pub fn times(&self, samples: &Range<usize>) -> Range<f32> {
        self.seconds(samples.start)..self.seconds(samples.end)
    }

    pub fn samples(&self, seconds: f32) -> usize {
        (seconds * self.rate as f32) as usize
    }

    fn correlations(&self, tally: &Tally, channel: usize, others: &[usize]) -> Vec<f64> {
        let correlation = |&other: &usize| {
            covariance(tally, channel.max(other), channel.min(other), self.length)
                / (self.rms[channel] * self.rms[other])
        };
        others.iter().map(correlation).collect()
    }

    /// The channels that are a sum of others with positive gains, of which some come later. A part of such a sum shows
    /// as that sum less the other parts.
    fn mixes(&self, tally: &Tally) -> Vec<usize> {
        let (mut independent, mut earlier, mut mixes) = (Independent::default(), Vec::new(), Vec::new());
        for channel in (0..self.rms.len()).filter(|&channel| self.rms[channel] > 0.0) {
            let correlations = self.correlations(tally, channel, &earlier);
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

    /// Lists the channel as live and usable if it is, and returns its flaws.
    fn admit(&mut self, tally: &Tally, channel: usize, independent: &mut Independent) -> Vec<Flaw> {
        if let Some(flaw) = self.no_microphone(tally, channel) {
            return vec![flaw];
        }
        self.live.push(channel);
        let correlations = self.correlations(tally, channel, &self.usable);
        if !independent.admit(&correlations) {
            let twin = correlations.iter().position(|correlation| 1.0 - correlation * correlation < DEPENDENT);
            self.copies.extend(twin.map(|twin| (channel, (self.usable[twin], correlations[twin].signum()))));
            return vec![twin.map_or(Flaw::MixDown, |twin| Flaw::CopyOf(self.usable[twin]))];
        }
        self.usable.push(channel);
        self.lesser_flaws(&tally.channels[channel], channel, &correlations)
    }

    /// Why a channel is no microphone at all, if it is none.
    fn no_microphone(&self, tally: &Tally, channel: usize) -> Option<Flaw> {
        let lively =
            || (0..self.rms.len()).filter(|&other| other != channel && tally.channels[other].swing.is_lively());
        let is_steady = tally.channels[channel].swing.is_steady();
        let array: Vec<&[f32]> = lively().take(COMPARED).map(|other| &tally.channels[other].levels[..]).collect();
        if self.rms[channel] == 0.0 {
            Some(Flaw::Dead)
        } else if is_steady && lively().any(|other| self.db_under(channel, other) > FAR_LOUDER_DB) {
            Some(Flaw::OnlyNoise)
        } else if is_steady && self.rms[channel] > SQUARE * f64::from(self.peaks[channel]) && lively().next().is_some()
        {
            Some(Flaw::Timecode)
        } else {
            is_processed(&tally.channels[channel].levels, &array).then_some(Flaw::Processed)
        }
    }

    /// The flaws that leave a channel usable. `correlations` are with the earlier usable channels.
    fn lesser_flaws(&self, sums: &ChannelTally, channel: usize, correlations: &[f64]) -> Vec<Flaw> {
        let inverted = !correlations.is_empty() && correlations.iter().all(|&correlation| correlation < INVERTED);
        let quiet = (0..self.rms.len()).map(|other| self.db_under(channel, other)).fold(0.0, f64::max);
        let offset = sums.sum / self.length as f64;
        let missing = total(&self.gaps[channel]);
        let flaws = [
            (inverted, Flaw::Inverted),
            (quiet > FAR_LOUDER_DB, Flaw::Quiet(quiet as f32)),
            (offset.abs() > OFFSET * self.rms[channel], Flaw::Offset(offset as f32)),
            (self.clipping[channel].is_some(), Flaw::Clipped(sums.extremes[0].1 + sums.extremes[1].1)),
            (sums.not_finite > 0, Flaw::NotFinite(sums.not_finite)),
            (!sums.bursts.is_empty(), Flaw::Corrupt(sums.bursts.len())),
            (missing > 0, Flaw::Missing(self.seconds(missing))),
        ];
        flaws.into_iter().filter(|(found, _)| *found).map(|(_, flaw)| flaw).collect()
    }

    fn db_under(&self, channel: usize, other: usize) -> f64 {
        20.0 * (self.rms[other] / self.rms[channel]).log10()
    }

    /// The longest part of `samples` in which the channel is present.
    pub fn present(&self, channel: usize, samples: Range<usize>) -> Range<usize> {
        let within = intersection(&self.gaps[channel], std::slice::from_ref(&samples));
        let starts = std::iter::once(samples.start).chain(within.iter().map(|gap| gap.end));
        let ends = within.iter().map(|gap| gap.start).chain([samples.end]);
        starts.zip(ends).map(|(start, end)| start..end).max_by_key(Range::len).unwrap_or(samples)
    }

    /// The given channels of a block, without DC or clipping, and at about unit power.
    pub fn levelled(&self, block: &Array2<f32>, channels: &[usize]) -> Array2<f32> {
        let mut levelled = Array2::zeros((channels.len(), block.ncols()));
        levelled.outer_iter_mut().into_par_iter().zip(channels).for_each(|(levelled, &channel)| {
            let row = block.row(channel).to_slice().unwrap_or_default();
            self.level(channel, row, levelled.into_slice().unwrap_or_default());
        });
        levelled
    }

    /// Fills in `levelled`, which holds zeros.
    fn level(&self, channel: usize, row: &[f32], levelled: &mut [f32]) {
        let gain = 1.0 / self.rms[channel];
        let mean = mean(row);
        for (levelled, run) in levelled.chunks_mut(ZEROS).zip(row.chunks(ZEROS)) {
            // Digital silence has no DC to take out.
            if run.iter().any(|&sample| sample != 0.0) {
                levelled
                    .iter_mut()
                    .zip(run)
                    .for_each(|(out, &sample)| *out = ((f64::from(sample) - mean) * gain) as f32);
            }
        }
        if let Some([bottom, top]) = self.clipping[channel] {
            declip(levelled, self.rate, |n| f32::from(row[n] >= top) - f32::from(row[n] <= bottom));
        }
    }
}

/// Channels of which none is made from the others: the rows of the Cholesky factor of their correlations.
#[derive(Default)]
struct Independent(Vec<Vec<f64>>);

impl Independent {
    /// Takes in a channel with these correlations to the earlier ones, unless they explain it.
    fn admit(&mut self, correlations: &[f64]) -> bool {
        let row = self.projection(correlations);
        let own = 1.0 - row.iter().map(|part| part * part).sum::<f64>();
        if own >= DEPENDENT {
            self.0.push([row, vec![own.sqrt()]].concat());
        }
        own >= DEPENDENT
    }

    /// L⁻¹ correlations
    fn projection(&self, correlations: &[f64]) -> Vec<f64> {
        let mut row: Vec<f64> = Vec::new();
        for (earlier, correlation) in self.0.iter().zip(correlations) {
            let known: f64 = earlier.iter().zip(&row).map(|(a, b)| a * b).sum();
            row.push((correlation - known) / earlier[row.len()]);
        }
        row
    }

    /// The gains with which the channels best make one that has these correlations to them: L⁻ᵀ L⁻¹ correlations.
    fn gains(&self, correlations: &[f64]) -> Vec<f64> {
        let mut gains = self.projection(correlations);
        for (k, row) in self.0.iter().enumerate().rev() {
            gains[k] /= row[k];
            (0..k).for_each(|j| gains[j] -= row[j] * gains[k]);
        }
        gains
    }
}

/// In sums side by side, which the compiler turns into vector instructions.
fn mean(row: &[f32]) -> f64 {
    let mut sums = [0.0; 8];
    let (groups, rest) = row.as_chunks::<8>();
    for samples in groups {
        sums.iter_mut().zip(samples).for_each(|(sum, &sample)| *sum += f64::from(sample));
    }
    sums.into_iter().chain(rest.iter().map(|&sample| f64::from(sample))).sum::<f64>() / row.len() as f64
}

fn clipping(channel: &ChannelTally) -> Option<[f32; 2]> {
    let [top, bottom] = channel.extremes.map(|(size, pairs)| if pairs > 0 { size } else { f32::INFINITY });
    (channel.extremes[0].1 + channel.extremes[1].1 >= CLIPPED_PAIRS).then_some([-bottom, top])
}

/// Over `length` samples, the rest being zeros; `a` ≥ `b`.
fn covariance(tally: &Tally, a: usize, b: usize, length: usize) -> f64 {
    let length = length.max(1) as f64;
    (tally.products[[a, b]] - tally.channels[a].sum * tally.channels[b].sum / length) / length
}

/// Zero for a constant, which rounding would leave a trace of.
fn variance(tally: &Tally, channel: usize, length: usize) -> f64 {
    let variance = covariance(tally, channel, channel, length);
    if variance * length as f64 > 1e-11 * tally.products[[channel, channel]] { variance } else { 0.0 }
}

fn total(runs: &[Range<usize>]) -> usize {
    runs.iter().map(Range::len).sum()
}

/// Where two ordered lists of runs overlap.
pub fn intersection(a: &[Range<usize>], b: &[Range<usize>]) -> Vec<Range<usize>> {
    let overlaps = a.iter().flat_map(|run| {
        let from = b.partition_point(|other| other.end <= run.start);
        b[from..]
            .iter()
            .take_while(|other| other.start < run.end)
            .map(|other| other.start.max(run.start)..other.end.min(run.end))
    });
    overlaps.collect()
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
    let least = |run: &Range<usize>| if at_an_end(run) { super::tally::SHORTEST_RUN_SECONDS } else { DROPOUT_SECONDS };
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
