"""Opens a run folder as its task's predictor."""

import os
from typing import Any, Literal, TypeAlias, get_args

from keras_seq._startup import load_keras
from keras_seq.errors import check_choice
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.base.registry import task_of_run

Device: TypeAlias = Literal["auto", "cpu", "gpu"]


def load(path: str | os.PathLike[str], *, device: Device = "auto") -> Any:
    """The predictor of the run at `path`, with its best weights. No code in the folder is run.

    It runs on `device`: "cpu", "gpu", or "auto" for a GPU if there is one.
    """
    check_choice("device", device, get_args(Device))
    folder = RunFolder(path)
    record = folder.read()
    task = task_of_run(path, record.task)
    load_keras()
    from keras_seq.training.devices import loading_scope

    with loading_scope(device):
        return task.load(folder, record)
