//! All the stages together, for `.ci/arm`, which runs no other tests.

use unmix::{Options, audio, metrics};

#[cfg(target_arch = "aarch64")]
#[test]
fn the_instruction_set_is_neon() {
    let chosen = unmix::dispatch!(simd => std::any::type_name_of_val(&simd));
    println!("the signal path runs on {chosen}");
    assert!(chosen.ends_with("::Neon"));
}

#[test]
fn two_talkers_are_counted_and_separated() {
    let recording = audio::read("samples/two-talkers.flac").unwrap();
    let tracks = unmix::separate(recording.samples.view(), recording.rate, &Options::default()).unwrap().tracks;
    assert_eq!(tracks.nrows(), 2);
    for talker in ["bread", "harbour"] {
        let reference = audio::read(format!("samples/two-talkers.references/{talker}.mic1.flac")).unwrap().samples;
        let sdr = |signal| metrics::sdr(reference.row(0), signal).unwrap();
        let gain = sdr(tracks.row(0)).max(sdr(tracks.row(1))) - sdr(recording.samples.row(0));
        println!("{talker} gains {gain:.2} dB");
        assert!(gain > 20.0);
    }
}
