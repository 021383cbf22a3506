//! Where a recording's references are kept: those of `DIR/take.wav` are in `DIR/take.references/`.
//!
//! A reference has a channel for every microphone, or is mono. A mono one that is called
//! `NAME.micK.wav` is the source as microphone K hears it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::command::{batch::REFERENCES, folders::audio_in};

/// The folder for the references of a recording, which is a file or a folder of mono files.
pub fn folder_of(recording: &Path) -> PathBuf {
    let name = if recording.is_dir() { recording.file_name() } else { recording.file_stem() };
    let mut name = name.unwrap_or_default().to_owned();
    name.push(format!(".{REFERENCES}"));
    recording.with_file_name(name)
}

/// The reference files of a recording; none if it has no such folder.
pub fn files_of(recording: &Path) -> Result<Vec<PathBuf>> {
    let folder = folder_of(recording);
    if folder.is_dir() { audio_in(&folder) } else { Ok(Vec::new()) }
}

/// The name of a source's reference, at one microphone or at all.
pub fn file_name(source: &str, microphone: Option<usize>) -> String {
    microphone.map_or_else(|| format!("{source}.wav"), |microphone| format!("{source}.mic{microphone}.wav"))
}

/// The microphone, counting from 1, that a file's name gives.
pub fn microphone_in_name(file: &Path) -> Option<usize> {
    let tag = Path::new(file.file_stem()?).extension()?.to_str()?.to_ascii_lowercase();
    tag.strip_prefix("mic")?.parse().ok()
}
