"""The `irregular` task."""

from collections.abc import Mapping, Sequence
from operator import methodcaller
from typing import Any

from keras_seq.errors import InputError
from keras_seq.tasks.base.flags import Flag
from keras_seq.tasks.base.inspection import Inspection
from keras_seq.tasks.base.predictions import Predictions, PredictionSource
from keras_seq.tasks.base.search_space import Around, Range
from keras_seq.tasks.base.splits import Splits
from keras_seq.tasks.base.task import Baseline, LatencyProbe, Metric, Plan, Setup, Task
from keras_seq.tasks.irregular.observations import Observations
from keras_seq.tasks.irregular.options import Options
from keras_seq.tasks.series.options import READING_FLAGS


class Irregular(Task[Options, Splits[Observations]]):
    name = "irregular"
    options = Options
    # `nll` does not rank by default, because the baseline has none.
    metrics = Metric("mse"), Metric("relative_mse"), Metric("nll", always_compared=True)
    tuning_metric = "nll"
    fixed_cell = "gru-ode-bayes"
    export_formats = ("savedmodel", "litert")
    data_flag = Flag(str, "DATA", "A table of ids, times and values.")
    evaluate_flags = READING_FLAGS
    predict_flags = (*READING_FLAGS, "times")

    def read(self, source: Any, options: Options) -> Splits[Observations]:
        from keras_seq.tasks.irregular.data import read_splits  # pandas is slow to load

        return read_splits(source, options)

    def inspect(self, source: Any, options: Options) -> Inspection:
        from keras_seq.tasks.irregular.data import inspect_observations

        return inspect_observations(source, options)

    def plan(self, data: Splits[Observations], options: Options, setup: Setup) -> Plan:
        from keras_seq.tasks.irregular.plan import make_plan

        return make_plan(data, options, setup)

    def predictor(self, model: Any, options: Mapping[str, Any]) -> Any:
        from keras_seq.tasks.irregular.predictor import IrregularPredictor

        return IrregularPredictor(model, options)

    def exporter(self, predictor: Any) -> Any:
        from keras_seq.tasks.irregular.export import IrregularExporter

        return IrregularExporter(predictor)

    def view(self, predictor: Any) -> Any:
        from keras_seq.tasks.irregular.view import IrregularView

        return IrregularView(predictor)

    def predictions(self, predictor: Any, source: PredictionSource, **flags: Any) -> Predictions:
        if not (times := flags.pop("times", None)):
            raise InputError("There are no times to predict. Give them with --times.")
        return predictor.tabulate(predictor.read(source.single(), **flags), times, **flags)

    def metrics_for(self, data: Splits[Observations], options: Options) -> Sequence[Metric]:
        """Several targets have errors in different units, so `relative_mse` ranks them."""
        mse, relative_mse, nll = self.metrics
        return (relative_mse, mse, nll) if len(data.train.schema.targets) > 1 else self.metrics

    def baselines(
        self, data: Splits[Observations], options: Options, metrics: Mapping[str, float]
    ) -> dict[str, Baseline]:
        relative = {name: 1.0 for name in metrics if name.endswith("relative_mse")}
        own = Baseline.from_metrics(metrics, "last_value").metrics
        return {"last value": Baseline(own | relative)}

    def latency_probe(self, data: Splits[Observations]) -> LatencyProbe:
        train = data.train
        median = train.select(train.series == train.lengths.argsort()[len(train.ids) // 2])
        return LatencyProbe(
            f"one prediction from a series of {len(median.times):,} rows",
            methodcaller("predict_series", median, [0], [median.times[-1:] + 1]),
        )

    def search_space(self, source: Any, options: Options) -> Mapping[str, Range]:
        return {"jump_weight": Around(10)}
