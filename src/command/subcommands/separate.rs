//! `unmix separate`.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::Result;

use crate::command::terminal::{Progress, say};
use crate::command::{
    folders,
    job::Job,
    results::{Input, Manifest, Replace},
    settings::Settings,
    text::{counted, duration, one_line},
};

pub const EXAMPLES: &str = "\
Examples:
  unmix separate interview.wav                   count the talkers and write separated/interview/
  unmix separate meeting.wav -n 4 -o tracks      four talkers, into tracks/
  unmix separate host.wav guest.m4a caller.mp3   three recorders, aligned by their sound
  unmix separate take.wav --channels 3-6         leave out the recorder's mix on channels 1 and 2
  unmix separate hall.flac --dereverb --report   dry tracks, and a page to hear them";

#[derive(clap::Args)]
pub struct Args {
    /// The recording: the files' channels, in order, are its microphones; a folder stands for its audio files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The folder for the tracks [default: separated/NAME, after the first file]
    #[arg(short, long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    output: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    /// Replace an earlier result in the folder
    #[arg(short, long)]
    force: bool,
    /// Print only warnings and errors
    #[arg(short, long)]
    quiet: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let started = Instant::now();
    let default = || Path::new(super::DEFAULT_OUTPUT).join(folders::name_of(&args.files[0]));
    let folder = args.output.clone().unwrap_or_else(default);
    let progress = Progress::new(args.quiet);
    let replace = if args.force { Replace::Anything } else { Replace::Nothing };
    let manifest = Job::claim(&args.files, &args.settings, &folder, replace)?.run(&|share| progress.set(share))?;
    drop(progress);

    let mut lines = if args.quiet { Vec::new() } else { summary(&manifest, &folder, started.elapsed().as_secs_f64()) };
    lines.extend(manifest.warnings.iter().map(|warning| format!("warning: {warning}")));
    for line in lines {
        say!("{}", one_line(&line));
    }
    Ok(())
}

fn summary(manifest: &Manifest, folder: &Path, seconds: f64) -> Vec<String> {
    let mut lines = alignment(&manifest.inputs);
    lines.push(format!(
        "{} {} in {} from {} at {} Hz, in {seconds:.2} s:",
        if manifest.counted { "Found" } else { "Separated" },
        counted(manifest.sources, "source"),
        duration(manifest.seconds()),
        counted(manifest.microphones.len(), "microphone"),
        manifest.rate,
    ));
    for track in manifest.tracks.iter().chain(&manifest.residual) {
        let path = folder.join(&track.file);
        lines.push(format!("  {}  {:6.1} dB at microphone {}", path.display(), track.level_db, track.microphone));
    }
    let pages = manifest.files.iter().filter(|name| name.ends_with(".html"));
    lines.extend(pages.map(|page| format!("  {}", folder.join(page).display())));
    lines
}

/// How the files lie against each other; nothing for a single file.
pub fn alignment(inputs: &[Input]) -> Vec<String> {
    if inputs.len() == 1 {
        return Vec::new();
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
