"""`from_keras` gives a model that computes what the original does, or says that it does not."""

import dataclasses
from types import SimpleNamespace

import keras
import numpy as np
import pytest
from keras import layers as stock
from keras import ops

from keras_seq import InputError, cells, layers
from keras_seq._compat import all_layers
from keras_seq.layers import engine
from tests import zoo
from tests.zoo import FEATURES, assert_close, built, inputs

pytestmark = pytest.mark.filterwarnings("error:.*(not converted|flat list|drops the mask)")
STEPS = 4


def convert(model, x=None):
    """The copy, once it is known to be whole, separate and the same."""
    x = inputs(steps=STEPS) if x is None else x
    copy = layers.from_keras(model)
    assert not [y for y in all_layers(copy) if isinstance(y, stock.RNN | stock.GRUCell)]
    assert not {*map(id, copy.variables)} & {*map(id, model.variables)}
    assert_close(copy.get_weights(), model.get_weights(), 0)
    assert [y.trainable for y in copy.weights] == [y.trainable for y in model.weights]
    assert [y.path for y in copy.weights] == [y.path for y in model.weights]
    with layers.plain_loop():
        assert_close(copy(x), model(x))
    return copy


def squash(x):
    return x / (1 + ops.abs(x))


def test_a_graph_keeps_its_nesting_sharing_names_and_frozen_layers():
    x, shared = keras.Input((STEPS, FEATURES), name="x"), stock.GRU(3, return_sequences=True)
    backward = stock.SimpleRNN(1, squash, return_sequences=True, go_backwards=True)
    both = stock.Bidirectional(stock.LSTM(2, return_sequences=True), backward_layer=backward)
    dense = stock.Dense(3, squash)
    inner = keras.Sequential([both, shared, stock.TimeDistributed(dense)], name="inner")
    _, h, c = stock.LSTM(3, return_state=True, use_cudnn=False, name="encoder")(inner(x) * 2)
    decoded = stock.RNN(stock.LSTMCell(3))(shared(x), initial_state=[h, c])
    stack = stock.RNN([stock.GRUCell(2, reset_after=False), stock.SimpleRNNCell(2)])
    outputs = {"a": stock.Lambda(lambda y: ops.sin(y))(dense(decoded)), "b": stack(x)}
    model = zoo.randomised(keras.Model({"x": x}, outputs, name="whole"))
    model.compile("adam", lambda true, predicted: true - predicted)
    shared.trainable, dense.bias.trainable = False, False
    before = model.get_weights(), [type(y) for y in all_layers(model)]

    copy = convert(model, {"x": inputs(steps=STEPS)})
    assert copy.name == "whole" and copy.get_layer("encoder").use_cudnn is False
    assert [y.name for y in copy.layers] == [y.name for y in model.layers]
    assert copy.get_layer(shared.name) is copy.get_layer("inner").layers[1]
    assert not copy.get_layer(shared.name).trainable
    assert [type(y) for y in all_layers(model)] == before[1]
    copy.set_weights([0 * y for y in before[0]])
    assert_close(model.get_weights(), before[0], 0)


@pytest.mark.slow
def test_a_copy_trains_saves_and_loads():
    recurrent = stock.TimeDistributed(stock.Bidirectional(stock.SimpleRNN(2)))
    model = keras.Sequential([keras.Input((1, STEPS, FEATURES)), recurrent])
    x = inputs(steps=STEPS)[:, None]
    copy = convert(model, x)
    copy.compile("sgd", "mse", run_eagerly=True)
    copy.train_on_batch(x, np.ones((zoo.BATCH, 1, 4)))
    assert all((a != b).any() for a, b in zip(copy.get_weights(), model.get_weights(), strict=True))
    copy.save("copy.keras")
    assert_close(keras.saving.load_model("copy.keras").get_weights(), copy.get_weights(), 0)


def test_a_stateful_layer_goes_on_from_where_the_original_is():
    layer = stock.Bidirectional(stock.LSTM(2, stateful=True))
    layer(inputs(steps=STEPS, seed=7))
    assert isinstance(convert(layer), layers.Bidirectional)


def test_policies_and_our_own_cells_are_kept():
    assert layers.from_keras(stock.GRU(2, dtype="mixed_float16")).cell.compute_dtype == "float16"
    assert isinstance(convert(built(stock.RNN(cells.JordanCell(2)))), layers.Recurrent)


def test_adapted_layers_keep_what_they_learned(tf):
    words, scale = stock.TextVectorization(), stock.Normalization()
    words.adapt(texts := tf.constant(["a b c", "c a"]))
    scale.adapt(inputs() * 3 + 1)
    embedding = stock.Embedding(5, FEATURES)
    convert(
        keras.Sequential([keras.Input((), dtype="string"), words, embedding, scale, stock.GRU(2)]),
        texts,
    )


class Tagger(keras.Model):
    """With layers in containers, from `build`, and in a model of its own."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.gain, self.offsets = 1.0, keras.random.normal((2,))
        self.stack = [
            stock.GRU(2, return_sequences=True),
            {"top": stock.LSTM(2, return_sequences=True)},
        ]
        self.head = keras.Sequential([stock.SimpleRNN(2, return_sequences=True), stock.Dense(2)])

    def build(self, input_shape):
        self.last = stock.GRU(2)
        self.compute_output_spec(keras.KerasTensor(input_shape))

    def call(self, x):
        return (
            self.last(self.head(self.stack[1]["top"](self.stack[0](x)))) * self.gain + self.offsets
        )


class Classifier(keras.Model):
    def __init__(self):
        super().__init__()
        self.embedding, self.rnn = stock.Embedding(5, 2), stock.LSTM(2, lambda x: ops.sin(x))
        self.head = keras.Sequential([stock.Dense(2), stock.Rescaling(2.0)])

    def call(self, x):
        return self.head(self.rnn(self.embedding(x["tokens"])))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The object being serialized includes a `lambda`")
def test_subclassed_models():
    model = Tagger()
    model(inputs(steps=STEPS))
    model.gain = 3.0
    assert type(convert(zoo.randomised(model))) is Tagger
    model, x = Classifier(), {"tokens": np.array([[1, 4, 2]])}
    model(x)
    model.compile("sgd", "mse")
    model.head.layers[1].scale = 50.0
    assert [y.name for y in convert(model, x).layers] == [y.name for y in model.layers]


@dataclasses.dataclass
class Settings:
    temperature: float
    head: keras.Layer


class Tutorial(keras.Model):
    """Its configuration has none of its arguments, and they are kept in all kinds of places."""

    def __init__(self, units, temperature=1.0, pool="mean"):
        super().__init__()
        self.stack = [stock.GRU(units, return_sequences=True), stock.SimpleRNN(units)]
        self.head, self.tracker = stock.Dense(units), keras.metrics.Mean(name="seen")
        self.gain = self.add_weight(shape=(), initializer="ones")
        self.settings = Settings(temperature, self.head)
        self.more = SimpleNamespace(shift=temperature, gain=self.gain)
        self._self_scale = lambda x: x / temperature
        self.pool = self.largest if pool == "max" else self.mean

    def largest(self, x):
        return ops.max(self.stack[0](x), 1) + self.stack[1](x)

    def mean(self, x):
        return ops.mean(self.stack[0](x), 1)

    def call(self, x):
        self.last = self.settings.head(self.pool(self._self_scale(x)))
        self.tracker.update_state(self.last)
        return self.last * self.more.gain / self.settings.temperature + self.more.shift


def test_a_subclass_keeps_its_arguments_and_trains_apart_from_the_original():
    model, x, y = Tutorial(3, 0.5, "max"), inputs(steps=STEPS), np.ones((zoo.BATCH, 3))
    model(x)
    model.compile("sgd", "mse", run_eagerly=True)
    model.fit(x, y, validation_data=(x, y), verbose=0)
    copy = convert(model)
    assert not copy.compiled
    before = [variable.numpy() for variable in model.variables + model.tracker.variables]
    copy.compile("sgd", "mse", run_eagerly=True)
    with layers.plain_loop():
        copy.train_on_batch(x, y)
    assert_close(
        [variable.numpy() for variable in model.variables + model.tracker.variables], before, 0
    )
    model.train_on_batch(x, y)
    assert_close(copy.get_weights(), model.get_weights())


@pytest.mark.slow
def test_a_subclass_copied_after_tracing_is_checkpointed_and_exported(tf):
    model, x = Tutorial(3, 0.5, "max"), inputs(steps=STEPS)
    model.compile("adam", "mse")
    model.fit(x, np.ones((zoo.BATCH, 3)), verbose=0)
    copy, expected = layers.from_keras(model), model.predict(x, verbose=0)
    assert_close(copy.predict(x, verbose=0), expected)
    assert_close(layers.from_keras(copy)(x), expected)
    path = tf.train.Checkpoint(copy).save("checkpoint")
    copy.head.kernel.assign(0 * copy.head.kernel)  # a checkpoint omits the layers in a list
    tf.train.Checkpoint(copy).restore(path)
    copy.export("exported", verbose=False)
    loaded = tf.saved_model.load("exported")
    assert_close(loaded.serve(x), expected)


@pytest.mark.filterwarnings("ignore:.*unbuilt state")
def test_a_layer_replaced_in_a_list_is_converted():
    model = Tutorial(2, pool="max")
    model.stack[1] = stock.GRU(2, go_backwards=True)
    model(inputs(steps=STEPS))
    assert isinstance(convert(model).stack[1], layers.GRU)


def test_a_table_that_the_copy_could_change_is_refused(tf):
    with pytest.raises(InputError, match="would share its MutableHashTable"):
        layers.from_keras(
            holding(table=tf.lookup.experimental.MutableHashTable("int64", "int64", 0))
        )


def test_a_copy_of_rnn_loads_the_weights_file_of_the_original():
    stack = stock.RNN([stock.SimpleRNNCell(2), stock.GRUCell(2)])
    first = stock.RNN(stock.LSTMCell(3), return_sequences=True)
    model = keras.Sequential([keras.Input((None, FEATURES)), first, stack])
    copy = layers.from_keras(model)
    zoo.randomised(model).save_weights("model.weights.h5")
    copy.load_weights("model.weights.h5")
    assert_close(copy.get_weights(), model.get_weights(), 0)


def test_cudnn_knows_the_cell_of_a_converted_rnn(tf):
    with engine.override_mode(gpu=True):
        assert engine.suits_cudnn(layers.from_keras(stock.RNN(stock.SimpleRNNCell(2))).cell)


class Hiding(keras.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.rnn = rnn = stock.GRU(2)
        self.run = lambda x: rnn(x)


class UsesGlobal(keras.Layer):
    def __init__(self):
        super().__init__()
        self.rnn = GLOBAL_LAYER

    def call(self, x):
        return GLOBAL_LAYER(x)


GLOBAL_LAYER = stock.GRU(2)


def holding(**attributes):
    layer = keras.Layer()
    vars(layer).update(attributes)
    return layer


class OwnGraph(keras.Sequential):
    def __init__(self):
        super().__init__([stock.GRU(2)])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: "model.keras", "load_model"),
        (Hiding, "lambda.* refers to the original's gru"),
        (UsesGlobal, "call refers to the original's gru"),
        (lambda: holding(numbers=(x for x in [1])), "generator.*one by one"),
        (OwnGraph, "constructor of its own"),
    ],
)
def test_what_cannot_be_copied_is_an_error(make, words):
    with pytest.raises(InputError, match=words):
        layers.from_keras(make())


class OwnLSTM(stock.LSTM):
    def call(self, sequences):
        return 2 * super().call(sequences)


def test_a_layer_without_a_counterpart_is_copied_with_a_warning():
    layer, x = built(OwnLSTM(2, name="own")), inputs(steps=STEPS)
    with pytest.warns(UserWarning, match="own: copied, but not converted"):
        assert_close(layers.from_keras(layer)(x), layer(x))


def test_flat_states_are_warned_of():
    with pytest.warns(UserWarning, match="flat list"):
        layers.from_keras(stock.RNN([stock.LSTMCell(2), stock.LSTMCell(2)], return_state=True))


def test_a_mask_that_keras_drops_is_warned_of():
    tokens = keras.Input((None,), dtype="int32")
    x = stock.Embedding(5, 2, mask_zero=True)(tokens)
    last = stock.Bidirectional(stock.GRU(1))(x)
    convert(keras.Model(tokens, last), np.array([[1, 4, 0], [0, 2, 0]]))
    with pytest.warns(UserWarning, match="^lower: Keras drops the mask"):
        layers.from_keras(keras.Model(tokens, stock.GRU(2, return_sequences=True, name="lower")(x)))
    given = [keras.Input((None, 2)), keras.Input((None,), dtype="bool")]
    outputs = stock.LSTM(2, return_sequences=True, name="masked")(given[0], mask=given[1])
    with pytest.warns(UserWarning, match="^masked: Keras drops the mask"):
        layers.from_keras(keras.Model(given, outputs))
    with pytest.warns(UserWarning, match="^decoder: Keras drops the mask"):
        layers.from_keras(keras.Model(tokens, stock.GRU(2, name="decoder")(x, initial_state=last)))
