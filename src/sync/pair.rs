//! Two files side by side, and the pieces in which they are compared.

use std::ops::Range;

use super::{
    coherence::{CrossPhases, FRAME_SECONDS},
    envelope::Envelope,
    input::Input,
};
use crate::audio::Error;

/// Long enough to give the drift to about 1 ppm, and short enough for it to be constant.
pub const PIECE_SECONDS: f64 = 30.0;
/// In less than this, chance gives as much coherence as a room does.
pub const MIN_SECONDS: f64 = 4.0 * FRAME_SECONDS;

/// A file with its envelope.
pub struct Side<'a> {
    pub input: &'a mut Input,
    pub envelope: &'a Envelope,
}

/// What one piece showed: what the reference holds at `time`, the other holds at `time + offset`.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub time: f64,
    pub offset: f64,
    /// The change of the offset in a second.
    pub drift: f64,
    /// The seconds by which the piece's own drift moves the offset within it, weighted by the piece's length.
    pub slip: f64,
}

impl Estimate {
    pub fn offset_at(&self, time: f64) -> f64 {
        self.offset + self.drift * (time - self.time)
    }
}

/// The same stretch of both files, read `offset` apart, with its middle at the reference's `time`.
pub struct Piece {
    pub phases: CrossPhases,
    pub time: f64,
    pub offset: f64,
}

/// Whether two files have the same rate and length, as those of one recorder do. They are then called *like files*.
pub fn have_one_length(a: &Input, b: &Input) -> bool {
    (a.take.rate(), a.take.length()) == (b.take.rate(), b.take.length())
}

/// Two microphones that can be compared piece by piece.
pub trait Pieces {
    type Error;

    /// Whether they have the same rate and length.
    fn have_one_length(&self) -> bool;

    /// The reference's seconds during which both run.
    fn overlap(&self, offset: f64) -> Range<f64>;

    fn piece(&mut self, start: f64, seconds: f64, offset: f64) -> Result<Piece, Self::Error>;
}

pub struct Pair<'a> {
    pub reference: Side<'a>,
    pub other: Side<'a>,
}

impl<'a> Pair<'a> {
    /// The pair of two different files among `inputs`.
    pub fn of(inputs: &'a mut [Input], envelopes: &'a [Envelope], files: [usize; 2]) -> Self {
        let [reference, other] = inputs.get_disjoint_mut(files).expect("two different files");
        Self {
            reference: Side { input: reference, envelope: &envelopes[files[0]] },
            other: Side { input: other, envelope: &envelopes[files[1]] },
        }
    }
}

impl Pieces for Pair<'_> {
    type Error = Error;

    fn have_one_length(&self) -> bool {
        have_one_length(self.reference.input, self.other.input)
    }

    fn overlap(&self, offset: f64) -> Range<f64> {
        (-offset).max(0.0)..self.reference.input.seconds().min(self.other.input.seconds() - offset)
    }

    fn piece(&mut self, start: f64, seconds: f64, offset: f64) -> Result<Piece, Error> {
        let read = |side: &mut Side, start: f64| {
            let rate = side.input.rate();
            let first = (start * rate).round();
            let samples = side.input.read_one(side.envelope.most_varying, first as i64, (seconds * rate) as usize)?;
            Ok::<_, Error>((samples, rate, first / rate))
        };
        let (a, b) = rayon::join(|| read(&mut self.reference, start), || read(&mut self.other, start + offset));
        let ((a, a_rate, a_start), (b, b_rate, b_start)) = (a?, b?);
        let phases = CrossPhases::new((&a, a_rate), (&b, b_rate));
        Ok(Piece { time: a_start + phases.middle(), offset: b_start - a_start, phases })
    }
}
