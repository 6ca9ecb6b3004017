"""The command that compares cells, with each task's own flags."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from keras_seq import tasks
from keras_seq.cli.flags import task_command
from keras_seq.tasks import comparing

ABOUT = "Train several cells and a baseline on one split and one budget, and rank them."


@dataclass
class _Flags:
    """Compare cells. The options are those of every run, and so the budget is each run's."""

    cells: list[str] | None = None
    """By default elman jordan reservoir lstm gru. The task's baseline is always added."""
    seeds: int | None = None
    """How many runs each cell gets, by default 3. They count up from --seed, on the same split."""
    metric: str | None = None
    """What ranks the cells, on the validation data. By default the task's usual score."""
    out: str | None = None
    """The folder for the table, the plot and the runs. By default a new one in saved_models."""
    resume: bool = False
    """Go on with the comparison in --out. It may be given other cells and more seeds."""
    overwrite: bool = False
    """Replace the comparison in --out."""


def commands() -> dict[str, Callable[..., None]]:
    return {
        name: task_command(
            name, getattr(tasks, name), partial(comparing.compare, name), _Flags, ("cell", "init")
        )
        for name in tasks.__all__
    }
