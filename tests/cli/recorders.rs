//! Several files as one recording.

use std::path::PathBuf;

use ndarray::{Array1, Array2, Axis, concatenate, s};
use unmix::recording::{
    Recording,
    files::{Error, Files},
};

use crate::{
    scenes::{RATE, SECOND, Scene, Talker, likeness, mixture, save, save_mono, save_stamped},
    shell::Shell,
};

/// A recorder on one microphone of a scene.
#[derive(Clone, Copy)]
struct Recorder {
    microphone: usize,
    rate: u32,
    start: f64,
    seconds: f64,
    ppm: f64,
    /// How much the drift grows in a minute.
    wander_ppm: f64,
    time_reference: Option<usize>,
}

const EXACT: Recorder =
    Recorder { microphone: 0, rate: RATE, start: 0.0, seconds: 14.0, ppm: 0.0, wander_ppm: 0.0, time_reference: None };

impl Recorder {
    fn record(self, scene: &Scene, path: PathBuf) -> PathBuf {
        let rate = f64::from(self.rate);
        let time = |n: f64| self.start + n / rate / (1.0 + 1e-6 * (self.ppm + self.wander_ppm * n / rate / 120.0));
        let samples = scene.record(self.microphone, (self.seconds * rate) as usize, time);
        save_stamped(&path, samples.view().insert_axis(Axis(0)), self.rate, self.time_reference);
        path
    }
}

fn record_all(shell: &Shell, scene: &Scene, recorders: &[Recorder]) -> Vec<PathBuf> {
    let record = |(index, recorder): (usize, &Recorder)| recorder.record(scene, shell.path(format!("{index}.wav")));
    recorders.iter().enumerate().map(record).collect()
}

pub fn whole(files: &mut Files) -> Array2<f32> {
    files.rewind().unwrap();
    files.read(usize::MAX).unwrap()
}

#[test]
fn files_of_one_recorder_stay_sample_exact_even_if_one_is_shorter() {
    let (shell, mut mixture) = (Shell::new(), mixture(1, 4));
    save(shell.path("pair.wav"), mixture.slice(s![..2, ..]));
    save_mono(shell.path("third.wav"), mixture.row(2));
    save_mono(shell.path("short.wav"), mixture.slice(s![3, ..-500]));
    let mut files = Files::open(&["pair.wav", "third.wav", "short.wav"].map(|name| shell.path(name)), None).unwrap();
    mixture.slice_mut(s![3, -500..]).fill(0.0);
    assert_eq!(whole(&mut files), mixture);
    assert!(files.placements().iter().all(|file| (file.start_seconds, file.drift_ppm) == (0.0, 0.0)));
}

#[test]
fn minutes_of_one_recorder_stay_sample_exact() {
    let (shell, mixture) = (Shell::new(), Scene::new(2, 190.0).mixture(2, 190.0));
    save_mono(shell.path("a.wav"), mixture.row(0));
    save_mono(shell.path("b.wav"), mixture.row(1));
    assert!(whole(&mut Files::open(&[shell.path("a.wav"), shell.path("b.wav")], None).unwrap()) == mixture);
}

#[test]
fn neighbours_who_take_turns_do_not_pass_for_drift() {
    let (shell, talkers) = (Shell::new(), [0, 1].map(|seed| Talker::new(seed, 31.0)));
    // The second microphone hears the second talker 100 µs later than the first, and each with echoes of their own.
    let paths = [[(1.0, 0.0), (0.5, 0.0031), (0.4, 0.0072)], [(1.0, 1e-4), (0.5, 0.0047), (0.4, 0.0059)]];
    let heard = |far: bool, n: usize| {
        let (turn, seconds) = (usize::from(n > 15 * SECOND), n as f64 / SECOND as f64);
        let echoes = paths[turn].iter().map(|(gain, delay)| gain * talkers[turn].at(seconds - delay));
        if far { echoes.sum() } else { talkers[turn].at(seconds) }
    };
    save_mono(shell.path("a.wav"), Array1::from_shape_fn(30 * SECOND, |n| heard(false, n)).view());
    save_mono(shell.path("b.wav"), Array1::from_shape_fn(29 * SECOND, |n| heard(true, n)).view());
    let files = Files::open(&[shell.path("a.wav"), shell.path("b.wav")], None).unwrap();
    assert_eq!((files.placements()[1].start_seconds, files.placements()[1].drift_ppm), (0.0, 0.0));
}

#[test]
fn rate_start_and_drift_are_found_and_undone() {
    let (shell, scene) = (Shell::new(), Scene::new(3, 20.0));
    let late = Recorder { rate: 11_025, start: 2.40004, seconds: 15.0, ppm: 200.0, ..EXACT };
    let early = Recorder { rate: 22_050, start: 0.0, ppm: -60.0, ..EXACT };
    let first = Recorder { start: 2.0, time_reference: Some(100 * SECOND), ..EXACT };
    let mut files = Files::open(&record_all(&shell, &scene, &[first, late, early]), None).unwrap();

    for (file, recorder) in files.placements().iter().zip([first, late, early]) {
        assert!((file.start_seconds - recorder.start).abs() < 2e-4, "{file:?}");
        assert!((file.drift_ppm - recorder.ppm).abs() < 0.3, "{file:?}");
    }
    assert_eq!((files.rate(), files.time_reference()), (RATE, Some(98 * SECOND as u64)));
    assert_eq!(files.length(), ((2.40004 + 15.0 / 1.0002) * 8000f64).round() as usize);
    let read = whole(&mut files);
    let shared = 3 * SECOND..13 * SECOND;
    for other in [1, 2] {
        let likeness = likeness(read.slice(s![0, shared.clone()]), read.slice(s![other, shared.clone()]));
        assert!(likeness > 30.0, "file {other}: {likeness} dB");
    }
    for missing in [s![0, ..16_000], s![0, 128_000..], s![1, ..19_200], s![2, 112_010..]] {
        assert!(read.slice(missing).iter().all(|&sample| sample == 0.0));
    }

    files.rewind().unwrap();
    let blocks = [1, 30_000, 4096, usize::MAX].map(|length| files.read(length).unwrap());
    assert!(concatenate(Axis(1), &blocks.each_ref().map(|block| block.view())).unwrap() == read);
}

#[test]
fn a_drift_that_wanders_is_followed_from_a_start_over_a_minute_late() {
    let (shell, scene) = (Shell::new(), Scene::new(4, 320.0));
    let wandering = Recorder { start: 75.3, seconds: 240.0, ppm: 40.0, wander_ppm: 1.0, ..EXACT };
    let paths = record_all(&shell, &scene, &[Recorder { seconds: 315.0, ..EXACT }, wandering]);
    let read = whole(&mut Files::open(&paths, None).unwrap());
    // The best straight line would be 80 µs off at the ends, which leaves no likeness at all.
    for start in (80..310).step_by(10).map(|second| second * SECOND) {
        let likeness =
            likeness(read.slice(s![0, start..start + 5 * SECOND]), read.slice(s![1, start..start + 5 * SECOND]));
        assert!(likeness > 15.0, "{likeness} dB at {} s", start / SECOND);
    }
}

#[test]
fn two_files_of_a_second_recorder_get_one_clock() {
    let (shell, scene) = (Shell::new(), Scene::new(5, 16.0));
    let second = |microphone| Recorder { microphone, start: 1.0, ppm: 80.0, ..EXACT };
    let files = Files::open(&record_all(&shell, &scene, &[EXACT, second(1), second(3)]), None).unwrap();
    let [_, left, right] = files.placements() else { panic!("three files were given") };
    assert!((left.drift_ppm - 80.0).abs() < 2.0, "{left:?}");
    assert!((left.drift_ppm - right.drift_ppm).abs() < 1e-6 && left.start_seconds == right.start_seconds);
}

#[test]
fn a_file_is_placed_through_a_later_one_that_overlaps_it() {
    let (shell, scene) = (Shell::new(), Scene::new(6, 32.0));
    let recorders = [0.0, 16.0, 8.0].map(|start| Recorder { start, ..EXACT });
    let mut files = Files::open(&record_all(&shell, &scene, &recorders), None).unwrap();
    assert_eq!(files.placements().iter().map(|file| file.start_seconds).collect::<Vec<_>>(), [0.0, 16.0, 8.0]);
    assert_eq!(whole(&mut files).slice(s![1, 16 * SECOND..]), shell.samples("1.wav").row(0));
}

#[test]
fn a_silent_or_unplugged_file_reads_as_zeros_even_as_the_first() {
    let (shell, mixture) = (Shell::new(), mixture(7, 2));
    let mut random = fastrand::Rng::with_seed(0);
    save_mono(shell.path("silent.wav"), Array1::from_elem(50_000, 0.01).view());
    save_mono(shell.path("hiss.wav"), Array1::from_shape_simple_fn(31_000, || 1e-4 * random.f32()).view());
    save(shell.path("pair.wav"), mixture.view());
    let mut files = Files::open(&["silent.wav", "pair.wav", "hiss.wav"].map(|name| shell.path(name)), None).unwrap();
    let zeros = Array2::zeros((1, mixture.ncols()));
    assert_eq!(whole(&mut files), concatenate![Axis(0), zeros, mixture, zeros]);
}

#[test]
fn unrelated_sound_is_refused_even_with_a_hum_in_common_unless_declared_in_step() {
    let shell = Shell::new();
    let hum = Array1::from_shape_fn(32_000, |n| 0.02 * (n as f32 * std::f32::consts::TAU * 150.0 / 8000.0).sin());
    save_mono(shell.path("here.wav"), (&mixture(8, 1).row(0) + &hum).view());
    save_mono(shell.path("elsewhere.wav"), (&mixture(9, 1).row(0) + &hum).slice(s![..31_000]));
    let paths = [shell.path("here.wav"), shell.path("elsewhere.wav")];
    assert!(matches!(Files::open(&paths, None), Err(Error::Unrelated { path, .. }) if path == paths[1]));
    shell.run("separate here.wav elsewhere.wav", 1).says("elsewhere.wav: its sound is unrelated").says("--in-step");
    assert_eq!(
        whole(&mut Files::open_in_step(&paths, None).unwrap()).slice(s![1, ..31_000]),
        shell.samples("elsewhere.wav").row(0)
    );
}

#[test]
fn files_with_one_time_reference_and_length_are_in_step_whatever_they_hold() {
    let (shell, stamped) = (Shell::new(), Recorder { seconds: 4.0, time_reference: Some(123_456), ..EXACT });
    let paths = [10, 11].map(|seed| stamped.record(&Scene::new(seed, 4.0), shell.path(format!("{seed}.wav"))));
    assert_eq!(Files::open(&paths, None).unwrap().length(), 4 * SECOND);
}

#[test]
fn a_caller_who_is_heard_late_in_the_room_stays_in_step() {
    let (shell, scene) = (Shell::new(), Scene::new(12, 15.0));
    let room = scene.record(0, 14 * SECOND, |n| 0.5 + n / f64::from(RATE));
    let mut line = scene.record(1, 14 * SECOND, |n| 0.65 + n / f64::from(RATE));
    let start = |line: &Array1<f32>, stamp: Option<usize>| {
        let paths = [("room.wav", &room), ("line.wav", line)].map(|(name, samples)| {
            save_stamped(shell.path(name), samples.view().insert_axis(Axis(0)), RATE, stamp);
            shell.path(name)
        });
        Files::open(&paths, None).unwrap().placements()[1].start_seconds
    };
    assert_eq!(start(&line, Some(123_456)), 0.0);
    // With nothing to show that it is a feed, it is a recorder that started later.
    assert!((start(&line, None) - 0.15).abs() < 0.02);
    line.slice_mut(s![5 * SECOND..8 * SECOND]).fill(0.0);
    assert_eq!(start(&line, None), 0.0);
}

#[test]
fn channels_are_picked_across_files_and_a_file_with_none_is_ignored() {
    let (shell, mixture) = (Shell::new(), mixture(12, 4));
    save(shell.path("other.wav"), Scene::new(13, 9.0).mixture(1, 9.0).view());
    save(shell.path("three.wav"), mixture.slice(s![..3, ..]));
    save_mono(shell.path("one.wav"), mixture.row(3));
    let paths = ["other.wav", "three.wav", "one.wav"].map(|name| shell.path(name));
    assert_eq!(whole(&mut Files::open(&paths, Some(&[3, 4, 1])).unwrap()), mixture.select(Axis(0), &[2, 3, 0]));
    assert!(matches!(Files::open(&paths, Some(&[5])), Err(Error::NoSuchChannel { channel: 5, channels: 5 })));
}

#[test]
fn separate_reports_the_offset_and_drift_and_covers_both_files() {
    let (shell, scene) = (Shell::new(), Scene::new(14, 16.0));
    let second = Recorder { microphone: 1, rate: 16_000, start: 1.5, ppm: 100.0, ..EXACT };
    record_all(&shell, &scene, &[EXACT, second]);
    shell.run("separate 0.wav 1.wav -n 2 -o out", 0).says("1.wav: starts at 1.500 s, drift +");
    let input = &shell.manifest("out")["inputs"][1];
    assert!((input["drift_ppm"].as_f64().unwrap() - 100.0).abs() < 2.0, "{input}");
    let track = shell.samples("out/source-1.wav") + shell.samples("out/source-2.wav");
    assert!(track.ncols().abs_diff(123_989) < 8, "{} samples", track.ncols());
    for alone in [track.slice(s![0, ..SECOND]), track.slice(s![0, -8000..])] {
        assert!(alone.std(0.0) > 0.3 * track.std(0.0), "the sound of a lone recorder is lost");
    }
}
