"""Turns tokens into the network's input, for a prediction or for batches of training texts."""

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.embeddings.lookup import Lookup
from keras_seq.tasks.classify.examples import Examples
from keras_seq.tasks.classify.model import FIRST_WORD, PADDING, UNKNOWN, TextClassifier
from keras_seq.tasks.classify.tokens import TokenizedTexts, find_subword_rows
from keras_seq.training.batches import Batch
from keras_seq.training.bucketing import BucketSampler
from keras_seq.training.ridge import SinglePassSampler, to_logit_targets


class Encoder:
    """Gives each token its rows in the model's tables: its word's, and then its subwords'."""

    def __init__(self, model: TextClassifier) -> None:
        self._model, self.design = model, model.design
        self._lookup = Lookup(model.design.vocabulary.split("\0"))

    def encode_words(self, texts: TokenizedTexts) -> Tensor:
        """[words, 1 + SUBWORDS]."""
        word_rows = FIRST_WORD + self._lookup(texts.hash_words())  # and so UNKNOWN for -1
        subword_rows = find_subword_rows(self._model.subword_keys.value, texts.hash_subwords())
        return tf.concat([word_rows[:, None], subword_rows], 1)

    def encode_texts(self, texts: TokenizedTexts) -> Tensor:
        """[texts, time, token_width], padded. At least one token long, even if all are empty."""
        texts = texts.truncate(self.design.max_tokens)
        tokens = tf.gather(self.encode_words(texts), texts.ids.values)
        if self.design.cased:
            tokens = tf.concat([tokens, texts.cases[:, None]], axis=1)
        lengths = texts.ids.row_lengths()
        time = tf.range(tf.reduce_max(tf.pad(lengths, [[0, 1]], constant_values=1)))
        indices = tf.where(time < lengths[:, None], 1 + texts.ids.row_starts()[:, None] + time, 0)
        padded = tf.gather(tf.pad(tokens, [[1, 0], [0, 0]], constant_values=PADDING), indices)
        return tf.ensure_shape(padded, [None, None, self.design.token_width])


class EncodedTexts:
    """`Encoder.encode_texts` in NumPy, with the words encoded once for all batches."""

    def __init__(self, texts: TokenizedTexts, encoder: Encoder) -> None:
        texts = texts.truncate(encoder.design.max_tokens)
        words = encoder.encode_words(texts).numpy()
        self.word_rows = words[:, 0]  # of `texts.words`, in the model's table
        # The last word and the last id are the padding.
        self._words = np.pad(words, [(0, 1), (0, 0)], constant_values=PADDING)
        self._ids = np.append(texts.ids.values.numpy(), len(words))
        self._cases = np.pad(np.int8(texts.cases), (0, 1)) if encoder.design.cased else None
        self._starts, self.lengths = texts.ids.row_starts().numpy(), texts.lengths

    def pad(self, rows: np.ndarray) -> np.ndarray:
        time = np.arange(max(1, self.lengths[rows].max()))
        positions = np.where(time < self.lengths[rows, None], self._starts[rows, None] + time, -1)
        tokens = self._words[self._ids[positions]]
        return tokens if self._cases is None else np.dstack([tokens, self._cases[positions]])


class TextBatches:
    """Texts of similar length. A batch depends only on the step, so that a run can resume."""

    fixed_length = overlapping = False

    def __init__(
        self,
        examples: Examples,
        encoder: Encoder,
        batch_size: int,
        seed: int,
        rows: np.ndarray | None = None,
    ) -> None:
        """An epoch has the texts in `rows`, which may repeat some. By default it has each once."""
        self._examples, self._design, self._seed = examples, encoder.design, seed
        self._texts = EncodedTexts(examples.texts, encoder)
        self._rows = np.arange(examples.size) if rows is None else rows
        sampler = SinglePassSampler if self._design.ridge else BucketSampler
        self._order = sampler(self._texts.lengths[self._rows], batch_size, seed)
        self.steps_per_epoch = self._order.steps_per_epoch
        counts = np.bincount(self._texts.word_rows, examples.texts.count_tokens(), minlength=1)
        rate = self._design.rare_word_dropout
        self._dropout_rates = rate / np.maximum(rate + counts, 1e-9)
        self._dropout_rates[PADDING] = 0

    def batch(self, step: int) -> tuple[Batch, int]:
        drawn = self._order.rows(step)
        rows = self._rows[drawn]
        tokens, targets = self._texts.pad(rows), self._examples.truth[rows].toarray().astype("f")
        chances = np.random.default_rng([self._seed, step, 1]).random(tokens.shape[:2])
        tokens[chances < self._dropout_rates[tokens[..., 0]], 0] = UNKNOWN
        if self._design.ridge:
            targets = to_logit_targets(targets, self._design.several)
        weights = self._examples.weights[rows] * (drawn >= 0)
        return Batch(tokens, targets, weights, np.ones(len(rows), bool)), 0
