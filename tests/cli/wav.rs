//! WAV as recorders and editors write it, built here byte by byte.

use ndarray::{Array2, array};
use unmix::audio::{self, Cause, Format, Reader, Recovery, Writer};

use crate::shell::Shell;

pub fn chunk(name: &[u8; 4], body: &[u8]) -> Vec<u8> {
    [name, &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]].concat()
}

pub fn riff(chunks: &[&[u8]]) -> Vec<u8> {
    chunk(b"RIFF", &[&b"WAVE"[..], &chunks.concat()].concat())
}

/// A `fmt ` chunk at 8 kHz, which is extensible if it has `valid` bits.
pub fn format(tag: u16, channels: u16, bits: u16, valid: Option<u16>) -> Vec<u8> {
    let frame = channels.wrapping_mul(bits.div_ceil(8));
    let mut fields = vec![valid.map_or(tag, |_| 0xFFFE), channels, 8000, 0, 0, 0, frame, bits];
    fields.extend(valid.iter().flat_map(|&valid| [22, valid, 0, 0, tag, 0, 0, 0x10, 0x80, 0xAA00, 0x3800, 0x719B]));
    chunk(b"fmt ", &fields.into_iter().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
}

/// Stereo that every encoding holds exactly.
fn samples() -> Array2<f32> {
    Array2::from_shape_fn((2, 101), |(channel, n)| ((n * 37 + channel * 11) % 256) as f32 / 128.0 - 1.0)
}

fn interleaved<const N: usize>(encode: impl Fn(f32) -> [u8; N]) -> Vec<u8> {
    samples().t().iter().flat_map(|&sample| encode(sample)).collect()
}

fn integers<const N: usize>() -> Vec<u8> {
    interleaved(|sample| {
        std::array::from_fn::<_, N, _>(|at| ((sample * 2f32.powi(31)) as i32).to_le_bytes()[4 - N + at])
    })
}

fn plain() -> (Vec<u8>, Vec<u8>) {
    (format(1, 2, 16, None), chunk(b"data", &integers::<2>()))
}

/// A `data` chunk of 16-bit samples that claims `size`.
fn data_claiming(size: u32) -> Vec<u8> {
    [b"data", &size.to_le_bytes(), &integers::<2>()[..]].concat()
}

fn rf64(data_bytes: u64) -> Vec<u8> {
    let ds64 = chunk(b"ds64", &[&[0; 8], &data_bytes.to_le_bytes()[..], &[0; 12]].concat());
    [&b"RF64\xff\xff\xff\xffWAVE"[..], &ds64, &plain().0, &data_claiming(u32::MAX)].concat()
}

/// The `fmt ` chunk of `arecord -f S24_LE`: 24 bits, and four bytes for each.
fn wide_24() -> Vec<u8> {
    let mut fmt = format(1, 2, 32, None);
    fmt[22] = 24;
    fmt
}

fn low_24(sample: f32) -> i32 {
    (sample * 2f32.powi(23)) as i32
}

/// A big-endian file, from the fields of its format and little-endian samples of `N` bytes.
fn rifx<const N: usize>(fields: &[u16], mut data: Vec<u8>) -> Vec<u8> {
    let chunk = |name: &[u8], body: &[u8]| [name, &(body.len() as u32).to_be_bytes(), body].concat();
    data.chunks_mut(N).for_each(<[u8]>::reverse);
    let fmt: Vec<_> = fields.iter().flat_map(|field| field.to_be_bytes()).collect();
    chunk(b"RIFX", &[&b"WAVE"[..], &chunk(b"fmt ", &fmt), &chunk(b"data", &data)].concat())
}

pub fn bext(time_reference: u64) -> Vec<u8> {
    chunk(b"bext", &[&[0; 338], &time_reference.to_le_bytes()[..], &[0; 256]].concat())
}

/// Every form of a sound file, by name.
pub fn forms() -> Vec<(&'static str, Vec<u8>)> {
    let (fmt, data) = plain();
    let encoded = |fmt: Vec<u8>, bytes: Vec<u8>| riff(&[&fmt, &chunk(b"data", &bytes)]);
    let odd = chunk(b"iXML", b"<BWFXML/>");
    vec![
        ("8-bit", encoded(format(1, 2, 8, None), interleaved(|sample| [(sample * 128.0 + 128.0) as u8]))),
        ("16-bit", riff(&[&fmt, &data])),
        ("20 bits in 24", encoded(format(1, 2, 20, None), integers::<3>())),
        ("24-bit extensible", encoded(format(1, 2, 24, Some(24)), integers::<3>())),
        ("24 valid bits in 32", encoded(format(1, 2, 32, Some(24)), integers::<4>())),
        ("32-bit", encoded(format(1, 2, 32, None), integers::<4>())),
        ("float", encoded(format(3, 2, 32, None), interleaved(f32::to_le_bytes))),
        ("double", encoded(format(3, 2, 64, Some(64)), interleaved(|sample| f64::from(sample).to_le_bytes()))),
        ("24 bits at the top of 32 under a plain header", encoded(wide_24(), integers::<4>())),
        ("arecord's S24_LE", encoded(wide_24(), interleaved(|sample| low_24(sample).to_le_bytes()))),
        (
            "S24_LE with no sign on top",
            encoded(wide_24(), interleaved(|sample| (low_24(sample) & 0xFF_FFFF).to_le_bytes())),
        ),
        ("big-endian 16-bit", rifx::<2>(&[1, 2, 0, 8000, 0, 0, 4, 16], integers::<2>())),
        ("big-endian float", rifx::<4>(&[3, 2, 0, 8000, 0, 0, 8, 32], interleaved(f32::to_le_bytes))),
        (
            "big-endian 24-bit from SoX",
            rifx::<3>(&[0xFFFE, 2, 0, 8000, 0, 0, 6, 24, 22, 24, 0, 3, 1, 0, 0, 0, 0, 0, 0, 0], integers::<3>()),
        ),
        ("RF64", [rf64(404), chunk(b"axml", b"<a/>")].concat()),
        ("broadcast", riff(&[&bext(9), &fmt, &odd, &data])),
        ("an odd chunk with no padding", riff(&[&fmt, &odd[..odd.len() - 1], &data])),
        ("the format last", riff(&[&data, &fmt])),
        ("chunks after the audio", riff(&[&fmt, &data, &chunk(b"_PMX", b"odd"), &chunk(b"LIST", b"INFO")])),
        ("a cut chunk after the audio", riff(&[&fmt, &data, &odd[..12]])),
        ("an ID3 tag after the file", [&riff(&[&fmt, &data])[..], b"TAG", &[b' '; 125]].concat()),
        ("an ID3 tag before the file", [&b"ID3\x03\0\0\0\0\x01\x02"[..], &[0; 130], &riff(&[&fmt, &data])].concat()),
        ("zeros after the file", [riff(&[&fmt, &data]), vec![0; 3000]].concat()),
        ("FFmpeg to a pipe", riff(&[&fmt, &data_claiming(u32::MAX)])),
        ("SoX to a pipe", riff(&[&fmt, &data_claiming(0x7FFF_F000)])),
    ]
}

fn open(bytes: &[u8]) -> Result<(Array2<f32>, Option<Recovery>), Cause> {
    let shell = Shell::new();
    shell.put("take.wav", bytes);
    let mut reader = Reader::open(shell.path("take.wav")).map_err(|error| error.cause)?;
    Ok((reader.read(usize::MAX).unwrap(), reader.recovery()))
}

#[test]
fn every_form_gives_the_same_samples_with_no_warning() {
    for (name, bytes) in forms() {
        assert_eq!(open(&bytes).unwrap(), (samples(), None), "{name}");
    }
}

#[test]
fn a_big_endian_file_has_the_metadata_of_a_little_endian_one() {
    let metadata = |magic: &[u8], word: fn(u32) -> [u8; 4], half: fn(u16) -> [u8; 2], unknown: &[u8]| {
        let chunk = |name: &[u8], parts: &[&[u8]]| {
            let body = parts.concat();
            [name, &word(body.len() as u32), &body, &[0][..body.len() % 2]].concat()
        };
        let labels =
            [chunk(b"labl", &[&word(1), b"take\0"]), chunk(b"ltxt", &[&word(1), &word(9), b"rgn ", &half(44)])];
        let chunks = [
            chunk(b"fmt ", &[&half(1), &half(1), &word(8000), &word(16_000), &half(2), &half(16)]),
            chunk(b"bext", &[&[b'a'; 338], &word(7), &word(1), &half(2), &[b'u'; 64], &half(300), &[0; 188]]),
            chunk(b"cue ", &[&word(1), &word(1), &word(5), b"data", &word(0), &word(0), &word(5)]),
            chunk(b"LIST", &[b"adtl", &labels.concat()]),
            chunk(b"LIST", &[b"INFO", &chunk(b"INAM", &[b"name\0"])]),
            chunk(b"iXML", &[b"<BWFXML/>"]),
            chunk(b"memo", &[b"some text\n\0"]),
            unknown.to_vec(),
            chunk(b"data", &[&[0; 20]]),
        ];
        let shell = Shell::new();
        shell.put("take.wav", chunk(magic, &[b"WAVE", &chunks.concat()]));
        Reader::open(shell.path("take.wav")).unwrap().metadata().clone()
    };
    let turned = metadata(b"RIFX", u32::to_be_bytes, u16::to_be_bytes, b"odd \0\0\0\x04\0\0\0\x01");
    assert_eq!(turned, metadata(b"RIFF", u32::to_le_bytes, u16::to_le_bytes, b""));
    assert_eq!(turned.time_reference(), Some((1 << 32) + 7));
}

#[test]
fn the_samples_tell_which_end_of_32_bits_holds_24() {
    let read = |fmt: Vec<u8>, words: &[i32]| {
        let data: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        open(&riff(&[&fmt, &chunk(b"data", &data)])).map(|(read, _)| read[[0, 0]] * 2f32.powi(23))
    };
    let extensible = || format(1, 2, 32, Some(24));
    assert_eq!(read(extensible(), &[513, -7]).unwrap(), 513.0);
    assert_eq!(read(extensible(), &[512, -256]).unwrap(), 2.0);
    let loud_only_at_the_end = [vec![512; 99_999], vec![1 << 30]].concat();
    assert_eq!(read(wide_24(), &loud_only_at_the_end).unwrap(), 2.0);
    assert!(read(wide_24(), &[513, 1 << 30]).unwrap_err().to_string().contains("says 24 bits"));
}

#[test]
fn audio_behind_a_header_that_was_never_finished_is_recovered() {
    let fmt = plain().0;
    for bytes in [riff(&[&fmt, &data_claiming(0)]), riff(&[&fmt, &data_claiming(200)]), rf64(0)] {
        assert_eq!(open(&bytes).unwrap(), (samples(), Some(Recovery::Unfinished)));
    }
    let opening_in_silence = riff(&[&fmt, &chunk(b"data", &[]), &[0; 400], &integers::<2>()]);
    assert_eq!(open(&opening_in_silence).unwrap().0.ncols(), 201);
}

#[test]
fn bytes_after_a_finished_file_are_audio_only_if_they_sound_like_it() {
    let (finished, mut random) = (riff(&[&plain().0, &plain().1]), fastrand::Rng::with_seed(1));
    let noise: Vec<_> = (0..20_000).map(|_| random.u8(..)).collect();
    for stray in [&noise[..], &noise[..30], "</html>\n".repeat(3000).as_bytes()] {
        assert_eq!(open(&[&finished, stray].concat()).unwrap(), (samples(), Some(Recovery::StrayBytes)));
    }
    // As a recorder leaves it that last brought its header up to date a second before the power went.
    let more: Vec<_> = (0..16_000).flat_map(|_| random.i16(-3000..3000).to_le_bytes()).collect();
    let (read, recovery) = open(&[finished, more].concat()).unwrap();
    assert_eq!((read.ncols(), recovery), (101 + 8000, Some(Recovery::Unfinished)));
}

#[test]
fn a_file_cut_off_mid_frame_keeps_its_whole_frames() {
    let whole = riff(&[&plain().0, &plain().1]);
    let (read, recovery) = open(&whole[..whole.len() - 5]).unwrap();
    assert_eq!((read.view(), recovery), (samples().slice(ndarray::s![.., ..99]), Some(Recovery::CutOff)));
}

#[test]
fn a_size_that_wrapped_at_4_gib_is_unwrapped() {
    let shell = Shell::new();
    let start = riff(&[&plain().0, &plain().1]);
    shell.put("long.wav", &start);
    let sparse = std::fs::File::options().write(true).open(shell.path("long.wav")).unwrap();
    sparse.set_len(start.len() as u64 + (1 << 32)).unwrap();
    // At 8 kHz those are 37 hours.
    assert_eq!(Reader::open(shell.path("long.wav")).unwrap().length(), 101 + (1 << 30));
}

#[test]
fn absurd_and_broken_headers_are_refused_with_their_cause() {
    let (fmt, data) = plain();
    let mut fast = fmt.clone();
    fast[12..16].fill(0xFF);
    assert!(matches!(open(&rf64(1 << 60)), Err(Cause::TooLong { .. })));
    assert!(matches!(open(&riff(&[&format(1, 30_000, 16, None), &data])), Err(Cause::Channels(30_000))));
    assert!(matches!(open(&riff(&[&format(1, 0, 16, None), &data])), Err(Cause::Channels(0))));
    assert!(matches!(open(&riff(&[&fast, &data])), Err(Cause::Rate(u32::MAX))));
    assert!(open(&riff(&[&fmt, &data])[..30]).unwrap_err().to_string().contains("cut off"));
    assert!(matches!(open(&riff(&[&data])), Err(Cause::Damaged(_))));
    assert!(matches!(open(&riff(&[&fmt])), Err(Cause::Damaged(_))));
    assert!(matches!(open(&riff(&[&fmt, &chunk(b"data", &[]), &chunk(b"LIST", b"INFO")])), Err(Cause::NoAudio)));
}

#[test]
fn the_time_reference_is_read_before_or_after_the_audio() {
    let (shell, (fmt, data), stamp) = (Shell::new(), plain(), 5_000_000_000);
    for bytes in [riff(&[&bext(stamp), &fmt, &data]), riff(&[&fmt, &data, &bext(stamp)])] {
        shell.put("take.wav", bytes);
        assert_eq!(Reader::open(shell.path("take.wav")).unwrap().time_reference(), Some(stamp));
    }
}

#[test]
fn another_reader_agrees_with_what_is_written() {
    let shell = Shell::new();
    for (format, bits) in [(Format::F32, 32), (Format::I24, 24), (Format::I16, 16)] {
        for channels in [1, 2, 5] {
            let wanted =
                Array2::from_shape_fn((channels, 30_001), |(row, n)| ((n + 50 * row) % 200) as f32 / 128.0 - 1.0);
            let mut writer = Writer::create(shell.path("out.wav"), channels, 44_100, format, Some(3)).unwrap();
            wanted.axis_chunks_iter(ndarray::Axis(1), 20_000).for_each(|block| writer.write(block).unwrap());
            writer.finish().unwrap();

            let mut other = hound::WavReader::open(shell.path("out.wav")).unwrap();
            let spec = other.spec();
            assert_eq!((spec.channels, spec.sample_rate, spec.bits_per_sample), (channels as u16, 44_100, bits));
            let read: Vec<f32> = match format {
                Format::F32 => other.samples().map(Result::unwrap).collect(),
                _ => other.samples::<i32>().map(|sample| sample.unwrap() as f32 / (1 << (bits - 1)) as f32).collect(),
            };
            assert!(read.iter().eq(wanted.t()), "{format:?}, {channels} channels");
            assert_eq!(audio::read(shell.path("out.wav")).unwrap().samples, wanted);
        }
    }
}

#[test]
fn integers_saturate_and_count_what_was_clipped() {
    let shell = Shell::new();
    let mut writer = Writer::create(shell.path("loud.wav"), 1, 8000, Format::I16, None).unwrap();
    writer.write(array![[1.5, -7.0, -1.0, 0.6 / 32768.0]].view()).unwrap();
    assert_eq!(writer.clipped(), 2);
    writer.finish().unwrap();
    assert_eq!(shell.samples("loud.wav") * 32768.0, array![[32767.0, -32768.0, -32768.0, 1.0]]);
}

#[test]
fn the_format_and_the_broadcast_metadata_pass_unchanged_into_a_new_file() {
    let shell = Shell::new();
    let ixml = chunk(b"iXML", b"<BWFXML/>");
    let cue = chunk(b"cue ", &[&[1, 0, 0, 0, 7][..], &[0; 23]].concat());
    let labels = chunk(b"LIST", &[&b"adtl"[..], &chunk(b"labl", b"\x07\0\0\0cough\0")].concat());
    let data = chunk(b"data", &integers::<3>());
    shell.put("take.wav", riff(&[&bext(77), &format(1, 2, 24, None), &ixml, &data, &cue, &labels]));
    let mut reader = Reader::open(shell.path("take.wav")).unwrap();
    let metadata = reader.metadata().clone();
    let mut writer = Writer::create_with(shell.path("copy.wav"), 2, 8000, reader.format(), metadata).unwrap();
    writer.write(reader.read(usize::MAX).unwrap().view()).unwrap();
    writer.finish().unwrap();
    assert!(shell.contents("")["copy.wav"].ends_with(&[bext(77), ixml, cue, labels, data].concat()));

    let narrowest = [Format::I16, Format::I16, Format::I24, Format::I24, Format::I24, Format::F32, Format::F32];
    for ((name, bytes), wanted) in forms().into_iter().zip(narrowest) {
        shell.put("form.wav", bytes);
        assert_eq!(Reader::open(shell.path("form.wav")).unwrap().format(), wanted, "{name}");
    }
}
