//! Dropouts of a buffer or two, which are too short for the envelopes.
//!
//! A change of talker moves the delay between two microphones by as much. But the echoes that follow the strongest path belong
//! to one place in the room. If two snippets have the same echoes at different delays, the files have slipped between them.

use std::collections::VecDeque;

use ndarray::Array2;

use super::{dropouts::Jump, pair::Estimate, snippets::Snippets};
use crate::statistics::median;

/// Two snippets are from one place if this share of their power lies in the same echoes. In 148 drawn and real recordings
/// no two at different delays had over 0.13, and a snippet's best match usually had 0.1 to 0.4.
const SAME_PLACE: f32 = 0.15;
/// A snippet is compared with those of this many seconds before it, in which the clock errs by half the least jump.
const HORIZON_SECONDS: f64 = 120.0;
/// Pairs that are near each other come first, since they are the least likely to span a second jump.
const SPANS_SECONDS: [f64; 3] = [6.0, 24.0, HORIZON_SECONDS];
const MIN_JUMP_SECONDS: f64 = 1e-3;
/// A snippet keeps its latest few matches.
const MATCHES: usize = 4;
/// A jump needs this many pairs of snippets across it that agree on its size to within this.
const MIN_PAIRS: usize = 3;
const AGREEING_SECONDS: f64 = 3e-4;
/// A pair that shows no jump cancels this many. It does not rule one out: a snippet next to an earlier dropout may be out of step.
const CANCELLED: usize = 4;

/// The snippets of two files so far.
#[derive(Default)]
pub struct Echoes {
    snippets: Vec<Snippet>,
    /// The echoes of the pieces within the horizon, each with the index of its first snippet.
    pieces: VecDeque<(usize, Array2<f32>)>,
}

struct Snippet {
    /// The reference's seconds, and the clock's offset then.
    time: f64,
    offset: f64,
    /// That of its strongest path, with the clock taken out.
    delay: f64,
    /// Earlier snippets from the same place.
    matches: Vec<usize>,
}

impl Echoes {
    /// Takes in the next piece, whose middle is at `time` and whose files were read `offset` apart.
    pub fn add(&mut self, snippets: &Snippets, time: f64, offset: f64, clock: Estimate) {
        let (times, delays, rows) = snippets.echoes();
        if times.is_empty() {
            return;
        }
        self.pieces.retain(|&(first, _)| time - self.snippets[first].time < HORIZON_SECONDS);
        let first = self.snippets.len();
        self.pieces.push_back((first, rows.clone()));
        let shares: Vec<_> = self.pieces.iter().map(|(first, earlier)| (*first, rows.dot(&earlier.t()))).collect();
        for (row, (time, delay)) in times.iter().map(|own| time + own).zip(delays).enumerate() {
            let all = shares.iter().flat_map(|(first, shares)| (*first..).zip(shares.row(row)));
            let alike: Vec<_> = all.filter(|&(index, &share)| index < first + row && share > SAME_PLACE).collect();
            let matches = alike.iter().rev().take(MATCHES).map(|&(index, _)| index).collect();
            let expected = clock.offset_at(time);
            self.snippets.push(Snippet { time, offset: expected, delay: offset + delay - expected, matches });
        }
    }

    /// The best attested jumps of the offset, in the order of time. Others may show once these are made up for.
    pub fn jumps(mut self) -> Vec<Jump> {
        SPANS_SECONDS
            .into_iter()
            .map(|span| self.jumps_within(span))
            .find(|jumps| !jumps.is_empty())
            .unwrap_or_default()
    }

    /// Those that show between snippets up to `span` seconds apart.
    fn jumps_within(&mut self, span: f64) -> Vec<Jump> {
        let mut jumps = Vec::new();
        let mut next = 1;
        while next < self.snippets.len() {
            let found = (next..self.snippets.len()).map_while(|index| Some((index, self.jump_before(index, span)?)));
            let mut found: Vec<_> = found.collect();
            // A pause leaves several places that fit equally well.
            let most = found.iter().map(|(_, (pairs, _))| *pairs).max();
            found.retain(|(_, (pairs, _))| Some(*pairs) == most);
            if let Some(&(index, (_, seconds))) = found.get(found.len() / 2) {
                let time = (self.snippets[index - 1].time + self.snippets[index].time) / 2.0;
                let at = if seconds > 0.0 { time } else { time + self.snippets[index].offset };
                jumps.push(Jump { at, seconds });
                self.snippets[index..].iter_mut().for_each(|snippet| snippet.delay -= seconds);
                next = index;
            }
            next += 1;
        }
        jumps
    }

    /// If the offset jumps just before a snippet: the number of pairs that show it, and by how many seconds.
    fn jump_before(&self, index: usize, span: f64) -> Option<(usize, f64)> {
        let time = self.snippets[index].time;
        let (mut shifted, mut unshifted) = (Vec::new(), 0);
        for later in self.snippets[index..].iter().take_while(|later| later.time - time < HORIZON_SECONDS) {
            for earlier in
                later.matches.iter().filter(|&&earlier| earlier < index).map(|&earlier| &self.snippets[earlier])
            {
                let (apart, shift) = (later.time - earlier.time, later.delay - earlier.delay);
                if shift.abs() < MIN_JUMP_SECONDS {
                    unshifted += 1;
                } else if apart <= span {
                    shifted.push((apart, shift));
                }
            }
        }
        shifted.sort_by(|a, b| a.0.total_cmp(&b.0));
        let seconds = median(shifted.get(..MIN_PAIRS)?.iter().map(|pair| pair.1));
        let agreeing = shifted.iter().filter(|pair| (pair.1 - seconds).abs() < AGREEING_SECONDS).count();
        let pairs = agreeing.saturating_sub(CANCELLED * unshifted);
        (pairs >= MIN_PAIRS).then_some((pairs, seconds))
    }
}
