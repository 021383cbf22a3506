//! The frames of a bare MP3 or AAC (ADTS) stream, with a count of those that are lost between them.
//!
//! Such a stream has no time stamps. Symphonia skips a hole in it silently, and stops where the
//! first of several joined files ends, so the frames are found here and only decoded there.
//! (ISO/IEC 11172-3, 2.4.1.3 and 13818-7, 6.2)

use std::{
    fs::File,
    io::{self, BufReader, Read},
    path::Path,
};

use crate::audio::{Cause, kind::id3_bytes};

/// The most samples in a frame.
pub const MAX_SAMPLES: usize = 1152;
const AAC_SAMPLES: u64 = 1024;
/// Enough for the header of a frame or a tag.
const HEAD_BYTES: usize = 16;
/// After other bytes, a header counts if this many follow it, each where the last frame ends.
const CONFIRMING_HEADERS: usize = 3;
/// Fewer stray bytes than this are junk between frames, and no lost frame.
const MIN_HOLE_BYTES: u64 = 16;
const ID3V1_BYTES: u64 = 128;
/// Layer 3's bit rates in kbit/s, for MPEG-1 and for MPEG-2 and 2.5.
const BIT_RATES: [[u64; 14]; 2] = [
    [32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320],
    [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160],
];
const MPEG1_RATES: [u64; 3] = [44_100, 48_000, 32_000];

/// What the decoder takes of one frame, and the samples that it starts at and holds.
pub struct Frame {
    pub data: Vec<u8>,
    pub start: u64,
    pub samples: u64,
}

#[derive(Clone, Copy)]
struct Header {
    /// The bits that give the codec, the rate and the channels.
    format: [u8; 3],
    bytes: u64,
    samples: u64,
    /// Where the decoder's part starts.
    data_at: u64,
    /// Where an MP3 encoder's tag would lie.
    tag_at: Option<usize>,
}

pub struct Frames {
    file: BufReader<File>,
    /// The offset at which `file` stands, that of the next frame, and the file's size.
    cursor: u64,
    position: u64,
    end: u64,
    /// That of the first frame.
    format: Option<[u8; 3]>,
    /// The frames so far, and their bytes.
    count: u64,
    bytes: u64,
    next_sample: u64,
    /// Whether the last frame lacks its end.
    pub is_cut_off: bool,
}

impl Frames {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let end = file.metadata()?.len();
        let file = BufReader::with_capacity(1 << 16, file);
        Ok(Self {
            file,
            cursor: 0,
            position: 0,
            end,
            format: None,
            count: 0,
            bytes: 0,
            next_sample: 0,
            is_cut_off: false,
        })
    }

    pub fn next(&mut self) -> Result<Option<Frame>, Cause> {
        let mut stray = 0;
        while self.position < self.end {
            let head = self.head(self.position)?;
            if let Some(bytes) = tag_bytes(&head) {
                // A tag is where a file ends, so what led up to it was padding.
                self.position += bytes;
                stray = 0;
                continue;
            }
            let header = match Header::parse(&head) {
                Some(header) if stray == 0 && Some(header.format) == self.format => header,
                Some(header) if self.is_confirmed(header)? => header,
                _ => {
                    self.position += 1;
                    stray += 1;
                    continue;
                }
            };
            if *self.format.get_or_insert(header.format) != header.format {
                return Err(Cause::FormatChanges);
            }
            if self.position + header.bytes > self.end {
                self.is_cut_off = true;
                break;
            }
            let mut data = vec![0; (header.bytes - header.data_at) as usize];
            self.read(self.position + header.data_at, &mut data)?;
            self.position += header.bytes;
            if header.is_encoders_tag(&data) {
                stray = 0;
                continue;
            }
            let start = self.next_sample + self.frames_in(stray) * header.samples;
            self.next_sample = start + header.samples;
            self.count += 1;
            self.bytes += header.bytes;
            return Ok(Some(Frame { data, start, samples: header.samples }));
        }
        Ok(None)
    }

    /// How many frames a hole has taken, at the bit rate so far.
    fn frames_in(&self, hole_bytes: u64) -> u64 {
        if hole_bytes < MIN_HOLE_BYTES || self.count == 0 {
            return 0;
        }
        (hole_bytes as f64 * self.count as f64 / self.bytes as f64).round().max(1.0) as u64
    }

    /// Whether what looks like a header at the position is followed by more of its format, or by the audio's end.
    fn is_confirmed(&mut self, header: Header) -> io::Result<bool> {
        let mut next = self.position + header.bytes;
        for confirmed in 0..CONFIRMING_HEADERS {
            let head = self.head(next)?;
            match Header::parse(&head).filter(|following| following.format == header.format) {
                Some(following) => next += following.bytes,
                None => return Ok(confirmed > 0 && (next >= self.end || tag_bytes(&head).is_some())),
            }
        }
        Ok(true)
    }

    /// The bytes at `position`, with zeros for those past the end.
    fn head(&mut self, position: u64) -> io::Result<[u8; HEAD_BYTES]> {
        let mut head = [0; HEAD_BYTES];
        let present = self.end.saturating_sub(position).min(HEAD_BYTES as u64) as usize;
        self.read(position, &mut head[..present])?;
        Ok(head)
    }

    fn read(&mut self, position: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.file.seek_relative(position as i64 - self.cursor as i64)?;
        self.cursor = position + bytes.len() as u64;
        self.file.read_exact(bytes)
    }
}

impl Header {
    fn parse(head: &[u8; HEAD_BYTES]) -> Option<Self> {
        match head {
            [0xFF, second, ..] if second & 0xF6 == 0xF0 => Self::parse_aac(head),
            [0xFF, second, ..] if second & 0xE6 == 0xE2 => Self::parse_mp3(head),
            _ => None,
        }
    }

    fn parse_aac(head: &[u8; HEAD_BYTES]) -> Option<Self> {
        let has_checksum = head[1] & 1 == 0;
        let data_at = if has_checksum { 9 } else { 7 };
        let bytes = u64::from(head[3] & 3) << 11 | u64::from(head[4]) << 3 | u64::from(head[5] >> 5);
        let format = [0, head[2] & 0xFD, head[3] & 0xC0];
        (bytes > data_at).then_some(Self { format, bytes, samples: AAC_SAMPLES, data_at, tag_at: None })
    }

    fn parse_mp3(head: &[u8; HEAD_BYTES]) -> Option<Self> {
        let version = head[1] >> 3 & 3;
        let halvings = [Some(2), None, Some(1), Some(0)][usize::from(version)]?;
        let is_mpeg1 = halvings == 0;
        let rate_index = head[2] >> 2 & 3;
        let rate = MPEG1_RATES.get(usize::from(rate_index))? >> halvings;
        let bit_rate = 1000 * BIT_RATES[usize::from(!is_mpeg1)].get(usize::from(head[2] >> 4).checked_sub(1)?)?;
        let samples = if is_mpeg1 { MAX_SAMPLES } else { MAX_SAMPLES / 2 } as u64;
        let padding = u64::from(head[2] >> 1 & 1);
        let is_mono = head[3] >> 6 == 3;
        let side_information = [[17, 9], [32, 17]][usize::from(is_mpeg1)][usize::from(is_mono)];
        Some(Self {
            format: [1 + version, rate_index, is_mono.into()],
            bytes: samples / 8 * bit_rate / rate + padding,
            samples,
            data_at: 0,
            tag_at: Some(4 + side_information),
        })
    }

    /// Whether the frame holds no sound, but the number of frames and the delay.
    fn is_encoders_tag(&self, frame: &[u8]) -> bool {
        const VBRI_AT: usize = 36;
        let has = |at: usize, name: &[u8]| frame.get(at..).is_some_and(|rest| rest.starts_with(name));
        self.tag_at.is_some_and(|at| has(at, b"Xing") || has(at, b"Info") || has(VBRI_AT, b"VBRI"))
    }
}

/// The size of the tag that `head` starts with, if it does. Of an APE tag only the mark is passed over.
fn tag_bytes(head: &[u8; HEAD_BYTES]) -> Option<u64> {
    const APE_MARK_BYTES: u64 = 32;
    id3_bytes(head)
        .or(head.starts_with(b"TAG").then_some(ID3V1_BYTES))
        .or(head.starts_with(b"APETAGEX").then_some(APE_MARK_BYTES))
}
