//! The chunks of a WAV file: where the samples lie, how they are stored, and how many there really are.
//!
//! No size in the file is trusted: each is held against the file's own.

use std::io::{self, Read, Seek, SeekFrom};

use super::{EXTENSIBLE, FLOAT, INTEGER, MAGIC_BYTES, rifx};
use crate::audio::{Cause, Format, Metadata, Recovery, check_limits, metadata::Chunk, pcm::Encoding};

/// A chunk's name and size.
pub const CHUNK_HEAD: u64 = 8;
/// Real files have a dozen chunks; this bounds the walk through one that is nothing but chunk heads.
pub const MAX_CHUNKS: usize = 1024;
/// Recorders pad a file with zeros up to a cluster of their card, which is at most this large.
const MAX_PADDING: u64 = 1 << 17;
/// What taggers and editors append, recognised even when it is cut off or is no chunk at all.
pub const TRAILERS: [&[u8]; 8] = [b"LIST", b"list", b"iXML", b"bext", b"cue ", b"id3 ", b"ID3", b"TAG"];
pub const NOT_24_BITS: &str = "the WAV header says 24 bits a sample, and the samples have 32";

/// The `fmt ` chunk.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub encoding: Encoding,
    pub is_big_endian: bool,
    pub is_extensible: bool,
    pub frame_bytes: usize,
    pub format: Format,
    pub channels: usize,
    pub rate: u32,
}

impl Layout {
    pub fn has_24_bits_in_32(&self) -> bool {
        (self.encoding, self.format) == (Encoding::I32, Format::I24)
    }

    /// Puts whole samples into the byte order that [`Encoding::decode`] takes.
    pub fn make_little_endian(&self, bytes: &mut [u8]) {
        if self.is_big_endian {
            bytes.chunks_exact_mut(self.frame_bytes / self.channels).for_each(<[u8]>::reverse);
        }
    }
}

#[derive(Debug)]
pub struct Header {
    pub layout: Layout,
    /// The offset of the first sample.
    pub start: u64,
    pub length: usize,
    /// The length that the header states, if the header is sound in itself and only the file goes on past it.
    pub finished_length: Option<usize>,
    pub recovery: Option<Recovery>,
    pub metadata: Metadata,
}

/// The `data` chunk: what it claims, and what the file bears out.
struct Data {
    start: u64,
    claimed: Option<u64>,
    bytes: u64,
    recovery: Option<Recovery>,
}

struct Chunks<R> {
    file: R,
    end: u64,
    is_big_endian: bool,
}

/// Reads the header of a file that has WAV's magic at the offset `start`.
pub fn parse(mut file: impl Read + Seek, start: u64) -> Result<Header, Cause> {
    let mut chunks = Chunks { end: file.seek(SeekFrom::End(0))?, file, is_big_endian: false };
    chunks.is_big_endian = &chunks.array(start)? == b"RIFX";
    let mut layout = None;
    let mut data = None;
    let mut wide_size = None;
    let mut metadata = Metadata::default();
    let mut outer_size = u64::from(word(chunks.array(start + 4)?, chunks.is_big_endian));
    let mut position = start + MAGIC_BYTES;
    for _ in 0..MAX_CHUNKS {
        let Some((name, size)) = chunks.head(position)? else { break };
        let body = position + CHUNK_HEAD;
        let mut bytes = u64::from(size);
        match &name {
            b"fmt " if layout.is_none() && body + bytes <= chunks.end => {
                layout = Some(parse_layout(chunks.array(body)?, size, chunks.is_big_endian)?)
            }
            b"ds64" => {
                outer_size = u64::from_le_bytes(chunks.array(body)?);
                wide_size = Some(u64::from_le_bytes(chunks.array(body + 8)?));
            }
            b"data" if data.is_none() => bytes = data.insert(chunks.measure(body, claim(size, wide_size))?).bytes,
            _ if body + bytes <= chunks.end && metadata.takes(&name, size as usize) => {
                let chunk = Chunk { name, body: chunks.bytes(body, size as usize)? };
                if let Some(chunk) = if chunks.is_big_endian { rifx::little_endian(chunk) } else { Some(chunk) } {
                    metadata.push(chunk);
                }
            }
            _ => {}
        }
        position = chunks.after(body, bytes)?;
    }
    let stated_end = outer_size.saturating_add(start + CHUNK_HEAD);
    if data.is_none() && stated_end > chunks.end {
        return Err(Cause::Damaged("it is cut off before its audio"));
    }
    let layout = layout.ok_or(Cause::Damaged("the WAV header has no format chunk"))?;
    let data = data.ok_or(Cause::Damaged("the WAV file has no data chunk"))?;
    let frames = |bytes| bytes / layout.frame_bytes as u64;
    check_limits(layout.channels, layout.rate, frames(data.bytes.max(data.claimed.unwrap_or(0))))?;
    let is_finished = |&claimed: &u64| {
        data.recovery == Some(Recovery::Unfinished)
            && claimed > 0
            && (data.start + claimed..chunks.end).contains(&stated_end)
    };
    let finished_length = data.claimed.filter(is_finished).map(|claimed| frames(claimed) as usize);
    let length = frames(data.bytes) as usize;
    Ok(Header { layout, start: data.start, length, finished_length, recovery: data.recovery, metadata })
}

/// The size of the audio. All ones points to RF64's `ds64` chunk, and without one is the mark of a
/// writer that could not seek back, which gives `None`.
pub fn claim(size: u32, wide_size: Option<u64>) -> Option<u64> {
    match size {
        u32::MAX => wide_size.filter(|&wide| wide < i64::MAX as u64),
        _ => Some(size.into()),
    }
}

/// Whether a size is the "about 2 GiB" that SoX and arecord write to a pipe.
fn is_pipe_mark(size: u64) -> bool {
    (0x7FFF_0000..=0x8000_0000).contains(&size)
}

pub fn is_chunk_name(name: &[u8; 4]) -> bool {
    name.iter().all(|byte| (b' '..=b'~').contains(byte))
}

pub fn word(bytes: [u8; 4], is_big_endian: bool) -> u32 {
    if is_big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) }
}

pub fn parse_layout(bytes: [u8; 28], size: u32, is_big_endian: bool) -> Result<Layout, Cause> {
    let half = if is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
    let field = |at: usize| half([bytes[at], bytes[at + 1]]);
    let extensible = field(0) == EXTENSIBLE;
    if size < if extensible { 40 } else { 16 } {
        return Err(Cause::Damaged("the WAV format chunk is too short"));
    }
    // An extensible header's GUID opens with the plain tag, for ambisonic files too. Big-endian writers differ
    // in which half of its first word holds that.
    let tag = if extensible { field(24) | field(26) } else { field(0) };
    let channels = usize::from(field(2));
    let frame_bytes = usize::from(field(12));
    let bits = usize::from(field(14));
    let rate = word([bytes[4], bytes[5], bytes[6], bytes[7]], is_big_endian);
    check_limits(channels, rate, 0)?;
    let width = frame_bytes / channels;
    let encoding = match (tag, width) {
        (INTEGER | FLOAT, _) if width * channels != frame_bytes || !(1..=8 * width).contains(&bits) => {
            return Err(Cause::Damaged("the WAV header's sample size and frame size disagree"));
        }
        (INTEGER, 1) => Encoding::U8,
        (INTEGER, 2) => Encoding::I16,
        (INTEGER, 3) => Encoding::I24,
        (INTEGER, 4) => Encoding::I32,
        (FLOAT, 4) => Encoding::F32,
        (FLOAT, 8) => Encoding::F64,
        (INTEGER | FLOAT, _) => return Err(Cause::Unsupported(format!("WAV with {width} bytes a sample"))),
        _ => return Err(Cause::Unsupported(format!("compressed WAV (format tag {tag:#06x})"))),
    };
    let valid_bits = if extensible && field(18) > 0 { usize::from(field(18)) } else { bits };
    let format = if encoding == Encoding::I32 && valid_bits <= 24 { Format::I24 } else { encoding.format() };
    Ok(Layout { encoding, is_big_endian, is_extensible: extensible, frame_bytes, format, channels, rate })
}

impl<R: Read + Seek> Chunks<R> {
    /// The bytes at `position`, with zeros for those past the end.
    fn array<const N: usize>(&mut self, position: u64) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        let present = self.end.saturating_sub(position).min(N as u64) as usize;
        if present > 0 {
            self.file.seek(SeekFrom::Start(position))?;
            self.file.read_exact(&mut bytes[..present])?;
        }
        Ok(bytes)
    }

    fn bytes(&mut self, position: u64, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        self.file.seek(SeekFrom::Start(position))?;
        self.file.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    /// The name and size of the chunk at `position`, if what is there can be one.
    fn head(&mut self, position: u64) -> io::Result<Option<([u8; 4], u32)>> {
        let [a, b, c, d, size @ ..] = self.array::<8>(position)?;
        let name = [a, b, c, d];
        let plausible = position + CHUNK_HEAD <= self.end && is_chunk_name(&name);
        Ok(plausible.then_some((name, word(size, self.is_big_endian))))
    }

    /// Where the next chunk starts. An odd size is followed by a byte of padding, which some writers forget.
    fn after(&mut self, body: u64, bytes: u64) -> io::Result<u64> {
        let end = body + bytes;
        let padded = bytes % 2 == 1 && !self.head(end)?.is_some_and(|(name, _)| name[0].is_ascii_alphabetic());
        Ok(end + u64::from(padded))
    }

    /// Whether all from `position` on is chunks, tags or padding, and so no audio.
    fn only_metadata_from(&mut self, mut position: u64) -> io::Result<bool> {
        for _ in 0..MAX_CHUNKS {
            let start = self.array::<64>(position)?;
            let left = self.end.saturating_sub(position);
            let is_padding = left <= MAX_PADDING && start == [0; 64];
            if left < CHUNK_HEAD || is_padding || TRAILERS.iter().any(|name| start.starts_with(name)) {
                return Ok(true);
            }
            match self.head(position)? {
                Some((_, size)) if CHUNK_HEAD + u64::from(size) <= left => {
                    position = self.after(position + CHUNK_HEAD, size.into())?;
                }
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Holds the claimed size of the audio at `start` against the file.
    fn measure(&mut self, start: u64, claimed: Option<u64>) -> io::Result<Data> {
        let present = self.end - start;
        let to_the_end = |claimed, recovery| Data { start, claimed, bytes: present, recovery };
        let Some(size) = claimed.filter(|&size| size <= present || !is_pipe_mark(size)) else {
            return Ok(to_the_end(None, None));
        };
        if size > present {
            return Ok(to_the_end(claimed, Some(Recovery::CutOff)));
        }
        // A writer that knows no RF64 lets the size wrap at 4 GiB.
        let unwrapped = size + ((present - size) >> 32 << 32);
        let next = self.after(start, unwrapped)?;
        if unwrapped > 0 && self.only_metadata_from(next)? {
            return Ok(Data { start, claimed, bytes: unwrapped, recovery: None });
        }
        // A size of 0 before zeros is a take that opens in silence, so only a real chunk shows it to be true.
        if unwrapped == 0 && self.head(next)?.is_some() && self.only_metadata_from(next)? {
            return Ok(Data { start, claimed, bytes: 0, recovery: None });
        }
        Ok(to_the_end(claimed, Some(Recovery::Unfinished)))
    }
}
