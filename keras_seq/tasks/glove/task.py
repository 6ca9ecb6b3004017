"""The `glove` task."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from keras_seq.tasks.base.flags import Flag
from keras_seq.tasks.base.inspection import Inspection
from keras_seq.tasks.base.search_space import Around, Between, Range
from keras_seq.tasks.base.task import Metric, Plan, Setup, Task
from keras_seq.tasks.glove.options import Options

if TYPE_CHECKING:  # it loads Numba, which is slow to import
    from keras_seq.tasks.glove.data import GloveSplits

_ANALOGIES = Metric("analogy_accuracy", higher_is_better=True)
_RATINGS = Metric("spearman", higher_is_better=True)
_LOSS = Metric("loss")


class Glove(Task[Options, "GloveSplits"]):
    name = "glove"
    options = Options
    metrics = (_ANALOGIES, _RATINGS)
    has_default_data = True
    data_flag = Flag(
        str,
        "DATA",
        "Text in a file, a folder, an archive or tfds:NAME; or co-occurrence counts. "
        "By default the Python reference.",
    )
    validation_advice = "Set validation to a file of analogies or rated pairs."
    export_advice = (
        "LiteRT's built-in ops cannot work on strings. You can also write the vectors to a file "
        "with keras_seq.load(run).save(path)."
    )

    def read(self, source: Any, options: Options) -> "GloveSplits":
        from keras_seq.tasks.glove.data import read_splits

        return read_splits(source, options)

    def inspect(self, source: Any, options: Options) -> Inspection:
        from keras_seq.tasks.glove.data import inspect_words

        return inspect_words(source, options)

    def plan(self, data: "GloveSplits", options: Options, setup: Setup) -> Plan:
        from keras_seq.tasks.glove.plan import make_plan

        return make_plan(data, options, setup)

    def predictor(self, model: Any, options: Mapping[str, Any]) -> Any:
        from keras_seq.tasks.glove.predictor import GloveVectors

        return GloveVectors(model)

    def exporter(self, predictor: Any) -> Any:
        from keras_seq.tasks.glove.export import GloveExporter

        return GloveExporter(predictor)

    def view(self, predictor: Any) -> Any:
        from keras_seq.tasks.glove.view import VectorsView

        return VectorsView(predictor)

    def save_outputs(self, predictor: Any, options: Options) -> None:
        if options.save_vectors:
            predictor.save(options.save_vectors)

    def can_validate(self, options: Options) -> bool:
        return bool(options.validation)

    def metrics_for(self, data: "GloveSplits", options: Options) -> Sequence[Metric]:
        """Those that the validation files can give. Without any, nothing is ranked."""
        if data.val is None:
            return [*self.metrics, _LOSS]
        available = {_ANALOGIES: data.val.analogies, _RATINGS: data.val.ratings}
        return [metric for metric in self.metrics if available[metric]]

    def search_fingerprints(self, data: "GloveSplits") -> dict[str, str]:
        """A run may resume with other questions, but a search has ranked its trials by these."""
        return data.fingerprints | {"val": hashlib.sha256(ascii(data.val).encode()).hexdigest()}

    def search_space(self, source: Any, options: Options) -> Mapping[str, Range]:
        from keras_seq.tasks.glove.data import is_text

        space: dict[str, Range] = {"dim": Around(2), "x_max": Around(5), "alpha": Between(0.5, 1.0)}
        if is_text(source, options):
            space["window"] = Between(2, 20)
        return space
