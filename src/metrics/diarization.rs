//! The diarization error rate (DER), as NIST defines it: missed, false and confused speech against all the speech.

use ndarray::Array2;

use crate::Turn;
use crate::assignment::best_assignment;

/// The errors of some turns against a reference, in seconds. Two who speak at once count twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct DiarizationError {
    /// The reference's speech that was judged.
    pub speech: f64,
    /// Speech for which too few speakers were found.
    pub missed: f64,
    /// Speakers who were found beyond those who spoke.
    pub false_alarm: f64,
    /// Speech that was given to the wrong speaker, under the best pairing of the speakers.
    pub confusion: f64,
}

impl DiarizationError {
    /// All the errors as a share of the speech. With no speech it is 0 or 1, by whether any was found.
    pub fn rate(&self) -> f64 {
        let errors = self.missed + self.false_alarm + self.confusion;
        if self.speech > 0.0 { errors / self.speech } else { f64::from(errors > 0.0) }
    }
}

/// Compares `found` with `reference`. The `collar`, in seconds to either side of each of the reference's boundaries, is
/// not judged. A turn that is empty or not finite is passed over.
///
/// ```
/// use unmix::{Turn, metrics::diarization_error};
///
/// let reference = [Turn::new(0, 0.0, 6.0), Turn::new(1, 6.0, 10.0)];
/// let found = [Turn::new(1, 0.0, 7.0), Turn::new(0, 7.0, 9.0)];
/// let error = diarization_error(&reference, &found, 0.0);
/// assert_eq!((error.confusion, error.missed, error.rate()), (1.0, 1.0, 0.2));
/// // Half a second of each error lies within a collar, and so do 2 s of the speech.
/// assert_eq!(diarization_error(&reference, &found, 0.5).rate(), 1.0 / 8.0);
/// ```
pub fn diarization_error(reference: &[Turn], found: &[Turn], collar: f64) -> DiarizationError {
    // Each edge is a time, the side (the reference, the found turns or the collars), a speaker, and +1 or −1.
    let mut edges: Vec<(f64, usize, usize, i32)> = Vec::new();
    let mut speakers: [Vec<usize>; 2] = Default::default();
    for (side, turns) in [reference, found].into_iter().enumerate() {
        for turn in turns.iter().filter(|turn| turn.start < turn.end && (turn.end - turn.start).is_finite()) {
            let speaker = speakers[side].iter().position(|&track| track == turn.track).unwrap_or_else(|| {
                speakers[side].push(turn.track);
                speakers[side].len() - 1
            });
            edges.extend([(turn.start, side, speaker, 1), (turn.end, side, speaker, -1)]);
            for boundary in [turn.start, turn.end].into_iter().filter(|_| side == 0 && collar > 0.0) {
                edges.extend([(boundary - collar, 2, 0, 1), (boundary + collar, 2, 0, -1)]);
            }
        }
    }
    edges.sort_by(|a, b| a.0.total_cmp(&b.0));

    let mut open = [vec![0; speakers[0].len()], vec![0; speakers[1].len()], vec![0]];
    let mut together = Array2::zeros((speakers[0].len(), speakers[1].len()));
    let mut error = DiarizationError::default();
    for (&(time, side, speaker, step), next) in edges.iter().zip(edges.iter().skip(1)) {
        open[side][speaker] += step;
        let seconds = if open[2][0] > 0 { 0.0 } else { next.0 - time };
        let [truly, said] = [0, 1].map(|side| (0..open[side].len()).filter(|&k| open[side][k] > 0).collect::<Vec<_>>());
        error.speech += seconds * truly.len() as f64;
        error.missed += seconds * truly.len().saturating_sub(said.len()) as f64;
        error.false_alarm += seconds * said.len().saturating_sub(truly.len()) as f64;
        truly.iter().for_each(|&a| said.iter().for_each(|&b| together[[a, b]] += seconds));
    }
    let pairs = best_assignment(together.view()).into_iter().enumerate();
    let right: f64 = pairs.filter_map(|(a, b)| Some(together[[a, b?]])).sum();
    DiarizationError { confusion: (error.speech - error.missed - right).max(0.0), ..error }
}
