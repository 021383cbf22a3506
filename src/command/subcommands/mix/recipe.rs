//! The TOML file that describes a scene.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use crate::{Options, command::text::read_text, room::Position};
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;

const FORMAT_VERSION: u32 = 1;
/// Gains and signal-to-noise ratios stay within this many dB of zero.
const WIDEST_DB: f32 = 120.0;
const BACKSLASH: &str =
    "between double quotes a backslash starts an escape, so put the path in single quotes, or use /";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    format_version: u32,
    pub rate: Option<u32>,
    pub seconds: Option<f64>,
    #[serde(default)]
    pub seed: u64,
    pub peak_db: Option<f32>,
    #[serde(default, deserialize_with = "positions")]
    pub microphones: Vec<Position>,
    pub room: Option<Room>,
    #[serde(default)]
    pub noise: Noise,
    #[serde(rename = "source")]
    pub sources: Vec<Source>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Room {
    pub size: Triple,
    pub rt60: f64,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Noise {
    pub diffuse_snr_db: Option<f32>,
    pub white_snr_db: Option<f32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    name: Option<String>,
    pub file: PathBuf,
    pub position: Option<Triple>,
    pub walk: Option<Vec<Waypoint>>,
    /// In metres.
    #[serde(default)]
    pub sway: f64,
    pub response: Option<PathBuf>,
    #[serde(default)]
    pub start: f64,
    #[serde(default)]
    pub gain_db: f32,
    /// Counts from 1.
    pub reference_microphone: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waypoint {
    /// In seconds from the start of the scene.
    pub time: f64,
    pub position: Triple,
}

/// Exactly three numbers. A plain array would take `[1,5, 2, 1]`, typed with a decimal comma, for `[1, 5, 2]`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Vec<f64>")]
pub struct Triple(pub Position);

impl TryFrom<Vec<f64>> for Triple {
    type Error = String;

    fn try_from(numbers: Vec<f64>) -> Result<Self, String> {
        let count = numbers.len();
        numbers.try_into().map(Self).map_err(|_| format!("expected three numbers in metres, and got {count}"))
    }
}

fn positions<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<Position>, D::Error> {
    Ok(Vec::<Triple>::deserialize(from)?.into_iter().map(|triple| triple.0).collect())
}

impl Recipe {
    /// Reads and checks a recipe, and makes its paths relative to the working directory.
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path)?;
        let mut recipe: Self = toml::from_str(&text).map_err(|error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            let line = before.filter(|&byte| byte == b'\n').count();
            let has_backslash = text.lines().nth(line).is_some_and(|line| line.contains('\\') && line.contains('"'));
            let advice = if has_backslash { format!("; {BACKSLASH}") } else { String::new() };
            anyhow!("line {}: {}{advice}", line + 1, error.message())
        })?;
        recipe.check()?;
        let folder = path.parent().unwrap_or(Path::new(""));
        for source in &mut recipe.sources {
            source.file = folder.join(&source.file);
            source.response = source.response.as_ref().map(|response| folder.join(response));
        }
        Ok(recipe)
    }

    fn check(&self) -> Result<()> {
        let version = self.format_version;
        ensure!(version == FORMAT_VERSION, "format_version is {version}, and this unmix reads {FORMAT_VERSION}");
        let sources = self.sources.len();
        let most = Options::MAX_SOURCES;
        ensure!((1..=most).contains(&sources), "there are {sources} sources, and the limits are 1 to {most}");
        ensure!(self.seconds.is_none_or(|seconds| seconds > 0.0), "seconds must be above 0");
        if self.microphones.is_empty() {
            ensure!(self.room.is_none(), "a room needs the positions of the `microphones`");
            ensure!(self.noise.diffuse_snr_db.is_none(), "diffuse noise needs the positions of the `microphones`");
        }
        ensure!(
            self.peak_db.is_none_or(|db| (-WIDEST_DB..0.0).contains(&db)),
            "peak_db must be below 0, down to -{WIDEST_DB}"
        );
        check_db("diffuse_snr_db", self.noise.diffuse_snr_db)?;
        check_db("white_snr_db", self.noise.white_snr_db)?;

        let mut names = HashSet::new();
        for (number, source) in (1..).zip(&self.sources) {
            source.check().with_context(|| format!("source {number}"))?;
            let name = source.name();
            ensure!(names.insert(name.to_lowercase()), "two sources are called {name:?}: give each its own `name`");
        }
        Ok(())
    }
}

impl Source {
    /// What its reference is called.
    pub fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.file.file_stem().unwrap_or_default().to_string_lossy().into_owned())
    }

    fn check(&self) -> Result<()> {
        // "takes\new.wav" is good TOML, with a line break in it.
        for path in [&self.file].into_iter().chain(&self.response) {
            ensure!(!path.to_string_lossy().contains(char::is_control), "{}: {BACKSLASH}", path.display());
        }
        let name = self.name();
        if name.is_empty() || name.starts_with('.') || name.contains(['/', '\\', ':', '\0']) {
            bail!("{name:?} will not do as the name of a file: give another `name`");
        }
        ensure!(self.start >= 0.0, "start must be 0 or later");
        check_db("gain_db", Some(self.gain_db))
    }
}

fn check_db(key: &str, value: Option<f32>) -> Result<()> {
    ensure!(value.is_none_or(|db| db.abs() <= WIDEST_DB), "{key} must be between -{WIDEST_DB} and {WIDEST_DB}");
    Ok(())
}
