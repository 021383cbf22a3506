//! `unmix inspect`.

use std::f32::consts::TAU;

use ndarray::{Array1, Array2, Axis, array, concatenate, s};
use serde_json::{Value, json};
use unmix::{
    audio::{self, Format},
    room::white_noise,
};

use crate::{
    scenes::{mixture, save},
    shell::Shell,
};

#[test]
fn the_table_and_the_json_tell_the_same_levels_and_flaws() {
    let (shell, mixture) = (Shell::new(), mixture(1, 3));
    save(shell.path("take.wav"), concatenate![Axis(0), mixture, Array2::zeros((1, 32_000))].view());
    let json: Value = serde_json::from_str(&shell.run("inspect take.wav --channels 2-4 --json", 0).out).unwrap();
    assert_eq!(json!([json["format_version"], json["rate"], json["length"]]), json!([1, 8000, 32_000]));
    let (first, level) = (&json["channels"][0], 20.0 * mixture.row(1).std(0.0).log10());
    assert_eq!(first["channel"], 2);
    assert!((first["rms_db"].as_f64().unwrap() - f64::from(level)).abs() < 0.05);
    assert!(json["warnings"][0].as_str().unwrap().contains("channel 4 is silent"));

    let table = shell.run("inspect take.wav --channels 2-4", 0).out;
    assert!(table.starts_with("3 channels at 8000 Hz, 4.0 s (32000 samples)"), "{table}");
    assert!(
        table.contains(&format!("      2  {level:8.1}")) && table.contains("warning: channel 4 is silent"),
        "{table}"
    );
    let rows = table.lines().skip_while(|line| !line.starts_with("band")).skip(1).take_while(|line| !line.is_empty());
    assert_eq!(rows.count(), json["bands"].as_array().unwrap().len());
}

#[test]
fn a_file_that_cannot_be_separated_can_still_be_inspected() {
    let shell = Shell::new();
    save(shell.path("mono.wav"), mixture(1, 1).view());
    save(shell.path("silent.wav"), Array2::zeros((2, 100)).view());
    assert!(shell.run("inspect mono.wav", 0).out.starts_with("1 channel at 8000 Hz"));
    assert!(shell.run("inspect silent.wav", 0).out.contains("-200.0"));
}

fn findings(shell: &Shell, file: &str) -> Value {
    serde_json::from_str(&shell.run(&format!("inspect {file} --json"), 0).out).unwrap()
}

#[test]
fn the_samples_noise_and_reverberation_are_those_of_their_recipes() {
    let shell = Shell::new();
    let of_sample = |scene: &str| {
        shell.put("take.flac", std::fs::read(format!("{}/samples/{scene}.flac", env!("CARGO_MANIFEST_DIR"))).unwrap());
        findings(&shell, "take.flac")["acoustics"].clone()
    };
    for (scene, snr_db, rt60) in [("podcast", 45.0, 0.25), ("two-talkers", 40.0, 0.3), ("noisy-live-room", 15.0, 0.7)] {
        let found = of_sample(scene);
        assert!((found["over_floor_db"].as_f64().unwrap() - snr_db).abs() < 2.5, "{scene}: {found}");
        assert!((found["reverberation_seconds"].as_f64().unwrap() / rt60 - 1.0).abs() < 0.3, "{scene}: {found}");
    }
    let music = of_sample("speech-over-music");
    assert_eq!(json!([music["has_pauses"], music["reverberation_seconds"]]), json!([false, null]));
}

#[test]
fn inserted_silence_fades_and_hum_do_not_make_a_recording_quiet() {
    let shell = Shell::new();
    let sample =
        |scene: &str| audio::read(format!("{}/samples/{scene}.flac", env!("CARGO_MANIFEST_DIR"))).unwrap().samples;
    let verdict = |samples: Array2<f32>| {
        let dithered = white_noise(samples.nrows(), samples.ncols(), 1) * 1.5e-5 + samples;
        audio::write(shell.path("take.wav"), dithered.view(), 16_000, Format::I16).unwrap();
        let over_floor_db = findings(&shell, "take.wav")["acoustics"]["over_floor_db"].as_f64().unwrap();
        (shell.run("inspect take.wav", 0).out, over_floor_db)
    };
    let noisy = sample("noisy-live-room");
    let (pad, length) = (Array2::zeros((noisy.nrows(), 32_000)), noisy.ncols());
    let faded =
        |samples: f32| &noisy * Array1::from_shape_fn(length, |t| (t.min(length - t) as f32 / samples).min(1.0));
    for (edit, samples) in [
        ("padded", concatenate![Axis(1), pad, noisy, noisy, noisy, noisy, noisy]),
        ("parted", concatenate![Axis(1), noisy, pad, noisy, pad]),
        ("faded", faded(8000.0)),
        ("slowly faded", faded(32_000.0)),
        ("faded into silence", concatenate![Axis(1), pad, faded(8000.0), pad]),
    ] {
        let (told, over_floor_db) = verdict(samples);
        assert!(told.contains("Noisy. ") && (over_floor_db - 15.0).abs() < 2.5, "{edit}: {told}");
    }

    let quiet = sample("two-talkers");
    let with_hum = |hz: f32, size: f32| {
        verdict(
            &quiet + Array1::from_shape_fn(quiet.ncols(), |t| size * (TAU * (hz * t as f32 / 16_000.0).fract()).sin()),
        )
        .0
    };
    for hz in [50.0, 60.0] {
        assert!(
            with_hum(hz, 0.2).contains("Hum or rumble. A steady, deep sound is 10 dB louder"),
            "{}",
            with_hum(hz, 0.2)
        );
    }
    assert!(with_hum(120.0, 0.2).contains("Noisy. ") && with_hum(50.0, 0.002).contains("Little noise. "));
}

#[test]
fn pauses_that_are_nearly_silent_are_no_edits() {
    let shell = Shell::new();
    let mut take = mixture(1, 2);
    (0..4).for_each(|second| take.slice_mut(s![.., 8000 * second..8000 * second + 4000]).fill(0.0));
    save(shell.path("take.wav"), (white_noise(2, 32_000, 1) * 1e-5 + take).view());
    let found = &findings(&shell, "take.wav")["acoustics"];
    assert!((found["floor_db"].as_f64().unwrap() + 100.0).abs() < 1.0, "{found}");
}

#[test]
fn a_noise_subspace_shows_only_with_more_microphones_than_sources() {
    const NOISE_DB: f64 = -70.0;
    let shell = Shell::new();
    let mut sources = white_noise(2, 80_000, 1) * 0.05;
    sources.slice_mut(s![.., 30_000..40_000]).fill(0.0);
    let noise = white_noise(4, 80_000, 2) * 10_f32.powf(NOISE_DB as f32 / 20.0);
    save(
        shell.path("take.wav"),
        (array![[1.0, 0.2], [0.2, 1.0], [0.7, 0.7], [0.5, -0.5]].dot(&sources) + noise).view(),
    );
    for (channels, shows) in [("1-4", true), ("1-3", true), ("1-2", false)] {
        let found = findings(&shell, &format!("take.wav --channels {channels}"));
        assert!((found["acoustics"]["floor_db"].as_f64().unwrap() - NOISE_DB).abs() < 1.0, "{found}");
        for band in found["bands"].as_array().unwrap().iter().filter(|band| band["hz"].as_f64().unwrap() > 300.0) {
            assert!((band["floor_db"].as_f64().unwrap() - NOISE_DB).abs() < 2.5, "{channels}: {band}");
            assert_eq!(band["has_noise_subspace"], shows, "{channels}: {band}");
        }
    }
    assert!(shell.run("inspect take.wav --channels 1-2", 0).out.contains("No noise subspace shows"));
}
