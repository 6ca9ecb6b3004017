"""Learns what a user's model takes and gives, by running it on a little data."""

import re
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.errors import InputError
from keras_seq.layers import Recurrent
from keras_seq.layers.placement import on_gpu
from keras_seq.tasks.custom.examples import Examples
from keras_seq.tasks.custom.objective import Objective
from keras_seq.training.batches import Batch
from keras_seq.training.passes import between, each, forward

_PROBE_STEPS = 24
_PADDING = 8


def probe(model: keras.Model, examples: Examples) -> Batch:
    """The start of the longest sequence, as a batch of two rows."""
    row = examples.lengths.argmax(axis=0, keepdims=True)
    length = int(examples.lengths[row[0]])
    steps = length if fixed_length(model) else min(length, _PROBE_STEPS)
    return examples.batch(row, 2, 0, steps, masked=False)


def first_outputs(model: keras.Model, examples: Examples, name: str) -> Tensor:
    """Run the model on a little of `examples`, which builds it if need be."""
    unlabelled = Examples(examples.layout, examples.columns)
    batch = probe(model, unlabelled)
    if fixed_length(model) and np.ptp(examples.lengths):
        raise InputError(
            f"{name}: the sequences differ in length, and the model's Input fixes it. "
            "Give keras.Input the shape (None, features)."
        )
    try:
        outputs = forward(model, each(tf.constant, batch), None, training=False)[0]
    except (TypeError, ValueError, tf.errors.InvalidArgumentError) as error:
        shapes = each(lambda x: x.shape, batch.inputs)
        cause = re.sub(r"\x1b\[\d+m|\{\{.*?\}\} ", "", str(error)).partition("Arguments received")[
            0
        ]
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
        raise InputError("The model must give one output for each step, or one for the sequence.")
    if np.ptp(examples.lengths):
        _check_padding(model, unlabelled, name)
    return outputs


def _check_padding(model: keras.Model, examples: Examples, name: str) -> None:
    row = examples.lengths.argmin(axis=0, keepdims=True)
    length = int(examples.lengths[row[0]])
    batches = [examples.batch(row, 2, 0, length + extra, masked=True) for extra in (0, _PADDING)]
    alone, padded = (forward(model, each(tf.constant, x), None, False)[0] for x in batches)
    if not _same(model, padded[:, :length] if padded.ndim == 3 else padded, alone):
        raise InputError(
            f"{name}: the sequences differ in length, and padding them changes the model's output, "
            "because a layer that looks across time gets no mask. Set mask_zero=True on an "
            "Embedding, use keras_seq's recurrent layers and Bidirectional, and pool only where "
            "the mask reaches; or give sequences of one length."
        )


def _same(model: keras.Model, found: Tensor, expected: Tensor) -> bool:
    found, expected = (tf.cast(values, tf.float32).numpy() for values in (found, expected))
    # A GPU rounds the operands of some shapes of product to TF32, and not those of others.
    share = 2e-2 if model.compute_dtype != "float32" else 2e-3 if on_gpu() else 1e-4
    tolerance = share * np.abs(expected).max()
    return found.shape == expected.shape and bool(np.abs(found - expected).max() <= tolerance)


def checked(model: keras.Model, objective: Objective, data: Any, name: str) -> Examples:
    """`data` as examples whose targets suit the model's outputs and the loss."""
    examples = Examples.of(data, name)
    outputs = first_outputs(model, examples, name)
    per_step, width = outputs.ndim == 3, outputs.shape[-1]
    examples = examples.labelled(per_step, name)
    assert examples.targets
    found = examples.targets[0].shape[per_step:]
    allowed = [(), (1,)] if objective.takes_classes or width == 1 else [(width,)]
    if found not in allowed:
        raise InputError(
            f"{name}: the output of a {'step' if per_step else 'sequence'} is {width} wide, so "
            f"with this loss each target must have the shape {allowed[0]}, not {found}. Change the "
            "last layer, return_sequences or the loss."
        )
    for index, target in enumerate(examples.targets if objective.takes_classes else ()):
        if target.min() < 0 or target.max() >= width or (target % 1).any():
            raise InputError(
                f"{name}: target {index} is not a class from 0 to {width - 1}. Number the classes "
                "from 0, and give the last layer one unit for each."
            )
    return examples


def streams(model: keras.Model, example: Batch) -> bool:
    """Whether the model gives the same in two pieces, with its state carried, as in one."""
    layers = list(model._flatten_layers())
    ours = [layer for layer in layers if isinstance(layer, Recurrent)]
    stock = any(isinstance(layer, keras.layers.RNN) for layer in layers)
    if not ours or stock or fixed_length(model) or any(x.go_backwards for x in ours):
        return False
    # Noise, because a sequence that starts with zeros would hide what the state is for.
    random = np.random.default_rng(0)

    def varied(values: np.ndarray) -> Tensor:
        values = np.resize(values[0], (2, _PROBE_STEPS, *values.shape[2:]))
        noise = random.normal(size=values.shape) if values.dtype.kind == "f" else 0
        return tf.constant((values + noise).astype(values.dtype))

    whole = example._replace(inputs=each(varied, example.inputs), fresh=None)
    head = whole._replace(inputs=between(whole.inputs, 0, -3))
    tail = whole._replace(inputs=between(whole.inputs, -3, None))
    first, _, states = forward(model, head, None, False)
    last = forward(model, tail, states, False)[0]
    joined = tf.concat([first, last], axis=1) if last.ndim == 3 else last
    return _same(model, joined, forward(model, whole, None, False)[0])


def fixed_length(model: keras.Model) -> int | None:
    try:
        return next(iter(model.inputs)).shape[1]
    except (AttributeError, ValueError):  # a subclassed model declares no inputs
        return None
