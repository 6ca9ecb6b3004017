import random

import pytest

from keras_seq._formatting import format_number
from keras_seq.tasks.base.summary import describe_metrics


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (42440.4, "42,440"),
        (0.00012344, "0.0001234"),
        (-1.5, "-1.500"),
        (0, "0.000"),
        (float("nan"), "-"),
    ],
)
def test_numbers_have_no_exponent(value, text):
    assert format_number(value) == text


def test_any_number_keeps_four_digits():
    draw = random.Random(0)
    for value in (draw.uniform(-1, 1) * 10 ** draw.uniform(-20, 20) for _ in range(2000)):
        assert float(format_number(value).replace(",", "")) == pytest.approx(value, rel=5e-4, abs=0)


def test_the_summary_shows_the_main_metrics_and_points_to_the_rest():
    metrics = {"val_mse": 42440.0, "test_mse": 3.0, "val_mae": 0.5, "val_last_value_mse": 9.0}
    assert describe_metrics(metrics, ["mse", "mae", "nrmse"]).splitlines() == [
        "     validation   test",
        "mse      42,440  3.000",
        "mae      0.5000",
        "The other metrics are in run.json.",
    ]
    assert describe_metrics({}, ["mse"]) == ""
