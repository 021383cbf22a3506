//! Where stretches of decoded samples lie in time, with silence between them.

use std::ops::Range;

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
