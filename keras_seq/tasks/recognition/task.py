"""The base class of the `handwriting` and `speech` tasks."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from operator import methodcaller
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from keras_seq.tasks.base.cell_options import fixed_window
from keras_seq.tasks.base.inspection import Inspection
from keras_seq.tasks.base.predictions import Predictions, PredictionSource
from keras_seq.tasks.base.search_space import Between, Range
from keras_seq.tasks.base.task import LatencyProbe, Metric, Task
from keras_seq.tasks.recognition.data import RecognitionSplits, RecordReader, Records
from keras_seq.tasks.recognition.options import RecognitionOptions

if TYPE_CHECKING:
    from keras_seq.runs.folder import Record, RunFolder

OptionsT = TypeVar("OptionsT", bound=RecognitionOptions)

_ACCURACY = Metric("accuracy", higher_is_better=True)


class RecognitionTask(Task[OptionsT, RecognitionSplits]):
    metrics = (Metric("cer"), Metric("wer"), _ACCURACY)
    export_formats: ClassVar[Sequence[str]] = ("savedmodel", "litert")
    baseline_cell = staticmethod(fixed_window)

    reader: ClassVar[RecordReader]
    extra_columns: ClassVar[Sequence[str]] = ()  # fields of a record that `predictions` adds

    def read(self, source: Any, options: OptionsT) -> RecognitionSplits:
        return self.reader.read_splits(source, options)

    def inspect(self, source: Any, options: OptionsT) -> Inspection:
        return self.reader.inspect(source, options)

    def load(self, folder: "RunFolder", record: "Record") -> Any:
        """Also loads the run's language model and its list of words."""
        from keras_seq.tasks.recognition import language
        from keras_seq.training.devices import float32_policy

        predictor = super().load(folder, record)
        with float32_policy():
            predictor.transcriber.decoder = language.load_decoder(folder, predictor.labels)
        return predictor

    @abstractmethod
    def read_chunks(
        self, predictor: Any, source: PredictionSource, **flags: Any
    ) -> Iterator[Records]:
        """The records to predict, in lists that fit in memory. They need no labels."""

    def predictions(self, predictor: Any, source: PredictionSource, **flags: Any) -> Predictions:
        chunks = self.read_chunks(predictor, source, **flags)

        def predict_rows() -> Iterator[list[Any]]:
            for records in chunks:
                for record, (best,) in zip(records, predictor.readings(records, 1), strict=True):
                    extra = [getattr(record, name) for name in self.extra_columns]
                    others = record.row.without("points", *self.extra_columns)
                    yield [record.place, best.text, round(best.probability, 4), *extra, others]

        columns = "place", "reading", "probability", *self.extra_columns
        return Predictions(columns, predict_rows(), keeps_input=True)

    def metrics_for(self, data: RecognitionSplits, options: OptionsT) -> Sequence[Metric]:
        """For symbols, both error rates are just 1 - accuracy."""
        return self.metrics if data.mode == "text" else (_ACCURACY,)

    def latency_probe(self, data: RecognitionSplits) -> LatencyProbe:
        record = sorted(data.train, key=self.reader.length)[len(data.train) // 2]
        description = f"reading one {self.reader.item} of median length"
        return LatencyProbe(description, methodcaller("predict", [record]))

    def search_space(self, source: Any, options: OptionsT) -> Mapping[str, Range]:
        return {"augment": Between(0.0, 2.0)}
