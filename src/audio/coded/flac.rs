//! Whether a FLAC stream changes its format or starts again midway. Symphonia skips such frames silently.
//! (RFC 9639, 9.1)

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use symphonia::core::{checksum::Crc8Ccitt, io::Monitor};

use crate::audio::Cause;

/// The longest header of a frame.
const HEADER_BYTES: usize = 16;

/// A frame's format, in the header's own codes.
#[derive(Clone, Copy, PartialEq)]
struct Format {
    rate: [u8; 3],
    channels: u8,
    depth: u8,
}

#[derive(Clone, Copy)]
struct Header {
    format: Format,
    is_first: bool,
    checksum: u8,
}

/// Fails with the kind of change, if there is one. Other bytes can pass for a header, so a format counts only once two
/// different headers in a row have it.
pub fn check_is_one_stream(path: &Path) -> Result<(), Cause> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    let (mut first, mut previous, mut changes) = (None, None, false);
    let mut head = Vec::new();
    while file.skip_until(0xFF)? > 0 {
        head.clear();
        head.push(0xFF);
        let read = file.by_ref().take(HEADER_BYTES as u64 - 1).read_to_end(&mut head)?;
        file.seek_relative(-(read as i64))?;
        let Some(header) = parse(&head) else { continue };
        let is_confirmed = |last: &Header| last.format == header.format && last.checksum != header.checksum;
        let Some(Header { format, is_first, .. }) = previous.replace(header).filter(is_confirmed) else { continue };
        // ffmpeg, too, loses sound in both of these.
        if is_first && first.is_some() {
            return Err(Cause::Parts("it is several FLAC files that were joined byte by byte"));
        }
        let first: &Format = first.get_or_insert(format);
        if first.depth != format.depth {
            return Err(Cause::Parts("its bit depth changes midway"));
        }
        changes |= *first != format;
    }
    if changes { Err(Cause::FormatChanges) } else { Ok(()) }
}

/// The header that `head` starts with, if it does.
fn parse(head: &[u8]) -> Option<Header> {
    let &[0xFF, 0xF8 | 0xF9, sizes, layout, number, ..] = head else { return None };
    let channels = match layout >> 4 {
        code @ 0..8 => code + 1,
        8..=10 => 2,
        _ => return None,
    };
    // The frame's number is coded like UTF-8. An uncommon block size and an uncommon rate follow it.
    let size_bytes = match sizes >> 4 {
        6 => 1,
        7 => 2,
        _ => 0,
    };
    let rate_bytes = match sizes & 0xF {
        12 => 1,
        13 | 14 => 2,
        _ => 0,
    };
    let rate_at = 4 + number.leading_ones().max(1) as usize + size_bytes;
    let (&checksum, header) = head.get(..=rate_at + rate_bytes)?.split_last()?;
    let mut rate = [sizes & 0xF, 0, 0];
    rate[1..=rate_bytes].copy_from_slice(&header[rate_at..]);
    let mut crc = Crc8Ccitt::new(0);
    crc.process_buf_bytes(header);
    let format = Format { rate, channels, depth: layout & 0xF };
    (crc.crc() == checksum).then_some(Header { format, is_first: number == 0, checksum })
}
