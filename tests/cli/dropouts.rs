//! Separate recorders of which one drops samples or is paused.

use std::path::PathBuf;

use ndarray::{Array1, Array2, s};
use unmix::{
    recording::files::Files,
    room::{Shoebox, render, white_noise},
};

use crate::{
    recorders::whole,
    scenes::{RATE, SECOND, Scene, likeness, save_mono},
    shell::Shell,
};

/// Noise whose level steps at random. Like speech it keeps no beat, while a `Scene` matches itself at every syllable.
fn bursts(seed: u64, seconds: usize) -> Array1<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut level = 0.0;
    Array1::from_shape_simple_fn(seconds * SECOND, || {
        if random.usize(..SECOND / 6) == 0 {
            level = 0.001 + 0.2 * random.f32().powi(3);
        }
        level * (random.f32() - 0.5)
    })
}

/// Two microphones in a room, each next to one of two talkers who take turns of 7 s. That moves the delay by 11 ms.
fn conversation(seconds: usize) -> Array2<f32> {
    let (room, microphones) = (Shoebox { size: [5.0, 4.0, 2.7], rt60: 0.3 }, [[1.5, 2.0, 0.8], [3.7, 2.2, 0.8]]);
    let heard = |(talker, seat): (usize, [f64; 3])| {
        let mut dry = bursts(talker as u64, seconds);
        dry.indexed_iter_mut().filter(|(n, _)| n / (7 * SECOND) % 2 != talker).for_each(|(_, sample)| *sample = 0.0);
        render(dry.view(), room.responses(seat, &microphones, RATE).unwrap().view())
    };
    let images = [[1.0, 1.7, 1.2], [4.1, 2.6, 1.2]].into_iter().enumerate().map(heard);
    images.fold(white_noise(2, seconds * SECOND, 1) * 1e-4, |sum, image| sum + image)
}

/// Holds each file's dropouts to its `losses`: their times to a second and a half, and their lengths to two samples.
#[track_caller]
fn assert_finds(shell: &Shell, losses: [&[(usize, f64)]; 2]) {
    let files = Files::open(&[shell.path("a.wav"), shell.path("b.wav")], None).unwrap();
    for (file, losses) in files.placements().iter().zip(losses) {
        assert_eq!(file.dropouts.len(), losses.len(), "{:?}", file.dropouts);
        for (found, &(at, seconds)) in file.dropouts.iter().rev().zip(losses) {
            let (late, longer) = (found.start - at as f64, found.end - found.start - seconds);
            assert!(late.abs() < 1.5 && longer.abs() < 2.6e-4, "{found:?} for {seconds} s at {at} s");
        }
    }
}

/// `samples` as a recorder saves them that drops each (second, seconds) of `losses`, the last first.
fn save_with_losses(path: PathBuf, samples: Array1<f32>, losses: &[(usize, f64)]) {
    let mut kept = samples.to_vec();
    for &(second, seconds) in losses {
        kept.drain(second * SECOND..second * SECOND + (seconds * SECOND as f64) as usize);
    }
    save_mono(path, Array1::from(kept).view());
}

#[test]
fn dropped_samples_are_made_up_for_in_whichever_recorder_lost_them() {
    let (shell, scene) = (Shell::new(), Scene::new(15, 82.0));
    let record =
        |start: f64, ppm: f64| scene.record(0, 80 * SECOND, |n| start + n / SECOND as f64 / (1.0 + 1e-6 * ppm));
    save_with_losses(shell.path("a.wav"), record(0.0, 0.0), &[(40, 0.085)]);
    save_with_losses(shell.path("b.wav"), record(1.0, 50.0), &[(60, 2.0), (20, 0.5)]);
    let mut files = Files::open(&[shell.path("a.wav"), shell.path("b.wav")], None).unwrap();
    let found: Vec<_> = files.placements().iter().flat_map(|file| &file.dropouts).collect();
    assert_eq!(found.len(), 3, "{found:?}");
    for (found, (at, seconds)) in found.iter().zip([(40.0, 0.085), (21.0, 0.5), (61.0, 2.0)]) {
        assert!((found.start - at).abs() < 0.3 && (found.end - found.start - seconds).abs() < 2e-4, "{found:?}");
    }
    let read = whole(&mut files);
    for span in [5, 25, 45, 70].map(|second| second * SECOND..(second + 5) * SECOND) {
        let likeness = likeness(read.slice(s![0, span.clone()]), read.slice(s![1, span.clone()]));
        assert!(likeness > 10.0, "{likeness} dB in {span:?}");
    }
    let told = shell.run("inspect a.wav b.wav", 0).out;
    assert!(told.contains("b.wav: its recorder dropped 2.000 s at about 1:01"), "{told}");
}

#[test]
fn a_recorder_that_was_paused_is_brought_back_in_step() {
    let sound = bursts(18, 90);
    let shell = Shell::new();
    save_mono(shell.path("steady.wav"), sound.view());
    save_with_losses(shell.path("paused.wav"), sound.clone(), &[(30, 33.0)]);
    for (names, paused) in [(["steady.wav", "paused.wav"], 1), (["paused.wav", "steady.wav"], 0)] {
        let mut files = Files::open(&names.map(|name| shell.path(name)), None).unwrap();
        let found = &files.placements()[paused].dropouts;
        assert!(found.len() == 1 && (found[0].start - 30.0).abs() < 0.5, "{names:?}: {found:?}");
        let read = whole(&mut files);
        for span in [10, 75].map(|second| second * SECOND..(second + 5) * SECOND) {
            assert!(likeness(sound.slice(s![span.clone()]), read.slice(s![paused, span])) > 20.0, "{names:?}");
        }
    }
}

#[test]
fn the_files_of_a_recorder_that_dropped_samples_stay_in_step_with_each_other() {
    let (shell, mixture) = (Shell::new(), Scene::new(16, 40.0).mixture(2, 40.0));
    let line = Scene::new(17, 40.0).mixture(1, 40.0);
    save_with_losses(shell.path("mic.wav"), mixture.row(0).to_owned(), &[(20, 0.5)]);
    save_with_losses(shell.path("line.wav"), line.row(0).to_owned(), &[(20, 0.5)]);
    save_mono(shell.path("phone.wav"), mixture.row(1));
    let read =
        whole(&mut Files::open(&["mic.wav", "line.wav", "phone.wav"].map(|name| shell.path(name)), None).unwrap());
    assert_eq!(read.slice(s![1, 22 * SECOND..]), line.slice(s![0, 22 * SECOND..]));
}

#[test]
fn a_lost_buffer_is_told_from_a_change_of_talker() {
    let (shell, heard) = (Shell::new(), conversation(100));
    let many: Vec<_> = (1..10).rev().map(|tenth| (10 * tenth, 0.016)).collect();
    for losses in [[&[][..], &[]], [&[(67, 0.002)], &[(42, 0.016), (17, 0.008)]], [&[], &many]] {
        save_with_losses(shell.path("a.wav"), heard.row(0).to_owned(), losses[0]);
        save_with_losses(shell.path("b.wav"), heard.slice(s![1, ..98 * SECOND]).to_owned(), losses[1]);
        assert_finds(&shell, losses);
    }
}

#[test]
fn a_dropout_is_found_in_files_that_were_cut_to_one_length() {
    let (shell, heard) = (Shell::new(), conversation(60));
    for lost in [0.01, 0.5] {
        let length = heard.ncols() - (lost * SECOND as f64) as usize;
        save_mono(shell.path("a.wav"), heard.slice(s![0, ..length]));
        save_with_losses(shell.path("b.wav"), heard.row(1).to_owned(), &[(38, lost)]);
        assert_finds(&shell, [&[], &[(38, lost)]]);
    }
}

#[test]
fn dropouts_are_found_near_both_ends_and_near_each_other() {
    let (shell, sound) = (Shell::new(), bursts(19, 60));
    let losses = [(55, 0.3), (33, 0.2), (28, 0.7), (4, 0.4)];
    save_mono(shell.path("a.wav"), sound.view());
    save_with_losses(shell.path("b.wav"), sound, &losses);
    assert_finds(&shell, [&[], &losses]);
}

#[test]
fn a_pause_of_a_quarter_of_an_hour_is_found() {
    let (shell, sound) = (Shell::new(), bursts(20, 1000));
    save_mono(shell.path("a.wav"), sound.view());
    save_with_losses(shell.path("b.wav"), sound, &[(60, 900.0)]);
    assert_finds(&shell, [&[], &[(60, 900.0)]]);
}
