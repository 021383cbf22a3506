//! One track's samples, as ffmpeg decodes them into a pipe.

use std::{
    io::{self, PipeWriter, Read},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Stdio},
};

use ndarray::ArrayViewMut2;

use super::program;
use crate::audio::{
    Cause,
    facts::Decoder,
    spool::{SAMPLE_BYTES, read_interleaved},
};

/// How to decode a track: every sample that it holds, whatever the time stamps say.
pub struct Decoding {
    pub path: PathBuf,
    pub stream: usize,
    pub rate: u32,
}

/// A track's samples. It is decoded again for each pass, where the samples could not be spooled.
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
    /// As [`spawn`], for this track.
    pub fn spawn(&self, format: &str, stderr: Stdio, copy: Option<PipeWriter>) -> Result<Running, Cause> {
        let track = ["-map", &format!("0:{}", self.stream), "-ar", &self.rate.to_string()];
        spawn(&self.path, &track, format, stderr, copy)
    }
}

/// Starts an ffmpeg that writes 32-bit floats in one of its output formats, and a `copy` of the bare samples. `track` are
/// the arguments that pick the sound.
pub fn spawn(
    path: &Path,
    track: &[&str],
    format: &str,
    stderr: Stdio,
    copy: Option<PipeWriter>,
) -> Result<Running, Cause> {
    let mut command = program::reading("ffmpeg", path)?;
    command.arg("-nostdin");
    let mut add_output = |format: &str, place: &str| {
        // Asking for a number of channels would mix them for loudspeakers.
        command.args(track).args(["-map_metadata", "-1", "-c:a", "pcm_f32le"]);
        command.args(["-f", format, "-flush_packets", "0", place]);
    };
    add_output(format, "pipe:1");
    if let Some(copy) = copy {
        // A child can be given only three descriptors, and this is the one that is free.
        add_output("f32le", "pipe:0");
        command.stdin(copy);
    }
    let mut child = command.stderr(stderr).spawn().map_err(program::not_started)?;
    Ok(Running { output: child.stdout.take().expect("asked for"), child })
}

impl Pipe {
    pub fn new(decoding: Decoding, channels: usize) -> Self {
        Self { decoding, channels, running: None }
    }

    fn samples(&mut self) -> Result<&mut ChildStdout, Cause> {
        if self.running.is_none() {
            self.running = Some(self.decoding.spawn("f32le", Stdio::null(), None)?);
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

    fn fill(&mut self, block: ArrayViewMut2<f32>) -> Result<(), Cause> {
        read_interleaved(self.samples()?, block).map_err(ended_early)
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
