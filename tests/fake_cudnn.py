"""cuDNN's two recurrent ops in NumPy, from the equations and the layout that NVIDIA documents.

    with fake_cudnn() as calls, engine.override_mode(gpu=True):
        layer(x)
    assert calls[-1] == "CudnnRNNV3"

It refuses what cuDNN refuses, and leaves NaN where cuDNN leaves anything. Like the real ops, it
runs eagerly and in a graph, and not under XLA.
"""

from contextlib import contextmanager
from functools import partial
from unittest import mock

import numpy as np
import tensorflow as tf
from scipy.special import expit

from keras_seq.layers.engine import cudnn_support

GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}  # i, f, c, o and r, z, h


@contextmanager
def fake_cudnn(tf32=False):
    """Yields a list of the ops' names as they run, the first-use check's included."""
    calls = []
    dot = (lambda a, b: to_tf32(a) @ to_tf32(b)) if tf32 else np.matmul

    def forward_op(*, rnn_mode, time_major, is_training, **inputs):
        assert not time_major
        found = run("CudnnRNNV3", partial(forward, rnn_mode, dot, is_training), inputs, 4)
        x, h = inputs["input"], inputs["input_h"]
        shapes = x.shape[:2] + h.shape[2:], h.shape, h.shape if rnn_mode == "lstm" else (), None
        return (*map(tf.ensure_shape, found, shapes), tf.zeros(0, tf.int8))

    def backward_op(*, rnn_mode, time_major, host_reserved, **inputs):
        assert not time_major and host_reserved.dtype == tf.int8
        found = run("CudnnRNNBackpropV3", partial(backward, rnn_mode, dot), inputs, 4)
        shapes = [inputs[name].shape for name in ("input", "input_h", "input_c", "params")]
        return tuple(map(tf.ensure_shape, found, shapes))

    def run(name, function, inputs, count):
        dtype = inputs["input"].dtype
        types = dict.fromkeys(inputs, dtype) | {"sequence_lengths": tf.int32}
        tensors = [tf.convert_to_tensor(x, types[key]) for key, x in inputs.items()]

        def on_host(*arrays):
            calls.append(name)
            found = function(**dict(zip(inputs, arrays, strict=True)))
            return [np.asarray(x, dtype.as_numpy_dtype) for x in found]

        return tf.numpy_function(on_host, tensors, [dtype] * count)

    ops = {"CudnnRNNV3": forward_op, "CudnnRNNBackpropV3": backward_op}
    cudnn_support._self_test_failure.cache_clear()
    try:
        with mock.patch.multiple(tf.raw_ops, **ops):
            yield calls
    finally:
        cudnn_support._self_test_failure.cache_clear()


def to_tf32(values):
    """Rounded to ten bits of mantissa."""
    bits = np.ascontiguousarray(values, np.float32).view(np.uint32)
    return ((bits + 0x1000) & 0xFFFFE000).view(np.float32)


def unpacked(mode, params, inputs, units):
    """Views of W [gates * units, inputs], R [gates * units, units], and the bias of each."""
    rows = GATES[mode] * units
    assert params.shape == (rows * (inputs + units + 2),)
    w, r, b_w, b_r = np.split(params, np.cumsum([rows * inputs, rows * units, rows]))
    return w.reshape(rows, inputs), r.reshape(rows, units), b_w, b_r


def step(mode, dot, weights, x, h, c):
    """The next h and c, and a function from their gradients to those of W x, R h, h and c."""
    w, r, b_w, b_r = weights
    wx, rh = dot(x, w.T) + b_w, dot(h, r.T) + b_r
    if mode == "lstm":
        i, f, g, o = np.split(wx + rh, 4, axis=1)
        i, f, g, o = expit(i), expit(f), np.tanh(g), expit(o)
        squashed = np.tanh(new := f * c + i * g)

        def back(d_h, d_c):
            d_c = d_c + d_h * o * (1 - squashed**2)
            parts = d_c * g * i * (1 - i), d_c * c * f * (1 - f), d_c * i * (1 - g**2)
            d = np.hstack([*parts, d_h * squashed * o * (1 - o)])
            return d, d, 0, d_c * f

        return o * squashed, new, back
    if mode == "gru":
        (x_r, x_z, x_n), (h_r, h_z, h_n) = np.split(wx, 3, axis=1), np.split(rh, 3, axis=1)
        reset, z = expit(x_r + h_r), expit(x_z + h_z)
        n = np.tanh(x_n + reset * h_n)

        def back(d_h, d_c):
            d_n = d_h * (1 - z) * (1 - n**2)
            gates = d_n * h_n * reset * (1 - reset), d_h * (h - n) * z * (1 - z)
            return np.hstack([*gates, d_n]), np.hstack([*gates, d_n * reset]), d_h * z, d_c

        return (1 - z) * n + z * h, c, back
    new = np.tanh(wx + rh) if mode == "rnn_tanh" else np.maximum(wx + rh, 0)
    slope = 1 - new**2 if mode == "rnn_tanh" else new > 0
    return new, c, lambda d_h, d_c: (d_h * slope, d_h * slope, 0, d_c)


def forward(mode, dot, is_training, input, input_h, input_c, params, sequence_lengths):
    (rows, steps, width), units, lstm = input.shape, input_h.shape[2], mode == "lstm"
    assert rows and input_h.shape[:2] == (rows, 1) and (not lstm or input_c.shape == input_h.shape)
    assert sequence_lengths.shape == (rows,)
    assert sequence_lengths.min() >= 1 and sequence_lengths.max() <= steps
    weights = unpacked(mode, params, width, units)
    h, c = input_h[:, 0].copy(), input_c[:, 0].copy() if lstm else np.zeros((rows, units))
    output, reserve = np.zeros((rows, steps, units)), np.zeros((steps, 2, rows, units))
    for time in range(steps):
        reserve[time], live = (h, c), time < sequence_lengths
        h[live], c[live], _ = step(mode, dot, weights, input[live, time], h[live], c[live])
        output[live, time] = h[live]
    return (
        output,
        h[:, None],
        c[:, None] if lstm else np.nan,
        reserve.ravel() if is_training else [],
    )


def backward(mode, dot, input, params, sequence_lengths, reserve_space, **given):
    (rows, steps, width), units, lstm = input.shape, given["input_h"].shape[2], mode == "lstm"
    for name in ("output", "output_h", "output_c"):
        assert given[name].shape == given[f"{name}_backprop"].shape
    reserve = reserve_space.reshape(steps, 2, rows, units)
    d_input, d_params = np.full(input.shape, np.nan), np.zeros(params.shape)
    weights, d_weights = (unpacked(mode, x, width, units) for x in (params, d_params))
    d_h = given["output_h_backprop"][:, 0].copy()
    d_c = given["output_c_backprop"][:, 0].copy() if lstm else np.zeros((rows, units))
    for time in reversed(range(steps)):
        live = time < sequence_lengths
        x, (h, c) = input[live, time], reserve[time][:, live]
        back = step(mode, dot, weights, x, h, c)[2]
        d_wx, d_rh, direct, d_c[live] = back(
            d_h[live] + given["output_backprop"][live, time], d_c[live]
        )
        d_input[live, time], d_h[live] = dot(d_wx, weights[0]), dot(d_rh, weights[1]) + direct
        parts = dot(d_wx.T, x), dot(d_rh.T, h), d_wx.sum(0), d_rh.sum(0)
        for total, part in zip(d_weights, parts, strict=True):
            total += part
    return d_input, d_h[:, None], d_c[:, None] if lstm else np.nan, d_params
