//! The real binary on the project's samples.

use std::fs;

use unmix::{audio, metrics};

use crate::shell::{Ran, Shell};

/// By how many dB the source that gains least has a better SDR in its track than at its microphone.
fn least_gain(sample: &str, options: &str, instructions: &str) -> f64 {
    let shell = Shell::new();
    shell.put("take.flac", fs::read(format!("samples/{sample}.flac")).unwrap());
    let mut command = shell.command(&format!("separate take.flac -o out {options}"));
    assert_eq!(Ran::of(command.env("UNMIX_SIMD", instructions)).status, 0);
    let references: Vec<_> =
        fs::read_dir(format!("samples/{sample}.references")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(shell.manifest("out")["sources"], references.len(), "{sample}");
    let mix = shell.samples("take.flac");
    let tracks: Vec<_> = (1..=references.len()).map(|k| shell.samples(&format!("out/source-{k}.wav"))).collect();
    let gain = |path: &std::path::PathBuf| {
        let microphone: usize =
            path.file_stem().unwrap().to_str().unwrap().rsplit_once(".mic").unwrap().1.parse().unwrap();
        let reference = audio::read(path).unwrap().samples;
        let sdr = |signal| metrics::sdr(reference.row(0), signal).unwrap();
        tracks.iter().map(|track| sdr(track.row(0))).fold(f64::MIN, f64::max) - sdr(mix.row(microphone - 1))
    };
    references.iter().map(gain).fold(f64::MAX, f64::min)
}

#[test]
fn a_sample_is_separated_on_the_best_and_on_the_plainest_instruction_set() {
    for (method, floor) in [("ica", 13.0), ("full", 20.0)] {
        for instructions in ["", "sse2"] {
            let gain = least_gain("two-talkers", &format!("--ref-mic 1 --method {method}"), instructions);
            assert!(gain > floor, "{method} {instructions}: {gain:.1} dB");
        }
    }
}

#[test]
fn every_other_sample_has_its_floor() {
    for (sample, options, floor) in [
        ("three-on-array", "", 15.0),
        ("podcast", "", 12.0),
        ("speech-over-music", "", 12.0),
        ("noisy-live-room", "", 9.0),
        ("three-on-two", "", 8.0),
        ("conversation", "", 12.0),
    ] {
        let gain = least_gain(sample, options, "");
        println!("{sample}: {gain:.1} dB");
        assert!(gain > floor, "{sample}: {gain:.1} dB");
    }
}
