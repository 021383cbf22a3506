//! Interleaved little-endian PCM, converted to and from (channels, samples) in bulk.

use ndarray::{ArrayView2, ArrayViewMut2};

use super::Format;

/// Samples are converted in runs of about this many bytes, which stay in the cache.
pub const RUN_BYTES: usize = 1 << 16;

/// How one sample is stored. Valid bits fill a container from the top, but `I24` takes the low bytes of a wider one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    U8,
    I16,
    I24,
    I32,
    F32,
    F64,
}

impl Encoding {
    /// The size of a sample with no padding.
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::I16 => 2,
            Self::I24 => 3,
            Self::I32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// The nearest format that a file is written in.
    pub fn format(self) -> Format {
        match self {
            Self::U8 | Self::I16 => Format::I16,
            Self::I24 => Format::I24,
            Self::I32 | Self::F32 | Self::F64 => Format::F32,
        }
    }

    /// Fills (channels, samples), whose rows are contiguous. `bytes` must hold one frame more than that, because every
    /// channel steps through whole frames from its own first sample.
    pub fn decode(self, bytes: &[u8], frame_bytes: usize, run: ArrayViewMut2<f32>) {
        let frames = Frames { bytes, frame_bytes };
        match self {
            Self::U8 => frames.split(run, |[byte]| fraction(i32::from(byte ^ 0x80) << 24)),
            Self::I16 => frames.split(run, |word| fraction(i32::from(i16::from_le_bytes(word)) << 16)),
            Self::I24 if frame_bytes == 3 => frames.split(run, |[a, b, c]| fraction(i32::from_le_bytes([0, a, b, c]))),
            // Loading the next byte too and shifting it out is three times as fast as byte by byte.
            Self::I24 => frames.split(run, |word| fraction(i32::from_le_bytes(word) << 8)),
            Self::I32 => frames.split(run, |word| fraction(i32::from_le_bytes(word))),
            Self::F32 => frames.split(run, f32::from_le_bytes),
            Self::F64 => frames.split(run, |word| f64::from_le_bytes(word) as f32),
        }
    }

    /// Fills `bytes`, which has just the size for (channels, samples), and returns how many samples were clipped.
    pub fn encode(self, run: ArrayView2<f32>, bytes: &mut [u8]) -> u64 {
        let mut clipped = 0;
        match self {
            Self::U8 => interleave(run, bytes, |sample| quantise::<1>(sample, &mut clipped).map(|byte| byte ^ 0x80)),
            Self::I16 => interleave(run, bytes, |sample| quantise::<2>(sample, &mut clipped)),
            Self::I24 => interleave(run, bytes, |sample| quantise::<3>(sample, &mut clipped)),
            Self::I32 => interleave(run, bytes, |sample| quantise::<4>(sample, &mut clipped)),
            Self::F32 => interleave(run, bytes, f32::to_le_bytes),
            Self::F64 => interleave(run, bytes, |sample| f64::from(sample).to_le_bytes()),
        }
        clipped
    }
}

impl From<Format> for Encoding {
    fn from(format: Format) -> Self {
        match format {
            Format::F32 => Self::F32,
            Format::I24 => Self::I24,
            Format::I16 => Self::I16,
        }
    }
}

/// Whether 32-bit words can be 24 bits at their low end: the top byte is only ever zero or the sign.
pub fn fit_low_bytes(bytes: &[u8]) -> bool {
    bytes.as_chunks::<4>().0.iter().all(|word| matches!(word, [.., 0] | [_, _, 0x80..=0xFF, 0xFF]))
}

/// A 32-bit integer as a share of full scale.
#[inline]
fn fraction(sample: i32) -> f32 {
    sample as f32 / (1u32 << 31) as f32
}

/// Interleaved samples.
struct Frames<'a> {
    bytes: &'a [u8],
    frame_bytes: usize,
}

impl Frames<'_> {
    /// Fills (channels, samples) by converting the `WORD` bytes at which each sample starts.
    fn split<const WORD: usize>(&self, mut run: ArrayViewMut2<f32>, convert: impl Fn([u8; WORD]) -> f32) {
        const GROUP: usize = 8;
        let width = self.frame_bytes / run.nrows();
        for (channel, mut row) in run.rows_mut().into_iter().enumerate() {
            let row = row.as_slice_mut().expect("the rows of a new array are contiguous");
            let bytes = &self.bytes[channel * width..];
            let word = |frame: &[u8]| *frame.first_chunk().expect("a frame holds a word");
            // Words that are gathered first are converted side by side.
            let (groups, rest) = row.as_chunks_mut::<GROUP>();
            for (samples, frames) in groups.iter_mut().zip(bytes.chunks_exact(GROUP * self.frame_bytes)) {
                *samples = std::array::from_fn(|index| word(&frames[index * self.frame_bytes..])).map(&convert);
            }
            let frames = bytes[groups.len() * GROUP * self.frame_bytes..].chunks_exact(self.frame_bytes);
            rest.iter_mut().zip(frames).for_each(|(sample, frame)| *sample = convert(word(frame)));
        }
    }
}

/// The nearest integer of `WIDTH` bytes. Exactly +1 takes the top step and does not count as clipped.
#[inline]
fn quantise<const WIDTH: usize>(sample: f32, clipped: &mut u64) -> [u8; WIDTH] {
    let full_scale = f64::from(1u32 << (8 * WIDTH - 1));
    *clipped += u64::from(sample.abs() > 1.0);
    let scaled = (f64::from(sample) * full_scale).clamp(-full_scale, full_scale - 1.0);
    let bytes = ((scaled + 0.5f64.copysign(scaled)) as i32).to_le_bytes();
    std::array::from_fn(|index| bytes[index])
}

fn interleave<const WIDTH: usize>(run: ArrayView2<f32>, bytes: &mut [u8], mut convert: impl FnMut(f32) -> [u8; WIDTH]) {
    let stored = bytes.as_chunks_mut::<WIDTH>().0;
    let mut stored = ArrayViewMut2::from_shape((run.ncols(), run.nrows()), stored).expect("sized for the run");
    for (row, mut column) in run.rows().into_iter().zip(stored.columns_mut()) {
        column.zip_mut_with(&row, |stored, &sample| *stored = convert(sample));
    }
}
