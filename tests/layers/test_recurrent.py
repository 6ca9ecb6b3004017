import keras
import numpy as np
import pytest
from keras import ops

from keras_seq import InputError, cells, layers
from tests import zoo
from tests.backends import differentiated, results_and_gradients
from tests.zoo import FEATURES, assert_close, awkward_mask, built, inputs

PAIRS = [
    (layers.Elman, keras.layers.SimpleRNN),
    (layers.LSTM, keras.layers.LSTM),
    (layers.GRU, keras.layers.GRU),
]


@pytest.mark.parametrize(("ours", "stock"), PAIRS)
@pytest.mark.parametrize(
    "flags",
    [
        {"return_sequences": True, "return_state": True, "go_backwards": True},
        {"zero_output_for_mask": True, "use_bias": False, "activation": "softsign"},
    ],
)
def test_weights_go_both_ways_with_keras(ours, stock, flags):
    ours, stock = built(ours(4, **flags)), built(stock(4, **flags))
    for giver, taker in ((ours, stock), (stock, ours)):
        taker.set_weights(zoo.randomised(giver, seed=len(giver.name)).get_weights())
        assert_close(ours(inputs(), mask=awkward_mask()), stock(inputs(), mask=awkward_mask()))


def test_a_stateful_layer_goes_on_until_it_is_reset():
    x = inputs()
    layer = layers.LSTM(4, stateful=True, return_sequences=True)
    stock = keras.layers.LSTM(4, stateful=True, return_sequences=True)
    layer.build(x.shape), stock.build(x.shape)
    stock.set_weights(zoo.randomised(layer).get_weights())
    first = layer(x)
    assert_close([first, layer(x)], [stock(x), stock(x)])
    layer.reset_state()
    assert_close(layer(x), first)
    with pytest.raises(InputError, match="batch size"):
        layer(x[:2])


@pytest.mark.parametrize("with_state", [False, True])
def test_padding_does_not_change_a_bidirectional_stack(with_state):
    tokens, state = keras.Input((None,), dtype="int32"), keras.Input((3,))
    x = keras.layers.Embedding(9, 2, mask_zero=True)(tokens)
    given = {"initial_state": [state, state]} if with_state else {}
    x = layers.Bidirectional(layers.GRU(3, return_sequences=True))(x, **given)
    x = layers.Elman(3, return_sequences=True, go_backwards=True)(x)
    x = layers.Elman(3)(x, initial_state=state)
    model, start = zoo.randomised(keras.Model([tokens, state], x)), np.full((3, 3), 0.3, "f")
    padded = np.array([[3, 1, 4, 0, 0], [0, 0, 3, 1, 4], [3, 0, 1, 0, 4]])
    with layers.plain_loop():
        assert_close(model([padded, start]), model([np.tile([3, 1, 4], (3, 1)), start]))


@pytest.mark.parametrize("runner", [layers.Recurrent, keras.layers.RNN])
@pytest.mark.parametrize("kind", ["dropout", "recurrent_dropout"])
def test_a_dropout_mask_is_fixed_over_time_and_fresh_at_each_call(runner, kind):
    layer = runner(cells.ElmanCell(64, None, **{kind: 0.5}), return_sequences=True)
    layer.build((2, 6, 64))
    on_inputs = kind == "dropout"
    layer.set_weights([np.eye(64) * on_inputs, np.eye(64) * (not on_inputs), np.zeros(64)])
    ones = np.ones((2, 6, 64), "f")
    first, second, inference = (
        np.asarray(layer(ones, initial_state=[ones[:, 0]], training=training))
        for training in (True, True, False)
    )
    assert ((first == 0) == (first[:, :1] == 0)).all() and 0.3 < (first == 0).mean() < 0.7
    assert set(first[:, 0].ravel()) == {0, 2}
    assert (first[0] != first[1]).any() and (first != second).any()
    assert (inference == 1).all()


def test_no_steps_leave_the_state_as_it_is():
    layer = built(layers.GRU(4, return_sequences=True, return_state=True))
    states = zoo.states_for(layer.cell)
    assert_close(layer(inputs(steps=0), initial_state=states), [np.zeros((5, 0, 4)), states])


def test_teacher_forcing_feeds_the_true_output_back():
    layer = built(layers.Jordan(4, output_units=2, output_activation=None, return_sequences=True))
    x, truth = inputs(), inputs(seed=5)[..., :2]

    def at_once(truth):
        """The context depends on the truth alone, so all steps can be computed together."""
        lag = np.arange(9)[:, None] - np.arange(9) - 1
        contexts = ops.einsum("ts,bsk->btk", np.where(lag >= 0, 0.4**lag, 0).astype("f"), truth)
        u, w, b, v, by = map(ops.convert_to_tensor, layer.weights)
        return ops.tanh(ops.matmul(x, u) + contexts @ w + b) @ v + by

    assert_close(
        results_and_gradients(lambda truth: layer(x, teacher=truth), layer, truth),
        results_and_gradients(at_once, layer, truth),
    )
    free = layer(x)
    assert_close(layer(x, teacher=free), free)


@pytest.mark.parametrize("shorthand", [layers.LSTM, layers.GRU])
def test_a_projected_table_equals_looking_up_first(shorthand):
    layer, mask = built(shorthand(4, return_sequences=True)), awkward_mask()
    table = inputs(batch=1, steps=7)[0]
    tokens = np.random.default_rng(0).integers(7, size=mask.shape)
    assert_close(
        results_and_gradients(lambda x: layer(tokens, embeddings=x, mask=mask), layer, table),
        results_and_gradients(lambda x: layer(ops.take(x, tokens, 0), mask=mask), layer, table),
    )


@pytest.mark.parametrize("steps", [9, None])
def test_gradients_inside_a_users_own_xla_function(steps, tf):
    layer, x = built(layers.GRU(4)), inputs(batch=32)

    def gradients(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(layer(x) ** 2)
        return tape.gradient(loss, layer.trainable_weights)

    compiled = tf.function(gradients, [tf.TensorSpec((None, steps, FEATURES))], jit_compile=True)
    with layers.plain_loop():
        expected = gradients(x)
    assert_close(compiled(x), expected)


def test_freezing_and_thawing_change_which_weights_get_gradients(tf):
    layer, x = built(layers.Elman(4)), tf.constant(inputs())
    for trainable in (False, True):
        layer.trainable = trainable
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(layer(x))
        of_x, of_kernel = tape.gradient(loss, [x, layer.cell.kernel.value])
        assert np.abs(of_x).max() > 0 and (of_kernel is not None) == trainable


def test_float64_gradients_match_finite_differences_of_the_oracle():
    layer = built(layers.Recurrent(zoo.OddCell(4, dtype="float64"), return_sequences=True))
    x, states, weights = inputs().astype(float), zoo.states_for(layer.cell), layer.get_weights()
    (found,), back = differentiated(lambda: layer(x, initial_state=states), layer)
    for index, gradient in enumerate(back([ops.ones_like(found)])):
        nudge = 1e-6 * np.random.default_rng(index).normal(size=gradient.shape)
        moved = [
            [w + sign * nudge if i == index else w for i, w in enumerate(weights)]
            for sign in (1, -1)
        ]
        up, down = (zoo.oracle("odd", w, x, states)[0].sum() for w in moved)
        assert np.sum(gradient * nudge) == pytest.approx((up - down) / 2, rel=1e-6)


class WrongRecur(zoo.OddCell):
    use_recurrent_kernel = False


class WrongStates(cells.Cell):
    def step(self, projected, states):
        return projected, [projected, projected]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: layers.Recurrent(keras.layers.LSTMCell(2)), "keras.layers.RNN"),
        (lambda: layers.LSTM(2, drop_out=0.1), "'drop_out' is not known.*'recurrent_dropout'"),
        (lambda: layers.LSTM(0), "units=0"),
        (lambda: layers.GRU(2, dropout=1), "dropout=1"),
        (lambda: layers.Elman(2, feedback="all"), "'lateral'"),
        (lambda: layers.Elman(2)(np.ones((2, 3))), "last axis"),
        (lambda: layers.Elman(2)(inputs(), teacher=inputs()), "JordanCell"),
        (lambda: layers.Jordan(2)(inputs(), teacher=inputs()), "output's shape"),
        (lambda: layers.Elman(2)(inputs(), mask=np.ones((5, 2), bool)), "mask must be"),
        (lambda: layers.LSTM(2)(inputs(), initial_state=np.ones((5, 2))), "for each state"),
        (lambda: built(layers.LSTM(2))(np.ones((1, 2, 7))), "built for 3"),
        (lambda: built(layers.LSTM(2, stateful=True)), "fixed batch size"),
        (lambda: layers.Recurrent(WrongStates(2))(inputs()), "state_count"),
        (lambda: built(layers.Recurrent(zoo.MinGRUCell(2, recurrent_dropout=0.1))), "do nothing"),
        (lambda: layers.Recurrent(WrongRecur(2))(inputs()), "use_recurrent_kernel"),
        (lambda: cells.StackedCell([cells.GRUCell(2)], bias_regularizer="l1"), "on the cells"),
    ],
)
def test_misuse_names_the_remedy(call, words):
    with pytest.raises(InputError, match=words):
        call()
