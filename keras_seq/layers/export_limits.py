"""Warns when a converter is about to write a file that cannot do what the layer does."""

import warnings

import keras

from keras_seq._compat import get_export_format


def warn_of_export_limits(layer: keras.layers.Layer) -> None:
    if (format := get_export_format()) is None:
        return
    if layer.stateful and format != "LiteRT":
        warnings.warn(
            f"{layer.name} is stateful, but the {format} file will start every call from the state "
            "that the layer has now. To carry the state, export a model that takes initial_state "
            "and has return_state=True.",
            stacklevel=1,
        )
    dtypes = ["float32"] if format == "LiteRT" else ["float16", "float32", "float64"]
    if layer.compute_dtype not in dtypes:
        warnings.warn(
            f"{layer.name} computes in {layer.compute_dtype}, so the {format} file will not run. "
            "Build the model in float32, give it these weights with set_weights, and export that.",
            stacklevel=1,
        )
