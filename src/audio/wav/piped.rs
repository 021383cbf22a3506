//! PCM from a pipe, with or without a WAV header.
//!
//! A program that writes WAV to a pipe cannot know its length, and states 0, about 2 GiB, 4 GiB or that of its first
//! block. So the samples run to the end of the input, unless a chunk or a tag begins just where the header says they end.

use std::io::{self, ErrorKind, Read};

use ndarray::Array2;

pub use super::header::Layout;
use super::{
    MAGIC_BYTES,
    header::{self, CHUNK_HEAD, MAX_CHUNKS, TRAILERS},
};
use crate::audio::{
    Cause,
    kind::{self, Kind},
    pcm::{self, Encoding},
};

/// How a pipe begins.
pub enum Opening<R> {
    Empty,
    Wav(Piped<R>),
    /// Samples alone, whose layout the caller has to know.
    Raw(Raw<R>),
}

pub struct Raw<R> {
    input: R,
    first_bytes: Vec<u8>,
}

/// Gives the samples of a pipe as they come.
pub struct Piped<R> {
    input: R,
    layout: Layout,
    /// Bytes that have been read and not yet converted.
    held: Vec<u8>,
    stated: Option<Stated>,
}

/// The sizes in a header.
#[derive(Clone, Copy)]
struct Stated {
    /// The bytes of samples that are still to be read.
    left: u64,
    /// 1 if a byte of padding follows them.
    padding: u64,
    /// The bytes of the file after that.
    trailer: u64,
}

/// Waits for the first bytes, and reads the header if there is one.
pub fn open<R: Read>(mut input: R) -> Result<Opening<R>, Cause> {
    let first_bytes = up_to(&mut input, MAGIC_BYTES)?;
    match kind::by_name(&first_bytes) {
        _ if first_bytes.is_empty() => Ok(Opening::Empty),
        None => Ok(Opening::Raw(Raw { input, first_bytes })),
        Some(Kind::Wav) => Piped::after_magic(input, &first_bytes).map(Opening::Wav),
        Some(_) => Err(Cause::Unsupported("a compressed format or a container".into())),
    }
}

impl<R> Raw<R> {
    pub fn with_layout(self, encoding: Encoding, channels: usize, rate: u32) -> Piped<R> {
        let (frame_bytes, format) = (channels * encoding.bytes(), encoding.format());
        let layout =
            Layout { encoding, is_big_endian: false, is_extensible: false, frame_bytes, format, channels, rate };
        Piped { input: self.input, layout, held: self.first_bytes, stated: None }
    }
}

impl<R: Read> Piped<R> {
    fn after_magic(mut input: R, magic: &[u8]) -> Result<Self, Cause> {
        let is_big_endian = magic.starts_with(b"RIFX");
        let mut outer_size = u64::from(header::word(padded(&magic[4..]), is_big_endian));
        let mut position = MAGIC_BYTES;
        let (mut layout, mut wide_size) = (None, None);
        for _ in 0..MAX_CHUNKS {
            let head = <[u8; 8]>::try_from(up_to(&mut input, CHUNK_HEAD)?);
            let [a, b, c, d, size @ ..] = head.map_err(|_| Cause::Damaged("it is cut off before its audio"))?;
            let size = header::word(size, is_big_endian);
            position += CHUNK_HEAD;
            if [a, b, c, d] == *b"data" {
                let mut layout: Layout = layout.ok_or(Cause::Damaged("the WAV header has no format chunk"))?;
                if layout.has_24_bits_in_32() && !layout.is_extensible {
                    layout.encoding = Encoding::I24;
                }
                let stated = header::claim(size, wide_size).filter(|&size| size > 0).map(|left| {
                    let trailer = outer_size.saturating_sub(position - CHUNK_HEAD + left.next_multiple_of(2));
                    Stated { left, padding: left % 2, trailer }
                });
                return Ok(Self { input, layout, held: Vec::new(), stated });
            }
            let padded_size = u64::from(size).next_multiple_of(2);
            let mut body = input.by_ref().take(padded_size);
            let start = up_to(&mut body, 28)?;
            io::copy(&mut body, &mut io::sink())?;
            if body.limit() > 0 {
                return Err(Cause::Damaged("it is cut off before its audio"));
            }
            position += padded_size;
            match &[a, b, c, d] {
                b"fmt " => layout = Some(header::parse_layout(padded(&start), size, is_big_endian)?),
                b"ds64" => {
                    let sizes: [u8; 16] = padded(&start);
                    outer_size = u64::from_le_bytes(padded(&sizes));
                    wide_size = Some(u64::from_le_bytes(padded(&sizes[8..])));
                }
                _ => {}
            }
        }
        Err(Cause::Damaged("the WAV file has no data chunk"))
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Waits for at least one frame, and gives about `most` at most, as (channels, samples). `None` is the end.
    pub fn read(&mut self, most: usize) -> Result<Option<Array2<f32>>, Cause> {
        let Layout { encoding, frame_bytes, channels, .. } = self.layout;
        while self.held.len() < frame_bytes {
            if !self.read_more(most.max(1) * frame_bytes)? {
                return Ok(None);
            }
        }
        let length = self.held.len() / frame_bytes;
        let rest = self.held.split_off(length * frame_bytes);
        let mut bytes = std::mem::replace(&mut self.held, rest);
        self.layout.make_little_endian(&mut bytes);
        if encoding == Encoding::I24 && frame_bytes == 4 * channels && !pcm::fit_low_bytes(&bytes) {
            return Err(Cause::Damaged(header::NOT_24_BITS));
        }
        bytes.resize(bytes.len() + frame_bytes, 0);
        let mut block = Array2::zeros((channels, length));
        encoding.decode(&bytes, frame_bytes, block.view_mut());
        Ok(Some(block))
    }

    /// At the end, the bytes of a last frame that is not whole.
    pub fn stray_bytes(&self) -> usize {
        self.held.len()
    }

    /// Adds what one read gives to `held`; false at the end of the samples.
    fn read_more(&mut self, most: usize) -> io::Result<bool> {
        if let Some(stated) = self.stated.take_if(|stated| stated.left == 0) {
            let next = up_to(&mut self.input, stated.padding + CHUNK_HEAD)?;
            if stated.is_borne_out_by(&next, self.layout.is_big_endian) {
                // The writer would fail on a pipe that is closed before its last byte.
                io::copy(&mut self.input.by_ref().take(stated.trailer), &mut io::sink())?;
                return Ok(false);
            }
            self.held.extend(next);
            return Ok(true);
        }
        let mut bytes = vec![0; self.stated.map_or(most, |stated| stated.left.min(most as u64) as usize)];
        let count = match self.input.read(&mut bytes) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(true),
            count => count?,
        };
        if let Some(stated) = &mut self.stated {
            stated.left -= count as u64;
        }
        self.held.extend(&bytes[..count]);
        Ok(count > 0)
    }
}

impl Stated {
    /// Whether the bytes that follow the stated samples are nothing, a tag, or a chunk that the header has room for.
    fn is_borne_out_by(&self, next: &[u8], is_big_endian: bool) -> bool {
        let next = next.get(self.padding as usize..).unwrap_or_default();
        let is_chunk = next.split_first_chunk::<4>().is_some_and(|(name, size)| {
            header::is_chunk_name(name)
                && CHUNK_HEAD + u64::from(header::word(padded(size), is_big_endian)) <= self.trailer
        });
        next.is_empty() || is_chunk || TRAILERS.iter().any(|name| next.starts_with(name))
    }
}

/// The next `count` bytes; fewer only at the end.
fn up_to(input: &mut impl Read, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(count).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The first bytes, with zeros for those that are missing.
fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nearly all of the stated size is counted off as if it had been read.
    #[test]
    fn samples_go_on_past_a_stated_size_of_2_or_4_gib() {
        for size in [0x7FFF_EFFC, 0x8000_0000, u32::MAX - 37, u32::MAX] {
            let format = [1u16, 2, 8000, 0, 32_000, 0, 4, 16].map(u16::to_le_bytes);
            let (outer, size) = (size.saturating_add(36).to_le_bytes(), size.to_le_bytes());
            let wav = [b"RIFF", &outer[..], b"WAVEfmt \x10\0\0\0", format.as_flattened(), b"data", &size, &[0x10; 400]];
            let Ok(Opening::Wav(mut piped)) = open(io::Cursor::new(wav.concat())) else { panic!("no header") };
            if let Some(stated) = &mut piped.stated {
                stated.left %= 199;
            }
            let samples: Vec<f32> = std::iter::from_fn(|| piped.read(7).unwrap()).flatten().collect();
            assert_eq!(samples, [4112.0 / 32768.0; 200]);
        }
    }
}
