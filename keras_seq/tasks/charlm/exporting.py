"""A character model's exports."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.corpus import Corpus
from keras_seq.runs import exporter
from keras_seq.runs.checking import Call, Pair
from keras_seq.runs.examples import Example, spread
from keras_seq.runs.exporter import Endpoint, Lite, pieces, step_from_zeros
from keras_seq.runs.folder import RunFolder
from keras_seq.runs.inference import Inference
from keras_seq.tasks.charlm.graphs import TextGraphs
from keras_seq.tasks.charlm.predictor import Predictor

_LENGTH, _WRITTEN = 100, 16  # characters


class Exporter(exporter.Exporter[Predictor]):
    def endpoints(self) -> dict[str, Endpoint]:
        return TextGraphs(self.model, compiled=False).endpoints()

    def lite(self) -> Lite:
        model, characters = self.model, self.predictor._alphabet.characters

        def read(code_points: Tensor) -> dict[str, Tensor]:
            known = code_points[..., None] == [ord(x) for x in model.characters]
            tokens = tf.reduce_max(tf.where(known, tf.range(1, len(characters)), 0), axis=2)
            values = tf.gather(model.embeddings.value, tokens)
            for layer in model.recurrent:
                values = layer(values)
            return {"log_probabilities": tf.nn.log_softmax(model.readout(values[:, -1]))}

        def compared(call: Call) -> Iterator[Pair]:
            for text in self._texts:
                points, expected, state = list(map(ord, "\n" + text)), self._expected(text), None
                for piece in pieces(len(points)):
                    found = call("step", code_points=[points[piece]], state=state)
                    state = found["state"]
                    yield _pair("step", found["log_probabilities"][0], expected[piece][-1])

        inputs = tf.TensorSpec((1, None), tf.int32, "code_points")
        step = step_from_zeros(read, inputs, model.initial_states(1))
        facts = {"characters": characters, "normalize_unicode": model.normalize_unicode}
        return Lite({"step": step}, compared, facts)

    def compared(self, call: Call) -> Iterator[Pair]:
        texts, characters = self._texts, self.predictor._alphabet.characters
        tables = list(map(self._expected, texts))
        scores = [self._of(text, table).sum() for text, table in zip(texts, tables, strict=True)]
        yield _pair("score", call("score", texts=texts)["log_probability"], scores)
        yield Pair("characters", call("characters")["characters"], np.array(characters, object))

        now = call("initial_state", batch_size=len(texts))
        yield _pair("initial_state", now["log_probabilities"], [table[0] for table in tables])
        for piece in pieces(max(map(len, texts))):
            now = call("step", texts=[text[piece] for text in texts], state=now["state"])
            expected = [table[: piece.stop + 1][-1] for table in tables]
            yield _pair("step", now["log_probabilities"], expected)

        # Each written character should be as likely as the likeliest, which a tie cannot upset.
        greedy = {"temperature": 0, "top_k": 0, "top_p": 1, "seed": 0, "samples": 1}
        (written,) = call("generate", prime=texts[0], length=_WRITTEN, **greedy)["text"]
        table = self._expected(texts[0] + written)[len(texts[0]) :]
        yield _pair("generate", self._of(written, table), table[:_WRITTEN, 1:].max(axis=1))

    def read(self, data: Any, encoding: str) -> Corpus:
        return Corpus.of(data, encoding, normalize_unicode=self.model.normalize_unicode)

    def taken(self, data: Corpus, count: int) -> list[Example]:
        starts = spread(range(0, len(data), _LENGTH), count)
        return [{"code_points": data.read(start, _LENGTH)} for start in starts]

    def made_up(self, folder: RunFolder) -> list[Example]:
        return self.taken(Corpus.of([self.predictor.characters[: 4 * _LENGTH]]), 4)

    @property
    def _texts(self) -> list[str]:
        texts = ("".join(map(chr, example["code_points"])) for example in self.examples)
        return [text.replace("\r", "\n") for text in texts]  # as the SavedModel reads it

    @cached_property
    def _network(self) -> Inference:
        return Inference(
            lambda x: tf.nn.log_softmax(self.model(x)), [tf.TensorSpec((1, None), "int32")]
        )

    def _tokens(self, text: str) -> np.ndarray:
        return self.predictor._alphabet.tokens(np.array(list(map(ord, text)), int))

    def _expected(self, text: str) -> np.ndarray:
        """The model's log-probabilities before each character, and after the last."""
        return self._network(self._tokens("\n" + text)[None])[0].numpy()

    def _of(self, text: str, table: np.ndarray) -> np.ndarray:
        return table[np.arange(len(text)), self._tokens(text)]


def _pair(name: str, found: np.ndarray, logs: Any) -> Pair:
    return Pair(name, found, logs, np.maximum(1, np.abs(logs)))
