//! `unmix debleed`, and `unmix batch --debleed`.

use std::fs;

use ndarray::{Array1, Array2, Axis, concatenate, s};
use serde_json::json;
use unmix::audio::{self, Format, Reader};

use crate::{
    desk::{FIRST_ALONE, desk, drop_db, recorded},
    scenes::{RATE, SECOND, likeness, save, save_mono, save_stamped, timecode},
    shell::Shell,
    wav::{bext, chunk, format, riff},
};

/// A shell with the desk in `take.wav`.
fn with_take() -> (Shell, Array2<f32>) {
    let (shell, desk) = (Shell::new(), desk());
    save(shell.path("take.wav"), desk.view());
    (shell, desk)
}

fn open(shell: &Shell, name: &str) -> Reader {
    Reader::open(shell.path(name)).unwrap()
}

#[test]
fn the_bleed_goes_the_own_sound_stays_and_what_was_removed_makes_up_the_rest() {
    let (shell, desk) = with_take();
    shell.run("debleed take.wav --removed", 0).says("Cleaned 12.0 s of 3 microphones").says("take.wav:3");
    assert_eq!(shell.names("cleaned/take"), ["removed/take.wav", "take.wav", "turns.rttm", "turns.txt", "unmix.json"]);
    let cleaned = shell.samples("cleaned/take/take.wav");
    assert!(likeness(desk.slice(s![0, FIRST_ALONE]), cleaned.slice(s![0, FIRST_ALONE])) > 25.0);
    assert!((1..3).all(|other| drop_db(desk.row(other), cleaned.row(other)) > 15.0));
    assert!((&cleaned + shell.samples("cleaned/take/removed/take.wav") - &desk).iter().all(|rest| rest.abs() < 1e-6));
    let track = &shell.manifest("cleaned/take")["tracks"][2];
    assert_eq!(json!([track["file"], track["channel"], track["microphone"]]), json!(["take.wav", 3, 3]));
    let level = 10.0 * cleaned.row(2).pow2().mean().unwrap().log10();
    assert!((track["level_db"].as_f64().unwrap() - f64::from(level)).abs() < 0.02);

    shell.run("debleed take.wav", 1).says("--force");
    shell.run("debleed take.wav --force --threads 3", 0);
    assert!(!shell.path("cleaned/take/removed").exists() && shell.samples("cleaned/take/take.wav") == cleaned);
}

#[test]
fn strength_limits_the_drop_and_a_group_does_not_clean_itself() {
    let (shell, desk) = with_take();
    let drops = |options: &str| {
        shell.run(&format!("debleed take.wav -o out --force {options}"), 0);
        let cleaned = shell.samples("out/take.wav");
        [1, 2].map(|other| drop_db(desk.row(other), cleaned.row(other)))
    };
    assert!(drops("--strength 6").iter().all(|db| (5.0..6.1).contains(db)));
    let [own, usual] = drops("--strength 2=6");
    assert!((5.0..6.1).contains(&own) && usual > 15.0, "{own} and {usual}");
    let [own, usual] = drops("--channels 3,1,2 --strength 2=0 --strength 6");
    assert!(own == 0.0 && (5.0..6.1).contains(&usual), "{own} and {usual}");
    let [partner, stranger] = drops("--together 1-2");
    assert!(partner < 3.0 && stranger > 15.0, "{partner} and {stranger}");
    assert!(drops("--together 1-2 --together 1,3").iter().all(|&db| db < 3.0));
    let [partner, stranger] = drops("--channels 3,1,2 --together 1-2");
    assert!(partner < 3.0 && stranger > 15.0, "{partner} and {stranger}");
}

#[test]
fn files_in_step_keep_their_channels_format_length_and_metadata() {
    let (shell, desk) = (Shell::new(), desk());
    let ixml = "<BWFXML><TRACK_LIST><TRACK><NAME>&lt;b>Zoë</NAME></TRACK></TRACK_LIST></BWFXML>";
    let cue = chunk(b"cue ", &[&[1, 0, 0, 0, 7][..], &[0; 23]].concat());
    let others = [b"axml", b"chna", b"list", b"ID3 ", b"id3 ", b"smpl", b"_PMX"].map(|name| chunk(name, b"still true"));
    let metadata = [bext(77), chunk(b"iXML", ixml.as_bytes()), cue, others.concat()].concat();
    let outdated = [b"PEAK", b"levl", b"MD5 ", b"junk"].map(|name| chunk(name, b"outdated")).concat();
    let data: Vec<_> = desk.row(0).iter().flat_map(|sample| ((sample * 32768.0) as i16).to_le_bytes()).collect();
    shell.put("host.wav", riff(&[&format(1, 1, 16, None), &metadata, &chunk(b"data", &data), &outdated]));
    audio::write(shell.path("guests.wav"), desk.slice(s![1.., ..11 * SECOND + 1]), RATE, Format::I24).unwrap();

    shell.run("debleed host.wav guests.wav --in-step -o out --report", 0).says("(<b>Zoë)").says("guests.wav:2");
    for name in ["host.wav", "guests.wav"] {
        let shape =
            |file: Reader| (file.channels(), file.length(), file.rate(), file.format(), file.metadata().clone());
        assert_eq!(shape(open(&shell, &format!("out/{name}"))), shape(open(&shell, name)));
    }
    assert!(shell.contents("out")["host.wav"].windows(metadata.len()).any(|bytes| bytes == metadata));
    assert!(!shell.contents("out")["host.wav"].windows(8).any(|bytes| bytes == b"outdated"));
    let guests = shell.samples("out/guests.wav");
    assert!(drop_db(desk.row(2), guests.row(1)) > 15.0);
    let lane = shell.samples("out/report/track-3.wav");
    assert!(lane.ncols() == desk.ncols() && lane.slice(s![0, ..guests.ncols()]) == guests.row(1));
    let page = shell.text("out/report.html");
    assert!(page.contains("&lt;b&gt;Zoë") && !page.contains("<b>") && page.contains("--strength"));

    shell.run("debleed host.wav guests.wav --in-step -o float --format f32", 0);
    assert_eq!(open(&shell, "float/host.wav").format(), Format::F32);
}

#[test]
fn what_is_not_cleaned_comes_back_sample_for_sample_in_every_format() {
    let (shell, desk) = (Shell::new(), desk());
    let mut all = concatenate![Axis(0), desk, Array2::zeros((1, desk.ncols())), timecode(desk.ncols())];
    all[[2, 5]] = -1.0;
    all[[2, 6]] = 1.0;
    for format in [Format::I16, Format::I24, Format::F32] {
        audio::write(shell.path("take.wav"), all.view(), RATE, format).unwrap();
        let ran = shell.run("debleed take.wav --channels 1-2,4-5 -o out --force", 0);
        ran.says("channel 4 is silent and came back as it was").says("channel 5 holds timecode and came back");
        assert!(!ran.messages.contains("left out"));
        let (before, after) = (shell.samples("take.wav"), shell.samples("out/take.wav"));
        assert!(before.slice(s![2.., ..]) == after.slice(s![2.., ..]) && drop_db(before.row(1), after.row(1)) > 15.0);

        audio::write(shell.path("take.wav"), desk.view(), RATE, format).unwrap();
        shell.run("debleed take.wav --strength 0 -o out --force", 0);
        assert!(shell.samples("out/take.wav") == shell.samples("take.wav"));
    }
}

#[test]
fn a_file_that_is_not_picked_or_only_hisses_comes_back_whole() {
    let (shell, desk) = with_take();
    let mut random = fastrand::Rng::with_seed(0);
    save_mono(shell.path("spare.wav"), Array1::from_shape_fn(20 * SECOND, |_| 1e-4 * (random.f32() - 0.5)).view());
    audio::write(shell.path("jingle.wav"), desk.slice(s![..1, ..SECOND]), 44_100, Format::I16).unwrap();
    shell.run("debleed take.wav spare.wav jingle.wav --channels 1-4 -o out", 0);
    for name in ["spare.wav", "jingle.wav"] {
        assert!(shell.contents("out")[name] == shell.contents("")[name], "{name}");
    }
}

#[test]
fn one_live_microphone_is_no_failure() {
    let (shell, mut desk) = (Shell::new(), desk());
    desk.slice_mut(s![1.., ..]).fill(0.0);
    save(shell.path("in/take.wav"), desk.view());
    shell.run("batch in --debleed --report", 0);
    assert!(shell.samples("cleaned/take.wav/take.wav") == desk);
    shell.run("batch in --debleed --report", 0).says("1 unchanged");
}

#[test]
fn separate_recorders_come_out_aligned_with_the_channels_that_were_not_picked() {
    let (shell, desk) = (Shell::new(), desk());
    save_stamped(shell.path("host.wav"), desk.slice(s![..1, ..]), RATE, Some(8000));
    save_stamped(shell.path("guests.wav"), recorded(0.75, 12_000).slice(s![1.., ..]), 12_000, Some(5));
    for (options, least_db) in [("", 10.0), ("--channels 1-2", -0.5)] {
        shell.run(&format!("debleed host.wav guests.wav -o out --force {options}"), 0).says("Aligned 2 files");
        let (host, guests) = (open(&shell, "out/host.wav"), open(&shell, "out/guests.wav"));
        assert_eq!((guests.rate(), guests.channels(), guests.length()), (RATE, 2, host.length()));
        assert_eq!([host.time_reference(), guests.time_reference()], [Some(8000); 2]);
        let guests = shell.samples("out/guests.wav");
        let db = drop_db(desk.row(2), guests.row(1));
        assert!(db > least_db && (options.is_empty() || db < 0.5), "{db}");
        // The sound's way between the seats is taken for part of the offset.
        let likeness_at = |row: usize, turn: usize, lag: usize| {
            let [wanted, got] = [desk.row(row + 1), guests.row(row)];
            let start = turn * SECOND;
            likeness(
                wanted.slice(s![start..start + SECOND]),
                got.slice(s![start + lag - 40..start + lag - 40 + SECOND]),
            )
        };
        let lag = (0..80).max_by(|&a, &b| likeness_at(0, 5, a).total_cmp(&likeness_at(0, 5, b))).unwrap();
        assert!(likeness_at(0, 5, lag) > 10.0 && likeness_at(1, 10, lag) > 10.0);
    }
}

#[test]
fn the_parts_of_a_split_take_come_back_as_parts() {
    let (shell, desk) = with_take();
    let cut = 5 * SECOND + 3;
    save_stamped(shell.path("a.wav"), desk.slice(s![.., ..cut]), RATE, Some(100));
    save_stamped(shell.path("b.wav"), desk.slice(s![.., cut..]), RATE, Some(100 + cut));
    shell.run("debleed take.wav -o whole", 0);
    shell.run("debleed b.wav a.wav -o parts --report", 0);
    let whole = shell.samples("whole/take.wav");
    assert!(shell.samples("parts/a.wav") == whole.slice(s![.., ..cut]));
    assert!(shell.samples("parts/b.wav") == whole.slice(s![.., cut..]));
    assert_eq!(open(&shell, "parts/b.wav").time_reference(), Some(100 + cut as u64));
    assert!(shell.samples("parts/report/track-2.wav").row(0) == whole.row(1));
    shell.run("eval parts -r a.wav", 1).says("go on over several files");
}

#[test]
fn inputs_of_one_stem_do_not_collide_and_none_is_overwritten() {
    let (shell, desk) = (Shell::new(), desk());
    let names = ["a/mic.wav", "b/MIC.wav", "c/mic-2.wav"];
    names.iter().zip(desk.rows()).for_each(|(name, row)| save_mono(shell.path(name), row));
    let files = names.join(" ");
    shell.run(&format!("debleed {files} -o out --strength 0"), 0);
    for (name, row) in ["mic.wav", "MIC-3.wav", "mic-2.wav"].iter().zip(desk.rows()) {
        assert!(shell.samples(&format!("out/{name}")).row(0) == row, "{name}");
    }

    save(shell.path("d/removed/take.wav"), desk.view());
    let before = shell.contents("");
    for arguments in [&format!("{files} -o c"), "d/removed/take.wav --removed -o d", "out/mic.wav a/mic.wav -o out"] {
        shell.run(&format!("debleed {arguments} --force"), 1).says("this input would be overwritten");
    }
    assert!(shell.contents("") == before);
}

#[cfg(unix)]
#[test]
fn a_full_disk_leaves_nothing() {
    let (shell, _) = with_take();
    assert_eq!(shell.run_on_a_full_disk("debleed take.wav -o out").says("unmix: out/take.wav: ").status, 1);
    assert_eq!(shell.names(""), ["take.wav"]);
}

#[test]
fn a_batch_cleans_each_recording_and_does_again_only_what_it_must() {
    let (shell, desk) = with_take();
    for (name, row) in ["anna", "ben", "cleo"].iter().zip(desk.rows()) {
        save_mono(shell.path(format!("in/monday/{name}.wav")), row);
    }
    fs::copy(shell.path("take.wav"), shell.path("in/take.wav")).unwrap();
    let batch = |options: &str| shell.run(&format!("batch in --group-mono --debleed {options}"), 0);
    batch("").says("2 done");
    shell.run("debleed take.wav -o alone", 0);
    assert!(shell.contents("cleaned/take.wav")["take.wav"] == shell.contents("alone")["take.wav"]);
    assert!(shell.samples("cleaned/monday/combined/ben.wav").row(0) == shell.samples("alone/take.wav").row(1));
    batch("").says("2 unchanged");
    fs::remove_file(shell.path("cleaned/monday/combined/ben.wav")).unwrap();
    batch("").says("1 done, 1 unchanged");
    batch("--strength 9 --strength 2=3").says("2 done");
    batch("--strength 2=3 --strength 9").says("2 unchanged");
    batch("--strength 9").says("2 done");
    batch("--strength 9 --format i16").says("2 done");
}

#[test]
fn a_wrong_call_has_exit_status_2() {
    let (shell, _) = with_take();
    for (arguments, cause) in [
        ("debleed take.wav --strength=-1", "0 to 120 dB"),
        ("debleed take.wav --strength NaN", "0 to 120 dB"),
        ("debleed take.wav --strength 2=121", "0 to 120 dB"),
        ("debleed take.wav --strength 4=12", "no microphone 4"),
        ("debleed take.wav --strength 1-2=12 --strength 2=6", "twice for microphone 2"),
        ("debleed take.wav --strength 12 --strength 6", "twice"),
        ("debleed take.wav --together 3", "two or more"),
        ("debleed take.wav --together 3-4", "no microphone 4"),
        ("debleed take.wav --channels 1-2 --together 2-3", "not among --channels"),
        ("debleed take.wav -n 2", "unexpected argument"),
        ("batch . --debleed --dereverb", "cannot be used with"),
        ("batch . --removed", "need --debleed"),
    ] {
        shell.run(arguments, 2).says(cause);
    }
    assert_eq!(shell.names(""), ["take.wav"]);
}
