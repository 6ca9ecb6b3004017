"""`keras_seq.tune`: a search for a task's options on the validation data, inside a time budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas

__all__ = ["Tuning", "tune"]


@dataclass(frozen=True)
class Tuning:
    options: dict[str, Any]
    """Those of the best trial, with the given ones: `task.run(data, **options)` trains it."""
    recipe: Path
    """The same as a file for `keras-seq recipe`."""
    table: "pandas.DataFrame"
    """A row for each trial, by number, the best first. The first trials have the defaults."""
    path: Path
    """The folder of the search."""


def tune(
    task: str,
    data: Any = None,
    *,
    cells: Sequence[str | Callable[..., Any]] | None = None,
    minutes: float | None = None,
    trials: int | None = None,
    trial_minutes: float | None = None,
    metric: str | None = None,
    **options: Any,
) -> Tuning:
    """Search the options that are not given. `tune("classify", "tickets.csv", minutes=20)`.

    Args:
        task: The name of a task.
        data: As for the task's `run`.
        cells: Search the cell too, among these names or functions of `units`. Each first gets a
            trial with its own defaults. Without `cells`, the cell stays fixed.
        minutes: The time for the whole search. A resumed one counts it from its start.
        trials: The maximum number of trials. Give this, `minutes` or both.
        trial_minutes: Each trial's `minutes`. Without it, `epochs` or `steps`, a trial has the
            task's usual budget, capped at a tenth of `minutes`, or at 15 s in a short search.
        metric: What to improve, on the validation data. By default the task's usual score.
        **options: The task's options, which stay fixed. `out`, `resume` and `overwrite` are about
            the whole search.

    Raises:
        InputError: The data, an option or `out` cannot be used, or no trial could finish.
        KeyboardInterrupt: After Ctrl-C. The recipe is that of the best trial until then.
    """
    from keras_seq.model_selection.experiment import Experiment, each_warning_once
    from keras_seq.model_selection.tuning.search import RECIPE, Limits, Search

    with each_warning_once():
        limits = Limits(minutes, trials, trial_minutes)
        search = Search(Experiment(task, data, options), cells, limits, metric)
        ranking = search.run()
    path = search.log.path
    return Tuning(search.best_options(ranking), path / RECIPE, ranking.table(), path)
