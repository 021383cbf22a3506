//! Recordings at rates far above what their sound needs.

use std::f32::consts::PI;
use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView1, s};
use unmix::room::{render, white_noise};
use unmix::{DebleedOptions, Options};

use crate::scene::{Scene, at_least, close_to, error_db, ring};

const SECONDS: usize = 8;

/// A signal through a band-pass filter, some samples late.
fn band(signal: ArrayView1<f32>, hertz: Range<f32>, rate: u32) -> Array1<f32> {
    const REACH: f32 = 120.5;
    let taps = Array2::from_shape_fn((1, 2 * REACH as usize + 2), |(_, n)| {
        let time = n as f32 - REACH;
        let below = |hertz: f32| (2.0 * PI * hertz / rate as f32 * time).sin() / (PI * time);
        (below(hertz.end) - below(hertz.start)) * (0.5 + 0.5 * (PI * time / (REACH + 0.5)).cos()).powi(2)
    });
    render(signal, taps.view()).slice_move(s![0, ..signal.len()])
}

/// Two hissing voices that take turns every second, with `treble` times as much from 11 to 15 kHz as below 7 kHz.
fn voices(rate: u32, treble: f32) -> Vec<Array1<f32>> {
    let voice = |k: usize| {
        let mut noise = white_noise(1, SECONDS * rate as usize, k as u64).slice_move(s![0, ..]);
        for (n, sample) in noise.iter_mut().enumerate() {
            let time = n as f32 / rate as f32;
            *sample *= 0.03 * f32::from(time as usize % 2 == k) * (3.0 * PI * time).sin().powi(4);
        }
        band(noise.view(), 100.0..7000.0, rate) + band(noise.view(), 11e3..15e3, rate) * treble
    };
    vec![voice(0), voice(1)]
}

#[test]
fn a_faint_treble_follows_its_talker_and_a_loud_one_is_separated() {
    // The loud treble is an eighth of the sound. Where talkers take turns, a twentieth may stay above the top.
    for (rate, treble, tops) in [(48_000, 0.03, 8e3..9e3), (44_100, 0.03, 8e3..9e3), (96_000, 0.5, 13e3..14.5e3)] {
        let scene = Scene::in_room(&voices(rate, treble), &ring(3), rate);
        for dereverb in [false, true] {
            let separation = scene.separate(&Options { dereverb, ..scene.options() });
            assert!(separation.summary.decisions.top_hertz.is_some_and(|top| tops.contains(&top)), "{rate} Hz");
            for (source, track) in separation.tracks.outer_iter().enumerate() {
                let wanted = scene.images.slice(s![source, 0, ..]);
                let [wanted_treble, treble] = [wanted, track].map(|signal| band(signal, 11e3..15e3, rate));
                let floor = if dereverb { 8.0 } else { 22.0 };
                at_least("all of a track", -error_db(wanted, track), floor);
                at_least("its treble", -error_db(wanted_treble.view(), treble.view()), floor);
            }
        }
    }
}

#[test]
fn a_talker_who_is_alone_comes_back_whole_from_a_narrower_band() {
    for rate in [48_000, 44_100] {
        let scene = Scene::in_room(&voices(rate, 0.03)[..1], &ring(3), rate);
        let separation = scene.separate(&Options::default());
        assert_eq!(separation.tracks.nrows(), 1);
        assert!(separation.summary.decisions.top_hertz.is_some());
        let wanted = scene.images.slice(s![0, separation.summary.microphones[0], ..]);
        at_least("the track", -error_db(wanted, separation.tracks.row(0)), 25.0);
    }
}

#[test]
fn bleed_is_taken_out_of_a_faint_treble_too() {
    let scene = Scene::in_room(&voices(48_000, 0.03), &close_to(&[0, 1]), 48_000);
    let debled = unmix::debleed(scene.mix.view(), 48_000, &DebleedOptions::default()).unwrap();
    let [own, heard, cleaned] = [scene.images.slice(s![0, 0, ..]), scene.mix.row(0), debled.tracks.row(0)]
        .map(|signal| band(signal, 11e3..15e3, 48_000));
    at_least("the treble", error_db(own.view(), heard.view()) - error_db(own.view(), cleaned.view()), 15.0);
    assert!(debled.summary.decisions.top_hertz.is_some_and(|top| top < 17e3));
}
