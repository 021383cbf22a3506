//! Where a source is at each moment.

use std::{f64::consts::TAU, ops::RangeInclusive};

use super::{Error, Position, distance};

/// The sines that add up to the sway along one axis.
const SINES: usize = 3;
/// In hertz: from a slow lean to a nod.
const SWAY_FREQUENCIES: RangeInclusive<f64> = 0.05..=0.5;

/// The path of a source: straight lines between waypoints, and a sway about them.
///
/// ```
/// use unmix::room::Trajectory;
///
/// let seated = Trajectory::still([1.0, 3.0, 1.2]).swaying(0.015, 7)?;
/// assert!((seated.at(10.0)[2] - 1.2).abs() < 0.04);
/// let walker = Trajectory::walk(&[(2.0, [1.0, 1.0, 1.6]), (6.0, [4.0, 1.0, 1.6])])?;
/// assert_eq!(walker.at(4.0), [2.5, 1.0, 1.6]);
/// # Ok::<(), unmix::room::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Trajectory {
    /// Seconds and places: at least one, in order of time.
    waypoints: Vec<(f64, Position)>,
    /// For each axis.
    sway: [[Sine; SINES]; 3],
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Sine {
    metres: f64,
    hertz: f64,
    phase: f64,
}

impl Trajectory {
    /// The greatest speed between two waypoints, in metres a second.
    pub const FASTEST: f64 = 10.0;
    /// The greatest sway, in metres.
    pub const WIDEST_SWAY: f64 = 0.2;

    /// A source that stays at `position`.
    pub fn still(position: Position) -> Self {
        Self { waypoints: vec![(0.0, position)], sway: Default::default() }
    }

    /// A source that is at each waypoint's place at its time in seconds, and goes straight on to the next at a steady
    /// speed. It waits at the first until its time, and stays at the last. Give a place twice for a pause.
    pub fn walk(waypoints: &[(f64, Position)]) -> Result<Self, Error> {
        let in_order = waypoints.is_sorted_by(|earlier, later| earlier.0 < later.0);
        if waypoints.is_empty() || !in_order || waypoints.iter().any(|(seconds, _)| !seconds.is_finite()) {
            return Err(Error::Waypoints);
        }
        for (&(left, from), &(arrived, to)) in waypoints.iter().zip(&waypoints[1..]) {
            // The nanometre lets a leg at the limit pass, however its decimals were rounded.
            if distance(from, to) > Self::FASTEST * (arrived - left) + 1e-9 {
                return Err(Error::Speed { from, to });
            }
        }
        Ok(Self { waypoints: waypoints.to_vec(), sway: Default::default() })
    }

    /// The same path for a head that wanders smoothly about it, in a way that `seed` decides. `metres` is the root
    /// mean square of its distance from the path, and it never strays 2.5 times as far.
    pub fn swaying(self, metres: f64, seed: u64) -> Result<Self, Error> {
        if !(0.0..=Self::WIDEST_SWAY).contains(&metres) {
            return Err(Error::Sway(metres));
        }
        // Neighbouring seeds give related first draws.
        let mut random = fastrand::Rng::with_seed(seed).fork();
        let range = SWAY_FREQUENCIES.end() / SWAY_FREQUENCIES.start();
        // Each sine has a band of its own, so that no head has only slow or only quick movements.
        let mut sine = |band: usize| Sine {
            metres: metres * (2.0 / (3 * SINES) as f64).sqrt(),
            hertz: SWAY_FREQUENCIES.start() * range.powf((band as f64 + random.f64()) / SINES as f64),
            phase: TAU * random.f64(),
        };
        Ok(Self { sway: [(); 3].map(|()| std::array::from_fn(&mut sine)), ..self })
    }

    /// The place at `seconds`.
    pub fn at(&self, seconds: f64) -> Position {
        let passed = self.waypoints.partition_point(|&(time, _)| time <= seconds);
        let (left, from) = self.waypoints[passed.saturating_sub(1)];
        let on_path = match self.waypoints.get(passed) {
            Some(&(arrived, to)) if passed > 0 => between(from, to, (seconds - left) / (arrived - left)),
            _ => from,
        };
        let offset = |sine: &Sine| sine.metres * (TAU * sine.hertz * seconds + sine.phase).sin();
        std::array::from_fn(|axis| on_path[axis] + self.sway[axis].iter().map(offset).sum::<f64>())
    }

    /// The places of the waypoints.
    pub(super) fn places(&self) -> impl Iterator<Item = Position> {
        self.waypoints.iter().map(|&(_, place)| place)
    }

    /// How far the sway can take the source along each axis.
    pub(super) fn leeway(&self) -> [f64; 3] {
        self.sway.map(|sines| sines.iter().map(|sine| sine.metres).sum())
    }

    /// The least and the greatest distance that the source can have from `point`.
    pub(super) fn distances_from(&self, point: Position) -> RangeInclusive<f64> {
        let nearest_on_leg = |(from, to): (Position, Position)| {
            let along: f64 = (0..3).map(|axis| (point[axis] - from[axis]) * (to[axis] - from[axis])).sum();
            let share = if from == to { 0.0 } else { along / distance(from, to).powi(2) };
            between(from, to, share.clamp(0.0, 1.0))
        };
        let candidates = self.places().chain(self.places().zip(self.places().skip(1)).map(nearest_on_leg));
        let metres: Vec<_> = candidates.map(|place| distance(place, point)).collect();
        let stray = distance(self.leeway(), [0.0; 3]);
        let nearest = metres.iter().copied().fold(f64::INFINITY, f64::min);
        let farthest = metres.iter().copied().fold(0.0, f64::max);
        nearest - stray..=farthest + stray
    }
}

fn between(from: Position, to: Position, share: f64) -> Position {
    std::array::from_fn(|axis| from[axis] + share * (to[axis] - from[axis]))
}
