//! `unmix listen`: its trials, its blindness, what it saves and whom it serves.

use std::{collections::HashSet, fs, thread};

use ebur128::{EbuR128, Mode};
use ndarray::{Array2, s};
use serde_json::{Value, json};
use unmix::{metrics::evaluate, room::white_noise};

use super::{
    RATE, Shell,
    client::{TWO_TOOLS, Test},
};

fn conditions(trial: &Value) -> Vec<&str> {
    trial["items"].as_array().unwrap().iter().map(|item| item["condition"].as_str().unwrap()).collect()
}

fn stimulus(shell: &Shell, name: &Value) -> Array2<f32> {
    shell.samples(&format!("listening/audio/{}", name.as_str().unwrap()))
}

#[test]
fn a_trial_has_the_matching_tracks_and_the_anchors_equally_loud() {
    let shell = Shell::with_take(48_000, 3);
    let plan = Test::start(&shell, TWO_TOOLS).stored("test");
    assert_eq!(plan["trials"].as_array().unwrap().len(), 2);
    for trial in plan["trials"].as_array().unwrap() {
        assert_eq!(
            conditions(trial),
            ["good", "poor", "anchor 7 kHz", "anchor 3.5 kHz", "mixture", "hidden reference"]
        );
        let open = stimulus(&shell, &trial["open"]);
        // White noise cut at f keeps f / 24 kHz of its power.
        for (item, expected) in trial["items"].as_array().unwrap().iter().zip([20.0, 6.0, -3.5, -7.4, 0.0, 100.0]) {
            let heard = stimulus(&shell, &item["stimulus"]);
            let si_sdr = evaluate(open.view(), heard.view()).unwrap()[[0, 0]].si_sdr;
            assert!((si_sdr - expected).abs() < 0.3, "{item}: {si_sdr}");
            let mut meter = EbuR128::new(1, 48_000, Mode::I).unwrap();
            meter.add_frames_f32(heard.as_slice().unwrap()).unwrap();
            assert!((meter.loudness_global().unwrap() + 23.0).abs() < 0.05, "{item}");
        }
    }
}

#[test]
fn the_excerpt_of_a_long_recording_is_where_the_source_sounds() {
    let shell = Shell::with_take(RATE, 20);
    let mut anna = shell.samples("takes/take.references/anna.wav");
    anna.slice_mut(s![.., ..15 * RATE as usize]).fill(0.0);
    anna.slice_mut(s![.., 17 * RATE as usize..]).fill(0.0);
    shell.put_audio("takes/take.references/anna.wav", anna.view(), RATE);
    let trial = &Test::start(&shell, &format!("{TWO_TOOLS} --seconds 2")).stored("test")["trials"][0];
    let expected = anna.slice(s![.., 15 * RATE as usize..17 * RATE as usize]);
    for name in [&trial["open"], &trial["items"][0]["stimulus"]] {
        assert!(evaluate(expected, stimulus(&shell, name).view()).unwrap()[[0, 0]].si_sdr > 18.0);
    }
}

#[test]
fn each_channel_of_a_cleaned_file_is_heard_against_its_own_reference() {
    let shell = Shell::new();
    shell.put_sample("podcast", true);
    shell.run("debleed takes/podcast.flac", 0);
    let plan = Test::start(&shell, "takes --no-methods -c cleaned").stored("test");
    assert_eq!(plan["trials"].as_array().unwrap().len(), 3);
    for trial in plan["trials"].as_array().unwrap() {
        assert_eq!(conditions(trial)[0], "cleaned");
        let (open, track) = (stimulus(&shell, &trial["open"]), stimulus(&shell, &trial["items"][0]["stimulus"]));
        assert!(evaluate(open.view(), track.view()).unwrap()[[0, 0]].si_sdr > 12.0);
    }
}

#[test]
fn files_that_were_cleaned_together_are_one_recording_and_are_heard_before_and_after() {
    let shell = Shell::new();
    shell.put_sample("podcast", false);
    shell.put_rows("day", &["host", "guest", "caller"], &shell.samples("takes/podcast.flac"), RATE);
    shell.run("debleed day/host.wav day/guest.wav day/caller.wav", 0);
    shell.run("debleed day -o clean", 0);
    shell.put_audio("day/jingle.wav", white_noise(1, 8000, 1).view(), RATE);
    for (arguments, result, count) in [
        ("day/guest.wav day/host.wav day/caller.wav -c cleaned --methods ica", "cleaned/host", 6),
        ("day -c cleaned=clean --no-methods", "clean", 3),
    ] {
        let plan = Test::start(&shell, arguments).stored("test");
        let trials = plan["trials"].as_array().unwrap();
        let against_recording: Vec<_> =
            trials.iter().filter(|trial| conditions(trial) == ["cleaned", "mixture"]).collect();
        assert_eq!((against_recording.len(), trials.len()), (3, count));
        for trial in against_recording {
            let name = trial["source"].as_str().unwrap();
            for (item, folder) in [result, "day"].into_iter().enumerate() {
                let heard = stimulus(&shell, &trial["items"][item]["stimulus"]);
                let file = shell.samples(&format!("{folder}/{name}"));
                assert!(evaluate(file.view(), heard.view()).unwrap()[[0, 0]].si_sdr > 30.0, "{folder}/{name}");
            }
        }
    }
}

#[test]
fn in_a_b_a_short_silent_or_missing_track_gets_a_note() {
    let shell = Shell::with_take(RATE, 2);
    fs::remove_dir_all(shell.path("takes/take.references")).unwrap();
    shell.put_audio("poor/take/1.wav", shell.samples("poor/take/1.wav").slice(s![.., ..20_000]), RATE);
    shell.put_audio("poor/take/2.wav", Array2::zeros((1, 32_000)).view(), RATE);
    for arguments in [TWO_TOOLS, "takes --no-methods -c poor -c good"] {
        let messages = Test::start(&shell, arguments).messages.clone();
        for note in [
            "poor: 1.wav has 20000 samples, and was padded with silence to 32000",
            "poor: 2.wav is silent, and was left out",
            "poor: no track is left for 1.wav of good",
        ] {
            assert!(messages.contains(note), "{messages}");
        }
        assert_eq!(messages.matches("note: ").count(), 3, "{messages}");
    }
}

#[test]
fn another_tools_tracks_are_brought_into_step() {
    let shell = Shell::with_take(RATE, 3);
    for (track, shift) in [("1", 1024), ("2", -700_isize)] {
        let name = format!("good/take/{track}.wav");
        let samples = shell.samples(&name);
        let at = |(_, t): (usize, usize)| t.checked_add_signed(-shift).and_then(|t| samples.get((0, t))).copied();
        shell.put_audio(&name, Array2::from_shape_fn(samples.dim(), |index| at(index).unwrap_or(0.0)).view(), RATE);
    }
    let test = Test::start(&shell, TWO_TOOLS);
    let notes = ["good: 1.wav is 64 ms late", "good: 2.wav is 44 ms early"];
    assert!(
        notes.iter().all(|note| test.messages.contains(note)) && !test.messages.contains("poor"),
        "{}",
        test.messages
    );
    for trial in test.stored("test")["trials"].as_array().unwrap() {
        let (open, track) = (stimulus(&shell, &trial["open"]), stimulus(&shell, &trial["items"][0]["stimulus"]));
        let middle = s![.., 2000..46_000];
        assert!((evaluate(open.slice(middle), track.slice(middle)).unwrap()[[0, 0]].si_sdr - 20.0).abs() < 0.3);
    }
}

#[cfg(unix)]
#[test]
fn idle_connections_neither_end_the_server_nor_keep_an_answer_from_being_saved() {
    let shell = Shell::with_take(RATE, 1);
    let script = format!("ulimit -n 256; exec \"$0\" listen --port 0 {TWO_TOOLS}");
    let mut command = std::process::Command::new("sh");
    let test =
        Test::start_by(&shell, command.args(["-c", &script, env!("CARGO_BIN_EXE_unmix")]).current_dir(shell.path("")));
    // More than it takes at once, and few enough for this process under the same limit.
    let _idle: Vec<_> = (0..200).map(|_| std::net::TcpStream::connect(&test.address).unwrap()).collect();
    let listener = test.enrol("a");
    test.answer(&listener, 1, "", |_, _| 7);
    assert_eq!(test.stored(&listener)["answers"][0]["ratings"]["good"], 7);
}

#[test]
fn it_separates_what_is_missing_and_leaves_out_a_method_that_cannot() {
    let shell = Shell::new();
    shell.put_sample("three-on-two", true);
    shell.put_sample("two-talkers", true);
    shell.put_sample("speech-over-music", false);
    let test = Test::start(&shell, "takes");
    assert!(test.messages.contains("three-on-two.flac: ica is left out"), "{}", test.messages);
    let plan = test.stored("test");
    let of = |scene: &str| -> Vec<_> {
        plan["trials"].as_array().unwrap().iter().filter(|trial| trial["recording"] == scene).map(conditions).collect()
    };
    assert_eq!(of("three-on-two.flac"), [["full", "anchor 3.5 kHz", "mixture", "hidden reference"]; 3]);
    assert_eq!(of("two-talkers.flac"), [["full", "ica", "anchor 3.5 kHz", "mixture", "hidden reference"]; 2]);
    assert_eq!(of("speech-over-music.flac"), [["full", "ica"]; 2]);

    let written =
        || shell.path("listening/separated/full/two-talkers.flac/source-1.wav").metadata().unwrap().modified().unwrap();
    let first = written();
    drop(test);
    assert_eq!((Test::start(&shell, "takes").stored("test"), written()), (plan, first));
}

#[test]
fn close_talkers_are_heard_at_their_own_microphones() {
    let shell = Shell::new();
    shell.put_sample("podcast", true);
    for (name, content) in shell.contents("takes/podcast.references") {
        fs::remove_file(shell.path("takes/podcast.references").join(&name)).unwrap();
        shell.put(&format!("takes/podcast.references/{}", name.replace(".mic", "-")), content);
    }
    for trial in Test::start(&shell, "takes --methods full").stored("test")["trials"].as_array().unwrap() {
        let (open, track) = (stimulus(&shell, &trial["open"]), stimulus(&shell, &trial["items"][0]["stimulus"]));
        assert!(evaluate(open.view(), track.view()).unwrap()[[0, 0]].si_sdr > 12.0, "{}", trial["source"]);
    }
}

#[test]
fn nothing_that_is_served_names_a_condition_and_the_order_is_random() {
    let shell = Shell::with_take(RATE, 1);
    let test = Test::start(&shell, "takes --no-methods -c secret-one=good -c secret-two=poor");
    let listeners: Vec<_> = (0..30).map(|number| test.enrol(&format!("listener {number}"))).collect();
    for path in ["/", "/main.js", "/trial.js", &listeners[0]] {
        let text = String::from_utf8(test.get(path).body).unwrap();
        assert!(["secret-", "anchor", "anna", "take.wav"].iter().all(|word| !text.contains(word)), "{path}");
    }
    let head = |slot: usize| {
        let head = test.get(&format!("{}/1/{slot}", listeners[0])).head;
        head.lines().filter(|line| !line.to_lowercase().starts_with("date")).collect::<String>()
    };
    assert!((1..=5).all(|slot| head(slot) == head(0)));

    let orders: HashSet<_> = listeners.iter().map(|listener| test.conditions(listener, 1)).collect();
    let first_trials: HashSet<_> =
        listeners.iter().map(|listener| test.stored(listener)["steps"][1]["trial"].clone()).collect();
    assert!(orders.len() > 10 && first_trials.len() == 2);
}

#[test]
fn an_incomplete_answer_is_refused_and_a_second_one_changes_nothing() {
    let shell = Shell::with_take(RATE, 1);
    let test = Test::start(&shell, TWO_TOOLS);
    let listener = test.enrol("a");
    let whole = json!({ "step": 0, "ratings": [1, 2, 3, 4, 5], "seconds_played": [1, 1, 1, 1, 1], "comment": "" });
    let with = |key: &str, value: Value| {
        let mut answer = whole.clone();
        answer[key] = value;
        test.post(&listener, &answer).status
    };
    assert_eq!(with("ratings", json!([1, 2, 3, 4])), 400);
    assert_eq!(with("ratings", json!([1, 2, 3, 4, null])), 400);
    assert_eq!(with("ratings", json!([1, 2, 3, 4, 101])), 400);
    assert_eq!(with("seconds_played", json!([1, 1, 0, 1, 1])), 400);
    assert_eq!(with("comment", "x".repeat(2001).into()), 400);
    assert_eq!(with("step", 1.into()), 400);
    assert_eq!(test.stored(&listener)["answers"], json!([]));

    assert_eq!(with("step", 0.into()), 200);
    let saved = test.stored(&listener);
    assert_eq!(with("step", 0.into()), 200, "a retry");
    assert_eq!(with("ratings", json!([9, 9, 9, 9, 9])), 409);
    assert_eq!(test.stored(&listener), saved);
}

#[test]
fn listeners_at_once_lose_nothing_to_a_kill_and_resume_by_name() {
    let shell = Shell::with_take(RATE, 1);
    let test = Test::start(&shell, TWO_TOOLS);
    shell.run("listen --port 0", 1).says("another unmix is serving");
    thread::scope(|scope| {
        for number in 0..8 {
            let test = &test;
            scope.spawn(move || test.answer(&test.enrol(&format!("L{number}")), 2, "", |_, _| number));
        }
    });
    drop(test);

    shell.run("listen takes --no-methods -c good --port 0", 1).says("listeners have begun a test with other sounds");
    for arguments in [TWO_TOOLS, ""] {
        let test = Test::start(&shell, arguments);
        for number in 0..8 {
            assert_eq!(test.post("/listeners", &json!({ "name": format!(" l{number}") })).status, 409);
            let state = test.post("/listeners", &json!({ "name": format!("L{number}"), "resume": true })).json();
            assert_eq!((&state["done"], &state["step"]["index"]), (&1.into(), &2.into()));
            assert_eq!(
                test.stored(&format!("listeners/{}", state["id"].as_str().unwrap()))["answers"][1]["ratings"]["good"],
                number
            );
        }
    }
}

#[test]
fn only_the_tests_own_page_is_served_and_only_its_own_files() {
    let shell = Shell::with_take(RATE, 1);
    let test = Test::start(&shell, TWO_TOOLS);
    let (listener, host) = (test.enrol("a"), format!("Host: {}", test.address));
    assert!(test.address.starts_with("127.0.0.1:"));
    for path in ["/test.json", "/results.html", "/../takes/take.wav", "/audio/", "/listeners", "/listeners/0/0/0"] {
        assert_eq!(test.get(path).status, 404, "{path}");
    }
    for rest in ["0/6", "9/0", "0/-1", "../../test.json"] {
        assert_eq!(test.get(&format!("{listener}/{rest}")).status, 404, "{rest}");
    }
    for headers in [
        "Host: other.example".to_owned(),
        "Host: localhost.other.example:80".to_owned(),
        format!("{host}\r\nOrigin: http://other.example"),
        format!("{host}\r\nOrigin: null"),
        format!("{host}\r\nSec-Fetch-Site: same-site"),
        format!("{host}\r\nReferer: http://{}.other.example/", test.address),
    ] {
        // A link from another site leads to the page, and to nothing else.
        let page_status = if headers.starts_with(&host) { 200 } else { 403 };
        assert_eq!(test.send("GET /", &headers, "").status, page_status, "{headers}");
        assert_eq!(test.send(&format!("GET {listener}"), &headers, "").status, 403, "{headers}");
        let as_json = format!("{headers}\r\nContent-Type: application/json");
        assert_eq!(test.send("POST /listeners", &as_json, r#"{"name": "b"}"#).status, 403, "{headers}");
    }
    assert_eq!(
        test.send("POST /listeners", &format!("{host}\r\nContent-Type: text/plain"), r#"{"name": "b"}"#).status,
        415
    );
    assert_eq!(shell.names("listening/listeners").len(), 1);
    assert_eq!(test.send("GET /", "Host: localhost:8350\r\nSec-Fetch-Site: none", "").status, 200);
}

#[test]
fn a_test_that_cannot_be_made_is_refused_with_its_cause() {
    let shell = Shell::with_take(RATE, 1);
    shell.put("empty/notes.txt", "");
    shell.run("listen --results", 2).says("there is no test there");
    shell.run("listen takes --port 0 -c mixture=good", 2).says("two conditions are called");
    shell.run("listen takes --port 0 -c missing", 1).says("missing: there is no such folder");
    shell.run("listen takes --port 0 --no-methods -c good -c empty", 1).says("empty: has tracks for no trial");
    shell.run("listen takes --port 0 -o empty", 1).says("needs a folder of its own");
}
