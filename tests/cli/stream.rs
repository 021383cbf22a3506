//! `unmix stream`: formats, headers, files, events, and the ways in which it ends.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read, Write},
    process::{Child, Stdio},
    thread,
    time::Duration,
};

use ndarray::{Array2, ArrayView2, Axis, s};
use serde_json::Value;
use unmix::{Stream, StreamOptions, audio::Reader};

use crate::{
    scenes::{RATE, Scene},
    shell::{Ran, Shell},
};

const RAW: &str = "stream --rate 8000 --channels 2 --slots 2";
/// The default delay in samples.
const DELAY: usize = RATE as usize / 2;

/// Two talkers, in samples that 16 bits hold exactly.
fn mix() -> Array2<f32> {
    Scene::new(1, 2.0).mixture(2, 2.0).mapv(|sample| (sample * 32768.0).round() / 32768.0)
}

/// What the library makes of it.
fn expected() -> Array2<f32> {
    let mut stream = Stream::new(RATE, 2, &StreamOptions { slots: 2, ..Default::default() }).unwrap();
    let first = stream.push(mix().view()).unwrap().tracks;
    let all = ndarray::concatenate![Axis(1), first, stream.finish().tracks];
    assert!(all.iter().any(|&sample| sample != 0.0));
    all
}

/// Interleaved integers of `width` bytes, or floats for a width of 0.
fn pcm(samples: ArrayView2<f32>, width: usize) -> Vec<u8> {
    let bytes = |&sample: &f32| match width {
        0 => sample.to_le_bytes().to_vec(),
        _ => ((f64::from(sample) * 2f64.powi(8 * width as i32 - 1)).round() as i32).to_le_bytes()[..width].to_vec(),
    };
    samples.t().iter().flat_map(bytes).collect()
}

/// A plain header for two channels of integers, which states these sizes.
fn header(width: u16, bits: u16, outer: u32, data: u32) -> Vec<u8> {
    let format = [1, 2, RATE as u16, 0, RATE as u16 * 2 * width, 0, 2 * width, bits].map(u16::to_le_bytes);
    let (outer, data) = (outer.to_le_bytes(), data.to_le_bytes());
    [b"RIFF", &outer[..], b"WAVEfmt \x10\0\0\0", format.as_flattened(), b"odd \x01\0\0\0x\0data", &data].concat()
}

/// Runs it with a file as standard input, which is never hurried, and returns standard output too.
#[track_caller]
fn run(shell: &Shell, arguments: &str, input: &[u8], status: i32) -> (Vec<u8>, Ran) {
    shell.put("input", input);
    let mut command = shell.command(arguments);
    command.stdin(File::open(shell.path("input")).unwrap()).stdout(File::create(shell.path("output")).unwrap());
    let ran = Ran::of(&mut command);
    assert_eq!(ran.status, status, "{}", ran.messages);
    (fs::read(shell.path("output")).unwrap(), ran)
}

/// Starts it on a pipe that has been given the mix, and stays open.
fn start(shell: &Shell, arguments: &str) -> Child {
    let mut command = shell.command(&format!("{RAW} -q {arguments}"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(&pcm(mix().view(), 2)).unwrap();
    child
}

/// Waits until the last slot's header counts all that may not be held back.
fn wait_for_slots(shell: &Shell, child: &mut Child) {
    let length = || hound::WavReader::open(shell.path("live/slot-2.wav")).map_or(0, |wav| wav.len() as usize);
    while length() <= 2 * RATE as usize - DELAY {
        assert!(child.try_wait().unwrap().is_none());
        thread::sleep(Duration::from_millis(20));
    }
}

fn events(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn every_format_gives_the_librarys_samples_in_that_format() {
    let (shell, mix, expected) = (Shell::new(), mix(), expected());
    for (format, width) in [("", 2), ("--format s24", 3), ("--format s32", 4), ("--format f32", 0)] {
        let (output, _) = run(&shell, &format!("{RAW} {format}"), &pcm(mix.view(), width), 0);
        assert!(output == pcm(expected.view(), width), "{format}");
    }
}

#[test]
fn a_wav_header_replaces_the_options_whatever_length_it_states() {
    let (shell, expected) = (Shell::new(), expected());
    let samples = pcm(mix().view(), 2);
    let size = samples.len() as u32;
    let cases: [(u32, u32, &[u8]); 7] = [
        (u32::MAX, u32::MAX, b""),
        (0x7FFF_F02E, 0x7FFF_F000, b""),
        (0, 0, b""),
        (46 + 1002, 1002, b""),
        (46 + size, size, b""),
        (46 + size, size, b"TAG and a title"),
        (46 + size + 12, size, b"smpl\x04\0\0\0abcd"),
    ];
    for (outer, data, trailer) in cases {
        let (output, ran) =
            run(&shell, "stream --slots 2", &[&header(2, 16, outer, data), &samples, trailer].concat(), 0);
        assert!(output == pcm(expected.view(), 2) && !ran.messages.contains("frame"), "{outer} {data}");
    }
    // As from `arecord -f S24_LE`.
    let low = [header(4, 24, 0x8000_002E, 0x8000_0000), pcm((mix() / 256.0).view(), 4)].concat();
    let (output, ran) = run(&shell, "stream --slots 2 --rate 48000", &low, 0);
    ran.says("2 channels of s24 at 8000 Hz");
    assert!(output == pcm(expected.view(), 3));
}

#[test]
fn input_that_cannot_be_used_is_refused_with_the_reason() {
    let shell = Shell::new();
    run(&shell, "stream", &[1; 100], 2).1.says("give --rate and --channels");
    run(&shell, "stream", b"", 1).1.says("standard input is empty");
    run(&shell, RAW, b"fLaC and so on", 1).1.says("decode it with `ffmpeg");
    run(&shell, &format!("{RAW} --delay 100"), b"", 2).1.says("250 to 4000 ms");
    run(&shell, &format!("{RAW} --events -"), b"", 2).1.says("cannot both go to standard output");
    let header = header(2, 16, 0, 0);
    for length in 12..header.len() {
        run(&shell, "stream", &header[..length], 1).1.says("cut off before its audio");
    }
}

#[test]
fn an_input_that_ends_within_a_frame_ends_cleanly() {
    let shell = Shell::new();
    for frames in [0, 1, 1000] {
        let (output, ran) = run(&shell, RAW, &pcm(mix().view(), 2)[..4 * frames + 3], 0);
        ran.says("3 bytes went unused");
        assert_eq!(output.len(), 4 * frames);
    }
}

#[test]
fn slots_and_events_are_written_and_replaced_only_by_force() {
    let (shell, input) = (Shell::new(), pcm(mix().view(), 0));
    let call = format!("{RAW} --format f32 -o live --events live/events.jsonl");
    assert_eq!(run(&shell, &format!("{call} --slots 3").replace("--slots 2", ""), &input, 0).0, b"");
    let earlier = shell.contents("live");
    run(&shell, &call, &input, 1).1.says("slot-1.wav: it exists already");
    run(&shell, &format!("{RAW} --events live/events.jsonl"), &input, 1).1.says("events.jsonl: it exists already");
    run(&shell, &format!("{RAW} --events input --force"), &input, 1).1.says("this is the input");
    run(&shell, &format!("{call} --force"), b"", 0).1.says("nothing was written");
    assert!(shell.contents("live") == earlier);

    run(&shell, &format!("{call} --force"), &input, 0);
    assert_eq!(shell.names("live"), ["events.jsonl", "slot-1.wav", "slot-2.wav"]);
    for (number, track) in (1..).zip(expected().rows()) {
        assert_eq!(shell.samples(&format!("live/slot-{number}.wav")).row(0), track);
    }
    let events = events(&shell.text("live/events.jsonl"));
    let (first, last) = (&events[0], &events[events.len() - 1]);
    assert!(events.iter().all(|event| event["format_version"] == 1 && event["seconds"].as_f64() <= Some(2.0)));
    assert!(first["event"] == "begins" && first["rate"] == 8000 && first["slots"] == 2 && first["format"] == "f32");
    assert!(last["event"] == "ends" && last["seconds"] == 2.0);
    assert_eq!(events.iter().find(|event| event["event"] == "appears").unwrap()["slot"], 1);
}

#[test]
fn sound_and_events_come_out_while_the_input_is_open() {
    let shell = Shell::new();
    let mut child = start(&shell, "");
    let mut output = vec![0; 4 * (2 * RATE as usize - DELAY + 1)];
    child.stdout.as_mut().unwrap().read_exact(&mut output).unwrap();
    let rest = child.wait_with_output().unwrap();
    assert_eq!((rest.status.code(), output.len() + rest.stdout.len()), (Some(0), 4 * 2 * RATE as usize));

    let mut child = start(&shell, "-o live --events -");
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| events(&line.unwrap())[0]["event"] == "starts"));
    assert!(child.wait_with_output().unwrap().status.success());
}

#[test]
fn a_closed_pipe_ends_it_quietly_while_the_input_is_open() {
    let shell = Shell::new();
    let mut command = shell.command(&format!("{RAW} -q"));
    let mut child =
        command.stdin(Stdio::piped()).stdout(std::io::pipe().unwrap().1).stderr(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    // It may have ended before all is written.
    let _ = input.write_all(&pcm(mix().slice(s![.., ..2 * DELAY]), 2));
    let ended = child.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(0));
    assert!(!String::from_utf8_lossy(&ended.stderr).contains("pipe"));
}

#[test]
fn the_slots_are_whole_files_after_a_kill() {
    let shell = Shell::new();
    let mut child = start(&shell, "-o live");
    wait_for_slots(&shell, &mut child);
    child.kill().unwrap();
    child.wait().unwrap();
    for name in ["live/slot-1.wav", "live/slot-2.wav"] {
        let samples = hound::WavReader::open(shell.path(name)).unwrap().into_samples::<i16>();
        assert!(samples.map(Result::unwrap).count() > 2 * RATE as usize - DELAY);
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_and_sigterm_write_all_that_was_read() {
    for (signal, status) in [("INT", 130), ("TERM", 143)] {
        let shell = Shell::new();
        let mut child = start(&shell, "-o live --events events.jsonl");
        let _open = child.stdin.take();
        wait_for_slots(&shell, &mut child);
        crate::shell::signal(&child, signal);
        assert_eq!(child.wait().unwrap().code(), Some(status));
        let last = events(&shell.text("events.jsonl")).pop().unwrap();
        let slot = Reader::open(shell.path("live/slot-2.wav")).unwrap();
        assert_eq!((last["event"].as_str(), slot.recovery()), (Some("ends"), None));
        assert_eq!(last["seconds"], slot.length() as f64 / f64::from(RATE));
    }
}
