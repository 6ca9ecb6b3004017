"""The `classify` task."""

from collections.abc import Mapping, Sequence
from operator import methodcaller
from typing import Any

from keras_seq.tasks.base.flags import Flag, parse_data
from keras_seq.tasks.base.inspection import Inspection
from keras_seq.tasks.base.predictions import Predictions, PredictionSource
from keras_seq.tasks.base.search_space import OneOf, Range
from keras_seq.tasks.base.task import Baseline, LatencyProbe, Metric, Plan, Setup, Task
from keras_seq.tasks.classify.data import TextSplits, inspect_texts, read_splits
from keras_seq.tasks.classify.options import POOLINGS, Options


class Classify(Task[Options, TextSplits]):
    name = "classify"
    options = Options
    metrics = (
        Metric("accuracy", higher_is_better=True),
        Metric("macro_f1", higher_is_better=True),
        Metric("loss"),
        Metric("network_accuracy", higher_is_better=True, always_compared=True),
    )
    data_flag = Flag(
        list[str],
        "DATA [LABELS]",
        "A file, a folder, an archive or tfds:NAME; or two aligned files, the texts first.",
        parse_data,
    )
    export_formats = ("savedmodel", "onnx")
    export_advice = "LiteRT's built-in ops cannot work on strings."
    evaluate_flags = ("text_column", "label_column", "format", "header", "sheet", "threshold")
    predict_flags = ("text_column", "format", "header", "sheet", "threshold")

    def read(self, source: Any, options: Options) -> TextSplits:
        return read_splits(source, options)

    def inspect(self, source: Any, options: Options) -> Inspection:
        return inspect_texts(source, options)

    def plan(self, data: TextSplits, options: Options, setup: Setup) -> Plan:
        from keras_seq.tasks.classify.plan import make_plan

        return make_plan(data, options, setup)

    def predictor(self, model: Any, options: Mapping[str, Any]) -> Any:
        from keras_seq.tasks.classify.predictor import Classifier

        return Classifier(model, options)

    def exporter(self, predictor: Any) -> Any:
        from keras_seq.tasks.classify.export import ClassifierExporter

        return ClassifierExporter(predictor)

    def view(self, predictor: Any) -> Any:
        from keras_seq.tasks.classify.view import ClassifierView

        return ClassifierView(predictor)

    def predictions(self, predictor: Any, source: PredictionSource, **flags: Any) -> Predictions:
        rows = predictor.predict_file(source, **flags)
        return Predictions(("line", "label", "probability", "text"), rows, keeps_input=True)

    def metrics_for(self, data: TextSplits, options: Options) -> Sequence[Metric]:
        """Without n-grams, `network_accuracy` is the same as `accuracy`."""
        return [
            x._replace(always_compared=x.always_compared and bool(options.ngrams))
            for x in self.metrics
        ]

    def baselines(
        self, data: TextSplits, options: Options, metrics: Mapping[str, float]
    ) -> dict[str, Baseline]:
        from keras_seq.tasks.classify.evaluation import fit_ngram_baseline

        return {"n-grams": fit_ngram_baseline(data, options)}

    def latency_probe(self, data: TextSplits) -> LatencyProbe:
        text = sorted(data.train.texts, key=len)[len(data.train) // 2]
        predict = methodcaller("predict", [text])
        return LatencyProbe("classifying one text of median length", predict)

    def search_space(self, source: Any, options: Options) -> Mapping[str, Range]:
        # Attention would put a learned layer under a reservoir's ridge readout.
        poolings = [x for x in POOLINGS if x != "attention" or options.cell != "reservoir"]
        return {"pooling": OneOf(tuple(poolings))}
