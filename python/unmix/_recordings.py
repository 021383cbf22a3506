"""From a recording to tracks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from numpy.typing import ArrayLike

from _unmix import native

from ._arrays import Signals, recording
from ._flaws import warn_of
from ._spectra import Score

Progress: TypeAlias = Callable[[float], object]
GivenTurns: TypeAlias = Iterable[tuple[int | str, float, float]]


class Turn(NamedTuple):
    """A stretch in which one track's source sounds, in seconds. Turns of different tracks may overlap."""

    track: int
    start: float
    end: float


@dataclass(frozen=True, eq=False)
class Separation:
    """The result of `separate`. The arrays have the recording's rate, length, timing and level."""

    tracks: Signals
    """(sources, samples): each source as its microphone hears it."""
    residual: Signals | None
    """(samples,): the microphone less the tracks' sum, where the tracks share one microphone."""
    images: Signals | None
    """(sources, channels, samples), with `images=True`."""
    turns: list[Turn]
    """Who speaks when, by the start of each turn."""
    names: list[str]
    """Each track's speaker, if the given turns have names."""
    microphones: list[int]
    """For each track, the microphone at which it is given."""
    window_ms: float
    """The length of the analysis window."""
    decisions: dict[str, Any]
    """What was decided from the recording, such as its `layout`."""
    warnings: list[str]
    """The flaws that were worked around."""


@dataclass(frozen=True, eq=False)
class Debled:
    """The result of `debleed`. The arrays have the recording's shape, rate, timing and level."""

    tracks: Signals
    """(channels, samples): each microphone less its bleed."""
    removed: Signals | None
    """What was taken out of each, with `removed=True`."""
    turns: list[Turn]
    """When each microphone's own source sounds. In turns that were given, `track` is the speaker's number instead."""
    names: list[str]
    """Each speaker's name, if the given turns have names."""
    speakers: list[int | None]
    """With given turns: for each microphone, the number of the speaker whose it is, if it is anyone's."""
    warnings: list[str]
    """The flaws that were worked around."""


@dataclass(frozen=True, eq=False)
class Dry:
    """The result of `dereverberate`."""

    tracks: Signals
    """(channels, samples): each microphone less its late reverberation, with its timing and level."""
    warnings: list[str]
    """The flaws that were worked around. A channel that was left out comes back as it was."""


def separate(
    mix: ArrayLike,
    rate: float,
    *,
    sources: int | None = None,
    method: Literal["full", "ica"] = "full",
    score: Score = "circular",
    dereverb: bool = False,
    reference_microphone: int | None = None,
    images: bool = False,
    window_ms: float | None = None,
    layout: Literal["array", "close"] | None = None,
    turns: GivenTurns | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Separation:
    """Separate a recording into one track for each source, as `unmix separate` does.

    Args:
        mix: (channels, samples), from 2 to 64 microphones.
        rate: The sample rate in hertz.
        sources: Their number, from 1 to 16. By default they are counted.
        method: "ica" is restricted PCA and complex ICA alone: faster, linear and less clean.
        score: The ICA's model of a source.
        dereverb: Give each source without the room's late reverberation.
        reference_microphone: Give every track as this microphone hears it. By default it is the first usable one, or
            each source's own where every source has one.
        images: Also give every source at all the microphones.
        window_ms: The analysis window. By default it is chosen from the recording.
        layout: "close" if each source has a microphone of its own. By default it is told from the recording.
        turns: Who speaks when, as (speaker, start, end) in seconds. Speakers are numbers from 0, or names, which are
            numbered as they first appear. Track k is then speaker k. Speech outside the turns is kept.
        threads: The number of threads. By default there is one a core.
        progress: Hears the share of the work that is done, from 0 to 1.

    >>> mix, rate = unmix.read("samples/two-talkers.flac")
    >>> separation = unmix.separate(mix, rate)
    >>> separation.tracks.shape == (2, mix.shape[1])
    True
    >>> separation.microphones
    [0, 0]
    """
    numbered, names = _numbered(turns)
    fields = native.separate(
        recording(mix),
        rate,
        sources,
        method,
        score,
        dereverb,
        reference_microphone,
        images,
        window_ms,
        layout,
        numbered,
        threads,
        progress,
    )
    warn_of(fields["warnings"])
    return Separation(**_with_turns(fields), names=names)


def debleed(
    mix: ArrayLike,
    rate: float,
    *,
    strength_db: float | None = None,
    together: Sequence[Sequence[int]] = (),
    removed: bool = False,
    turns: GivenTurns | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Debled:
    """Take the bleed out of close microphones. A channel that has none comes back as it was.

    Args:
        mix: (channels, samples), in which every channel is somebody's microphone.
        rate: The sample rate in hertz.
        strength_db: Take bleed down by at most this much, from 0 to 120. By default it goes as far as possible.
        together: Groups of microphones that are on one performer, and so do not clean each other.
        removed: Also give what was taken out.
        turns: Who speaks when, as for `separate`. The tracks stay the microphones, and `speakers` says whose each is.
        threads: The number of threads. By default there is one a core.
        progress: Hears the share of the work that is done, from 0 to 1.

    >>> mix, rate = unmix.read("samples/podcast.flac")
    >>> unmix.debleed(mix, rate, strength_db=12).tracks.shape == mix.shape
    True
    """
    numbered, names = _numbered(turns)
    fields = native.debleed(recording(mix), rate, strength_db, together, removed, numbered, threads, progress)
    warn_of(fields["warnings"])
    return Debled(**_with_turns(fields), names=names)


def dereverberate(mix: ArrayLike, rate: float, *, threads: int | None = None, progress: Progress | None = None) -> Dry:
    """Take out late reverberation by weighted prediction error (WPE), and separate nothing.

    Args:
        mix: (channels, samples) from 1 to 64 microphones, or (samples,). More microphones take out more of the room.
        rate: The sample rate in hertz.
        threads: The number of threads. By default there is one a core.
        progress: Hears the share of the work that is done, from 0 to 1.

    >>> mix, rate = unmix.read("samples/noisy-live-room.flac")
    >>> unmix.dereverberate(mix, rate).tracks.shape == mix.shape
    True
    """
    dry = Dry(**native.dereverberate(recording(mix), rate, threads, progress))
    warn_of(dry.warnings)
    return dry


def _numbered(turns: GivenTurns | None) -> tuple[list[tuple[int, float, float]] | None, list[str]]:
    """The turns with a number for each speaker, and the names that these stand for."""
    if turns is None:
        return None, []
    given = list(turns)
    names = list(dict.fromkeys(who for who, _, _ in given if isinstance(who, str)))
    if names and not all(isinstance(who, str) for who, _, _ in given):
        raise ValueError("the turns' speakers must be all names or all numbers")
    return [(names.index(who) if isinstance(who, str) else who, start, end) for who, start, end in given], names


def _with_turns(fields: dict[str, Any]) -> dict[str, Any]:
    return fields | {"turns": [Turn(*turn) for turn in fields["turns"]]}
