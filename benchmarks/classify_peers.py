"""fastText, and TF-IDF with logistic regression, on the data of the `classify_*_default` recipes.

Each picks its settings on our run's validation texts, and then learns from those too, if they
were taken from the training data.
"""

import re
import tempfile
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path

import fasttext
import numpy as np
from runs import RECIPES
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from timing import print_table

from keras_seq.data.text.labelled import LabelledTexts
from keras_seq.tasks import classify
from keras_seq.tasks.base.recipes import read_recipe
from keras_seq.tasks.classify.data import read_splits

TOKEN = r"\w+|[^\w\s]"


def tfidf(train: LabelledTexts, test: LabelledTexts, costs: list[float]) -> list[float]:
    words = TfidfVectorizer(token_pattern=TOKEN, ngram_range=(1, 2), sublinear_tf=True)
    matrices = words.fit_transform(train.texts), words.transform(test.texts)
    known, held = zip(matrices, (np.ravel(train.labels), np.ravel(test.labels)), strict=True)
    models = (LogisticRegression(C=cost, solver="newton-cg", tol=1e-6) for cost in costs)
    return [model.fit(*known).score(*held) for model in models]


def fast(
    train: LabelledTexts, test: LabelledTexts, settings: list[tuple[int, float]]
) -> list[float]:
    def lines(data: LabelledTexts, path: Path) -> str:
        with path.open("w", encoding="utf-8") as file:
            for row in np.random.default_rng(0).permutation(len(data)):
                tokens = re.findall(TOKEN, data.texts[row].lower())
                print(f"__label__{data.labels[row][0]}", *tokens, file=file)
        return str(path)

    with tempfile.TemporaryDirectory() as folder:
        known, held = lines(train, Path(folder, "train")), lines(test, Path(folder, "test"))
        fixed = {"wordNgrams": 2, "dim": 32, "thread": 1, "verbose": 0}
        models = (fasttext.train_supervised(known, epoch=x, lr=y, **fixed) for x, y in settings)
        # It leaves out the texts whose label it does not know.
        return [size * right / len(test) for size, right, _ in (x.test(held) for x in models)]


PEERS: dict[str, tuple[Callable[..., list[float]], list]] = {
    "fastText": (fast, list(product((5, 25), (0.2, 0.8)))),
    "TF-IDF": (tfidf, [3, 30, 300]),
}

rows = []
for recipe in sorted(RECIPES.glob("classify_*_default.toml")):
    options = read_recipe(recipe)[1]
    splits = read_splits(options.pop("data"), classify.Options(**options))
    train, val, test = (splits.parts[name] for name in ("train", "val", "test"))
    both = LabelledTexts("", train.texts + val.texts, train.labels + val.labels)
    rows.append([recipe.stem])
    for peer, grid in PEERS.values():
        began, best = time.perf_counter(), grid[np.argmax(peer(train, val, grid))]
        (accuracy,) = peer(both if splits.val_from_train else train, test, [best])
        rows[-1] += [f"{100 * accuracy:.1f}", f"{time.perf_counter() - began:.0f}"]
print_table(["Recipe", *(name for peer in PEERS for name in (peer, "Seconds"))], rows)
