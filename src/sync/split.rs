//! Which files are consecutive parts of a take: their time references prove it, and their names suggest it.

use std::{cmp::Reverse, path::Path};

use super::{Error, SECONDS_A_DAY, take::Take};
use crate::audio::Reader;

/// Recorders that count time in other units than samples round a part's time reference by less than this.
const SLACK_SECONDS: f64 = 1e-3;
/// Recorders number files with at least this many digits, and tracks with fewer.
const COUNTER_DIGITS: usize = 3;
/// The words before a number that say what it counts.
const PART_WORDS: [&str; 4] = ["part", "pt", "chunk", "segment"];
const MICROPHONE_WORDS: [&str; 11] =
    ["tr", "trk", "track", "ch", "chan", "channel", "mic", "microphone", "input", "iso", "speaker"];

/// Each file as a take of its own.
pub fn apart(readers: Vec<Reader>) -> Vec<Take> {
    readers.into_iter().enumerate().filter_map(|file| Take::new([file])).collect()
}

/// Joins each file to the one at whose end its time reference lies.
pub fn by_time_reference(readers: Vec<Reader>) -> Vec<Take> {
    let mut previous = vec![None; readers.len()];
    let mut pairs: Vec<_> = (0..readers.len())
        .flat_map(|earlier| (0..readers.len()).map(move |later| (earlier, later)))
        .filter(|&(earlier, later)| earlier != later && follows_on(&readers[earlier], &readers[later]))
        .collect();
    // Where a recorder splits several tracks at once, the parts of one track have the most alike names.
    pairs.sort_by_cached_key(|&(earlier, later)| Reverse(likeness(readers[earlier].path(), readers[later].path())));
    for (earlier, later) in pairs {
        // Parts that add up to a day would otherwise close a ring.
        let is_ring = std::iter::successors(Some(earlier), |&file| previous[file]).any(|file| file == later);
        if previous[later].is_none() && !previous.contains(&Some(earlier)) && !is_ring {
            previous[later] = Some(earlier);
        }
    }
    chain(readers, &previous)
}

/// Joins the files in the order given: each series that the names mark, or else all of them.
pub fn by_names(readers: Vec<Reader>) -> Result<Vec<Take>, Error> {
    let named_before = |later: usize| {
        (0..later).rev().find(|&earlier| are_named_as_parts(readers[earlier].path(), readers[later].path()))
    };
    let previous: Vec<_> = (0..readers.len()).map(named_before).collect();
    if previous.iter().all(Option::is_none) { by_order(readers) } else { chain_alike(readers, &previous) }
}

/// Joins all the files in the order given.
pub fn by_order(readers: Vec<Reader>) -> Result<Vec<Take>, Error> {
    let previous: Vec<_> = (0..readers.len()).map(|file| file.checked_sub(1)).collect();
    chain_alike(readers, &previous)
}

/// Whether there are several takes that could as well be one.
pub fn could_be_one(takes: &[Take]) -> bool {
    takes.len() > 1 && takes.windows(2).all(|pair| are_alike(&pair[0].first().reader, &pair[1].first().reader))
}

/// As [`chain`], for parts that may differ in their format.
fn chain_alike(readers: Vec<Reader>, previous: &[Option<usize>]) -> Result<Vec<Take>, Error> {
    for (later, earlier) in readers.iter().zip(previous) {
        if let Some(earlier) = earlier.map(|earlier| &readers[earlier]).filter(|earlier| !are_alike(earlier, later)) {
            return Err(Error::UnlikeParts { path: later.path().to_owned(), previous: earlier.path().to_owned() });
        }
    }
    Ok(chain(readers, previous))
}

/// Whether the names of two takes' files say that one goes on where the other ends.
pub fn seem_consecutive(a: &Take, b: &Take) -> bool {
    are_alike(&a.first().reader, &b.first().reader) && are_named_as_parts(a.path(), b.path())
}

/// Whether the time references say that two takes never ran at once.
pub fn are_stamped_apart(a: &Take, b: &Take) -> bool {
    let stamps = a.first().reader.clock_time().zip(b.first().reader.clock_time());
    stamps.is_some_and(|(first, second)| first.abs_diff(second) >= a.length().max(b.length()) as u64)
}

/// The takes in the order of their first parts, given each file's `previous` part.
fn chain(readers: Vec<Reader>, previous: &[Option<usize>]) -> Vec<Take> {
    let mut readers: Vec<_> = readers.into_iter().map(Some).collect();
    let mut takes: Vec<Take> = Vec::new();
    for first in (0..previous.len()).filter(|&file| previous[file].is_none()) {
        let next = |&file: &usize| previous.iter().position(|&earlier| earlier == Some(file));
        let parts = std::iter::successors(Some(first), next).filter_map(|file| Some((file, readers[file].take()?)));
        takes.extend(Take::new(parts));
    }
    // Nothing is dropped where the names make two files follow the same one.
    takes.extend(readers.into_iter().enumerate().filter_map(|(file, reader)| Take::new([(file, reader?)])));
    takes
}

fn are_alike(a: &Reader, b: &Reader) -> bool {
    (a.rate(), a.channels()) == (b.rate(), b.channels())
}

fn follows_on(earlier: &Reader, later: &Reader) -> bool {
    let Some((start, next)) = earlier.time_reference().zip(later.time_reference()) else { return false };
    let day = SECONDS_A_DAY as u64 * u64::from(earlier.rate());
    let end = (start % day + earlier.length() as u64) % day;
    let slack = (SLACK_SECONDS * f64::from(earlier.rate())) as u64;
    are_alike(earlier, later) && start != next && end.abs_diff(next % day) <= slack
}

/// How many characters two paths share at their starts and ends.
fn likeness(a: &Path, b: &Path) -> usize {
    let [a, b] = [a, b].map(|path| path.as_os_str().as_encoded_bytes());
    let at_start = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    at_start + a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count()
}

/// Whether two names differ in nothing but a number that counts files or parts.
fn are_named_as_parts(a: &Path, b: &Path) -> bool {
    let [a, b] = [a, b].map(|path| {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes().to_ascii_lowercase();
        // A GoPro's GOPR0007 goes on in GP010007.
        name.strip_prefix(b"gopr").map_or_else(|| name.clone(), |rest| [b"gp00", rest].concat())
    });
    let [a, b] =
        [&a, &b].map(|name| name.chunk_by(|x, y| x.is_ascii_digit() == y.is_ascii_digit()).collect::<Vec<_>>());
    let differing: Vec<_> = (0..a.len().min(b.len())).filter(|&run| a[run] != b[run]).collect();
    let [run] = differing[..] else { return false };
    let before = run.checked_sub(1).map_or(&[][..], |before| a[before]);
    let word = before.rsplit(|byte| !byte.is_ascii_alphabetic()).find(|word| !word.is_empty()).unwrap_or_default();
    let is_among = |words: &[&str]| words.iter().any(|known| known.as_bytes() == word);
    let is_counter = |digits: &[u8]| digits.len() >= COUNTER_DIGITS && digits[0] == b'0';
    a.len() == b.len()
        && a[run][0].is_ascii_digit()
        && (is_among(&PART_WORDS) || (is_counter(a[run]) || is_counter(b[run])) && !is_among(&MICROPHONE_WORDS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_tell_parts_from_microphones() {
        for (a, b, are_parts) in [
            ("ZOOM0001.WAV", "ZOOM0002.WAV", true),
            ("ZOOM0001_Tr1-0001.WAV", "ZOOM0001_Tr1-0002.WAV", true),
            ("GX010042.MP4", "GX020042.MP4", true),
            ("GOPR0007.MP4", "GP010007.MP4", true),
            ("talk part 9.flac", "talk Part 10.flac", true),
            ("ZOOM0001_Tr1.WAV", "ZOOM0001_Tr2.WAV", false),
            ("mic-001.wav", "mic-002.wav", false),
            ("01.wav", "02.wav", false),
            ("host_001.wav", "guest_001.wav", false),
            ("a/take001.wav", "b/take001.wav", false),
        ] {
            assert_eq!(are_named_as_parts(Path::new(a), Path::new(b)), are_parts, "{a} and {b}");
        }
    }
}
