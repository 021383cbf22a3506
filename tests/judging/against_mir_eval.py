"""Compares `unmix eval` with mir_eval's bss_eval_sources, in scores and in time.

To run it:

    pip install mir_eval==0.8.2 soundfile
    unmix batch samples -o separated
    OPENBLAS_NUM_THREADS=1 python tests/judging/against_mir_eval.py target/release/unmix separated
"""

import json
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import soundfile
from mir_eval.separation import bss_eval_sources

Result = TypeVar("Result")
TOLERANCE_DB = 0.01


def fastest_of_three(work: Callable[[], Result]) -> tuple[Result, float]:
    """What `work` gives, and its least time in seconds."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def agrees(unmix: str, tracks: list[Path], references: list[Path]) -> bool:
    """Prints one recording's line. unmix is timed as a whole process, and mir_eval without reading files."""
    command = [unmix, "eval", *tracks, "--json", "--references", *references]
    output, our_time = fastest_of_three(lambda: subprocess.check_output(command))
    ours = json.loads(output)["recordings"][0]["sources"]
    signals = [np.array([soundfile.read(file)[0] for file in files]) for files in (references, tracks)]
    (*theirs, order), their_time = fastest_of_three(lambda: bss_eval_sources(*signals))

    difference = np.abs(np.array([[row[key] for row in ours] for key in ("sdr", "sir", "sar")]) - theirs).max()
    times = f"{our_time:.3f} s  {their_time:.2f} s  {their_time / our_time:.0f}x"
    print(f"{tracks[0].parent.name:24} {difference:.0e} dB  {times}")
    return difference < TOLERANCE_DB and [row["track"] for row in ours] == [tracks[index].name for index in order]


def main(unmix: str, results: str) -> None:
    warnings.simplefilter("ignore", FutureWarning)
    verdicts = []
    for manifest in sorted(Path(results).rglob("unmix.json")):
        recording = Path(json.loads(manifest.read_text(encoding="utf-8"))["inputs"][0]["path"])
        references = sorted(recording.with_suffix(".references").iterdir())
        tracks = sorted(manifest.parent.glob("source-*.wav"))
        if len(tracks) == len(references):
            verdicts.append(agrees(unmix, tracks, references))
    sys.exit(0 if verdicts and all(verdicts) else "the scores differ, or there were none to compare")


if __name__ == "__main__":
    main(*sys.argv[1:])
