//! What a `Stream` makes of a conversation: who has which slot, and how clean it is.

use std::ops::Range;

use ndarray::{Array2, Axis, concatenate, s};
use unmix::{Event, EventKind, Flaw, Stream, StreamOptions, Turn, metrics};

use crate::scene::{RATE, Scene, at_least, close_to, conversation, error_db, kept, ring};

const SECOND: usize = RATE as usize;
const TURNS: [&[Range<f32>]; 2] = [&[0.1..4.0, 8.0..12.0], &[4.2..9.0, 11.5..15.5]];

fn streamed(mix: &Array2<f32>, slots: usize) -> (Array2<f32>, Vec<Event>) {
    let mut stream = Stream::new(RATE, mix.nrows(), &StreamOptions { slots, ..Default::default() }).unwrap();
    let (first, last) = (stream.push(mix.view()).unwrap(), stream.finish());
    (concatenate![Axis(1), first.tracks, last.tracks], [first.events, last.events].concat())
}

fn gain(scene: &Scene, tracks: &Array2<f32>, talker: usize, microphone: usize) -> f32 {
    let image = scene.images.slice(s![talker, microphone, ..]);
    error_db(image, scene.mix.row(microphone)) - error_db(image, tracks.row(talker))
}

#[test]
fn an_array_and_close_microphones_give_each_talker_a_slot_and_their_turns_from_the_first_word() {
    for (microphones, second) in [(ring(4), 0), (close_to(&[0, 1]), 1)] {
        let scene = Scene::swaying(&conversation(&TURNS, 16.0), &microphones);
        let (tracks, events) = streamed(&scene.mix, 3);
        at_least("the first", gain(&scene, &tracks, 0, 0), 10.0);
        at_least("the second", gain(&scene, &tracks, 1, second), 10.0);
        assert!(kept(scene.images.slice(s![0, 0, ..]), tracks.row(0), &(0.0..1.0)) > 0.8);
        assert!(tracks.row(2).iter().chain(tracks.slice(s![1, ..3 * SECOND])).all(|&sample| sample == 0.0));

        let (mut starts, mut turns) = ([0.0; 3], Vec::new());
        for event in &events {
            match event.kind {
                EventKind::Starts { slot } => starts[slot] = event.seconds,
                EventKind::Stops { slot } => turns.push(Turn::new(slot, starts[slot], event.seconds)),
                _ => assert!(matches!(event.kind, EventKind::Appears { .. }), "{event:?}"),
            }
        }
        let of =
            |track: usize| TURNS[track].iter().map(move |turn| Turn::new(track, turn.start.into(), turn.end.into()));
        let error = metrics::diarization_error(&(0..2).flat_map(of).collect::<Vec<_>>(), &turns, 0.25).rate();
        assert!(error < 0.1, "{turns:?}");
    }
}

#[test]
fn a_slot_is_kept_through_minutes_of_silence_and_the_one_silent_longest_gives_way() {
    let turns: [&[Range<f32>]; 3] = [&[0.5..4.0, 126.0..129.0], &[4.5..125.0], &[129.5..133.0]];
    let scene = Scene::in_room(&conversation(&turns, 134.0), &ring(3), RATE);
    let (tracks, events) = streamed(&scene.mix, 2);
    assert!(kept(scene.images.slice(s![0, 0, ..]), tracks.row(0), &turns[0][1]) > 0.9);
    assert!(kept(scene.images.slice(s![2, 0, ..]), tracks.row(1), &turns[2][0]) > 0.8);
    let gave_way: Vec<_> = events.iter().filter(|event| matches!(event.kind, EventKind::GivesWay { .. })).collect();
    let [Event { seconds, kind: EventKind::GivesWay { slot: 1 }, .. }] = gave_way[..] else { panic!("{gave_way:?}") };
    assert!((129.0..130.5).contains(seconds));
}

#[test]
fn a_dead_channel_a_sample_that_is_no_number_and_digital_silence_are_worked_around() {
    let mut scene = Scene::in_room(&conversation(&[&[0.1..4.0, 12.0..16.0], &[4.2..8.0]], 16.0), &ring(4), RATE);
    scene.mix.row_mut(2).fill(0.0);
    scene.mix[[1, 5 * SECOND]] = f32::NAN;
    scene.mix.slice_mut(s![.., 9 * SECOND..11 * SECOND]).fill(0.0);
    let (tracks, events) = streamed(&scene.mix, 2);
    (0..2).for_each(|talker| at_least("a talker", gain(&scene, &tracks, talker, 0), 12.0));
    assert!(
        tracks.slice(s![.., 9 * SECOND + SECOND / 2..11 * SECOND - SECOND / 4]).iter().all(|&sample| sample == 0.0)
    );
    let flaws = events.iter().filter_map(|event| match &event.kind {
        EventKind::Warning(warning) => Some((warning.channel, warning.flaw.clone())),
        _ => None,
    });
    assert_eq!(flaws.collect::<Vec<_>>(), [(Some(2), Flaw::Dead), (Some(1), Flaw::NotFinite(1))]);
}

#[test]
fn any_jump_of_the_level_gives_finite_sound() {
    let mut mix = Scene::plain(2, 2, 6.0).mix;
    for (index, mut part) in mix.axis_chunks_iter_mut(Axis(1), 7 * SECOND / 6).enumerate() {
        part *= [1e-30, 1e30, 1.0, 1e-20, 1e38, 1e-3][index];
    }
    assert!(streamed(&mix, 2).0.iter().all(|sample| sample.is_finite()));
}
