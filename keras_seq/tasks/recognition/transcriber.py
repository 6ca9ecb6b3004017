"""Turns a network's log-probabilities into labels or texts, and labels into training targets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.special
import tensorflow as tf
from keras.utils import pad_sequences

from keras_seq._types import Tensor
from keras_seq.decoding.ctc import greedy_decode
from keras_seq.decoding.language import Decoder
from keras_seq.tasks.recognition.data import collapse_spaces


class Reading(NamedTuple):
    text: str
    probability: float


class Transcriber:
    """Its methods take `outputs` as `Network.predict` gives them."""

    def __init__(self, labels: Sequence[str], is_text: bool) -> None:
        self.labels, self.is_text = list(labels), is_text
        self.classes = ["", *labels] if is_text else self.labels  # CTC's blank comes first
        self.decoder = Decoder(labels)  # replaced in a run with a language model or words

    def encode(self, truths: Sequence[str]) -> np.ndarray:
        """Class numbers, or rows of them padded with 0. A label that the model lacks is -1."""
        numbers = {label: index for index, label in enumerate(self.classes)}
        if not self.is_text:
            return np.array([numbers.get(truth, -1) for truth in truths], np.int32)
        rows = [[numbers.get(character, -1) for character in truth] for truth in truths]
        return pad_sequences(rows, padding="post")

    def decode(self, outputs: list[np.ndarray]) -> list[str]:
        """The best reading of each, by a beam search if there is a language model or words."""
        if not self.decoder.has_language:
            return self.decode_greedily(outputs)
        return [readings[0].text for readings in self._search(outputs, 1)]

    def decode_greedily(self, outputs: list[np.ndarray]) -> list[str]:
        if not self.is_text:
            return [self.labels[row.argmax()] for row in outputs]
        return [collapse_spaces(greedy_decode(row, self.labels)) for row in outputs]

    def decode_n_best(self, outputs: list[np.ndarray], n: int) -> list[list[Reading]]:
        if self.is_text:
            return self._search(outputs, n)
        readings = []
        for row in outputs:
            best = np.argsort(-row, kind="stable")[:n]
            readings.append([Reading(self.labels[x], float(np.exp(row[x]))) for x in best])
        return readings

    def decode_in_graph(
        self, log_probs: Tensor, counts: Tensor = None, previous: Tensor = None
    ) -> dict[str, Tensor]:
        """A SavedModel's outputs, with a greedy reading.

        Args:
            log_probs: Of a padded batch.
            counts: For texts, each row's number of frames.
            previous: In a stream, the best class of the frame before these, [rows, 1].
        """
        names, best = tf.constant(self.classes), tf.argmax(log_probs, axis=-1)
        # With a row for each input, since a server's batching needs that of every output.
        outputs = {"classes": tf.tile(names[None], [tf.shape(log_probs)[0], 1])}
        outputs["probabilities"] = tf.exp(log_probs)
        if not self.is_text:
            return outputs | {"text": tf.gather(names, best)}
        is_whole = previous is None
        before = tf.pad(best, [[0, 0], [1, 0]]) if is_whole else tf.concat([previous, best], 1)
        new = (best != before[:, :-1]) & tf.sequence_mask(counts, tf.shape(best)[1])
        symbols = best * tf.cast(new, best.dtype)
        if is_whole and " " in self.labels:  # a chunk's text goes on, so it keeps its spaces
            symbols = _drop_stray_spaces(symbols, self.classes.index(" "))
        text = tf.strings.reduce_join(tf.gather(names, symbols), axis=1)
        return outputs | {"text": text, "frames": counts}

    def _search(self, outputs: list[np.ndarray], n: int) -> list[list[Reading]]:
        """Texts that differ only in stray spaces are merged, and their probabilities added."""
        readings = []
        for hypotheses in self.decoder.search(outputs, n):
            scores = np.array([hypothesis.score for hypothesis in hypotheses])
            if self.decoder.has_language:  # such scores are not normalised
                scores = scipy.special.log_softmax(scores)
            totals: dict[str, float] = {}
            for hypothesis, score in zip(hypotheses, scores, strict=True):
                text = collapse_spaces(hypothesis.text)
                totals[text] = np.logaddexp(totals.get(text, -np.inf), score)
            best = sorted(totals, key=totals.__getitem__, reverse=True)[:n]
            readings.append([Reading(x, min(float(np.exp(totals[x])), 1.0)) for x in best])
        return readings


def _drop_stray_spaces(symbols: Tensor, space: int) -> Tensor:
    """`collapse_spaces` on classes [rows, frames], where 0 is the blank. ONNX has no regex."""
    is_space = symbols == space
    letters = tf.cumsum(tf.cast((symbols > 0) & ~is_space, tf.int32), axis=1)
    spaces = tf.cumsum(tf.cast(is_space, tf.int32), axis=1)
    since_letter = spaces - tf.gather(spaces, tf.searchsorted(letters, letters), batch_dims=1)
    is_needed = (since_letter == 1) & (letters > 0) & (letters < letters[:, -1:])
    return tf.where(is_space & ~is_needed, tf.zeros_like(symbols), symbols)
