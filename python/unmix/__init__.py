"""Blind separation of a recording made with several microphones into one track for each talker or instrument.

>>> import unmix
>>> mix, rate = unmix.read("samples/two-talkers.flac")
>>> len(unmix.separate(mix, rate).tracks)
2

Audio is (channels, samples) in any real dtype, and integers are scaled so that their full scale is 1. Microphones and
tracks count from 0 in arguments and results, and from 1 in messages. What cannot be done raises `ValueError`, or
`OSError` for a file. A flaw that was worked around is a `FlawWarning`.

`threads` is the number of threads, by default one a core; it does not change a result. `progress` is called in the
caller's thread with the share of the work that is done, and stops the call if it raises. The GIL is released.
"""

from _unmix import native as _native

from ._evaluation import Evaluation, evaluate
from ._files import Audio, read, write
from ._flaws import FlawWarning
from ._inspection import Acoustics, Band, Inspection, Level, inspect
from ._recordings import Debled, Dry, Separation, Turn, debleed, dereverberate, separate
from ._spectra import Ica, RestrictedPca, SeparatedStft, complex_ica, restricted_pca, separate_stft
from ._stream import Event, Stream, Streamed

__version__: str = _native.VERSION

__all__ = [
    "Acoustics",
    "Audio",
    "Band",
    "Debled",
    "Dry",
    "Evaluation",
    "Event",
    "FlawWarning",
    "Ica",
    "Inspection",
    "Level",
    "RestrictedPca",
    "SeparatedStft",
    "Separation",
    "Stream",
    "Streamed",
    "Turn",
    "complex_ica",
    "debleed",
    "dereverberate",
    "evaluate",
    "inspect",
    "read",
    "restricted_pca",
    "separate",
    "separate_stft",
    "write",
]

_native.prepare_arrays()
