//! Parsers for the values of options.

use std::{ops::RangeInclusive, str::FromStr};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::{Layout, Method, Score, audio::Format};

/// Options that contradict each other or the input; the exit status is 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongCall(pub String);

/// One of the library's enums, as the command line offers it.
pub trait Choice: Copy + Default + PartialEq + Send + Sync + 'static {
    /// Each value with its spelling and its help.
    const ALL: &[(Self, &str, &str)];

    fn spelled(self) -> &'static str {
        Self::ALL.iter().find(|(value, ..)| *value == self).map_or("", |&(_, name, _)| name)
    }
}

impl Choice for Method {
    const ALL: &[(Self, &str, &str)] = &[
        (Self::Full, "full", "The cleanest: dereverberate, run the ICA, refine it and put the room back"),
        (Self::Ica, "ica", "Independent component analysis alone: faster, linear, and less clean"),
    ];
}

impl Choice for Score {
    const ALL: &[(Self, &str, &str)] = &[
        (Self::Circular, "circular", "A fixed Laplace density, which suits speech and music"),
        (Self::Adaptive, "adaptive", "A circular density fitted to each source in each bin"),
        (Self::Noncircular, "noncircular", "A fitted density that may be sub-Gaussian or depend on the phase"),
    ];
}

impl Choice for Layout {
    const ALL: &[(Self, &str, &str)] = &[
        (Self::Close, "close", "Each source has a microphone of its own"),
        (Self::Array, "array", "Every microphone hears every source about as well"),
    ];
}

impl Choice for Format {
    const ALL: &[(Self, &str, &str)] = &[
        (Self::F32, "f32", "32-bit float, which cannot clip"),
        (Self::I24, "i24", "24-bit integer"),
        (Self::I16, "i16", "16-bit integer"),
    ];
}

/// A parser of a [`Choice`].
pub fn one_of<T: Choice>() -> impl TypedValueParser<Value = T> {
    let names = T::ALL.iter().map(|&(_, name, help)| PossibleValue::new(name).help(help));
    let value = |given: String| T::ALL.iter().find(|(_, name, _)| *name == given).map_or(T::default(), |found| found.0);
    PossibleValuesParser::new(names).map(value)
}

/// A parser of a number that must lie within `limits`.
pub fn within<T>(limits: RangeInclusive<T>, unit: &'static str) -> impl Fn(&str) -> Result<T, String> + Clone
where
    T: FromStr + PartialOrd + Clone + std::fmt::Display,
{
    move |text| {
        let value = text.parse().ok().filter(|value| limits.contains(value));
        value.ok_or_else(|| format!("the limits are {} to {} {unit}", limits.start(), limits.end()))
    }
}
