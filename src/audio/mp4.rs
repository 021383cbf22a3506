//! The edit list of an MP4 file, which tells how much of the decoded audio is the encoder's delay
//! and padding. Symphonia reads the list and does not apply it. (ISO/IEC 14496-12, 8.6.6)

use std::{
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
};

/// Real files have a dozen boxes side by side; this bounds the walk through a damaged one.
const MAX_BOXES: usize = 1024;

/// The part of a track that is to be played.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edit {
    /// Where it starts, in the ticks of the track's time base.
    pub start_ticks: u64,
    /// How long it is, and the step in which that is given, in seconds.
    pub seconds: f64,
    pub resolution: f64,
}

/// The edit of the file's first sound track, if it has a single one.
pub fn edit(file: &mut (impl Read + Seek)) -> io::Result<Option<Edit>> {
    let whole = 0..file.seek(SeekFrom::End(0))?;
    let Some(movie) = descend(file, whole, &[b"moov"])? else { return Ok(None) };
    let Some(header) = descend(file, movie.clone(), &[b"mvhd"])? else { return Ok(None) };
    // Two dates come first, whose width depends on the version.
    let scale_at = if number(file, header.start, 1)? == 1 { 20 } else { 12 };
    let ticks_a_second = number(file, header.start + scale_at, 4)?.max(1) as f64;
    for track in children(file, movie, b"trak")? {
        let Some(handler) = descend(file, track.clone(), &[b"mdia", b"hdlr"])? else { continue };
        if number(file, handler.start + 8, 4)? != u64::from(u32::from_be_bytes(*b"soun")) {
            continue;
        }
        let Some(list) = descend(file, track, &[b"edts", b"elst"])? else { break };
        if number(file, list.start + 4, 4)? != 1 {
            break;
        }
        let width = if number(file, list.start, 1)? == 1 { 8 } else { 4 };
        let duration = number(file, list.start + 8, width)?;
        let start_ticks = number(file, list.start + 8 + width, width)?;
        let is_pause = start_ticks >> (8 * width - 1) == 1;
        let edit = Edit { start_ticks, seconds: duration as f64 / ticks_a_second, resolution: 1.0 / ticks_a_second };
        return Ok((!is_pause).then_some(edit));
    }
    Ok(None)
}

/// The big-endian number of `width` bytes, at most 8, at `position`.
fn number(file: &mut (impl Read + Seek), position: u64, width: u64) -> io::Result<u64> {
    let mut bytes = [0; 8];
    file.seek(SeekFrom::Start(position))?;
    file.read_exact(&mut bytes[8 - width as usize..])?;
    Ok(u64::from_be_bytes(bytes))
}

/// The bodies of the boxes called `name` that lie side by side in `parent`.
fn children(file: &mut (impl Read + Seek), mut parent: Range<u64>, name: &[u8; 4]) -> io::Result<Vec<Range<u64>>> {
    let mut found = Vec::new();
    for _ in 0..MAX_BOXES {
        let left = parent.end - parent.start;
        if left < 16 {
            break;
        }
        let (head, size) = match number(file, parent.start, 4)? {
            0 => (8, left),
            1 => (16, number(file, parent.start + 8, 8)?),
            size => (8, size),
        };
        if !(head..=left).contains(&size) {
            break;
        }
        if number(file, parent.start + 4, 4)? == u64::from(u32::from_be_bytes(*name)) {
            found.push(parent.start + head..parent.start + size);
        }
        parent.start += size;
    }
    Ok(found)
}

/// The body of the first box along a path of names.
fn descend(file: &mut (impl Read + Seek), mut body: Range<u64>, path: &[&[u8; 4]]) -> io::Result<Option<Range<u64>>> {
    for name in path {
        let Some(child) = children(file, body, name)?.into_iter().next() else { return Ok(None) };
        body = child;
    }
    Ok(Some(body))
}
