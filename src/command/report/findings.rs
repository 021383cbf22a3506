//! What the report leads with: who is heard how much, what was removed, the noise and the room, and what to try.

use std::ops::Range;

use minijinja::{Value, context};

use crate::{
    Acoustics, Method,
    command::{
        present::{
            acoustics::{self, hum_db, is_live, is_noisy},
            tracks::{microphone_name, removal},
        },
        results::Manifest,
        text::{counted, duration},
    },
};

/// A fault and its remedy.
type Advice = (&'static str, String);

pub fn findings(manifest: &Manifest, turns: &[Vec<Range<f64>>], found: Option<&Acoustics>) -> Value {
    let share = |seconds: f64| {
        let percent = match 100.0 * seconds / manifest.seconds() {
            percent if percent > 0.0 && percent < 1.0 => "under 1%".to_owned(),
            percent => format!("{percent:.0}%"),
        };
        context! { time => duration(seconds), percent }
    };
    let own = || (1..).zip(&manifest.tracks).filter(|(_, track)| track.holds.is_none());
    let talkers = own().map(|(number, track): (usize, _)| {
        let share = share(track.speaking_seconds.unwrap_or(0.0));
        context! { number, name => track.label(), microphone => microphone_name(manifest, track), share, removal => removal(track) }
    });
    let turns: Vec<_> = own().map(|(number, _)| turns[number - 1].clone()).collect();
    let acoustics = found.into_iter().flat_map(|found| [acoustics::noise(found), acoustics::reverberation(found)]);
    context! {
        talkers => talkers.collect::<Vec<_>>(),
        overlap => (turns.len() > 1).then(|| share(overlap(&turns))),
        acoustics => acoustics.map(|found| context! { verdict => found.verdict, detail => found.detail }).collect::<Vec<_>>(),
        advice => advice(manifest, found),
    }
}

/// The seconds in which two or more sound at once.
fn overlap(turns: &[Vec<Range<f64>>]) -> f64 {
    let mut changes: Vec<_> = turns.iter().flatten().flat_map(|turn| [(turn.start, 1), (turn.end, -1)]).collect();
    changes.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut sounding = 0;
    let mut seconds = 0.0;
    for ((time, change), (next, _)) in changes.iter().zip(changes.iter().skip(1)) {
        sounding += change;
        if sounding > 1 {
            seconds += next - time;
        }
    }
    seconds
}

/// Faults that a listener may hear, each with what to do about it in this recording.
fn advice(manifest: &Manifest, found: Option<&Acoustics>) -> Vec<Value> {
    let mut advice = match manifest.decisions {
        _ if manifest.settings.debleed.is_some() => after_debleeding(manifest),
        Some(decisions) if decisions.debled => for_close_microphones(),
        _ => after_separating(manifest, found),
    };
    if found.is_some_and(is_noisy) {
        advice.push((
            "It is noisy.",
            "The noise is in the recording. Microphones nearer to the talkers help most.".into(),
        ));
    }
    if found.and_then(hum_db).is_some() {
        advice
            .push(("It hums.", "The hum is in the recording. A high-pass filter at about 90 Hz takes it out.".into()));
    }
    advice.into_iter().map(|(fault, remedy)| context! { fault, remedy }).collect()
}

fn after_debleeding(manifest: &Manifest) -> Vec<Advice> {
    let asked = manifest.settings.debleed.clone().unwrap_or_default();
    let leak = if manifest.microphones.iter().any(|&number| asked.strength_db_of(number).is_some()) {
        "The bleed was taken down only as far as --strength allowed. Raise that, or leave it out."
    } else {
        "A source with no microphone of its own stays in. unmix separate can give it a track."
    };
    let missing = "Solo the microphone and choose Removed. If its owner is there, take out less: --strength 2=12 \
                   takes microphone 2's bleed down by no more than 12 dB.";
    vec![
        ("Other voices come through.", leak.into()),
        ("A microphone sounds thin.", "If another is on the same performer, name both with --together.".into()),
        ("Something is missing.", missing.into()),
    ]
}

/// For a separation that only took the bleed out.
fn for_close_microphones() -> Vec<Advice> {
    vec![
        ("Two people share a microphone.", "Give the true number with -n, or use --layout array.".into()),
        ("Other voices come through.", "If the microphones are not close to the talkers, use --layout array.".into()),
        ("One performer has several microphones.", "Use unmix debleed, and name them with --together.".into()),
        ("Something is missing.", "unmix debleed --removed writes all that is taken out.".into()),
    ]
}

fn after_separating(manifest: &Manifest, found: Option<&Acoustics>) -> Vec<Advice> {
    let settings = &manifest.settings;
    let sources = counted(manifest.sources, "source");
    let count = if manifest.counted {
        format!("unmix counted {sources}. Give the true number with -n.")
    } else {
        format!("unmix was told of {sources}. Check that number, or leave out -n to have them counted.")
    };
    let leak = if settings.method != Method::Full {
        "Use --method full, which goes on where this method stops.".to_owned()
    } else if manifest.sources > manifest.microphones.len() {
        "With more sources than microphones, some of that stays. Record with a microphone for each.".to_owned()
    } else {
        format!(
            "Try a --window other than {:.0} ms: a shorter one if people move, a longer one if they sit still in a large room.",
            manifest.window_ms
        )
    };
    let mut advice =
        vec![("One voice is on two tracks, or two share one.", count), ("Other voices come through.", leak)];
    if manifest.residual.is_some() {
        advice.push(("Words are missing.", "Solo the residual, which holds all that went to no track.".into()));
    }
    if !settings.dereverb && found.is_some_and(is_live) {
        advice.push(("It sounds distant.", "The tracks keep the room. --dereverb takes it out.".into()));
    }
    advice
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_at_once_count_once_and_turns_that_only_touch_not_at_all() {
        let turns = [vec![0.0..4.0, 8.0..9.0], vec![1.0..3.0, 9.0..10.0], vec![2.0..5.0, 6.0..7.0]];
        assert_eq!(overlap(&turns), 3.0);
    }
}
