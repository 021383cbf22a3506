//! What `separate` and `debleed` share: processing one recording, and printing its summary.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::Result;

use crate::command::{
    decisions, folders,
    ids::Id,
    job::{Job, Known},
    present::tracks::{microphone_name, removal},
    report,
    results::{Input, MANIFEST, Manifest, Replace, Track, clips},
    settings::Settings,
    terminal::{Progress, print, say},
    text::{counted, duration, one_line},
};

/// The arguments that have no bearing on what the result holds.
#[derive(clap::Args)]
pub struct Call {
    /// The recording: the files' channels, in order, are its microphones; a folder stands for its audio files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The folder for the result [default: separated/NAME, or cleaned/NAME for debleed, after the first file]
    #[arg(short, long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    output: Option<PathBuf>,
    /// Replace an earlier result in the folder
    #[arg(short, long)]
    force: bool,
    /// Print only warnings and errors
    #[arg(short, long)]
    quiet: bool,
    /// Print the result's unmix.json on standard output
    #[arg(long)]
    json: bool,
}

pub fn run(call: &Call, settings: &Settings) -> Result<()> {
    let started = Instant::now();
    let default = || super::default_output(settings).join(folders::name_of(&call.files[0]));
    let folder = call.output.clone().unwrap_or_else(default);
    let progress = Progress::new(call.quiet);
    let replace = if call.force { Replace::Anything } else { Replace::Nothing };
    let known = Known::new(Id::of(&folders::expand(&call.files)?), settings.transcription.annotations()?.as_ref())?;
    let manifest = Job::claim(&call.files, known, settings, &folder, replace)?.run(&|share| progress.set(share))?;
    drop(progress);

    let mut lines = if call.quiet { Vec::new() } else { summary(&manifest, &folder, started.elapsed().as_secs_f64()) };
    lines.extend(manifest.warnings.iter().map(|warning| format!("warning: {warning}")));
    for line in lines {
        say!("{}", one_line(&line));
    }
    if call.json {
        print(&fs::read_to_string(folder.join(MANIFEST))?)?;
    }
    Ok(())
}

fn summary(manifest: &Manifest, folder: &Path, seconds: f64) -> Vec<String> {
    let mut lines = alignment(&manifest.inputs);
    let sources = counted(manifest.sources, "source");
    let microphones = counted(manifest.microphones.len(), "microphone");
    let length = duration(manifest.seconds());
    let done = match (&manifest.settings.debleed, manifest.counted) {
        (Some(_), _) => format!("Cleaned {length} of {microphones}"),
        (None, true) => format!("Found {sources} in {length} from {microphones}"),
        (None, false) => format!("Separated {sources} in {length} from {microphones}"),
    };
    lines.push(format!("{done} at {} Hz, in {seconds:.2} s:", manifest.rate));
    let tracks = || manifest.tracks.iter().chain(&manifest.residual);
    let place = |track: &Track| format!("{}{}", folder.join(&track.file).display(), track.channel_suffix());
    let width = tracks().map(|track| place(track).chars().count()).max().unwrap_or(0);
    lines.extend(tracks().map(|track| format!("  {:width$}  {}", place(track), measures(manifest, track))));
    let is_clip = |name: &&String| Path::new(name).starts_with(clips::FOLDER);
    let is_other =
        |name: &&String| !report::is_part(name) && !is_clip(name) && tracks().all(|track| track.file != **name);
    lines.extend(manifest.files.iter().filter(is_other).map(|name| format!("  {}", folder.join(name).display())));
    if let count @ 1.. = manifest.files.iter().filter(is_clip).count() {
        lines.push(format!("  {}  {}", folder.join(clips::FOLDER).display(), counted(count, "clip")));
    }
    lines.extend(decisions::in_words(manifest));
    if manifest.settings.debleed.is_some() {
        lines
            .push("Bleed is the others' sound in a microphone. Its drop is measured while only they are heard.".into());
    } else if manifest.counted {
        lines.push("If the number of sources is wrong, give the right one with -n.".into());
    }
    if manifest.settings.report {
        lines.push(format!("Open {} to see and hear the result.", folder.join(report::PAGE).display()));
    }
    lines
}

fn measures(manifest: &Manifest, track: &Track) -> String {
    let name = microphone_name(manifest, track).map(|name| format!(" ({name})")).unwrap_or_default();
    let mut parts = vec![format!("level {:5.1} dB at microphone {}{name}", track.level_db, track.microphone)];
    // A file of several channels is not named after their speakers.
    parts.extend(track.channel.and(track.speaker.clone()));
    match track.speaking_seconds {
        None => parts.push("what went to no track".into()),
        Some(seconds) if track.holds.is_none() => parts.push(format!("heard for {}", duration(seconds))),
        Some(_) => {}
    }
    parts.extend(manifest.settings.debleed.as_ref().map(|_| removal(track)));
    parts.join(", ")
}

/// How the files lie against each other, or a single video against its picture.
pub fn alignment(inputs: &[Input]) -> Vec<String> {
    if let [Input { drift_ppm, .. }] = inputs {
        let line = || {
            format!("The sound drifts by {drift_ppm:+.0} ppm against the picture, and was resampled to stay with it.")
        };
        return Vec::from_iter((*drift_ppm != 0.0).then(line));
    }
    if inputs.iter().all(|input| input.start_seconds == 0.0 && input.drift_ppm == 0.0 && input.rate == inputs[0].rate) {
        return vec![format!("The {} files are in step.", inputs.len())];
    }
    let line = |input: &Input| {
        let name = Path::new(&input.path).file_name().unwrap_or_default().display();
        format!(
            "  {name}: starts at {:.3} s, drift {:+.1} ppm, {} Hz",
            input.start_seconds, input.drift_ppm, input.rate
        )
    };
    [format!("Aligned {} files:", inputs.len())].into_iter().chain(inputs.iter().map(line)).collect()
}
