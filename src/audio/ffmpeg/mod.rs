//! Every kind of file that the built-in readers do not get right, through the ffmpeg on the `PATH`.
//!
//! Each sound track has an ffmpeg of its own, because its filters for merging tracks reorder channels and stop
//! with the shortest.

mod ending;
mod gaps;
mod measure;
mod pipe;
mod probe;
mod program;

use std::path::Path;

use rayon::prelude::*;

use self::{
    measure::{Measured, Started, measure},
    pipe::{Decoding, Pipe},
    probe::{Probe, Stream},
};
use super::{
    Cause, Format, Metadata, Recovery, check_limits, coded,
    facts::{Facts, Track},
    stamps::Stamps,
    timeline::{self, Timeline},
};

/// The most sound tracks in one file.
const MAX_TRACKS: usize = 64;
/// A track may be this many seconds shorter than its header says without being called cut off.
const LENGTH_SLACK_SECONDS: f64 = 0.25;

/// Decodes the file once, to learn its true length and its flaws, unless one is `known`, and spools the samples.
pub(super) fn open(path: &Path, known: Option<Recovery>) -> Result<Facts, Cause> {
    let started = Started::on_first_track(path).ok();
    let probe = Probe::of(path)?;
    check_pcm(path, &probe)?;
    let streams = starts(path, &probe)?;
    let rate = streams.iter().map(|(stream, _)| stream.rate()).max().ok_or(Cause::NoAudio)?;
    let longest = streams.iter().filter_map(|(stream, _)| stream.seconds()).fold(0.0, f64::max);
    let channels = streams.iter().map(|(stream, _)| stream.channels).sum();
    check_limits(channels, rate, (longest * f64::from(rate)) as u64)?;
    let left_out = probe.sound().count() - streams.len();
    let mut recovery = known.or((left_out > 0).then_some(Recovery::TracksLeftOut(left_out)));
    let mut tracks = Vec::new();
    let (first, _) = streams[0];
    let is_started = probe.sound().next().is_some_and(|own| own.index == first.index) && first.rate() == rate;
    let mut started = started.filter(|_| is_started);
    let decoding = |stream: &Stream| Decoding { path: path.to_owned(), stream: stream.index, rate };
    let jobs: Vec<_> = streams.iter().map(|(stream, _)| (decoding(stream), started.take())).collect();
    let decode = |(decoding, started)| Ok((measure(&decoding, started, &probe.other_codecs())?, decoding));
    let decoded: Vec<Result<_, Cause>> = jobs.into_par_iter().map(decode).collect();
    if ending::is_cut_off(path, probe.container())? {
        recovery.get_or_insert(Recovery::CutOff);
    }
    for (&(stream, start), decoded) in streams.iter().zip(decoded) {
        let (measured, decoding) = decoded?;
        let claimed = stream.seconds().filter(|_| probe.has_time_stamps()).map(|seconds| seconds * f64::from(rate));
        let slack = LENGTH_SLACK_SECONDS * f64::from(rate);
        if claimed.is_some_and(|claimed| claimed > extent(&measured) + slack) {
            recovery.get_or_insert(Recovery::CutOff);
        } else if measured.is_damaged && probe.is_flac() {
            // A change of format is the lesser flaw, and ffmpeg drops frames that outgrow the stream's header.
            recovery = Some(Recovery::Concealed);
        } else if measured.is_damaged {
            recovery.get_or_insert(Recovery::Concealed);
        }
        let stamped = probe.has_time_stamps().then(|| gaps::with_gaps(&measured.frames, rate));
        // ffmpeg works out FLAC's time stamps from the frames' numbers, and wrongly in streams that are old, change
        // their rate or lack a header. They hold only if they come to the length that the file states.
        let fits =
            |stamped: &Timeline| claimed.is_some_and(|claimed| (stamped.length() as f64 - claimed).abs() <= slack);
        let stamped = stamped.filter(|stamped| !probe.is_flac() || fits(stamped));
        let picture_drift = probe.picture_start().and_then(|_| stamps(&measured, stamped.as_ref()?, rate).drift());
        let timeline = stamped.unwrap_or_else(|| Timeline::whole(measured.length)).delayed(start, rate)?;
        let Measured { spool, channels, length, .. } = measured;
        let decoder = spool.into_decoder(channels, length).unwrap_or_else(|| Box::new(Pipe::new(decoding, channels)));
        tracks.push(Track::new(decoder, channels, timeline).with_picture_drift(picture_drift));
    }
    let format = streams.iter().map(|(stream, _)| stream.format()).max_by_key(|format| format.bytes());
    Ok(Facts { rate, format: format.unwrap_or(Format::F32), metadata: Metadata::default(), recovery, tracks })
}

/// How far a track reaches, by its samples or by its time stamps, which a stated length may follow.
fn extent(measured: &Measured) -> f64 {
    let ends = measured.frames.first().zip(measured.frames.last());
    let stamped = ends.map_or(0.0, |(first, last)| last.stamp as f64 - first.stamp as f64 + last.length as f64);
    stamped.max(measured.length as f64)
}

/// The frames' time stamps, against the times at which `timeline` has their samples.
fn stamps(measured: &Measured, timeline: &Timeline, rate: u32) -> Stamps {
    let mut stamps = Stamps::new(rate);
    let mut spans = timeline.within(0..timeline.length()).peekable();
    let mut decoded = 0;
    for frame in &measured.frames {
        while spans.next_if(|span| span.from + span.length <= decoded).is_some() {}
        let Some(span) = spans.peek() else { break };
        stamps.add(span.at + decoded - span.from, frame.stamp as f64);
        decoded += frame.length;
    }
    stamps
}

/// Refuses PCM in MP4 that this ffmpeg takes for another kind, as 5.1 does with all but 16 bits.
fn check_pcm(path: &Path, probe: &Probe) -> Result<(), Cause> {
    let is_pcm = |stream: &&Stream| ["ipcm", "fpcm"].contains(&stream.codec_tag_string.as_str());
    let streams: Vec<_> = probe.sound().filter(is_pcm).collect();
    if streams.is_empty() {
        return Ok(());
    }
    for (stream, pcm) in streams.iter().zip(coded::pcm_tracks(path)?) {
        let codec = format!(
            "pcm_{}{}{}",
            if pcm.is_float { 'f' } else { 's' },
            pcm.bits,
            if pcm.is_little_endian { "le" } else { "be" }
        );
        if stream.codec_name != codec {
            let bits = pcm.bits;
            return Err(Cause::Ffmpeg(format!(
                "this version misreads {bits}-bit PCM in MP4; install a newer ffmpeg, or export the sound as WAV"
            )));
        }
    }
    Ok(())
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
            let timed: Vec<_> =
                all.par_iter().filter_map(|&stream| Some((stream, stream.first_sound(path)?))).collect();
            let earliest = timed.iter().map(|(_, start)| *start).reduce(f64::min);
            let earliest = earliest.ok_or_else(|| Cause::Ffmpeg("none of its sound can be decoded".into()))?;
            let zero = timeline::origin(earliest, picture);
            Ok(timed.into_iter().map(|(stream, start)| (stream, start - zero)).collect())
        }
    }
}
