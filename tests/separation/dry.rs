//! Dereverberation by itself.

use ndarray::{Array1, Array2, Axis, s};
use unmix::room::{render, white_noise};
use unmix::{Error, Flaw, dereverberate, metrics};

use crate::scene::{RATE, at_least, error_db, talker};

/// A talker, and the same at each channel in a room whose reverberation takes a second to fall by 60 dB.
fn dry_and_wet(channels: usize, seconds: f32) -> (Array1<f32>, Array2<f32>) {
    let speech = talker(1, seconds, RATE);
    let decay = Array1::logspace(10.0, 0.0, -3.0, RATE as usize);
    let mut responses = white_noise(channels, decay.len(), 2) * 0.05 * decay;
    responses.column_mut(0).fill(1.0);
    let wet = render(speech.view(), responses.view()).slice(s![.., ..speech.len()]).to_owned();
    (speech, wet)
}

fn tracks(wet: &Array2<f32>) -> Array2<f32> {
    dereverberate(wet.view(), RATE).unwrap().tracks
}

#[test]
fn the_room_goes_from_any_number_of_channels_in_every_block() {
    let stretch = 10 * RATE as usize;
    for (channels, seconds, floor) in [(1, 10.0, 2.0), (3, 10.0, 16.0), (2, 90.0, 11.0)] {
        let (dry, wet) = dry_and_wet(channels, seconds);
        let got = tracks(&wet);
        for start in (0..dry.len()).step_by(stretch) {
            let within = s![start..start + stretch];
            let sdr = |signals: &Array2<f32>| {
                metrics::sdr(dry.slice(within), signals.row(channels - 1).slice(within)).unwrap()
            };
            at_least("the gain in SDR", sdr(&got) - sdr(&wet), floor);
        }
    }
}

#[test]
fn the_level_of_a_channel_does_not_matter() {
    let (_, wet) = dry_and_wet(2, 4.0);
    let plain = tracks(&wet);
    for gains in [[1e-30, 1e-30], [1e30, 1e30], [1.0, 1e-3]] {
        let gains = Array2::from_shape_vec((2, 1), gains.to_vec()).unwrap();
        let got = tracks(&(&wet * &gains)) / &gains;
        at_least("likeness", -error_db(plain.row(1), got.row(1)), 40.0);
    }
    assert!(tracks(&wet.mapv(|sample| f32::MAX.copysign(sample))).iter().all(|sample| sample.is_finite()));
}

#[test]
fn silence_stays_silent_and_a_copy_stays_a_copy() {
    let mut wet = dry_and_wet(3, 6.0).1.select(Axis(0), &[0, 1, 2, 0]);
    wet.slice_mut(s![.., ..4000]).fill(0.0);
    wet.slice_mut(s![1, 20_000..24_000]).fill(0.0);
    wet.row_mut(2).fill(0.0);
    wet[[1, 30_000]] = f32::NAN;
    let dry = dereverberate(wet.view(), RATE).unwrap();
    assert!(dry.tracks.iter().all(|sample| sample.is_finite()));
    for silent in [s![.., ..4000], s![1..2, 20_000..24_000], s![2..3, ..]] {
        assert!(dry.tracks.slice(silent).iter().all(|&sample| sample == 0.0));
    }
    assert_eq!(dry.tracks.row(0), dry.tracks.row(3));
    assert_eq!(
        dry.warnings.into_iter().map(|warning| warning.flaw).collect::<Vec<_>>(),
        [Flaw::NotFinite(1), Flaw::Dead]
    );
}

#[test]
fn what_cannot_be_dereverberated_is_refused() {
    let refusal = |mix: Array2<f32>, rate| dereverberate(mix.view(), rate).unwrap_err();
    assert!(matches!(refusal(Array2::zeros((0, 8000)), RATE), Error::Silent));
    assert!(matches!(refusal(Array2::zeros((1, 8000)), RATE), Error::Silent));
    assert!(matches!(refusal(Array2::zeros((1, 0)), RATE), Error::TooShort { .. }));
    assert!(matches!(refusal(white_noise(1, 100, 1), RATE), Error::TooShort { .. }));
    assert!(matches!(refusal(white_noise(65, 100, 1), RATE), Error::TooManyChannels(65)));
    assert!(matches!(refusal(white_noise(1, 8000, 1), 0), Error::Rate(0)));
}
