//! Cutting the tracks into clips for a speech recogniser. Times are in milliseconds, as exact as the turns are written.

use std::{fs, ops::Range, path::Path};

use anyhow::{Context, Result};
use ndarray::{Array1, Axis, s};
use rayon::prelude::*;
use rubato::{Fft, FixedSync, Resampler, audioadapter_buffers::direct::InterleavedSlice};

use super::{
    Manifest, Track,
    reader::TrackReader,
    segments::{self, SEGMENTS, Segment},
};
use crate::{
    Turn,
    audio::{self, Format},
    command::text::{distinct, file_stem},
};

pub const FOLDER: &str = "clips";
const RATE: u32 = 16_000;
/// Before and after the speech. Whisper's word errors were alike from 0 to 500, as docs/transcribe.md says.
const PADDING: usize = 250;
/// A pause up to this long stays inside a clip. It is at least twice the padding, so one speaker's clips never overlap.
const PAUSE: usize = 1000;
/// Whisper's window.
const LONGEST: usize = 30_000;
/// Longer speech is cut in the middle of the quietest stretch of this length that leaves so much on either side.
const QUIET: usize = 200;
const SHORTEST_PART: usize = 5000;
/// Each track is brought to this peak, so that 16 bits hold a quiet one and resampling does not clip a loud one.
const PEAK_DB: f32 = -3.0;
/// The resampler transforms this much at a time, which at every common rate is a size with small factors.
const RESAMPLER_CHUNK: usize = 80;

/// Whether one of a result's files is a clip or their list.
pub fn is_part(name: &str) -> bool {
    name == SEGMENTS || Path::new(name).starts_with(FOLDER)
}

/// Writes the clips of `turns`, which are in order of their start, and their list. `folder` holds the finished tracks.
pub fn write(folder: &Path, id: &str, manifest: &Manifest, turns: &[Turn]) -> Result<()> {
    let stems = distinct(manifest.tracks.iter().map(|track| file_stem(&track.label())).collect());
    let length = (1000.0 * manifest.seconds()) as usize;
    let of_track = |(index, track): (usize, &Track)| {
        let mut reader = TrackReader::open(folder, manifest, track)?;
        let rate = manifest.rate as usize;
        let mut resampler = Fft::new(rate, RATE as usize, at(manifest.rate, RESAMPLER_CHUNK), 1, FixedSync::Both)?;
        let gain = 10_f32.powf((PEAK_DB - track.peak_db) / 20.0);
        let mut segments = Vec::new();
        for mut rest in stretches(turns.iter().filter(|turn| turn.track == index), length) {
            while !rest.is_empty() {
                let stretch = rest.start..rest.end.min(rest.start + LONGEST);
                let samples = read(&mut reader, manifest.rate, &mut resampler, stretch)? * gain;
                let (start, end) = (rest.start, rest.start + first_part(&samples, rest.len()));
                let audio_path = format!("{FOLDER}/{}-{start:08}-{end:08}.wav", stems[index]);
                let clip = samples.slice(s![..at(RATE, end - start)]).insert_axis(Axis(0));
                fs::create_dir_all(folder.join(FOLDER)).context(FOLDER)?;
                audio::write(folder.join(&audio_path), clip, RATE, Format::I16)?;
                segments.push(Segment {
                    session_id: id.to_owned(),
                    speaker: track.label(),
                    start_time: start as f64 / 1000.0,
                    end_time: end as f64 / 1000.0,
                    audio_path,
                    format_version: Segment::FORMAT_VERSION,
                });
                rest.start = end;
            }
        }
        Ok(segments)
    };
    let of_tracks: Vec<_> = manifest.tracks.par_iter().enumerate().map(of_track).collect::<Result<_>>()?;
    let mut all: Vec<_> = of_tracks.into_iter().flatten().collect();
    all.sort_by(|a, b| a.start_time.total_cmp(&b.start_time));
    fs::write(folder.join(SEGMENTS), segments::to_json(&all)?).context(SEGMENTS)
}

/// One speaker's turns, joined over short pauses and padded, within a recording of this `length`.
fn stretches<'a>(turns: impl Iterator<Item = &'a Turn>, length: usize) -> Vec<Range<usize>> {
    let mut joined: Vec<Range<usize>> = Vec::new();
    for turn in turns {
        let [start, end] = [turn.start, turn.end].map(|seconds| (1000.0 * seconds).round() as usize);
        match joined.last_mut().filter(|last| start <= last.end + PAUSE) {
            Some(last) => last.end = last.end.max(end),
            None => joined.push(start..end),
        }
    }
    joined.into_iter().map(|speech| speech.start.saturating_sub(PADDING)..length.min(speech.end + PADDING)).collect()
}

/// The length of the first clip of a stretch of this `length`, whose start is in `samples`.
fn first_part(samples: &Array1<f32>, length: usize) -> usize {
    if length <= LONGEST {
        return length;
    }
    let energy = |cut: usize| {
        let around = samples.slice(s![at(RATE, cut - QUIET / 2)..at(RATE, cut + QUIET / 2)]);
        around.dot(&around)
    };
    // Among equally quiet places the last is taken, for the fewest clips.
    let cuts = (SHORTEST_PART..=(LONGEST - QUIET / 2).min(length - SHORTEST_PART)).rev().step_by(QUIET / 10);
    cuts.map(|cut| (cut, energy(cut))).min_by(|a, b| a.1.total_cmp(&b.1)).map_or(LONGEST, |(cut, _)| cut)
}

/// A stretch of a track that has this `rate`, at that of the clips.
fn read(reader: &mut TrackReader, rate: u32, resampler: &mut Fft<f32>, stretch: Range<usize>) -> Result<Array1<f32>> {
    reader.seek(at(rate, stretch.start))?;
    // A sample more, so that rounding cannot leave it short.
    let mut samples = reader.read(at(rate, stretch.len()) + 1)?.into_raw_vec_and_offset().0;
    if rate != RATE {
        let input = InterleavedSlice::new(&samples, 1, samples.len())?;
        samples = resampler.process_all(&input, samples.len(), None)?.take_data();
    }
    samples.truncate(at(RATE, stretch.len()));
    Ok(samples.into())
}

/// The sample at a time.
fn at(rate: u32, milliseconds: usize) -> usize {
    (u64::from(rate) * milliseconds as u64 / 1000) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_pauses_are_joined_and_the_padding_stays_inside_the_recording() {
        let turns = [(0.1, 2.0), (0.5, 1.0), (3.0, 4.0), (5.001, 6.0), (9.0, 10.2)].map(|(a, b)| Turn::new(0, a, b));
        let expected = [0..4000 + PADDING, 5001 - PADDING..6000 + PADDING, 9000 - PADDING..10_000];
        assert_eq!(stretches(turns.iter(), 10_000), expected);
    }

    #[test]
    fn long_speech_is_cut_in_its_quietest_pause_and_leaves_no_scrap() {
        let mut samples = Array1::ones(at(RATE, LONGEST));
        for (pause, level) in [(1000..2000, 0.0), (12_000..12_200, 0.1), (20_000..20_060, 0.0), (28_000..28_200, 0.0)] {
            samples.slice_mut(s![at(RATE, pause.start)..at(RATE, pause.end)]).fill(level);
        }
        assert_eq!([30_000, 31_000, 90_000].map(|length| first_part(&samples, length)), [30_000, 12_100, 28_100]);
    }
}
