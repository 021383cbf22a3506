//! The simulated room against geometry and the theory of diffuse sound.

use std::f64::consts::{LN_10, PI, TAU};

use ndarray::{Array2, ArrayView1, s};
use num_complex::Complex64;
use unmix::room::{Error, Position, SPEED_OF_SOUND, Shoebox, diffuse_noise, render, white_noise};

pub const RATE: u32 = 16_000;

pub fn distance(a: Position, b: Position) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

fn spectrum_at(signal: ArrayView1<f32>, hz: f64) -> Complex64 {
    let turn = -TAU * hz / f64::from(RATE);
    signal.indexed_iter().map(|(t, &sample)| Complex64::from_polar(f64::from(sample), turn * t as f64)).sum()
}

/// T30: twice the time in which Schroeder's backward integral falls from -5 to -35 dB.
fn decay_time(response: ArrayView1<f32>) -> f64 {
    let total: f64 = response.iter().map(|&tap| f64::from(tap).powi(2)).sum();
    let reaches = |db: f64| {
        let mut left = total;
        let is_below = |&tap: &f32| {
            left -= f64::from(tap).powi(2);
            left < total * 10f64.powf(db / 10.0)
        };
        response.iter().position(is_below).unwrap() as f64 / f64::from(RATE)
    };
    2.0 * (reaches(-35.0) - reaches(-5.0))
}

#[test]
fn the_direct_sound_has_the_delay_and_level_of_its_path() {
    let (source, microphones) = ([1.0, 3.1, 1.6], [[2.4, 2.0, 1.2], [2.43, 2.0, 1.2], [4.9, 0.3, 2.0]]);
    let responses = Shoebox { size: [5.0, 4.0, 2.7], rt60: 0.0 }.responses(source, &microphones, RATE).unwrap();
    for (response, microphone) in responses.outer_iter().zip(microphones) {
        let metres = distance(source, microphone);
        for hz in [100.0, 1000.0, 6000.0] {
            let expected = Complex64::from_polar(1.0 / metres, -TAU * hz * metres / SPEED_OF_SOUND);
            assert!((spectrum_at(response, hz) / expected - 1.0).norm() < 0.01, "{metres} m at {hz} Hz");
        }
    }
}

#[test]
fn the_floor_reflects_on_time_and_as_strongly_as_eyring_says() {
    let (room, source, microphone) =
        (Shoebox { size: [20.0, 20.0, 10.0], rt60: 1.0 }, [9.0, 10.0, 1.5], [11.0, 10.0, 1.0]);
    let response = room.responses(source, &[microphone], RATE).unwrap();
    let metres = distance([9.0, 10.0, -1.5], microphone);
    let arrival = metres / SPEED_OF_SOUND * f64::from(RATE);
    let start = arrival as usize - 20;
    let echo = spectrum_at(response.slice(s![0, start..start + 40]), 1000.0);

    let (volume, surface) = (4000.0, 1600.0);
    let absorption = 1.0 - (-24.0 * LN_10 * volume / (SPEED_OF_SOUND * surface * room.rt60)).exp();
    let phase = -TAU * 1000.0 * (arrival - start as f64) / f64::from(RATE);
    assert!((echo / Complex64::from_polar((1.0 - absorption).sqrt() / metres, phase) - 1.0).norm() < 0.01);
}

#[test]
fn the_decay_takes_the_time_asked_for() {
    for (size, rt60) in
        [([4.0, 3.5, 2.5], 0.2), ([6.0, 5.0, 3.0], 0.5), ([12.0, 3.0, 2.5], 0.6), ([20.0, 14.0, 8.0], 1.5)]
    {
        let at = |shares: [f64; 3]| [0, 1, 2].map(|axis| shares[axis] * size[axis]);
        let response = Shoebox { size, rt60 }.responses(at([0.21, 0.3, 0.55]), &[at([0.7, 0.62, 0.4])], RATE).unwrap();
        let measured = decay_time(response.row(0));
        assert!((measured / rt60 - 1.0).abs() < 0.05, "{size:?}: {measured} s for {rt60} s");
    }
}

#[test]
fn reverberation_is_as_loud_as_sabines_room_constant_says() {
    let (source, microphone) = ([1.3, 1.7, 1.6], [4.1, 3.2, 1.2]);
    let response = Shoebox { size: [6.0, 5.0, 3.0], rt60: 0.8 }.responses(source, &[microphone], RATE).unwrap();
    let reverberant = f64::from(response.pow2().sum()) - distance(source, microphone).powi(-2);
    let (absorbing_area, surface) = (0.161 * 90.0 / 0.8, 126.0);
    let expected = 16.0 * PI * (1.0 - absorbing_area / surface) / absorbing_area;
    assert!((10.0 * (reverberant / expected).log10()).abs() < 1.0, "{reverberant} against {expected}");
}

#[test]
fn impossible_rooms_are_refused() {
    let room = Shoebox { size: [5.0, 4.0, 3.0], rt60: 0.3 };
    let (source, microphones) = ([1.0; 3], [[2.0; 3]]);
    let error = |room: Shoebox, source, rate| room.responses(source, &microphones, rate).unwrap_err();
    assert!(matches!(error(Shoebox { size: [5.0, f64::NAN, 3.0], ..room }, source, RATE), Error::Size(_)));
    assert!(matches!(error(Shoebox { rt60: -1.0, ..room }, source, RATE), Error::Rt60 { .. }));
    assert!(matches!(error(Shoebox { rt60: 300.0, ..room }, source, RATE), Error::Rt60 { .. }));
    assert!(matches!(error(room, [1.0, 4.5, 1.0], RATE), Error::Outside(_)));
    assert!(matches!(error(room, microphones[0], RATE), Error::Touching(_)));
    assert!(matches!(error(room, source, 0), Error::Rate(0)));
}

#[test]
fn the_longest_rt60_that_a_refusal_states_is_the_limit() {
    for (size, stated) in
        [([5.0, 4.0, 2.7], "3.2"), ([3.0, 2.0, 2.5], "2.1"), ([6.0, 5.0, 3.0], "3.8"), ([99.0; 3], "20.0")]
    {
        // The source is checked after the RT60, so one outside shows that the RT60 passed, without seconds of rendering.
        let error = |rt60| Shoebox { size, rt60 }.responses([-1.0; 3], &[[1.0; 3]], RATE).unwrap_err();
        let longest: f64 = stated.parse().unwrap();
        assert!(error(longest + 0.001).to_string().contains(&format!("limits of 0 to {stated} s")), "{size:?}");
        assert!(matches!(error(longest), Error::Outside(_)), "{size:?}");
    }
}

#[test]
fn rendering_is_convolution() {
    for (length, taps) in [(0, 5), (5, 0), (1, 1), (300, 1000), (9000, 70), (7000, 2100)] {
        let (dry, responses) = (white_noise(1, length, 1), white_noise(2, taps, 2));
        let naive = Array2::from_shape_fn((2, length), |(microphone, t)| {
            (0..taps.min(t + 1)).map(|tap| responses[[microphone, tap]] * dry[[0, t - tap]]).sum::<f32>()
        });
        assert!((render(dry.row(0), responses.view()) - naive).iter().all(|error| error.abs() < 2e-3));
    }
}

#[test]
fn diffuse_noise_has_the_coherence_of_a_diffuse_field() {
    let spacing = 0.1;
    let noise = diffuse_noise(&[[1.0, 1.0, 1.0], [1.0 + spacing, 1.0, 1.0]], 8 * RATE as usize, RATE, 7).unwrap();
    assert!((noise.pow2().mean().unwrap() - 1.0).abs() < 0.05);
    // Differencing flattens the spectrum, so that low frequencies do not leak into the frames' bins.
    let noise = &noise.slice(s![.., 1..]) - &noise.slice(s![.., ..-1]);
    for hz in [500.0, 1000.0, 1750.0, 2500.0] {
        let (mut cross, mut power) = (0.0, 0.0);
        for frame in noise.exact_chunks((2, 128)) {
            let (a, b) = (spectrum_at(frame.row(0), hz), spectrum_at(frame.row(1), hz));
            cross += (a * b.conj()).re;
            power += (a.norm_sqr() + b.norm_sqr()) / 2.0;
        }
        let kd = TAU * hz * spacing / SPEED_OF_SOUND;
        assert!((cross / power - kd.sin() / kd).abs() < 0.08, "{hz} Hz: {}", cross / power);
    }
}

#[test]
fn a_seed_gives_the_diffuse_noise_that_it_gave_in_the_first_release() {
    let noise = diffuse_noise(&[[1.0, 1.0, 1.0], [1.5, 1.2, 1.0]], 12_000, RATE, 3).unwrap();
    let rms = noise.pow2().mean().unwrap().sqrt();
    // From `unmix mix` 0.1.0, scaled to an RMS of 1.
    for (sample, expected) in [(0, [-1.67937, -1.75024]), (4000, [0.41869, -0.27468]), (11_999, [0.93003, 0.79995])] {
        for (value, expected) in noise.column(sample).iter().zip(expected) {
            assert!((value / rms - expected).abs() < 5e-5, "sample {sample}: {} against {expected}", value / rms);
        }
    }
}
