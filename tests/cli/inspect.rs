//! `unmix inspect`.

use ndarray::{Array2, Axis, array, concatenate, s};
use serde_json::{Value, json};
use unmix::room::white_noise;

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
