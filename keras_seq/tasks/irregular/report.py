"""How well held-out values were predicted, beside the last value carried forward."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from keras_seq.tasks.irregular.graphs import COVERAGE
from keras_seq.tasks.irregular.observations import Observations
from keras_seq.tasks.irregular.scaling import Scaling
from keras_seq.tasks.significance import MIN_LEAD, clear_sign, time_blocks

_MIN_BLOCK = 5  # rows


@dataclass(frozen=True)
class Report:
    """Each array is [rows, targets], with NaN where no value is scored."""

    targets: list[str]
    nll: np.ndarray
    covered: np.ndarray
    error: np.ndarray  # squared
    carried_error: np.ndarray  # of the last value, or of the training mean before any
    follows: np.ndarray  # true where there is a last value
    series: np.ndarray  # [rows]

    @classmethod
    def of(
        cls, part: Observations, scaling: Scaling, mean: np.ndarray, log_variance: np.ndarray
    ) -> "Report":
        """`mean` and `log_variance` are scaled, and from before each row."""
        values = np.where(part.counted, part.targets, np.nan)
        found = scaling.restored_arrays(mean, log_variance, COVERAGE)
        z = (np.asarray(scaling.scaled(values)) - mean) / np.exp(log_variance / 2)
        inside = (found["low"] <= values) & (values <= found["high"])
        series = part.series
        last = pd.DataFrame(part.targets).groupby(series).ffill().groupby(series).shift().to_numpy()
        carried = np.where(np.isnan(last), scaling.means[: values.shape[1]], last)
        return cls(
            part.schema.targets,
            nll=(z**2 + log_variance + np.log(2 * np.pi)) / 2 - scaling.log_slopes(values),
            covered=np.where(part.counted, inside, np.nan),
            error=(values - found["mean"]) ** 2,
            carried_error=(values - carried) ** 2,
            follows=part.counted & ~np.isnan(last),
            series=series,
        )

    def metrics(self) -> dict[str, float]:
        found = {"nll": self.nll, "mse": self.error, "coverage": self.covered}
        found["last_value_mse"] = self.carried_error
        if (ratios := self.table()["ratio"].dropna()).size:
            found["relative_mse"] = ratios
        return {name: float(np.nanmean(values)) for name, values in found.items()}

    def table(self) -> pd.DataFrame:
        """A row for each target. The errors are of the values that have an earlier one."""
        columns = {
            "nll": self.nll,
            "coverage": self.covered,
            "mse": np.where(self.follows, self.error, np.nan),
            "last value": np.where(self.follows, self.carried_error, np.nan),
        }
        table = pd.DataFrame({name: pd.DataFrame(x).mean() for name, x in columns.items()})
        table.insert(0, "values", (~np.isnan(self.error)).sum(axis=0))
        table["ratio"] = table["mse"] / table["last value"].where(table["last value"] > 0)
        return table.set_axis(self.targets)

    def text(self) -> str:
        table = self.table().rename(index=lambda name: f"{name!r:.40}")
        note = "The errors are mean squares over the values that have an earlier one."
        shown = table.to_string(float_format="{:.4g}".format, na_rep="-")
        return "\n".join([shown, note, *self._verdict(list(table.index))])

    def _verdict(self, names: list[str]) -> list[str]:
        if not self.follows.any():
            return ["No value has an earlier one, so there is no last value to compare with."]
        signs = np.array([self._lead(target) for target in range(len(names))])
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

    def _lead(self, target: int) -> int:
        rows = np.flatnonzero(self.follows[:, target])
        gains = (self.carried_error - self.error)[rows, target]
        if abs(gains.sum()) <= MIN_LEAD * self.carried_error[rows, target].sum():
            return 0
        return clear_sign(gains, time_blocks(self.series[rows], rows, _MIN_BLOCK))
