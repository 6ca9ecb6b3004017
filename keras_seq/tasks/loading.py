"""Opens a run folder as its task's predictor."""

import importlib
import os
from contextlib import nullcontext
from typing import Any, Literal, TypeAlias, get_args

from keras_seq import tasks
from keras_seq._startup import load_keras
from keras_seq.errors import InputError, check_choice
from keras_seq.runs.folder import RunFolder

Device: TypeAlias = Literal["auto", "cpu", "gpu"]

_TASKS = (*tasks.__all__, "custom")


def load(path: str | os.PathLike[str], *, device: Device = "auto") -> Any:
    """The predictor of the run at `path`, with its best weights. No code in the folder is run.

    It runs on `device`: "cpu", "gpu", or "auto" for a GPU if there is one.
    """
    check_choice("device", device, get_args(Device))
    folder = RunFolder(path)
    record = folder.read()
    if record.task not in _TASKS:
        raise InputError(f"{path} is a run of the unknown task {record.task!r}. Upgrade keras_seq.")
    load_keras()
    from keras_seq.training.devices import float32_policy, loading_on

    with loading_on(device), nullcontext() if record.task == "custom" else float32_policy():
        module = importlib.import_module(f"keras_seq.tasks.{record.task}.predictor")
        return module.load(folder, record)
