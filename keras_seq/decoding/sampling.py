"""Draws tokens from a recurrent model, inside the graph."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine import on_gpu
from keras_seq.layers.engine.native.conversion import UnsupportedError
from keras_seq.layers.engine.native.kernel import Settings
from keras_seq.layers.engine.native.scan import Inputs, Scan

BLOCK = 256  # tokens in one compiled call

# (tokens [rows], states) -> (logits [rows, tokens], states)
Step = Callable[[Tensor, list[Tensor]], tuple[Tensor, list[Tensor]]]


class SamplingOptions(NamedTuple):
    temperature: Tensor  # 0 takes the likeliest token
    top_k: Tensor  # 0 for no limit
    top_p: Tensor  # 1 for no limit

    @property
    def limited(self) -> Tensor:
        return (self.top_k > 0) | (self.top_p < 1)


Draw = Callable[[Tensor, Tensor, SamplingOptions], Tensor]


def draw_token(logits: Tensor, uniform: Tensor, options: SamplingOptions) -> Tensor:
    """The token of each row at which its cumulative distribution passes `uniform`, in [0, 1)."""
    return tf.cond(
        options.limited,
        lambda: _draw_from_top(logits, uniform, options),
        lambda: _draw_from_all(logits, uniform, options),
    )


def _draw_from_all(logits: Tensor, uniform: Tensor, options: SamplingOptions) -> Tensor:
    return _inverse_cdf(_apply_temperature(logits, options), uniform)


def _draw_from_top(logits: Tensor, uniform: Tensor, options: SamplingOptions) -> Tensor:
    ranked, tokens = tf.math.top_k(_apply_temperature(logits, options), logits.shape[1])
    within_k = (tf.range(logits.shape[1]) < options.top_k) | (options.top_k <= 0)
    ranked *= tf.cast(within_k, ranked.dtype)
    enough = options.top_p * tf.reduce_sum(ranked, axis=1, keepdims=True)
    ranked *= tf.cast(tf.cumsum(ranked, axis=1, exclusive=True) <= enough, ranked.dtype)
    return tf.gather(tokens, _inverse_cdf(ranked, uniform), batch_dims=1)


def _apply_temperature(logits: Tensor, options: SamplingOptions) -> Tensor:
    shifted = logits - tf.reduce_max(logits, axis=1, keepdims=True)
    return tf.exp(shifted / tf.maximum(options.temperature, 1e-20))


def _inverse_cdf(weights: Tensor, uniform: Tensor) -> Tensor:
    sums = tf.cumsum(weights, axis=1)
    passed = (sums >= uniform[:, None] * sums[:, -1:]) & (weights > 0)
    # Rounding can leave no such position, and then the likeliest token is taken.
    likeliest = weights >= tf.reduce_max(weights, axis=1, keepdims=True)
    passed = tf.where(tf.reduce_any(passed, axis=1, keepdims=True), passed, likeliest)
    last = weights.shape[1] - 1
    return tf.reduce_min(tf.where(passed, tf.range(last + 1), last), axis=1)


class Sampler:
    """With `compiled` it generates natively or under XLA, and otherwise in a loop of stock ops.

    The random numbers are drawn first, so that they are the same however it runs.
    """

    def __init__(self, step: Step, compiled: bool) -> None:
        self._step = step
        self._compiled = compiled
        self._block = tf_function(self._run_block, jit_compile=compiled)

    def __call__(
        self,
        states: list[Tensor],
        prime: Tensor,
        length: Tensor,
        options: SamplingOptions,
        seed: Tensor,
    ) -> Tensor:
        """Feed `prime` [one or more] to each row of `states`, and return [rows, length] tokens."""
        rows = tf.shape(states[0])[0]
        skipped = tf.size(prime) - 1  # positions whose next token is given
        total = skipped + length
        blocks = tf.maximum(1, -(-total // BLOCK))
        forced = tf.pad(prime[1:], [[0, blocks * BLOCK - skipped]], constant_values=-1)

        def draw(index: Tensor) -> Tensor:
            return tf.transpose(tf.random.stateless_uniform((rows, BLOCK), tf.stack([seed, index])))

        indices = tf.range(tf.cast(blocks, seed.dtype))
        uniform = tf.reshape(tf.map_fn(draw, indices, fn_output_signature=tf.float32), (-1, rows))
        given = tf.fill((rows,), prime[0]), states, forced, uniform, total, options
        if self._compiled and not on_gpu():
            with suppress(UnsupportedError):
                return self._sample_natively(*given)[:, skipped:]
        return self._sample_in_blocks(*given)[:, skipped:]

    def _next_token(
        self,
        draw: Draw,
        before: Tensor,
        states: Nest,
        given: Tensor,
        uniform: Tensor,
        options: SamplingOptions,
    ) -> tuple[Tensor, Nest]:
        logits, after = self._step(before, states)
        return tf.where(given >= 0, given, draw(logits, uniform, options)), after

    def _sample_natively(
        self,
        first: Tensor,
        states: Nest,
        forced: Tensor,
        uniform: Tensor,
        total: Tensor,
        options: SamplingOptions,
    ) -> Tensor:
        uniform = tf.transpose(uniform[:total])
        series = [tf.zeros_like(uniform, forced.dtype) + forced[:total], uniform]
        inputs = Inputs(list(options), [], series, [first, *states])

        def run(draw: Draw) -> Tensor:
            def step(now: Inputs) -> tuple[Tensor, list[Tensor]]:
                (before, *states), (given, uniform) = now.states, now.series
                drawn, after = self._next_token(
                    draw, before, states, given, uniform, SamplingOptions(*now.weights)
                )
                return drawn, [drawn, *after]

            (drawn, *_), _ = Scan(step, inputs, Settings()).forward(inputs)
            return tf.cast(drawn[..., 0], tf.int32)

        return tf.cond(options.limited, lambda: run(_draw_from_top), lambda: run(_draw_from_all))

    def _sample_in_blocks(
        self,
        first: Tensor,
        states: Nest,
        forced: Tensor,
        uniform: Tensor,
        total: Tensor,
        options: SamplingOptions,
    ) -> Tensor:
        """Blocks have one size, so that XLA compiles once for all lengths."""
        forced = tf.reshape(forced, (-1, BLOCK))
        blocks = tf.shape(forced)[0]
        uniform = tf.reshape(uniform, (blocks, BLOCK, -1))

        def loop(index: Tensor, tokens: Tensor, states: Nest, done: tf.TensorArray) -> Nest:
            count = tf.minimum(total - index * BLOCK, BLOCK)
            tokens, states, block = self._block(
                tokens, states, forced[index], uniform[index], count, options
            )
            return index + 1, tokens, states, done.write(index, block)

        start = 0, first, states, tf.TensorArray(tf.int32, blocks, element_shape=(BLOCK, None))
        done = tf.while_loop(lambda index, *_: index < blocks, loop, start)[-1]
        return tf.transpose(done.concat()[:total])

    def _run_block(
        self,
        tokens: Tensor,
        states: list[Tensor],
        forced: Tensor,
        uniform: Tensor,
        count: Tensor,
        options: SamplingOptions,
    ) -> Nest:
        def run(draw: Draw, steps: Tensor) -> Nest:
            def loop(time: Tensor, before: Tensor, states: Nest, done: tf.TensorArray) -> Nest:
                now = tf.gather(forced, time), tf.gather(uniform, time)
                tokens, after = self._next_token(draw, before, states, *now, options)
                tokens = tf.ensure_shape(tokens, before.shape)
                return time + 1, tokens, after, done.write(time, tokens)

            done = tf.TensorArray(tf.int32, BLOCK).unstack(tf.zeros_like(uniform, tf.int32))
            _, last, after, done = tf.while_loop(
                lambda time, *_: time < steps, loop, (0, tokens, states, done)
            )
            return last, after, done.stack()

        if not (self._compiled and on_gpu()):
            return run(draw_token, count)
        # A branch in the loop, or a trip count given at run time, would make a GPU wait for the
        # host for every token. Only the last block is short, and its extra tokens are dropped.
        return tf.cond(
            options.limited,
            lambda: run(_draw_from_top, BLOCK),
            lambda: run(_draw_from_all, BLOCK),
        )
