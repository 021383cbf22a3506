//! Channels that are judged against each other: deaf ones, copies in disguise, clocks and gains.

use std::f32::consts::{PI, TAU};
use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView1, Axis, s};
use unmix::recording::InMemory;
use unmix::room::{Trajectory, white_noise};
use unmix::{DebleedOptions, Error, Flaw, Options, Warning};

use crate::flaws::spoilt;
use crate::scene::{RATE, Scene, around, at_least, close_to, conversation, error_db, ring, seat, talker, talkers};

const SECONDS: f32 = 24.0;

fn two_in_turn() -> Vec<Array1<f32>> {
    conversation(
        &[&[0.5..3.0, 7.0..9.5, 13.5..16.0, 19.0..21.0], &[3.8..6.5, 10.0..13.0, 16.5..18.5, 21.5..23.5]],
        SECONDS,
    )
}

fn array() -> Scene {
    Scene::in_room(&two_in_turn(), &ring(3), RATE)
}

fn close() -> Scene {
    Scene::in_room(&two_in_turn(), &close_to(&[0, 1]), RATE)
}

fn samples(seconds: Range<f32>) -> Range<usize> {
    (seconds.start * RATE as f32) as usize..(seconds.end * RATE as f32) as usize
}

/// One channel of the mix and of every image through an effect.
fn through(scene: &Scene, channel: usize, effect: impl Fn(ArrayView1<f32>) -> Array1<f32>) -> Scene {
    let mut scene = scene.clone();
    let images = scene.images.index_axis_mut(Axis(1), channel).into_outer_iter_mut();
    for mut row in images.chain([scene.mix.row_mut(channel)]) {
        let changed = effect(row.view());
        row.assign(&changed);
    }
    scene
}

fn with_gain(scene: &Scene, channel: usize, gain: impl Fn(f32) -> f32) -> Scene {
    through(scene, channel, |row| Array1::from_shape_fn(row.len(), |n| row[n] * gain(n as f32 / RATE as f32)))
}

/// As a clock that is so many ppm fast records it, by windowed sinc interpolation.
fn stretched(signal: ArrayView1<f32>, ppm: f64) -> Array1<f32> {
    let sinc = |x: f32| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
    Array1::from_shape_fn(signal.len(), |n| {
        let at = n as f64 / (1.0 + 1e-6 * ppm);
        let near = (at as usize).saturating_sub(11)..signal.len().min(at as usize + 13);
        near.map(|k| (signal[k], (at - k as f64) as f32)).map(|(sample, x)| sample * sinc(x) * sinc(x / 12.0)).sum()
    })
}

fn warnings(mix: &Array2<f32>) -> Vec<Warning> {
    unmix::inspect(&mut InMemory::new(mix.view(), RATE)).unwrap().warnings
}

/// Asserts that there is one warning, which names the channel and the times, and returns its flaw.
#[track_caller]
fn only(warnings: &[Warning], channel: usize, times: Option<Range<f32>>) -> Flaw {
    let [warning] = warnings else { panic!("{warnings:?}") };
    let is_near = |(a, b): (&Range<f32>, &Range<f32>)| (a.start - b.start).abs().max((a.end - b.end).abs()) < 0.7;
    assert_eq!((warning.channel, warning.times.len()), (Some(channel), times.iter().len()), "{warning:?}");
    assert!(warning.times.iter().zip(&times).all(is_near), "{warning:?}");
    warning.flaw.clone()
}

/// How far under the true tracks the error of `debleed` lies, at worst.
fn debled_db(scene: &Scene) -> (f32, Vec<Warning>) {
    let debled = unmix::debleed(scene.mix.view(), RATE, &DebleedOptions::default()).unwrap();
    let db = |k: usize| -error_db(scene.images.slice(s![k, k, ..]), debled.tracks.row(k));
    (db(0).min(db(1)), debled.summary.warnings)
}

#[test]
fn a_deaf_channel_is_left_out_only_where_it_is_deaf() {
    let scene = array();
    let (level, length) = (scene.mix.std(0.0), scene.mix.ncols());
    let hiss = white_noise(1, length, 1).remove_axis(Axis(0)) * level;
    let hum = Array1::from_shape_fn(length, |n| level * (TAU * (n % 160) as f32 / 160.0).sin()) + &hiss * 0.01;
    let replaced = |seconds: Range<f32>, by: &Array1<f32>| {
        spoilt(&scene, |mix| mix.slice_mut(s![2, samples(seconds.clone())]).assign(&by.slice(s![samples(seconds)])))
    };
    let bass = through(&scene, 2, |row| {
        let mut row = row.to_owned();
        (0..6).for_each(|_| row.accumulate_axis_inplace(Axis(0), |&before, now| *now = before + 0.1 * (*now - before)));
        row
    });
    let two = Scene::in_room(&two_in_turn(), &ring(3)[..2], RATE);
    // Near the noise, the shorter blocks around a fault cost a few dB more.
    let floor = (two.worst(&two.separate(&Options::default())) - 3.0).min(43.0);
    for (flawed, flaw, times) in [
        (replaced(0.0..SECONDS, &(&hiss * 30.0)), Flaw::Static, None),
        (replaced(0.0..SECONDS, &hum), Flaw::Static, None),
        (bass, Flaw::OnlyBass, None),
        (replaced(8.0..15.0, &(&hiss * 30.0)), Flaw::TurnsToStatic, Some(8.0..15.0)),
        (replaced(8.0..15.0, &(&hiss * 1e-3)), Flaw::DropsOut, Some(8.0..15.0)),
    ] {
        let separation = flawed.separate(&Options::default());
        assert_eq!(only(&separation.summary.warnings, 2, times), flaw);
        assert_eq!(separation.tracks.nrows(), 2, "{flaw:?}");
        at_least(&format!("{flaw:?}"), scene.worst(&separation), floor);
    }
    let pair = replaced(0.0..SECONDS, &hiss).mix.select(Axis(0), &[0, 2]);
    let refusal = unmix::separate(pair.view(), RATE, &Options::default()).unwrap_err().to_string();
    assert!(refusal.starts_with("channel 2 holds only static"), "{refusal}");
}

#[test]
fn debleeding_gives_a_stretch_of_static_back_as_it_was() {
    let (scene, during) = (close(), samples(6.0..10.0));
    let hiss = white_noise(1, during.len(), 1) * scene.mix.std(0.0);
    let mix = spoilt(&scene, |mix| mix.slice_mut(s![1..2, during.clone()]).assign(&hiss)).mix;
    let debled = unmix::debleed(mix.view(), RATE, &DebleedOptions::default()).unwrap();
    assert_eq!(only(&debled.summary.warnings, 1, Some(6.0..10.0)), Flaw::TurnsToStatic);
    assert_eq!(debled.tracks.slice(s![1..2, during]), hiss);
}

#[test]
fn a_dropout_is_no_processed_output() {
    let scene = Scene::in_room(&two_in_turn(), &ring(4), RATE);
    let mix = spoilt(&scene, |mix| mix.slice_mut(s![1, samples(8.0..15.0)]).fill(0.0)).mix;
    assert_eq!(only(&warnings(&mix), 1, Some(8.0..15.0)), Flaw::Missing(7.0));
}

#[test]
fn healthy_channels_are_not_blamed() {
    let (scene, dry) = (close(), two_in_turn());
    let (level, length) = (scene.mix.std(0.0), scene.mix.ncols());
    let hiss = white_noise(1, length, 1).remove_axis(Axis(0)) * level;
    let instead = |sound: Array1<f32>| spoilt(&scene, |mix| mix.row_mut(1).assign(&sound)).mix;
    let speaks = |seconds: f32| dry[1][((seconds * RATE as f32) as usize).min(length - 1)] != 0.0;
    let after = |seconds: f32| Array1::from_shape_fn(length, |n| f32::from(n as f32 > seconds * RATE as f32));
    let path = Trajectory::walk(&[(0.0, around(1.2, 0.15)), (12.0, around(1.2, 0.35))]).unwrap();
    let voices = talkers(2, 12.0, RATE);
    let broadside = [around(0.02, 0.28), around(0.02, 0.78)];
    for (name, mix) in [
        ("a line input", instead(&dry[1] * level / 0.03 + &hiss * 0.01)),
        ("a guest of few words", instead(&dry[1] * level / 0.01 * after(22.5) + &hiss * 0.2)),
        ("a gate", with_gain(&scene, 1, |seconds| if speaks(seconds) { 1.0 } else { 0.1 }).mix),
        ("a fan at one microphone", instead(&scene.mix.row(1) + &hiss * 0.1 * after(11.0))),
        ("a walker", Scene::moving(&voices[..1], std::slice::from_ref(&path), &ring(2)).mix),
        ("a walker and a sitter", Scene::moving(&voices, &[path, Trajectory::still(seat(2))], &ring(2)).mix),
        ("one talker at broadside", Scene::in_room(&voices[..1], &broadside, RATE).mix),
        ("dither", white_noise(2, length, 2).mapv(|noise| (noise / 2.0).round().clamp(-1.0, 1.0) / 32768.0)),
    ] {
        assert_eq!(warnings(&mix), [], "{name}");
    }
}

#[test]
fn mono_with_hiss_is_refused_as_mono_unless_a_second_source_shows() {
    let one = Scene::plain(2, 2, 10.0).mix.select(Axis(0), &[0, 0]) * ndarray::array![[1.0], [-0.6]];
    let mut mix = &one + white_noise(2, one.ncols(), 1) * 0.005 * one.std(0.0);
    assert!(matches!(unmix::separate(mix.view(), RATE, &Options::default()), Err(Error::IdenticalChannels)));
    assert!(matches!(unmix::debleed(mix.view(), RATE, &DebleedOptions::default()), Err(Error::IdenticalChannels)));
    mix.slice_mut(s![1, samples(4.0..5.0)]).scaled_add(one.std(0.0) / 0.03, &talker(7, 1.0, RATE));
    assert!(warnings(&mix).iter().all(|warning| warning.flaw == Flaw::Inverted));
}

#[test]
fn a_second_clock_is_made_up_for_and_each_track_keeps_its_timing() {
    let is_own_clock = |flaw: Flaw, ppm: f32| matches!(flaw, Flaw::OwnClock(found) if (found - ppm).abs() < 3.0);
    let scene = close();
    let (db, warnings) = debled_db(&through(&scene, 1, |row| stretched(row, -80.0)));
    assert!(is_own_clock(only(&warnings, 1, None), -80.0), "{warnings:?}");
    at_least("debled", db, f64::from(debled_db(&scene).0).min(28.0) - 3.0);

    let scene = array();
    let drifting = through(&scene, 0, |row| stretched(row, 50.0));
    let separation = drifting.separate(&Options::default());
    assert!(is_own_clock(only(&separation.summary.warnings, 0, None), 50.0), "{:?}", separation.summary);
    at_least(
        "separated",
        drifting.worst(&separation),
        scene.worst(&scene.separate(&Options::default())).min(25.0) - 3.0,
    );
    let sum = separation.tracks.sum_axis(Axis(0)) + separation.residual.unwrap();
    at_least("the sum", -error_db(drifting.mix.row(0), sum.view()), 35.0);
}

#[test]
fn a_turned_knob_is_followed_and_stays_in_the_tracks() {
    let turned = |db: f32| move |seconds: f32| 10f32.powf(db / 20.0 * (2.0 * (seconds - 11.0)).clamp(0.0, 1.0));
    let is_change = |flaw: Flaw, db: f32| matches!(flaw, Flaw::GainChange(found) if (found - db).abs() < 0.7);
    let scene = close();
    let (db, warnings) = debled_db(&with_gain(&scene, 1, turned(12.0)));
    assert!(is_change(only(&warnings, 1, Some(11.0..11.5)), 12.0), "{warnings:?}");
    at_least("debled", db, f64::from(debled_db(&scene).0).min(28.0) - 4.0);

    let scene = array();
    let changing = with_gain(&scene, 0, turned(-9.0));
    let separation = changing.separate(&Options::default());
    assert!(is_change(only(&separation.summary.warnings, 0, Some(11.0..11.5)), -9.0), "{:?}", separation.summary);
    at_least(
        "separated",
        changing.worst(&separation),
        scene.worst(&scene.separate(&Options::default())).min(25.0) - 3.0,
    );
}

#[test]
fn a_sibilant_that_swings_across_the_scale_is_mended_only_if_it_wrapped_around() {
    let mut hiss = white_noise(1, samples(0.0..0.3).len(), 3).remove_axis(Axis(0));
    (2..hiss.len()).for_each(|n| hiss[n] -= 1.5 * hiss[n - 1] + 0.85 * hiss[n - 2]);
    let mut loud = close().mix;
    loud /= 2.0 * loud.fold(0.0, |peak, sample| sample.abs().max(peak));
    loud.slice_mut(s![0, samples(2.0..2.3)]).assign(&(&hiss * (0.7 / hiss.std(0.0))));
    let wrapped = |spoil: fn(f32) -> f32| {
        let flaws = warnings(&loud.mapv(spoil)).into_iter().map(|warning| warning.flaw);
        flaws.map(|flaw| if let Flaw::Wrapped(samples) = flaw { samples } else { 0 }).sum::<usize>()
    };
    let over = loud.iter().filter(|sample| sample.abs() > 1.0).count();
    let found = wrapped(|x| (x + 1.0).rem_euclid(2.0) - 1.0);
    assert!(found.abs_diff(over) < over / 8, "{found} of {over}");
    assert_eq!([wrapped(|x| x.clamp(-1.0, 1.0)), wrapped(|x| (30.0 * x).clamp(-1.0, 1.0))], [0, 0]);
}

#[test]
fn peaks_that_wrap_around_are_put_back_and_clipping_on_a_close_microphone_is_told() {
    let scene = close();
    let loud = &scene.mix * (1.3 / scene.mix.row(0).fold(0.0, |peak, sample| sample.abs().max(peak)));
    let debleed = |spoil: fn(f32) -> f32| {
        let mut mix = loud.clone();
        mix.row_mut(0).mapv_inplace(spoil);
        unmix::debleed(mix.view(), RATE, &DebleedOptions::default()).unwrap()
    };
    let (whole, wrapped) = (debleed(|x| x), debleed(|x| if x.abs() > 1.0 { x - 2.0 * x.signum() } else { x }));
    let over = loud.row(0).iter().filter(|sample| sample.abs() > 1.0).count();
    assert_eq!(wrapped.summary.warnings[0].flaw, Flaw::Wrapped(over));
    at_least("unwrapped", -error_db(whole.tracks.row(0), wrapped.tracks.row(0)), 60.0);
    let clipped = debleed(|x| x.clamp(-0.6, 0.6)).summary.warnings;
    assert!(matches!(clipped[..], [Warning { channel: Some(0), flaw: Flaw::StaysClipped(_), .. }]), "{clipped:?}");
    assert!(!clipped[0].times.is_empty());
}
