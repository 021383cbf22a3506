"""From a recording to a transcript with speakers and times, by unmix and Whisper. See docs/transcribe.md.

python examples/transcribe.py meeting.wav --names Anna,Ben
python examples/transcribe.py separated/segments.json
"""

import argparse
import json
import subprocess
import sys
import tempfile
import wave
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from transformers import pipeline


def transcribe(listing: Path, model: str, language: str | None) -> Iterator[dict[str, Any]]:
    """The segments of a segments.json, each with the `words` that Whisper hears in its clip."""
    recognise = pipeline("automatic-speech-recognition", model=model)
    for segment in json.loads(listing.read_text(encoding="utf-8")):
        with wave.open(str(listing.parent / segment["audio_path"])) as clip:
            samples = np.frombuffer(clip.readframes(clip.getnframes()), "<i2").astype(np.float32) / 32768
        # On a clip without words Whisper may repeat itself, so it gets no more tokens than speech could need.
        tokens = min(440, 20 + int(15 * (segment["end_time"] - segment["start_time"])))
        heard = recognise(samples, generate_kwargs={"language": language, "num_beams": 1, "max_new_tokens": tokens})
        yield segment | {"words": heard["text"].strip()}


def main() -> None:
    parser = argparse.ArgumentParser(epilog="Other files and options go to `unmix separate`.", allow_abbrev=False)
    parser.add_argument("recording", type=Path, help="a recording, or a segments.json that --clips has written")
    parser.add_argument("--model", default="openai/whisper-base", help="a Whisper model's name, or its folder")
    parser.add_argument("--language", help="such as en; by default Whisper guesses it for each clip")
    parser.add_argument("--seglst", type=Path, help="a new file for the transcript as SegLST")
    arguments, for_unmix = parser.parse_known_args()
    if arguments.seglst and arguments.seglst.exists():
        parser.error(f"{arguments.seglst} exists already")

    segments: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory() as folder:
        listing = arguments.recording
        if listing.suffix != ".json":
            command = ["unmix", "separate", str(arguments.recording), *for_unmix, "--clips", "--quiet", "-o", folder]
            if status := subprocess.run(command).returncode:
                sys.exit(status)
            listing = Path(folder, "segments.json")
        for segment in transcribe(listing, arguments.model, arguments.language):
            if not segments or segments[-1]["session_id"] != segment["session_id"]:
                print(f"# {segment['session_id']}")
            print("[{start_time:7.2f} - {end_time:7.2f}] {speaker}: {words}".format(**segment), flush=True)
            segments.append({key: segment[key] for key in ("session_id", "speaker", "start_time", "end_time", "words")})
    if arguments.seglst:
        arguments.seglst.write_text(json.dumps(segments, indent=2) + "\n")


if __name__ == "__main__":
    main()
