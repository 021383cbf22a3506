"""Live input."""

from typing import Any, Literal, NamedTuple

from numpy.typing import ArrayLike

from _unmix import native

from ._arrays import Signals, stream_block
from ._flaws import warn_of


class Event(NamedTuple):
    """Something that happened in a `Stream`."""

    seconds: float
    """When, from the start of the input."""
    kind: Literal["appears", "starts", "stops", "gives_way", "warning", "falls_behind"]
    slot: int | None
    """The talker's slot, for the first four kinds."""
    channel: int | None
    """The channel that a warning is about, if it is about one."""
    message: str | None
    """The text of the last two kinds."""


class Streamed(NamedTuple):
    """The next stretch of a `Stream`'s output."""

    tracks: Signals
    """(slots, samples), with no samples if none are ready."""
    events: list[Event]
    """What has been found since the last stretch."""


class Stream:
    """Separates talkers while they speak, in constant memory.

    Each of the `slots` (1 to 16) holds one talker at a time, and is silent until it has one. Sample n of the output
    belongs to sample n of the input, and comes out before `delay_ms` (250 to 4000) more has gone in. The result does
    not depend on how the input is cut into blocks.

    >>> mix, rate = unmix.read("samples/two-talkers.flac")
    >>> stream = unmix.Stream(rate, len(mix), slots=2)
    >>> parts = [stream.push(block).tracks for block in np.array_split(mix[:, :32000], 20, axis=1)]
    >>> np.hstack([*parts, stream.finish().tracks]).shape
    (2, 32000)
    """

    def __init__(
        self, rate: float, channels: int, *, slots: int = 4, delay_ms: float = 500, threads: int | None = None
    ) -> None:
        self._native = native.Stream(rate, channels, slots, delay_ms)
        self._delay = self._native.delay()
        self._threads = threads

    @property
    def delay(self) -> int:
        """The output lags behind the input by fewer than this many samples."""
        return self._delay

    def push(self, block: ArrayLike) -> Streamed:
        """Take the next (channels, samples), of any length, and return the output that is ready."""
        streamed = _streamed(self._native.push(stream_block(block), self._threads))
        warn_of(_flaws(streamed))
        return streamed

    def finish(self) -> Streamed:
        """End the input, and return the rest of the output. Turns that are still open stop here."""
        streamed = _streamed(self._native.finish(self._threads))
        warn_of(_flaws(streamed))
        return streamed

    def hurry(self, hurried: bool = True) -> None:
        """Ask for less work in each step, at some cost in quality, or for the full work again."""
        self._native.hurry(hurried)


def _streamed(fields: dict[str, Any]) -> Streamed:
    return Streamed(fields["tracks"], [Event(*event) for event in fields["events"]])


def _flaws(streamed: Streamed) -> list[str]:
    return [event.message for event in streamed.events if event.kind == "warning" and event.message]
