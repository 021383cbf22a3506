//! The index page of a batch.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use minijinja::context;
use walkdir::WalkDir;

use super::{PAGE, STYLE, link};
use crate::command::{
    arguments::Choice,
    present,
    results::{MANIFEST, Manifest, write_atomically},
    text::duration,
};

const INDEX: &str = "index.html";
/// Marks a page as one that may be written again.
const GENERATOR: &str = r#"<meta name="generator" content="unmix "#;

/// The folders at or under `root` that hold a finished result, by name.
pub fn results_under(root: &Path) -> Result<Vec<PathBuf>> {
    let is_hidden =
        |entry: &walkdir::DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut results = Vec::new();
    for entry in WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(|entry| !is_hidden(entry)) {
        let entry = entry?;
        if entry.path().join(MANIFEST).is_file() {
            results.push(entry.into_path());
        }
    }
    Ok(results)
}

/// Writes the index page of every result under `folder`.
pub fn write_index(folder: &Path) -> Result<()> {
    let path = folder.join(INDEX);
    if let Ok(existing) = fs::read(&path) {
        let is_ours = String::from_utf8_lossy(&existing).contains(GENERATOR);
        ensure!(is_ours, "{}: was not written by unmix, so it is not replaced", path.display());
    }
    let mut recordings = Vec::new();
    for result in results_under(folder)? {
        let manifest = Manifest::read(&result)?;
        let name = result.strip_prefix(folder)?;
        recordings.push(context! {
            name => name.display().to_string(),
            link => result.join(PAGE).is_file().then(|| link(&name.join(PAGE))),
            duration => duration(manifest.seconds()),
            microphones => manifest.microphones.len(),
            sources => manifest.sources,
            method => manifest.settings.method.spelled().to_owned(),
            warnings => manifest.warnings,
        });
    }
    write_atomically(
        &path,
        present::page(include_str!("assets/index.html"), STYLE, context! { recordings })?.as_bytes(),
    )
}
