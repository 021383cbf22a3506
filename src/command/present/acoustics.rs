//! A recording's noise and reverberation in plain words, for `inspect` and the report.

use std::fmt;

use crate::{Acoustics, Band, command::text::counted};

/// A recording is noisy when its mean level is less than this above the noise floor ...
const NOISY_DB: f32 = 25.0;
/// ... and quiet from this on.
const QUIET_DB: f32 = 35.0;
/// Hum is reported if it is less than this far under the mean level. The margin is small, as the ear is insensitive there.
const HUM_DB: f32 = 10.0;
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

/// How far hum is above the mean level, if it is loud and the worst of the noise.
pub fn hum_db(acoustics: &Acoustics) -> Option<f32> {
    let above =
        acoustics.hum_db.filter(|&hum| hum > acoustics.floor_db)? - acoustics.floor_db - acoustics.over_floor_db;
    (above > -HUM_DB).then_some(above)
}

pub fn is_live(acoustics: &Acoustics) -> bool {
    acoustics.reverberation_seconds.is_some_and(|seconds| seconds >= LIVE_SECONDS)
}

pub fn noise(acoustics: &Acoustics) -> Finding {
    let under = acoustics.over_floor_db.max(0.0);
    let verdict = match under {
        QUIET_DB.. => "Little noise",
        _ if !acoustics.has_pauses => "Noise unknown",
        NOISY_DB.. => "Some noise",
        _ => "Noisy",
    };
    let detail = if acoustics.has_pauses {
        format!("The background noise is {under:.0} dB under the mean level.")
    } else {
        format!("There is no pause to measure the noise in. It is at least {under:.0} dB under the mean level.")
    };
    let Some(above) = hum_db(acoustics) else { return Finding { verdict, detail } };
    let hum = format!("{:.0} dB {}", above.abs(), if above > 0.0 { "louder" } else { "quieter" });
    let detail = format!("A steady, deep sound is {hum} than the rest. {}", detail.replace("background", "other"));
    Finding { verdict: "Hum or rumble", detail }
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
