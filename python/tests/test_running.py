"""Threads, progress, interruption and worker processes."""

import functools
import multiprocessing
import signal
import subprocess
import sys
import threading

import pytest
from numpy.testing import assert_array_equal

import unmix

# Only so that a fault fails the test instead of hanging it.
HUNG_SECONDS = 600


@pytest.mark.parametrize("call", [unmix.separate, unmix.debleed, unmix.dereverberate])
def test_threads_change_nothing_and_progress_rises_in_the_callers_thread(call, fitting, rate):
    shares = []
    threads = set()

    def progress(share):
        shares.append(share)
        threads.add(threading.current_thread())

    tracks = call(fitting, rate, threads=3, progress=progress).tracks
    assert_array_equal(tracks, call(fitting, rate, threads=1).tracks)
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert threads == {threading.current_thread()}


def test_an_exception_in_progress_ends_the_call(mix, rate):
    shares = []

    def progress(share):
        shares.append(share)
        raise LookupError("enough")

    with pytest.raises(LookupError, match="enough"):
        unmix.separate(mix, rate, progress=progress)
    assert len(shares) == 1


ENDLESS_CALL = """
import signal, sys, threading
import numpy as np
import unmix
from _unmix import native

signal.signal(signal.SIGINT, signal.default_int_handler)
is_called = threading.Event()
threading.Thread(target=lambda: is_called.wait() and signal.raise_signal(signal.SIGINT)).start()
# From here on the other thread gets the GIL only if the native call gives it up.
sys.setswitchinterval(1000)
sys.setprofile(lambda frame, event, function: function is native.inspect and is_called.set())
try:
    unmix.inspect(np.broadcast_to(np.float32(0.5), (2, 2**50)), 48000)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_the_gil_is_released_and_ctrl_c_ends_an_endless_call():
    run = subprocess.run([sys.executable, "-c", ENDLESS_CALL], capture_output=True, text=True, timeout=HUNG_SECONDS)
    assert (run.stdout, run.stderr) == ("interrupted\n", "")


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_workers_separate_after_their_parent_has(method, mix, rate):
    separate = functools.partial(unmix.separate, rate=rate, sources=2, method="ica")
    own = separate(mix)
    with multiprocessing.get_context(method).Pool(2) as pool:
        for result in pool.map_async(separate, [mix, mix]).get(HUNG_SECONDS):
            assert_array_equal(result.tracks, own.tracks)


@pytest.mark.skipif(sys.platform == "win32", reason="there Ctrl-C cannot be sent to one process")
def test_ctrl_c_ends_the_command_as_it_ends_the_binary(program, talkers, tmp_path):
    for number in range(200):
        (tmp_path / f"{number}.flac").symlink_to(talkers)
    arguments = [program, "batch", tmp_path, "-o", tmp_path / "out", "--threads", "1"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as batch:
        batch.stdout.readline()
        batch.send_signal(signal.SIGINT)
        assert batch.wait(HUNG_SECONDS) == 130
    assert len(list(tmp_path.glob("out/*/unmix.json"))) < 200
