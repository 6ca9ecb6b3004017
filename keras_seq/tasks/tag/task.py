"""The `tag` task."""

from collections.abc import Mapping, Sequence
from operator import methodcaller
from typing import Any

from keras_seq.tasks.base.flags import Flag, parse_data
from keras_seq.tasks.base.inspection import Inspection
from keras_seq.tasks.base.predictions import Predictions, PredictionSource
from keras_seq.tasks.base.search_space import Around, Range
from keras_seq.tasks.base.task import Baseline, LatencyProbe, Metric, Plan, Setup, Task
from keras_seq.tasks.tag.data import TagSplits, inspect_sentences, read_splits
from keras_seq.tasks.tag.options import Options


class Tag(Task[Options, TagSplits]):
    name = "tag"
    options = Options
    metrics = (
        Metric("span_f1", higher_is_better=True),
        Metric("accuracy", higher_is_better=True),
    )
    data_flag = Flag(
        list[str],
        "DATA [TAGS]",
        "A file or a folder; or two aligned files, the words first.",
        parse_data,
    )
    export_formats = ("savedmodel", "onnx")
    export_advice = "LiteRT's built-in ops cannot work on strings."
    predict_flags = ("token_column", "sentence_column", "format", "header", "sheet")
    evaluate_flags = ("tag_column", "tag_names", *predict_flags)

    def read(self, source: Any, options: Options) -> TagSplits:
        return read_splits(source, options)

    def inspect(self, source: Any, options: Options) -> Inspection:
        return inspect_sentences(read_splits(source, options))

    def plan(self, data: TagSplits, options: Options, setup: Setup) -> Plan:
        from keras_seq.tasks.tag.plan import make_plan

        return make_plan(data, options, setup)

    def predictor(self, model: Any, options: Mapping[str, Any]) -> Any:
        from keras_seq.tasks.tag.predictor import Tagger

        return Tagger(model, options)

    def exporter(self, predictor: Any) -> Any:
        from keras_seq.tasks.tag.export import TaggerExporter

        return TaggerExporter(predictor)

    def view(self, predictor: Any) -> Any:
        from keras_seq.tasks.tag.view import TaggerView

        return TaggerView(predictor)

    def predictions(self, predictor: Any, source: PredictionSource, **flags: Any) -> Predictions:
        return predictor.predict_file(source, **flags)

    def metrics_for(self, data: TagSplits, options: Options) -> Sequence[Metric]:
        return self.metrics if data.tag_set.has_spans else self.metrics[1:]

    def baselines(
        self, data: TagSplits, options: Options, metrics: Mapping[str, float]
    ) -> dict[str, Baseline]:
        return {"commonest tag": Baseline.from_metrics(metrics, "baseline")}

    def latency_probe(self, data: TagSplits) -> LatencyProbe:
        tokens = sorted((x.tokens for x in data.train), key=len)[len(data.train) // 2]
        predict = methodcaller("predict", [tokens])
        return LatencyProbe("tagging one sentence of median length", predict)

    def search_space(self, source: Any, options: Options) -> Mapping[str, Range]:
        return {"adversarial": Around(2)}
