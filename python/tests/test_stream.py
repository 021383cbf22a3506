"""Live input."""

import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import unmix


def streamed(blocks, rate):
    stream = unmix.Stream(rate, len(blocks[0]), slots=2)
    parts = [*map(stream.push, blocks), stream.finish()]
    return np.hstack([part.tracks for part in parts]), [event for part in parts for event in part.events]


def test_the_result_does_not_depend_on_the_blocks_and_is_the_commands(mix, rate, program, tmp_path):
    tracks, events = streamed([mix], rate)
    assert tracks.shape == (2, mix.shape[1])
    assert (events[0].kind, events[0].slot, events[0].message) == ("appears", 0, None)
    cut_tracks, cut_events = streamed(np.split(mix, [0, 1, 1, 700, 20_001], axis=1), rate)
    assert_array_equal(cut_tracks, tracks)
    assert cut_events == events

    unmix.write(tmp_path / "mix.wav", mix, rate)
    with (tmp_path / "mix.wav").open("rb") as wav:
        run = subprocess.run([program, "stream", "--slots", "2"], stdin=wav, capture_output=True, check=True)
    assert_array_equal(np.frombuffer(run.stdout, "<f4").reshape(-1, 2).T, tracks)


def test_interleaved_integers_are_taken_as_a_sound_card_gives_them(mix, rate):
    frames = np.ascontiguousarray((mix.T * 32768).round().astype(np.int16))
    assert_array_equal(streamed([frames.T], rate)[0], streamed([frames.T / 32768], rate)[0])


def test_the_output_lags_by_less_than_the_delay(mix, rate):
    stream = unmix.Stream(rate, len(mix), delay_ms=250)
    assert 0 < stream.delay <= rate // 4
    assert stream.push(mix[:, :rate]).tracks.shape[1] > rate - stream.delay
    stream.hurry()
    assert stream.push(mix[:, :0]).events[0][:2] == (1.0, "falls_behind")


def test_misuse_is_refused(mix, rate):
    for arguments, words in [({"slots": 0}, "0 slots"), ({"delay_ms": 10}, "delay of 10 ms")]:
        with pytest.raises(ValueError, match=words):
            unmix.Stream(rate, 2, **arguments)
    stream = unmix.Stream(rate, len(mix))
    for block in [mix.T, mix[0]]:
        with pytest.raises(ValueError, match=r"\(channels, samples\)"):
            stream.push(block)
    assert stream.finish().tracks.shape == (4, 0)
    for call in [stream.finish, lambda: stream.push(mix)]:
        with pytest.raises(ValueError, match="finished"):
            call()
