"""Scores one long text: with the model as it is, or with a copy that learns as it reads."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Nest, Tensor
from keras_seq.data.text.corpus import Corpus
from keras_seq.layers.carry import carry_states
from keras_seq.tasks.charlm.alphabet import START, Alphabet
from keras_seq.tasks.charlm.model import CharacterModel
from keras_seq.training.devices import float32_policy
from keras_seq.training.random_state import forked_generators

STREAMS = 32
MIN_STREAM_LENGTH = 1024  # characters, as are the next two
_WARM_UP = 512
_CHUNK = 4096  # of each stream, in memory at a time
_TOLERANCE = 1e-3

# For dynamic evaluation
SEGMENT = 64  # characters that are scored before each update
RATE = 2e-3  # of each weight's root mean square
DECAY = 1e-3  # the share of the way back to the trained weights, at each update
BETA = 0.999  # of the moving average of squared gradients, as in Adam

# (start, length) -> up to that many tokens
GetTokens = Callable[[int, int], np.ndarray]
# (tokens [rows, time], lengths, state) -> (each row's log-probability, state)
ScoreRows = Callable[[np.ndarray, np.ndarray, Nest], tuple[np.ndarray, Nest]]


def score_long_text(
    size: int, get_tokens: GetTokens, score_rows: ScoreRows, start: Callable[[int], Nest]
) -> float:
    """The log-probability of `size` tokens. `start(rows)` gives [rows, ...] states before a text.

    The text is cut into parallel streams, with the same result as reading it in order. Each
    stream begins with a guess of its state, from a short warm-up. A pass is accepted when
    every stream ends in the state that the next began with; if not, those ends are the next
    guesses. A model that forgets needs one or two passes, and any model at most one a stream.
    """
    streams = STREAMS if size >= STREAMS * MIN_STREAM_LENGTH else 1
    bounds = np.arange(streams + 1) * size // streams
    initial = start(streams)

    def run_pass(starts: np.ndarray, stops: np.ndarray, state: Nest) -> tuple[float, Nest]:
        total = 0.0
        for done in range(0, (stops - starts).max(), _CHUNK):
            lengths = np.clip(stops - starts - done, 0, _CHUNK).astype(np.int32)
            rows = np.zeros((streams, lengths.max()), np.int32)
            for row, first, length in zip(rows, starts + done, lengths, strict=True):
                row[:length] = get_tokens(int(first), int(length))
            scores, state = score_rows(rows, lengths, state)
            total += float(np.sum(scores))
        return total, state

    starts, stops = bounds[:-1], bounds[1:]
    _, guess = run_pass(np.maximum(starts - _WARM_UP, 0), starts, initial)
    for _ in range(streams):
        total, ends = run_pass(starts, stops, guess)
        better = [np.concatenate([x[:1], y[:-1]]) for x, y in zip(initial, ends, strict=True)]
        pairs = zip(guess, better, strict=True)
        if all(np.allclose(x, y, _TOLERANCE, _TOLERANCE, equal_nan=True) for x, y in pairs):
            break
        guess = better
    return total


def compute_dynamic_loss(trained: CharacterModel, text: Corpus) -> float:
    """Dynamic evaluation (Krause et al. 2018), in nats a character.

    A copy of `trained` learns from each segment after scoring it.
    """
    with forked_generators(), float32_policy():
        model = CharacterModel.from_config(trained.get_config())
        model.build((None, None))
    model.set_weights(trained.get_weights())
    alphabet = Alphabet(model.characters)
    weights = [weight.value for weight in model.trainable_weights]
    origins = [tf.Variable(weight) for weight in weights]
    squares = [tf.Variable(tf.zeros_like(weight)) for weight in weights]
    rates = [RATE * float(np.sqrt(np.mean(np.square(weight)))) for weight in weights]

    def update(gradients: list[Tensor], count: Tensor) -> None:
        for weight, gradient, origin, square, rate in zip(
            weights, gradients, origins, squares, rates, strict=True
        ):
            square.assign(BETA * square + (1 - BETA) * gradient**2)
            size = tf.sqrt(square / (1 - BETA**count)) + 1e-8
            weight.assign_add(DECAY * (origin - weight) - rate * gradient / size)

    compiled_update = tf_function(update, jit_compile=True)

    def learn(tokens: Tensor, length: Tensor, states: list[Tensor], count: Tensor) -> Nest:
        with tf.GradientTape() as tape, carry_states(states) as carry:
            logits = model(tokens[None, :-1], training=False)[0]
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(tokens[1:], logits)
            total = tf.reduce_sum(losses[:length])
        gradients = tape.gradient(total, weights, unconnected_gradients="zero")
        compiled_update([tf.convert_to_tensor(gradient) for gradient in gradients], count)
        return total, carry.after

    step = tf_function(learn)
    total, states, previous = 0.0, model.initial_states(1), START
    for count, start in enumerate(range(0, len(text), SEGMENT), start=1):
        segment = alphabet.lookup(text.read(start, SEGMENT))
        tokens = np.pad(np.append(previous, segment), (0, SEGMENT - len(segment))).astype(np.int32)
        loss, states = step(tokens, tf.constant(len(segment)), states, tf.constant(float(count)))
        total, previous = total + float(loss), segment[-1]
    return total / len(text)
