"""What the commands that use a run share: its model, and which flags its task takes."""

from pathlib import Path
from typing import Any

import keras_seq
from keras_seq.errors import InputError
from keras_seq.runs.folder import RunFolder

_SERIES = "time_column", "id_column", "day_first", "time_format", "decimal", "header", "report"
_CLIPS = "name_pattern", "files", "path_column", "speaker_column"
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
_SWITCHES = "strip_lines", "dynamic", "report"


def own_flags(run: Path, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The run's task, and those of its flags that were given. Another task's flag is an error."""
    task, given = RunFolder(run).read().task, {}
    for name, value in arguments.items():
        owners = [other for other, flags in FLAGS.items() if name in flags]
        if owners and value is not None and (value or name not in _SWITCHES):
            if task not in owners:
                raise InputError(
                    f"--{name.replace('_', '-')} is for a {' or '.join(owners)} run, and {run} is "
                    "not. Leave it out."
                )
            given[name] = value
    return task, given


def model_of(run: Path, *tasks: str) -> Any:
    if (task := RunFolder(run).read().task) not in tasks:
        way = "from Python, with keras_seq.load"
        if task in FLAGS and task != "glove":
            way = f"with keras-seq {'generate' if task == 'charlm' else 'predict'}"
        raise InputError(f"{run} is not a {' or '.join(tasks)} run. Use it {way}.")
    return keras_seq.load(run)
