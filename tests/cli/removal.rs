//! What `unmix debleed` tells of the bleed that it took out.

use ndarray::{Array2, ArrayView1, Axis, array, concatenate, s};
use serde_json::{Value, json};

use crate::{
    desk::desk,
    scenes::{SECOND, Scene, save, timecode},
    shell::{Shell, of_each},
};

fn of_tracks(shell: &Shell, key: &str) -> Vec<Value> {
    of_each(&shell.manifest("out")["tracks"], key).as_array().unwrap().clone()
}

#[test]
fn each_microphones_drop_is_in_the_summary_the_page_and_the_manifest() {
    let (shell, desk) = (Shell::new(), desk());
    save(shell.path("0.wav"), (&desk + 0.01).view());
    let ran = shell.run("debleed 0.wav -o out --report --strength 2=12", 0);
    let removed: Vec<_> = of_tracks(&shell, "removed_db").iter().map(|db| db.as_f64().unwrap()).collect();
    assert!(removed[0] > 15.0 && (10.0..12.1).contains(&removed[1]) && removed[2] > 15.0, "{removed:?}");
    for db in removed {
        let told = format!("bleed down {db:.0} dB");
        assert!(shell.text("out/report.html").contains(&told));
        ran.says(&told);
    }
    assert!(!ran.messages.contains("stays") && !ran.messages.contains("(0 1)"), "{}", ran.messages);
}

#[test]
fn the_drop_is_that_of_the_files_while_only_the_others_are_heard() {
    let (shell, desk) = (Shell::new(), desk());
    save(shell.path("take.wav"), desk.view());
    shell.run("debleed take.wav -o out --strength 12", 0);
    let energy = |row: ArrayView1<f32>| f64::from(row.slice(s![4 * SECOND..]).pow2().sum());
    let drop_db = 10.0 * (energy(desk.row(0)) / energy(shell.samples("out/take.wav").row(0))).log10();
    assert!((of_tracks(&shell, "removed_db")[0].as_f64().unwrap() - drop_db).abs() < 0.5);
}

#[test]
fn a_run_that_leaves_the_bleed_in_warns() {
    let shell = Shell::new();
    // Two talkers on an array are told apart by separating them. A lone one is close to neither microphone.
    let scene = Scene::new(1, 12.0);
    save(shell.path("two.wav"), scene.mixture(2, 12.0).view());
    assert!(!shell.run("debleed two.wav -o two --quiet", 0).messages.contains("warning"));
    let heard = |(microphone, n): (usize, usize)| scene.image(0, microphone, n as f64 / SECOND as f64);
    let hiss = unmix::room::white_noise(2, 12 * SECOND, 1) * 1e-4;
    save(shell.path("take.wav"), (ndarray::Array2::from_shape_fn(hiss.dim(), heard) + hiss).view());
    shell.run("debleed take.wav -o out --quiet --report", 0).says("use unmix separate");
    assert!(shell.text("out/report.html").contains("use unmix separate"));
}

#[test]
fn the_report_has_each_microphone_before_and_what_was_removed() {
    let (shell, desk) = (Shell::new(), desk());
    save(shell.path("take.wav"), desk.view());
    shell.run("debleed take.wav -o out --report --channels 3,1", 0);
    let cleaned = shell.samples("out/take.wav");
    for (lane, channel) in [(1, 2), (2, 0)] {
        let version = |name: &str| shell.samples(&format!("out/report/{name}-{lane}.wav")).row(0).to_owned();
        assert!(version("before") == desk.row(channel) && version("track") == cleaned.row(channel));
        assert!(version("removed") == &desk.row(channel) - &cleaned.row(channel));
    }
}

#[test]
fn timecode_a_mix_and_silence_are_nobodys_microphones() {
    let (shell, desk) = (Shell::new(), desk());
    let (mix, length) = (array![[3.0, 3.0, 3.0]].dot(&desk), desk.ncols());
    save(shell.path("take.wav"), concatenate![Axis(0), desk, timecode(length), mix, Array2::zeros((1, length))].view());
    let ran = shell.run("debleed take.wav -o out --report", 0);
    assert!(!ran.says("timecode, not cleaned").messages.contains("stays"));
    assert_eq!(json!(of_tracks(&shell, "holds")), json!([null, null, null, "timecode", "mix", "silence"]));
    assert!(of_tracks(&shell, "removed_db")[..3].iter().all(|db| db.as_f64().unwrap() > 15.0));
    assert!(shell.text("out/turns.txt").lines().all(|turn| turn.ends_with(['1', '2', '3'])));
}
