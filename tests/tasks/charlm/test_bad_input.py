import json
import shutil
from pathlib import Path

import pytest

import keras_seq
from keras_seq import InputError
from keras_seq.runs.folder import FORMAT, RunFolder
from keras_seq.tasks import charlm
from tests.support import TINY, contents, prose


def refused(words, data=None, **options):
    before, entries = contents("."), set(Path().rglob("*"))
    with pytest.raises(InputError, match=words):
        charlm.run([prose()] if data is None else data, **options)
    assert contents(".") == before and set(Path().rglob("*")) == entries


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"unit": 3}, "Did you mean 'units'"),
        ({"cell": "rnn"}, "'elman'"),
        ({"cell": lambda units: units}, "must return a keras_seq.cells.Cell"),
        ({"cell": "elman", "cell_options": {"decay": 0.5}}, "'activation'"),
        ({"cell": "jordan", "cell_options": {"decay": 1.5}}, "decay=1.5"),
        ({"cell": "elman", "cell_options": {"activation": "tahn"}}, "tahn"),
        ({"units": 0}, "units=0"),
        ({"units": 10**6}, "at most 16,384"),
        ({"layers": 1.5}, "whole number"),
        ({"feedback": True}, "layers to 2"),
        ({"minutes": 0}, "above 0"),
        ({"minutes": float("inf")}, "minutes=inf"),
        ({"steps": "10"}, "steps='10'"),
        ({"dropout": 1}, "below 1"),
        ({"truncation": (8, 4)}, "k1 <= k2"),
        ({"validation": 1.0}, "validation=1.0"),
        ({"validation": 0.6, "test": 0.4}, "nothing to train on"),
        ({"validation": "absent.txt"}, "absent.txt"),
        ({"encoding": "rot13"}, "not a text encoding"),
        ({"resume": True}, "needs out"),
        ({"cell": "reservoir", "readout": "ridge"}, "gradient descent"),
        ({"init": "absent"}, "not a run"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_option_is_named_and_nothing_is_written(options, words):
    refused(words, **options)


def test_too_little_text_is_told_the_minimum():
    refused("minimum is 100", ["short text"])


def test_an_out_that_is_taken_is_left_alone(trained):
    shutil.copytree(trained.path, "run")
    Path("file").touch()
    Path("project/logs").mkdir(parents=True)
    Path("foreign").mkdir(), Path("foreign/run.json").write_text("[]")
    refused("resume.*overwrite", out="run")
    refused("not a folder", out="file/run")
    refused("has logs", out="project", overwrite=True)
    refused("Cannot read", out="foreign", overwrite=True)
    refused("no file", "absent.txt", out="run", overwrite=True)
    refused("another folder", out="run", init="run", overwrite=True)
    refused("other data", [prose(seed=9)], out="run", resume=True)
    refused("has units=48", out="run", resume=True, units=49)
    refused("already taken 160", out="run", resume=True, steps=20)
    with RunFolder("run").locked():
        refused("Another run", out="run", overwrite=True, **TINY)
    Path("run/checkpoints/latest.npz").write_bytes(b"PK\3\4 cut short")
    refused("damaged", out="run", resume=True)


def test_a_folder_that_cannot_be_loaded_says_why(trained):
    with pytest.raises(InputError, match=r"no run\.json"):
        keras_seq.load(".")
    shutil.copytree(trained.path, "run")
    Path("run/model.keras").write_bytes(b"damaged")
    with pytest.raises(InputError, match="Cannot open"):
        keras_seq.load("run")
    stored = json.loads(Path("run/run.json").read_text())
    changes = ({"format": FORMAT + 1}, f"format {FORMAT + 1}"), ({"task": "os"}, "unknown task")
    for change, words in changes:
        Path("run/run.json").write_text(json.dumps(stored | change))
        with pytest.raises(InputError, match=words):
            keras_seq.load("run")
