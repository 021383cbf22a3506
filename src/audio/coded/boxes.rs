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
        let Some((own_name, body)) = first(file, &parent)?.filter(|(_, body)| body.end <= parent.end) else { break };
        parent.start = body.end;
        found.extend((own_name == *name).then_some(body));
    }
    Ok(found)
}

/// The name of the box that the file ends in, or of a fragment's table (`moof`) that no samples follow.
pub fn unfinished(file: &mut (impl Read + Seek), mut whole: Range<u64>) -> io::Result<Option<[u8; 4]>> {
    let mut last = None;
    while let Some((name, body)) = first(file, &whole)? {
        if body.end > whole.end {
            return Ok(Some(name));
        }
        last = Some(name);
        whole.start = body.end;
    }
    Ok(last.filter(|name| name == b"moof"))
}

/// The name and the stated body of the box with which `parent` starts, if it does.
fn first(file: &mut (impl Read + Seek), parent: &Range<u64>) -> io::Result<Option<([u8; 4], Range<u64>)>> {
    let left = parent.end - parent.start;
    if left < 16 {
        return Ok(None);
    }
    let (head, size) = match number(file, parent.start, 4)? {
        0 => (8, left),
        1 => (16, number(file, parent.start + 8, 8)?),
        size => (8, size),
    };
    let name = (number(file, parent.start + 4, 4)? as u32).to_be_bytes();
    Ok((size >= head).then(|| (name, parent.start + head..parent.start.saturating_add(size))))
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
