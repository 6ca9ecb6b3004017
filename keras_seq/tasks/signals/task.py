"""The `signals` task."""

from collections.abc import Mapping, Sequence
from operator import methodcaller
from typing import Any

from keras_seq.tasks.base.flags import Flag
from keras_seq.tasks.base.inspection import Inspection
from keras_seq.tasks.base.predictions import Predictions, PredictionSource
from keras_seq.tasks.base.task import Baseline, LatencyProbe, Metric, Plan, Setup, Task
from keras_seq.tasks.series.options import READING_FLAGS
from keras_seq.tasks.signals.data import SignalSplits, inspect_signals, read_splits
from keras_seq.tasks.signals.options import Options


class SignalsTask(Task[Options, SignalSplits]):
    name = "signals"
    options = Options
    export_formats = ("savedmodel", "onnx")
    metrics = (
        Metric("accuracy", higher_is_better=True),
        Metric("macro_f1", higher_is_better=True),
        Metric("loss"),
        Metric("rmse"),
        Metric("mae"),
    )
    data_flag = Flag(str, "DATA", "A .ts file, a table, a folder of tables or a NumPy file.")
    evaluate_flags = predict_flags = (*READING_FLAGS, "target", "channels_first")

    def read(self, source: Any, options: Options) -> SignalSplits:
        return read_splits(source, options)

    def inspect(self, source: Any, options: Options) -> Inspection:
        return inspect_signals(read_splits(source, options))

    def plan(self, data: SignalSplits, options: Options, setup: Setup) -> Plan:
        from keras_seq.tasks.signals.plan import make_plan

        return make_plan(data, options, setup)

    def predictor(self, model: Any, options: Mapping[str, Any]) -> Any:
        from keras_seq.tasks.signals.predictor import SignalPredictor

        return SignalPredictor(model, options)

    def exporter(self, predictor: Any) -> Any:
        from keras_seq.tasks.signals.export import SignalExporter

        return SignalExporter(predictor)

    def view(self, predictor: Any) -> Any:
        from keras_seq.tasks.signals.view import SignalView

        return SignalView(predictor)

    def predictions(self, predictor: Any, source: PredictionSource, **flags: Any) -> Predictions:
        return predictor.tabulate(predictor.read_inputs(source.single(), **flags))

    def metrics_for(self, data: SignalSplits, options: Options) -> Sequence[Metric]:
        own = self.metrics[:3] if data.classes else self.metrics[3:]
        if not options.blend or options.cell == "reservoir":
            return own
        return *own, own[0]._replace(name=f"network_{own[0].name}", always_compared=True)

    def baselines(
        self, data: SignalSplits, options: Options, metrics: Mapping[str, float]
    ) -> dict[str, Baseline]:
        return {data.baseline_name: Baseline.from_metrics(metrics, "baseline")}

    def latency_probe(self, data: SignalSplits) -> LatencyProbe:
        values = sorted(data.train.values, key=len)[len(data.train) // 2][:1000]
        return LatencyProbe(
            f"one sequence of {len(values):,} steps",
            methodcaller("predict", [values], channels_first=False),
        )
