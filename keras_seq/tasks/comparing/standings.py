"""Ranks the cells and the baselines of a comparison on the validation data."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas

from keras_seq.tasks.choosing.outcome import Outcome
from keras_seq.tasks.choosing.tables import markdown
from keras_seq.tasks.choosing.yardstick import Yardstick, higher_is_better
from keras_seq.tasks.comparing.entrants import WINDOW
from keras_seq.tasks.significance import margin


@dataclass(frozen=True)
class Row:
    name: str
    baseline: bool
    tried: list[Outcome]

    @property
    def finished(self) -> list[Outcome]:
        return [x for x in self.tried if x.finished]

    def scores(self, key: str) -> list[float]:
        return [x.metrics[key] for x in self.finished if key in x.metrics]

    def mean(self, key: str) -> float:
        return _mean(self.scores(key))

    def deviation(self, key: str) -> float:
        scores = self.scores(key)
        return float(np.std(scores, ddof=1)) if len(scores) > 1 else math.nan

    def curves(self) -> pandas.DataFrame:
        """The gradient that is left, with a row for each lag and a column for each run."""
        return pandas.DataFrame([dict(x.lags) for x in self.finished]).T.sort_index()


class Standings:
    def __init__(
        self,
        runs: Mapping[str, Mapping[str, Outcome]],  # by cell, and then by folder
        baselines: Mapping[str, Outcome],
        metric: str,
        yardstick: Yardstick,
    ) -> None:
        self.metric, self.key, self._runs, self._yardstick = (
            metric,
            f"val_{metric}",
            runs,
            yardstick,
        )
        self._sign = -1 if higher_is_better(metric) else 1
        rows = [Row(x, x == WINDOW, list(y.values())) for x, y in runs.items()]
        rows += [Row(name, True, [outcome]) for name, outcome in baselines.items()]
        # A tie goes to the baseline, which is simpler.
        self.rows = sorted(rows, key=lambda x: (self._cost(x.mean(self.key)), not x.baseline))
        self._keys = [self.key, *(f"val_{x}" for x in yardstick.shown if x != metric)]
        self._keys += [f"test_{metric}"] * any(x.scores(f"test_{metric}") for x in rows)

    def _cost(self, score: float) -> float:
        return math.inf if math.isnan(score) else self._sign * score

    @property
    def best(self) -> str | None:
        """The folder of the best run of the best row that has runs."""
        for row in self.rows:
            own = self._runs.get(row.name, {})
            if scores := {x: y.metrics[self.key] for x, y in own.items() if self.key in y.metrics}:
                return min(scores, key=lambda folder: self._cost(scores[folder]))
        return None

    def table(self) -> pandas.DataFrame:
        rows = []
        for row in self.rows:
            found = {"model": row.name, "baseline": row.baseline, "runs": len(row.finished)}
            for key in self._keys:
                found |= {key: row.mean(key), f"{key}_sd": row.deviation(key)}
            found["parameters"] = _mean(x.parameters for x in row.finished)
            found["training_seconds"] = _mean(x.seconds for x in row.finished)
            found["latency_ms"] = 1000 * _mean(x.latency for x in row.finished)
            rows.append(found)
        return pandas.DataFrame(rows).set_index("model")

    def text(self) -> str:
        lines = [["model", "runs", *self._keys, "parameters", "training, s", "latency, ms"]]
        forms = {"parameters": ",.0f", "training_seconds": ",.1f", "latency_ms": ",.1f"}
        for row, (_, found) in zip(self.rows, self.table().iterrows(), strict=True):
            count = str(len(row.finished)) + f" of {len(row.tried)}" * (row.finished != row.tried)
            lines.append(
                [
                    row.name + " (baseline)" * row.baseline,
                    count if row.name in self._runs else "",
                    *(_spread(row.mean(key), row.deviation(key)) for key in self._keys),
                    *("" if math.isnan(found[x]) else f"{found[x]:{y}}" for x, y in forms.items()),
                ]
            )
        legend = (
            f"{'Higher' if self._sign < 0 else 'Lower'} {self.metric} is better. A score is the "
            f"mean ± the standard deviation over seeds. Latency is for "
            f"{self._yardstick.prediction}."
        )
        verdict = f"{self._verdict()} The best run is {self.best}."
        return "\n\n".join([markdown(lines), legend, verdict, *self.failures()])

    def _verdict(self) -> str:
        first, *others = [row for row in self.rows if row.scores(self.key)]
        name = f"the baseline {first.name}" if first.baseline else first.name
        if all(len(row.finished) < 2 for row in self.rows):
            luck = " One seed cannot show how much of a lead is luck." if others else ""
            return f"The best score on validation is that of {name}.{luck}"
        if close := [row.name for row in others if not self._clearly_apart(first, row)]:
            return (
                f"The best mean on validation is that of {name}, but its lead over "
                f"{', '.join(close)} is within the noise between seeds."
            )
        return f"The best on validation is {name}."

    def _clearly_apart(self, *rows: Row) -> bool:
        """By Welch's test. A baseline that is not trained has no noise between seeds."""
        seeded = [row for row in rows if row.name in self._runs]
        counts = np.array([len(row.finished) for row in seeded])
        if (counts < 2).any():
            return False
        variances = np.array([row.deviation(self.key) for row in seeded]) ** 2 / counts
        noise = 0.0
        if variances.any():
            freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
            noise = margin(math.sqrt(variances.sum()), max(1, freedom))
        return abs(rows[0].mean(self.key) - rows[1].mean(self.key)) > noise

    def failures(self) -> list[str]:
        causes: dict[str, list[str]] = {}
        for own in self._runs.values():
            for folder, outcome in own.items():
                if not outcome.finished:
                    causes.setdefault(" ".join(outcome.message.split()), []).append(folder)
        return [f"Left out: {', '.join(folders)}. {cause}" for cause, folders in causes.items()]


def _mean(values: Iterable[float | None]) -> float:
    known = [x for x in values if x is not None]
    return float(np.mean(known)) if known else math.nan


def _spread(mean: float, deviation: float) -> str:
    if math.isnan(mean):
        return ""
    # The deviation has the mean's decimals, which give that four digits.
    places = max(0, 3 - math.floor(math.log10(abs(mean)))) if mean else 3
    form = f",.{places}f" if places < 8 else ".3e"
    return f"{mean:{form}}" + f" ± {deviation:{form}}" * (not math.isnan(deviation))
