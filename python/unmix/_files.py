"""Audio files."""

import errno
import os
import uuid
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from _unmix import native

from ._arrays import Signals, signals
from ._flaws import warn_of


class Audio(NamedTuple):
    """A whole file: float32 as (channels, samples) with full scale at 1, and the sample rate in hertz."""

    samples: Signals
    rate: int


def read(path: str | os.PathLike[str]) -> Audio:
    """Read an audio file, or the sound of a video, in any format that the command reads.

    >>> mix, rate = unmix.read("samples/two-talkers.flac")
    >>> len(mix), rate
    (2, 16000)
    """
    fields = native.read(path)
    warn_of(fields["warnings"])
    return Audio(fields["samples"], fields["rate"])


def write(
    path: str | os.PathLike[str],
    samples: ArrayLike,
    rate: float,
    *,
    format: Literal["f32", "i24", "i16"] = "f32",
    overwrite: bool = False,
) -> None:
    """Write a WAV file, which appears whole or not at all.

    Args:
        path: A name that ends in .wav, in a folder that exists.
        samples: (channels, samples), or (samples,).
        rate: The sample rate in hertz.
        format: How samples are stored. The integer formats clip at full scale, with a warning.
        overwrite: Replace a file that is there, instead of raising `FileExistsError`.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     unmix.write(f"{folder}/steps.wav", [0.0, 0.25, -0.5], 8000, format="i16")
    ...     unmix.read(f"{folder}/steps.wav").samples.tolist()
    [[0.0, 0.25, -0.5]]
    """
    audio = signals(samples, "samples")
    if Path(path).suffix.lower() != ".wav":
        raise ValueError(f"{path}: only WAV is written, so the name must end in .wav")
    if format != "f32" and not np.isfinite(audio).all():
        raise ValueError(f"{path}: a sample is not a finite number, which only the format f32 can hold")
    # Through a link it is the file that gets replaced, not the link.
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "the folder does not exist", os.fspath(path))
    if target.exists() and not overwrite:
        raise FileExistsError(errno.EEXIST, "the file exists; overwrite=True replaces it", os.fspath(path))
    # Beside the target: on Windows a file keeps the permissions of a temporary folder, which are its owner's alone.
    draft = target.with_name(f".unmix-{uuid.uuid4().hex}")
    try:
        clipped = native.write(draft, path, audio, rate, format)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    if clipped:
        warn_of([f"{path}: {clipped} of its samples were clipped; the format f32 cannot clip"])
