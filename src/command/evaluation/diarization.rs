//! A result's turns against reference turns.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::{
    command::{
        annotation::{Annotation, Annotations, TurnsFile},
        ids::Id,
        results::turns::RTTM,
    },
    metrics::{DiarizationError, diarization_error},
};

/// More speakers than this are not those of one recording.
const MAX_SPEAKERS: usize = 256;

/// The error of the turns in `folder`, which are those of the recording `id`.
pub fn score_turns(folder: &Path, references: &Annotations, id: &Id, collar: f64) -> Result<DiarizationError> {
    let (reference, found) = (references.of(id)?, Annotation::whole(TurnsFile::read(&folder.join(RTTM))?));
    for Annotation { path, speakers, .. } in [&reference, &found] {
        let (shown, count) = (path.display(), speakers.len());
        ensure!(count <= MAX_SPEAKERS, "{shown}: there are {count} speakers, and the limit is {MAX_SPEAKERS}");
    }
    Ok(diarization_error(&reference.turns, &found.turns, collar))
}
