use ndarray::{Axis, array, s};
use unmix::room::{diffuse_noise, render, white_noise};
use unmix::{Method, Options, Score, metrics};

use crate::scene::{RATE, Scene, at_least, close_to, cymbal, error_db, only_during, responses, ring, talker, talkers};

#[test]
fn full_separates_a_room_far_better_than_ica() {
    for (microphones, sources) in [(2, 2), (3, 3), (5, 2)] {
        let scene = Scene::plain(microphones, sources, 10.0);
        let (ica, full) = (scene.gain_by(Method::Ica), scene.gain_by(Method::Full));
        at_least(&format!("ica {microphones}x{sources}"), ica, 8.0);
        at_least(&format!("full {microphones}x{sources}"), full, ica + 4.0);
    }
}

#[test]
fn the_fitted_scores_keep_up_with_the_fixed_one() {
    let scene = Scene::plain(2, 2, 10.0);
    let gain = |score| scene.worst(&scene.separate(&Options { score, method: Method::Ica, ..scene.options() }));
    for score in [Score::Adaptive, Score::Noncircular] {
        at_least(&format!("{score:?}"), gain(score), gain(Score::Circular) - 1.5);
    }
}

#[test]
fn spare_microphones_are_used() {
    let mut scene = Scene::plain(6, 2, 8.0);
    scene.mix += &(white_noise(6, scene.mix.ncols(), 2) * 0.3 * scene.mix.std(0.0));
    let pair =
        Scene { mix: scene.mix.select(Axis(0), &[0, 3]), images: scene.images.select(Axis(1), &[0, 3]), ..scene };
    at_least("six microphones", scene.gain_by(Method::Full), pair.gain_by(Method::Full) + 1.0);
}

#[test]
fn three_talkers_come_out_of_two_microphones() {
    at_least("2x3", Scene::plain(2, 3, 12.0).gain_by(Method::Full), 7.0);
}

#[test]
fn tracks_are_the_sources_as_heard_and_add_up_to_the_microphone() {
    let scene = Scene::plain(3, 2, 8.0);
    for method in [Method::Full, Method::Ica] {
        let options = Options { method, reference_microphone: Some(1), ..scene.options() };
        let (separation, images) = (scene.separate(&options), scene.separate(&Options { images: true, ..options }));
        let sum = separation.tracks.sum_axis(Axis(0));
        let floor = if method == Method::Full { 20.0 } else { 12.0 };
        at_least("the tracks alone", -error_db(scene.mix.row(1), sum.view()), floor);
        let sum = sum + separation.residual.as_ref().unwrap();
        at_least("with the residual", -error_db(scene.mix.row(1), sum.view()), 90.0);
        assert_eq!(images.tracks, separation.tracks);
        for (source, (track, _)) in scene.gains(&separation).into_iter().enumerate() {
            for m in 0..3 {
                let image = images.images.as_ref().unwrap().slice(s![track, m, ..]);
                at_least(
                    "an image",
                    -error_db(scene.images.slice(s![source, m, ..]), image),
                    if method == Method::Full { 14.0 } else { 7.0 },
                );
            }
        }
    }
}

#[test]
fn dry_tracks_are_nearer_the_early_sound() {
    let (dry, microphones) = (talkers(2, 10.0, RATE), ring(4));
    let scene = Scene::in_room(&dry, &microphones, RATE);
    let [wet, dried] = [false, true].map(|dereverb| scene.separate(&Options { dereverb, ..scene.options() }));
    for (source, (track, _)) in scene.gains(&wet).into_iter().enumerate() {
        let early =
            render(dry[source].view(), responses(source, &microphones, RATE).slice(s![..1, ..RATE as usize / 20]));
        let sdr = |tracks: &unmix::Separation| {
            metrics::sdr(early.slice(s![0, ..dry[source].len()]), tracks.tracks.row(track)).unwrap()
        };
        at_least("dry against wet", sdr(&dried), sdr(&wet) + 1.5);
    }
}

#[test]
fn close_microphones_each_get_their_own_talker_even_beside_a_loud_one() {
    let mut dry = talkers(3, 12.0, RATE);
    dry[0] *= 10f32.powf(15.0 / 20.0);
    let scene = Scene::in_room(&dry, &close_to(&[2, 0, 1]), RATE);
    let separation = scene.separate(&Options::default());
    assert_eq!(separation.summary.microphones, [0, 1, 2]);
    assert!(separation.residual.is_none());
    let gains = scene.gains(&separation);
    assert_eq!([gains[0].0, gains[1].0, gains[2].0], [1, 2, 0]);
    at_least("the quiet talkers", gains[1].1.min(gains[2].1), 12.0);
}

#[test]
fn tracks_at_one_microphone_go_by_when_they_first_sound() {
    let dry = [only_during(talker(0, 10.0, RATE), &[3.0..10.0]), talker(1, 10.0, RATE)];
    let scene = Scene::in_room(&dry, &ring(3), RATE);
    let gains = scene.gains(&scene.separate(&Options::default()));
    assert_eq!([gains[0].0, gains[1].0], [1, 0]);
}

#[test]
fn steady_noise_goes_to_the_residual() {
    let mut scene = Scene::plain(5, 2, 10.0);
    let mut noise = diffuse_noise(&ring(5), scene.mix.ncols(), RATE, 1).unwrap();
    noise *= 0.3 * scene.mix.std(0.0) / noise.std(0.0);
    scene.mix += &noise;
    let separation = scene.separate(&Options::default());
    assert_eq!(separation.tracks.nrows(), 2);
    let share = separation.residual.as_ref().unwrap().dot(&noise.row(0)) / noise.row(0).dot(&noise.row(0));
    assert!(share > 0.5, "the residual has {share} of the noise");
}

#[test]
fn full_is_no_worse_than_ica_at_the_ends_of_the_range() {
    let scenes = [
        ("2 s", Scene::plain(2, 2, 2.0), 5.0),
        ("96 kHz", Scene::in_room(&talkers(2, 4.0, 96_000), &ring(2), 96_000), 8.0),
        ("16 microphones", Scene::plain(16, 3, 6.0), 12.0),
        ("32 microphones", Scene::plain(32, 2, 5.0), 12.0),
        ("panned", Scene::panned(&talkers(2, 10.0, RATE), &array![[0.9, 0.4], [0.5, 0.8]]), 30.0),
    ];
    for (name, scene, floor) in scenes {
        at_least(name, scene.gain_by(Method::Full), scene.gain_by(Method::Ica).max(floor));
    }
}

#[test]
fn an_empty_band_is_not_blown_up_into_noise() {
    // Nothing at all above 1 kHz, and one more channel than there are sources.
    let tone = |n: usize, k: usize| (n as f32 * [0.31, 0.47][k]).sin() * (n as f32 * [7e-4, 11e-4][k]).sin().powi(4);
    let mix = array![[1.0, 0.5], [0.4, 1.0], [0.7, -0.6]]
        .dot(&ndarray::Array2::from_shape_fn((2, 40_000), |(k, n)| tone(n, k)));
    for method in [Method::Ica, Method::Full] {
        let tracks = unmix::separate(mix.view(), RATE, &Options { method, sources: Some(2), ..Options::default() })
            .unwrap()
            .tracks;
        // The fourth difference passes 3 kHz 46 dB more readily than these tones.
        let rough = |row: ndarray::ArrayView1<f32>| row.slice(s![4000..36_000]).diff(4, Axis(0)).pow2().sum();
        assert!(tracks.rows().into_iter().all(|track| rough(track) < 2.0 * rough(mix.row(0)).max(rough(mix.row(1)))));
    }
}

#[test]
fn the_tracks_do_not_depend_on_the_threads() {
    for (scene, method) in [
        (Scene::plain(3, 2, 3.0), Method::Ica),
        (Scene::plain(3, 2, 3.0), Method::Full),
        (Scene::plain(2, 3, 3.0), Method::Full),
    ] {
        let on = |threads| {
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap()
                .install(|| scene.separate(&Options { method, ..scene.options() }))
        };
        assert_eq!(on(1).tracks, on(5).tracks);
    }
}

#[test]
fn a_cymbals_track_gets_none_of_a_voice_from_the_band_that_the_voice_has_alone() {
    let scene = Scene::in_room(&[talkers(1, 12.0, RATE).remove(0), cymbal(12) * 3.0], &ring(4), RATE);
    at_least("the worse of the two", scene.gain_by(Method::Full), 15.0);
}
