//! `unmix mix`: renders a recipe into a mixture and its references.

mod recipe;
mod scene;

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::audio::{self, Format};
use anyhow::{Context, Result, bail, ensure};
use ndarray::{ArrayView2, s};

use crate::command::arguments::{Choice, one_of};
use crate::command::evaluation::references;
use crate::command::results::{Digest, Unlisted, Work, is_among, obstacle, sync_file};
use crate::command::terminal::say;
use crate::command::text::counted;
use recipe::{Recipe, Source};
use scene::Scene;

const EXAMPLES: &str = "\
Examples:
  unmix mix scene.toml                     writes scene.wav and scene.references/
  unmix mix scene.toml -o b.wav --seed 2   the same scene with other noise and sway

A recipe:
  format_version = 1
  microphones = [[2.4, 2.0, 1.2], [2.6, 2.0, 1.2]]   # metres from a corner
  room = { size = [5.0, 4.0, 2.7], rt60 = 0.3 }
  noise = { diffuse_snr_db = 30 }

  [[source]]
  file = \"anna.wav\"
  position = [1.5, 3.0, 1.5]   # or, with no room: response = \"measured.wav\"

  [[source]]
  file = \"ben.wav\"
  position = [3.6, 2.9, 1.6]
  start = 0.5
  gain_db = -3
  sway = 0.015                 # a head that wanders by 1.5 cm

  [[source]]
  file = \"cleo.wav\"
  walk = [{ time = 1, position = [1, 1, 1.6] }, { time = 5, position = [4, 1, 1.6] }]";

/// Render dry sources through a room into a mixture and its references
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A TOML file that describes the scene
    recipe: PathBuf,
    /// The mixture; its references go beside it [default: the recipe's name with .wav]
    #[arg(short, long, value_name = "FILE.wav")]
    output: Option<PathBuf>,
    /// The seed of the noise and the sway, instead of the recipe's
    #[arg(long)]
    seed: Option<u64>,
    /// The format of the samples
    #[arg(long, value_parser = one_of::<Format>(), default_value = Format::F32.spelled())]
    format: Format,
    /// Replace a mixture and references of the same names
    #[arg(long)]
    force: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let in_recipe = || args.recipe.display().to_string();
    let recipe = Recipe::read(&args.recipe).with_context(in_recipe)?;
    let named_after_recipe = || Path::new(args.recipe.file_name().unwrap_or_default()).with_extension("wav");
    let mixture_path = args.output.clone().unwrap_or_else(named_after_recipe);
    let is_wav = mixture_path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wav"));
    let name = mixture_path.file_name().and_then(|name| name.to_str()).filter(|_| is_wav && !mixture_path.is_dir());
    let name = name
        .with_context(|| format!("{}: the mixture must be a file whose name ends in .wav", mixture_path.display()))?;
    let folder = mixture_path.parent().unwrap_or(Path::new(""));
    let inner = references::folder_of(&mixture_path);
    let inner = inner.file_name().unwrap_or_default().display();
    let reference_name =
        |source: &Source| format!("{inner}/{}", references::file_name(&source.name(), source.reference_microphone));
    // The old mixture is removed first and the new one is moved in last, so neither has the other's references.
    let names: Vec<_> = recipe.sources.iter().map(reference_name).chain([name.to_owned()]).collect();
    let reference_paths: Vec<_> = names[..recipe.sources.len()].iter().map(|name| folder.join(name)).collect();
    let inputs = recipe.sources.iter().flat_map(|source| [Some(&source.file), source.response.as_ref()]);
    let inputs: Vec<_> = inputs.flatten().cloned().collect();
    let work = Work::claim(&mixture_path, folder, &inputs)?;
    if let Some(inner) = obstacle(folder, &names[0]) {
        bail!("{}: a link or a file is in the way of a folder", inner.display());
    }
    check_outputs(&inputs, &mixture_path, &reference_paths, args.force)?;

    let scene = Scene::load(&recipe, args.seed.unwrap_or(recipe.seed)).with_context(in_recipe)?;
    let (mixture, gain) = scene.mixture(&recipe).with_context(in_recipe)?;

    let stage = |name: &str, samples: ArrayView2<f32>| {
        let path = work.staged().join(name);
        let write = || {
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            audio::write(&path, samples, scene.rate, args.format).map_err(|error| error.cause)?;
            sync_file(&path)?;
            anyhow::Ok((name.to_owned(), Digest::of(&path)?))
        };
        write().with_context(|| folder.join(name).display().to_string())
    };
    let mut arriving = Vec::new();
    for (index, source) in recipe.sources.iter().enumerate() {
        let image = scene.image(index)? * gain;
        let microphones = source.reference_microphone.map_or(0..image.nrows(), |microphone| microphone - 1..microphone);
        arriving.push(stage(&names[index], image.slice(s![microphones, ..]))?);
    }
    arriving.push(stage(name, mixture.view())?);
    check_outputs(&inputs, &mixture_path, &reference_paths, args.force)?;
    work.exchange(&names.iter().rev().cloned().collect::<Vec<_>>(), &arriving, Unlisted::Delete)?;

    let microphones = counted(mixture.nrows(), "microphone");
    let seconds = mixture.ncols() as f64 / f64::from(scene.rate);
    say!("{}: {microphones}, {seconds:.1} s at {} Hz", mixture_path.display(), scene.rate);
    reference_paths.iter().for_each(|path| say!("  {}", path.display()));
    Ok(())
}

/// Refuses to replace an input, to replace anything unasked, or to leave a stale reference.
fn check_outputs(inputs: &[PathBuf], mixture: &Path, reference_paths: &[PathBuf], force: bool) -> Result<()> {
    let outputs = [mixture].into_iter().chain(reference_paths.iter().map(PathBuf::as_path));
    for output in outputs.filter(|output| output.symlink_metadata().is_ok()) {
        ensure!(!is_among(output, inputs), "{}: the recipe reads this file; choose another -o", output.display());
        ensure!(!output.is_dir(), "{}: a folder is in the way", output.display());
        ensure!(force, "{}: already exists; --force replaces it", output.display());
    }
    if let Some(stale) = references::files_of(mixture)?.iter().find(|file| !reference_paths.contains(file)) {
        bail!("{}: would pass for a reference of the new mixture; move it away, or choose another -o", stale.display());
    }
    Ok(())
}
