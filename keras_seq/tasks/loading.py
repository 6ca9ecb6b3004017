"""Opens a run folder as its task's predictor."""

import importlib
import os
from typing import Any

from keras_seq import tasks
from keras_seq._startup import load_keras
from keras_seq.errors import InputError
from keras_seq.runs.folder import RunFolder

_TASKS = (*tasks.__all__, "custom")


def load(path: str | os.PathLike[str]) -> Any:
    """The predictor of the run at `path`, with its best weights. No code in the folder is run."""
    folder = RunFolder(path)
    record = folder.read()
    if record.task not in _TASKS:
        raise InputError(f"{path} is a run of the unknown task {record.task!r}. Upgrade keras_seq.")
    load_keras()
    return importlib.import_module(f"keras_seq.tasks.{record.task}.predictor").load(folder, record)
