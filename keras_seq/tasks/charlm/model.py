"""The network of a character model."""

from collections.abc import Sequence
from typing import Any, Self

import keras
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell
from keras_seq.cells.dropout import draw_mask
from keras_seq.layers.recurrent import Recurrent

_EMBEDDING = 64
# Up to here, projecting the whole embedding table costs less than projecting a batch.
_SMALL_ALPHABET = 512


@keras.saving.register_keras_serializable("keras_seq")
class CharacterModel(keras.Model):
    """Tokens [batch, time] to the logits of the next token, [batch, time, len(characters) + 1].

    Token 0 is any unknown character, and token i is `characters[i - 1]`. With
    `normalize_unicode` it has learned from composed text (NFC), and must be given such text.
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
        self.recurrent = [
            Recurrent(cell, return_sequences=True, zero_output_for_mask=True, name=f"layer_{index}")
            for index, cell in enumerate(cells, start=1)
        ]
        self.seed_generator = keras.random.SeedGenerator()
        self.readout = keras.layers.Dense(len(characters) + 1, name="readout", dtype="float32")

    def build(self, input_shape: Shape) -> None:
        width = _EMBEDDING
        for layer in self.recurrent:
            layer.build((None, None, width))
            width = layer.cell.output_size
        self.readout.build((None, width))
        # Under a cell that does not learn, neither does its input. Rows of unit length then drive
        # it as hard as one-hot inputs would.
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
            if training and self.dropout:
                shape = ops.shape(values)[0], 1, layer.cell.output_size  # one mask for all steps
                values *= draw_mask(shape, self.dropout, layer.compute_dtype, self.seed_generator)
        return self.readout(values)

    def initial_states(self, rows: Tensor) -> list[Tensor]:
        return [state for layer in self.recurrent for state in layer.get_initial_state(rows)]

    def step(self, tokens: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """One step of inference: tokens [batch] and all layers' states, to logits and the next."""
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
        cells = [keras.saving.deserialize_keras_object(cell) for cell in config["cells"]]
        arguments: dict[str, Any] = config | {"cells": cells}
        return cls(**arguments)
