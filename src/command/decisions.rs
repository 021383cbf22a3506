//! What was decided from a recording, in plain words, for the terminal and the report.

use super::{
    results::Manifest,
    text::{counted, duration},
};
use crate::{Decisions, Layout, Method};

/// The bounds of [`Decisions::motion`] for people who sit, and for those who roam.
const SITTING: f32 = 1.0;
const ROAMING: f32 = 3.0;

/// A sentence for each decision; none for a result that was stored without them.
pub fn in_words(manifest: &Manifest) -> Vec<String> {
    let Some(decisions) = &manifest.decisions else { return Vec::new() };
    let settings = &manifest.settings;
    let lead = format!("a source is about {:.0} dB louder at its own than at another", decisions.contrast_db.max(0.0));
    if settings.debleed.is_some() {
        return vec![format!("Every channel was taken as somebody's microphone: {lead}.")];
    }
    let as_asked = if settings.layout.is_some() { ", as asked" } else { "" };
    let mut sentences = vec![match decisions.layout {
        Layout::Close => format!("The microphones were taken as close ones{as_asked}: {lead}."),
        Layout::Array => format!("The microphones were taken as an array{as_asked}."),
    }];
    if decisions.debled {
        sentences
            .push("Each microphone's track is its own sound less the bleed; --layout array separates instead.".into());
    } else {
        sentences.extend(of_separating(manifest, decisions));
    }
    sentences
}

fn of_separating(manifest: &Manifest, decisions: &Decisions) -> Vec<String> {
    let settings = &manifest.settings;
    let room = match (decisions.room, settings.method == Method::Full && !settings.dereverb) {
        (true, _) => "There is reverberation",
        (false, true) => "There is no reverberation, so the ICA ran alone",
        (false, false) => "There is no reverberation",
    };
    let motion = match decisions.motion {
        ..SITTING => "keep their places",
        SITTING..ROAMING => "move a little",
        _ => "move about",
    };
    let mut sentences = vec![
        format!("{room}, and the sources {motion}."),
        format!(
            "The window is {:.0} ms, and one set of filters serves for up to {}.",
            manifest.window_ms,
            duration(decisions.block_seconds.into())
        ),
    ];
    if decisions.unplaced > 0 {
        sentences.push(format!("No direction was found for {}.", counted(decisions.unplaced, "source")));
    }
    sentences
}
