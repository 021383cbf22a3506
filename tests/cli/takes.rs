//! Which files are microphones and which are parts of a take, and what the microphones are called.

use ndarray::{Array1, Array2, Axis, s};
use unmix::recording::{
    Recording,
    files::{Arrangement, Error, Files},
};

use crate::{
    scenes::{RATE, SECOND, Scene, Talker, likeness, mixture, save, save_mono, save_stamped},
    shell::Shell,
    wav::{chunk, format, riff},
};

fn open(shell: &Shell, names: &[&str], arrangement: Arrangement) -> Result<Files, Error> {
    Files::open_as(&names.iter().map(|name| shell.path(name)).collect::<Vec<_>>(), None, arrangement)
}

#[test]
fn a_microphone_has_its_ixml_name_or_its_files() {
    let shell = Shell::new();
    let track = |index, name| format!("<TRACK><INTERLEAVE_INDEX>{index}</INTERLEAVE_INDEX><NAME>{name}</NAME></TRACK>");
    let tracks = [track(3, "Boom &amp; lav"), track(1, " "), track(2, "Zoë")].concat();
    let ixml = format!("<?xml version=\"1.0\"?><BWFXML><TRACK_LIST>{tracks}</TRACK_LIST></BWFXML>\0\0\0");
    shell
        .put("poly.wav", riff(&[&format(1, 3, 16, None), &chunk(b"iXML", ixml.as_bytes()), &chunk(b"data", &[0; 60])]));
    save_mono(shell.path("co-host.wav"), Array1::zeros(10).view());
    let files = Files::open(&[shell.path("poly.wav"), shell.path("co-host.wav")], Some(&[3, 2, 0, 1])).unwrap();
    let found: Vec<_> = files.microphones().iter().map(|at| (at.file, at.channel, at.name.as_str())).collect();
    assert_eq!(found, [(1, 0, "co-host"), (0, 2, "Boom & lav"), (0, 0, "poly 1"), (0, 1, "Zoë")]);
}

/// Each microphone is open for bursts of its own talker, which is where chance looks most like coherence.
#[test]
fn gated_microphones_that_share_no_sound_are_in_step_and_it_says_so() {
    let (shell, names) = (Shell::new(), ["host.wav", "co-host.wav", "guest.wav"]);
    let mut gated = Array2::zeros((3, 40 * SECOND));
    for (seed, (mut row, name)) in gated.rows_mut().into_iter().zip(names).enumerate() {
        let (talker, mut random) = (Talker::new(seed as u64, 40.0), fastrand::Rng::with_seed(seed as u64));
        for start in (0..12).map(|_| random.usize(..39 * SECOND)) {
            (start..start + 400 * (1 + seed)).for_each(|n| row[n] = talker.at(n as f64 / f64::from(RATE)));
        }
        save_mono(shell.path(name), row.view());
    }
    let mut files = open(&shell, &names, Arrangement::default()).unwrap();
    assert!(files.are_in_step() && files.read(usize::MAX).unwrap() == gated);
    let told = shell.run("inspect host.wav co-host.wav guest.wav", 0).out;
    assert!(told.contains("warning: guest.wav: it shares no sound") && told.contains("taken as in step"), "{told}");
}

#[test]
fn a_microphone_that_is_muted_but_for_a_moment_does_not_drift() {
    let (shell, mut mixture) = (Shell::new(), Scene::new(3, 40.0).mixture(2, 40.0));
    mixture.slice_mut(s![1, ..11 * SECOND]).fill(0.0);
    mixture.slice_mut(s![1, 12 * SECOND..]).fill(0.0);
    save_mono(shell.path("host.wav"), mixture.row(0));
    save_mono(shell.path("guest.wav"), mixture.row(1));
    assert!(open(&shell, &["host.wav", "guest.wav"], Arrangement::default()).unwrap().are_in_step());
}

#[test]
fn an_unplugged_input_of_the_same_recorder_is_read_as_it_is() {
    let (shell, mut random) = (Shell::new(), fastrand::Rng::with_seed(0));
    let hiss = Array1::from_shape_simple_fn(4 * SECOND, || 1e-4 * random.f32());
    save_mono(shell.path("hiss.wav"), hiss.view());
    save(shell.path("pair.wav"), mixture(7, 2).view());
    let mut files = open(&shell, &["hiss.wav", "pair.wav"], Arrangement::default()).unwrap();
    assert_eq!(files.read(usize::MAX).unwrap().row(0), hiss);
}

#[test]
fn parts_whose_time_references_follow_on_are_joined_track_by_track_even_over_midnight() {
    let (shell, mixture, midnight) = (Shell::new(), mixture(1, 2), 24 * 3600 * SECOND);
    for (track, row) in mixture.axis_chunks_iter(Axis(0), 1).enumerate() {
        for (part, samples) in row.axis_chunks_iter(Axis(1), 12_000).enumerate() {
            let stamp = (midnight - 15_000 + part * 12_000) % midnight;
            save_stamped(shell.path(format!("Tr{track}-{part}.wav")), samples, RATE, Some(stamp));
        }
    }
    let names = ["Tr1-2.wav", "Tr0-0.wav", "Tr1-1.wav", "Tr0-1.wav", "Tr0-2.wav", "Tr1-0.wav"];
    let mut files = open(&shell, &names, Arrangement::default()).unwrap();
    assert_eq!(files.read(usize::MAX).unwrap(), mixture);
    assert_eq!(files.time_reference(), Some(midnight as u64 - 15_000));
    assert_eq!((files.placements()[0].continues, files.placements()[0].start_seconds), (Some(2), 3.0));
}

#[test]
fn parts_that_only_their_names_mark_are_refused_until_joined() {
    let (shell, mixture) = (Shell::new(), mixture(1, 2));
    save(shell.path("ZOOM0001.WAV"), mixture.slice(s![.., ..2 * SECOND]));
    save(shell.path("ZOOM0002.WAV"), mixture.slice(s![.., 2 * SECOND..]));
    let ran = shell.run("separate ZOOM0001.WAV ZOOM0002.WAV", 1);
    assert!(!ran.says("another part of that take").says("--join").messages.contains("--in-step"));
    shell.run("separate ZOOM0001.WAV ZOOM0002.WAV --join -n 1 --ref-mic 2 -o out", 0);
    let sum = shell.samples("out/source-1.wav") + shell.samples("out/residual.wav");
    assert!(likeness(mixture.row(1), sum.row(0)) > 90.0);

    save_mono(shell.path("mono.wav"), mixture.row(0));
    shell.run("separate ZOOM0001.WAV mono.wav --join", 1).says("mono.wav: it has another rate or number of channels");
}

#[test]
fn join_takes_the_files_in_order_unless_their_series_ran_side_by_side() {
    let (shell, join) = (Shell::new(), Arrangement { join: true, in_step: false });
    let whole = Scene::new(2, 16.0).mixture(2, 16.0);
    for (names, ends) in [
        (["GOPR0007.MP4", "GP010007.MP4", "GP020007.MP4"], [6, 12]),
        (["intro.wav", "part1.wav", "part2.wav"], [5, 11]),
        (["first half.wav", "rest part1.wav", "rest part2.wav"], [8, 11]),
    ] {
        let [a, b] = ends.map(|end| end * SECOND);
        for (name, span) in names.iter().zip([0..a, a..b, b..whole.ncols()]) {
            save(shell.path(name), whole.slice(s![.., span]));
        }
        assert!(open(&shell, &names, join).unwrap().read(usize::MAX).unwrap() == whole, "{names:?}");
        let mut picked = Files::open_as(&names.map(|name| shell.path(name)), Some(&[1]), join).unwrap();
        assert!(picked.read(usize::MAX).unwrap().row(0) == whole.row(1), "{names:?}");
    }
    save_mono(shell.path("ZOOM0001.WAV"), whole.slice(s![0, ..9 * SECOND]));
    save_mono(shell.path("ZOOM0002.WAV"), whole.slice(s![0, 9 * SECOND..]));
    save_mono(shell.path("phone.wav"), whole.row(1));
    assert!(
        open(&shell, &["ZOOM0001.WAV", "ZOOM0002.WAV", "phone.wav"], join).unwrap().read(usize::MAX).unwrap() == whole
    );

    save_mono(shell.path("other.wav"), mixture(9, 1).row(0));
    assert!(
        !shell.run("separate part1.wav part2.wav other.wav --join", 1).says("not one take").messages.contains("--join")
    );
}

#[test]
fn takes_of_one_length_from_different_hours_are_not_in_step() {
    let shell = Shell::new();
    save_stamped(shell.path("morning.wav"), mixture(1, 1).view(), RATE, Some(9 * 3600 * SECOND));
    save_stamped(shell.path("evening.wav"), mixture(2, 1).view(), RATE, Some(19 * 3600 * SECOND));
    let opened = open(&shell, &["morning.wav", "evening.wav"], Arrangement::default());
    assert!(matches!(opened, Err(Error::Unrelated { .. })));
}

#[test]
fn a_folder_is_one_recording_and_its_own_result_is_no_part_of_it() {
    let (shell, mixture) = (Shell::new(), mixture(1, 4));
    save(shell.path("day.1/LR.WAV"), mixture.slice(s![..2, ..]));
    save_mono(shell.path("day.1/Tr2.WAV"), mixture.row(2));
    save_mono(shell.path("day.1/Tr10.WAV"), mixture.row(3));
    shell.put("day.1/._Tr2.WAV", "a resource fork");
    for (options, out) in [("", "separated/day.1"), ("-o day.1", "day.1"), ("-o day.1 --force", "day.1")] {
        shell.run(&format!("separate day.1 -n 1 --ref-mic 4 {options}"), 0).says("from 4 microphones");
        let sum = shell.samples(&format!("{out}/source-1.wav")) + shell.samples(&format!("{out}/residual.wav"));
        assert!(likeness(mixture.row(3), sum.row(0)) > 90.0);
    }
}
