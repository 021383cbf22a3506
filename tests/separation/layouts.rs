//! From close microphones to an array, with any number of them.

use std::ops::Range;

use ndarray::{Array1, s};
use unmix::room::Position;
use unmix::{DebleedOptions, Options, Turn, metrics};

use crate::scene::{RATE, Scene, around, at_least, conversation, error_db, kept, only_during, person, ring};

const TURNS: [&[Range<f32>]; 2] = [&[0.5..7.0, 12.0..19.0], &[6.5..12.5, 15.0..15.5, 18.5..23.5]];

fn truth() -> Vec<Turn> {
    let of = |(k, turns): (usize, &&'static [Range<f32>])| {
        turns.iter().map(move |turn| Turn::new(k, turn.start.into(), turn.end.into()))
    };
    TURNS.iter().enumerate().flat_map(of).collect()
}

/// Two people, each with a microphone so far from the table's middle. The second transmitter is 4 ms late, turns quiet
/// moments down by 20 dB, and compresses loud ones.
fn wireless(radius: f64) -> Scene {
    let microphones = [0.0, 2.0].map(|seat| around(radius, 0.03 + seat / 7.0));
    let mut scene = Scene::swaying(&conversation(&TURNS, 24.0), &microphones);
    let (heard, mut level) = (scene.mix.row(1).to_owned(), 0.0);
    let usual = heard.pow2().mean().unwrap();
    let gains: Array1<f32> = heard.mapv(|sample| {
        level += (sample * sample / usual - level) / 160.0;
        (level / (level + 0.03)).max(0.1) / (1.0 + level).powf(0.25)
    });
    for mut row in scene.images.slice_mut(s![.., 1, ..]).rows_mut().into_iter().chain([scene.mix.row_mut(1)]) {
        let processed = &row * &gains;
        row.slice_mut(s![32..]).assign(&processed.slice(s![..-32]));
    }
    scene
}

#[test]
fn both_commands_do_well_from_lapels_to_the_middle_of_the_table() {
    for radius in [1.1, 0.9, 0.6, 0.15] {
        let scene = wireless(radius);
        let separation = scene.separate(&Options::default());
        assert_eq!(separation.tracks.nrows(), 2, "{radius} m");
        let debled = unmix::debleed(scene.mix.view(), RATE, &DebleedOptions::default()).unwrap();
        for (k, turns) in TURNS.iter().enumerate() {
            let own = scene.images.slice(s![k, k, ..]);
            at_least("debled", error_db(own, scene.mix.row(k)) - error_db(own, debled.tracks.row(k)), 15.0);
            at_least("separated", scene.gains(&separation)[k].1, 15.0);
            assert!(kept(own, debled.tracks.row(k), &turns[0]) > 0.85, "{radius} m");
        }
        for turns in [separation.turns, debled.turns] {
            let error = metrics::diarization_error(&truth(), &turns, 0.25).rate();
            assert!(error < 0.1, "a DER of {error} at {radius} m");
        }
    }
}

#[test]
fn turns_do_not_depend_on_the_strength_and_a_group_is_one_speaker() {
    for radius in [1.1, 0.6] {
        let microphones = [around(radius, 0.03), around(radius, 0.03 + 2.0 / 7.0), around(radius - 0.05, 0.04)];
        let scene = Scene::in_room(&conversation(&TURNS, 24.0), &microphones, RATE);
        let turns = |strength_db: Option<f32>| {
            let options = DebleedOptions { strength_db, together: vec![vec![0, 2]], ..Default::default() };
            unmix::debleed(scene.mix.view(), RATE, &options).unwrap().turns
        };
        let full = turns(None);
        assert_eq!(turns(Some(3.0)), full);
        assert!(
            full.iter().all(|turn| turn.track < 2) && metrics::diarization_error(&truth(), &full, 0.25).rate() < 0.1,
            "{full:?}"
        );
    }
}

#[test]
fn a_dropout_among_32_microphones_costs_nothing() {
    let mut scene = Scene::in_room(&conversation(&TURNS, 24.0), &ring(32), RATE);
    let whole = scene.worst(&scene.separate(&Options::default()));
    scene.mix.slice_mut(s![4, 8 * RATE as usize..11 * RATE as usize]).fill(0.0);
    at_least("with a dropout", scene.worst(&scene.separate(&Options::default())), whole - 1.5);
}

#[test]
fn someone_with_no_microphone_among_ten_close_ones_gets_a_track() {
    let place = |k: usize, radius: f64| around(radius, k as f64 / 11.0);
    let microphones: Vec<Position> = (0..10).map(|k| place(k, 1.75)).collect();
    let turn = |k: usize| only_during(person(k as u64, 34.0), &[3.0 * k as f32 + 0.5..3.0 * k as f32 + 3.3]);
    let places: Vec<Position> = (0..11).map(|k| place(k, 1.9)).collect();
    let scene = Scene::at(&(0..11).map(turn).collect::<Vec<_>>(), &places, &microphones, RATE);
    let separation = scene.separate(&Options::default());
    assert_eq!((separation.tracks.nrows(), &separation.summary.microphones[..10]), (11, &Vec::from_iter(0..10)[..]));
    at_least("the one with no microphone", scene.gains(&separation)[10].1, 10.0);
    at_least("the worst talker", scene.worst(&separation), 5.0);
}
