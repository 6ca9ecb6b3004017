"""The network of a speech recogniser, from a waveform to logits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.tasks.recognition.model import RecognitionModel, silu

_KERNEL_SIZE, _POOL_SIZE = 5, 2  # in bands
_FILTERS = (24, 32)


class Design(NamedTuple):
    labels: list[str]  # the classes, or a text's characters
    text: bool
    rate: int
    given_rate: int  # of most training clips, and so of an array that comes without one
    causal: bool  # a frame's output depends on no later sound
    front: int  # the width of the layers under the cells, or 0 for none
    dropout: float
    ridge: bool = False  # the readout is fitted in closed form
    rejects: bool = False  # it has a logit for input of no class


class Augmented(NamedTuple):
    """Sound for training, with the augmentations that the model applies to its spectra."""

    time_mask: Tensor  # [batch, frames] to hide
    waveform: Tensor
    lengths: Tensor  # [batch, 1]
    mixing: Tensor  # [batch, bands, bands], a linear map of the bands' power
    band_mask: Tensor  # [batch, bands] to hide


@keras.saving.register_keras_serializable("keras_seq")
class AcrossBands(keras.layers.Layer):
    """[batch, frames, spectra, bands] to [batch, frames, units], each frame by itself.

    It convolves along the bands, since another voice has the same shapes a little shifted.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.dense = keras.layers.Dense(units, silu, name="dense")

    def build(self, input_shape: Shape) -> None:
        channels, bands = (size or 0 for size in input_shape[2:])
        self.kernels, self.biases = [], []
        for number, filters in enumerate(_FILTERS, 1):
            # Stored as matrices, so that SOAP preconditions them.
            shape = _KERNEL_SIZE * channels, filters
            self.kernels.append(self.add_weight(shape, "he_uniform", name=f"filters_{number}"))
            self.biases.append(self.add_weight((filters,), "zeros", name=f"bias_{number}"))
            channels, bands = filters, (bands - _KERNEL_SIZE + 1) // _POOL_SIZE
        self.dense.build((None, None, bands * channels))

    def call(self, patches: Tensor) -> Tensor:
        values = ops.transpose(patches, (0, 1, 3, 2))  # a picture of frames by bands
        for kernel, bias in zip(self.kernels, self.biases, strict=True):
            values = ops.conv(values, ops.reshape(kernel, (1, _KERNEL_SIZE, -1, kernel.shape[1])))
            values = ops.relu(ops.max_pool(values, (1, _POOL_SIZE)) + bias)
        return self.dense(_flatten(values))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:2], self.units)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units}


@keras.saving.register_keras_serializable("keras_seq")
class SoundModel(RecognitionModel):
    """A waveform [batch, samples] at `design.rate`, and its rows' lengths [batch], to logits."""

    design: Design

    def __init__(
        self, design: dict[str, Any], recurrent: Sequence[keras.layers.Layer], **kwargs: Any
    ) -> None:
        front = AcrossBands(design["front"], name="front") if design["front"] else None
        super().__init__(Design(**design), front, recurrent, **kwargs)

    def build(self, input_shape: Shape) -> None:
        from keras_seq.tasks.speech.frames import BANDS, SPECTRA

        self._build_layers((None, None, *((SPECTRA, BANDS) if self.front else (SPECTRA * BANDS,))))

    def encode(self, values: Tensor, mask: Tensor, training: bool = False) -> Tensor:
        return super().encode(values if self.front else _flatten(values), mask, training)

    def compute_frames(self, inputs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        from keras_seq.tasks.speech import frames  # not above: JAX's Keras loads this file too

        design, framing = self.design, frames.Framing(self.design.rate)
        augmented = Augmented(*inputs) if len(inputs) > 2 else None
        waveform, lengths = (augmented.waveform, augmented.lengths) if augmented else inputs
        counts = ops.maximum(
            framing.count_frames(ops.reshape(ops.cast(lengths, "int32"), (-1,))), 1
        )
        power, mask = frames.compute_patches(waveform, counts, framing)
        if augmented:
            spectra = ops.reshape(power, (ops.shape(power)[0], -1, frames.BANDS))
            power = ops.reshape(ops.matmul(spectra, augmented.mixing), ops.shape(power))
        active = mask if design.causal else frames.detect_activity(power, mask)
        before = ops.zeros((1, frames.SUMS), "float64") if design.causal else None
        values, _ = frames.normalise(power, active, before)
        if augmented:
            time_mask = augmented.time_mask[:, : ops.shape(values)[1], None, None]
            band_mask = ops.reshape(augmented.band_mask, (-1, 1, 1, frames.BANDS))
            values = ops.where(time_mask | band_mask, 0.0, values)
        return values, mask if design.text else active


def _flatten(values: Tensor) -> Tensor:
    return ops.reshape(values, (*ops.shape(values)[:2], values.shape[2] * values.shape[3]))
