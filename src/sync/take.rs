//! What one recorder wrote without stopping: a file, or the consecutive files that it was split into.

use std::{ops::Range, path::Path};

use ndarray::{Array2, s};

use crate::audio::{self, Reader, timeline::Timeline};

/// A file is read in runs of this many samples, so that channels that are not picked take no memory.
const RUN: usize = 1 << 14;

/// One of a take's files.
pub struct Part {
    pub reader: Reader,
    /// The file's place among those given.
    pub index: usize,
    /// The samples in the parts before it.
    start: usize,
}

/// Parts of one rate and number of channels, read as one.
pub struct Take {
    parts: Vec<Part>,
    timeline: Timeline,
}

impl Take {
    /// The take of these files, each with its place among those given; `None` of none.
    pub fn new(files: impl IntoIterator<Item = (usize, Reader)>) -> Option<Self> {
        let mut parts = Vec::new();
        let mut length = 0;
        for (index, reader) in files {
            let start = length;
            length += reader.length();
            parts.push(Part { reader, index, start });
        }
        (!parts.is_empty()).then(|| Self { parts, timeline: Timeline::whole(length) })
    }

    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    pub fn first(&self) -> &Part {
        &self.parts[0]
    }

    /// The first part's path, by which messages know the take.
    pub fn path(&self) -> &Path {
        self.first().reader.path()
    }

    pub fn rate(&self) -> u32 {
        self.first().reader.rate()
    }

    pub fn channels(&self) -> usize {
        self.first().reader.channels()
    }

    pub fn length(&self) -> usize {
        self.timeline.length()
    }

    pub fn time_reference(&self) -> Option<u64> {
        self.first().reader.time_reference()
    }

    /// The take's samples during which a part runs.
    pub fn span_of(&self, part: &Part) -> Range<usize> {
        let time = |sample| self.timeline.time_of(sample).unwrap_or(self.length());
        time(part.start)..time(part.start + part.reader.length())
    }

    /// Makes up with silence for `length` samples that the recorder dropped before the sample `at`.
    pub fn insert_silence(&mut self, at: usize, length: usize) {
        self.timeline.insert_silence(at, length);
    }

    /// The silences that were inserted.
    pub fn dropouts(&self) -> impl Iterator<Item = Range<usize>> {
        self.timeline.silences()
    }

    /// (`channels`, `length`) from sample `from` on, with zeros where nothing was recorded.
    pub fn read(&mut self, channels: &[usize], from: i64, length: usize) -> Result<Array2<f32>, audio::Error> {
        let takes_all = channels.iter().copied().eq(0..self.channels());
        // Made only when needed: most reads lie within one file, and return its block as it is.
        let mut block = None;
        let zeros = || Array2::zeros((channels.len(), length));
        for span in self.timeline.within(from.max(0) as usize..(from + length as i64).max(0) as usize) {
            for Part { reader, start, .. } in &mut self.parts {
                let present = span.from.max(*start)..(span.from + span.length).min(*start + reader.length());
                if present.is_empty() {
                    continue;
                }
                reader.seek(present.start - *start)?;
                if takes_all && present.len() == length {
                    return reader.read(length);
                }
                let block = block.get_or_insert_with(zeros);
                for sample in present.clone().step_by(RUN) {
                    let run = reader.read(RUN.min(present.end - sample))?;
                    let at = ((span.at + sample - span.from) as i64 - from) as usize;
                    for (row, &channel) in channels.iter().enumerate() {
                        block.slice_mut(s![row, at..at + run.ncols()]).assign(&run.row(channel));
                    }
                }
            }
        }
        Ok(block.unwrap_or_else(zeros))
    }
}
