"""Makes the sample set: synthesises the dry sources into .dry/, mixes each recipe, and packs it as FLAC."""

import argparse
import subprocess
import tempfile
import tomllib
from pathlib import Path

import numpy as np
import onnxruntime
import soundfile
from piper import PiperVoice

from music import Signal, tune

RECIPES = Path(__file__).resolve().parent
DRY = RECIPES / ".dry"
SCRIPT = RECIPES / "lines.toml"
RATE = 22_050
# The level of every dry source while it sounds, so that a recipe's gains compare like with like.
LEVEL = 0.05


def speak(model: Path, lines: list[tuple[float, str]], scene_seconds: float) -> Signal:
    """One talker's sentences, each at its time."""
    onnxruntime.set_seed(1)
    voice = PiperVoice.load(model)
    speech = np.zeros(int(scene_seconds * RATE))
    end = 0
    for seconds, text in lines:
        sentence = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)])
        start = max(end, int(seconds * RATE))
        end = start + len(sentence)
        if end > len(speech):
            raise SystemExit(f"{text!r} ends at {end / RATE:.1f} s, after the scene")
        speech[start:end] = sentence
    return speech


def write_dry(name: str, signal: Signal) -> None:
    """Saves a dry source at the common level."""
    level = np.sqrt(np.mean(signal[signal != 0] ** 2))
    soundfile.write(DRY / f"{name}.wav", signal * LEVEL / level, RATE, subtype="FLOAT")


def make_sources(recipe: Path, voices: Path) -> None:
    """Synthesises the dry sources that a recipe reads."""
    scene = tomllib.loads(recipe.read_text(encoding="utf-8"))
    talkers = tomllib.loads(SCRIPT.read_text(encoding="utf-8"))
    for source in scene["source"]:
        name = Path(source["file"]).stem
        if name == "music":
            write_dry(name, tune(RATE))
        else:
            talker = talkers[name]
            write_dry(name, speak(voices / f"{talker['voice']}.onnx", talker["lines"], scene["seconds"]))


def mix(unmix: str, recipe: Path) -> None:
    """Puts a recipe's mixture and references into samples/."""
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([unmix, "mix", recipe, "--format", "i16", "-o", Path(scratch, f"{recipe.stem}.wav")], check=True)
        for wav in Path(scratch).rglob("*.wav"):
            flac = RECIPES.parent / wav.relative_to(scratch).with_suffix(".flac")
            flac.parent.mkdir(exist_ok=True)
            soundfile.write(flac, *soundfile.read(wav, dtype="int16"), compression_level=1.0)


def main() -> None:
    scenes = sorted(recipe.stem for recipe in RECIPES.glob("*.toml") if recipe != SCRIPT)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voices", type=Path, help="the folder with the Piper voices' .onnx and .onnx.json files")
    parser.add_argument("--unmix", default="unmix", help="the unmix command")
    parser.add_argument("--scene", action="append", choices=scenes, help="make only this scene; may be repeated")
    arguments = parser.parse_args()

    DRY.mkdir(exist_ok=True)
    for scene in arguments.scene or scenes:
        recipe = RECIPES / f"{scene}.toml"
        make_sources(recipe, arguments.voices)
        mix(arguments.unmix, recipe)


if __name__ == "__main__":
    main()
