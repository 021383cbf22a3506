"""The installed command, and the examples in the docstrings, the manual and examples/."""

import doctest
import importlib.metadata
import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import unmix

FUNCTIONS = [name for name in unmix.__all__ if name.islower()]


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def test_the_package_the_command_and_the_wheel_have_one_version(command):
    assert importlib.metadata.version("unmix-audio") == unmix.__version__
    assert command("--version").stdout == f"unmix {unmix.__version__}\n"
    assert python("-m", "unmix", "--version").stdout == f"unmix {unmix.__version__}\n"


def test_the_command_has_its_statuses_and_its_pages(command, mix, rate, tmp_path):
    assert command("inspect").returncode == 2
    assert command("inspect", tmp_path / "größe.wav").returncode == 1
    unmix.write(tmp_path / "größe.wav", mix, rate)
    assert command("separate", tmp_path / "größe.wav", "-o", tmp_path / "out", "--report").returncode == 0
    (page,) = tmp_path.glob("out/**/*.html")
    assert "größe" in page.read_text(encoding="utf-8")


def test_the_command_starts_without_numpy():
    assert python("-c", "import sys, _unmix; print('numpy' in sys.modules)").stdout == "False\n"


@pytest.mark.parametrize("documented", [unmix, unmix.Stream, *(getattr(unmix, name) for name in FUNCTIONS)])
def test_docstrings_hold(documented, root, monkeypatch):
    monkeypatch.chdir(root)
    examples = doctest.DocTestParser().get_doctest(documented.__doc__, {"np": np, "unmix": unmix}, "", None, None)
    outcome = doctest.DocTestRunner().run(examples)
    assert outcome.attempted > 0
    assert outcome.failed == 0


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege there")
def test_the_manual_runs_as_typed(root, tmp_path, monkeypatch):
    (tmp_path / "samples").symlink_to(root / "samples")
    monkeypatch.chdir(tmp_path)
    page = (root / "docs/python.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert sorted(path.name for path in tmp_path.glob("*.wav")) == ["talker-1.wav", "talker-2.wav"]


def test_dask_separates_a_corpus_on_two_workers(root, mix, rate, tmp_path):
    (tmp_path / "in/day").mkdir(parents=True)
    unmix.write(tmp_path / "in/a.wav", mix, rate)
    unmix.write(tmp_path / "in/day/b.WAV", mix[::-1], rate)
    unmix.write(tmp_path / "in/mono.wav", mix[0], rate)
    arguments = [root / "examples/corpus_with_dask.py", tmp_path / "in", tmp_path / "out", "--workers", "2"]
    run = python(*arguments)
    assert "mono.wav: failed: there is only one channel" in run.stdout, run.stderr
    assert run.returncode == 1
    for name, samples in [("a.wav", mix), ("day/b.WAV", mix[::-1])]:
        written = [unmix.read(path).samples[0] for path in sorted((tmp_path / "out" / name).iterdir())]
        assert_array_equal(written, unmix.separate(samples, rate).tracks)
    assert python(*arguments).stdout.count("done before") == 2


def test_the_transcription_example_gives_each_clip_to_the_recogniser(root, program, tmp_path, monkeypatch):
    # In Whisper's place, a recogniser that says how many samples it got.
    fake = "def pipeline(task, model):\n    return lambda samples, generate_kwargs: {'text': f' {len(samples)}'}\n"
    (tmp_path / "transformers.py").write_text(fake)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    arguments = [root / "samples/conversation.flac", "--names", "Anna,Ben", "--seglst", tmp_path / "words.json"]
    run = python(root / "examples/transcribe.py", *arguments)
    assert run.stdout.startswith("# conversation\n"), run.stderr
    segments = json.loads((tmp_path / "words.json").read_text())
    assert {segment["speaker"] for segment in segments} == {"Anna", "Ben"}
    for segment, line in zip(segments, run.stdout.splitlines()[1:], strict=True):
        assert int(segment["words"]) == round(16000 * (segment["end_time"] - segment["start_time"]))
        assert line.endswith(f"] {segment['speaker']}: {segment['words']}")
