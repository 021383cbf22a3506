"""Separates every WAV and FLAC file under a folder on a Dask cluster, whose workers see the same files as this script.

    pip install "dask[distributed]"
    python examples/corpus_with_dask.py recordings tracks                  # two workers on this machine
    python examples/corpus_with_dask.py recordings tracks --scheduler tcp://HOST:8786

The tracks of recordings/day-1/take.wav go into tracks/day-1/take.wav/. A second run skips what is done.
"""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import Client, LocalCluster, as_completed

import unmix

SUFFIXES = {".wav", ".flac"}


def separate_file(recording: Path, result: Path) -> str:
    """Runs on a worker, and returns only a line of text, so that no audio crosses the network."""
    if result.exists():
        return "done before"
    mix, rate = unmix.read(recording)
    # Dask runs one task a core already.
    separation = unmix.separate(mix, rate, threads=1)
    result.parent.mkdir(parents=True, exist_ok=True)
    # A worker that dies must not leave a result that looks done.
    with TemporaryDirectory(prefix=".", dir=result.parent) as folder:
        draft = Path(folder, "tracks")
        draft.mkdir()
        for number, track in enumerate(separation.tracks, start=1):
            unmix.write(draft / f"source-{number}.wav", track, rate)
        draft.rename(result)
    return " | ".join([f"{len(separation.tracks)} sources", *separation.warnings])


def separate_corpus(client: Client, recordings: Path, results: Path) -> int:
    """Prints a line for each recording, and returns the number that failed."""
    files = (path for path in recordings.rglob("*") if path.suffix.lower() in SUFFIXES and path.is_file())
    names = sorted(path.relative_to(recordings) for path in files if not path.is_relative_to(results))
    tasks = {client.submit(separate_file, recordings / name, results / name, pure=False): name for name in names}
    failures = 0
    for task in as_completed(tasks):
        try:
            print(f"{tasks[task]}: {task.result()}")
        except (OSError, ValueError) as error:
            print(f"{tasks[task]}: failed: {error}")
            failures += 1
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--scheduler", help="the address of a running cluster")
    parser.add_argument("--workers", type=int, default=2, help="the workers to start here, without --scheduler")
    arguments = parser.parse_args()
    if not arguments.recordings.is_dir():
        parser.error(f"{arguments.recordings} is not a folder")
    with ExitStack() as stack:
        cluster = arguments.scheduler or stack.enter_context(
            LocalCluster(
                n_workers=arguments.workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
            )
        )
        client = stack.enter_context(Client(cluster))
        failures = separate_corpus(client, arguments.recordings.resolve(), arguments.results.resolve())
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
