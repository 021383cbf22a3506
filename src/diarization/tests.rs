//! The stages from observations to turns, on observations that are written down.

use std::ops::Range;

use super::activity::{Activity, Turn, turns};
use super::clustering::Clustering;
use super::count::{Excerpt, count};
use super::given::Given;
use super::harmonicity;
use super::metric::{Metric, towards};
use super::observation::{Observation, RIVALS, Steering};
use super::talker::{Talker, changes, rejoined};
use super::trajectory::Trajectory;
use super::voice::Voice;

/// On two microphones.
fn steering(microseconds: f32) -> Steering {
    let mut steering = Steering::default();
    steering.delays[1] = microseconds * 1e-6;
    steering.timed[..2].fill(1.0);
    steering.gains[..2].fill(0.5_f32.sqrt());
    steering
}

/// Clear observations a tenth of a second apart, in the `tenths` for which there is a delay, with a little noise. Each
/// place has a voice of its own.
fn observed(tenths: Range<u16>, microseconds: impl Fn(u16) -> Option<f32>) -> Vec<Observation> {
    voiced(tenths, &microseconds, |tenth| microseconds(tenth).unwrap_or(0.0) / 300.0)
}

/// The same, where each MFCC is uniform from `timbre` to 1 more.
fn voiced(
    tenths: Range<u16>,
    microseconds: impl Fn(u16) -> Option<f32>,
    timbre: impl Fn(u16) -> f32,
) -> Vec<Observation> {
    let mut random = fastrand::Rng::with_seed(1);
    let observation = |tenth: u16| {
        Some(Observation {
            seconds: f32::from(tenth) / 10.0,
            steering: steering(microseconds(tenth)? + 20.0 * (random.f32() - 0.5)),
            significance: 8.0,
            width: 60e-6,
            rivals: [0.0; RIVALS],
            levels: Vec::new(),
            cepstra: std::array::from_fn(|_| std::array::from_fn(|_| random.f32() + timbre(tenth))),
        })
    };
    tenths.filter_map(observation).collect()
}

fn clustering(observations: &[Observation]) -> Clustering<'_> {
    Clustering { observations, metric: Metric::new(observations) }
}

fn weights(observations: &[Observation]) -> Vec<f32> {
    clustering(observations).talkers(1.0).iter().map(|cluster| cluster.weight).collect()
}

#[test]
fn a_common_delay_a_polarity_and_an_untimed_microphone_make_no_distance() {
    let metric = Metric::new(&observed(0..9, |tenth| Some(if tenth % 2 == 0 { 300.0 } else { -300.0 })));
    let (here, there) = (steering(100.0), steering(-200.0));
    let later = Steering { delays: here.delays.map(|delay| delay + 1e-3), gains: here.gains.map(|gain| -gain), ..here };
    assert!(metric.distance(&here, &later) < 1e-3);
    assert!(metric.distance(&here, &Steering { timed: Default::default(), ..there }) < 1e-3);
    let ratio = metric.distance(&here, &towards(&here, &there, 0.5)) / metric.distance(&here, &there);
    assert!((ratio - 0.25).abs() < 1e-3, "{ratio}");
}

#[test]
fn a_trajectory_crosses_a_pause_and_passes_over_a_stray_peak() {
    let delay = |tenth: u16| if tenth == 20 { 900.0 } else { -300.0 + 10.0 * f32::from(tenth) };
    let observations = observed(0..60, |tenth| (!(35..45).contains(&tenth)).then(|| delay(tenth)));
    let members: Vec<_> = observations.iter().collect();
    let path = Trajectory::fit(&members, Metric::new(&observations)).smoothed(&members, &[2.05, 4.0]);
    for (estimate, expected) in path.iter().zip([-95.0, 100.0]) {
        let found = 1e6 * (estimate.steering.delays[1] - estimate.steering.delays[0]);
        assert!((found - expected).abs() < 20.0, "{found} µs for {expected}");
    }
    assert!(path[1].variance > path[0].variance);
}

#[test]
fn two_at_once_are_two_and_one_who_walks_between_the_same_places_is_one() {
    let at_once = observed(0..50, |tenth| Some(if tenth % 5 < 3 { 0.0 } else { 300.0 }));
    assert_eq!(weights(&at_once), [30.0, 20.0]);
    assert!(clustering(&at_once).motion(&clustering(&at_once).talkers(1.0)) < 0.1);
    let walk = observed(0..50, |tenth| Some(6.0 * f32::from(tenth)));
    assert_eq!(weights(&walk), [50.0]);
    assert!(clustering(&walk).motion(&clustering(&walk).talkers(1.0)) > 1.0);
}

#[test]
fn a_walker_keeps_the_steps_that_lead_to_where_another_sat() {
    let observations = observed(0..160, |tenth| match tenth {
        ..40 => Some(0.0),
        100.. => Some(-500.0 + 8.0 * f32::from(tenth - 100)),
        _ => None,
    });
    assert_eq!(weights(&observations), [60.0, 40.0]);
}

#[test]
fn a_reflection_is_no_talker_and_two_seconds_in_an_hour_are_one() {
    let mut observations = observed(0..100, |tenth| Some(if tenth % 5 == 4 { -300.0 } else { 300.0 }));
    assert_eq!(weights(&observations).len(), 2);
    // The talker's own delay is nearly as plain at the same moments.
    observations.iter_mut().for_each(|observation| observation.rivals.fill(7.7));
    assert_eq!(weights(&observations), [80.0]);
    assert_eq!(
        weights(&observed(0..36_000, |tenth| Some(if tenth < 35_980 { 300.0 } else { -300.0 }))),
        [35_980.0, 20.0]
    );
}

#[test]
fn novelty_makes_a_talker_of_a_weak_cluster_and_a_source_of_none() {
    let counted = |observations: &[Observation], novelties: &[f32], told: Option<usize>| {
        let count = count(
            clustering(observations),
            &[Excerpt { seconds: 0.0..9.0, novelties: novelties.to_vec(), room: true }],
            told,
        );
        (count.located.len(), count.unlocated, count.alternative)
    };
    let weak = observed(0..80, |tenth| Some(if (40..44).contains(&tenth) { -300.0 } else { 300.0 }));
    assert_eq!(counted(&weak, &[1.5, 0.08, 0.05], None), (1, 0, Some(2)));
    assert_eq!(counted(&weak, &[1.5, 0.3, 0.05], None), (2, 0, None));
    let alone = observed(0..80, |_| Some(300.0));
    assert_eq!(counted(&alone, &[1.5, 0.3, 0.05], None), (1, 0, None));
    assert_eq!(counted(&alone, &[1.5, 0.7, 0.05], None), (1, 1, None));
    assert_eq!(counted(&alone, &[], Some(3)), (1, 2, None));
}

#[test]
fn without_a_room_a_cluster_that_the_separation_does_not_show_is_a_blend() {
    let observations = observed(0..90, |tenth| Some([-300.0, 300.0, -300.0, 300.0, 0.0][usize::from(tenth % 5)]));
    let counted = |room: bool| {
        let excerpt = Excerpt { seconds: 0.0..9.0, novelties: vec![2.5, 1.5, 0.05], room };
        count(clustering(&observations), &[excerpt], None).located.len()
    };
    assert_eq!([true, false].map(counted), [3, 2]);

    let in_turn = observed(0..90, |tenth| Some([-300.0, 300.0, 0.0][usize::from(tenth / 30)]));
    let excerpt = Excerpt { seconds: 0.0..9.0, novelties: vec![2.5, 0.4, 0.05], room: false };
    assert_eq!(count(clustering(&in_turn), &[excerpt], None).located.len(), 3);
}

#[test]
fn given_turns_part_two_in_one_direction_and_yield_to_a_plain_place() {
    let observations = observed(0..120, |tenth| Some(if (40..80).contains(&tenth) { -300.0 } else { 300.0 }));
    // The second speaker's last second is put down to the first.
    let given = Given::new(vec![(0, 0.0..3.95), (1, 3.95..6.95), (0, 6.95..7.95), (2, 7.95..12.0)]);
    let found = count(clustering(&observations), &[], None).located;
    let speakers = clustering(&observations).of_speakers(&given, &found);
    let members: Vec<Vec<usize>> = speakers.into_iter().flatten().map(|talker| talker.members().collect()).collect();
    assert_eq!(members, [0..40, 40..80, 80..120].map(Vec::from_iter));
}

#[test]
fn harmonics_are_significant_and_noise_is_not() {
    let (fft, mut random) = (crate::stft::inverse_fft(2048), fastrand::Rng::with_seed(2));
    let mut of = |power: &dyn Fn(usize) -> f32| {
        let powers: Vec<f32> = (0..256).map(|bin| -power(bin) * (1.0 - random.f32()).ln()).collect();
        harmonicity::significance(&powers, &[1.0; 256], 15.625, &*fft)
    };
    assert!(of(&|bin| if bin % 10 < 3 { 30.0 } else { 1.0 }) > 5.0);
    assert!((0..50).all(|_| of(&|bin| (-(bin as f32) / 30.0).exp()) < 3.0));
}

#[test]
fn a_blip_is_no_speech_and_a_long_pause_stays_in_a_turn_unless_another_speaks() {
    let mut activity = Activity::new(4.0);
    let source = activity.add_source();
    activity.raise(source, &(0.32..0.36), 5.0);
    activity.raise(source, &(1.6..3.2), 5.0);
    let speech = activity.speech(source, &(0.0..4.0));
    assert!(speech.len() == 1 && (speech[0].start - 1.6).abs() + (speech[0].end - 3.2).abs() < 1e-3, "{speech:?}");

    let speech = [vec![0.0..1.0, 2.0..3.0, 4.0..5.0, 5.5..6.0, 8.0..9.0], vec![3.2..3.8, 5.1..5.4]];
    let expected = [(0, 0.0, 3.0), (1, 3.2, 3.8), (0, 4.0, 6.0), (1, 5.1, 5.4), (0, 8.0, 9.0)];
    assert_eq!(turns(&speech), expected.map(|(track, start, end)| Turn::new(track, start, end)));
}

#[test]
fn the_distance_of_two_voices_is_that_of_their_gaussians() {
    let voice = |timbre: f32| Voice::of(voiced(0..2000, |_| Some(0.0), |_| timbre).iter());
    // 19 independent coefficients of variance 1 / 12, each 0.2 apart.
    let ratio = voice(0.0).distance(&voice(0.2)) / (19.0 * 0.04 * 12.0 / 8.0);
    assert!((ratio - 1.0).abs() < 0.05, "{ratio}");
}

#[test]
fn one_voice_at_two_places_in_turn_is_one_talker_unless_they_sound_together() {
    let counted = |delay: fn(u16) -> f32, second_timbre: f32, told: Option<usize>| {
        let timbre = |tenth: u16| if delay(tenth) > 0.0 { second_timbre } else { 0.0 };
        let observations = voiced(0..200, |tenth| Some(delay(tenth)).filter(|_| !(95..105).contains(&tenth)), timbre);
        let talkers = count(clustering(&observations), &[], told).located;
        let stays: Vec<_> = talkers.iter().map(|talker| talker.stays(&observations)).collect();
        (talkers.len(), changes(&stays).iter().map(|change| change.round()).collect::<Vec<_>>())
    };
    let moves = |tenth: u16| if tenth < 100 { -300.0 } else { 300.0 };
    assert_eq!(counted(moves, 0.0, None), (1, vec![10.0]));
    assert_eq!(counted(moves, 0.0, Some(2)), (2, vec![]));
    assert_eq!(counted(moves, 0.13, None), (2, vec![]));
    assert_eq!(counted(moves, 0.13, Some(1)), (1, vec![10.0]));
    assert_eq!(counted(|tenth| if tenth % 6 < 3 { -300.0 } else { 300.0 }, 0.0, None), (2, vec![]));
}

#[test]
fn someone_who_comes_to_anothers_place_when_all_move_is_told_by_their_voice() {
    // Three take turns of 4 s. After 24 s all are one place further, so that the first is where the third was.
    let who = |tenth: u16| usize::from(tenth / 40 % 3);
    let delay = |tenth: u16| [[-600.0, -200.0, 200.0], [200.0, 600.0, 1000.0]][usize::from(tenth >= 240)][who(tenth)];
    let observations =
        voiced(0..480, |tenth| Some(delay(tenth)).filter(|_| tenth % 40 < 35), |tenth| who(tenth) as f32);
    let tenth = |member: usize| (10.0 * observations[member].seconds).round() as u16;
    let at = |place: &f32| (0..observations.len()).filter(|&member| delay(tenth(member)) == *place).collect();
    let talker =
        |places: &[f32]| Talker { places: clustering(&observations).clusters(places.iter().map(at).collect()) };
    let found = vec![talker(&[-200.0, 600.0]), talker(&[-600.0]), talker(&[200.0]), talker(&[1000.0])];
    let talkers = rejoined(clustering(&observations), found, 1, 1.0);
    assert_eq!(talkers.len(), 3);
    for talker in talkers {
        let voices: Vec<usize> = talker.members().map(|member| who(tenth(member))).collect();
        assert!(talker.places.len() == 2 && voices.iter().all(|&voice| voice == voices[0]));
    }
}
