"""The command that prints a run's predictions for a file."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Annotated, Any

import tyro

from keras_seq.cli.runs import RunFlags, RunPath, SharedFlags, load_predictor, read_task
from keras_seq.data.checks import warn
from keras_seq.data.io.files import require_path
from keras_seq.data.tables.spreadsheet import write_csv, write_json_lines
from keras_seq.errors import InputError
from keras_seq.tasks.base.predictions import Predictions, PredictionSource
from keras_seq.tasks.base.task import Task

_HEADER_ROWS = 256


@dataclass(frozen=True)
class _Flags(SharedFlags):
    json: bool = False
    """Print JSON lines, which keep each text exactly."""
    csv: bool = False
    """Print CSV even for a task that prints one bare line for each row by default."""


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
        if typed.get("json") and typed.get("csv"):
            raise InputError("--json and --csv are two forms of the output. Give one.")
        # First, since a wrong name needs no model.
        paths = [] if file == "-" and not more else [require_path(name) for name in (file, *more)]
        predictor = load_predictor(run, typed.get("device", _Flags.device))
        predictions = task.predictions(predictor, PredictionSource(paths), **given)
        if typed.get("json") or typed.get("csv"):
            predictions = predictions._replace(text_column=None)
        _write(predictions, typed.get("json", False), not paths and sys.stdin.isatty())

    predict.__annotations__["typed"] = flags.annotation
    return predict


def _write(predictions: Predictions, as_json: bool, interactive: bool) -> None:
    rows = iter(predictions.rows)
    # So that an early error leaves the output empty, and the header has the input's columns.
    first = list(islice(rows, _HEADER_ROWS if predictions.keeps_input and not interactive else 1))
    rows = _flush_after_each(chain(first, rows)) if interactive else chain(first, rows)
    records = (_name_cells(predictions, row) for row in rows)
    if as_json:
        write_json_lines(records, sys.stdout.buffer)
    elif predictions.text_column:
        for record in records:
            line = " ".join(str(record[predictions.text_column]).splitlines())
            sys.stdout.buffer.write(f"{line}\n".encode(errors="backslashreplace"))
    else:
        names = chain(predictions.columns, *(_name_cells(predictions, row) for row in first))
        columns = list(dict.fromkeys(names))
        write_csv(columns, _list_cells(columns, predictions.columns, records), sys.stdout.buffer)


def _name_cells(predictions: Predictions, row: Sequence[Any]) -> dict[str, Any]:
    record = dict(zip(predictions.columns, row, strict=not predictions.keeps_input))
    for name, cell in row[-1].items() if predictions.keeps_input else ():
        while name in record:
            name = f"input_{name}"
        record[name] = cell
    return record


def _list_cells(
    columns: list[str], own: Sequence[str], records: Iterable[dict[str, Any]]
) -> Iterator[list[Any]]:
    known = set(columns)
    for record in records:
        if late := sorted(record.keys() - known):
            known.update(late)
            warn(f"Left out {late}, which the first rows of the input lack. --json keeps them.")
        yield [_join_list(record[x]) if x in own else record.get(x) for x in columns]


def _flush_after_each(rows: Iterable[Sequence[Any]]) -> Iterator[Sequence[Any]]:
    for row in rows:
        yield row
        sys.stdout.buffer.flush()


def _join_list(cell: Any) -> Any:
    return "|".join(map(str, cell)) if isinstance(cell, list) else cell
