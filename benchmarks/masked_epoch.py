"""An epoch of masked batches of many lengths, compilation included, beside Keras and PyTorch."""

import time
from collections.abc import Callable

from passes import random_inputs

# isort: split
import keras
import numpy as np
import tensorflow as tf
import torch
from timing import machine, print_table

from keras_seq import layers

BATCHES, ROWS, FEATURES, UNITS = 200, 32, 64, 128
SHORTEST, LONGEST = 5, 400
TURN = 20  # batches that one contender takes before the next, so that drift hits all alike


def batches(bucketed: bool) -> list[tuple[tf.Tensor, tf.Tensor]]:
    """Each is padded to its longest row. Bucketed, it holds sequences of like length."""
    random = np.random.default_rng(0)
    lengths = random.integers(SHORTEST, LONGEST + 1, BATCHES * ROWS)
    groups = random.permutation((np.sort(lengths) if bucketed else lengths).reshape(-1, ROWS))
    values = random_inputs(ROWS, FEATURES, LONGEST)
    masks = [np.arange(group.max()) < group[:, None] for group in groups]
    return [(tf.constant(values[:, : mask.shape[1]]), tf.constant(mask)) for mask in masks]


def trainer(kind: type[keras.Layer], xla: bool = False) -> Callable[[list], float]:
    """A function that trains one layer on some more batches, and returns the seconds it took."""
    layer, optimizer = kind(UNITS), keras.optimizers.Adam()
    layer.build((ROWS, None, FEATURES))
    signature = [tf.TensorSpec((ROWS, None, FEATURES)), tf.TensorSpec((ROWS, None), tf.bool)]

    @tf.function(input_signature=signature, jit_compile=xla)
    def step(inputs: tf.Tensor, mask: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(layer(inputs, mask=mask) - 0.5))
        optimizer.apply(tape.gradient(loss, layer.trainable_weights), layer.trainable_weights)

    def train(data: list) -> float:
        began = time.perf_counter()
        for inputs, mask in data:
            if xla:  # it compiles for each length, so it gets only four
                missing = -mask.shape[1] % (LONGEST // 4)
                inputs = tf.pad(inputs, [[0, 0], [0, missing], [0, 0]])
                mask = tf.pad(mask, [[0, 0], [0, missing]])
            step(inputs, mask)
        return time.perf_counter() - began

    return train


def torch_trainer() -> Callable[[list], float]:
    """The same with PyTorch's LSTM on packed sequences, which skips the padding too."""
    torch.set_flush_denormal(True)  # as TensorFlow does; gradients vanish over 400 steps
    layer = torch.nn.LSTM(FEATURES, UNITS, batch_first=True)
    optimizer = torch.optim.Adam(layer.parameters())

    def train(data: list) -> float:
        data = [(torch.tensor(x.numpy()), torch.tensor(mask.numpy()).sum(1)) for x, mask in data]
        began = time.perf_counter()
        for inputs, lengths in data:
            packed = torch.nn.utils.rnn.pack_padded_sequence(inputs, lengths, True, False)
            optimizer.zero_grad()
            (layer(packed)[1][0] - 0.5).square().mean().backward()
            optimizer.step()
        return time.perf_counter() - began

    return train


def main() -> None:
    rows = []
    for name, bucketed in ("Shuffled", False), ("Bucketed by length", True):
        data = batches(bucketed)
        trainers = [trainer(layers.LSTM), *(trainer(keras.layers.LSTM, x) for x in (False, True))]
        trainers.append(torch_trainer())
        turns = [data[start : start + TURN] for start in range(0, BATCHES, TURN)]
        ours, *stock, peer = np.sum([[train(turn) for train in trainers] for turn in turns], axis=0)
        ratios = [f"{x / ours:.2f}" for x in (min(stock), peer)]
        rows.append([name, *(f"{x:.1f}" for x in (ours, *stock, peer)), *ratios])
    header = ["Batches", "keras_seq, s", "Keras", "Keras with XLA", "PyTorch, packed"]
    print_table([*header, "Times Keras's better", "Times PyTorch"], rows)


if __name__ == "__main__":
    print(machine())
    main()
