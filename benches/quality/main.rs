//! How well unmix does, with nothing told, on recordings that are drawn at random. A new seed is a new test.
//!
//! ```sh
//! cargo bench --bench quality -- --speech FOLDER --seed 3 --only wireless phones --verbose
//! ```

mod electronics;
mod scene;
mod score;
mod signal;
mod speech;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Parser, ValueEnum};
use rayon::prelude::*;

use self::scene::{Setup, draw};
use self::score::{HEADING, Score, row, score};
use self::speech::Voices;

#[derive(Parser)]
struct Arguments {
    /// A folder of dry speech, a WAV or FLAC file for each voice [default: the samples' voices]
    #[arg(long)]
    speech: Option<PathBuf>,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The scenes of each set-up
    #[arg(long, default_value_t = 16)]
    scenes: u64,
    /// These set-ups only
    #[arg(long, num_args = 1..)]
    only: Vec<Setup>,
    /// Give the true count
    #[arg(long)]
    told: bool,
    /// A line for each scene
    #[arg(long, short)]
    verbose: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let voices = match &arguments.speech {
        Some(folder) => Voices::read(folder, |_| true)?,
        None => Voices::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("samples"), is_a_samples_voice)?,
    };
    println!("{HEADING}");
    let mut all = Vec::new();
    for &setup in
        Setup::value_variants().iter().filter(|setup| arguments.only.is_empty() || arguments.only.contains(setup))
    {
        let name = format!("{setup:?}").to_lowercase();
        let scenes = (0..arguments.scenes).into_par_iter().map(|index| run(setup, index, &voices, &arguments));
        let scenes: Vec<(Score, String)> = scenes.collect::<Result<_>>()?;
        for (index, (score, words)) in scenes.iter().enumerate().filter(|_| arguments.verbose) {
            println!("{}  {words}", row(&format!("  {name} {index}"), &[score]));
        }
        println!("{}", row(&name, &scenes.iter().map(|(score, _)| score).collect::<Vec<_>>()));
        all.extend(scenes);
    }
    println!("{}", row("all", &all.iter().map(|(score, _)| score).collect::<Vec<_>>()));
    Ok(())
}

fn is_a_samples_voice(path: &Path) -> bool {
    let is_a_reference = path.parent().and_then(Path::extension).is_some_and(|extension| extension == "references");
    is_a_reference && !path.ends_with("music.mic1.flac")
}

/// Draws one scene, separates it and scores the result.
fn run(setup: Setup, index: u64, voices: &Voices, arguments: &Arguments) -> Result<(Score, String)> {
    // Neighbouring seeds give related first draws.
    let mut random = fastrand::Rng::with_seed(arguments.seed << 32 | (setup as u64) << 24 | index).fork();
    let (scene, words) = draw(setup, voices, &mut random)?;
    let options = unmix::Options { sources: arguments.told.then_some(scene.images.dim().0), ..Default::default() };
    let separation = unmix::separate(scene.mix.view(), scene.rate, &options)?;
    Ok((score(&scene, &separation), format!("{} tracks for {words}", separation.tracks.nrows())))
}
