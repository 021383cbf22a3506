//! Keeping inserted silence and fades out of the noise floor. They are quieter than the room ever was.

use std::collections::VecDeque;

use ndarray::{Array1, ArrayView1};

use super::{BandPowers, Pauses, level_db};

/// The frames next to a silence that overlap it.
const OVERLAPPING: usize = 3;
/// A fade is sought in this many frames, about 5 s, and in no more than a quarter of a stretch of sound.
const LONGEST_FADE: usize = 117;
/// A fade's outermost frame is its quietest, and the level rises by this much over the frames that overlap that one.
const FADE_RISE_DB: f64 = 2.0;
/// It has ended where so many frames, about 0.5 s, lie within so many dB.
const LEVEL_FRAMES: usize = 12;
const LEVEL_DB: f64 = 1.5;
/// Silence that comes this often, and once in so many frames (10 s), is what the pauses hold, and no edit.
const FEWEST_PAUSES: usize = 3;
const FRAMES_A_PAUSE: usize = 234;

/// Sorts a recording's frames, in order, in bounded memory.
#[derive(Default)]
pub struct NoiseFloor {
    all: Pauses,
    sounding: Pauses,
    unedited: Pauses,
    frames: usize,
    silences: usize,
    is_silent: bool,
    /// The latest frames of the current stretch of sound, which may yet turn out to fade.
    held: VecDeque<Array1<f32>>,
    is_start_trimmed: bool,
}

impl NoiseFloor {
    /// Takes in one frame's power in each band.
    pub fn add(&mut self, frame: ArrayView1<f32>, is_silent: bool) {
        self.all.add(frame);
        self.frames += 1;
        if is_silent && !self.is_silent {
            self.end_stretch(OVERLAPPING);
            self.silences += 1;
        } else if !is_silent {
            self.sounding.add(frame);
            self.held.push_back(frame.to_owned());
            if self.held.len() > 5 * LONGEST_FADE {
                self.trim_start();
                let past = self.held.len().saturating_sub(5 * LONGEST_FADE);
                self.held.drain(..past).for_each(|frame| self.unedited.add(frame.view()));
            }
        }
        self.is_silent = is_silent;
    }

    /// `None` if no frame was taken in.
    pub fn band_powers(mut self) -> Option<BandPowers> {
        self.end_stretch(0);
        let has_silent_pauses = self.silences >= FEWEST_PAUSES.max(self.frames / FRAMES_A_PAUSE);
        match self.unedited.band_powers().zip(self.sounding.band_powers()) {
            Some((unedited, sounding)) if !has_silent_pauses => Some(BandPowers { mean: sounding.mean, ..unedited }),
            _ => self.all.band_powers(),
        }
    }

    fn trim_start(&mut self) {
        if !std::mem::replace(&mut self.is_start_trimmed, true) {
            self.held.drain(..self.held.len().min(if self.silences > 0 { OVERLAPPING } else { 0 }));
            self.held.drain(..fade(self.held.iter()));
        }
    }

    fn end_stretch(&mut self, overlapping: usize) {
        self.held.truncate(self.held.len().saturating_sub(overlapping));
        self.trim_start();
        self.held.truncate(self.held.len() - fade(self.held.iter().rev()));
        self.held.drain(..).for_each(|frame| self.unedited.add(frame.view()));
        self.is_start_trimmed = false;
    }
}

/// How many of a stretch's frames, from one end inwards, may be faded. Pauses within a long fade are lowered too.
fn fade<'a>(frames: impl ExactSizeIterator<Item = &'a Array1<f32>>) -> usize {
    let longest = LONGEST_FADE.min(frames.len() / 4);
    let levels: Vec<_> = frames.take(longest).map(|frame| level_db(frame.view())).collect();
    let rises = levels.get(OVERLAPPING).is_some_and(|&later| later > levels[0] + FADE_RISE_DB);
    if !rises || levels.iter().any(|&level| level < levels[0]) {
        return 0;
    }
    let is_level = |run: &[f64]| run.iter().all(|a| run.iter().all(|b| a - b < LEVEL_DB));
    levels.windows(LEVEL_FRAMES).position(is_level).unwrap_or(longest)
}
