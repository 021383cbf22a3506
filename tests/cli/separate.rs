//! `unmix separate`.

use ndarray::{Array1, Array2, Axis, concatenate, s};
use serde_json::json;
use unmix::audio::{Format, Reader, Writer};

use crate::{
    scenes::{RATE, Scene, likeness, mixture, save},
    shell::Shell,
};

const RESULT: [&str; 6] = ["residual.wav", "source-1.wav", "source-2.wav", "turns.rttm", "turns.txt", "unmix.json"];

/// A shell with `take.wav`.
fn with_take(microphones: usize) -> (Shell, Array2<f32>) {
    let (shell, mixture) = (Shell::new(), mixture(1, microphones));
    save(shell.path("take.wav"), mixture.view());
    (shell, mixture)
}

fn sum_of_result(shell: &Shell, folder: &str) -> Array1<f32> {
    let tracks = RESULT[..3].iter().map(|name| shell.samples(&format!("{folder}/{name}")).row(0).to_owned());
    tracks.reduce(|sum, track| sum + track).unwrap()
}

#[test]
fn the_tracks_are_the_talkers_and_the_summary_and_manifest_tell_of_them() {
    let (shell, mixture) = with_take(2);
    let ran = shell.run("separate take.wav", 0);
    ran.says("Found 2 sources in 4.0 s from 2 microphones at 8000 Hz").says("source-2.wav");
    assert_eq!(ran.out, "");
    assert_eq!(shell.names("separated/take"), RESULT);
    assert_eq!(shell.names("").len(), RESULT.len() + 1);

    let manifest = shell.manifest("separated/take");
    let facts = ["format_version", "sources", "counted", "rate", "length", "warnings"].map(|key| &manifest[key]);
    assert_eq!(json!(facts), json!([2, 2, true, RATE, mixture.ncols(), []]));
    let tracks = [1, 2].map(|k| shell.samples(&format!("separated/take/source-{k}.wav")));
    for (track, entry) in tracks.iter().zip(manifest["tracks"].as_array().unwrap()) {
        let level = 10.0 * track.powi(2).mean().unwrap().log10();
        assert!((entry["level_db"].as_f64().unwrap() - f64::from(level)).abs() < 0.02);
        assert_eq!(entry["microphone"], 1);
    }
    let scene = Scene::new(1, 4.0);
    for talker in 0..2 {
        let image = Array1::from_shape_fn(mixture.ncols(), |n| scene.image(talker, 0, n as f64 / f64::from(RATE)));
        assert!(tracks.iter().any(|track| likeness(image.view(), track.row(0)) > 8.0), "talker {talker} has no track");
    }
}

#[test]
fn the_tracks_and_the_residual_add_up_to_the_reference_microphone() {
    let (shell, mixture) = with_take(3);
    assert_eq!(shell.run("separate take.wav -n 2 --ref-mic 3 -o out/ --quiet", 0).messages, "");
    assert!(likeness(mixture.row(2), sum_of_result(&shell, "out").view()) > 90.0);
    let tracks = shell.samples("out/source-1.wav") + shell.samples("out/source-2.wav");
    assert!(likeness(mixture.row(2), tracks.row(0)) > 20.0, "the residual holds the sound");
}

#[test]
fn the_number_of_threads_changes_no_byte() {
    let (shell, _) = with_take(3);
    shell.run("separate take.wav -o one --threads 1", 0);
    shell.run("separate take.wav -o five --threads 5", 0);
    assert!(shell.contents("one") == shell.contents("five"));
}

#[test]
fn picked_channels_keep_their_numbers() {
    let (shell, mixture) = (Shell::new(), mixture(1, 2));
    let (timecode, dead) =
        (Array2::from_shape_fn((1, 32_000), |(_, n)| (n / 4 % 2) as f32), Array2::zeros((1, 32_000)));
    save(shell.path("take.wav"), concatenate![Axis(0), timecode, dead, mixture].view());
    shell.run("separate take.wav --channels 2,3-4 --ref-mic 4 -n 2 -o out", 0).says("channel 2 is silent");
    let manifest = shell.manifest("out");
    assert_eq!(json!([manifest["microphones"], manifest["tracks"][0]["microphone"]]), json!([[2, 3, 4], 4]));
    assert!(likeness(mixture.row(1), sum_of_result(&shell, "out").view()) > 90.0);

    shell.run("separate take.wav --channels 3-4 --images -n 2 -o images", 0);
    assert_eq!(shell.samples("images/source-1.wav").dim(), mixture.dim());
    shell.run("separate take.wav --channels 2-4 --ref-mic 2", 1).says("microphone 2 is silent");
}

#[test]
fn the_time_reference_is_carried_to_every_track() {
    let shell = Shell::new();
    let mut writer = Writer::create(shell.path("take.wav"), 2, RATE, Format::I24, Some(576_000_000)).unwrap();
    writer.write(mixture(1, 2).view()).unwrap();
    writer.finish().unwrap();
    shell.run("separate take.wav -n 2 -o out", 0);
    for name in &RESULT[..3] {
        assert_eq!(Reader::open(shell.path("out").join(name)).unwrap().time_reference(), Some(576_000_000));
    }
}

#[test]
fn clipping_and_recovery_are_announced_even_when_quiet() {
    let (shell, mixture) = with_take(2);
    save(shell.path("loud.wav"), (mixture * 40.0).view());
    shell.run("separate loud.wav -n 2 --format i16 -o loud --quiet", 0).says("warning: source-1.wav is clipped");
    assert_eq!(hound::WavReader::open(shell.path("loud/source-1.wav")).unwrap().spec().bits_per_sample, 16);

    shell.put("cut.wav", &shell.contents("")["take.wav"][..200_001]);
    shell.run("separate cut.wav -n 2 -o cut --quiet", 0).says("warning: cut.wav: the file is cut off");
    assert_eq!(shell.manifest("cut")["warnings"].as_array().unwrap().len(), 1);
}

#[test]
fn only_force_replaces_a_result_and_it_removes_just_what_was_written() {
    let (shell, _) = with_take(3);
    shell.run("separate take.wav -n 3 -o out", 0);
    shell.put("out/notes.txt", "mine");
    shell.put("out/source-9.wav", "mine too");
    let before = shell.contents("out");
    shell.run("separate take.wav -n 2 -o out", 1).says("--force");
    shell.run("separate missing.wav -o out --force", 1);
    assert!(shell.contents("out") == before);

    shell.run("separate take.wav -n 2 -o out --force", 0);
    assert_eq!(
        shell.names("out"),
        [
            "notes.txt",
            "residual.wav",
            "source-1.wav",
            "source-2.wav",
            "source-9.wav",
            "turns.rttm",
            "turns.txt",
            "unmix.json"
        ]
    );
    assert_eq!(shell.text("out/source-9.wav"), "mine too");
}

#[test]
fn a_file_with_a_tracks_name_is_kept_without_force() {
    let (shell, _) = with_take(2);
    shell.put("out/source-2.wav", "mine");
    shell.run("separate take.wav -n 2 -o out", 1).says("source-2.wav: the file exists already");
    assert_eq!((shell.names("out").len(), shell.text("out/source-2.wav").as_str()), (1, "mine"));
}

#[test]
fn an_input_is_never_overwritten_or_removed() {
    let (shell, _) = with_take(3);
    shell.run("separate take.wav -n 3 --images -o out", 0);
    let before = shell.contents("out");
    for track in [1, 3] {
        shell.run(&format!("separate out/source-{track}.wav -n 2 -o out/../out --force"), 1).says("input");
    }
    assert!(shell.contents("out") == before);
}

#[test]
fn a_manifest_cannot_make_force_delete_outside_its_folder() {
    let (shell, _) = with_take(2);
    shell.run("separate take.wav -n 2 -o out", 0);
    shell.put("precious.txt", "mine");
    let mut manifest = shell.manifest("out");
    manifest["files"] = json!(["../precious.txt", shell.path("precious.txt")]);
    shell.put("out/unmix.json", manifest.to_string());
    shell.run("separate take.wav -n 2 -o out --force", 0);
    assert_eq!(shell.text("precious.txt"), "mine");
}

#[cfg(unix)]
#[test]
fn a_full_disk_leaves_nothing_new_and_the_earlier_result_whole() {
    let (shell, _) = with_take(2);
    shell.run("separate take.wav -n 2 -o out", 0);
    let before = shell.contents("");
    for folder in ["new", "out"] {
        let ran = shell.run_on_a_full_disk(&format!("separate take.wav -n 2 -o {folder} --force"));
        assert_eq!(ran.says(&format!("unmix: {folder}/")).status, 1);
    }
    assert!(shell.contents("") == before);
}

#[test]
fn what_cannot_be_separated_gets_one_line_with_the_file_and_the_cause() {
    let (shell, mixture) = with_take(2);
    save(shell.path("mono.wav"), mixture.slice(s![..1, ..]));
    save(shell.path("doubled.wav"), mixture.select(Axis(0), &[0, 0]).view());
    save(shell.path("zeros.wav"), (&mixture * 0.0).view());
    save(shell.path("blip.wav"), mixture.slice(s![.., 8000..8160]));
    save(shell.path("wide.wav"), Array2::ones((65, 10)).view());
    shell.put("nothing.wav", "");
    shell.put("page.wav", "<html>not found</html>");
    shell.put("folder.wav/inside", "");
    let before = shell.names("");
    for (name, cause) in [
        ("mono.wav", "one channel"),
        ("doubled.wav", "copies"),
        ("zeros.wav", "silent"),
        ("blip.wav", "too short"),
        ("wide.wav", "limit of 64"),
        ("nothing.wav", "empty"),
        ("page.wav", "not an audio file"),
        ("folder.wav", "no recording directly in this folder"),
        ("missing.wav", "os error"),
    ] {
        let ran = shell.run(&format!("separate {name}"), 1);
        assert_eq!(ran.says(&format!("unmix: {name}: ")).says(cause).messages.lines().count(), 1);
    }
    assert!(shell.names("") == before && !shell.path("separated").exists());
}

#[test]
fn a_wrong_call_has_exit_status_2() {
    let (shell, _) = with_take(2);
    for (options, cause) in [
        ("-n 1000", "1 to 16 sources"),
        ("-n 0", "1 to 16 sources"),
        ("--ref-mic 0", "count from 1"),
        ("--ref-mic 3", "no microphone 3"),
        ("--channels 1,2 --ref-mic 3", "not among --channels"),
        ("--channels 1-3", "no channel 3"),
        ("--channels 2-1", "rising range"),
        ("--channels 1,1", "twice"),
        ("--channels 1-99999999999", "limit"),
        ("--layout round", "close, array"),
        ("--window NaN", "limits"),
        ("--threads 0", "limits"),
        ("--method ica --dereverb", "needs --method full"),
    ] {
        shell.run(&format!("separate take.wav {options}"), 2).says(cause);
    }
}

#[test]
fn a_dash_is_not_taken_for_a_stream_or_for_a_name() {
    let (shell, _) = with_take(2);
    for command in ["separate -", "debleed take.wav -", "inspect -", "batch -", "mix -", "eval take.wav -r -"] {
        shell.run(command, 2).says("standard input cannot be read");
    }
    for command in ["separate take.wav -o -", "debleed take.wav -o -", "batch . -o -", "mix a.toml -o -", "man -"] {
        shell.run(command, 2).says("cannot go to standard output");
    }
    assert!(shell.names("") == ["take.wav"] && !shell.path("-").exists());
}
