//! People who move and take turns, with nothing told.

use std::ops::Range;

use ndarray::s;
use unmix::room::{Trajectory, render, white_noise};
use unmix::{Layout, Options, Separation};

use crate::scene::{RATE, Scene, around, at_least, conversation, kept, responses, ring, seat, talkers};

/// One track a talker, each with all of their turns. Returns the separation and each talker's track.
#[track_caller]
fn followed(scene: &Scene, turns: &[&[Range<f32>]], floor: f64) -> (Separation, Vec<usize>) {
    let separation = scene.separate(&Options::default());
    assert_eq!((separation.tracks.nrows(), separation.summary.decisions.layout), (turns.len(), Layout::Array));
    at_least("the worst talker", scene.worst(&separation), floor);
    let tracks: Vec<usize> = scene.gains(&separation).into_iter().map(|(track, _)| track).collect();
    for (talker, turns) in turns.iter().enumerate() {
        for turn in *turns {
            let kept = kept(scene.images.slice(s![talker, 0, ..]), separation.tracks.row(tracks[talker]), turn);
            assert!(kept > 0.7, "talker {talker} keeps {kept} of {turn:?}");
        }
    }
    (separation, tracks)
}

#[test]
fn swaying_talkers_keep_their_tracks_their_short_words_and_their_turns() {
    let turns: [&[_]; 2] =
        [&[0.5..8.0, 15.0..15.5, 20.0..30.0, 41.0..48.0], &[4.0..4.5, 7.5..19.0, 25.0..25.5, 31.0..42.0]];
    let (separation, tracks) = followed(&Scene::swaying(&conversation(&turns, 48.0), &ring(2)), &turns, 15.0);
    for (turns, track) in turns.iter().zip(tracks) {
        let is_found = |time: f32| {
            separation.turns.iter().any(|turn| turn.track == track && (turn.start..turn.end).contains(&time.into()))
        };
        let times = (0..480).map(|tenth| tenth as f32 / 10.0 + 0.05);
        let wrong = times.filter(|&time| is_found(time) != turns.iter().any(|turn| turn.contains(&time))).count();
        assert!(wrong < 30, "{wrong} tenths of a second are wrong in track {track}");
    }
}

#[test]
fn a_walker_has_one_track() {
    let turns: [&[_]; 2] = [&[0.5..6.0, 14.0..19.0], &[5.0..15.0, 18.0..26.0]];
    let way: Vec<_> = (0..=13).map(|step| (2.0 * f64::from(step), around(1.4, 0.3 + 0.03 * f64::from(step)))).collect();
    let paths = [Trajectory::still(seat(0)).swaying(0.015, 1).unwrap(), Trajectory::walk(&way).unwrap()];
    followed(&Scene::moving(&conversation(&turns, 26.0), &paths, &ring(4)), &turns, 13.0);
}

#[test]
fn more_people_than_microphones_are_counted() {
    let turns: [&[_]; 5] =
        [&[0.5..5.0, 21.0..24.0], &[4.5..9.0], &[8.5..13.0, 23.5..26.0], &[13.0..17.0], &[16.5..21.5]];
    followed(&Scene::swaying(&conversation(&turns, 26.0), &ring(3)), &turns, 15.0);
}

#[test]
fn someone_who_speaks_a_fiftieth_of_the_time_gets_a_track() {
    let turns: [&[_]; 3] = [&[0.0..20.0, 46.0..70.0], &[19.0..44.0, 69.0..90.0], &[44.1..45.9]];
    followed(&Scene::in_room(&conversation(&turns, 90.0), &ring(4), RATE), &turns, 15.0);
}

#[test]
fn a_fan_gets_no_track_and_takes_none() {
    let turns: [&[_]; 2] = [&[0.5..7.0, 26.0..32.0], &[6.5..12.0, 31.5..38.0]];
    let mut scene = Scene::in_room(&conversation(&turns, 38.0), &ring(4), RATE);
    let fan = render(white_noise(1, scene.mix.ncols(), 9).row(0), responses(3, &ring(4), RATE).view());
    scene.mix += &(&fan.slice(s![.., ..scene.mix.ncols()]) * (0.3 * scene.mix.std(0.0) / fan.std(0.0)));
    let (separation, _) = followed(&scene, &turns, 18.0);
    assert!(separation.turns.iter().all(|turn| turn.end < 13.0 || turn.start > 25.0), "{:?}", separation.turns);
}

#[test]
fn a_recorder_that_is_left_running_costs_no_talker() {
    let turns: [&[_]; 3] = [&[64.0..76.0]; 3];
    let mut scene = Scene::in_room(&conversation(&turns, 115.0), &ring(4), RATE);
    scene.mix += &(white_noise(4, scene.mix.ncols(), 9) * 0.02 * scene.mix.std(0.0));
    followed(&scene, &turns, 18.0);
}

#[test]
fn a_right_count_gives_what_the_same_count_gives_when_it_is_told() {
    let scene = Scene::swaying(&talkers(2, 10.0, RATE), &ring(4));
    let counted = scene.separate(&Options::default());
    assert_eq!(counted.tracks, scene.separate(&scene.options()).tracks);
    at_least("both at once", scene.worst(&counted), 12.0);
}

#[test]
fn a_bass_line_stays_with_its_music() {
    let mut dry = talkers(2, 20.0, RATE);
    // The music is a steady bed of sound over notes of 55 to 82 Hz.
    let bed = white_noise(1, dry[1].len(), 3);
    for (n, sample) in dry[1].iter_mut().enumerate() {
        let (time, beat) = (n as f32 / RATE as f32, n / 4000);
        let pluck = (-3.0 * (time % 0.5)).exp() * (200.0 * (time % 0.5)).min(1.0);
        *sample = pluck
            * (0.1 * (std::f32::consts::TAU * [55.0, 65.4, 73.4, 82.4][beat * beat % 7 % 4] * time).sin()
                + 0.02 * bed[[0, n]]);
    }
    let scene = Scene::in_room(&dry, &ring(4), RATE);
    at_least("speech over a bass line", scene.worst(&scene.separate(&scene.options())), 12.0);
}
