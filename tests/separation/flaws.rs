use ndarray::{Array2, Axis, array, concatenate, s};
use unmix::room::white_noise;
use unmix::{Error, Flaw, Method, Options};

use crate::scene::{RATE, Scene, at_least, error_db};

/// The scene through a matrix from its microphones to the recorded channels.
fn wired(scene: &Scene, matrix: Array2<f32>) -> Scene {
    let images: Vec<_> = scene.images.outer_iter().map(|image| matrix.dot(&image)).collect();
    let images = ndarray::stack(Axis(0), &images.iter().map(|image| image.view()).collect::<Vec<_>>()).unwrap();
    Scene { mix: matrix.dot(&scene.mix), images, rate: scene.rate }
}

pub fn spoilt(scene: &Scene, spoil: impl FnOnce(&mut Array2<f32>)) -> Scene {
    let mut scene = scene.clone();
    spoil(&mut scene.mix);
    scene
}

#[test]
fn flawed_channels_are_named_and_cost_little() {
    let scene = Scene::plain(2, 2, 8.0);
    let (clean, peak, length) = (scene.gain_by(Method::Full), scene.mix.std(0.0) * 4.5, scene.mix.ncols());
    let unplugged = wired(&scene, array![[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]);
    let hiss = white_noise(1, length, 1) * 1e-3 * peak;
    let cases = [
        ("channel 1 is silent", 0.1, unplugged.clone()),
        (
            "channel 1 holds only faint, steady noise",
            0.1,
            spoilt(&unplugged, |mix| mix.row_mut(0).assign(&hiss.row(0))),
        ),
        ("channel 2 is a copy of channel 1", 0.1, wired(&scene, array![[1.0, 0.0], [-0.5, 0.0], [0.0, 1.0]])),
        ("channel 3 is a mix of other channels", 0.1, wired(&scene, array![[1.0, 0.0], [0.0, 1.0], [0.5, 0.5]])),
        ("channel 1 is a mix of other channels", 0.1, wired(&scene, array![[0.7, 0.4], [1.0, 0.0], [0.0, 1.0]])),
        ("channel 1 is 40 dB quieter", 0.1, wired(&scene, array![[0.01, 0.0], [0.0, 1.0]])),
        ("channel 2 seems to be inverted", 0.1, wired(&scene, array![[1.0, 0.0], [0.0, -1.0]])),
        ("channel 1 has a DC offset", 0.2, spoilt(&scene, |mix| mix.row_mut(0).mapv_inplace(|sample| sample + peak))),
        ("channel 1 is clipped", 3.0, spoilt(&scene, |mix| mix.mapv_inplace(|sample| sample.clamp(-peak, peak)))),
        ("channel 1 has a sample that is not a number", 1.0, spoilt(&scene, |mix| mix[[0, 5000]] = f32::NAN)),
        ("channel 2 is missing for 0.05 s", 1.0, spoilt(&scene, |mix| mix.slice_mut(s![1, -400..]).fill(0.0))),
    ];
    for (message, loss, flawed) in cases {
        let separation = flawed.separate(&Options { sources: Some(2), ..Options::default() });
        let warnings: Vec<String> = separation.summary.warnings.iter().map(ToString::to_string).collect();
        assert!(warnings.iter().any(|warning| warning.starts_with(message)), "{message} is not in {warnings:?}");
        let unspoilt = Scene { mix: flawed.images.sum_axis(Axis(0)), ..flawed };
        at_least(message, unspoilt.worst(&separation), clean - loss);
    }
    assert_eq!(scene.separate(&scene.options()).summary.warnings, []);
}

#[test]
fn what_is_no_microphone_or_no_sound_is_kept_out() {
    let scene = Scene::plain(4, 2, 10.0);
    let clean = scene.worst(&scene.separate(&Options::default()));
    let mut random = fastrand::Rng::with_seed(1);
    let mut level = 0.3;
    let timecode = Array2::from_shape_fn((1, scene.mix.ncols()), |(_, n)| {
        level *= if n % 4 == 0 || (n % 2 == 0 && random.bool()) { -1.0 } else { 1.0 };
        level
    });
    // A beam that is compressed and comes 40 ms late.
    let beam = scene.mix.mean_axis(Axis(0)).unwrap();
    let processed = Array2::from_shape_fn(timecode.dim(), |(_, n)| (20.0 * beam[n.saturating_sub(320)]).tanh() / 20.0);
    let mut torn = &scene.mix * (0.3 / scene.mix.fold(0.0, |peak, sample| sample.abs().max(peak)));
    for start in (3000..78_000).step_by(7000) {
        torn.slice_mut(s![3, start..start + 128]).mapv_inplace(|_| 1.8 * random.f32() - 0.9);
    }
    let cases = [
        (concatenate![Axis(0), scene.mix, timecode], 4, Flaw::Timecode, 0.1),
        (concatenate![Axis(0), scene.mix, processed], 4, Flaw::Processed, 0.1),
        (torn, 3, Flaw::Corrupt(11), 3.0),
    ];
    for (mix, channel, flaw, loss) in cases {
        let mut separation = unmix::separate(mix.view(), RATE, &Options::default()).unwrap();
        let warnings = &separation.summary.warnings;
        assert!(
            warnings.iter().any(|warning| (warning.channel, &warning.flaw) == (Some(channel), &flaw)),
            "{warnings:?}"
        );
        assert_eq!(separation.tracks.nrows(), 2, "{flaw:?}");
        separation.tracks *= scene.mix.row(0).std(0.0) / mix.row(0).std(0.0);
        at_least(&format!("{flaw:?}"), scene.worst(&separation), clean - loss);
    }
}

#[test]
fn a_steady_tone_hides_no_room_and_stays_out_of_the_tracks() {
    let scene = Scene::plain(2, 2, 12.0);
    let tone = Array2::from_shape_fn(scene.mix.dim(), |(m, n)| {
        (std::f32::consts::TAU * (n % 8) as f32 / 8.0 + m as f32).sin()
    });
    let whining = spoilt(&scene, |mix| *mix += &(tone * scene.mix.std(0.0)));
    let separation = whining.separate(&Options::default());
    assert!(separation.summary.decisions.room);
    at_least("beside a whine", scene.worst(&separation), 12.0);
}

#[test]
fn microphones_that_are_missing_at_different_times_silence_no_track() {
    let scene = Scene::plain(3, 2, 30.0);
    let patchy = spoilt(&scene, |mix| {
        for channel in 0..3 {
            mix.slice_mut(s![channel, (3 + 9 * channel) * RATE as usize..])
                .slice_mut(s![..4 * RATE as usize])
                .fill(0.0);
        }
    });
    let separation = patchy.separate(&Options::default());
    assert_eq!(separation.tracks.nrows(), 2);
    at_least("with gaps", scene.worst(&separation), 5.0);
    let peak = |signals: &Array2<f32>| signals.fold(0.0, |peak, sample| sample.abs().max(peak));
    assert!(peak(&separation.tracks) < 2.0 * peak(&scene.mix));
}

#[test]
fn a_dependent_channel_can_be_the_reference() {
    let scene = wired(&Scene::plain(2, 2, 8.0), array![[1.0, 0.0], [0.0, 1.0], [0.5, 0.5]]);
    at_least(
        "at the mix-down",
        scene.worst(&scene.separate(&Options { reference_microphone: Some(2), ..scene.options() })),
        12.0,
    );
}

#[test]
fn the_level_makes_no_difference() {
    let scene = Scene::plain(2, 2, 3.0);
    let tracks = scene.separate(&scene.options()).tracks;
    for gain in [2f32.powi(-90), 2f32.powi(15), 2f32.powi(100)] {
        let scaled = spoilt(&scene, |mix| *mix *= gain).separate(&scene.options()).tracks / gain;
        at_least("the same tracks", -error_db(tracks.flatten().view(), scaled.flatten().view()), 80.0);
    }
}

#[test]
fn digital_silence_changes_nothing_and_stays_silent() {
    let scene = Scene::plain(2, 2, 4.0);
    let padded = |x: &Array2<f32>| {
        let silence = Array2::zeros((2, 10 * RATE as usize));
        concatenate![Axis(1), silence, x.slice(s![.., ..9000]), silence, x.slice(s![.., 9000..]), silence]
    };
    let separation = unmix::separate(padded(&scene.mix).view(), RATE, &scene.options()).unwrap();
    let wanted = padded(&scene.separate(&scene.options()).tracks);
    at_least("the same tracks", -error_db(wanted.flatten().view(), separation.tracks.flatten().view()), 60.0);
    assert!(separation.tracks.slice(s![.., ..80_000]).iter().all(|&sample| sample == 0.0));
    assert_eq!(separation.summary.warnings[0].flaw, Flaw::Silence(30.0));
}

#[test]
fn what_cannot_be_separated_is_refused_with_the_cause() {
    let mix = Scene::plain(2, 2, 2.0).mix;
    let refusal = |mix: Array2<f32>, rate, options| unmix::separate(mix.view(), rate, &options).unwrap_err();
    let plainly = |mix| refusal(mix, RATE, Options::default());
    assert!(matches!(plainly(mix.select(Axis(0), &[0])), Error::OneChannel));
    assert!(matches!(plainly(mix.select(Axis(0), &[0, 0])), Error::IdenticalChannels));
    assert!(matches!(plainly(&mix * &array![[1.0], [0.0]]), Error::OneLiveChannel));
    assert!(matches!(plainly(&mix * 0.0), Error::Silent));
    assert!(matches!(plainly(&mix * f32::NAN), Error::Silent));
    assert!(matches!(plainly(mix.slice(s![.., ..2000]).to_owned()), Error::TooShort { .. }));
    assert!(matches!(plainly(Array2::zeros((2, 0))), Error::TooShort { .. }));
    assert!(matches!(plainly(Array2::ones((65, 10))), Error::TooManyChannels(65)));
    assert!(matches!(refusal(mix.clone(), 0, Options::default()), Error::Rate(0)));
    let with = |options| refusal(mix.clone(), RATE, options);
    assert!(matches!(with(Options { sources: Some(0), ..Options::default() }), Error::Sources(0)));
    assert!(matches!(with(Options { window_ms: Some(f32::NAN), ..Options::default() }), Error::Window(_)));
    assert!(matches!(
        with(Options { reference_microphone: Some(2), ..Options::default() }),
        Error::NoSuchMicrophone { .. }
    ));
    assert!(matches!(
        with(Options { sources: Some(3), method: Method::Ica, ..Options::default() }),
        Error::MoreSourcesThanMicrophones { .. }
    ));
}

/// Set `CASES` to try more.
#[test]
fn odd_signals_and_options_give_finite_tracks_or_a_refusal() {
    let cases = std::env::var("CASES").map_or(110, |cases| cases.parse().unwrap());
    let mut separated = 0;
    for seed in 0..cases {
        let mut random = fastrand::Rng::with_seed(seed);
        let (channels, length) = (random.usize(2..6), random.usize(1900..[4000, 30_000][seed as usize % 2]));
        let mut mix = white_noise(channels, length, seed);
        for mut row in mix.rows_mut() {
            let (step, gain) = (random.f32(), [1.0, 1.0, 1e-20, 1e20][random.usize(..4)]);
            match random.u8(..6) {
                0 => row.indexed_iter_mut().for_each(|(n, sample)| *sample = (step * n as f32).sin()),
                1 => row.mapv_inplace(|sample| if sample > 3.0 { 1.0 } else { 0.0 }),
                2 => row.mapv_inplace(|sample| sample.clamp(-0.1, 0.1)),
                3 => row.indexed_iter_mut().for_each(|(n, sample)| *sample *= (-step * n as f32 / 50.0).exp()),
                _ => (),
            }
            let start = [0, random.usize(..length)][random.usize(..2)];
            let end = [start, random.usize(start..length), length][random.usize(..3)];
            row.slice_mut(s![start..end]).fill([0.0, 0.0, f32::INFINITY][random.usize(..3)]);
            row *= gain;
        }
        let full = random.bool();
        let options = Options {
            turns: None,
            sources: random.bool().then(|| random.usize(1..=channels + 2)),
            method: if full { Method::Full } else { Method::Ica },
            score: [unmix::Score::Circular, unmix::Score::Adaptive, unmix::Score::Noncircular][random.usize(..3)],
            dereverb: full && random.bool(),
            reference_microphone: random.bool().then(|| random.usize(..channels)),
            images: random.bool(),
            layout: [None, None, Some(unmix::Layout::Close), Some(unmix::Layout::Array)][seed as usize / 2 % 4],
            window_ms: random.bool().then(|| [8.0, 100.0, 2048.0][random.usize(..3)]),
        };
        println!("seed {seed}");
        if let Ok(separation) = unmix::separate(mix.view(), 4000, &options) {
            separated += 1;
            let mut samples = separation
                .tracks
                .iter()
                .chain(separation.images.iter().flatten())
                .chain(separation.residual.iter().flatten());
            assert!(samples.all(|sample| sample.is_finite()), "seed {seed}: {options:?}");
            assert!(
                options.sources.is_none_or(|sources| sources == separation.tracks.nrows()),
                "seed {seed}: {options:?}"
            );
        }
    }
    assert!(2 * separated > cases, "only {separated} of {cases} were separated");
}
