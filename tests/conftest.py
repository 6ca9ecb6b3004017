import gc
import os
import signal
from pathlib import Path

import pytest

import keras_seq
from keras_seq._startup import load_keras
from tests.support import RARE_COLLECTION, TINY, prose, train_only

os.environ["NO_GCE_CHECK"] = "true"
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
exec(RARE_COLLECTION)


def pytest_collectstart():
    load_keras()  # not on import, since the process that hands out the tests has no use for it


def pytest_sessionfinish():
    gc.freeze()  # or pytest ends by scanning every traced graph several times


@pytest.fixture(autouse=True)
def _scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def training_only(monkeypatch):
    train_only(monkeypatch)


@pytest.fixture(scope="session")
def shared_data():
    root = Path(__file__).parents[1]
    folder = root / os.environ.get("KERAS_SEQ_DATA", "../shared/data")
    if not folder.is_dir():
        pytest.skip(f"the public data sets are not in {folder}; set KERAS_SEQ_DATA")
    return folder


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A small finished run, which no test may change."""
    out = tmp_path_factory.mktemp("trained") / "run"
    options = TINY | {"units": 48, "steps": 160, "batch_size": 16}
    return keras_seq.tasks.charlm.run([prose()], out=out, test=0.05, **options)
