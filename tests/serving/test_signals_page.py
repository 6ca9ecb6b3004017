"""The routes and the page of `signals`."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import keras_seq
from keras_seq.tasks.signals.view import SignalView
from tests.serving import test_page
from tests.serving.support import MARKUP, serving_view
from tests.serving.test_page import PHONE, expect, opened
from tests.serving.test_series_pages import choose, download, point_at, titles
from tests.support import train_only

browser = test_page.browser

LEVELS = np.repeat([0.0, 1.0] * 8, 12)
SIGNAL = np.column_stack([LEVELS + 0.5, np.resize([0.5, np.nan, 0.25], len(LEVELS))])
TABLE = pd.DataFrame(SIGNAL, columns=[MARKUP, "y"])


def as_json(values):
    return np.where(np.isnan(values), None, values).tolist()


@contextmanager
def serve(data, out):
    with pytest.MonkeyPatch.context() as patch:
        train_only(patch)
        result = keras_seq.tasks.signals.run(
            data, cell="reservoir", units=8, out=out, verbose=False
        )
    with serving_view("signals", SignalView(result.model), "a run") as client:
        yield client


@pytest.fixture(scope="module")
def stepwise(tmp_path_factory):
    table = TABLE.assign(label=np.where(LEVELS, MARKUP, "low"))
    with serve(table, tmp_path_factory.mktemp("signals") / "run") as client:
        yield client


def test_numbers_chunks_and_a_table_get_the_answers_of_the_predictor(stepwise):
    (labels,) = stepwise.predictor.predict([SIGNAL])
    (expected,) = stepwise.predictor.predict_proba([SIGNAL])
    whole = stepwise.post("predict", signal=as_json(SIGNAL)).json()
    (read,) = stepwise.post("predict_table", table=TABLE.to_csv()).json()["sequences"]
    assert whole["prediction"] == read["prediction"] == labels
    assert read["channels"] == as_json(SIGNAL.T)
    state, chunks = None, []
    for chunk in np.split(SIGNAL, [1, 50]):
        reply = stepwise.post("step", signal=as_json(chunk), state=state).json()
        state, chunks = reply["state"], chunks + reply["probabilities"]
    for found in whole["probabilities"], read["probabilities"], chunks:
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("route", "fields", "reason"),
    [
        ("predict", {"signal": []}, "signal: Give a list of 1 or more"),
        ("predict", {"signal": [[1, 2], [3]]}, "signal[1]: Give a number or null for each"),
        ("predict", {"signal": [[None, None]]}, "signal: Every value is null"),
        ("predict", {"signal": [[1, 1e31]]}, "signal[0][1]: Give a number of at most"),
        ("step", {"signal": [[1, 2]], "state": [0]}, "state: This is not a state"),
        ("predict_table", {"table": "y\n1\n"}, "is missing"),
        ("predict_table", {"table": "0.5,1.5\n" * 200_001}, "table: That is 200,001 steps"),
    ],
    ids=lambda x: str(x)[:20],
)
def test_a_bad_request_names_its_cause(stepwise, route, fields, reason):
    reply = stepwise.post(route, **fields)
    assert reply.status == 422 and reason in reply.json()["detail"]


@test_page.pytestmark
def test_the_page_draws_each_sequence_with_its_answers(browser, stepwise):
    table = TABLE[:36].assign(id=["=a"] * 12 + [MARKUP] * 24)
    with opened(browser, stepwise, **PHONE) as page:
        expect(titles(page)).to_have_text(["Prediction", MARKUP, "y"])
        choose(page, table.to_csv(index=False))
        expect(page.locator("option", has_text="→")).to_have_text(["=a → low", f"{MARKUP} → low"])
        page.locator(".results select").first.select_option(MARKUP)
        expect(page.locator(".chart").first.locator("path.span")).to_have_count(2)
        expect(point_at(page, 0.3)).to_contain_text(f"prediction: {MARKUP}")
        assert download(page)["id"].tolist() == ["'=a"] * 12 + [MARKUP] * 24


@pytest.mark.slow
@test_page.pytestmark
def test_a_number_for_a_whole_sequence(browser, tmp_path):
    inputs = np.random.default_rng(0).normal(size=(20, 12))
    with serve((inputs, inputs.mean(1)), tmp_path / "run") as client:
        (expected,) = client.predictor.predict(inputs[:1])
        reply = client.post("predict", signal=inputs[0, :, None].tolist()).json()
        assert reply == {"prediction": pytest.approx(expected), "probabilities": None}
        assert client.post("step", signal=[[1]]).status == 404
        with opened(browser, client) as page:
            choose(page, "\n".join(map(str, inputs[0])))
            expect(page.locator(".headline")).to_have_text(f"{expected:.4g}")
