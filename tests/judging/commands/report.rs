//! What `--report` writes. The browser tests work the page itself.

use std::{fs, io::Cursor};

use ndarray::{Array1, Array2, Axis, s};

use super::{RATE, Shell, shell::Ran};

/// The values of every `src` and `href` of a page.
fn links(page: &str) -> Vec<String> {
    let values = [" src=\"", " href=\""].into_iter().flat_map(|attribute| page.split(attribute).skip(1));
    let values = values.map(|rest| {
        rest.split('"').next().unwrap().replace("&#x2f;", "/").replace("#index=1", "").replace("#index=2", "")
    });
    let decoded = |link: String| percent_encoding::percent_decode_str(&link).decode_utf8().unwrap().into_owned();
    values.filter(|link| !link.starts_with("data:")).map(decoded).collect()
}

#[test]
fn a_report_needs_only_its_own_folder_and_plays_mono_files() {
    let shell = Shell::new();
    shell.put_sample("two-talkers", false);
    shell.run("separate takes/two-talkers.flac -n 2 --method ica --ref-mic 2 --images --report -o out", 0);
    let page = shell.text("out/report.html");
    let (audio, pictures): (Vec<_>, Vec<_>) = links(&page).into_iter().partition(|link| link.ends_with(".wav"));
    assert_eq!((audio.len(), pictures.len()), (4, 4));
    assert!(audio.iter().all(|link| shell.samples(&format!("out/{link}")).nrows() == 1));
    assert_eq!(shell.samples("out/report/mixture.wav"), shell.samples("takes/two-talkers.flac").slice(s![1.., ..]));
    assert_eq!(shell.samples("out/report/track-1.wav"), shell.samples("out/source-1.wav").slice(s![1.., ..]));
    assert!(pictures.iter().all(|link| shell.path("out").join(link).is_file()));
    assert!(!page.contains(shell.path("takes").parent().unwrap().file_name().unwrap().to_str().unwrap()));

    shell.run("separate takes/two-talkers.flac -n 2 --method ica --force -o out", 0);
    assert!(shell.names("out").iter().all(|name| !name.starts_with("report")));
}

#[test]
fn a_long_recording_gets_pictures_of_a_bounded_size_that_show_its_tone() {
    let (shell, rate) = (Shell::new(), 4000);
    let mut microphones = unmix::room::white_noise(2, 300 * rate, 1) * 0.001;
    let tone = Array1::from_shape_fn(150 * rate, |t| [0.0, 0.5, 0.0, -0.5][t % 4]);
    microphones.slice_mut(s![.., 150 * rate..]).scaled_add(1.0, &tone);
    shell.put_audio("long.wav", microphones.view(), rate as u32);
    shell.run("separate long.wav -n 2 --method ica --ref-mic 1 --report -o out", 0);

    let picture = |name: &str| {
        let file = fs::read(shell.path("out/report").join(name)).unwrap();
        let mut picture = png::Decoder::new(Cursor::new(file)).read_info().unwrap();
        let mut shades = vec![0; picture.output_buffer_size().unwrap()];
        let frame = picture.next_frame(&mut shades).unwrap();
        Array2::from_shape_vec((frame.height as usize, frame.width as usize), shades).unwrap()
    };
    let whole = picture("mixture.png");
    assert!(whole.ncols() <= 8192);
    // 1 kHz, on a mel scale that ends at 2 kHz.
    let row = ((1.0 - (1000.0_f64 / 700.0).ln_1p() / (2000.0_f64 / 700.0).ln_1p()) * whole.nrows() as f64) as usize;
    let shade = |row: usize, percent: usize| whole[[row, whole.ncols() * percent / 100]];
    assert!(shade(row, 51) > 55 && shade(row, 49) < 15 && shade(row + 20, 51) < 15);
    // At 16 ms a column, the tone begins in column 9375, and a tile has 4096.
    let onset = picture("mixture.3.png").row(row).iter().position(|&shade| shade > 50).unwrap();
    assert!((2 * 4096 + onset).abs_diff(9375) <= 1, "{onset}");
}

#[test]
fn a_summed_mixture_is_turned_down_rather_than_clipped() {
    let shell = Shell::new();
    shell.put_sample("podcast", false);
    let quiet = shell.samples("takes/podcast.flac");
    let peak = |samples: &Array2<f32>| samples.abs().fold(0.0, |peak, &sample| sample.max(peak));
    let loud = &quiet * (0.99 / peak(&quiet));
    let sum = loud.sum_axis(Axis(0)).insert_axis(Axis(0));
    assert!(peak(&sum) > 1.05);
    shell.put_audio("loud.wav", loud.view(), RATE);
    shell.run("separate loud.wav -n 3 --report -o out", 0);
    assert!(peak(&(shell.samples("out/report/mixture.wav") - &sum / peak(&sum))) < 1e-5);
    assert!(shell.text("out/report.html").contains("or the mixture would clip"));
}

#[test]
fn warnings_name_files_without_their_folders() {
    let shell = Shell::new();
    shell.put_sample("two-talkers", false);
    let name = "my secret/day 1/cut.wav";
    shell.put_audio(name, shell.samples("takes/two-talkers.flac").view(), RATE);
    shell.put(name, &fs::read(shell.path(name)).unwrap()[..500_000]);
    let mut batch = shell.command("batch -n 2 --method ica --report -o out");
    Ran::of(batch.arg(shell.path("my secret"))).says("index.html");
    for page in ["out/index.html", "out/day 1/cut.wav/report.html"] {
        let page = shell.text(page);
        assert!(page.contains(">cut.wav: ") && !page.contains("secret"));
    }
}

#[test]
fn the_index_gathers_the_shards_and_is_not_stopped_by_a_damaged_result() {
    let shell = Shell::with_take(RATE, 2);
    (1..6).for_each(|copy| shell.put(&format!("takes/{copy}.wav"), fs::read(shell.path("takes/take.wav")).unwrap()));
    shell.put("out/gone.wav/unmix.json", "{");
    let count_after = |shard: &str| {
        shell.run(&format!("batch takes -n 2 --method ica --report -o out --shard {shard}"), 0);
        let index = shell.text("out/index.html");
        (links(&index).len(), index.matches("not run").count())
    };
    let (linked, waiting) = count_after("1/2");
    assert!(linked > 0 && waiting > 0 && linked + waiting == 6);
    assert_eq!(count_after("2/2"), (6, 0));
}

#[cfg(unix)]
#[test]
fn the_index_links_every_report_and_names_stay_text() {
    let shell = Shell::new();
    shell.put_sample("two-talkers", false);
    let name = "day 1/<b>#1 & \"50%?.flac";
    shell.put(&format!("takes/{name}"), fs::read(shell.path("takes/two-talkers.flac")).unwrap());
    shell.run("batch takes -n 2 --method ica --report -o out", 0);
    let index = shell.text("out/index.html");
    assert_eq!(links(&index), [format!("{name}/report.html"), "two-talkers.flac/report.html".into()]);
    assert!(!index.contains("<b>") && !shell.text(&format!("out/{name}/report.html")).contains("<b>"));

    shell.put("out/index.html", "a page of my own");
    shell.run("batch takes -n 2 --method ica --report -o out", 1).says("index.html");
    assert_eq!(shell.text("out/index.html"), "a page of my own");
}

#[test]
fn the_index_keeps_other_runs_and_a_rerun_keeps_the_reports() {
    let shell = Shell::with_take(RATE, 2);
    let take = fs::read(shell.path("takes/take.wav")).unwrap();
    ["mon/a.wav", "tue/b.wav"].iter().for_each(|name| shell.put(name, &take));
    let batch = |arguments: &str| shell.run(&format!("batch {arguments} -n 2 --method ica -o out"), 0);
    batch("mon --report");
    batch("tue --report");
    assert_eq!(links(&shell.text("out/index.html")), ["a.wav/report.html", "b.wav/report.html"]);
    let result = shell.contents("out/a.wav");
    batch("mon").says("0 done, 1 unchanged");
    assert!(shell.contents("out/a.wav") == result && links(&shell.text("out/index.html")).len() == 2);

    fs::remove_dir_all(shell.path("out/a.wav/report")).unwrap();
    batch("mon").says("1 unchanged");
    batch("mon --report").says("1 done");
}

#[test]
fn a_folders_report_has_the_folder_in_its_title() {
    let shell = Shell::with_take(RATE, 2);
    for day in ["mon", "tue"] {
        shell.put_rows(&format!("in/{day}/audio"), &["1", "2"], &shell.samples("takes/take.wav"), RATE);
    }
    shell.run("batch in --group-mono -n 2 --method ica --report -o out", 0);
    shell.run("batch in/mon/audio --group-mono -n 2 --method ica --report -o one", 0);
    shell.run("separate in/mon/audio -n 2 --method ica --report -o alone", 0);
    for (result, title) in [
        ("out/mon/audio/combined", "<h1>mon"),
        ("out/tue/audio/combined", "<h1>tue"),
        ("one/combined", "<h1>"),
        ("alone", "<h1>"),
    ] {
        let page = shell.text(&format!("{result}/report.html"));
        assert!(page.contains(title) && page.contains("audio: 1.wav, 2.wav</h1>"), "{result}");
    }
}
