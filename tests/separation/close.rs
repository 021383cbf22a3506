//! Close microphones, by `debleed` and by `separate`.

use std::f32::consts::TAU;
use std::ops::Range;

use ndarray::{Array1, Array2, Axis, concatenate, s};
use unmix::room::white_noise;
use unmix::{Debled, DebleedOptions, Flaw, Layout, Options};

use crate::scene::{RATE, Scene, at_least, close_to, conversation, cymbal, error_db, kept, ring};

const SECOND: usize = RATE as usize;
const TURNS: [&[Range<f32>]; 3] =
    [&[0.5..8.0, 19.0..24.0], &[7.0..14.0, 23.0..30.0], &[3.0..3.4, 13.5..19.5, 27.0..27.4]];

fn table() -> Scene {
    Scene::swaying(&conversation(&TURNS, 30.0), &close_to(&[0, 1, 2]))
}

fn debleed(mix: &Array2<f32>, options: &DebleedOptions) -> Debled {
    unmix::debleed(mix.view(), RATE, options).unwrap()
}

/// By how many dB microphone k is nearer to its own source's sound than it was.
fn gain(scene: &Scene, tracks: &Array2<f32>, k: usize) -> f32 {
    let own = scene.images.slice(s![k, k, ..]);
    error_db(own, scene.mix.row(k)) - error_db(own, tracks.row(k))
}

#[test]
fn bleed_goes_and_every_word_and_the_rooms_quiet_stay() {
    let scene = table();
    let debled = debleed(&scene.mix, &DebleedOptions::default());
    for (k, turns) in TURNS.iter().enumerate() {
        at_least("a microphone", gain(&scene, &debled.tracks, k), 14.0);
        assert!(turns.iter().all(|turn| kept(scene.images.slice(s![k, k, ..]), debled.tracks.row(k), turn) > 0.85));
        // The microphones' own noise is 60 dB down.
        let quietest = debled
            .tracks
            .row(k)
            .exact_chunks(SECOND / 4)
            .into_iter()
            .map(|part| part.std(0.0))
            .fold(f32::MAX, f32::min);
        at_least("the quietest stretch", 20.0 * (quietest / scene.mix.std(0.0)).log10(), -64.0);
    }
    let separation = scene.separate(&Options::default());
    assert_eq!(
        (separation.summary.decisions.layout, &separation.summary.microphones[..]),
        (Layout::Close, &[0, 1, 2][..])
    );
    (0..3).for_each(|k| {
        at_least("separated", gain(&scene, &separation.tracks, k), f64::from(gain(&scene, &debled.tracks, k)) - 1.0)
    });
    assert!(!scene.separate(&Options { layout: Some(Layout::Array), ..Options::default() }).summary.decisions.debled);
}

#[test]
fn a_guest_who_says_only_soft_single_words_keeps_them() {
    let words = [5.0..5.4, 12.0..12.4, 17.0..17.4, 26.0..26.4];
    let mut dry = conversation(&[&[0.0..15.0], &[14.0..30.0], &words], 30.0);
    dry[2] *= 0.3;
    let scene = Scene::in_room(&dry, &close_to(&[0, 1, 2]), RATE);
    let tracks = scene.separate(&Options::default()).tracks;
    at_least("the guest", gain(&scene, &tracks, 2), 15.0);
    assert!(words.iter().all(|word| kept(scene.images.slice(s![2, 2, ..]), tracks.row(2), word) > 0.8));
}

#[test]
fn someone_with_no_microphone_comes_after_those_who_have_one() {
    // Seat 4 lies between seats 0 and 1.
    let scene = Scene::in_room(
        &conversation(&[&[0.0..9.0, 24.0..30.0], &[8.0..18.0], &[], &[], &[18.5..23.5]], 30.0),
        &close_to(&[0, 1]),
        RATE,
    );
    let separation = scene.separate(&Options::default());
    assert_eq!((separation.tracks.nrows(), &separation.summary.microphones[..2]), (3, &[0, 1][..]));
    let heard = scene.images.slice(s![4, separation.summary.microphones[2], ..]);
    at_least("the onlooker", -error_db(heard, separation.tracks.row(2)), 10.0);
    (0..2).for_each(|k| at_least("a microphone", gain(&scene, &separation.tracks, k), 0.5));
}

#[test]
fn a_muted_microphone_stays_silent_and_a_line_input_is_untouched() {
    let mut scene = table();
    scene.mix.slice_mut(s![0, 9 * SECOND..18 * SECOND]).fill(0.0);
    let line = conversation(&[&[], &[], &[], &[10.0..12.0, 20.0..26.0]], 30.0).remove(3);
    let mix = concatenate![Axis(0), scene.mix, line.clone().insert_axis(Axis(0)), Array2::zeros((1, line.len()))];
    let tracks = debleed(&mix, &DebleedOptions::default()).tracks;
    assert!(tracks.slice(s![0, 9 * SECOND + 32..18 * SECOND - 32]).iter().all(|&sample| sample == 0.0));
    assert_eq!(tracks.slice(s![3.., ..]), mix.slice(s![3.., ..]));
    (0..3).for_each(|k| at_least("a microphone", gain(&scene, &tracks, k), 10.0));
}

#[test]
fn gates_that_fade_do_not_keep_the_bleed_in() {
    let mut scene = table();
    for (k, turns) in TURNS.iter().enumerate() {
        // Each gate opens on its own talker, and now and then on the others.
        let is_open = |time: f32| turns.iter().any(|turn| turn.contains(&time)) || (time + k as f32) % 1.5 < 0.6;
        let mut gate = 0.0_f32;
        for n in 0..scene.mix.ncols() {
            gate = (gate + if is_open(n as f32 / RATE as f32) { 0.0025 } else { -0.0025 }).clamp(0.0, 1.0);
            scene.mix[[k, n]] *= gate;
            scene.images[[k, k, n]] *= gate;
        }
    }
    let tracks = debleed(&scene.mix, &DebleedOptions::default()).tracks;
    (0..3).for_each(|k| at_least("a microphone", gain(&scene, &tracks, k), 10.0));
}

#[test]
fn a_cymbal_that_has_nothing_in_the_band_of_speech_keeps_its_sound() {
    let mut dry = conversation(&[&[0.0..30.0], &[0.0..30.0]], 30.0);
    dry.push(cymbal(30));
    let scene = Scene::in_room(&dry, &close_to(&[0, 1, 2]), RATE);
    let tracks = debleed(&scene.mix, &DebleedOptions::default()).tracks;
    at_least("the cymbal", gain(&scene, &tracks, 2), 15.0);
    assert!((0..30).all(|t| kept(scene.images.slice(s![2, 2, ..]), tracks.row(2), &(t as f32..t as f32 + 1.0)) > 0.85));
}

#[test]
fn a_room_microphone_is_left_as_it_is_and_a_copy_is_cleaned_like_its_original() {
    let scene = Scene::in_room(&conversation(&TURNS, 30.0), &[close_to(&[0, 1, 2]), ring(1)].concat(), RATE);
    let mix = concatenate![Axis(0), scene.mix, &scene.mix.slice(s![..1, ..]) * -0.5];
    let debled = debleed(&mix, &DebleedOptions::default());
    assert_eq!(debled.tracks.row(3), mix.row(3));
    assert_eq!(
        debled.summary.warnings.iter().map(|warning| (warning.channel, &warning.flaw)).collect::<Vec<_>>(),
        [(Some(3), &Flaw::Ambient)]
    );
    at_least("the original", gain(&scene, &debled.tracks, 0), 14.0);
    at_least("the copy", -error_db((&debled.tracks.row(0) * -0.5).view(), debled.tracks.row(4)), 80.0);
}

#[test]
fn strength_removed_and_together_do_what_they_say() {
    let scene = table();
    let gentle = debleed(&scene.mix, &DebleedOptions { strength_db: Some(6.0), removed: true, ..Default::default() });
    assert!((gain(&scene, &gentle.tracks, 0) - 6.0).abs() < 1.0);
    let whole = &gentle.tracks + &gentle.removed.unwrap();
    at_least("cleaned and removed", -error_db(scene.mix.flatten().view(), whole.flatten().view()), 100.0);

    let tracks = debleed(&scene.mix, &DebleedOptions { together: vec![vec![0, 1]], ..Default::default() }).tracks;
    let left_of = |source: usize, turn: Range<f32>| kept(scene.images.slice(s![source, 0, ..]), tracks.row(0), &turn);
    assert!(left_of(1, 8.5..13.0) > 0.7 && left_of(2, 14.5..18.5) < 0.2);
}

#[test]
fn a_band_that_never_stops_and_shares_its_notes_is_not_harmed() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut part = |octave: f32, beats: usize| {
        let mut sound = Array1::zeros(40 * SECOND);
        for (index, mut note) in sound.exact_chunks_mut(beats * SECOND / 2).into_iter().enumerate() {
            let hertz = octave * [55.0, 73.4, 82.4][index * beats / 4 % 3] * (1.0 + 0.002 * (random.f32() - 0.5));
            let phases: [f32; 6] = std::array::from_fn(|_| TAU * random.f32());
            let length = note.len() as f32;
            for (n, sample) in note.iter_mut().enumerate() {
                let partial = |h: usize| {
                    (TAU * hertz * (h + 1) as f32 * n as f32 / RATE as f32 + phases[h]).sin() / (h + 1) as f32
                };
                *sample = 0.03 * (0..6).map(partial).sum::<f32>() * ((n as f32).min(length - n as f32) / 80.0).min(1.0);
            }
        }
        sound
    };
    let mut drum = white_noise(1, 40 * SECOND, 1).remove_axis(Axis(0));
    drum.indexed_iter_mut().for_each(|(n, sample)| *sample *= 0.1 * (-((n % 4000) as f32) / 400.0).exp());
    let scene = Scene::in_room(&[part(1.0, 1), part(4.0, 4), drum], &close_to(&[0, 1, 2]), RATE);
    let tracks = debleed(&scene.mix, &DebleedOptions::default()).tracks;
    (0..3).for_each(|k| at_least("a player", gain(&scene, &tracks, k), 1.0));
}
