//! Sharing memory between separations, so that small ones run side by side and a large one alone.

use std::sync::{Condvar, Mutex, PoisonError};

use crate::recording::Recording;

/// The most that one separation takes, and so what all that run at once may take together.
const BUDGET: usize = 800 << 20;
/// What a separation takes to begin with, and for each sample of each channel or track.
const BASE_BYTES: usize = 16 << 20;
const BYTES_A_SAMPLE: usize = 64;

#[derive(Default)]
pub struct Memory {
    taken: Mutex<usize>,
    freed: Condvar,
}

/// A share of the budget, given back when dropped.
pub struct Share<'a> {
    memory: &'a Memory,
    bytes: usize,
}

impl Memory {
    /// Waits until there is room to separate `recording`, into `sources` tracks if that is known.
    pub fn reserve(&self, recording: &dyn Recording, sources: Option<usize>) -> Share<'_> {
        let samples = recording.channels().max(sources.unwrap_or(0)).saturating_mul(recording.length());
        let bytes = samples.saturating_mul(BYTES_A_SAMPLE).saturating_add(BASE_BYTES).min(BUDGET);
        let taken = self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        *self.freed.wait_while(taken, |taken| *taken + bytes > BUDGET).unwrap_or_else(PoisonError::into_inner) += bytes;
        Share { memory: self, bytes }
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        *self.memory.taken.lock().unwrap_or_else(PoisonError::into_inner) -= self.bytes;
        self.memory.freed.notify_all();
    }
}
