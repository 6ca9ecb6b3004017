"""What a language model of the labels does to UNIPEN's words that training had, and to the others.

A fifth of the lexicon is withheld from training and from validation, so only the test has many
unseen words.
"""

import argparse
import tempfile
import zlib
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein
from runs import RECIPES
from timing import machine, print_table

import keras_seq
from keras_seq.data.ink import Ink
from keras_seq.tasks.base.recipes import read_recipe

OPTIONS = {"mode": "text", "units": 96, "steps": 3000, "seed": 0, "language_model": "labels"}


def splits() -> tuple[list[Ink], list[Ink], list[Ink]]:
    """The training, validation and test inks."""
    _, recipe = read_recipe(RECIPES / "handwriting_unipen_words.toml")
    train, validation, test = [], [], []
    for ink in keras_seq.data.read_ink(recipe["data"], files=recipe["files"]):
        if ink.writer in recipe["test_writers"]:
            test.append(ink)
        elif zlib.crc32(ink.label.casefold().encode()) % 5:
            (validation if ink.writer in recipe["validation_writers"] else train).append(ink)
    return train, validation, test


def figures(truths: np.ndarray, greedy: np.ndarray, searched: np.ndarray) -> list[str]:
    before, after = (
        np.array(list(map(Levenshtein.distance, truths, readings)))
        for readings in (greedy, searched)
    )
    added = after - before
    counts = before.sum(), after.sum(), added.sum(), added.std() * len(added) ** 0.5
    characters = sum(map(len, truths))
    return [f"{len(truths):,}", *(f"{100 * count / characters:.2f}" for count in counts)]


def main(out: Path) -> None:
    train, validation, test = splits()
    resume = (out / "run.json").exists()
    result = keras_seq.tasks.handwriting.run(
        train, validation=validation, out=out, resume=resume, **OPTIONS
    )
    report = result.model.make_report(test)
    texts = np.array([report.truths, report.greedy, report.readings])
    seen = np.isin(texts[0], [ink.label for ink in train])
    groups = {"All": seen | ~seen, "Seen": seen, "Unseen": ~seen}
    print_table(
        ["Test words", "Count", "Greedy", "With the model", "Difference", "Standard error"],
        [[name, *figures(*texts[:, rows])] for name, rows in groups.items()],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder for the run; one in it is resumed")
    given = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as temporary:
        main(given.keep or Path(temporary))
