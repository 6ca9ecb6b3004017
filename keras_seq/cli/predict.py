"""The command that prints a run's predictions for a file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

from keras_seq.cli.runs import SharedFlags, model_of, own_flags
from keras_seq.cli.typed_flags import typed_fields
from keras_seq.data.files import existing, only_file
from keras_seq.errors import InputError

_TASKS = "classify", "forecast", "handwriting", "irregular", "speech", "translate"


@dataclass(frozen=True)
class Flags(SharedFlags):
    json: bool = False
    """Print JSON lines, which keep each text exactly."""
    format: Literal["table", "json", "fasttext", "label-first", "plain"] | None = None
    """classify: by default it follows from the ending and the lines."""
    horizon: int | None = None
    """forecast: how many steps. By default the run's."""
    coverage: float | None = None
    """forecast: the share that an interval should hold. By default the run's."""
    times: list[str] | None = None
    """irregular: the times to predict."""


def predict(
    run: Path,
    file: str = "-",
    more: Annotated[tuple[str, ...], tyro.conf.arg(metavar="[MORE ...]")] = (),
    /,
    *,
    flags: Annotated[dict[str, Any], typed_fields(Flags)],
) -> None:
    """Print a run's labels, readings or forecasts for a file as CSV, or its translations as lines.

    Args:
        run: The run folder.
        file: Texts or a table, by default standard input. For ink and audio, also a folder.
        more: speech: further files or folders.
    """
    task, given = own_flags(run, flags)
    if more and task != "speech":
        raise InputError(f"Several files are for a speech run, and {run} is not. Give one.")
    with _source(task, file, more) as source:  # first, since a wrong name needs no model
        model = model_of(run, flags.get("device", Flags.device), *_TASKS)
        # Only once the model is loaded, which keeps TensorFlow's start quiet.
        writer = import_module(f"keras_seq.tasks.{task}.predictions")
        writer.write_predictions(model, source, given, sys.stdout.buffer, flags.get("json", False))


@contextmanager
def _source(task: str, file: str, more: tuple[str, ...]) -> Iterator[Any]:
    """As the task's `write_predictions` takes it. For texts, that is a name and an open file."""
    texts = task in ("classify", "translate")
    if file == "-" and not more:
        if task == "handwriting":
            raise InputError("Ink is not read from standard input. Give a file or a folder.")
        yield ("standard input", sys.stdin.buffer) if texts else sys.stdin.buffer
    elif texts:
        with only_file(file) as opened:
            yield opened
    else:
        paths = [existing(x) for x in (file, *more)]
        yield paths if task == "speech" else paths[0]
