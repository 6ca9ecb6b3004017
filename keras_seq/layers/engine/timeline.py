"""Cuts the time axis into blocks of a few fixed sizes, because XLA compiles once for each shape."""

from collections.abc import Callable

import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine.recurrence import BLOCK

each = tf.nest.map_structure

# A length that is known when tracing is padded to the first of these that holds it. Any other
# length, known or not, runs as a chain of blocks of `BLOCK` steps.
SINGLE_BLOCKS = (16, 32, 64, 96, 128, 192, 256)

# (loop state, the block's series, what it kept, its true length) -> (loop state, series, kept)
Body = Callable[[Nest, Nest, Nest, Tensor], tuple[Nest, Nest, Nest]]


def single_block(length: int | None) -> int | None:
    return next((size for size in SINGLE_BLOCKS if length is not None and length <= size), None)


def sweep(
    body: Body, single: int | None, state: Nest, series: Nest, kept: Nest, reverse: bool = False
) -> tuple[Nest, Nest, Nest]:
    """Run `body` over the blocks of `series`, [batch, time, ...] each.

    Returns the last loop state, the series that `body` gave, joined, and what it kept, in a form
    that only a later `sweep` reads. Kept blocks are never copied.
    """
    rows, length = tf.unstack(tf.shape(tf.nest.flatten(series)[0])[:2])
    if single:
        state, results, kept = body(state, each(lambda x: _pad(x, single), series), kept, length)
        return state, each(lambda x: x[:, :length], results), kept

    size, number = BLOCK, -(-length // BLOCK)
    cut = each(
        lambda x: tf.reshape(_pad(x, number * size), [rows, number, size, *x.shape[2:]]), series
    )

    def block(state: Nest, index: Tensor) -> tuple[Nest, Nest, Nest]:
        now = each(lambda values: tf.gather(values, index, axis=1), cut)
        earlier = each(lambda blocks: blocks.get(index), kept)
        return body(state, now, earlier, tf.minimum(length - index * size, size))

    def loop(done: Tensor, state: Nest, lists: Nest) -> tuple[Tensor, Nest, Nest]:
        index = number - 1 - done if reverse else done
        state, *items = block(state, index)
        return done + 1, state, each(lambda blocks, x: blocks.put(index, x), lists, tuple(items))

    # Traced for the shapes alone, in a graph of its own, so that it never runs.
    shapes = traced(lambda: block(state, tf.constant(0))[1:])
    examples = shapes.get_concrete_function().structured_outputs
    lists = each(lambda example: _Blocks.empty(example, rows, number), examples)
    _, state, (results, kept) = tf.while_loop(
        lambda done, *_: done < number, loop, (0, state, lists), parallel_iterations=1
    )
    return state, each(lambda blocks: blocks.joined(rows, number)[:, :length], results), kept


def _pad(values: Tensor, length: Tensor) -> Tensor:
    rest = values.shape[2:]
    padded = tf.pad(values, [[0, 0], [0, length - tf.shape(values)[1]]] + [[0, 0]] * len(rest))
    return tf.ensure_shape(padded, [None, length if isinstance(length, int) else None, *rest])


class _Blocks(tf.experimental.ExtensionType):
    """A list of blocks. Unlike a `TensorArray`, it passes between functions without a copy."""

    items: tf.Tensor
    block_shape: tf.TensorShape
    block_dtype: tf.DType

    @staticmethod
    def empty(example: Tensor, rows: Tensor, number: Tensor) -> "_Blocks":
        shape = tf.stack([rows if size is None else size for size in example.shape])
        items = tf.raw_ops.TensorListReserve(
            element_shape=shape, num_elements=number, element_dtype=example.dtype
        )
        return _Blocks(items, example.shape, example.dtype)

    def put(self, index: Tensor, block: Tensor) -> "_Blocks":
        items = tf.raw_ops.TensorListSetItem(input_handle=self.items, index=index, item=block)
        return _Blocks(items, self.block_shape, self.block_dtype)

    def get(self, index: Tensor) -> Tensor:
        block = tf.raw_ops.TensorListGetItem(
            input_handle=self.items, index=index, element_shape=-1, element_dtype=self.block_dtype
        )
        return tf.ensure_shape(block, self.block_shape)

    def joined(self, rows: Tensor, number: Tensor) -> Tensor:
        _, size, width = self.block_shape
        stacked = tf.raw_ops.TensorListStack(
            input_handle=self.items,
            element_shape=tf.stack([rows, size, width]),
            element_dtype=self.block_dtype,
        )
        return tf.reshape(tf.transpose(stacked, (1, 0, 2, 3)), (rows, number * size, width))
