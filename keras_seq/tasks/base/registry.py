"""Finds a task by its name, among the built-in ones and those that other packages add."""

import re
import warnings
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, TypeVar

from keras_seq.errors import InputError, check_choice
from keras_seq.tasks import BUILT_IN
from keras_seq.tasks.base.task import Metric, Task

ENTRY_POINT_GROUP = "keras_seq.tasks"
_NAME = re.compile(r"[a-z][a-z0-9_-]{0,49}")  # it is a command, and part of a folder's name
_COMMANDS = ("compare", "evaluate", "export", "inspect", "predict", "recipe", "serve", "tune")

TaskClass = TypeVar("TaskClass", bound=type[Task[Any, Any]])

_tasks: dict[str, Task[Any, Any]] = {}  # loaded or registered so far


def register(task: TaskClass) -> TaskClass:
    """Add a task class to this process. To add it to the command line too, use an entry point."""
    _check_class(task)
    if task.name in BUILT_IN:
        raise InputError(f"{task.name!r} is a built-in task. Give yours another name.")
    _tasks[task.name] = task()
    return task


def names() -> list[str]:
    """The tasks that train from data. "custom" also needs a model, so it is not listed."""
    return [name for name in dict.fromkeys([*_entry_points(), *_tasks]) if name != "custom"]


def get(name: str) -> Task[Any, Any]:
    """The task of that name. `keras_seq.tasks.get("charlm").run("book.txt")`."""
    check_choice("task", name, names())
    return _load(name)


def available() -> list[Task[Any, Any]]:
    """Every listed task that loads. Another package's broken task must not stop the rest."""
    tasks = []
    for name in names():
        try:
            tasks.append(_load(name))
        except InputError as error:
            warnings.warn(str(error), stacklevel=2)
    return tasks


def task_of_run(path: object, name: object) -> Task[Any, Any]:
    """`name` is from a run's record. It can only pick an installed task, and never a module."""
    if name not in [*_entry_points(), *_tasks]:
        raise InputError(
            f"{path} is a run of the unknown task {name!r}. Install the package that has this "
            "task, or upgrade keras_seq."
        )
    return _load(str(name))


@cache
def _entry_points() -> dict[str, EntryPoint]:
    built_in = {name: EntryPoint(name, path, ENTRY_POINT_GROUP) for name, path in BUILT_IN.items()}
    installed = entry_points(group=ENTRY_POINT_GROUP)
    return built_in | {entry.name: entry for entry in installed if entry.name not in built_in}


def _load(name: str) -> Task[Any, Any]:
    if name not in _tasks:
        entry = _entry_points()[name]
        try:
            task = entry.load()
            _check_class(task)
            if task.name != name:
                raise InputError(f"Its name is {task.name!r}, which the entry point must have too")
            _tasks[name] = task()
        except Exception as error:  # another package's code may raise anything
            raise InputError(
                f"Cannot load the task {name} from {entry.value}: {str(error).rstrip('.')}. "
                "Mend or uninstall the package that has it."
            ) from error
    return _tasks[name]


def _check_class(task: Any) -> None:
    if not (isinstance(task, type) and issubclass(task, Task)):
        raise InputError(f"{task!r} is not a subclass of keras_seq.tasks.base.Task.")
    missing = [name for name in ("name", "options", "metrics") if not getattr(task, name, None)]
    if missing := missing + sorted(task.__abstractmethods__):
        raise InputError(f"{task.__name__} lacks {', '.join(missing)}, which every task needs.")
    if not all(isinstance(metric, Metric) for metric in task.metrics):
        raise InputError(
            f"Each of {task.__name__}'s metrics must be a keras_seq.tasks.base.Metric."
        )
    if not _NAME.fullmatch(task.name) or task.name in _COMMANDS:
        raise InputError(
            f"{task.name!r} cannot name a task. Use lower-case letters, digits, _ and -, and not "
            "the name of a command."
        )
