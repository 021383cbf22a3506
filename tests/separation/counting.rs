use ndarray::Array2;
use unmix::room::white_noise;
use unmix::{Method, Options};

use crate::scene::{RATE, Scene, at_least, only_during, ring, talkers};

#[test]
fn talkers_in_a_room_are_counted() {
    for (microphones, sources) in [(2, 1), (4, 1), (2, 2), (4, 2), (4, 3), (7, 5)] {
        let summary = Scene::plain(microphones, sources, 10.0).separate(&Options::default()).summary;
        assert_eq!((summary.microphones.len(), summary.counted), (sources, true), "{microphones} microphones");
    }
}

#[test]
fn sources_with_no_room_are_counted_by_either_method() {
    let mut random = fastrand::Rng::with_seed(1);
    for (sources, method) in [(1, Method::Ica), (2, Method::Full), (3, Method::Ica)] {
        let scene = Scene::panned(
            &talkers(sources, 6.0, RATE),
            &Array2::from_shape_simple_fn((sources, 5), || random.f32() - 0.3),
        );
        assert_eq!(scene.separate(&Options { method, ..Options::default() }).tracks.nrows(), sources);
    }
}

#[test]
fn a_quiet_or_a_rare_talker_gets_a_track() {
    let dry = talkers(3, 12.0, RATE);
    for (name, third) in [("quiet", &dry[2] * 0.316), ("rare", only_during(dry[2].clone(), &[5.0..6.2]))] {
        let scene = Scene::in_room(&[dry[0].clone(), dry[1].clone(), third], &ring(4), RATE);
        let separation = scene.separate(&Options::default());
        assert_eq!(separation.tracks.nrows(), 3, "{name}");
        at_least(name, scene.gains(&separation)[2].1, 14.0);
    }
}

#[test]
fn two_talkers_on_two_microphones_are_counted_in_loud_noise() {
    let mut scene = Scene::plain(2, 2, 12.0);
    scene.mix += &(white_noise(2, scene.mix.ncols(), 1) * 0.4 * scene.mix.std(0.0));
    assert_eq!(scene.separate(&Options::default()).tracks.nrows(), 2);
}

#[test]
fn a_click_on_one_microphone_gets_none() {
    let mut scene = Scene::plain(4, 2, 10.0);
    scene.mix[[2, 30_000]] += 30.0 * scene.mix.std(0.0);
    assert_eq!(scene.separate(&Options::default()).tracks.nrows(), 2);
}

#[test]
fn room_tone_alone_says_so_and_has_no_turns() {
    let tone = unmix::room::diffuse_noise(&ring(4), 10 * RATE as usize, RATE, 1).unwrap();
    let separation = unmix::separate(tone.view(), RATE, &Options::default()).unwrap();
    assert_eq!(separation.turns, []);
    assert!(separation.summary.warnings.iter().any(|warning| warning.flaw == unmix::Flaw::NoSource));
}
