//! `Stream`: lengths, timing and events, however the input is cut.

use ndarray::{Array2, ArrayView2, Axis, s};
use unmix::{Error, Event, EventKind, Stream, StreamOptions};

const RATE: u32 = 16_000;
const OPTIONS: StreamOptions = StreamOptions { slots: 3, delay_ms: 250 };

fn talkers() -> Array2<f32> {
    unmix::audio::read("samples/two-talkers.flac").unwrap().samples.slice_move(s![.., ..40_123])
}

/// Pushes blocks of the lengths that `next` gives, and holds the stream to its delay.
fn streamed(mut mix: ArrayView2<f32>, mut next: impl FnMut() -> usize) -> (Array2<f32>, Vec<Event>) {
    let mut stream = Stream::new(RATE, mix.nrows(), &OPTIONS).unwrap();
    assert!(stream.delay() <= RATE as usize / 4);
    let (mut parts, mut held) = (Vec::new(), 0);
    while mix.ncols() > 0 {
        let (block, rest) = mix.split_at(Axis(1), next().min(mix.ncols()));
        let part = stream.push(block).unwrap();
        held = held + block.ncols() - part.tracks.ncols();
        assert!(held < stream.delay());
        parts.push(part);
        mix = rest;
    }
    parts.push(stream.finish());
    let tracks: Vec<_> = parts.iter().map(|part| part.tracks.view()).collect();
    (ndarray::concatenate(Axis(1), &tracks).unwrap(), parts.into_iter().flat_map(|part| part.events).collect())
}

#[test]
fn the_result_does_not_depend_on_how_the_input_is_cut() {
    let mut mix = talkers();
    mix[[1, 30_000]] = f32::NAN;
    let whole = streamed(mix.view(), || usize::MAX);
    assert_eq!(whole.0.dim(), (3, mix.ncols()));
    assert!(whole.0.iter().all(|sample| sample.is_finite()));
    let mut random = fastrand::Rng::with_seed(1);
    assert_eq!(streamed(mix.view(), || 1), whole);
    assert_eq!(streamed(mix.view(), || random.usize(..9000) * random.usize(..2)), whole);
}

#[test]
fn the_slots_are_in_step_with_the_input_and_every_turn_ends_within_it() {
    let mix = talkers();
    let (tracks, events) = streamed(mix.view(), || 160);
    let (sum, length) = (tracks.sum_axis(Axis(0)), mix.ncols());
    let correlation = |start: usize| -> f32 {
        sum.slice(s![start..start + length - 8000]).dot(&mix.slice(s![0, 4000..length - 4000]))
    };
    // Slots may be given at different microphones, which lie less than 1 ms apart.
    let lag = (0..8000).max_by(|&a, &b| correlation(a).total_cmp(&correlation(b))).unwrap().abs_diff(4000);
    assert!(lag < 16, "{lag}");

    assert!(events.iter().all(|event| (0.0..=length as f64 / f64::from(RATE)).contains(&event.seconds)));
    for slot in 0..3 {
        let count = |kind: EventKind| events.iter().filter(|event| event.kind == kind).count();
        assert_eq!(count(EventKind::Starts { slot }), count(EventKind::Stops { slot }));
        assert_eq!(count(EventKind::Appears { slot }) > 0, tracks.row(slot).iter().any(|&sample| sample != 0.0));
    }
}

#[test]
fn an_input_of_any_length_comes_out_as_long() {
    let mix = talkers();
    let delay = Stream::new(RATE, 2, &OPTIONS).unwrap().delay();
    for length in [0, 1, 2, delay / 2, delay - 1, delay, delay + 1, 2 * delay] {
        assert_eq!(streamed(mix.slice(s![.., ..length]), || 500).0.dim(), (3, length));
    }
}

#[test]
fn hurrying_is_told_once_and_keeps_the_length() {
    let mix = talkers();
    let mut stream = Stream::new(RATE, mix.nrows(), &OPTIONS).unwrap();
    let first = stream.push(mix.slice(s![.., ..8000])).unwrap();
    stream.hurry(true);
    stream.hurry(true);
    let second = stream.push(mix.slice(s![.., 8000..])).unwrap();
    let behind = second.events.iter().filter(|event| event.kind == EventKind::FallsBehind);
    assert_eq!(behind.map(|event| event.seconds).collect::<Vec<_>>(), [0.5]);
    assert_eq!(first.tracks.ncols() + second.tracks.ncols() + stream.finish().tracks.ncols(), mix.ncols());
}

#[test]
fn the_limits_work_and_what_is_past_them_is_refused() {
    let new = |rate, channels, slots, delay_ms| Stream::new(rate, channels, &StreamOptions { slots, delay_ms });
    assert!(matches!(new(RATE, 1, 4, 500), Err(Error::OneChannel)));
    assert!(matches!(new(RATE, 65, 4, 500), Err(Error::TooManyChannels(65))));
    assert!(matches!(new(0, 2, 4, 500), Err(Error::Rate(0))));
    assert!(matches!(new(RATE, 2, 17, 500), Err(Error::Slots(17))));
    assert!(matches!(new(RATE, 2, 4, 249), Err(Error::Delay(249))));
    for (rate, channels, slots, delay_ms) in [(4000, 64, 1, 250), (384_000, 2, 16, 250), (4000, 2, 16, 4000)] {
        let mut stream = new(rate, channels, slots, delay_ms).unwrap();
        assert!(stream.delay() <= (rate * delay_ms / 1000) as usize);
        assert!(matches!(stream.push(Array2::zeros((3, 10)).view()), Err(Error::BlockShape { given: 3, .. })));
        assert_eq!(stream.push(Array2::zeros((channels, 10)).view()).unwrap().tracks.dim(), (slots, 0));
        assert_eq!(stream.finish().tracks, Array2::<f32>::zeros((slots, 10)));
    }
}
