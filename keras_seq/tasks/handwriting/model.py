"""The network of a handwriting recogniser, from raw pen points to logits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.tasks.recognition.model import RecognitionModel, silu


class Design(NamedTuple):
    labels: list[str]  # the classes, or a text's characters
    sampling: dict[str, Any]  # the fields of `frames.Sampling`
    front: int  # the width of a dense layer under the cells, or 0 for none
    dropout: float
    ridge: bool = False  # the readout is fitted in closed form
    rejects: bool = False  # it has a logit for input of no class
    taps: bool = False  # an ink that `frames.find_taps` finds is read as a dot
    residual: bool = False  # with a convolution, residual connections and normalisation

    @property
    def text(self) -> bool:
        return not self.sampling["frames"]


class Augmented(NamedTuple):
    """Points for training, with the augmentations that the model applies itself."""

    time_mask: Tensor  # [batch, frames], true to hide a text's frame. Its width fixes the shapes
    points: Tensor
    scale_shift: Tensor  # [batch, 3], applied after normalising: a scale, and shifts in x and y


@keras.saving.register_keras_serializable("keras_seq")
class InkModel(RecognitionModel):
    """Points [batch, points, 3], as `frames` describes them, to logits."""

    design: Design

    def __init__(
        self, design: dict[str, Any], recurrent: Sequence[keras.layers.Layer], **kwargs: Any
    ) -> None:
        width = design["front"]
        front = keras.layers.Dense(width, silu, name="front") if width else None
        super().__init__(Design(**design), front, recurrent, **kwargs)
        if self.design.residual:
            self.convolution = keras.layers.Dense(width, silu, name="convolution")

    def build(self, input_shape: Shape) -> None:
        from keras_seq.tasks.handwriting.frames import Sampling

        self._build_layers((None, None, Sampling(**self.design.sampling).features))
        if self.design.residual:
            self.convolution.build((None, None, 3 * self.design.front))

    def encode(self, values: Tensor, mask: Tensor, training: bool = False) -> Tensor:
        if not (self.design.residual and self.front):
            return super().encode(values, mask, training)
        values = self.front(values)
        values += self.convolution(_join_neighbours(_rms_norm(values), mask))
        for index, layer in enumerate(self.recurrent):
            inputs = self._apply_dropout(_rms_norm(values), training and index > 0)
            outputs = layer(inputs, mask=mask, training=training)
            values = values + outputs if index else outputs  # the first layer changes the width
        return _rms_norm(values)

    def compute_frames(self, inputs: Tensor | Augmented) -> tuple[Tensor, Tensor]:
        from keras_seq.tasks.handwriting import frames  # not above: JAX's Keras loads this file too

        sampling = frames.Sampling(**self.design.sampling)
        is_augmented = isinstance(inputs, tuple)
        time_mask, points, scale_shift = inputs if is_augmented else (None, inputs, None)
        if self.design.taps and not is_augmented:
            is_tap = ops.reshape(frames.find_taps(points), (-1, 1, 1))
            points = ops.where(is_tap, ops.multiply(points, [0.0, 0.0, 1.0]), points)
        path = frames.normalise(points, self.design.text)
        if scale_shift is not None:
            size, shift = scale_shift[:, None, :1], ops.reshape(scale_shift[:, 1:], (-1, 1, 2))
            path = path._replace(start=path.start * size + shift, move=path.move * size)
        counts = frames.count_frames(path, sampling)
        width = sampling.frames or (
            ops.max(counts) if time_mask is None else ops.shape(time_mask)[1]
        )
        counts = ops.minimum(counts, width)
        values = frames.compute_features(path, counts, width, sampling)
        if not self.design.text:
            return values, None
        if time_mask is not None:
            values = ops.where(time_mask[..., None], 0.0, values)
        return values, ops.arange(ops.shape(values)[1]) < counts[:, None]


def _rms_norm(values: Tensor) -> Tensor:
    return values * ops.rsqrt(ops.mean(values * values, axis=-1, keepdims=True) + 1e-5)


def _join_neighbours(values: Tensor, mask: Tensor) -> Tensor:
    """Each frame between its neighbours. A dense layer over them is a convolution SOAP can use."""
    if mask is not None:
        values *= ops.cast(mask, values.dtype)[..., None]
    padded = ops.pad(values, [[0, 0], [1, 1], [0, 0]])
    return ops.concatenate([padded[:, :-2], values, padded[:, 2:]], axis=-1)
