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
class InkModel(RecognitionModel):
    """Points [batch, points, 3], as `frames` describes them, to logits."""

    design: Design

    def __init__(
        self, design: dict[str, Any], recurrent: Sequence[keras.layers.Layer], **kwargs: Any
    ) -> None:
        width = design["front"]
        front = keras.layers.Dense(width, silu, name="front") if width else None
        super().__init__(Design(**design), front, recurrent, **kwargs)

    def build(self, input_shape: Shape) -> None:
        from keras_seq.tasks.handwriting.frames import Sampling

        self._build_on((None, None, Sampling(**self.design.sampling).features))

    def _masked_frames(self, given: Tensor | Disturbed) -> tuple[Tensor, Tensor]:
        values, counts = self._frames(given)
        if not self.design.text:
            return values, None
        return values, ops.arange(ops.shape(values)[1]) < counts[:, None]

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
