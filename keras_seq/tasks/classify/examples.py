"""Labelled texts in the form that the network and the n-grams learn from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from keras_seq.data.splits import distinct_rows
from keras_seq.data.text.labelled import LabelledTexts
from keras_seq.tasks.classify.labels import Classes, compute_sample_weights
from keras_seq.tasks.classify.options import Options
from keras_seq.tasks.classify.tokens import TokenizedTexts, Tokenizer


class Examples(NamedTuple):
    texts: TokenizedTexts
    truth: csr_array  # [texts, classes]
    weights: np.ndarray
    distinct: np.ndarray | None  # the row of each text's first copy, unless copies all count

    @property
    def size(self) -> int:
        return len(self.weights)

    @property
    def counted_texts(self) -> TokenizedTexts:
        """The texts that words and n-grams are counted in."""
        return self.texts if self.distinct is None else self.texts.select(self.distinct)

    def select(self, start: int, stop: int) -> "Examples":
        rows, distinct = np.arange(start, stop), self.distinct
        if distinct is not None:
            distinct = np.flatnonzero(np.isin(rows, distinct))
        return Examples(self.texts.select(rows), self.truth[rows], self.weights[rows], distinct)


def make_examples(
    parts: Sequence[LabelledTexts], classes: Classes, tokenizer: Tokenizer, options: Options
) -> Examples:
    """The parts in order. The first is the training data, which sets the classes' weights."""
    strings, size = [text for part in parts for text in part.texts], len(parts[0])
    truth = classes.encode([labels for part in parts for labels in part.labels])
    class_weights = classes.compute_weights(truth[:size], options.class_weight)
    weights = compute_sample_weights(truth, class_weights)
    distinct = distinct_rows(strings) if options.group_duplicates else None
    return Examples(tokenizer(strings), truth[:, :-1], weights / weights[:size].mean(), distinct)
