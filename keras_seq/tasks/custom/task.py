"""The task behind `keras_seq.train`, whose source is a user's model together with their data."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from keras_seq.runs.folder import Record, RunFolder
from keras_seq.tasks.base.options import NOT_STORED
from keras_seq.tasks.base.task import Metric, Plan, Run, Setup, Task
from keras_seq.tasks.custom.options import Options

if TYPE_CHECKING:
    from keras_seq.tasks.custom.data import ModelSplits


class Custom(Task[Options, "ModelSplits"]):
    name = "custom"
    options = Options
    metrics = (Metric("loss"), Metric("accuracy", higher_is_better=True))
    export_formats = ("savedmodel", "litert")

    def start(self, **options: Any) -> Run:
        if options.get("callbacks"):
            from keras_seq.tasks.custom.callbacks import has_own_patience

            if has_own_patience(options["callbacks"]):
                options.setdefault("patience", None)
        return Run(self, options, owns_model=False)

    def read(self, source: tuple[Any, Any], options: Options) -> "ModelSplits":
        from keras_seq.tasks.custom.data import read_splits

        return read_splits(*source, options)

    def plan(self, data: "ModelSplits", options: Options, setup: Setup) -> Plan:
        from keras_seq.tasks.custom.plan import make_plan

        return make_plan(data, options, setup)

    def metrics_for(self, data: "ModelSplits", options: Options) -> Sequence[Metric]:
        return [Metric(x, data.metrics.get_mode(x) == "max") for x in data.metric_names]

    def predictor(self, model: Any, options: Mapping[str, Any]) -> Any:
        from keras_seq.tasks.custom.predictor import ModelPredictor

        loss = None if options["loss"] == NOT_STORED else options["loss"]
        return ModelPredictor(model, loss, options.get("metrics"), options.get("weighted_metrics"))

    def load(self, folder: RunFolder, record: Record) -> Any:
        """Under the caller's dtype policy, as Keras would load it."""
        from keras_seq.runs.model_file import load_model

        return self.predictor(load_model(folder.model), record.options)

    def exporter(self, predictor: Any) -> Any:
        from keras_seq.tasks.custom.export import ModelExporter

        return ModelExporter(predictor)
