//! Sorting the files of an editor's folder into takes. Beside the microphones it may hold a second take or a jingle.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::folders::natural_order;
use crate::{audio::Reader, recording::files::Files};

/// A file that is this many times as long as a take, or as short, is not tried as another recorder of it.
const UNLIKE_LENGTHS: f64 = 10.0;
/// A message names no more files than these.
const MAX_NAMED: usize = 12;

/// Files that belong together, in the order of their names.
pub struct Take {
    pub files: Vec<PathBuf>,
    pub channels: usize,
    /// Its earliest time reference, in seconds since midnight.
    pub start: Option<f64>,
}

/// Files of one rate and length whose time references do not part them, as one recorder writes them.
struct Set {
    files: Vec<PathBuf>,
    channels: usize,
    rate: u32,
    length: usize,
    start: Option<f64>,
}

/// Yields the takes, the likeliest to be the recording first: one with several files of a length, and then the largest.
pub struct Takes(Vec<Set>);

impl Takes {
    /// `None` if a file cannot be read, since it may be a microphone of any take.
    pub fn among(files: &[PathBuf]) -> Option<Self> {
        let mut sets: Vec<Set> = Vec::new();
        for file in files.par_iter().map(|file| Set::of(file)).collect::<Option<Vec<_>>>()? {
            let is_same_recorder =
                |set: &&mut Set| (set.rate, set.length) == (file.rate, file.length) && set.may_overlap(&file);
            match sets.iter_mut().find(is_same_recorder) {
                Some(set) => {
                    set.files.extend(file.files);
                    set.channels += file.channels;
                    set.start = set.start.or(file.start);
                }
                None => sets.push(file),
            }
        }
        let rank = |set: &Set| (set.files.len() > 1, (1000.0 * set.seconds()) as usize * set.channels);
        sets.sort_by_key(|set| std::cmp::Reverse(rank(set)));
        Some(Self(sets))
    }

    /// Whether all the files have one length, and may have run at once.
    pub fn are_one_recorders(&self) -> bool {
        self.0.len() == 1
    }
}

impl Iterator for Takes {
    type Item = Take;

    fn next(&mut self) -> Option<Take> {
        let mut take: Vec<_> = self.0.drain(..self.0.len().min(1)).collect();
        let channels = take.first()?.channels;
        while let Some(part) = self.0.iter().position(|set| take.iter().any(|own| own.adjoins(set))) {
            take.push(self.0.remove(part));
        }
        let (parts, seconds) = (take.len(), take.iter().map(Set::seconds).sum::<f64>());
        // A file of another length is a second recorder if it aligns with the take, and otherwise another take.
        for set in std::mem::take(&mut self.0) {
            let belongs = (1.0 / UNLIKE_LENGTHS..UNLIKE_LENGTHS).contains(&(set.seconds() / seconds))
                && take.iter().any(|own| own.may_overlap(&set))
                && Files::open(&files_of(take.iter().chain([&set])), None).is_ok();
            if belongs { &mut take } else { &mut self.0 }.push(set);
        }
        Some(Take {
            files: files_of(take.iter()),
            channels: channels + take[parts..].iter().map(|set| set.channels).sum::<usize>(),
            start: take.iter().filter_map(|set| set.start).min_by(f64::total_cmp),
        })
    }
}

impl Set {
    fn of(file: &Path) -> Option<Self> {
        let reader = Reader::open(file).ok()?;
        let (channels, rate, length) = (reader.channels(), reader.rate(), reader.length());
        let start = reader.clock_time().map(|start| start as f64 / f64::from(rate));
        Some(Self { files: vec![file.to_owned()], channels, rate, length, start })
    }

    fn seconds(&self) -> f64 {
        self.length as f64 / f64::from(self.rate)
    }

    fn may_overlap(&self, other: &Self) -> bool {
        self.start.zip(other.start).is_none_or(|(own, its)| own < its + other.seconds() && its < own + self.seconds())
    }

    /// Whether one goes on where the other ends.
    fn adjoins(&self, other: &Self) -> bool {
        let (own, its) = (&self.files[0], &other.files[0]);
        (other.start.is_some() && follows_on(own, its)) || (self.start.is_some() && follows_on(its, own))
    }
}

fn files_of<'a>(sets: impl Iterator<Item = &'a Set>) -> Vec<PathBuf> {
    let mut files: Vec<_> = sets.flat_map(|set| set.files.clone()).collect();
    files.sort_by_cached_key(|file| natural_order(file));
    files
}

/// Whether a file's time reference lies at the end of another.
pub fn follows_on(earlier: &Path, later: &Path) -> bool {
    // With one channel picked there is nothing to align, so only the headers are read.
    Files::open(&[earlier, later], Some(&[0])).is_ok_and(|files| files.placements()[1].continues.is_some())
}

/// The files' names without their folder.
pub fn names<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> String {
    let names: Vec<_> = files.into_iter().map(|file| file.file_name().unwrap_or_default().to_string_lossy()).collect();
    match names.split_at_checked(MAX_NAMED) {
        Some((named, rest @ [_, ..])) => format!("{} and {} more", named.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
