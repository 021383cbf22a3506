//! Turns that the caller gives. They name the talkers and are a strong prior, but where an observation is plainly another
//! talker's it goes to them, so a late boundary, a missing turn or a wrong name loses no word.

use std::ops::Range;

/// For each speaker, their turns in order of time and apart from each other.
#[derive(Clone, Debug, Default)]
pub struct Given(pub Vec<Vec<Range<f32>>>);

impl Given {
    /// From (speaker, seconds) in any order.
    pub fn new(mut turns: Vec<(usize, Range<f32>)>) -> Self {
        turns.sort_by(|a, b| a.1.start.total_cmp(&b.1.start));
        let mut speakers: Vec<Vec<Range<f32>>> =
            vec![Vec::new(); turns.iter().map(|turn| turn.0 + 1).max().unwrap_or(0)];
        for (speaker, turn) in turns {
            match speakers[speaker].last_mut().filter(|last| turn.start <= last.end) {
                Some(last) => last.end = last.end.max(turn.end),
                None => speakers[speaker].push(turn),
            }
        }
        Self(speakers)
    }

    pub fn speaks(&self, speaker: usize, seconds: f32) -> bool {
        let turns = &self.0[speaker];
        turns.get(turns.partition_point(|turn| turn.end <= seconds)).is_some_and(|turn| turn.start <= seconds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_in_any_order_and_within_each_other_are_one_stretch() {
        let given = Given::new(vec![(1, 5.0..6.0), (0, 2.0..3.0), (0, 1.0..4.0), (0, 7.0..8.0)]);
        assert_eq!(given.0[0], [1.0..4.0, 7.0..8.0]);
        assert_eq!([0.5, 3.5, 5.5, 7.5].map(|seconds| given.speaks(0, seconds)), [false, true, false, true]);
    }
}
