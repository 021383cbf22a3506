//! `unmix batch`.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader},
    process::{Child, Stdio},
};

use ndarray::s;
use serde_json::json;

use crate::{
    scenes::{RATE, SECOND, mixture, save, save_mono, save_stamped},
    shell::Shell,
};

/// A shell with `in/take-0.wav` and so on.
fn with_takes(count: u64) -> Shell {
    let shell = Shell::new();
    (0..count).for_each(|take| save(shell.path(format!("in/take-{take}.wav")), mixture(take, 2).view()));
    shell
}

fn table(shell: &Shell, name: &str) -> Vec<Vec<String>> {
    let mut reader = csv::Reader::from_path(shell.path(name)).unwrap();
    assert_eq!(reader.headers().unwrap(), vec!["file", "status", "sources", "duration", "time", "warnings"]);
    reader.deserialize().map(Result::unwrap).collect()
}

fn column(shell: &Shell, index: usize) -> Vec<String> {
    table(shell, "out/summary.csv").into_iter().map(|row| row[index].replace('\\', "/")).collect()
}

/// All under a folder but the summaries, whose times differ from run to run.
fn results(shell: &Shell, folder: &str) -> BTreeMap<String, Vec<u8>> {
    shell.contents(folder).into_iter().filter(|(name, _)| !name.starts_with("summary")).collect()
}

#[test]
fn folders_are_mirrored_and_only_recordings_are_taken() {
    let (shell, take) = (Shell::new(), mixture(1, 2));
    let wanted = ["Día 1/take.flac", "Día 1/take.wav", "Día 1/x/-n, 2.WAV", "top.wav"];
    let skipped = ["._top.wav", ".hidden/take.wav", "top.references/one.wav"];
    wanted.iter().chain(&skipped).for_each(|name| save(shell.path("in").join(name), take.view()));
    shell.put("in/notes.txt", "no audio");
    shell.run("separate in/top.wav -n 2 -o in", 0);
    for summary in ["4 done, 0 unchanged and 0 failed", "0 done, 4 unchanged and 0 failed"] {
        shell.run("batch in -o in/out -n 2", 0).says(summary);
    }
    let rows = table(&shell, "in/out/summary.csv");
    assert_eq!(rows.iter().map(|row| row[0].replace('\\', "/")).collect::<Vec<_>>(), wanted);
    assert_eq!(rows[3][1..], ["unchanged", "2", "4.000", "", ""]);
    for name in wanted {
        assert_eq!(shell.samples(&format!("in/out/{name}/source-1.wav")), shell.samples("in/source-1.wav"));
    }
}

#[test]
fn several_folders_keep_apart() {
    let shell = with_takes(1);
    save(shell.path("more/take-0.wav"), mixture(5, 2).view());
    save(shell.path("more/in/take-0.wav"), mixture(6, 2).view());
    shell.run("batch in more -o out -n 2", 0);
    assert_eq!(column(&shell, 0), ["in/take-0.wav", "more/in/take-0.wav", "more/take-0.wav"]);
    shell.run("batch in more/in -o out", 2).says("two folders are called in");
    shell.run("batch in -o in", 2).says("a folder of their own");
    shell.run("batch out", 1).says("no recording");
}

#[cfg(target_os = "linux")]
#[test]
fn any_bytes_may_be_in_a_name_and_links_may_loop() {
    use std::os::unix::{ffi::OsStrExt, fs::symlink};

    let shell = Shell::new();
    let (latin, long) = (std::ffi::OsStr::from_bytes(b"caf\xe9\n\x1b[2J.wav"), format!("{}.wav", "n".repeat(251)));
    [latin, long.as_ref()].iter().for_each(|name| save(shell.path("in").join(name), mixture(1, 2).view()));
    symlink(".", shell.path("in/loop")).unwrap();
    assert!(!shell.run("batch in -o out -n 2", 0).messages.contains('\x1b'));
    assert!(shell.path("out").join(latin).join("source-2.wav").is_file());
    shell.run("batch in -o out -n 2", 0).says("0 done, 2 unchanged");
}

#[test]
fn a_bad_file_is_reported_as_text_and_stops_nothing() {
    let shell = with_takes(2);
    shell.put("in/=1+1.wav", "not audio");
    shell.put("in/memo.opus", "OggS");
    shell.run("batch in -o out -n 2 --quiet", 1).says("=1+1.wav: not an audio file").says("2 of 4 recordings failed");
    assert_eq!(column(&shell, 1), ["failed", "failed", "done", "done"]);
    assert_eq!(column(&shell, 0)[0], "'=1+1.wav");
    assert!(column(&shell, 5)[0].contains("not an audio file") && !shell.path("out/=1+1.wav").exists());
}

#[test]
fn a_changed_input_or_option_or_a_lost_track_is_done_again() {
    let shell = with_takes(3);
    shell.run("batch in -o out -n 2", 0);
    shell.put("out/take-0.wav/notes.txt", "mine");
    save(shell.path("in/take-0.wav"), mixture(9, 2).view());
    fs::remove_file(shell.path("out/take-2.wav/source-1.wav")).unwrap();
    shell.run("batch in -o out -n 2 --threads 1", 0);
    assert_eq!(column(&shell, 1), ["done", "unchanged", "done"]);
    shell.run("batch in -o out -n 1", 0).says("3 done");
    shell.run("batch in -o out -n 1 --force", 0).says("3 done");
    assert_eq!(
        shell.names("out/take-0.wav"),
        ["notes.txt", "residual.wav", "source-1.wav", "turns.rttm", "turns.txt", "unmix.json"]
    );
}

#[test]
fn the_mono_files_of_a_folder_can_be_one_recording() {
    let (shell, take) = (Shell::new(), mixture(1, 5));
    for (name, row) in ["Mic1.wav", "mic2.wav", "mic10.wav"].iter().zip(take.rows()) {
        save_mono(shell.path("in/session").join(name), row);
        save_mono(shell.path("in/spoilt").join(name), row);
    }
    save(shell.path("in/session/stereo.flac"), mixture(2, 2).slice(s![.., 1000..]));
    save(shell.path("in/session/pair.wav"), take.slice(s![3.., ..]));
    shell.put("in/spoilt/mic2.wav", "");
    shell.run("batch in -o out -n 2 --group-mono", 1).says("mic2.wav: the file is empty");
    assert_eq!(column(&shell, 0), ["session/combined", "session/stereo.flac", "spoilt/combined"]);
    assert_eq!(column(&shell, 1), ["done", "done", "failed"]);
    let inputs = shell.manifest("out/session/combined")["inputs"].take();
    assert_eq!(inputs[2]["path"], json!(shell.path("in/session/mic10.wav").canonicalize().unwrap()));
    assert_eq!(shell.manifest("out/session/combined")["microphones"], json!([1, 2, 3, 4, 5]));
}

#[test]
fn a_take_that_the_recorder_split_is_one_recording() {
    let (shell, take) = (Shell::new(), mixture(1, 2));
    let noon = 12 * 3600 * SECOND;
    // The last part would be too short to separate by itself.
    for (name, samples, start) in [
        ("take.wav", s![.., ..16_000], noon),
        ("take-0001.wav", s![.., 16_000..31_000], noon + 16_000),
        ("take-0002.wav", s![.., 31_000..], noon + 31_000),
        ("take-later.wav", s![.., ..], noon + 100_000),
        ("other/take.wav", s![.., ..], noon + 132_000),
    ] {
        save_stamped(shell.path("in").join(name), take.slice(samples), RATE, Some(start));
    }
    for summary in ["3 done", "3 unchanged"] {
        shell.run("batch in -o out -n 2", 0).says(summary).says("goes on in take-0001.wav, take-0002.wav");
    }
    assert_eq!(column(&shell, 0), ["other/take.wav", "take-later.wav", "take.wav"]);
    assert_eq!(shell.samples("out/take.wav/source-1.wav"), shell.samples("out/take-later.wav/source-1.wav"));
}

#[cfg(unix)]
#[test]
fn a_folder_that_cannot_be_read_gets_a_row_with_the_cause() {
    use std::os::unix::fs::PermissionsExt;

    let shell = with_takes(1);
    fs::create_dir(shell.path("in/locked")).unwrap();
    let allow = |name, mode| fs::set_permissions(shell.path(name), fs::Permissions::from_mode(mode)).unwrap();
    allow("in/locked", 0);
    let ran = shell.run_unprivileged("batch in -o out -n 2");
    allow("in/locked", 0o700);
    assert_eq!(ran.says("locked: Permission denied").status, 1);
    assert_eq!(column(&shell, 1), ["failed", "done"]);
}

#[test]
fn shards_that_run_at_once_do_each_recording_once() {
    let shell = with_takes(8);
    shell.run("batch in -o whole -n 2", 0);
    let start = |k| shell.command(&format!("batch in -o out -n 2 --quiet --shard {k}/3")).spawn().unwrap();
    assert!([1, 2, 3].map(start).iter_mut().all(|shard| shard.wait().unwrap().success()));
    assert!(results(&shell, "out") == results(&shell, "whole"));
    let rows = [1, 2, 3].map(|k| table(&shell, &format!("out/summary-{k}-of-3.csv")));
    assert!(rows.iter().all(|rows| rows.len() < 8) && rows.concat().iter().all(|row| row[1] == "done"));
    assert_eq!(rows.concat().len(), 8);
    shell.run("batch in --shard 4/3", 2);
    shell.run(&format!("batch in --report --shard 1/{}", u64::MAX), 2).says("the limit is 100000 parts");
}

/// Stops a batch once its first recording is done, and holds it to ending as an unbroken one does.
fn goes_on_after(stop: impl Fn(&mut Child)) -> BTreeMap<String, Vec<u8>> {
    let shell = with_takes(12);
    shell.run("batch in -o whole -n 2", 0);
    let whole = results(&shell, "whole");
    let mut batch = shell.command("batch in -o out -n 2").stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(batch.stderr.take().unwrap()).lines().find(|line| line.as_ref().unwrap().starts_with("done"));
    stop(&mut batch);
    batch.wait().unwrap();

    let left = results(&shell, "out");
    for (name, content) in &whole {
        let (folder, _) = name.split_once('/').unwrap();
        assert!(!shell.path("out").join(folder).exists() || left.get(name) == Some(content), "{name} is not whole");
    }
    shell.run("batch in -o out -n 2", 0);
    assert!(column(&shell, 1).contains(&"unchanged".to_owned()));
    assert!(results(&shell, "out") == whole, "{:?}", shell.names("out"));
    left
}

#[test]
fn a_killed_batch_goes_on_where_it_stopped() {
    assert!(!goes_on_after(|batch| batch.kill().unwrap()).is_empty());
}

#[cfg(unix)]
#[test]
fn an_interrupted_batch_leaves_no_work_behind_and_goes_on() {
    let left = goes_on_after(|batch| crate::shell::signal(batch, "INT"));
    assert!(left.keys().all(|name| !name.starts_with('.')), "{:?}", left.keys());
}

#[cfg(unix)]
#[test]
fn a_batch_goes_on_after_a_full_disk() {
    let shell = with_takes(2);
    assert_eq!(shell.run_on_a_full_disk("batch in -o out -n 2").says("2 of 2 recordings failed").status, 1);
    assert_eq!(shell.names("out"), ["summary.csv"]);
    shell.run("batch in -o out -n 2", 0).says("2 done");
}

#[test]
fn a_summary_that_is_someone_elses_is_kept() {
    let shell = with_takes(1);
    shell.put("out/summary.csv", "my,own");
    shell.run("batch in -o out", 1).says("summary.csv: this file is not a batch's summary");
    assert_eq!(shell.text("out/summary.csv"), "my,own");
}
