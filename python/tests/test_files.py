"""Reading and writing, against the standard library's WAV."""

import wave

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unmix
from _unmix import native


@pytest.mark.parametrize(("format", "step"), [("f32", 0), ("i24", 2**-23), ("i16", 2**-15)])
def test_what_is_written_is_read_back(tmp_path, format, step):
    samples = np.random.default_rng(1).uniform(-0.9, 0.9, (3, 300_000)).astype(np.float32)
    unmix.write(tmp_path / "größe.wav", samples, 44100, format=format)
    audio = unmix.read(tmp_path / "größe.wav")
    assert audio.rate == 44100
    assert_allclose(audio.samples, samples, atol=step, rtol=0)


def test_integers_are_scaled_as_in_a_wav_file(tmp_path):
    samples = np.array([0, 64, 128, 255], np.uint8)
    with wave.open(str(tmp_path / "theirs.wav"), "wb") as file:
        file.setparams((1, 1, 8000, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    unmix.write(tmp_path / "ours.wav", samples, 8000)
    assert_array_equal(unmix.read(tmp_path / "ours.wav").samples, unmix.read(tmp_path / "theirs.wav").samples)


def test_a_file_is_replaced_only_on_request_and_only_by_a_whole_one(tmp_path):
    path = tmp_path / "take.wav"
    unmix.write(path, [0.5], 8000)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        unmix.write(path, [0.25], 8000)
    with pytest.raises(ValueError, match=r"take\.wav: a sample rate of 0 Hz"):
        unmix.write(path, [0.25], 0, overwrite=True)
    assert unmix.read(path).samples == 0.5
    unmix.write(path, [0.25], 8000, overwrite=True)
    assert unmix.read(path).samples == 0.25
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_is_made_in_its_own_folder_and_so_gets_that_folders_permissions(tmp_path, monkeypatch):
    drafts, write = [], native.write
    monkeypatch.setattr(native, "write", lambda draft, *rest: drafts.append(draft) or write(draft, *rest))
    unmix.write(tmp_path / "take.wav", [0.5], 8000)
    (tmp_path / "plain").touch()
    assert drafts[0].parent.samefile(tmp_path)
    assert (tmp_path / "take.wav").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_what_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(ValueError, match="only WAV"):
        unmix.write(tmp_path / "take.flac", [0.5], 8000)
    with pytest.raises(ValueError, match="not a finite number"):
        unmix.write(tmp_path / "take.wav", [np.nan], 8000, format="i16")
    with pytest.raises(FileNotFoundError, match=r"take\.wav"):
        unmix.write(tmp_path / "missing/take.wav", [0.5], 8000)


def test_what_cannot_be_read_is_an_os_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"take\.wav"):
        unmix.read(tmp_path / "take.wav")
    (tmp_path / "take.wav").touch()
    with pytest.raises(OSError, match=r"take\.wav: the file is empty"):
        unmix.read(tmp_path / "take.wav")


def test_clipping_and_a_cut_file_are_warned_of(tmp_path):
    path = tmp_path / "take.wav"
    with pytest.warns(unmix.FlawWarning, match="100 of its samples were clipped"):
        unmix.write(path, np.full(100, 2.0), 8000, format="i16")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.warns(unmix.FlawWarning, match="cut off"):
        assert unmix.read(path).samples.shape == (1, 90)
