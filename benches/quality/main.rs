//! How well unmix does, with nothing told, on recordings that are drawn at random. A new seed is a new test.
//!
//! ```sh
//! cargo bench --bench quality -- --speech FOLDER --seed 3 --only wireless phones --verbose
//! cargo bench --bench quality -- --scenes 4 --events knob door
//! cargo bench --bench quality -- --through stream
//! ```

mod electronics;
mod events;
mod interface;
mod scene;
mod score;
mod signal;
mod speech;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Parser, ValueEnum};
use rayon::prelude::*;

use self::events::Event;
use self::interface::Interface;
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
    /// A row for each of these events, or for all, in place of a row for each set-up
    #[arg(long, num_args = 0..)]
    events: Option<Vec<Event>>,
    /// What the scenes are given to
    #[arg(long, default_value = "separate")]
    through: Interface,
    /// Give `separate` the true count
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
    for (name, event, setups) in rows(&arguments) {
        let draws: Vec<(Setup, u64)> =
            setups.iter().flat_map(|&setup| (0..arguments.scenes).map(move |index| (setup, index))).collect();
        let scenes = draws.par_iter().map(|&(setup, index)| run(setup, event, index, &voices, &arguments));
        let scenes: Vec<(Score, String)> = scenes.collect::<Result<_>>()?;
        for ((setup, index), (score, words)) in draws.iter().zip(&scenes).filter(|_| arguments.verbose) {
            println!("{}  {words}", row(&format!("  {} {index}", name_of(setup)), &[score]));
        }
        println!("{}", row(&name, &scenes.iter().map(|(score, _)| score).collect::<Vec<_>>()));
        all.extend(scenes);
    }
    println!("{}", row("all", &all.iter().map(|(score, _)| score).collect::<Vec<_>>()));
    Ok(())
}

/// The table's rows: a name, the event if there is one, and the set-ups.
fn rows(arguments: &Arguments) -> Vec<(String, Option<Event>, Vec<Setup>)> {
    let setups = Setup::value_variants()
        .iter()
        .copied()
        .filter(|setup| arguments.only.is_empty() || arguments.only.contains(setup))
        .filter(|&setup| arguments.through.suits(setup));
    let Some(events) = &arguments.events else {
        return setups.map(|setup| (name_of(&setup), None, vec![setup])).collect();
    };
    let events = if events.is_empty() { Event::value_variants() } else { events };
    let row = |&event: &Event| {
        (name_of(&event), Some(event), setups.clone().filter(|&setup| event.suits(setup)).collect::<Vec<_>>())
    };
    events.iter().map(row).filter(|(.., setups)| !setups.is_empty()).collect()
}

fn name_of(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

fn is_a_samples_voice(path: &Path) -> bool {
    let is_a_reference = path.parent().and_then(Path::extension).is_some_and(|extension| extension == "references");
    is_a_reference && !path.ends_with("music.mic1.flac")
}

/// Draws one scene, separates it and scores the result.
fn run(
    setup: Setup,
    event: Option<Event>,
    index: u64,
    voices: &Voices,
    arguments: &Arguments,
) -> Result<(Score, String)> {
    // Neighbouring seeds give related first draws.
    let mut random = fastrand::Rng::with_seed(arguments.seed << 32 | (setup as u64) << 24 | index).fork();
    let (scene, words) = draw(setup, event, voices, &mut random)?;
    let outcome = match arguments.through.run(&scene, arguments.told) {
        Ok(outcome) => outcome,
        Err(error) => {
            let is_right = event == Some(Event::Mono) && matches!(error, unmix::Error::IdenticalChannels);
            return Ok((Score::verdict(is_right), format!("refused for {words}: {error}")));
        }
    };
    let score = match event {
        Some(Event::Mono) => Score::verdict(false),
        Some(Event::RoomTone) => Score::verdict(outcome.turns.is_empty()),
        _ => score(&scene, &outcome),
    };
    Ok((score, format!("{} tracks for {words}", outcome.tracks.nrows())))
}
