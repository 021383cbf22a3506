//! Whether an earlier result is of the same recording, and up to date.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::command::{
    ids::Id,
    job::Known,
    report,
    results::{Input, Listing, MANIFEST, Manifest, Stamp, clips, sample_digest},
    settings::Settings,
};

/// The result that lies where a recording's belongs.
pub struct Earlier {
    listing: Listing,
    /// For each of its inputs, the one of the recording's files that holds the same.
    matches: Vec<Option<usize>>,
}

impl Earlier {
    /// The result in `folder`, if there is one. One that cannot be read, or is not that of `files`, is an error.
    pub fn in_folder(folder: &Path, files: &[PathBuf]) -> Result<Option<Self>> {
        if !folder.join(MANIFEST).is_file() {
            return Ok(None);
        }
        let listing = Listing::open(folder).context("there is a result already, which only --force replaces")?;
        let known: Vec<_> =
            files.iter().map(|file| Ok((Stamp::of(file)?, sample_digest(file)?))).collect::<Result<_>>()?;
        let inputs = &listing.manifest.inputs;
        let find = |(place, input): (usize, &Input)| {
            let holds_it = |&file: &usize| is_same(input, known[file].0, &known[file].1);
            // The file at the same index is tried first, as two silent tracks have the same fingerprint.
            (place..files.len()).take(1).chain(0..files.len()).find(holds_it)
        };
        let matches: Vec<_> = inputs.iter().enumerate().map(find).collect();
        let paths: Vec<_> = files.iter().flat_map(path::absolute).collect();
        let lay_here = |input: &Input| paths.iter().any(|path| path.to_string_lossy() == input.path);
        if matches.contains(&None) && !inputs.iter().any(lay_here) {
            bail!(
                "{}: this is the result of another recording, {}; choose another folder with -o, or --force replaces it",
                folder.display(),
                inputs[0].path
            );
        }
        Ok(Some(Self { listing, matches }))
    }

    pub fn manifest(&self) -> &Manifest {
        &self.listing.manifest
    }

    /// Whether all that it was made from is still among the recording's files.
    pub fn can_be_made_again(&self) -> bool {
        !self.matches.contains(&None)
    }

    /// Its manifest, if it is up to date. The inputs' folders do not count, so that a collection can be moved.
    pub fn up_to_date(&self, files: &[PathBuf], known: &Known, settings: &Settings) -> Option<Manifest> {
        let mut manifest = self.manifest().clone();
        let is_untouched = |(input, file): (&Input, &PathBuf)| Stamp::of(file).is_ok_and(|stamp| stamp == input.stamp);
        // A report or clips that are not asked for do no harm, whole or not.
        let mut wanted = settings.as_stored();
        wanted.report |= manifest.settings.report;
        wanted.transcription.clips |= manifest.settings.transcription.clips;
        let is_needed = |name: &&String| {
            (settings.report || !report::is_part(name)) && (settings.transcription.clips || !clips::is_part(name))
        };
        let id = manifest.id.clone().unwrap_or_else(|| Id::of(files).own);
        let turns = known.annotation.as_ref().map(|given| given.as_stored().sha256);
        let is_current = self.matches.iter().copied().eq((0..files.len()).map(Some))
            && manifest.inputs.iter().zip(files).all(is_untouched)
            && manifest.settings == wanted
            && id == known.id.own
            && manifest.given_turns.as_ref().map(|given| &given.sha256) == turns.as_ref()
            && manifest.program == Manifest::PROGRAM
            && !manifest.files.iter().filter(is_needed).any(|name| self.listing.lacks(name));
        for name in manifest.files.iter().filter(|name| self.listing.is_resized(name)) {
            manifest.warnings.push(format!("{name} has been changed since it was written; delete it to have it again"));
        }
        is_current.then_some(manifest)
    }
}

/// Whether a file with this `stamp` and `fingerprint` holds what `input` did.
fn is_same(input: &Input, stamp: Stamp, fingerprint: &str) -> bool {
    match &input.fingerprint {
        Some(own) => own == fingerprint && input.stamp.bytes == stamp.bytes,
        // Version 1 has no fingerprint. The old input is hashed if it is still there; otherwise size and time decide.
        None => match Path::new(&input.path) {
            path if Stamp::of(path).is_ok_and(|found| found == input.stamp) => {
                sample_digest(path).is_ok_and(|own| own == fingerprint)
            }
            _ => input.stamp == stamp,
        },
    }
}
