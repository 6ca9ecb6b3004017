"""Joins spoken digits into strings, and runs `speech_digit_strings.toml` on them.

A string is up to 7 clips of one speaker, end to end with no pause put between them. A test string
has at least 2, and the single test clips are scored apart.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from runs import DATA, RECIPES
from timing import machine, print_table

from keras_seq.data import read_clips
from keras_seq.data.audio import Clip
from keras_seq.tasks.base.recipes import read_recipe, run_recipe

RECIPE = RECIPES / "speech_digit_strings.toml"
# By the recipe's option: the takes of each digit that it draws on, its number of strings, and their
# fewest digits. A model that has never heard a digit alone reads one as two.
PARTS = {
    "data": (range(8, 50), 5000, 1),
    "validation": (range(5, 8), 200, 1),
    "test": (range(5), 1000, 2),
}


def write_strings(table: Path, clips: list[Clip], count: int, fewest: int, seed: int) -> None:
    random, speakers = np.random.default_rng(seed), sorted({str(clip.speaker) for clip in clips})
    table.with_suffix("").mkdir(parents=True, exist_ok=True)
    rows = [("path", "text", "speaker")]
    for number in range(count):
        speaker, name = speakers[number % len(speakers)], f"{table.stem}/{number}.wav"
        own = [clip for clip in clips if clip.speaker == speaker]
        digits = random.integers(fewest, 8)
        drawn = [own[x] for x in random.choice(len(own), digits, replace=False)]
        soundfile.write(table.parent / name, np.hstack([x.samples for x in drawn]), drawn[0].rate)
        rows.append((name, " ".join(str(clip.label) for clip in drawn), speaker))
    with table.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write-only", action="store_true", help="make the strings, and stop")
    parser.add_argument("--keep", type=Path, help="a folder for the run")
    given = parser.parse_args()
    _, options = read_recipe(RECIPE)
    every = read_clips(DATA / "speech/fsdd.tar.xz", name_pattern="{label}_{speaker}_*")
    every.sort(key=lambda clip: clip.place)
    clips = {}
    for seed, (option, (takes, count, fewest)) in enumerate(PARTS.items()):
        clips[option] = [x for x in every if int(Path(x.place).stem.rpartition("_")[2]) in takes]
        write_strings(Path(options[option]), clips[option], count, fewest, seed)
    if not given.write_only:
        with tempfile.TemporaryDirectory() as temporary:
            result = run_recipe(RECIPE, out=given.keep or temporary)
            found = {
                "Validation word error": result.metrics["val_wer"],
                "Test word error": result.metrics["test_wer"],
                "Test strings wholly right": result.metrics["test_accuracy"],
                "Word error on single test clips": result.model.evaluate(clips["test"])["wer"],
            }
        print(machine())
        print_table(list(found), [[f"{100 * value:.2f}" for value in found.values()]])
