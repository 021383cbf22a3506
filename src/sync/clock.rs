//! One recorder's time as a function of another's.

/// A rising, piecewise linear map from a reference's seconds to a file's own, which goes on
/// straight past its first and last knots.
#[derive(Clone, Debug)]
pub struct Clock {
    /// At least two of [reference's seconds, own seconds].
    knots: Vec<[f64; 2]>,
    drifts: bool,
}

impl Clock {
    /// The reference's clock, `offset` seconds ahead.
    pub fn shifted(offset: f64) -> Self {
        Self { knots: vec![[0.0, offset], [1.0, 1.0 + offset]], drifts: false }
    }

    /// The clock through at least two rising knots.
    pub fn through(knots: Vec<[f64; 2]>) -> Self {
        Self { knots, drifts: true }
    }

    /// Whether it runs at another speed than the reference.
    pub fn drifts(&self) -> bool {
        self.drifts
    }

    /// What this clock shows at the reference's `seconds`.
    pub fn at(&self, seconds: f64) -> f64 {
        self.interpolate(seconds, 0, 1)
    }

    /// When, by the reference, this clock shows `own` seconds.
    pub fn when(&self, own: f64) -> f64 {
        self.interpolate(own, 1, 0)
    }

    /// The clock `next`, whose reference is this one, against this one's reference.
    pub fn then(&self, next: &Self) -> Self {
        let mut times: Vec<f64> = self.knots.iter().map(|knot| knot[0]).collect();
        times.extend(next.knots.iter().map(|knot| self.when(knot[0])));
        times.sort_by(f64::total_cmp);
        // Between knots that nearly meet, rounding would set the slope.
        times.dedup_by(|later, earlier| *later - *earlier < 0.5);
        let knots = times.into_iter().map(|time| [time, next.at(self.at(time))]).collect();
        Self { knots, drifts: self.drifts || next.drifts }
    }

    /// The reference's clock against this one.
    pub fn inverse(&self) -> Self {
        Self { knots: self.knots.iter().map(|&[reference, own]| [own, reference]).collect(), drifts: self.drifts }
    }

    /// The most seconds by which it differs from the reference, up to the reference's `end`.
    pub fn largest_shift(&self, end: f64) -> f64 {
        let times = self.knots.iter().map(|knot| knot[0]).chain([0.0, end]);
        times.map(|time| (self.at(time) - time).abs()).fold(0.0, f64::max)
    }

    fn interpolate(&self, value: f64, from: usize, to: usize) -> f64 {
        let right = self.knots.partition_point(|knot| knot[from] < value).clamp(1, self.knots.len() - 1);
        let a = self.knots[right - 1];
        let b = self.knots[right];
        a[to] + (value - a[from]) * (b[to] - a[to]) / (b[from] - a[from])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_compose_and_invert_inside_and_outside_their_knots() {
        let wandering = Clock::through(vec![[10.0, 12.0], [40.0, 42.003], [70.0, 72.001]]);
        let fast = Clock::through(vec![[20.0, 5.0], [50.0, 35.006]]);
        let both = wandering.then(&fast);
        assert!((wandering.at(25.0) - 27.0015).abs() < 1e-9);
        for seconds in [-100.0, 10.0, 33.3, 55.0, 4000.0] {
            assert!((both.at(seconds) - fast.at(wandering.at(seconds))).abs() < 1e-9);
            assert!((both.when(both.at(seconds)) - seconds).abs() < 1e-9);
        }
    }
}
