"""How the model and the three baselines did in a backtest, and which of them won."""

import math
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from keras_seq.errors import InputError
from keras_seq.tasks.forecast import intervals
from keras_seq.tasks.forecast.backtest import BASELINES, MODEL, Trials
from keras_seq.tasks.forecast.model import ForecastModel
from keras_seq.tasks.forecast.series import Naive, Series, deviation
from keras_seq.tasks.significance import MIN_LEAD, clear_sign, time_blocks

METHODS = MODEL, *BASELINES
_ROUNDING = 1e-16  # of the variance
_BLOCK_HORIZONS = 2
_MOST_TARGETS = 12  # with a line of their own


class Report:
    def __init__(
        self, model: ForecastModel, series: Sequence[Series], part: str, trials: Iterable[Trials]
    ) -> None:
        design = self._design = model.design

        @cache
        def units(number: int) -> tuple[np.ndarray, np.ndarray]:
            """Of MASE and of NRMSE, [targets, 1], and infinite where there is none."""
            one, steps = series[number], series[number].parts[part]
            values = one.values[:, design.targets]
            stop = one.parts.get("train", range(steps.start)).stop
            naive = Naive(values, design.season).error(stop if stop > design.season else len(one))
            spread = np.array(list(map(deviation, values[steps.start : steps.stop].T)))
            first, second = (np.where(x > 0, x, np.inf)[:, None] for x in (naive, spread))
            return first, second

        # Sums by method, target and step ahead.
        self.squares, self._sizes, self._mase = np.zeros((3, len(METHODS), *model.widths.shape))
        self.counts = np.zeros(model.widths.shape)
        # For NRMSE, sums by series and target, with the counts after the methods.
        self._normed = np.zeros((len(series), len(METHODS) + 1, len(design.targets)))
        self._origins = hits = halves = self._mase_count = 0
        self.variances = np.take(design.deviations, design.targets) ** 2
        self.variances[self.variances == 0] = 1
        by_origin = []  # each one's series and step, and each method's sum for mse and for mase
        for some in trials:
            known, (naive, spread) = np.isfinite(some.truth), units(some.series)
            errors = np.abs([np.where(known, some.forecasts[x] - some.truth, 0) for x in METHODS])
            self.squares += (errors**2).sum(axis=1)
            self._sizes += errors.sum(axis=1)
            self._mase += errors.sum(axis=1) / naive
            self._mase_count += (known & (naive < np.inf)).sum()
            normed = [*(errors / spread) ** 2, known & (spread < np.inf)]
            self._normed[some.series] += np.sum(normed, axis=(1, 3))
            self.counts += known.sum(axis=0)
            half = intervals.halves(model, some.units, design.coverage).numpy()
            hits += (known & (errors[0] <= half)).sum()
            halves += half[known].sum()
            self._origins += len(some.origins)
            sums = np.sum([errors**2 / self.variances[:, None], errors / naive], axis=(3, 4))
            scored = known.any(axis=(1, 2))
            origins = some.origins[scored]
            by_origin.append((np.full(len(origins), some.series), origins, sums[..., scored].T))
        if not self.counts.any():
            raise InputError(
                "No reading follows any origin, so there is nothing to score. Give more data."
            )
        self.coverage, self._width = float(hits / self.counts.sum()), 2 * halves / self.counts.sum()
        numbers, origins, self._by_origin = map(np.concatenate, zip(*by_origin, strict=True))
        # Forecasts from origins less than a horizon apart share their errors.
        self._blocks = time_blocks(numbers, origins, _BLOCK_HORIZONS * design.horizon)

    def _scores(self, method: int) -> dict[str, float]:
        squares, counts = self.squares[method].sum(axis=1), self.counts.sum(axis=1)
        varied, perfect = self._normed[:, -1] > 0, 0.0 if not squares.any() else np.nan
        ratios = np.sqrt(self._normed[:, method][varied] / self._normed[:, -1][varied])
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
            f"{self._origins:,} forecast{'s' * (self._origins > 1)} of horizon {design.horizon:,}",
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
        scaled = (self.squares / self.variances[:, None]).sum(axis=(1, 2)) / self.counts.sum()
        if scaled[0] < _ROUNDING and scaled[1:].min() < _ROUNDING:
            return [f"The model is exact, and so is the {names[1 + scaled[1:].argmin()]}."]
        measures = ("scaled_mse", "mase") if "scaled_mse" in scores[0] else ("mse", "mase")
        for index, name in enumerate(names[1:], 1):
            if BASELINES[index - 1] == "seasonal_naive" and self._design.season == 1:
                continue  # it is the last value again
            own, other = scores[0], scores[index]
            leads = [self._lead(index, x, own[y], other[y]) for x, y in enumerate(measures)]
            if -1 in leads:
                measure = measures[leads.index(-1)]
                lower = 1 - other[measure] / own[measure]
                lines.append(f"The {name} beats the model: its {measure} is {lower:.1%} lower.")
            elif leads[0] == 0:
                lines.append(_undecided(name, measures[0], own[measures[0]], other[measures[0]]))
        best, name = min(zip((row[measures[0]] for row in scores[1:]), names[1:], strict=True))
        return lines or [
            f"The model beats all three baselines. Its {measures[0]} is "
            f"{1 - scores[0][measures[0]] / best:.1%} lower than that of the {name}."
        ]

    def _lead(self, baseline: int, measure: int, own: float, other: float) -> int:
        """1 if the model is clearly better, -1 if the baseline is, and else 0."""
        if not abs(own - other) > MIN_LEAD * own:
            return 0
        sums = self._by_origin[:, :, measure]
        return clear_sign(sums[:, baseline] - sums[:, 0], self._blocks)


def _undecided(baseline: str, measure: str, own: float, other: float) -> str:
    if math.isclose(own, other, rel_tol=MIN_LEAD):
        return f"The {baseline} does as well as the model."
    ratio = own / other if other else math.inf
    return (
        f"The model's {measure} is {ratio:.3g} times that of the {baseline}. These forecasts are "
        "too few or too uneven to rule out chance."
    )
