"""How the model and the baselines did in a backtest, and which of them won."""

import math
from collections.abc import Iterable
from functools import cache, partial

import numpy as np

from keras_seq._formatting import format_count, format_number
from keras_seq.errors import InputError
from keras_seq.tasks.base.evaluator import Report
from keras_seq.tasks.base.significance import MIN_LEAD, clear_sign, time_blocks
from keras_seq.tasks.forecast.backtest import METHODS, BacktestChunk
from keras_seq.tasks.forecast.model import Design, ForecastModel
from keras_seq.tasks.forecast.series import BASELINES, NaiveForecaster, Part, compute_std
from keras_seq.tasks.series.formatting import format_scores, quote_column

_EXACT = 1e-16  # a scaled mse below this is rounding
_HORIZONS_PER_BLOCK = 2
_MAX_LISTED_TARGETS, _MAX_LISTED_SERIES = 12, 10
_NO_SEASON = (
    "The model has no season, so there is no seasonal naive baseline. To add one, set season."
)


class BacktestReport(Report):
    """Keeps only sums, since a backtest may be too large for memory. Method 0 is the model."""

    def __init__(self, model: ForecastModel, part: Part, chunks: Iterable[BacktestChunk]) -> None:
        design = self._design = model.design
        shape = len(design.target_indices), design.horizon
        self.notes = _describe_blend(model)  # last lines of the text
        if design.lookahead:
            self.notes.append("Only the model reads future_covariates, and as they really were.")
        self.variances = np.take(design.deviations, design.target_indices) ** 2
        self.variances[self.variances == 0] = 1
        # Sums of errors by method, target and period ahead, and how many values they are over.
        self.squared = np.zeros((len(METHODS), *shape))
        self.counts = np.zeros(shape)
        self._ids, self._absolute = [x.id for x in part.series], np.zeros(len(METHODS))
        # For NRMSE and MASE, sums by series, method and target. The counts follow the last method.
        self._normalized, self._mase = np.zeros((2, len(part.series), len(METHODS) + 1, shape[0]))
        self._covered, self._readings = np.zeros((2, len(part.series)))
        self._origins = total_width = 0
        by_origin = []  # each one's series and row, and each method's sum for mse and for mase
        scales_of = cache(partial(_compute_error_scales, design, part))
        for chunk in chunks:
            known, (mase_scale, std) = np.isfinite(chunk.truth), scales_of(chunk.series)
            errors = np.abs([np.where(known, chunk.forecasts[x] - chunk.truth, 0) for x in METHODS])
            self.squared += (errors**2).sum(axis=1)
            self._absolute += errors.sum(axis=(1, 2, 3))
            scaled = [*errors / mase_scale, known & (mase_scale < np.inf)]
            self._mase[chunk.series] += np.sum(scaled, axis=(1, 3))
            normalized = [*(errors / std) ** 2, known & (std < np.inf)]
            self._normalized[chunk.series] += np.sum(normalized, axis=(1, 3))
            self.counts += known.sum(axis=0)
            self._origins += len(chunk.origins)

            low, high = chunk.low, chunk.high
            self._covered[chunk.series] += ((low <= chunk.truth) & (chunk.truth <= high)).sum()
            self._readings[chunk.series] += known.sum()
            total_width += (high - low)[known].sum()

            sums = np.sum([errors**2 / self.variances[:, None], errors / mase_scale], axis=(3, 4))
            scored = known.any(axis=(1, 2))
            origins = chunk.origins[scored]
            by_origin.append((np.full(len(origins), chunk.series), origins, sums[..., scored].T))
        if not (count := self.counts.sum()):
            raise InputError(
                "No reading follows any origin, so there is nothing to score. Give more data."
            )
        self.coverage, self._mean_width = float(self._covered.sum() / count), total_width / count
        series, origins, self._by_origin = map(np.concatenate, zip(*by_origin, strict=True))
        self._by_origin[..., 1] /= self._readings[series, None]  # mase weighs all series equally
        # Forecasts from origins less than a horizon apart have correlated errors.
        self._blocks = time_blocks(series, origins, _HORIZONS_PER_BLOCK * design.horizon)

    @property
    def method_names(self) -> dict[int, str]:
        """By index in METHODS. Without a season, the seasonal naive is only the last value."""
        sizes = {"seasonal_naive": self._design.season, "ridge_window": self._design.window}
        return {
            method: name.replace("_", " ").replace("theta", "Theta method")
            + (f" ({sizes[name]})" if name in sizes else "")
            for method, name in enumerate(METHODS)
            if name != "seasonal_naive" or self._design.season > 1
        }

    def metrics(self) -> dict[str, float]:
        metrics = self._compute_scores(0) | {"coverage": self.coverage}
        for method, baseline in enumerate(BASELINES, 1):
            scores = self._compute_scores(method)
            kept = [name for name in ("mse", "mae", "scaled_mse") if name in scores]
            metrics |= {f"{baseline}_{name}": scores[name] for name in kept}
        return metrics

    def text(self, examples: bool = True) -> str:
        design, names = self._design, self.method_names
        scores = {method: self._compute_scores(method) for method in names}
        by_method = ((name, scores[method].values()) for method, name in names.items())
        lines = [
            f"{format_count(self._origins, 'forecast')} of horizon {design.horizon:,}",
            format_scores(["", *scores[0]], by_method),
        ]
        if len(design.target_indices) > 1:
            mse = (self.squared.sum(axis=2) / np.maximum(self.counts.sum(axis=1), 1)).T
            targets = map(quote_column, design.schema["targets"][:_MAX_LISTED_TARGETS])
            rows = zip(targets, mse[:, list(names)], strict=False)
            lines += ["", format_scores(["mse of", *names.values()], rows)]
        if examples and np.count_nonzero(self._readings) > 1:  # ids are data
            lines += ["", self._format_series()]
        interval = (
            f"The {100 * design.coverage:g}% intervals hold {self.coverage:.1%} of the "
            f"readings, and are {format_number(self._mean_width)} wide on average."
        )
        notes = self.notes if design.season > 1 else [_NO_SEASON, *self.notes]
        return "\n".join([*lines, "", *self._compare_methods(scores), interval, *notes])

    def _format_series(self) -> str:
        """The series with the highest MASE. Those that have none come last."""
        names, scored = self.method_names, np.flatnonzero(self._readings)
        mase = np.ma.masked_invalid(_divide_by_counts(self._mase)).mean(axis=2).filled(np.nan)
        worst = scored[np.argsort(-mase[scored, 0], kind="stable")][:_MAX_LISTED_SERIES]
        coverage = self._covered / np.maximum(self._readings, 1)
        rows = ((quote_column(self._ids[x]), [*mase[x, list(names)], coverage[x]]) for x in worst)
        table = format_scores(["mase of", *names.values(), "coverage"], rows)
        if len(worst) == len(scored):
            return table
        return f"{table}\nThese are the worst {len(worst)} of {len(scored):,} series."

    def _compute_scores(self, method: int) -> dict[str, float]:
        squared, counts = self.squared[method].sum(axis=1), self.counts.sum(axis=1)
        # A constant series has no scale, and its ratios are defined only for a perfect forecast.
        fallback = np.nan if squared.any() else 0.0
        nmse, mase = (_divide_by_counts(x)[:, method] for x in (self._normalized, self._mase))
        scores = {
            "mse": squared.sum() / counts.sum(),
            "mae": self._absolute[method] / counts.sum(),
            "nrmse": fallback if np.isnan(nmse).all() else np.nanmean(np.sqrt(nmse)),
            "mase": fallback if np.isnan(mase).all() else np.nanmean(mase),
        }
        if len(counts) > 1:
            scores["scaled_mse"] = (squared / self.variances).sum() / counts.sum()
        return {name: float(value) for name, value in scores.items()}

    def _compare_methods(self, scores: dict[int, dict[str, float]]) -> list[str]:
        """A sentence for each baseline that the model does not clearly beat."""
        baselines, lines = {x: name for x, name in self.method_names.items() if x}, []
        scaled = (self.squared / self.variances[:, None]).sum(axis=(1, 2)) / self.counts.sum()
        if scaled[0] < _EXACT and scaled[1:].min() < _EXACT:
            exact = min(baselines, key=lambda method: scaled[method])
            return [f"The model is exact, and so is the {baselines[exact]}."]
        main = "scaled_mse" if "scaled_mse" in scores[0] else "mse"
        metrics = main, "mase"  # in the order of `_by_origin`
        for method, name in baselines.items():
            own, other = scores[0], scores[method]
            winners = [
                self._find_winner(method, x, own[y], other[y]) for x, y in enumerate(metrics)
            ]
            if -1 in winners:
                metric = metrics[winners.index(-1)]
                lower = 1 - other[metric] / own[metric]
                lines.append(f"The {name} beats the model: its {metric} is {lower:.1%} lower.")
            elif winners[0] == 0:
                lines.append(_describe_tie(name, main, own[main], other[main]))
        best, name = min((scores[method][main], name) for method, name in baselines.items())
        return lines or [
            f"The model beats every baseline above. Its {main} is "
            f"{1 - scores[0][main] / best:.1%} lower than that of the {name}."
        ]

    def _find_winner(self, baseline: int, metric: int, own: float, other: float) -> int:
        """1 if the model is clearly better, -1 if the baseline is, and else 0."""
        if not abs(own - other) > MIN_LEAD * own:
            return 0
        sums = self._by_origin[:, :, metric]
        return clear_sign(sums[:, baseline] - sums[:, 0], self._blocks)


def _divide_by_counts(sums: np.ndarray) -> np.ndarray:
    """The means by series, method and target, with NaN where nothing was counted."""
    return sums[:, :-1] / np.where(sums[:, -1:] > 0, sums[:, -1:], np.nan)


def _compute_error_scales(design: Design, part: Part, index: int) -> list[np.ndarray]:
    """What MASE and NRMSE divide by for one series, [targets, 1]. Infinite in place of zero."""
    series = part.series[index]
    rows, values = series.parts[part.name], series.values[:, design.target_indices]
    naive = NaiveForecaster(values, design.season)
    mase_scale = naive.compute_mase_scale(rows.start if rows.start > design.season else rows.stop)
    std = np.array(list(map(compute_std, values[rows.start : rows.stop].T)))
    return [np.where(scale > 0, scale, np.inf)[:, None] for scale in (mase_scale, std)]


def _describe_blend(model: ForecastModel) -> list[str]:
    if not model.design.blend:
        return []
    names = "the network's corrected forecast", "the last value", "the seasonal naive", "Theta"
    weights = zip(model.blend.numpy().mean(axis=0), names, strict=True)
    shares = [f"{x:.0%} {name}" for x, name in sorted(weights, reverse=True) if x >= 0.005]
    return [f"The blend is {', '.join(shares)}."]


def _describe_tie(baseline: str, metric: str, own: float, other: float) -> str:
    if math.isclose(own, other, rel_tol=MIN_LEAD):
        return f"The {baseline} does as well as the model."
    ratio = format_number(own / other, digits=3) if other else "many"
    return (
        f"The model's {metric} is {ratio} times that of the {baseline}. These forecasts are "
        "too few or too uneven to rule out chance."
    )
