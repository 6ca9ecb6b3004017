"""The signatures of a forecaster's SavedModel."""

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.runs.saved import Endpoint
from keras_seq.tasks.forecast import intervals
from keras_seq.tasks.forecast.stream import Stream


def endpoints(stream: Stream) -> dict[str, Endpoint]:
    design, schema = stream.design, stream.design.schema

    def step(readings: Tensor, state: Tensor) -> dict[str, Tensor]:
        sound = (tf.shape(readings)[1] > 0) & ~tf.reduce_any(tf.math.is_inf(readings))
        rule = "Give one step or more, with NaN for a missing reading and no infinity."
        with tf.control_dependencies([tf.debugging.Assert(sound, [rule])]):
            made, state = stream.read(tf.identity(readings), state)
        outlook = intervals.outlook(stream, made, state, design.horizon, design.coverage)
        known = (tf.where(made.seen[:, None] > 0, x, np.nan) for x in outlook)
        return dict(zip(("forecast", "low", "high"), known, strict=True)) | {"state": state}

    def forecast(readings: Tensor) -> dict[str, Tensor]:
        outputs = step(readings, stream.start(tf.shape(readings)[0]))
        return {name: values for name, values in outputs.items() if name != "state"}

    def initial_state(batch_size: Tensor) -> dict[str, Tensor]:
        return {"state": stream.start(batch_size)}

    def encode(texts: Tensor) -> dict[str, Tensor]:
        columns = []
        for name, cells in zip(
            schema["columns"], tf.unstack(tf.strings.strip(texts), axis=2), strict=True
        ):
            if name in schema["categories"]:
                matches = tf.cast(cells[..., None] == schema["categories"][name], tf.float64)
                values = tf.reduce_sum(tf.cumsum(matches, axis=2, reverse=True), axis=2) - 1
            else:
                values = tf.strings.to_number(tf.where(cells == "", "nan", cells), tf.float64)
            columns.append(tf.where(cells != "", values, np.nan))
        return {"readings": tf.stack(columns, axis=2)}

    return {
        "forecast": (forecast, [stream.readings]),
        "initial_state": (initial_state, [tf.TensorSpec([], tf.int32, "batch_size")]),
        "step": (step, [stream.readings, stream.state]),
        "encode": (encode, [tf.TensorSpec(stream.readings.shape, tf.string, "texts")]),
    }
