"""Ranks the cells and the baselines of a comparison on the validation data."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas

from keras_seq._formatting import decimals_for, format_number, markdown_table
from keras_seq.model_selection.candidates import WINDOW
from keras_seq.model_selection.trial_result import TrialResult, to_cost, validation_key
from keras_seq.tasks.base.significance import margin
from keras_seq.tasks.base.task import Metric

# The heading and the format of each column of costs.
_COST_COLUMNS = {
    "parameters": ("parameters", ",.0f"),
    "training_seconds": ("training, s", ",.1f"),
    "latency_ms": ("latency, ms", ",.1f"),
}


@dataclass(frozen=True)
class Row:
    name: str
    baseline: bool
    results: list[TrialResult]

    @property
    def label(self) -> str:
        return f"{self.name} (baseline)" if self.baseline else self.name

    @property
    def finished(self) -> list[TrialResult]:
        return [result for result in self.results if result.finished]

    def scores(self, key: str) -> list[float]:
        return [result.metrics[key] for result in self.finished if key in result.metrics]

    def mean(self, key: str) -> float:
        return _mean(self.scores(key))

    def std(self, key: str) -> float:
        scores = self.scores(key)
        return float(np.std(scores, ddof=1)) if len(scores) > 1 else math.nan

    def costs(self) -> dict[str, float]:
        return {
            "parameters": _mean(result.parameters for result in self.finished),
            "training_seconds": _mean(result.seconds for result in self.finished),
            "latency_ms": 1000 * _mean(result.latency for result in self.finished),
        }

    def gradients(self) -> pandas.DataFrame:
        """The gradient's norm, with a row for each lag and a column for each run."""
        return pandas.DataFrame([dict(result.lags) for result in self.finished]).T.sort_index()


class Ranking:
    def __init__(
        self,
        runs: Mapping[str, Mapping[str, TrialResult]],  # by cell, and then by folder
        baselines: Mapping[str, TrialResult],
        metric: Metric,
        other_metrics: Sequence[Metric] = (),  # are shown, and rank nothing
        timed: str = "",  # the prediction whose latency was measured
    ) -> None:
        self.metric, self.key = metric, validation_key(metric)
        self._runs, self._timed = runs, timed
        rows = [Row(name, name == WINDOW, list(own.values())) for name, own in runs.items()]
        rows += [Row(name, True, [result]) for name, result in baselines.items()]
        # A tie goes to the baseline, which is simpler.
        self.rows = sorted(rows, key=lambda x: (to_cost(x.mean(self.key), metric), not x.baseline))
        self._keys = [self.key, *map(validation_key, other_metrics)]
        if any(row.scores(f"test_{metric.name}") for row in rows):
            self._keys.append(f"test_{metric.name}")

    @property
    def best(self) -> str:
        """The folder of the best run in the best row that has runs. Empty if none finished."""
        for row in self.rows:
            runs = self._runs.get(row.name, {})
            if scored := [folder for folder, result in runs.items() if self.key in result.metrics]:
                return min(scored, key=lambda x: to_cost(runs[x].score(self.metric), self.metric))
        return ""

    def table(self) -> pandas.DataFrame:
        records = []
        for row in self.rows:
            record = {"model": row.name, "baseline": row.baseline, "runs": len(row.finished)}
            for key in self._keys:
                record |= {key: row.mean(key), f"{key}_sd": row.std(key)}
            records.append(record | row.costs())
        return pandas.DataFrame(records).set_index("model")

    def markdown(self) -> str:
        header = ["model", "runs", *self._keys, *(title for title, _ in _COST_COLUMNS.values())]
        return markdown_table([header, *map(self._format_row, self.rows)])

    def text(self) -> str:
        """The table, how to read it, the verdict and any failures."""
        legend = (
            f"{'Higher' if self.metric.higher_is_better else 'Lower'} {self.metric.name} is "
            "better. A score is the mean ± the standard deviation over seeds."
        )
        if self._timed:
            legend += f" Latency is for {self._timed}."
        verdict = f"{self._verdict()} The best run is {self.best}."
        return "\n\n".join([self.markdown(), legend, verdict, *self.describe_failures()])

    def describe_failures(self) -> list[str]:
        causes: dict[str, list[str]] = {}
        for runs in self._runs.values():
            for folder, result in runs.items():
                if not result.finished:
                    causes.setdefault(" ".join(result.message.split()), []).append(folder)
        return [f"Left out: {', '.join(folders)}. {cause}" for cause, folders in causes.items()]

    def _format_row(self, row: Row) -> list[str]:
        count = str(len(row.finished)) if row.name in self._runs else ""
        if row.finished != row.results:
            count += f" of {len(row.results)}"
        scores = [_format_score(row.mean(key), row.std(key)) for key in self._keys]
        costs = [
            "" if math.isnan(cost) else format(cost, _COST_COLUMNS[name][1])
            for name, cost in row.costs().items()
        ]
        return [row.label, count, *scores, *costs]

    def _verdict(self) -> str:
        first, *others = [row for row in self.rows if row.scores(self.key)]
        name = f"the baseline {first.name}" if first.baseline else first.name
        if all(len(row.finished) < 2 for row in self.rows):
            luck = " One seed cannot show how much of a lead is luck." if others else ""
            return f"The best score on validation is that of {name}.{luck}"
        if close := [row.name for row in others if not self._differ_significantly(first, row)]:
            return (
                f"The best mean on validation is that of {name}, but its lead over "
                f"{', '.join(close)} is within the noise between seeds."
            )
        return f"The best on validation is {name}."

    def _differ_significantly(self, first: Row, second: Row) -> bool:
        """By Welch's test. A baseline that is not trained has no noise between seeds."""
        seeded = [row for row in (first, second) if row.name in self._runs]
        counts = np.array([len(row.finished) for row in seeded])
        if (counts < 2).any():
            return False
        variances = np.array([row.std(self.key) for row in seeded]) ** 2 / counts
        noise = 0.0
        if variances.any():
            freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
            noise = margin(math.sqrt(variances.sum()), max(1, freedom))
        return abs(first.mean(self.key) - second.mean(self.key)) > noise


def _mean(values: Iterable[float | None]) -> float:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else math.nan


def _format_score(mean: float, std: float) -> str:
    if math.isnan(mean):
        return ""
    if math.isnan(std):
        return format_number(mean)
    return f"{format_number(mean)} ± {std:,.{decimals_for(mean)}f}"
