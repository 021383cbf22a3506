//! Every kind of file that the built-in readers do not get right, through the ffmpeg on the `PATH`.
//!
//! Each sound track has an ffmpeg of its own, because its filters for merging tracks reorder channels and stop
//! with the shortest.

mod pipe;
mod probe;
mod program;

use std::path::Path;

use self::{
    pipe::Pipe,
    probe::{Probe, Stream},
};
use super::{
    Cause, Format, Metadata, Recovery, check_limits,
    facts::{Facts, Track},
    timeline::{self, Timeline},
};

/// The most sound tracks in one file.
const MAX_TRACKS: usize = 64;
/// A track may be this many seconds shorter than its header says without being called cut off.
const LENGTH_SLACK_SECONDS: f64 = 0.25;

/// Decodes the file once, to learn its true length and its flaws, unless one is `known`.
pub(super) fn open(path: &Path, known: Option<Recovery>) -> Result<Facts, Cause> {
    let probe = Probe::of(path)?;
    let streams = starts(path, &probe)?;
    let rate = streams.iter().map(|(stream, _)| stream.rate()).max().ok_or(Cause::NoAudio)?;
    let longest = streams.iter().filter_map(|(stream, _)| stream.seconds()).fold(0.0, f64::max);
    let channels = streams.iter().map(|(stream, _)| stream.channels).sum();
    check_limits(channels, rate, (longest * f64::from(rate)) as u64)?;
    let has_time_stamps = probe.has_time_stamps();
    let left_out = probe.sound().count() - streams.len();
    let mut recovery = known.or((left_out > 0).then_some(Recovery::TracksLeftOut(left_out)));
    let mut tracks = Vec::new();
    for &(stream, start) in &streams {
        let pipe = Pipe { path: path.to_owned(), stream: stream.index, rate, has_time_stamps, running: None };
        let measured = pipe.measure()?;
        let seconds = measured.length as f64 / f64::from(rate);
        if has_time_stamps && stream.seconds().is_some_and(|claimed| claimed > seconds + LENGTH_SLACK_SECONDS) {
            recovery.get_or_insert(Recovery::CutOff);
        } else if measured.had_errors {
            recovery.get_or_insert(Recovery::Concealed);
        }
        let timeline = Timeline::whole(measured.length).delayed(start, rate)?;
        tracks.push(Track::new(Box::new(pipe), measured.channels, timeline));
    }
    let format = streams.iter().map(|(stream, _)| stream.format()).max_by_key(|format| format.bytes());
    Ok(Facts { rate, format: format.unwrap_or(Format::F32), metadata: Metadata::default(), recovery, tracks })
}

pub(super) fn channels(path: &Path) -> Result<usize, Cause> {
    let channels = starts(path, &Probe::of(path)?)?.iter().map(|(stream, _)| stream.channels).sum();
    if channels == 0 { Err(Cause::NoAudio) } else { Ok(channels) }
}

/// The sound tracks that can be decoded, each with the seconds from the picture's start to its own.
fn starts<'a>(path: &Path, probe: &'a Probe) -> Result<Vec<(&'a Stream, f64)>, Cause> {
    let sound: Vec<_> = probe.sound().collect();
    match (&sound[..], probe.picture_start()) {
        ([], _) => Err(Cause::NoAudio),
        ([only], None) if only.rate() > 0 && only.channels > 0 => Ok(vec![(only, 0.0)]),
        (all, _) if all.len() > MAX_TRACKS => Err(Cause::Ffmpeg(format!("it has over {MAX_TRACKS} sound tracks"))),
        (all, picture) => {
            let timed: Vec<_> = all.iter().filter_map(|&stream| Some((stream, stream.first_sound(path)?))).collect();
            let earliest = timed.iter().map(|(_, start)| *start).reduce(f64::min);
            let earliest = earliest.ok_or_else(|| Cause::Ffmpeg("none of its sound can be decoded".into()))?;
            let zero = timeline::origin(earliest, picture);
            Ok(timed.into_iter().map(|(stream, start)| (stream, start - zero)).collect())
        }
    }
}
