"""A character model's exports."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.text.corpus import Corpus
from keras_seq.export.checking import Pair, SignatureCaller
from keras_seq.export.examples import Example, sample_evenly
from keras_seq.export.exporter import Exporter
from keras_seq.export.inference import InferenceFunction
from keras_seq.export.preprocessing import import_package, make_files
from keras_seq.export.signatures import (
    LiteRTSpec,
    OnnxSpec,
    Signature,
    make_litert_step_signature,
    make_uneven_chunks,
)
from keras_seq.runs.folder import RunFolder
from keras_seq.standalone import charlm
from keras_seq.tasks.charlm.alphabet import Alphabet
from keras_seq.tasks.charlm.graphs import TextGraphs
from keras_seq.tasks.charlm.predictor import LanguageModel

_EXAMPLE_LENGTH, _GENERATED_LENGTH = 100, 16  # characters


class LanguageModelExporter(Exporter[LanguageModel]):
    def __init__(self, predictor: LanguageModel) -> None:
        super().__init__(predictor)
        self._alphabet = Alphabet(self.model.characters)
        tokens = tf.TensorSpec((1, None), tf.int32)
        self._network = InferenceFunction(lambda x: tf.nn.log_softmax(self.model(x)), [tokens])

    def signatures(self) -> dict[str, Signature]:
        return TextGraphs(self.model, compiled=False).signatures()

    def litert_spec(self) -> LiteRTSpec:
        model, characters = self.model, self._alphabet.characters

        def read(code_points: Tensor) -> dict[str, Tensor]:
            known = code_points[..., None] == [ord(x) for x in model.characters]
            tokens = tf.reduce_max(tf.where(known, tf.range(1, len(characters)), 0), axis=2)
            values = tf.gather(model.embeddings.value, tokens)
            for layer in model.recurrent:
                values = layer(values)
            return {"log_probabilities": tf.nn.log_softmax(model.readout(values[:, -1]))}

        def compare(call: SignatureCaller) -> Iterator[Pair]:
            for text in self._texts:
                points, expected, state = list(map(ord, "\n" + text)), self._predict_all(text), None
                for piece in make_uneven_chunks(len(points)):
                    outputs = call("step", code_points=[points[piece]], state=state)
                    state = outputs["state"]
                    yield _make_pair("step", outputs["log_probabilities"][0], expected[piece][-1])

        inputs = tf.TensorSpec((1, None), tf.int32, "code_points")
        step = make_litert_step_signature(read, inputs, model.initial_states(1))
        return LiteRTSpec({"step": step}, compare, self._facts)

    def onnx_spec(self) -> OnnxSpec:
        def compare(call: SignatureCaller, folder: Path) -> Iterator[Pair]:
            texts, state = self._texts, None
            tables, total = list(map(self._predict_all, texts)), np.zeros(len(texts))
            with import_package(folder) as package:
                for piece in make_uneven_chunks(max(map(len, texts))):
                    outputs = call("step", **package.encode([x[piece] for x in texts], state))
                    state, total = outputs["state"], total + outputs["log_probability"]
                    expected = [table[: piece.stop + 1][-1] for table in tables]
                    yield _make_pair("log_probabilities", outputs["log_probabilities"], expected)
            scores = [self._select(*x).sum() for x in zip(texts, tables, strict=True)]
            yield _make_pair("log_probability", total, scores)

        graphs = TextGraphs(self.model, compiled=False)
        inputs = [
            tf.TensorSpec((None, None), tf.int32, "code_points"),
            tf.TensorSpec((None, graphs.state_size), name="state"),
        ]
        settings = {
            "normalize_unicode": self.model.normalize_unicode,
            "state_size": graphs.state_size,
        }
        files = make_files(charlm, {}, {}, **settings)
        return OnnxSpec((graphs.step_on_code_points, inputs), compare, self._facts, files)

    @property
    def _facts(self) -> dict[str, Any]:
        characters, normalize = self._alphabet.characters, self.model.normalize_unicode
        return {"characters": characters, "normalize_unicode": normalize}

    def compare(self, call: SignatureCaller) -> Iterator[Pair]:
        texts, characters = self._texts, self._alphabet.characters
        tables = list(map(self._predict_all, texts))
        scores = [
            self._select(text, table).sum() for text, table in zip(texts, tables, strict=True)
        ]
        yield _make_pair("score", call("score", texts=texts)["log_probability"], scores)
        yield Pair("characters", call("characters")["characters"], np.array(characters, object))

        outputs = call("initial_state", batch_size=len(texts))
        yield _make_pair(
            "initial_state", outputs["log_probabilities"], [table[0] for table in tables]
        )
        for piece in make_uneven_chunks(max(map(len, texts))):
            outputs = call("step", texts=[text[piece] for text in texts], state=outputs["state"])
            expected = [table[: piece.stop + 1][-1] for table in tables]
            yield _make_pair("step", outputs["log_probabilities"], expected)

        # Compare probabilities and not characters, so that a tie cannot fail the check.
        greedy = {"temperature": 0, "top_k": 0, "top_p": 1, "seed": 0, "samples": 1}
        (generated,) = call("generate", prime=texts[0], length=_GENERATED_LENGTH, **greedy)["text"]
        table = self._predict_all(texts[0] + generated)[len(texts[0]) :]
        best = table[:_GENERATED_LENGTH, 1:].max(axis=1)
        yield _make_pair("generate", self._select(generated, table), best)

    def select_examples(self, data: Corpus, count: int) -> list[Example]:
        starts = sample_evenly(range(0, len(data), _EXAMPLE_LENGTH), count)
        return [{"code_points": data.read(start, _EXAMPLE_LENGTH)} for start in starts]

    def make_up_examples(self, folder: RunFolder) -> list[Example]:
        text = Corpus.load([self.predictor.characters[: 4 * _EXAMPLE_LENGTH]])
        return self.select_examples(text, 4)

    @property
    def _texts(self) -> list[str]:
        texts = ("".join(map(chr, example["code_points"])) for example in self.examples)
        return [text.replace("\r", "\n") for text in texts]  # as the SavedModel reads it

    def _encode(self, text: str) -> np.ndarray:
        return self._alphabet.lookup(np.array(list(map(ord, text)), int))

    def _predict_all(self, text: str) -> np.ndarray:
        """The model's log-probabilities before each character, and after the last."""
        return self._network(self._encode("\n" + text)[None])[0].numpy()

    def _select(self, text: str, table: np.ndarray) -> np.ndarray:
        """The log-probability that `table` gives to each character of `text`."""
        return table[np.arange(len(text)), self._encode(text)]


def _make_pair(name: str, exported: np.ndarray, expected: Any) -> Pair:
    """Log-probabilities far from zero are compared by their relative error."""
    return Pair(name, exported, expected, np.maximum(1, np.abs(expected)))
