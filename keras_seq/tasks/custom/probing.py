"""Learns what a user's model takes and gives, by running it on a little data."""

import re
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_seq._compat import all_layers
from keras_seq._types import Tensor
from keras_seq.errors import InputError
from keras_seq.layers import Recurrent
from keras_seq.layers.engine import on_gpu
from keras_seq.tasks.base.sequences import Sequences
from keras_seq.tasks.custom.objective import Objective
from keras_seq.training.batches import Batch
from keras_seq.training.forward_pass import forward, map_tensors, slice_time

_SAMPLE_LENGTH = 24
_PADDING = 8


def make_sample_batch(model: keras.Model, examples: Sequences) -> Batch:
    """The start of the longest sequence, as a batch of two rows."""
    row = examples.lengths.argmax(axis=0, keepdims=True)
    length = int(examples.lengths[row[0]])
    stop = length if get_fixed_length(model) else min(length, _SAMPLE_LENGTH)
    return examples.batch(row, 2, 0, stop, masked=False)


def run_on_sample(model: keras.Model, examples: Sequences, name: str) -> Tensor:
    """Run the model on a little of `examples`, which builds it if need be."""
    unlabelled = Sequences(examples.layout, examples.columns)
    batch = make_sample_batch(model, unlabelled)
    if get_fixed_length(model) and np.ptp(examples.lengths):
        raise InputError(
            f"{name}: the sequences differ in length, and the model's Input fixes it. "
            "Give keras.Input the shape (None, features)."
        )
    try:
        outputs = forward(model, map_tensors(tf.constant, batch), None, training=False)[0]
    except (TypeError, ValueError, tf.errors.InvalidArgumentError) as error:
        shapes = map_tensors(lambda x: x.shape, batch.inputs)
        message = re.sub(r"\x1b\[\d+m|\{\{.*?\}\} ", "", str(error))  # colours and node names
        cause = message.partition("Arguments received")[0]
        raise InputError(
            f"{name}: the model fails on a sample of these inputs, of shape {shapes}. Make the "
            f"inputs and the model agree. Keras says: {' '.join(cause.split())}"
        ) from error
    if not tf.is_tensor(outputs) or outputs.ndim not in (2, 3):
        raise InputError(
            "The model must give one tensor, [batch, time, outputs] or [batch, outputs]. "
            "Join several outputs into one, and leave return_state off."
        )
    if outputs.ndim == 3 and outputs.shape[1] != tf.nest.flatten(batch.inputs)[0].shape[1]:
        raise InputError("The model must give one output per timestep, or one per sequence.")
    if np.ptp(examples.lengths):
        _check_padding(model, unlabelled, name)
    return outputs


def _check_padding(model: keras.Model, examples: Sequences, name: str) -> None:
    row = examples.lengths.argmin(axis=0, keepdims=True)
    length = int(examples.lengths[row[0]])
    batches = [examples.batch(row, 2, 0, length + extra, masked=True) for extra in (0, _PADDING)]
    unpadded, padded = (
        forward(model, map_tensors(tf.constant, x), None, False)[0] for x in batches
    )
    if not _is_close(model, padded[:, :length] if padded.ndim == 3 else padded, unpadded):
        raise InputError(
            f"{name}: the sequences differ in length, and padding them changes the model's output, "
            "because a layer that looks across time gets no mask. Set mask_zero=True on an "
            "Embedding, use keras_seq's recurrent layers and Bidirectional, and pool only where "
            "the mask reaches; or give sequences of one length."
        )


def _is_close(model: keras.Model, actual: Tensor, expected: Tensor) -> bool:
    actual, expected = (tf.cast(values, tf.float32).numpy() for values in (actual, expected))
    # A GPU rounds the operands of some shapes of product to TF32, and not those of others.
    relative_tolerance = 2e-2 if model.compute_dtype != "float32" else 2e-3 if on_gpu() else 1e-4
    tolerance = relative_tolerance * np.abs(expected).max()
    return actual.shape == expected.shape and bool(np.abs(actual - expected).max() <= tolerance)


def _split_off_weights(data: Any, sample_weight: Any, name: str) -> tuple[Any, Any]:
    """The data without its third member, and the sample weights from there or from the option."""
    if isinstance(data, list) and all(isinstance(x, tuple) and len(x) == 3 for x in data):
        data = tuple([triple[member] for triple in data] for member in range(3))
    if not isinstance(data, tuple) or len(data) != 3:
        return data, sample_weight
    if data[2] is not None and sample_weight is not None:
        raise InputError(f"{name} has sample weights as its third member. Leave sample_weight out.")
    return data[:2], sample_weight if data[2] is None else data[2]


def read_examples(
    model: keras.Model, objective: Objective, data: Any, name: str, sample_weight: Any = None
) -> Sequences:
    """`data` as examples whose targets suit the model's outputs and the loss."""
    data, sample_weight = _split_off_weights(data, sample_weight, name)
    examples = Sequences.from_data(data, name, per_timestep=None)
    outputs = run_on_sample(model, examples, name)
    per_timestep, width = outputs.ndim == 3, outputs.shape[-1]
    examples = examples.with_checked_targets(per_timestep, name)
    assert examples.targets
    target_shape = examples.targets[0].shape[per_timestep:]
    allowed = [(), (1,)] if objective.takes_classes or width == 1 else [(width,)]
    if target_shape not in allowed:
        unit = "timestep" if per_timestep else "sequence"
        raise InputError(
            f"{name}: the output of a {unit} is {width} wide, so with this loss each target must "
            f"have the shape {allowed[0]}, not {target_shape}. Change the last layer, "
            "return_sequences or the loss."
        )
    for index, target in enumerate(examples.targets if objective.takes_classes else ()):
        if target.min() < 0 or target.max() >= width or (target % 1).any():
            raise InputError(
                f"{name}: target {index} is not a class from 0 to {width - 1}. Number the classes "
                "from 0, and give the last layer one unit for each."
            )
    return examples if sample_weight is None else examples.with_sample_weight(sample_weight, name)


def can_stream(model: keras.Model, example: Batch) -> bool:
    """Whether the model's outputs are the same in two chunks, with the state carried over."""
    layers = all_layers(model)
    recurrent = [layer for layer in layers if isinstance(layer, Recurrent)]
    has_keras_rnn = any(isinstance(layer, keras.layers.RNN) for layer in layers)
    if (
        not recurrent
        or has_keras_rnn
        or get_fixed_length(model)
        or any(x.go_backwards for x in recurrent)
    ):
        return False
    # Noise, because a sequence that starts with zeros would hide what the state is for.
    rng = np.random.default_rng(0)

    def add_noise(values: np.ndarray) -> Tensor:
        values = np.resize(values[0], (2, _SAMPLE_LENGTH, *values.shape[2:]))
        noise = rng.normal(size=values.shape) if values.dtype.kind == "f" else 0
        return tf.constant((values + noise).astype(values.dtype))

    whole = example._replace(inputs=map_tensors(add_noise, example.inputs), fresh=None)
    head = whole._replace(inputs=slice_time(whole.inputs, 0, -3))
    tail = whole._replace(inputs=slice_time(whole.inputs, -3, None))
    first, _, states = forward(model, head, None, False)
    last = forward(model, tail, states, False)[0]
    joined = tf.concat([first, last], axis=1) if last.ndim == 3 else last
    return _is_close(model, joined, forward(model, whole, None, False)[0])


def get_fixed_length(model: keras.Model) -> int | None:
    try:
        return next(iter(model.inputs)).shape[1]
    except (AttributeError, ValueError):  # a subclassed model declares no inputs
        return None
