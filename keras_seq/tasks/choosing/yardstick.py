"""What a task tells `compare` and `tune` about itself, once it has read the data."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from keras_seq.errors import InputError, check_choice
from keras_seq.tasks.choosing.knobs import Knob
from keras_seq.tasks.choosing.outcome import Outcome
from keras_seq.tasks.options import RunOptions

_HIGHER_IS_BETTER = "accuracy", "macro_f1", "bleu", "chrf", "spearman"
Metrics = Mapping[str, float]


@dataclass(frozen=True, kw_only=True)
class Yardstick:
    fingerprints: dict[str, str]  # as the task's runs have them
    metrics: tuple[str, ...]  # that can rank runs, the usual one first; none without validation
    tuned_on: str | None = None  # in place of that first one
    shown: tuple[str, ...] = ()  # further columns of the table
    prediction: str = ""  # what `predict` does
    predict: Callable[[Any], object] | None = None  # is timed on a predictor; it must pickle
    window: Any = None  # the `cell` option that gives a fixed window, where that is the baseline
    # The baselines that need no run of their own, from the metrics of any finished run.
    baselines: Callable[[Metrics], dict[str, Outcome]] = lambda metrics: {}
    knobs: Mapping[str, Knob] = field(default_factory=dict)  # beside those that tasks share

    def metric(self, wanted: str | None) -> str:
        if not self.metrics:
            raise InputError(
                "There is no validation data, and runs are judged on nothing else. Set validation "
                "to a fraction above 0 or to more data; for glove, to analogies or rated pairs."
            )
        if wanted is not None:
            check_choice("metric", wanted, self.metrics)
        return wanted or self.metrics[0]


def yardstick_of(task: str, data: Any, options: RunOptions) -> Yardstick:
    """Reads the data, and so raises what a run would raise of it."""
    return importlib.import_module(f"keras_seq.tasks.{task}.yardstick").measured(data, options)


def higher_is_better(metric: str) -> bool:
    return metric.endswith(_HIGHER_IS_BETTER)


def fixed_window(units: int, **arguments: Any) -> Any:
    """A `cell` for the tasks that have no use for a window but as a baseline."""
    from keras_seq.cells import WindowCell

    return WindowCell(units, **arguments)


def reported(metrics: Metrics, baseline: str) -> Outcome:
    """The baseline whose scores a run gives as `val_BASELINE_mse` and the like."""
    own = {x.replace(f"_{baseline}_", "_"): y for x, y in metrics.items() if f"_{baseline}_" in x}
    return Outcome("finished", metrics=own)
