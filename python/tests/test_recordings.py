"""The calls on a recording give what the command gives, and what they promise."""

import dataclasses
import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import unmix


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ({}, ""),
        ({"sources": 2, "method": "ica", "score": "adaptive"}, "-n 2 --method ica --score adaptive"),
        ({"dereverb": True, "reference_microphone": 1, "window_ms": 128}, "--dereverb --ref-mic 2 --window 128"),
    ],
)
def test_tracks_equal_the_commands(command, mix, rate, tmp_path, options, arguments):
    unmix.write(tmp_path / "mix.wav", mix, rate)
    run = command("separate", tmp_path / "mix.wav", "-o", tmp_path / "out", *arguments.split())
    assert run.returncode == 0, run.stderr
    written = [unmix.read(path).samples[0] for path in sorted(tmp_path.glob("out/**/source-*.wav"))]
    assert_array_equal(unmix.separate(mix, rate, **options).tracks, written)


def test_two_talkers_are_found_and_separated(talkers, references):
    mix, rate = unmix.read(talkers)
    separation = unmix.separate(mix, rate, images=True)
    assert separation.microphones == [0, 0]
    assert unmix.evaluate(references, separation.tracks).sdr.min() > 10
    assert_allclose(separation.tracks.sum(axis=0) + separation.residual, mix[0], atol=1e-5)
    assert_array_equal(separation.images[:, 0], separation.tracks)
    assert {turn.track for turn in separation.turns} == {0, 1}
    assert all(0 <= turn.start < turn.end <= mix.shape[1] / rate + 0.1 for turn in separation.turns)
    assert separation.decisions["layout"] == "array"


def test_bleed_is_taken_out(root):
    mix, rate = unmix.read(root / "samples/podcast.flac")
    host = unmix.read(root / "samples/podcast.references/host.mic1.flac").samples
    debled = unmix.debleed(mix, rate, removed=True)
    assert unmix.evaluate(host, debled.tracks[0]).sdr[0] > unmix.evaluate(host, mix[0]).sdr[0] + 3
    assert_allclose(debled.tracks + debled.removed, mix, atol=1e-5)
    assert_allclose(unmix.debleed(mix, rate, strength_db=0).tracks, mix, atol=1e-4)
    assert_allclose(unmix.debleed(mix, rate, together=[[0, 1, 2]]).tracks, mix, atol=1e-4)


def test_an_echo_is_taken_out_of_one_channel(references, rate):
    speech = references[0]
    wet = speech.copy()
    wet[rate // 10 :] += 0.7 * speech[: -rate // 10]
    dry = unmix.dereverberate(wet, rate).tracks
    assert unmix.evaluate(speech, dry).sdr[0] > unmix.evaluate(speech, wet).sdr[0] + 3


def test_inspect_equals_the_commands(command, talkers):
    printed = json.loads(command("inspect", "--json", talkers).stdout)
    inspection = dataclasses.asdict(unmix.inspect(*unmix.read(talkers)))
    for key in ("acoustics", "bands", "warnings"):
        assert inspection[key] == printed[key]


def test_a_reference_without_a_track_has_no_scores(references):
    scores = unmix.evaluate(references, references[1])
    assert scores.matching == [None, 0]
    assert np.isnan(scores.sdr[0])
    assert scores.sdr[1] > 60


@pytest.mark.parametrize("call", [unmix.separate, unmix.debleed, unmix.dereverberate])
def test_a_flaw_is_a_warning_at_the_callers_line(call, fitting, rate):
    flawed = fitting.copy()
    flawed[1, 5000] = np.nan
    with pytest.warns(unmix.FlawWarning, match="channel 2 has a sample that is not a number") as caught:
        result = call(flawed, rate)
    assert result.warnings == [str(warning.message) for warning in caught]
    assert caught[0].filename == __file__
    assert np.isfinite(result.tracks).all()


@pytest.mark.parametrize("call", [unmix.separate, unmix.debleed, unmix.dereverberate, unmix.inspect])
def test_results_can_be_pickled(call, fitting, rate):
    result = call(fitting, rate)
    assert_equal(vars(pickle.loads(pickle.dumps(result))), vars(result))


def test_named_turns_order_the_tracks_and_come_back(root):
    mix, rate = unmix.read(root / "samples/conversation.flac")
    blind = unmix.separate(mix, rate)
    turns = sorted((["Zoe", "Anna"][track], start, end) for track, start, end in blind.turns)
    guided = unmix.separate(mix, rate, turns=iter(turns))
    assert (blind.names, guided.names) == ([], ["Anna", "Zoe"])
    assert sorted((guided.names[track], start, end) for track, start, end in guided.turns) == turns
    assert np.corrcoef(guided.tracks[0], blind.tracks[1])[0, 1] > 0.9


def test_cleaned_microphones_say_whose_they_are(root):
    mix, rate = unmix.read(root / "samples/podcast.flac")
    turns = [(2 - track, start, end) for track, start, end in unmix.debleed(mix, rate).turns]
    assert unmix.debleed(mix, rate, turns=turns).speakers == [2, 1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"turns": [(0, 0, 1), (1, 50, 51)]}, "turn 2, from 50"),
        ({"turns": [(0, 0, 1), ("Ben", 1, 2)]}, "all names or all numbers"),
        ({"turns": [(-1, 0, 1)]}, "a whole number"),
        ({"turns": [(0, 0, 1), (1, 1, 2)], "sources": 3}, "2 speakers"),
    ],
)
def test_turns_that_do_not_fit_are_refused(mix, rate, options, message):
    with pytest.raises(ValueError, match=message):
        unmix.separate(mix, rate, **options)
