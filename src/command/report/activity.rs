//! Who sounds when, from the tracks' levels.

use std::{ops::Range, path::Path};

use anyhow::Result;

use super::rows::channel_in;
use crate::{
    audio::Reader,
    command::results::{Manifest, Track},
};

const FRAME_SECONDS: f64 = 0.02;
/// A source sounds while its power is within 23 dB of its own loud moments ...
const UNDER_OWN: f32 = 0.005;
/// ... and within 15 dB of all the tracks', which the trace of another source in its track is not.
const UNDER_ALL: f32 = 0.03;
/// In frames: a gap between words is no pause.
const SHORTEST_PAUSE: usize = 15;
/// In frames: less than a syllable is no sound.
const SHORTEST_SOUND: usize = 5;

/// For each of the manifest's tracks, its turns in seconds: in order, and not overlapping.
pub fn turns(folder: &Path, manifest: &Manifest) -> Result<Vec<Vec<Range<f64>>>> {
    let frame = (FRAME_SECONDS * f64::from(manifest.rate)) as usize;
    let powers = |track: &Track| -> Result<Vec<f32>> {
        let mut reader = Reader::open(folder.join(&track.file))?;
        let channel = channel_in(&reader, manifest, track);
        (0..manifest.length / frame).map(|_| Ok(reader.read(frame)?.row(channel).pow2().sum())).collect()
    };
    let powers: Vec<_> = manifest.tracks.iter().chain(&manifest.residual).map(powers).collect::<Result<_>>()?;
    let all: Vec<f32> = (0..manifest.length / frame).map(|at| powers.iter().map(|track| track[at]).sum()).collect();
    let seconds = |frames: usize| (frames * frame) as f64 / f64::from(manifest.rate);
    let turns =
        |track: &Vec<f32>| spans(track, &all).into_iter().map(|span| seconds(span.start)..seconds(span.end)).collect();
    Ok(powers[..manifest.tracks.len()].iter().map(turns).collect())
}

/// The runs of frames in which a track sounds, from its power and that of all tracks in each frame.
fn spans(track: &[f32], all: &[f32]) -> Vec<Range<usize>> {
    let mut sorted = track.to_vec();
    sorted.sort_by(f32::total_cmp);
    let floor = UNDER_OWN * sorted.get(sorted.len() * 99 / 100).unwrap_or(&0.0);
    let mut spans: Vec<Range<usize>> = Vec::new();
    for (frame, (&power, &total)) in track.iter().zip(all).enumerate() {
        if power > floor.max(UNDER_ALL * total) {
            match spans.last_mut() {
                Some(last) if frame - last.end < SHORTEST_PAUSE => last.end = frame + 1,
                _ => spans.push(frame..frame + 1),
            }
        }
    }
    spans.retain(|span| span.len() >= SHORTEST_SOUND);
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_between_words_are_bridged_and_bleed_and_clicks_left_out() {
        let (mut track, mut mixture) = (vec![1e-6; 1000], vec![1.0; 1000]);
        for sound in [100..200, 210..300, 500..502, 800..900] {
            track[sound].fill(1.0);
        }
        track[600..700].fill(0.1);
        mixture[600..700].fill(30.0);
        assert_eq!(spans(&track, &mixture), [100..300, 800..900]);
        assert!(spans(&[0.0; 1000], &mixture).is_empty());
    }
}
