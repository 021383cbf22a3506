//! The formats other than WAV, from the files in `formats/`.

use std::{f64::consts::TAU, fs, path::PathBuf};

use ndarray::{Array2, s};
use unmix::audio::{self, Cause, Reader, Recovery};

use crate::{scenes::likeness, shell::Shell};

/// The files that say where the sound starts, and how true to the original they are in dB.
pub const TIMED: [(&str, f32); 6] = [
    ("chirps.flac", 80.0),
    ("chirps.aiff", 80.0),
    ("chirps-alac.m4a", 80.0),
    ("chirps.mp3", 20.0),
    ("chirps.ogg", 20.0),
    ("chirps.m4a", 18.0),
];

pub fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/cli/formats", name].iter().collect()
}

fn chirps() -> Array2<f32> {
    Array2::from_shape_fn((2, 16_000), |(channel, n)| {
        let (t, (gain, hz, sweep)) = (n as f64 / 16e3, [(0.4, 200.0, 400.0), (0.3, 1500.0, -500.0)][channel]);
        (gain * (TAU * (hz + sweep * t) * t).sin()) as f32
    })
}

/// One sample of delay would bring the second channel's likeness under 10 dB.
#[test]
fn each_format_keeps_its_length_and_timing() {
    for (name, floor) in TIMED {
        let mut reader = Reader::open(fixture(name)).unwrap();
        assert_eq!((reader.rate(), reader.length(), reader.recovery()), (16_000, 16_000, None), "{name}");
        assert_eq!(audio::channels(fixture(name)).unwrap(), 2, "{name}");
        for (wanted, got) in chirps().rows().into_iter().zip(reader.read(usize::MAX).unwrap().rows()) {
            assert!(likeness(wanted, got) > floor, "{name}: {} dB", likeness(wanted, got));
        }
    }
}

#[test]
fn a_bare_aac_stream_keeps_the_delay_that_it_does_not_state() {
    let read = audio::read(fixture("chirps.aac")).unwrap().samples;
    assert!(likeness(chirps().row(0), read.slice(s![0, 1024..17_024])) > 18.0);
}

#[test]
fn blocks_and_seeks_give_the_samples_of_one_read() {
    for (name, _) in TIMED {
        let whole = audio::read(fixture(name)).unwrap().samples;
        let mut reader = Reader::open(fixture(name)).unwrap();
        for (start, length) in [(0, 777), (777, 1), (9000, 3000), (500, 4000), (15_990, 10)] {
            reader.seek(start).unwrap();
            assert_eq!(reader.read(length).unwrap(), whole.slice(s![.., start..start + length]), "{name}");
        }
        assert_eq!(reader.read(5).unwrap().ncols(), 0);
    }
}

#[test]
fn a_file_that_is_cut_off_is_recovered_and_says_so() {
    let shell = Shell::new();
    for name in ["chirps.flac", "chirps.aiff", "chirps.mp3", "chirps.ogg"] {
        let bytes = fs::read(fixture(name)).unwrap();
        shell.put(name, &bytes[..bytes.len() * 9 / 10]);
        let mut reader = Reader::open(shell.path(name)).unwrap();
        assert_eq!(reader.recovery(), Some(Recovery::CutOff), "{name}");
        assert!((8000..16_000).contains(&reader.length()), "{name}");
        assert!(likeness(chirps().slice(s![0, ..8000]), reader.read(8000).unwrap().row(0)) > 20.0, "{name}");
    }
}

#[test]
fn what_follows_a_damaged_stretch_stays_in_place() {
    let (shell, mut bytes) = (Shell::new(), fs::read(fixture("chirps.flac")).unwrap());
    let middle = bytes.len() * 2 / 3;
    bytes[middle..middle + 40].fill(0x55);
    shell.put("damaged.flac", bytes);
    let mut reader = Reader::open(shell.path("damaged.flac")).unwrap();
    assert_eq!((reader.length(), reader.recovery()), (16_000, Some(Recovery::Gaps(1))));
    assert!(likeness(chirps().slice(s![0, 14_000..]), reader.read(16_000).unwrap().slice(s![0, 14_000..])) > 80.0);
}

#[test]
fn what_follows_a_hole_in_a_bare_stream_stays_in_place() {
    let shell = Shell::new();
    // The MP3's tag counts its frames, which tells even of bytes that are gone.
    for (name, filling) in [("chirps.mp3", 1000), ("chirps.mp3", 0), ("chirps.aac", 1000)] {
        let mut bytes = fs::read(fixture(name)).unwrap();
        bytes.splice(3000..4000, vec![0; filling]);
        shell.put(name, bytes);
        let whole = audio::read(fixture(name)).unwrap().samples;
        let mut reader = Reader::open(shell.path(name)).unwrap();
        assert_eq!((reader.length(), reader.recovery()), (whole.ncols(), Some(Recovery::Gaps(1))), "{name}");
        let read = reader.read(usize::MAX).unwrap();
        assert!(likeness(whole.slice(s![0, 12_000..]), read.slice(s![0, 12_000..])) > 30.0, "{name}");
    }
}

#[test]
fn joined_mp3_files_are_read_to_the_end_past_their_tags() {
    let (shell, one) = (Shell::new(), fs::read(fixture("chirps.mp3")).unwrap());
    shell.put("joined.mp3", [&one[..], b"TAG", &[b' '; 125], &one].concat());
    let mut reader = Reader::open(shell.path("joined.mp3")).unwrap();
    assert_eq!(reader.recovery(), None);
    let read = reader.read(usize::MAX).unwrap();
    // The first file's 16,000 samples, with its delay and padding, fill 30 frames.
    for start in [0, 30 * 576] {
        assert!(likeness(chirps().row(1), read.slice(s![1, start..start + 16_000])) > 20.0, "at {start}");
    }
}

/// The ALAC fixture with another edit list, of (milliseconds, first sample or -1 for a pause).
fn with_edits(edits: &[(i32, i32)]) -> Vec<u8> {
    let mut bytes = fs::read(fixture("chirps-alac.m4a")).unwrap();
    let find = |bytes: &[u8], name: &[u8]| bytes.windows(4).rposition(|found| found == name).unwrap();
    let entries = edits.iter().flat_map(|&(duration, start)| [duration, start, 1 << 16]);
    let list = [edits.len() as i32].into_iter().chain(entries).flat_map(i32::to_be_bytes);
    let count_at = find(&bytes, b"elst") + 8;
    bytes.splice(count_at..count_at + 16, list);
    for name in [b"moov", b"trak", b"edts", b"elst"] {
        let at = find(&bytes, name) - 4;
        let size = bytes[at..].first_chunk_mut().unwrap();
        *size = (u32::from_be_bytes(*size) + 12 * (edits.len() as u32 - 1)).to_be_bytes();
    }
    bytes
}

#[test]
fn an_edit_list_is_followed_to_the_sample() {
    let shell = Shell::new();
    shell.put("edited.m4a", with_edits(&[(500, -1), (250, 8000), (100, 1000)]));
    let read = shell.samples("edited.m4a");
    let chirps = chirps();
    let wanted = ndarray::concatenate![
        ndarray::Axis(1),
        Array2::zeros((2, 8000)),
        chirps.slice(s![.., 8000..12_000]),
        chirps.slice(s![.., 1000..2600])
    ];
    assert!(read.dim() == wanted.dim() && likeness(wanted.row(1), read.row(1)) > 80.0);
}

#[test]
fn a_movie_that_was_cut_off_before_its_index_says_so() {
    let (shell, bytes) = (Shell::new(), fs::read(fixture("chirps.m4a")).unwrap());
    shell.put("cut.m4a", &bytes[..bytes.len() / 2]);
    assert!(matches!(Reader::open(shell.path("cut.m4a")).map(drop).unwrap_err().cause, Cause::NoIndex));
}

#[test]
fn a_file_that_changes_while_it_is_read_is_an_error() {
    let shell = Shell::new();
    audio::write(shell.path("take.wav"), chirps().view(), 16_000, audio::Format::I16).unwrap();
    fs::copy(fixture("chirps.flac"), shell.path("take.flac")).unwrap();
    for (name, is_cut) in [("take.wav", false), ("take.flac", false), ("take.wav", true), ("take.flac", true)] {
        let file = fs::File::options().write(true).open(shell.path(name)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        let mut reader = Reader::open(shell.path(name)).unwrap();
        assert_eq!(reader.read(100).unwrap().ncols(), 100);
        if is_cut { file.set_len(9000) } else { file.set_modified(std::time::SystemTime::now()) }.unwrap();
        assert!(matches!(reader.read(usize::MAX).unwrap_err().cause, Cause::Changed), "{name}");
    }
}
