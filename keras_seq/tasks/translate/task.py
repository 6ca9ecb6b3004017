"""The `translate` task."""

from collections.abc import Mapping
from operator import methodcaller
from typing import Any

from keras_seq.tasks.base.cell_options import fixed_window
from keras_seq.tasks.base.flags import Flag, parse_data
from keras_seq.tasks.base.inspection import Inspection
from keras_seq.tasks.base.predictions import Predictions, PredictionSource
from keras_seq.tasks.base.search_space import Between, Range
from keras_seq.tasks.base.task import LatencyProbe, Metric, Plan, Setup, Task
from keras_seq.tasks.translate.data import PairSplits, inspect_pairs, read_splits
from keras_seq.tasks.translate.options import Options


class Translate(Task[Options, PairSplits]):
    name = "translate"
    options = Options
    metrics = (
        Metric("bleu", higher_is_better=True),
        Metric("chrf", higher_is_better=True, always_compared=True),
        Metric("teacher_forced_loss"),
    )
    export_advice = "LiteRT's built-in ops cannot work on strings."
    data_flag = Flag(
        list[str],
        "DATA [TARGETS]",
        "Two aligned files, the sources first; or a table of pairs, or tfds:NAME.",
        parse_data,
    )
    predict_flags = ("source_column", "header", "sheet", "beam", "length_penalty")
    evaluate_flags = (*predict_flags, "target_column")
    baseline_cell = staticmethod(fixed_window)

    def read(self, source: Any, options: Options) -> PairSplits:
        return read_splits(source, options)

    def inspect(self, source: Any, options: Options) -> Inspection:
        return inspect_pairs(source, options)

    def plan(self, data: PairSplits, options: Options, setup: Setup) -> Plan:
        from keras_seq.tasks.translate.plan import make_plan

        return make_plan(data, options, setup)

    def predictor(self, model: Any, options: Mapping[str, Any]) -> Any:
        from keras_seq.tasks.translate.predictor import Translator

        return Translator(model, options)

    def exporter(self, predictor: Any) -> Any:
        from keras_seq.tasks.translate.export import TranslatorExporter

        return TranslatorExporter(predictor)

    def view(self, predictor: Any) -> Any:
        from keras_seq.tasks.translate.view import TranslatorView

        return TranslatorView(predictor)

    def predictions(self, predictor: Any, source: PredictionSource, **flags: Any) -> Predictions:
        rows = predictor.predict_file(source, **flags)
        return Predictions(("line", "source", "translation"), rows, "translation", keeps_input=True)

    def latency_probe(self, data: PairSplits) -> LatencyProbe:
        sources = sorted((pair.source for pair in data.train), key=len)
        predict = methodcaller("predict", [sources[len(sources) // 2]])
        return LatencyProbe("translating one sentence of median length", predict)

    def search_space(self, source: Any, options: Options) -> Mapping[str, Range]:
        return {"label_smoothing": Between(0.0, 0.2)}
