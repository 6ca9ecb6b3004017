"""The network of a translator: a bidirectional encoder, and a decoder that attends to it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_seq._types import Nest, Shape, Tensor
from keras_seq.layers.attention import Attention, Memory, mixed_matmul
from keras_seq.tasks.base.model import TaskModel, apply_dropout

_HEADS = 4


class Design(NamedTuple):
    source: dict[str, list]  # the arguments of each language's `Unigram`
    target: dict[str, list]
    width: int
    dropout: float
    stretch: float  # target pieces for each source piece, in the training pairs
    by_sentence: bool = False  # it learned from single sentences, so longer texts are split


@keras.saving.register_keras_serializable("keras_seq")
class _Residual(keras.layers.Layer):
    """The branch of x + layer(norm(x)). A layer that is frozen or of another width is projected."""

    def __init__(self, layer: keras.layers.Layer, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.norm = keras.layers.RMSNormalization(name="norm")
        self.layer = layer

    def build(self, input_shape: Shape) -> None:
        self.norm.build(input_shape)
        self.layer.build(input_shape)
        shape = self.layer.compute_output_shape(input_shape)[-1], input_shape[-1]
        direct = shape[0] == shape[1] and self.layer.trainable_weights
        self.fitting = None if direct else self.add_weight(shape, "glorot_uniform", name="fitting")

    def call(self, values: Tensor, present: Tensor = None, training: bool = False) -> Tensor:
        return self._project(self.layer(self.norm(values), mask=present, training=training))

    def step(self, values: Tensor, states: Nest) -> tuple[Tensor, Nest]:
        """`call` for one piece, on [rows, beams, width]."""
        rows = ops.reshape(self.norm(values), (-1, values.shape[-1]))
        output, after = self.layer.step(rows, states)
        return ops.reshape(self._project(output), ops.shape(values)), after

    def _project(self, values: Tensor) -> Tensor:
        return values if self.fitting is None else mixed_matmul(values, self.fitting)


@keras.saving.register_keras_serializable("keras_seq")
class TranslationModel(TaskModel):
    """{"source", "previous"}, each [batch, time] pieces, to features that `logits` reads.

    `previous` is the target shifted right, and 0 is padding. With "own" [batch, time], the model's
    own choices replace `previous` where that is true.

    The decoder has no input feeding. So each layer runs over the whole target in one call of the
    fast engine, and attention is a few large products.
    """

    design: Design

    def __init__(
        self,
        design: dict[str, Any],
        encoder: Sequence[keras.layers.Layer],
        decoder: Sequence[keras.layers.Layer],
        **kwargs: Any,
    ) -> None:
        super().__init__(Design(**design), "translator", **kwargs)
        self.encoder = [_Residual(x, name=f"encoder_{i}") for i, x in enumerate(encoder, 1)]
        self.decoder = [_Residual(x, name=f"decoder_{i}") for i, x in enumerate(decoder, 1)]
        heads, numbers = math.gcd(_HEADS, self.design.width), range(1, len(decoder) + 1)
        self.attentions = [Attention(heads, name=f"attention_{i}") for i in numbers]
        self.query_norms = [keras.layers.RMSNormalization(name=f"query_{i}") for i in numbers]
        self.encoded_norm = keras.layers.RMSNormalization(name="encoded")
        self.decoded_norm = keras.layers.RMSNormalization(name="decoded")
        self.seed_generator = keras.random.SeedGenerator()

    def build(self, input_shape: Nest = None) -> None:
        width = self.design.width
        for layer in self.layers:
            layer.build((None, None, width))
        self.source_table, self.target_table = (
            self.add_weight(
                (len(getattr(self.design, side)["pieces"]), width),
                keras.initializers.RandomNormal(stddev=width**-0.5),
                name=f"{side}_table",
            )
            for side in ("source", "target")
        )
        self.source_table.is_lookup_table = self.target_table.is_lookup_table = True
        self.bias = self.add_weight(self.target_table.shape[:1], "zeros", name="bias")

    def call(self, inputs: Mapping[str, Tensor], training: bool = False) -> Tensor:
        memories, previous = self.encode(inputs["source"], training), inputs["previous"]
        if "own" in inputs:
            from keras_seq.decoding.beam import scheduled_inputs  # JAX's Keras loads this file too

            states = self.initial_states(ops.shape(previous)[0])
            previous = scheduled_inputs(self.make_step(memories), states, previous, inputs["own"])
        return self.decode(previous, memories, training)[0]

    def encode(self, source: Tensor, training: bool = False) -> list[Memory]:
        """What each layer of the decoder attends to."""
        values, present = self._embed(self.source_table, source, training), source > 0
        for layer in self.encoder:
            values += self._dropout(layer(values, present, training=training), training)
        values = self.encoded_norm(values)
        return [attention.project_memory(values, present) for attention in self.attentions]

    def decode(
        self, previous: Tensor, memories: list[Memory], training: bool = False
    ) -> tuple[Tensor, Tensor]:
        """The features, and the last layer's attention [batch, target, source]."""
        values = self._embed(self.target_table, previous, training)
        for level, layer in enumerate(self.decoder):
            values += self._dropout(layer(values, training=training), training)
            context, weights = self._attend(level, values, memories)
            values += self._dropout(context, training)
        return self.decoded_norm(values), weights

    def logits(self, features: Tensor) -> Tensor:
        """The output layer is tied to the target's embeddings."""
        return mixed_matmul(features, ops.transpose(self.target_table)) + self.bias

    def initial_states(self, rows: Tensor) -> Nest:
        return [layer.layer.get_initial_state(rows) for layer in self.decoder]

    def make_step(self, memories: list[Memory]) -> Any:
        """The decoder as a `beam.Step`. A row's beams are its queries, and share its memory."""
        table = ops.transpose(self.target_table)
        special = np.isin(np.arange(table.shape[1]), (0, 2))  # padding and the unknown piece
        bias = ops.where(special, -1e9, self.bias)

        def step(tokens: Tensor, states: Nest) -> tuple[Tensor, Nest]:
            values, after = self._embed(self.target_table, tokens, False), []
            for level, layer in enumerate(self.decoder):
                output, own = layer.step(values, states[level])
                values += output
                values += self._attend(level, values, memories)[0]
                after.append(own)
            return mixed_matmul(self.decoded_norm(values), table) + bias, after

        return step

    def _attend(self, level: int, values: Tensor, memories: list[Memory]) -> tuple[Tensor, Tensor]:
        return self.attentions[level](self.query_norms[level](values), memories[level])

    def _embed(self, table: Tensor, tokens: Tensor, training: bool) -> Tensor:
        return self._dropout(ops.take(table, tokens, axis=0) * self.design.width**0.5, training)

    def _dropout(self, values: Tensor, training: bool) -> Tensor:
        return apply_dropout(values, self.design.dropout if training else 0, self.seed_generator)

    def get_given_layers(self) -> dict[str, list[keras.layers.Layer]]:
        return {
            "encoder": [residual.layer for residual in self.encoder],
            "decoder": [residual.layer for residual in self.decoder],
        }
