//! `unmix batch`.

use std::{
    collections::{HashMap, VecDeque},
    fs,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use rayon::ThreadPool;

use crate::command::terminal::{Progress, say};
use crate::command::{
    arguments::WrongCall,
    batch::{self, Batch, Found, Outcome, Shard},
    report::{self, Listed},
    results,
    settings::{Debleeding, Settings},
    text::{counted, csv_text, duration, one_line},
};

pub const EXAMPLES: &str = "\
Examples:
  unmix batch recordings -o tracks               every recording; run it again to go on or catch up
  unmix batch sessions --group-mono --report     each folder of mono files is one recording
  unmix batch episodes --group-mono --debleed    take the bleed out instead, into cleaned/
  unmix batch recordings -o tracks --shard 2/8   the second of eight parts, which may run at once";

#[derive(clap::Args)]
pub struct Args {
    /// The folders to search, with all below them
    #[arg(required = true, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folders: Vec<PathBuf>,
    /// The folder for the results, which mirrors those searched [default: separated, or cleaned with --debleed]
    #[arg(short, long, value_name = "OUT", value_hint = clap::ValueHint::DirPath)]
    output: Option<PathBuf>,
    /// Take the mono files of each folder as the microphones of one recording
    #[arg(long)]
    group_mono: bool,
    /// Do only part K of N; the parts may run at once into the same folder
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    settings: Settings,
    /// Take the bleed out, as `unmix debleed` does, and keep each input's sample format unless --format is given
    #[arg(long, conflicts_with_all = ["sources", "method", "score", "dereverb", "ref_mic", "images", "window_ms", "layout"])]
    debleed: bool,
    #[command(flatten)]
    debleeding: Debleeding,
    /// Do again what is up to date
    #[arg(short, long)]
    force: bool,
    /// Print only the recordings that fail or have warnings
    #[arg(short, long)]
    quiet: bool,
}

impl Args {
    fn settings(&self) -> Settings {
        Settings { debleed: self.debleed.then(|| self.debleeding.clone()), ..self.settings.clone() }
    }

    fn output(&self) -> &Path {
        self.output.as_deref().unwrap_or_else(|| super::default_output(&self.settings()))
    }
}

pub fn run(args: &Args, pool: &ThreadPool) -> Result<()> {
    let started = Instant::now();
    let is_consistent = args.debleed || args.debleeding == Debleeding::default();
    ensure!(is_consistent, WrongCall("--strength, --together and --removed need --debleed".into()));
    args.settings().task()?;
    let all = batch::find(&args.folders, Some(args.output()), args.group_mono)?;
    let searched: Vec<_> = args.folders.iter().map(|folder| folder.to_string_lossy()).collect();
    ensure!(!all.is_empty(), "{}: there is no recording there", searched.join(", "));
    let mut recordings = all.clone();
    recordings.retain(|found| args.shard.is_none_or(|shard| shard.takes(&found.name)));
    fs::create_dir_all(args.output()).with_context(|| args.output().display().to_string())?;
    let table = table_path(args.output(), args.shard);
    let is_foreign = fs::read(&table).is_ok_and(|found| !found.starts_with(COLUMNS.join(",").as_bytes()));
    ensure!(args.force || !is_foreign, "{}: this file is not a batch's summary; --force replaces it", table.display());

    let has_index = args.settings.report || report::has_index(args.output());
    if has_index && !args.settings.report {
        // This run may take reports away, and may be stopped before it can list what is left.
        let unlisted: Vec<_> = all.iter().map(|_| None).collect();
        report::write_index(args.output(), &args.folders, &all, &unlisted)?;
    }
    let outcomes = separate_all(args, &recordings, pool);
    write_table(&table, &recordings, &outcomes)?;
    if has_index {
        write_index(args, &all)?;
    }

    let count = |status| outcomes.iter().filter(|outcome| Row::of(outcome).status == status).count();
    let (done, unchanged, failed) = (count(DONE), count(UNCHANGED), count(FAILED));
    if !args.quiet {
        let time = duration(started.elapsed().as_secs_f64());
        let table = one_line(&table.to_string_lossy());
        say!("{done} done, {unchanged} unchanged and {failed} failed in {time}; the table is in {table}");
        if args.settings.report {
            say!(
                "Open {} to see and hear the results.",
                one_line(&args.output().join(report::INDEX).to_string_lossy())
            );
        }
    }
    ensure!(failed == 0, "{failed} of {} failed", counted(outcomes.len(), "recording"));
    Ok(())
}

fn table_path(out: &Path, shard: Option<Shard>) -> PathBuf {
    out.join(match shard {
        Some(Shard { index, count }) => format!("summary-{index}-of-{count}.csv"),
        None => "summary.csv".to_owned(),
    })
}

/// The index is made from the summary on disk, or from those of all the parts, so it cannot differ from them.
fn write_index(args: &Args, all: &[Found]) -> Result<()> {
    let tables: Vec<_> = match args.shard {
        Some(Shard { count, .. }) => {
            (1..=count).map(|index| table_path(args.output(), Some(Shard { index, count }))).collect()
        }
        None => vec![table_path(args.output(), None)],
    };
    let mut written = None;
    // Another part may finish meanwhile, and have its index replaced by this older one.
    loop {
        let listed = read_tables(&tables, all);
        if written.as_ref() == Some(&listed) {
            return Ok(());
        }
        report::write_index(args.output(), &args.folders, all, &listed)?;
        written = Some(listed);
    }
}

/// Runs the batch under a progress bar, and prints each recording's line as it is finished.
fn separate_all(args: &Args, recordings: &[Found], pool: &ThreadPool) -> Vec<Outcome> {
    let progress = Progress::new(args.quiet);
    let work = Mutex::new(Work::new(recordings));
    let work = || work.lock().unwrap_or_else(PoisonError::into_inner);
    if !args.quiet {
        progress.say("status     sources  duration      time  file");
    }
    let batch = Batch { settings: &args.settings(), out: args.output(), force: args.force };
    batch.run(recordings, pool, &|index, share| progress.set(work().advance(index, share)), &|index, outcome| {
        progress.set(if matches!(outcome, Outcome::Done { .. }) {
            work().advance(index, 1.0)
        } else {
            work().skip(index)
        });
        let row = Row::of(outcome);
        if !args.quiet || !row.notes.is_empty() {
            progress.say(&row.lines(&recordings[index].name));
        }
    })
}

/// The share of a batch that is done, by the size of its files.
struct Work {
    /// Each recording's bytes, and how many of them are done.
    recordings: Vec<(f64, f64)>,
    total: f64,
    done: f64,
}

impl Work {
    fn new(recordings: &[Found]) -> Self {
        let bytes =
            |found: &Found| found.files.iter().flat_map(fs::metadata).map(|file| file.len() as f64).sum::<f64>();
        let recordings: Vec<_> = recordings.iter().map(|found| (bytes(found), 0.0)).collect();
        Self { total: recordings.iter().map(|(bytes, _)| bytes).sum(), recordings, done: 0.0 }
    }

    fn advance(&mut self, index: usize, share: f32) -> f32 {
        let (bytes, done) = &mut self.recordings[index];
        self.done += *bytes * f64::from(share) - *done;
        *done = *bytes * f64::from(share);
        (self.done / self.total.max(1.0)) as f32
    }

    /// Takes out a recording that needs no work, which would otherwise make the time left look short.
    fn skip(&mut self, index: usize) -> f32 {
        self.total -= self.recordings[index].0;
        self.advance(index, 0.0)
    }
}

const COLUMNS: [&str; 6] = ["file", "status", "sources", "duration", "time", "warnings"];
type Cells = (String, String, Option<usize>, Option<f64>, Option<f64>, String);
const BETWEEN_NOTES: &str = " | ";
const DONE: &str = "done";
const UNCHANGED: &str = "unchanged";
const FAILED: &str = "failed";

/// A recording's line in the summary.
struct Row {
    status: &'static str,
    sources: Option<usize>,
    duration: Option<f64>,
    time: Option<f64>,
    /// The warnings, or why it failed.
    notes: Vec<String>,
}

impl Row {
    fn of(outcome: &Outcome) -> Self {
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

    fn lines(&self, name: &Path) -> String {
        let [length, time] = [self.duration, self.time].map(|seconds| seconds.map(duration).unwrap_or_default());
        let name = one_line(&name.to_string_lossy());
        let line = format!("{:9}  {:>7}  {length:>8}  {time:>8}  {name}", self.status, self.sources());
        let kind = if self.status == FAILED { "error" } else { "warning" };
        self.notes.iter().fold(line, |lines, note| format!("{lines}\n  {kind}: {}", one_line(note)))
    }
}

fn write_table(path: &Path, recordings: &[Found], outcomes: &[Outcome]) -> Result<()> {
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
fn read_tables(paths: &[PathBuf], recordings: &[Found]) -> Vec<Option<Listed>> {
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
