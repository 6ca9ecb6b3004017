"""Keras's `Bidirectional`, with its handling of masks fixed."""

from typing import Any

import keras

from keras_seq._types import Nest, Tensor


@keras.saving.register_keras_serializable("keras_seq")
class Bidirectional(keras.layers.Bidirectional):
    """`Bidirectional(LSTM(64))`: takes the arguments of `keras.layers.Bidirectional`.

    Keras's own drops the mask from its output, and ignores the input's mask when it is also given
    `initial_state`. Either lets padding change the result.
    """

    def __init__(self, layer: keras.layers.Layer, *args: Any, **kwargs: Any) -> None:
        kwargs.setdefault("dtype", layer.dtype_policy)
        super().__init__(layer, *args, **(kwargs | {"autocast": False}))
        self.supports_masking = True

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
        mask = keras.tree.flatten(mask)[0] if self.return_sequences else None
        # Keras pairs masks with outputs in order, so the states that follow get none.
        return [mask, mask] if self.merge_mode is None else mask
