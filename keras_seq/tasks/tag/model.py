"""The network of a tagger, with all that a saved one needs to read tokens."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell
from keras_seq.tasks.base.model import (
    TaskModel,
    apply_dropout,
    build_in_turn,
    make_bidirectional,
    make_stack,
)

PADDING = 0  # the row of padding, in both tables
UNCALIBRATED = 1.0, 0.0  # a factor on all scores, and a bias of O


class Design(NamedTuple):
    """The model's configuration. Stored runs depend on the names of these fields."""

    tags: list[str]  # in BIO, if they mark spans. The first has the index 1
    scheme: str  # that of the user's tags
    cased: bool  # the training sentences have capitals
    features: int  # how many are known
    unknown_features: int  # the rows of `feature_table` before those of the known features
    dim: int
    words: int  # how many have a given vector
    vector_dim: int
    dropout: float


@keras.saving.register_keras_serializable("keras_seq")
class TaggerModel(TaskModel):
    """Tokens [batch, time, rows] to a score for each tag, [batch, time, 1 + tags].

    A token is the rows of its features, and then that of its given vector.
    """

    design: Design

    def __init__(
        self,
        design: dict[str, Any],
        cells: Sequence[Cell],
        backward_cells: Sequence[Cell] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(Design(**design), "tagger", **kwargs)
        self.causal = not backward_cells
        pairs = enumerate(zip(cells, backward_cells, strict=False), 1)
        self.recurrent = [make_bidirectional(*x, f"recurrent_{i}") for i, x in pairs]
        if self.causal:
            self.recurrent = make_stack(cells, "recurrent")
        self.readout = keras.layers.Dense(1 + len(self.design.tags), name="readout")
        self.seed_generator = keras.random.SeedGenerator()

    def build(self, input_shape: Shape) -> None:
        design = self.design
        build_in_turn([*self.recurrent, self.readout], design.dim + design.vector_dim)
        shape = design.unknown_features + design.features, design.dim
        initializer = keras.initializers.RandomNormal(stddev=0.05)
        self.feature_table = self.add_weight(shape, initializer, name="feature_table")
        self.feature_table.is_lookup_table = True
        self.transitions = self.add_weight((1 + len(design.tags),) * 2, "zeros", name="transitions")

        self.feature_keys = self.add_frozen("feature_keys", design.features, dtype="int64")
        self.word_keys = self.add_frozen("word_keys", design.words, dtype="int64")
        self.word_table = self.add_frozen("word_table", 1 + design.words, design.vector_dim)
        self.calibration = self.add_frozen("calibration", 2)
        self.calibration.assign(UNCALIBRATED)

    def call(self, tokens: Tensor, training: bool = False) -> Tensor:
        return self.call_on_vectors(*self.embed(tokens, training), training)

    def embed(self, tokens: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        """The cell's input, and its mask."""
        vectors = ops.sum(ops.take(self.feature_table, tokens[..., :-1], axis=0), axis=2)
        if self.design.words:
            given = ops.take(self.word_table, tokens[..., -1], axis=0)
            vectors = ops.concatenate([vectors, given], axis=-1)
        vectors = self._dropout(vectors, training)
        return vectors, tokens[..., 0] != PADDING

    def call_on_vectors(self, vectors: Tensor, mask: Tensor, training: bool = False) -> Tensor:
        """The scores for what `embed` gives."""
        values = vectors
        for layer in self.recurrent:
            values = layer(values, mask=mask, training=training)
            values = self._dropout(values, training)
        return self.readout(values)

    def _dropout(self, values: Tensor, training: bool) -> Tensor:
        return apply_dropout(values, self.design.dropout * bool(training), self.seed_generator)

    def get_given_layers(self) -> dict[str, list[Cell]]:
        if self.causal:
            return {"cells": [layer.cell for layer in self.recurrent]}
        return {
            "cells": [layer.forward_layer.cell for layer in self.recurrent],
            "backward_cells": [layer.backward_layer.cell for layer in self.recurrent],
        }
