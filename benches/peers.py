"""Quality and speed of unmix beside pyroomacoustics' AuxIVA, ILRMA and FastMNMF2, as Markdown tables.

    pip install pyroomacoustics soundfile
    cargo build --release
    python benches/peers.py                        # the samples, which takes some minutes
    python benches/peers.py scene.toml take.wav    # recipes for `unmix mix`, or recordings with a NAME.references/

Every method is told the number of sources and gives them at microphone 1. The gain is the mean SDR improvement of
`unmix eval`, in dB; a peer's is that of its best window. unmix is timed as a whole process with its files. A peer is
timed from its STFT to its inverse, with the first window. Times are the best of five runs for unmix, and of
--runs for a peer.

ILRMA needs as many sources as microphones, so it makes that many tracks and the best are scored. AuxIVA and ILRMA
cannot find more sources than microphones.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyroomacoustics as pra
import soundfile as sf
from numpy.typing import NDArray

ROOT = Path(__file__).parents[1]
PEERS = ["AuxIVA", "ILRMA", "FastMNMF2"]
METHODS = ["ica", "full"]
OVERLAP = 4
# A run of unmix is so short that one wait for the disk would show. A peer's lasts seconds.
OWN_RUNS = 5

Samples: TypeAlias = NDArray[np.float64]


class Result(NamedTuple):
    gain_db: float
    seconds: float


@dataclass(frozen=True)
class Scene:
    mixture: Path

    @property
    def references(self) -> list[Path]:
        return sorted(self.mixture.with_suffix(".references").glob("[!.]*"))

    @property
    def is_scored_at_microphone_1(self) -> bool:
        others = [path for path in self.references if re.search(r"\.mic(?!1$)\d+$", path.stem)]
        return bool(self.references) and not others


@dataclass(frozen=True)
class Bench:
    program: Path
    windows_ms: list[float]
    iterations: int
    runs: int

    def command(self, *arguments: str | Path) -> str:
        run = subprocess.run([self.program, *arguments], capture_output=True, encoding="utf-8")
        if run.returncode:
            sys.exit(run.stderr.strip())
        return run.stdout

    def scene(self, path: Path, scratch: Path) -> Scene:
        if path.suffix != ".toml":
            return Scene(path)
        mixture = scratch / f"{path.stem}.wav"
        self.command("mix", path, "-o", mixture)
        return Scene(mixture)

    def gain_db(self, scene: Scene, tracks: Iterable[Path]) -> float:
        scores = json.loads(self.command("eval", *tracks, "-r", *scene.references, "-m", scene.mixture, "--json"))
        return float(scores["mean"]["sdr_improvement"])

    def unmix(self, scene: Scene, method: str, scratch: Path) -> Result | None:
        sources = len(scene.references)
        if method == "ica" and sources > sf.info(scene.mixture).channels:
            return None
        folders = [scratch / f"{method}-{run}" for run in range(OWN_RUNS)]
        options = ["-n", str(sources), "--method", method, "--ref-mic", "1"]
        seconds = min(timed(self.command, "separate", scene.mixture, "-o", folder, *options)[1] for folder in folders)
        return Result(self.gain_db(scene, sorted(folders[0].glob("source-*.wav"))), seconds)

    def peer(self, scene: Scene, name: str, scratch: Path) -> Result | None:
        mix, rate = sf.read(scene.mixture)
        sources = len(scene.references)
        if name != "FastMNMF2" and sources > mix.shape[1]:
            return None
        gains, times = [], []
        for index, window_ms in enumerate(self.windows_ms):
            size = 2 ** round(np.log2(window_ms * rate / 1000))
            for _ in range(1 if index else self.runs):
                tracks, seconds = timed(separate_by_peer, name, mix, sources, size, self.iterations)
                times += [] if index else [seconds]
            paths = [scratch / f"peer-{number}.wav" for number in range(tracks.shape[1])]
            for path, track in zip(paths, tracks.T, strict=True):
                sf.write(path, track, rate, "FLOAT")
            gains.append(self.gain_db(scene, paths))
        return Result(max(gains), min(times))


def separate_by_peer(name: str, mix: Samples, sources: int, size: int, iterations: int) -> Samples:
    """From (samples, channels) to (samples, tracks), in step with the input."""
    np.random.seed(0)  # noqa: NPY002 - pyroomacoustics draws its starting values from the global generator.
    hop = size // OVERLAP
    window = pra.hann(size)
    spectra = pra.transform.stft.analysis(np.pad(mix, [(0, size), (0, 0)]), size, hop, win=window)
    if name == "AuxIVA":
        separated = pra.bss.auxiva(spectra, n_src=sources, n_iter=iterations)
    elif name == "ILRMA":
        separated = pra.bss.ilrma(spectra, n_iter=iterations)
    else:
        separated = pra.bss.fastmnmf2(spectra, n_src=sources, n_iter=iterations, mic_index=0)
    dual = pra.transform.stft.compute_synthesis_window(window, hop)
    tracks: Samples = pra.transform.stft.synthesis(separated, size, hop, win=dual)
    # Its transform delays the signal by a window less a hop.
    return tracks.reshape(len(tracks), -1)[size - hop :][: len(mix)]


def timed(function: Callable[..., Any], *arguments: object) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def print_table(title: str, columns: list[str], rows: dict[str, list[float | None]], digits: int) -> None:
    print(f"\n{title}\n")
    print("| scene (microphones x sources) |", " | ".join(columns), "|")
    print("| --- " * (len(columns) + 1) + "|")
    for scene, values in rows.items():
        print(f"| {scene} |", " | ".join("" if value is None else f"{value:.{digits}f}" for value in values), "|")


def report(results: dict[str, dict[str, Result | None]]) -> None:
    def rows(names: list[str], value: Callable[[Result, Result], float]) -> dict[str, list[float | None]]:
        """`value` gets a method's result and that of `full`."""
        return {
            scene: [value(own, full) if (own := row[name]) and (full := row["full"]) else None for name in names]
            for scene, row in results.items()
        }

    names = PEERS + METHODS
    print_table("Gain in SDR, dB", names, rows(names, lambda own, _: own.gain_db), 1)
    print_table("Time, ms", names, rows(names, lambda own, _: 1000 * own.seconds), 0)
    print_table("Times as long as `full`", PEERS, rows(PEERS, lambda own, full: own.seconds / full.seconds), 0)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", nargs="*", type=Path, default=sorted(ROOT.glob("samples/*.flac")))
    parser.add_argument("--unmix", type=Path, default=ROOT / "target/release/unmix", help="the binary")
    parser.add_argument("--windows", type=positive, nargs="+", default=[256, 512], metavar="MS", help="the peers'")
    parser.add_argument("--iterations", type=positive, default=50, help="the peers'")
    parser.add_argument("--runs", type=positive, default=3, help="how often a peer is timed")
    arguments = parser.parse_args()
    if not arguments.unmix.is_file():
        parser.error(f"{arguments.unmix} is missing; run `cargo build --release`, or name the binary with --unmix")
    bench = Bench(arguments.unmix.resolve(), arguments.windows, arguments.iterations, arguments.runs)

    print(f"{bench.command('--version').strip()}, pyroomacoustics {pra.__version__} at {bench.iterations} iterations")
    results = {}
    for path in arguments.scenes:
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            scene = bench.scene(path, scratch)
            if not scene.is_scored_at_microphone_1:
                print(f"{path.name}: skipped, as it has no references at microphone 1", file=sys.stderr)
                continue
            name = f"{path.stem} ({sf.info(scene.mixture).channels} x {len(scene.references)})"
            print(name, file=sys.stderr)
            results[name] = {method: bench.unmix(scene, method, scratch) for method in METHODS}
            results[name] |= {peer: bench.peer(scene, peer, scratch) for peer in PEERS}
    report(results)


if __name__ == "__main__":
    main()
