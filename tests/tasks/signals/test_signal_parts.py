"""The splits, the preprocessing and the mathematics of `signals`. Nothing here trains."""

from types import SimpleNamespace

import keras
import numpy as np
import pandas as pd
import pytest

from keras_seq import InputError
from keras_seq.cells import ReservoirCell
from keras_seq.tasks.base.model import make_recurrent
from keras_seq.tasks.signals import Options, preprocessing
from keras_seq.tasks.signals.data import inspect_signals, read_splits
from keras_seq.tasks.signals.relevance import weigh_channels
from keras_seq.tasks.signals.report import SignalReport
from keras_seq.tasks.signals.reservoir import MultiRateReservoir
from keras_seq.tasks.signals.ridge import solve_ridge

NOISE = np.random.default_rng(0).normal(size=(60, 10, 2))


def read(data, **options):
    return read_splits(data, Options(**options))


def test_a_split_is_stratified_and_keeps_copies_together():
    data = [(x, "rare" if number < 10 else "usual") for number, x in enumerate(NOISE)] * 2
    splits = read(data, test=0.2)
    assert [x.targets.count("rare") for x in splits.parts.values()] == [12, 4, 4]
    assert [x.repeated for x in splits.overlaps.values()] == [0, 0]


def test_a_group_stays_on_one_side():
    ids = np.repeat(np.arange(60), 10)
    table = {"id": ids, "who": ids // 6, "x": NOISE[..., 0].ravel(), "label": ids % 2}
    parts = read(pd.DataFrame(table), group_column="who", test=0.2).parts.values()
    assert [len(set(x.groups)) for x in parts] == [6, 2, 2]
    assert len({group for x in parts for group in x.groups}) == 10
    alone = pd.DataFrame(table | {"who": 1})
    with pytest.raises(InputError, match="no group of 'who' can be held out"):
        read(alone, group_column="who")
    assert list(read(alone, group_column="who", validation=0).parts) == ["train"]


def test_one_recording_is_split_by_time():
    parts = read([(np.arange(100.0), np.arange(100) / 7)], test=0.1).parts.values()
    assert [x.values[0][[0, -1], 0].tolist() for x in parts] == [[0, 69], [70, 89], [90, 99]]


@pytest.mark.parametrize(
    ("targets", "mode"),
    [
        (np.arange(60) % 3, "classify"),
        (np.arange(60) % 3 / 2, "regress"),
        (np.arange(60) % 40, "regress"),
        (np.tile(np.arange(10), (60, 1)) + np.arange(60)[:, None], "regress"),
        (np.tile(np.arange(10) // 5, (60, 1)), "classify"),
    ],
)
def test_the_mode_is_inferred_and_the_data_is_the_same_once_it_is_stored(targets, mode):
    splits = read((NOISE, targets))
    assert inspect_signals(splits).facts["Mode"] == mode
    assert splits.fingerprints == read((NOISE, targets), mode=mode).fingerprints


def test_many_whole_numbers_that_may_be_classes_get_a_warning():
    with pytest.warns(UserWarning, match="15 whole numbers.*set mode"):
        read((NOISE, np.arange(60) % 15))


def test_scaling_ignores_a_glitch_an_offset_and_a_constant_channel():
    wave = 1e9 + np.sin(np.arange(5000))
    values = np.c_[wave, np.full(5000, 0.1), np.full(5000, np.nan)]
    values[7, 0] = 1e20
    means, gains = preprocessing.fit_scaling([values])
    assert gains == pytest.approx([2**0.5, 0, 0], rel=1e-2)
    scaled = np.asarray(preprocessing.scale(values[None, 8:], means, gains))[0]
    np.testing.assert_allclose(scaled[:, 0], (wave[8:] - 1e9) * 2**0.5, atol=0.03)
    assert not scaled[:, 1:3].any()


def test_gaps_are_filled_as_numpy_interpolates():
    values = np.where(NOISE[:4] > 0.3, np.nan, NOISE[4:8])
    hold = make_recurrent(preprocessing.HoldCell(2))
    filled, mask = preprocessing.interpolate(hold, preprocessing.scale(values, [0, 0], [1e-3] * 2))
    for row, found, present in zip(values, np.asarray(filled), np.asarray(mask), strict=True):
        for channel, own in zip(row.T, found.T, strict=True):
            (known,) = np.nonzero(~np.isnan(channel))
            np.testing.assert_allclose(
                1e3 * own, np.interp(range(10), known, channel[known]), 0, 1e-4
            )
        assert present.sum() == np.flatnonzero(~np.isnan(row).all(axis=1))[-1] + 1


def test_the_reservoir_at_half_rate_reads_the_even_and_the_odd_means():
    cell, values = ReservoirCell(3, seed=0), NOISE[:1, :9].astype("f")
    layer = MultiRateReservoir([cell], 1, True, SimpleNamespace(rates=2, skips=0, emphasis=[1, 1]))
    layer.build(values.shape)
    pooled = np.asarray(layer.pool(values, keras.ops.ones((1, 9, 1))))[0, 1, 0]
    (kernel, matrix, bias), states = cell.get_weights(), np.zeros((11, 3))
    for step, value in enumerate(values[0]):
        mean = (value + values[0, max(step - 1, 0)]) / 2
        states[step + 2] = np.tanh(mean @ kernel + states[step] @ matrix + bias)
    np.testing.assert_allclose(pooled[:2], [states[2:].min(0), states[2:].max(0)], atol=1e-5)
    # The three windows add up to one, and the thresholds are still 0.
    np.testing.assert_allclose(pooled[2:].sum(0), states[2:].mean(0), atol=1e-5)


@pytest.mark.parametrize("width", [5, 40])
def test_ridge_and_its_leave_one_out_equal_separate_fits(width):
    rng = np.random.default_rng(width)
    features, targets = rng.normal(size=(12, width)), rng.normal(size=(12, 2))
    padded = np.c_[features, np.full(12, width**0.5)]

    def fit(rows):
        gram = padded[rows].T @ padded[rows] + 3 * np.eye(width + 1)
        return padded @ np.linalg.solve(gram, padded[rows].T @ targets[rows])

    solution = solve_ridge(features, targets, 3)
    np.testing.assert_allclose(features @ solution.kernel + solution.bias, fit(slice(None)))
    np.testing.assert_allclose(solution.left_out, [fit(np.arange(12) != x)[x] for x in range(12)])


def test_one_telling_channel_among_many_gets_most_of_the_weight():
    values, labels = np.random.default_rng(0).normal(size=(80, 30, 40)), np.arange(80)[:, None] % 2
    assert weigh_channels(values, labels) == [1] * 40
    values[..., 7] += 2 * labels * np.sin(np.arange(30))
    powers = np.square(weigh_channels(values, labels))
    assert powers.mean() == pytest.approx(1) and powers[7] / powers.sum() == pytest.approx(1 / 1.3)


def test_errors_are_of_the_steps_that_have_a_target():
    data = [(NOISE[0, :3], [1.5, 2, np.nan]), (NOISE[1, :2], [np.nan, 5])]
    answers = {"model": np.array([[1.5, 5, 9, 9, 1]]).T, "baseline": np.full((5, 1), 2)}
    metrics = SignalReport(read(data, validation=0).train, None, answers).metrics()
    assert metrics["rmse"] == pytest.approx((25 / 3) ** 0.5) and metrics["mae"] == 7 / 3
    assert metrics["last_rmse"] == 12.5**0.5 and metrics["baseline_mae"] == 3.5 / 3
