"""The network of a text classifier, with all that a saved one needs to read raw text."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell
from keras_seq.cells.dropout import draw_mask
from keras_seq.layers.pooling import Pooling
from keras_seq.layers.ridge_readout import RidgeReadout
from keras_seq.standalone.classify import CASES, LOWER_CASE
from keras_seq.tasks.base.model import TaskModel, apply_dropout, make_stack

PADDING, UNKNOWN, FIRST_WORD = 0, 1, 2
SUBWORDS = 6  # of each token
_CASE_DROPOUT = 0.1  # the share of training texts read in lower case, as users may type them
BLENDED, NETWORK_ALONE = 0, 1  # the rows of the weight `blend`; see `calibration`


class Design(NamedTuple):
    """The model's configuration. Stored runs depend on the names of these fields."""

    labels: list[Any]
    several: bool  # a text may have several labels
    optional: bool  # and it may have none
    vocabulary: str  # from `join_vocabulary`
    sentencepiece: str  # the tokenizer's model in Base64, or empty
    max_tokens: int
    dim: int
    tuned_words: int  # how many of the first words are tuned; 0 also freezes the subwords
    subwords: int
    pooling: str
    dropout: float
    input_dropout: float
    word_dropout: float
    pace: float  # a factor on the learned changes to the vectors
    ngrams: int
    letter_runs: bool  # the n-grams include character n-grams
    features: int  # the number of known n-grams
    ridge: bool = False  # the readout is fitted by ridge regression
    normalize_unicode: bool = False  # the training text was normalised to NFC
    cased: bool = False  # each token has a vector for its letter case too
    rare_word_dropout: float = 0.0  # a word of n tokens is also dropped at this / (this + n)
    rehearsal: list[Any] | None = None  # from `make_up_texts`, kept so that the run can resume

    @property
    def token_width(self) -> int:
        return 1 + SUBWORDS + self.cased


@keras.saving.register_keras_serializable("keras_seq")
class TextClassifier(TaskModel):
    """Tokens [batch, time, token_width] to the recurrent network's logits, [batch, classes].

    A token is its word's row, its subwords' rows and perhaps its case. Its vector is the word's
    plus the mean of the subwords', so an unknown word still has one. Training learns a change to
    each vector, which is zero at first.
    """

    design: Design

    def __init__(
        self,
        design: dict[str, Any],
        cells: Sequence[Cell],
        backward_cells: Sequence[Cell] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(Design(**design), "classifier", **kwargs)
        self.forward = make_stack(cells, "forward")
        self.backward = make_stack(backward_cells, "backward", go_backwards=True)
        self.pooling = Pooling(self.design.pooling, bool(backward_cells), name="pooling")
        readout = RidgeReadout if self.design.ridge else keras.layers.Dense
        self.readout = readout(len(self.design.labels), name="readout", dtype="float32")
        self.seed_generator = keras.random.SeedGenerator()

    def build(self, input_shape: Shape) -> None:
        design, width = self.design, self.design.dim
        for index, layer in enumerate(self.forward):
            directions = [layer, *self.backward[index : index + 1]]
            for direction in directions:
                direction.build((None, None, width))
            width = layer.cell.output_size * len(directions)
        self.pooling.build((None, None, width))
        self.readout.build((None, width))

        words, classes = design.vocabulary.count("\0") + 1, len(design.labels)
        self.word_table = self.add_frozen("word_table", FIRST_WORD + words, design.dim)
        self.subword_table = self.add_frozen("subword_table", 1 + design.subwords, design.dim)
        self.subword_keys = self.add_frozen("subword_keys", design.subwords, dtype="int64")
        if design.tuned_words:
            rows = FIRST_WORD + design.tuned_words
            self.word_changes = self._add_changes("word_changes", rows)
            self.subword_changes = self._add_changes("subword_changes", 1 + design.subwords)
        if design.ngrams:
            self.ngram_keys = self.add_frozen("ngram_keys", design.features, dtype="int64")
            self.ngram_strengths = self.add_frozen("ngram_strengths", design.features)
            self.ngram_kernel = self.add_frozen("ngram_kernel", design.features, classes)
            self.ngram_bias = self.add_frozen("ngram_bias", classes)
        self.blend = self.add_frozen("blend", 2, 3)
        if design.cased:
            self.case_table = self._add_changes("case_table", len(CASES))

    def get_ngram_weights(self) -> list[keras.Variable]:
        """In the order of the fields of `NGramModel`."""
        return [self.ngram_keys, self.ngram_strengths, self.ngram_kernel, self.ngram_bias]

    def _add_changes(self, name: str, rows: int) -> keras.Variable:
        shape, trainable = (rows, self.design.dim), bool(self.design.tuned_words)
        table = self.add_weight(shape, "zeros", trainable=trainable, autocast=False, name=name)
        table.is_lookup_table = True
        return table

    def call(self, tokens: Tensor, training: bool = False) -> Tensor:
        return self.readout(self.features(tokens, training))

    def features(self, tokens: Tensor, training: bool = False) -> Tensor:
        return self._pool(*self.embed(tokens, training), training)

    def embed(self, tokens: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        """The cell's input, and its mask."""
        vectors = self._look_up_words(tokens, training)
        if self.design.cased:
            cases = tokens[..., -1]
            if training and self.design.word_dropout:
                kept = self._draw_kept((ops.shape(cases)[0], 1), _CASE_DROPOUT)
                cases = ops.where(kept, cases, LOWER_CASE)
            vectors += ops.take(self.case_table, cases, axis=0)
        vectors = self._dropout(vectors, self.design.input_dropout, training)
        return vectors, tokens[..., 0] != PADDING

    def call_on_vectors(self, vectors: Tensor, mask: Tensor, training: bool = False) -> Tensor:
        """The logits for what `embed` gives."""
        return self.readout(self._pool(vectors, mask, training))

    def _pool(self, values: Tensor, mask: Tensor, training: bool) -> Tensor:
        design = self.design
        for index, layer in enumerate(self.forward):
            values = self._dropout(values, design.dropout, training and index > 0)
            outputs = [layer(values, mask=mask, training=training)]
            for backward in self.backward[index : index + 1]:
                outputs.append(ops.flip(backward(values, mask=mask, training=training), 1))
            values = ops.concatenate(outputs, axis=-1)
        return self._dropout(self.pooling(values, mask), design.dropout, training)

    def _look_up_words(self, tokens: Tensor, training: bool) -> Tensor:
        design, words = self.design, tokens[..., 0]
        if training and design.word_dropout:  # so that the subwords learn to stand alone
            words = ops.where(
                self._draw_kept(ops.shape(words), design.word_dropout), words, UNKNOWN
            )
        vectors, subwords = ops.take(self.word_table, words, axis=0), self.subword_table
        if design.tuned_words:
            tuned = words < FIRST_WORD + design.tuned_words
            changes = ops.take(self.word_changes, ops.where(tuned, words, PADDING), axis=0)
            vectors += design.pace * ops.cast(tuned, "float32")[..., None] * changes
            subwords = subwords + design.pace * self.subword_changes
        return vectors + ops.mean(ops.take(subwords, tokens[..., 1 : 1 + SUBWORDS], axis=0), axis=2)

    def _draw_kept(self, shape: tuple[Tensor, ...], rate: float) -> Tensor:
        return draw_mask(shape, rate, "float32", self.seed_generator) > 0

    def _dropout(self, values: Tensor, rate: float, training: bool) -> Tensor:
        return apply_dropout(values, rate, self.seed_generator) if training else values

    def get_given_layers(self) -> dict[str, list[Cell]]:
        return {
            "cells": [layer.cell for layer in self.forward],
            "backward_cells": [layer.cell for layer in self.backward],
        }
