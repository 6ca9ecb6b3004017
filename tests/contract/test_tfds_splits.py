"""A TFDS set's own splits are used alike by the tasks, and a run from before that still resumes."""

import json
from pathlib import Path

import pytest

from tests.cases import CASES
from tests.data.tfds_support import stored
from tests.support import topics

LABELS = ["Food", "-1", "=sport"]


def reviews(monkeypatch, labelled_test=True):
    import tensorflow_datasets as tfds

    features = {"text": tfds.features.Text(), "label": tfds.features.ClassLabel(names=LABELS)}
    splits = {
        name: [{"text": text, "label": label} for text, label in topics(size, seed=size)]
        for name, size in {"train": 40, "validation": 8, "test": 6}.items()
    }
    if not labelled_test:
        splits["test"] = [record | {"label": -1} for record in splits["test"]]
    return stored(monkeypatch, tfds.features.FeaturesDict(features), splits)


def read(task, source, **options):
    with CASES[task].start(**options) as run:
        return run.read(source)


@pytest.mark.parametrize("task", ["charlm", "classify"])
def test_its_validation_and_test_splits_are_the_defaults(task, monkeypatch):
    source = reviews(monkeypatch)
    named = read(task, source, validation=f"{source}@validation", test=f"{source}@test")
    assert read(task, source).fingerprints == named.fingerprints and "test" in named.parts
    assert list(read(task, source, test=0).parts) == ["train", "val"]


def test_a_test_split_without_labels_is_left_out(monkeypatch):
    source = reviews(monkeypatch, labelled_test=False)
    with pytest.warns(UserWarning, match="own test split is not used"):
        assert list(read("classify", source).parts) == ["train", "val"]


@pytest.mark.parametrize("old_format", [1, 2])
def test_an_older_run_resumes_without_the_test_split(old_format, monkeypatch):
    source = reviews(monkeypatch)
    record = {"format": old_format, "task": "classify"}
    record["options"] = {"test": None, "truncation": None, "normalize_unicode": old_format > 1}
    record["data"] = read("classify", source, test=0).fingerprints
    Path("run").mkdir()
    Path("run/run.json").write_text(json.dumps(record))
    assert read("classify", source, out="run", resume=True).fingerprints == record["data"]
