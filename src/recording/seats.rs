//! Follows sources through a recording of several blocks.
//!
//! A first pass counts each block's sources and sorts their signatures into seats: the places from which
//! sound comes. Each block is then separated under a guide made from the seats, which fixes the sources' order.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView1, s};

use super::plan::Span;
use crate::Options;
use crate::assignment::best_assignment;
use crate::lanes::prelude::*;
use crate::separation::count;
use crate::separation::framing::Framing;
use crate::separation::guide::Guide;
use crate::separation::sighting::{self, Sighting};
use crate::separation::signature::{CountingSpectra, Signature};
use crate::separation::wpe::dereverberate;

/// Sources are looked for in parts of a block this long, so that a single sentence is a good share of one.
const PART_SECONDS: f32 = 12.0;
/// The likeness above which two sightings are one seat. One seat measures 0.75 to 1, and seats 30° apart up to 0.6.
const SAME_SEAT: f32 = 0.68;
/// A seat that the count missed in a block still sounds there if it has this share of the votes in this many frames running.
const MAJORITY: f32 = 0.5;
const HEARD_FRAMES: usize = 2;
/// A seat's track is open for this long before and after it is heard.
const PRESENCE_SECONDS: f32 = 1.0;

pub struct Seat<S: Simd> {
    signature: Signature<S>,
    /// Its levelled power at each of the recording's channels, summed over the blocks, and the same at its loudest.
    sums: Array2<f64>,
    /// When it sounds: a stretch for each part of a block in which it was counted.
    pub turns: Vec<Range<usize>>,
    /// Its sightings' likenesses to the other seats, as (seat, likeness).
    resemblances: Vec<(usize, f64)>,
}

impl<S: Simd> Seat<S> {
    /// Its levelled power at each channel, as a share of that at its loudest. Where it was never heard, little.
    pub fn powers(&self) -> Array1<f64> {
        ndarray::Zip::from(self.sums.row(0))
            .and(self.sums.row(1))
            .map_collect(|&power, &most| if most > 0.0 { power / most } else { 0.1 })
    }

    /// For each frame of a block, centred on `centres`: whether it was counted then, or has the votes' `shares`.
    fn heard(&self, shares: &[f32], centres: &[f32], span: &Span) -> Vec<bool> {
        let turns = self.turns.iter().filter(|turn| turn.start < span.seen.end && span.seen.start < turn.end);
        let turns: Vec<_> = turns.collect();
        let counted =
            |frame: usize| turns.iter().any(|turn| turn.contains(&(span.seen.start + centres[frame] as usize)));
        let elected = |frame: usize| {
            shares.get(frame..frame + HEARD_FRAMES).is_some_and(|run| run.iter().all(|&share| share > MAJORITY))
        };
        (0..centres.len()).map(|frame| counted(frame) || elected(frame)).collect()
    }
}

pub struct Seats<S: Simd> {
    pub seats: Vec<Seat<S>>,
    channels: usize,
    /// Set when every block is taken to hold this many sources, and there can be no more seats.
    forced: Option<usize>,
}

impl<S: Simd> Seats<S> {
    pub fn new(channels: usize, forced: Option<usize>) -> Self {
        Self { seats: Vec::new(), channels, forced }
    }

    /// Seats the sources of one block, given its levelled channels.
    pub fn observe(&mut self, framing: Framing<S>, mix: &Array2<f32>, span: &Span) {
        let dry = dereverberate(framing, mix, count::TOP_HERTZ);
        let parts = (framing.length as f32 / framing.rate as f32 / PART_SECONDS).round().max(1.0) as usize;
        for part in (0..parts).map(|part| framing.length * part / parts..framing.length * (part + 1) / parts) {
            let framing = Framing { length: part.len(), ..framing };
            self.observe_part(
                framing,
                [mix, &dry].map(|signals| signals.slice(s![.., part.clone()]).to_owned()),
                &span.channels,
                span.seen.start + part.start,
            );
        }
    }

    fn observe_part(&mut self, framing: Framing<S>, [mix, dry]: [Array2<f32>; 2], channels: &[usize], start: usize) {
        let (stft, x) = count::counting_spectra(framing, &mix);
        let counting = CountingSpectra { simd: framing.simd, channels, x: &x, frames: stft.uncut_frames() };
        let sightings = sighting::sightings(&stft, &count::counting_spectra(framing, &dry).1, &counting, self.forced);
        let likeness = Array2::from_shape_fn((sightings.len(), self.seats.len()), |(sighting, seat)| {
            f64::from(self.seats[seat].signature.likeness(framing.simd, &sightings[sighting].signature))
        });
        let matches = best_assignment(likeness.view());
        for ((sighting, matched), likeness) in sightings.into_iter().zip(matches).zip(likeness.rows()) {
            let known = |seat: &usize| self.forced.is_some() || likeness[*seat] > f64::from(SAME_SEAT);
            if let Some(seat) = matched.filter(known) {
                self.seats[seat].signature.absorb(sighting.signature.clone());
                self.record(seat, &sighting, likeness, channels, start);
            } else if (self.forced.is_some() || sighting.clear) && self.seats.len() < Options::MAX_SOURCES {
                self.seats.push(Seat {
                    signature: sighting.signature.clone(),
                    sums: Array2::zeros((2, self.channels)),
                    turns: Vec::new(),
                    resemblances: Vec::new(),
                });
                self.record(self.seats.len() - 1, &sighting, likeness, channels, start);
            }
        }
    }

    fn record(
        &mut self,
        seat: usize,
        sighting: &Sighting<S>,
        likeness: ArrayView1<f64>,
        channels: &[usize],
        start: usize,
    ) {
        let seat = &mut self.seats[seat];
        let loudest = sighting.powers.iter().copied().fold(0.0, f64::max);
        for (&channel, power) in channels.iter().zip(&sighting.powers) {
            seat.sums[[0, channel]] += power;
            seat.sums[[1, channel]] += loudest;
        }
        seat.resemblances.extend(likeness.iter().copied().enumerate());
        seat.turns.push(start + sighting.sounding.start..start + sighting.sounding.end);
    }

    /// The seats that sound in a block, at least one and at most `most`, and their guide.
    pub fn recognise(&self, framing: Framing<S>, mix: &Array2<f32>, span: &Span, most: usize) -> (Vec<usize>, Guide) {
        let (stft, x) = count::counting_spectra(framing, mix);
        let frames = stft.uncut_frames();
        let counting = CountingSpectra { simd: framing.simd, channels: &span.channels, x: &x, frames };
        let votes = counting.votes(&self.seats.iter().map(|seat| &seat.signature).collect::<Vec<_>>());
        let centres: Vec<f32> = (0..frames).map(|frame| stft.centre(frame)).collect();
        let heard: Vec<Vec<bool>> = match &votes {
            Some(votes) => self
                .seats
                .iter()
                .zip(votes.shares.iter())
                .map(|(seat, shares)| seat.heard(shares, &centres, span))
                .collect(),
            None => vec![vec![false; frames]; self.seats.len()],
        };
        let length = |seat: usize| heard[seat].iter().filter(|&&heard| heard).count();
        // With one microphone left, all that tells the seats apart is how near they are to it.
        let nearness =
            |seat: usize| span.channels.iter().map(|&channel| self.seats[seat].powers()[channel]).sum::<f64>();
        let mut present: Vec<usize> = (0..heard.len()).collect();
        present.sort_by(|&a, &b| length(b).cmp(&length(a)).then(nearness(b).total_cmp(&nearness(a))));
        present.truncate(present.iter().filter(|&&seat| length(seat) > 0).count().clamp(1, most));
        let power =
            |source: usize, frame: usize| votes.as_ref().map_or(1.0, |votes| votes.powers[present[source]][frame]);
        let reach = (PRESENCE_SECONDS / stft.hop_seconds()) as usize;
        let near = |seat: usize, frame: usize| {
            heard[seat][frame.saturating_sub(reach)..frames.min(frame + reach)].contains(&true)
        };
        // Where no one is heard, whatever sounds may be anyone's.
        let presence = |source: usize, frame| {
            f32::from(near(present[source], frame) || !present.iter().any(|&seat| near(seat, frame)))
        };
        let guide = Guide {
            powers: Matrix::from_fn(present.len(), frames, power),
            presence: Matrix::from_fn(present.len(), frames, presence),
            centres,
        };
        (present, guide)
    }

    /// The seats of each track. Every seat has a track of its own, since two people on one track is the worse
    /// mistake. Only to come down to `tracks` are seats joined, first those that sound together least and are most alike.
    pub fn grouped(&self, tracks: Option<usize>) -> Vec<Vec<usize>> {
        let mut groups: Vec<Vec<usize>> = (0..self.seats.len()).map(|seat| vec![seat]).collect();
        while groups.len() > tracks.unwrap_or(usize::MAX) {
            let pairs = (0..groups.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
            let costs = pairs
                .map(|(a, b)| (a, b, self.together(&groups[a], &groups[b]) - self.resemblance(&groups[a], &groups[b])));
            let Some((a, b, _)) = costs.min_by(|x, y| x.2.total_cmp(&y.2)) else { break };
            let joined = groups.remove(b);
            groups[a].extend(joined);
        }
        groups
    }

    /// The share of the rarer group's time in which the other sounds too.
    fn together(&self, a: &[usize], b: &[usize]) -> f64 {
        let [a, b] = [a, b].map(|group| group.iter().flat_map(|&seat| &self.seats[seat].turns).collect::<Vec<_>>());
        let shared: usize =
            a.iter().flat_map(|a| b.iter().map(|b| a.end.min(b.end).saturating_sub(a.start.max(b.start)))).sum();
        let [a, b] = [a, b].map(|turns| turns.iter().map(|turn| turn.len()).sum::<usize>());
        shared as f64 / a.min(b).max(1) as f64
    }

    /// The mean likeness of each group's sightings to the other's seats, halved so that it mostly settles ties.
    fn resemblance(&self, a: &[usize], b: &[usize]) -> f64 {
        let sightings = |from: &[usize], to: &[usize]| -> Vec<f64> {
            let all = from.iter().flat_map(|&seat| &self.seats[seat].resemblances);
            all.filter(|(seat, _)| to.contains(seat)).map(|&(_, likeness)| likeness).collect()
        };
        let likenesses = [sightings(a, b), sightings(b, a)].concat();
        0.5 * likenesses.iter().sum::<f64>() / likenesses.len().max(1) as f64
    }
}
