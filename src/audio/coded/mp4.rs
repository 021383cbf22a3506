//! What Symphonia reads of an MP4 or QuickTime file and does not apply: the edit list, which leaves out the
//! encoder's delay and places the sound against the picture (ISO/IEC 14496-12, 8.6.6), and the byte order of PCM.

use std::{
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
};

use crate::audio::Cause;

/// Real files have a dozen boxes side by side; this bounds the walk through a damaged one.
const MAX_BOXES: usize = 1024;
/// The most edits that are followed, since one that goes back has the track decoded again.
const MAX_EDITS: u64 = 1024;
/// QuickTime's PCM of over 16 bits, which is big-endian unless an `enda` box says otherwise.
const WIDE_PCM: [&[u8]; 4] = [b"in24", b"in32", b"fl32", b"fl64"];
/// A sound description with its extensions is shorter than this.
const DESCRIPTION_BYTES: u64 = 512;

/// A file's only sound track.
#[derive(Default)]
pub struct Sound {
    pub edits: Vec<Edit>,
    pub is_wide_big_endian: bool,
}

/// A part of a track that is to be played, or a pause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edit {
    /// Where it starts, in the ticks of the track's time base; `None` for a pause.
    pub start_ticks: Option<u64>,
    /// How long it is, and the step in which that is given, in seconds.
    pub seconds: f64,
    pub resolution: f64,
}

pub fn sound(file: &mut (impl Read + Seek)) -> Result<Sound, Cause> {
    let whole = 0..file.seek(SeekFrom::End(0))?;
    let movie = descend(file, whole, &[b"moov"])?.ok_or(Cause::NoIndex)?;
    let mut tracks = Vec::new();
    for track in children(file, movie.clone(), b"trak")? {
        let Some(handler) = descend(file, track.clone(), &[b"mdia", b"hdlr"])? else { continue };
        if number(file, handler.start + 8, 4)? == u64::from(u32::from_be_bytes(*b"soun")) {
            tracks.push(track);
        }
    }
    match &tracks[..] {
        [] => Err(Cause::NoAudio),
        [track] => Ok(Sound {
            edits: edits(file, movie, track.clone())?,
            is_wide_big_endian: is_wide_big_endian(file, track.clone())?,
        }),
        _ => Err(Cause::Unsupported("a file with several sound tracks".into())),
    }
}

fn edits(file: &mut (impl Read + Seek), movie: Range<u64>, track: Range<u64>) -> Result<Vec<Edit>, Cause> {
    let Some(header) = descend(file, movie, &[b"mvhd"])? else { return Ok(Vec::new()) };
    let Some(list) = descend(file, track, &[b"edts", b"elst"])? else { return Ok(Vec::new()) };
    // Two dates come first, whose width depends on the version.
    let scale_at = if number(file, header.start, 1)? == 1 { 20 } else { 12 };
    let ticks_a_second = number(file, header.start + scale_at, 4)?.max(1) as f64;
    let width = if number(file, list.start, 1)? == 1 { 8 } else { 4 };
    let entry_bytes = 2 * width + 4;
    let count = number(file, list.start + 4, 4)?.min((list.end - list.start).saturating_sub(8) / entry_bytes);
    if count > MAX_EDITS {
        return Err(Cause::Unsupported(format!("a list of over {MAX_EDITS} edits")));
    }
    let edit = |entry: u64| {
        let at = list.start + 8 + entry * entry_bytes;
        let seconds = number(file, at, width)? as f64 / ticks_a_second;
        let start = number(file, at + width, width)?;
        let is_pause = start >> (8 * width - 1) == 1;
        Ok(Edit { start_ticks: (!is_pause).then_some(start), seconds, resolution: 1.0 / ticks_a_second })
    };
    (0..count).map(edit).collect()
}

fn is_wide_big_endian(file: &mut (impl Read + Seek), track: Range<u64>) -> io::Result<bool> {
    /// Where the first description's name lies: after the version, the count and its size.
    const NAME_AT: Range<usize> = 12..16;
    let Some(descriptions) = descend(file, track, &[b"mdia", b"minf", b"stbl", b"stsd"])? else { return Ok(false) };
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(descriptions.start))?;
    file.take(DESCRIPTION_BYTES.min(descriptions.end - descriptions.start)).read_to_end(&mut bytes)?;
    let is_little_endian = bytes.windows(6).any(|found| found == b"enda\0\x01");
    Ok(bytes.get(NAME_AT).is_some_and(|name| WIDE_PCM.contains(&name)) && !is_little_endian)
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
