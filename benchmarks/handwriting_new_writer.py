"""What fine-tuning the demo on 50 digits of one of UNIPEN's writers gains, and what others lose."""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from runs import CHECKOUT, DATA
from timing import print_table

import keras_seq
from keras_seq.data import read_ink

SAMPLES, MIN_DIGITS, WRITERS = 50, 150, 8


def score(model, inks: list) -> list[float]:
    """The percentages that are misread, and that get a probability under 0.5."""
    best = [readings[0] for readings in model.readings(inks, 1)]
    wrong = [x.text != ink.label for x, ink in zip(best, inks, strict=True)]
    return [100 * np.mean(wrong), 100 * np.mean([x.probability < 0.5 for x in best])]


def main(run: Path, out: Path) -> None:
    by_writer = defaultdict(list)
    for ink in read_ink(DATA / "ink/unipen-train_r01_v07-subset.tar.xz", files="data/1a/*"):
        by_writer[ink.writer].append(ink)
    writers = sorted(x for x, inks in by_writer.items() if len(inks) >= MIN_DIGITS)[:WRITERS]
    others = list(read_ink(DATA / "ink/pendigits/pendigits-orig.tes.gz"))
    earlier, rows = keras_seq.load(run), {}
    before = score(earlier, others)
    for writer in writers:
        inks = list(np.random.default_rng(0).permutation(by_writer[writer]))
        given, rest = inks[:SAMPLES], inks[SAMPLES:]
        options = {"init": run, "out": out, "overwrite": True, "verbose": False}
        with keras_seq.tasks.get("handwriting").start(**options) as training:
            training.train(plan := training.plan(training.read(given)), previews=False)
        model = plan.evaluator.predictor
        rows[writer] = [*score(earlier, rest), *score(model, rest), *before, *score(model, others)]
    rows["Mean"] = list(np.mean(list(rows.values()), axis=0))
    groups = "Own, before", "Own, after", "Others, before", "Others, after"
    header = [f"{group}: {x}" for group in groups for x in ("misread", "not sure")]
    print_table(["Writer", *header], [[x, *(f"{y:.2f}" for y in rows[x])] for x in rows])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", type=Path, default=CHECKOUT / "saved_models/digits")
    with tempfile.TemporaryDirectory() as temporary:
        main(parser.parse_args().run, Path(temporary))
