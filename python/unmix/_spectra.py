"""The methods on complex numbers: a whole STFT, or one matrix such as a single bin."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _unmix import native

from ._arrays import Complex, matrix, stft

Score: TypeAlias = Literal["circular", "adaptive", "noncircular"]


@dataclass(frozen=True, eq=False)
class SeparatedStft:
    """The result of `separate_stft`."""

    spectra: Complex
    """(sources, bins, frames): each source at the reference microphone."""
    demixing: Complex
    """(bins, sources, channels): in each bin, the matrix that takes the channels to `spectra`."""


@dataclass(frozen=True, eq=False)
class RestrictedPca:
    """The result of `restricted_pca`."""

    eigenvalues: NDArray[np.float32]
    """The sample covariance's eigenvalues, falling."""
    eigenvectors: Complex
    """Its eigenvectors, one a column."""
    signal_dimension: int
    """The dimension of the signal subspace. It is at most channels - 1, which also stands for full rank."""
    noise_variance: float
    """The variance in the noise subspace: the mean of the remaining eigenvalues."""


@dataclass(frozen=True, eq=False)
class Ica:
    """The result of `complex_ica`."""

    demixing: Complex
    """(sources, channels). `demixing @ x` has uncorrelated real and imaginary parts, and unit power."""
    mixing: Complex
    """Its right inverse, as (channels, sources): column n is source n's way to the channels."""


def separate_stft(
    x: ArrayLike,
    rate: float,
    *,
    sources: int | None = None,
    score: Score = "circular",
    reference_microphone: int = 0,
    overlap: float = 4,
    threads: int | None = None,
) -> SeparatedStft:
    """Separate an STFT of your own: complex ICA in each bin, one order for all the bins, and projection back.

    Args:
        x: A one-sided STFT as (channels, bins, frames), with bins from 0 to half the rate.
        rate: The audio's sample rate in hertz, which tells the alignment where speech lies.
        sources: Their number. By default there is one for each channel that is not silent, which is also the most.
        score: The ICA's model of a source.
        reference_microphone: Give every source as this microphone hears it.
        overlap: The window's length over the hop.
        threads: The number of threads. By default there is one a core.

    >>> mix, rate = unmix.read("samples/two-talkers.flac")
    >>> frames = np.lib.stride_tricks.sliding_window_view(mix, 4096, axis=1)[:, ::1024]
    >>> x = np.fft.rfft(frames * np.hanning(4096)).transpose(0, 2, 1)
    >>> separated = unmix.separate_stft(x, rate, sources=2)
    >>> np.allclose(np.einsum("fnm,mft->nft", separated.demixing, x), separated.spectra, atol=0.01)
    True
    """
    return SeparatedStft(**native.separate_stft(stft(x), rate, sources, score, reference_microphone, overlap, threads))


def restricted_pca(x: ArrayLike) -> RestrictedPca:
    """Find the likeliest covariance whose smallest eigenvalues are equal, and their number by description length.

    Args:
        x: Independent, zero-mean samples as (channels, samples). The description length is that of complex ones.

    >>> random = np.random.default_rng(1)
    >>> noise = random.normal(size=(5, 1000)) + 1j * random.normal(size=(5, 1000))
    >>> unmix.restricted_pca(noise[:4] + 3 * noise[4]).signal_dimension
    1
    """
    return RestrictedPca(**native.restricted_pca(matrix(x)))


def complex_ica(x: ArrayLike, sources: int | None = None, *, score: Score = "circular") -> Ica:
    """Unmix one instantaneous mixture by maximum-likelihood complex ICA.

    Args:
        x: Zero-mean samples as (channels, samples).
        sources: The number of strongest directions to unmix. By default it is all of them.
        score: "circular" is a fixed Laplace density, "adaptive" a circular one fitted to each source, and
            "noncircular" a fitted one that may be sub-Gaussian or depend on the phase.

    >>> random = np.random.default_rng(1)
    >>> sources = random.laplace(size=(2, 5000)) * np.exp(2j * np.pi * random.random((2, 5000)))
    >>> mixing = np.array([[1, 0.5j], [0.7, 1]])
    >>> gains = abs(unmix.complex_ica(mixing @ sources).demixing @ mixing)
    >>> bool(all(gains.min(axis=1) < 0.05 * gains.max(axis=1)))
    True
    """
    samples = matrix(x)
    return Ica(**native.complex_ica(samples, len(samples) if sources is None else sources, score))
