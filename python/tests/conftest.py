import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import unmix


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[2]


@pytest.fixture(scope="session")
def talkers(root):
    """The path of a recording of two talkers."""
    return root / "samples/two-talkers.flac"


@pytest.fixture(scope="session")
def rate(talkers):
    return unmix.read(talkers).rate


@pytest.fixture(scope="session")
def mix(talkers, rate):
    """Its first three seconds, which no test may change."""
    samples = np.ascontiguousarray(unmix.read(talkers).samples[:, : 3 * rate])
    samples.flags.writeable = False
    return samples


@pytest.fixture
def fitting(call, mix, root):
    """A recording for `call`: close microphones if it takes out bleed."""
    return unmix.read(root / "samples/podcast.flac").samples if call is unmix.debleed else mix


@pytest.fixture(scope="session")
def references(root):
    paths = sorted(root.glob("samples/two-talkers.references/*.flac"))
    return np.concatenate([unmix.read(path).samples for path in paths])


@pytest.fixture(scope="session")
def program():
    """The command that the wheel installed."""
    return Path(sysconfig.get_path("scripts"), "unmix")


@pytest.fixture(scope="session")
def command(program):
    return lambda *arguments: subprocess.run([program, *arguments], capture_output=True, encoding="utf-8")
