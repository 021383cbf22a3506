//! Given turns, names, clips, ids and `--json`.

use std::fs;

use ndarray::s;
use serde_json::{Value, json};

use crate::{
    desk::{desk, recorded},
    scenes::{RATE, mixture, save, save_mono},
    shell::{Ran, Shell, of_each},
};

/// The desk's talkers, whose names sort in another order than their microphones.
const RTTM: &str = "\
SPEAKER desk 1 0.500 3.000 <NA> <NA> Zoe <NA> <NA>
SPEAKER desk 1 4.500 4.000 <NA> <NA> Anna <NA> <NA>
SPEAKER desk 1 7.500 4.000 <NA> <NA> Ben <NA> <NA>
";

fn with_desk(names: &[&str]) -> Shell {
    let (shell, desk) = (Shell::new(), desk());
    names.iter().for_each(|name| save(shell.path(name), desk.view()));
    shell
}

fn list(shell: &Shell, name: &str) -> Value {
    serde_json::from_str(&shell.text(name)).unwrap()
}

#[test]
fn given_turns_name_the_tracks_and_come_back() {
    let shell = with_desk(&["desk.wav"]);
    shell.put("all.rttm", format!("SPEAKER other 1 90 5 <NA> <NA> Carl <NA> <NA>\n{RTTM}"));
    let ran = shell.run("separate desk.wav --turns all.rttm -o out --json", 0);
    assert_eq!(ran.out, shell.text("out/unmix.json"));
    let tracks = &shell.manifest("out")["tracks"];
    assert_eq!(of_each(tracks, "file"), json!(["Anna.wav", "Ben.wav", "Zoe.wav"]));
    assert_eq!(of_each(tracks, "microphone"), json!([2, 3, 1]));
    assert_eq!(shell.text("out/turns.rttm"), RTTM);

    // Its own labels, corrected in place and saved by Notepad. A name that they have stays with its speaker.
    let corrected = shell.text("out/turns.txt").replace('.', ",").replace('\n', "\r\n").replace("Ben", "Bén Ray");
    let utf16: Vec<u8> = format!("\u{feff}{corrected}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    shell.put("out/turns.txt", &utf16);
    shell.run("separate desk.wav --turns out/turns.txt --names Zoe,Ann -o out --force", 0).says("2 names for 3 tracks");
    assert_eq!(shell.text("out/turns.rttm"), RTTM.replace("Ben", "Bén_Ray").replace("Anna", "Ann"));
    assert!(shell.path("out/Bén Ray.wav").exists() && !shell.path("out/Ben.wav").exists());
    assert_eq!(fs::read(shell.path("out/edited-1/turns.txt")).unwrap(), utf16);
}

#[test]
fn turns_that_do_not_fit_are_refused_with_the_file_and_the_line() {
    let shell = with_desk(&["desk.wav"]);
    let crowd: String = (0..17).map(|speaker| format!("1\t2\tp{speaker}\n")).collect();
    for (turns, words) in [
        (RTTM.replace("desk", "dusk"), "no turn has the recording's id, desk; line 1 has the id dusk"),
        (RTTM.replace("7.500", "9.500"), "line 3: the turn from 9.500 to 13.500 s is past the recording's end"),
        (RTTM.replace("4.500", "4.5s"), "line 2: the start, '4.5s', is not"),
        (crowd, "line 17: there are 17 speakers"),
        (String::new(), "it has no turns"),
    ] {
        shell.put("desk.rttm", turns);
        shell.run("separate desk.wav -o out --turns", 1).says(&format!("desk.rttm: {words}"));
    }
    shell.put("desk.rttm", RTTM);
    shell.run("separate desk.wav -o out -n 2 --turns desk.rttm", 2).says("the turns have 3 speakers");
    shell.run("separate desk.wav -o out --names Anna,anna", 2).says("anna twice");
    assert!(!shell.path("out").exists());
}

#[test]
fn names_stay_text_in_files_turns_clips_and_the_report() {
    let shell = with_desk(&[if cfg!(windows) { "desk.wav" } else { "\"desk.wav" }]);
    let names = ["../<b>\"Al\"", "Residual", "nul"];
    let ran = Ran::of(shell.command("separate . -o out --report --clips --names").arg(names.join(", ")));
    assert_eq!(ran.status, 0, "{}", ran.messages);
    let tracks = &shell.manifest("out")["tracks"];
    assert_eq!(of_each(tracks, "file"), json!(["_..__b__Al_.wav", "Residual-2.wav", "_nul.wav"]));
    assert_eq!(of_each(tracks, "speaker"), json!(names));
    let (rttm, page) = (shell.text("out/turns.rttm"), shell.text("out/report.html"));
    assert!(rttm.contains(" ../<b>_Al_ ") && !rttm.contains('"') && shell.text("out/turns.txt").contains(names[0]));
    assert!(page.contains("&lt;b&gt;") && !page.contains(names[0]));
    assert_eq!(list(&shell, "out/segments.json")[0]["speaker"], names[0]);
}

#[test]
fn cleaned_microphones_get_their_speakers_names() {
    let shell = with_desk(&["desk.wav"]);
    shell.put("desk.rttm", RTTM);
    shell.run("debleed desk.wav --turns desk.rttm --clips -o out", 0).says("Zoe");
    let tracks = &shell.manifest("out")["tracks"];
    assert_eq!(of_each(tracks, "speaker"), json!(["Zoe", "Anna", "Ben"]));
    assert_eq!(of_each(tracks, "speaking_seconds"), json!([3.0, 4.0, 4.0]));
    assert_eq!(shell.text("out/turns.rttm"), RTTM);
    assert_eq!(of_each(&list(&shell, "out/segments.json"), "speaker"), json!(["Zoe", "Anna", "Ben"]));

    (1..).zip(desk().rows()).for_each(|(number, row)| save_mono(shell.path(format!("mics/{number}.wav")), row));
    shell.run("debleed mics --names Zoe,,Ben --removed -o mono", 0);
    assert_eq!(of_each(&shell.manifest("mono")["tracks"], "file"), json!(["Zoe.wav", "2.wav", "Ben.wav"]));
    assert!(shell.path("mono/removed/Zoe.wav").exists() && shell.text("mono/turns.txt").contains("\tBen\n"));
}

#[test]
fn a_clip_is_its_track_at_16_khz_between_its_times() {
    let shell = Shell::new();
    unmix::audio::write(shell.path("desk.wav"), recorded(0.0, 44_100).view(), 44_100, Default::default()).unwrap();
    shell.put("desk.rttm", RTTM);
    shell.run("debleed desk.wav --turns desk.rttm --clips -o out", 0).says("3 clips");
    let first = json!({
        "session_id": "desk", "speaker": "Zoe", "start_time": 0.25, "end_time": 3.75,
        "audio_path": "clips/Zoe-00000250-00003750.wav", "format_version": 1,
    });
    assert_eq!(list(&shell, "out/segments.json")[0], first);
    let mut clip =
        hound::WavReader::open(shell.path(format!("out/{}", first["audio_path"].as_str().unwrap()))).unwrap();
    assert_eq!((clip.spec().sample_rate, clip.spec().channels, clip.spec().bits_per_sample), (16_000, 1, 16));
    let clip: ndarray::Array1<f32> = clip.samples::<i16>().map(|sample| f32::from(sample.unwrap()) / 32768.0).collect();
    let direct = recorded(0.0, 16_000);
    let direct: ndarray::ArrayView1<f32> = direct.slice(s![0, 4000..60_000]);
    let likeness = (&clip * &direct).sum() / (clip.pow2().sum() * direct.pow2().sum()).sqrt();
    let peak = clip.fold(0.0_f32, |peak, sample| peak.max(sample.abs()));
    assert!(likeness > 0.99 && (0.6..0.8).contains(&peak), "{likeness} {peak}");
}

#[test]
fn long_speech_becomes_clips_of_at_most_30_s_that_lose_nothing() {
    let shell = Shell::new();
    let desk = desk();
    save(shell.path("long.wav"), ndarray::concatenate(ndarray::Axis(1), &[desk.view(); 3]).unwrap().view());
    let round = |at: f64| format!("{}\t{}\tAnna\n{}\t{}\tBen\n", at + 4.5, at + 8.5, at + 7.5, at + 11.5);
    shell.put("long.txt", format!("0\t36\tZoe\n{}", [0.0, 12.0, 24.0].map(round).concat()));
    shell.run("separate long.wav --turns long.txt --clips -o out", 0);
    let segments = list(&shell, "out/segments.json");
    let own: Vec<_> = segments.as_array().unwrap().iter().filter(|segment| segment["speaker"] == "Zoe").collect();
    let cut = own[0]["end_time"].as_f64().unwrap();
    assert_eq!(
        json!([own.len(), own[0]["start_time"], own[1]["start_time"], own[1]["end_time"]]),
        json!([2, 0.0, cut, 36.0])
    );
    let track = shell.samples("out/Zoe.wav");
    let at = (cut * f64::from(RATE)) as usize;
    let power = |samples: ndarray::ArrayView2<f32>| samples.pow2().mean().unwrap();
    assert!(cut <= 30.0 && power(track.slice(s![.., at - 400..at + 400])) < 0.01 * power(track.view()), "{cut}");
}

#[test]
fn a_batch_has_unique_ids_and_one_list_and_passes_over_results() {
    let shell = Shell::new();
    for name in ["mon/ZOOM0001.wav", "tue/ZOOM0001.wav", "a b.wav", "a_b.wav"] {
        save(shell.path(format!("in/{name}")), mixture(1, 2).view());
    }
    let results: Value = serde_json::from_str(&shell.run("batch in -o in/out --clips --json", 0).out).unwrap();
    let ids: Vec<String> = serde_json::from_value(of_each(&results, "id")).unwrap();
    assert!(ids[0].starts_with("a_b-") && ids[0] != ids[1] && ids[2..] == ["mon-ZOOM0001", "tue-ZOOM0001"], "{ids:?}");
    let all = list(&shell, "in/out/segments.json");
    for (result, id) in results.as_array().unwrap().iter().zip(&ids) {
        let rttm = shell.text(&format!("{}/turns.rttm", result["folder"].as_str().unwrap()));
        assert!(rttm.starts_with(&format!("SPEAKER {id} 1 ")));
        let clip = all.as_array().unwrap().iter().find(|clip| clip["session_id"] == **id).unwrap();
        assert!(shell.path("in/out").join(clip["audio_path"].as_str().unwrap()).is_file());
    }
    shell.run("batch in -o in/out", 0).says("4 unchanged");
    assert_eq!(list(&shell, "in/out/segments.json"), all);

    let with_words = shell.text("in/out/segments.json").replace("\"speaker\"", "\"words\": \"hello\", \"speaker\"");
    shell.put("in/out/segments.json", &with_words);
    shell.run("batch in -o in/out --clips", 1).says("not as a batch wrote it");
    shell.run("batch in -o in/out", 0);
    assert_eq!(shell.text("in/out/segments.json"), with_words);

    for name in ["in/out/a_b.wav/edited-1/source-1.wav", "in/out/a_b.wav/clips/mine.wav", "in/clips/take.wav"] {
        save(shell.path(name), mixture(1, 2).view());
    }
    shell.run("batch in -o again", 0).says("5 done");
}

#[test]
fn a_batch_finds_each_recordings_turns_and_notices_changes() {
    let shell = with_desk(&["in/mon/desk.wav", "in/tue/desk.wav"]);
    shell.put("rttm/desk.rttm", RTTM);
    shell.run("batch in -o out --turns rttm", 1).says("no file with the turns of mon-desk").says("2 failed");
    shell.run("batch in -o out --turns rttm/desk.rttm", 1).says("no turn has the recording's id, tue-desk");

    shell.put("in/mon/desk.rttm", RTTM);
    shell.put("in/tue/desk.rttm", RTTM);
    shell.run("batch in -o out --turns", 0).says("2 done");
    shell.run("batch in -o out --turns in", 0).says("2 unchanged");
    shell.put("all.rttm", shell.text("out/mon/desk.wav/turns.rttm") + &shell.text("out/tue/desk.wav/turns.rttm"));
    shell.run("batch in -o out --turns all.rttm", 0).says("2 unchanged");

    shell.put("all.rttm", shell.text("all.rttm").replacen("Ben", "Bob", 1));
    shell.run("batch in -o out --turns all.rttm", 0).says("1 done, 1 unchanged");
    assert!(shell.path("out/mon/desk.wav/Bob.wav").exists() && !shell.path("out/mon/desk.wav/Ben.wav").exists());
    shell.run("batch in -o out --turns all.rttm --names A,B,C", 0).says("2 done");
    shell.run("batch in -o out --names A,B,C", 0).says("2 done");
    shell.run("batch in -o out --names A,B,C", 0).says("2 unchanged");
}
