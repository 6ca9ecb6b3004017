"""A recogniser's network from its frames on: the cells, the pooling and the readout."""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_seq._types import Nest, Shape, Tensor
from keras_seq.layers.pooling import Pooling
from keras_seq.layers.ridge_readout import RidgeReadout
from keras_seq.tasks.base.model import TaskModel, apply_dropout

_REJECTION_ODDS = 3  # of no class against the best one. At even odds, too many real inputs fail


def silu(values: Tensor) -> Tensor:
    """TensorFlow's own has a custom gradient, which makes loading a SavedModel print a warning."""
    return values * ops.sigmoid(values)


class RecognitionModel(TaskModel):
    """Gives log-probabilities [batch, classes] for symbols, and in training the readout's logits.

    For texts it gives logits [batch, frames, 1 + characters], with the blank first, and each row's
    number of frames. `design` is a named tuple with `labels`, `text`, `dropout`, `ridge` and
    `rejects`. With `rejects`, the readout has a first logit for input of no class.
    """

    def __init__(
        self,
        design: Any,
        front: keras.layers.Layer | None,
        recurrent: Sequence[keras.layers.Layer],
        **kwargs: Any,
    ) -> None:
        super().__init__(design, "recogniser", **kwargs)
        self.front = front
        self.recurrent = list(recurrent)
        self.poolings = [] if design.text else [Pooling(x, name=x) for x in ("mean", "max")]
        readout = RidgeReadout if design.ridge else keras.layers.Dense
        outputs = len(design.labels) + (design.text or design.rejects)
        self.readout = readout(outputs, name="readout", dtype="float32")
        self.seed_generator = keras.random.SeedGenerator()

    def compute_frames(self, inputs: Nest) -> tuple[Tensor, Tensor]:
        """The frames and their mask, [batch, frames]. The mask is None if no frame is padding."""
        raise NotImplementedError

    def _build_layers(self, shape: Shape) -> None:
        """`shape` is that of the frames."""
        for layer in filter(None, [self.front, *self.recurrent]):
            layer.build(shape)
            shape = layer.compute_output_shape(shape)
        for pooling in self.poolings:
            pooling.build(shape)
        self.readout.build((None, (shape[-1] or 0) * max(1, len(self.poolings))))
        # 1 / temperature. It is fitted on the validation data, to calibrate a symbol's probability.
        self.sharpness = self.add_weight((), "ones", trainable=False, name="sharpness")

    def call(self, inputs: Nest, training: bool = False) -> Nest:
        logits = self.compute_logits(inputs, training)
        return logits if training or self.design.text else self.to_log_probs(logits)

    def compute_logits(self, inputs: Nest, training: bool = False) -> Nest:
        if self.design.text:
            values, counts = self.features(inputs, training)
            return self.readout(values), counts
        return self.readout(self.features(inputs, training))

    def to_log_probs(self, logits: Tensor) -> Tensor:
        """Calibrated, and with the probability of no class shared out evenly among the classes."""
        logits = logits * self.sharpness
        if not self.design.rejects:
            return ops.log_softmax(logits)
        # Of two classes each gets only a third, or the better one could never fall below a half.
        classes = len(self.design.labels)
        shares = max(3, classes)
        # With any number of classes, it then falls below a half at the same odds.
        offset = math.log(shares / (shares - 2) / _REJECTION_ODDS)
        log_probs = ops.log_softmax(logits + ops.convert_to_tensor([offset] + [0.0] * classes))
        share = log_probs[:, :1] - math.log(shares)
        larger = ops.maximum(own := log_probs[:, 1:], share)
        return larger + ops.log(ops.exp(own - larger) + ops.exp(share - larger))

    def features(self, inputs: Nest, training: bool = False) -> Nest:
        """The readout's input. For texts it comes with each row's number of frames."""
        values, mask = self.compute_frames(inputs)
        values = self.encode(values, mask, training)
        if self.design.text:
            return self._apply_dropout(values, training), ops.sum(ops.cast(mask, "int32"), axis=1)
        if mask is None:
            mask = ops.ones(ops.shape(values)[:2], "bool")
        values = ops.copy(values)  # drops Keras's own mask, which would make a pooling warn
        pooled = ops.concatenate([pool(values, mask) for pool in self.poolings], axis=-1)
        return self._apply_dropout(pooled, training)

    def encode(self, values: Tensor, mask: Tensor, training: bool = False) -> Tensor:
        """The top layer's output for each frame."""
        if self.front:
            values = self.front(values)
        for index, layer in enumerate(self.recurrent):
            values = self._apply_dropout(values, training and index > 0)
            values = layer(values, mask=mask, training=training)
        return values

    def _apply_dropout(self, values: Tensor, training: bool) -> Tensor:
        rate = self.design.dropout if training else 0
        # For a text, one mask for all of a row's frames is much quicker to draw.
        return apply_dropout(values, rate, self.seed_generator, same_over_time=self.design.text)

    def get_given_layers(self) -> dict[str, list[keras.layers.Layer]]:
        return {"recurrent": list(self.recurrent)}
