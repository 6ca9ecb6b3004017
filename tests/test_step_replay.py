"""The training step, exported as StableHLO and replayed on JAX's CPU."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support import QUICK_COMPILING, ROOT, environment

REPLAY = """if True:
    import runpy, sys
    sys.modules.update(tensorflow=None, keras=None, torch=None)  # importing these now fails
    runpy.run_module("step_replay", run_name="__main__")
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "tasks",
    [
        ["charlm"],
        ["classify", "words", "symbols"],
        ["speech", "commands", "translate"],
    ],
    ids=" ".join,
)
def test_the_replay_needs_no_tensorflow_and_notices_a_wrong_number(tasks, monkeypatch):
    sizes = ["--cells", "lstm", "--units", "16", "--rows", "4", "--steps", "8"]
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    monkeypatch.setattr(sys, "argv", ["", "steps", *sizes, "--tasks", *tasks])
    runpy.run_module("step_export", run_name="__main__")
    for path in Path("steps").glob(f"{tasks[0]}-*"):
        shutil.copy(path, f"steps/wrong{''.join(path.suffixes)}")
    *others, last = np.load("steps/wrong.expected.npz").values()
    np.savez("steps/wrong.expected.npz", *others, 1.05 * last)

    command = [sys.executable, "-c", REPLAY, "steps", "--rounds", "1"]
    variables = environment(PYTHONPATH=str(ROOT / "benchmarks"), **QUICK_COMPILING)
    done = subprocess.run(command, capture_output=True, text=True, env=variables)
    rows = [line.split(" | ") for line in done.stdout.splitlines() if "-16-" in line]
    assert len(rows) == len(tasks), done.stderr[-3000:]
    assert all(float(row[3]) < 1e-3 for row in rows)
    assert done.returncode == 1 and done.stderr.endswith(": wrong.\n")
