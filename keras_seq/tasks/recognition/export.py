"""What the exports of `handwriting` and `speech` share."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.export.checking import Comparison, Pair, has_clear_argmax
from keras_seq.export.exporter import Exporter
from keras_seq.export.signatures import LiteRTSpec, Signature
from keras_seq.tasks.recognition.data import collapse_spaces
from keras_seq.tasks.recognition.predictor import Recogniser

RecogniserT = TypeVar("RecogniserT", bound=Recogniser)


def pair_probabilities(name: str, actual: np.ndarray, expected: np.ndarray) -> Pair:
    """Relative to their range. A model that rejects an input gives all classes nearly the same."""
    return Pair(name, actual, expected, np.ptp(expected, axis=-1, keepdims=True).clip(0.01))


class RecognitionExporter(Exporter[RecogniserT]):
    @abstractmethod
    def preprocess_examples(self) -> Any:
        """The examples, as `Network.predict` takes them."""

    def predict_examples(self) -> list[np.ndarray]:
        """The probabilities that an export should give for each example."""
        return list(map(np.exp, self.predictor.network.predict(self.preprocess_examples())))

    def recognise(self, batch: Nest) -> dict[str, Tensor]:
        """A SavedModel's outputs for the model's input."""
        return self.predictor.transcriber.decode_in_graph(*self.predictor.network.graph(batch)[1:])

    def pair_outputs(
        self, name: str, outputs: Mapping[str, Any], expected: Sequence[np.ndarray]
    ) -> Iterator[Pair]:
        """Pair a SavedModel's `outputs` with what they should be, row by row."""
        transcriber = self.predictor.transcriber
        classes = np.array(transcriber.classes, object)
        for row, wanted in enumerate(expected):
            probabilities = outputs["probabilities"][row]
            if "frames" in outputs:
                probabilities = probabilities[: outputs["frames"][row]]
            yield pair_probabilities(f"{name}'s probabilities", probabilities, wanted)
            yield Pair(f"{name}'s classes", outputs["classes"][row], classes)
            # The text should follow from the export's own probabilities, except in a near tie.
            greedy = np.array(transcriber.decode_greedily([probabilities]), object)
            text = np.array([collapse_spaces(outputs["text"][row])], object)
            yield Pair(
                f"{name}'s text", text if has_clear_argmax(probabilities).all() else greedy, greedy
            )

    def make_lite_recognise(
        self, to_batch: Callable[[Tensor], Nest], spec: tf.TensorSpec
    ) -> Signature:
        """LiteRT's `recognise`. `to_batch` turns the tensor of `spec` into the model's input."""

        def recognise(inputs: Tensor) -> dict[str, Tensor]:
            log_probs = self.predictor.network.compute_log_probs(to_batch(inputs))[0]
            return {"probabilities": tf.exp(log_probs)}

        return recognise, [spec]

    def make_lite(
        self, endpoints: Mapping[str, Signature], compare: Comparison, **facts: Any
    ) -> LiteRTSpec:
        return LiteRTSpec(endpoints, compare, self.facts | facts)

    @property
    def facts(self) -> dict[str, Any]:
        return {"mode": self.predictor.mode, "classes": self.predictor.transcriber.classes}
