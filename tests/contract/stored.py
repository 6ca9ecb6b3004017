"""Tiny runs that an earlier keras_seq wrote into `stored_runs/`, and how they were made.

    python -m tests.contract.stored NAME ...

Each was interrupted shortly before its end, and lies beside its data, its predictions, and those
after it was resumed. Make one when a task or a format is new, and never again: a run that no longer
opens is a fault in the code. Those of `translate`, `speech` and later tasks are from the commit
that added them here, those on decomposed text with copies from 0472559, and the others from the
release 9a3fbf3.
"""

import json
import shutil
import sys
import unicodedata
from contextlib import chdir, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

import keras_seq
from tests.cases import CASES, INKS
from tests.support import scribbles, train_only

FOLDER = Path(__file__).with_name("stored_runs").resolve()
STEPS_LEFT = 3

_LEARNING = {"steps": 63, "learning_rate": 0.03, "precision": "float32"}
OPTIONS = {
    "charlm": _LEARNING | {"cell": "lstm"},
    "classify": _LEARNING | {"cell": "gru", "bidirectional": True},
    "custom": _LEARNING | {"loss": "mse", "truncation": 5, "verbose": False},
    "forecast": _LEARNING | {"cell": "jordan"},
    "glove": {"steps": 123},
    "handwriting": _LEARNING | {"cell": "elman", "bidirectional": True},
    "handwriting-text": _LEARNING | {"cell": "gru", "mode": "text", "words": ["ov", "v$", "$$o"]},
    "irregular": _LEARNING,
    "signals": _LEARNING | {"cell": "gru", "units": 4, "refit": False},
    "speech": _LEARNING | {"cell": "reservoir", "readout": "gradient", "units": 16},
    "tag": _LEARNING | {"cell": "elman", "steps": 163, "units": 12, "dropout": 0.1},
    "translate": _LEARNING | {"cell": "gru", "steps": 163, "units": 12, "dropout": 0},
}
OPTIONS |= {f"{task}-decomposed": OPTIONS[task] for task in ("charlm", "classify")}
OPTIONS["tag"] |= {"refit": False}
OPTIONS["glove-decomposed"] = OPTIONS["glove"] | {"min_count": 3}
WAVES = np.float32(np.sin(np.arange(12 * 10 * 2) ** 1.1).reshape(12, 10, 2))


def task_of(name):
    return name.partition("-")[0]


@cache
def opened(name):
    """Its predictor, which no test may change."""
    return keras_seq.load(FOLDER / name / "run")


def predictions(name, model):
    if name == "custom":
        return {"outputs": model.predict(WAVES[:2]).tolist()}
    if name == "handwriting-text":
        texts, chances = zip(*(best for (best,) in model.readings(INKS, 1)), strict=True)
        return {"texts": list(texts), "probabilities": list(chances)}
    if name.endswith("-decomposed"):
        texts = [unicodedata.normalize("NFD", x) for x in ("ёж", "Ёжик sees the café", "한글 ski")]
        if name.startswith("glove"):
            return {"vectors": model[texts[0]].tolist(), "words": model.words}
        answers = model.score if name.startswith("charlm") else model.predict_proba
        return {"answers": answers(texts).tolist()}
    return CASES[name].predict(model)


def _custom_source():
    import keras

    keras.utils.set_random_seed(0)
    recurrent = keras_seq.layers.GRU(4, return_sequences=True)
    model = keras.Sequential([keras.Input((None, 2)), recurrent, keras.layers.Dense(1)])
    return model, (WAVES, np.roll(WAVES[..., :1], 1, axis=1))


def run(name, **more):
    """On the data in the working directory."""
    if name == "custom":
        return keras_seq.train(*_custom_source(), out="run", **OPTIONS[name] | more)
    (data,) = Path("data").glob("*.*")
    return CASES[task_of(name)].run(str(data), out="run", **OPTIONS[name] | more)


def train(name, **more):
    """As `run`, without the export and the scores."""
    if name == "custom":
        with pytest.MonkeyPatch.context() as patch:
            train_only(patch)
            return run(name, **more)
    (data,) = Path("data").glob("*.*")
    return CASES[task_of(name)].train(str(data), out="run", **OPTIONS[name] | more)


def _write_data(name):
    if name == "handwriting-text":
        Path("data").mkdir()
        inks = (
            json.dumps({"strokes": [np.int32(20 * x).tolist() for x in ink], "label": label})
            for ink, label, _ in scribbles(40, text=True)
        )
        Path("data/ink.jsonl").write_text("\n".join(inks), encoding="utf-8")
    elif name.endswith("-decomposed"):
        path = Path(CASES[task_of(name)].write("data", 0.2))
        first, *lines = path.read_text(encoding="utf-8").replace("saw", "한글").splitlines()
        text = "\n".join([first, *[*lines, f"once {lines[0]}"] * 3, ""])
        path.write_text(unicodedata.normalize("NFD", text), encoding="utf-8")
    elif name != "custom":
        CASES[name].write("data", 0.5)


def make(name):
    from keras_seq.training.loop import Loop

    if (folder := FOLDER / name).exists():
        sys.exit(f"{folder} exists, and is of use only as it was written.")
    last, ending = OPTIONS[name]["steps"] - STEPS_LEFT, Loop._get_ending
    with TemporaryDirectory() as scratch, chdir(scratch), pytest.MonkeyPatch.context() as patch:
        train_only(patch)
        _write_data(name)
        with pytest.MonkeyPatch.context() as early, suppress(KeyboardInterrupt):
            early.setattr(
                Loop, "_get_ending", lambda x: "interrupted" if x.step == last else ending(x)
            )
            run(name)
        shutil.copytree(".", folder, ignore=shutil.ignore_patterns("logs", ".lock"))
        found = {"stored": predictions(name, keras_seq.load("run"))}
        found["resumed"] = predictions(name, run(name, resume=True).model)
    (folder / "predictions.json").write_text(json.dumps(found) + "\n", encoding="utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        make(name)
