//! Finding spectral band replication (SBR) in a frame of AAC, which makes it HE-AAC. (ISO/IEC 14496-3, 4.4.2)
//!
//! A header may state only the AAC-LC core, at half the true rate, and Symphonia then drops the upper octave without an
//! error. SBR lies in a fill element after the channels, whose end only a decoder can find. So wherever the bits look
//! like such an element, the frame is ended there: it still decodes only if an element does begin at that bit.

const FILL_ELEMENT: usize = 0b110;
const END_ELEMENT: u16 = 0b111;
/// The types of a fill element's payload that are SBR, without and with a checksum.
const SBR_PAYLOADS: [usize; 2] = [13, 14];
/// From this count of bytes on, 8 more bits add to it.
const ESCAPE: usize = 15;

/// Whether `frame` holds SBR. `decodes` tells whether bytes are a whole frame.
pub fn is_in(frame: &[u8], mut decodes: impl FnMut(Vec<u8>) -> bool) -> bool {
    (0..8 * frame.len()).any(|bit| looks_like_sbr(frame, bit) && decodes(ended_at(frame, bit)))
}

fn looks_like_sbr(frame: &[u8], start: usize) -> bool {
    let bit = |at: usize| frame.get(at / 8).map_or(0, |byte| usize::from(byte >> (7 - at % 8) & 1));
    let number = |at: usize, width: usize| (at..at + width).fold(0, |number, at| number << 1 | bit(at));
    if number(start, 3) != FILL_ELEMENT {
        return false;
    }
    let (bytes, payload) = match number(start + 3, 4) {
        ESCAPE => (ESCAPE + number(start + 7, 8) - 1, start + 15),
        count => (count, start + 7),
    };
    bytes > 0 && payload + 8 * bytes <= 8 * frame.len() && SBR_PAYLOADS.contains(&number(payload, 4))
}

/// The frame's first `bits`, and the element that ends a frame.
fn ended_at(frame: &[u8], bits: usize) -> Vec<u8> {
    let (whole, rest) = (bits / 8, bits % 8);
    let last = (u16::from(frame[whole]) << 8 & !(u16::MAX >> rest)) | END_ELEMENT << (13 - rest);
    [&frame[..whole], &last.to_be_bytes()[..(rest + 3).div_ceil(8)]].concat()
}
