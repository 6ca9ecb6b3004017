from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_seq
from keras_seq import InputError, layers
from tests import zoo
from tests.contract import surface
from tests.support import no_previews

QUICK = {"loss": "mse", "steps": 2, "verbose": False}


def sequential(*middle, outputs=1, steps=None):
    keras.utils.set_random_seed(0)
    return keras.Sequential([keras.Input((steps, 3)), *middle, keras.layers.Dense(outputs)])


def per_step():
    return sequential(layers.GRU(8, return_sequences=True))


def test_sequences_of_any_lengths_are_padded_without_a_trace():
    sequences = [x[: 2 + index] for index, x in enumerate(zoo.inputs(20, 30))]
    pairs = [(x, int(x[0, 0] > 0)) for x in sequences]
    both = layers.Bidirectional(layers.Elman(4, return_sequences=True))
    model = sequential(both, keras.layers.GlobalAveragePooling1D(), outputs=2)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    result = keras_seq.train(model, pairs, validation=0, test=pairs, **QUICK | {"loss": loss})
    with layers.plain_loop():
        alone = np.concatenate([model(x[None]) for x in sequences])
    labels = np.array([label for _, label in pairs])
    expected = {"loss": float(loss(labels, alone)), "accuracy": np.mean(alone.argmax(1) == labels)}
    assert result.metrics == pytest.approx({f"test_{x}": y for x, y in expected.items()}, rel=1e-4)
    loaded = keras_seq.load(result.path)
    zoo.assert_close(loaded.predict(sequences), alone)
    assert loaded.evaluate(pairs) == pytest.approx(expected, rel=1e-4)
    assert set(tf.saved_model.load(result.path / "export/1").signatures) == {
        "serve",
        "serve_padded",
        "serving_default",
    }


@pytest.mark.slow
def test_one_long_series_is_split_in_time_and_its_export_streams():
    x = zoo.inputs(1, 400)
    model = per_step()
    model.compile(loss="mse")
    data = x, np.roll(x[..., 0], 1, axis=1)
    result = keras_seq.train(
        model, data, truncation=10, epochs=8, learning_rate=0.03, verbose=False
    )
    assert result.metrics["val_loss"] < 0.2
    assert (
        result.model.evaluate((x[:, 360:], data[1][:, 360:]))["loss"] == result.metrics["val_loss"]
    )
    surface.check(surface.of_export("custom", result.path / "export/1"), "SavedModel custom ")
    served = tf.saved_model.load(result.path / "export/1")
    first = served.step(x[:, :7], served.initial_state(1)["state"])
    second = served.step(x[:, 7:], first["state"])
    zoo.assert_close(np.hstack([first["outputs"], second["outputs"]]), result.model.predict(x))


@pytest.mark.slow
def test_a_classic_jordan_network_trains_with_teacher_forcing(monkeypatch):
    no_previews(monkeypatch)
    x, truth = keras.Input((None, 3)), keras.Input((None, 1))
    jordan = layers.Jordan(
        16, output_units=1, output_activation=None, decay=0, return_sequences=True
    )
    model = keras.Model([x, truth], jordan(x, teacher=truth))
    inputs = 0.1 * zoo.inputs(64, 12)
    sums = np.cumsum(inputs[..., :1], axis=1)
    keras_seq.train(model, ((inputs, sums), sums), **QUICK | {"steps": 300, "learning_rate": 0.02})
    assert np.mean((jordan(inputs) - sums) ** 2) < 0.05 * sums.var()  # running free


@pytest.mark.usefixtures("training_only")
def test_the_models_own_mask_and_penalties_count():
    x = zoo.inputs(4)
    x[:, 5:] = 0
    y = np.where(x[..., :1] == 0, 1e6, 0)
    readout = keras.layers.Dense(2, kernel_regularizer=keras.regularizers.L2(100))
    model = sequential(keras.layers.Masking(), layers.GRU(2, return_sequences=True), readout)
    before = np.abs(readout.kernel).sum()
    result = keras_seq.train(
        model, (x, y), **QUICK | {"steps": 40, "validation": 0, "test": (x, y)}
    )
    assert result.metrics["test_loss"] < 1 and np.abs(readout.kernel).sum() < before - 0.2


@pytest.mark.usefixtures("training_only")
def test_padding_is_masked_again_after_a_layer_that_drops_the_mask():
    tokens = [np.arange(length) % 9 for length in (3, 11, 6, 20)]
    middle = keras.layers.Embedding(9, 4), keras.layers.Conv1D(4, 2, padding="causal")
    model = keras.Sequential([keras.Input((None,), dtype="int32"), *middle, layers.GRU(2)])
    result = keras_seq.train(zoo.randomised(model), (tokens, np.ones((4, 2))), **QUICK)
    with layers.plain_loop():
        alone = np.concatenate([model(x[None]) for x in tokens])
    zoo.assert_close(result.model.predict(tokens), alone)


X, Y = zoo.inputs(), zoo.inputs()[..., :1]
BACKWARDS = {"go_backwards": True, "return_sequences": True}


@pytest.mark.parametrize(
    ("make", "data", "options", "words"),
    [
        (per_step, X, {}, "tuple"),
        (per_step, (X, Y), {"loss": None}, "No loss"),
        (
            lambda: sequential(keras.layers.Conv1D(2, 1), keras.layers.GlobalAveragePooling1D()),
            ([X[0], X[1, :4]], [0.0, 1.0]),
            {},
            "padding them changes",
        ),
        (per_step, (X, Y[:3]), {}, "5 inputs and 3 targets"),
        (per_step, (X, Y[:, 0]), {}, "one target per timestep"),
        (per_step, (X, X), {}, r"shape \(\), not \(3,\)"),
        (per_step, (X[..., :2], Y), {}, "fails on a sample"),
        (per_step, (X[0, :, 0], Y[0]), {}, r"x\[None\]"),
        (per_step, (X, np.where(Y > 1, np.nan, Y)), {}, r"target \d holds NaN"),
        (per_step, (X, Y.astype(str)), {}, "numbers"),
        (per_step, (X, Y), {"loss": "msee"}, "not a Keras loss"),
        (per_step, (X, Y > 0), {"loss": "sparse_categorical_crossentropy"}, "class from 0 to 0"),
        (lambda: sequential(layers.GRU(2)), (X, Y), {}, "return_sequences"),
        (
            lambda: sequential(layers.GRU(2)),
            (X, Y[:, 0]),
            {"truncation": 3},
            "one label per timestep",
        ),
        (lambda: sequential(layers.GRU(2, **BACKWARDS)), (X, Y), {"truncation": 3}, "forwards"),
        (
            lambda: sequential(
                keras.layers.Conv1D(2, 2, padding="causal"), layers.GRU(2, return_sequences=True)
            ),
            (X, Y),
            {"truncation": 3},
            "across time",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_and_nothing_is_written(make, data, options, words):
    with pytest.raises(InputError, match=words):
        keras_seq.train(make(), data, **QUICK | options)
    assert not list(Path().iterdir())
