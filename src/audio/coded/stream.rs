//! The decoded packets of a file's sound track, with silence for those that are lost.

use std::{
    fs::File,
    io::{self, BufReader, Read},
    path::Path,
};

use symphonia::core::{
    codecs::audio::{AudioCodecId, AudioDecoder, AudioDecoderOptions, well_known as codecs},
    errors::Error as CodecError,
    formats::{FormatOptions, FormatReader, TrackType, probe::Hint},
    io::{MediaSource, MediaSourceStream, ReadOnlySource},
    meta::MetadataOptions,
    packet::Packet,
    units::{Duration, Timestamp},
};

use super::{
    frames::Frames,
    mp4::{self, Edit},
    sbr,
};
use crate::audio::{Cause, Format, check_limits, kind::Kind};

/// A jump in the time stamps is lost audio from this many samples on; less is a phone's jitter.
const MIN_GAP: f64 = 500.0;
/// A movie's packets follow each other by their durations, so it states a pause as a packet that lasts longer than
/// its sound. Less than this is jitter.
const MIN_HOLD_SECONDS: f64 = 0.1;
/// The first packet is held to less, since a late start may be as short as one picture.
const MIN_LATE_START_SECONDS: f64 = 0.002;
/// A jump of more seconds than this is a damaged time stamp.
pub const MAX_GAP_SECONDS: f64 = 600.0;

enum Packets {
    Container(Box<dyn FormatReader>),
    Bare(Frames),
}

pub struct Stream {
    pub kind: Kind,
    /// Whether it is FLAC in no other container.
    pub is_flac: bool,
    packets: Packets,
    codec: Box<dyn AudioDecoder>,
    track: u32,
    seconds_a_tick: Option<f64>,
    pub rate: u32,
    pub sample_format: Format,
    /// The length that the header states, if it is no estimate.
    pub claimed: Option<u64>,
    /// The samples that an encoder's tag says it added before and after that.
    pub delay: usize,
    pub padding: usize,
    pub edits: Vec<Edit>,
    /// In seconds from the start of the edited sound.
    pub picture_start: Option<f64>,
    /// The silence before the first packet of a movie whose sound starts late.
    pub late_start: usize,
    /// What is still to be taken: `silence` zeros, then the planes of one packet from `taken` on.
    pub silence: usize,
    pub planes: Vec<Vec<f32>>,
    taken: usize,
    /// That packet's time stamp, in samples.
    pub stamp: f64,
    /// The time stamp at which the last good packet ended.
    expected: Option<f64>,
    pub broke_off: bool,
}

impl Stream {
    pub fn open(path: &Path, kind: Kind) -> Result<Self, Cause> {
        let movie = match kind {
            Kind::Movie => mp4::sound_track(&mut BufReader::new(File::open(path)?))?,
            _ => mp4::SoundTrack::default(),
        };
        let format = probe(path, kind)?;
        let unknown = || Cause::Unsupported("its encoding".into());
        let mut sound = format.tracks().iter().filter(|track| track.track_type() == Some(TrackType::Audio));
        let track = sound.next().ok_or_else(unknown)?;
        if sound.next().is_some() {
            return Err(Cause::Unsupported("a file with several sound tracks".into()));
        }
        let mut parameters = track.codec_params.as_ref().and_then(|all| all.audio()).ok_or_else(unknown)?.clone();
        // An MP4 description has 16 bits for it, and holds 0 for more.
        let rate = parameters.sample_rate.filter(|&rate| rate > 0);
        let rate = rate.ok_or_else(|| Cause::Unsupported("its sample rate".into()))?;
        let channels = parameters.channels.as_ref().map_or(1, |channels| channels.count());
        // Symphonia decodes it without an error, and wrongly.
        if parameters.codec == codecs::CODEC_ID_VORBIS && channels > 2 {
            return Err(Cause::Unsupported("Vorbis of more than two channels".into()));
        }
        if movie.is_wide_big_endian {
            parameters.codec = big_endian(parameters.codec);
        }
        let is_bare = matches!(format.format_info().short_name, "mp1" | "mp2" | "mp3" | "aac");
        // Without an encoder's tag, which also gives the delay, the length is guessed from the bit rate.
        let claimed = track.num_frames.filter(|_| !is_bare || track.delay.is_some());
        check_limits(channels, rate, claimed.unwrap_or(0))?;
        let codec = symphonia::default::get_codecs().make_audio_decoder(&parameters, &AudioDecoderOptions::default());
        Ok(Self {
            codec: codec.map_err(cause)?,
            kind,
            is_flac: format.format_info().short_name == "flac",
            track: track.id,
            seconds_a_tick: track.time_base.map(|base| f64::from(base.numer.get()) / f64::from(base.denom.get())),
            rate,
            sample_format: parameters.bits_per_sample.map_or(Format::F32, Format::holding),
            claimed,
            delay: track.delay.unwrap_or(0) as usize,
            padding: track.padding.unwrap_or(0) as usize,
            edits: movie.edits,
            picture_start: movie.picture_start,
            late_start: 0,
            silence: 0,
            planes: Vec::new(),
            taken: 0,
            stamp: 0.0,
            expected: None,
            broke_off: movie.is_cut_off,
            packets: if is_bare { Packets::Bare(Frames::open(path)?) } else { Packets::Container(format) },
        })
    }

    /// Whether it is MP3 or AAC with no container. Such a stream still holds its delay and padding.
    pub fn is_bare(&self) -> bool {
        matches!(self.packets, Packets::Bare(_))
    }

    /// Whether it is HE-AAC under a header that says AAC-LC: most of its first frames hold SBR. It uses those up.
    pub fn is_he_aac(&mut self) -> bool {
        const MAX_CORE_RATE: u32 = 24_000;
        const EXAMINED_FRAMES: usize = 32;
        /// A frame has at most 6144 bits a channel. This bounds the search in a damaged one.
        const MAX_FRAME_BYTES: usize = 2 * 768;
        // The decoder's rate is the core's, where an MP4's description may state the true one.
        let core = self.codec.codec_params();
        if core.codec != codecs::CODEC_ID_AAC || core.sample_rate.is_none_or(|rate| rate > MAX_CORE_RATE) {
            return false;
        }
        let packets: Vec<_> = std::iter::from_fn(|| self.next_packet().ok()?).take(EXAMINED_FRAMES).collect();
        let has_sbr = |packet: &&Packet| {
            let decodes = |data| self.codec.decode(&Packet::new(self.track, packet.pts, packet.dur, data)).is_ok();
            packet.data.len() <= MAX_FRAME_BYTES && sbr::is_in(&packet.data, decodes)
        };
        2 * packets.iter().filter(has_sbr).count() > packets.len()
    }

    /// 0 until a packet has been decoded.
    pub fn channels(&self) -> usize {
        self.planes.len()
    }

    pub fn samples_a_tick(&self) -> f64 {
        self.seconds_a_tick.map_or(1.0, |seconds| seconds * f64::from(self.rate))
    }

    pub fn packet_length(&self) -> usize {
        self.planes.first().map_or(0, Vec::len)
    }

    /// Moves on by `length` samples, and shows `sink` each stretch of sound: (channel, offset, samples).
    pub fn take(&mut self, length: usize, mut sink: impl FnMut(usize, usize, &[f32])) -> Result<(), Cause> {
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
                return Err(Cause::Changed);
            }
        }
    }

    fn next_packet(&mut self) -> Result<Option<Packet>, Cause> {
        let format = match &mut self.packets {
            Packets::Container(format) => format,
            Packets::Bare(frames) => {
                let frame = frames.next()?;
                self.broke_off |= frames.is_cut_off;
                return Ok(frame.map(|frame| {
                    Packet::new(
                        self.track,
                        Timestamp::new(frame.start as i64),
                        Duration::new(frame.samples),
                        frame.data,
                    )
                }));
            }
        };
        loop {
            match format.next_packet() {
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
    pub fn advance(&mut self) -> Result<bool, Cause> {
        let samples_a_tick = self.samples_a_tick();
        let mut lost = false;
        while let Some(packet) = self.next_packet()? {
            let start = packet.pts.get() as f64;
            let is_first = self.expected.is_none();
            let expected = *self.expected.get_or_insert(start);
            // An MP3 frame uses bytes of earlier frames (the bit reservoir), which a hole makes invalid.
            if self.is_bare() && start > expected && !lost {
                self.codec.reset();
            }
            let decoded = match self.codec.decode(&packet) {
                Ok(decoded) => decoded,
                Err(CodecError::DecodeError(_) | CodecError::IoError(_)) => {
                    lost = true;
                    continue;
                }
                Err(error) => return Err(cause(error)),
            };
            if decoded.spec().rate() != self.rate || ![0, decoded.num_planes()].contains(&self.planes.len()) {
                return Err(Cause::FormatChanges);
            }
            decoded.copy_to_vecs_planar(&mut self.planes);
            let longest_gap = MAX_GAP_SECONDS * f64::from(self.rate);
            let gap = (start - expected) * samples_a_tick;
            let is_gap = (lost || gap >= MIN_GAP) && gap <= longest_gap;
            self.silence = if is_gap { gap.round() as usize } else { 0 };
            self.taken = 0;
            self.stamp = start * samples_a_tick;
            let stated = packet.block_dur().get() as f64;
            let heard = self.packet_length() as f64 / samples_a_tick;
            let hold = if self.kind == Kind::Movie { (stated - heard) * samples_a_tick } else { 0.0 };
            // A late start is written by stretching the first packet back to time 0, so its sound belongs at its end.
            if is_first && (MIN_LATE_START_SECONDS * f64::from(self.rate)..=longest_gap).contains(&hold) {
                self.late_start = hold.round() as usize;
                self.silence = self.late_start;
            }
            let is_held = !is_first && hold > MIN_HOLD_SECONDS * f64::from(self.rate);
            self.expected = Some(start + if is_held { heard } else { stated });
            return Ok(true);
        }
        self.broke_off |= lost;
        Ok(false)
    }
}

fn probe(path: &Path, kind: Kind) -> Result<Box<dyn FormatReader>, Cause> {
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
    format.map_err(|error| match error {
        CodecError::Unsupported(_) if kind == Kind::Bare && !starts_with_mpeg_sync(path) => Cause::UnknownFormat,
        other => cause(other),
    })
}

/// Whether a file opens with the eleven ones of an MPEG audio frame, as MP2 does, which Symphonia is built without.
fn starts_with_mpeg_sync(path: &Path) -> bool {
    /// The byte order mark of a text file has them too.
    const UTF_16: u16 = 0xFFFE;
    let mut word = [0; 2];
    let is_read = File::open(path).and_then(|mut file| file.read_exact(&mut word)).is_ok();
    is_read && (0xFFE0..UTF_16).contains(&u16::from_be_bytes(word))
}

/// Symphonia takes all of QuickTime's wide PCM for little-endian.
fn big_endian(codec: AudioCodecId) -> AudioCodecId {
    match codec {
        codecs::CODEC_ID_PCM_S24LE => codecs::CODEC_ID_PCM_S24BE,
        codecs::CODEC_ID_PCM_S32LE => codecs::CODEC_ID_PCM_S32BE,
        codecs::CODEC_ID_PCM_F32LE => codecs::CODEC_ID_PCM_F32BE,
        codecs::CODEC_ID_PCM_F64LE => codecs::CODEC_ID_PCM_F64BE,
        other => other,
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
        CodecError::Unsupported(_) => Cause::Unsupported("its encoding".into()),
        CodecError::ResetRequired => Cause::Unsupported("a chain of several streams".into()),
        other => Cause::Io(io::Error::other(other)),
    }
}
