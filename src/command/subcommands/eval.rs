//! `unmix eval`: scores tracks against references, and turns against reference turns.

mod sheet;

use std::path::{Path, PathBuf};

use crate::recording::Recording;
use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use crate::command::terminal::print;
use crate::command::{
    annotation::Annotations,
    arguments::within,
    batch,
    evaluation::{Mixture, Sound, compare, references, score_turns},
    folders,
    ids::Id,
    microphones::Microphones,
    results::{MANIFEST, Manifest, is_aside, turns::RTTM},
};
use sheet::{Entry, Sheet};

const EXAMPLES: &str = "\
Examples:
  unmix eval separated/two-talkers                        one result of `unmix separate`
  unmix eval separated --json                             every result under a folder
  unmix eval a.wav b.wav -r anna.wav ben.wav -m take.wav  any tracks, against any references
  unmix eval other-tool --mixture samples                 other-tool/NAME/ for each recording NAME
  unmix eval separated --turns corpus.rttm --collar 0.25  the diarization error of every result

The references of DIR/take.wav are the files in DIR/take.references/, and its turns are DIR/take.rttm.";

/// Score tracks against references: SDR, SIR, SAR and SI-SDR, the gain over the mixture, and the diarization error
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Track files, a folder of tracks, or folders of results
    #[arg(required = true, value_name = "TRACKS")]
    tracks: Vec<PathBuf>,
    /// Reference files, or a folder of them [default: those beside the recording]
    #[arg(short, long, num_args = 1.., value_name = "PATH")]
    references: Vec<PathBuf>,
    /// The recording's files or folder, or a folder of recordings [default: as unmix.json says]
    #[arg(short, long, num_args = 1.., value_name = "PATH")]
    mixture: Vec<PathBuf>,
    /// The microphone to compare at, where neither unmix.json nor a file's name says
    #[arg(long, value_name = "K", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    ref_mic: u16,
    /// Take each channel of a lone file of tracks, or of references, as a source rather than a microphone
    #[arg(long)]
    split: bool,
    /// The true turns, as RTTM or Audacity labels, or a folder of NAME.rttm [default: NAME.rttm beside the recording]
    #[arg(long, value_name = "PATH")]
    turns: Option<PathBuf>,
    /// Leave this many seconds to either side of each true turn's start and end out of the diarization error
    #[arg(long, value_name = "S", default_value_t = 0.0, value_parser = within(0.0..=10.0, "seconds"))]
    collar: f64,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
}

/// The tracks of one recording.
struct Job {
    name: String,
    /// Files, or folders of them.
    tracks: Vec<PathBuf>,
    /// The recording's files or folder; with none, `unmix.json` may name them.
    mixture: Vec<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let jobs = find_jobs(args)?;
    ensure!(
        jobs.len() == 1 || args.references.is_empty(),
        "--references is for one recording, and there are {}",
        jobs.len()
    );
    let turns = Annotations::at(args.turns.as_deref())?;
    let outcomes: Vec<_> = jobs.par_iter().map(|job| score(job, args, &turns, jobs.len() == 1)).collect();
    let mut sheet = Sheet::default();
    for (job, outcome) in jobs.iter().zip(outcomes) {
        match outcome {
            Ok(Some(entry)) => sheet.recordings.push(entry),
            Ok(None) => sheet.without_references.push(job.name.clone()),
            Err(error) if jobs.len() == 1 => return Err(error),
            Err(error) => sheet.failures.push(format!("{}: {error:#}", job.name)),
        }
    }
    if sheet.without_references.len() == jobs.len() {
        bail!(
            "{}: no references were found; put those of take.wav in take.references/ beside it, or give --references or --turns",
            args.tracks[0].display()
        );
    }
    print(&if args.json { sheet.json()? } else { sheet.table() })?;
    ensure!(sheet.failures.is_empty(), "{} of {} recordings could not be scored", sheet.failures.len(), jobs.len());
    Ok(())
}

fn find_jobs(args: &Args) -> Result<Vec<Job>> {
    let name = |path: &Path| path.display().to_string();
    for path in args.tracks.iter().chain(&args.references).chain(&args.mixture) {
        path.metadata().with_context(|| name(path))?;
    }
    let mut jobs = Vec::new();
    // Beside the tracks of one recording, a folder is that recording, as it is to `separate`.
    let are_of_one = args.tracks[0].is_file() || args.tracks[0].join(MANIFEST).exists();
    if args.mixture.iter().any(|path| path.is_dir()) && !are_of_one {
        let [root] = &args.tracks[..] else { bail!("a folder of recordings needs one folder of results") };
        for found in batch::find(&args.mixture, Some(root), false)? {
            // Where the folder is missing, scoring it says so.
            let folder = Sound::folder_for(root, &found.name).unwrap_or_else(|| root.join(&found.name));
            jobs.push(Job { name: name(&found.name), tracks: vec![folder], mixture: found.files });
        }
        ensure!(!jobs.is_empty(), "{}: holds no recordings", args.mixture[0].display());
        return Ok(jobs);
    }
    for root in args.tracks.iter().filter(|path| path.is_dir()) {
        // A result that was set aside is of a recording that is no longer there.
        for folder in folders::results_under(root)?.into_iter().filter(|folder| folder == root || !is_aside(folder)) {
            let within = folder
                .strip_prefix(root)
                .ok()
                .filter(|within| args.tracks.len() == 1 && !within.as_os_str().is_empty());
            jobs.push(Job {
                name: name(within.unwrap_or(&folder)),
                mixture: args.mixture.clone(),
                tracks: vec![folder],
            });
        }
    }
    if jobs.is_empty() {
        let title = args.mixture.first().unwrap_or(&args.tracks[0]);
        jobs.push(Job { name: name(title), tracks: args.tracks.clone(), mixture: args.mixture.clone() });
    } else if let Some(stray) = args.tracks.iter().find(|root| !jobs.iter().any(|job| job.tracks[0].starts_with(root)))
    {
        bail!("{}: is not a result of unmix, as the other folders are; score it by itself", stray.display());
    }
    ensure!(
        jobs.len() == 1 || args.mixture.is_empty(),
        "--mixture names one recording, and there are {} results",
        jobs.len()
    );
    Ok(jobs)
}

/// `None` if the recording has neither references nor true turns.
fn score(job: &Job, args: &Args, turns: &Annotations, is_alone: bool) -> Result<Option<Entry>> {
    let folder = &job.tracks[0];
    let manifest = folder.join(MANIFEST).exists().then(|| Manifest::read(folder)).transpose()?.unwrap_or_default();
    let mut mixture = folders::expand(&job.mixture)?;
    if mixture.is_empty() {
        mixture = manifest.inputs.iter().map(|input| PathBuf::from(&input.path)).collect();
    }
    let references =
        if args.references.is_empty() { references_beside(&mixture)? } else { sounds_in(&args.references)? };
    // Turns are scored without the recording.
    let needs_recording = args.turns.is_none() || !references.is_empty();
    if let Some(gone) = mixture.iter().find(|path| needs_recording && !path.exists()) {
        bail!("{}: the recording is no longer there; say where it is with --mixture", gone.display());
    }
    let mut id = Id::of(&mixture);
    (id.own, id.is_alone) = (manifest.id.unwrap_or(id.own), is_alone);
    let has_turns = folder.join(RTTM).is_file();
    ensure!(has_turns || args.turns.is_none(), "{}: this is no folder with a {RTTM} to score", folder.display());
    let has_true_turns = args.turns.is_some() || id.files_beside().iter().any(|file| file.is_file());

    let mut entry = match references[..] {
        [] if !(has_turns && has_true_turns) => return Ok(None),
        [] => Entry::new(&job.name),
        // Files that have moved are still joined, or in step, as they were for the separation.
        _ => score_tracks(job, args, references, &mixture, &manifest.settings.microphones)?,
    };
    match (has_turns && has_true_turns).then(|| score_turns(folder, turns, &id, args.collar)).transpose() {
        Ok(error) => entry.diarization = error.map(Into::into),
        // Turns that were not asked for do not cost the tracks their scores.
        Err(error) if args.turns.is_none() && entry.has_sources() => entry.notes.push(format!("{error:#}")),
        Err(error) => return Err(error),
    }
    if let Some(given) = manifest.given_turns.filter(|_| entry.diarization.is_some()) {
        entry.notes.push(format!("its turns were not found by unmix, but given in {}", given.path));
    }
    Ok(Some(entry))
}

fn score_tracks(
    job: &Job,
    args: &Args,
    mut references: Vec<Sound>,
    mixture: &[PathBuf],
    picked: &Microphones,
) -> Result<Entry> {
    let mut tracks = sounds_in(&job.tracks)?;
    let recording = (!mixture.is_empty()).then(|| Mixture::open(mixture, picked, &references)).transpose()?;
    if args.split {
        for sounds in [&mut references, &mut tracks] {
            if let [only] = &sounds[..] {
                *sounds = only.split()?;
            }
        }
    }
    // The references beside a recording may have a channel for each of its microphones.
    let microphones = || match &recording {
        _ if !args.references.is_empty() => None,
        Some(whole) if picked.channels.is_none() => Some(whole.recording.channels()),
        _ => Some(Microphones { channels: None, ..picked.clone() }.open(mixture).ok()?.channels()),
    };
    refuse_unclear_channels(&references, &tracks, microphones)?;
    let comparison = compare(&references, &tracks, recording, args.ref_mic.into())?;
    Ok(Entry::of_tracks(&job.name, &references, &tracks, comparison))
}

/// Refuses a lone file of several channels opposite several sources, which is likelier to hold a source in each
/// channel than one source at several microphones.
fn refuse_unclear_channels(
    references: &[Sound],
    tracks: &[Sound],
    microphones: impl Fn() -> Option<usize>,
) -> Result<()> {
    let most_sources = |sounds: &[Sound]| match sounds {
        [only] => only.unexplained_channels(),
        several => Ok(several.len()),
    };
    let in_tracks = most_sources(tracks)?;
    let in_references = most_sources(references)?;
    let unclear = match (references, tracks) {
        _ if in_tracks == 1 || in_references == 1 => return Ok(()),
        (_, [only]) => only,
        ([only], _) if Some(in_references) != microphones() => only,
        _ => return Ok(()),
    };
    bail!(
        "{}: its channels may be sources or microphones; add --split if each is a source, or name the file NAME.micK \
         to take microphone K of one source",
        unclear.path.display()
    )
}

/// The references of a recording's first file, or else of the folder that its several files are in.
fn references_beside(recording: &[PathBuf]) -> Result<Vec<Sound>> {
    let Some(first) = recording.first() else { return Ok(Vec::new()) };
    let mut files = references::files_of(first)?;
    if let Some(folder) = first.parent().filter(|_| files.is_empty() && recording.len() > 1) {
        files = references::files_of(folder)?;
    }
    Ok(files.into_iter().map(Sound::new).collect())
}

/// The files among `paths`, and the tracks in the folders among them.
fn sounds_in(paths: &[PathBuf]) -> Result<Vec<Sound>> {
    let mut sounds = Vec::new();
    for path in paths {
        let found = if path.is_file() { vec![Sound::new(path.clone())] } else { Sound::tracks_in(path)? };
        ensure!(!found.is_empty(), "{}: holds no audio files", path.display());
        sounds.extend(found);
    }
    Ok(sounds)
}
