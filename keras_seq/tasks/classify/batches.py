"""Turns tokens into the network's input, for a prediction or for batches of training texts."""

import numpy as np
import tensorflow as tf
from scipy.sparse import csr_array

from keras_seq._types import Tensor
from keras_seq.embeddings.lookup import Lookup
from keras_seq.tasks.classify.model import FIRST_WORD, PADDING, SUBWORDS, Design, TextClassifier
from keras_seq.tasks.classify.tokens import TokenizedTexts, find_subword_rows
from keras_seq.training.batches import Batch
from keras_seq.training.bucketing import BucketSampler
from keras_seq.training.ridge import SinglePassSampler, to_logit_targets


class Encoder:
    """Gives each token its rows in the model's tables: its word's, and then its subwords'."""

    def __init__(self, model: TextClassifier) -> None:
        self._model, self.max_tokens = model, model.design.max_tokens
        self._lookup = Lookup(model.design.vocabulary.split("\0"))

    def encode_words(self, words: Tensor) -> Tensor:
        """[words, 1 + SUBWORDS]."""
        word_rows = FIRST_WORD + self._lookup(words)  # and so UNKNOWN for -1
        subword_rows = find_subword_rows(self._model.subword_keys.value, words)
        return tf.concat([word_rows[:, None], subword_rows], 1)

    def encode_texts(self, texts: TokenizedTexts) -> Tensor:
        """[texts, time, 1 + SUBWORDS], padded."""
        ids = texts.truncate(self.max_tokens)
        padded = ids.with_values(tf.gather(self.encode_words(texts.words), ids.values)).to_tensor()
        # At least one token long, even if every text is empty.
        padded = tf.pad(padded, [[0, 0], [0, tf.maximum(0, 1 - tf.shape(padded)[1])], [0, 0]])
        return tf.ensure_shape(padded, [None, None, 1 + SUBWORDS])


class EncodedTexts:
    """`Encoder.encode_texts` in NumPy, with the words encoded once for all batches."""

    def __init__(self, texts: TokenizedTexts, encoder: Encoder) -> None:
        ids, words = texts.truncate(encoder.max_tokens), encoder.encode_words(texts.words).numpy()
        # The last word and the last id are the padding.
        self._words = np.pad(words, [(0, 1), (0, 0)], constant_values=PADDING)
        self._ids = np.append(ids.values.numpy(), len(words))
        self._starts, self.lengths = ids.row_starts().numpy(), ids.row_lengths().numpy()

    def pad(self, rows: np.ndarray) -> np.ndarray:
        time = np.arange(max(1, self.lengths[rows].max()))
        positions = np.where(time < self.lengths[rows, None], self._starts[rows, None] + time, -1)
        return self._words[self._ids[positions]]


class TextBatches:
    """Texts of similar length. A batch depends only on the step, so that a run can resume."""

    fixed_length = overlapping = False

    def __init__(
        self,
        texts: EncodedTexts,
        truth: csr_array,
        weights: np.ndarray,
        design: Design,
        batch_size: int,
        seed: int,
    ) -> None:
        self._texts, self._truth, self._weights, self._design = texts, truth, weights, design
        self._order = (SinglePassSampler if design.ridge else BucketSampler)(
            texts.lengths, batch_size, seed
        )
        self.steps_per_epoch = self._order.steps_per_epoch

    def batch(self, step: int) -> tuple[Batch, int]:
        rows = self._order.rows(step)
        tokens, targets = self._texts.pad(rows), self._truth[rows].toarray().astype(np.float32)
        if self._design.ridge:
            targets = to_logit_targets(targets, self._design.several)
        weights = self._weights[rows] * (rows >= 0)
        return Batch(tokens, targets, weights, np.ones(len(rows), bool)), 0
