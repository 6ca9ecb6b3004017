import json
from pathlib import Path

import keras
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import keras_seq
from keras_seq import InputError, layers
from keras_seq.tasks.custom.predictor import ModelPredictor
from tests import zoo

pytestmark = pytest.mark.usefixtures("training_only")

QUICK = {"loss": "mse", "steps": 2, "verbose": False}
RANDOM = np.random.default_rng(0)
RAGGED = [RANDOM.normal(size=(length, 3)).astype("float32") for length in (9, 3, 14, 6, 11)]
X = RANDOM.normal(size=(20, 4, 3)).astype("float32")


def per_step(*first, outputs=1, activation=None):
    keras.utils.set_random_seed(0)
    cell = layers.Elman(4, return_sequences=True)
    readout = keras.layers.Dense(outputs, activation)
    return keras.Sequential([keras.Input((None, 3)), *first, cell, readout])


def per_sequence(outputs=1, activation=None):
    keras.utils.set_random_seed(0)
    readout = keras.layers.Dense(outputs, activation)
    return keras.Sequential([keras.Input((4, 3)), keras.layers.Flatten(), readout])


def outputs_alone(model, sequences):
    with layers.plain_loop():
        return np.concatenate([model(x[None])[0] for x in sequences])


def cubed(y_true, y_pred):
    return keras.ops.abs(y_true - y_pred) ** 3


def test_metrics_count_each_real_timestep_once_under_truncation(capsys):
    inputs = [x.copy() for x in RAGGED]
    inputs[0][2:4] = 0  # which the model masks
    targets = [(x[:, 0] > 0).astype(int) for x in inputs]
    weights = [RANDOM.uniform(0, 3, len(x)) for x in inputs]
    model, data = per_step(keras.layers.Masking(), activation="sigmoid"), (inputs, targets, weights)
    history = keras.callbacks.History()
    result = keras_seq.train(
        model,
        data,
        loss="binary_crossentropy",
        metrics=["mae", keras.metrics.TruePositives([0.3, 0.5], name="hits"), cubed],
        weighted_metrics=[keras.metrics.mean_squared_error, "mae"],
        validation=data,
        truncation=(2, 5),
        batch_size=2,
        epochs=1,
        learning_rate=1e-9,
        callbacks=[history],
    )
    real = np.concatenate(inputs).any(1)
    p = outputs_alone(model, inputs)[real, 0]
    y, w = np.concatenate(targets)[real], np.concatenate(weights)[real]
    expected = {
        "loss": np.mean(-w * np.log(np.where(y, p, 1 - p))),
        "accuracy": np.mean((p > 0.5) == y),
        "mae": np.mean(abs(y - p)),
        "hits_0": np.sum(y * (p > 0.3)),
        "hits_1": np.sum(y * (p > 0.5)),
        "cubed": np.mean(abs(y - p) ** 3),
        "mean_squared_error": np.average((y - p) ** 2, weights=w),
        "weighted_mae": np.average(abs(y - p), weights=w),
    }
    validation = {f"val_{name}": x for name, x in expected.items()}
    assert result.metrics == pytest.approx(validation, rel=1e-4)
    logs = {name: x for name, (x,) in history.history.items()}
    assert logs == pytest.approx(expected | validation, rel=1e-4)
    assert "weighted_mae" in capsys.readouterr().err
    curves = EventAccumulator(str(result.path / "logs/validation")).Reload()
    assert set(curves.Tags()["tensors"]) == set(expected)

    loaded = keras_seq.load(result.path)
    with pytest.warns(UserWarning, match="1 of the run's metrics"):
        scores = loaded.evaluate(data)
    assert scores | {"cubed": expected["cubed"]} == pytest.approx(expected, rel=1e-4)
    again = loaded.evaluate(data[:2], sample_weight=weights, metrics=[cubed])
    assert again["cubed"] == pytest.approx(expected["cubed"], rel=1e-4)


def test_a_compiled_model_scores_as_in_keras():
    model, labels = per_sequence(3, "softmax"), np.eye(3)[np.arange(20) % 3]
    weights = RANDOM.uniform(0, 3, 20)
    metrics = ["acc", "AUC", keras.metrics.F1Score("macro", name="f1")]
    metrics += [keras.metrics.MeanMetricWrapper(lambda y, p: p[:, 0], name="first")]
    model.compile(loss="categorical_crossentropy", metrics=metrics, weighted_metrics=["accuracy"])
    triples = list(zip(X, labels, weights, strict=True))
    with pytest.warns(UserWarning):  # Keras's, as it saves the lambda
        result = keras_seq.train(model, triples, test=triples, steps=2, verbose=False)
    expected = model.evaluate(X, labels, sample_weight=weights, return_dict=True, verbose=0)
    assert {x: result.metrics[f"test_{x}"] for x in expected} == pytest.approx(expected, rel=1e-4)
    assert "lambda" not in (result.path / "run.json").read_text()


def test_a_registered_metric_is_stored():
    class Largest(keras.Metric):
        def __init__(self, **config):
            super().__init__(**config)
            self.value = self.add_variable((), "zeros")

        def update_state(self, y_true, y_pred, sample_weight=None):
            self.value.assign(keras.ops.maximum(self.value, keras.ops.max(y_true)))

        def result(self):
            return {"top": self.value, "twice": 2 * self.value}

    def target(y_true, y_pred):
        return y_true

    metrics = list(map(keras.saving.register_keras_serializable("test"), [Largest, target]))
    result = keras_seq.train(per_sequence(), (X, np.arange(20)), metrics=metrics, **QUICK)
    scores = keras_seq.load(result.path).evaluate((X, np.arange(20)))
    assert (scores["top"], scores["twice"], scores["target"]) == (19, 38, 9.5)


def test_stored_metrics_run_no_code():
    config = {"module": "builtins", "class_name": "function", "config": "print"}
    with pytest.warns(UserWarning):
        code = keras.saving.serialize_keras_object(lambda y, p: Path("ran").touch())
    predictor = ModelPredictor(per_sequence(), "mse", json.loads(json.dumps([config, code])))
    with pytest.warns(UserWarning, match="2 of the run's metrics"):
        assert list(predictor.evaluate((X, X[:, 0, 0]))) == ["loss"]
    assert not Path("ran").exists()


def test_weights_follow_their_rows_and_resuming_notices_a_change():
    """A bias alone learns the weighted mean."""
    model = per_sequence()
    targets, inputs = np.arange(20.0) % 2, 1e-6 * X
    options = QUICK | {"steps": 150, "batch_size": 1, "learning_rate": 0.03, "out": "run"}
    options |= {"clip_norm": 100, "validation": 0, "test": 0.2, "weighted_metrics": ["mae"]}
    result = keras_seq.train(model, (inputs, targets), sample_weight=[0, 3] * 10, **options)
    assert result.model.predict(inputs) == pytest.approx(1, abs=0.1)
    assert result.metrics["test_mae"] < 0.1
    with pytest.raises(InputError, match="other data"):
        keras_seq.train(model, (inputs, targets), sample_weight=[1, 3] * 10, resume=True, **options)
    with pytest.raises(InputError, match="same sample_weight"):
        keras_seq.train(model, (inputs, targets), resume=True, **options)


def test_weights_are_cut_with_a_series_that_is_split_in_time():
    x, weights = RANDOM.normal(size=(1, 40, 3)).astype("float32"), np.arange(40.0)[None]
    model = per_step()
    result = keras_seq.train(model, (x, x[..., 0], weights), **QUICK)
    errors = outputs_alone(model, x[:, 36:])[:, 0] - x[0, 36:, 0]
    assert result.metrics["val_loss"] == pytest.approx(np.mean(weights[0, 36:] * errors**2), 1e-4)


def first_loss(model, data, **options):
    losses = []
    record = keras.callbacks.LambdaCallback(on_epoch_end=lambda _, x: losses.append(x["loss"]))
    options = QUICK | {"loss": "sparse_categorical_crossentropy", "learning_rate": 1e-9} | options
    return keras_seq.train(model, data, callbacks=[record], **options), losses[0]


def test_class_weight_is_that_of_fit_and_leaves_validation_alone():
    model, labels = per_sequence(3, "softmax"), np.arange(20) % 3
    options = {"class_weight": {0: 5, np.int64(2): 0.5}, "validation": (X, labels), "out": "run"}
    result, loss = first_loss(model, (X, labels), **options)
    model.compile(keras.optimizers.SGD(0.0), "sparse_categorical_crossentropy")
    fit = model.fit(
        X, labels, class_weight={0: 5, 2: 0.5}, validation_data=(X, labels), verbose=0
    ).history
    assert [loss, result.metrics["val_loss"]] == pytest.approx(fit["loss"] + fit["val_loss"], 1e-4)
    assert first_loss(model, (X, labels), **options, resume=True, steps=3)[1] == pytest.approx(loss)
    with pytest.raises(InputError, match="has class_weight="):
        first_loss(model, (X, labels), **options | {"class_weight": {0: 4}}, resume=True)


def test_balanced_counts_unmasked_timesteps_and_multiplies_sample_weights():
    inputs = [np.pad(x, [(0, 5), (0, 0)]) for x in RAGGED]
    labels = [(x[:, 0] > 0.5).astype(int) for x in inputs]
    model = per_step(keras.layers.Masking(), outputs=2, activation="softmax")
    data = inputs, labels, np.arange(1, 6)
    _, loss = first_loss(model, data, class_weight="balanced", validation=0)
    y = np.concatenate([x[:-5] for x in labels])
    weights = (len(y) / (2 * np.bincount(y)))[y] * np.repeat(data[2], list(map(len, RAGGED)))
    chosen = outputs_alone(model, RAGGED)[np.arange(len(y)), y]
    assert loss == pytest.approx(np.mean(-weights * np.log(chosen)), rel=1e-4)


def test_init_starts_from_the_weights_of_a_run():
    data = X, X[:, 0, 0]
    first = keras_seq.train(zoo.randomised(per_sequence()), data, **QUICK)
    with pytest.raises(InputError, match=r"shape \(12, 1\) where this one has .* \(12, 2\)"):
        keras_seq.train(per_sequence(2), (X, X[:, 0, :2]), init=first.path, **QUICK)
    model = per_sequence()
    keras_seq.train(model, data, init=first.path, learning_rate=1e-9, **QUICK)
    zoo.assert_close(model.get_weights(), first.model.keras_model.get_weights())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metrics": ["maee"]}, "not a Keras metric"),
        ({"metrics": ["mae", "mae"]}, "Two metrics"),
        ({"metrics": [lambda y, p: p[:, :, 0]]}, "a row for each target"),
        ({"weighted_metrics": [lambda y, p: 1.0]}, "one value for each row"),
        ({"sample_weight": np.ones(19)}, "20 inputs and 19 weights"),
        ({"sample_weight": np.ones((20, 4))}, "Give one number"),
        ({"sample_weight": -np.ones(20)}, "negative"),
        ({"sample_weight": np.full(20, np.nan)}, "NaN"),
        ({"sample_weight": np.zeros(20)}, "weight of 0"),
        ({"sample_weight": {0: 1}}, "class_weight"),
        ({"class_weight": "balance"}, "Give 'balanced'"),
        ({"class_weight": {"cat": 2}}, "numbers of classes"),
        ({"class_weight": {0: -1}}, "at least 0"),
        ({"class_weight": {2: 1}}, "has the class 2"),
        ({"class_weight": "balanced", "data": (X, X[:, 0, 0])}, "use sample_weight"),
        ({"sample_weight": np.ones(20), "data": (X, np.ones(20), np.ones(20))}, "third member"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_and_nothing_is_written(options, words):
    with pytest.raises(InputError, match=words):
        keras_seq.train(per_sequence(), **QUICK | {"data": (X, np.arange(20) % 2)} | options)
    assert not list(Path().iterdir())


def test_a_compiled_metric_that_needs_a_time_axis_does_not_stop_training():
    def last_step(y_true, y_pred):
        return y_pred[:, -1, 0]

    model = per_step()
    model.compile(loss="mse", metrics=[last_step])
    with pytest.warns(UserWarning, match="compiled metrics are left out.*last_step"):
        result = keras_seq.train(model, (X, X[..., 0]), validation=0.2, **QUICK)
    assert list(result.metrics) == ["val_loss"]
    with pytest.raises(InputError, match="'last_step' fails"):
        keras_seq.train(per_step(), (X, X[..., 0]), metrics=[last_step], **QUICK)
