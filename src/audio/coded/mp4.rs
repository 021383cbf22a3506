//! What an MP4 or QuickTime file says and Symphonia does not apply: the edit list, which leaves out the encoder's
//! delay (ISO/IEC 14496-12, 8.6.6), the time of the first picture, and the width and byte order of PCM.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom},
    ops::Range,
    path::Path,
};

use super::boxes::{children, descend, number, unfinished};
use crate::audio::Cause;

/// The most edits that are followed, since one that goes back may have the track decoded again.
const MAX_EDITS: u64 = 1024;
/// QuickTime's PCM of over 16 bits, which is big-endian unless an `enda` box says otherwise.
const WIDE_PCM: [&[u8]; 4] = [b"in24", b"in32", b"fl32", b"fl64"];
/// A sound description with its extensions is shorter than this.
const DESCRIPTION_BYTES: u64 = 512;
/// Where the first description's name lies: after the version, the count and its size.
const NAME_AT: Range<usize> = 12..16;

/// A file's only sound track.
#[derive(Default)]
pub struct SoundTrack {
    pub edits: Vec<Edit>,
    /// The seconds from the start of the edited sound to the first picture, if there is one.
    pub picture_start: Option<f64>,
    pub is_wide_big_endian: bool,
    pub is_cut_off: bool,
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

pub fn sound_track(file: &mut (impl Read + Seek)) -> Result<SoundTrack, Cause> {
    let whole = 0..file.seek(SeekFrom::End(0))?;
    let movie = descend(file, whole.clone(), &[b"moov"])?.ok_or(Cause::NoIndex)?;
    let is_cut_off = match unfinished(file, whole.clone())?.as_ref() {
        // Symphonia drops all of a fragment that lacks its end, and says nothing.
        Some(b"mdat") => return Err(Cause::CutOff),
        // A cut in a fragment's table loses no samples, and ffmpeg would refuse the whole file.
        Some(b"moof") => true,
        // A maker's trailer can look like any box.
        _ => false,
    };
    let sound = match &tracks(file, movie.clone(), b"soun")?[..] {
        [] => return Err(Cause::NoAudio),
        [only] => only.clone(),
        _ => return Err(Cause::Unsupported("a file with several sound tracks".into())),
    };
    let sound_edits = edits(file, movie.clone(), sound.clone())?;
    let mut picture_start = None;
    if let Some(picture) = tracks(file, movie.clone(), b"vide")?.into_iter().next() {
        let picture_edits = edits(file, movie, picture.clone())?;
        let pauses = picture_edits.iter().take_while(|edit| edit.start_ticks.is_none());
        let paused: f64 = pauses.map(|pause| pause.seconds).sum();
        let picture_wait = wait(file, whole.clone(), picture, &picture_edits)?;
        picture_start = Some(paused + picture_wait - wait(file, whole, sound.clone(), &sound_edits)?);
    }
    Ok(SoundTrack {
        edits: sound_edits,
        picture_start,
        is_wide_big_endian: is_wide_big_endian(file, sound)?,
        is_cut_off,
    })
}

/// The tracks of one kind.
fn tracks(file: &mut (impl Read + Seek), movie: Range<u64>, kind: &[u8; 4]) -> io::Result<Vec<Range<u64>>> {
    let mut found = Vec::new();
    for track in children(file, movie, b"trak")? {
        let Some(handler) = descend(file, track.clone(), &[b"mdia", b"hdlr"])? else { continue };
        if number(file, handler.start + 8, 4)? == u64::from(u32::from_be_bytes(*kind)) {
            found.push(track);
        }
    }
    Ok(found)
}

/// The width of a box's times and durations, which its version sets.
fn time_bytes(file: &mut (impl Read + Seek), body: &Range<u64>) -> io::Result<u64> {
    Ok(if number(file, body.start, 1)? == 1 { 8 } else { 4 })
}

/// What follows the two dates of a header: the ticks in a second of `mvhd` and `mdhd`, and the number of `tkhd`.
fn after_dates(file: &mut (impl Read + Seek), header: Range<u64>) -> io::Result<u64> {
    let width = time_bytes(file, &header)?;
    number(file, header.start + 4 + 2 * width, 4)
}

fn edits(file: &mut (impl Read + Seek), movie: Range<u64>, track: Range<u64>) -> Result<Vec<Edit>, Cause> {
    let Some(header) = descend(file, movie, &[b"mvhd"])? else { return Ok(Vec::new()) };
    let Some(list) = descend(file, track, &[b"edts", b"elst"])? else { return Ok(Vec::new()) };
    let ticks_a_second = after_dates(file, header)?.max(1) as f64;
    let width = time_bytes(file, &list)?;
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

/// The seconds from where a track's `edits` begin to play it to its first sample. Pictures that are stored out of
/// order are all shown late, and a file with no edit list does not make up for that.
fn wait(file: &mut (impl Read + Seek), whole: Range<u64>, track: Range<u64>, edits: &[Edit]) -> io::Result<f64> {
    let Some(header) = descend(file, track.clone(), &[b"mdia", b"mdhd"])? else { return Ok(0.0) };
    let first = if first_entry(file, track.clone(), b"stts")?.is_some() {
        first_entry(file, track, b"ctts")?.map_or(0.0, signed)
    } else {
        first_in_fragments(file, whole, track)?
    };
    let skipped = edits.iter().find_map(|edit| edit.start_ticks).unwrap_or(0);
    Ok((first - skipped as f64).max(0.0) / after_dates(file, header)?.max(1) as f64)
}

/// The first value in a table of durations (`stts`) or of delays in showing (`ctts`), unless it is empty. (8.6.1)
fn first_entry(file: &mut (impl Read + Seek), track: Range<u64>, name: &[u8; 4]) -> io::Result<Option<u64>> {
    /// After the version, the number of entries and the first one's number of samples.
    const VALUE_AT: u64 = 12;
    let table = descend(file, track, &[b"mdia", b"minf", b"stbl", name])?;
    table
        .filter(|table| table.start + VALUE_AT < table.end)
        .map(|table| number(file, table.start + VALUE_AT, 4))
        .transpose()
}

/// The tick of a track's first sample, by the first fragment that holds it. (8.8)
fn first_in_fragments(file: &mut (impl Read + Seek), whole: Range<u64>, track: Range<u64>) -> io::Result<f64> {
    /// The flags of a run's fields of four bytes that come before the first sample's delay, and that of the delay.
    const EARLIER_FIELDS: u64 = 0x705;
    const HAS_DELAYS: u64 = 0x800;
    let Some(header) = descend(file, track, &[b"tkhd"])? else { return Ok(0.0) };
    let own_number = after_dates(file, header)?;
    for fragment in children(file, whole, b"moof")? {
        for part in children(file, fragment, b"traf")? {
            let Some(header) = descend(file, part.clone(), &[b"tfhd"])? else { continue };
            let Some(run) = descend(file, part.clone(), &[b"trun"])? else { continue };
            if number(file, header.start + 4, 4)? != own_number {
                continue;
            }
            let mut tick = 0.0;
            if let Some(time) = descend(file, part, &[b"tfdt"])? {
                let width = time_bytes(file, &time)?;
                tick += number(file, time.start + 4, width)? as f64;
            }
            let flags = number(file, run.start, 4)?;
            let delay_at = run.start + 8 + 4 * u64::from((flags & EARLIER_FIELDS).count_ones());
            if flags & HAS_DELAYS != 0 && delay_at < run.end {
                tick += signed(number(file, delay_at, 4)?);
            }
            return Ok(tick);
        }
    }
    Ok(0.0)
}

fn signed(word: u64) -> f64 {
    f64::from((word as u32).cast_signed())
}

fn is_wide_big_endian(file: &mut (impl Read + Seek), track: Range<u64>) -> io::Result<bool> {
    let bytes = description(file, track)?;
    let is_little_endian = bytes.windows(6).any(|found| found == b"enda\0\x01");
    Ok(bytes.get(NAME_AT).is_some_and(|name| WIDE_PCM.contains(&name)) && !is_little_endian)
}

/// How a track of MP4's own PCM, `ipcm` or `fpcm`, is stored. (ISO/IEC 23003-5)
pub struct Pcm {
    pub is_float: bool,
    pub is_little_endian: bool,
    pub bits: u8,
}

/// Each such track of a file, in order.
pub fn pcm_tracks(path: &Path) -> io::Result<Vec<Pcm>> {
    let file = &mut BufReader::new(File::open(path)?);
    let whole = 0..file.seek(SeekFrom::End(0))?;
    let Some(movie) = descend(file, whole, &[b"moov"])? else { return Ok(Vec::new()) };
    let mut found = Vec::new();
    for track in tracks(file, movie, b"soun")? {
        let bytes = description(file, track)?;
        let is_float = bytes.get(NAME_AT) == Some(b"fpcm");
        // After the box's name come its version and flags, the format's flags and the size of a sample.
        if let Some(&[.., flags, bits]) = bytes.windows(10).find(|rest| rest.starts_with(b"pcmC")) {
            found.push(Pcm { is_float, is_little_endian: flags & 1 == 1, bits });
        }
    }
    Ok(found)
}

/// The start of a track's table of descriptions.
fn description(file: &mut (impl Read + Seek), track: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(table) = descend(file, track, &[b"mdia", b"minf", b"stbl", b"stsd"])? {
        file.seek(SeekFrom::Start(table.start))?;
        file.take(DESCRIPTION_BYTES.min(table.end - table.start)).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}
