//! The HTML report of a separation: `report.html`, and its pictures and audio in `report/`.
//!
//! The page streams the tracks from their files and shows pictures of a bounded size, so it opens
//! as quickly for an hour of audio as for a minute.

mod activity;
mod chart;
mod index;
mod rows;
mod spectrogram;

use std::{
    fs,
    path::{Component, Path},
};

use crate::recording::Recording;
use anyhow::{Context, Result};
use minijinja::{Value, context};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

pub use index::{results_under, write_index};

use crate::command::{
    arguments::Choice,
    present,
    results::{Manifest, write_atomically},
    text::{counted, duration},
};
use rows::Row;

const PAGE: &str = "report.html";
const ASSETS: &str = "report";
const STYLE: &str = include_str!("assets/report.css");

/// Writes the report into `folder`, which holds the finished tracks and `unmix.json` of
/// `recording`.
pub fn write(folder: &Path, recording: &mut dyn Recording) -> Result<()> {
    let manifest = Manifest::read(folder)?;
    let assets = folder.join(ASSETS);
    fs::create_dir_all(&assets).with_context(|| assets.display().to_string())?;
    recording.rewind()?;
    let inspection = crate::inspect(recording)?;
    let rows = rows::measure(folder, &manifest, recording)?;

    let loudest = rows.iter().map(|row| row.spectrogram.loudest()).fold(f32::MIN_POSITIVE, f32::max);
    let mut shown = Vec::new();
    for row in &rows {
        let picture = Path::new(ASSETS).join(row.audio.with_extension("png").file_name().unwrap_or_default());
        write_atomically(&folder.join(&picture), &row.spectrogram.png(loudest)?)?;
        shown.push(describe(row, &picture, &rows[0]));
    }

    let values = context! {
        title => title(&manifest),
        facts => facts(&manifest),
        seconds => manifest.seconds(),
        warnings => manifest.warnings.clone(),
        settings => settings(&manifest),
        lanes => shown,
        frequency_marks => spectrogram::marks(manifest.rate),
        charts => chart::subspace(&inspection.bands),
        dom => Value::from_safe_string(percent_encode(present::DOM.as_bytes(), NON_ALPHANUMERIC).to_string()),
        script => Value::from_safe_string(include_str!("assets/report.js").into()),
    };
    write_atomically(&folder.join(PAGE), present::page(include_str!("assets/report.html"), STYLE, values)?.as_bytes())
}

fn describe(row: &Row, picture: &Path, mixture: &Row) -> Value {
    let levels = row.spectrogram.levels();
    let spans = activity::spans(levels, mixture.spectrogram.levels(), row.spectrogram.column_seconds());
    let sounding: usize = spans.iter().map(|span| span.len()).sum();
    context! {
        name => row.name.as_str(),
        detail => row.detail.as_str(),
        kind => row.kind.name(),
        audio => link(&row.audio),
        picture => link(picture),
        columns => levels.len(),
        spans => spans.iter().map(|span| format!("M{} 0h{}v1H{}z", span.start, span.len(), span.start)).collect::<String>(),
        percent => (100 * sounding + levels.len() / 2) / levels.len().max(1),
    }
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
    format!(
        "{sources} from {microphones} · {} · {} kHz",
        duration(manifest.seconds()),
        f64::from(manifest.rate) / 1000.0
    )
}

fn settings(manifest: &Manifest) -> Vec<Vec<String>> {
    let settings = &manifest.settings;
    let chosen = |automatically: bool, how: &'static str| if automatically { how } else { "as asked" };
    let yes_or_no = |yes: bool| String::from(if yes { "yes" } else { "no" });
    let rows = [
        ("Method", settings.method.spelled().to_owned()),
        ("Score", settings.score.spelled().to_owned()),
        ("Sources", format!("{}, {}", manifest.sources, chosen(manifest.counted, "counted"))),
        ("Window", format!("{:.0} ms, {}", manifest.window_ms, chosen(settings.window_ms.is_none(), "automatic"))),
        ("Microphones", manifest.microphones.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")),
        ("Reference microphone", settings.ref_mic.map_or("automatic".into(), |microphone| microphone.to_string())),
        ("Dereverberated", yes_or_no(settings.dereverb)),
        ("At every microphone", yes_or_no(settings.images)),
        ("Format", settings.format.spelled().to_owned()),
        ("Program", manifest.program.clone()),
    ];
    let mut rows: Vec<_> = rows.into_iter().map(|(name, value)| vec![name.to_owned(), value]).collect();
    if manifest.inputs.len() > 1 {
        for (name, input) in file_names(manifest).into_iter().zip(&manifest.inputs) {
            rows.push(vec![name, format!("starts at {:.3} s, drifts {:.1} ppm", input.start_seconds, input.drift_ppm)]);
        }
    }
    rows
}
