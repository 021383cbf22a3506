//! `unmix eval`.

use std::fs;

use ndarray::{Array2, Axis, array, s};
use serde_json::Value;

use super::{RATE, Shell};

fn eval(shell: &Shell, arguments: &str, status: i32) -> Value {
    serde_json::from_str(&shell.run(&format!("eval {arguments} --json"), status).out).unwrap()
}

#[track_caller]
fn assert_near(figure: &Value, db: f64) {
    assert!((figure.as_f64().unwrap() - db).abs() < 0.25, "{figure} is not {db}");
}

#[test]
fn tracks_are_matched_and_scored_against_the_mixture() {
    let shell = Shell::with_take(RATE, 10);
    let sheet = eval(&shell, "good/take -m takes/take.wav", 0);
    let anna = &sheet["recordings"][0]["sources"][0];
    assert_eq!((&anna["reference"], &anna["track"]), (&"anna.wav".into(), &"2.wav".into()));
    for figure in ["sdr", "sir", "si_sdr", "sdr_improvement", "si_sdr_improvement"] {
        assert_near(&anna[figure], 20.0);
        assert_near(&sheet["mean"][figure], 20.0);
    }
    // Microphone 2 has Anna 20 dB above Ben already.
    let at_second = eval(&shell, "good/take -m takes/take.wav --ref-mic 2", 0);
    assert_near(&at_second["recordings"][0]["sources"][0]["si_sdr_improvement"], 0.0);

    let alone = eval(&shell, "poor/take/2.wav poor/take/1.wav -r takes/take.references", 0);
    assert_near(&alone["mean"]["sdr"], 6.02);
    assert!(alone["mean"]["sdr_improvement"].is_null());
    let table = shell.run("eval good/take -m takes/take.wav", 0).out;
    assert!(table.lines().nth(1).unwrap().contains(&format!(" {:.2} ", anna["sdr"].as_f64().unwrap())), "{table}");
}

#[test]
fn references_with_every_microphone_are_taken_at_the_tracks() {
    let shell = Shell::with_take(RATE, 10);
    let (anna, ben) = (shell.samples("takes/take.references/anna.wav"), shell.samples("takes/take.references/ben.wav"));
    shell.put_audio("takes/take.references/anna.wav", ndarray::concatenate![ndarray::Axis(0), ben, anna].view(), RATE);
    let sheet = eval(&shell, "good/take -m takes/take.wav --ref-mic 2", 0);
    assert_near(&sheet["recordings"][0]["sources"][0]["sdr"], 20.0);
    shell.run("eval good/take -m takes/take.wav --ref-mic 3", 1).says("no microphone 3");
}

#[test]
fn a_file_with_a_channel_for_each_source_is_refused_until_split() {
    let shell = Shell::with_take(RATE, 10);
    for (name, a, b) in [
        ("sources", "takes/take.references/anna", "takes/take.references/ben"),
        ("tracks", "good/take/1", "good/take/2"),
    ] {
        let [a, b] = [a, b].map(|name| shell.samples(&format!("{name}.wav")));
        shell.put_audio(&format!("{name}.wav"), ndarray::concatenate![ndarray::Axis(0), a, b].view(), RATE);
    }
    for arguments in ["tracks.wav -r sources.wav", "good/take -r sources.wav", "tracks.wav -m takes/take.wav"] {
        shell.run(&format!("eval {arguments}"), 1).says("--split");
        let sheet = eval(&shell, &format!("{arguments} --split"), 0);
        assert_eq!(sheet["recordings"][0]["sources"].as_array().unwrap().len(), 2);
        assert_near(&sheet["mean"]["sir"], 20.0);
    }
    let first = eval(&shell, "tracks.wav -r sources.wav --split", 0)["recordings"][0]["sources"][0].take();
    assert_eq!((&first["reference"], &first["track"]), (&"sources.wav:1".into(), &"tracks.wav:2".into()));
}

#[test]
fn a_silent_a_missing_and_a_short_track_are_named() {
    let shell = Shell::with_take(RATE, 10);
    let anna = shell.samples("takes/take.references/anna.wav");
    shell.put_audio("good/take/1.wav", Array2::zeros(anna.dim()).view(), RATE);
    shell.put_audio("good/take/2.wav", anna.slice(s![.., ..80_000]), RATE);
    let sheet = eval(&shell, "good/take -m takes/take.wav", 0);
    let recording = &sheet["recordings"][0];
    assert_near(&recording["sources"][0]["si_sdr"], 0.0);
    assert!(recording["sources"][1]["track"].is_null() && sheet["sources_without_track"] == 1);
    for note in ["2.wav has 80000 samples, and was padded", "1.wav is silent", "no track is left for ben.wav"] {
        assert!(recording["notes"].to_string().contains(note), "{note}");
    }
}

#[test]
fn what_cannot_be_scored_names_its_file() {
    let shell = Shell::with_take(RATE, 1);
    shell.put_audio("fast.wav", array![[0.1, 0.2]].view(), 2 * RATE);
    shell.put_audio("silent.wav", array![[0.0, 0.0]].view(), RATE);
    shell.put_audio("nan.wav", array![[0.1, f32::NAN]].view(), RATE);
    shell.run("eval fast.wav -m takes/take.wav", 1).says("fast.wav: its rate is 32000 Hz");
    shell.run("eval nan.wav -m takes/take.wav", 1).says("nan.wav: a sample is not a finite number");
    shell.run("eval good/take -r silent.wav", 1).says("silent.wav: is silent");
    shell.run("eval takes/take.wav -m takes/take.wav", 1).says("take.wav: its channels may be sources or microphones");
    shell.run("eval good/take", 1).says("no references were found");
    shell.run("eval nowhere", 1).says("nowhere");
}

#[test]
fn a_batch_is_scored_whole_and_one_failure_stops_nothing() {
    let shell = Shell::new();
    shell.put_sample("two-talkers", true);
    shell.put_sample("podcast", true);
    shell.put_sample("speech-over-music", false);
    shell.run("batch takes -o out", 0);
    let sheet = eval(&shell, "out", 0);
    assert_eq!(sheet["without_references"], serde_json::json!(["speech-over-music.flac"]));
    let podcast = sheet["recordings"][0]["sources"].as_array().unwrap();
    assert_eq!(podcast.iter().map(|source| source["microphone"].clone()).collect::<Vec<_>>(), [2, 1, 3]);
    assert!(sheet["mean"]["sdr_improvement"].as_f64().unwrap() > 10.0);

    fs::rename(shell.path("takes"), shell.path("moved")).unwrap();
    shell.run("eval out/podcast.flac", 1).says("--mixture");
    assert_eq!(eval(&shell, "out --mixture moved", 0), sheet);
    fs::remove_file(shell.path("out/podcast.flac/source-2.wav")).unwrap();
    let sheet = eval(&shell, "out --mixture moved", 1);
    assert!(sheet["failures"][0].as_str().unwrap().contains("source-2.wav"));
    assert_eq!(sheet["recordings"][0]["name"], "two-talkers.flac");
}

#[test]
fn a_recording_that_has_moved_is_opened_as_it_was_for_the_separation() {
    let shell = Shell::with_take(RATE, 4);
    let take = shell.samples("takes/take.wav");
    let half = take.ncols() / 2;
    shell.put_audio("takes/take/first.wav", take.slice(s![.., ..half]), RATE);
    shell.put_audio("takes/take/second.wav", take.slice(s![.., half..]), RATE);
    shell.run("separate takes/take --join -n 2 --method ica -o out", 0);
    let sheet = eval(&shell, "out", 0);
    fs::rename(shell.path("takes"), shell.path("moved")).unwrap();
    for mixture in ["moved/take/first.wav moved/take/second.wav", "moved/take"] {
        assert_eq!(eval(&shell, &format!("out -m {mixture}"), 0), sheet);
    }
    let of_half = shell.run("eval out -m moved/take/first.wav -r moved/take.references", 0).out;
    assert!(of_half.contains("the mixture has 32000 samples, and was padded"), "{of_half}");
}

#[test]
fn a_recorder_that_was_left_out_does_not_move_the_baseline() {
    let shell = Shell::with_take(RATE, 10);
    let take = shell.samples("takes/take.wav");
    let early = ndarray::concatenate![Axis(1), Array2::zeros((1, 2 * RATE as usize)), take.slice(s![..1, ..])];
    shell.put_audio("early.wav", early.view(), RATE);
    shell.run("separate takes/take.wav -n 2 --method ica -o alone", 0);
    shell.run("separate early.wav takes/take.wav --channels 2,3 -n 2 --method ica -o beside", 0);
    let [alone, beside] = ["alone", "beside"].map(|out| eval(&shell, &format!("{out} -r takes/take.references"), 0));
    assert_eq!(alone["mean"], beside["mean"]);
}

#[test]
fn each_channel_of_a_cleaned_file_is_a_track() {
    let shell = Shell::new();
    shell.put_sample("podcast", true);
    shell.run("debleed takes/podcast.flac", 0);
    let sheet = eval(&shell, "cleaned", 0);
    let sources = sheet["recordings"][0]["sources"].as_array().unwrap();
    let tracks: Vec<_> = sources.iter().map(|source| source["track"].as_str().unwrap()).collect();
    assert_eq!(tracks, ["podcast.wav:2", "podcast.wav:1", "podcast.wav:3"]);
    assert!(sources.iter().all(|source| source["sir_improvement"].as_f64().unwrap() > 15.0), "{sheet}");
}

#[test]
fn a_track_that_is_only_late_or_early_is_said_to_be_and_scored_in_step() {
    let shell = Shell::with_take(RATE, 10);
    let (ben, anna) = (shell.samples("good/take/1.wav"), shell.samples("good/take/2.wav"));
    shell.put_audio("moved/1.wav", ben.slice(s![.., 40..]), RATE);
    shell.put_audio("moved/2.wav", ndarray::concatenate![Axis(1), Array2::zeros((1, 19_200)), anna].view(), RATE);
    let entry = &eval(&shell, "moved -m takes/take.wav", 0)["recordings"][0];
    for (source, delay) in [1.2, -0.0025].into_iter().enumerate() {
        assert_eq!(entry["sources"][source]["delay"], delay);
        assert_near(&entry["sources"][source]["si_sdr_improvement"], 19.9);
    }
    let notes = entry["notes"].to_string();
    assert!(notes.contains("2.wav is 1200.0 ms (19200 samples) late") && notes.contains("2.5 ms (40 samples) early"));

    // A track that is bad for another reason stays where it is.
    shell.put_audio("moved/1.wav", unmix::room::white_noise(1, 160_000, 9).view(), RATE);
    let ben = &eval(&shell, "moved -m takes/take.wav", 0)["recordings"][0]["sources"][1];
    assert!(ben["delay"].is_null() && ben["sdr"].as_f64().unwrap() < -15.0, "{ben}");
}

#[test]
fn turns_are_scored_against_true_ones_with_or_without_references() {
    let shell = Shell::with_take(RATE, 10);
    let rttm = |turns: &[(&str, u32, u32)]| -> String {
        let record = |(who, start, length): &(_, _, _)| format!("SPEAKER take 1 {start} {length} <NA> <NA> {who}\n");
        turns.iter().map(record).collect()
    };
    shell.put("good/take/turns.rttm", rttm(&[("2", 0, 7), ("1", 7, 2)]));
    shell.put("takes/take.rttm", rttm(&[("anna", 0, 6), ("ben", 6, 4)]));
    let sheet = eval(&shell, "good/take -m takes/take.wav", 0);
    let expected =
        serde_json::json!({"error_rate": 0.2, "speech": 10.0, "missed": 1.0, "false_alarm": 0.0, "confusion": 1.0});
    assert_eq!((&sheet["recordings"][0]["diarization"], &sheet["diarization"]), (&expected, &expected));
    assert_near(&sheet["mean"]["sdr"], 20.0);

    shell.put("takes/take.rttm", "SPEAKER other 1 0 6 <NA> <NA> anna");
    assert!(shell.run("eval good/take -m takes/take.wav", 0).out.contains("line 1 has the id other"));
    shell.run("eval good/take -m takes/take.wav --turns takes", 1).says("line 1 has the id other");

    fs::remove_dir_all(shell.path("takes/take.references")).unwrap();
    shell.put("labels.txt", "0\t6\tanna\n6\t10\tben\n");
    let table = shell.run("eval good/take --turns labels.txt --collar 0.5", 0).out;
    assert!(table.contains(" 12.50% ") && !table.contains("SDR"), "{table}");
    shell.run("eval poor/take --turns labels.txt", 1).says("no folder with a turns.rttm");
}
