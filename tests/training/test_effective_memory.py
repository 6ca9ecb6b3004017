import keras
import numpy as np
import pytest

from keras_seq.layers import LSTM, Bidirectional, Elman
from keras_seq.tasks.base.sequences import Sequences, ShuffledBatches
from keras_seq.tasks.custom.objective import Objective
from keras_seq.training.effective_memory import measure_gradient_decay
from keras_seq.training.lag import measure_gradient_by_lag


def batches(inputs, targets, per_step):
    return ShuffledBatches(
        Sequences.from_data((inputs, targets), per_timestep=per_step),
        len(inputs),
        0,
    )


@pytest.mark.parametrize("pooled", [True, False])
def test_a_linear_cell_halves_it_at_each_step_whatever_the_model_around_it(pooled):
    both = Bidirectional(Elman(3, activation="linear", return_sequences=pooled))
    pooling = [keras.layers.GlobalAveragePooling1D()] * pooled
    model = keras.Sequential([keras.Input((None, 1)), both, *pooling, keras.layers.Dense(1)])
    both.forward_layer.cell.recurrent_kernel.assign(0.5 * np.eye(3))
    data = batches([np.ones((x, 1)) for x in (3, 7, 5)], np.full(3, 9.0), False)
    left = measure_gradient_decay(model, Objective("mse"), data)
    assert left == pytest.approx({lag: 0.5**lag for lag in range(1, 8)}, rel=1e-5)
    assert "call" not in vars(both.forward_layer)


def test_for_a_causal_model_it_is_the_curve_of_a_runs_own_log():
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((None, 2)), LSTM(4, return_sequences=True)])
    draw, loss = np.random.default_rng(0), Objective("mse")
    data = batches(draw.normal(size=(1, 5, 2)), draw.normal(size=(1, 5, 4)), True)
    batch = data.batch(0)[0]
    size = np.linalg.norm((model(batch.inputs) - batch.targets)[0, -1]) / 2
    left = measure_gradient_decay(model, loss, data)
    for lag, norm in measure_gradient_by_lag(model, loss, batch).items():
        assert left[lag] == pytest.approx(norm / size, rel=1e-4)
