"""How well held-out values were predicted, beside the last value carried forward."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from keras_seq.tasks.base import evaluator
from keras_seq.tasks.base.significance import MIN_LEAD, clear_sign, time_blocks
from keras_seq.tasks.irregular.graphs import COVERAGE
from keras_seq.tasks.irregular.observations import Observations
from keras_seq.tasks.irregular.scaling import Scaling
from keras_seq.tasks.series.formatting import format_scores, quote_column

_MIN_BLOCK_LENGTH = 5  # rows


@dataclass
class Report(evaluator.Report):
    """Each array is [rows, targets], with NaN where no value is scored."""

    targets: list[str]
    nll: np.ndarray
    covered: np.ndarray
    error: np.ndarray  # squared
    baseline_error: np.ndarray  # of the last value, or of the training mean before any
    has_earlier: np.ndarray  # true where there is a last value
    series: np.ndarray  # [rows]

    @classmethod
    def from_predictions(
        cls, part: Observations, scaling: Scaling, mean: np.ndarray, log_variance: np.ndarray
    ) -> "Report":
        """`mean` and `log_variance` are scaled, and from before each row."""
        values = np.where(part.is_scored, part.targets, np.nan)
        estimates = scaling.restore_arrays(mean, log_variance, COVERAGE)
        z = (np.asarray(scaling.transform(values)) - mean) / np.exp(log_variance / 2)
        inside = (estimates["low"] <= values) & (values <= estimates["high"])
        series = part.series
        last = pd.DataFrame(part.targets).groupby(series).ffill().groupby(series).shift().to_numpy()
        baseline = np.where(np.isnan(last), scaling.means[: values.shape[1]], last)
        return cls(
            part.schema.targets,
            nll=(z**2 + log_variance + np.log(2 * np.pi)) / 2 - scaling.log_jacobian(values),
            covered=np.where(part.is_scored, inside, np.nan),
            error=(values - estimates["mean"]) ** 2,
            baseline_error=(values - baseline) ** 2,
            has_earlier=part.is_scored & ~np.isnan(last),
            series=series,
        )

    def metrics(self) -> dict[str, float]:
        arrays = {
            "nll": self.nll,
            "mse": self.error,
            "coverage": self.covered,
            "last_value_mse": self.baseline_error,
        }
        if (ratios := self.score_targets()["ratio"].dropna()).size:
            arrays["relative_mse"] = ratios
        return {name: float(np.nanmean(values)) for name, values in arrays.items()}

    def score_targets(self) -> pd.DataFrame:
        """A row for each target. The errors are of the values that have an earlier one."""
        columns = {
            "nll": self.nll,
            "coverage": self.covered,
            "mse": np.where(self.has_earlier, self.error, np.nan),
            "last value": np.where(self.has_earlier, self.baseline_error, np.nan),
        }
        table = pd.DataFrame({name: pd.DataFrame(x).mean() for name, x in columns.items()})
        table.insert(0, "values", (~np.isnan(self.error)).sum(axis=0))
        table["ratio"] = table["mse"] / table["last value"].where(table["last value"] > 0)
        return table

    def text(self, examples: bool = True) -> str:
        table, names = self.score_targets(), list(map(quote_column, self.targets))
        rows = zip(names, table.itertuples(index=False), strict=True)
        note = "The errors are mean squares over the values that have an earlier one."
        verdicts = self._compare_with_baseline(names)
        return "\n".join([format_scores(["", *table.columns], rows), note, *verdicts])

    def _compare_with_baseline(self, names: list[str]) -> list[str]:
        if not self.has_earlier.any():
            return ["No value has an earlier one, so there is no last value to compare with."]
        signs = np.array([self._find_winner(target) for target in range(len(names))])
        if (signs > 0).all():
            return ["The model beats the last value carried forward on every target."]
        verdicts = {
            1: "The model beats the last value carried forward on {}.",
            -1: "The last value carried forward beats the model on {}.",
            0: "On {}, the difference from the last value carried forward is within the noise.",
        }
        return [
            verdict.format(", ".join(compress(names, signs == sign)))
            for sign, verdict in verdicts.items()
            if sign in signs
        ]

    def _find_winner(self, target: int) -> int:
        """1 if the model is clearly better, -1 if the baseline is, and else 0."""
        rows = np.flatnonzero(self.has_earlier[:, target])
        gains = (self.baseline_error - self.error)[rows, target]
        if abs(gains.sum()) <= MIN_LEAD * self.baseline_error[rows, target].sum():
            return 0
        return clear_sign(gains, time_blocks(self.series[rows], rows, _MIN_BLOCK_LENGTH))
