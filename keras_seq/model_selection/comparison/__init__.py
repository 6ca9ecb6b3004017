"""`keras_seq.compare`: several cells and the task's baseline, on one split and one budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas

__all__ = ["Comparison", "compare"]


@dataclass(frozen=True)
class Comparison:
    """Printing it gives the table as Markdown."""

    table: "pandas.DataFrame"
    """A row for each cell and baseline, by name, the best on the validation data first."""
    best: Path
    """The best cell's best run, for `keras_seq.load`."""
    path: Path
    """The folder, with the tables, the plot, the logs and every run."""
    _text: str = field(repr=False)

    def __str__(self) -> str:
        return self._text


def compare(
    task: str,
    data: Any = None,
    *,
    cells: Sequence[str | Callable[..., Any]] | None = None,
    seeds: int | None = None,
    metric: str | None = None,
    **options: Any,
) -> Comparison:
    """Train each cell with each seed. `compare("charlm", "book.txt", minutes=1).table`.

    Args:
        task: The name of a task that has a recurrent cell.
        data: As for the task's `run`.
        cells: Names, or functions of `units`. By default elman, jordan, reservoir, lstm and gru.
        seeds: How many runs each cell gets, by default 3. Their seeds count up from `seed`.
        metric: What ranks the cells, on the validation data. By default the task's usual score.
        **options: The task's options, for every run. The budget is each run's. `out`, `resume` and
            `overwrite` are about the whole comparison. `init` adds the row "fine-tuned", and the
            cells still start anew.

    Raises:
        InputError: The data, an option or `out` cannot be used, or no run could finish.
        KeyboardInterrupt: After Ctrl-C, once the table of the finished runs has been written.
    """
    from keras_seq.model_selection.comparison.runner import ComparisonRunner
    from keras_seq.model_selection.experiment import Experiment, each_warning_once

    with each_warning_once():
        runner = ComparisonRunner(Experiment(task, data, options), cells, seeds, metric)
        ranking = runner.run()
    path = runner.log.path
    return Comparison(ranking.table(), path / ranking.best, path, ranking.text())
