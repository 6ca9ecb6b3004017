"""The network of a text classifier, with all that a saved one needs to read raw text."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import keras
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell
from keras_seq.cells.dropout import draw_mask
from keras_seq.layers.pooling import Pooling
from keras_seq.layers.recurrent import Recurrent
from keras_seq.layers.ridge_readout import RidgeReadout

PADDING, UNKNOWN, FIRST_WORD = 0, 1, 2
SUBWORDS = 6  # of each token


class Design(NamedTuple):
    labels: list[Any]
    several: bool  # a text may have several labels
    optional: bool  # and it may have none
    vocabulary: str  # joined by NULs, since Keras would serialise a list word by word
    sentencepiece: str  # its model in Base64, if it is the tokeniser
    max_tokens: int
    dim: int
    tuned_words: int  # this many, from the first, are tuned. With 0, the subwords are not either
    subwords: int
    pooling: str
    dropout: float
    input_dropout: float
    word_dropout: float
    pace: float  # of the vectors' changes, against the other weights
    ngrams: int
    letter_runs: bool  # are among the n-grams
    features: int  # how many n-grams are known
    ridge: bool = False  # the readout is solved for
    normalize_unicode: bool = False  # it has learned from composed text (NFC)


@keras.saving.register_keras_serializable("keras_seq")
class TextClassifier(keras.Model):
    """Tokens [batch, time, 1 + SUBWORDS] to the recurrent network's logits, [batch, classes].

    A token is its word's row and then its subwords' rows. Its vector is the word's plus the mean
    of the subwords', so a word without a row of its own still has one. Tuning learns a change to
    each, and weight decay thus pulls towards the given vectors and not towards zero.
    """

    def __init__(
        self,
        design: dict[str, Any],
        cells: Sequence[Cell],
        backward_cells: Sequence[Cell] = (),
        **kwargs: Any,
    ) -> None:
        kwargs.setdefault("name", "classifier")
        super().__init__(**kwargs)
        object.__setattr__(self, "design", Design(**design))  # out of Keras's tracking
        self.design: Design
        flags: dict[str, Any] = {"return_sequences": True, "zero_output_for_mask": True}
        self.forward = [Recurrent(x, name=f"forward_{i}", **flags) for i, x in enumerate(cells, 1)]
        self.backward = [
            Recurrent(cell, name=f"backward_{index}", go_backwards=True, **flags)
            for index, cell in enumerate(backward_cells, 1)
        ]
        self.pooling = Pooling(self.design.pooling, bool(backward_cells), name="pooling")
        readout = RidgeReadout if self.design.ridge else keras.layers.Dense
        self.readout = readout(len(self.design.labels), name="readout", dtype="float32")
        self.seed_generator = keras.random.SeedGenerator()

    def build(self, input_shape: Shape) -> None:
        design, width = self.design, self.design.dim
        for index, layer in enumerate(self.forward):
            both = [layer, *self.backward[index : index + 1]]
            for one in both:
                one.build((None, None, width))
            width = layer.cell.output_size * len(both)
        self.pooling.build((None, None, width))
        self.readout.build((None, width))

        def fixed(name: str, *shape: int, dtype: str = "float32") -> keras.Variable:
            return self.add_weight(
                shape, "zeros", dtype, trainable=False, autocast=False, name=name
            )

        words, classes = design.vocabulary.count("\0") + 1, len(design.labels)
        self.word_table = fixed("word_table", FIRST_WORD + words, design.dim)
        self.subword_table = fixed("subword_table", 1 + design.subwords, design.dim)
        self.subword_keys = fixed("subword_keys", design.subwords, dtype="int64")
        if design.tuned_words:
            rows = FIRST_WORD + design.tuned_words
            self.word_changes = self._changes("word_changes", rows)
            self.subword_changes = self._changes("subword_changes", 1 + design.subwords)
        if design.ngrams:
            self.ngram_keys = fixed("ngram_keys", design.features, dtype="int64")
            self.ngram_strengths = fixed("ngram_strengths", design.features)
            self.ngram_kernel = fixed("ngram_kernel", design.features, classes)
            self.ngram_bias = fixed("ngram_bias", classes)
        self.blend = fixed("blend", 2, 3)  # see `calibration`

    def _changes(self, name: str, rows: int) -> keras.Variable:
        table = self.add_weight((rows, self.design.dim), "zeros", autocast=False, name=name)
        table.is_lookup_table = True
        return table

    def call(self, tokens: Tensor, training: bool = False) -> Tensor:
        return self.readout(self.features(tokens, training))

    def features(self, tokens: Tensor, training: bool = False) -> Tensor:
        design, present = self.design, tokens[..., 0] != PADDING
        values = self._embedded(tokens, training)
        for index, layer in enumerate(self.forward):
            rate = design.dropout if index else design.input_dropout
            values = self._dropped(values, rate, training)
            outputs = [layer(values, mask=present, training=training)]
            for backward in self.backward[index : index + 1]:
                outputs.append(ops.flip(backward(values, mask=present, training=training), 1))
            values = ops.concatenate(outputs, axis=-1)
        return self._dropped(self.pooling(values, present), design.dropout, training)

    def _embedded(self, tokens: Tensor, training: bool) -> Tensor:
        design, words = self.design, tokens[..., 0]
        if training and design.word_dropout:  # so that the subwords learn to stand alone
            kept = draw_mask(ops.shape(words), design.word_dropout, "float32", self.seed_generator)
            words = ops.where(kept > 0, words, UNKNOWN)
        own, subwords = ops.take(self.word_table, words, axis=0), self.subword_table
        if design.tuned_words:
            tuned = words < FIRST_WORD + design.tuned_words
            changes = ops.take(self.word_changes, ops.where(tuned, words, PADDING), axis=0)
            own += design.pace * ops.cast(tuned, "float32")[..., None] * changes
            subwords = subwords + design.pace * self.subword_changes
        return own + ops.mean(ops.take(subwords, tokens[..., 1:], axis=0), axis=2)

    def _dropped(self, values: Tensor, rate: float, training: bool) -> Tensor:
        if not training or not rate:
            return values
        return values * draw_mask(ops.shape(values), rate, values.dtype, self.seed_generator)

    def get_config(self) -> dict[str, Any]:
        cells = {
            name: [keras.saving.serialize_keras_object(layer.cell) for layer in layers]
            for name, layers in (("cells", self.forward), ("backward_cells", self.backward))
        }
        return super().get_config() | cells | {"design": self.design._asdict()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        cells = {
            name: [keras.saving.deserialize_keras_object(cell) for cell in config[name]]
            for name in ("cells", "backward_cells")
        }
        arguments: dict[str, Any] = config | cells
        return cls(**arguments)
