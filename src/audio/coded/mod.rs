//! FLAC, AIFF, MP3, Vorbis, AAC, ALAC and PCM in a movie, through Symphonia, with the timing kept: the encoder's
//! delay and padding are dropped, an edit list is followed, a movie's sound starts with its picture, and a damaged
//! stretch reads as silence.

mod boxes;
mod flac;
mod frames;
mod mp4;
mod sbr;
mod stream;

use std::{
    io::{self, BufWriter, Read, Write},
    ops::Range,
    path::{Path, PathBuf},
};

use ndarray::{ArrayView1, ArrayViewMut2, s};

pub(super) use self::mp4::pcm_tracks;
use self::{mp4::Edit, stream::Stream};
use super::{
    Cause, Metadata, Recovery, check_limits,
    facts::{Decoder, Facts, Track},
    kind::Kind,
    spool::{self, SAMPLE_BYTES, Spool},
    stamps::Stamps,
    timeline::{self, Timeline},
};

/// A file may be this many seconds shorter than its header says without being called cut off.
const LENGTH_SLACK_SECONDS: f64 = 0.1;

/// Decodes again for each pass, where the samples could not be spooled.
struct Coded {
    path: PathBuf,
    stream: Stream,
}

/// Decodes the file once, to learn its true length and its flaws, and spools the samples.
pub(super) fn open(path: &Path, kind: Kind) -> Result<Facts, Cause> {
    let mut stream = Stream::open(path, kind)?;
    let mut length = 0;
    let mut gaps = Vec::new();
    let mut stamps = Stamps::new(stream.rate);
    let mut spool = Spool::new();
    let mut samples = BufWriter::with_capacity(1 << 18, &mut spool);
    while stream.advance()? {
        let is_late_start = length == 0 && stream.late_start > 0;
        gaps.extend((stream.silence > 0 && !is_late_start).then_some(length..length + stream.silence));
        stamps.add(length + stream.silence, stream.stamp);
        length += stream.silence + stream.packet_length();
        check_limits(stream.channels(), stream.rate, length as u64)?;
        let silent_bytes = stream.silence as u64 * (stream.channels() * SAMPLE_BYTES) as u64;
        if silent_bytes > 0 {
            io::copy(&mut io::repeat(0).take(silent_bytes), &mut samples)?;
        }
        samples.write_all(&spool::interleaved(stream.planes.iter().map(ArrayView1::from)))?;
    }
    drop(samples);
    let is_whole = stream.claimed == Some(length as u64) && gaps.is_empty() && !stream.broke_off;
    if stream.is_flac && !is_whole {
        flac::check_is_one_stream(path)?;
    }
    if length == 0 && (stream.broke_off || kind == Kind::Movie) {
        return Err(Cause::Damaged("none of its audio can be decoded"));
    }
    let timeline = if stream.is_bare() { without_delay(&stream, length, &gaps) } else { edited(&stream, length)? };
    let timeline = with_picture(&stream, timeline)?;
    let rate = f64::from(stream.rate);
    let is_short = stream.claimed.is_some_and(|claimed| claimed as f64 > length as f64 + LENGTH_SLACK_SECONDS * rate);
    let recovery = match gaps.len() {
        0 => (stream.broke_off || is_short).then_some(Recovery::CutOff),
        gaps => Some(Recovery::Gaps(gaps)),
    };
    let decoder = match spool.into_decoder(stream.channels(), length) {
        Some(spooled) => spooled,
        None => Box::new(Coded { path: path.to_owned(), stream: Stream::open(path, kind)? }),
    };
    let picture_drift = stream.picture_start.and_then(|_| stamps.drift());
    let tracks = vec![Track::new(decoder, stream.channels(), timeline).with_picture_drift(picture_drift)];
    Ok(Facts { rate: stream.rate, format: stream.sample_format, metadata: Metadata::default(), recovery, tracks })
}

pub(super) fn channels(path: &Path, kind: Kind) -> Result<usize, Cause> {
    let mut stream = Stream::open(path, kind)?;
    if stream.advance()? { Ok(stream.channels()) } else { Err(Cause::NoAudio) }
}

pub(super) fn is_he_aac(path: &Path, kind: Kind) -> bool {
    Stream::open(path, kind).is_ok_and(|mut stream| stream.is_he_aac())
}

/// What is to be heard of the `length` samples of a bare stream, by its encoder's tag.
fn without_delay(stream: &Stream, length: usize, gaps: &[Range<usize>]) -> Timeline {
    let mut whole = Timeline::whole(length);
    let encoded = stream.claimed.map(|claimed| stream.delay + claimed as usize + stream.padding);
    // The length of a hole is only estimated from its bytes, but the tag's count of frames settles a single one.
    if let (Some(encoded), [gap]) = (encoded, gaps)
        && let Some(true_length) = (encoded + gap.len()).checked_sub(length)
        && !stream.broke_off
        && true_length as f64 <= stream::MAX_GAP_SECONDS * f64::from(stream.rate)
    {
        whole = Timeline::whole(gap.start);
        whole.push_silence(true_length);
        whole.push(gap.end..length);
    }
    // Files that were joined byte by byte hold more than the first one's tag says.
    let is_joined = encoded.is_some_and(|encoded| whole.length() > encoded + frames::MAX_SAMPLES);
    let end = encoded.filter(|_| !is_joined).map_or(usize::MAX, |encoded| encoded - stream.padding);
    whole.cut(stream.delay..end)
}

/// What is to be heard of the `length` samples of a container, by its edit list.
fn edited(stream: &Stream, length: usize) -> Result<Timeline, Cause> {
    if stream.edits.is_empty() {
        return Ok(Timeline::whole(length));
    }
    let rate = f64::from(stream.rate);
    let mut timeline = Timeline::default();
    for (index, &Edit { start_ticks, seconds, resolution }) in stream.edits.iter().enumerate() {
        let Some(start_ticks) = start_ticks else {
            timeline.push_pause(seconds, stream.rate)?;
            continue;
        };
        let start = ((start_ticks as f64 * stream.samples_a_tick()).round() as usize).min(length);
        // A fragmented file gives no duration, and a coarse one must not cut what was recorded.
        let is_last = index + 1 == stream.edits.len();
        let runs_out = (seconds == 0.0 && is_last) || (seconds + resolution) * rate >= (length - start) as f64;
        timeline.push(start..if runs_out { length } else { start + (seconds * rate).round() as usize });
    }
    Ok(timeline)
}

/// The `edited` sound from where the picture starts, if there is one.
fn with_picture(stream: &Stream, edited: Timeline) -> Result<Timeline, Cause> {
    let first = edited.within(0..edited.length()).next();
    let Some((picture, first)) = stream.picture_start.zip(first) else { return Ok(edited) };
    let sound = (first.at + stream.late_start.saturating_sub(first.from)) as f64 / f64::from(stream.rate);
    edited.delayed(-timeline::origin(sound, Some(picture)), stream.rate)
}

impl Decoder for Coded {
    fn seek(&mut self, mut from: usize, to: usize) -> Result<(), Cause> {
        if to < from {
            self.stream = Stream::open(&self.path, self.stream.kind)?;
            from = 0;
        }
        self.stream.take(to - from, |_, _, _| {})
    }

    fn fill(&mut self, mut block: ArrayViewMut2<f32>) -> Result<(), Cause> {
        self.stream.take(block.ncols(), |channel, at, samples| {
            block.slice_mut(s![channel, at..at + samples.len()]).assign(&ArrayView1::from(samples));
        })
    }
}
