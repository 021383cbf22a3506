from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "VERSION",
    "Stream",
    "complex_ica",
    "debleed",
    "dereverberate",
    "evaluate",
    "inspect",
    "prepare_arrays",
    "read",
    "restricted_pca",
    "run_command",
    "separate",
    "separate_stft",
    "write",
]

_Fields: TypeAlias = dict[str, Any]
_Signals: TypeAlias = NDArray[np.float32]
_Complex: TypeAlias = NDArray[np.complex64]
_Path: TypeAlias = str | PathLike[str]
_Turns: TypeAlias = Sequence[tuple[int, float, float]]
_Progress: TypeAlias = Callable[[float], object]

VERSION: str

@final
class Stream:
    def __new__(cls, rate: float, channels: int, slots: int, delay_ms: float) -> Self: ...
    def delay(self) -> int: ...
    def hurry(self, is_hurried: bool) -> None: ...
    def push(self, block: _Signals, threads: int | None) -> _Fields: ...
    def finish(self, threads: int | None) -> _Fields: ...

def prepare_arrays() -> None: ...
def run_command(arguments: Sequence[str]) -> int: ...
def separate(
    mix: _Signals,
    rate: float,
    sources: int | None,
    method: str,
    score: str,
    dereverb: bool,
    reference_microphone: int | None,
    images: bool,
    window_ms: float | None,
    layout: str | None,
    turns: _Turns | None,
    threads: int | None,
    progress: _Progress | None,
) -> _Fields: ...
def debleed(
    mix: _Signals,
    rate: float,
    strength_db: float | None,
    together: Sequence[Sequence[int]],
    removed: bool,
    turns: _Turns | None,
    threads: int | None,
    progress: _Progress | None,
) -> _Fields: ...
def dereverberate(mix: _Signals, rate: float, threads: int | None, progress: _Progress | None) -> _Fields: ...
def inspect(mix: _Signals, rate: float, threads: int | None) -> _Fields: ...
def separate_stft(
    x: _Complex,
    rate: float,
    sources: int | None,
    score: str,
    reference_microphone: int,
    overlap: float,
    threads: int | None,
) -> _Fields: ...
def restricted_pca(x: _Complex) -> _Fields: ...
def complex_ica(x: _Complex, sources: int, score: str) -> _Fields: ...
def evaluate(references: _Signals, tracks: _Signals, threads: int | None) -> _Fields: ...
def read(path: _Path) -> _Fields: ...
def write(draft: _Path, path: _Path, samples: _Signals, rate: float, format: str) -> int: ...
