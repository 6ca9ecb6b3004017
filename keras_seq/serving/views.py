"""Finds a task's view, which is `view.py` and `view.js` in the task's folder."""

import importlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from pydantic import BaseModel

from keras_seq import tasks
from keras_seq._startup import load_keras
from keras_seq.errors import InputError


class View(Protocol):
    """What `view.py` defines under this name. It is made from the task's predictor."""

    facts: Mapping[str, Any]  # what the page needs to know of the model, as JSON

    def routes(self) -> Mapping[Callable[[Any], Any], BaseModel]:
        """Each method that is a route, with a request that warms it and is its example.

        A method takes one pydantic model, and returns one or yields several.
        """


class ViewFiles(NamedTuple):
    make: Callable[[Any], View]
    script: Path


def find_view(task: str) -> ViewFiles:
    # The name comes from run.json, so it only picks among the files and never makes a path.
    found = {x.parent.name: x for root in tasks.__path__ for x in Path(root).glob("*/view.py")}
    if not isinstance(task, str) or task not in found:
        raise InputError(
            f"A run of the task {task!r} has no view to serve; the tasks that have one are "
            f"{', '.join(sorted(found))}. Use the run from Python with keras_seq.load, or give "
            "its export folder to TensorFlow Serving."
        )
    load_keras()  # quietly, before a view imports TensorFlow
    module = importlib.import_module(f"{tasks.__name__}.{task}.view")
    return ViewFiles(module.View, found[task].with_suffix(".js"))
