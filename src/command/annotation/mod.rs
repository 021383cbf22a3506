//! Turns that the user gives: where those of a recording are, and whether they fit it.

mod parse;

use std::{
    collections::HashMap,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

pub use self::parse::TurnsFile;
use self::parse::{NOTHING, Record};
use super::{
    folders::natural_order,
    ids::Id,
    results::{GivenTurns, text_digest, turns},
};
use crate::{Options, Turn};

/// A turn may outlast the recording by this much, as diarizers round up to their frames.
const OVERHANG_SECONDS: f64 = 0.5;
/// The ids that name no recording. pyannote gives the second to audio that it did not read from a file.
const ANONYMOUS: [&str; 2] = [NOTHING, "waveform"];

/// Where the turns of one recording, or of many, are.
pub enum Annotations {
    File(TurnsFile),
    Folder(PathBuf),
    BesideRecordings,
}

/// One recording's turns.
#[derive(Clone, Default)]
pub struct Annotation {
    pub path: PathBuf,
    /// In the order of their names.
    pub speakers: Vec<String>,
    /// Each turn's `track` is an index into `speakers`.
    pub turns: Vec<Turn>,
    /// The file's line for each turn.
    lines: Vec<usize>,
}

impl Annotations {
    pub fn at(path: Option<&Path>) -> Result<Self> {
        Ok(match path {
            None => Self::BesideRecordings,
            Some(folder) if folder.is_dir() => Self::Folder(folder.to_owned()),
            Some(file) => Self::File(TurnsFile::read(file)?),
        })
    }

    /// The turns of the recording `id`, which it must have.
    pub fn of(&self, id: &Id) -> Result<Annotation> {
        let places = match self {
            Self::File(file) => return Annotation::in_file(file, id, id.is_alone),
            Self::Folder(folder) => id.files_in(folder),
            Self::BesideRecordings => id.files_beside(),
        };
        let Some(path) = places.iter().find(|path| path.is_file()) else {
            let expected = places.first().map(|path| format!("{}: ", path.display())).unwrap_or_default();
            bail!("{expected}there is no file with the turns of {}", id.own)
        };
        Annotation::in_file(&TurnsFile::read(path)?, id, true)
    }
}

impl Annotation {
    /// A missing or ambiguous id matches only if the file `is_its_own`: it was given for this recording alone.
    pub fn in_file(file: &TurnsFile, id: &Id, is_its_own: bool) -> Result<Self> {
        let shown = file.path.display();
        let (other, first) = file.recordings.first_key_value().with_context(|| format!("{shown}: it has no turns"))?;
        let is_anonymous = file.recordings.len() == 1 && ANONYMOUS.contains(&other.as_str());
        let find = |name: &String| file.recordings.get(name).or_else(|| file.recordings.get(&turns::field(name)));
        let line = first[0].line;
        match id.names(is_its_own).find_map(find) {
            Some(records) => Ok(Self::new(&file.path, records)),
            None if is_anonymous && is_its_own => Ok(Self::new(&file.path, first)),
            None if is_anonymous => bail!("{shown}: it does not say which of the recordings its turns are of"),
            None => bail!("{shown}: no turn has the recording's id, {}; line {line} has the id {other}", id.own),
        }
    }

    /// All the turns in a file, whatever their ids.
    pub fn whole(file: TurnsFile) -> Self {
        Self::new(&file.path, &file.recordings.into_values().flatten().collect::<Vec<_>>())
    }

    fn new(path: &Path, records: &[Record]) -> Self {
        let mut speakers: Vec<_> = records.iter().map(|record| record.speaker.clone()).collect();
        speakers.sort_by_cached_key(|name| (natural_order(Path::new(name)).0, name.clone()));
        speakers.dedup();
        let index: HashMap<_, _> = speakers.iter().zip(0..).collect();
        let turns = records.iter().map(|record| Turn::new(index[&record.speaker], record.start, record.end)).collect();
        Self { path: path.to_owned(), turns, lines: records.iter().map(|record| record.line).collect(), speakers }
    }

    /// Refuses turns that cannot guide a recording of so many `seconds`, or that contradict a count of `sources`.
    pub fn check(&self, seconds: f64, sources: Option<usize>) -> Result<()> {
        let (shown, count, most) = (self.path.display(), self.speakers.len(), Options::MAX_SOURCES);
        let mut seen = Vec::new();
        for (&Turn { track, start, end, .. }, line) in self.turns.iter().zip(&self.lines) {
            ensure!(
                start < seconds && end <= seconds + OVERHANG_SECONDS,
                "{shown}: line {line}: the turn from {start:.3} to {end:.3} s is past the recording's end at {seconds:.3} s"
            );
            if !seen.contains(&track) {
                seen.push(track);
            }
            ensure!(seen.len() <= most, "{shown}: line {line}: there are {count} speakers, and the limit is {most}");
        }
        match sources {
            Some(sources) if sources != count => {
                let problem = crate::Error::SourcesAndSpeakers { sources, speakers: count };
                bail!(super::arguments::WrongCall(format!("{shown}: {problem}; leave out -n")))
            }
            _ => Ok(()),
        }
    }

    /// As `unmix.json` has it. The digest is of the turns alone, so other recordings' lines may change.
    pub fn as_stored(&self) -> GivenTurns {
        let line = |turn: &Turn| format!("{:.3} {:.3} {}\n", turn.start, turn.end, self.speakers[turn.track]);
        let mut lines: Vec<_> = self.turns.iter().map(line).collect();
        lines.sort();
        let path = path::absolute(&self.path).unwrap_or_default().to_string_lossy().into_owned();
        GivenTurns { path, sha256: text_digest(&lines.concat()) }
    }
}
