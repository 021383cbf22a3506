//! One track's samples, as ffmpeg decodes them into a pipe.

use std::{
    io::{self, Read},
    path::PathBuf,
    process::{Child, ChildStdout, Stdio},
    thread,
};

use ndarray::{ArrayView2, ArrayViewMut2, Axis};

use super::program;
use crate::audio::{Cause, MAX_HOURS, check_limits, facts::Decoder};

/// Fills a jump in the time stamps with silence, from the length of an AAC frame on; less is jitter.
const FOLLOW_TIME_STAMPS: &str = "aresample=async=1:min_hard_comp=0.02";
const SAMPLE_BYTES: usize = 4;
/// Samples are taken from the pipe in runs of this many.
const RUN: usize = 4096;
/// What is kept of ffmpeg's complaints.
const COMPLAINT_BYTES: u64 = 1 << 16;

/// How to decode a track. It is decoded again for each pass, so that it takes neither memory nor disk.
pub struct Pipe {
    pub path: PathBuf,
    pub stream: usize,
    pub rate: u32,
    pub has_time_stamps: bool,
    pub running: Option<Running>,
}

/// What one pass through a track shows.
pub struct Measured {
    pub channels: usize,
    pub length: usize,
    pub had_errors: bool,
}

/// An ffmpeg at work, which ends when this is dropped.
pub struct Running {
    child: Child,
    samples: ChildStdout,
    channels: usize,
}

impl Pipe {
    /// Decodes the whole track.
    pub fn measure(&self) -> Result<Measured, Cause> {
        let mut running = self.spawn(Stdio::piped())?;
        let mut complaints = running.child.stderr.take().expect("asked for");
        // A pipe that nobody empties would stop ffmpeg.
        let listener = thread::spawn(move || {
            let mut said = Vec::new();
            let _ = complaints.by_ref().take(COMPLAINT_BYTES).read_to_end(&mut said);
            let _ = io::copy(&mut complaints, &mut io::sink());
            said
        });
        let mut length = 0;
        if running.read_header().is_ok() {
            check_limits(running.channels, self.rate, 0)?;
            length = running.skip(MAX_HOURS * 3600 * u64::from(self.rate) + 1)?;
            check_limits(running.channels, self.rate, length)?;
        }
        let status = running.child.wait()?;
        let said = listener.join().unwrap_or_default();
        if !status.success() {
            return Err(program::failure(&said));
        }
        Ok(Measured { channels: running.channels, length: length as usize, had_errors: !said.is_empty() })
    }

    fn spawn(&self, complaints: Stdio) -> Result<Running, Cause> {
        let mut command = program::reading("ffmpeg", &self.path)?;
        command.args(["-nostdin", "-map", &format!("0:{}", self.stream), "-map_metadata", "-1"]);
        if self.has_time_stamps {
            command.args(["-af", FOLLOW_TIME_STAMPS]);
        }
        // Asking for a number of channels would mix them for loudspeakers, so Sun's header is left to tell it.
        command.args(["-ar", &self.rate.to_string(), "-c:a", "pcm_f32be", "-f", "au", "-flush_packets", "0", "pipe:1"]);
        let mut child = command.stderr(complaints).spawn().map_err(program::not_started)?;
        Ok(Running { samples: child.stdout.take().expect("asked for"), child, channels: 0 })
    }

    fn running(&mut self) -> Result<&mut Running, Cause> {
        if self.running.is_none() {
            let mut running = self.spawn(Stdio::null())?;
            running.read_header().map_err(ended_early)?;
            self.running = Some(running);
        }
        Ok(self.running.as_mut().expect("just started"))
    }
}

impl Decoder for Pipe {
    fn seek(&mut self, mut from: usize, to: usize) -> Result<(), Cause> {
        if to < from {
            self.running = None;
            from = 0;
        }
        self.running()?.skip((to - from) as u64)?;
        Ok(())
    }

    fn fill(&mut self, mut block: ArrayViewMut2<f32>) -> Result<(), Cause> {
        let running = self.running()?;
        let mut stored = vec![[0; SAMPLE_BYTES]; RUN.min(block.ncols()) * block.nrows()];
        for mut run in block.axis_chunks_iter_mut(Axis(1), RUN) {
            let stored = &mut stored[..run.len()];
            running.samples.read_exact(stored.as_flattened_mut()).map_err(ended_early)?;
            let frames = ArrayView2::from_shape((run.ncols(), run.nrows()), stored).expect("sized for the run");
            run.zip_mut_with(&frames.t(), |sample, &bytes| *sample = f32::from_be_bytes(bytes));
        }
        Ok(())
    }
}

impl Running {
    /// Six words: a mark, the offset of the samples, their size, their encoding, the rate and the channels.
    fn read_header(&mut self) -> io::Result<()> {
        let mut words = [[0; 4]; 6];
        self.samples.read_exact(words.as_flattened_mut())?;
        let [_, offset, .., channels] = words.map(u32::from_be_bytes);
        let rest = u64::from(offset).saturating_sub(size_of_val(&words) as u64);
        io::copy(&mut self.samples.by_ref().take(rest), &mut io::sink())?;
        self.channels = channels as usize;
        Ok(())
    }

    /// Passes over up to `length` samples, and tells how many there were.
    fn skip(&mut self, length: u64) -> io::Result<u64> {
        let frame_bytes = (self.channels.max(1) * SAMPLE_BYTES) as u64;
        Ok(io::copy(&mut self.samples.by_ref().take(length * frame_bytes), &mut io::sink())? / frame_bytes)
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
