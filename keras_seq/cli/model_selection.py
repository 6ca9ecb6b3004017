"""The commands `compare` and `tune`, each with a subcommand for each task."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import keras_seq
from keras_seq.cli.flags import option_flags
from keras_seq.cli.train import data_command
from keras_seq.tasks.base import registry
from keras_seq.tasks.base.flags import Flag


@dataclass
class _SharedFlags:
    FLAGS: ClassVar = {
        "cells": Flag(list[str] | None, "NAME ..."),
        "metric": Flag(str | None, "NAME"),
        "out": Flag(str | None, "PATH"),
    }


@dataclass
class _CompareFlags(_SharedFlags):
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


@dataclass
class _TuneFlags(_SharedFlags):
    """Search for the best options. Those that are given stay fixed."""

    minutes: float | None = None
    """The time for the whole search. A resumed one counts it from its start."""
    trials: int | None = None
    """The most trials. Give this, --minutes or both."""
    trial_minutes: float | None = None
    """Each trial's time. Without it, --epochs or --steps: the task's usual budget, capped at a
    tenth of --minutes, or at 15 s in a short search."""
    cells: list[str] | None = None
    """Search among these cells too. By default only --cell, or the task's usual one."""
    metric: str | None = None
    """What to improve, on the validation data. By default the task's usual score."""
    out: str | None = None
    """The folder for the recipe and the trials. By default a new one in saved_models."""
    resume: bool = False
    """Go on with the search in --out. It may be given more minutes or trials."""
    overwrite: bool = False
    """Replace the search in --out."""


class Command(NamedTuple):
    about: str
    flags: Any
    without: tuple[str, ...] = ()  # options of the task that it does not take


COMMANDS = {
    "compare": Command(
        "Train several cells and a baseline on one split and one budget, and rank them.",
        _CompareFlags,
        without=("cell",),
    ),
    "tune": Command(
        "Search for a task's best options on the validation data, and write them as a recipe.",
        _TuneFlags,
    ),
}


def task_commands(name: str) -> dict[str, Callable[..., None]]:
    command, own, commands = COMMANDS[name], option_flags(COMMANDS[name].flags), {}
    for task in registry.available():
        options = option_flags(task.options)
        if name == "compare" and "cell" not in options and not task.fixed_cell:
            continue
        flags = {x: y for x, y in own.items() if x != "cells" or "cell" in options}
        flags |= {x: y for x, y in options.items() if x not in (*own, *command.without)}
        run = partial(getattr(keras_seq, name), task.name)
        commands[task.name] = data_command(task, run, flags, command.flags.__doc__)
    return commands
