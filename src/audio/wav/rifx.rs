//! The metadata of a big-endian WAV file (RIFX), in the byte order of a plain one.

use crate::audio::metadata::{Chunk, TIME_REFERENCE_AT};

/// Where `bext` has its version, and its five figures of loudness. (EBU Tech 3285, 2.3)
const VERSION_AT: usize = TIME_REFERENCE_AT + 8;
const LOUDNESS_AT: usize = VERSION_AT + 2 + 64;
/// The size of a point in `cue `, and where in it a chunk's name lies among its numbers.
const CUE_POINT_BYTES: usize = 24;
const CUE_NAME_AT: usize = 8;
/// The size of an entry in `chna`, which opens with a track's number. (ITU-R BS.2088, 8)
const CHNA_ENTRY_BYTES: usize = 40;

/// `None` for a chunk that is neither known nor text, since nothing says where its numbers lie.
pub fn little_endian(Chunk { name, mut body }: Chunk) -> Option<Chunk> {
    match &name {
        b"bext" => {
            swap::<4>(&mut body, TIME_REFERENCE_AT, 2);
            swap::<2>(&mut body, VERSION_AT, 1);
            swap::<2>(&mut body, LOUDNESS_AT, 5);
        }
        b"cue " => {
            swap::<4>(&mut body, 0, usize::MAX);
            body.get_mut(4..)?.chunks_mut(CUE_POINT_BYTES).for_each(|point| swap::<4>(point, CUE_NAME_AT, 1));
        }
        b"chna" => {
            swap::<2>(&mut body, 0, 2);
            body.get_mut(4..)?.chunks_mut(CHNA_ENTRY_BYTES).for_each(|entry| swap::<2>(entry, 0, 1));
        }
        b"smpl" | b"plst" => swap::<4>(&mut body, 0, usize::MAX),
        b"LIST" | b"list" => swap_list(body.get_mut(4..)?)?,
        b"iXML" | b"axml" | b"_PMX" | b"id3 " | b"ID3 " | b"inst" => {}
        _ if is_text(&body) => {}
        _ => return None,
    }
    Some(Chunk { name, body })
}

/// The chunks in a list: tags, which are text, or the labels of cue points, which open with numbers.
fn swap_list(mut rest: &mut [u8]) -> Option<()> {
    while let Some((head, after)) = rest.split_first_chunk_mut::<8>() {
        let [a, b, c, d, size @ ..] = *head;
        swap::<4>(head, 4, 1);
        let size = u32::from_be_bytes(size) as usize;
        let (body, after) = after.split_at_mut_checked(size)?;
        match &[a, b, c, d] {
            b"labl" | b"note" => swap::<4>(body, 0, 1),
            b"ltxt" => {
                swap::<4>(body, 0, 2);
                swap::<2>(body, 12, 4);
            }
            _ => {}
        }
        rest = after.get_mut(size % 2..).unwrap_or_default();
    }
    Some(())
}

/// Reverses up to `count` numbers of `WIDTH` bytes from the offset `at` on.
fn swap<const WIDTH: usize>(bytes: &mut [u8], at: usize, count: usize) {
    let numbers = bytes.get_mut(at..).unwrap_or_default().as_chunks_mut::<WIDTH>().0;
    numbers.iter_mut().take(count).for_each(|number| number.reverse());
}

fn is_text(body: &[u8]) -> bool {
    str::from_utf8(body)
        .is_ok_and(|text| text.trim_end_matches('\0').chars().all(|c| !c.is_control() || c.is_whitespace()))
}
