//! The ways in which a scene is given to unmix, and what is judged of each result.

use ndarray::{Array2, Axis, concatenate};
use unmix::{DebleedOptions, Error, EventKind, Options, Stream, StreamOptions, Turn};

use crate::scene::Setup;
use crate::score::Scene;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Interface {
    Separate,
    /// Where each talker has a microphone
    Debleed,
    /// Where the microphones are shared; at the default delay
    Stream,
}

pub struct Outcome {
    /// (tracks, samples), and the microphone at which each is given.
    pub tracks: Array2<f32>,
    pub microphones: Vec<usize>,
    pub turns: Vec<Turn>,
}

impl Interface {
    /// A live track can change from one close microphone to another, and then has no one reference.
    pub fn suits(self, setup: Setup) -> bool {
        self == Self::Separate || (self == Self::Debleed) == setup.reach().is_some()
    }

    /// `separate` is `told` the count, if that is asked for.
    pub fn run(self, scene: &Scene, told: bool) -> Result<Outcome, Error> {
        let (tracks, summary, turns) = match self {
            Self::Separate => {
                let options = Options { sources: told.then_some(scene.images.dim().0), ..Options::default() };
                let separation = unmix::separate(scene.mix.view(), scene.rate, &options)?;
                (separation.tracks, separation.summary, separation.turns)
            }
            Self::Debleed => {
                let debled = unmix::debleed(scene.mix.view(), scene.rate, &DebleedOptions::default())?;
                (debled.tracks, debled.summary, debled.turns)
            }
            Self::Stream => return streamed(scene),
        };
        Ok(Outcome { tracks, microphones: summary.microphones, turns })
    }
}

/// A track for each slot that was given out. There are slots to spare, so that no talker has to give way.
fn streamed(scene: &Scene) -> Result<Outcome, Error> {
    let options = StreamOptions { slots: *StreamOptions::SLOTS.end(), ..StreamOptions::default() };
    let mut stream = Stream::new(scene.rate, scene.mix.nrows(), &options)?;
    let (most, rest) = (stream.push(scene.mix.view())?, stream.finish());
    let (mut slots, mut starts, mut turns) = (Vec::new(), vec![0.0; options.slots], Vec::new());
    for event in most.events.iter().chain(&rest.events) {
        match event.kind {
            EventKind::Appears { slot } => slots.push(slot),
            EventKind::Starts { slot } => starts[slot] = event.seconds,
            EventKind::Stops { slot } => turns.push(Turn::new(slot, starts[slot], event.seconds)),
            _ => {}
        }
    }
    let tracks = concatenate![Axis(1), most.tracks, rest.tracks].select(Axis(0), &slots);
    Ok(Outcome { tracks, microphones: vec![0; slots.len()], turns })
}
