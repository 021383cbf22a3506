"""From whatever a caller has to the arrays that the native module takes."""

import mmap
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Signals: TypeAlias = NDArray[np.float32]
Complex: TypeAlias = NDArray[np.complex64]


def signals(values: ArrayLike, name: str, rows: str = "channels") -> Signals:
    """Audio as (rows, samples) with full scale at 1. Aligned float32 is not copied, whatever its strides."""
    array = np.atleast_2d(np.asarray(values))
    _check_shape(array, name, rows)
    return _scaled(array, name)


def stream_block(values: ArrayLike) -> Signals:
    """`signals` for a block of a stream, which may have fewer samples than channels, or none."""
    array = np.asarray(values)
    if array.ndim != 2:
        raise ValueError(f"block must be (channels, samples), and its shape is {array.shape}")
    return _scaled(array, "block")


def _scaled(array: NDArray[Any], name: str) -> Signals:
    if array.dtype.kind not in "fiu":
        raise ValueError(f"{name} must hold real numbers, and its dtype is {array.dtype}")
    if array.dtype.kind == "f":
        return np.require(array, np.float32, ["ALIGNED"])
    full_scale = 2.0 ** (8 * array.dtype.itemsize - 1)
    if array.dtype.itemsize == 8 and 0 < max(int(array.max(initial=0)), -int(array.min(initial=0))) < 2**32:
        # Scaled by their dtype's range these would be 186 dB down or more, and a file of them silent.
        raise ValueError(
            f"{name} holds small integers as {array.dtype}, whose full scale is unclear: "
            "divide them by it, or give them the dtype that they were recorded in, such as int16"
        )
    if array.dtype.kind == "u":
        # Silence lies in the middle of an unsigned range. Flipping the top bit moves it to 0 without rounding.
        array = (array ^ array.dtype.type(full_scale)).view(f"i{array.dtype.itemsize}")
    scaled: Signals = np.divide(array, full_scale, dtype=np.float32)
    return scaled


def recording(values: ArrayLike) -> Signals:
    """`signals` for a call whose result is about as large as its input."""
    mix = signals(values, "mix")
    # A view or a mapped file can be larger than memory, and a refused allocation in Rust would end the process.
    try:
        mmap.mmap(-1, mix.nbytes).close()
    except OSError as error:
        raise MemoryError(f"no room for a result of {mix.nbytes / 2**30:.0f} GiB; the command needs none") from error
    return mix


def matrix(values: ArrayLike) -> Complex:
    """Real or complex numbers as (channels, samples)."""
    array = np.atleast_2d(np.asarray(values))
    if array.dtype.kind not in "cfiu":
        raise ValueError(f"x must hold numbers, and its dtype is {array.dtype}")
    _check_shape(array, "x", "channels")
    return _complex64(array)


def stft(values: ArrayLike) -> Complex:
    """Complex numbers as (channels, bins, frames)."""
    array = np.asarray(values)
    if array.dtype.kind != "c":
        raise ValueError(f"x must be a complex STFT, and its dtype is {array.dtype}")
    if array.ndim != 3 or array.size == 0:
        raise ValueError(f"x must be (channels, bins, frames), and its shape is {array.shape}")
    if array.shape[0] > min(array.shape[1:]):
        raise ValueError(
            f"x must be (channels, bins, frames), and its shape is {array.shape}: transpose it, "
            "with x.T if it is (frames, bins, channels)"
        )
    return _complex64(array)


def _check_shape(array: NDArray[Any], name: str, rows: str) -> None:
    problem = f"{name} must be ({rows}, samples), and its shape is {array.shape}"
    if array.ndim != 2 or array.size == 0:
        raise ValueError(problem)
    if array.shape[0] > array.shape[1]:
        raise ValueError(f"{problem}: transpose it, with {name}.T")


def _complex64(array: NDArray[Any]) -> Complex:
    # Aligned is not enough: Rust counts strides in whole elements, and NumPy aligns complex64 to half of one.
    return np.require(array, np.complex64, ["ALIGNED", "C"])
