"""The base of the trained recognisers of handwriting and of speech."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.errors import check_number
from keras_seq.export.inference import InferenceFunction
from keras_seq.tasks.base.predictor import Predictor
from keras_seq.tasks.recognition.data import RecordReader, Records, get_labels
from keras_seq.tasks.recognition.report import RecognitionReport
from keras_seq.tasks.recognition.transcriber import Reading, Transcriber

MAX_READINGS = 1000


class Network(ABC):
    """Runs the model on inputs of any length."""

    def __init__(self, model: Any, input_spec: Nest) -> None:
        self.model = model
        self.graph = InferenceFunction(self._compute_outputs, [input_spec])

    @abstractmethod
    def preprocess(self, records: Iterable[Any]) -> Any:
        """The records as the arrays that `make_batches` takes."""

    @abstractmethod
    def make_batches(self, inputs: Any) -> Iterable[tuple[np.ndarray, Nest]]:
        """The numbers of some rows at a time, with the model's padded input for them."""

    def predict(self, inputs: Any, logits: bool = False) -> list[np.ndarray]:
        """Each row's log-probabilities: [classes], or [frames, 1 + characters] for a text.

        With `logits`, the readout's own outputs instead.
        """
        outputs: dict[int, np.ndarray] = {}
        for rows, batch in self.make_batches(inputs):
            raw, log_probs, *counts = (x.numpy() for x in self.graph(batch))
            values = raw if logits else log_probs
            if counts:
                values = [x[:count] for x, count in zip(values, *counts, strict=True)]
            outputs.update(zip(rows, values, strict=True))
        return [outputs[row] for row in range(len(outputs))]

    def compute_log_probs(self, batch: Nest) -> list[Tensor]:
        """For texts, they are followed by each row's number of frames."""
        return self._compute_outputs(batch)[1:]

    def _compute_outputs(self, batch: Nest) -> list[Tensor]:
        logits, *counts = tf.nest.flatten(self.model.compute_logits(batch))
        return [logits, self.model.to_log_probs(logits), *counts]


class Recogniser(Predictor[Records]):
    """`evaluate` gives `accuracy`, `cer` and `wer`, and `greedy_cer` if a beam search is used."""

    reader: ClassVar[RecordReader]

    def __init__(self, network: Network, options: Mapping[str, Any]) -> None:
        super().__init__(network.model, options)
        design = network.model.design
        self.mode = "text" if design.text else "symbol"
        self.labels = list(design.labels)
        self.network = network
        self.transcriber = Transcriber(design.labels, design.text)

    def read(self, data: Any, **reading: Any) -> Records:
        name, records, _ = self.reader.read_labelled(data, self.reading_options(**reading))
        warn_of_unknown_labels(self, records, name)
        return records

    def make_report(self, data: Records, seen: Collection[str] | None = None) -> RecognitionReport:
        """With `seen`, the training labels, texts that are not among them are also scored apart."""
        outputs, transcriber = self.network.predict(self.network.preprocess(data)), self.transcriber
        searches = transcriber.decoder.has_language
        return RecognitionReport(
            mode=self.mode,
            labels=self.labels,
            records=data,
            outputs=outputs,
            readings=transcriber.decode(outputs),
            greedy=transcriber.decode_greedily(outputs) if searches else None,
            seen=seen,
            item=self.reader.item,
        )

    def _predict_best(self, inputs: Any) -> list[str]:
        return self.transcriber.decode(self.network.predict(inputs))

    def _predict_n_best(self, inputs: Any, n: int) -> list[list[Reading]]:
        check_number("n", n, at_least=1, at_most=MAX_READINGS, whole=True)
        return self.transcriber.decode_n_best(self.network.predict(inputs), n)


def warn_of_unknown_labels(recogniser: Recogniser, records: Records, name: str) -> None:
    labels, is_text = recogniser.labels, recogniser.mode == "text"
    known = set(labels)
    unknown = [x for x in get_labels(records) if not known.issuperset(x if is_text else [x])]
    if not unknown:
        return
    lacking = "a character of their labels" if is_text else "their labels"
    listed = ", ".join(map(repr, labels[:20])) + (" and more" if len(labels) > 20 else "")
    warnings.warn(
        f"{name}: {len(unknown):,} of {len(records):,} {recogniser.reader.item}s cannot be read "
        f"right, since the model does not know {lacking}, such as {unknown[0]!r:.60}. "
        f"It knows {listed}.",
        stacklevel=2,
    )
