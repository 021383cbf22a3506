"""A short tune for plucked strings, electric piano, bass and brushes, synthesised from nothing."""

import numpy as np
from numpy.typing import NDArray

Signal = NDArray[np.float64]

BEAT = 0.6
# Five bars. Each has a bass note, a chord and eight quavers of melody, as MIDI notes; 0 is a rest.
BARS = [
    (45, [57, 60, 64], [76, 0, 72, 74, 76, 0, 81, 79]),
    (41, [57, 60, 65], [77, 0, 76, 72, 69, 0, 72, 74]),
    (48, [55, 60, 64], [76, 79, 0, 76, 72, 0, 74, 76]),
    (43, [55, 59, 62], [74, 0, 71, 67, 71, 74, 0, 79]),
    (45, [57, 60, 64], [76, 72, 69, 0, 69, 0, 0, 0]),
]


def tone(note: int, seconds: float, rate: int, partials: list[float], decay: float) -> Signal:
    """A struck note whose partial k dies away at `decay` times the root of k a second."""
    time = np.arange(int(seconds * rate)) / rate
    hz = 440 * 2 ** ((note - 69) / 12)
    waves = [
        height * np.sin(2 * np.pi * k * hz * time) * np.exp(-decay * np.sqrt(k) * time)
        for k, height in enumerate(partials, 1)
        if k * hz < 0.45 * rate
    ]
    sound: Signal = np.sum(waves, axis=0) * np.minimum(time / 0.004, 1) * np.minimum((seconds - time) / 0.05, 1)
    return sound


def brush(rate: int, decay: float, random: np.random.Generator) -> Signal:
    """A burst of bright noise."""
    time = np.arange(int(0.3 * rate)) / rate
    burst: Signal = np.convolve(random.standard_normal(len(time)), [1, -0.6], "same") * np.exp(-decay * time)
    return burst


def tune(rate: int) -> Signal:
    """The whole tune: 12 s, and the last notes' decay."""
    random = np.random.default_rng(1)
    music = np.zeros(int((4 * len(BARS) + 3) * BEAT * rate))

    def play(beat: float, sound: Signal) -> None:
        start = int(beat * BEAT * rate)
        music[start : start + len(sound)] += sound

    plucked = [abs(np.sin(0.22 * np.pi * k)) / k for k in range(1, 15)]
    for bar, (bass, chord, melody) in enumerate(BARS):
        for beat in (0, 1.5, 2, 3.5):
            play(4 * bar + beat, 0.5 * tone(bass, 0.55, rate, [1, 0.6, 0.3, 0.15, 0.08], 2.5))
        for beat in (0, 2.5):
            for note in chord:
                play(4 * bar + beat, 0.25 * tone(note, 1.2, rate, [1, 0.5, 0.15, 0.2, 0.05, 0.06], 1.5))
        for quaver, note in enumerate(melody):
            beat = 4 * bar + quaver / 2
            if note:
                play(beat, 0.9 * tone(note, 0.8, rate, plucked, 3.0))
            play(beat, 0.16 * brush(rate, 18, random) if quaver % 4 == 2 else 0.06 * brush(rate, 50, random))
    return music
