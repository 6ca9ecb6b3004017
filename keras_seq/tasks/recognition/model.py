"""A recogniser's network from its frames on: the cells, the pooling and the readout."""

from collections.abc import Sequence
from typing import Any, Self

import keras
from keras import ops

from keras_seq._types import Nest, Shape, Tensor
from keras_seq.cells.dropout import draw_mask
from keras_seq.layers.pooling import Pooling
from keras_seq.layers.ridge_readout import RidgeReadout


def silu(values: Tensor) -> Tensor:
    """TensorFlow's own has a custom gradient, which every load of a SavedModel would warn of."""
    return values * ops.sigmoid(values)


class RecognitionModel(keras.Model):
    """Gives logits [batch, classes] for symbols.

    For texts they are [batch, frames, 1 + characters], with the blank first, and come with each
    row's number of frames. `design` is a named tuple with `labels`, `text`, `dropout` and `ridge`.
    """

    def __init__(
        self,
        design: Any,
        front: keras.layers.Layer | None,
        recurrent: Sequence[keras.layers.Layer],
        **kwargs: Any,
    ) -> None:
        kwargs.setdefault("name", "recogniser")
        super().__init__(**kwargs)
        object.__setattr__(self, "design", design)  # out of Keras's tracking
        self.front = front
        self.recurrent = list(recurrent)
        self.poolings = [Pooling(kind, name=kind) for kind in ("mean", "max") if not design.text]
        readout = RidgeReadout if design.ridge else keras.layers.Dense
        self.readout = readout(len(design.labels) + design.text, name="readout", dtype="float32")
        self.seed_generator = keras.random.SeedGenerator()

    def _masked_frames(self, given: Nest) -> tuple[Tensor, Tensor]:
        """The frames, and [batch, frames] that is true in those that count; or None for all."""
        raise NotImplementedError

    def _build_on(self, shape: Shape) -> None:
        """`shape` is that of the frames."""
        for layer in filter(None, [self.front, *self.recurrent]):
            layer.build(shape)
            shape = layer.compute_output_shape(shape)
        for pooling in self.poolings:
            pooling.build(shape)
        self.readout.build((None, (shape[-1] or 0) * max(1, len(self.poolings))))
        self.sharpness = self.add_weight((), "ones", trainable=False, name="sharpness")

    def call(self, given: Nest, training: bool = False) -> Nest:
        if self.design.text:
            values, counts = self.features(given, training)
            return self.readout(values), counts
        logits = self.readout(self.features(given, training))
        return logits if training else logits * self.sharpness

    def features(self, given: Nest, training: bool = False) -> Nest:
        """What the readout reads. For texts it comes with each row's number of frames."""
        values, present = self._masked_frames(given)
        values = self.encoded(values, present, training)
        if self.design.text:
            return self._dropped(values, training), ops.sum(ops.cast(present, "int32"), axis=1)
        if present is None:
            present = ops.ones(ops.shape(values)[:2], "bool")
        values = ops.copy(values)  # without Keras's mask, which a pooling would warn of
        pooled = ops.concatenate([pool(values, present) for pool in self.poolings], axis=-1)
        return self._dropped(pooled, training)

    def encoded(self, values: Tensor, present: Tensor, training: bool = False) -> Tensor:
        """The top layer's output for each frame."""
        if self.front:
            values = self.front(values)
        for index, layer in enumerate(self.recurrent):
            values = self._dropped(values, training and index > 0)
            values = layer(values, mask=present, training=training)
        return values

    def _dropped(self, values: Tensor, training: bool) -> Tensor:
        if not training or not self.design.dropout:
            return values
        shape = ops.shape(values)
        if self.design.text:  # one mask for all of a row's frames is much quicker to draw
            shape = shape[0], 1, shape[2]
        return values * draw_mask(shape, self.design.dropout, values.dtype, self.seed_generator)

    def get_config(self) -> dict[str, Any]:
        recurrent = list(map(keras.saving.serialize_keras_object, self.recurrent))
        return super().get_config() | {"design": self.design._asdict(), "recurrent": recurrent}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        recurrent = list(map(keras.saving.deserialize_keras_object, config["recurrent"]))
        arguments: dict[str, Any] = config | {"recurrent": recurrent}
        return cls(**arguments)
