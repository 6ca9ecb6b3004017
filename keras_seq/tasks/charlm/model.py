"""The network of a character model."""

from collections.abc import Sequence
from typing import Any, Self

import keras
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell
from keras_seq.tasks.base.model import apply_dropout, make_stack

_EMBEDDING = 64
# Up to here, projecting the whole embedding table costs less than projecting a batch.
_SMALL_ALPHABET = 512


@keras.saving.register_keras_serializable("keras_seq")
class CharacterModel(keras.Model):
    """Tokens [batch, time] to the logits of the next token, [batch, time, len(characters) + 1].

    Token 0 is any unknown character, and token i is `characters[i - 1]`. With
    `normalize_unicode` it has learned from text in NFC, and must be given such text.
    """

    def __init__(
        self,
        characters: str,
        cells: Sequence[Cell],
        dropout: float = 0.0,
        normalize_unicode: bool = False,
        **kwargs: Any,
    ) -> None:
        kwargs.setdefault("name", "charlm")
        super().__init__(**kwargs)
        self.supports_masking = True
        self.characters = characters
        self.dropout = dropout
        self.normalize_unicode = normalize_unicode
        self.recurrent = make_stack(cells, "layer")
        self.seed_generator = keras.random.SeedGenerator()
        self.readout = keras.layers.Dense(len(characters) + 1, name="readout", dtype="float32")

    def build(self, input_shape: Shape) -> None:
        width = _EMBEDDING
        for layer in self.recurrent:
            layer.build((None, None, width))
            width = layer.cell.output_size
        self.readout.build((None, width))
        # A reservoir's embeddings are frozen too, with rows of unit length as one-hot inputs have.
        learns = bool(self.recurrent[0].trainable_weights)
        self.embeddings = self.add_weight(
            name="embeddings",
            shape=(self.readout.units, _EMBEDDING),
            initializer=keras.initializers.RandomNormal(stddev=1.0 if learns else _EMBEDDING**-0.5),
            trainable=learns,
            autocast=False,
        )

    def call(self, tokens: Tensor, mask: Tensor = None, training: bool = False) -> Tensor:
        values, table = tokens, ops.convert_to_tensor(self.embeddings)
        if table.shape[0] > _SMALL_ALPHABET:
            values, table = ops.take(table, ops.cast(tokens, "int32"), axis=0), None
        for layer in self.recurrent:
            values = layer(values, mask=mask, embeddings=table, training=training)
            table = None
            if training:
                values = apply_dropout(
                    values, self.dropout, self.seed_generator, same_over_time=True
                )
        return self.readout(values)

    def initial_states(self, rows: Tensor) -> list[Tensor]:
        return [state for layer in self.recurrent for state in layer.get_initial_state(rows)]

    def step(self, tokens: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """From one token a row and all layers' states, to the logits and the next states."""
        values = ops.take(self.embeddings, tokens, axis=0)
        after: list[Tensor] = []
        for layer in self.recurrent:
            own = states[len(after) : len(after) + len(layer.cell.state_size)]
            values, own = layer.step(values, own)
            after += own
        return self.readout(values), after

    def get_config(self) -> dict[str, Any]:
        cells = [keras.saving.serialize_keras_object(layer.cell) for layer in self.recurrent]
        own = {"characters": self.characters, "cells": cells, "dropout": self.dropout}
        return super().get_config() | own | {"normalize_unicode": self.normalize_unicode}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        cells = keras.saving.deserialize_keras_object(config["cells"])
        return cls(**config | {"cells": cells})
