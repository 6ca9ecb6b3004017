"""A verdict claims a win only beyond noise."""

import numpy as np
import pytest
import scipy.stats

from keras_seq.model_selection.comparison.ranking import Ranking
from keras_seq.model_selection.trial_result import TrialResult
from keras_seq.tasks.base.significance import clear_sign, time_blocks
from keras_seq.tasks.base.task import Metric
from keras_seq.tasks.irregular.report import Report


@pytest.mark.parametrize("seed", range(5))
def test_the_sign_is_that_of_a_t_test_on_the_groups(seed):
    draw = np.random.default_rng(seed)
    for _ in range(100):
        values = draw.normal(draw.normal(0, 0.4), 1, (draw.integers(2, 12), 3))
        test = scipy.stats.ttest_1samp(values.mean(axis=1), 0)
        groups = np.repeat(np.arange(len(values)), 3)
        assert clear_sign(values.ravel(), groups) == np.sign(test.statistic) * (test.pvalue < 0.05)


def test_one_group_shows_nothing():
    assert clear_sign(np.ones(9), np.zeros(9)) == clear_sign(np.zeros(0), np.zeros(0)) == 0


def test_overlapping_forecasts_are_not_taken_for_independent_ones():
    draw, horizon, steps = np.random.default_rng(0), 12, np.arange(200)
    blocks = time_blocks(0 * steps, steps, 2 * horizon)
    sums = (np.convolve(draw.normal(size=211), np.ones(horizon), "valid") for _ in range(400))
    assert 0 < np.mean([clear_sign(x, blocks) != 0 for x in sums]) < 0.1


def irregular_verdict(gains):
    carried = np.random.default_rng(0).exponential(size=(300, len(gains)))
    error = carried * np.random.default_rng(1).exponential(size=carried.shape) * gains
    names, series = list("abc"[: len(gains)]), np.arange(300) // 10
    return Report(names, error, error, error, carried, carried > 0, series).text()


def test_a_tiny_lead_is_no_win_however_certain():
    carried = np.ones((300, 1))
    report = Report(["a"], carried, carried, 0.997 * carried, carried, carried > 0, np.arange(300))
    assert "beats" not in report.text()


def test_irregular_names_wins_losses_and_ties():
    assert "beats the last value carried forward on every target" in irregular_verdict([0.3, 0.4])
    assert irregular_verdict([0.3, 0.9, 3]).splitlines()[-3:] == [
        "The model beats the last value carried forward on 'a'.",
        "The last value carried forward beats the model on 'c'.",
        "On 'b', the difference from the last value carried forward is within the noise.",
    ]


@pytest.mark.parametrize(("lead", "clear"), [(0.025, True), (0.02, False)])
def test_a_comparison_goes_by_welchs_test(lead, clear):
    scores = {"gru": np.array([0.9, 0.91, 0.92]) + lead, "elman": np.array([0.9, 0.91, 0.92])}
    assert (scipy.stats.ttest_ind(*scores.values(), equal_var=False).pvalue < 0.05) == clear
    runs = {
        cell: {f"{cell}{x}": TrialResult("finished", metrics={"val_accuracy": x}) for x in own}
        for cell, own in scores.items()
    }
    text = Ranking(runs, {}, Metric("accuracy", higher_is_better=True)).text()
    assert ("The best on validation is gru." in text) == clear
    assert ("its lead over elman is within the noise" in text) != clear
