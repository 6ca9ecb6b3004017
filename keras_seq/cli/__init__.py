"""The `keras-seq` command."""

import sys
import warnings
from collections.abc import Callable, Sequence

import tyro

from keras_seq import tasks
from keras_seq.cli import compare, tune
from keras_seq.cli.evaluate import evaluate
from keras_seq.cli.export import export
from keras_seq.cli.flags import task_command
from keras_seq.cli.generate import generate
from keras_seq.cli.output import command_output
from keras_seq.cli.predict import predict
from keras_seq.cli.recipe import recipe
from keras_seq.cli.serve import serve
from keras_seq.errors import InputError

_ON_A_TASK = {"compare": compare, "tune": tune}  # each is followed by a task and that task's flags


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments and (chosen := _ON_A_TASK.get(arguments[0])):
        program, about, commands = f"keras-seq {arguments.pop(0)}", chosen.ABOUT, chosen.commands()
    else:
        program, about, commands = "keras-seq", "Recurrent models of sequences.", _commands()
    try:
        with command_output(), warnings.catch_warnings():
            _check_mix_up(program, arguments)
            warnings.showwarning = _one_line
            tyro.extras.subcommand_cli_from_dict(
                commands, prog=program, description=about, args=arguments
            )
    except InputError as error:
        print(f"keras-seq: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as into `head`
        return 141
    return 0


def _check_mix_up(program: str, arguments: Sequence[str]) -> None:
    """The parser's own advice on these two flags is a page long."""
    wrong, right = ("--cell", "--cells") if program.endswith("compare") else ("--cells", "--cell")
    if wrong in (x.partition("=")[0] for x in arguments):
        raise InputError(f"{wrong} should be {right}: compare takes several cells, the rest one.")


def _commands() -> dict[str, Callable[..., None]]:
    commands = {name: task_command(name, getattr(tasks, name)) for name in tasks.__all__}
    commands |= {"recipe": recipe, "generate": generate, "predict": predict, "evaluate": evaluate}
    commands |= {"export": export, "serve": serve}
    return commands | {name: _listed(command.ABOUT) for name, command in _ON_A_TASK.items()}


def _listed(about: str) -> Callable[..., None]:
    """A line in the help, for a command that `main` hands on before this could be called."""

    def command() -> None: ...

    command.__doc__ = about
    return command


def _one_line(message: Warning | str, *_: object, **__: object) -> None:
    print(f"keras-seq: warning: {message}", file=sys.stderr)
