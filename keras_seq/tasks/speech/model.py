"""The network of a speech recogniser, from a waveform to logits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.tasks.recognition.model import RecognitionModel, silu

_NEIGHBOURS, _POOLED = 5, 2  # bands that a filter sees, and that share its strongest answer
_FILTERS = (24, 32)


class Design(NamedTuple):
    labels: list[str]  # the classes, or a text's characters
    text: bool
    rate: int
    given_rate: int  # of most training clips, and so of an array that comes without one
    causal: bool  # a frame's output depends on no later sound
    front: int  # the width of the layers under the cells, or 0
    dropout: float
    ridge: bool = False  # the readout is solved for


class Disturbed(NamedTuple):
    """Sound for training, with what is done to its spectra."""

    gaps: Tensor  # [batch, frames] to hide
    waveform: Tensor
    lengths: Tensor  # [batch, 1]
    mixing: Tensor  # [batch, bands, bands], which makes each band's power from all bands'
    deaf: Tensor  # [batch, bands] to hide


@keras.saving.register_keras_serializable("keras_seq")
class AcrossBands(keras.layers.Layer):
    """[batch, frames, spectra, bands] to [batch, frames, units], each frame by itself.

    Its filters slide along the bands, where another voice has the same shapes a little shifted.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.dense = keras.layers.Dense(units, silu, name="dense")

    def build(self, input_shape: Shape) -> None:
        channels, bands = (size or 0 for size in input_shape[2:])
        self.kernels, self.biases = [], []
        for number, filters in enumerate(_FILTERS, 1):
            # As matrices, which the optimiser can rotate.
            shape = _NEIGHBOURS * channels, filters
            self.kernels.append(self.add_weight(shape, "he_uniform", name=f"filters_{number}"))
            self.biases.append(self.add_weight((filters,), "zeros", name=f"bias_{number}"))
            channels, bands = filters, (bands - _NEIGHBOURS + 1) // _POOLED
        self.dense.build((None, None, bands * channels))

    def call(self, patches: Tensor) -> Tensor:
        values = ops.transpose(patches, (0, 1, 3, 2))  # a picture of frames by bands
        for kernel, bias in zip(self.kernels, self.biases, strict=True):
            values = ops.conv(values, ops.reshape(kernel, (1, _NEIGHBOURS, -1, kernel.shape[1])))
            values = ops.relu(ops.max_pool(values, (1, _POOLED)) + bias)
        return self.dense(_flat(values))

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

        self._build_on((None, None, *((SPECTRA, BANDS) if self.front else (SPECTRA * BANDS,))))

    def encoded(self, values: Tensor, present: Tensor, training: bool = False) -> Tensor:
        return super().encoded(values if self.front else _flat(values), present, training)

    def _masked_frames(self, given: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        from keras_seq.tasks.speech import frames  # not above: JAX's Keras loads this file too

        design, framing = self.design, frames.Framing(self.design.rate)
        disturbed = Disturbed(*given) if len(given) > 2 else None
        waveform, lengths = (disturbed.waveform, disturbed.lengths) if disturbed else given
        counts = ops.maximum(framing.whole(ops.reshape(ops.cast(lengths, "int32"), (-1,))), 1)
        power, present = frames.patches(waveform, counts, framing)
        if disturbed:
            spectra = ops.reshape(power, (ops.shape(power)[0], -1, frames.BANDS))
            power = ops.reshape(ops.matmul(spectra, disturbed.mixing), ops.shape(power))
        heard = present if design.causal else frames.sounding(power, present)
        before = ops.zeros((1, frames.SUMS), "float64") if design.causal else None
        values, _ = frames.normalised(power, heard, before)
        if disturbed:
            gaps = disturbed.gaps[:, : ops.shape(values)[1], None, None]
            deaf = ops.reshape(disturbed.deaf, (-1, 1, 1, frames.BANDS))
            values = ops.where(gaps | deaf, 0.0, values)
        return values, present if design.text else heard


def _flat(values: Tensor) -> Tensor:
    return ops.reshape(values, (*ops.shape(values)[:2], values.shape[2] * values.shape[3]))
