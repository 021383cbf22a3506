//! An editor's folder, which holds more than the microphones of one take.

use ndarray::{ArrayView2, Axis, s};

use crate::{
    desk::desk,
    scenes::{RATE, SECOND, mixture, save, save_mono, save_stamped},
    shell::Shell,
};

const NAMES: [&str; 3] = ["anna", "ben", "host"];

/// The names of a result's inputs.
fn inputs(shell: &Shell, result: &str) -> String {
    let manifest = shell.manifest(result);
    let paths = manifest["inputs"].as_array().unwrap().iter().map(|input| input["path"].as_str().unwrap());
    paths.map(|path| path.rsplit(['/', '\\']).next().unwrap()).collect::<Vec<_>>().join(" ")
}

/// `in/day/` with a jingle and two takes, which start at these hours if they are stamped.
fn with_two_takes(first: ArrayView2<f32>, second: ArrayView2<f32>, hours: Option<[usize; 2]>) -> Shell {
    let shell = Shell::new();
    save(shell.path("in/day/a-jingle.wav"), mixture(9, 1).slice(s![.., ..3 * SECOND]));
    for (take, samples) in [first, second].into_iter().enumerate() {
        for (name, row) in NAMES.iter().zip(samples.axis_chunks_iter(Axis(0), 1)) {
            let stamp = hours.map_or(0, |hours| hours[take] * 3600 * SECOND);
            save_stamped(shell.path(format!("in/day/{name}-{}.wav", take + 1)), row, RATE, Some(stamp));
        }
    }
    shell
}

#[test]
fn the_main_take_of_a_folder_is_cleaned_and_the_rest_is_named() {
    let shell = with_two_takes(desk().view(), mixture(5, 2).view(), None);
    let ran = shell.run("debleed in/day --quiet", 0);
    ran.says("left out, as no part of this take: a-jingle.wav, anna-2.wav, ben-2.wav;").says("--group-mono");
    assert_eq!(inputs(&shell, "cleaned/day"), "anna-1.wav ben-1.wav host-1.wav");
    assert_eq!(shell.names("cleaned/day")[..4], ["anna-1.wav", "ben-1.wav", "host-1.wav", "turns.rttm"]);

    shell.run("debleed in/day/anna-1.wav in/day/a-jingle.wav", 1).says("leave it out");
    shell.run("debleed in/day --join -o joined", 1).says("--join put these 6 files one after the other");
}

#[test]
fn a_batch_makes_each_take_a_recording_by_its_length_or_its_time_reference() {
    for (second, hours, first_take) in [(mixture(5, 3), None, 1), (mixture(5, 3), Some([19, 9]), 2)] {
        let first = if hours.is_some() { mixture(6, 3) } else { desk() };
        let shell = with_two_takes(first.view(), second.view(), hours);
        for summary in ["2 done", "2 unchanged"] {
            shell.run("batch in --group-mono --debleed", 0).says(summary).says("no take in the folder: a-jingle.wav");
        }
        let files = |take: usize| NAMES.map(|name| format!("{name}-{take}.wav")).join(" ");
        assert_eq!(inputs(&shell, "cleaned/day/combined"), files(first_take));
        assert_eq!(inputs(&shell, &format!("cleaned/day/combined-anna-{}.wav", 3 - first_take)), files(3 - first_take));
    }
}

#[test]
fn another_recorder_and_the_parts_of_a_take_stay_with_it() {
    let (shell, desk) = (Shell::new(), desk());
    save_mono(shell.path("in/phone.wav"), desk.slice(s![2, SECOND..]));
    save(shell.path("in/jingle.wav"), mixture(9, 1).view());
    for (row, name) in NAMES[..2].iter().enumerate() {
        for (part, samples) in [0..7 * SECOND, 7 * SECOND..12 * SECOND].into_iter().enumerate() {
            let stamp = 3600 * SECOND + samples.start;
            save_stamped(
                shell.path(format!("in/{name}-{part}.wav")),
                desk.slice(s![row..=row, samples]),
                RATE,
                Some(stamp),
            );
        }
    }
    shell.run("debleed in -o out", 0).says("this take: jingle.wav;");
    shell.run("batch in --group-mono --debleed", 0).says("1 done");
    for result in ["out", "cleaned/combined"] {
        assert_eq!(inputs(&shell, result), "anna-0.wav anna-1.wav ben-0.wav ben-1.wav phone.wav");
    }
}
