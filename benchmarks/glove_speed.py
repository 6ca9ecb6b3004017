"""`glove` on `enwiki-10m`, from text to a file of vectors, beside Stanford's four programs."""

import argparse
import gzip
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from runs import DATA, run
from timing import print_table

from keras_seq.embeddings import WordVectors, count
from keras_seq.embeddings.count_files import read_counts
from keras_seq.embeddings.native import count_cores

SETTINGS = "--tokenizer whitespace --dim 50 --window 15 --min-count 5 --x-max 10 --epochs 15"
QUESTIONS = "questions-words.txt", "EN-MEN-TR-3k.txt", "wordsim353.tsv", "simlex999.txt"
STANFORD = (  # each program with its flags, its input and its output
    ("vocab_count -min-count 5", "text", "vocab.txt"),
    ("cooccur -memory 4 -vocab-file vocab.txt -window-size 15", "text", "counted.bin"),
    ("shuffle -memory 4", "counted.bin", "shuffled.bin"),
    (
        f"glove -threads {count_cores()} -input-file shuffled.bin -vocab-file vocab.txt -x-max 10 "
        "-iter 15 -vector-size 50 -binary 0 -save-file vectors",
        "text",
        "log",
    ),
)


def stanford(programs: Path, folder: Path) -> float:
    began = time.perf_counter()
    for line, source, result in STANFORD:
        program, *flags = f"{line} -verbose 0".split()
        with (folder / source).open("rb") as stdin, (folder / result).open("wb") as stdout:
            arguments = [programs.resolve() / program, *flags]
            subprocess.run(arguments, stdin=stdin, stdout=stdout, cwd=folder, check=True)
    return time.perf_counter() - began


def compare_counts(folder: Path) -> None:
    theirs = read_counts(folder / "counted.bin", None, 1.0, "utf-8")
    ours = count(folder / "text", tokenizer="whitespace", min_count=5)
    assert ours.words == theirs.words and len(ours) == len(theirs)
    error = 0.0
    for x, y in zip(ours.tiles.blocks(), theirs.tiles.blocks(), strict=True):
        assert np.array_equal(x[["word", "context"]], y[["word", "context"]])
        error = max(error, abs(x["count"] / y["count"] - 1).max())
    print(f"The same {len(ours.words):,} words and {len(ours):,} pairs, within {error:.0e}\n")


def scores(path: Path) -> list[str]:
    vectors = WordVectors.load(path)
    analogies, *ratings = (vectors.evaluate(DATA / "glove/eval" / name) for name in QUESTIONS)
    return [f"{analogies['analogy_accuracy']:.1%}", *(f"{x['spearman']:.3f}" for x in ratings)]


def main(programs: Path | None, optimizers: list[str], folder: Path) -> None:
    with gzip.open(DATA / "glove/enwiki-10m.txt.gz") as packed, (folder / "text").open("wb") as to:
        shutil.copyfileobj(packed, to)
    rows = []
    for name in optimizers:
        flags = *SETTINGS.split(), "--optimizer", name, "--save-vectors", folder / "ours.txt"
        done = run("glove", folder / "text", *flags)
        figures = f"{done.seconds:.1f}", f"{done.record['metrics']['train_loss']:.4f}"
        rows.append([f"keras_seq, {name}", *figures, *scores(folder / "ours.txt")])
    if programs:
        seconds = stanford(programs, folder)
        rows.append(["Stanford", f"{seconds:.1f}", "", *scores(folder / "vectors.txt")])
        compare_counts(folder)
    print_table(["Trainer", "Seconds", "Cost", "Analogies", "MEN", "WordSim", "SimLex"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stanford", type=Path, help="the folder of Stanford's built programs")
    parser.add_argument("--optimizers", nargs="+", default=["numba", "keras"])
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(chosen.stanford, chosen.optimizers, Path(scratch))
