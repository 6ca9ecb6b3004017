"""What the exports of `handwriting` and `speech` share: their outputs, and how these are judged."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.runs.checking import Comparison, Pair, decided
from keras_seq.runs.exporter import Endpoint, Exporter, Lite
from keras_seq.tasks.recognition.inputs import Records
from keras_seq.tasks.recognition.predictor import Recognising

Predictor = TypeVar("Predictor", bound=Recognising)


class RecognitionExporter(Exporter[Predictor]):
    def read(self, data: Any, encoding: str) -> Records:
        return self.predictor._read(data, {"encoding": encoding})

    @property
    def _classes(self) -> list[str]:
        return [""] * (self.predictor.mode == "text") + self.predictor.labels

    @abstractmethod
    def _prepared(self) -> Any:
        """The examples, as the predictor's `_outputs` takes them."""

    def _expected(self) -> list[np.ndarray]:
        return list(map(np.exp, self.predictor._outputs(self._prepared())))

    def _pairs(
        self, name: str, found: Mapping[str, Any], expected: Sequence[np.ndarray]
    ) -> Iterator[Pair]:
        """`found` has a SavedModel's outputs. Its texts should follow from its probabilities."""
        for row, wanted in enumerate(expected):
            chances = found["probabilities"][row]
            chances = chances[: found["frames"][row]] if "frames" in found else chances
            yield Pair(f"{name}'s probabilities", chances, wanted)
            yield Pair(f"{name}'s classes", found["classes"][row], np.array(self._classes, object))
            spell = (
                self.predictor._greedy if self.predictor.mode == "text" else self.predictor._best
            )
            own = np.array(spell([chances]), object)
            text = np.array([" ".join(found["text"][row].split())], object)
            yield Pair(f"{name}'s text", text if decided(chances).all() else own, own)

    def _whole(self, inputs: Callable[[Tensor], Nest], spec: tf.TensorSpec) -> Endpoint:
        """LiteRT's `recognise`. `inputs` gives the model's from the one that `spec` describes."""

        def recognise(given: Tensor) -> dict[str, Tensor]:
            return {"probabilities": tf.exp(self.predictor._log_probabilities(inputs(given))[0])}

        return recognise, [spec]

    def _lite(self, endpoints: Mapping[str, Endpoint], compared: Comparison, **more: Any) -> Lite:
        facts = {"mode": self.predictor.mode, "classes": self._classes}
        return Lite(endpoints, compared, facts | more)
