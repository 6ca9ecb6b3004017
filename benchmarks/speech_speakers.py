"""Runs `speech_digits_unheard.toml` with each speaker left out in turn, or with those named."""

import argparse
import statistics
import tempfile
from pathlib import Path

from runs import RECIPES
from timing import machine, print_table

from keras_seq.data import read_clips
from keras_seq.data.io.source import matches_pattern
from keras_seq.tasks import speech
from keras_seq.tasks.base.recipes import read_recipe

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speakers", nargs="*")
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    given = parser.parse_args()
    _, options = read_recipe(RECIPES / "speech_digits_unheard.toml")
    clips = read_clips(options.pop("data"), name_pattern=options["name_pattern"])
    scores = {}
    with tempfile.TemporaryDirectory() as temporary:
        for speaker in given.speakers or sorted({str(clip.speaker) for clip in clips}):
            out = (given.keep or Path(temporary)) / speaker
            result = speech.run(clips, **options | {"test_speakers": [speaker], "out": out})
            # The defaults were chosen without these clips, and with the speaker's others.
            fresh = [
                x for x in clips if x.speaker == speaker and matches_pattern(x.place, "*_[0-4].wav")
            ]
            scores[speaker] = (
                result.metrics["test_accuracy"],
                result.model.evaluate(fresh)["accuracy"],
            )
    scores["mean"] = tuple(map(statistics.mean, zip(*scores.values(), strict=True)))
    print(machine())
    rows = [[name, *(f"{100 * x:.1f}" for x in both)] for name, both in scores.items()]
    print_table(["Left out", "Accuracy on all their clips", "On takes 0 to 4"], rows)
