"""Joins spoken digits into strings, and runs `speech_digit_strings.toml` on them.

A string is 2 to 7 clips of one speaker, end to end with no pause put between them.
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
from keras_seq.tasks.recipes import read_recipe, run_recipe

RECIPE = RECIPES / "speech_digit_strings.toml"
# The recipe's option, the takes of each digit that it draws on, and its number of strings.
PARTS = [("data", range(8, 50), 5000), ("validation", range(5, 8), 200), ("test", range(5), 1000)]


def write_strings(table: Path, clips: list[Clip], count: int, seed: int) -> None:
    random, speakers = np.random.default_rng(seed), sorted({str(clip.speaker) for clip in clips})
    table.with_suffix("").mkdir(parents=True, exist_ok=True)
    rows = [("path", "text", "speaker")]
    for number in range(count):
        speaker, name = speakers[number % len(speakers)], f"{table.stem}/{number}.wav"
        own = [clip for clip in clips if clip.speaker == speaker]
        drawn = [own[x] for x in random.choice(len(own), random.integers(2, 8), replace=False)]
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
    for seed, (option, takes, count) in enumerate(PARTS):
        some = [x for x in every if int(Path(x.place).stem.rpartition("_")[2]) in takes]
        write_strings(Path(options[option]), some, count, seed)
    if not given.write_only:
        with tempfile.TemporaryDirectory() as temporary:
            found = run_recipe(RECIPE, out=given.keep or temporary).metrics
        print(machine())
        names = "val_wer", "test_wer", "test_accuracy"
        header = ["Validation word error", "Test word error", "Test strings wholly right"]
        print_table(header, [[f"{100 * found[name]:.2f}" for name in names]])
