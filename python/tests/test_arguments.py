"""Arrays of every kind, and what is refused."""

import contextlib
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import unmix


def unaligned(mix):
    return np.frombuffer(b"\0" + mix.tobytes(), np.float32, offset=1).reshape(mix.shape)


def between_other_fields(mix):
    records = np.zeros(mix.shape, [("sample", np.float32), ("flag", np.int16)])
    records["sample"] = mix
    return records["sample"]


SAME_SOUND = {
    "float64": lambda mix: mix.astype(np.float64),
    "longdouble": lambda mix: mix.astype(np.longdouble),
    "big-endian": lambda mix: mix.astype(">f4"),
    "int16": lambda mix: (mix * 2**15).astype(np.int16),
    "int32": lambda mix: (mix * 2**31).astype(np.int32),
    "int64": lambda mix: (mix * 2.0**63).astype(np.int64),
    "big-endian uint16": lambda mix: (mix * 2**15 + 2**15).astype(">u2"),
    "interleaved": np.asfortranarray,
    "backwards": lambda mix: mix[::-1, ::-1].copy()[::-1, ::-1],
    "every other": lambda mix: mix.repeat(2, axis=1)[:, ::2],
    "unaligned": unaligned,
    "between other fields": between_other_fields,
    "lists": lambda mix: mix.tolist(),
}


@pytest.fixture(scope="module")
def tracks(mix, rate):
    return unmix.separate(mix, rate, sources=2, method="ica").tracks


@pytest.mark.parametrize("kind", SAME_SOUND)
def test_the_same_sound_gives_the_same_tracks(kind, mix, rate, tracks):
    assert_array_equal(unmix.separate(SAME_SOUND[kind](mix), rate, sources=2, method="ica").tracks, tracks)


def test_numbers_may_be_numpys_or_whole_floats(mix, rate, tracks):
    assert_array_equal(unmix.separate(mix, float(rate), sources=np.int8(2), method="ica").tracks, tracks)


def test_float32_is_not_copied(mix, rate):
    def peak_bytes(samples):
        tracemalloc.start()
        unmix.separate(samples, rate, sources=2, method="ica")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(mix) < mix.nbytes / 2 < peak_bytes(mix.astype(np.float64))


@pytest.mark.parametrize("call", [unmix.separate, unmix.debleed, unmix.dereverberate, unmix.inspect])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (np.transpose, r"transpose it, with mix\.T"),
        (lambda mix: mix[None], r"must be \(channels, samples\)"),
        (lambda mix: mix[:0], r"must be \(channels, samples\)"),
        (lambda mix: mix * 1j, "real numbers"),
        (lambda mix: (mix * 2**15).astype(np.int16).tolist(), "small integers as int64"),
        (lambda mix: "talk.wav", "real numbers"),
        (lambda mix: mix.repeat(33, axis=0), "66 channels are more than the limit of 64"),
    ],
)
def test_what_is_no_recording_is_refused(call, change, message, mix, rate):
    with pytest.raises(ValueError, match=message):
        call(change(mix), rate)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rate": 16}, "a sample rate of 16 Hz"),
        ({"rate": 16000.5}, "whole number"),
        ({"sources": 17}, "17 sources were asked for"),
        ({"sources": -1}, "whole number"),
        ({"method": "fast"}, "`full` or `ica`"),
        ({"reference_microphone": 2}, "there is no microphone 3"),
        ({"window_ms": np.nan}, "outside the limits"),
        ({"threads": 0}, "limits of 1 to 1024"),
    ],
)
def test_wrong_options_are_refused(arguments, message, mix, rate):
    with pytest.raises(ValueError, match=message):
        unmix.separate(mix, **{"rate": rate} | arguments)


def test_signals_of_unequal_length_are_not_scored(mix):
    with pytest.raises(ValueError, match="expected"):
        unmix.evaluate(mix, mix[:, 1:])


def test_a_result_beyond_all_memory_is_an_exception(rate):
    with pytest.raises(MemoryError):
        unmix.separate(np.broadcast_to(np.float32(1), (2, 2**58)), rate)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(24))
def test_odd_values_give_finite_results_or_a_refusal(seed):
    random = np.random.default_rng(seed)
    shape = (random.choice([1, 2, 3, 9]), random.choice([12, 2004, 4800]))
    x = random.normal(size=shape) * random.choice([1e-42, 1e-20, 1, 1e20], (shape[0], 1))
    x[random.random(shape) < random.choice([0, 0.001, 0.999])] = random.choice([0, 1, np.inf, np.nan])
    spectra = (x + 1j * x[:, ::-1]).reshape(shape[0], random.choice([1, 2, 12]), -1)
    calls = [
        lambda: unmix.separate(x, 4000).tracks,
        lambda: unmix.debleed(x, 4000).tracks,
        lambda: unmix.dereverberate(x, 4000).tracks,
        lambda: [band.level_db for band in unmix.inspect(x, 4000).bands],
        lambda: unmix.separate_stft(spectra, 4000).spectra,
        lambda: unmix.complex_ica(x).mixing,
        lambda: unmix.restricted_pca(x).eigenvectors,
        lambda: unmix.evaluate(x[0], x).sdr,
    ]
    for index, call in enumerate(calls):
        with contextlib.suppress(ValueError):
            assert np.isfinite(call()).all(), index
