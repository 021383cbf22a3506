//! Sources that move, against the still room and against geometry.

use std::f64::consts::TAU;

use ndarray::{Array1, ArrayView1, s};
use unmix::room::{Error, Position, SPEED_OF_SOUND, Shoebox, Trajectory, render, white_noise};

use crate::room::{RATE, distance};

const ROOM: Shoebox = Shoebox { size: [6.0, 4.7, 2.8], rt60: 0.25 };
const MICROPHONES: [Position; 2] = [[2.7, 2.2, 1.2], [2.85, 2.2, 1.2]];
const SEAT: Position = [1.6, 3.0, 1.4];
const SECOND: usize = RATE as usize;

fn error_db(wanted: ArrayView1<f32>, got: ArrayView1<f32>) -> f32 {
    10.0 * ((&got - &wanted).pow2().sum() / wanted.pow2().sum()).log10()
}

fn tone(hertz: f64, length: usize) -> Array1<f32> {
    Array1::from_shape_fn(length, |n| (TAU * hertz * n as f64 / f64::from(RATE)).sin() as f32)
}

/// A [`tone`] from a point that is at `place` at each time: sin(2πfτ) / d(τ), where τ + d(τ) / c is the time it is heard.
fn tone_from(place: impl Fn(f64) -> Position, microphone: Position, hertz: f64, length: usize) -> Array1<f32> {
    Array1::from_shape_fn(length, |n| {
        let heard = n as f64 / f64::from(RATE);
        let spoken = (0..5).fold(heard, |spoken, _| heard - distance(place(spoken), microphone) / SPEED_OF_SOUND);
        ((TAU * hertz * spoken).sin() / distance(place(spoken), microphone)) as f32
    })
}

#[test]
fn a_source_that_stands_still_sounds_as_it_does_through_fixed_responses() {
    for (rt60, rate, length) in [(0.0, 8000, 3000), (0.01, 4000, 900), (0.25, RATE, 9001), (0.15, 44_100, 12_000)] {
        let room = Shoebox { rt60, ..ROOM };
        let dry = white_noise(1, length, 1);
        let fixed = render(dry.row(0), room.responses(SEAT, &MICROPHONES, rate).unwrap().view());
        let moving = room.render_moving(dry.row(0), &Trajectory::still(SEAT), &MICROPHONES, rate).unwrap();
        for (fixed, moving) in fixed.outer_iter().zip(moving.outer_iter()) {
            assert!(error_db(fixed, moving) < -50.0, "{rt60} s at {rate} Hz: {} dB", error_db(fixed, moving));
        }
    }
    for length in [0, 1] {
        let heard = ROOM.render_moving(Array1::ones(length).view(), &Trajectory::still(SEAT), &MICROPHONES, RATE);
        assert_eq!(heard.unwrap().dim(), (2, length));
    }
}

#[test]
fn the_direct_sound_follows_the_source_at_every_sample() {
    let walk = Trajectory::walk(&[(0.25, SEAT), (1.25, [3.5, 2.8, 1.6]), (2.0, [3.9, 1.5, 1.6])]).unwrap();
    for trajectory in [walk, Trajectory::still(SEAT).swaying(0.02, 3).unwrap()] {
        for hertz in [300.0, 5000.0] {
            let dry = tone(hertz, 2 * SECOND);
            let heard = Shoebox { rt60: 0.0, ..ROOM }.render_moving(dry.view(), &trajectory, &MICROPHONES, RATE);
            for (heard, microphone) in heard.unwrap().outer_iter().zip(MICROPHONES) {
                let expected = tone_from(|seconds| trajectory.at(seconds), microphone, hertz, dry.len());
                let error = &expected - &heard;
                let worst = error.slice(s![200..]).fold(0.0_f32, |worst, error| worst.max(error.abs()));
                assert!(worst < 0.005, "{hertz} Hz: {worst}");
            }
        }
    }
}

#[test]
fn the_floors_echo_follows_the_source_too() {
    // The other walls are so far away that their echoes come after the RT60, and are left out.
    let room = Shoebox { size: [50.0; 3], rt60: 0.1 };
    let microphone = [25.0, 25.0, 1.0];
    let walk = Trajectory::walk(&[(0.0, [22.0, 26.0, 1.7]), (1.0, [24.0, 26.0, 1.7])]).unwrap();
    let dry = tone(1000.0, SECOND);
    let heard = |room: Shoebox| room.render_moving(dry.view(), &walk, &[microphone], RATE).unwrap();
    let echo = heard(room) - heard(Shoebox { rt60: 0.0, ..room });

    let under_floor = |seconds| [walk.at(seconds)[0], 26.0, -1.7];
    let free_path = 4.0 * 50.0 / 6.0;
    let beta = 1e-3_f64.powf(free_path / (SPEED_OF_SOUND * room.rt60));
    let expected = tone_from(under_floor, microphone, 1000.0, SECOND) * beta as f32;
    assert!(error_db(expected.slice(s![400..]), echo.slice(s![0, 400..])) < -45.0);
}

#[test]
fn a_walker_has_the_reverberation_of_each_place_and_no_clicks() {
    let goal = [4.0, 3.3, 1.6];
    let walk = Trajectory::walk(&[(0.0, SEAT), (2.0, goal)]).unwrap();
    let fixed = |dry: ArrayView1<f32>, place| render(dry, ROOM.responses(place, &MICROPHONES, RATE).unwrap().view());
    let noise = white_noise(1, 3 * SECOND, 2);
    let heard = ROOM.render_moving(noise.row(0), &walk, &MICROPHONES, RATE).unwrap();
    let arrived = s![0, 5 * SECOND / 2..];
    assert!(error_db(fixed(noise.row(0), goal).slice(arrived), heard.slice(arrived)) < -50.0);
    for middle in [0.5, 1.0, 1.5] {
        let around = s![.., ((middle - 0.1) * SECOND as f64) as usize..((middle + 0.1) * SECOND as f64) as usize];
        let ratio = heard.slice(around).pow2().sum() / fixed(noise.row(0), walk.at(middle)).slice(around).pow2().sum();
        assert!((10.0 * ratio.log10()).abs() < 1.0, "at {middle} s: {ratio}");
    }

    // The fourth difference leaves under 2e-4 of a 300 Hz tone, and three times the height of a step.
    let heard = ROOM.render_moving(tone(300.0, 2 * SECOND).view(), &walk, &MICROPHONES, RATE).unwrap();
    let roughness = heard.slice(s![0, SECOND / 2..]).diff(4, ndarray::Axis(0));
    let worst = roughness.fold(0.0_f32, |worst, value| worst.max(value.abs()));
    assert!(worst < 0.002, "{worst}");
}

#[test]
fn a_sway_has_the_size_asked_for_and_follows_its_seed() {
    let sway = |seed| Trajectory::still(SEAT).swaying(0.02, seed).unwrap();
    for seed in 0..8 {
        let trajectory = sway(seed);
        let strayed = Array1::from_shape_fn(6000, |step| distance(trajectory.at(0.1 * step as f64), SEAT));
        assert!((strayed.pow2().mean().unwrap().sqrt() / 0.02 - 1.0).abs() < 0.05);
        assert!(strayed.iter().all(|&metres| metres < 0.05));
        assert!(trajectory == sway(seed) && trajectory.at(1.0) != sway(seed + 1).at(1.0));
    }
}

#[test]
fn impossible_movements_are_refused() {
    for times in [[1.0, 1.0], [2.0, 1.0], [0.0, f64::NAN], [0.0, f64::INFINITY]] {
        assert!(matches!(Trajectory::walk(&times.map(|time| (time, SEAT))), Err(Error::Waypoints)));
    }
    assert!(matches!(Trajectory::walk(&[]), Err(Error::Waypoints)));
    let sprint = |arrival| Trajectory::walk(&[(0.1, [1.0; 3]), (arrival, [3.0, 1.0, 1.0])]);
    assert!(sprint(0.3).is_ok() && matches!(sprint(0.29), Err(Error::Speed { .. })));
    for metres in [-0.01, 0.21, f64::NAN] {
        assert!(matches!(Trajectory::still(SEAT).swaying(metres, 0), Err(Error::Sway(_))));
    }

    let error = |room: Shoebox, trajectory: Trajectory| {
        room.render_moving(Array1::ones(9).view(), &trajectory, &MICROPHONES, RATE).unwrap_err()
    };
    let walk = |from, to| Trajectory::walk(&[(0.0, from), (9.0, to)]).unwrap();
    let swaying = |place| Trajectory::still(place).swaying(0.02, 0).unwrap();
    assert!(matches!(error(ROOM, walk(SEAT, [7.0, 1.0, 1.0])), Error::Outside(_)));
    assert!(matches!(error(ROOM, walk(SEAT, [f64::NAN; 3])), Error::Outside(_)));
    assert!(matches!(error(ROOM, walk([2.7, 1.0, 1.2], [2.7, 3.0, 1.2])), Error::Passing([2.7, ..])));
    assert!(matches!(error(ROOM, swaying([2.85, 2.24, 1.2])), Error::Passing([2.85, ..])));
    assert!(matches!(error(ROOM, swaying([1.0, 4.69, 1.0])), Error::SwaysOutside(_)));
    assert!(error(Shoebox { rt60: 1.71, ..ROOM }, swaying(SEAT)).to_string().contains("0 to 1.7 s for a moving"));
    assert!(matches!(error(Shoebox { rt60: 1.7, ..ROOM }, swaying([9.0; 3])), Error::Outside(_)));
}
