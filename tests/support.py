"""Made-up text, small options and subprocesses for the tests."""

import os
import random
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
# Tracing makes millions of objects, and Python's usual threshold has them all scanned too often.
# Frozen objects are not scanned on the way out either.
RARE_COLLECTION = "import atexit, gc; gc.set_threshold(100_000); atexit.register(gc.freeze)\n"
# A few tiny steps do not repay LLVM's optimising. XLA's own passes still run, and a process that is
# given the bare `environment()` compiles as a user's does.
QUICK_COMPILING = {"XLA_FLAGS": "--xla_backend_optimization_level=0"}
TINY = {"units": 16, "batch_size": 8, "truncation": 16, "steps": 3, "verbose": False}
GLIDES = {"u": (400, 1600), "d": (1600, 400), "é": (2500, 2500)}  # in hertz


def prose(lines=1500, seed=0):
    """Sentences from a small grammar, in several scripts and planes."""
    choose = random.Random(seed).choice
    parts = (
        ["The cat", "A dog", "Ёжик", "猫", "The 🦊"],
        ["sees", "chases", "forgets"],
        ["a bird", "the café", "<b>nothing</b>"],
    )
    return "".join(" ".join(map(choose, parts)) + ".\n" for _ in range(lines))


def environment(**variables):
    """That of a user's own shell: nothing has quietened TensorFlow yet, and the libraries that
    only the tests need, which Keras would spend seconds importing, are absent."""
    ours = "TF_CPP_MIN_LOG_LEVEL", "TF_ENABLE_ONEDNN_OPTS", *QUICK_COMPILING
    inherited = {x: y for x, y in os.environ.items() if x not in ours}
    return inherited | {"PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'tests/absent'}"} | variables


def python(code, *arguments, **variables):
    """Run `code` in a new process, and return what it printed."""
    command = [sys.executable, "-c", RARE_COLLECTION + textwrap.dedent(code), *map(str, arguments)]
    if variables.get("KERAS_BACKEND") == "jax":
        variables["PYTHONPATH"] = str(ROOT)
    variables = environment(**QUICK_COMPILING | variables)
    done = subprocess.run(command, capture_output=True, text=True, env=variables)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def usually(some, every):
    """Parameters for each of `every`, of which all but `some` are slow."""
    assert all(x in every for x in some)
    return [pytest.param(x, marks=[pytest.mark.slow] * (x not in some)) for x in every]


def train_only(monkeypatch):
    """Runs skip their export, samples and lag curves, which are half of a tiny run's time."""
    monkeypatch.setattr("keras_seq.tasks.base.run.Run.export", lambda *_: "")
    no_previews(monkeypatch)


def no_previews(monkeypatch):
    monkeypatch.setattr("keras_seq.training.monitor.Monitor.log_previews", lambda *_, **__: None)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def topics(count, seed=0, several=False):
    """(text, label) pairs, where one word among the filler gives each label away."""
    pick = random.Random(seed)
    cues = {"Food": ["bread", "борщ", "饭"], "-1": ["awful", "dreadful"], "=sport": ["goal", "ski"]}
    pairs = []
    for _ in range(count):
        labels = pick.sample(sorted(cues), pick.randint(1, 2) if several else 1)
        words = pick.choices(
            ["the", "a", "we", "saw", "it's", "then", "так", "!"], k=pick.randint(1, 8)
        )
        words += [pick.choice(cues[label]) for label in labels]
        pairs.append((" ".join(pick.sample(words, len(words))), labels if several else labels[0]))
    return pairs


def journeys(count, seed=0):
    """(tokens, tags) pairs. Only the word before a place tells its label."""
    pick, pairs = random.Random(seed), []
    places = ["Oslo", "New York", "Ёлки", "Rio de Janeiro", "東京"]
    for _ in range(count):
        tokens = pick.choices(["we", "i'd", "fly", "go", "then", "!"], k=pick.randint(1, 4))
        tags = ["O"] * len(tokens)
        for cue, label in pick.sample([("from", "FROM"), ("to", "=TO")], pick.randint(1, 2)):
            first, *rest = pick.choice(places).split()
            tokens += [cue, first, *rest]
            tags += ["O", f"B-{label}", *[f"I-{label}"] * len(rest)]
        pairs.append((tokens, tags))
    return pairs


def clustered(lines=600, seed=0):
    """Each line draws on one of three groups of words, and ends with any word."""
    pick = random.Random(seed)
    groups = ["cat dog fox ёж owl", "red blue green pink grey", "one two three four five"]
    every = " ".join(groups).split()
    own = (pick.choices(pick.choice(groups).split(), k=8) for _ in range(lines))
    return [" ".join([*words, pick.choice(every)]) for words in own]


def _summaries(folder):
    from tensorboard.backend.event_processing.event_file_loader import EventFileLoader

    files = Path(folder).rglob("*tfevents*")
    events = (x for path in files for x in EventFileLoader(str(path)).Load())
    return [x for event in events for x in event.summary.value]


def logged(folder, tag):
    """The tensors that TensorBoard holds under `tag`."""
    import tensorflow as tf

    return [tf.make_ndarray(x.tensor) for x in _summaries(folder) if x.tag == tag]


def tags(folder):
    return {x.tag for x in _summaries(folder)}


def scribbles(count, seed=0, text=False):
    """(strokes, label, writer) from a made-up alphabet of three shapes, by ten writers."""
    turn = np.linspace(0, 2 * np.pi, 12)
    shapes = {
        "o": [np.stack([np.cos(turn), np.sin(turn)], axis=1)],
        "v": [np.array([[-1, -1], [0, 1], [1, -1]])],
        "$": [np.array([[0, -1], [0, 1]]), np.array([[-1, 0], [1, 0]])],
    }
    draw, inks = np.random.default_rng(seed), []
    for number in range(count):
        label = "".join(draw.choice(list(shapes), draw.integers(2, 5) if text else 1))
        strokes = [
            stroke + draw.normal((2.6 * place, 0), 0.06, stroke.shape)
            for place, letter in enumerate(label)
            for stroke in shapes[letter]
        ]
        inks.append((strokes, label, f"w{number % 10}"))
    return inks


def reversed_pairs(count, seed=0):
    """Word for word, but back to front, which takes attention."""
    words = {"rot": "Red", "grün": "green", "Hund": "dog", "ёж": "猫", "<b>": "$x$", "und": "and"}
    draw = random.Random(seed)
    sentences = (draw.sample(list(words), draw.randint(1, 5)) for _ in range(count))
    return [(" ".join(x), " ".join(words[word] for word in x[::-1])) for x in sentences]


def whistles(count, seed=0, text=False, rate=8000):
    """((samples, rate), label, speaker) from a made-up language of three glides."""
    draw, clips = np.random.default_rng(seed), []
    for number in range(count):
        label = "".join(draw.choice(list(GLIDES), draw.integers(2, 4) if text else 1))
        parts = []
        for letter in label:
            hertz = np.linspace(*GLIDES[letter], int(rate * draw.uniform(0.14, 0.18)))
            tone = np.sin(2 * np.pi * np.cumsum(hertz * draw.uniform(0.95, 1.05)) / rate)
            parts.append(np.pad(0.3 * tone * np.hanning(len(tone)) ** 0.5, rate // 40))
        clips.append(((np.concatenate(parts).astype(np.float32), rate), label, f"s{number % 10}"))
    return clips


def keep_ngram_weights(monkeypatch):
    """With `init`, a classifier's n-grams otherwise learn in `plan`, before the first step."""
    from keras_seq.tasks.classify import ngrams

    monkeypatch.setattr(ngrams, "fit", lambda vectorizer, examples, earlier: earlier)
