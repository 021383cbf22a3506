//! The clock of one file against another's, from start to end.
//!
//! One piece that both files hold gives the offset and the drift. Over hours the drift wanders, so
//! it is then measured piece by piece. Adding those up would add up their errors too; instead each
//! piece is locked to snippets of the pieces before it, which keeps the delay between the
//! microphones the same for a talker throughout.

use super::{
    clock::Clock,
    coherence::{CrossPhases, FRAME_SECONDS, best_delay, power},
    dropouts::{self, Jump},
    echoes::Echoes,
    envelope::Candidate,
    pair::{Estimate, MIN_SECONDS, PIECE_SECONDS, Pair, Piece, Pieces, Side},
    snippets::{History, Snippets},
};
use crate::{audio::Error, statistics::median};

/// Left unread between pieces, so that a compressed file whose samples could not be kept is not decoded anew.
const PIECE_GAP_SECONDS: f64 = 0.1;
/// Twice the 200 ppm of a poor clock, since the other may err the other way.
const MAX_DRIFT: f64 = 400e-6;
/// How far the drift may wander from that of the first piece.
const MAX_WANDER: f64 = 20e-6;
/// How far a measured drift may be off, which bounds the search for the lock.
const DRIFT_ERROR: f64 = 4e-6;
/// The drift in use is the median over this many pieces, as one with little sound gives a poor one.
const SMOOTHED_PIECES: usize = 3;
/// Unrelated sound has a coherence of 1.0 to 1.3, and 2 s of one room have 3 or more.
const MIN_COHERENCE: f32 = 1.5;
/// Once a candidate offset is this coherent, no other is tested that lies within two frames of the envelope from it, or
/// whose peak has under this share of its height. The peaks that a beat gives are all about as high.
const SURE_COHERENCE: f32 = 3.0;
const SAME_OFFSET_SECONDS: f64 = 0.025;
const RIVAL_HEIGHT: f64 = 0.5;
/// A short burst lies in two frames, which gives unrelated gated microphones a coherence of up to 2. Files of one
/// rate and length (like files) are in step unless their sound proves otherwise, so they need more.
const MIN_LIKE_FILE_COHERENCE: f32 = 2.5;
/// Between like files that start together, a drift counts if it gives a piece's sum this many times the power. It
/// does from 4 ppm on, and does not where a gate leaves too little sound to measure it.
const MIN_DRIFT_GAIN: f32 = 1.25;
/// The length from which a piece's slip counts in full.
const TRUSTED_SECONDS: f64 = 12.0;
/// By how much talkers can make the offset seem to move within a piece.
const TALKER_SLIP_SECONDS: f64 = 4e-4;
/// From this many pieces on, the trend of the offsets tells drift better than any one piece.
const TREND_PIECES: usize = 6;
/// A trend is drift if it is this many standard errors steep and adds up to this many seconds.
const TREND_ERRORS: f64 = 4.0;
const TREND_SECONDS: f64 = 1e-4;
/// The longest latency of a feed through a computer and a loudspeaker.
const FEED_SECONDS: f64 = 0.5;
/// Within one file, a piece bears a suspected drift out if its own is within this share of it.
const AGREEING: f64 = 0.35;
/// The most that an even walk changes the delay between two microphones: 3.4 m.
const LONGEST_WALK_SECONDS: f64 = 0.01;
/// The fine structure of a cross-spectrum persists by about 0.2 for a walker, and by 0.44 or more for people who sit and sway.
const PERSISTENT: f32 = 0.33;

/// By how many seconds files may be offset, and may slip within a piece, and still be in step.
struct Tolerance {
    offset: f64,
    slip: f64,
}

/// Sound crosses 7 m in 20 ms, and 1 cm in 30 µs.
const UNLIKE_FILES: Tolerance = Tolerance { offset: 0.02, slip: 30e-6 };
/// Separate recorders hardly ever stop on the same sample, so a wide stage or a swaying talker is likelier.
const LIKE_FILES: Tolerance = Tolerance { offset: 0.05, slip: 120e-6 };

/// How two files that share sound lie against each other.
pub enum Link {
    /// The other's clock against the reference's.
    Clock(Clock),
    /// No clock fits until these are made up for.
    Dropouts(Vec<Jump>),
}

/// The link between two files, or `None` if they share no sound.
pub fn find(mut pair: Pair, seeks_dropouts: bool) -> Result<Option<Link>, Error> {
    let stamp = |side: &Side| side.input.take.first().reader.clock_time();
    let first_stamp = stamp(&pair.reference);
    let stamped_alike = pair.have_one_length() && first_stamp.is_some() && first_stamp == stamp(&pair.other);
    let too_short = pair.reference.input.seconds().max(pair.other.input.seconds()) < MIN_SECONDS;
    let Some(seed) = pair.seed()? else {
        // One recorder's line input shares no sound with its microphones, and a blip is refused as too short.
        return Ok((stamped_alike || too_short).then(|| Link::Clock(Clock::shifted(0.0))));
    };
    // One recorder drops the same samples of all its files, and a feed's latency may change without any being dropped.
    let start_together = pair.start_together(seed.offset);
    let has_feed = pair.reference.envelope.is_feed || pair.other.envelope.is_feed;
    let seeks_dropouts = seeks_dropouts && !(start_together && (stamped_alike || has_feed));
    if seeks_dropouts {
        // In one recorder's files, a caller who is heard from a loudspeaker has another offset than the people in the room.
        let jumps = dropouts::find(&mut pair, seed, start_together)?;
        if !jumps.is_empty() {
            return Ok(Some(Link::Dropouts(jumps)));
        }
    }
    let mut echoes = (seeks_dropouts && !has_feed).then(Echoes::default);
    let is_long = pair.pieces(seed.offset) > 1;
    let estimates = if is_long || echoes.is_some() { pair.follow(seed, echoes.as_mut())? } else { Vec::new() };
    if let Some(jumps) = echoes.map(Echoes::jumps).filter(|jumps| !jumps.is_empty()) {
        return Ok(Some(Link::Dropouts(jumps)));
    }
    // A feed is heard late in the room, from a loudspeaker, and that delay is no offset between the files.
    let earlier = if seed.offset < 0.0 { &pair.other } else { &pair.reference };
    let is_feed = pair.have_one_length() && earlier.envelope.is_feed && seed.offset.abs() < FEED_SECONDS;
    let clock = clock(&pair, seed, if is_long && !estimates.is_empty() { estimates } else { vec![seed] });
    Ok(Some(Link::Clock(if (stamped_alike || is_feed) && !clock.drifts() { Clock::shifted(0.0) } else { clock })))
}

/// Whether a `suspected` drift between two channels of a file may be somebody who walks at an even pace. It is not if it
/// adds up to more than such a walk can, or if it shows in the sound of a talker who stays in one place.
pub fn may_be_a_walk<P: Pieces>(pair: &mut P, suspected: f64) -> Result<bool, P::Error> {
    let (seconds, count) = (pair.overlap(0.0).end, pair.pieces(0.0));
    if (suspected * seconds).abs() > LONGEST_WALK_SECONDS {
        return Ok(false);
    }
    for index in 0..count {
        let stride = seconds / count as f64;
        let snippets = Snippets::new(&pair.piece(index as f64 * stride, stride, 0.0)?.phases, suspected);
        let drift = snippets.best_drift(suspected, AGREEING * suspected.abs());
        if snippets.persistence(drift) > snippets.persistence(0.0).max(PERSISTENT) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The clock of one channel against another of the same file, if it runs at about the `suspected` drift.
pub fn within_one_file<P: Pieces>(pair: &mut P, suspected: f64) -> Result<Option<Clock>, P::Error> {
    let estimates = pair.follow(Estimate { time: 0.0, offset: 0.0, drift: suspected, slip: 0.0 }, None)?;
    let agrees = |estimate: &Estimate| (estimate.drift / suspected - 1.0).abs() < AGREEING;
    let Some(first) = estimates
        .first()
        .filter(|_| 4 * estimates.iter().filter(|estimate| agrees(estimate)).count() > 3 * estimates.len())
    else {
        return Ok(None);
    };
    let start = first.offset_at(0.0);
    let knots = estimates.iter().map(|estimate| [estimate.time, estimate.time + estimate.offset - start]);
    Ok(Some(Clock::through([[0.0, 0.0]].into_iter().chain(knots).collect())))
}

/// Whether nothing speaks against two files being one recorder's.
pub fn seem_one_recorder(mut pair: Pair) -> Result<bool, Error> {
    Ok(pair.have_one_length() && pair.seed()?.is_none_or(|seed| pair.start_together(seed.offset)))
}

fn clock(pair: &Pair, seed: Estimate, estimates: Vec<Estimate>) -> Clock {
    let tolerance = if pair.start_together(seed.offset) { LIKE_FILES } else { UNLIKE_FILES };
    if !drifts(&estimates, &tolerance) {
        let rate = pair.other.input.rate();
        Clock::shifted(if seed.offset.abs() < tolerance.offset { 0.0 } else { (seed.offset * rate).round() / rate })
    } else if let [only] = estimates[..] {
        Clock::through([only.time, only.time + 1.0].map(|time| [time, time + only.offset_at(time)]).to_vec())
    } else {
        Clock::through(estimates.iter().map(|estimate| [estimate.time, estimate.time + estimate.offset]).collect())
    }
}

/// What can be measured of any two microphones.
trait Follow: Pieces {
    /// Whether the files, `offset` apart, look like one recorder's.
    fn start_together(&self, offset: f64) -> bool {
        self.have_one_length() && offset.abs() < LIKE_FILES.offset
    }

    fn min_coherence(&self) -> f32 {
        if self.have_one_length() { MIN_LIKE_FILE_COHERENCE } else { MIN_COHERENCE }
    }

    /// A drift that was measured in a piece, or 0 where one clock is likelier and explains it as well.
    fn credible(&self, drift: f64, phases: &CrossPhases, offset: f64) -> f64 {
        let gains = || power(&phases.sum(drift)) > MIN_DRIFT_GAIN * power(&phases.sum(0.0));
        if !self.start_together(offset) || gains() { drift } else { 0.0 }
    }

    /// How many pieces the overlap is cut into.
    fn pieces(&self, offset: f64) -> usize {
        let overlap = self.overlap(offset);
        (((overlap.end - overlap.start) / PIECE_SECONDS).round() as usize).max(1)
    }

    /// An estimate for each piece of the overlap that has sound in common. The `echoes` get every piece.
    fn follow(&mut self, seed: Estimate, mut echoes: Option<&mut Echoes>) -> Result<Vec<Estimate>, Self::Error> {
        let overlap = self.overlap(seed.offset);
        let count = self.pieces(seed.offset);
        let stride = (overlap.end - overlap.start) / count as f64;
        let mut estimates = Vec::<Estimate>::new();
        let mut drifts = Vec::new();
        let mut history = History::default();
        for start in (0..count).map(|index| overlap.start + index as f64 * stride) {
            let last = *estimates.last().unwrap_or(&seed);
            let Piece { phases, time, offset } =
                self.piece(start, stride - PIECE_GAP_SECONDS, last.offset_at(start + stride / 2.0))?;
            let snippets = Snippets::new(&phases, last.drift);
            let own_drift = self.credible(snippets.best_drift(seed.drift, MAX_WANDER), &phases, seed.offset);
            if phases.coherence(&phases.sum(own_drift)) >= self.min_coherence() {
                drifts.push(own_drift);
                let drift = median(drifts.iter().rev().take(SMOOTHED_PIECES).copied());
                let expected = last.offset + (last.drift + drift) / 2.0 * (time - last.time);
                let reach = (DRIFT_ERROR * (time - last.time).abs()).min(FRAME_SECONDS / 2.0);
                let delay = snippets.lock(&mut history, expected - offset, reach, drift);
                estimates.push(Estimate { time, offset: offset + delay, drift, slip: slip(own_drift, stride) });
            }
            if let Some(echoes) = &mut echoes {
                echoes.add(&snippets, time, offset, *estimates.last().unwrap_or(&seed));
            }
        }
        Ok(estimates)
    }
}

impl<P: Pieces> Follow for P {}

/// A candidate offset at which the files are coherent.
#[derive(Clone, Copy)]
struct Confirmed {
    candidate: Candidate,
    estimate: Estimate,
    /// Those of the sum of the cross-spectra.
    power: f32,
    coherence: f32,
}

impl Confirmed {
    /// Whether testing another candidate could only find this offset again.
    fn settles(&self, other: Candidate) -> bool {
        self.coherence >= SURE_COHERENCE && (self.candidate.offset - other.offset).abs() < SAME_OFFSET_SECONDS
    }
}

impl Pair<'_> {
    /// The first estimate: the candidate offset at which the files are most coherent.
    fn seed(&mut self) -> Result<Option<Estimate>, Error> {
        let (reference, other) = (self.reference.envelope, self.other.envelope);
        let mut best = self.test(reference.unshifted(other))?;
        if !best.is_some_and(|best| self.start_together(best.estimate.offset)) {
            let mut least_height = f64::NEG_INFINITY;
            for candidate in reference.candidates(other) {
                if candidate.height >= least_height && !best.is_some_and(|best| best.settles(candidate)) {
                    let tested = self.test(candidate)?;
                    best = tested.filter(|tested| best.is_none_or(|best| tested.power > best.power)).or(best);
                }
                if best.is_some_and(|best| best.settles(candidate)) {
                    least_height = least_height.max(RIVAL_HEIGHT * candidate.height);
                }
            }
        }
        Ok(best.map(|best| best.estimate))
    }

    /// Measures the files near a candidate. `None` if they are not coherent there.
    fn test(&mut self, candidate: Candidate) -> Result<Option<Confirmed>, Error> {
        let overlap = self.overlap(candidate.offset);
        let seconds = (overlap.end - overlap.start).min(PIECE_SECONDS);
        if seconds < MIN_SECONDS {
            return Ok(None);
        }
        let start = (candidate.time - seconds / 2.0).min(overlap.end - seconds).max(overlap.start);
        let Piece { phases, time, offset } = self.piece(start, seconds, candidate.offset)?;
        let rough = phases.best_drift(MAX_DRIFT);
        let sum = phases.sum(rough);
        let coherence = phases.coherence(&sum);
        Ok((coherence >= self.min_coherence()).then(|| {
            let drift = Snippets::new(&phases, rough).best_drift(rough, TALKER_SLIP_SECONDS / seconds);
            let drift = self.credible(drift, &phases, offset);
            let estimate =
                Estimate { time, offset: offset + best_delay(&phases.sum(drift)), drift, slip: slip(drift, seconds) };
            Confirmed { candidate, estimate, power: power(&sum), coherence }
        }))
    }
}

/// How far a drift moves the offset within a piece. A short piece has few pairs of snippets that
/// share a talker, so its slip counts for less.
fn slip(drift: f64, seconds: f64) -> f64 {
    drift * seconds * (seconds / TRUSTED_SECONDS).min(1.0)
}

/// Whether the estimates show two clocks rather than one.
fn drifts(estimates: &[Estimate], tolerance: &Tolerance) -> bool {
    if estimates.len() < TREND_PIECES {
        return median(estimates.iter().map(|estimate| estimate.slip)).abs() > tolerance.slip;
    }
    let slopes = estimates.windows(2).map(|pair| (pair[1].offset - pair[0].offset) / (pair[1].time - pair[0].time));
    let slopes: ndarray::Array1<f64> = slopes.collect();
    let standard_error = slopes.std(1.0) / (slopes.len() as f64).sqrt();
    let trend = (slopes.sum() / slopes.len() as f64).abs();
    trend > TREND_ERRORS * standard_error
        && trend * (estimates[estimates.len() - 1].time - estimates[0].time) > TREND_SECONDS
}
