//! No result is lost or mistaken for another, and no file that unmix did not write is touched.

use std::{
    fs::{self, File},
    path::Path,
    time::{Duration, SystemTime},
};

use serde_json::json;

use crate::{
    audio::fixture,
    scenes::{mixture, save},
    shell::Shell,
};

/// When the input of the stored result was last modified, in seconds since 1970.
const RECORDED: u64 = 1_700_000_000;

fn set_time(path: impl AsRef<Path>, seconds: u64) {
    let file = File::options().write(true).open(path).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
}

/// A shell with two recordings of one name, size and time, and Monday's result in `out`.
fn with_two_days() -> Shell {
    let shell = Shell::new();
    for (seed, name) in [(1, "mon/take.wav"), (2, "tue/take.wav")] {
        save(shell.path(name), mixture(seed, 2).view());
        set_time(shell.path(name), RECORDED);
    }
    shell.run("batch mon -o out -n 2", 0);
    shell
}

#[test]
fn another_recordings_result_is_neither_replaced_nor_passed_off_as_done() {
    let shell = with_two_days();
    let mondays = shell.contents("out/take.wav");
    shell.run("batch tue -o out -n 2", 1).says("the result of another recording").says("0 unchanged");
    fs::remove_dir_all(shell.path("mon")).unwrap();
    shell.run("batch tue -o out -n 2", 1).says("the result of another recording");
    assert!(shell.contents("out/take.wav") == mondays);
    shell.run("batch tue -o out -n 2 --force", 0).says("1 done");
    assert!(shell.contents("out/take.wav")["source-1.wav"] != mondays["source-1.wav"]);
}

#[test]
fn a_collection_that_was_moved_or_copied_resumes() {
    let shell = with_two_days();
    fs::rename(shell.path("mon"), shell.path("monday")).unwrap();
    fs::rename(shell.path("out"), shell.path("tracks")).unwrap();
    shell.run("batch monday -o tracks -n 2", 0).says("0 done, 1 unchanged");
    set_time(shell.path("monday/take.wav"), RECORDED + 5);
    shell.run("batch monday -o tracks -n 2", 0).says("1 done");
    assert_eq!(fs::read_dir(shell.path("tracks")).unwrap().count(), ["take.wav", "summary.csv"].len());
}

#[test]
fn the_result_of_a_card_that_was_used_again_is_kept_beside_the_new_one() {
    let shell = with_two_days();
    let mondays = shell.contents("out/take.wav");
    fs::rename(shell.path("tue/take.wav"), shell.path("mon/take.wav")).unwrap();
    let ran = shell.run("batch mon -o out -n 2", 0);
    let kept = ran.says("1 done").messages.split("is kept in ").nth(1).unwrap().lines().next().unwrap();
    assert!(shell.contents(kept) == mondays);
    assert!(shell.contents("out/take.wav")["source-1.wav"] != mondays["source-1.wav"]);
    shell.run("batch mon -o out -n 2", 0).says("1 unchanged");
}

#[test]
fn an_edited_track_stays_and_an_emptied_one_is_made_again() {
    let shell = with_two_days();
    let written = shell.contents("out/take.wav");
    shell.put("out/take.wav/source-2.wav", "");
    shell.run("batch mon -o out -n 2", 0).says("1 done");
    assert!(shell.contents("out/take.wav") == written);

    // One sample of a track that the next run would not even write.
    let mut edited = written["source-2.wav"].clone();
    edited[1000] ^= 1;
    shell.put("out/take.wav/source-2.wav", &edited);
    shell.run("batch mon -o out -n 1", 1).says("source-2.wav: it has been changed since it was written");
    assert!(shell.contents("out/take.wav")["source-2.wav"] == edited);

    shell.put("out/take.wav/source-2.wav", &edited[..5000]);
    shell.run("batch mon -o out -n 2", 0).says("1 unchanged").says("warning: source-2.wav has been changed");
    shell.run("batch mon -o out -n 2 --force", 0).says("source-2.wav was not as unmix wrote it");
    let mut found = shell.contents("out/take.wav");
    assert!(found.remove("edited-1/source-2.wav").unwrap() == edited[..5000] && found == written);
}

#[cfg(unix)]
#[test]
fn only_plain_files_that_unmix_wrote_inside_the_result_are_removed() {
    let shell = with_two_days();
    std::os::unix::fs::symlink("../../tue", shell.path("out/take.wav/link")).unwrap();
    shell.put("out/take.wav/folder/notes.txt", "mine");
    shell.put("out/take.wav/notes.txt", "mine");
    let mut manifest = shell.manifest("out/take.wav");
    for name in ["link/take.wav", "link", "folder", "notes.txt"] {
        manifest["files"].as_array_mut().unwrap().push(json!(name));
        if name != "notes.txt" {
            manifest["digests"][name] = manifest["digests"]["source-1.wav"].clone();
        }
    }
    shell.put("out/take.wav/unmix.json", manifest.to_string());
    shell.run("separate mon/take.wav -n 2 -o out/take.wav --force", 0);
    for name in ["link/take.wav", "folder/notes.txt", "notes.txt"] {
        assert!(shell.path("out/take.wav").join(name).is_file(), "{name}");
    }

    std::os::unix::fs::symlink("../../tue", shell.path("out/take.wav/report")).unwrap();
    shell.run("separate mon/take.wav -n 2 -o out/take.wav --force --report", 1).says("report: a link");
    assert_eq!(shell.names("tue"), ["take.wav"]);
}

/// `stored/version-1` was written by unmix 0.1.0, with the folder in its input's path replaced.
#[test]
fn a_result_of_format_version_1_opens_resumes_and_is_replaced_with_care() {
    let (shell, batch) = (Shell::new(), "batch in -o out -n 1 --format i16 --method ica");
    shell.put("in/chirps.flac", fs::read(fixture("chirps.flac")).unwrap());
    for name in ["source-1.wav", "residual.wav", "unmix.json"] {
        shell.put(&format!("out/chirps.flac/{name}"), fs::read(fixture("../stored/version-1").join(name)).unwrap());
    }
    let as_stored = shell.text("out/chirps.flac/unmix.json");
    // Another version of the program would be a reason of its own to separate again.
    let stored = as_stored.replace("0.1.0", env!("CARGO_PKG_VERSION"));
    shell.put("out/chirps.flac/unmix.json", &stored);
    shell.run(batch, 1).says("the result of another recording");

    set_time(shell.path("in/chirps.flac"), RECORDED);
    shell.run(batch, 0).says("0 done, 1 unchanged");
    assert!(shell.text("out/summary.csv").contains("chirps.flac,unchanged,1,1.000"));
    assert_eq!(shell.text("out/chirps.flac/unmix.json"), stored);
    let scores = shell.run("eval out/chirps.flac -m in/chirps.flac -r out/chirps.flac/source-1.wav", 0).out;
    assert!(scores.contains("100.00"), "{scores}");

    fs::remove_file(shell.path("out/chirps.flac/residual.wav")).unwrap();
    set_time(shell.path("out/chirps.flac/unmix.json"), RECORDED + 10);
    shell.run(batch, 1).says("source-1.wav: it has been changed");
    set_time(shell.path("out/chirps.flac/source-1.wav"), RECORDED + 9);
    shell.run(batch, 0).says("1 done");
    assert_eq!(shell.manifest("out/chirps.flac")["format_version"], 2);

    // As it was stored, it is made again once, and then stands.
    shell.put("out/chirps.flac/unmix.json", as_stored);
    for name in ["turns.rttm", "turns.txt"] {
        fs::remove_file(shell.path("out/chirps.flac").join(name)).unwrap();
    }
    shell.run(batch, 0).says("1 done");
    shell.run(batch, 0).says("0 done, 1 unchanged");
}

#[test]
fn a_result_of_a_later_format_version_is_left_alone() {
    let shell = with_two_days();
    let mut manifest = shell.manifest("out/take.wav");
    manifest["format_version"] = json!(99);
    shell.put("out/take.wav/unmix.json", manifest.to_string());
    shell.run("batch mon -o out -n 2", 1).says("there is a result already").says("its format version is 99");
    assert_eq!(shell.manifest("out/take.wav"), manifest);
}
