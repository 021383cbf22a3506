//! What was decided from a recording, for the terminal and the report.

use super::{
    results::Manifest,
    text::{counted, duration},
};
use crate::{Decisions, Layout, Method};

/// The bounds of [`Decisions::motion`] for people who sit, and for those who roam.
const SITTING: f32 = 1.0;
const ROAMING: f32 = 3.0;
/// Under this [`Decisions::contrast_db`], microphones are hardly close ones.
const CLOSE_DB: f32 = 1.0;

/// A sentence for each decision that the user can act on; none for a result that was stored without them.
pub fn in_words(manifest: &Manifest) -> Vec<String> {
    let Some(decisions) = &manifest.decisions else { return Vec::new() };
    if manifest.settings.debleed.is_some() {
        let advice =
            "Everybody is nearly as loud in the others' microphones as in their own, so unmix separate may do better.";
        return (decisions.contrast_db < CLOSE_DB).then(|| advice.into()).into_iter().collect();
    }
    let as_asked = if manifest.settings.layout.is_some() { ", as asked" } else { "" };
    let mut sentences = vec![match decisions.layout {
        Layout::Close => format!("The microphones were taken as close ones{as_asked}: everybody has their own."),
        Layout::Array => {
            format!("The microphones were taken as an array{as_asked}. That means that each hears everybody.")
        }
    }];
    if decisions.debled {
        sentences.push(
            "Each track is a microphone less the bleed, which is the others' sound. If people share one, use --layout array."
                .into(),
        );
        return sentences;
    }
    if decisions.motion >= ROAMING {
        sentences.push("The sources seem to move about, so check that each stays on its track.".into());
    }
    if decisions.unplaced > 0 {
        let unplaced = counted(decisions.unplaced, "source");
        sentences.push(format!("No direction was found for {unplaced}, so check that each track holds one voice."));
    }
    sentences
}

/// The figures behind those, by name.
pub fn details(manifest: &Manifest) -> Vec<(&'static str, String)> {
    let Some(decisions) = &manifest.decisions else { return Vec::new() };
    let difference = format!("{:.0} dB louder at its own microphone than at another", decisions.contrast_db.max(0.0));
    let mut details = Vec::from_iter((decisions.layout == Layout::Close).then_some(("A source is", difference)));
    if !decisions.debled {
        details.extend(of_separating(manifest, decisions));
    }
    details
}

fn of_separating(manifest: &Manifest, decisions: &Decisions) -> [(&'static str, String); 3] {
    let settings = &manifest.settings;
    let room = match (decisions.room, settings.method == Method::Full && !settings.dereverb) {
        (true, _) => "found",
        (false, true) => "none, so the ICA ran alone",
        (false, false) => "none",
    };
    let motion = match decisions.motion {
        ..SITTING => "keep their places",
        SITTING..ROAMING => "move a little",
        _ => "move about",
    };
    [
        ("Reverberation", room.into()),
        ("The sources", motion.into()),
        ("Longest stretch with one set of filters", duration(decisions.block_seconds.into())),
    ]
}
