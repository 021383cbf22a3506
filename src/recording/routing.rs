//! Which tracks there are: their order, and the microphone at which each is given.

use ndarray::Array2;

use super::survey::Survey;
use crate::Options;
use crate::separation::placement::own_channels;

/// One track.
#[derive(Clone, Debug)]
pub struct Track {
    /// The sources, or seats, that it holds.
    pub members: Vec<usize>,
    pub microphone: usize,
}

/// Tracks go by their own microphones where they have them, else by when they first sound.
/// `powers` is (groups, usable channels), levelled.
pub fn route(
    survey: &Survey,
    options: &Options,
    groups: Vec<Vec<usize>>,
    powers: &Array2<f64>,
    onsets: &[usize],
) -> Vec<Track> {
    let recorded =
        Array2::from_shape_fn(powers.dim(), |(group, k)| powers[[group, k]] * survey.rms[survey.usable[k]].powi(2));
    let own = own_channels(&recorded);
    let mut groups: Vec<_> = groups.into_iter().enumerate().collect();
    groups.sort_by_key(|&(group, _)| own.as_ref().map_or(onsets[group], |own| own[group]));
    let track = |(group, members): (usize, Vec<usize>)| {
        let natural = survey.usable[own.as_ref().map_or(0, |own| own[group])];
        Track { members, microphone: options.reference_microphone.unwrap_or(natural) }
    };
    groups.into_iter().map(track).collect()
}

/// The microphone at which all the tracks are given, if there is one.
pub fn shared_microphone(routing: &[Track]) -> Option<usize> {
    Some(routing[0].microphone).filter(|&first| routing.iter().all(|track| track.microphone == first))
}
