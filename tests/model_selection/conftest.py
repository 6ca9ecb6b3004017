from pathlib import Path
from types import SimpleNamespace

import pytest

from keras_seq.model_selection import worker_pool
from keras_seq.model_selection.comparison import charts
from keras_seq.model_selection.trial import Trial
from keras_seq.tasks.base import registry
from keras_seq.tasks.base.run import Run
from tests.model_selection.toy_task import LastSign

DEFAULTS = {"cell": "lstm", "units": 64, "layers": 1, "learning_rate": 0.01, "weight_decay": 0.1}
DEFAULTS |= {"dropout": 0.1, "batch_size": 32, "truncation": 64, "cell_options": {}}
DEFAULTS |= {"epochs": None, "steps": None, "minutes": 10}
OF_A_RESERVOIR = {"units": 1000, "readout": "ridge", "epochs": 1}


@pytest.fixture
def pretend(monkeypatch):
    """Runs that read their data and train nothing. `pretend.score(options)` scores each."""
    fake = SimpleNamespace(runs=[], score=lambda options: 2.0, test=lambda options: 0.0)

    def fill_defaults(options):
        stored = options.stored()
        defaults = DEFAULTS | (OF_A_RESERVOIR if stored.get("cell") == "reservoir" else {})
        return {name: defaults.get(name) if x is None else x for name, x in stored.items()}

    def plan(run, data):
        return SimpleNamespace(options=SimpleNamespace(stored=lambda: fill_defaults(run.options)))

    def run_stages(trial, experiment, on_step, result):
        fake.runs.append(trial.options)
        result.options = fill_defaults(experiment.task.options.from_dict(trial.options))
        if trial.in_comparison:
            result.fingerprints = experiment.data.fingerprints
        (trial.options["out"] / "logs").mkdir(parents=True, exist_ok=True)
        result.metrics[f"val_{trial.metric.name}"] = fake.score(result.options)
        result.metrics[f"test_{trial.metric.name}"] = fake.test(result.options)
        on_step(0.5)
        result.parameters, result.seconds, result.latency = 1000, 2.0, 0.003
        result.lags = [(1, 0.5), (2, 0.0)]

    monkeypatch.setattr(Trial, "_run_stages", run_stages)
    monkeypatch.setattr(Run, "plan", plan)
    monkeypatch.setattr(worker_pool, "TRIALS_PER_PROCESS", 10**6)
    return fake


@pytest.fixture
def no_charts(monkeypatch):
    for name in ("save_plot", "write_summaries"):
        monkeypatch.setattr(charts, name, lambda *_: None)


@pytest.fixture
def toy_data(monkeypatch, tmp_path):
    """Registers the task "last_sign", and gives its data."""
    monkeypatch.setitem(registry._tasks, LastSign.name, LastSign())
    (tmp_path / "seed.txt").write_text("0")
    return Path("seed.txt")
