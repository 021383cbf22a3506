"""Flaws as Python warnings."""

import warnings
from collections.abc import Iterable


class FlawWarning(UserWarning):
    """A flaw that was worked around, such as a silent channel, clipping or a file that is cut off."""


def warn_of(flaws: Iterable[str]) -> None:
    """Warn at the line that called the public function that calls this."""
    for flaw in flaws:
        warnings.warn(flaw, FlawWarning, stacklevel=3)
