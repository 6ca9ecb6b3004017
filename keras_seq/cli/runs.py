"""What the commands that use a run share: its model, and which flags its task takes."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import keras_seq
from keras_seq.errors import InputError
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.loading import Device

_SERIES = "time_column", "id_column", "day_first", "time_format", "decimal", "header", "report"
_CLIPS = "name_pattern", "files", "path_column", "speaker_column"
_SWITCHES = "report", "strip_lines", "dynamic"
FLAGS = {
    "charlm": ("strip_lines", "dynamic"),
    "classify": ("text_column", "label_column", "format", "header", "report"),
    "forecast": (*_SERIES, "horizon", "coverage", "last", "stride"),
    "glove": (),
    "handwriting": ("level", "files", "y_up", "id_column", "label_column", "report"),
    "irregular": (*_SERIES, "times"),
    "speech": (*_CLIPS, "label_column", "header", "report"),
    "translate": ("source_column", "target_column", "header", "beam", "length_penalty", "report"),
}


@dataclass(frozen=True)
class SharedFlags:
    encoding: str = "utf-8"
    """How the files are encoded."""
    device: Device = "auto"
    """Where the model runs. auto takes a GPU if there is one."""
    header: bool | None = None
    """Whether a table's first row names its columns."""
    text_column: str | None = None
    """classify: the column of texts. By default the run's, or else inferred."""
    level: str | None = None
    """handwriting: what one ink is. By default as in the run."""
    y_up: bool | None = None
    """handwriting: whether y grows upward in the data. By default as in the run."""
    files: str | None = None
    """handwriting and speech: the files to read in a folder or an archive."""
    id_column: str | None = None
    """handwriting and series: the column that tells them apart. By default the run's."""
    time_column: list[str] | None = None
    """series: the column or columns of times. By default as in the run."""
    day_first: bool | None = None
    """series: whether 01/02/2020 is in February. By default as in the run."""
    time_format: str | None = None
    """series: a strftime pattern for the times."""
    decimal: Literal[".", ","] | None = None
    """series: the decimal mark."""
    path_column: str | None = None
    """speech: a table's column of audio files."""
    source_column: str | None = None
    """translate: read the data as a table, and translate this column. By default the run's."""
    beam: int | None = None
    """translate: how many hypotheses the search keeps. By default the run's."""
    length_penalty: float | None = None
    """translate: higher favours longer translations. By default the run's."""


def own_flags(run: Path, typed: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The run's task, and the encoding and its flags that were typed. Another's is an error."""
    task = RunFolder(run).read().task
    given = {"encoding": typed.get("encoding", SharedFlags.encoding)}
    for name, value in typed.items():
        owners = [other for other, names in FLAGS.items() if name in names]
        switched_off = value is None or (value is False and name in _SWITCHES)
        if task in owners:
            given[name] = value
        elif owners and not switched_off:
            raise InputError(
                f"--{name.replace('_', '-')} is for a {' or '.join(owners)} run, and {run} is "
                "not. Leave it out."
            )
    return task, given


def hide_unused_gpus(device: Device) -> None:
    """A command has its process to itself, so it can keep TensorFlow off the GPUs altogether."""
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"


def model_of(run: Path, device: Device, *tasks: str) -> Any:
    if (task := RunFolder(run).read().task) not in tasks:
        way = "from Python, with keras_seq.load"
        if task in FLAGS and task != "glove":
            way = f"with keras-seq {'generate' if task == 'charlm' else 'predict'}"
        raise InputError(f"{run} is not a {' or '.join(tasks)} run. Use it {way}.")
    hide_unused_gpus(device)
    return keras_seq.load(run, device=device)
