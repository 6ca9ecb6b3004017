"""The `forecast` task."""

import io
import warnings
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from operator import methodcaller
from pathlib import Path
from typing import Any

import numpy as np

from keras_seq.tasks.base.flags import Flag
from keras_seq.tasks.base.inspection import Inspection
from keras_seq.tasks.base.predictions import Predictions, PredictionSource
from keras_seq.tasks.base.search_space import OneOf, Range
from keras_seq.tasks.base.task import Baseline, LatencyProbe, Metric, Plan, Setup, Task
from keras_seq.tasks.forecast.data import SeriesSplits, inspect_series, read_splits
from keras_seq.tasks.forecast.options import Options
from keras_seq.tasks.forecast.series import BASELINES
from keras_seq.tasks.series.options import READING_FLAGS

_TIMED_HISTORY = 256  # rows


class Forecast(Task[Options, SeriesSplits]):
    name = "forecast"
    options = Options
    metrics = tuple(map(Metric, ("mse", "mae", "mase", "nrmse", "scaled_mse")))
    export_formats = ("savedmodel", "litert", "onnx")
    data_flag = Flag(
        str, "DATA", "A table of readings, a .npy file, or a folder with one series a file."
    )
    evaluate_flags = (*READING_FLAGS, "last", "stride")
    predict_flags = (*READING_FLAGS, "horizon", "coverage", "chart")

    def read(self, source: Any, options: Options) -> SeriesSplits:
        return read_splits(source, options)

    def inspect(self, source: Any, options: Options) -> Inspection:
        return inspect_series(source, options)

    def plan(self, data: SeriesSplits, options: Options, setup: Setup) -> Plan:
        from keras_seq.tasks.forecast.plan import make_plan

        return make_plan(data, options, setup)

    def predictor(self, model: Any, options: Mapping[str, Any]) -> Any:
        from keras_seq.tasks.forecast.predictor import Forecaster

        return Forecaster(model, options)

    def exporter(self, predictor: Any) -> Any:
        from keras_seq.tasks.forecast.export import ForecastExporter

        return ForecastExporter(predictor)

    def view(self, predictor: Any) -> Any:
        from keras_seq.tasks.forecast.view import ForecastView

        return ForecastView(predictor)

    def predictions(self, predictor: Any, source: PredictionSource, **flags: Any) -> Predictions:
        data, chart = source.single(), flags.pop("chart", None)
        if chart is not None:
            if not isinstance(data, Path):  # standard input can be read only once
                data = io.BytesIO(data.read())
            predictor.chart(copy(data), chart, **flags)
        with warnings.catch_warnings(action="ignore" if chart else None):  # they were just given
            return predictor.tabulate(data, **flags)

    def metrics_for(self, data: SeriesSplits, options: Options) -> Sequence[Metric]:
        """Several targets have errors in different units, so `scaled_mse` ranks them."""
        *unscaled, scaled = self.metrics
        return [scaled, *unscaled] if len(data.schema.targets) > 1 else unscaled

    def baselines(
        self, data: SeriesSplits, options: Options, metrics: Mapping[str, float]
    ) -> dict[str, Baseline]:
        found = {name.replace("_", " "): Baseline.from_metrics(metrics, name) for name in BASELINES}
        if found["seasonal naive"] == found["last value"]:  # there is no season
            del found["seasonal naive"]
        return found

    def latency_probe(self, data: SeriesSplits) -> LatencyProbe:
        longest = max(data.series, key=len)
        history = longest.keep_last(_TIMED_HISTORY, data.schema.clock)
        future = np.nan_to_num(history.values[-1:]).repeat(data.horizon, axis=0)
        history = replace(history, values=history.values.copy(), future=future)
        return LatencyProbe(
            f"one forecast from a history of {len(history):,} rows",
            methodcaller("forecast_series", [history]),
        )

    def search_space(self, source: Any, options: Options) -> Mapping[str, Range]:
        return {"scaling": OneOf(("local", "global"))}
