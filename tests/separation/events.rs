//! What happens during a recording: a change of place, a noise, a feed.

use std::ops::Range;

use ndarray::{Array1, Array2, Axis, s};
use unmix::room::{render, white_noise};
use unmix::{DebleedOptions, Flaw, Options, Turn, metrics};

use crate::scene::{RATE, Scene, at_least, close_to, conversation, error_db, kept, only_during, responses, ring, seat};

const SECOND: usize = RATE as usize;
const TURNS: [&[Range<f32>]; 2] =
    [&[0.5..5.0, 9.5..14.0, 20.5..25.0, 29.5..34.0], &[4.5..10.0, 13.5..19.5, 24.5..30.0, 33.5..39.5]];

fn error_rate(turns: &[Turn]) -> f64 {
    let of = |track: usize| TURNS[track].iter().map(move |turn| Turn::new(track, turn.start.into(), turn.end.into()));
    metrics::diarization_error(&(0..2).flat_map(of).collect::<Vec<_>>(), turns, 0.25).rate()
}

#[test]
fn people_keep_their_tracks_when_the_recorder_is_turned() {
    let dry = conversation(&TURNS, 40.0);
    let mut scene = Scene::in_room(&dry, &ring(4), RATE);
    let turned = Scene::at(&dry, &[seat(4), seat(5)], &ring(4), RATE);
    scene.mix.slice_mut(s![.., 20 * SECOND..]).assign(&turned.mix.slice(s![.., 20 * SECOND..]));
    scene.images.slice_mut(s![.., .., 20 * SECOND..]).assign(&turned.images.slice(s![.., .., 20 * SECOND..]));
    let given = (0..2).map(|track| Turn::new(track, TURNS[track][0].start.into(), TURNS[track][0].end.into()));
    for options in [Options::default(), scene.options(), Options { turns: Some(given.collect()), ..Options::default() }]
    {
        let separation = scene.separate(&options);
        assert_eq!(separation.tracks.nrows(), 2);
        at_least("the worst talker", scene.worst(&separation), 15.0);
        assert!(options.turns.is_some() || error_rate(&separation.turns) < 0.1);
    }
}

#[test]
fn two_who_swap_seats_keep_their_tracks() {
    let dry = conversation(&TURNS, 40.0);
    let mut scene = Scene::in_room(&dry, &ring(4), RATE);
    let swapped = Scene::at(&dry, &[seat(1), seat(0)], &ring(4), RATE);
    scene.mix.slice_mut(s![.., 20 * SECOND..]).assign(&swapped.mix.slice(s![.., 20 * SECOND..]));
    scene.images.slice_mut(s![.., .., 20 * SECOND..]).assign(&swapped.images.slice(s![.., .., 20 * SECOND..]));
    let separation = scene.separate(&Options::default());
    assert!(separation.tracks.nrows() == 2 && error_rate(&separation.turns) < 0.1, "{:?}", separation.turns);
    at_least("the worst talker", scene.worst(&separation), 15.0);
}

#[test]
fn a_microphone_that_is_handled_costs_only_those_seconds_and_is_no_turn() {
    let handled = [6.0..8.5, 26.0..28.5];
    let mut noise = white_noise(1, 40 * SECOND, 2).remove_axis(Axis(0));
    (1..noise.len()).for_each(|n| noise[n] = 0.1 * noise[n] + 0.8 * noise[n - 1]);
    let swells: Array1<f32> = (0..noise.len()).map(|n| (n as f32 / 400.0).sin().powi(2)).collect();
    let noise = only_during(noise * swells, &handled);
    let elsewhere = s![10 * SECOND..25 * SECOND];
    for (microphones, is_close) in [(ring(2), false), (close_to(&[0, 1]), true)] {
        let scene = Scene::in_room(&conversation(&TURNS, 40.0), &microphones, RATE);
        let run = |mix: &Array2<f32>| {
            let (tracks, turns) = if is_close {
                unmix::debleed(mix.view(), RATE, &DebleedOptions::default()).map(|done| (done.tracks, done.turns))
            } else {
                unmix::separate(mix.view(), RATE, &Options::default()).map(|done| (done.tracks, done.turns))
            }
            .unwrap();
            assert!(tracks.nrows() == 2 && error_rate(&turns) < 0.1, "{turns:?}");
            let own = scene.images.slice(s![1, usize::from(is_close), ..]);
            assert!(handled.iter().all(|seconds| kept(own, tracks.row(1), seconds) > 0.7), "words are lost");
            -error_db(scene.images.slice(s![0, 0, ..]).slice(elsewhere), tracks.row(0).slice(elsewhere))
        };
        let mut mix = scene.mix.clone();
        mix.row_mut(0).scaled_add(10.0 * scene.mix.std(0.0), &noise);
        at_least("away from the noise", run(&mix), f64::from(run(&scene.mix)).min(30.0) - 5.0);
        let warnings = unmix::separate(mix.view(), RATE, &Options::default()).unwrap().summary.warnings;
        let [warning] = &warnings[..] else { panic!("{warnings:?}") };
        assert_eq!((warning.channel, &warning.flaw, warning.times.len()), (Some(0), &Flaw::Disturbed, 2));
        assert!(warning.times.iter().zip(&handled).all(|(found, truth)| (found.start - truth.start).abs() < 1.0));
    }
}

#[test]
fn nothing_sounds_before_a_door_slams() {
    let mut scene =
        Scene::in_room(&conversation(&[&[0.5..5.0, 14.0..19.0], &[4.5..8.0, 12.0..15.0]], 20.0), &ring(3), RATE);
    let decay: Array1<f32> = (0..SECOND / 2).map(|n| (n as f32 / -350.0).exp()).collect();
    let slam = render((white_noise(1, SECOND / 2, 1) * decay).row(0), responses(3, &ring(3), RATE).view());
    scene.mix.slice_mut(s![.., 10 * SECOND..10 * SECOND + slam.ncols()]).scaled_add(1.0, &slam);
    let before = s![.., 10 * SECOND - SECOND / 10..10 * SECOND];
    let tracks = scene.separate(&scene.options()).tracks;
    at_least(
        "under the microphones",
        20.0 * (scene.mix.slice(before).std(0.0) / tracks.slice(before).std(0.0)).log10(),
        -14.0,
    );
}

#[test]
fn a_feed_is_taken_out_of_the_room_however_late_and_stays_as_it_is() {
    let turns: [&[Range<f32>]; 3] =
        [&[0.5..5.0, 17.0..21.0], &[9.0..13.0, 25.0..29.5], &[4.5..9.5, 12.5..17.5, 20.5..25.5]];
    let dry = conversation(&turns, 30.0);
    let clicks: Array1<f32> =
        (0..30 * SECOND).map(|n| f32::from(n % 4000 < 200) * 0.1 * (1.5 * n as f32).sin()).collect();
    for (feed, late) in [(&dry[2], 0), (&dry[2], 150 * SECOND / 1000), (&dry[2], 450 * SECOND / 1000), (&clicks, 0)] {
        let mut played = Array1::zeros(feed.len());
        played.slice_mut(s![late..]).assign(&feed.slice(s![..feed.len() - late]));
        let scene = Scene::in_room(&[dry[0].clone(), dry[1].clone(), played], &close_to(&[0, 1]), RATE);
        let mut mix = scene.mix.clone();
        mix.push_row(feed.view()).unwrap();
        let unmix::Debled { tracks, summary, .. } =
            unmix::debleed(mix.view(), RATE, &DebleedOptions::default()).unwrap();
        assert!(summary.warnings.iter().all(|warning| warning.channel != Some(2) || warning.flaw != Flaw::Disturbed));
        let own = scene.images.slice(s![0, 0, ..]);
        at_least("taken out", error_db(own, mix.row(0)) - error_db(own, tracks.row(0)), 12.0);
        at_least("the feed", -error_db(feed.view(), tracks.row(2)).max(-99.0), 50.0);
    }
}
