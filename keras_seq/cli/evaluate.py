"""The command that scores a run on more data."""

import json
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from keras_seq.cli.runs import RunFlags, RunPath, SharedFlags, load_predictor, read_task
from keras_seq.data.tables.spreadsheet import write_csv
from keras_seq.errors import InputError
from keras_seq.tasks.base.task import Task


@dataclass(frozen=True)
class _Flags(SharedFlags):
    report: bool = False
    """Print a report instead, such as the confusions and the mistakes."""
    backtest: bool = False
    """For forecast. Print each forecast beside the actual value instead, as CSV."""


def evaluate_command(tasks: Sequence[Task[Any, Any]]) -> Callable[..., None]:
    flags = RunFlags(_Flags, {task: task.evaluate_flags for task in tasks})

    def evaluate(
        run: RunPath,
        data: Annotated[str, tyro.conf.arg(metavar="DATA")],
        targets: Annotated[str | None, tyro.conf.arg(metavar="[TARGETS]")] = None,
        /,
        *,
        typed: dict[str, Any],
    ) -> None:
        """Print a run's metrics on more data, as JSON. Columns are the run's unless named.

        Args:
            data: What the run's task takes as validation data.
            targets: The second file, for a task that reads two aligned files.
        """
        task = read_task(run)
        if task not in tasks:
            raise InputError(f"{run} has no data files to read. Use it from Python.")
        given, source = flags.for_task(task, run, typed), _source(task, run, data, targets)
        if typed.get("report") and typed.get("backtest"):
            raise InputError("--report and --backtest are two forms of the output. Give one.")
        predictor = load_predictor(run, typed.get("device", _Flags.device))
        if typed.get("backtest"):
            if not hasattr(predictor, "tabulate_backtest"):
                raise InputError(f"A {task.name} run has no backtest. Leave --backtest out.")
            table = predictor.tabulate_backtest(source, **given)
            write_csv(table.columns, table.rows, sys.stdout.buffer)
        elif not typed.get("report"):
            metrics = predictor.evaluate(source, **given)
            scores = {x: None if math.isnan(y) else float(y) for x, y in metrics.items()}
            print(json.dumps(scores, indent=2 if sys.stdout.isatty() else None))
        elif hasattr(predictor, "report"):
            print(predictor.report(source, **given))
        else:
            raise InputError(f"A {task.name} run has no report. Leave --report out.")

    evaluate.__annotations__["typed"] = flags.annotation
    return evaluate


def _source(task: Task[Any, Any], run: Path, data: str, targets: str | None) -> Any:
    flag = task.data_flag
    words: Any = data
    if flag.type == list[str]:
        words = [data] if targets is None else [data, targets]
    elif targets is not None:
        raise InputError(f"{run} is a {task.name} run, which reads one file or folder. Give one.")
    return flag.parse(words) if flag.parse else words
