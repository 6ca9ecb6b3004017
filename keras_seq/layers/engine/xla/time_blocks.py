"""Cuts the time axis into blocks of a few fixed sizes, because XLA compiles once for each shape."""

from collections.abc import Callable

import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine.recurrence import BLOCK
from keras_seq.layers.engine.tf_utils import map_structure

# A length that is known when tracing is padded to the first of these that holds it. Any other
# length, known or not, runs as a chain of blocks of `BLOCK` steps.
SINGLE_BLOCK_SIZES = (16, 32, 64, 96, 128, 192, 256)

# (loop state, the block's series, its saved values, its length) -> (state, series, saved values)
Body = Callable[[Nest, Nest, Nest, Tensor], tuple[Nest, Nest, Nest]]


def single_block_size(length: int | None) -> int | None:
    if length is None:
        return None
    return next((size for size in SINGLE_BLOCK_SIZES if length <= size), None)


def scan_blocks(
    body: Body,
    single_size: int | None,
    state: Nest,
    series: Nest,
    saved: Nest,
    reverse: bool = False,
) -> tuple[Nest, Nest, Nest]:
    """Run `body` over the blocks of `series`, which are [batch, time, ...] each.

    Returns the last loop state, the concatenated series that `body` returned, and its saved values.
    Those are never copied, and only a later `scan_blocks` can read them.
    """
    rows, length = tf.unstack(tf.shape(tf.nest.flatten(series)[0])[:2])
    if single_size:
        padded = map_structure(lambda x: _pad(x, single_size), series)
        state, results, saved = body(state, padded, saved, length)
        return state, map_structure(lambda x: x[:, :length], results), saved

    size, count = BLOCK, -(-length // BLOCK)
    blocked = map_structure(
        lambda x: tf.reshape(_pad(x, count * size), [rows, count, size, *x.shape[2:]]), series
    )

    def run_block(state: Nest, index: Tensor) -> tuple[Nest, Nest, Nest]:
        block_series = map_structure(lambda values: tf.gather(values, index, axis=1), blocked)
        block_saved = map_structure(lambda blocks: blocks.get(index), saved)
        return body(state, block_series, block_saved, tf.minimum(length - index * size, size))

    def loop(iteration: Tensor, state: Nest, lists: Nest) -> tuple[Tensor, Nest, Nest]:
        index = count - 1 - iteration if reverse else iteration
        state, *items = run_block(state, index)
        lists = map_structure(lambda blocks, x: blocks.put(index, x), lists, tuple(items))
        return iteration + 1, state, lists

    # Traced for the shapes alone, in a graph of its own, so that it never runs.
    shapes = tf_function(lambda: run_block(state, tf.constant(0))[1:])
    examples = shapes.get_concrete_function().structured_outputs
    lists = map_structure(lambda example: _BlockList.empty(example, rows, count), examples)
    _, state, (results, saved) = tf.while_loop(
        lambda iteration, *_: iteration < count, loop, (0, state, lists), parallel_iterations=1
    )
    results = map_structure(lambda x: x.concatenate(rows, count)[:, :length], results)
    return state, results, saved


def _pad(values: Tensor, length: Tensor) -> Tensor:
    rest = values.shape[2:]
    padded = tf.pad(values, [[0, 0], [0, length - tf.shape(values)[1]]] + [[0, 0]] * len(rest))
    return tf.ensure_shape(padded, [None, length if isinstance(length, int) else None, *rest])


class _BlockList(tf.experimental.ExtensionType):
    """A list of blocks. Unlike a `TensorArray`, it passes between functions without a copy."""

    items: tf.Tensor
    block_shape: tf.TensorShape
    block_dtype: tf.DType

    @staticmethod
    def empty(example: Tensor, rows: Tensor, count: Tensor) -> "_BlockList":
        shape = tf.stack([rows if size is None else size for size in example.shape])
        items = tf.raw_ops.TensorListReserve(
            element_shape=shape, num_elements=count, element_dtype=example.dtype
        )
        return _BlockList(items, example.shape, example.dtype)

    def put(self, index: Tensor, block: Tensor) -> "_BlockList":
        items = tf.raw_ops.TensorListSetItem(input_handle=self.items, index=index, item=block)
        return _BlockList(items, self.block_shape, self.block_dtype)

    def get(self, index: Tensor) -> Tensor:
        block = tf.raw_ops.TensorListGetItem(
            input_handle=self.items, index=index, element_shape=-1, element_dtype=self.block_dtype
        )
        return tf.ensure_shape(block, self.block_shape)

    def concatenate(self, rows: Tensor, count: Tensor) -> Tensor:
        _, size, width = self.block_shape
        stacked = tf.raw_ops.TensorListStack(
            input_handle=self.items,
            element_shape=tf.stack([rows, size, width]),
            element_dtype=self.block_dtype,
        )
        return tf.reshape(tf.transpose(stacked, (1, 0, 2, 3)), (rows, count * size, width))
