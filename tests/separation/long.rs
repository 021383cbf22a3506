use std::sync::Mutex;

use ndarray::{Axis, s, stack};
use unmix::recording::{InMemory, Separator};
use unmix::{DebleedOptions, Error, Options};

use crate::scene::{RATE, Scene, at_least, close_to, error_db, only_during, person, ring, talker, talkers};

const SECOND: usize = RATE as usize;

#[test]
fn talkers_keep_their_tracks_as_they_come_and_go() {
    let stretches = [&[0.0..50.0, 110.0..130.0][..], &[0.0..20.0, 90.0..130.0], &[60.0..130.0]];
    let dry: Vec<_> = (0..3).map(|k| only_during(talker(k as u64, 130.0, RATE), stretches[k])).collect();
    let scene = Scene::in_room(&dry, &ring(3), RATE);
    let separation = scene.separate(&Options::default());
    assert_eq!(separation.tracks.nrows(), 3);
    assert_eq!(scene.gains(&separation)[2].0, 2);
    at_least("the worst talker", scene.worst(&separation), 18.0);
}

#[test]
fn two_who_never_overlap_get_a_track_each() {
    let dry = [only_during(person(0, 90.0), &[0.0..30.0]), only_during(person(1, 90.0), &[55.0..90.0])];
    let scene = Scene::in_room(&dry, &ring(2), RATE);
    at_least("apart", scene.worst(&scene.separate(&Options::default())), 25.0);
}

#[test]
fn someone_who_changes_seats_keeps_their_track() {
    let mover = talker(1, 70.0, RATE);
    let dry = [talker(0, 70.0, RATE), only_during(mover.clone(), &[0.0..30.0]), only_during(mover, &[31.0..70.0])];
    let seats = Scene::in_room(&dry, &ring(4), RATE);
    assert_eq!(seats.separate(&Options::default()).tracks.nrows(), 2);
    let images =
        stack![Axis(0), seats.images.slice(s![0, .., ..]), seats.images.slice(s![1.., .., ..]).sum_axis(Axis(0))];
    let scene = Scene { images, ..seats };
    at_least("the mover", scene.worst(&scene.separate(&scene.options())), 16.0);
}

#[test]
fn blocks_join_unnoticed_and_do_as_well_as_a_short_piece() {
    let scene = Scene::plain(2, 2, 90.0);
    let piece = Scene {
        mix: scene.mix.slice(s![.., ..12 * SECOND]).to_owned(),
        images: scene.images.slice(s![.., .., ..12 * SECOND]).to_owned(),
        ..scene
    };
    let separation = scene.separate(&scene.options());
    at_least("the whole", scene.worst(&separation), piece.gain_by(unmix::Method::Full));
    at_least("the sum", -error_db(scene.mix.row(0), separation.tracks.sum_axis(Axis(0)).view()), 25.0);
    // Three blocks meet at 30 s and 60 s. A click or a step there would stand out among stretches of equal length.
    let error = &separation.tracks.row(scene.gains(&separation)[0].0) - &scene.images.slice(s![0, 0, ..]);
    let around = |centre: usize| {
        let stretch = centre - SECOND / 8..centre + SECOND / 8;
        error.slice(s![stretch.clone()]).pow2().sum() / scene.mix.slice(s![0, stretch]).pow2().sum()
    };
    let mut usual: Vec<f32> = (1..90).map(|second| around(second * SECOND)).collect();
    usual.sort_by(f32::total_cmp);
    for edge in [30 * SECOND, 60 * SECOND] {
        at_least("a seam against the median", 10.0 * (usual[usual.len() / 2] / around(edge)).log10(), -6.0);
    }
}

#[test]
fn where_a_microphone_is_missing_the_others_carry_on() {
    let whole = Scene::in_room(&talkers(2, 50.0, RATE), &[close_to(&[0, 1]), ring(1)].concat(), RATE);
    for gap in [0..6 * SECOND, 20 * SECOND..26 * SECOND, 44 * SECOND..50 * SECOND] {
        let mut scene = whole.clone();
        scene.mix.slice_mut(s![1, gap.clone()]).fill(0.0);
        // Among close microphones the spare one keeps its track, as it is the nearest during the gap.
        assert_eq!(scene.separate(&Options::default()).summary.microphones, [0, 1, 2]);
        let separation = scene.separate(&Options { images: true, ..Options::default() });
        assert_eq!(separation.summary.microphones, [0, 1]);
        for (k, floor) in [(0, 12.0), (1, 5.0)] {
            let error =
                error_db(scene.images.slice(s![k, k, gap.clone()]), separation.tracks.slice(s![k, gap.clone()]));
            at_least("within the gap", -error, floor);
        }
    }
}

#[test]
fn progress_rises_to_one_and_blocks_stay_bounded() {
    let (scene, heard) = (Scene::plain(2, 1, 100.0), Mutex::new(Vec::new()));
    let (mut recording, progress) = (InMemory::new(scene.mix.view(), RATE), |share| heard.lock().unwrap().push(share));
    let lengths: Vec<_> = Separator::new(&mut recording, &scene.options(), &progress)
        .unwrap()
        .map(|block| block.unwrap().tracks.dim().2)
        .collect();
    assert!(lengths.iter().all(|&length| length <= 41 * SECOND) && lengths.iter().sum::<usize>() == 100 * SECOND);
    let heard = heard.into_inner().unwrap();
    assert!(heard.is_sorted() && heard.last() == Some(&1.0));
}

#[test]
fn a_separator_gives_only_its_own_kind_of_result_and_only_whole() {
    let scene = Scene::plain(2, 2, 3.0);
    let (mut recording, options) = (InMemory::new(scene.mix.view(), RATE), scene.options());
    let mut begun = Separator::new(&mut recording, &options, &|_| ()).unwrap();
    assert!(begun.next().is_some());
    assert!(matches!(begun.into_separation(), Err(Error::Misuse(_))));
    assert!(matches!(Separator::new(&mut recording, &options, &|_| ()).unwrap().into_debled(), Err(Error::Misuse(_))));
    let debleeding = Separator::debleeding(&mut recording, &DebleedOptions::default(), &|_| ()).unwrap();
    assert!(matches!(debleeding.into_separation(), Err(Error::Misuse(_))));
}
