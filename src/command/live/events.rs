//! Events as JSON lines, and warnings on standard error. docs/stream.md has the format.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};

use super::check_replaceable;
use crate::{
    Event, EventKind,
    command::{results::Manifest, terminal::say, text::duration},
};

const FORMAT_VERSION: u32 = 1;
/// A machine that is just too slow falls behind every few seconds, which is printed once in this many.
const REPEAT_SECONDS: f64 = 600.0;

pub struct Events {
    place: Place,
    name: String,
    /// When falling behind was last printed.
    told_behind: Option<f64>,
}

enum Place {
    Nowhere,
    Standard,
    File(File),
}

#[derive(Serialize)]
struct Line<'a> {
    format_version: u32,
    event: &'a str,
    seconds: f64,
    #[serde(flatten)]
    details: Value,
}

impl Events {
    /// Opens a file, a named pipe or a device, or standard output for `-`. Nothing is replaced before [`Events::begin`].
    pub fn open(path: Option<&Path>, force: bool) -> Result<Self> {
        let name = path.map(|path| path.display().to_string()).unwrap_or_default();
        let place = match path {
            None => Place::Nowhere,
            Some(path) if path.as_os_str() == "-" => Place::Standard,
            Some(path) => {
                if fs::metadata(path).is_ok_and(|found| found.is_file() && found.len() > 0) {
                    check_replaceable(path, force)?;
                }
                let folder = fs::create_dir_all(path.parent().unwrap_or(path));
                let file = folder.and_then(|()| File::options().write(true).create(true).truncate(false).open(path));
                Place::File(file.with_context(|| name.clone())?)
            }
        };
        Ok(Self { place, name, told_behind: None })
    }

    pub fn begin(&mut self, rate: u32, channels: usize, format: &str, slots: usize, delay_seconds: f64) -> Result<()> {
        if let Place::File(file) = &self.place
            && file.metadata().is_ok_and(|found| found.is_file())
        {
            file.set_len(0).with_context(|| self.name.clone())?;
        }
        let details = json!({
            "program": Manifest::PROGRAM, "rate": rate, "channels": channels, "format": format, "slots": slots,
            "delay_seconds": delay_seconds,
        });
        self.write("begins", 0.0, details)
    }

    pub fn tell(&mut self, &Event { seconds, ref kind }: &Event) -> Result<()> {
        let mut details = json!({});
        if let Some(slot) = kind.slot() {
            details["slot"] = json!(slot + 1);
        }
        if let EventKind::Warning(warning) = kind {
            details["channel"] = json!(warning.channel.map(|channel| channel + 1));
        }
        if let Some(message) = kind.message() {
            if *kind != EventKind::FallsBehind {
                print_warning(seconds, &message);
            } else if self.told_behind.is_none_or(|told| seconds - told >= REPEAT_SECONDS) {
                self.told_behind = Some(seconds);
                print_warning(seconds, &message);
            }
            details["message"] = json!(message);
        }
        self.write(kind.name(), seconds, details)
    }

    /// A warning of the command's own.
    pub fn warn(&mut self, seconds: f64, message: &str) -> Result<()> {
        print_warning(seconds, message);
        self.write("warning", seconds, json!({ "channel": null, "message": message }))
    }

    pub fn end(&mut self, seconds: f64) -> Result<()> {
        self.write("ends", seconds, json!({}))
    }

    /// One write a line, so that a reader never sees half of one.
    fn write(&mut self, event: &str, seconds: f64, details: Value) -> Result<()> {
        let line = serde_json::to_string(&Line { format_version: FORMAT_VERSION, event, seconds, details })? + "\n";
        let written = match &mut self.place {
            Place::Nowhere => Ok(()),
            Place::Standard => io::stdout().write_all(line.as_bytes()),
            Place::File(file) => file.write_all(line.as_bytes()),
        };
        written.with_context(|| self.name.clone())
    }
}

fn print_warning(seconds: f64, message: &str) {
    say!("warning at {}: {message}", duration(seconds));
}
