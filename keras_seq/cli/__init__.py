"""The `keras-seq` command. Its flags come from the registered tasks."""

import sys
import warnings
from collections.abc import Callable, Sequence

import tyro

from keras_seq._formatting import make_printable
from keras_seq.cli import inspect, model_selection
from keras_seq.cli.evaluate import evaluate_command
from keras_seq.cli.export import export
from keras_seq.cli.output import command_output
from keras_seq.cli.predict import predict_command
from keras_seq.cli.recipe import recipe_command
from keras_seq.cli.runs import predictor_commands
from keras_seq.cli.serve import serve
from keras_seq.cli.train import train_command
from keras_seq.errors import InputError
from keras_seq.tasks.base import registry


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        with command_output(), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            _dispatch(list(sys.argv[1:] if arguments is None else arguments))
    except InputError as error:
        _complain(str(error))
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as into `head`
        return 141
    return 0


def _dispatch(arguments: list[str]) -> None:
    first = arguments[0] if arguments else ""
    _check_cell_flag(first, arguments)
    if first in model_selection.COMMANDS:  # these are followed by a task and that task's flags
        program, about = f"keras-seq {arguments.pop(0)}", model_selection.COMMANDS[first].about
        commands = model_selection.task_commands(first)
    elif first == "inspect":
        program, about = f"keras-seq {arguments.pop(0)}", inspect.ABOUT
        commands = {task.name: inspect.inspect_command(task) for task in registry.available()}
    else:
        program, about = "keras-seq", "Recurrent models of sequences."
        commands = _commands(first, arguments[1:])
    tyro.extras.subcommand_cli_from_dict(commands, prog=program, description=about, args=arguments)


def _commands(first: str, rest: Sequence[str]) -> dict[str, Callable[..., None]]:
    if first in registry.names():  # another package's task may be slow to import
        tasks = [registry.get(first)]
    else:
        tasks = [] if first in ("export", "recipe", "serve") else registry.available()
    return {
        **{task.name: train_command(task) for task in tasks},
        "inspect": _help_entry(inspect.ABOUT),
        "recipe": recipe_command(rest if first == "recipe" else []),
        **predictor_commands(tasks),
        "predict": predict_command(tasks),
        "evaluate": evaluate_command(tasks),
        "export": export,
        "serve": serve,
        **{name: _help_entry(x.about) for name, x in model_selection.COMMANDS.items()},
    }


def _check_cell_flag(command: str, arguments: Sequence[str]) -> None:
    """The parser's own advice on these two flags is a page long."""
    flags = {argument.partition("=")[0] for argument in arguments}
    if command == "compare" and "--cell" in flags:
        raise InputError("--cell should be --cells: compare takes several cells.")
    if command not in model_selection.COMMANDS and "--cells" in flags:
        raise InputError("--cells should be --cell: only compare and tune take several cells.")


def _help_entry(about: str) -> Callable[..., None]:
    """A line in the help, for a command that `_dispatch` has already handled."""

    def command() -> None: ...

    command.__doc__ = about
    return command


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    _complain(f"warning: {message}")


def _complain(message: str) -> None:
    """A message may quote a file's or a column's name, which a terminal must not obey."""
    print(*map(make_printable, f"keras-seq: {message}".split("\n")), sep="\n", file=sys.stderr)
