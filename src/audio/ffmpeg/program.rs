//! Starting ffmpeg and ffprobe so that they read one local file and nothing else.

use std::{
    ffi::OsString,
    io,
    path::{self, Path},
    process::{Command, Stdio},
};

use crate::audio::Cause;

/// The containers that may be opened, by ffmpeg's names. None is a playlist, which would name other files.
const CONTAINERS: &str = "mov,matroska,mpegts,mpeg,avi,asf,flv,mxf,ogg,caf,w64,wav,aiff,au,nistsphere,flac,wv,ape,tta,\
                          mp3,aac,ac3,eac3,amr";
/// The largest allocation, which a damaged size could otherwise make gigabytes.
const MAX_ALLOCATION_BYTES: &str = "536870912";

/// `program` with `path` as its input. It prints nothing but errors.
pub fn reading(program: &str, path: &Path) -> io::Result<Command> {
    // Without the protocol before it, a name such as `concat:a|b` or `-x` would mean something else.
    let mut input = OsString::from("file:");
    input.push(path::absolute(path)?);
    let mut command = Command::new(program);
    command.args(["-v", "repeat+error", "-max_alloc", MAX_ALLOCATION_BYTES]);
    command.args(["-protocol_whitelist", "file", "-format_whitelist", CONTAINERS, "-i"]).arg(input);
    command.stdin(Stdio::null()).stdout(Stdio::piped());
    Ok(command)
}

/// Why a program did not start.
pub fn not_started(error: io::Error) -> Cause {
    match error.kind() {
        io::ErrorKind::NotFound => Cause::NeedsFfmpeg("it".into()),
        _ => Cause::Ffmpeg(format!("it could not be started: {error}")),
    }
}

/// Why a program failed: the last thing that it said, without the path before it.
pub fn failure(said: &[u8]) -> Cause {
    let said = String::from_utf8_lossy(said);
    let last = said.lines().next_back().and_then(|line| line.rsplit(": ").next());
    Cause::Ffmpeg(last.unwrap_or("it was stopped").to_owned())
}
