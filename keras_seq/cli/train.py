"""The command that trains a task."""

from collections.abc import Callable
from typing import Annotated, Any

import tyro

from keras_seq.cli.flags import Flags, annotation, option_flags, parse
from keras_seq.tasks.base.task import Task


def train_command(task: Task[Any, Any]) -> Callable[..., None]:
    return data_command(task, task.run, option_flags(task.options), describe(task))


def describe(task: Task[Any, Any]) -> str:
    """A dataclass without a docstring gets its signature as one, which is no help."""
    own = task.options.__doc__ or ""
    return (task.__doc__ or "") if own.startswith(f"{task.options.__name__}(") else own


def data_command(
    task: Task[Any, Any], run: Callable[..., object], flags: Flags, about: str
) -> Callable[..., None]:
    """A command that takes the task's data and `flags`, and calls `run(data, **options)`."""
    data_flag, optional = task.data_flag, task.has_default_data

    def command(data: Any = None, /, *, typed: dict[str, Any]) -> None:
        if data_flag.parse and data is not None:
            data = data_flag.parse(data)
        run(data, **parse(flags, typed))

    described = tyro.conf.arg(
        help=data_flag.help,
        metavar=data_flag.metavar,
        help_behavior_hint="" if optional else "(required)",
    )
    data_type = data_flag.type | None if optional else data_flag.type
    command.__annotations__ |= {"data": Annotated[data_type, described], "typed": annotation(flags)}
    command.__defaults__ = (None,) if optional else None
    command.__doc__ = about
    return command
