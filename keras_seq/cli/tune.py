"""The command that searches for options, with each task's own flags."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from keras_seq import tasks
from keras_seq.cli.flags import task_command
from keras_seq.tasks import tuning

ABOUT = "Search for a task's best options on the validation data, and write them as a recipe."


@dataclass
class _Flags:
    """Search for the best options. Those that are given stay fixed."""

    minutes: float | None = None
    """The time for the whole search. A resumed one counts it from its start."""
    trials: int | None = None
    """The most trials. Give this, --minutes or both."""
    trial_minutes: float | None = None
    """Each trial's time. Without it, --epochs or --steps: the task's usual budget, capped at a
    tenth of --minutes, or at 15 s in a short search."""
    metric: str | None = None
    """What to improve, on the validation data. By default the task's usual score."""
    out: str | None = None
    """The folder for the recipe and the trials. By default a new one in saved_models."""
    resume: bool = False
    """Go on with the search in --out. It may be given more minutes or trials."""
    overwrite: bool = False
    """Replace the search in --out."""


def commands() -> dict[str, Callable[..., None]]:
    return {
        name: task_command(name, getattr(tasks, name), partial(tuning.tune, name), _Flags)
        for name in tasks.__all__
    }
