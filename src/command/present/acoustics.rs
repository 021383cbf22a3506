//! A recording's noise and reverberation in plain words, for `inspect` and the report.

use std::fmt;

use crate::{Acoustics, Band, command::text::counted};

/// A recording is noisy when its mean level is less than this above the noise floor ...
const NOISY_DB: f32 = 25.0;
/// ... and quiet from this on.
const QUIET_DB: f32 = 35.0;
/// Dry speech itself takes about 0.1 s to die away.
const DRY_SECONDS: f32 = 0.15;
const LIVE_SECONDS: f32 = 0.55;

/// A judgement in a word or two, and the figures behind it.
pub struct Finding {
    pub verdict: &'static str,
    pub detail: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}. {}", self.verdict, self.detail)
    }
}

pub fn is_noisy(acoustics: &Acoustics) -> bool {
    acoustics.has_pauses && acoustics.over_floor_db < NOISY_DB
}

pub fn is_live(acoustics: &Acoustics) -> bool {
    acoustics.reverberation_seconds.is_some_and(|seconds| seconds >= LIVE_SECONDS)
}

pub fn noise(acoustics: &Acoustics) -> Finding {
    let Acoustics { floor_db, over_floor_db, .. } = acoustics;
    if !acoustics.has_pauses {
        let detail =
            format!("There is no pause to measure it in. It is at least {over_floor_db:.0} dB under the mean level.");
        return Finding { verdict: "Noise unknown", detail };
    }
    let verdict = match *over_floor_db {
        ..NOISY_DB => "Noisy",
        ..QUIET_DB => "Some noise",
        _ => "Little noise",
    };
    let detail = format!("The noise floor is {over_floor_db:.0} dB under the mean level, at {floor_db:.0} dBFS.");
    Finding { verdict, detail }
}

pub fn reverberation(acoustics: &Acoustics) -> Finding {
    let Some(seconds) = acoustics.reverberation_seconds else {
        return Finding {
            verdict: "Reverberation unknown",
            detail: "Too few sounds die away freely to time it.".into(),
        };
    };
    let verdict = match seconds {
        ..DRY_SECONDS => "Dry",
        ..LIVE_SECONDS => "Some reverberation",
        _ => "Reverberant",
    };
    Finding { verdict, detail: format!("Sound takes about {seconds:.1} s to die away by 60 dB.") }
}

pub fn noise_subspace(bands: &[Band]) -> String {
    let of_all = counted(bands.len(), "band");
    match bands.iter().filter(|band| band.has_noise_subspace).count() {
        0 => "No noise subspace shows, as is usual in a room or with as many sources as microphones.".into(),
        shown if shown == bands.len() => format!("A noise subspace shows in all {of_all}."),
        shown => format!("A noise subspace shows in {shown} of {of_all}, and none in the others."),
    }
}
