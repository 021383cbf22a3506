//! What became of each recording of a batch: its line on the terminal, and its row in `summary.csv`.

use std::{
    collections::{HashMap, VecDeque},
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{Outcome, Shard};
use crate::command::{
    folders::Found,
    report::Listed,
    results,
    text::{csv_text, duration, one_line},
};

const COLUMNS: [&str; 6] = ["file", "status", "sources", "duration", "time", "warnings"];
pub const HEADINGS: &str = "status     sources  duration      time  file";
type Cells = (String, String, Option<usize>, Option<f64>, Option<f64>, String);
const BETWEEN_NOTES: &str = " | ";
pub const DONE: &str = "done";
pub const UNCHANGED: &str = "unchanged";
pub const FAILED: &str = "failed";

/// A recording's line in the summary.
pub struct Row {
    pub status: &'static str,
    sources: Option<usize>,
    duration: Option<f64>,
    time: Option<f64>,
    /// The warnings, or why it failed.
    pub notes: Vec<String>,
}

impl Row {
    pub fn of(outcome: &Outcome) -> Self {
        let (status, manifest, time) = match outcome {
            Outcome::Done { manifest, seconds } => (DONE, manifest, Some(*seconds)),
            Outcome::Unchanged(manifest) => (UNCHANGED, manifest, None),
            Outcome::Failed(error) => {
                return Self {
                    status: FAILED,
                    sources: None,
                    duration: None,
                    time: None,
                    notes: vec![format!("{error:#}")],
                };
            }
        };
        let sources = Some(manifest.sources);
        let duration = Some(manifest.seconds());
        Self { status, sources, duration, time, notes: manifest.warnings.clone() }
    }

    fn sources(&self) -> String {
        self.sources.map(|count| count.to_string()).unwrap_or_default()
    }

    /// As the terminal shows it, under [`HEADINGS`].
    pub fn lines(&self, name: &Path) -> String {
        let [length, time] = [self.duration, self.time].map(|seconds| seconds.map(duration).unwrap_or_default());
        let name = one_line(&name.to_string_lossy());
        let line = format!("{:9}  {:>7}  {length:>8}  {time:>8}  {name}", self.status, self.sources());
        let kind = if self.status == FAILED { "error" } else { "warning" };
        self.notes.iter().fold(line, |lines, note| format!("{lines}\n  {kind}: {}", one_line(note)))
    }
}

pub fn table_path(out: &Path, shard: Option<Shard>) -> PathBuf {
    out.join(match shard {
        Some(Shard { index, count }) => format!("summary-{index}-of-{count}.csv"),
        None => "summary.csv".to_owned(),
    })
}

/// Whether a file lies at `path` that no batch wrote.
pub fn is_foreign(path: &Path) -> bool {
    fs::read(path).is_ok_and(|found| !found.starts_with(COLUMNS.join(",").as_bytes()))
}

pub fn write_table(path: &Path, recordings: &[Found], outcomes: &[Outcome]) -> Result<()> {
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(COLUMNS)?;
    for (found, row) in recordings.iter().zip(outcomes.iter().map(Row::of)) {
        let [length, time] =
            [row.duration, row.time].map(|seconds| seconds.map_or(String::new(), |s| format!("{s:.3}")));
        let notes = csv_text(&row.notes.join(BETWEEN_NOTES));
        table.write_record([&name_cell(found), row.status, &row.sources(), &length, &time, &notes])?;
    }
    results::write_atomically(path, &table.into_inner()?)
}

fn name_cell(found: &Found) -> String {
    csv_text(&found.name.to_string_lossy())
}

/// Each recording's row, if one of the tables has it.
pub fn read_tables(paths: &[PathBuf], recordings: &[Found]) -> Vec<Option<Listed>> {
    // Names that are not Unicode can come out alike.
    let mut rows = HashMap::<String, VecDeque<Listed>>::new();
    for table in paths.iter().flat_map(csv::Reader::from_path) {
        for (name, status, sources, seconds, _time, notes) in table.into_deserialize::<Cells>().flatten() {
            let notes = notes.split_terminator(BETWEEN_NOTES).map(String::from).collect();
            rows.entry(name).or_default().push_back(Listed {
                has_failed: status == FAILED,
                status,
                sources,
                seconds,
                notes,
            });
        }
    }
    recordings.iter().map(|found| rows.get_mut(&name_cell(found))?.pop_front()).collect()
}
