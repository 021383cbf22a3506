//! Mixing through a room: impulse responses, and what microphones hear through them.
//!
//! ```
//! use ndarray::Array1;
//! use unmix::room::{Shoebox, render};
//!
//! let room = Shoebox { size: [5.0, 4.0, 2.7], rt60: 0.3 };
//! let responses = room.responses([1.0, 3.0, 1.5], &[[2.4, 2.0, 1.2], [2.6, 2.0, 1.2]], 16_000)?;
//! let dry = Array1::from_shape_fn(16_000, |t| (t as f32 * 0.1).sin());
//! let heard = render(dry.view(), responses.view());
//! assert_eq!(heard.dim(), (2, 16_000));
//! # Ok::<(), unmix::room::Error>(())
//! ```
//!
//! For a source that sways or walks, give a [`Trajectory`] to [`Shoebox::render_moving`].

mod convolve;
mod delay;
mod gaussian;
mod moving;
mod noise;
mod scattered;
mod shoebox;
mod trajectory;

pub use convolve::render;
pub use noise::{diffuse_noise, white_noise};
pub use shoebox::Shoebox;
pub use trajectory::Trajectory;

use crate::Options;

/// A place in metres from one corner of the room: along its length, its width and its height.
pub type Position = [f64; 3];

/// In metres a second, in air at 20 °C.
pub const SPEED_OF_SOUND: f64 = 343.0;

/// Why a room could not be simulated.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A side is outside [`Shoebox::SIDES`].
    #[error("a room of {0:?} m is outside the limits of {min} to {max} m a side", min = Shoebox::SIDES.start(), max = Shoebox::SIDES.end())]
    Size([f64; 3]),
    /// The reverberation time is negative, or longer than the room's volume allows.
    #[error("an RT60 of {rt60} s is outside the limits of 0 to {longest:.1} s for a room of this size")]
    Rt60 {
        /// The time asked for.
        rt60: f64,
        /// The longest that would do.
        longest: f64,
    },
    /// A source or a microphone is not in the room.
    #[error("the position {0:?} is outside the room")]
    Outside(Position),
    /// A source is within a centimetre of a microphone.
    #[error("the source at {0:?} is within 1 cm of a microphone")]
    Touching(Position),
    /// The sample rate is outside [`Options::RATES`].
    #[error("{}", crate::Error::Rate(*.0))]
    Rate(u32),
    /// The reverberation time is negative, or longer than the room's volume allows for a source that moves.
    #[error(
        "an RT60 of {rt60} s is outside the limits of 0 to {longest:.1} s for a moving source in a room of this size"
    )]
    MovingRt60 {
        /// The time asked for.
        rt60: f64,
        /// The longest that would do.
        longest: f64,
    },
    /// A walk has no waypoints, or their times are not finite and rising.
    #[error("a walk needs at least one waypoint, and each at a later time than the one before")]
    Waypoints,
    /// A leg of a walk is faster than [`Trajectory::FASTEST`].
    #[error("the walk from {from:?} to {to:?} is over the limit of {} m/s", Trajectory::FASTEST)]
    Speed {
        /// Where the leg begins.
        from: Position,
        /// Where it ends.
        to: Position,
    },
    /// A sway is negative, or over [`Trajectory::WIDEST_SWAY`].
    #[error("a sway of {0} m is outside the limits of 0 to {max} m", max = Trajectory::WIDEST_SWAY)]
    Sway(f64),
    /// A source is too near a wall for its sway.
    #[error("the source at {0:?} can sway out of the room")]
    SwaysOutside(Position),
    /// A moving source can come within a centimetre of this microphone.
    #[error("the source can come within 1 cm of the microphone at {0:?}")]
    Passing(Position),
}

fn check_rate(rate: u32) -> Result<(), Error> {
    if Options::RATES.contains(&rate) { Ok(()) } else { Err(Error::Rate(rate)) }
}

fn distance(a: Position, b: Position) -> f64 {
    (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum::<f64>().sqrt()
}
