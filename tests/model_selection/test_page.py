import numpy as np
import pytest

import keras_seq
from keras_seq.model_selection import comparison, tuning
from tests.cases import CASES
from tests.test_docs import run_page


@pytest.mark.slow
def test_the_page_on_choosing(monkeypatch):
    small = {"units": 8, "steps": 3}
    compare, tune = comparison.compare, tuning.tune
    monkeypatch.setattr(comparison, "compare", lambda *x, **y: compare(*x, **y, **small, seeds=1))
    monkeypatch.setattr(tuning, "tune", lambda *x, **y: tune(*x, **y, **small, trials=2))
    CASES["forecast"].write(".")
    names = run_page("docs/choosing.md")
    assert names["found"].table.loc[["reservoir", "gru", "last value"], "runs"].tolist() == [1] * 3
    assert isinstance(names["result"], keras_seq.Result) and names["model"].horizon == 7
    best = names["best"].table.iloc[0, 1:2]
    np.testing.assert_allclose(names["result"].metrics[best.index[0]], best.iloc[0], rtol=1e-6)
