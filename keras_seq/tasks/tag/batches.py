"""Sentences as padded arrays, and the batches of training."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import tensorflow as tf

from keras_seq.data.tagged.sentence import Sentence
from keras_seq.standalone.tag import FEATURES, SHAPE, WORD
from keras_seq.tasks.tag.graphs import Graphs
from keras_seq.tasks.tag.model import PADDING
from keras_seq.training.batches import Batch
from keras_seq.training.bucketing import BucketSampler

_LOWER_CASE = 0.05  # the share of sentences read in lower case, as users may type them
# The shares of tokens that lose the word, and that lose all but its shape, as a new name does.
_WORD_DROPOUT, _TOKEN_DROPOUT = 0.05, 0.03


class EncodedSentences:
    """Each distinct token is encoded once for all batches, as it is and in lower case."""

    def __init__(self, sentences: Sequence[Sentence], graphs: Graphs) -> None:
        self.lengths = np.array([len(sentence.tokens) for sentence in sentences])
        self._starts = np.cumsum(self.lengths) - self.lengths
        indices: dict[str, int] = {}
        # The last token and the last tag are the padding.
        tokens = chain(*(sentence.tokens for sentence in sentences), [""])
        self._ids = np.fromiter((indices.setdefault(x, len(indices)) for x in tokens), np.int32)
        tags = graphs.tag_set.encode(sentence.tags for sentence in sentences)
        self._tags = np.concatenate([*tags, [0]], dtype=np.int32)
        spellings = [list(indices), [token.lower() for token in indices]]
        self._rows = graphs.encoder(tf.constant(spellings)).numpy()

    @property
    def coverage(self) -> float:
        """The share of the tokens that have a given vector."""
        return float(np.mean(self._rows[0, self._ids[:-1], -1] != PADDING))

    def count_features(self) -> np.ndarray:
        """How many tokens have each row of the model's table."""
        counts = np.repeat(np.bincount(self._ids), FEATURES)
        return np.bincount(self._rows[0, :, :FEATURES].ravel(), counts, self._rows.max() + 1)

    def pad(self, rows: np.ndarray, lower: np.ndarray | bool = False) -> list[np.ndarray]:
        """The model's input and the tags. Where `lower` is true, a row is in lower case."""
        time = np.arange(self.lengths[rows].max())
        positions = np.where(time < self.lengths[rows, None], self._starts[rows, None] + time, -1)
        spellings = np.asarray(lower, int)[..., None]
        return [self._rows[spellings, self._ids[positions]], self._tags[positions]]


class TagBatches:
    """Sentences of similar length. Features are dropped, so that the model meets unknown words."""

    fixed_length = overlapping = False

    def __init__(
        self, sentences: EncodedSentences, batch_size: int, seed: int, drops_rare: bool
    ) -> None:
        """With `drops_rare`, a feature of n tokens is dropped at the rate 1 / (1 + n)."""
        self._sentences, self._seed = sentences, seed
        self._order = BucketSampler(sentences.lengths, batch_size, seed)
        self.steps_per_epoch = self._order.steps_per_epoch
        self._dropout_rates = drops_rare / (1 + sentences.count_features())

    def batch(self, step: int) -> tuple[Batch, int]:
        rows, rng = self._order.rows(step), np.random.default_rng([self._seed, step, 1])
        tokens, tags = self._sentences.pad(rows, rng.random(len(rows)) < _LOWER_CASE)
        mask, features = tags > 0, tokens[..., :FEATURES]
        dropped = rng.random((*mask.shape, 1)) < self._dropout_rates[features]
        dropped[..., WORD] |= rng.random(mask.shape) < _WORD_DROPOUT
        is_new = rng.random((*mask.shape, 1)) < _TOKEN_DROPOUT
        dropped |= is_new & (np.arange(FEATURES) != SHAPE)
        np.copyto(features, 1 + np.arange(FEATURES), where=dropped & mask[..., None])
        # Each sentence's weights sum to 1, and each of its tokens gets the sentence's loss.
        weights = np.float32(mask / mask.sum(axis=1, keepdims=True))
        return Batch(tokens, tags, weights, np.ones(len(rows), bool)), 0
