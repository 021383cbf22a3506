//! What every pass over a recording reads from.

use std::io;

use ndarray::Array2;

/// The microphones of one recording on one clock, read from start to end, more than once.
pub trait Recording: Send {
    /// The sample rate in hertz.
    fn rate(&self) -> u32;
    /// The number of microphones.
    fn channels(&self) -> usize;
    /// The exact length in samples of one channel.
    fn length(&self) -> usize;
    /// Goes back to the start.
    fn rewind(&mut self) -> io::Result<()>;
    /// The next `length` samples as (channels, samples); fewer only at the end. A microphone reads
    /// exactly zero before its recorder starts and after it stops.
    fn read(&mut self, length: usize) -> io::Result<Array2<f32>>;
}
