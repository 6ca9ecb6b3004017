"""Dynamic evaluation (Krause et al. 2018): the model adapts to a text while it is scored on it."""

import numpy as np
import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Nest, Tensor
from keras_seq.data.corpus import Corpus
from keras_seq.layers.carry import carrying
from keras_seq.tasks.charlm.alphabet import START, Alphabet
from keras_seq.tasks.charlm.model import CharacterModel
from keras_seq.training.devices import float32_policy
from keras_seq.training.generators import forked_generators

PIECE = 64  # characters that are scored before each update
RATE = 2e-3  # of each weight's root mean square
RETURN = 1e-3  # the share of the way back to the trained weights, at each update
MEMORY = 0.999  # of the gradients' mean square


def dynamic_loss(trained: CharacterModel, alphabet: Alphabet, text: Corpus) -> float:
    """Nats a character. No character is learned from before it is scored, and `trained` stays."""
    with forked_generators(), float32_policy():
        model = CharacterModel.from_config(trained.get_config())
        model.build((None, None))
    model.set_weights(trained.get_weights())
    weights = [weight.value for weight in model.trainable_weights]
    origins = [tf.Variable(weight) for weight in weights]
    squares = [tf.Variable(tf.zeros_like(weight)) for weight in weights]
    rates = [RATE * float(np.sqrt(np.mean(np.square(weight)))) for weight in weights]

    def update(gradients: list[Tensor], count: Tensor) -> None:
        for weight, gradient, origin, square, rate in zip(
            weights, gradients, origins, squares, rates, strict=True
        ):
            square.assign(MEMORY * square + (1 - MEMORY) * gradient**2)
            size = tf.sqrt(square / (1 - MEMORY**count)) + 1e-8
            weight.assign_add(RETURN * (origin - weight) - rate * gradient / size)

    compiled_update = traced(update, jit_compile=True)

    def learn(tokens: Tensor, length: Tensor, states: list[Tensor], count: Tensor) -> Nest:
        with tf.GradientTape() as tape, carrying(states) as carry:
            logits = model(tokens[None, :-1], training=False)[0]
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(tokens[1:], logits)
            total = tf.reduce_sum(losses[:length])
        gradients = tape.gradient(total, weights, unconnected_gradients="zero")
        compiled_update([tf.convert_to_tensor(gradient) for gradient in gradients], count)
        return total, carry.after

    step = traced(learn)
    total, states, previous = 0.0, model.initial_states(1), START
    for count, start in enumerate(range(0, len(text), PIECE), start=1):
        piece = alphabet.tokens(text.read(start, PIECE))
        tokens = np.pad(np.append(previous, piece), (0, PIECE - len(piece))).astype(np.int32)
        loss, states = step(tokens, tf.constant(len(piece)), states, tf.constant(float(count)))
        total, previous = total + float(loss), piece[-1]
    return total / len(text)
