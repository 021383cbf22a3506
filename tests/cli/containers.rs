//! Videos and the kinds of file that ffmpeg reads. It makes them too, so without it most of these tests have
//! nothing to try, and say so; `.ci/run` installs it.

use std::{fs, process::Command};

use ndarray::{Array2, ArrayView2, s};
use unmix::{
    audio::{self, Reader, Recovery},
    recording::{Recording, files::Files},
};

use crate::{
    audio::fixture,
    scenes::{RATE, SECOND, likeness, mixture, save},
    shell::{Ran, Shell},
    wav::{chunk, format, riff},
};

const PICTURE: &str = "-f lavfi -i color=s=16x16:r=10:d=4";

/// A shell with `two.wav` and `four.wav`, whose channels have nothing in common, and their samples.
fn with_ffmpeg() -> Option<(Shell, Array2<f32>)> {
    if Command::new("ffmpeg").arg("-version").output().is_err() {
        eprintln!("not tried: ffmpeg is not installed");
        return None;
    }
    let shell = Shell::new();
    let four = Array2::from_shape_fn((4, 4 * SECOND), |(channel, n)| {
        let seconds = n as f64 / f64::from(RATE);
        (0.3 * (std::f64::consts::TAU * (200.0 + 300.0 * channel as f64 + 20.0 * seconds) * seconds).sin()) as f32
    });
    save(shell.path("four.wav"), four.view());
    save(shell.path("two.wav"), four.slice(s![..2, ..]));
    Some((shell, four))
}

/// Runs ffmpeg, and opens the file that its last argument names.
#[track_caller]
fn make(shell: &Shell, arguments: &str) -> Reader {
    let mut command = Command::new("ffmpeg");
    command.args(["-nostdin", "-v", "error"]).args(arguments.split_whitespace()).current_dir(shell.path(""));
    assert!(command.status().unwrap().success(), "ffmpeg {arguments}");
    Reader::open(shell.path(arguments.rsplit(' ').next().unwrap())).unwrap()
}

/// Holds every channel to being `wanted`, sample for sample, from the sample `start` on.
#[track_caller]
fn assert_holds(reader: &mut Reader, start: usize, wanted: ArrayView2<f32>, floor: f32) {
    reader.seek(start).unwrap();
    let read = reader.read(wanted.ncols()).unwrap();
    assert_eq!(read.dim(), wanted.dim(), "{}", reader.path().display());
    for (wanted, got) in wanted.rows().into_iter().zip(read.rows()) {
        assert!(likeness(wanted, got) > floor, "{}: {} dB", reader.path().display(), likeness(wanted, got));
    }
}

#[test]
fn every_channel_of_each_kind_is_read_in_its_place() {
    let Some((shell, four)) = with_ffmpeg() else { return };
    for (arguments, floor) in [
        ("-i four.wav -c:a libvorbis -q:a 6 four.ogg", 20.0),
        ("-i four.wav -c:a aac four.m4a", 15.0),
        ("-i four.wav -c:a pcm_s24le four.mov", 80.0),
        ("-i four.wav -c:a alac four-alac.mov", 80.0),
        ("-i four.wav -af channelmap=0|1|2|3:quad -c:a flac quad.mkv", 80.0),
        ("-i two.wav -c:a pcm_s24le little.mov", 80.0),
        ("-i two.wav -c:a pcm_s24be big-24.mov", 80.0),
        ("-i two.wav -c:a pcm_s32be big-32.mov", 80.0),
        ("-i two.wav -c:a pcm_f32be big-float.mov", 80.0),
        ("-i two.wav -c:a pcm_alaw alaw.wav", 30.0),
        ("-i two.wav -c:a adpcm_ima_wav adpcm.wav", 15.0),
        ("-i two.wav plain.caf", 70.0),
        ("-i two.wav plain.w64", 70.0),
        ("-i two.wav plain.wv", 80.0),
    ] {
        let mut reader = make(&shell, arguments);
        let channels = if arguments.contains("four.wav") { 4 } else { 2 };
        assert_eq!((reader.recovery(), audio::channels(reader.path()).unwrap()), (None, channels), "{arguments}");
        // Going back starts the decoder again.
        for start in [2 * SECOND, 0] {
            assert_holds(&mut reader, start, four.slice(s![..channels, start..start + 2 * SECOND]), floor);
        }
    }
}

#[test]
fn opus_and_aac_at_96_khz_keep_their_timing() {
    let Some((shell, _)) = with_ffmpeg() else { return };
    for (rate, codec, name) in [(48_000, "libopus", "a.opus"), (48_000, "libopus", "a.webm"), (96_000, "aac", "a.m4a")]
    {
        let wanted = make(&shell, &format!("-i two.wav -ar {rate} -y plain.wav")).read(3 * rate).unwrap();
        assert_holds(&mut make(&shell, &format!("-i plain.wav -c:a {codec} {name}")), 0, wanted.view(), 18.0);
    }
}

#[test]
fn all_tracks_of_a_video_are_microphones_and_line_up_with_the_picture() {
    let Some((shell, four)) = with_ffmpeg() else { return };
    save(shell.path("late.wav"), four.slice(s![2.., SECOND / 2..3 * SECOND]));
    let mut wanted = four.clone();
    wanted.slice_mut(s![2.., ..SECOND / 2]).fill(0.0);
    wanted.slice_mut(s![2.., 3 * SECOND..]).fill(0.0);
    let inputs = format!("{PICTURE} -i two.wav -itsoffset 0.5 -i late.wav -c:v mpeg4 -map 0");
    for (codec, name) in [("alac", "film.mov"), ("flac", "film.mkv")] {
        let mut reader = make(&shell, &format!("{inputs} -map 1 -map 2 -c:a {codec} {name}"));
        assert_holds(&mut reader, 0, wanted.view(), 80.0);
        let mut reader = make(&shell, &format!("{inputs} -map 2 -c:a {codec} late-{name}"));
        assert_holds(&mut reader, 0, wanted.slice(s![2.., ..3 * SECOND]), 80.0);
    }
    shell.run("separate film.mkv --channels 2-3 --ref-mic 3 -n 1 --method ica -o out", 0);
    let sum = shell.samples("out/source-1.wav") + shell.samples("out/residual.wav");
    assert!(likeness(wanted.slice(s![2, SECOND..2 * SECOND]), sum.slice(s![0, SECOND..2 * SECOND])) > 70.0);

    let mut fragments = make(&shell, &format!("{inputs} -map 2 -c:a alac -movflags frag_keyframe+empty_moov obs.mp4"));
    assert_holds(&mut fragments, 2 * SECOND, wanted.slice(s![2.., 2 * SECOND..3 * SECOND]), 80.0);

    let mut camera = make(&shell, &format!("{inputs} -map 2 -ar 48000 -c:a ac3 camera.mts"));
    let onset = camera.read(48_000).unwrap().row(0).iter().position(|sample| sample.abs() > 0.1).unwrap();
    assert!(onset.abs_diff(24_000) < 48, "the sound starts at sample {onset}");
}

#[test]
fn a_movie_starts_with_its_first_picture_however_it_states_that() {
    let Some((shell, four)) = with_ffmpeg() else { return };
    let mut late = Array2::zeros((2, 4 * SECOND));
    late.slice_mut(s![.., SECOND / 2..]).assign(&four.slice(s![..2, ..4 * SECOND - SECOND / 2]));
    for layout in [
        "-use_editlist 1",
        "-use_editlist 0",
        "-movflags frag_keyframe",
        "-movflags frag_keyframe+empty_moov",
        "-movflags frag_keyframe+empty_moov+delay_moov",
    ] {
        // B-frames put off the first picture by a frame or more, which is far longer than a run-up at 2 a second.
        for pictures in [2, 25] {
            for (offset, wanted) in [(0.0, four.slice(s![..2, ..])), (0.5, late.view())] {
                let inputs = format!("-f lavfi -i color=s=16x16:r={pictures}:d=4 -itsoffset {offset} -i two.wav");
                let name = format!("{}-{pictures}-{offset}.mp4", layout.replace([' ', '-'], ""));
                let mut reader = make(&shell, &format!("{inputs} -c:v mpeg4 -bf 2 -c:a alac {layout} {name}"));
                assert_eq!(reader.recovery(), None, "{name}");
                assert_holds(&mut reader, 0, wanted, 80.0);
            }
        }
    }
}

#[test]
fn a_stream_whose_format_changes_is_read_to_its_end() {
    let Some((shell, four)) = with_ffmpeg() else { return };
    for (kind, codec) in [("mp3", "libmp3lame"), ("aac", "aac"), ("ogg", "libvorbis")] {
        let second_rate = if kind == "ogg" { RATE } else { 2 * RATE };
        make(&shell, &format!("-i two.wav -c:a {codec} first.{kind}"));
        make(&shell, &format!("-i two.wav -af volume=0.5 -ar {second_rate} -c:a {codec} second.{kind}"));
        shell.put(
            "both",
            ["first", "second"].map(|part| fs::read(shell.path(format!("{part}.{kind}"))).unwrap()).concat(),
        );
        let recovery = Reader::open(shell.path("both")).unwrap().recovery();
        assert_eq!(recovery, (second_rate != RATE).then_some(Recovery::Converted), "{kind}");
        let both = audio::read(shell.path("both")).unwrap();
        let rate = both.rate as usize;
        assert!(both.samples.ncols().abs_diff(8 * rate) < rate / 2, "{kind}: {} at {rate} Hz", both.samples.ncols());
        let level = both.samples.slice(s![.., 5 * rate..7 * rate]).std(0.0) / four.std(0.0);
        assert!((level - 0.5).abs() < 0.05, "{kind}: {level}");
    }
}

#[test]
fn a_cut_off_movie_gives_what_it_holds() {
    let Some((shell, four)) = with_ffmpeg() else { return };
    make(&shell, "-i two.wav -c:a aac -movflags faststart whole.mp4");
    let whole = fs::read(shell.path("whole.mp4")).unwrap();
    shell.put("cut.mp4", &whole[..whole.len() * 3 / 4]);
    let mut reader = Reader::open(shell.path("cut.mp4")).unwrap();
    assert_eq!(reader.recovery(), Some(Recovery::CutOff));
    assert_holds(&mut reader, 0, four.slice(s![..2, ..2 * SECOND]), 15.0);
}

#[test]
fn a_cut_off_file_that_states_no_length_says_so() {
    let Some((shell, _)) = with_ffmpeg() else { return };
    let recovery = |bytes: &[u8]| {
        shell.put("cut", bytes);
        Reader::open(shell.path("cut")).unwrap().recovery()
    };
    for name in ["whole.opus", "whole.ts", "whole.m2ts"] {
        assert_eq!(make(&shell, &format!("-i two.wav -ar 48000 {name}")).recovery(), None, "{name}");
        let whole = fs::read(shell.path(name)).unwrap();
        assert_eq!(recovery(&whole[..whole.len() - 1001]), Some(Recovery::CutOff), "{name}");
    }
    let whole = fs::read(shell.path("whole.opus")).unwrap();
    let last_page = whole.windows(4).rposition(|bytes| bytes == b"OggS").unwrap();
    for end in [last_page, last_page + 3, last_page + 20, whole.len() - 1] {
        assert_eq!(recovery(&whole[..end]), Some(Recovery::CutOff), "{end}");
    }
    assert_eq!(recovery(&[&whole[..], b"TAG", &[b' '; 125]].concat()), None);
}

#[test]
fn a_fragmented_movie_that_is_cut_off_keeps_its_last_fragment_and_says_so() {
    let Some((shell, four)) = with_ffmpeg() else { return };
    make(&shell, "-i two.wav -c:a aac -movflags empty_moov -frag_duration 1000000 whole.mp4");
    let whole = fs::read(shell.path("whole.mp4")).unwrap();
    let starts: Vec<_> = (0..whole.len()).filter(|&at| whole[at..].starts_with(b"moof")).collect();
    // Near the end of the third second, and in the table of the fourth.
    for end in [starts[3] - 100, starts[3] + 40] {
        shell.put("cut.mp4", &whole[..end]);
        let mut reader = Reader::open(shell.path("cut.mp4")).unwrap();
        assert_eq!(reader.recovery(), Some(Recovery::CutOff));
        // With no edit list, the encoder's delay stays.
        assert_holds(&mut reader, 1024, four.slice(s![..2, ..SECOND * 27 / 10]), 15.0);
    }
}

#[test]
fn time_stamps_that_drift_move_no_sample_and_a_gap_in_them_is_kept() {
    let Some((shell, _)) = with_ffmpeg() else { return };
    let mut random = fastrand::Rng::with_seed(1);
    let noise = Array2::from_shape_simple_fn((2, 30 * SECOND), || random.f32() - 0.5);
    save(shell.path("noise.wav"), noise.view());
    for (name, speed) in [("fast.mka", 1.003), ("slow.mka", 0.997)] {
        let filter = format!("-i noise.wav -c:a pcm_f32le -af asetnsamples=400,asetpts=PTS*{speed}");
        let mut reader = make(&shell, &format!("{filter} {name}"));
        assert!(reader.read(usize::MAX).unwrap() == noise && reader.recovery().is_none(), "{name}");

        let mut reader = make(&shell, &format!("{filter}+gte(T\\,20)*0.5/TB gap-{name}"));
        let gap = reader.length() - noise.ncols();
        assert!(gap.abs_diff(SECOND / 2) <= SECOND / 1000, "{name}: {gap} samples");
        assert_holds(&mut reader, 0, noise.slice(s![.., ..20 * SECOND]), 100.0);
        assert_holds(&mut reader, 20 * SECOND + gap, noise.slice(s![.., 20 * SECOND..]), 100.0);
    }
}

#[test]
fn the_sound_of_a_video_stays_with_a_picture_whose_clock_drifts() {
    let Some((shell, _)) = with_ffmpeg() else { return };
    let chirp = |seconds: f64| (0.3 * (std::f64::consts::TAU * (200.0 + 5.0 * seconds) * seconds).sin()) as f32;
    let at_speed =
        |speed: f64| Array2::from_shape_fn((2, 30 * SECOND), |(_, n)| chirp(n as f64 / SECOND as f64 / speed));
    save(shell.path("chirp.wav"), at_speed(1.0).view());
    for (name, codec, speed) in
        [("a.mkv", "flac", 1.003), ("b.mkv", "flac", 0.997), ("c.mp4", "aac", 1.003), ("d.mp4", "aac", 1.0)]
    {
        let sound = format!("-i chirp.wav -c:a {codec} -af asetpts=PTS*{speed}");
        make(&shell, &format!("-f lavfi -i color=s=16x16:r=10:d=30 {sound} -c:v mpeg4 {name}"));
        let mut files = Files::open(&[shell.path(name)], None).unwrap();
        let ppm = files.placements()[0].drift_ppm;
        assert!((ppm - (1.0 / speed - 1.0) * 1e6).abs() < 30.0 && (speed != 1.0 || ppm == 0.0), "{name}: {ppm} ppm");
        let (read, wanted) = (files.read(usize::MAX).unwrap(), at_speed(1.0 / (1.0 + ppm * 1e-6)));
        let late = s![0, 25 * SECOND..29 * SECOND];
        assert!(likeness(wanted.slice(late), read.slice(late)) > 15.0, "{name}");
    }
    assert!(shell.run("inspect a.mkv", 0).out.contains("against the picture"));
}

#[test]
fn chained_opus_is_read_whole_and_only_damage_is_called_damage() {
    let Some((shell, _)) = with_ffmpeg() else { return };
    let first = make(&shell, "-i two.wav -t 3.99 -serial_offset 1 first.opus").length();
    let second = make(&shell, "-i two.wav -serial_offset 2 second.opus").read(usize::MAX).unwrap();
    let mut both = ["first.opus", "second.opus"].map(|name| fs::read(shell.path(name)).unwrap()).concat();
    shell.put("both.opus", &both);
    let mut reader = Reader::open(shell.path("both.opus")).unwrap();
    assert_eq!((reader.length(), reader.recovery()), (first + second.ncols(), None));
    assert_holds(&mut reader, first, second.view(), 30.0);

    let at = both.len() / 4;
    both[at..at + 50].fill(0);
    shell.put("damaged.opus", both);
    assert_eq!(Reader::open(shell.path("damaged.opus")).unwrap().recovery(), Some(Recovery::Concealed));
}

#[test]
fn pcm_in_mp4_is_read_rightly_or_refused_by_an_ffmpeg_that_cannot() {
    let Some(_) = with_ffmpeg() else { return };
    let wanted = audio::read(fixture("chirps.flac")).unwrap().samples;
    match Reader::open(fixture("chirps-ipcm.mp4")) {
        Ok(mut reader) => assert_holds(&mut reader, 0, wanted.slice(s![.., ..320]), 80.0),
        Err(error) => assert!(error.to_string().contains("misreads 24-bit PCM in MP4"), "{error}"),
    }
}

#[test]
fn flac_that_changes_its_format_lacks_its_header_or_is_joined_is_read_to_its_end_or_refused() {
    let Some((shell, four)) = with_ffmpeg() else { return };
    // The stream's header, with no length as in a pipe, its first 20 frames, and the rest.
    let encode = |rate: u32, options: &str| {
        make(&shell, &format!("-y -i two.wav -sample_fmt s16 -ar {rate} -frame_size 800 {options} part.flac"));
        let mut bytes = fs::read(shell.path("part.flac")).unwrap();
        bytes[22..42].fill(0);
        let start = |number| {
            bytes
                .windows(5)
                .position(|head| head[..2] == [0xFF, 0xF8] && head[2] >> 4 == 7 && head[4] == number)
                .unwrap()
        };
        [0..start(0), start(0)..start(20), start(20)..bytes.len()].map(|span| bytes[span].to_vec())
    };
    let open = |parts: &[&[u8]]| {
        shell.put("test.flac", parts.concat());
        Reader::open(shell.path("test.flac"))
    };
    let [header, early, late] = encode(RATE, "");
    for (rate, options, seconds) in [(2 * RATE, "", 5), (RATE, "-ac 1", 4)] {
        let reader = open(&[&header, &early, &encode(rate, options)[2]]).unwrap();
        assert_eq!(reader.recovery(), Some(Recovery::Converted), "{rate} {options}");
        assert!(
            reader.length().abs_diff(seconds * reader.rate() as usize) < 100,
            "{rate} {options}: {}",
            reader.length()
        );
    }
    let outgrown = open(&[&header, &early, &encode(2 * RATE, "-frame_size 1600")[2]]).unwrap();
    assert_eq!(outgrown.recovery(), Some(Recovery::Concealed));
    assert_holds(&mut open(&[&early, &late]).unwrap(), 0, four.slice(s![..2, ..]), 70.0);

    let refusal = |parts: &[&[u8]]| open(parts).map(drop).unwrap_err().to_string();
    assert!(refusal(&[&header, &early, &encode(RATE, "-sample_fmt s32")[2]]).contains("bit depth changes"));
    assert!(refusal(&[&fs::read(fixture("chirps.flac")).unwrap().repeat(2)]).contains("joined byte by byte"));
}

#[test]
fn every_media_file_of_a_card_gets_a_row_whatever_its_name() {
    let Some((shell, _)) = with_ffmpeg() else { return };
    save(shell.path("card/a.amb"), mixture(1, 2).view());
    make(&shell, "-i card/a.amb -c:a flac card/b.mkv");
    let odd = if cfg!(unix) { "-concat:x|y.MKV" } else { "-x.MKV" };
    fs::rename(shell.path("card/b.mkv"), shell.path("card").join(odd)).unwrap();
    shell.put("card/list.mts", "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\na.amb\n#EXT-X-ENDLIST\n");
    shell.run("batch card -o out -n 2", 1).says("2 done, 0 unchanged and 1 failed").says("list.mts: not an audio file");
}

#[test]
fn he_aac_whose_header_states_only_its_core_is_read_at_its_full_rate_or_refused_without_ffmpeg() {
    let Some((shell, _)) = with_ffmpeg() else { return };
    // ADTS for mono AAC-LC at 22,050 Hz, a silent channel, and a fill element of this type: 13 is spectral band
    // replication, and 0 is padding. (ISO/IEC 14496-3, 4.4.2)
    for (extension, rate) in [(13u64, 44_100), (0, 22_050)] {
        let bits = 100 << 49 | 0b110_0010 << 28 | extension << 24 | 0b111 << 9;
        let frame = [&[0xFF, 0xF1, 0x5C, 0x40, 0x01, 0xDF, 0xFC], &bits.to_be_bytes()[..7]].concat();
        shell.put("radio.aac", frame.repeat(50));
        let reader = Reader::open(shell.path("radio.aac")).unwrap();
        assert_eq!((reader.rate(), reader.length()), (rate, 50 * 1024 * rate as usize / 22_050));
        let in_mp4 = make(&shell, &format!("-i radio.aac -c copy {extension}.m4a"));
        assert_eq!((in_mp4.rate(), in_mp4.recovery()), (rate, None));
        let alone = Ran::of(shell.command("inspect radio.aac").env("PATH", shell.path("")));
        let is_refused = alone.messages.contains("radio.aac: HE-AAC is read with ffmpeg");
        assert_eq!((alone.status, is_refused), if extension == 13 { (1, true) } else { (0, false) });
    }
}

#[cfg(unix)]
#[test]
fn a_compressed_file_reads_the_same_with_no_room_for_its_samples_and_leaves_no_file() {
    let Some((shell, _)) = with_ffmpeg() else { return };
    fs::create_dir(shell.path("spool")).unwrap();
    for name in ["two.flac", "two.mp3", "two.mka"] {
        make(&shell, &format!("-i two.wav {name}"));
        // The report reads the recording a second time.
        let [kept, without] = ["spool", "missing"].map(|folder| {
            let call = format!("separate {name} -n 2 --method ica --report -o {folder}-{name}");
            assert_eq!(Ran::of(shell.command(&call).env("TMPDIR", folder)).status, 0);
            shell.contents(&format!("{folder}-{name}/report"))
        });
        assert!(!kept.is_empty() && kept == without, "{name}");
        let call = format!("inspect {name} --json");
        assert_eq!(shell.run(&call, 0).out, shell.run_on_a_full_disk(&call).out);
    }
    assert_eq!(shell.names("spool"), [""; 0]);
}

#[test]
fn without_ffmpeg_a_file_that_needs_it_says_so_and_the_others_are_read() {
    let shell = Shell::new();
    shell.put("call.webm", b"\x1A\x45\xDF\xA3 and so on");
    shell.put("phone.wav", riff(&[&format(7, 2, 8, None), &chunk(b"data", &[0; 800])]));
    let inspect = |file: &str| Ran::of(shell.command("inspect").arg(file).env("PATH", shell.path("")));
    for (name, what) in [("call.webm", "Matroska or WebM"), ("phone.wav", "compressed WAV")] {
        let ran = inspect(name);
        assert_eq!(ran.says(&format!("{name}: {what}")).says("apt install ffmpeg").status, 1);
    }
    for name in ["chirps.m4a", "chirps.mp3", "chirps.aac", "chirps.ogg"] {
        assert_eq!(inspect(fixture(name).to_str().unwrap()).status, 0, "{name}");
    }
}
