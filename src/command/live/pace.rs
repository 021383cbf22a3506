//! Whether the separation keeps up with a live input.
//!
//! Only the steps' own time counts, against the length of their sound. A full pipe says nothing, since a file that is
//! piped in fills it too, and neither does a slow reader of the output.

/// A suspended process must not be hurried for hours afterwards.
const MAX_BACKLOG_SECONDS: f64 = 10.0;

pub struct Pace {
    tolerance: f64,
    /// The seconds of sound that would be waiting if the input came in real time.
    backlog: f64,
    is_behind: bool,
}

impl Pace {
    /// It is behind from when the backlog passes `tolerance` seconds until the backlog is gone.
    pub fn new(tolerance: f64) -> Self {
        Self { tolerance, backlog: 0.0, is_behind: false }
    }

    /// Counts `work` seconds that were spent on `sound` seconds.
    pub fn is_behind(&mut self, work: f64, sound: f64) -> bool {
        self.backlog = (self.backlog + work - sound).clamp(0.0, MAX_BACKLOG_SECONDS);
        self.is_behind = self.backlog > if self.is_behind { 0.0 } else { self.tolerance };
        self.is_behind
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For steps of 0.25 s that take these times and come in five blocks each, whether it is behind as each begins.
    fn behind(steps: &[f64]) -> Vec<bool> {
        let mut pace = Pace::new(0.5);
        let step = |&work: &f64| {
            let before = (0..4).map(|_| pace.is_behind(0.0, 0.05)).last();
            pace.is_behind(work, 0.05);
            before == Some(true)
        };
        steps.iter().map(step).collect()
    }

    #[test]
    fn steps_that_are_faster_than_real_time_are_never_behind() {
        assert!(!behind(&[0.24; 1000]).contains(&true));
        assert!(!behind(&[0.1, 0.5, 0.1, 0.1, 0.1, 0.5, 0.1]).contains(&true));
    }

    #[test]
    fn slow_steps_are_behind_until_the_backlog_is_gone() {
        assert_eq!(behind(&[0.4, 0.4, 0.4, 0.09, 0.09, 0.09, 0.09]), [false, false, false, true, true, true, false]);
        assert_eq!(behind(&[[3600.0].as_slice(), &[0.05; 60]].concat()).last(), Some(&false));
    }
}
