"""A trained character model, for use from Python."""

import math
import secrets
from collections.abc import Iterable
from typing import Any, overload

import numpy as np
import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Nest
from keras_seq.data.text.corpus import Corpus
from keras_seq.data.text.reading import TextSource
from keras_seq.data.text.unicode import to_nfc
from keras_seq.errors import InputError, check_number
from keras_seq.tasks.base.evaluator import Report, format_metrics
from keras_seq.tasks.base.predictor import Predictor
from keras_seq.tasks.charlm.graphs import MAX_LENGTH, MAX_SAMPLES, TextGraphs
from keras_seq.tasks.charlm.model import CharacterModel
from keras_seq.tasks.charlm.scoring import compute_dynamic_loss, score_long_text

_ROWS = 32  # texts scored at a time


class LanguageModel(Predictor[Corpus]):
    """`keras_seq.load(run).generate("Once upon")`. `keras_model` is the network itself."""

    def __init__(self, keras_model: CharacterModel) -> None:
        super().__init__(keras_model, options={})
        self._graphs = TextGraphs(keras_model, compiled=True)
        self._alphabet = self._graphs.alphabet
        self._generate = tf_function(*self._graphs.signatures()["generate"])
        states = [tf.TensorSpec((None, x.shape[-1]), x.dtype) for x in self._start(1)]
        rows = tf.TensorSpec((None, None), tf.int32), tf.TensorSpec((None,), tf.int32)
        self._compiled_read = tf_function(self._graphs.read, [*rows, states[:-1], states[-1]])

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
        check_number("length", length, at_least=0, at_most=MAX_LENGTH, whole=True)
        check_number("temperature", temperature, at_least=0)
        check_number("top_k", 0 if top_k is None else top_k, at_least=0, below=2**31, whole=True)
        check_number("top_p", 1 if top_p is None else top_p, above=0, at_most=1)
        check_number("seed", 0 if seed is None else seed, at_least=0, below=2**63, whole=True)
        count = 1 if samples is None else samples
        max_samples = min(MAX_SAMPLES, MAX_LENGTH // max(1, length))
        check_number("samples", count, at_least=1, at_most=max_samples, whole=True)
        outputs = self._generate(
            self._to_utf8("prime", prime),
            int(length),
            float(temperature),
            int(top_k or 0),
            max(float(top_p or 1), 1e-30),  # still above 0 in float32
            secrets.randbits(62) if seed is None else int(seed),
            int(count),
        )
        texts = [text.decode() for text in outputs["text"].numpy()]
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
        encoded = [self._to_utf8("Each text", text) for text in texts]
        scores = np.zeros(len(encoded))
        order = sorted(range(len(encoded)), key=lambda index: -len(encoded[index]))
        done = 0
        while done < len(order):
            # Batch texts of similar length. Only two batch sizes are used, as each is compiled.
            longest = len(encoded[order[done]])
            group = [x for x in order[done : done + _ROWS] if 4 * len(encoded[x]) + 256 >= longest]
            rows = _ROWS if len(group) > 3 else 1
            group = group[:rows]
            padded = [encoded[index] for index in group] + [b""] * (rows - len(group))
            tokens, lengths = self._alphabet.encode(tf.constant(padded))
            scores[group] = self._score_rows(tokens, lengths, self._start(rows))[0][: len(group)]
            done += len(group)
        return scores

    def evaluate(  # type: ignore[override]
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
        text = self.read(data, encoding=encoding, strip_lines=strip_lines)
        metrics = self.make_report(text).metrics()
        if dynamic:
            loss = compute_dynamic_loss(self.keras_model, text)
            metrics |= {"dynamic_loss": loss, "dynamic_bpc": loss / math.log(2)}
        return metrics

    def report(self, data: TextSource, **options: Any) -> str:
        """What `evaluate` gives, as a table."""
        return format_metrics(self.evaluate(data, **options))

    def read(self, data: TextSource, **reading: Any) -> Corpus:
        return Corpus.load(data, **reading, normalize_unicode=self.keras_model.normalize_unicode)

    def make_report(self, data: Corpus) -> Report:
        def get_tokens(start: int, length: int) -> np.ndarray:
            return self._alphabet.lookup(data.read(start, length))

        loss = -score_long_text(len(data), get_tokens, self._score_rows, self._start) / len(data)
        return Report({"loss": loss, "bpc": loss / math.log(2)})

    def _to_utf8(self, name: str, text: object) -> bytes:
        if not isinstance(text, str):
            raise InputError(f"{name} must be a string, not {type(text).__name__}.")
        # A lone surrogate has no UTF-8, and becomes one replacement character.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return (to_nfc(text) if self.keras_model.normalize_unicode else text).encode()

    def _start(self, rows: int) -> list[np.ndarray]:
        states, prediction = self._graphs.start(rows)
        return [values.numpy() for values in (*states, prediction)]

    def _score_rows(self, tokens: Nest, lengths: Nest, state: list[np.ndarray]) -> Nest:
        scores, states, prediction = self._compiled_read(tokens, lengths, state[:-1], state[-1])
        return scores.numpy(), [values.numpy() for values in (*states, prediction)]
