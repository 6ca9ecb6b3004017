"""What the commands that use a stored run share: its task, its predictor and its flags."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

import keras_seq
from keras_seq.cli.flags import OptionFlag, annotation, declared_flags, option_flags, parse
from keras_seq.errors import InputError
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.base.loading import Device
from keras_seq.tasks.base.registry import task_of_run
from keras_seq.tasks.base.task import Task

RunPath = Annotated[Path, tyro.conf.arg(metavar="RUN", help="The run folder.")]


@dataclass(frozen=True)
class SharedFlags:
    encoding: str = "utf-8"
    """How the files are encoded."""
    device: Device = "auto"
    """Where the model runs. auto takes a GPU if there is one."""


class RunFlags:
    """A command's own flags, and those of every task, since the parser does not know the run."""

    def __init__(self, own: type, by_task: Mapping[Task[Any, Any], Sequence[str]]) -> None:
        self._own = option_flags(own)
        self._flags = dict(self._own)
        self._by_task = {task.name: _named_flags(task, names) for task, names in by_task.items()}
        for name in dict.fromkeys(name for names in by_task.values() for name in names):
            owners = self._owners(name)
            flags = [self._by_task[owner][name].flag for owner in owners]
            flag = flags[0]
            if any(other.type != flag.type for other in flags):  # every task can take one word
                flag = flag._replace(type=str | None, metavar=flag.metavar.removesuffix(" ..."))
            if flag.type is not bool:  # None stands for the run's own value
                flag = flag._replace(type=flag.type | None)
            described = flag._replace(help=f"For {', '.join(owners)}. {flag.help}")
            self._flags.setdefault(name, OptionFlag(described))

    @property
    def annotation(self) -> Any:
        return annotation(self._flags)

    def for_task(self, task: Task[Any, Any], run: Path, typed: Mapping[str, Any]) -> dict[str, Any]:
        """The encoding, and the task's flags that were typed. Another task's is an error."""
        flags, given = self._by_task.get(task.name, {}), {}
        for name, value in typed.items():
            switched_off = value is None or (value is False and self._flags[name].flag.type is bool)
            if name in flags:
                is_list = flags[name].flag.type == list[str] | None
                given[name] = [value] if is_list and isinstance(value, str) else value
            elif name not in self._own and not switched_off:
                raise InputError(
                    f"--{name.replace('_', '-')} is for a {' or '.join(self._owners(name))} run, "
                    f"and {run} is not. Leave it out."
                )
        return {"encoding": typed.get("encoding", SharedFlags.encoding), **parse(flags, given)}

    def _owners(self, name: str) -> list[str]:
        return [task for task, flags in self._by_task.items() if name in flags]


def _named_flags(task: Task[Any, Any], names: Sequence[str]) -> dict[str, OptionFlag]:
    declared = {name: OptionFlag(flag) for name, flag in declared_flags(task.options).items()}
    flags = declared | option_flags(task.options)
    return {name: flags[name] for name in names}


def read_task(run: Path) -> Task[Any, Any]:
    return task_of_run(run, RunFolder(run).read().task)


def hide_unused_gpus(device: Device) -> None:
    """A command has its process to itself, so it can keep TensorFlow off the GPUs altogether."""
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"


def load_predictor(run: Path, device: Device) -> Any:
    hide_unused_gpus(device)
    return keras_seq.load(run, device=device)


def predictor_commands(tasks: Sequence[Task[Any, Any]]) -> dict[str, Callable[..., None]]:
    """The commands that tasks add. Where two have one name, the flags are the first task's."""
    commands: dict[str, Callable[..., None]] = {}
    for task in tasks:
        for name, function in task.commands.items():
            owners = [other.name for other in tasks if name in other.commands]
            commands.setdefault(name, _predictor_command(name, function, owners))
    return commands


def _predictor_command(
    name: str, function: Callable[..., None], owners: Sequence[str]
) -> Callable[..., None]:
    """`function` as a command, with RUN in place of its predictor, and with --device."""

    def command(run: Path, /, *, device: Device, **arguments: Any) -> None:
        if name not in (task := read_task(run)).commands:
            way = "with keras-seq predict" if task.implements("predictions") else "from Python"
            raise InputError(f"{run} is not a {' or '.join(owners)} run. Use it {way}.")
        task.commands[name](load_predictor(run, device), **arguments)

    kind, device_help = inspect.Parameter, option_flags(SharedFlags)["device"].flag.help
    device = Annotated[Device, tyro.conf.arg(help=device_help)]
    _, *own = inspect.signature(function).parameters.values()
    parameters = [
        kind("run", kind.POSITIONAL_ONLY, annotation=RunPath),
        *(parameter.replace(kind=kind.KEYWORD_ONLY) for parameter in own),
        kind("device", kind.KEYWORD_ONLY, default="auto", annotation=device),
    ]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = function.__doc__
    return command
