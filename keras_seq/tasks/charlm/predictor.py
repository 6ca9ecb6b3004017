"""A trained character model, for use from Python."""

import math
import secrets
from collections.abc import Iterable
from typing import Any, overload

import numpy as np
import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Nest
from keras_seq.data.corpus import Corpus
from keras_seq.data.text import TextSource
from keras_seq.data.unicode import composed
from keras_seq.errors import InputError, check_number
from keras_seq.runs import saved
from keras_seq.runs.folder import Record, RunFolder
from keras_seq.tasks.charlm import lanes
from keras_seq.tasks.charlm.alphabet import Alphabet
from keras_seq.tasks.charlm.dynamic import dynamic_loss
from keras_seq.tasks.charlm.graphs import MOST_LENGTH, MOST_SAMPLES, TextGraphs
from keras_seq.tasks.charlm.model import CharacterModel
from keras_seq.training.model_device import on_model_device

_ROWS = 32  # texts scored at a time


@on_model_device
class Predictor:
    """`keras_seq.load(run).generate("Once upon")`. `keras_model` is the network itself."""

    def __init__(self, keras_model: CharacterModel) -> None:
        self.keras_model = keras_model
        self._alphabet = Alphabet(keras_model.characters)
        self._graphs = TextGraphs(keras_model, compiled=True)
        self._generate = traced(*self._graphs.endpoints()["generate"])
        states = [tf.TensorSpec((None, x.shape[-1]), x.dtype) for x in self._start(1)]
        rows = tf.TensorSpec((None, None), tf.int32), tf.TensorSpec((None,), tf.int32)
        self._compiled_read = traced(self._graphs.read, [*rows, states[:-1], states[-1]])

    @property
    def characters(self) -> str:
        """The characters that the model knows and can write."""
        return self.keras_model.characters

    def generate(
        self,
        prime: str = "",
        length: int = 200,
        *,
        temperature: float = 0.8,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        samples: int | None = None,
    ) -> Any:
        """The continuation of `prime`, as a string, or as a list of them if `samples` is given.

        Args:
            prime: Any text. It may be empty, or hold characters that the model has never seen.
            length: How many characters to write.
            temperature: Below 1 is safer and above 1 wilder. 0 always takes the likeliest.
            top_k: Draw only from this many of the likeliest characters.
            top_p: Draw only from the likeliest characters that together pass this probability.
            seed: The same seed gives the same text. By default each call differs.
            samples: How many continuations to draw at once.
        """
        check_number("length", length, least=0, most=MOST_LENGTH, whole=True)
        check_number("temperature", temperature, least=0)
        check_number("top_k", 0 if top_k is None else top_k, least=0, below=2**31, whole=True)
        check_number("top_p", 1 if top_p is None else top_p, above=0, most=1)
        check_number("seed", 0 if seed is None else seed, least=0, below=2**63, whole=True)
        count = 1 if samples is None else samples
        check_number("samples", count, least=1, most=min(MOST_SAMPLES, _most(length)), whole=True)
        found = self._generate(
            self._utf8("prime", prime),
            int(length),
            float(temperature),
            int(top_k or 0),
            max(float(top_p or 1), 1e-30),  # still above 0 in float32
            secrets.randbits(62) if seed is None else int(seed),
            int(count),
        )
        texts = [text.decode() for text in found["text"].numpy()]
        return texts[0] if samples is None else texts

    @overload
    def score(self, texts: str) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def score(self, texts: Iterable[str]) -> np.ndarray: ...
    def score(self, texts: str | Iterable[str]) -> float | np.ndarray:
        """The natural logarithm of each text's probability, as if it followed a newline.

        Higher is likelier. Divide by minus a text's length for its loss in nats a character.
        """
        if isinstance(texts, str) or not isinstance(texts, Iterable):
            return float(self.score([texts])[0])
        encoded = [self._utf8("Each text", text) for text in texts]
        scores = np.zeros(len(encoded))
        order = sorted(range(len(encoded)), key=lambda index: -len(encoded[index]))
        done = 0
        while done < len(order):
            # Texts of like length go together, and the batch has one of two sizes to compile for.
            longest = len(encoded[order[done]])
            group = [x for x in order[done : done + _ROWS] if 4 * len(encoded[x]) + 256 >= longest]
            rows = _ROWS if len(group) > 3 else 1
            group = group[:rows]
            padded = [encoded[index] for index in group] + [b""] * (rows - len(group))
            found, _ = self._read(*self._alphabet.encode(tf.constant(padded)), self._start(rows))
            scores[group] = found[: len(group)]
            done += len(group)
        return scores

    def evaluate(
        self,
        data: TextSource,
        *,
        encoding: str = "utf-8",
        strip_lines: bool = False,
        dynamic: bool = False,
    ) -> dict[str, float]:
        """`loss` in nats and `bpc` in bits a character, on anything that `run` takes as data.

        With `dynamic`, also `dynamic_loss` and `dynamic_bpc`, from a copy of the model that learns
        from each piece of the text after it has been scored on it.
        """
        text = Corpus.of(data, encoding, strip_lines, self.keras_model.normalize_unicode)
        metrics = self._evaluate(text)
        if dynamic:
            loss = dynamic_loss(self.keras_model, self._alphabet, text)
            metrics |= {"dynamic_loss": loss, "dynamic_bpc": loss / math.log(2)}
        return metrics

    def _evaluate(self, text: Corpus) -> dict[str, float]:
        def tokens(start: int, length: int) -> np.ndarray:
            return self._alphabet.tokens(text.read(start, length))

        loss = -lanes.log_probability(len(text), tokens, self._read, self._start) / len(text)
        return {"loss": loss, "bpc": loss / math.log(2)}

    def _utf8(self, name: str, text: object) -> bytes:
        if not isinstance(text, str):
            raise InputError(f"{name} must be a string, not {type(text).__name__}.")
        # A lone surrogate has no UTF-8, and becomes one replacement character.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return (composed(text) if self.keras_model.normalize_unicode else text).encode()

    def _start(self, rows: int) -> list[np.ndarray]:
        states, expected = self._graphs.start(rows)
        return [values.numpy() for values in (*states, expected)]

    def _read(self, tokens: Nest, lengths: Nest, state: list[np.ndarray]) -> Nest:
        found, states, expected = self._compiled_read(tokens, lengths, state[:-1], state[-1])
        return found.numpy(), [values.numpy() for values in (*states, expected)]


def load(folder: RunFolder, record: Record) -> Predictor:
    return Predictor(saved.load_model(folder.model))


def _most(length: int) -> int:
    return MOST_LENGTH // max(1, length)
