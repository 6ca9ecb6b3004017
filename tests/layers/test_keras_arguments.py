"""Our layers in place of Keras's own, which are the oracle."""

import inspect
import logging
import random

import keras
import numpy as np
import pytest

from keras_seq import InputError, cells, layers
from tests import zoo
from tests.backends import results_and_gradients
from tests.zoo import FEATURES, assert_close, awkward_mask, built, inputs

NAMES = ["SimpleRNN", "LSTM", "GRU"]
WEIGHT_ARGUMENTS = {
    "kernel_initializer": keras.initializers.HeNormal(seed=1),
    "recurrent_initializer": keras.initializers.RandomUniform(seed=2),
    "bias_initializer": keras.initializers.RandomNormal(seed=3),
    "kernel_regularizer": "l1",
    "recurrent_regularizer": keras.regularizers.L2(0.3),
    "bias_regularizer": keras.regularizers.L1L2(0.2, 0.1),
    "kernel_constraint": keras.constraints.MaxNorm(0.5),
    "recurrent_constraint": "unit_norm",
    "bias_constraint": "non_neg",
}


def twins(name, /, *args, **kwargs):
    return [getattr(module, name)(*args, **kwargs) for module in (layers, keras.layers)]


@pytest.mark.parametrize("name", [*NAMES, "Bidirectional"])
def test_the_arguments_have_the_order_and_defaults_of_keras(name):
    def positional(module):
        parameters = inspect.signature(getattr(module, name).__init__).parameters.values()
        return [(x.name, x.default) for x in parameters if x.kind == x.POSITIONAL_OR_KEYWORD]

    assert positional(layers) == positional(keras.layers)


@pytest.mark.filterwarnings("error:.*XLA loops")
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("LSTM", {"recurrent_activation": "hard_sigmoid", "implementation": 1}),
        ("GRU", {"recurrent_activation": "softsign", "activation": "elu", "unroll": True}),
        ("GRU", {"reset_after": False, "go_backwards": True}),
        ("GRU", {"reset_after": False, "use_bias": False, "recurrent_activation": None}),
        ("SimpleRNN", {"activation": keras.layers.LeakyReLU(0.1)}),
    ],
)
def test_results_and_gradients_are_those_of_keras(name, arguments):
    both = map(built, twins(name, 4, return_sequences=True, return_state=True, **arguments))
    mask = awkward_mask()[..., None]
    assert_close(
        *(results_and_gradients(lambda x, y=y: y(x, mask=mask), y, inputs() / 2) for y in both)
    )


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("SimpleRNN", {}),
        ("LSTM", {"activity_regularizer": "l2"}),
        ("LSTM", {"unit_forget_bias": False}),
        ("GRU", {"activity_regularizer": "l1"}),
    ],
)
def test_initialisers_regularisers_and_constraints_act_as_in_keras(name, arguments):
    stock = getattr(keras.layers, name)(4, **WEIGHT_ARGUMENTS, **arguments)
    results = []
    for layer in (getattr(layers, name).from_config(stock.get_config()), stock):
        model = keras.Sequential([keras.Input((None, FEATURES)), layer])
        model.compile(keras.optimizers.SGD(0.5), "mse", run_eagerly=True)
        initial = model.get_weights()
        loss = model.train_on_batch(inputs(steps=3), np.ones((zoo.BATCH, 4)))
        results.append([initial, loss, model.get_weights()])
    assert_close(*results)


@pytest.mark.parametrize("name", NAMES)
def test_configurations_attributes_and_weight_paths_are_those_of_keras(name):
    arguments = {"name": "rnn", "dropout": 0.25, "seed": 3, "stateful": True, **WEIGHT_ARGUMENTS}
    ours, stock = twins(name, 4, "relu", **arguments)
    assert type(stock).from_config(ours.get_config()).get_config() == stock.get_config()
    for layer in (ours, stock):
        layer.build((2, None, FEATURES))
    assert [x.path for x in ours.weights] == [x.path for x in stock.weights]
    assert [x.shape for x in ours.states] == [x.shape for x in stock.states]
    for attribute in {*stock.get_config(), "state_size"} - {"seed"}:
        mine, theirs = (getattr(layer, attribute) for layer in (ours, stock))
        if attribute.endswith(("izer", "constraint")):
            mine, theirs = map(keras.saving.serialize_keras_object, (mine, theirs))
        assert mine == theirs, attribute


def test_our_own_arguments_survive_the_configuration():
    own = {"use_cudnn": False, "recompute": True, "forget_bias": 2.0}
    assert (
        own.items()
        <= layers.LSTM.from_config(layers.LSTM(2, **own).get_config()).get_config().items()
    )
    direct = layers.Elman.from_config(layers.Elman(2, feedback="direct").get_config())
    assert built(direct).cell.recurrent_kernel.shape == (2,)


def test_a_layer_draws_only_the_seeds_of_its_two_kernels():
    """Any further draw would change the weights that a task's seed gives."""
    for name in NAMES:
        random.seed(0)
        getattr(layers, name)(3).build((None, None, 2))
        after = random.getstate()
        random.seed(0)
        keras.initializers.GlorotUniform(), keras.initializers.Orthogonal()
        assert random.getstate() == after


@pytest.mark.filterwarnings("ignore:Do not pass an `input_shape`")
@pytest.mark.parametrize("order", [1, -1])
def test_weight_files_load_both_ways(order):
    def make(module):
        return keras.Sequential(
            [
                module.SimpleRNN(3, return_sequences=True, input_shape=(None, FEATURES)),
                module.Bidirectional(module.SimpleRNN(2, return_sequences=True)),
                module.GRU(3, return_sequences=True, reset_after=False),
                module.LSTM(2),
            ]
        )

    giver, taker = map(make, (layers, keras.layers)[::order])
    zoo.randomised(giver).save_weights("model.weights.h5")
    taker.load_weights("model.weights.h5")
    assert_close(taker.get_weights(), giver.get_weights(), 0)


def test_bidirectional_takes_weights_and_passes_on_a_mask_with_a_last_axis():
    stock = built(keras.layers.Bidirectional(keras.layers.GRU(2, return_sequences=True), "sum"))
    ours = layers.Bidirectional(layers.GRU(2, return_sequences=True), "sum", stock.get_weights())
    mask = awkward_mask()
    outputs = ours(inputs(), mask=mask[..., None])
    assert_close(outputs, stock(inputs(), mask=mask))
    np.testing.assert_array_equal(ours.compute_mask(None, mask[..., None]), mask)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: layers.LSTM(2, use_cudnn="yes"), "'auto'"),
        (lambda: layers.GRU(2, reset_after=False, use_cudnn=True), "cuDNN cannot run GRUCell"),
        (lambda: layers.LSTM(2, unit_forget_bias=False, forget_bias=3), "Leave one out"),
        (lambda: layers.Reservoir(2, bias_initializer="ones"), "bias_scale"),
        (lambda: layers.LSTM(2, return_sequence=True), "'recurrent_dropout'.*'return_sequences'"),
        (lambda: layers.GRU(2, batch_input_shape=(1, 2, 3)), r"Input\(batch_shape"),
        (lambda: layers.RNN(layers.GRUCell(2), time_major=True), "Keras 3 has no time_major"),
        (lambda: type("Own", (layers.GRU,), {"inner_loop": None}), "Override call"),
    ],
)
def test_arguments_that_contradict_each_other(call, words, tf):
    with pytest.raises(InputError, match=words):
        call()


def subclass(base):
    class Scaled(base):
        def __init__(self, units, scale=2.0, **kwargs):
            super().__init__(units, **kwargs)
            self.scale = scale

        def call(self, sequences, initial_state=None, mask=None, training=False):
            return self.scale * super().call(sequences, initial_state, mask, training)

        def get_config(self):
            return super().get_config() | {"scale": self.scale}

    class Shifted(Scaled):
        def build(self, sequences_shape, initial_state_shape=None):
            super().build(sequences_shape, initial_state_shape)
            self.shift = self.add_weight(shape=(self.units,))

        def call(self, sequences, initial_state=None, **kwargs):
            return super().call(sequences, initial_state, **kwargs) + self.shift

    return {"Scaled": Scaled, "Shifted": Shifted}


@pytest.mark.parametrize(("name", "kind"), [("LSTM", "Scaled"), ("GRU", "Shifted")])
def test_a_subclass_written_for_keras_works_saves_and_loads(name, kind):
    classes = [subclass(getattr(module, name)) for module in (layers, keras.layers)]
    ours, stock = (
        keras.Sequential([keras.Input((None, FEATURES)), x[kind](3, scale=3.0)]) for x in classes
    )
    ours.set_weights(stock.get_weights())
    ours.save("model.keras")
    with layers.plain_loop():
        assert_close(keras.saving.load_model("model.keras", classes[0])(inputs()), stock(inputs()))


@pytest.mark.filterwarnings("ignore:.*does not support masking")
def test_a_subclass_gets_the_mask_along_with_an_initial_state():
    ours, stock = (built(subclass(module.GRU)["Scaled"](3)) for module in (layers, keras.layers))
    ours.set_weights(stock.get_weights())
    mask, state = awkward_mask(), keras.ops.ones((zoo.BATCH, 3))
    x = keras.layers.Masking()(inputs() * mask[..., None])
    with layers.plain_loop():
        assert_close(ours(x, initial_state=state), stock(x, initial_state=state, mask=mask))


def test_fit_predict_and_export_log_no_warning(tf, caplog):
    model = keras.Sequential([keras.Input((None, FEATURES)), layers.LSTM(3)])
    model.compile("sgd", "mse")
    model.fit(inputs(), np.ones((zoo.BATCH, 3)), verbose=0)
    model.predict(inputs(), verbose=0)
    model.export("exported", verbose=False)
    assert not [x.message for x in caplog.records if x.levelno >= logging.WARNING]


class ReturnsOneTensor(cells.Cell):
    def step(self, projected, states):
        return projected + self.recur(states[0])


class LacksGates(cells.Cell):
    def step(self, projected, states):
        gate, new = keras.ops.split(projected + self.recur(states[0]), 2, axis=-1)
        return gate * states[0] + new, [gate * states[0] + new]


@pytest.mark.parametrize(
    ("cell", "words"), [(ReturnsOneTensor, "must return .output"), (LacksGates, "Set gates, now 1")]
)
def test_a_mistake_in_a_step_is_named(cell, words, tf):
    with pytest.raises(InputError, match=words):
        layers.RNN(cell(4))(inputs())
