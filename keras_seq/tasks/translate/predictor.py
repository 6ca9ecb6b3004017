"""A trained translator, for use from Python and as a SavedModel."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.pairs import Pair, PairReading
from keras_seq.data.unicode import composed
from keras_seq.decoding.beam import END, beam_search, wary_of_loops
from keras_seq.embeddings.unigram import Unigram
from keras_seq.errors import InputError, check_choice
from keras_seq.runs import saved
from keras_seq.runs.folder import Record, RunFolder
from keras_seq.runs.inference import Inference
from keras_seq.tasks.translate import sentences
from keras_seq.tasks.translate.batches import Numbered, padded
from keras_seq.tasks.translate.inputs import usable_pairs
from keras_seq.tasks.translate.model import TranslationModel
from keras_seq.tasks.translate.options import (
    MOST_CHARACTERS,
    check_search,
)
from keras_seq.tasks.translate.scoring import Exposure, Scored
from keras_seq.training.grouping import by_length
from keras_seq.training.model_device import on_model_device

_PIECES_AT_ONCE = 4096  # in all beams
_SPARE_PIECES = 10  # that a translation may have beyond twice the usual length
_LOOP_PENALTY = 4.0
_TOKENS = tf.TensorSpec([None, None], tf.int32)
SEARCH = [tf.TensorSpec((), tf.int32, "beam"), tf.TensorSpec((), tf.float32, "length_penalty")]


class Alignment(NamedTuple):
    translation: str
    source: list[str]  # pieces; ▁ starts a word
    target: list[str]
    weights: np.ndarray  # [target, source], each row summing to 1


@on_model_device
class Translator:
    """`keras_seq.load(run).predict(["Ein Hund läuft."])`.

    `beam` and `length_penalty` are the run's unless given.

    Attributes:
        keras_model: The network itself, which works on the numbers of pieces.
    """

    def __init__(self, keras_model: TranslationModel, options: Mapping[str, Any]) -> None:
        self.keras_model = keras_model
        self._source, self._target = (Unigram(**x) for x in keras_model.design[:2])
        self._search = options["beam"], options["length_penalty"]
        self._reading = {name: options[name] for name in ("source_column", "target_column")}
        self._exposure = Exposure(keras_model)
        self._translated = Inference(self._translate, [_TOKENS, *SEARCH])
        self._attended = Inference(self._attend, [_TOKENS] * 2)

    def predict(
        self, texts: Iterable[str], beam: int | None = None, length_penalty: float | None = None
    ) -> list[str]:
        """Each text's translation. An empty one stays empty."""
        search = self._settings(beam, length_penalty)
        split = self._sentences(tf.constant(_checked(texts), tf.string))
        sources = self._source.numbered([x.decode() for x in split.values.numpy()])
        found = np.full(len(sources), b"", object)
        lengths = np.array([len(source) for source in sources])
        for rows in by_length(lengths, _PIECES_AT_ONCE // search[0]):
            found[rows] = self._translated(padded([sources[x] for x in rows]), *search)[0].numpy()
        whole = sentences.joined(split.with_values(tf.constant(found, tf.string)))
        return [text.decode() for text in whole.numpy()]

    def attention(
        self, text: str, beam: int | None = None, length_penalty: float | None = None
    ) -> Alignment:
        """A translation, and the source pieces that the decoder attended to for each of its own."""
        split = self._sentences(tf.constant(_checked([text])))
        search = self._settings(beam, length_penalty)
        parts = [self._aligned(x.decode(), *search) for x in split.values.numpy()]
        whole = sentences.joined(split.with_values(tf.constant([x.translation for x in parts])))
        return Alignment(
            whole.numpy()[0].decode(),
            [piece for part in parts for piece in part.source],
            [piece for part in parts for piece in part.target],
            scipy.linalg.block_diag(*(part.weights for part in parts)),
        )

    def _sentences(self, texts: Tensor) -> tf.RaggedTensor:
        if self.keras_model.design.by_sentence:
            return sentences.split(texts)
        return tf.RaggedTensor.from_row_lengths(texts, tf.ones_like(texts, tf.int64))

    def _aligned(self, sentence: str, beam: int, length_penalty: float) -> Alignment:
        source = padded(self._source.numbered([sentence]))
        texts, tokens, _ = self._translated(source, beam, length_penalty)
        target = [*(x for x in tokens.numpy()[0] if x > END), END]
        weights = self._attended(source, np.array([[END, *target[:-1]]], np.int32))
        return Alignment(
            texts.numpy()[0].decode(),
            [self._source.pieces[x] for x in source[0]],
            [self._target.pieces[x] for x in target],
            weights.numpy()[0],
        )

    def evaluate(
        self,
        data: Any,
        beam: int | None = None,
        length_penalty: float | None = None,
        **reading: Any,
    ) -> dict[str, float]:
        """`bleu`, `bleu_lowercase` and `chrf`, and the teacher-forced and free-running scores.

        `data` is as for `run`, and so are the options for reading it. `source_column` and
        `target_column` are the run's unless given.
        """
        pairs = self._read(data, reading)
        return self._scored(pairs, beam, length_penalty).metrics | self._exposed(pairs)

    def report(
        self,
        data: Any,
        beam: int | None = None,
        length_penalty: float | None = None,
        **reading: Any,
    ) -> str:
        """BLEU and chrF with sacrebleu's signatures, and the worst translations."""
        return self._scored(self._read(data, reading), beam, length_penalty).text()

    def _settings(self, beam: int | None, length_penalty: float | None) -> tuple[int, float]:
        beam = self._search[0] if beam is None else beam
        length_penalty = self._search[1] if length_penalty is None else length_penalty
        check_search(beam, length_penalty)
        return int(beam), float(length_penalty)

    def _read(self, data: Any, reading: Mapping[str, Any]) -> list[Pair]:
        for name in reading:
            check_choice("The option", name, [field.name for field in fields(PairReading)])
        return usable_pairs(data, PairReading(**self._reading | dict(reading)))[0]

    def _scored(self, pairs: Sequence[Pair], *search: Any) -> Scored:
        return Scored(pairs, self.predict([pair.source for pair in pairs], *search))

    def _numbered(self, pairs: Sequence[Pair]) -> Numbered:
        sources, targets, _ = zip(*pairs, strict=True)
        return Numbered(self._source.numbered(sources), self._target.numbered(targets))

    def _exposed(self, pairs: Sequence[Pair]) -> dict[str, float]:
        numbered = self._numbered(pairs)
        return self._exposure.measured(numbered, False) | self._exposure.measured(numbered, True)

    def _translate(self, source: Tensor, beam: Tensor, length_penalty: Tensor) -> list[Tensor]:
        """The texts, their pieces and their scores."""
        model = self.keras_model
        step = model.stepping(model.encode(source))
        sizes = tf.reduce_sum(tf.cast(source > END, tf.float32), axis=1)
        limits = tf.cast(2 * model.design.stretch * sizes, tf.int32) + _SPARE_PIECES
        limits = tf.where(sizes > 0, tf.minimum(limits, 2 * MOST_CHARACTERS), 0)
        step, states = wary_of_loops(step, model.first_states(tf.size(limits)), _LOOP_PENALTY)
        tokens, scores = beam_search(step, states, limits, beam, length_penalty)
        return [self._target.decode(tokens), tokens, tf.where(sizes > 0, scores, 0.0)]

    def _attend(self, source: Tensor, previous: Tensor) -> Tensor:
        return self.keras_model.decode(previous, self.keras_model.encode(source))[1]


def _checked(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str | bytes | os.PathLike | Mapping) or not isinstance(texts, Iterable):
        raise InputError(f"Give a list of sentences, and not {texts!r:.60}. One is [text].")
    checked = []
    for number, text in enumerate(texts, 1):
        if not isinstance(text, str):
            raise InputError(f"Sentence {number:,} is {text!r:.60}. Give strings, '' for none.")
        checked.append(composed(text.encode(errors="replace").decode()))
        if len(checked[-1]) > MOST_CHARACTERS:
            raise InputError(
                f"Sentence {number:,} has {len(text):,} characters, and the limit is "
                f"{MOST_CHARACTERS:,}. Split it into sentences, one in each line."
            )
    return checked


def load(folder: RunFolder, record: Record) -> Translator:
    return Translator(saved.load_model(folder.model), record.options)
