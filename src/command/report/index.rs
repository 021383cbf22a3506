//! The index page of a batch.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use minijinja::context;

use super::{PAGE, STYLE, folders, link};
use crate::command::{
    folders::Found,
    present,
    results::{Manifest, write_atomically},
    text::duration,
};

pub const INDEX: &str = "index.html";
/// Marks a page as one that may be written again.
const GENERATOR: &str = r#"<meta name="generator" content="unmix "#;

/// A recording as the batch's summary has it.
#[derive(PartialEq)]
pub struct Listed {
    pub status: String,
    pub has_failed: bool,
    pub sources: Option<usize>,
    pub seconds: Option<f64>,
    /// The warnings, or why it failed.
    pub notes: Vec<String>,
}

/// Whether `folder` has an index that an earlier run wrote.
pub fn has_index(folder: &Path) -> bool {
    fs::read(folder.join(INDEX)).is_ok_and(|page| String::from_utf8_lossy(&page).contains(GENERATOR))
}

/// Writes the index of the `recordings` that were found under `searched`, whose results are in `out`.
/// One that is not `listed` has not been run.
pub fn write_index(out: &Path, searched: &[PathBuf], recordings: &[Found], listed: &[Option<Listed>]) -> Result<()> {
    let path = out.join(INDEX);
    ensure!(has_index(out) || !path.exists(), "{}: was not written by unmix, so it is not replaced", path.display());
    let row = |(found, listed): (&Found, &Option<Listed>)| {
        let name = found.name.display().to_string();
        let Some(listed) = listed else {
            return context! { name, status => "not run", failed => false, link => (), sources => (), duration => (), notes => Vec::<String>::new() };
        };
        let page = found.name.join(PAGE);
        // A recording that has failed may still have the report of an earlier run.
        let has_page = !listed.has_failed && out.join(&page).is_file();
        // The report learns from its address how far up the index is, so one that is passed on has no dead link.
        let link = has_page.then(|| format!("{}#index={}", link(&page), found.name.components().count()));
        context! {
            name,
            link,
            status => listed.status.as_str(),
            failed => listed.has_failed,
            sources => listed.sources,
            duration => listed.seconds.map(duration),
            notes => listed.notes.iter().map(|note| folders::strip(note, &folders_of(found, out, searched))).collect::<Vec<_>>(),
        }
    };
    let values = context! {
        recordings => recordings.iter().zip(listed).map(row).collect::<Vec<_>>(),
        failed => listed.iter().flatten().filter(|listed| listed.has_failed).count(),
    };
    write_atomically(&path, present::page(include_str!("assets/index.html"), STYLE, values)?.as_bytes())
}

/// The folders that a message about a recording may name.
fn folders_of(found: &Found, out: &Path, searched: &[PathBuf]) -> Vec<PathBuf> {
    let result = out.join(&found.name);
    let mut folders: Vec<_> = found.files.iter().filter_map(|file| Some(file.parent()?.to_owned())).collect();
    // An unchanged result's warnings name the folder that the recording was in then.
    folders.extend(Manifest::read(&result).iter().flat_map(folders::of_inputs));
    folders.extend(searched.iter().cloned().chain([out.to_owned()]));
    folders
}
