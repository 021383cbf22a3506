"""Scores of tracks against references."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _unmix import native

from ._arrays import signals


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The result of `evaluate`: for each reference, its track's scores in dB, or NaN where it has no track."""

    sdr: NDArray[np.float64]
    """Signal to distortion: the target against all the rest."""
    sir: NDArray[np.float64]
    """Signal to interference: the target against the other sources."""
    sar: NDArray[np.float64]
    """Signal to artefacts: all the sources against what is none of them."""
    si_sdr: NDArray[np.float64]
    """Scale-invariant SDR, which forgives a gain but no filter."""
    matching: list[int | None]
    """For each reference, its track in the matching with the highest mean SIR. A silent track is never matched."""


def evaluate(references: ArrayLike, tracks: ArrayLike, *, threads: int | None = None) -> Evaluation:
    """Score tracks, in any order, by BSS Eval with a filter of 512 taps and by SI-SDR.

    Args:
        references: (sources, samples), from 1 to 16 of them.
        tracks: (tracks, samples), as long as the references.
        threads: The number of threads. By default there is one a core.

    >>> references = np.random.default_rng(1).normal(size=(2, 100_000))
    >>> scores = unmix.evaluate(references, [[0.1, 1], [1, 0.1]] @ references)
    >>> scores.matching, scores.sdr.round().tolist()
    ([1, 0], [20.0, 20.0])
    """
    return Evaluation(
        **native.evaluate(signals(references, "references", "sources"), signals(tracks, "tracks", "tracks"), threads)
    )
