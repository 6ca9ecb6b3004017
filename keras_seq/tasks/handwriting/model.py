"""The network of a handwriting recogniser, from raw pen points to logits."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import keras
from keras import ops

from keras_seq._types import Nest, Shape, Tensor
from keras_seq.cells.dropout import draw_mask
from keras_seq.layers.pooling import Pooling
from keras_seq.layers.ridge_readout import RidgeReadout


class Design(NamedTuple):
    labels: list[str]  # the classes, or a text's characters
    sampling: dict[str, Any]  # the fields of `frames.Sampling`
    front: int  # the width of a layer under the cells, or 0
    dropout: float
    ridge: bool = False  # the readout is solved for

    @property
    def text(self) -> bool:
        return not self.sampling["frames"]


class Disturbed(NamedTuple):
    """Points for training, with what makes each pass over them differ."""

    gaps: Tensor  # [batch, frames] to hide in a text. Its width bounds them, which fixes the shapes
    points: Tensor
    errors: Tensor  # [batch, 3], put into the normalisation: a factor of size, shifts in x and y


@keras.saving.register_keras_serializable("keras_seq")
class InkModel(keras.Model):
    """Points [batch, points, 3], as `frames` describes them, to logits.

    For symbols those are [batch, classes]. For texts they are [batch, frames, 1 + characters], with
    the blank first, and come with each row's number of frames.
    """

    def __init__(
        self, design: dict[str, Any], recurrent: Sequence[keras.layers.Layer], **kwargs: Any
    ) -> None:
        kwargs.setdefault("name", "recogniser")
        super().__init__(**kwargs)
        object.__setattr__(self, "design", Design(**design))  # out of Keras's tracking
        self.design: Design
        width, text = self.design.front, self.design.text
        self.front = keras.layers.Dense(width, "silu", name="front") if width else None
        self.recurrent = list(recurrent)
        self.poolings = [Pooling(kind, name=kind) for kind in ("mean", "max") if not text]
        classes = len(self.design.labels) + text
        readout = RidgeReadout if self.design.ridge else keras.layers.Dense
        self.readout = readout(classes, name="readout", dtype="float32")
        self.seed_generator = keras.random.SeedGenerator()

    def build(self, input_shape: Shape) -> None:
        from keras_seq.tasks.handwriting.frames import Sampling

        shape = None, None, Sampling(**self.design.sampling).features
        for layer in filter(None, [self.front, *self.recurrent]):
            layer.build(shape)
            shape = layer.compute_output_shape(shape)
        for pooling in self.poolings:
            pooling.build(shape)
        self.readout.build((None, shape[-1] * max(1, len(self.poolings))))
        self.sharpness = self.add_weight((), "ones", trainable=False, name="sharpness")

    def call(self, points: Tensor | Disturbed, training: bool = False) -> Nest:
        if self.design.text:
            values, counts = self.features(points, training)
            return self.readout(values), counts
        logits = self.readout(self.features(points, training))
        return logits if training else logits * self.sharpness

    def features(self, points: Tensor | Disturbed, training: bool = False) -> Nest:
        """What the readout reads. For texts it comes with each row's number of frames."""
        values, counts = self._frames(points)
        present = ops.arange(ops.shape(values)[1]) < counts[:, None]
        if self.front:
            values = self.front(values)
        for index, layer in enumerate(self.recurrent):
            values = self._dropped(values, training and index > 0)
            values = layer(values, mask=present if self.design.text else None, training=training)
        if self.design.text:
            return self._dropped(values, training), counts
        pooled = ops.concatenate([pool(values, present) for pool in self.poolings], axis=-1)
        return self._dropped(pooled, training)

    def _frames(self, given: Tensor | Disturbed) -> tuple[Tensor, Tensor]:
        from keras_seq.tasks.handwriting import frames  # not above: JAX's Keras loads this file too

        sampling = frames.Sampling(**self.design.sampling)
        gaps, points, errors = given if isinstance(given, tuple) else (None, given, None)
        path = frames.normalised(points, self.design.text)
        if errors is not None:
            size, shift = errors[:, None, :1], ops.reshape(errors[:, 1:], (-1, 1, 2))
            path = path._replace(start=path.start * size + shift, move=path.move * size)
        counts = frames.frame_counts(path, sampling)
        width = sampling.frames or (ops.max(counts) if gaps is None else ops.shape(gaps)[1])
        counts = ops.minimum(counts, width)
        values = frames.frames(path, counts, width, sampling)
        if gaps is not None and self.design.text:
            values = ops.where(gaps[..., None], 0.0, values)
        return values, counts

    def _dropped(self, values: Tensor, training: bool) -> Tensor:
        if not training or not self.design.dropout:
            return values
        shape = ops.shape(values)
        if self.design.text:  # one mask for all of an ink's frames is much quicker to draw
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
