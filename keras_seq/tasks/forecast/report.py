"""How the model and the three baselines did in a backtest, and which of them won."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from keras_seq.errors import InputError
from keras_seq.tasks.forecast import intervals
from keras_seq.tasks.forecast.backtest import BASELINES, MODEL, Trials
from keras_seq.tasks.forecast.model import ForecastModel
from keras_seq.tasks.forecast.series import Naive, Series, deviation

METHODS = MODEL, *BASELINES
_TIE = 0.005  # of the error
_MOST_TARGETS = 12  # with a line of their own


class Report:
    def __init__(
        self, model: ForecastModel, series: Sequence[Series], part: str, trials: Iterable[Trials]
    ) -> None:
        design = self._design = model.design

        @cache
        def naive_error(number: int) -> np.ndarray:
            one = series[number]
            stop = one.parts.get("train", range(one.parts[part].start)).stop
            return Naive(one.values[:, design.targets], design.season).error(stop)

        # Sums by method, target and step ahead.
        self.squares, self._sizes, self._mase = np.zeros((3, len(METHODS), *model.widths.shape))
        self.counts = np.zeros(model.widths.shape)
        self._origins = hits = halves = self._mase_count = 0
        for some in trials:
            known, unit = np.isfinite(some.truth), naive_error(some.series)[:, None]
            errors = np.abs([np.where(known, some.forecasts[x] - some.truth, 0) for x in METHODS])
            self.squares += (errors**2).sum(axis=1)
            self._sizes += errors.sum(axis=1)
            self._mase += errors.sum(axis=1) / np.where(unit > 0, unit, np.inf)
            self._mase_count += (known & (unit > 0)).sum()
            self.counts += known.sum(axis=0)
            half = intervals.halves(model, some.units, design.coverage).numpy()
            hits += (known & (errors[0] <= half)).sum()
            halves += half[known].sum()
            self._origins += len(some.origins)
        if not self.counts.any():
            raise InputError(
                "No reading follows any origin, so there is nothing to score. Give more data."
            )
        self.coverage, self._width = float(hits / self.counts.sum()), 2 * halves / self.counts.sum()
        scored = np.concatenate(
            [x.values[x.parts[part].start : x.parts[part].stop] for x in series]
        )
        self._spreads = np.array([deviation(scored[:, place]) for place in design.targets])
        self.variances = np.take(design.deviations, design.targets) ** 2
        self.variances[self.variances == 0] = 1

    def _scores(self, method: int) -> dict[str, float]:
        squares, counts = self.squares[method].sum(axis=1), self.counts.sum(axis=1)
        varied, perfect = (self._spreads > 0) & (counts > 0), 0.0 if not squares.any() else np.nan
        ratios = np.sqrt(squares[varied] / counts[varied]) / self._spreads[varied]
        scores = {
            "mse": squares.sum() / counts.sum(),
            "mae": self._sizes[method].sum() / counts.sum(),
            "nrmse": ratios.mean() if varied.any() else perfect,
            "mase": self._mase[method].sum() / self._mase_count if self._mase_count else perfect,
        }
        if len(counts) > 1:
            scores["scaled_mse"] = (squares / self.variances).sum() / counts.sum()
        return {name: float(value) for name, value in scores.items()}

    def metrics(self) -> dict[str, float]:
        found = self._scores(0) | {"coverage": self.coverage}
        for index, baseline in enumerate(BASELINES, 1):
            scores = self._scores(index)
            found |= {
                f"{baseline}_{x}": scores[x] for x in ("mse", "mae", "scaled_mse") if x in scores
            }
        return found

    def names(self) -> list[str]:
        design = self._design
        season = design.season if design.season > 1 else "no season"
        return [
            "model",
            "last value",
            f"seasonal naive ({season})",
            f"ridge window ({design.window})",
        ]

    def text(self) -> str:
        design, scores = self._design, [self._scores(x) for x in range(len(METHODS))]
        lines = [
            f"{self._origins:,} forecasts with a horizon of {design.horizon:,}",
            " " * 28 + "".join(f"{name:>12}" for name in scores[0]),
        ]
        for name, row in zip(self.names(), scores, strict=True):
            lines.append(f"{name:28}" + "".join(f"{value:12.4g}" for value in row.values()))
        if len(design.targets) > 1:
            lines += [
                "",
                f"{'mse of':28}{'model':>12}{'last value':>12}{'seasonal':>12}{'ridge':>12}",
            ]
            by_target = (self.squares.sum(axis=2) / np.maximum(self.counts.sum(axis=1), 1)).T
            for name, row in zip(design.schema["targets"], by_target[:_MOST_TARGETS], strict=False):
                lines.append(f"{name!r:28.27}" + "".join(f"{value:12.4g}" for value in row))
        interval = (
            f"The {100 * design.coverage:g}% intervals hold {self.coverage:.1%} of the "
            f"readings, and are {self._width:.4g} wide on average."
        )
        return "\n".join([*lines, "", *self._verdict(scores), interval])

    def _verdict(self, scores: list[dict[str, float]]) -> list[str]:
        names, lines = self.names(), []
        measures = ("scaled_mse", "mase") if "scaled_mse" in scores[0] else ("mse", "mase")
        for index, name in enumerate(names[1:], 1):
            for measure in measures:
                own, other = scores[0][measure], scores[index][measure]
                if other < own * (1 - _TIE):
                    lines.append(
                        f"The {name} beats the model: its {measure} is {1 - other / own:.1%} lower."
                    )
                    break
            else:
                if scores[index][measures[0]] <= scores[0][measures[0]] * (1 + _TIE):
                    lines.append(f"The {name} does as well as the model.")
        best, name = min(zip((row[measures[0]] for row in scores[1:]), names[1:], strict=True))
        return lines or [
            f"The model beats all three baselines. Its {measures[0]} is "
            f"{1 - scores[0][measures[0]] / best:.1%} lower than that of the {name}."
        ]
