//! Where stretches of decoded samples lie in time, with silence between them.

use std::ops::Range;

use super::error::Cause;

/// A longer pause in a file is a damaged time stamp.
pub(super) const MAX_PAUSE_SECONDS: f64 = 3600.0;
/// Sound that starts up to this long before the picture is an encoder's delay or a camera's run-up.
const MAX_RUN_UP_SECONDS: f64 = 0.25;

/// `length` samples, decoded from `from` on, that sound from `at` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub at: usize,
    pub from: usize,
    pub length: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Timeline {
    /// In the order in which they sound.
    spans: Vec<Span>,
    length: usize,
}

impl Timeline {
    /// `length` samples as they are.
    pub fn whole(length: usize) -> Self {
        Self { spans: vec![Span { at: 0, from: 0, length }], length }
    }

    pub fn length(&self) -> usize {
        self.length
    }

    /// Goes on with these decoded samples.
    pub fn push(&mut self, decoded: Range<usize>) {
        self.spans.push(Span { at: self.length, from: decoded.start, length: decoded.len() });
        self.length += decoded.len();
    }

    pub fn push_silence(&mut self, length: usize) {
        self.length += length;
    }

    /// Goes on with a pause that a file asks for.
    pub fn push_pause(&mut self, seconds: f64, rate: u32) -> Result<(), Cause> {
        self.push_silence(pause(seconds, rate)?);
        Ok(())
    }

    /// The same after a pause of `seconds`, or without its start where they are negative.
    pub fn delayed(mut self, seconds: f64, rate: u32) -> Result<Self, Cause> {
        self.insert_silence(0, pause(seconds.max(0.0), rate)?);
        Ok(self.cut((-seconds * f64::from(rate)).round() as usize..usize::MAX))
    }

    /// Puts silence in before the sample `at`, which delays all that follows.
    pub fn insert_silence(&mut self, at: usize, length: usize) {
        let later = self.within(at..self.length).map(|span| Span { at: span.at + length, ..span });
        self.spans = self.within(0..at).chain(later).collect();
        self.length += length;
    }

    /// The part of it that lies in `time`.
    pub fn cut(&self, time: Range<usize>) -> Self {
        let spans = self.within(time.clone()).map(|span| Span { at: span.at - time.start, ..span }).collect();
        Self { spans, length: self.length.min(time.end).saturating_sub(time.start) }
    }

    /// The silences between its spans.
    pub fn silences(&self) -> impl Iterator<Item = Range<usize>> {
        self.spans.windows(2).map(|pair| pair[0].at + pair[0].length..pair[1].at).filter(|time| !time.is_empty())
    }

    /// What sounds during `time`.
    pub fn within(&self, time: Range<usize>) -> impl Iterator<Item = Span> {
        self.spans.iter().filter_map(move |span| {
            let at = span.at.max(time.start);
            let end = (span.at + span.length).min(time.end);
            (at < end).then(|| Span { at, from: span.from + at - span.at, length: end - at })
        })
    }

    /// When the decoded sample `from` first sounds, if it does.
    pub fn time_of(&self, from: usize) -> Option<usize> {
        let span = self.spans.iter().find(|span| (span.from..span.from + span.length).contains(&from))?;
        Some(span.at + from - span.from)
    }
}

/// The time at which a file's samples start, given those of its first sound and its first picture.
pub(super) fn origin(sound: f64, picture: Option<f64>) -> f64 {
    picture.filter(|picture| picture - sound <= MAX_RUN_UP_SECONDS).unwrap_or(sound)
}

/// The samples in a pause that a file asks for.
fn pause(seconds: f64, rate: u32) -> Result<usize, Cause> {
    if seconds > MAX_PAUSE_SECONDS {
        return Err(Cause::Damaged("its time stamps put a pause of over an hour before its sound"));
    }
    Ok((seconds * f64::from(rate)).round() as usize)
}
