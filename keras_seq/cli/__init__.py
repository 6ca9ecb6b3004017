"""The `keras-seq` command."""

import os
import sys
import warnings
from collections.abc import Sequence

import tyro

from keras_seq import tasks
from keras_seq.cli.evaluate import evaluate
from keras_seq.cli.flags import task_command
from keras_seq.cli.generate import generate
from keras_seq.cli.predict import predict
from keras_seq.cli.recipe import recipe
from keras_seq.cli.serve import serve
from keras_seq.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    commands = {name: task_command(name, getattr(tasks, name)) for name in tasks.__all__}
    commands |= {"recipe": recipe, "generate": generate, "predict": predict, "evaluate": evaluate}
    commands["serve"] = serve
    about = "Recurrent models of sequences."
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _one_line
            tyro.extras.subcommand_cli_from_dict(
                commands, prog="keras-seq", description=about, args=arguments
            )
    except InputError as error:
        print(f"keras-seq: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as into `head`. Python would fail again on flushing at its exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0


def _one_line(message: Warning | str, *_: object, **__: object) -> None:
    print(f"keras-seq: warning: {message}", file=sys.stderr)
