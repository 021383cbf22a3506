//! What kind of file something is, by its first bytes, and so who reads it.

use std::{
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    path::Path,
};

use super::Cause;

/// Enough for three packets of a transport stream.
const HEAD_BYTES: u64 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Read by `wav`.
    Wav,
    /// MP4 and QuickTime, read by `coded`.
    Movie,
    /// Another container that `coded` reads.
    Container,
    /// Read by `ffmpeg`; with its name for messages.
    Foreign(&'static str),
    /// No container: `coded` looks for MP3 or AAC frames.
    Bare,
}

/// Bytes, and where they lie in a file.
type Mark = (usize, &'static [u8]);

/// The first kind whose marks all fit. Symphonia must not see a foreign container, as it would take the frames
/// inside for a bare stream. What `wav` or `coded` turn down as unsupported goes to `ffmpeg` too.
const KINDS: &[(&[Mark], Kind)] = &[
    (&[(0, b"RIFF"), (8, b"WAVE")], Kind::Wav),
    (&[(0, b"RIFX"), (8, b"WAVE")], Kind::Wav),
    (&[(0, b"RF64"), (8, b"WAVE")], Kind::Wav),
    (&[(0, b"BW64"), (8, b"WAVE")], Kind::Wav),
    (&[(4, b"ftyp")], Kind::Movie),
    (&[(4, b"moov")], Kind::Movie),
    (&[(4, b"mdat")], Kind::Movie),
    (&[(4, b"wide")], Kind::Movie),
    (&[(4, b"free")], Kind::Movie),
    (&[(4, b"skip")], Kind::Movie),
    (&[(0, b"OggS"), (28, b"OpusHead")], Kind::Foreign("Opus")),
    (&[(0, b"OggS"), (28, b"\x80theora")], Kind::Foreign("Ogg video")),
    (&[(0, b"OggS"), (28, b"fishead")], Kind::Foreign("Ogg video")),
    (&[(0, b"OggS")], Kind::Container),
    (&[(0, b"fLaC")], Kind::Container),
    (&[(0, b"FORM")], Kind::Container),
    (&[(0, b"\x1A\x45\xDF\xA3")], Kind::Foreign("Matroska or WebM")),
    (&[(0, b"G"), (188, b"G"), (376, b"G")], Kind::Foreign("an MPEG transport stream")),
    (&[(4, b"G"), (196, b"G"), (388, b"G")], Kind::Foreign("an MPEG transport stream")),
    (&[(0, b"\0\0\x01\xBA")], Kind::Foreign("an MPEG program stream")),
    (&[(0, b"RIFF"), (8, b"AVI ")], Kind::Foreign("AVI")),
    (&[(0, b"riff")], Kind::Foreign("Wave64")),
    (&[(0, b"caff")], Kind::Foreign("CAF")),
    (&[(0, b"wvpk")], Kind::Foreign("WavPack")),
    (&[(0, b"MAC ")], Kind::Foreign("Monkey's Audio")),
    (&[(0, b"TTA1")], Kind::Foreign("True Audio")),
    (&[(0, b"\x30\x26\xB2\x75")], Kind::Foreign("Windows Media")),
    (&[(0, b"\x06\x0E\x2B\x34")], Kind::Foreign("MXF")),
    (&[(0, b"FLV\x01")], Kind::Foreign("Flash Video")),
    (&[(0, b"#!AMR")], Kind::Foreign("AMR")),
    (&[(0, b"\x0B\x77")], Kind::Foreign("AC-3")),
    (&[(0, b".snd")], Kind::Foreign("Sun audio")),
    (&[(0, b"NIST_1A")], Kind::Foreign("NIST SPHERE")),
];

/// A file's kind, and the offset at which that starts, after any ID3 tags.
pub fn recognise(path: &Path) -> Result<(Kind, u64), Cause> {
    // Asked before opening, which would wait for ever on a pipe with no writer.
    if !fs::metadata(path)?.is_file() {
        return Err(Cause::NotAFile);
    }
    let mut file = File::open(path)?;
    let mut start = 0;
    loop {
        let mut head = Vec::new();
        file.seek(SeekFrom::Start(start))?;
        file.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        if head.is_empty() {
            return Err(if start == 0 { Cause::Empty } else { Cause::Damaged("it is cut off before its audio") });
        }
        let Some(tag) = id3_bytes(&head) else {
            return Ok((matching(&head).next().map_or(Kind::Bare, |(_, kind)| *kind), start));
        };
        start += tag;
    }
}

/// The kind of data that may also be raw samples. Only marks of four letters count, which samples do not spell by chance.
#[cfg(feature = "cli")]
pub fn by_name(head: &[u8]) -> Option<Kind> {
    let is_name = |mark: &[u8]| mark.len() >= 4 && mark.is_ascii();
    matching(head).find(|(marks, _)| is_name(marks[0].1)).map(|(_, kind)| *kind)
}

fn matching(head: &[u8]) -> impl Iterator<Item = &(&[Mark], Kind)> {
    let fits = move |&(at, mark): &Mark| head.get(at..).is_some_and(|rest| rest.starts_with(mark));
    KINDS.iter().filter(move |(marks, _)| marks.iter().all(fits))
}

/// The size of the ID3v2 tag that `head` starts with, if it does. (ID3v2.4, 3.1)
pub fn id3_bytes(head: &[u8]) -> Option<u64> {
    const HEADER: u64 = 10;
    const HAS_FOOTER: u8 = 0x10;
    let &[b'I', b'D', b'3', 2..=4, _, flags, ref size @ ..] = head.first_chunk::<10>()? else { return None };
    let body = size.iter().try_fold(0, |sum, &byte| (byte < 0x80).then_some(sum << 7 | u64::from(byte)))?;
    Some(HEADER + body + if flags & HAS_FOOTER == 0 { 0 } else { HEADER })
}
