"""Each task in miniature: made-up files, options for a run of seconds, and some predictions.

    case = CASES["classify"]
    result = case.run(case.write(folder), out="run")
    case.predict(result.model)

Importing this loads no TensorFlow.
"""

import importlib
import json
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

import keras_seq
from tests.support import (
    ROOT,
    clustered,
    journeys,
    prose,
    reversed_pairs,
    scribbles,
    topics,
    whistles,
)

EXAMPLE = ROOT / "examples/text_score"
CELLS = "elman", "jordan", "reservoir", "lstm", "gru"


def _written(folder, name, lines):
    (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return str(path)


# Each writes one file into `folder`, with `size` times the usual data, and returns `data`.


def charlm(folder, size=1, seed=0):
    return _written(folder, "book.txt", prose(round(150 * size), seed).splitlines())


def glove(folder, size=1, seed=0):
    return _written(folder, "corpus.txt", clustered(round(200 * size), seed))


def classify(folder, size=1, seed=0):
    rows = map(",".join, topics(round(120 * size), seed))
    return _written(folder, "tickets.csv", ["text,label", *rows])


def handwriting(folder, size=1, seed=0):
    inks = (
        {"strokes": [np.round(100 * x + 500, 2).tolist() for x in ink], "label": y, "writer": z}
        for ink, y, z in scribbles(round(60 * size), seed)
    )
    return _written(folder, "ink.jsonl", map(json.dumps, inks))


def forecast(folder, size=1, seed=0):
    draw, steps = np.random.default_rng(seed), np.arange(round(200 * size))
    days, offers = np.datetime64("2001-01-01") + steps, draw.random(len(steps)) < 0.3
    sales = 20 + 3 * np.sin(2 * np.pi * steps / 7) + 6 * np.roll(offers, 1)
    sales += draw.normal(0, 0.5, len(steps))
    rows = (f"{x},{y:d},{z:.2f}" for x, y, z in zip(days, offers.tolist(), sales, strict=True))
    return _written(folder, "sales.csv", ["date,offer,café", *rows])


def irregular(folder, size=1, seed=0):
    draw, rows = np.random.default_rng(seed), ["id,day,pulse,glycémie"]
    for series in range(round(40 * size)):
        level = draw.normal(70, 8)
        for day in np.cumsum(draw.uniform(0.1, 2, 8)):
            sugar = f"{draw.normal(level / 14, 0.2):.2f}" if draw.random() < 0.7 else ""
            rows.append(f"{series},{day:.2f},{draw.normal(level, 2):.1f},{sugar}")
    return _written(folder, "visits.csv", rows)


def translate(folder, size=1, seed=0):
    rows = map("\t".join, reversed_pairs(round(80 * size), seed))
    return _written(folder, "pairs.tsv", ["de\ten", *rows])


def speech(folder, size=1, seed=0):
    """The file is a table of the clips that lie in `folder`/clips."""
    Path(folder, "clips").mkdir(parents=True, exist_ok=True)
    rows = ["path,text,speaker"]
    for number, (sound, label, speaker) in enumerate(whistles(round(30 * size), seed)):
        soundfile.write(Path(folder, f"clips/{number}.wav"), *sound)
        rows.append(f"clips/{number}.wav,{label},{speaker}")
    return _written(folder, "clips.csv", rows)


def signals(folder, size=1, seed=0):
    """Each wave is slow, fast or noise, and its first channel has a large offset."""
    draw, rows = np.random.default_rng(seed), ["id,pressure,débit,label"]
    for number in range(round(60 * size)):
        label, rate = [("slow", 0.3), ("fast", 1.5), ("still", 0)][number % 3]
        for step in range(draw.integers(9, 15)):
            pressure, flow = draw.normal([1e6 + np.sin(rate * step), 0], 0.1)
            rows.append(f"{number},{pressure:.3f},{f'{flow:.3f}' if flow < 0.15 else ''},{label}")
    return _written(folder, "waves.csv", rows)


def tag(folder, size=1, seed=0):
    pairs = journeys(round(80 * size), seed)
    lines = (x for pair in pairs for x in (*map("\t".join, zip(*pair, strict=True)), ""))
    return _written(folder, "trips.conll", lines)


def text_score(folder, size=1, seed=0):
    """Each word's number is the count of its letters é."""
    draw = random.Random(seed)
    words = ("".join(draw.choices("ébcd", k=draw.randint(3, 7))) for _ in range(round(200 * size)))
    return _written(folder, "words.tsv", (f"{word}\t{word.count('é')}" for word in words))


def word_pairs(folder):
    """What `glove` is scored on."""
    return _written(folder, "rated.txt", ["cat ёж 9", "red pink 8", "cat two 1", "fox grey 2"])


# The stored runs' predictions are for these, so they must stay as they are.
TEXTS = ["The cat sees", "we saw борщ !", "", "rot Hund und ёж"]
TRIPS = ["we fly to New York", "from Ёлки to Köln !", "go"]
WORDS = ["cat", "ёж", "two"]
INKS = [[[[0, 0], [40, 90], [85, 5]]], [[[50, 0], [52, 99]], [[0, 48], [99, 50]]], [[[7, 7]]]]
SOUNDS = [
    (np.float32(0.3 * np.sin(np.linspace(*ends, size).cumsum()) * np.hanning(size)), 8000)
    for *ends, size in [(0.3, 1.3, 1300), (1.2, 0.3, 1500), (2, 2, 900)]
]
HISTORY = np.stack([np.arange(30) % 3 == 0, 20 + np.arange(30) % 7], axis=1).astype(float)
VISITS = {"day": [0.5, 1.25, 3.0], "pulse": [71.0, 68.0, 75.0], "glycémie": [5.1, np.nan, 4.8]}
DAYS = [1.0, 4.5]
WAVES = [
    np.stack([1e6 + np.sin(rate * np.arange(size)), np.resize([0.1, np.nan, -0.1], size)], axis=1)
    for rate, size in [(0.3, 12), (1.5, 9), (0.8, 3)]
]


def _padded(rows, filler, dtype=np.float32):
    longest = max(map(len, rows))
    return np.array([[*row, *[filler] * (longest - len(row))] for row in rows], dtype)


def _points(ink):
    return [[*xy, n == len(stroke)] for stroke in ink for n, xy in enumerate(stroke, 1)]


def _recognised(model, items):
    chances = (dict(readings) for readings in model.readings(items, len(model.labels)))
    ordered = [[found[label] for label in model.labels] for found in chances]
    return {"text": model.predict(items), "probabilities": ordered}


def _forecast(model):
    low, high = model.interval(HISTORY)
    return {"forecast": [model.predict(HISTORY)], "low": [low], "high": [high]}


def _tagged(model):
    tags, probabilities = zip(*model.tag([text.split() for text in TRIPS]), strict=True)
    return {"tags": _padded(tags, "", str), "probabilities": _padded(probabilities, 0)}


def _expected(model):
    return {name: [x] for name, x in model.predict(VISITS, DAYS)._asdict().items()}


@dataclass(frozen=True)
class Case:
    write: Callable[..., str]
    options: dict
    cells: tuple  # those that apply; (None,) for a task without the option
    metrics: set  # that `evaluate` must give
    answers: Callable[..., dict]  # the predictor's, under the names that the export gives them
    requests: dict  # the same questions for the export: each signature's inputs

    @property
    def task(self):
        return self.write.__name__

    @property
    def instance(self):
        return keras_seq.tasks.get(self.task)

    def run(self, data, **options):
        module = getattr(keras_seq.tasks, self.task, None)  # as users call a built-in task
        return (module or self.instance).run(data, **self.options | options)

    def start(self, **options):
        return self.instance.start(**self.options | options)

    def train(self, data, **options):
        """Only the stages up to training, which take half the time of a whole run."""
        with self.start(**options) as run:
            plan = run.plan(run.read(data))
            run.train(plan, previews=False)
        return keras_seq.Result({}, run.folder.path, plan.evaluator.predictor)

    def predict(self, model):
        """A dict of nested lists, of strings or of numbers, for fixed inputs."""
        return {name: np.asarray(x).tolist() for name, x in self.answers(model).items()}


def assert_agree(found, expected, tolerance=1e-4):
    """`found` has all of `expected`, which is as `Case.predict` gives it."""
    for name, values in expected.items():
        if np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(found[name], values, tolerance, tolerance, err_msg=name)
        else:
            assert found[name] == values, name


_QUICK = {"steps": 6, "verbose": False}
_NETWORK = _QUICK | {"units": 8, "batch_size": 8}
_ONE_LAYER = _NETWORK | {"layers": 1}
_RECOGNITION = {"accuracy", "cer", "wer"}
_SAMPLING = {"temperature": np.float32(1), "top_k": np.int32(0), "top_p": np.float32(1)}
_SAMPLING |= {"length": np.int32(12), "seed": np.int64(3), "samples": np.int32(1)}

_CASES = (
    Case(
        charlm,
        _NETWORK | {"truncation": 16},
        (*CELLS, "window"),
        {"loss", "bpc"},
        lambda model: {
            "text": [model.generate("The", 12, temperature=1, seed=3)],
            "log_probability": model.score(TEXTS),
        },
        {"serving_default": {"prime": "The", **_SAMPLING}, "score": {"texts": TEXTS}},
    ),
    Case(
        glove,
        _QUICK | {"dim": 8, "steps": 40},
        (None,),
        {"spearman"},
        lambda model: {"vectors": [model[word] for word in WORDS]},
        {"serving_default": {"words": WORDS}},
    ),
    Case(
        classify,
        _NETWORK | {"dim": 8, "bidirectional": False},
        CELLS,
        {"accuracy", "macro_f1"},
        lambda model: {"labels": model.predict(TEXTS), "probabilities": model.predict_proba(TEXTS)},
        {"serving_default": {"texts": TEXTS}},
    ),
    Case(
        handwriting,
        _ONE_LAYER | {"bidirectional": False},
        CELLS,
        _RECOGNITION,
        lambda model: _recognised(model, INKS),
        {"serving_default": {"points": _padded(list(map(_points, INKS)), [0, 0, -1])}},
    ),
    Case(
        forecast,
        _NETWORK | {"truncation": 16, "horizon": 2, "target": "café"},
        (*CELLS, "window"),
        {"mse", "mae", "nrmse", "mase"},
        _forecast,
        {"serving_default": {"readings": HISTORY[None]}},
    ),
    Case(
        irregular,
        _NETWORK,
        (None,),
        {"nll", "mse", "coverage"},
        _expected,
        {
            "serving_default": {
                "at": np.array([DAYS]),
                "times": np.array([VISITS["day"]]),
                "values": np.array([VISITS["pulse"], VISITS["glycémie"]]).T[None],
            }
        },
    ),
    Case(
        tag,
        _NETWORK | {"dim": 8, "bidirectional": False},
        CELLS,
        {"accuracy", "span_f1"},
        _tagged,
        {"serving_default": {"texts": TRIPS}},
    ),
    Case(
        translate,
        _ONE_LAYER | {"beam": 2},
        CELLS,
        {"bleu", "chrf"},
        lambda model: {"translation": model.predict(TEXTS)},
        {"serving_default": {"texts": TEXTS}},
    ),
    Case(
        signals,
        _NETWORK,
        CELLS,
        {"accuracy", "macro_f1"},
        lambda model: {"labels": model.predict(WAVES), "probabilities": model.predict_proba(WAVES)},
        {
            "serving_default": {
                "values": np.array([[*x, *[[np.nan] * 2] * (12 - len(x))] for x in WAVES])
            }
        },
    ),
    Case(
        speech,
        _ONE_LAYER | {"bidirectional": False},
        CELLS,
        _RECOGNITION,
        lambda model: _recognised(model, SOUNDS),
        {
            "serving_default": {
                "waveform": _padded([samples for samples, _ in SOUNDS], 0),
                "lengths": np.int32([len(samples) for samples, _ in SOUNDS]),
                "rate": np.int32([rate for _, rate in SOUNDS]),
            }
        },
    ),
)
CASES = {case.task: case for case in _CASES}


@dataclass(frozen=True)
class Change:
    """Makes later data, in which a new label, word or character has replaced an old one."""

    old: str
    new: str
    added: str
    known: Callable[..., Any]  # a predictor's labels, words or characters

    def write(self, case, folder):
        path = Path(case.write(folder, seed=1))
        path.write_text(path.read_text("utf-8").replace(self.old, self.new), "utf-8")
        return str(path)


def _target_characters(model):
    return "".join(model.keras_model.design.target["pieces"])


CHANGES = {
    "charlm": Change("dog", "dȫg", "ȫ", attrgetter("characters")),
    "glove": Change("fox", "lynx", "lynx", attrgetter("words")),
    "classify": Change(",Food", ",Drink", "Drink", attrgetter("labels")),
    "handwriting": Change('"label": "o"', '"label": "0"', "0", attrgetter("labels")),
    "signals": Change(",fast", ",quick", "quick", attrgetter("labels")),
    "speech": Change(".wav,u,", ".wav,0,", "0", attrgetter("labels")),
    "tag": Change("FROM", "VIA", "VIA", attrgetter("labels")),
    "translate": Change("dog", "σκύλος", "λ", _target_characters),
}

sys.path.append(str(EXAMPLE))
keras_seq.tasks.register(importlib.import_module("text_score").TextScore)
_EXAMPLE_CASE = Case(
    text_score,
    _NETWORK,
    CELLS,
    {"r2", "mae"},
    lambda model: {"scores": model.predict(TEXTS)},
    {"serving_default": {"texts": TEXTS}},
)
EVERY_CASE = CASES | {"text_score": _EXAMPLE_CASE}
