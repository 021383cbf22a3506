//! One track's samples, as ffmpeg decodes them into a pipe.

use std::{
    io::{self, Read},
    path::PathBuf,
    process::{Child, ChildStdout, Stdio},
};

use ndarray::{ArrayView2, ArrayViewMut2, Axis};

use super::program;
use crate::audio::{Cause, facts::Decoder};

pub const SAMPLE_BYTES: usize = 4;
/// Samples are taken from the pipe in runs of this many.
const RUN: usize = 4096;

/// How to decode a track: every sample that it holds, whatever the time stamps say.
pub struct Decoding {
    pub path: PathBuf,
    pub stream: usize,
    pub rate: u32,
}

/// A track's samples. It is decoded again for each pass, so that it takes neither memory nor disk.
pub struct Pipe {
    decoding: Decoding,
    channels: usize,
    running: Option<Running>,
}

/// An ffmpeg at work, which ends when this is dropped.
pub struct Running {
    pub child: Child,
    pub output: ChildStdout,
}

impl Decoding {
    /// Starts an ffmpeg that writes 32-bit floats in one of its output formats.
    pub fn spawn(&self, format: &str, complaints: Stdio) -> Result<Running, Cause> {
        let mut command = program::reading("ffmpeg", &self.path)?;
        command.args(["-nostdin", "-map", &format!("0:{}", self.stream), "-map_metadata", "-1"]);
        // Asking for a number of channels would mix them for loudspeakers.
        command.args([
            "-ar",
            &self.rate.to_string(),
            "-c:a",
            "pcm_f32be",
            "-f",
            format,
            "-flush_packets",
            "0",
            "pipe:1",
        ]);
        let mut child = command.stderr(complaints).spawn().map_err(program::not_started)?;
        Ok(Running { output: child.stdout.take().expect("asked for"), child })
    }
}

impl Pipe {
    pub fn new(decoding: Decoding, channels: usize) -> Self {
        Self { decoding, channels, running: None }
    }

    fn samples(&mut self) -> Result<&mut ChildStdout, Cause> {
        if self.running.is_none() {
            self.running = Some(self.decoding.spawn("f32be", Stdio::null())?);
        }
        Ok(&mut self.running.as_mut().expect("just started").output)
    }
}

impl Decoder for Pipe {
    fn seek(&mut self, mut from: usize, to: usize) -> Result<(), Cause> {
        if to < from {
            self.running = None;
            from = 0;
        }
        let bytes = (to - from) as u64 * (self.channels * SAMPLE_BYTES) as u64;
        io::copy(&mut self.samples()?.take(bytes), &mut io::sink())?;
        Ok(())
    }

    fn fill(&mut self, mut block: ArrayViewMut2<f32>) -> Result<(), Cause> {
        let samples = self.samples()?;
        let mut stored = vec![[0; SAMPLE_BYTES]; RUN.min(block.ncols()) * block.nrows()];
        for mut run in block.axis_chunks_iter_mut(Axis(1), RUN) {
            let stored = &mut stored[..run.len()];
            samples.read_exact(stored.as_flattened_mut()).map_err(ended_early)?;
            let frames = ArrayView2::from_shape((run.ncols(), run.nrows()), stored).expect("sized for the run");
            run.zip_mut_with(&frames.t(), |sample, &bytes| *sample = f32::from_be_bytes(bytes));
        }
        Ok(())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn ended_early(_: io::Error) -> Cause {
    Cause::Ffmpeg("it stopped before the end of the sound".into())
}
