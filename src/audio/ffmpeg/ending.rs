//! Whether a container that states no length ends as a whole one does. ffmpeg reads a cut one without a word.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
};

/// An Ogg page has a header of 27 bytes, whose last is the number of its segments, and then a byte for the size of each.
/// (RFC 3533, 6)
const OGG_CAPTURE: &[u8] = b"OggS\0";
const OGG_HEADER: usize = 27;
const END_OF_STREAM: u8 = 0x04;
/// The longest page, and as much again for a tag after it.
const OGG_TAIL: u64 = 2 << 16;
/// A transport stream's packet: plain, with a camera's time code, and with error correction.
const PACKET_BYTES: [u64; 3] = [188, 192, 204];

/// `container` is ffmpeg's name for the file's.
pub fn is_cut_off(path: &Path, container: &str) -> io::Result<bool> {
    let mut file = File::open(path)?;
    let size = file.metadata()?.len();
    match container {
        "ogg" => {
            let mut tail = Vec::new();
            file.seek(SeekFrom::Start(size.saturating_sub(OGG_TAIL)))?;
            file.read_to_end(&mut tail)?;
            let last = tail.windows(OGG_CAPTURE.len()).rposition(|bytes| bytes == OGG_CAPTURE);
            Ok(last.is_none_or(|last| !ends_a_stream(&tail[last..])))
        }
        "mpegts" => Ok(PACKET_BYTES.iter().all(|&packet| !size.is_multiple_of(packet))),
        _ => Ok(false),
    }
}

/// Whether the bytes start with a whole Ogg page that is marked as the last.
fn ends_a_stream(page: &[u8]) -> bool {
    let Some((&[_, _, _, _, _, flags, .., segments], rest)) = page.split_first_chunk::<OGG_HEADER>() else {
        return false;
    };
    let Some((sizes, body)) = rest.split_at_checked(segments.into()) else { return false };
    flags & END_OF_STREAM != 0 && body.len() >= sizes.iter().map(|&size| usize::from(size)).sum()
}
