//! Every format but WAV, through Symphonia, with the timing kept: the encoder's delay and padding
//! are dropped, and a damaged stretch reads as silence of its own length.

use std::{
    fs::File,
    io::{self, BufReader},
    path::Path,
};

use ndarray::{Array2, ArrayView1, s};
use symphonia::core::{
    codecs::audio::{AudioDecoder, AudioDecoderOptions},
    errors::Error as CodecError,
    formats::{FormatOptions, FormatReader, TrackType, probe::Hint},
    io::{MediaSource, MediaSourceStream, ReadOnlySource},
    meta::MetadataOptions,
    packet::Packet,
};

use super::{Cause, Format, Metadata, Recovery, check_limits, facts::Facts, mp4};

/// A jump in the time stamps is lost audio from this many samples on; less is a phone's jitter.
const MIN_GAP: f64 = 500.0;
/// A jump of more seconds than this is a damaged time stamp.
const MAX_GAP_SECONDS: f64 = 600.0;
/// A file may be this many seconds shorter than its header says without being called cut off.
const LENGTH_SLACK_SECONDS: f64 = 0.1;

pub struct Decoder {
    stream: Stream,
    /// The samples of the encoder's delay that the stream still holds.
    delay: usize,
}

impl Decoder {
    /// Decodes the file once, to learn its true length and its flaws.
    pub(super) fn open(path: &Path) -> Result<(Facts, Self), Cause> {
        let mut stream = Stream::open(path)?;
        let mut length = 0;
        while stream.advance()? {
            length += stream.silence + stream.packet_length();
            check_limits(stream.planes.len(), stream.rate, length as u64)?;
        }
        let rate = f64::from(stream.rate);
        let is_short =
            stream.claimed.is_some_and(|claimed| claimed as f64 > length as f64 + LENGTH_SLACK_SECONDS * rate);
        let recovery = match stream.gaps {
            0 => (stream.broke_off || is_short).then_some(Recovery::CutOff),
            gaps => Some(Recovery::Gaps(gaps)),
        };
        let mut delay = 0;
        if let Some(edit) = mp4::edit(&mut BufReader::new(File::open(path)?))? {
            delay = ((edit.start_ticks as f64 * stream.samples_a_tick()).round() as usize).min(length);
            length -= delay;
            // A fragmented file gives no duration, and a coarse one must not cut what was recorded.
            if edit.seconds > 0.0 && (edit.seconds + edit.resolution) * rate < length as f64 {
                length = (edit.seconds * rate).round() as usize;
            }
        }
        let facts = Facts {
            channels: stream.planes.len(),
            rate: stream.rate,
            length,
            format: stream.sample_format,
            metadata: Metadata::default(),
            recovery,
        };
        Ok((facts, Self { stream: Stream::open_at(path, delay)?, delay }))
    }

    pub fn seek(&mut self, path: &Path, from: usize, to: usize) -> Result<(), Cause> {
        if to < from {
            self.stream = Stream::open_at(path, self.delay + to)?;
            return Ok(());
        }
        self.stream.take(to - from, |_, _, _| {})
    }

    /// Fills (channels, samples), which holds zeros, with the next samples.
    pub fn fill(&mut self, block: &mut Array2<f32>) -> Result<(), Cause> {
        self.stream.take(block.ncols(), |channel, at, samples| {
            block.slice_mut(s![channel, at..at + samples.len()]).assign(&ArrayView1::from(samples));
        })
    }
}

pub fn channels(path: &Path) -> Result<usize, Cause> {
    let mut stream = Stream::open(path)?;
    if stream.advance()? { Ok(stream.planes.len()) } else { Err(Cause::NoAudio) }
}

/// The decoded packets of a file's first sound track.
struct Stream {
    format: Box<dyn FormatReader>,
    codec: Box<dyn AudioDecoder>,
    track: u32,
    seconds_a_tick: Option<f64>,
    /// The length that the header states, if it is no estimate.
    claimed: Option<u64>,
    rate: u32,
    sample_format: Format,
    /// What is still to be taken: `silence` zeros, then the planes of one packet from `taken` on.
    silence: usize,
    planes: Vec<Vec<f32>>,
    taken: usize,
    /// The time stamp at which the last good packet ended.
    expected: Option<f64>,
    gaps: usize,
    broke_off: bool,
}

impl Stream {
    fn open(path: &Path) -> Result<Self, Cause> {
        let probe = |source: Box<dyn MediaSource>| {
            let source = MediaSourceStream::new(source, Default::default());
            symphonia::default::get_probe().probe(
                &Hint::new(),
                source,
                FormatOptions::default(),
                MetadataOptions::default(),
            )
        };
        let format = match probe(Box::new(File::open(path)?)) {
            // Where it can seek, Symphonia looks for tags past the audio, and a cut-off file ends before that.
            Err(error) if is_early_end(&error) => probe(Box::new(ReadOnlySource::new(File::open(path)?))),
            probed => probed,
        };
        let format = format.map_err(|error| match error {
            CodecError::Unsupported(_) => Cause::UnknownFormat,
            other => cause(other),
        })?;
        let track = format.first_track(TrackType::Audio).ok_or(Cause::NoAudio)?;
        let parameters = track.codec_params.as_ref().and_then(|parameters| parameters.audio()).ok_or(Cause::NoAudio)?;
        let rate = parameters.sample_rate.ok_or(Cause::Damaged("the header gives no sample rate"))?;
        let channels = parameters.channels.as_ref().map_or(1, |channels| channels.count());
        // Without an encoder's tag, which also gives the delay, these two guess the length from the bit rate.
        let is_estimate =
            matches!(format.format_info().short_name, "mp1" | "mp2" | "mp3" | "aac") && track.delay.is_none();
        let claimed = track.num_frames.filter(|_| !is_estimate);
        check_limits(channels, rate, claimed.unwrap_or(0))?;
        let codec = symphonia::default::get_codecs()
            .make_audio_decoder(parameters, &AudioDecoderOptions::default())
            .map_err(cause)?;
        Ok(Self {
            track: track.id,
            seconds_a_tick: track.time_base.map(|base| f64::from(base.numer.get()) / f64::from(base.denom.get())),
            sample_format: parameters.bits_per_sample.map_or(Format::F32, Format::holding),
            format,
            codec,
            claimed,
            rate,
            silence: 0,
            planes: Vec::new(),
            taken: 0,
            expected: None,
            gaps: 0,
            broke_off: false,
        })
    }

    fn open_at(path: &Path, position: usize) -> Result<Self, Cause> {
        let mut stream = Self::open(path)?;
        stream.take(position, |_, _, _| {})?;
        Ok(stream)
    }

    fn samples_a_tick(&self) -> f64 {
        self.seconds_a_tick.map_or(1.0, |seconds| seconds * f64::from(self.rate))
    }

    fn packet_length(&self) -> usize {
        self.planes.first().map_or(0, Vec::len)
    }

    /// Moves on by `length` samples, and shows `sink` each stretch of sound: (channel, offset, samples).
    fn take(&mut self, length: usize, mut sink: impl FnMut(usize, usize, &[f32])) -> Result<(), Cause> {
        let mut done = 0;
        loop {
            let silent = self.silence.min(length - done);
            self.silence -= silent;
            done += silent;
            let count = (self.packet_length() - self.taken).min(length - done);
            for (channel, plane) in self.planes.iter().enumerate() {
                sink(channel, done, &plane[self.taken..self.taken + count]);
            }
            self.taken += count;
            done += count;
            if done == length {
                return Ok(());
            }
            if !self.advance()? {
                return Err(Cause::Damaged("it became shorter while it was read"));
            }
        }
    }

    fn next_packet(&mut self) -> Result<Option<Packet>, Cause> {
        loop {
            match self.format.next_packet() {
                Ok(Some(packet)) if packet.track_id != self.track => {}
                Ok(packet) => return Ok(packet),
                Err(error) if is_early_end(&error) => {
                    self.broke_off = true;
                    return Ok(None);
                }
                Err(error) => return Err(cause(error)),
            }
        }
    }

    /// Decodes the next packet that can be; false at the end.
    fn advance(&mut self) -> Result<bool, Cause> {
        let samples_a_tick = self.samples_a_tick();
        let mut lost = false;
        while let Some(packet) = self.next_packet()? {
            let start = packet.pts.get() as f64;
            let expected = *self.expected.get_or_insert(start);
            let decoded = match self.codec.decode(&packet) {
                Ok(decoded) => decoded,
                Err(CodecError::DecodeError(_) | CodecError::IoError(_)) => {
                    lost = true;
                    continue;
                }
                Err(error) => return Err(cause(error)),
            };
            if decoded.spec().rate() != self.rate || ![0, decoded.num_planes()].contains(&self.planes.len()) {
                return Err(Cause::Unsupported("a stream whose rate or channels change".into()));
            }
            decoded.copy_to_vecs_planar(&mut self.planes);
            let gap = (start - expected) * samples_a_tick;
            let is_gap = (lost || gap >= MIN_GAP) && gap <= MAX_GAP_SECONDS * f64::from(self.rate);
            self.silence = if is_gap { gap.round() as usize } else { 0 };
            self.gaps += usize::from(is_gap);
            self.taken = 0;
            self.expected = Some(start + packet.block_dur().get() as f64);
            return Ok(true);
        }
        self.broke_off |= lost;
        Ok(false)
    }
}

fn is_early_end(error: &CodecError) -> bool {
    matches!(error, CodecError::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof)
}

fn cause(error: CodecError) -> Cause {
    match error {
        _ if is_early_end(&error) => Cause::Damaged("its header is cut off"),
        CodecError::IoError(error) => Cause::Io(error),
        CodecError::DecodeError(what) | CodecError::LimitError(what) => Cause::Damaged(what),
        CodecError::Unsupported(what) => Cause::Unsupported(format!("this encoding ({what})")),
        CodecError::ResetRequired => Cause::Unsupported("a chain of several streams".into()),
        other => Cause::Io(io::Error::other(other)),
    }
}
