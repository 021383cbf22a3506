//! Why a recording could not be separated.

use crate::{DebleedOptions, Options, StftOptions, StreamOptions, Warning};

/// Why a recording could not be separated. Messages count microphones from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The recording has fewer than two channels.
    #[error("there is only one channel, and unmix needs at least two microphones")]
    OneChannel,
    /// Every channel is silent.
    #[error("the recording is silent")]
    Silent,
    /// All the channels but one are silent.
    #[error("every channel but one is silent, and separation needs at least two microphones")]
    OneLiveChannel,
    /// Only one channel hears the scene. The warning says what is wrong with another.
    #[error("{}, and separation needs at least two microphones", .0.worded("is of no use"))]
    OneHealthyChannel(Warning),
    /// The channels differ only by a gain, and by hiss or a codec's noise.
    #[error(
        "the channels are copies of the same signal (mono saved as several channels), and separation needs at least two microphones"
    )]
    IdenticalChannels,
    /// There is too little sound to learn from.
    #[error("too short: there are {seconds:.2} s of sound, and unmix needs {needed:.2} s")]
    TooShort {
        /// The length without digital silence.
        seconds: f32,
        /// The least that would do.
        needed: f32,
    },
    /// The recording has more channels than [`Options::MAX_MICROPHONES`].
    #[error("{0} channels are more than the limit of {max}", max = Options::MAX_MICROPHONES)]
    TooManyChannels(usize),
    /// The sample rate is outside [`Options::RATES`].
    #[error("a sample rate of {0} Hz is outside the limits of {min} to {max} Hz", min = Options::RATES.start(), max = Options::RATES.end())]
    Rate(u32),
    /// The number of sources is 0 or above [`Options::MAX_SOURCES`].
    #[error("{0} sources were asked for, and the limits are 1 to {max}", max = Options::MAX_SOURCES)]
    Sources(usize),
    /// The number of sources is not that of the given turns' speakers.
    #[error("{sources} sources were asked for, and the turns have {speakers} speakers")]
    SourcesAndSpeakers {
        /// The number asked for.
        sources: usize,
        /// The number in the turns.
        speakers: usize,
    },
    /// A given turn is not a stretch of time that begins within the recording.
    #[error("turn {}, from {start} to {end} s, is not a stretch of the recording's {seconds:.2} s", .index + 1)]
    Turn {
        /// Its place among the turns, counting from 0.
        index: usize,
        /// In seconds.
        start: f64,
        /// In seconds.
        end: f64,
        /// The recording's length.
        seconds: f64,
    },
    /// The ICA alone was asked for more sources than there are usable microphones.
    #[error("method ica cannot find {sources} sources with {microphones} usable microphones; method full can")]
    MoreSourcesThanMicrophones {
        /// The number asked for.
        sources: usize,
        /// The number that carry a signal of their own.
        microphones: usize,
    },
    /// A microphone that the options name is not among the channels.
    #[error("there is no microphone {}: the recording has {channels}", .microphone.saturating_add(1))]
    NoSuchMicrophone {
        /// The microphone asked for, counting from 0.
        microphone: usize,
        /// The number of channels.
        channels: usize,
    },
    /// The reference microphone, counting from 0, is silent.
    #[error("microphone {} is silent, so it cannot be the reference", .0 + 1)]
    SilentReference(usize),
    /// The window is outside [`Options::WINDOWS_MS`].
    #[error("a window of {0} ms is outside the limits of {min} to {max} ms", min = Options::WINDOWS_MS.start(), max = Options::WINDOWS_MS.end())]
    Window(f32),
    /// The strength is outside [`DebleedOptions::STRENGTHS_DB`].
    #[error("a strength of {0} dB is outside the limits of {min} to {max} dB", min = DebleedOptions::STRENGTHS_DB.start(), max = DebleedOptions::STRENGTHS_DB.end())]
    Strength(f32),
    /// Dry tracks were asked of the ICA alone.
    #[error("method ica does not dereverberate; method full does")]
    DereverbNeedsFull,
    /// An instantaneous mixture has fewer samples than channels.
    #[error("{samples} samples are too few for {channels} channels")]
    TooFewSamples {
        /// The number of samples.
        samples: usize,
        /// The number of channels.
        channels: usize,
    },
    /// An instantaneous mixture holds a NaN or an infinity.
    #[error("a sample is not a finite number")]
    NotFinite,
    /// A [`Separator`](crate::recording::Separator) was asked for a result that it does not have.
    #[error("{0}")]
    Misuse(&'static str),
    /// The overlap is outside [`StftOptions::OVERLAPS`].
    #[error("an overlap of {0} frames is outside the limits of {min} to {max}", min = StftOptions::OVERLAPS.start(), max = StftOptions::OVERLAPS.end())]
    Overlap(f32),
    /// The number of slots is outside [`StreamOptions::SLOTS`].
    #[error("{0} slots were asked for, and the limits are {min} to {max}", min = StreamOptions::SLOTS.start(), max = StreamOptions::SLOTS.end())]
    Slots(usize),
    /// The delay is outside [`StreamOptions::DELAYS_MS`].
    #[error("a delay of {0} ms is outside the limits of {min} to {max} ms", min = StreamOptions::DELAYS_MS.start(), max = StreamOptions::DELAYS_MS.end())]
    Delay(u32),
    /// A block has another number of channels than its [`Stream`](crate::Stream).
    #[error("a block of {given} channels was given to a stream of {expected}; blocks are (channels, samples)")]
    BlockShape {
        /// The stream's channels.
        expected: usize,
        /// The block's channels.
        given: usize,
    },
    /// The recording could not be read.
    #[error(transparent)]
    Read(#[from] std::io::Error),
}
