from types import SimpleNamespace

import pytest

import keras_seq
from keras_seq.tasks.choosing.attempt import Attempt
from keras_seq.tasks.choosing.outcome import Outcome
from keras_seq.tasks.choosing.yardstick import yardstick_of

DEFAULTS = {"cell": "lstm", "units": 64, "layers": 1, "learning_rate": 0.01, "weight_decay": 0.1}
DEFAULTS |= {"dropout": 0.1, "batch_size": 32, "truncation": 64, "cell_options": {}}
DEFAULTS |= {"epochs": None, "steps": None, "minutes": 10}


@pytest.fixture
def pretend(monkeypatch):
    """Runs of `charlm` that train nothing. `pretend.score(options)` gives each its val_bpc."""
    stand_in = SimpleNamespace(runs=[], score=lambda options: 2.0, test=lambda options: 0.0)

    def measured(attempt):
        options = attempt.options
        stand_in.runs.append(options)
        checked = keras_seq.tasks.charlm.Options.of(options)
        attempt.used = DEFAULTS | {x: y for x, y in checked.stored().items() if y is not None}
        attempt.fingerprints = yardstick_of("charlm", attempt.data, checked).fingerprints
        (options["out"] / "logs").mkdir(parents=True, exist_ok=True)
        metrics = {"val_bpc": stand_in.score(attempt.used), "test_bpc": stand_in.test(attempt.used)}
        attempt.on_step(0.5)
        return Outcome("finished", "", metrics, 1000, 2.0, 0.003, [(1, 0.5), (2, 0.0)])

    monkeypatch.setattr(Attempt, "_measured", measured)
    monkeypatch.setattr(Attempt, "planned", lambda attempt: DEFAULTS)
    monkeypatch.setattr("keras_seq.tasks.choosing.runner.RUNS_A_PROCESS", 10**6)
    return stand_in
