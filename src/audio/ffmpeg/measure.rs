//! One pass through a track, which gives its frames, its samples and what ffmpeg finds wrong with it.

use std::{
    io::{self, BufRead, BufReader, PipeReader, Read},
    path::Path,
    process::Stdio,
    thread,
};

use super::{
    gaps::Frame,
    pipe::{self, Decoding, Running},
    program,
};
use crate::audio::{
    Cause, check_limits,
    spool::{SAMPLE_BYTES, Spool},
};

/// ffmpeg's output format that has a line for each frame.
const FRAMES: &str = "framecrc";
/// What is kept of ffmpeg's standard error.
const STDERR_BYTES: u64 = 1 << 16;
/// Errors that cost no sound: one of looking for the length of chained Ogg streams, and one of writing odd time stamps.
const HARMLESS: [&str; 2] = ["failed to create or replace stream", "Application provided invalid"];

#[derive(Default)]
pub struct Measured {
    rate: u32,
    pub channels: usize,
    pub length: usize,
    pub frames: Vec<Frame>,
    pub is_damaged: bool,
    pub spool: Spool,
}

/// An ffmpeg that has been started on a track. It waits once its pipes are full.
pub struct Started {
    running: Running,
    samples: PipeReader,
}

impl Started {
    /// On a file's first sound track, at its own rate. That needs no ffprobe, which takes as long to start as ffmpeg does.
    pub fn on_first_track(path: &Path) -> Result<Self, Cause> {
        let (samples, copy) = io::pipe()?;
        Ok(Self { running: pipe::spawn(path, &["-map", "0:a:0"], FRAMES, Stdio::piped(), Some(copy))?, samples })
    }

    fn new(decoding: &Decoding, spools: bool) -> Result<Self, Cause> {
        let (samples, copy) = io::pipe()?;
        Ok(Self { running: decoding.spawn(FRAMES, Stdio::piped(), spools.then_some(copy))?, samples })
    }
}

/// Decodes the whole track, with an ffmpeg that may have been `started` on it. `other_codecs` are those of the file's
/// pictures, whose errors do not count.
pub fn measure(decoding: &Decoding, started: Option<Started>, other_codecs: &[&str]) -> Result<Measured, Cause> {
    let anew = |spools| run(Started::new(decoding, spools)?, decoding.rate, other_codecs);
    let measured = match started.map(|started| run(started, decoding.rate, other_codecs)) {
        Some(Ok(measured)) if measured.rate != decoding.rate => anew(true),
        Some(outcome) => outcome,
        None => anew(true),
    };
    // A launcher that stands in for ffmpeg, as on Windows, need not pass on a standard input that is written to.
    if matches!(measured, Err(Cause::Ffmpeg(_))) { anew(false) } else { measured }
}

fn run(Started { mut running, samples }: Started, rate: u32, other_codecs: &[&str]) -> Result<Measured, Cause> {
    let spooler = thread::spawn(move || {
        let mut spool = Spool::new();
        let _ = io::copy(&mut BufReader::with_capacity(1 << 16, samples), &mut spool);
        spool
    });
    let mut stderr = running.child.stderr.take().expect("asked for");
    // A pipe that nobody empties would stop ffmpeg.
    let listener = thread::spawn(move || {
        let mut said = Vec::new();
        let _ = stderr.by_ref().take(STDERR_BYTES).read_to_end(&mut said);
        let _ = io::copy(&mut stderr, &mut io::sink());
        said
    });
    let mut measured = Measured::default();
    for line in BufReader::new(&mut running.output).lines() {
        let line = line?;
        if let Some(found) = line.strip_prefix("#sample_rate 0: ") {
            measured.rate = found.parse().unwrap_or(0);
        }
        let Some((frame, channels)) = parse(&line) else { continue };
        measured.channels = channels;
        measured.length += frame.length;
        measured.frames.push(frame);
        check_limits(channels, rate, measured.length as u64)?;
    }
    let status = running.child.wait()?;
    let said = listener.join().unwrap_or_default();
    if !status.success() {
        return Err(program::failure(&said));
    }
    let is_damaged = tells_of_damage(&String::from_utf8_lossy(&said), other_codecs);
    Ok(Measured { is_damaged, spool: spooler.join().unwrap_or_default(), ..measured })
}

/// A frame and its channels, from a line of `stream, decoding time, time stamp, samples, bytes, checksum`.
fn parse(line: &str) -> Option<(Frame, usize)> {
    let mut fields = line.strip_prefix("0,")?.split(',').skip(1).map(str::trim);
    let frame = Frame { stamp: fields.next()?.parse().ok()?, length: fields.next()?.parse().ok()? };
    let bytes: usize = fields.next()?.parse().ok()?;
    Some((frame, (bytes / SAMPLE_BYTES).checked_div(frame.length)?))
}

/// A line names its source as in `[h264 @ 0x55d0] no frame!`. A parser's is `NULL`.
fn tells_of_damage(said: &str, other_codecs: &[&str]) -> bool {
    said.lines().any(|line| {
        let source = line.strip_prefix('[').and_then(|rest| rest.split(" @ ").next()).unwrap_or_default();
        let is_of_picture = other_codecs.contains(&source) || (source == "NULL" && !other_codecs.is_empty());
        !is_of_picture && !HARMLESS.iter().any(|words| line.contains(words))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_errors_of_the_sound_or_its_container_are_damage() {
        let picture = "[h264 @ 0x55d0] non-existing PPS 0 referenced\n[h264 @ 0x55d0] no frame!\n";
        assert!(!tells_of_damage(picture, &["h264"]));
        for damage in ["[aac @ 0x1] invalid band type", "[matroska,webm @ 0x1] File ended prematurely"] {
            assert!(tells_of_damage(&format!("{picture}{damage}"), &["h264"]));
        }
    }
}
