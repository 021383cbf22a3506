//! What the writers of separated tracks and of cleaned files have in common.

use anyhow::Result;

use super::Track;
use crate::{audio::Writer, recording::Block};

/// Takes a result's blocks in order, and writes them as WAV files.
pub trait Sink: Send {
    fn write(&mut self, block: &Block) -> Result<()>;
    /// `numbers` are the user's for the microphones.
    fn finish(self: Box<Self>, numbers: &[usize]) -> Result<Written>;
}

#[derive(Default)]
pub struct Written {
    pub tracks: Vec<Track>,
    pub residual: Option<Track>,
    pub warnings: Vec<String>,
}

impl Written {
    /// Finishes the file `name`, with a warning if it is clipped.
    pub(super) fn close(&mut self, name: &str, writer: Writer) -> Result<()> {
        if let count @ 1.. = writer.clipped() {
            self.warnings.push(format!("{name} is clipped at full scale in {count} samples; --format f32 keeps them"));
        }
        Ok(writer.finish()?)
    }
}
