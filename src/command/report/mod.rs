//! The HTML report of a separation: `report.html`, and its pictures and audio in `report/`.
//!
//! The page streams the tracks from their files and loads only the pictures that are in view, so it opens
//! as quickly for an hour of audio as for a minute.

mod chart;
mod drawing;
mod findings;
mod folders;
mod index;
mod rows;
mod spectrogram;

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs,
    ops::Range,
    path::{Component, Path},
};

use crate::{Turn, recording::Recording};
use anyhow::{Context, Result};
use minijinja::{Value, context};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

pub use index::{INDEX, Listed, has_index, write_index};

use crate::command::{
    arguments::Choice,
    decisions,
    present::{self, whole_number},
    results::{Manifest, cleaned::removed_name, write_atomically},
    settings::Debleeding,
    text::{counted, duration},
};
use {drawing::Drawn, rows::Row};

pub const PAGE: &str = "report.html";
const ASSETS: &str = "report";
const STYLE: &str = include_str!("assets/report.css");
/// The modules that `report.js` imports. They are inlined, since a page opened from disk cannot import modules.
const MODULES: [(&str, &str); 4] = [
    ("dom.js", present::DOM),
    ("loading.js", include_str!("assets/loading.js")),
    ("playback.js", include_str!("assets/playback.js")),
    ("view.js", include_str!("assets/view.js")),
];

/// Whether one of a result's files belongs to its report.
pub fn is_part(name: &str) -> bool {
    name == PAGE || Path::new(name).starts_with(ASSETS)
}

/// Writes the report into `folder`, which holds the finished tracks of `recording`. `name` is that of the folder
/// that the recording is known by, if it is.
pub fn write(
    folder: &Path,
    name: Option<&OsStr>,
    manifest: &Manifest,
    turns: &[Turn],
    recording: &mut dyn Recording,
) -> Result<()> {
    let assets = folder.join(ASSETS);
    fs::create_dir_all(&assets).with_context(|| assets.display().to_string())?;
    let (rows, inspection) = match manifest.settings.debleed {
        Some(_) => rows::cleaned(folder, manifest, recording)?,
        None => rows::separated(folder, manifest, recording)?,
    };
    let of_track = |track| turns.iter().filter(|turn| turn.track == track).map(|turn| turn.start..turn.end).collect();
    let turns: Vec<Vec<_>> = (0..manifest.tracks.len()).map(of_track).collect();

    let mixture_gain = rows.iter().flat_map(|row| &row.versions).fold(1.0, |least, (_, drawn)| drawn.gain.min(least));
    let turns_of = |row: usize| row.checked_sub(1).and_then(|track| turns.get(track)).map_or(&[][..], Vec::as_slice);
    let lanes = rows.iter().map(|row| describe(row, turns_of(row.number), mixture_gain));
    let folders: Vec<_> = folders::of_inputs(manifest).collect();
    let modules = MODULES.map(|(name, code)| {
        context! { name, code => percent_encode(code.as_bytes(), NON_ALPHANUMERIC).to_string() }
    });
    let values = context! {
        title => name.map_or_else(|| title(manifest), |name| format!("{}: {}", name.display(), title(manifest))),
        is_cleaned => manifest.settings.debleed.is_some(),
        files => sound_files(manifest),
        facts => facts(manifest),
        seconds => manifest.seconds(),
        findings => findings::findings(manifest, &turns, inspection.acoustics.as_ref()),
        warnings => manifest.warnings.iter().map(|warning| folders::strip(warning, &folders)).collect::<Vec<_>>(),
        decisions => decisions::in_words(manifest),
        settings => settings(manifest),
        lanes => lanes.collect::<Vec<_>>(),
        lowered_db => (mixture_gain < 1.0).then(|| format!("{:.1}", -20.0 * mixture_gain.log10())),
        frequency_marks => spectrogram::marks(manifest.rate),
        colour_key => spectrogram::key(drawing::brightest(manifest)),
        charts => chart::charts(&inspection.bands),
        has_pauses => inspection.acoustics.as_ref().is_some_and(|acoustics| acoustics.has_pauses),
        modules => modules.to_vec(),
        script => Value::from_safe_string(include_str!("assets/report.js").into()),
    };
    write_atomically(&folder.join(PAGE), present::page(include_str!("assets/report.html"), STYLE, values)?.as_bytes())
}

fn describe(row: &Row, turns: &[Range<f64>], mixture_gain: f32) -> Value {
    let version = |(name, drawn): &(&str, Drawn)| {
        context! {
            name => *name,
            audio => link(&drawn.audio),
            // If the mixture had to be turned down, so are the others.
            volume => mixture_gain / drawn.gain,
            picture => link(&drawn.whole),
            picture_seconds => drawn.whole_seconds,
            tiles => drawn.tiles.iter().map(|tile| link(tile)).collect::<Vec<_>>(),
            tile_seconds => drawn.tile_seconds,
        }
    };
    let bar = |turn: &Range<f64>| format!("M{0:.3} 0H{1:.3}V1H{0:.3}z", turn.start, turn.end);
    context! {
        number => row.number,
        name => row.name.as_str(),
        microphone => row.microphone.as_deref(),
        detail => row.detail.as_str(),
        kind => row.kind.name(),
        is_muted => row.is_muted,
        versions => row.versions.iter().map(version).collect::<Vec<_>>(),
        turn_bars => turns.iter().map(bar).collect::<String>(),
        turn_starts => turns.iter().map(|turn| format!("{:.3}", turn.start)).collect::<Vec<_>>(),
    }
}

/// The cleaned files, and those of what was removed, as links.
fn sound_files(manifest: &Manifest) -> Vec<Value> {
    let Some(asked) = &manifest.settings.debleed else { return Vec::new() };
    let cleaned: BTreeSet<_> =
        manifest.tracks.iter().flat_map(|track| track.continued_in.iter().chain([&track.file])).collect();
    let removed = cleaned.iter().filter(|_| asked.removed).map(|name| removed_name(name));
    let names = cleaned.iter().map(|&name| name.clone()).chain(removed);
    names.map(|name| context! { link => link(Path::new(&name)), name }).collect()
}

/// A relative path as a URL.
fn link(path: &Path) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    let encode = |part: Component| percent_encode(part.as_os_str().as_encoded_bytes(), RESERVED).to_string();
    path.components().map(encode).collect::<Vec<_>>().join("/")
}

/// The names of the recording's files. Their folders stay out of a page that may be passed on.
fn file_names(manifest: &Manifest) -> Vec<String> {
    let name = |path: &str| Path::new(path).file_name().unwrap_or_default().to_string_lossy().into_owned();
    manifest.inputs.iter().map(|input| name(&input.path)).collect()
}

fn title(manifest: &Manifest) -> String {
    match &file_names(manifest)[..] {
        [first, rest @ ..] if rest.len() > 2 => format!("{first} and {} more", rest.len()),
        names => names.join(", "),
    }
}

fn facts(manifest: &Manifest) -> String {
    let sources = counted(manifest.sources, "source");
    let microphones = counted(manifest.microphones.len(), "microphone");
    let what = match manifest.settings.debleed {
        Some(_) => format!("{microphones} less their bleed"),
        None => format!("{sources} from {microphones}"),
    };
    format!("{what} · {} · {}\u{a0}kHz", duration(manifest.seconds()), f64::from(manifest.rate) / 1000.0)
}

fn listed(numbers: &[usize]) -> String {
    numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")
}

fn yes_or_no(yes: bool) -> String {
    String::from(if yes { "yes" } else { "no" })
}

fn separating_settings(manifest: &Manifest) -> Vec<(&'static str, String)> {
    let settings = &manifest.settings;
    let chosen = |automatically: bool, how: &'static str| if automatically { how } else { "as asked" };
    vec![
        ("Method", settings.method.spelled().to_owned()),
        ("Score", settings.score.spelled().to_owned()),
        ("Sources", format!("{}, {}", manifest.sources, chosen(manifest.counted, "counted"))),
        ("Window", format!("{:.0} ms, {}", manifest.window_ms, chosen(settings.window_ms.is_none(), "automatic"))),
        ("Layout", settings.layout.map_or("automatic", Choice::spelled).to_owned()),
        ("Reference microphone", settings.ref_mic.map_or("automatic".into(), |microphone| microphone.to_string())),
        ("Dereverberated", yes_or_no(settings.dereverb)),
        ("At every microphone", yes_or_no(settings.images)),
    ]
}

fn debleeding_settings(debleeding: &Debleeding) -> Vec<(&'static str, String)> {
    let strength = debleeding.strength_db.map_or("as far as possible".into(), |db| format!("at most {db} dB"));
    let groups = debleeding.together.iter().map(|group| ("Together", listed(group.numbers())));
    let own =
        debleeding.microphone_strengths_db.iter().map(|(number, db)| format!("at most {db} dB in microphone {number}"));
    let strength = [strength].into_iter().chain(own).collect::<Vec<_>>().join("; ");
    [("Strength", strength), ("Removed sound written", yes_or_no(debleeding.removed))]
        .into_iter()
        .chain(groups)
        .collect()
}

fn settings(manifest: &Manifest) -> Vec<Vec<String>> {
    let settings = &manifest.settings;
    let mut rows = settings.debleed.as_ref().map_or_else(|| separating_settings(manifest), debleeding_settings);
    rows.extend(decisions::details(manifest));
    rows.extend([
        ("Microphones", listed(&manifest.microphones)),
        ("Format", settings.format.map_or("as in each input", Choice::spelled).to_owned()),
        ("Program", manifest.program.clone()),
    ]);
    let mut rows: Vec<_> = rows.into_iter().map(|(name, value)| vec![name.to_owned(), value]).collect();
    for track in manifest.tracks.iter().chain(&manifest.residual) {
        rows.push(vec![format!("Level of {}", track.label()), format!("{} dBFS", whole_number(track.level_db))]);
    }
    if manifest.inputs.len() > 1 {
        for (name, input) in file_names(manifest).into_iter().zip(&manifest.inputs) {
            rows.push(vec![name, format!("starts at {:.3} s, drifts {:.1} ppm", input.start_seconds, input.drift_ppm)]);
        }
    }
    rows
}
