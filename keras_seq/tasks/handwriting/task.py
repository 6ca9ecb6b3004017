"""The `handwriting` task."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from keras_seq.data.ink import Ink, read_ink
from keras_seq.errors import InputError
from keras_seq.tasks.base.flags import Flag
from keras_seq.tasks.base.predictions import PredictionSource, in_chunks
from keras_seq.tasks.base.task import Plan, Setup
from keras_seq.tasks.handwriting.data import InkReader
from keras_seq.tasks.handwriting.options import Options
from keras_seq.tasks.recognition.data import RecognitionSplits
from keras_seq.tasks.recognition.task import RecognitionTask

_INKS_AT_ONCE = 256


class Handwriting(RecognitionTask[Options]):
    name = "handwriting"
    options = Options
    export_formats = ("savedmodel", "litert", "onnx")
    reader = InkReader()
    data_flag = Flag(str, "DATA", "A file, a folder or an archive of labelled ink.")
    predict_flags = ("level", "files", "y_up", "id_column", "sheet")
    evaluate_flags = (*predict_flags, "label_column")
    extra_columns = ("label",)

    def plan(self, data: RecognitionSplits, options: Options, setup: Setup) -> Plan:
        from keras_seq.tasks.handwriting.plan import InkPlanner

        return InkPlanner(data, options, setup).make_plan()

    def predictor(self, model: Any, options: Mapping[str, Any]) -> Any:
        from keras_seq.tasks.handwriting.predictor import InkRecogniser

        return InkRecogniser(model, options)

    def exporter(self, predictor: Any) -> Any:
        from keras_seq.tasks.handwriting.export import InkExporter

        return InkExporter(predictor)

    def view(self, predictor: Any) -> Any:
        from keras_seq.tasks.handwriting.view import InkView

        return InkView(predictor)

    def read_chunks(
        self, predictor: Any, source: PredictionSource, **flags: Any
    ) -> Iterator[list[Ink]]:
        if not isinstance(path := source.single(), Path):
            raise InputError("Ink is not read from standard input. Give a file or a folder.")
        # Not the run's label_column, since this file need not have one.
        reading = predictor.reading_options(**{"label_column": None, **flags})
        return in_chunks(read_ink(path, **asdict(reading)), _INKS_AT_ONCE)
