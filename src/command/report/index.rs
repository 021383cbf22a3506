//! The index page of a batch.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use minijinja::context;

use super::{PAGE, STYLE, folders, link};
use crate::command::{
    folders::{Found, natural_order, search_results},
    present,
    results::{Manifest, is_aside, write_atomically},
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
/// One that is not `listed` has not been run. The results that other runs have left in `out` are listed too.
pub fn write_index(out: &Path, searched: &[PathBuf], recordings: &[Found], listed: &[Option<Listed>]) -> Result<()> {
    let path = out.join(INDEX);
    ensure!(has_index(out) || !path.exists(), "{}: was not written by unmix, so it is not replaced", path.display());
    let row = |(found, listed): (&Found, Option<&Listed>)| {
        let name = found.name.display().to_string();
        let Some(listed) = listed else {
            return context! { name, status => "not run", failed => false, link => (), sources => (), duration => (), notes => Vec::<String>::new() };
        };
        let page = found.name.join(PAGE);
        // A recording that has failed may still have the report of an earlier run.
        let has_page = !listed.has_failed && out.join(&page).is_file();
        // The link passes the index's depth to the report, which shows no link back when it is opened directly.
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
    let others = other_results(out, recordings);
    let mut all: Vec<_> = recordings.iter().zip(listed.iter().map(Option::as_ref)).collect();
    all.extend(others.iter().map(|(found, listed)| (found, Some(listed))));
    all.sort_by_cached_key(|(found, _)| natural_order(&found.name));
    let values = context! {
        recordings => all.into_iter().map(row).collect::<Vec<_>>(),
        failed => listed.iter().flatten().filter(|listed| listed.has_failed).count(),
    };
    write_atomically(&path, present::page(include_str!("assets/index.html"), STYLE, values)?.as_bytes())
}

/// The results in `out` that are those of none of the `recordings`.
fn other_results(out: &Path, recordings: &[Found]) -> Vec<(Found, Listed)> {
    let known: HashSet<_> = recordings.iter().map(|found| found.name.as_path()).collect();
    let other = |folder: PathBuf| {
        let name = folder.strip_prefix(out).ok().filter(|name| !known.contains(name) && name.file_name().is_some())?;
        let manifest = Manifest::read(&folder).ok().filter(|_| !is_aside(&folder))?;
        let (sources, seconds) = (Some(manifest.sources), Some(manifest.seconds()));
        let listed =
            Listed { status: "other run".into(), has_failed: false, sources, seconds, notes: manifest.warnings };
        Some((Found { name: name.into(), ..Found::default() }, listed))
    };
    search_results(out).flatten().filter_map(other).collect()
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
