"""Keras's `Bidirectional`, with its handling of masks fixed."""

from collections.abc import Sequence
from typing import Any, Literal

import keras

from keras_seq._types import Nest, Tensor
from keras_seq.layers.recurrent import normalize_mask


@keras.saving.register_keras_serializable("keras_seq")
class Bidirectional(keras.layers.Bidirectional):
    """`Bidirectional(LSTM(64))`: takes the arguments of `keras.layers.Bidirectional`.

    Keras's own drops the mask from its output, and ignores the input's mask when it is also given
    `initial_state`. Either lets padding change the result. It also ignores `weights`, which here
    are the initial weights of the forward layer and then of the backward one.
    """

    def __init__(
        self,
        layer: keras.layers.Layer,
        merge_mode: Literal["concat", "sum", "mul", "ave"] | None = "concat",
        weights: Sequence[Tensor] | None = None,
        backward_layer: keras.layers.Layer | None = None,
        **kwargs: Any,
    ) -> None:
        kwargs.setdefault("dtype", getattr(layer, "dtype_policy", None))
        kwargs["autocast"] = False
        super().__init__(layer, merge_mode, backward_layer=backward_layer, **kwargs)
        self.supports_masking = True
        if weights:  # now, because a variable made while a model is traced cannot be assigned
            for cell in (self.forward_layer.cell, self.backward_layer.cell):
                if not cell.built:
                    cell.build((None, len(weights[0])))
            self.set_weights(weights)

    def call(
        self,
        sequences: Tensor,
        initial_state: Nest = None,
        mask: Tensor = None,
        training: bool | None = None,
        sequences_mask: Tensor = None,  # Keras's name for `mask` when there are several tensors
    ) -> Nest:
        mask = sequences_mask if mask is None else mask
        return super().call(sequences, initial_state, mask, training)

    def compute_mask(self, _: Nest, mask: Nest) -> Nest:
        mask = normalize_mask(mask) if self.return_sequences else None
        # Keras pairs masks with outputs in order, so the states that follow get none.
        return [mask, mask] if self.merge_mode is None else mask
