"""The command that prints a run's predictions for a file."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Annotated, Any

import tyro

from keras_seq.cli.runs import RunFlags, RunPath, SharedFlags, load_predictor, read_task
from keras_seq.data.io.files import require_path
from keras_seq.data.tables.spreadsheet import write_rows
from keras_seq.errors import InputError
from keras_seq.tasks.base.predictions import Predictions, PredictionSource
from keras_seq.tasks.base.task import Task


@dataclass(frozen=True)
class _Flags(SharedFlags):
    json: bool = False
    """Print JSON lines, which keep each text exactly."""


def predict_command(tasks: Sequence[Task[Any, Any]]) -> Callable[..., None]:
    flags = RunFlags(_Flags, {task: task.predict_flags for task in tasks})

    def predict(
        run: RunPath,
        file: Annotated[str, tyro.conf.arg(metavar="[FILE]")] = "-",
        more: Annotated[tuple[str, ...], tyro.conf.arg(metavar="[MORE ...]")] = (),
        /,
        *,
        typed: dict[str, Any],
    ) -> None:
        """Print a run's predictions for a file, as CSV. Columns are the run's unless named.

        Args:
            file: The data, by default standard input. Some tasks also take a folder.
            more: Further files or folders, for a task that takes several.
        """
        task = read_task(run)
        if not task.implements("predictions"):
            ways = [
                *(f"with keras-seq {x}" for x in task.commands),
                "from Python with keras_seq.load",
            ]
            raise InputError(
                f"{run} is a {task.name} run, which has no predictions for a file. Use it "
                f"{', or '.join(ways)}."
            )
        given = flags.for_task(task, run, typed)
        # First, since a wrong name needs no model.
        paths = [] if file == "-" and not more else [require_path(name) for name in (file, *more)]
        predictor = load_predictor(run, typed.get("device", _Flags.device))
        predictions = task.predictions(predictor, PredictionSource(paths), **given)
        _write(predictions, typed.get("json", False), not paths and sys.stdin.isatty())

    predict.__annotations__["typed"] = flags.annotation
    return predict


def _write(predictions: Predictions, as_json: bool, interactive: bool) -> None:
    rows = iter(predictions.rows)
    rows = chain(list(islice(rows, 1)), rows)  # so that an early error leaves the output empty
    if interactive:
        rows = _flush_after_each(rows)
    if as_json:
        write_rows(predictions.columns, rows, sys.stdout.buffer, as_json=True)
    elif predictions.text_column:
        column = list(predictions.columns).index(predictions.text_column)
        for row in rows:
            line = " ".join(str(row[column]).splitlines())
            sys.stdout.buffer.write(f"{line}\n".encode(errors="backslashreplace"))
    else:
        cells = ([_join_list(cell) for cell in row] for row in rows)
        write_rows(predictions.columns, cells, sys.stdout.buffer, as_json=False)


def _flush_after_each(rows: Iterable[Sequence[Any]]) -> Iterator[Sequence[Any]]:
    for row in rows:
        yield row
        sys.stdout.buffer.flush()


def _join_list(cell: Any) -> Any:
    return "|".join(map(str, cell)) if isinstance(cell, list) else cell
