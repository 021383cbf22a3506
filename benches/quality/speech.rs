//! Voices, the conversations that are made of them, and the true turns.

use std::path::Path;

use anyhow::{Result, ensure};
use fastrand::Rng;
use ndarray::{Array1, Array2, ArrayView1, s};
use unmix::Turn;

use crate::signal::{high_passed, rms, uniform};

/// A file shorter than this is no voice.
const SHORTEST_SECONDS: usize = 4;
/// In frames of 10 ms: speech is within 20 dB of the voice's power, its pauses are at least 0.3 s, and it lasts 0.1 s.
const SPEECH_POWER: f32 = 0.01;
const PAUSE_FRAMES: usize = 30;
const SHORTEST_FRAMES: usize = 10;

/// Recordings of one person each, at unit power.
pub struct Voices {
    pub rate: u32,
    voices: Vec<Array1<f32>>,
}

impl Voices {
    /// The first channel of every audio file under `folder` that is `wanted`. They must have one rate.
    pub fn read(folder: &Path, wanted: impl Fn(&Path) -> bool) -> Result<Self> {
        let mut found = Self { rate: 0, voices: Vec::new() };
        for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
            let path = entry?.into_path();
            if path.extension().is_some_and(|extension| extension == "wav" || extension == "flac") && wanted(&path) {
                let audio = unmix::audio::read(&path)?;
                ensure!([0, audio.rate].contains(&found.rate), "{} is not at {} Hz", path.display(), found.rate);
                found.rate = audio.rate;
                let voice = without_long_pauses(high_passed(audio.samples.row(0), 60.0, audio.rate, 1), audio.rate);
                if voice.len() >= SHORTEST_SECONDS * audio.rate as usize {
                    found.voices.push(&voice / rms(&voice));
                }
            }
        }
        ensure!(found.voices.len() >= 5, "{} needs 5 WAV or FLAC files of speech, of 4 s or more", folder.display());
        Ok(found)
    }

    /// (talkers, samples). They speak `at_once`, or else take turns, overlap a little and put in short words.
    pub fn talk(&self, talkers: usize, seconds: f64, at_once: bool, random: &mut Rng) -> Array2<f32> {
        let mut chosen: Vec<_> = self.voices.iter().collect();
        random.shuffle(&mut chosen);
        let samples = |seconds: f64| (seconds * f64::from(self.rate)) as usize;
        let mut dry = Array2::zeros((talkers, samples(seconds)));
        let mut spoken = vec![0; talkers];
        let mut say = |talker: usize, start: f64, length: f64| {
            let (voice, length, fade) = (chosen[talker], samples(length), samples(0.02) as f32);
            for (n, sample) in dry.row_mut(talker).into_iter().skip(samples(start)).take(length).enumerate() {
                *sample = voice[(spoken[talker] + n) % voice.len()] * (n.min(length - n) as f32 / fade).min(1.0);
            }
            spoken[talker] += length;
        };
        if at_once {
            (0..talkers).for_each(|talker| say(talker, 0.0, seconds));
            return dry;
        }
        // Everyone has a turn first. Some are more talkative than others.
        let longest: Vec<f64> = (0..talkers).map(|_| uniform(random, 3.0..8.0)).collect();
        let (mut start, mut talker) = (0.5, 0);
        for turn in 1.. {
            let length = uniform(random, 2.0..longest[talker]);
            say(talker, start, length);
            let listener = (talker + random.usize(1..talkers)) % talkers;
            if random.bool() {
                say(listener, start + uniform(random, 0.0..length - 0.5), 0.5);
            }
            talker = if turn < talkers { turn } else { (talker + random.usize(1..talkers)) % talkers };
            start += length + uniform(random, -1.2..0.7);
            if start > seconds {
                break;
            }
        }
        dry
    }
}

/// The samples' voices have long silences, in which the other talkers of their scenes speak.
fn without_long_pauses(voice: Array1<f32>, rate: u32) -> Array1<f32> {
    let level = rms(&voice);
    let parts = voice.exact_chunks(rate as usize / 2).into_iter().filter(|part| rms(part) > 0.05 * level);
    parts.flat_map(|part| part.to_vec()).collect()
}

/// When each row of `dry` speaks.
pub fn turns(dry: &Array2<f32>, rate: u32) -> Vec<Turn> {
    let frame = rate as usize / 100;
    let seconds = |frames: usize| (frames * frame) as f64 / f64::from(rate);
    let of_talker = |(talker, voice): (usize, ArrayView1<f32>)| {
        let speaks = |&t: &usize| rms(voice.slice(s![t * frame..(t + 1) * frame])).powi(2) > SPEECH_POWER;
        let frames: Vec<usize> = (0..voice.len() / frame).filter(speaks).collect();
        let runs = frames.chunk_by(|a, b| b - a <= PAUSE_FRAMES).map(|run| run[0]..run[run.len() - 1] + 1);
        let long = runs.filter(|run| run.len() >= SHORTEST_FRAMES);
        long.map(|run| Turn::new(talker, seconds(run.start), seconds(run.end))).collect::<Vec<_>>()
    };
    dry.outer_iter().enumerate().flat_map(of_talker).collect()
}
