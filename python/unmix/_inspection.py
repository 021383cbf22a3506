"""A look at a recording without separating it. The fields are the keys of `unmix inspect --json`."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from _unmix import native

from ._arrays import signals


@dataclass(frozen=True)
class Level:
    """One channel's level in dB against full scale; -200 stands for silence."""

    rms_db: float
    peak_db: float


@dataclass(frozen=True)
class Acoustics:
    """Noise and reverberation, over the usable channels."""

    floor_db: float
    """The level from 100 Hz up in the quietest moments, in dB against full scale."""
    over_floor_db: float
    """How far the mean level is above that."""
    has_pauses: bool
    """Whether those moments hold only steady noise. If not, the true floor is lower."""
    reverberation_seconds: float | None
    """The time in which sound falls by 60 dB, where enough sounds die away freely to tell."""


@dataclass(frozen=True)
class Band:
    """A third of an octave about `hz`. Restricted PCA's figures are medians over its bins."""

    hz: float
    level_db: float
    """The mean power at a microphone."""
    floor_db: float
    """The same in the quietest moments."""
    signal_dimension: int
    """The dimension of the signal subspace. It is less than the number of channels even where sound fills them all."""
    noise_db: float
    """The variance in the other directions."""
    has_noise_subspace: bool
    """Whether those hold only noise, rather than reverberation or the weakest of the sources."""
    eigenvalues_db: list[float]
    """The eigenvalues of the usable channels' covariance, falling."""


@dataclass(frozen=True)
class Inspection:
    """The result of `inspect`."""

    channels: list[Level]
    acoustics: Acoustics | None
    """None if no channel is usable."""
    bands: list[Band]
    warnings: list[str]
    """The flaws that a separation would work around."""


def inspect(mix: ArrayLike, rate: float, *, threads: int | None = None) -> Inspection:
    """Measure levels, noise, reverberation and the signal dimension. Flaws are listed in the result, not warned of.

    Args:
        mix: (channels, samples) from 1 to 64 microphones, or (samples,).
        rate: The sample rate in hertz.
        threads: The number of threads. By default there is one a core.

    >>> mix, rate = unmix.read("samples/two-talkers.flac")
    >>> unmix.inspect([mix[0], mix[1], mix[0]], rate).warnings
    ['channel 3 is a copy of channel 1 and was left out']
    """
    fields = native.inspect(signals(mix, "mix"), rate, threads)
    return Inspection(
        channels=[Level(**level) for level in fields["channels"]],
        acoustics=fields["acoustics"] and Acoustics(**fields["acoustics"]),
        bands=[Band(**band) for band in fields["bands"]],
        warnings=fields["warnings"],
    )
