//! Turns that the caller gives, true and spoilt.

use std::ops::Range;

use ndarray::s;
use unmix::{DebleedOptions, Error, Options, Turn};

use crate::scene::{RATE, Scene, at_least, close_to, conversation, kept, ring};

const SECONDS: f32 = 42.0;

/// Twenty turns of three talkers, each of which overlaps the next.
fn truth() -> Vec<Turn> {
    (0..20).map(|k| Turn::new([2, 0, 1, 0][k % 4], 0.5 + 2.0 * k as f64, 2.8 + 2.0 * k as f64)).collect()
}

fn seconds(turn: &Turn) -> Range<f32> {
    turn.start as f32..turn.end as f32
}

fn scene(microphones: &[unmix::room::Position]) -> Scene {
    let of = |talker: usize| truth().iter().filter(|turn| turn.track == talker).map(seconds).collect::<Vec<_>>();
    Scene::swaying(&conversation(&[&of(0), &of(1), &of(2)], SECONDS), microphones)
}

#[test]
fn spoilt_turns_lose_no_word_and_do_as_well_as_none() {
    let scene = scene(&ring(3));
    let mean = |gains: Vec<(usize, f64)>| gains.iter().map(|(_, gain)| gain).sum::<f64>() / 3.0;
    let untold = mean(scene.gains(&scene.separate(&Options::default())));
    let shifted = |(k, turn): (usize, &Turn)| {
        let [early, late] = [k % 2, k / 2 % 2].map(|bit| 0.6 * bit as f64 - 0.3);
        Turn::new(turn.track, turn.start + early, turn.end + late)
    };
    let mislabelled = |(k, turn): (usize, &Turn)| Turn::new(if k == 10 { 2 } else { turn.track }, turn.start, turn.end);
    let cases: [(&str, Vec<Turn>); 4] = [
        ("true", truth()),
        ("boundaries 0.3 s off", truth().iter().enumerate().map(shifted).collect()),
        (
            "a tenth missing",
            truth().into_iter().enumerate().filter(|(k, _)| k % 9 != 6).map(|(_, turn)| turn).collect(),
        ),
        ("a twentieth mislabelled", truth().iter().enumerate().map(mislabelled).collect()),
    ];
    for (name, turns) in cases {
        let separation = scene.separate(&Options { turns: Some(turns.clone()), ..Options::default() });
        assert_eq!((&separation.turns, separation.summary.counted), (&turns, false));
        at_least(name, mean(scene.gains(&separation)), untold - 0.3);
        for turn in truth() {
            let kept =
                kept(scene.images.slice(s![turn.track, 0, ..]), separation.tracks.row(turn.track), &seconds(&turn));
            assert!(kept > 0.85, "{name}: {kept} of {turn:?}");
        }
    }
}

#[test]
fn close_microphones_go_to_their_speakers() {
    let scene = scene(&close_to(&[1, 2, 0]));
    let separation = scene.separate(&Options { turns: Some(truth()), ..Options::default() });
    assert_eq!(separation.summary.microphones, [2, 0, 1]);
    at_least("the worst speaker", scene.worst(&separation), 14.0);
    let options = DebleedOptions { turns: Some(truth()), ..Default::default() };
    let debled = unmix::debleed(scene.mix.view(), RATE, &options).unwrap();
    assert_eq!((debled.summary.speakers, debled.turns), (vec![Some(1), Some(2), Some(0)], truth()));
}

#[test]
fn turns_that_cannot_be_are_refused() {
    let mix = Scene::plain(2, 2, 2.0).mix;
    let refusal = |sources, turns: &[Turn]| {
        unmix::separate(mix.view(), RATE, &Options { sources, turns: Some(turns.to_vec()), ..Options::default() })
            .unwrap_err()
    };
    let good = Turn::new(0, 0.0, 1.0);
    for wrong in [Turn::new(1, 2.5, 3.0), Turn::new(1, 1.0, 0.5), Turn::new(1, f64::NAN, 1.0)] {
        assert!(matches!(refusal(None, &[good, wrong]), Error::Turn { index: 1, .. }));
    }
    assert!(matches!(refusal(Some(2), &[good]), Error::SourcesAndSpeakers { sources: 2, speakers: 1 }));
    assert!(matches!(refusal(None, &[]), Error::Sources(0)));
    assert!(matches!(refusal(None, &[Turn::new(usize::MAX, 0.0, 1.0)]), Error::Sources(_)));
}
