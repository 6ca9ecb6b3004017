"""The command that shows how a task would read a file."""

from collections.abc import Callable
from typing import Any

from keras_seq.cli.flags import option_flags
from keras_seq.cli.train import data_command
from keras_seq.tasks.base.task import Task

ABOUT = "Show how a task would read its data: the columns' roles, the sizes and the first rows."


def inspect_command(task: Task[Any, Any]) -> Callable[..., None]:
    """It takes the flags of training, but for those that write files or use a run's folder."""

    def inspect(source: Any, **given: Any) -> None:
        inherited = task.options.from_dict(given).inherit(task.name, given)
        print(task.inspect(source, task.options.from_dict(given | inherited | {"verbose": False})))

    without = (*task.options.OUTPUTS, "out", "resume", "overwrite")
    flags = {x: y for x, y in option_flags(task.options).items() if x not in without}
    return data_command(task, inspect, flags, ABOUT)
