//! Finding the boxes of an MP4 or QuickTime file. Each is known by the offsets of its body. (ISO/IEC 14496-12, 4.2)

use std::{
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
};

/// A header has a dozen boxes side by side; this bounds the walk through a damaged one, and through fragments.
const MAX_BOXES: usize = 1024;

/// The big-endian number of `width` bytes, at most 8, at `position`.
pub fn number(file: &mut (impl Read + Seek), position: u64, width: u64) -> io::Result<u64> {
    let mut bytes = [0; 8];
    file.seek(SeekFrom::Start(position))?;
    file.read_exact(&mut bytes[8 - width as usize..])?;
    Ok(u64::from_be_bytes(bytes))
}

/// The bodies of the boxes called `name` that lie side by side in `parent`.
pub fn children(file: &mut (impl Read + Seek), mut parent: Range<u64>, name: &[u8; 4]) -> io::Result<Vec<Range<u64>>> {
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
pub fn descend(
    file: &mut (impl Read + Seek),
    mut body: Range<u64>,
    path: &[&[u8; 4]],
) -> io::Result<Option<Range<u64>>> {
    for name in path {
        let Some(child) = children(file, body, name)?.into_iter().next() else { return Ok(None) };
        body = child;
    }
    Ok(Some(body))
}
