//! `unmix batch`.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use rayon::ThreadPool;

use crate::command::{
    arguments::WrongCall,
    batch::{
        self, Batch, Outcome, Shard, segments,
        summary::{self, DONE, FAILED, Row, UNCHANGED, read_tables, table_path, write_table},
    },
    folders::{Found, natural_order},
    ids::Id,
    report,
    results::Manifest,
    settings::{Debleeding, DebleedingArgs, Settings},
    terminal::{Progress, print, say},
    text::{counted, duration, one_line},
};

pub const EXAMPLES: &str = "\
Examples:
  unmix batch recordings -o tracks               every recording; run it again to go on or catch up
  unmix batch sessions --group-mono --report     each folder of mono files is one recording
  unmix batch episodes --group-mono --debleed    take the bleed out instead, into cleaned/
  unmix batch meetings --turns rttm --clips      guided by rttm/NAME.rttm, with clips to transcribe
  unmix batch recordings -o tracks --shard 2/8   the second of eight parts, which may run at once";

#[derive(clap::Args)]
pub struct Args {
    /// The folders to search, with all below them
    #[arg(required = true, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folders: Vec<PathBuf>,
    /// The folder for the results, which mirrors those searched [default: separated, or cleaned with --debleed]
    #[arg(short, long, value_name = "OUT", value_hint = clap::ValueHint::DirPath)]
    output: Option<PathBuf>,
    /// Take the mono files of each folder as the microphones of one recording, rather than each file by itself
    #[arg(long)]
    group_mono: bool,
    /// Do only part K of N, to share the work among machines; the parts may run at once into the same folder
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    settings: Settings,
    /// Take the bleed out, as `unmix debleed` does, and keep each input's sample format unless --format is given
    #[arg(long, conflicts_with_all = ["sources", "method", "score", "dereverb", "ref_mic", "images", "window_ms", "layout"])]
    debleed: bool,
    #[command(flatten)]
    debleeding: DebleedingArgs,
    /// Do every recording again, and replace its earlier result even if that was edited
    #[arg(short, long)]
    force: bool,
    /// Print only the recordings that fail or have warnings
    #[arg(short, long)]
    quiet: bool,
    /// Print a list of the results' unmix.json on standard output
    #[arg(long)]
    json: bool,
}

impl Args {
    fn settings(&self) -> Result<Settings> {
        let debleeding = self.debleeding.settings()?;
        let is_consistent = self.debleed || debleeding == Debleeding::default();
        ensure!(is_consistent, WrongCall("--strength, --together and --removed need --debleed".into()));
        let settings = Settings { debleed: self.debleed.then_some(debleeding), ..self.settings.clone() };
        settings.task(None)?;
        Ok(settings)
    }
}

pub fn run(args: &Args, pool: &ThreadPool) -> Result<()> {
    let started = Instant::now();
    let settings = args.settings()?;
    let annotations = settings.transcription.annotations()?;
    let out = args.output.as_deref().unwrap_or_else(|| super::default_output(&settings));
    let all = batch::join_parts(pool.install(|| batch::find(&args.folders, Some(out), args.group_mono))?);
    let searched: Vec<_> = args.folders.iter().map(|folder| folder.to_string_lossy()).collect();
    ensure!(!all.is_empty(), "{}: there is no recording there", searched.join(", "));
    // The takes of a folder go to one shard, so that no other has to read them.
    let (own, others): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|found| args.shard.is_none_or(|shard| shard.takes(&found.name)));
    fs::create_dir_all(out).with_context(|| out.display().to_string())?;
    let table = table_path(out, args.shard);
    let may_write = args.force || !summary::is_foreign(&table);
    ensure!(
        may_write,
        "{}: this file is not a batch's summary, or was saved in another form; move it away",
        table.display()
    );
    let list = segments::list_path(out, args.shard);
    // An existing list is updated even without --clips.
    let has_list = segments::is_as_written(&list);
    ensure!(
        !settings.transcription.clips || has_list || !list.exists(),
        "{}: this file is not as a batch wrote it; move it away",
        list.display()
    );

    let has_index = args.settings.report || report::has_index(out);
    if has_index && !args.settings.report {
        // This run may delete reports and then be interrupted, which must not leave an index with dead links.
        let all = [&own[..], &others].concat();
        let unlisted: Vec<_> = all.iter().map(|_| None).collect();
        report::write_index(out, &args.folders, &all, &unlisted)?;
    }
    let batch = Batch { settings: &settings, annotations: annotations.as_ref(), out, force: args.force };
    let (recordings, outcomes) = separate_all(&batch, args.quiet, own, &others, pool);
    write_table(&table, &recordings, &outcomes)?;
    if has_index {
        write_index(args, out, &[&recordings[..], &others].concat())?;
    }
    if settings.transcription.clips || has_list {
        segments::write_list(&list, out, &recordings, &outcomes)?;
    }
    if args.json {
        print(&json(out, &recordings, &outcomes)?)?;
    }

    let count = |status| outcomes.iter().filter(|outcome| Row::of(outcome).status == status).count();
    let (done, unchanged, failed) = (count(DONE), count(UNCHANGED), count(FAILED));
    if !args.quiet {
        let time = duration(started.elapsed().as_secs_f64());
        let table = one_line(&table.to_string_lossy());
        say!("{done} done, {unchanged} unchanged and {failed} failed in {time}; the table is in {table}");
        if args.settings.report {
            say!("Open {} to see and hear the results.", one_line(&out.join(report::INDEX).to_string_lossy()));
        }
    }
    ensure!(failed == 0, "{failed} of {} failed", counted(outcomes.len(), "recording"));
    Ok(())
}

/// The `unmix.json` of each recording that has not failed, with its folder.
fn json(out: &Path, recordings: &[Found], outcomes: &[Outcome]) -> Result<String> {
    #[derive(serde::Serialize)]
    struct Placed<'a> {
        folder: String,
        #[serde(flatten)]
        manifest: &'a Manifest,
    }
    let results = recordings.iter().zip(outcomes).filter_map(|(found, outcome)| {
        Some(Placed { folder: out.join(&found.name).display().to_string(), manifest: outcome.manifest()? })
    });
    Ok(serde_json::to_string_pretty(&results.collect::<Vec<_>>())? + "\n")
}

/// The index is made from the summary on disk, or from those of all the parts, so it cannot differ from them.
fn write_index(args: &Args, out: &Path, all: &[Found]) -> Result<()> {
    let tables: Vec<_> = match args.shard {
        Some(Shard { count, .. }) => (1..=count).map(|index| table_path(out, Some(Shard { index, count }))).collect(),
        None => vec![table_path(out, None)],
    };
    let mut written = None;
    // Another part may finish meanwhile, and have its index replaced by this older one.
    loop {
        let listed = read_tables(&tables, all);
        if written.as_ref() == Some(&listed) {
            return Ok(());
        }
        report::write_index(out, &args.folders, all, &listed)?;
        written = Some(listed);
    }
}

/// Does the `own` recordings, and returns them with their outcomes. `others` are those of the other shards.
///
/// A folder's mono files are first tried as one recording, so that they are read and lined up only once. If they turn out to be
/// several takes, those take their place in a second round.
fn separate_all(
    batch: &Batch,
    quiet: bool,
    mut own: Vec<Found>,
    others: &[Found],
    pool: &ThreadPool,
) -> (Vec<Found>, Vec<Outcome>) {
    let give_ids = |own: &mut Vec<Found>| {
        let ids = Id::of_batch(&[own, others].concat());
        own.iter_mut().zip(ids).for_each(|(found, id)| _ = found.id.get_or_insert(id));
    };
    if !quiet {
        say!("{}", summary::HEADINGS);
    }
    give_ids(&mut own);
    let sorted = Mutex::new(BTreeMap::new());
    let is_replaced = |index: usize, error: &anyhow::Error| {
        let takes = pool.install(|| batch::takes_of(&own[index], &batch.settings.microphones, error));
        takes.map(|takes| sorted.lock().unwrap_or_else(PoisonError::into_inner).insert(index, takes)).is_some()
    };
    let outcomes = run_round(batch, quiet, &own, pool, &is_replaced);
    let sorted = sorted.into_inner().unwrap_or_else(PoisonError::into_inner);
    let kept = own.into_iter().zip(outcomes).enumerate().filter(|(index, _)| !sorted.contains_key(index));
    let (mut own, mut outcomes): (Vec<_>, Vec<_>) = kept.map(|(_, done)| done).unzip();

    own.extend(sorted.into_values().flatten().map(|take| Found { id: None, ..take }));
    give_ids(&mut own);
    outcomes.extend(run_round(batch, quiet, &own[outcomes.len()..], pool, &|_, _| false));
    let mut all: Vec<_> = own.into_iter().zip(outcomes).collect();
    all.sort_by_cached_key(|(found, _)| natural_order(&found.name));
    all.into_iter().unzip()
}

/// Does some recordings under a progress bar, and prints each one's line as it is finished, unless it has failed and
/// `is_replaced`.
fn run_round(
    batch: &Batch,
    quiet: bool,
    recordings: &[Found],
    pool: &ThreadPool,
    is_replaced: &(dyn Fn(usize, &anyhow::Error) -> bool + Sync),
) -> Vec<Outcome> {
    let progress = Progress::new(quiet || recordings.is_empty());
    let work = Mutex::new(BytesDone::new(recordings));
    let work = || work.lock().unwrap_or_else(PoisonError::into_inner);
    batch.run(recordings, pool, &|index, share| progress.set(work().advance(index, share)), &|index, outcome| {
        progress.set(if matches!(outcome, Outcome::Done { .. }) {
            work().advance(index, 1.0)
        } else {
            work().skip(index)
        });
        if matches!(outcome, Outcome::Failed(error) if is_replaced(index, error)) {
            return;
        }
        let row = Row::of(outcome);
        if !quiet || !row.notes.is_empty() {
            progress.say(&row.lines(&recordings[index].name));
        }
    })
}

/// The share of a batch that is done, by the size of its files.
struct BytesDone {
    /// Each recording's bytes, and how many of them are done.
    recordings: Vec<(f64, f64)>,
    total: f64,
    done: f64,
}

impl BytesDone {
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
