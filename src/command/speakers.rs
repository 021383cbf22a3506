//! Which speaker is in each track, by `--turns` and `--names`.

use super::{
    annotation::Annotation,
    results::Track,
    text::{counted, distinct},
};
use crate::{Summary, Turn};

/// The speakers of a result. Without given turns, speaker k is whoever is in track k.
pub struct Speakers {
    /// For each speaker, the name that the user gave.
    names: Vec<Option<String>>,
    /// For each track, its speaker.
    of_tracks: Vec<Option<usize>>,
    pub warnings: Vec<String>,
}

impl Speakers {
    /// `names` go to the tracks in order, and an empty one passes a track over. One that the turns have already stays
    /// with its speaker, so that the order of `--names` cannot swap two people.
    pub fn new(summary: &Summary, annotation: Option<&Annotation>, names: &[String]) -> Self {
        let tracks = summary.microphones.len();
        let (known, of_tracks): (Vec<_>, Vec<_>) = match annotation {
            Some(given) => (
                given.speakers.iter().cloned().map(Some).collect(),
                (0..tracks).map(|track| summary.speakers.get(track).copied().flatten()).collect(),
            ),
            None => (0..tracks).map(|track| (None, Some(track))).unzip(),
        };
        let mut speakers = Self { names: known.clone(), of_tracks, warnings: Vec::new() };
        let heard: Vec<_> = (0..tracks).filter_map(|track| speakers.first_heard_in(track)).collect();
        let open = heard.iter().filter(|&&speaker| known[speaker].as_ref().is_none_or(|name| !names.contains(name)));
        let new = names.iter().filter(|&name| !known.iter().flatten().any(|known| known == name));
        for (&speaker, name) in open.zip(new).filter(|(_, name)| !name.is_empty()) {
            speakers.names[speaker] = Some(name.clone());
        }

        if !names.is_empty() && names.len() != heard.len() {
            let (names, tracks) = (counted(names.len(), "name"), counted(heard.len(), "track"));
            speakers.warnings.push(format!("--names has {names} for {tracks}; check which track is whose"));
        }
        let all: Vec<_> = speakers.names.iter().flatten().cloned().collect();
        for (name, _) in all.iter().zip(distinct(all.clone())).filter(|(name, apart)| *name != apart) {
            speakers
                .warnings
                .push(format!("{name} differs from another speaker only in letter case, and is kept apart"));
        }
        for (_, name) in speakers.names.iter().enumerate().filter(|(speaker, _)| !heard.contains(speaker)) {
            let name = name.as_deref().unwrap_or_default();
            speakers.warnings.push(format!("no microphone is close to {name}, who has no track; use unmix separate"));
        }
        speakers
    }

    /// A track's speaker, unless an earlier track is theirs too, as with two microphones on one performer.
    pub fn first_heard_in(&self, track: usize) -> Option<usize> {
        self.of_tracks.get(track)?.filter(|&speaker| !self.of_tracks[..track].contains(&Some(speaker)))
    }

    /// What the turns call each speaker. One who has no name goes by their track.
    pub fn labels(&self, tracks: &[Track]) -> Vec<String> {
        let label =
            |(speaker, name): (usize, &Option<String>)| name.clone().or_else(|| tracks.get(speaker).map(Track::label));
        self.names.iter().enumerate().map(label).map(Option::unwrap_or_default).collect()
    }

    /// For each track, its speaker's name.
    pub fn names_of_tracks(&self) -> Vec<Option<String>> {
        self.of_tracks.iter().map(|&speaker| self.names[speaker?].clone()).collect()
    }

    /// The speakers' turns as those of their tracks.
    pub fn turns_of_tracks(&self, turns: &[Turn]) -> Vec<Turn> {
        let of = |turn: Turn| {
            let tracks = (0..self.of_tracks.len()).filter(move |&track| self.of_tracks[track] == Some(turn.track));
            tracks.map(move |track| Turn::new(track, turn.start, turn.end))
        };
        turns.iter().copied().flat_map(of).collect()
    }
}
