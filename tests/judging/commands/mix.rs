//! `unmix mix`, and the sample set that it made.

use std::{fs, path::Path};

use ndarray::{Array2, array, s};
use unmix::{
    audio,
    room::{SPEED_OF_SOUND, white_noise},
};

use super::{RATE, Shell, level_db};

const RECIPE: &str = r#"
format_version = 1
microphones = [[2.4, 2.0, 1.2], [2.6, 2.0, 1.2]]
room = { size = [5, 4, 2.7], rt60 = 0.2 }

[[source]]
file = "anna.wav"
position = [1.5, 3.0, 1.5]

[[source]]
file = "ben.wav"
position = [3.6, 2.9, 1.6]
start = 0.25
"#;

fn with_recipe(recipe: &str) -> Shell {
    let shell = Shell::new();
    shell.put_rows("scenes", &["anna", "ben"], &white_noise(2, RATE as usize, 1), RATE);
    shell.put("scenes/room.toml", recipe);
    shell
}

#[test]
fn the_references_add_up_to_the_mixture_and_the_room_dies_away() {
    let shell = with_recipe(RECIPE);
    shell.run("mix scenes/room.toml", 0);
    let [mixture, anna, ben] =
        ["room.wav", "room.references/anna.wav", "room.references/ben.wav"].map(|name| shell.samples(name));
    assert_eq!(shell.names("room.references"), ["anna.wav", "ben.wav"]);
    assert!(level_db((&mixture - &anna - &ben).view()) < -120.0);
    assert!(level_db(ben.slice(s![.., ..4000])) < -120.0 && level_db(ben.slice(s![.., 4100..4500])) > -30.0);
    assert!(mixture.nrows() == 2 && level_db(mixture.slice(s![.., -100..])) < -60.0);
    assert!(mixture.iter().all(|sample| sample.abs() < 0.71));
}

#[test]
fn noise_has_the_level_asked_for_and_follows_the_seed() {
    for kind in ["white", "diffuse"] {
        let shell = with_recipe(&format!("noise.{kind}_snr_db = 12\nseed = 5\n{RECIPE}"));
        for arguments in ["-o a.wav", "-o b.wav --seed 5 --threads 1", "-o c.wav --seed 6"] {
            shell.run(&format!("mix scenes/room.toml {arguments}"), 0);
        }
        let clean = shell.samples("a.references/anna.wav") + shell.samples("a.references/ben.wav");
        assert!((level_db(clean.view()) - level_db((shell.samples("a.wav") - &clean).view()) - 12.0).abs() < 0.01);
        assert!(shell.samples("a.wav") == shell.samples("b.wav") && shell.samples("a.wav") != shell.samples("c.wav"));
    }
}

#[test]
fn a_sway_follows_the_seed_and_leaves_the_other_source_alone() {
    let shell = with_recipe(RECIPE);
    shell.put("scenes/sway.toml", format!("{RECIPE}sway = 0.02"));
    shell.run("mix scenes/room.toml", 0);
    for arguments in ["-o a.wav", "-o b.wav --threads 1", "-o c.wav --seed 6"] {
        shell.run(&format!("mix scenes/sway.toml {arguments}"), 0);
    }
    assert!(shell.samples("a.wav") == shell.samples("b.wav"));
    let difference_db = |scenes: [&str; 2], source: &str| {
        let [one, other] = scenes.map(|scene| {
            let image = shell.samples(&format!("{scene}.references/{source}.wav")).slice_move(s![.., ..20_000]);
            &image / image.std(0.0)
        });
        level_db((one - other).view())
    };
    assert!(difference_db(["a", "room"], "anna") < -80.0);
    assert!(difference_db(["a", "room"], "ben") > -10.0 && difference_db(["a", "c"], "ben") > -10.0);
    let sum = shell.samples("a.references/anna.wav") + shell.samples("a.references/ben.wav");
    assert!(level_db((shell.samples("a.wav") - sum).view()) < -120.0);
}

#[test]
fn a_walk_keeps_the_time_of_the_scene() {
    let shell = Shell::new();
    let mut click = Array2::zeros((1, 100));
    click[[0, 50]] = 1.0;
    shell.put_audio("click.wav", click.view(), RATE);
    let walk = "walk = [{ time = 1, position = [2, 2, 1] }, { time = 3, position = [6, 2, 1] }]";
    let room = "microphones = [[1, 2, 1]]\nroom = { size = [7, 4, 3], rt60 = 0 }";
    for (start, metres) in [(0, 1.0), (2, 3.0), (4, 5.0)] {
        let source = format!("[[source]]\nfile = 'click.wav'\nstart = {start}\n{walk}");
        shell.put("walk.toml", format!("format_version = 1\n{room}\n{source}"));
        shell.run("mix walk.toml --force", 0);
        let heard = shell.samples("walk.wav");
        let loudest = heard.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1)).unwrap().0;
        let expected = 50.0 + (f64::from(start) + metres / SPEED_OF_SOUND) * f64::from(RATE);
        assert!((loudest as f64 - expected).abs() < 1.0, "{loudest} against {expected}");
    }
}

#[test]
fn measured_responses_keep_their_delays_and_gains_at_any_rate() {
    let shell = Shell::new();
    let tone = |rate: usize| Array2::from_shape_fn((1, rate), |(_, t)| (2000.0 * t as f32 / rate as f32).sin());
    shell.put_audio("tone.wav", tone(22_050).view(), 22_050);
    for (name, rate) in [("slow.wav", 16_000), ("fast.wav", 48_000)] {
        let mut response = Array2::zeros((2, rate / 10));
        (response[[0, rate / 100]], response[[1, rate / 50]]) = (1.0, 0.5);
        shell.put_audio(name, response.view(), rate as u32);
    }
    let sources = "[[source]]\nfile = 'tone.wav'\nresponse = 'slow.wav'\n\
                   [[source]]\nname = 'b'\nfile = 'tone.wav'\nresponse = 'fast.wav'\ngain_db = -20\nreference_microphone = 2";
    shell.put("room.toml", format!("format_version = 1\nrate = 16000\nseconds = 1\n{sources}"));
    shell.run("mix room.toml", 0);

    let (first, second) = (shell.samples("room.references/tone.wav"), shell.samples("room.references/b.mic2.wav"));
    let gain = 10_f32.powf((level_db(first.slice(s![..1, 1160..15_160])) + 3.01) / 20.0);
    let nearest = first.slice(s![..1, 1160..15_160]);
    // Resampling may move the tone by half a sample, 0.045 radians, at all microphones alike.
    assert!(level_db((&nearest / gain - tone(16_000).slice(s![.., 1000..15_000])).view()) < -29.0);
    assert!(level_db((&first.slice(s![1.., 1320..15_320]) * 2.0 - nearest).view()) < -60.0);
    assert!(level_db((&second.slice(s![.., 1320..15_320]) * 20.0 - nearest).view()) < -60.0);
}

#[test]
fn a_faulty_recipe_is_refused_with_its_cause_and_nothing_is_written() {
    for (right, wrong, cause) in [
        ("format_version = 1", "format_version = 2", "format_version is 2"),
        ("start", "strat", "line 13: unknown field `strat`"),
        ("[1.5, 3.0, 1.5]", "[1,5, 3.0, 1.5]", "line 8: expected three numbers"),
        ("[1.5, 3.0, 1.5]", "[150, 300, 150]", "source 1: the position [150.0, 300.0, 150.0] is outside"),
        ("rt60 = 0.2", "rt60 = 200", "an RT60 of 200 s"),
        ("ben.wav", "nobody.wav", "nobody.wav"),
        ("start = 0.25", r#"response = "C:\Users\ben.wav""#, "put the path in single quotes"),
        ("start = 0.25", r#"response = "rooms\new.wav""#, "put the path in single quotes"),
        ("ben.wav", "anna.wav", "two sources are called"),
        ("ben.wav", "silence.wav", "source 2 is silent"),
        ("start = 0.25", "start = inf", "over the limit"),
        ("start = 0.25", "start = nan", "start must be"),
        ("start = 0.25", "name = '../ben'", "will not do as the name"),
        ("start = 0.25", "reference_microphone = 3", "from 1 to 2"),
        ("rt60 = 0.2", "rt60 = 3.21", "an RT60 of 3.21 s is outside the limits of 0 to 3.2 s"),
        ("start = 0.25", "sway = 2", "source 2: a sway of 2 m is outside the limits of 0 to 0.2 m"),
        ("start = 0.25", "walk = []", "give one of `position`, `walk` and `response`"),
        ("position = [3.6, 2.9, 1.6]", "walk = []", "a walk needs at least one waypoint"),
        ("position = [3.6, 2.9, 1.6]", "walk = [{ time = 0, position = [1, 5, 1] }]", "[1.0, 5.0, 1.0] is outside"),
        ("position = [3.6, 2.9, 1.6]", "response = 'anna.wav'\nsway = 0.01", "cannot `sway`"),
        ("position = [3.6, 2.9, 1.6]", "response = 'anna.wav'", "has 1 channels, and there are 2 microphones"),
    ] {
        let shell = with_recipe(&RECIPE.replace(right, wrong));
        shell.put_audio("scenes/silence.wav", array![[0.0; 4]].view(), RATE);
        shell.run("mix scenes/room.toml -o out/room.wav", 1).says("room.toml").says(cause);
        assert!(!shell.path("out").exists());
    }
}

#[test]
fn a_recipe_in_utf_16_is_read_and_one_in_an_unknown_encoding_says_what_to_do() {
    let shell = with_recipe(RECIPE);
    shell.run("mix scenes/room.toml -o plain.wav", 0);
    let text = format!("\u{FEFF}{RECIPE}").replace('\n', "\r\n");
    let [little, big] =
        [u16::to_le_bytes, u16::to_be_bytes].map(|order| text.encode_utf16().flat_map(order).collect::<Vec<_>>());
    for bytes in [&little, &big, text.as_bytes()] {
        shell.put("scenes/room.toml", bytes);
        shell.run("mix scenes/room.toml --force", 0);
        assert!(fs::read(shell.path("room.wav")).unwrap() == fs::read(shell.path("plain.wav")).unwrap());
    }
    for bytes in [&little[2..], &[b"# Zo\xEB\n", RECIPE.as_bytes()].concat()] {
        shell.put("scenes/room.toml", bytes);
        shell.run("mix scenes/room.toml --force", 1).says("room.toml").says("save it with the encoding UTF-8");
    }
}

#[test]
fn nothing_is_replaced_unasked_and_an_input_never() {
    let shell = with_recipe(RECIPE);
    shell.run("mix scenes/room.toml", 0);
    shell.run("mix scenes/room.toml", 1).says("--force");
    shell.run("mix scenes/room.toml --force", 0);
    shell.run("mix scenes/room.toml -o scenes/anna.wav --force", 1).says("the recipe reads this file");
    fs::hard_link(shell.path("scenes/anna.wav"), shell.path("alias.wav")).unwrap();
    shell.run("mix scenes/room.toml -o alias.wav --force", 1).says("the recipe reads this file");
    shell.put("scenes/room.toml", format!("{RECIPE}name = 'bert'"));
    shell.run("mix scenes/room.toml --force", 1).says("ben.wav: would pass for a reference");
}

#[test]
fn the_sample_set_is_seven_scenes_with_references_and_recipes_within_8_mb() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("samples");
    let files_in = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
    let mut mixtures = files_in(&samples);
    mixtures.retain(|path| path.extension().is_some_and(|extension| extension == "flac"));
    assert_eq!(mixtures.len(), 7);
    let texts = files_in(&samples.join("recipes")).into_iter().chain([samples.join("README.md")]);
    let mut bytes: u64 = texts.filter(|path| path.is_file()).map(|file| file.metadata().unwrap().len()).sum();
    for mixture in mixtures {
        let recipe = samples.join("recipes").join(mixture.with_extension("toml").file_name().unwrap());
        let references = files_in(&mixture.with_extension("references"));
        assert_eq!(references.len(), fs::read_to_string(recipe).unwrap().matches("[[source]]").count());
        let length = audio::read(&mixture).unwrap().samples.ncols();
        assert!(references.iter().all(|file| audio::read(file).unwrap().samples.dim() == (1, length)));
        bytes += references.iter().chain([&mixture]).map(|file| file.metadata().unwrap().len()).sum::<u64>();
    }
    assert!(bytes < 8_000_000);
}
